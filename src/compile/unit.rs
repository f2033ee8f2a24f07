//! The translation unit for one kernel: prepared copies of its files, in a work folder.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::cache;
use super::choice::Choice;
use super::options::Options;
use super::prepare::{Declaration, Inclusion, Outline, Rejections, Role, Selection, lexer};
use super::request::CompileRequest;
use super::shim_headers::{self, Library};
use super::sources::{MAIN, PRELUDE, Sources};
use crate::model::Result;

/// What the compilers call the text that follows the user's.
pub const GENERATED: &str = "<moonwarp>";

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

/// How a kernel's files are presented to a compiler.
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
pub fn copy_name(file: usize) -> String {
    format!("moonwarp_source_{file}.h")
}

pub fn line_directive(name: &str) -> String {
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("#line 1 \"{name}\"\n")
}

pub struct Unit<'a> {
    pub job: &'a CompileRequest,
    pub outline: Outline,
    pub choice: Choice,
    pub companions: Vec<Choice>,
    pub(super) work: &'a Path,
    pub(super) treatment: Treatment,
    pub(super) rejections: Rejections,
    /// The large headers that the device code needs, as lines of C++.
    pub library_headers: String,
    /// Lines that take back the macros whose names the file declares for itself.
    pub(super) undefines: String,
    /// The `__constant__` and `__device__` variables, by qualified name.
    pub variables: BTreeSet<String>,
}

pub fn outline(sources: &Sources, options: &Options) -> Outline {
    let inclusions = sources.files.iter().enumerate().flat_map(|(from, file)| {
        file.includes.iter().filter(|include| !include.is_only_asked).filter_map(move |include| {
            Some(Inclusion { from, offset: include.range.start, to: include.file? })
        })
    });
    let defines = options.define_lines(|_| true) + shim_headers::LIBRARY_MACROS;
    Outline::of(&sources.texts(), &inclusions.collect::<Vec<_>>(), &defines)
}

impl<'a> Unit<'a> {
    pub fn choices(&self) -> impl Iterator<Item = &Choice> {
        [&self.choice].into_iter().chain(&self.companions)
    }

    pub fn selection(&self) -> Selection<'_> {
        // Other kernels are left out: they cost time, and may not fit with these defines.
        self.select(|each| match each.role {
            Role::DeviceVariable => true,
            Role::Kernel => self.treatment != Treatment::ForCpu && each.is_extern_c,
            _ => false,
        })
    }

    pub fn select(&self, also: impl Fn(&Declaration) -> bool) -> Selection<'_> {
        let names = self.choices().map(|it| &it.name).chain(&self.job.instances);
        let tokens = Vec::from_iter(names.flat_map(|name| lexer::tokens(name)));
        let kernels = Vec::from_iter(self.choices().filter_map(|it| it.base.rsplit("::").next()));
        Selection::new(&self.outline, &self.rejections, &kernels, lexer::words(&tokens), also)
    }

    /// The start of the file to compile, which many kernels share.
    pub fn head(&self, own_includes: &str) -> String {
        self.job.options.define_lines(shim_headers::configures_headers)
            + own_includes
            + &self.library_headers
    }

    /// Writes the file to compile: `head`, the defines, the user's files, and `after`.
    pub fn write(&self, name: &str, head: &str, after: &str) -> Result<PathBuf> {
        let mut text = format!("{head}{}{}", self.undefines, line_directive("<defines>"));
        if self.treatment == Treatment::ForNvrtc {
            text.extend(PLATFORM.map(|(name, value)| format!("#define MOONWARP{name} {value}\n")));
        }
        text += &self.job.options.define_lines(|name| !shim_headers::configures_headers(name));
        text += &line_directive(GENERATED);
        for file in [PRELUDE, MAIN] {
            let _ = writeln!(text, "#include \"{}\"", copy_name(file));
        }
        let path = self.work.join(name);
        cache::write(&path, text + after)?;
        Ok(path)
    }

    /// Where `#include MACRO` looks, and the compiler's own headers.
    pub fn include_folders(&self) -> Result<Vec<PathBuf>> {
        let (sources, options) = (&self.job.sources, &self.job.options);
        let beside = [&sources.files[MAIN].directory];
        let of_build = options.build_include.iter().filter(|_| !sources.computed_in.is_empty());
        let folders =
            sources.computed_in.iter().chain(&options.include).chain(of_build).chain(beside);
        let plain = |(index, folder): (usize, &PathBuf)| {
            let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
            cache::plainly_named(folder, &self.work.join(format!("folder{index}")))
        };
        folders.enumerate().map(plain).collect()
    }
}
