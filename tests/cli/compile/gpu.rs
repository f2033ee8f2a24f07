//! What only a GPU's compilers do, and how they are found.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::compiling::{CPU, GPU, check, check_text, each, kernel, kernels, pointer};
use crate::support::standin::Standin;
use crate::support::{Run, Scratch, project};

const PLAIN: &str = "__global__ void k(float* x) { *x = 1; }";

fn toolkit() -> PathBuf {
    std::env::var_os("MOONWARP_CUDA_HOME").expect("tests/run sets it").into()
}

/// Links NVRTC's two libraries, and nothing else, into `folder`.
fn link_nvrtc(scratch: &Scratch, folder: &str) {
    std::fs::create_dir_all(scratch.path(folder)).unwrap();
    for name in ["libnvrtc.so.13", "libnvrtc-builtins.so.13.0"] {
        symlink(toolkit().join("lib").join(name), scratch.path(folder).join(name)).unwrap();
    }
}

fn check_with_home(scratch: &Scratch, file: &str, home: &str) -> Run {
    Run::of(scratch.command(["check", file]).env("MOONWARP_CUDA_HOME", scratch.path(home)))
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_table_shows_registers_spills_and_shared_memory() {
    let source = "
        __global__ void __launch_bounds__(1024, 2) crowded(float* x) {
          __shared__ float tile[300];
          float held[64];
          #pragma unroll
          for (int i = 0; i < 64; i++) held[i] = x[i * 7 + threadIdx.x];
          tile[threadIdx.x] = held[0];
          __syncthreads();
          #pragma unroll
          for (int i = 0; i < 64; i++) x[i] = held[i] * tile[i];
        }";
    let scratch = Scratch::new();
    scratch.write("k.cu", source);
    let used = &kernel(check(&scratch, "k.cu", &[], &[]))["resources"];
    assert_eq!(json!([used["registers"], used["static_shared_bytes"]]), json!([32, 1200]));
    assert!(used["spill_store_bytes"].as_u64() > Some(0), "{used}");
    let row = "| crowded | sm_90a | NVRTC 13.0 |        32 | 1200 B |";
    scratch.run(["check", "k.cu"]).succeeds().prints("| Spill stores |").prints(row);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn cudas_libraries_compile_and_their_header_is_reused() {
    let source = "
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        #include <cub/cub.cuh>
        #include <cuda.h>
        #include <mma.h>
        namespace cg = cooperative_groups;
        template <int Threads> __global__ void k(float* x, const __grid_constant__ CUtensorMap map) {
          using Reduce = cub::BlockReduce<float, Threads>;
          __shared__ typename Reduce::TempStorage storage;
          auto warp = cg::tiled_partition<32>(cg::this_thread_block());
          x[0] = Reduce(storage).Sum(cg::reduce(warp, x[N] * -INFINITY, cg::plus<float>()));
        }";
    let names: Vec<_> = (1..=6).map(|warps| format!("--kernel=k<{}>", 32 * warps)).collect();
    let flags: Vec<_> = names.iter().map(String::as_str).chain(["-DN=3"]).collect();
    let all = kernels(check_text(source, GPU, &flags));
    for (variant, warps) in all.iter().zip(1..) {
        assert!(variant["symbol"].as_str().unwrap().contains(&format!("Li{}E", 32 * warps)));
        assert_eq!(each(variant, "size"), json!([8, 128]));
    }
    assert_eq!(all.len(), 6);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn what_the_gpu_cannot_take_is_told_apart_from_a_mistake() {
    let large = "__global__ void k(char* x) { __shared__ char s[1 << 20]; s[*x] = 1; *x = s[9]; }";
    check_text(large, GPU, &[]).exits(1).warns("does not fit this GPU").warns("shared data");
    let newer = "__global__ void k() { asm volatile(\"wgmma.fence.sync.aligned;\"); }";
    check_text(newer, &["--arch=sm_80"], &[]).exits(1).warns("does not fit this GPU");
    assert_eq!(kernel(check_text(newer, &[], &[]))["arch"], "sm_90a");
    check_text(PLAIN, &["--arch=sm_11", GPU[1]], &[]).exits(1).warns("it knows sm_75");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_harness_needs_no_headers_and_others_are_told_how_to_get_them() {
    let scratch = Scratch::new();
    link_nvrtc(&scratch, "bare/lib64");
    for file in ["device/harness/timing.cu", "device/harness/buffer.cu", "cli/selftest.cu"] {
        let file = project("src").join(file);
        check_with_home(&scratch, file.to_str().unwrap(), "bare").succeeds().prints("NVRTC 13.0");
    }
    scratch.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k(half* x) {}");
    check_with_home(&scratch, "k.cu", "bare").exits(1).warns("cuda_fp16.h").warns("pip install");
}

#[test]
fn an_explicit_toolkit_is_never_passed_over() {
    let scratch = Scratch::new();
    scratch.write("k.cu", PLAIN);
    let run = check_with_home(&scratch, "k.cu", "nowhere").exits(1);
    run.warns("nowhere has no libnvrtc in lib or lib64").warns("pip install");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn nvrtc_is_found_in_toolkits_and_wheels() {
    let layouts = [
        ("CUDA_HOME", "lib64"),
        ("CONDA_PREFIX", "lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("HOME", ".local/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib"),
    ];
    for (variable, folder) in layouts {
        let scratch = Scratch::new();
        scratch.write("k.cu", PLAIN);
        link_nvrtc(&scratch, &format!("home/{folder}"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_moonwarp"));
        command.env_clear().env(variable, scratch.path("home"));
        command
            .env("MOONWARP_CACHE_DIR", scratch.path("cache"))
            .arg("check")
            .arg(scratch.path("k.cu"));
        Run::of(&mut command).succeeds().prints("NVRTC");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn nvcc_takes_over_where_nvrtc_fails() {
    let source = r#"
        #include <string>
        struct Settings { const std::string* label; float scale; };
        namespace ops {
          __constant__ float bias[2];
          template <class T> __global__ void __launch_bounds__(64) k(T* x, T* y, Settings settings) {
            x[0] = y[0] * settings.scale + bias[1];
          }
          extern "C" __global__ void plain(Settings settings) {}
        }
        int main() { ops::k<int><<<1, 1>>>(nullptr, nullptr, {}); }"#;
    let names = ["-k", "k<float4::value_type>"];
    check_text(source, &["--compiler=nvcc"], &names).exits(2).warns("has no kernel");
    let names = ["-k", "k<double>", "-k", "plain"];
    check_text(source, GPU, &names).exits(1).warns("k.cu:3");
    let found = kernels(check_text(source, &["--arch=sm_80"], &names));
    assert_eq!(found[0]["compiler"], "nvcc 13.0");
    assert_eq!(found[0]["symbol"], "_ZN3ops1kIdEEvPT_S2_8Settings");
    assert_eq!(found[0]["variables"], json!({"ops::bias": "_ZN3ops4biasE"}));
    assert_eq!(found[0]["max_threads"], 64);
    assert_eq!(
        each(&found[0], "kind"),
        json!([pointer("F64", false), pointer("F64", false), "Struct"])
    );
    assert_eq!(found[1]["symbol"], "plain");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn compiled_files_load_as_they_are() {
    let source = r#"
        struct Big { double values[3]; };
        __constant__ float table[4];
        template <class T> __global__ void __launch_bounds__(96) typed(const T* in, unsigned n, Big big) {
          __shared__ T tile[64];
          tile[n] = in[0] + table[n];
          __syncthreads();
          *(T*)in = tile[1];
        }
        extern "C" __global__ void bare(float* x, float a, char c) { *x = a + c; }"#;
    for (arch, file) in [("sm_80", "k.cubin"), ("sm_90", "k.cubin"), ("compute_80", "k.ptx")] {
        let scratch = Scratch::new();
        scratch.write("k.cu", source);
        let original = kernel(check(&scratch, "k.cu", &["--arch", arch], &["-k", "typed<float>"]));
        std::fs::copy(original["image"].as_str().unwrap(), scratch.path(file)).unwrap();

        let typed = kernel(check(&scratch, file, &[], &["-k", "typed"]));
        for field in ["name", "symbol", "arch", "max_threads", "variables"] {
            assert_eq!(typed[field], original[field], "{field} of {file}");
        }
        assert_eq!(each(&typed, "kind"), each(&original, "kind"));
        assert_eq!(each(&typed, "size"), json!([8, 4, 24]));
        let is_ptx = file == "k.ptx";
        assert_eq!(
            typed["resources"],
            if is_ptx { Value::Null } else { original["resources"].clone() }
        );

        let bare = kernel(check(&scratch, file, &[], &["-k", "bare"]));
        assert_eq!(each(&bare, "size"), json!([8, 4, 1]));
        let float = if is_ptx {
            json!({"Scalar": "F32"})
        } else {
            json!({"Untyped": {"may_be_float": true}})
        };
        assert_eq!(each(&bare, "kind")[1], float);

        check(&scratch, file, &[], &["-k", "other"]).exits(2).warns("typed<float>");
        check(&scratch, file, &["--arch=sm_75"], &[]).exits(1).warns("cannot run on an sm_75 GPU");
        check(&scratch, file, &["--arch=sm_100"], &[]).exits(if is_ptx { 0 } else { 1 });
        check(&scratch, file, CPU, &[]).exits(1).warns("needs a GPU");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn no_compiler_newer_than_the_driver_is_used() {
    let scratch = Scratch::new();
    let script = format!("gpu.kernel {{ source = '{PLAIN}' }}:info()");
    let run = Standin::new(&scratch, "driver=12040").script(&script, &[]).exits(1);
    run.warns("newer than the driver, which runs CUDA 12").warns("nvidia-cuda-nvrtc-cu12");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_sweep_skips_what_does_not_fit_the_gpu() {
    let script = r#"
        local source = "__global__ void k(int* x) { __shared__ int s[N]; s[*x] = 1; *x = s[9]; }"
        bench.register(bench.axis.string("Case", { "fits", "shared", "arch" }), function(state)
          local case = state.axes.Case
          local n, arch = case == "shared" and 2 ^ 20 or 16, case == "arch" and "sm_120" or nil
          gpu.kernel { source = source, defines = { N = n }, arch = arch }:info()
          state:skip("compiled")
        end)
        for _, row in ipairs(bench.run_all_benchmarks()) do print(row.status .. ": " .. row.reason) end"#;
    let scratch = Scratch::new();
    let run = Standin::new(&scratch, "").script(script, &[]).prints("skipped: compiled");
    run.prints("skipped: script.lua:6: k in <source> does not fit")
        .prints("skipped: script.lua:6: code for sm_120 cannot run");
}
