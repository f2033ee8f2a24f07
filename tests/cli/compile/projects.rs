//! What a kernel's file gets from the project around it.

use serde_json::json;

use crate::support::Scratch;
use crate::support::compiling::{CPU, GPU, check, each, kernel, on_both_targets};

const KERNEL: &str = "#include <types.h>\n#include <cuda.h>\n__global__ void k(T x) {}";

fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".git/HEAD", "");
    scratch.write("src/k.cu", KERNEL);
    scratch.write("vendors/cuda.h", "#error not CUDA's own");
    scratch
}

on_both_targets! {
    fn a_header_is_found_in_the_repository_if_it_is_the_only_one(target) {
        let scratch = repository();
        scratch.write("common/types.h", "typedef short T;");
        scratch.write("copy/types.h", "typedef short T;");
        let run = check(&scratch, "src/k.cu", target, &[]).warns("src/k.cu gets types.h from common");
        assert_eq!(each(&kernel(run), "size"), json!([2]));

        scratch.write("copy/types.h", "typedef long T;");
        let run = check(&scratch, "src/k.cu", target, &[]).exits(1);
        run.warns("types.h could be any of common/types.h, copy/types.h");
        assert_eq!(each(&kernel(check(&scratch, "src/k.cu", target, &["-Icopy"])), "size"), json!([8]));
    }

    fn the_builds_flags_are_taken_and_the_users_win(target) {
        let scratch = repository();
        scratch.write("a b/types.h", "typedef char T[WIDTH]; struct Wide { T bytes; };\n#define T Wide");
        scratch.write("other/types.h", "#error not the build's");
        scratch.write("build/includes.rsp", "-I\"../a b\"");
        let command = "nvcc -forward-unknown-to-host-compiler -DOTHER,WIDTH=1 --options-file includes.rsp \
            -std=c++20 \"--generate-code=arch=compute_52,code=[sm_52]\" -Xcompiler -fPIC,-DWIDTH=3 -c k.cu";
        let entry = json!({"directory": scratch.path("build"), "file": "../src/k.cu", "command": command});
        scratch.write("build/compile_commands.json", json!([entry]).to_string());
        let run = check(&scratch, "src/k.cu", target, &[]);
        let run = run.warns("src/k.cu gets its flags from build/compile_commands.json");
        assert_eq!(each(&kernel(run), "size"), json!([3]));
        assert_eq!(each(&kernel(check(&scratch, "src/k.cu", target, &["-DWIDTH=5"])), "size"), json!([5]));

        scratch.write("src/k.cuh", KERNEL);
        assert_eq!(each(&kernel(check(&scratch, "src/k.cuh", target, &[])), "size"), json!([3]));
    }
}

#[test]
fn a_broken_database_is_named_and_passed_over() {
    let scratch = repository();
    scratch.write("src/types.h", "");
    scratch.write("compile_commands.json", "[{\"directory\": ");
    let run = check(&scratch, "src/k.cu", CPU, &["-Isrc", "-DT=int"]);
    kernel(run.warns("compile_commands.json is passed over: EOF while parsing"));
}
