//! What takes the place of the host's headers once the host's code is gone.

use std::collections::{BTreeSet, HashSet};

/// Where device code gets `std::` from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Cuda,
    Host,
}

const NOTHING: &str = "moonwarp_nothing.h";
pub const SHARED_HEADERS: [(&str, &str); 2] =
    [(NOTHING, ""), ("moonwarp_signature.h", include_str!("headers/signature.h"))];

/// For NVRTC. CUDA's own headers, such as cuda.h, ask for the empty ones.
pub const NVRTC_HEADERS: [(&str, &str); 8] = [
    SHARED_HEADERS[0],
    SHARED_HEADERS[1],
    ("moonwarp_nvrtc.h", include_str!("headers/nvrtc.h")),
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
    pthread.h sched.h libgen.h";

/// Headers with nothing for device code but what [`STANDARD_NAMES`] brings back.
const HOST_HEADERS: &str = "algorithm any array atomic barrier bit bitset charconv chrono codecvt \
    compare complex concepts condition_variable deque exception execution filesystem format \
    forward_list fstream functional future initializer_list iomanip ios iosfwd iostream istream \
    iterator latch limits list locale map memory mutex new numbers numeric optional ostream print \
    queue random ranges ratio regex semaphore set shared_mutex source_location span sstream stack \
    stdexcept streambuf string string_view system_error thread tuple type_traits typeindex typeinfo \
    unordered_map unordered_set utility valarray variant vector omp.h mpi.h nccl.h nvml.h nvrtc.h \
    windows.h immintrin.h curand.h cuda_profiler_api.h cudaProfiler.h cudaTypedefs.h nvToolsExt.h";
const HOST_PREFIXES: &str = "sys/ bits/ arpa/ netinet/ cublas cudnn cufft cusparse cusolver nvtx3/ \
    torch/ ATen/ c10/ pybind11/ gtest/ GL/ thrust/device_vector thrust/host_vector";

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

fn lists(list: &str, word: &str) -> bool {
    let matches =
        |each: &str| each.strip_suffix('*').map_or(each == word, |start| word.starts_with(start));
    list.split_whitespace().any(matches)
}

/// The header to include in place of the system's `name`, if any.
pub fn replacement(name: &str, library: Library, mentions: &HashSet<&str>) -> Option<&'static str> {
    let is_c = lists(C_HEADERS, name);
    let is_host = lists(HOST_HEADERS, name)
        || HOST_PREFIXES.split_whitespace().any(|start| name.starts_with(start));
    // They take seconds to read, which a kernel that does not use them need not wait for.
    let is_unused = name.starts_with("cub/") && !mentions.contains("cub")
        || name.starts_with("cooperative_groups") && !mentions.contains("cooperative_groups");
    // NVRTC has all of the runtime's device side built in.
    let is_built_in = library == Library::Cuda
        && (is_c
            || matches!(
                name,
                "cuda_runtime.h" | "cuda_runtime_api.h" | "device_launch_parameters.h"
            ));
    (is_host || is_unused || is_built_in).then_some(NOTHING)
}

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
            text
        }
    }
}
