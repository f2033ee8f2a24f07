//! How a kernel's files are presented to each compiler.

use super::shim_headers::Library;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    ForNvrtc,
    ForCpu,
    Untouched,
}

impl Treatment {
    pub(super) fn library(self) -> Option<Library> {
        match self {
            Self::ForNvrtc => Some(Library::Cuda),
            Self::ForCpu => Some(Library::Host),
            Self::Untouched => None,
        }
    }
}

/// The copies name each other with no folder, whose name could hold anything.
pub fn name(file: usize) -> String {
    format!("moonwarp_source_{file}.h")
}

pub fn line_directive(name: &str) -> String {
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("#line 1 \"{name}\"\n")
}

/// Macros that nvcc has and NVRTC lacks. CUDA's headers must not see them, so the user's files get
/// them under other names.
pub const PLATFORM: [(&str, u32); 12] = [
    ("__NVCC__", 1),
    ("__GNUC__", 12),
    ("__GNUC_MINOR__", 1),
    ("__linux__", 1),
    ("__unix__", 1),
    (if cfg!(target_arch = "x86_64") { "__x86_64__" } else { "__aarch64__" }, 1),
    ("__SIZEOF_POINTER__", 8),
    ("__SIZEOF_LONG__", 8),
    ("__SIZEOF_INT128__", 16),
    ("__BYTE_ORDER__", 1234),
    ("__ORDER_LITTLE_ENDIAN__", 1234),
    ("__ORDER_BIG_ENDIAN__", 4321),
];

pub fn platform_macros() -> String {
    PLATFORM.iter().map(|(name, value)| format!("#define MOONWARP{name} {value}\n")).collect()
}
