//! Buffers, arguments and launches on each kind of device.

mod cpu;
mod cuda;
mod float8;
mod modules;
mod sanitizer;
mod structs;
mod tensor_maps;
mod textures;
