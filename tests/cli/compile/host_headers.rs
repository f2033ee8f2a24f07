//! What device code takes from the host's headers, and headers that a kernel does not use.

use regex::Regex;
use serde_json::json;

use crate::support::compiling::{CPU, GPU, check, check_text, kernel, on_both_targets};
use crate::support::{Scratch, project};

on_both_targets! {
    fn the_runtimes_types_have_their_true_layout(target) {
        let layouts = [
            ("cudaEvent_t", 8, 8), ("cudaStream_t", 8, 8), ("cudaError_t", 4, 4), ("cudaDataType", 4, 4),
            ("cudaPitchedPtr", 32, 8), ("cudaExtent", 24, 8), ("cudaChannelFormatDesc", 20, 4),
            ("cudaMemcpy3DParms", 160, 8), ("cudaTextureDesc", 72, 4), ("cudaDeviceProp", 1008, 8),
            ("cudaFuncAttributes", 144, 8), ("cudaIpcMemHandle_t", 64, 1), ("CUdeviceptr", 8, 8),
            ("CUstream", 8, 8), ("CUresult", 4, 4), ("cuComplex", 8, 8), ("cuDoubleComplex", 16, 16),
        ];
        let checks = layouts.map(|(name, size, alignment)| {
            format!("static_assert(sizeof({name}) == {size} && alignof({name}) == {alignment}, \"{name}\");\n")
        });
        let source = format!(
            "#include <cuda.h>\n#include <cuComplex.h>\n#include <library_types.h>\n{}
            static_assert(CUDART_VERSION >= 12000 && CUDA_VERSION == CUDART_VERSION);
            __global__ void k(cudaPitchedPtr p) {{}}",
            checks.concat()
        );
        assert_eq!(kernel(check_text(source, target, &[]))["parameters"][0]["size"], json!(32));
    }

    fn the_libraries_types_come_with_their_headers(target) {
        let source = "
            #include <cufft.h>
            #include <cublas_v2.h>
            #include <cudnn.h>
            #include <cuda_gl_interop.h>
            #include <curand_kernel.h>
            #include <nvToolsExtCuda.h>
            struct Plan { cufftHandle fft; cublasOperation_t op; cublasHandle_t blas; cudnnHandle_t dnn; };
            __global__ void k(Plan plan, cufftDoubleComplex* z) { if (plan.op == CUBLAS_OP_C) *z = cuConj(*z); }";
        let parameters = &kernel(check_text(source, target, &[]))["parameters"];
        assert_eq!(parameters[0]["size"], json!(24));
        assert_eq!(parameters[1]["kind"]["Pointer"]["element"], json!("F64"));
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_cpu_devices_enumerators_have_nvidias_values() {
    let read = |name| std::fs::read_to_string(project("src/compile/cpu/include").join(name));
    let ours = read("moonwarp/runtime_enums.h").unwrap() + &read("cuda.h").unwrap();
    let enumerator = Regex::new(r"(\w+) = (-?\d+)").unwrap();
    let checks = enumerator.captures_iter(&ours);
    let checks =
        Vec::from_iter(checks.map(|it| format!("static_assert({} == {});\n", &it[1], &it[2])));
    assert!(checks.len() > 300);
    let source = format!("#include <cuda.h>\n{}__global__ void k() {{}}", checks.concat());
    check_text(source, GPU, &[]).succeeds();
}

const LIBRARIES: &str = "
#include <cub/device/device_reduce.cuh>
#include <cuda/atomic>
#include <cuda/ptx>
#include <cuda/std/span>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cudaGL.h>
#include <curand_kernel.h>
#include <cute/tensor.hpp>
#include <cutlass/gemm/device/gemm.h>
#include <nvtx3/nvToolsExt.h>
#include <sm_61_intrinsics.h>
#include <thrust/complex.h>
using namespace cute;
__device__ curandState states[2];
__device__ float widen(__nv_fp4_e2m1 x) { return float(x); }
CUTLASS_DEVICE float widen(half x) { return x; }
template <class T> CUTE_DEVICE void move(T from, T to) { cute::copy(from, to); }
__global__ void plain(float* x) { *x = widen(half(2)); }
__global__ void typo(float* x) { *x = cutt; }
__global__ void tiny(float* x, __nv_fp4_e2m1* y) { *x = widen(*y); }
__global__ void dice(float* x) { *x = curand_uniform(states); }
__global__ void sobol(curandStateSobol32* state) {}
__global__ void tensor(float* x) { auto all = make_tensor(x, 8); }
__global__ void gemm(cutlass::half_t* x) {}
__global__ void shape(int* x) { *x = cutlass::gemm::GemmShape<8, 8, 8>::kM; }
__global__ void fence() { cuda::ptx::fence_proxy_async(); }
__global__ void atom(int* x) { cuda::atomic_ref<int>(*x).fetch_add(1); }
__global__ void view(cuda::std::span<int> x) {}
__global__ void wave(thrust::complex<float>* z) {}
";

#[test]
fn a_library_stops_only_the_kernels_that_use_it() {
    let scratch = Scratch::new();
    scratch.write("k.cu", LIBRARIES);
    let run = |name| check(&scratch, "k.cu", CPU, &["-k", name]);
    assert_eq!(kernel(run("plain"))["name"], json!("plain"));
    run("typo").warns("does not compile").warns("cutt");
    for (name, feature) in [
        ("tiny", "4- and 6-bit floats"),
        ("dice", "cuRAND"),
        ("sobol", "cuRAND"),
        ("tensor", "CUTLASS"),
        ("gemm", "CUTLASS"),
        ("shape", "CUTLASS"),
        ("fence", "inline PTX"),
        ("atom", "this part of libcu++"),
        ("view", "this part of libcu++"),
        ("wave", "Thrust"),
    ] {
        run(name).warns(&format!("{name} in k.cu needs a GPU: {feature}"));
    }
}

#[test]
fn a_missing_header_of_the_users_is_not_taken_for_a_librarys() {
    for header in ["cuda/utils.h", "curand_helpers.h"] {
        check_text(format!("#include <{header}>\n__global__ void k() {{}}"), CPU, &[])
            .warns(&format!("add the folder that holds {header}"));
    }
}
