//! Preparing, compiling and caching kernels.

mod architectures;
mod cache;
mod files;
mod gpu;
mod host_headers;
mod preparation;
mod projects;
mod stale_kernels;
