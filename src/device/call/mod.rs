//! Host functions in C++ and Python, which the worker calls.

pub mod callable;
pub mod python;
