//! `moonwarp init`, as a new user meets it.

use crate::spec::{results, states};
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
fn a_file_with_no_working_kernel_gets_a_reason_and_no_files() {
    let scratch = Scratch::new();
    scratch.run(["init", "missing.cu"]).exits(2).warns("missing.cu");
    scratch.run(["init", "."]).exits(2).warns("Is a directory");
    scratch.write("host.cu", "int main() {}");
    scratch.run(["init", "host.cu"]).exits(2).warns("no __global__ function");
    scratch.write("broken.cu", "__global__ void broken(int* out) { *out = nowhere; }");
    scratch.run(["init", "broken.cu"]).exits(1).warns("nowhere");
    assert!(!scratch.path("broken.toml").exists() && !scratch.path(".moonwarp").exists());
}
