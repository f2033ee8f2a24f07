//! What turns CUDA C++ into a shared library for the `cpu` device.

mod adapt;
mod headers;
pub(super) mod instrumented;
mod refusal;

use std::fmt::Write;

pub use adapt::adapt;
pub use headers::HEADERS;
pub use refusal::{placeholder, refusal};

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
    // Its own assembler would pass over the macros in moonwarp/keywords.h.
    #[cfg(target_arch = "x86_64")]
    "-fno-integrated-as",
];

pub const ENTRY_SYMBOL: &str = "moonwarp_run_blocks";

pub fn variable_symbol(index: usize) -> String {
    format!("moonwarp_variable_{index}")
}

/// The text that follows the user's source. `kernel` is a constant expression for its address.
pub fn exports(kernel: &str, variables: &[String]) -> String {
    let mut text = format!(
        "\nMOONWARP_EXPORT void {ENTRY_SYMBOL}(moonwarp::Frame* moonwarp_frame, \
         uint64_t moonwarp_first, uint64_t moonwarp_count) {{\n  \
         moonwarp::run_blocks(moonwarp::run_threads<({kernel})>, \
         moonwarp_frame, moonwarp_first, moonwarp_count);\n}}\n"
    );
    for (index, name) in variables.iter().enumerate() {
        let symbol = variable_symbol(index);
        let _ = writeln!(
            text,
            "MOONWARP_EXPORT const moonwarp::Variable {symbol} = {{&{name}, sizeof({name})}};"
        );
    }
    text
}
