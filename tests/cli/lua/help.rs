//! `help`, and whether the annotation files tell the truth about the live API.

use std::collections::BTreeSet;

use regex::Regex;

use crate::support::{Scratch, project};

/// The modules, functions, methods and objects' fields that the annotation files declare.
fn documented() -> BTreeSet<String> {
    let declaration = Regex::new(r"(?m)^(?:function |local )?([a-z][\w.]*|\w+:\w+)(?:\(| = )");
    let class = Regex::new(r"---@class (\w+)\n((?:---@field .*\n)+)local ");
    let (declaration, class) = (declaration.unwrap(), class.unwrap());
    let mut names = BTreeSet::new();
    for file in glob::glob(project("src/lua/api/*.lua").to_str().unwrap()).unwrap() {
        let text = std::fs::read_to_string(file.unwrap()).unwrap();
        names.extend(declaration.captures_iter(&text).map(|found| found[1].to_owned()));
        for found in class.captures_iter(&text) {
            let fields = found[2].lines().map(|field| field.split([' ', '?']).nth(1).unwrap());
            names.extend(fields.map(|field| format!("{}.{field}", &found[1])));
        }
    }
    names
}

#[test]
fn the_live_api_is_just_what_is_documented() {
    let run = Scratch::new().script(include_str!("help.lua"), &[]).succeeds();
    let live: BTreeSet<String> = run.stdout.lines().map(Into::into).collect();
    let documented = documented();
    assert!(live.contains("State:exec") && live.contains("Device.name"), "{live:?}");
    assert_eq!(Vec::from_iter(live.difference(&documented)), [""; 0], "undocumented");
    assert_eq!(Vec::from_iter(documented.difference(&live)), [""; 0], "documented, but absent");
}

#[test]
fn help_explains_whatever_it_is_given() {
    for (topic, text) in [
        ("", "Try help(gpu)"),
        ("gpu", "gpu.cdiv(count, divisor)"),
        ("gpu.buffer", "gpu.buffer(type, count, [options]) -> Buffer"),
        ("gpu.kernel", "prelude?: string"),
        ("bench.axis.power_of_two", "An axis of powers of two"),
        ("bench.option.min_samples", "Take at least this many samples"),
        ("bench.State", "State:add_flops(count)"),
        ("bench.State.exec", "sync?: boolean"),
        ("bench.Launch", "Launch:get_stream()"),
        ("bench.Benchmark", "Benchmark:set_timeout(seconds)"),
        ("bench.CudaStream", "Stream:synchronize()"),
        ("bench.axis.int64('N', 1)", "class Modifier"),
        ("select(2, pcall(gpu.sizeof, 'f33'))", "class Error"),
        ("'Buffer.read'", "Buffer:read([offset], [count])"),
        ("'set_constant'", "Kernel:set_constant(name: string, buffer: Buffer)"),
        ("'gpu.bufer'", "did you mean 'gpu.buffer'?"),
        ("string.format", "manual.html#pdf-string.format"),
        ("function() end", "which is from (command line):1"),
        ("gpu.nothing", "no help on this nil value"),
    ] {
        Scratch::new().run(["-e", &format!("print(help({topic}))")]).succeeds().prints(text);
    }
}
