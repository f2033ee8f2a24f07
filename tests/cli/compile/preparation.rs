//! Preparing a file may fail, but never changes what its kernel means.

use std::process::Command;

use crate::support::compiling::{CPU, GPU, check, check_text, kernel, on_both_targets};
use crate::support::{Scratch, project};

/// Each has one kernel of its name, whose `static_assert`s hold in the untouched file.
const CORPUS: [&str; 3] = ["members", "names", "pragmas"];

fn corpus_file(name: &str) -> String {
    project(&format!("tests/oracle/{name}.cu")).display().to_string()
}

on_both_targets! {
    fn what_is_left_out_cannot_be_noticed(target) {
        for name in CORPUS {
            assert_eq!(kernel(check(&Scratch::new(), &corpus_file(name), target, &[]))["name"], name);
        }
    }

    fn host_code_is_an_error_and_never_runs_as_something_else(target) {
        for (host_code, body, name) in [
            ("struct A { int v = 0; A() { v = 5; } };", "A a; *o = a.v;", "A"),
            ("struct A { int* p; ~A() { *p = 5; } };", "A a{o};", "A"),
            ("int f(int) { return 1; } __device__ int f(double) { return 2; }", "*o = f(1);", "f"),
            ("static int f(int) { return 1; } __device__ int f(long) { return 2; }", "*o = f(1);", "f"),
            ("template <class T> struct S { __device__ static int f() { return 1; } }; \
              template <> int S<float>::f() { return 2; }", "*o = S<float>::f();", "f"),
            ("int scale; void set() { scale = 3; }", "*o = scale;", "scale"),
        ] {
            let source = format!("{host_code}\n__global__ void k(int* o) {{ {body} }}");
            check_text(source, target, &[]).exits(1).warns(&format!("{name} is host code"));
        }
    }

    fn a_standard_type_cannot_be_given_another_size(target) {
        let source = "typedef unsigned uint64_t;\n__global__ void k(uint64_t n) {}";
        check_text(source, target, &[]).exits(1).warns("this is not the standard uint64_t");
    }

    fn a_mistake_in_a_constant_is_shown_where_it_is(target) {
        let source = "const int tile = MISSING;\n__global__ void k(int* o) { *o = tile; }";
        check_text(source, target, &[]).exits(1).warns("k.cu:1").warns("MISSING");
    }

    fn an_attribute_goes_with_its_declaration(target) {
        let source = "
            #define LIKE_PRINTF(a, b) __attribute__((format(printf, a, b)))
            #define OLD(declaration) declaration __attribute__((deprecated))
            LIKE_PRINTF(1, 2)
            void say(const char* text, ...);
            OLD(void resize(std::vector<int>& list, int n));
            struct Cell { __extension__ union { float f; int i; }; };
            __global__ void k(Cell* c) { c->i = 1; }";
        kernel(check_text(source, target, &[]));
    }

    fn a_function_is_host_code_though_a_macro_of_its_name_wraps_it(target) {
        let source = "
            template <class T> void release(T* p, int line) { puts(cudaGetErrorString(cudaFree(p))); }
            #define release(p) (release(p, __LINE__))
            __global__ void k(int* o) { *o = 1; }";
        kernel(check_text(source, target, &[]));
    }

    fn a_lambda_may_be_marked_for_the_device(target) {
        let source = "__global__ void k(int* o) {
              auto store = [&] __device__ (int n) { *o = n; };
              store([] __host__ __device__ () { return 1; }());
            }";
        assert!(!kernel(check_text(source, target, &[]))["compiler"].to_string().contains("nvcc"));
    }

    fn math_comes_with_any_host_header(target) {
        let source = "#include <torch/extension.h>
            __global__ void k(float* o) { *o = std::isinf(*o) ? 0 : std::sqrt(*o); }";
        kernel(check_text(source, target, &[]));
    }

    fn older_and_rarer_spellings_compile(target) {
        let source = "
            struct Managed {
              void* operator new(size_t size) { void* all; cudaMallocManaged(&all, size); return all; }
              void operator delete(void* all) { cudaFree(all); }
              int count;
            };
            struct { int level; } __constant__ settings;
            __global__ void k(Managed* m) { register int level = settings.level; m->count = level; }";
        assert!(kernel(check_text(source, target, &[]))["variables"]["settings"].is_string());
    }

    fn a_variable_that_does_not_compile_stops_only_its_users(target) {
        let source = "__device__ Missing state;
            __global__ void good() {}
            __global__ void bad(void** out) { *out = &state; }";
        kernel(check_text(source, target, &["-k", "good"]));
        check_text(source, target, &["-k", "bad"]).exits(1).warns("k.cu:1").warns("Missing");
    }

    fn a_variable_that_is_switched_off_takes_no_other_with_it(target) {
        let source = "
            #ifdef OTHER
            namespace a { __constant__ int c; }
            #endif
            namespace b { __constant__ int c; }
            __global__ void k(int* out) { *out = b::c; }";
        let found = kernel(check_text(source, target, &[]));
        assert_eq!(Vec::from_iter(found["variables"].as_object().unwrap().keys()), ["b::c"]);
    }

    fn a_kernel_in_an_inline_namespace_answers_without_it(target) {
        let source = "
            namespace ops {
              namespace v0 { __global__ void k(int old) {} }
              inline namespace v1 { __global__ void k(int current) {} }
            }";
        for name in ["ops::k", "ops::v1::k"] {
            let found = kernel(check_text(source, target, &["-k", name]));
            assert_eq!(found["parameters"][0]["name"], "current");
        }
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_machine_code_is_that_of_nvcc_from_the_untouched_file() {
    let scratch = Scratch::new();
    for name in CORPUS {
        let mut compare = Command::new("python3");
        compare.arg("-B").arg(project("tests/oracle/compare.py"));
        compare.arg(env!("CARGO_BIN_EXE_moonwarp")).arg(corpus_file(name));
        let output = compare.env("MOONWARP_CACHE_DIR", scratch.path("cache")).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            format!("{name}: same\n"),
            "{output:?}"
        );
    }
}

#[test]
fn a_parameter_is_copied_and_dropped_with_no_host_code() {
    let scratch = Scratch::new();
    let script = r#"
        local k = gpu.kernel { source = [[
          struct Owner { int* data; int n; Owner(const Owner&) { abort(); } ~Owner() { free(data); } };
          __global__ void k(int first, Owner owner, int last) {
            owner.n += threadIdx.x;
            owner.data[threadIdx.x] = first + owner.n + last;
          }]] }
        local data = gpu.buffer("i32", 3)
        k:launch({ grid = 1, block = 3 }, 100, gpu.struct { data = data, n = 5 }, 20)
        print(table.concat(data:read(), " "))"#;
    scratch.script(script, &[]).succeeds().prints("125 126 127");
}

#[test]
fn the_counter_counts_its_uses_in_what_is_left_out() {
    let source = "
        #define NEXT __COUNTER__
        constexpr int first = NEXT;
        int take_one() { return NEXT; }
        struct Tagged { static constexpr int id = NEXT; };
        __global__ void k() { static_assert(NEXT - first == 3); }";
    kernel(check_text(source, CPU, &[]));
}

#[test]
fn check_takes_the_templates_that_need_no_arguments() {
    let source = "
        template <int Step = 1, class T = Pair<int, int>> __global__ void a(int* y) {}
        template <class T, int Step = 2> __global__ void b(T* y) {}";
    let source = format!("template <class, class> struct Pair;{source}");
    assert_eq!(kernel(check_text(source, CPU, &[]).warns("b is a template"))["name"], "a");
}

#[test]
fn a_standard_trait_keeps_its_specialisation() {
    let source = "
        #include <type_traits>
        struct Half {};
        namespace std { template <> struct is_floating_point<Half> : true_type {}; }
        __global__ void k() { static_assert(std::is_arithmetic_v<Half>); }";
    kernel(check_text(source, CPU, &[]));
}
