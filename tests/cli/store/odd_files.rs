//! Files that are not what they should be, or are saved in another way.

use crate::support::Scratch;

fn npy(header: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &[0; 24]]
        .concat()
}

#[test]
fn an_array_with_a_hostile_header_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    let with = |descr: &str, shape: &str| {
        npy(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"))
    };
    let nested = |open: &str, close: &str| open.repeat(10_000) + &close.repeat(10_000);
    let cases = [
        (with(&nested("[", "]"), "(1,)"), "of records is not a plain"),
        (with("'<f4'", &nested("(", ")")), "no plain shape"),
        (with("'<f4'", "(4294967296, 4294967296)"), "over 2^64 elements"),
        (with("'<f4'", "(9223372036854775811, 2)"), "over 2^64 elements"),
        (with("'<f4'", "(-1,)"), "not a list of lengths"),
        (with("'<f4'", "(7,)"), "it has 6 of 7 elements"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), "claims 4294967295 bytes"),
        (b"PK\x03\x04 and so on".into(), "zip archive, as numpy.savez"),
        (b"\x93NUM".into(), "ends within its header"),
    ];
    let load = || scratch.run(["-e", "print(#gpu.buffer { file = 'a.npy' })"]);
    let spec = "[[bench]]\nsource = '__global__ void k() {}'\nlaunch = { grid = 1, block = 1 }";
    scratch.write("spec.toml", format!("{spec}\nbuffers.a.file = 'a.npy'"));
    for (bytes, cause) in cases {
        scratch.write("a.npy", bytes);
        load().exits(1).warns(cause);
        let run = scratch.run(["spec.toml"]);
        assert!(run.code != 0 && (run.stdout + &run.stderr).contains(cause), "{cause}");
    }
    for (shape, count) in [("(2L, 3L)", "6"), ("()", "1")] {
        scratch.write("a.npy", with("'<f4'", shape));
        assert_eq!(load().succeeds().stdout.trim(), count);
    }
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn what_powershell_saved_is_read() {
    let scratch = Scratch::new();
    let script = "bench.register { 'größe', bench.option.is_cpu_only(), bench.option.run_once(),\r
        function(state) state:exec(function() end) end }";
    scratch.write("b.lua", utf16(script));
    scratch.run(["b.lua", "--shard", "0/1", "--json", "r.json"]).succeeds().prints("größe");
    scratch.write("saved.json", utf16(&scratch.read("r.json")));
    scratch.run(["compare", "r.json", "saved.json"]).succeeds().prints("größe");
    scratch.run(["merge", "saved.json"]).succeeds().prints("größe");
    scratch.write("s.toml", utf16("[[job]]\r\ncommand = ['echo', 'größe']"));
    scratch.run(["s.toml"]).succeeds().prints("größe");
}

#[test]
fn nvbenchs_first_format_is_said_to_be_too_old() {
    let scratch = Scratch::new();
    scratch.write(
        "a.json",
        r#"{ "devices": [], "benchmarks": [{ "name": "b", "axes": {}, "states": {} }] }"#,
    );
    scratch.run(["compare", "a.json", "a.json"]).exits(2).warns("a.json is too old to read");
}

#[test]
fn a_benchmark_has_at_most_a_thousand_axes() {
    let script = "local b = bench.register { 'b', function(state) state:skip 'x' end }
        for i = 1, arg[1] do b:add_int64_axis('a' .. i, { 1 }) end";
    let scratch = Scratch::new();
    scratch.script(script, &["--list", "--", "1000"]).succeeds().prints("a1000");
    scratch.script(script, &["--list", "--", "100000"]).exits(1).warns("at most 1000 axes");
}
