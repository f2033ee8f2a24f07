//! Kernels, their arguments and their launches.

pub mod argument;
pub mod encode;
pub mod kernel;
pub mod launch_config;
pub mod packer;
pub mod sanitizer;
pub mod structure;
pub mod tensor_map;
pub mod texture;
pub mod variable;
