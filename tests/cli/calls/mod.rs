//! Host functions in C++. Those in Python need PyTorch, and are among the system tests.

mod on_cpu;
mod on_gpu;
mod shapes;
