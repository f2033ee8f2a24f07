"""Holds the library that makes Python one of moonwarp's workers. moonwarp itself is a command."""
