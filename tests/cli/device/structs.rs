//! Structs for a GPU and in specs. `tests/lua/structs.lua` has the forms that a script can give.

use serde_json::Value;

use crate::support::compiling::{CPU, GPU, check, kernels};
use crate::support::standin::Standin;
use crate::support::{Run, Scratch, project};

/// Each part that has no parts of its own, with its offset and its size or bits.
fn places(layout: &Value, offset: u64) -> Vec<String> {
    let shape = &layout["shape"];
    if let Some(members) = shape["Record"]["members"].as_array() {
        let of =
            |member: &Value| places(&member["layout"], offset + member["offset"].as_u64().unwrap());
        return members.iter().flat_map(of).collect();
    }
    match (shape["Array"]["count"].as_u64(), &shape["Array"]["element"]) {
        (Some(count), element) => (0..count)
            .flat_map(|index| places(element, offset + index * element["size"].as_u64().unwrap()))
            .collect(),
        _ => vec![format!("{shape} at {offset}")],
    }
}

/// The stand-in runs no kernel, so the `cpu` device, which does, vouches for the others.
#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn every_compiler_describes_its_members() {
    let file = project("tests/lua/kernels/structs.cu");
    let names = ["job", "brush", "pen", "draw<float>", "packed", "flags", "derived", "library"];
    let flags = Vec::from_iter(names.iter().flat_map(|name| ["--kernel", name]));
    let describe = |target: &[&str]| {
        let all = kernels(check(&Scratch::new(), file.to_str().unwrap(), target, &flags));
        Vec::from_iter(all.iter().map(|kernel| places(&kernel["parameters"][1]["layout"], 0)))
    };
    let on_cpu = describe(CPU);
    assert_eq!(on_cpu[1][1], r#"{"Number":"F32"} at 16"#);
    assert_eq!(describe(&["--arch=sm_90", "--compiler=nvcc"]), on_cpu);
    // NVRTC's own code reads this packed bit-field from the start of the next byte.
    let mut for_nvrtc = on_cpu;
    for_nvrtc[4][3] = for_nvrtc[4][3].replace("\"first\":3", "\"first\":0").replace("at 5", "at 6");
    // Its tuple is that of libcu++, which has the first element first.
    for_nvrtc[7].reverse();
    assert_eq!(describe(GPU), for_nvrtc);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_gpu_takes_and_refuses_what_cpu_does() {
    let scratch = Scratch::new();
    Standin::new(&scratch, "").run([project("tests/lua/structs.lua")]).succeeds();
}

const SPEC: &str = r#"[bench]
source = '''
struct Job { int n; float4 colour; float* y; unsigned long long seed; };
struct Step { char by; double scale; };
__constant__ Step steps[2];
__global__ void k(Job j, unsigned long long* seed) {
  *j.y = (j.n + j.colour.w + steps[1].by) * steps[1].scale, *seed = j.seed;
}'''
axes.N = { pow2 = 22 }
buffers.y = { type = "f32", count = 1, expect = 5 }
buffers.seed = { type = "u64", count = 1, expect = 0xFFFFFFFFFFFFFFFF }
[bench.launch]
grid = 1
block = 1
constants.steps = [0, { scale = 0.5, by = 2 }]
args = [
  { struct = { y = "y", n = "N*N*N*N // 2^86", colour = [1, 2, 3, 4], seed = "2^64 - 1" } },
  "seed",
]
"#;

fn run_with(old: &str, new: &str) -> Run {
    assert!(SPEC.contains(old), "the spec has no {old:?}");
    let scratch = Scratch::new();
    scratch.write("s.toml", SPEC.replacen(old, new, 1));
    scratch.run(["s.toml", "--verify-only"])
}

#[test]
fn a_spec_gives_members_by_name_and_works_out_whole_numbers_exactly() {
    for seed in ["2^64 - 1", "18446744073709551615", "(1 << 64) - 1", "(N*N*N*N - 1) % 2^64"] {
        run_with("2^64 - 1", seed).succeeds();
    }
    run_with("scale = 0.5", "scale = 'math.max(-1 / 0, 0.5)'").succeeds();
    run_with("2^64 - 1", "2^64 - 2").exits(1).warns("got 18446744073709551614");
}

#[test]
fn a_spec_is_refused_where_a_value_would_miss_its_member_or_wrap() {
    for (old, new, line, message) in [
        ("y = \"y\", ", "", 17, "no value is given for 'y'"),
        ("colour = [", "color = [", 17, "did you mean 'colour'?"),
        ("y = \"y\"", "y = \"seed\"", 17, "member 'y': it takes a buffer of f32"),
        (" // 2^86", "", 17, "member 'n': 309485009821345068724781056 does not fit in i32"),
        ("2^64 - 1", "1 << 64", 17, "does not fit in u64"),
        ("2^64 - 1", "0x10000000000000001", 17, "does not fit in u64"),
        ("2^64 - 1", "N*N*N*N*N*N", 17, "overflows"),
        ("2^64 - 1", "-N >> 1", 17, "would make a negative number huge"),
        ("by = 2", "by = 300", 15, "'steps': item 2: member 'by': 300 does not fit"),
        ("scale = 0.5", "scale = '1e308 * 10'", 15, "overflows"),
        ("scale = 0.5", "scale = 1e999", 15, "too large"),
        ("axes.N", "elements = 'N*N*N*N + 5'\naxes.N", 9, "is too large"),
    ] {
        let run = run_with(old, new).warns(&format!("s.toml:{line}:")).warns(message);
        assert_ne!(run.code, 0, "{new}");
    }
}
