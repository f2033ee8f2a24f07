//! `moonwarp init`, as a new user meets it.

use crate::support::specs::{results, states};
use crate::support::{Scratch, project};

#[test]
fn a_bare_kernel_file_becomes_a_table_in_two_commands() {
    let scratch = Scratch::new();
    scratch.write("my kernél.cu", include_str!("../../scripts/kernels/saxpy.cu"));
    scratch.run(["init", "my kernél.cu"]).succeeds().prints("moonwarp run 'my kernél.toml'");
    scratch.run(["run", "my kernél.toml"]).succeeds().prints("## saxpy").prints("Elem/s");
}

#[test]
fn ordinary_kernels_run_within_their_buffers() {
    let scratch = Scratch::new();
    let source = include_str!("init.cu");
    scratch.write("src/many.cu", source);
    scratch.run(["init", "src/many.cu"]).succeeds();
    assert!(scratch.read("many.toml").contains("{ struct = { step = "));
    let [spec, script] = ["many.toml", "many.lua"].map(|file| results(&scratch, file, &[]));
    assert_eq!(spec["benchmarks"].as_array().unwrap().len(), source.matches("__global__").count());
    assert!(states(&spec).iter().all(|state| state.ends_with(" ok")), "{:?}", states(&spec));
    assert_eq!(states(&spec), states(&script));
    assert!(scratch.read("many.toml").contains("ops::scale<float, 256>"));
}

#[test]
fn a_parameter_may_have_a_name_that_lua_does_not_allow() {
    let scratch = Scratch::new();
    scratch.write("k.cu", "__global__ void k(float* $in, float* größe) {}");
    scratch.run(["init", "k.cu"]).succeeds();
    let [spec, script] = ["k.toml", "k.lua"].map(|file| results(&scratch, file, &[]));
    assert_eq!(states(&spec), states(&script));
}

#[test]
fn with_no_file_it_writes_a_kernel_and_editor_settings() {
    let scratch = Scratch::new();
    scratch.run(["init"]).succeeds().prints("wrote kernels/saxpy.cu");
    for file in ["saxpy.toml", "saxpy.lua"] {
        assert_eq!(states(&results(&scratch, file, &[])).len(), 4);
    }
    assert!(scratch.read("saxpy.toml").starts_with("#:schema ./.moonwarp/spec.schema.json\n"));
    assert!(scratch.read(".luarc.json").contains(".moonwarp"));
    assert!(scratch.read(".moonwarp/gpu.lua").starts_with("---@meta"));
}

#[test]
fn the_published_schema_is_current() {
    let scratch = Scratch::new();
    scratch.run(["init"]).succeeds();
    assert!(
        scratch.read(".moonwarp/spec.schema.json")
            == std::fs::read_to_string(project("configs/spec.schema.json")).unwrap(),
        "run `moonwarp init` in an empty folder, and copy .moonwarp/spec.schema.json to configs/"
    );
}

#[test]
fn nothing_is_overwritten() {
    let scratch = Scratch::new();
    let mine = ["saxpy.toml", "kernels/saxpy.cu", ".luarc.json", ".moonwarp/gpu.lua"];
    mine.iter().for_each(|file| drop(scratch.write(file, "mine")));
    scratch.run(["init"]).succeeds().prints("kept saxpy.toml").prints("wrote saxpy.lua");
    assert_eq!(mine.map(|file| scratch.read(file)), ["mine"; 4]);
}

#[test]
fn bad_input_gets_a_reason_and_no_files() {
    let scratch = Scratch::new();
    scratch.run(["init", "missing.cu"]).exits(2).warns("missing.cu");
    scratch.run(["init", "."]).exits(2).warns("Is a directory");
    scratch.write("host.cu", "int main() {}");
    scratch.run(["init", "host.cu"]).exits(2).warns("no __global__ function");
    scratch.write("k.cu", "__global__ void k(int* out) {}");
    scratch.run(["init", "k.cu", "-k", "other"]).exits(2).warns("no kernel 'other'");
    scratch.run(["init", "k.cu", "--arch", "pentium"]).exits(2).warns("pentium");
    scratch.run(["init", "-D", "A=1"]).exits(2).warns("these flags are for a file");
    assert!(!scratch.path("k.toml").exists() && !scratch.path(".moonwarp").exists());
}

/// Runs `init` on `source`, then every state of the spec and of the script. Returns the spec.
fn starter(scratch: &Scratch, source: &str, flags: &[&str]) -> String {
    scratch.write("k.cu", source);
    scratch.run([&["init", "k.cu"], flags].concat()).succeeds().prints("moonwarp run k.toml");
    let [spec, script] = ["k.toml", "k.lua"].map(|file| states(&results(scratch, file, &[])));
    assert!(!spec.is_empty() && spec.iter().all(|state| state.ends_with(" ok")), "{spec:?}");
    assert_eq!(spec, script);
    scratch.read("k.toml")
}

#[track_caller]
fn assert_has(spec: &str, pieces: &[&str]) {
    pieces.iter().for_each(|piece| assert!(spec.contains(piece), "no {piece} in:\n{spec}"));
}

/// The values of the first benchmark's `N`.
fn sizes(spec: &str) -> Vec<u64> {
    let list = spec.split_once("\nN = [").unwrap().1.split_once(']').unwrap().0;
    list.split(", ").map(|size| size.parse().unwrap()).collect()
}

#[test]
fn the_flags_of_check_reach_both_files_as_text() {
    let scratch = Scratch::new();
    scratch.write("a {{b}}/gain.h", "#define GAIN 2");
    let source = r#"
        #include <gain.h>
        __global__ void other() {}
        template <typename T> __global__ void k(T* y, int N) {
          static_assert(FROM_FLAG + FROM_PRELUDE == 3 && sizeof(TEXT) == 8, "");
          T values[] = PAIR;
          int i = blockIdx.x * WIDTH + threadIdx.x;
          if (i < LIMIT) y[i] = GAIN * values[1];
        }"#;
    let flags = [
        ["-k", "k<double>"],
        ["-I", "a {{b}}"],
        ["-D", "WIDTH=64"],
        ["-D", "LIMIT=N"],
        ["-D", r#"TEXT="{{ N }}""#],
        ["-D", "PAIR={1, 2}"],
        ["--flag", "-DFROM_FLAG=1"],
        ["--prelude", "// \u{1} \\ \"\nconstexpr int FROM_PRELUDE = 2;"],
        ["--arch", "cpu"],
    ];
    let spec = starter(&scratch, source, &flags.concat());
    assert_has(&spec, &["kernel = \"k<double>\"", "block = 64 # A guess.", "type = \"f64\""]);
    assert!(!spec.contains("other") && !spec.contains("arch ="), "{spec}");
}

#[test]
fn a_file_that_does_not_compile_gets_a_spec_to_finish() {
    let scratch = Scratch::new();
    scratch.write(
        "k.cu",
        "__global__ void k(const double* x, unsigned* y, size_t n) {
           int i = blockIdx.x * blockDim.x + threadIdx.x;
           if (i < n) y[i] = GAIN * x[i] > 0;
         }",
    );
    scratch.run(["init", "k.cu"]).succeeds().warns("GAIN").prints("Next: finish k.toml");
    let spec = scratch.read("k.toml");
    assert_has(&spec, &["does not compile yet", "GAIN"]);
    scratch.write("k.toml", spec.replace("\nfile = ", "\ndefines.GAIN = 2\nfile = "));
    assert!(states(&results(&scratch, "k.toml", &[])).iter().all(|state| state.ends_with(" ok")));
}

#[test]
fn the_files_own_launches_are_followed() {
    let source = r#"
        #include <cstddef>
        #define LAUNCH(name, lanes) name##_kernel<<<(n + 255) / 256, 256 / (lanes)>>>(y, n)
        constexpr int kWarp = 32;
        template <typename T, int Lanes, int Depth> __global__ void tiled(T* y, int n) {
          static_assert(Lanes == 32 && Depth == 3 && sizeof(T) == 8, "");
          extern __shared__ char bytes[];
          int i = (blockIdx.x * blockDim.y + threadIdx.y) * Lanes + threadIdx.x;
          if (i < n) y[i] = Depth;
        }
        __global__ void quad_kernel(float* y, int n) {
          for (int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x), j = i; j < n && j < i + 4; j++) y[j] = 1;
        }
        template <typename T> __global__ void deduced(T* y) { y[threadIdx.x] = y[threadIdx.x] << 1; }
        template <int Key> __global__ void listed(float* y) { static_assert(Key == 77, ""); }
        template __global__ void listed<77>(float*);

        template <typename T, int Depth> void start(T* y, int n, int rows) {
          dim3 block(kWarp, rows);
          const size_t bytes = rows * sizeof(double);
          tiled<T, kWarp, Depth + 1><<<(n + 32 * rows - 1) / (32 * rows), block, bytes>>>(y, n);
        }
        void host(double* wide, float* y, short* small, int n, void* no_guess_can_call_it) {
          start<double, 2>(wide, n, 1 << 2);
          LAUNCH(quad, 4);
          deduced<<<1, 96>>>(small);
        }"#;
    let spec = starter(&Scratch::new(), source, &["--arch", "cpu"]);
    assert_has(
        &spec,
        &[
            "kernel = \"tiled<double, 32, 3>\"\ngrid = \"cdiv(N, 128)\" # From the file's launch.",
            "block = [32, 4] # From the file's launch.\nshared = 32 # From",
            "grid = \"cdiv(N, 256)\" # From the file's launch.\nblock = 64 # From",
            "kernel = \"deduced<short>\"\ngrid = 1 # From",
            "kernel = \"listed<77>\"\n",
        ],
    );
}

#[test]
fn what_overruns_is_enlarged() {
    let source = "
        __device__ float* staging() { extern __shared__ float area[]; return area; }
        __device__ int place(int row) { return row << 10; }
        __global__ void k(const float* x, float* rows, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          staging()[2 * threadIdx.x + 1] = i < n ? x[i] : 0;
          if (i < n) rows[place(i) + 1000] = staging()[2 * threadIdx.x + 1];
        }";
    let spec = starter(&Scratch::new(), source, &["--arch", "cpu"]);
    let x = "x = { type = \"f32\", count = \"N\" }";
    assert_has(&spec, &[x, "count = \"1024 * N\"", "shared = \"8 * Block\" # A guess."]);
    assert!(sizes(&spec).iter().all(|size| size % 2 == 1), "{spec}");
}

#[test]
fn a_size_that_only_adds_work_is_shrunk() {
    let source = "
        __global__ void k(const float* x, float* y, int reach, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i >= n) return;
          float sum = 0;
          for (int j = i - reach; j <= i + reach; j++) if (j >= 0 && j < n) sum += x[j];
          y[i] = sum;
        }";
    let spec = starter(&Scratch::new(), source, &["--arch", "cpu"]);
    assert_has(&spec, &[r#"args = ["x", "y", 3, "N"]"#]);
}

#[test]
fn a_block_that_fails_gives_way_to_one_that_runs() {
    let source = "
        #include <cassert>
        __global__ void k(float* y, int n) {
          assert(blockDim.x == 64 && n % 64 == 0);
          if (blockIdx.x + threadIdx.x == 0) printf(\"from the kernel\\n\");
          y[blockIdx.x * blockDim.x + threadIdx.x] = 1;
        }";
    let scratch = Scratch::new();
    let spec = starter(&scratch, source, &["--arch", "cpu"]);
    assert_has(&spec, &["block = 64 # A guess.", "The first guess failed"]);
    assert!(sizes(&spec).iter().all(|size| size % 64 == 0), "{spec}");
    let again = scratch.run(["init", "k.cu", "--arch", "cpu"]).succeeds();
    assert!(!again.stdout.contains("from the kernel"));
}

#[test]
fn kernels_that_cannot_run_do_not_stop_the_others() {
    let scratch = Scratch::new();
    scratch.write(
        "k.cu",
        r#"__global__ void fine(int* y) { y[threadIdx.x] = 1; }
           __global__ void early(int* y) { y[-1] = 1; }
           __global__ void endless(volatile int* y) { while (*y != -5) {} }
           __global__ void native(int* y) { asm volatile("mov.u32 %0, %%laneid;" : "=r"(*y)); }"#,
    );
    let run = scratch
        .run(["init", "k.cu"])
        .succeeds()
        .warns("no launch of early")
        .warns("no launch of endless");
    assert!(!run.stderr.contains("native"), "{}", run.stderr);
    assert_has(&scratch.read("k.toml"), &["# name = \"early\"", "before the start", "needs a GPU"]);
    for file in ["k.toml", "k.lua"] {
        let run = scratch
            .run([file, "--run-once"])
            .prints("## fine")
            .prints("native in k.cu needs a GPU");
        assert!(!run.stdout.contains("failed") && !run.stdout.contains("## e"), "{}", run.stdout);
    }
}
