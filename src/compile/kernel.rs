//! What goes into a compilation, and what comes out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::dependencies::Dependencies;
use super::layout::{Layout, Shape};
use crate::model::element::ElementType;
use crate::model::{Error, path_text, suggest};

pub const DEFAULT_ARCH: &str = "sm_90";

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    /// A `.cu`, `.cuh`, `.ptx` or `.cubin` file.
    File(#[serde(with = "path_text")] PathBuf),
    /// CUDA C++ text, whose quoted includes are found in `directory`.
    Text {
        source: String,
        #[serde(with = "path_text")]
        directory: PathBuf,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CudaCompiler {
    Nvrtc,
    Nvcc,
}

impl CudaCompiler {
    pub const NAMES: [&str; 2] = ["nvrtc", "nvcc"];
}

impl FromStr for CudaCompiler {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "nvrtc" => Ok(Self::Nvrtc),
            "nvcc" => Ok(Self::Nvcc),
            _ => Err(suggest::unknown("compiler", name, Self::NAMES)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelSpec {
    pub origin: Origin,
    /// The kernel's name as in C++. It may be left out when there is one kernel.
    pub name: Option<String>,
    pub defines: BTreeMap<String, String>,
    #[serde(with = "path_text::list")]
    pub include: Vec<PathBuf>,
    pub flags: Vec<String>,
    pub prelude: Option<String>,
    pub arch: Option<String>,
    pub compiler: Option<CudaCompiler>,
    /// With this, `name` is a host function's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<CallSpec>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSpec {
    /// Names such as `cublas`, and paths.
    #[serde(with = "path_text::list")]
    pub libs: Vec<PathBuf>,
    /// The function's type, for a `.so` file.
    pub signature: Option<String>,
}

impl CallSpec {
    /// `locate` says where a relative path leads.
    pub fn new(
        libs: Vec<String>,
        signature: Option<String>,
        locate: impl Fn(&str) -> PathBuf,
    ) -> Self {
        let is_path =
            |name: &str| name.contains('/') || name.ends_with(".so") || name.ends_with(".a");
        let library = |name: String| {
            if is_path(&name) { Path::new(".").join(locate(&name)) } else { name.into() }
        };
        Self { libs: libs.into_iter().map(library).collect(), signature }
    }
}

impl KernelSpec {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            name: None,
            defines: BTreeMap::new(),
            include: Vec::new(),
            flags: Vec::new(),
            prelude: None,
            arch: None,
            compiler: None,
            call: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Cpu,
    Cuda {
        major: u32,
        minor: u32,
        /// What `cuDriverGetVersion` gives, or `None` when the kernel will not be run.
        driver_version: Option<u32>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CompiledKernel {
    /// The kernel's name as the user would write it.
    pub name: String,
    /// It is no kernel, and `image` is a shared library for every device.
    pub is_host_function: bool,
    /// The name to look up in `image`.
    pub symbol: String,
    /// A cubin or PTX file for a GPU, a shared library for the `cpu` device.
    #[serde(with = "path_text")]
    pub image: PathBuf,
    /// Changes whenever the source, a header, a flag, the compiler or the target does.
    pub digest: String,
    /// Such as "NVRTC 13.0".
    pub compiler: String,
    /// Such as "sm_90a", or "cpu".
    pub arch: String,
    /// The compiler does not know the GPU, so `arch` is an earlier one's.
    pub compiler_predates_gpu: bool,
    pub parameters: Vec<Parameter>,
    /// The symbol in `image` of each `__constant__` or `__device__` variable, by the user's name.
    pub variables: BTreeMap<String, String>,
    /// One element of each variable, or all of one that is no array. A compiled file tells none.
    pub variable_types: BTreeMap<String, Parameter>,
    /// The block size that `__launch_bounds__` allows.
    pub max_threads: Option<u32>,
    /// The kernel's registers, shared memory and stack, which are known for a GPU only.
    pub resources: Option<Resources>,
    /// A hash that all kernels of one file with the same settings share, on any device.
    pub program: String,
    pub uses: VariableUse,
    /// The symbols of the other kernels that `image` was asked to hold.
    pub companions: Vec<String>,
    #[serde(skip)]
    pub(super) dependencies: Dependencies,
}

/// What a kernel can reach of the state that it shares with its program's other kernels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VariableUse {
    /// The variables' qualified names, without a template's arguments.
    pub names: Vec<String>,
    /// Some of that state is not `__constant__`, or has no name that moonwarp knows.
    pub may_write: bool,
    pub has_unnamed: bool,
}

impl VariableUse {
    pub fn any(&self) -> bool {
        self.may_write || !self.names.is_empty()
    }

    pub fn may_read(&self, variable: &str) -> bool {
        self.has_unnamed
            || self.names.iter().any(|name| Some(&**name) == variable.split('<').next())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    pub static_shared_bytes: u32,
    pub stack_bytes: u32,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: Option<String>,
    /// The C++ type, for messages.
    pub type_name: String,
    pub size: usize,
    pub kind: ParameterKind,
    /// The layout of a struct, if the compiler told it, or of a texture object.
    pub layout: Option<Arc<Layout>>,
}

impl Parameter {
    /// The layout of a parameter of any kind, or `None` where only its size is known.
    pub fn known_layout(&self) -> Option<Cow<'_, Layout>> {
        let scalar = |shape| Layout { size: self.size, shape };
        Some(Cow::Owned(match self.kind {
            ParameterKind::Bool => scalar(Shape::Bool),
            ParameterKind::Scalar(element) => Layout::number(element),
            ParameterKind::Pointer { element, .. } => scalar(Shape::Pointer(element)),
            ParameterKind::Vector { element, lanes } => {
                Layout { size: self.size, ..Layout::vector(&self.type_name, element, lanes) }
            }
            ParameterKind::Struct | ParameterKind::Untyped { .. } => {
                return self.layout.as_deref().map(Cow::Borrowed);
            }
        }))
    }
}

/// Shows a parameter as it is declared.
impl Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.type_name)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

impl CompiledKernel {
    /// The parameter list, such as `float* x, int n`.
    pub fn signature(&self) -> String {
        Vec::from_iter(self.parameters.iter().map(Parameter::to_string)).join(", ")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ParameterKind {
    Bool,
    /// An enum counts as its underlying type.
    Scalar(ElementType),
    /// `element` is `f32` for `float4*`, and `None` for `void`, bytes or a struct.
    Pointer {
        element: Option<ElementType>,
        is_const: bool,
    },
    /// `float4`, `half2` and the like, by value.
    Vector {
        element: ElementType,
        lanes: usize,
    },
    Struct,
    /// All that a `.ptx` or `.cubin` file without C++ names tells: `size` bytes, which may be an
    /// integer of either sign, a pointer or, where `may_be_float`, a float.
    Untyped {
        may_be_float: bool,
    },
}
