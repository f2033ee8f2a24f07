//! The commands that have no other folder.

mod cleanup;
mod selftest;
