//! Guesses as a spec and as a script.

use super::guess::{Argument, Buffer, Guess};
use crate::lua::tokens::is_name;

const CAUTION: &str =
    "The sizes and arguments are guesses from each kernel's signature: check them.";
const BLOCKS: &str = "128, 256";

/// A string that TOML and Lua read alike, control characters apart.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn repeated(item: &str, count: usize) -> String {
    vec![item; count].join(", ")
}

pub fn spec(file: &str, guesses: &[Guess]) -> String {
    let file = quoted(&file.replace("{{", "{{ '{{' }}"));
    let benchmarks: String = guesses.iter().map(|guess| bench_table(&file, guess)).collect();
    format!("# {CAUTION}\n{benchmarks}")
}

fn toml_value(text: &str) -> String {
    let is_literal = text.parse::<f64>().is_ok_and(f64::is_finite) || text == "false";
    if is_literal { text.into() } else { quoted(text) }
}

fn toml_argument(argument: &Argument) -> String {
    match argument {
        Argument::Expression(text) => toml_value(text),
        Argument::Lanes(lanes) => format!("[{}]", repeated("1", *lanes)),
        Argument::Members(members) => {
            let member = |(name, value): &(String, _)| {
                let is_bare = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
                let key = if is_bare { name.clone() } else { quoted(name) };
                format!("{key} = {}", toml_argument(value))
            };
            format!("{{ {} }}", list(members.iter().map(member)))
        }
        Argument::Zeros(bytes) => format!("{{ struct = [[\"u8\", [{}]]] }}", repeated("0", *bytes)),
    }
}

fn lua_argument(argument: &Argument) -> String {
    match argument {
        Argument::Expression(text) => text.clone(),
        Argument::Lanes(lanes) => format!("{{ {} }}", repeated("1", *lanes)),
        Argument::Members(members) => {
            let member = |(name, value): &(String, _)| {
                let key = if is_name(name) { name.clone() } else { format!("[{}]", quoted(name)) };
                format!("{key} = {}", lua_argument(value))
            };
            format!("gpu.struct {{ {} }}", list(members.iter().map(member)))
        }
        Argument::Zeros(bytes) => {
            format!("gpu.struct {{ {{ \"u8\", {{ {} }} }} }}", repeated("0", *bytes))
        }
    }
}

fn bench_table(file: &str, guess: &Guess) -> String {
    let sizes = |sizes: &[String]| match sizes {
        [only] => toml_value(only),
        _ => format!("[{}]", list(sizes.iter().map(|size| toml_value(size)))),
    };
    let buffers = guess.buffers.iter().map(|Buffer { name, element, count, is_zeroed }| {
        let fill = if *is_zeroed { ", fill = 0" } else { "" };
        format!("{name} = {{ type = \"{element}\", count = \"{count}\"{fill} }}\n")
    });
    let arguments = guess.arguments.iter().map(|argument| match argument {
        Argument::Members(_) => format!("{{ struct = {} }}", toml_argument(argument)),
        _ => toml_argument(argument),
    });
    let Guess { elements, signature, exponents: [small, large], .. } = guess;
    format!(
        r#"
[[bench]]
name = {name}
file = {file}
elements = "{elements}" # Add `reads`, `writes` or `flops` for more rates.

[bench.axes]
N = {{ pow2 = [{small}, {large}] }}
{block_axis}
# To check an output, add `expect`: a number, a .npy file, or the name of a buffer that a
# [[bench.reference]] fills. That has a launch's keys, and runs first, untimed.
[bench.buffers]
{buffers}
[[bench.launch]]
kernel = {kernel}
grid = {grid}
block = {block}
{shared}args = [{arguments}] # {signature}
"#,
        name = quoted(&guess.name),
        block_axis = if guess.sweeps_block { format!("Block = [{BLOCKS}]\n") } else { "".into() },
        buffers = buffers.collect::<String>(),
        kernel = quoted(&guess.kernel),
        grid = sizes(&guess.grid),
        block = sizes(&guess.block),
        shared =
            guess.shared.iter().map(|bytes| format!("shared = \"{bytes}\"\n")).collect::<String>(),
        arguments = list(arguments),
    )
}

pub fn script(file: &str, guesses: &[Guess]) -> String {
    let benchmarks: String = guesses.iter().map(|guess| registration(file, guess)).collect();
    format!("-- {CAUTION}\nlocal cdiv = gpu.cdiv\n{benchmarks}")
}

fn registration(file: &str, guess: &Guess) -> String {
    let sizes = |sizes: &[String]| match sizes {
        [only] => only.clone(),
        _ => format!("{{ {} }}", sizes.join(", ")),
    };
    let buffers = guess.buffers.iter().map(|Buffer { name, element, count, is_zeroed }| {
        let fill = if *is_zeroed { ", { fill = 0 }" } else { "" };
        format!("    local {name} = gpu.buffer(\"{element}\", {count}{fill})\n")
    });
    let arguments = guess.arguments.iter().map(|argument| format!(", {}", lua_argument(argument)));
    let (block_axis, locals) = match guess.sweeps_block {
        true => (
            format!("  bench.axis.int64(\"Block\", {{ {BLOCKS} }}),\n"),
            "N, Block = state:get_int64(\"N\"), state:get_int64(\"Block\")",
        ),
        false => (String::new(), "N = state:get_int64(\"N\")"),
    };
    let Guess { elements, signature, exponents: [small, large], .. } = guess;
    format!(
        r#"
bench.register {{
  {name},
  bench.axis.power_of_two("N", {{ {small}, {large} }}),
{block_axis}  bench.prepare(function() return gpu.kernel {{ file = {file}, name = {kernel} }} end),
  function(state, kernel)
    local {locals}
{buffers}
    -- To check an output, add state:expect(output, reference).
    state:add_element_count({elements})
    state:exec(function()
      -- {signature}
      kernel:launch({{ grid = {grid}, block = {block}{shared} }}{arguments})
    end)
  end,
}}
"#,
        name = quoted(&guess.name),
        file = quoted(file),
        kernel = quoted(&guess.kernel),
        buffers = buffers.collect::<String>(),
        grid = sizes(&guess.grid),
        block = sizes(&guess.block),
        shared = guess.shared.iter().map(|bytes| format!(", shared = {bytes}")).collect::<String>(),
        arguments = arguments.collect::<String>(),
    )
}
