//! Buffers, arguments and launches on each kind of device.

mod cpu;
pub mod cuda;
mod float8;
mod modules;
mod sanitizer;
mod structs;
mod tensor_maps;
mod textures;
