"""What makes the user's Python one of moonwarp's workers."""
