//! Benchmarks from TOML specs.

use crate::support::specs::{folder_with, results, saxpy_with, states};
use crate::support::standin::Standin;
use crate::support::{Scratch, files_in, project};

/// A `.npy` file of f32.
fn npy(values: &[f32]) -> Vec<u8> {
    let header =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},)}}\n", values.len());
    let mut bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..]].concat();
    bytes.extend(header.bytes().chain(values.iter().flat_map(|value| value.to_le_bytes())));
    bytes
}

#[test]
fn each_example_and_its_lua_twin_give_the_same_states() {
    for spec in files_in("configs", "toml").iter().filter(|spec| !spec.ends_with("plan.toml")) {
        let script = project("scripts").join(spec.with_extension("lua").file_name().unwrap());
        let [of_spec, of_script] = [spec, &script].map(|file| results(&Scratch::new(), file, &[]));
        assert!(!states(&of_spec).is_empty());
        assert_eq!(states(&of_spec), states(&of_script), "{}", spec.display());
    }
}

#[test]
fn rates_baselines_and_tuning_reach_the_table() {
    let scratch = Scratch::new();
    scratch.run([project("configs/saxpy.toml")]).succeeds().prints("Elem/s").prints("GlobalMem BW");
    scratch.run([project("configs/matmul.toml")]).succeeds().prints("FLOP/s").prints("Speed-up");
    scratch.run([project("configs/tune_sum.toml")]).succeeds().prints("best [N=2^18");
}

#[test]
fn what_people_type_gives_the_clean_result() {
    let base =
        saxpy_with("{ pow2 = [16, 20] }", "[1000000, 1048576]").replace("[128, 256]", "[128]");
    let clean = states(&results(&folder_with(&base), "s.toml", &[]));
    let changes = [
        ("1000000", "1e6"),
        ("1000000", "1_000_000"),
        ("1048576", "\"2^20\""),
        ("[1000000, 1048576]", "[\"10^6\", \"1 << 20\"]"),
        ("[1000000, 1048576]", "{ from = 1e6, to = \"2^20\", step = 48576 }"),
        ("[1000000, 1048576]", "[\"1e6\", \"2^21 // 2\"]"),
        ("elements = \"N\"", "options.timeout = \"2 * 60\""),
        ("[128]", "128"),
        ("[[bench]]", "[bench]"),
        ("[[bench.launch]]", "[bench.launch]"),
        ("[[bench]]", "\u{feff}[[bench]]"),
        ("\n", "\r\n"),
        ("count = \"N\"", "count = \"{{ N }}\""),
        ("count = \"N\"", "count = \"2 * N / 2\""),
        ("block = \"Block\"", "block = [1.28e2]"),
        ("\"N\", 2.0", "\"#x\", \"4 / 2\""),
    ];
    for (old, new) in changes {
        assert!(base.contains(old));
        let scratch = folder_with(&base.replace(old, new));
        assert_eq!(states(&results(&scratch, "s.toml", &[])), clean, "{new}");
    }
}

#[test]
fn files_are_found_beside_the_spec_however_they_were_saved() {
    let scratch = Scratch::new();
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    scratch.write("mes éssais/a b.toml", saved(&saxpy_with("kernels/saxpy", "noyau é")));
    scratch
        .write("mes éssais/noyau é.cu", saved(include_str!("../../../scripts/kernels/saxpy.cu")));
    assert_eq!(states(&results(&scratch, "mes éssais/a b.toml", &[])).len(), 4);
}

#[test]
fn axes_keep_their_order_and_types_and_take_the_flags() {
    let axes = "Block = [128, 256]\nScale = [1, 0.5]\nTag = [\"b\", \"a\"]";
    let spec = saxpy_with("Block = [128, 256]", axes).replace(
        "elements",
        "zip = [\"Block\", \"Tag\"]\nwhere = [\"N < 2^20\", \"Scale < 9\"]\nelements",
    );
    let scratch = folder_with(&spec);
    let listed = states(&results(&scratch, "s.toml", &["-a", "N[pow2]=[10,20]", "-b", "sax*"]));
    let names: Vec<_> = listed.iter().map(|state| state.split('"').nth(3).unwrap()).collect();
    let wanted =
        ["128 Scale=1 Tag=b", "256 Scale=1 Tag=a", "128 Scale=0.5 Tag=b", "256 Scale=0.5 Tag=a"];
    assert_eq!(names, wanted.map(|rest| format!("Device=0 N=2^10 Block={rest}")));
    assert!(listed[0].contains("float64") && listed[0].contains("string"));
}

#[test]
fn options_reach_the_runner_and_flags_win() {
    let options = "[bench.options]\nstopping_criterion = \"sample-count\"\nbatched = false\n\
                   timeout = \"10m\"\nmin_samples = \"2^1\"\ncriterion_params.target_samples = 7\n";
    let scratch = folder_with(&(saxpy_with("[16, 20]", "8") + options));
    assert!(!scratch.run(["s.toml"]).succeeds().prints(" 7x |").stdout.contains("Batch"));
    scratch.run(["s.toml", "--target-samples", "5"]).succeeds().prints(" 5x |");
}

#[test]
fn every_key_of_a_kernel_and_a_launch_reaches_it() {
    let scratch = folder_with(include_str!("keys.toml"));
    scratch.write("headers/base.h", "#define BASE 1000");
    let states = states(&results(&scratch, "s.toml", &[]));
    assert_eq!(states.iter().filter(|state| state.ends_with(" ok")).count(), 4);
    scratch.write("headers/base.h", "#define BASE 1001");
    scratch.run(["s.toml", "--verify-only"]).exits(1).prints("wrong answer");
}

#[test]
fn a_buffer_sees_a_copy_above_it_and_a_copy_sees_one_below() {
    let buffers = "y = { copy = 'a' }\na = { copy = 'b' }\nb = { copy = 'x' }\n\
                   z = { type = 'f32', count = '#y', expect = 4.5 }\n#";
    let spec = saxpy_with("z = {", "#").replace("y = {", buffers);
    assert_eq!(states(&results(&folder_with(&spec), "s.toml", &[])).len(), 4);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_spec_is_checked_and_measured_on_the_stand_in_gpu() {
    let scratch = folder_with(&saxpy_with("[16, 20]", "[10]"));
    let standin = Standin::new(&scratch, "sm=80 kernel.saxpy=100us");
    standin.run(["check", "s.toml"]).succeeds().warns("for Stand-in GPU A").prints("sm_80");
    standin.run(["s.toml"]).succeeds().prints("gpu:0 Stand-in GPU A").prints("100.000 us");
}

const FROM_FILES: &str = r#"
[bench]
file = "kernels/saxpy.cu"
axes.Block = [32, 64]
buffers.x.file = "x.npy"
buffers.y.copy = "x"
buffers.z = { type = "f32", count = "2 * #x // 2", expect = "z.npy" }
launch = { grid = 1, block = "Block", args = [3, 2, "x", "y", "z"] }
"#;

#[test]
fn resume_measures_only_what_changed() {
    let scratch = folder_with(FROM_FILES);
    scratch.write("x.npy", npy(&[1.0, 2.0, 3.0]));
    scratch.write("z.npy", npy(&[3.0, 6.0, 9.0]));
    let resumes = |count: usize| {
        let run = scratch.run(["s.toml", "--run-once", "--json", "r.json", "--resume"]);
        run.succeeds().warns(&format!("bench1: measurements taken from the journal: {count}"));
    };
    resumes(0);
    let longer = FROM_FILES.replace("[32, 64]", "[32, 64,   128] # Longer.");
    scratch.write("s.toml", longer.replace("grid = 1", "grid=1"));
    resumes(2);
    scratch.write("x.npy", npy(&[1.0, 2.0, 4.0]));
    scratch.write("z.npy", npy(&[3.0, 6.0, 12.0]));
    resumes(0);
    scratch.write("s.toml", longer.replace("grid = 1", "grid = 2"));
    resumes(0);
}

#[test]
fn a_job_may_write_a_benchmarks_input() {
    let scratch = folder_with(&format!("{FROM_FILES}\n[[job]]\ncommand = \"cp made.npy x.npy\""));
    scratch.write("made.npy", npy(&[1.0, 2.0, 3.0]));
    scratch.write("z.npy", npy(&[3.0, 6.0, 9.0]));
    scratch.run(["s.toml", "--list"]).succeeds().prints("job 'job1' is planned").prints("bench1");
    assert!(!scratch.path("x.npy").exists());
    assert_eq!(states(&results(&scratch, "s.toml", &[])).len(), 2);
}

#[test]
fn a_failed_state_names_its_line() {
    let failures = [
        ("expect = 4", "expect = 5", "s.toml:15: wrong answer"),
        ("kernel = \"saxpy\"", "kernel = \"saxpi\"", "s.toml:18: no kernel 'saxpi'"),
        ("\"N\", 2.0", "\"N / 3\", 2.0", "s.toml:21: saxpy: argument 1 (int n): 21845.3"),
        ("\"N\", 2.0", "\"N / 3\", 2.0", "divide with //"),
        ("\"N\", 2.0, ", "", "s.toml:21: saxpy takes 5 arguments"),
        ("\"x\", \"y\"", "\"nil\", \"y\"", "s.toml:17: "),
    ];
    for (old, new, reason) in failures {
        folder_with(&saxpy_with(old, new)).run(["s.toml", "--verify-only"]).exits(1).prints(reason);
    }
}
