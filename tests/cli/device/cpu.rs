//! The `cpu` device: what it refuses, and how a kernel's mistakes are reported.

use crate::support::{Run, Scratch, project};

/// `fails(name, launch, ...)` prints why a kernel of `k.cu` fails; `runs` requires that it does not.
const HELPERS: &str = r#"
function runs(name, launch, ...)
  gpu.kernel { file = "k.cu", name = name }:launch(launch, ...)
  gpu.synchronize()
end
function fails(...)
  local ok, failure = pcall(runs, ...)
  assert(not ok, "it ran")
  print(failure.kind .. ": " .. failure.message)
end
one = { grid = 1, block = 1 }
"#;

#[track_caller]
fn run(kernels: &str, script: &str) -> Run {
    let scratch = Scratch::new();
    scratch.write("k.cu", kernels);
    scratch.script(&format!("{HELPERS}{script}"), &[]).succeeds()
}

#[test]
fn the_sum_kernels_give_right_answers() {
    let kernels = std::fs::read_to_string(project("scripts/kernels/sum.cu")).unwrap();
    let script = r#"
        for name, type in pairs { ["sum::naive<int>"] = "i32", ["sum::shuffled<float, 256>"] = "f32" } do
          local total = gpu.buffer(type, 1, { fill = 0 })
          runs(name, { grid = 20, block = 256 }, gpu.buffer(type, 5001, { fill = "iota" }), total, 5001)
          print(type, math.tointeger(total:read()[1]))
        end"#;
    run(&kernels, script).prints("i32\t12502500\n").prints("f32\t12502500\n");
}

#[test]
fn an_access_outside_a_buffer_names_the_distance_and_the_thread() {
    let kernels = "
        __global__ void move(float* data, long from, long to) {
          if (blockIdx.y == 2 && threadIdx.x == 3 && threadIdx.z == 1) data[to] = data[from];
        }";
    let script = r#"
        local launch = { grid = { 1, 3 }, block = { 4, 1, 2 } }
        runs("move", launch, gpu.buffer("f32", 1001), 0, 1000)
        fails("move", launch, gpu.buffer("f32", 1001), 1001, 0)
        fails("move", launch, gpu.buffer("f32", 1000), 0, 1002)
        fails("move", launch, gpu.buffer("f32", 16384), -1, 0)
        fails("move", launch, nil, 3, 0)
        fails("move", launch, gpu.buffer("f32", 1), 1 << 58, 0)"#;
    run(kernels, script)
        .prints("illegal address: just past the end of a buffer of 4004 bytes, in block (0, 2, 0), thread (3, 0, 1)")
        .prints("illegal address: 8 bytes past the end of a buffer of 4000 bytes")
        .prints("illegal address: 4 bytes before the start of a buffer of 65536 bytes")
        .prints("illegal address: a null pointer, at offset 12");
}

#[test]
fn too_little_dynamic_shared_memory_is_an_error() {
    let kernels = "
        __global__ void mirror(int* out) {
          extern __shared__ int slots[];
          slots[threadIdx.x] = threadIdx.x;
          __syncthreads();
          out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
        }";
    let script = r#"
        runs("mirror", { grid = 1, block = 64, shared = 256 }, gpu.buffer("i32", 64))
        fails("mirror", { grid = 1, block = 64, shared = 64 }, gpu.buffer("i32", 64))"#;
    run(kernels, script)
        .prints("outside the launch's 64 bytes of dynamic shared memory, in block (0, 0, 0), thread (16, 0, 0)");
}

#[test]
fn crashes_are_told_apart() {
    let kernels = "#include <cassert>
        __device__ int depth(int n) { volatile int pad[100] = {n}; return n ? depth(n - 1) + pad[0] : 0; }
        __global__ void crash(int how, int* out) {
          __syncthreads();
          if (how == 0) assert(threadIdx.x < 40 || blockIdx.x != 6);
          if (how == 1) __trap();
          if (how == 2) *out = depth(1 << 30);
          if (how == 3) *out = 100 / int(blockIdx.y);
        }"
    .to_owned();
    let divides = u8::from(cfg!(target_arch = "x86_64"));
    let script = format!(
        r#"for how = 0, 2 + {divides} do fails("crash", {{ grid = 9, block = 64 }}, how, gpu.buffer("i32", 1)) end"#
    );
    let run = run(&kernels, &script)
        .prints("k.cu:5: assertion `threadIdx.x < 40 || blockIdx.x != 6` failed, in block (6, 0, 0), thread (40, 0, 0)")
        .prints("the kernel called __trap()")
        .prints("stack overflow");
    assert_eq!(run.stdout.contains("integer division by zero"), divides == 1);
    assert!(run.stdout.lines().all(|line| line.starts_with("device: ")), "{}", run.stdout);
}

#[test]
fn a_barrier_that_can_never_complete_is_an_error() {
    let kernels = "
        __global__ void stuck(int how, int* out) {
          if (how == 0 && threadIdx.x < 48) *out = __shfl_down_sync(~0u, 1, 1);
          if (how == 1) *out = threadIdx.x < 4 ? __ballot_sync(~0u, 1) : __shfl_sync(~0u, 1, 0);
          if (how == 2) __syncwarp(0xffff);
          __syncthreads();
        }";
    let script = r#"for how = 0, 2 do fails("stuck", { grid = 1, block = 64 }, how, gpu.buffer("i32", 1)) end"#;
    run(kernels, script)
        .prints(
            "a barrier can never complete: a warp operation with the mask 0xffffffff waits for lane 16, \
             which waits at __syncthreads(), in block (0, 0, 0), thread (32, 0, 0)",
        )
        .prints("waits for lane 4, which waits in another one")
        .prints("mask, 0x0000ffff, leaves out lane 16");
}

#[test]
fn printf_reaches_stdout_by_the_end_of_the_launch() {
    let kernels =
        r#"__global__ void hello(float x) { printf("thread %d has %.1f\n", threadIdx.x, x); }"#;
    run(kernels, r#"runs("hello", { grid = 1, block = 2 }, 1.5) print "after""#)
        .prints("thread 0 has 1.5\nthread 1 has 1.5\nafter\n");
}

const GPU_ONLY: &str = r#"
#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>
#include <cuda/barrier>
#include <mma.h>
namespace cg = cooperative_groups;
#define LANE(to) asm volatile("mov.u32 %0, %%laneid;" \
                              : "=r"(to))
template <bool Ptx> __global__ void lane(unsigned* out) {
  // asm("this is a comment");
  asm volatile("" ::: "memory");
  if (Ptx) LANE(*out); else *out = __LINE__ + sizeof("asm(\"x\")");
}
__global__ void cores(float* out) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sums;
  nvcuda::wmma::fill_fragment(sums, 0.0f);
  nvcuda::wmma::store_matrix_sync(out, sums, 16, nvcuda::wmma::mem_row_major);
}
__global__ void library(float* out) {
  __shared__ cub::BlockReduce<float, 32>::TempStorage storage;
  *out = cub::BlockReduce<float, 32>(storage).Sum(1.0f);
}
__global__ void more_library(unsigned* out) { *out = cub::LaneId(); }
__global__ void grid(float*) { cg::this_grid().sync(); }
__global__ void cluster(float*) { cg::this_cluster().sync(); }
__global__ void tma(float*) { cuda::device::experimental::cp_async_bulk_commit_group(); }
"#;

#[test]
fn what_needs_a_gpu_is_refused_by_name() {
    let script = r#"
        for name in ("lane<true> cores library more_library grid cluster tma"):gmatch "%S+" do
          fails(name, one, nil)
        end"#;
    run(GPU_ONLY, script)
        .prints("lane<true> in k.cu needs a GPU: inline PTX")
        .prints("cores in k.cu needs a GPU: tensor cores")
        .prints(" library in k.cu needs a GPU: CUB")
        .prints("more_library in k.cu needs a GPU: CUB")
        .prints("grid in k.cu needs a GPU: grid sync")
        .prints("cluster in k.cu needs a GPU: thread block clusters")
        .prints("tma in k.cu needs a GPU: TMA");
}

#[test]
fn a_kernel_is_not_refused_for_what_it_never_reaches() {
    let script = r#"
        local out = gpu.buffer("u32", 1)
        runs("lane<false>", one, out)
        print(out:read()[1])"#;
    // Line 12, and the 9 bytes of a string that is left alone.
    run(GPU_ONLY, script).prints("21\n");
}

#[test]
fn a_mistake_is_not_taken_for_a_refusal() {
    let kernels = "#include <cuda/barrier>\n__global__ void typo(float* cub) { *cub = cube; }";
    let run = run(kernels, r#"fails("typo", one, nil)"#).prints("k.cu:2").prints("cube");
    assert!(!run.stdout.contains("needs a GPU"), "{}", run.stdout);
}

/// Static TLS would run out after a library or two of this size.
#[test]
fn many_kernels_with_large_shared_arrays_live_in_one_worker() {
    let kernels = "
        template <int N> __global__ void large(int* out) {
          __shared__ int slots[12000];
          if (threadIdx.x == 1) slots[*out] = N;
          __syncthreads();
          if (threadIdx.x == 0) *out += slots[*out];
        }";
    let script = r#"
        local out = gpu.buffer("i32", 1, { fill = 0 })
        for n = 1, 4 do runs(("large<%d>"):format(n), { grid = 1, block = 2 }, out) end
        print(out:read()[1], gpu.kernel { file = "k.cu", name = "large<1>" }:info().shared)"#;
    run(kernels, script).prints("10\t48000\n");
}

/// What the emulation is tested with must be real CUDA. Only its answers are not checked on a GPU.
#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_emulations_test_kernels_compile_for_a_gpu() {
    for name in ["atomics", "blocks", "groups", "halves", "intrinsics", "warps"] {
        let file = project(&format!("tests/lua/kernels/{name}.cu"));
        Scratch::new()
            .run(["check".as_ref(), "--arch=sm_80".as_ref(), file.as_os_str()])
            .succeeds();
    }
}
