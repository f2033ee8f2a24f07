//! Files as their authors keep them, through `moonwarp check`, with both compilers.

use serde_json::{Value, json};

use crate::support::compiling::{
    CPU, GPU, check, check_text, each, kernel, kernels, on_both_targets, pointer,
};
use crate::support::{Scratch, project};

const HOST_CODE: &str = r#"
#include <cublas_v2.h>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>
#include "lib/common.h"
using namespace std;
using namespace std::chrono;

cublasHandle_t handle;
static const std::string title = R"(a " and a { )";
typedef std::vector<float> Row;
struct Table { std::vector<Row> rows; };
std::ostream& operator<<(std::ostream& out, const Table&) { return out << '}'; }

#define LAUNCHER(T) void launch_##T(T* x) { scale<<<1, 1>>>(x, Shape{}); }
__global__ void scale(float* x, Shape shape) {
  int handle = shape.area();
  x[0] = twice(x[0]) * padded(handle) + Mode::Fast + LIMIT;
}
LAUNCHER(float)

template <class T> void run(T* x) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (int i = 0; i < 3; i++) scale<<<1, 1>>>(x, Shape{});
}
template void run<float>(float*);
#if 0
void broken( { don't
#endif
#ifdef _WIN32
int wmain() {
#else
int main() try {
#endif
  std::cout << title;
} catch (...) {}
"#;

const COMMON: &str = r#"
#pragma once
#include <stdio.h>
#include "../lib/common.h"
#define HD __host__ __device__ __forceinline__
#ifdef __cplusplus
extern "C" {
#endif
void fail(cudaError_t error) { fprintf(stderr, "%s", cudaGetErrorString(error)); exit(1); }
#ifdef __cplusplus
}
#endif
const int LIMIT = 4;
enum Mode { Slow, Fast };
constexpr int padded(int n) { return (n + 3) / 4 * 4; }
HD float twice(float x) { return 2 * x; }
struct __align__(8) Shape {
  int rows, columns;
  Shape() = default;
  explicit Shape(const std::string& text) : rows{std::stoi(text)}, columns(1) {}
  HD int area() const { return rows * columns; }
  void print(std::ostream& out) const;
};
void Shape::print(std::ostream& out) const { out << rows; }
"#;

const OVERLOADS: &str = "
namespace outer { namespace inner {
  __global__ void f(float* floats, int count) {}
  __global__ void f(double* doubles, int length) {}
  template <class T = float, int N = 64> __global__ void __launch_bounds__(N * 2, 1) g(T* x) {}
}}
namespace { __global__ void hidden(int a) {} }
static __global__ void local(short b) {}
";

on_both_targets! {
    fn host_code_is_left_out_of_a_file_and_its_headers(target) {
        let scratch = Scratch::new();
        scratch.write("k.cu", HOST_CODE);
        scratch.write("lib/common.h", COMMON);
        let scale = kernel(check(&scratch, "k.cu", target, &[]));
        assert_eq!(each(&scale, "type_name"), json!(["float*", "Shape"]));
    }

    fn the_example_with_a_main_compiles(target) {
        let file = project("scripts/kernels/sum.cu");
        let names = ["-k", "sum::naive<int>", "-k", "shuffled<float, 256>"];
        let both = kernels(check(&Scratch::new(), file.to_str().unwrap(), target, &names));
        assert_eq!(each(&both[0], "kind")[0], pointer("I32", true));
        assert_eq!(both[1]["name"], "sum::shuffled<float, 256>");
        assert_eq!(both[1]["max_threads"], 256);
    }

    fn signatures_see_through_typedefs_and_enums(target) {
        let source = r#"
            #include <cstdint>
            #include <cuda_fp16.h>
            #include <cuda_bf16.h>
            typedef double real;
            enum class Mode : uint8_t { A };
            struct Pair { char a; double b; };
            struct Opaque;
            extern "C" __global__ void k(real r, const real* __restrict__ in, Mode mode, bool flag,
                size_t n, int64_t, half h, __nv_bfloat162* pairs, float4 v, const float4* quads,
                Pair pair, Opaque* opaque, void* any, unsigned char* bytes, int8_t* small,
                volatile unsigned* flags, float rows[], float** table) {}"#;
        let k = kernel(check_text(source, target, &[]));
        let scalar = |element| json!({"Scalar": element});
        let untyped = pointer(Value::Null, false);
        let expected = json!([
            scalar("F64"), pointer("F64", true), scalar("U8"), "Bool", scalar("U64"), scalar("I64"),
            scalar("F16"), pointer("Bf16", false), {"Vector": {"element": "F32", "lanes": 4}},
            pointer("F32", true), "Struct", untyped, untyped, untyped, pointer("I8", false),
            pointer("U32", false), pointer("F32", false), untyped,
        ]);
        assert_eq!(each(&k, "kind"), expected);
        let sizes = [8, 8, 1, 1, 8, 8, 2, 8, 16, 8, 16, 8, 8, 8, 8, 8, 8, 8];
        assert_eq!(each(&k, "size"), json!(sizes));
        let (names, types) = (each(&k, "name"), each(&k, "type_name"));
        assert_eq!(json!([names[1], names[5], names[16]]), json!(["in", null, "rows"]));
        assert_eq!(json!([types[1], types[4]]), json!(["const double*", "unsigned long"]));
    }

    fn kernels_are_found_by_the_name_that_a_user_would_write(target) {
        let names = ["f(double*, int)", "inner::g", "::outer::inner::g<int, 16>", "hidden", "local"];
        let flags: Vec<_> = names.iter().flat_map(|name| ["-k", name]).collect();
        let found = kernels(check_text(OVERLOADS, target, &flags));
        let first_names: Vec<_> = found.iter().map(|k| each(k, "name")[0].clone()).collect();
        assert_eq!(first_names, ["doubles", "x", "x", "a", "b"]);
        let bounds: Vec<_> = found.iter().map(|k| k["max_threads"].as_u64()).collect();
        assert_eq!(bounds, [None, Some(128), Some(32), None, None]);
    }

    fn a_name_that_fits_no_single_kernel_lists_them(target) {
        let named = |name| check_text(OVERLOADS, target, &["-k", name]).exits(2);
        named("locl").warns("did you mean 'local'").warns("outer::inner::g<...>, hidden, local");
        named("f").warns("overloaded").warns("outer::inner::f(double* doubles, int length)");
        named("g<1, 2>").warns("has no kernel outer::inner::g<1, 2>");
        named("f; int x").warns("is not a kernel's name");
        check_text("template <int N> __global__ void k() {}", target, &["-k", "k"])
            .exits(2)
            .warns("is a template; give its arguments");
    }

    fn a_file_of_templates_is_checked_as_it_launches_them(target) {
        let template = "template <int N> __global__ void k() { static_assert(N == 7); }";
        let launched = format!("{template}\nvoid run() {{ k<7><<<1, 1>>>(); }}");
        assert_eq!(kernel(check_text(launched, target, &[]))["name"], "k<7>");
        check_text(template, target, &[]).exits(2).warns("is a template; give its arguments");
    }

    fn template_parameters_may_hold_operators_and_constraints(target) {
        let source = "
            #include <type_traits>
            template <class T> concept Wide = sizeof(T) > 2;
            template <int N = 1 << 8> __global__ void shifted(int a) {}
            template <int N, std::enable_if_t<N <= 8 && N >= 2, int> = 0> __global__ void within(int b) {}
            template <int N, std::enable_if_t<N < 8, int> = 0> __global__ void below(int c) {}
            template < int N, std::enable_if_t < N == 4, int > = 0 > __global__ void spaced(int d) {}
            template <class T> requires (sizeof(T) == 4) && Wide<T> __global__ void constrained(T e) {}
            template <class T> requires Wide<T> void show(T x) { std::cout << x; }";
        let names = ["shifted", "within<4>", "below<4>", "spaced<4>", "constrained<int>"];
        let flags: Vec<_> = names.iter().flat_map(|name| ["-k", name]).chain(["--flag=-std=c++20"]).collect();
        let found = kernels(check_text(source, target, &flags));
        let first_names: Vec<_> = found.iter().map(|k| each(k, "name")[0].clone()).collect();
        assert_eq!(first_names, ["a", "b", "c", "d", "e"]);
    }

    fn less_common_host_code_is_left_out_too(target) {
        let source = r#"
            #include <thrust/sort.h>
            const std::vector<int> sizes = {1, 2};
            void CUDART_CB done(void*) { std::cout << 1; }
            void order(float* x) { thrust::sort(x, x + 1); }
            #if (0)
              void half_written() {
            #endif
            struct Plan { int n; void show() { std::cout << n; } };
            namespace ops __attribute__((visibility("default"))) {
              __global__ void k(Plan plan, int* sizes) { *sizes = plan.n; }
            }"#;
        assert_eq!(kernel(check_text(source, target, &[]))["name"], "ops::k");
    }

    fn a_trait_sees_the_members_of_a_nested_class(target) {
        let source = "
            struct Plan { struct Host { int size() const; }; };
            template <class T, class = void> constexpr bool has_size = false;
            template <class T> constexpr bool has_size<T, decltype(void(&T::size))> = true;
            __global__ void k() { static_assert(has_size<Plan::Host>); }";
        kernel(check_text(source, target, &[]));
    }

    fn a_variable_of_another_file_is_no_obstacle(target) {
        let source = "
            extern __constant__ float theirs[4];
            extern __constant__ float ours[4];
            __constant__ float ours[4];
            __global__ void k(float* x) { *x = ours[0]; }";
        assert!(kernel(check_text(source, target, &[]))["variables"]["ours"].is_string());
    }

    fn bounds_that_a_false_condition_hides_do_not_count(target) {
        let source = "
            __global__ void
            #ifdef MOST
            __launch_bounds__(MOST)
            #endif
            k() {}";
        assert_eq!(kernel(check_text(source, target, &[]))["max_threads"], Value::Null);
    }

    fn a_files_only_kernel_needs_no_name_whatever_its_headers_hold(target) {
        let scratch = Scratch::new();
        scratch.write("fill.h", "template <class T> __global__ void fill(T* x) {}");
        scratch.write("k.cu", "#include \"fill.h\"\ntemplate <int N = 1> __global__ void own() {}");
        assert_eq!(kernel(check(&scratch, "k.cu", target, &[]))["name"], "own");
    }

    fn statements_included_in_a_body_are_not_taken_for_host_code(target) {
        let scratch = Scratch::new();
        scratch.write("body.inc", "int i = helper();\nx[i] = 1;");
        scratch.write("setup.inc", "for (int i = 0; i < 3; i++) puts(\"\");");
        scratch.write("k.cu", "__device__ int helper() { return 0; }
            __global__ void k(float* x) {
              #include \"body.inc\"
            }
            int main() {
              #include \"setup.inc\"
            }");
        kernel(check(&scratch, "k.cu", target, &[]));
    }

    fn a_macro_may_open_the_namespace(target) {
        let source = "
            #define BEGIN namespace ops {
            #define END }
            BEGIN
            __global__ void first() {}
            __global__ void second(int count) {}
            END
            int main() {}";
        let second = kernel(check_text(source, target, &["-k", "ops::second"]));
        assert_eq!(each(&second, "name"), json!(["count"]));
    }

    fn a_kernel_that_a_macro_makes_is_found_by_name(target) {
        let source = "
            struct Config8 { static constexpr int size = 8; };
            #define MAKE(N) __global__ void add##N(float* x) { x[0] += Config##N::size; }
            MAKE(8)
            int main() { add8<<<1, 1>>>(nullptr); }";
        let add = kernel(check_text(source, target, &["-k", "add8"]));
        assert_eq!(each(&add, "type_name"), json!(["float*"]));
        check_text(source, target, &["-k", "add9"]).exits(2).warns("no kernel 'add9'");
    }

    fn what_a_false_condition_hides_is_passed_over(target) {
        let source = "
            namespace tables { __constant__ float weights[4]; }
            static __device__ int counter, unused = 3;
            #ifdef EXTRA
            __constant__ int extra[2];
            __global__ void optional() {}
            #endif
            __global__ void k(float* x) { x[counter] = tables::weights[1]; }";
        let variables = |k: &Value| -> Vec<String> {
            k["variables"].as_object().unwrap().keys().cloned().collect()
        };
        let run = check_text(source, target, &[]).warns("no kernel optional with these defines");
        assert_eq!(variables(&kernel(run)), ["counter", "tables::weights", "unused"]);
        assert!(variables(&kernels(check_text(source, target, &["-DEXTRA"]))[1]).contains(&"extra".into()));
    }

    fn device_code_gets_what_it_uses_of_the_standard_library(target) {
        let source = "
            #include <algorithm>
            #include <cfloat>
            #include <cmath>
            #include <limits>
            #include <type_traits>
            #include <assert.h>
            constexpr float lowest = -INFINITY;
            __global__ void k(float* x, uint n, std::uint32_t m) {
              static_assert(std::is_same_v<Type, float> && N == 4, \"\");
              assert(n < UINT32_MAX);
              x[0] = std::max(std::exp(x[0]), lowest) + FLT_MAX * M_PI + NAN;
              x[1] = std::numeric_limits<Type>::max();
            }";
        kernel(check_text(source, target, &["-DN=4", "-DType=float", "-DT=1"]));
    }

    fn a_file_written_for_nvrtc_may_declare_what_it_lacks(target) {
        let source = "
            typedef unsigned long uint64_t;
            using int64_t = long long;
            constexpr float M_PI = 3.14159f;
            __global__ void k(uint64_t a, int64_t b, float* x) { *x = M_PI; }";
        assert_eq!(each(&kernel(check_text(source, target, &[])), "size"), json!([8, 8, 8]));
    }

    fn half_types_come_with_cublas(target) {
        let source = "#include <cublas_v2.h>\ntypedef __nv_bfloat16 T;\n__global__ void k(T* x) {}";
        assert_eq!(each(&kernel(check_text(source, target, &[])), "kind")[0], pointer("Bf16", false));
    }

    fn a_header_may_rely_on_a_prelude(target) {
        let source = "__global__ void k(real* x) { x[WARP] = 0; }";
        let prelude = ["--prelude", "using real = double;\nconst int WARP = 32;"];
        assert_eq!(each(&kernel(check_text(source, target, &prelude)), "kind")[0], pointer("F64", false));
    }

    fn flags_from_an_nvcc_command_are_taken(target) {
        let flags = ["-O3", "--use_fast_math", "-maxrregcount=32", "-std=c++20", "-lineinfo",
            "-Xptxas", "-O2", "-Xcompiler -fPIC", "--expt-relaxed-constexpr", "-D", "WIDTH=2"];
        let flags: Vec<_> = flags.iter().flat_map(|flag| ["--flag", flag]).collect();
        let source = "consteval int f() { return WIDTH; }\n__global__ void k(int* x) { *x = f(); }";
        kernel(check_text(source, target, &flags));
    }

    fn an_error_names_the_users_own_line(target) {
        let scratch = Scratch::new();
        scratch.write("k.cu", b"\xef\xbb\xbf#include \"a.h\"\r\n// caf\xe9\r\nint main() {\r\n}\r\n\
            template <class T> __global__ void k(T* x) {\r\n  x[0] = helper() + missing;\r\n}\r\n");
        scratch.write("a.h", "#define TWO \\\r\n 2\r\n__device__ int helper() { return absent; }");
        let run = check(&scratch, "k.cu", target, &["-k", "k<int>", "--prelude", "\n\n\n"]);
        let run = run.exits(1).warns("\nk.cu:6:").warns("\na.h:3:").warns("missing");
        assert!(!run.stderr.contains("moonwarp_") && !run.stderr.contains("<moonwarp>"), "{run:?}");
    }

    fn an_error_says_what_to_do(target) {
        let host_call = "int helper() { return 1; }\n__global__ void k(int* x) { *x = helper(); }";
        check_text(host_call, target, &[]).exits(1).warns("helper is host code");
        let header = "#include <mine/tile.h>\n__global__ void k() {}";
        check_text(header, target, &[]).exits(1).warns("add the folder that holds mine/tile.h");
    }

    fn another_kernel_that_does_not_compile_is_no_obstacle(target) {
        let source = "__global__ void good() {}\n__global__ void bad() { nonsense(); }";
        kernel(check_text(source, target, &["-k", "good"]));
        check_text(source, target, &[]).exits(1).prints("good").warns("k.cu:2");
    }
}

#[test]
fn what_cannot_be_read_is_refused_before_any_compiling() {
    let scratch = Scratch::new();
    check(&scratch, "absent.cu", CPU, &[]).exits(2).warns("cannot read absent.cu: no such file");
    check(&scratch, ".", CPU, &[]).exits(2).warns("cannot read .");
    check_text(b"\xff\xfe_\0_\0", CPU, &[]).exits(2).warns("save it as UTF-8");
    check_text("int main() {}", CPU, &[]).exits(2).warns("found no __global__ function in k.cu");
    check_text("", &["--arch=hopper"], &[]).exits(2).warns("'hopper' is not an architecture");
    check_text("", CPU, &["-D2x=1"]).exits(2).warns("cannot define '2x'");
    scratch.write("k.cubin", "text");
    check(&scratch, "k.cubin", &[], &[]).exits(2).warns("is not what `nvcc -cubin` writes");
}

#[test]
fn a_symbol_that_spells_an_endless_name_stays_mangled() {
    let doubled = ('0'..='9').chain('A'..='Z').map(|last| format!("S_IS{last}_S{last}_E"));
    let symbol = format!("_Z1k1AIiiE{}", doubled.collect::<String>());
    let scratch = Scratch::new();
    scratch.write("k.ptx", format!(".target sm_80\n.entry {symbol}() {{}}"));
    assert_eq!(kernel(check(&scratch, "k.ptx", &[], &[]))["name"], symbol);
}

#[test]
fn the_cpu_device_names_what_needs_a_gpu() {
    let source = "__global__ void k(unsigned* x) { asm(\"mov.u32 %0, %%smid;\" : \"=r\"(*x)); }";
    check_text(source, CPU, &[]).exits(1).warns("k in k.cu needs a GPU: inline PTX");
}
