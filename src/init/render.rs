//! Plans as a spec and as a script.

use std::path::Path;

use super::formula::Formula;
use super::plan::{Argument, Buffer, Extent, Geometry, Plan, Status};
use crate::compile::{CudaCompiler, KernelSpec};
use crate::lua::tokens::is_name;
use crate::model::text::printable;

const CAUTION: &str = "Check each line that is marked as a guess. A launch that runs may still not be the one you mean.";
/// How much is quoted of a compiler's complaint, which `moonwarp check` gives in full.
const MAX_QUOTED_LINES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Toml,
    Lua,
}

use Language::{Lua, Toml};

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

impl Language {
    fn comment(self, text: &str) -> String {
        let mark = if self == Toml { "#" } else { "--" };
        let line = |line| format!("{mark} {}", printable(line)).trim_end().to_owned() + "\n";
        text.lines().map(line).collect()
    }

    fn quoted(self, text: &str) -> String {
        let letter = |letter: char| match letter {
            '"' | '\\' => format!("\\{letter}"),
            '\n' => "\\n".into(),
            _ if !letter.is_control() => letter.into(),
            _ if self == Toml => format!("\\u{:04x}", letter as u32),
            _ => format!("\\u{{{:x}}}", letter as u32),
        };
        format!("\"{}\"", String::from_iter(text.chars().map(letter)))
    }

    /// Quotes the value of a key in which a spec would replace `{{ }}`.
    fn text(self, text: &str) -> String {
        self.quoted(&if self == Toml { text.replace("{{", "{{ '{{' }}") } else { text.into() })
    }

    fn list(self, items: impl IntoIterator<Item = impl ToString>) -> String {
        if self == Toml { format!("[{}]", list(items)) } else { format!("{{ {} }}", list(items)) }
    }

    fn table<'a>(self, entries: impl Iterator<Item = (&'a String, String)>) -> String {
        let entry = |(name, value): (&String, String)| match self {
            _ if is_name(name) && name.is_ascii() => format!("{name} = {value}"),
            Toml => format!("{} = {value}", self.quoted(name)),
            Lua => format!("[{}] = {value}", self.quoted(name)),
        };
        format!("{{ {} }}", list(entries.map(entry)))
    }

    fn formula(self, formula: &Formula) -> String {
        if self == Toml && formula.constant().is_none() {
            format!("\"{formula}\"")
        } else {
            formula.to_string()
        }
    }

    fn argument(self, argument: &Argument, plan: &Plan, is_member: bool) -> String {
        match (argument, self) {
            (Argument::Whole(formula), _) => self.formula(formula),
            (Argument::Float(value), _) => format!("{value:?}"),
            (Argument::Bool(value), _) => value.to_string(),
            (Argument::Buffer(position), Toml) => self.quoted(&plan.buffers[*position].name),
            (Argument::Buffer(position), Lua) => plan.buffers[*position].name.clone(),
            (Argument::Lanes(lanes), _) => self.list(vec![1; *lanes]),
            (Argument::Members(members), _) => {
                let members =
                    members.iter().map(|(name, it)| (name, self.argument(it, plan, true)));
                let table = self.table(members);
                if is_member && self == Toml { table } else { self.as_struct(&table) }
            }
            (Argument::Zeros(bytes), _) => {
                let field = self.list([self.quoted("u8"), self.list(vec![0; *bytes])]);
                self.as_struct(&self.list([field]))
            }
        }
    }

    fn as_struct(self, contents: &str) -> String {
        if self == Toml {
            format!("{{ struct = {contents} }}")
        } else {
            format!("gpu.struct {contents}")
        }
    }

    fn arguments(self, plan: &Plan) -> impl Iterator<Item = String> {
        plan.arguments.iter().map(move |argument| self.argument(argument, plan, false))
    }

    /// How the kernels compile, as `key = value`.
    fn kernel_keys(self, file: &Path, spec: &KernelSpec) -> Vec<String> {
        let path = |path: &Path| self.text(&path.to_string_lossy());
        let define = |value: &str| match value {
            // A spec would take it for the axis.
            "N" | "Block" if self == Toml => format!("\"{{{{ '{value}' }}}}\""),
            _ if value.parse::<i32>().is_ok_and(|it| it.to_string() == value) => value.into(),
            _ => self.text(value),
        };
        let defines = spec.defines.iter().map(|(name, value)| (name, define(value)));
        let compiler = |it| CudaCompiler::NAMES[usize::from(it == CudaCompiler::Nvcc)];
        let any = |items: Vec<String>| (!items.is_empty()).then(|| self.list(items));
        let keys = [
            ("file", Some(path(file))),
            ("defines", (!spec.defines.is_empty()).then(|| self.table(defines))),
            ("include", any(spec.include.iter().map(|it| path(it)).collect())),
            ("flags", any(spec.flags.iter().map(|it| self.text(it)).collect())),
            ("prelude", spec.prelude.as_deref().map(|prelude| self.quoted(prelude))),
            ("arch", spec.arch.as_deref().map(|arch| self.text(arch))),
            ("compiler", spec.compiler.map(|it| self.quoted(compiler(it)))),
        ];
        keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}", value?))).collect()
    }

    /// Each key of the launch as `key = value`, and where that comes from.
    fn geometry(self, plan: &Plan) -> Vec<(String, &'static str)> {
        if plan.is_call {
            return Vec::new();
        }
        let Geometry { grid, block, shared } = &plan.geometry;
        let entry = |(key, extent): (&str, &Extent)| {
            let value = match &extent.sides[..] {
                [only] => self.formula(only),
                sides => self.list(sides.iter().map(|side| self.formula(side))),
            };
            (
                format!("{key} = {value}"),
                if extent.is_own { "From the file's launch." } else { "A guess." },
            )
        };
        let shared = (shared.total() != Formula::Number(0)).then_some(("shared", shared));
        [("grid", grid), ("block", block)].into_iter().chain(shared).map(entry).collect()
    }

    fn kernel_remark(self, plan: &Plan) -> String {
        match plan.has_guessed_template_arguments {
            true => format!(" {}", self.comment("The template's arguments are a guess.")),
            false => "\n".into(),
        }
    }

    /// A benchmark that cannot run is commented out, so that it does not fail the others' run.
    fn benchmarks(self, plans: &[Plan], write: impl Fn(&Plan) -> String) -> String {
        let has_ready = plans.iter().any(|plan| plan.status.is_ready());
        let benchmark = |plan: &Plan| {
            let is_on = plan.status.is_ready() || !has_ready;
            let text = if is_on { write(plan) } else { self.comment(&write(plan)) };
            format!("\n{}{text}", self.comment(&remarks(plan)))
        };
        plans.iter().map(benchmark).collect()
    }
}

fn remarks(plan: &Plan) -> String {
    let (verdict, cause) = match &plan.status {
        Status::Ran => ("It ran on the cpu device, in every state.", ""),
        Status::Guessed => ("It was not tried.", ""),
        Status::Untried(cause) => ("It was not tried, so its buffers may be too small.", &**cause),
        Status::Fails(cause) => {
            ("To finish: no guess ran on the cpu device. The first ended so:", &**cause)
        }
        Status::DoesNotCompile(cause) => (
            "To finish: it does not compile yet. It may need `defines`, `include` or `prelude`.",
            &**cause,
        ),
    };
    let lines = [verdict].into_iter().chain(cause.lines().take(MAX_QUOTED_LINES));
    Vec::from_iter(lines.chain(plan.notes.iter().map(String::as_str))).join("\n")
}

fn buffer_remark(plan: &Plan) -> &'static str {
    match plan.status {
        Status::Ran => "The counts are guesses, enlarged until nothing overran.",
        _ => "The counts are guesses.",
    }
}

/// The axes that the plan uses, with their values.
fn axes(plan: &Plan) -> impl Iterator<Item = (Formula, &Vec<i64>)> {
    let all = [(Formula::Size, &plan.sizes), (Formula::Block, &plan.blocks)];
    all.into_iter().filter(|(axis, _)| plan.uses(axis))
}

pub fn spec(file: &Path, keys: &KernelSpec, plans: &[Plan]) -> String {
    let keys = Toml.kernel_keys(file, keys).join("\n");
    Toml.comment(CAUTION) + &Toml.benchmarks(plans, |plan| bench_table(&keys, plan))
}

fn bench_table(keys: &str, plan: &Plan) -> String {
    let axes = String::from_iter(
        axes(plan).map(|(axis, values)| format!("{axis} = {} # A guess.\n", Toml.list(values))),
    );
    let buffers = plan.buffers.iter().map(|Buffer { name, element, count, is_zeroed }| {
        let fill = if *is_zeroed { ", fill = 0" } else { "" };
        format!("{name} = {{ type = \"{element}\", count = {}{fill} }}\n", Toml.formula(count))
    });
    let geometry =
        Toml.geometry(plan).into_iter().map(|(key, source)| format!("{key} # {source}\n"));
    format!(
        r#"[[bench]]
name = {name}
{keys}
elements = {elements} # A guess. Add `reads`, `writes` or `flops` for more rates.
{axes}
# To check an output, add `expect`: a number, a .npy file, or the name of a buffer that a
# [[bench.reference]] fills. That has a launch's keys, and runs first, untimed.
[bench.buffers] # {buffer_remark}
{buffers}
[[bench.launch]]
{key} = {kernel}{kernel_remark}{geometry}args = {arguments} {signature}"#,
        name = Toml.quoted(&plan.name),
        elements = Toml.formula(&plan.elements()),
        axes = if axes.is_empty() { axes } else { format!("\n[bench.axes]\n{axes}") },
        buffer_remark = buffer_remark(plan),
        buffers = String::from_iter(buffers),
        key = if plan.is_call { "call" } else { "kernel" },
        kernel = Toml.text(&plan.kernel),
        kernel_remark = Toml.kernel_remark(plan),
        geometry = String::from_iter(geometry),
        arguments = Toml.list(Toml.arguments(plan)),
        signature = Toml.comment(&format!("A guess for ({})", plan.signature)),
    )
}

pub fn script(file: &Path, keys: &KernelSpec, plans: &[Plan]) -> String {
    let keys = Lua.kernel_keys(file, keys).join(", ");
    let benchmarks = Lua.benchmarks(plans, |plan| registration(&keys, plan));
    format!("{}local cdiv = gpu.cdiv\n{benchmarks}", Lua.comment(CAUTION))
}

fn registration(keys: &str, plan: &Plan) -> String {
    let declared = axes(plan).map(|(axis, values)| {
        format!("  bench.axis.int64(\"{axis}\", {}), -- A guess.\n", Lua.list(values))
    });
    let locals =
        axes(plan).map(|(axis, _)| format!("    local {axis} = state:get_int64(\"{axis}\")\n"));
    let buffers = plan.buffers.iter().map(|Buffer { name, element, count, is_zeroed }| {
        let fill = if *is_zeroed { ", { fill = 0 }" } else { "" };
        format!("    local {name} = gpu.buffer(\"{element}\", {count}{fill})\n")
    });
    let geometry =
        Lua.geometry(plan).into_iter().map(|(key, source)| format!("      {key}, -- {source}\n"));
    let (maker, launch, geometry) = match plan.is_call {
        true => ("callable", "kernel", String::new()),
        false => (
            "kernel",
            "kernel:launch",
            format!("    local geometry = {{\n{}    }}\n", String::from_iter(geometry)),
        ),
    };
    format!(
        r#"bench.register {{
  {name},
{axes}  bench.prepare(function()
    return gpu.{maker} {{ {keys}, name = {kernel} }}{kernel_remark}  end),
  function(state, kernel)
{locals}    -- {buffer_remark}
{buffers}{geometry}
    -- To check an output, add state:expect(output, reference).
    state:add_element_count({elements}) -- A guess.
    state:exec(function()
      {signature}      {launch}({arguments})
    end)
  end,
}}
"#,
        name = Lua.quoted(&plan.name),
        axes = String::from_iter(declared),
        kernel = Lua.text(&plan.kernel),
        kernel_remark = Lua.kernel_remark(plan),
        locals = String::from_iter(locals),
        buffer_remark = buffer_remark(plan),
        buffers = String::from_iter(buffers),
        elements = plan.elements(),
        signature = Lua.comment(&format!("A guess for ({})", plan.signature)),
        arguments =
            list((!plan.is_call).then(|| "geometry".into()).into_iter().chain(Lua.arguments(plan))),
    )
}
