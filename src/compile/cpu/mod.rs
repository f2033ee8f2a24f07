//! What turns CUDA C++ into a shared library for the `cpu` device.

mod adapt;
pub(super) mod compiler;
mod headers;
pub(super) mod instrumented;
mod refusal;

use std::collections::BTreeSet;
use std::fmt::Write;

pub use adapt::adapt;
pub use headers::HEADERS;
pub use refusal::{placeholder, refusal, undeclared};

pub const FLAGS: &[&str] = &[
    "-O2",
    "-march=native",
    "-shared",
    "-fPIC",
    "-pipe",
    "-fvisibility=hidden",
    // Kernels read floats as float4 and the like all the time.
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-exceptions",
    // Fibers change stacks behind the back of a shadow stack.
    "-fcf-protection=none",
    "-fno-stack-protector",
    // A large local array must not step over its stack's guard page.
    "-fstack-clash-protection",
];

pub const GCC_FLAGS: &[&str] = &[
    // Drops the other kernels of the file before they cost time or are refused. What must stay
    // needs `__attribute__((used))`.
    "-fwhole-program",
    // GCC otherwise calls `__tls_get_addr` at nearly every use of `threadIdx` or shared memory.
    // Descriptors are the default on aarch64.
    #[cfg(target_arch = "x86_64")]
    "-mtls-dialect=gnu2",
];

pub const CLANG_FLAGS: &[&str] = &[
    // Code that the kernel never reaches may call host functions, which have no bodies.
    "-ffunction-sections",
    "-Wl,--gc-sections",
    "-Wno-register",
    // Clang's own assembler would pass over the macros in moonwarp/keywords.h.
    #[cfg(target_arch = "x86_64")]
    "-fno-integrated-as",
];

pub fn entry_symbol(index: usize) -> String {
    format!("moonwarp_run_blocks_{index}")
}

/// A variable's symbol, which is the same in every build that has the variable.
pub fn variable_symbol(name: &str) -> String {
    format!("moonwarp_variable_{}", &blake3::hash(name.as_bytes()).to_hex()[..16])
}

/// The text that follows the user's source. Each of `kernels` is a constant expression for an address.
pub fn exports<'a>(kernels: impl Iterator<Item = &'a str>, variables: &BTreeSet<String>) -> String {
    let mut text = String::new();
    for (symbol, kernel) in (0..).map(entry_symbol).zip(kernels) {
        let _ = writeln!(
            text,
            "\nMOONWARP_EXPORT void {symbol}(moonwarp::Frame* moonwarp_frame, \
             uint64_t moonwarp_first, uint64_t moonwarp_count) {{\n  \
             moonwarp::run_blocks(moonwarp::run_threads<({kernel})>, \
             moonwarp_frame, moonwarp_first, moonwarp_count);\n}}"
        );
    }
    for name in variables {
        let symbol = variable_symbol(name);
        let _ = writeln!(
            text,
            "MOONWARP_EXPORT const moonwarp::Variable {symbol} = {{&{name}, sizeof({name})}};"
        );
    }
    text
}
