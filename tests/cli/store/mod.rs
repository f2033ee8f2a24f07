//! What is kept on disk.

mod formats;
