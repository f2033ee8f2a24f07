//! Values as text worth reading. It is always short, and what cannot be shown is said, not raised.

use std::cmp::Ordering;
use std::ffi::c_void;

use indicatif::HumanBytes;
use mlua::{AnyUserData, Function, ObjectLike, RegistryKey, Table, Value};

use super::rows::{self, more};
use super::{Prompt, Values, tokens};
use crate::device::{self, Buffer, Device, Kernel};
use crate::lua::help::{self, page};
use crate::lua::{convert, error};
use crate::model::element::Number;
use crate::model::{Error, Result};
use crate::os::interrupt;
use crate::results::units;

const WIDTH: usize = 80;
const MAX_LEVELS: usize = 4;
const MAX_ENTRIES: usize = 50;
/// How many values are shown in all the tables that one input returns.
const MAX_VALUES: usize = 400;
/// How many keys of one table are read, to find the first in order.
const MAX_KEYS_READ: usize = 10_000;
const MAX_ELEMENTS: u64 = 8;
const MAX_QUOTED_BYTES: usize = 200;
const MAX_PLAIN_BYTES: usize = 20_000;

impl Prompt<'_> {
    /// Shows a thrown table that has no message, as the prompt shows any table.
    pub(super) fn with_thrown_table_shown(&self, mut error: Error) -> Error {
        let key = error.cause.as_ref().and_then(|cause| cause.downcast_ref::<RegistryKey>());
        let thrown = key.and_then(|key| self.host.lua.registry_value::<Table>(key).ok());
        let has_no_message = |table: &Table| match table.metatable() {
            None => table.raw_get::<String>("message").is_err(),
            Some(_) => error.message.starts_with("table: "),
        };
        if let Some(table) = thrown.filter(has_no_message) {
            error.message = format!("error {}", self.printer().table(&table));
        }
        error
    }

    fn printer(&self) -> Printer<'_> {
        Printer { prompt: self, open: Vec::new(), budget: MAX_VALUES }
    }

    /// The values as text, or `None` if there are none.
    pub fn show(&self, Values(values): &Values) -> Option<String> {
        let mut printer = self.printer();
        let mut texts = Vec::from_iter(values.iter().take(MAX_ENTRIES).map(|it| printer.alone(it)));
        texts.extend((values.len() > MAX_ENTRIES).then(|| more(values.len() - MAX_ENTRIES)));
        let gap = if texts.iter().any(|text| text.contains('\n')) { "\n" } else { "\t" };
        (!texts.is_empty()).then(|| texts.join(gap))
    }
}

struct Printer<'a> {
    prompt: &'a Prompt<'a>,
    /// The tables that the value at hand is inside.
    open: Vec<*const c_void>,
    budget: usize,
}

impl Printer<'_> {
    /// A value that is in no table has room for more.
    fn alone(&mut self, value: &Value) -> String {
        let longer = match value {
            Value::String(text) if !text.as_bytes().is_empty() => plain(&text.as_bytes()),
            Value::Table(table) => rows::describe(table).or_else(|| self.class_table(table, value)),
            Value::Function(_) => help::entry_of(&self.prompt.host.lua, value).map(page::summary),
            _ => convert::object::<Kernel>("", value).ok().map(|kernel| with_signature(&kernel)),
        };
        longer.unwrap_or_else(|| self.value(value))
    }

    /// The summary for a table such as `bench.State`, which holds nothing itself.
    fn class_table(&self, table: &Table, value: &Value) -> Option<String> {
        table.metatable()?;
        help::entry_of(&self.prompt.host.lua, value)
            .filter(|it| it.synonyms().next().is_some())
            .map(page::summary)
    }

    fn value(&mut self, value: &Value) -> String {
        self.budget = self.budget.saturating_sub(1);
        match value {
            Value::String(text) => quoted(&text.as_bytes()),
            Value::Number(_) => self.prompt.host.lua.unpack(value.clone()).unwrap_or_default(),
            Value::Error(_) => error::thrown(&self.prompt.host.lua, value.clone()).to_string(),
            Value::Function(function) => self.function(function, value),
            Value::Table(table) => self.own_text(value).unwrap_or_else(|| self.table(table)),
            Value::UserData(object) => self.object(object, value),
            _ if value.is_null() => "json.null".into(),
            _ => value.to_string().unwrap_or_else(unshown),
        }
    }

    fn function(&self, function: &Function, value: &Value) -> String {
        let lua = &self.prompt.host.lua;
        let name = (help::definition_place(function).map(|place| format!("at {place}")))
            .or_else(|| help::entry_of(lua, value).map(|entry| entry.call()))
            .or_else(|| help::standard_name(lua, value));
        format!("function {}", name.unwrap_or_else(|| format!("{:p}", function.to_pointer())))
    }

    /// What the value's `__tostring` gives, if it has one.
    fn own_text(&self, value: &Value) -> Option<String> {
        let method: Value = match value {
            Value::Table(table) => table.metatable()?.raw_get("__tostring").ok()?,
            _ => value.as_userdata()?.metatable().ok()?.get("__tostring").ok()?,
        };
        let text = self.call_briefly(method.as_function()?, value).map(|text| match text {
            Value::String(text) => {
                plain(&text.as_bytes()).unwrap_or_else(|| quoted(&text.as_bytes()))
            }
            other => unshown(format!("__tostring gave a {}", other.type_name())),
        });
        Some(text.unwrap_or_else(|error| unshown(error.context("__tostring"))))
    }

    fn call_briefly(&self, function: &Function, value: &Value) -> Result<Value> {
        match self.prompt.helper("call_briefly", (function, value))? {
            (true, result) => Ok(result),
            (_, thrown) => Err(error::thrown(&self.prompt.host.lua, thrown)),
        }
    }

    fn object(&self, object: &AnyUserData, value: &Value) -> String {
        if let Ok(buffer) = object.borrow::<Buffer>() {
            return with_first_elements(&buffer);
        }
        if let Ok(device) = object.borrow::<Device>() {
            return with_properties(&device);
        }
        match help::entry_of(&self.prompt.host.lua, value).map(|class| class.name) {
            Some("Timer") => self.timer(object, value).unwrap_or_else(unshown),
            Some("Process") => process(object).unwrap_or_else(unshown),
            _ => self.own_text(value).unwrap_or_else(|| value.to_string().unwrap_or_else(unshown)),
        }
    }

    /// A timer is read with `call_briefly`, since its clock may be the user's own function.
    fn timer(&self, timer: &AnyUserData, value: &Value) -> Result<String> {
        let read = |method| self.call_briefly(&timer.get(method)?, value);
        let time = |method| read(method).map(|it| units::duration(it.as_f64().unwrap_or_default()));
        let state = if read("pause_start")?.is_nil() { "running" } else { "paused" };
        Ok(format!(
            "Timer({state}, {} elapsed, {} in pauses)",
            time("elapsed")?,
            time("paused_time")?
        ))
    }

    /// Reads raw, so that no metamethod runs.
    fn table(&mut self, table: &Table) -> String {
        if self.open.contains(&table.to_pointer()) {
            return "<cycle>".into();
        }
        if let Some(row) = rows::one_line(table) {
            return row;
        }
        let is_cut = self.open.len() == MAX_LEVELS || self.budget == 0;
        if is_cut || interrupt::pending().is_some() {
            return if table.is_empty() { "{}" } else { "{ … }" }.into();
        }
        self.open.push(table.to_pointer());
        let entries = self.entries(table);
        self.open.pop();
        braced(&entries, WIDTH.saturating_sub(2 * self.open.len()), table.raw_len() > 0)
    }

    fn entries(&mut self, table: &Table) -> Vec<String> {
        let mut pairs = Vec::from_iter(table.pairs::<Value, Value>().flatten().take(MAX_KEYS_READ));
        pairs.sort_by(|(a, _), (b, _)| key_order(a, b));
        let mut entries = Vec::new();
        for (position, (key, value)) in (1..=MAX_ENTRIES as i64).zip(&pairs) {
            if self.budget == 0 {
                break;
            }
            let label = match key.as_string().map(|name| name.to_string_lossy()) {
                Some(name) if name.len() < MAX_QUOTED_BYTES && tokens::is_name(&name) => {
                    format!("{name} = ")
                }
                _ if key.as_integer() == Some(position) && position <= table.raw_len() as i64 => {
                    String::new()
                }
                _ => format!("[{}] = ", self.value(key)),
            };
            entries.push(label + &self.value(value));
        }
        let known = pairs.len().max(table.raw_len());
        if known > entries.len() {
            let is_counted = pairs.len() < MAX_KEYS_READ || table.raw_len() >= MAX_KEYS_READ;
            entries.push(if is_counted {
                more(known - entries.len())
            } else {
                "… many more".into()
            });
        }
        entries
    }
}

/// The list part first, then names in the alphabet's order.
fn key_order(a: &Value, b: &Value) -> Ordering {
    let rank = |key: &Value| match key {
        Value::Integer(position @ 1..) => (0, *position),
        Value::String(_) => (1, 0),
        _ => (2, key.as_integer().unwrap_or_default()),
    };
    let name = |key: &Value| key.as_string().cloned();
    rank(a).cmp(&rank(b)).then_with(|| name(a).cmp(&name(b)))
}

/// The entries on one line if they fit. Otherwise a list's short items fill lines, and other
/// entries get one each.
fn braced(entries: &[String], width: usize, is_list: bool) -> String {
    let joined = entries.join(", ");
    if entries.is_empty() {
        return "{}".into();
    }
    if joined.len() + 4 <= width && !joined.contains('\n') {
        return format!("{{ {joined} }}");
    }
    let fills = is_list && entries.iter().all(|entry| entry.len() < 24 && !entry.contains('\n'));
    let mut lines: Vec<String> = Vec::new();
    for entry in entries {
        match lines.last_mut() {
            Some(line) if fills && line.len() + entry.len() + 5 <= width => {
                *line += &format!(", {entry}")
            }
            _ => lines.push(entry.clone()),
        }
    }
    format!("{{\n{}\n}}", textwrap::indent(&lines.join(",\n"), "  "))
}

fn unshown(cause: impl std::fmt::Display) -> String {
    format!("<cannot be shown: {cause}>")
}

/// A string as `print` would write it, or `None` if that could upset a terminal.
fn plain(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?;
    let (start, rest) = text.split_at(text.floor_char_boundary(MAX_PLAIN_BYTES));
    let cut = if rest.is_empty() { String::new() } else { format!("{} bytes", more(rest.len())) };
    let is_harmless = |c: char| !c.is_control() || matches!(c, '\n' | '\t');
    start.chars().all(is_harmless).then(|| format!("{start}{cut}"))
}

/// The bytes as a Lua string literal.
fn quoted(bytes: &[u8]) -> String {
    let (start, rest) = bytes.split_at(bytes.len().min(MAX_QUOTED_BYTES));
    let mut text = String::from('"');
    for chunk in start.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(character.escape_default()),
                _ if character.is_control() => text.extend(character.escape_unicode()),
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text + &if rest.is_empty() { "\"".into() } else { format!("\"{} bytes", more(rest.len())) }
}

/// A buffer that was freed or lost says so itself.
fn with_first_elements(buffer: &Buffer) -> String {
    let mut elements = Vec::new();
    let first = buffer.slice(0, Some(buffer.count().min(MAX_ELEMENTS)));
    let outcome = first.and_then(|first| {
        first.read(|number| {
            elements.push(match number {
                Number::Float(value) => units::short_float(value),
                Number::Int(value) => value.to_string(),
            });
            Ok(())
        })
    });
    elements.extend((buffer.count() > MAX_ELEMENTS).then(|| "…".into()));
    match outcome {
        Ok(()) => format!("{buffer} {}", braced(&elements, usize::MAX, true)),
        Err(_) => buffer.to_string(),
    }
}

fn with_properties(device: &Device) -> String {
    let it = device.properties();
    let memory = HumanBytes(it.total_memory);
    match device.id().is_gpu() {
        true => format!(
            "Device({device}, {}, sm_{}{}, {} SMs, {memory})",
            it.name, it.major, it.minor, it.multi_processor_count
        ),
        false => format!("Device({device}, {}, {memory})", it.name),
    }
}

/// This waits for the compiler, so that a mistake in the source shows at once.
fn with_signature(kernel: &Kernel) -> String {
    let compiled = match device::current().and_then(|device| kernel.compiled_for(&device)) {
        Ok(compiled) => compiled,
        Err(error) => return format!("{kernel}, which is not compiled: {error}"),
    };
    let resources = compiled.resources.map_or_else(String::new, |it| {
        format!(
            ": {} registers, {} B of shared memory, {} B spilled",
            it.registers, it.static_shared_bytes, it.spill_store_bytes
        )
    });
    let (name, arch) = (&compiled.name, &compiled.arch);
    format!("{kernel}\n  {name}({})\n  compiled for {arch}{resources}", compiled.signature())
}

fn process(process: &AnyUserData) -> Result<String> {
    let state = match process.call_method::<Option<Table>>("wait", 0)? {
        Some(exit) => format!("ended with code {}", exit.get::<i64>("code")?),
        None => "running".into(),
    };
    Ok(format!("Process({}, {state})", process.call_method::<i64>("pid", ())?))
}
