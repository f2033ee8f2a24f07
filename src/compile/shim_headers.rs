//! What takes the place of the host's headers once the host's code is gone.

use std::collections::{BTreeSet, HashSet};

use super::cpu;
use super::word_list::lists;

/// Where device code gets `std::` from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Cuda,
    Host,
}

const NOTHING: &str = "moonwarp_nothing.h";
/// What cuBLAS and its like include, and their users rely on.
const HALVES: &str = "moonwarp_halves.h";
/// The types of the host's libraries, which kernels and the structs that they take may hold.
const CUBLAS: &str = "moonwarp_cublas.h";
const CUFFT: &str = "moonwarp_cufft.h";
const HANDLES: &str = "moonwarp_handles.h";
/// What the headers for OpenGL and its like include.
const DRIVER: &str = "cuda.h";
/// cub/cub.cuh holds host code too, so its device side is included piece by piece.
const CUB: &str = "moonwarp_cub.h";
const CUB_COLLECTIVES: &str = "block_adjacent_difference block_discontinuity block_exchange \
    block_histogram block_load block_merge_sort block_radix_rank block_radix_sort block_reduce \
    block_run_length_decode block_scan block_shuffle block_store warp_exchange warp_load \
    warp_merge_sort warp_reduce warp_scan warp_store";

pub const SHARED_HEADERS: [(&str, &str); 6] = [
    (NOTHING, ""),
    (HALVES, "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"),
    (CUBLAS, include_str!("headers/cublas.h")),
    (CUFFT, include_str!("headers/cufft.h")),
    (HANDLES, include_str!("headers/handles.h")),
    ("moonwarp_signature.h", include_str!("headers/signature.h")),
];

/// The headers that only NVRTC gets. CUDA's own, such as cuda.h, ask for the empty ones.
pub const NVRTC_HEADERS: [(&str, &str); 10] = [
    ("moonwarp_nvrtc.h", include_str!("headers/nvrtc.h")),
    (CUB, include_str!("headers/cub.h")),
    ("iterator", ""),
    ("limits", ""),
    ("type_traits", ""),
    ("stdlib.h", ""),
    ("stdint.h", ""),
    ("stddef.h", ""),
    ("string.h", ""),
    ("assert.h", ""),
];

/// The C library, which `headers/nvrtc.h` covers and which is quick to read on the host.
const C_HEADERS: &str = "assert.h cassert ctype.h cctype errno.h cerrno fenv.h cfenv float.h cfloat \
    inttypes.h cinttypes limits.h climits locale.h math.h cmath memory.h malloc.h signal.h csignal \
    stdarg.h cstdarg stdbool.h stddef.h cstddef stdint.h cstdint stdio.h cstdio stdlib.h cstdlib \
    string.h cstring strings.h time.h ctime unistd.h fcntl.h getopt.h dirent.h dlfcn.h glob.h \
    pthread.h sched.h libgen.h setjmp.h csetjmp clocale wchar.h cwchar wctype.h cwctype uchar.h \
    cuchar iso646.h ciso646 cstdbool stdalign.h alloca.h execinfo.h fnmatch.h netdb.h pwd.h syslog.h \
    sysexits.h termios.h utime.h";

/// Headers with nothing for device code but what [`STANDARD_NAMES`] brings back.
const HOST_HEADERS: &str = "algorithm any array atomic barrier bit bitset charconv chrono codecvt \
    compare complex concepts condition_variable deque exception execution filesystem format \
    forward_list fstream functional future initializer_list iomanip ios iosfwd iostream istream \
    iterator latch limits list locale map memory mutex new numbers numeric optional ostream print \
    queue random ranges ratio regex semaphore set shared_mutex source_location span sstream stack \
    stdexcept streambuf string string_view system_error thread tuple type_traits typeindex typeinfo \
    unordered_map unordered_set utility valarray variant vector omp.h mpi.h nccl.h nvml.h nvrtc.h \
    windows.h immintrin.h curand.h cuda_profiler_api.h cudaProfiler.h cudaTypedefs.h nvToolsExt* \
    cudaGL* cudaEGL* cudaVDPAU* cudaD3D* cudaProfilerTypedefs.h cuda_gl_interop.h cuda_egl_interop.h \
    cuda_vdpau_interop.h cuda_d3d* cuda_occupancy.h channel_descriptor.h driver_functions.h \
    cufile.h cupti* cutensor.h cudss.h npp.h nppi* npps* nppcore.h nvjpeg.h nvJitLink.h \
    nvPTXCompiler.h nvfatbin.h nvvm.h Python.h x86intrin.h xmmintrin.h emmintrin.h \
    sys/* bits/* arpa/* netinet/* cublas* cudnn* cufft* cusparse* cusolver* nvtx3/* torch/* ATen/* \
    c10/* pybind11/* gtest/* GL/* GLES2/* GLES3/* GLFW/* GLUT/* EGL/* OpenGL/* X11/* vulkan/* \
    thrust/device_vector* thrust/host_vector*";

/// Host headers, the words that call for their types, and the header that has those.
const LIBRARY_TYPES: &[(&str, &str, &str)] = &[
    (
        "cublas.h cublas_* cublasLt.h cublasXt.h cusolver* cusparse*",
        "cublas* CUBLAS_* cusolver* cusparse*",
        CUBLAS,
    ),
    ("cufft.h cufftXt.h", "cufft* CUFFT_*", CUFFT),
    ("cudnn* curand.h nccl.h", "cudnn* curandGenerator_t nccl*", HANDLES),
    ("cudaGL* cudaEGL* cudaVDPAU* cudaD3D* cudaTypedefs.h", "CU* cuuint*", DRIVER),
];
const COMPLEX_WORDS: &str =
    "cuC* cuFloatComplex cuDoubleComplex make_cuC* make_cuFloat* make_cuDouble*";

/// Headers that the C++ library and libcu++ both have, and words that call for them.
const STANDARD_NAMES: &[(&str, &str)] = &[
    (
        "type_traits",
        "enable_if enable_if_t conditional conditional_t true_type false_type \
      integral_constant bool_constant void_t decay decay_t common_type common_type_t \
      underlying_type underlying_type_t is_* remove_* add_* make_signed* make_unsigned* \
      conjunction* disjunction* negation* aligned_storage* alignment_of* invoke_result*",
    ),
    ("limits", "numeric_limits"),
    (
        "utility",
        "move forward swap pair make_pair declval exchange integer_sequence index_sequence \
      make_integer_sequence make_index_sequence",
    ),
    ("array", "array"),
    ("tuple", "tuple make_tuple tie tuple_size* tuple_element*"),
    ("functional", "plus minus multiplies less greater"),
    ("complex", "complex"),
    ("initializer_list", "initializer_list"),
    ("bit", "bit_cast popcount countl_zero countr_zero bit_ceil bit_floor has_single_bit"),
    ("concepts", "integral floating_point same_as convertible_to"),
];

/// What CUTLASS marks device code with. An outline that knows these can leave such code out.
pub const LIBRARY_MACROS: &str = "#define CUTLASS_DEVICE __device__ inline
#define CUTLASS_HOST_DEVICE __host__ __device__ inline
#define CUTLASS_GLOBAL __global__ static
#define CUTE_DEVICE __device__ inline
#define CUTE_HOST_DEVICE __host__ __device__ inline
";

/// The header to include in place of the system's `name`, if any.
pub fn replacement(name: &str, library: Library, mentions: &HashSet<&str>) -> Option<&'static str> {
    let is_c = lists(C_HEADERS, name);
    let is_host = lists(HOST_HEADERS, name);
    let uses = |words: &str| mentions.iter().any(|word| lists(words, word));
    // These libraries take seconds to read, so a kernel that does not use them goes without.
    let is_unused = name.starts_with("cub/") && !mentions.contains("cub")
        || name.starts_with("cooperative_groups") && !mentions.contains("cooperative_groups")
        || name.starts_with("thrust/") && !may_use_thrust(mentions)
        || name == "curand_kernel.h" && !uses("curand* CURAND_* skipahead*");
    if library == Library::Host
        && !is_unused
        && let Some(placeholder) = cpu::placeholder(name)
    {
        return Some(placeholder);
    }
    // NVRTC has all of the runtime's device side built in.
    let is_built_in = library == Library::Cuda
        && (is_c
            || matches!(
                name,
                "cuda_runtime.h" | "cuda_runtime_api.h" | "device_launch_parameters.h"
            ));
    if library == Library::Cuda && !is_unused && lists("cub/cub.cuh cub/device/*", name) {
        return Some(CUB);
    }
    let uses_halves =
        || mentions.iter().any(|word| word.contains("half") || word.contains("bfloat16"));
    let is_needed = |(names, words, header): &&(&str, &str, &str)| {
        let has_complex = [CUBLAS, CUFFT].contains(header);
        lists(names, name) && (uses(words) || has_complex && uses(COMPLEX_WORDS))
    };
    if let Some((.., header)) = LIBRARY_TYPES.iter().find(is_needed) {
        return Some(header);
    }
    if lists("cublas* cudnn* cusolver* cusparse* nccl.h torch/* ATen/* c10/*", name)
        && uses_halves()
    {
        return Some(HALVES);
    }
    (is_host || is_unused || is_built_in).then_some(NOTHING)
}

/// The header that host code gets on the `cpu` device in place of the system's `name`, if any.
pub fn replacement_for_host_code(name: &str) -> Option<&'static str> {
    const FOR_GPUS: &str = "cu* nv* npp* nccl.h channel_descriptor.h driver_functions.h torch/* ATen/* c10/* pybind11/* Python.h";
    let types =
        LIBRARY_TYPES.iter().find(|(names, ..)| lists(names, name)).map(|(.., header)| *header);
    let is_for_gpus = lists(HOST_HEADERS, name) && lists(FOR_GPUS, name);
    cpu::placeholder(name).or(types).or(is_for_gpus.then_some(HALVES))
}

/// Whether `name` is the system's or CUDA's, so that no file of a project is to be taken for it.
pub fn is_system_header(name: &str) -> bool {
    const OF_CUDA: &str = "cuda/* cub/* thrust/* nv/* crt/* cooperative_groups* cuda_fp* curand* \
        cuComplex.h cuda_gl_interop.h cuda_awbarrier* nvfunctional library_types.h";
    [C_HEADERS, HOST_HEADERS, OF_CUDA].iter().any(|list| lists(list, name)) && !is_projects(name)
        || cpu::HEADERS.iter().any(|(path, _)| *path == name)
}

/// Projects keep helpers under names such as `cublas_utils.h`.
fn is_projects(name: &str) -> bool {
    !name.contains('/')
        && ["_util", "common", "helper", "wrapper"].iter().any(|part| name.contains(part))
}

/// Whether the code may use Thrust, or what Thrust's headers bring with them.
fn may_use_thrust(mentions: &HashSet<&str>) -> bool {
    mentions.iter().any(|word| lists("thrust THRUST_* cub cuda _CCCL*", word))
}

/// Whether `name` is one of CUDA's large headers, which are read ahead of the user's text. There
/// they can be precompiled, and a macro such as `N` cannot break them.
pub fn goes_first(name: &str) -> bool {
    [HALVES, CUB, CUBLAS, CUFFT, HANDLES].contains(&name)
        || lists("cuComplex.h curand_kernel.h moonwarp/absent/*", name)
        || lists("cuda.h cuda_fp* cuda_bf16.h mma.h cooperative_groups* cub/* cuda/*", name)
}

/// Whether the macro `name` changes what such a header means.
pub fn configures_headers(name: &str) -> bool {
    lists(
        "NDEBUG __CUDA* CUDA_NO_* _CG* _CCCL* CCCL_* _LIBCUDACXX* LIBCUDACXX* CUB_* THRUST_*",
        name,
    )
}

/// Whether every kernel gets the macro `name`, which a file may have declared for lack of it.
pub fn is_given_macro(name: &str) -> bool {
    let defines = NVRTC_HEADERS[0].1.lines().filter_map(|line| line.strip_prefix("#define "));
    defines.filter_map(|line| line.split(' ').next()).any(|given| given == name)
}

/// `cub/block/block_scan.cuh` for `cub::BlockScan`, and so on.
fn cub_headers(mentions: &HashSet<&str>) -> String {
    let is_used = |name: &&str| {
        let squeezed = name.replace('_', "");
        mentions
            .iter()
            .any(|word| word.starts_with(['B', 'W']) && word.eq_ignore_ascii_case(&squeezed))
    };
    let used =
        CUB_COLLECTIVES.split_whitespace().filter(|_| mentions.contains("cub")).filter(is_used);
    used.filter_map(|name| Some(format!("#include <cub/{}/{name}.cuh>\n", name.split_once('_')?.0)))
        .collect()
}

/// The functions of `<cmath>` that `headers/nvrtc.h` has in `std::`.
const MATH_NAMES: &str = "abs fabs fmin fmax fmod fma floor ceil round trunc rint sqrt cbrt hypot pow \
    exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc isnan \
    isinf isfinite signbit copysign ldexp frexp lgamma tgamma";

/// Lines that bring in the parts of `std::` that the device code names.
pub fn standard_headers(library: Library, mentions: &HashSet<&str>) -> String {
    let used = mentions.iter().filter_map(|word| word.strip_prefix("std::"));
    let used: Vec<_> = if mentions.contains("using namespace std") {
        mentions.iter().copied().collect()
    } else {
        used.collect()
    };
    let header = |word: &&str| Some(STANDARD_NAMES.iter().find(|(_, words)| lists(words, word))?.0);
    let mut headers: BTreeSet<_> = used.iter().filter_map(header).collect();
    match library {
        Library::Host => {
            if used.iter().any(|word| matches!(*word, "min" | "max" | "clamp")) {
                headers.insert("algorithm");
            }
            if used.iter().any(|word| word.contains("int") && word.ends_with("_t")) {
                headers.insert("cstdint");
            }
            // A header that is gone, such as PyTorch's, may have brought these.
            if MATH_NAMES.split_whitespace().any(|name| mentions.contains(&*format!("std::{name}")))
            {
                headers.insert("cmath");
            }
            headers.iter().map(|header| format!("#include <{header}>\n")).collect()
        }
        Library::Cuda => {
            // NVRTC has this itself.
            headers.remove("initializer_list");
            let mut text: String =
                headers.iter().map(|header| format!("#include <cuda/std/{header}>\n")).collect();
            if !headers.is_empty() {
                text += "namespace std { using namespace ::cuda::std; }\n";
            }
            text + &cub_headers(mentions)
        }
    }
}
