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
    /// What is included in place of `headers`.
    placeholder: &'static str,
    namespaces: &'static str,
    /// Its names that are written with no namespace.
    names: &'static str,
}

const RUNTIME: &str = "cuda_runtime.h";
const LIBCUDACXX: &str = "moonwarp/absent/libcudacxx.h";

/// The order matters: an inner namespace's entry comes before that of the one around it.
const LIBRARIES: &[Library] = &[
    Library {
        feature: "CUB",
        headers: "cub/*",
        placeholder: "cub/cub.cuh",
        namespaces: "cub",
        names: "CUB_* BlockAdjacentDifference BlockDiscontinuity BlockExchange BlockHistogram \
            BlockMergeSort BlockRadixRank BlockShuffle WarpExchange WarpLoad WarpMergeSort WarpStore",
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
            thread0 cp_async_* _1 _2 _4 _8 _16 _32 _64 _128 _256 arch epilogue gemm layout",
    },
    Library {
        feature: "cuRAND",
        headers: "curand_kernel.h curand_discrete* curand_lognormal.h curand_mrg32k3a.h curand_mtgp32* \
            curand_normal* curand_philox4x32_x.h curand_poisson.h curand_uniform.h",
        placeholder: "curand_kernel.h",
        namespaces: "",
        names: "curand* CURAND_* mtgp32*",
    },
    Library {
        feature: "NVSHMEM",
        headers: "nvshmem.h nvshmemx.h",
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
    let library = LIBRARIES.iter().find(|library| library.has(header));
    library.map(|it| it.placeholder).or(lists(PARTS_OF_THE_RUNTIME, header).then_some(RUNTIME))
}

/// The feature that needs a GPU, if that is why the build failed.
pub fn refusal(compiler_log: &str, sources: &Sources) -> Option<String> {
    let errors = compiler_log.lines().filter_map(|line| line.split_once("error: "));
    let (place, first) = errors.clone().next()?;
    if let Some((feature, _)) = first.split_once(MARK).and_then(|(_, rest)| rest.split_once(';')) {
        return Some(feature.into());
    }
    if ["cluster_group", "'__cluster"].iter().any(|sign| first.contains(sign)) {
        return Some("thread block clusters".into());
    }
    // The first error on a line may only follow from a later one.
    let mut on_line = errors.clone().filter(|(other, _)| line_of(other) == line_of(place));
    let by_namespace = |(_, error)| LIBRARIES.iter().find(|it| it.is_blamed_by(error));
    let library = on_line.clone().find_map(by_namespace).or_else(|| {
        on_line.find_map(|(_, error)| undeclared(error))?;
        // The lists of names are not whole, so a later line may be the first to show one.
        let names = errors.filter_map(|(_, error)| undeclared(error));
        let mut included = LIBRARIES.iter().filter(|library| library.is_included_in(sources));
        included.find(|library| names.clone().any(|name| lists(library.names, name)))
    });
    library.map(|library| library.feature.into())
}

/// Turns `k.cu:3:14: ` into `k.cu:3`.
fn line_of(place: &str) -> &str {
    place.rsplitn(3, ':').last().unwrap_or(place)
}

/// The name that g++ or clang++ says it does not know.
pub fn undeclared(error: &str) -> Option<&str> {
    const SIGNS: [&str; 9] = [
        "was not declared",
        "has not been declared",
        "does not name a",
        "there are no arguments to",
        "undeclared identifier",
        "unknown type name",
        "no template named",
        "is not a namespace-name",
        "is not a class, namespace",
    ];
    error.split('\'').nth(1).filter(|_| SIGNS.iter().any(|sign| error.contains(sign)))
}

impl Library {
    /// libcu++'s headers have no extension, so `cuda/utils.h` is the user's own.
    fn has(&self, header: &str) -> bool {
        lists(self.headers, header) && !(header.starts_with("cuda/") && header.contains('.'))
    }

    fn is_included_in(&self, sources: &Sources) -> bool {
        let mut includes = sources.files.iter().flat_map(|file| &file.includes);
        includes.any(|it| it.file.is_none() && self.has(&it.name))
    }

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
        self.namespaces.split_whitespace().any(is_about) || is_missing && self.has(header)
    }
}
