//! What is kept on disk.

mod formats;
mod odd_files;
