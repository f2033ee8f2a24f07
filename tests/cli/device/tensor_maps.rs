//! Where a tensor map lies in a struct. The compiler checks each offset that a test expects.

use crate::support::compiling::{check, kernel};
use crate::support::standin::Standin;
use crate::support::{Run, Scratch};

const OWN_MAPS: &str = "struct alignas(64) Narrow { char bytes[128]; };
    struct alignas(128) Wide { char bytes[128]; };";

/// `k.cu`, whose kernel takes a `Params` of these members, with the maps at these offsets.
fn write_kernel(scratch: &Scratch, before: &str, members: &str, offsets: &[(&str, u64)]) {
    let checks =
        offsets.iter().map(|(map, at)| format!("static_assert(offsetof(Params, {map}) == {at});"));
    let source = format!(
        "{before}\nstruct Params {{ {members} }};
        #ifndef __CUDACC_RTC__\n#include <cstddef>\n{}\n#endif
        __global__ void k(const __grid_constant__ Params params) {{}}",
        checks.collect::<String>()
    );
    scratch.write("k.cu", source);
}

/// Launches the kernel that `keys` name, and gives the offsets at which the driver found maps.
fn launch(scratch: &Scratch, keys: &str, fields: &str) -> (Run, Vec<u64>) {
    let script = format!(
        "local map = gpu.tensor_map {{ buffer = gpu.buffer('f32', 64), dims = 64, box = 16 }}
        local n, S = {{ 'i32', 1 }}, gpu.struct
        local function pad(count) return {{ 'u8', {{ ('\\0'):rep(count):byte(1, -1) }} }} end
        gpu.kernel {{ {keys} }}:launch({{ grid = 1, block = 1 }}, S {{ {fields} }}) gpu.synchronize()"
    );
    let standin = Standin::new(scratch, "trace=1");
    let run = standin.script(&script, &[]);
    let maps = standin.trace().into_iter().filter(|line| line.kind == "tensor_map");
    (run, maps.map(|line| line.bytes).collect())
}

#[track_caller]
fn assert_lands(before: &str, members: &str, fields: &str, offsets: &[(&str, u64)]) {
    let scratch = Scratch::new();
    write_kernel(&scratch, before, members, offsets);
    for compiler in ["nvcc", "nvrtc"] {
        let keys = format!("file = 'k.cu', compiler = '{compiler}'");
        let (run, found) = launch(&scratch, &keys, fields);
        run.succeeds();
        assert_eq!(found, Vec::from_iter(offsets.iter().map(|(_, at)| *at)), "{compiler}");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn maps_land_where_cuda_13s_header_has_them() {
    let header = "#include <cuda.h>\nstruct Inner { CUtensorMap map; int n; };";
    assert_lands(header, "int n; CUtensorMap map;", "n, map", &[("map", 128)]);
    assert_lands(
        header,
        "int n; Inner inner[2]; int m; CUtensorMap maps[2];",
        "n, S { map, n }, S { map, n }, n, map, map",
        &[("inner[0].map", 128), ("inner[1].map", 384), ("maps[0]", 768), ("maps[1]", 896)],
    );
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn maps_land_in_a_descriptor_type_of_ones_own() {
    let beside_cudas = format!("#include <cuda.h>\n{OWN_MAPS}");
    assert_lands(&beside_cudas, "int n; Narrow map;", "n, map", &[("map", 64)]);
    assert_lands(OWN_MAPS, "Wide map; int n;", "map, n", &[("map", 0)]);
    assert_lands(OWN_MAPS, "int n; Wide map;", "n, map", &[("map", 128)]);
    assert_lands(OWN_MAPS, "int n; Wide map;", "n, pad(124), map", &[("map", 128)]);

    let scratch = Scratch::new();
    write_kernel(&scratch, OWN_MAPS, "int n; Wide map;", &[]);
    let (run, found) = launch(&scratch, "file = 'k.cu'", "n, map, map");
    run.exits(1).warns("argument 1 (").warns("field 3 has no member left");
    assert!(found.is_empty());
}

/// Such a struct has 256 bytes wherever its map lies, so its size does not tell.
#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_map_keeps_its_own_alignment_in_a_struct_with_a_wider_one() {
    for fields in ["n, map", "n = 1, map = map"] {
        assert_lands(OWN_MAPS, "alignas(128) int n; Narrow map;", fields, &[("map", 64)]);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_compiled_file_needs_its_padding_written_out() {
    let scratch = Scratch::new();
    write_kernel(&scratch, "#include <cuda.h>", "int n; CUtensorMap map;", &[]);
    for (arch, file) in [("sm_90", "k.cubin"), ("compute_90", "k.ptx")] {
        let compiled = kernel(check(&scratch, "k.cu", &["--arch", arch], &[]));
        std::fs::copy(compiled["image"].as_str().unwrap(), scratch.path(file)).unwrap();
        let keys = format!("file = '{file}'");
        launch(&scratch, &keys, "n, map").0.exits(1).warns("padding");
        assert_eq!(launch(&scratch, &keys, "n, pad(124), map").1, [128]);
    }
}
