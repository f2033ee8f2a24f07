//! Tells a kernel that only a GPU can run from one with a mistake in it.

use super::HEADERS;
use crate::compile::sources::Sources;
use crate::compile::word_list::lists;

/// What moonwarp/refusals.h puts before a feature's name.
const MARK: &str = "needs a GPU: ";

/// A library that the `cpu` device lacks, or has only in part. Its headers may be included, and
/// the compiler's errors then tell whether the kernel uses it.
struct Library {
    feature: &'static str,
    headers: &'static str,
    /// What is included in their place.
    placeholder: &'static str,
    namespaces: &'static str,
    /// Its names that are written with no namespace.
    names: &'static str,
}

const RUNTIME: &str = "cuda_runtime.h";
const LIBCUDACXX: &str = "moonwarp/absent/libcudacxx.h";

/// A namespace comes before the one around it.
const LIBRARIES: &[Library] = &[
    Library {
        feature: "CUB",
        headers: "cub/*",
        placeholder: "cub/cub.cuh",
        namespaces: "cub",
        names: "CUB_* Block* Warp*",
    },
    Library {
        feature: "Thrust",
        headers: "thrust/*",
        placeholder: "moonwarp/absent/thrust.h",
        namespaces: "thrust",
        names: "THRUST_*",
    },
    Library {
        feature: "CUTLASS",
        headers: "cutlass/* cute/*",
        placeholder: "moonwarp/absent/cutlass.h",
        namespaces: "cutlass cute",
        names: "CUTLASS_* CUTE_* Tensor Layout Shape Stride Int Tile Swizzle Copy_* MMA_* Tiled* \
            SM7* SM8* SM9* SM10* make_tensor* make_layout* make_shape make_stride make_coord \
            make_tile* make_fragment* make_gmem_ptr make_smem_ptr local_tile local_partition \
            cosize* half_t bfloat16_t tfloat32_t float_e4m3_t float_e5m2_t uint128_t ceil_div \
            thread0 cp_async_* _1 _2 _4 _8 _16 _32 _64 _128 _256",
    },
    Library {
        feature: "cuRAND",
        headers: "curand_*",
        placeholder: "curand_kernel.h",
        namespaces: "",
        names: "curand* CURAND_* mtgp32*",
    },
    Library {
        feature: "NVSHMEM",
        headers: "nvshmem*",
        placeholder: RUNTIME,
        namespaces: "",
        names: "nvshmem* NVSHMEM*",
    },
    Library {
        feature: "MathDx",
        headers: "cublasdx* cufftdx* cusolverdx* curanddx*",
        placeholder: "moonwarp/absent/mathdx.h",
        namespaces: "cublasdx cufftdx cusolverdx curanddx",
        names: "Size Precision Block SM",
    },
    Library {
        feature: "cuda::barrier",
        headers: "cuda_awbarrier*",
        placeholder: RUNTIME,
        namespaces: "",
        names: "__mbarrier* nvcuda",
    },
    Library {
        feature: "inline PTX",
        headers: "cuda/ptx",
        placeholder: LIBCUDACXX,
        namespaces: "cuda::ptx ptx",
        names: "",
    },
    Library {
        feature: "TMA",
        headers: "",
        placeholder: LIBCUDACXX,
        namespaces: "cuda::device",
        names: "",
    },
    Library {
        feature: "this part of libcu++",
        headers: "cuda/* nv/target",
        placeholder: LIBCUDACXX,
        namespaces: "cuda",
        names: "NV_IF_* NV_DISPATCH_TARGET _CCCL_*",
    },
];

/// CUDA's headers that declare only what a kernel gets with no include.
const PARTS_OF_THE_RUNTIME: &str = "builtin_types.h common_functions.h crt/* cuda_runtime_api.h \
    cuda_device_runtime_api.h device_atomic_functions.h device_double_functions.h \
    device_functions.h device_launch_parameters.h device_types.h driver_types.h host_config.h \
    host_defines.h library_types.h math_functions.h sm_2* sm_3* sm_6* surface_functions.h \
    surface_indirect_functions.h surface_types.h texture_fetch_functions.h \
    texture_indirect_functions.h texture_types.h vector_functions.h vector_types.h";

/// The header to include in place of one of NVIDIA's that the `cpu` device does not have.
pub fn placeholder(header: &str) -> Option<&'static str> {
    if HEADERS.iter().any(|(own, _)| *own == header) {
        return None;
    }
    let library = LIBRARIES.iter().find(|library| lists(library.headers, header));
    library.map(|it| it.placeholder).or(lists(PARTS_OF_THE_RUNTIME, header).then_some(RUNTIME))
}

/// The feature that needs a GPU, if that is why the build failed.
pub fn refusal(compiler_log: &str, sources: &Sources) -> Option<String> {
    let errors = compiler_log.lines().filter_map(|line| Some(line.split_once("error: ")?.1));
    let first = errors.clone().next()?;
    let marked = first.split_once(MARK).and_then(|(_, rest)| Some(rest.split_once(';')?.0));
    let is_cluster = ["cluster_group", "'__cluster"].iter().any(|sign| first.contains(sign));
    let by_name = || {
        let includes = sources.files.iter().flat_map(|file| &file.includes);
        let mut included = LIBRARIES.iter().filter(|library| {
            includes.clone().any(|it| it.file.is_none() && lists(library.headers, &it.name))
        });
        // The list of names is not whole, so a later error may be the first to show one.
        let names = undeclared(first).map(|_| errors.filter_map(undeclared))?;
        included.find(|library| names.clone().any(|name| lists(library.names, name)))
    };
    let library = || LIBRARIES.iter().find(|it| it.is_blamed_by(first)).or_else(by_name);
    let feature = marked.or(is_cluster.then_some("thread block clusters"));
    feature.or_else(|| Some(library()?.feature)).map(String::from)
}

/// The name that g++ or clang++ says it does not know.
fn undeclared(error: &str) -> Option<&str> {
    const SIGNS: [&str; 8] = [
        "was not declared",
        "has not been declared",
        "does not name a",
        "there are no arguments to",
        "undeclared identifier",
        "unknown type name",
        "no template named",
        "is not a namespace-name",
    ];
    error.split('\'').nth(1).filter(|_| SIGNS.iter().any(|sign| error.contains(sign)))
}

impl Library {
    /// Whether `error` is about one of its namespaces, or misses a header that a macro named.
    fn is_blamed_by(&self, error: &str) -> bool {
        let error = error.split("; did you mean").next().unwrap_or(error);
        let is_about = |namespace: &str| {
            let is_inside = |name: &str| {
                name.strip_prefix(namespace).is_some_and(|it| it.is_empty() || it.starts_with("::"))
            };
            let owners = ["member of '", "namespace '", "in '", "'struct ", "'class "].into_iter();
            let mut owners = owners.filter_map(|sign| error.split_once(sign)?.1.split('\'').next());
            owners.any(is_inside)
                || undeclared(error).is_some_and(|it| it.contains("::") && is_inside(it))
        };
        let is_missing = error.contains("No such file") || error.contains("file not found");
        let header = error.trim_start_matches('\'').split([':', '\'']).next().unwrap_or_default();
        self.namespaces.split_whitespace().any(is_about)
            || is_missing && lists(self.headers, header)
    }
}
