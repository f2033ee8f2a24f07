//! The Lua expressions of a spec. They run in a state of their own, with no library but `math`.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use mlua::{
    FromLua, Function, HookTriggers, IntoLua, Lua, LuaOptions, MetaMethod, MultiValue, StdLib,
    Table, UserData, UserDataMethods, VmState,
};
use regex::Regex;

use super::convert::{Count, expected, to_lua};
use super::exact::{self, INFIX, Infix};
use super::tokens::KEYWORDS;
use crate::device::{self, DeviceKind};
use crate::model::element::{ElementType, Number};
use crate::model::{Error, Result, suggest};
use crate::os::interrupt;

const BUILT_IN: [&str; 4] = ["device", "cdiv", "sizeof", "math"];
const MAX_LENGTH: usize = 10_000;
const MAX_BYTES: usize = 4 << 20;
const MAX_STEPS: u32 = 1_000_000;
const STEPS_PER_CHECK: u32 = 1000;
/// One step can copy a long string, so the count alone does not bound the time.
const MAX_TIME: Duration = Duration::from_secs(5);

const AS_A_LIST: &str = "several sizes go in a list, as in [\"N\", 16]";

/// What other languages write, and what Lua does.
const SPELLINGS: [(&str, &str); 5] =
    [("&&", "and"), ("||", "or"), ("**", "^"), ("?", "condition and a or b"), (" = ", "==")];

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Bool(bool),
    Number(Number),
    Text(Arc<str>),
    Buffer(BufferName),
}

/// Stands for one of a state's buffers, or for a slice of one. In Lua, `#` gives its count.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BufferName {
    pub position: usize,
    pub count: u64,
    /// Where it starts, if it is a slice.
    pub offset: Option<u64>,
}

impl BufferName {
    /// Its position, where a slice will not do.
    pub fn whole(self) -> Result<usize> {
        match self.offset {
            None => Ok(self.position),
            Some(_) => bail!(Value, "a slice can only be an argument; name a whole buffer here"),
        }
    }

    pub fn among(self, buffers: &[device::Buffer]) -> Result<device::Buffer> {
        let whole = &buffers[self.position];
        self.offset.map_or(Ok(whole.clone()), |offset| whole.slice(offset, Some(self.count)))
    }

    fn slice(self, offset: u64, count: Option<u64>) -> Result<Self> {
        let count = device::Buffer::check_slice(self.count, offset, count)?;
        Ok(Self { count, offset: Some(self.offset.unwrap_or(0) + offset), ..self })
    }
}

pub struct Expression {
    /// Takes the value of each name.
    function: Function,
    names: Vec<Name>,
}

enum Name {
    Variable(String),
    BuiltIn(mlua::Value),
}

thread_local! {
    static SANDBOX: Lua = sandbox().expect("only a lack of memory stops Lua from starting");
    /// The running expression's steps, and when they were first counted.
    static SPENT: Cell<Option<(u32, Instant)>> = const { Cell::new(None) };
}

impl Expression {
    /// Refuses any name that is neither built in nor a variable, even in a branch that is not taken.
    pub fn compile(text: &str, variables: &[&str]) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            bail!(Value, "an expression has at most {MAX_LENGTH} bytes; write a Lua script");
        }
        let lua = SANDBOX.with(Lua::clone);
        let (mut locals, mut names) =
            (String::new(), vec![Name::BuiltIn(Infix::default().into_lua(&lua)?)]);
        loop {
            // After one `global` declaration, Lua's compiler reports each name that has none.
            let load = |text: &str| {
                let head = format!("global <const> _NONE; local {INFIX}{locals} = ...");
                let chunk = lua.load(format!("{head}; return {text}")).set_name("=");
                chunk.set_environment(lua.create_table()?).into_function()
            };
            let message = match load(text) {
                Ok(_) => {
                    return Ok(Self {
                        function: load(&exact::rewrite(text)?).map_err(plain)?,
                        names,
                    });
                }
                Err(error) => plain(error).message,
            };
            let name = message.strip_prefix("variable '").and_then(|m| m.split_once("' not decl"));
            let Some((name, _)) = name else { return Err(malformed(text, &message, variables)) };
            names.push(match variables.contains(&name) {
                true => Name::Variable(name.into()),
                false => Name::BuiltIn(built_in(&lua, name, text, variables)?),
            });
            locals += &format!(", {name}");
        }
    }

    pub fn evaluate(&self, variable: impl Fn(&str) -> Result<Value>) -> Result<Value> {
        let lua = SANDBOX.with(Lua::clone);
        let arguments = self.names.iter().map(|name| match name {
            Name::Variable(name) => Ok(variable(name)?.into_lua(&lua)?),
            Name::BuiltIn(value) => Ok(value.clone()),
        });
        let arguments = arguments.collect::<Result<MultiValue>>()?;
        SPENT.set(None);
        lua.set_memory_limit(lua.used_memory() + MAX_BYTES)?;
        let results = self.function.call::<MultiValue>(arguments);
        lua.set_memory_limit(0)?;
        match <[_; 1]>::try_from(results.map_err(plain)?.into_vec()) {
            Ok([result]) => Ok(lua.unpack(result)?),
            Err(all) => bail!(Value, "expected one value, and got {}; {AS_A_LIST}", all.len()),
        }
    }
}

fn sandbox() -> mlua::Result<Lua> {
    let lua = Lua::new_with(StdLib::MATH, LuaOptions::default())?;
    let (globals, math) = (lua.globals(), lua.globals().get::<Table>("math")?);
    // A state is worked out more than once, and must come out the same.
    ["random", "randomseed"].into_iter().try_for_each(|name| math.raw_remove(name))?;
    let cdiv = |lua: &Lua, (a, b): (mlua::Value, mlua::Value)| {
        exact::to_lua(lua, super::gpu::cdiv(count(&a)?, count(&b)?)?)
    };
    globals.set("cdiv", lua.create_function(cdiv)?)?;
    globals.set("sizeof", lua.create_function(|_, element: ElementType| Ok(element.size()))?)?;
    let triggers = HookTriggers::new().every_nth_instruction(STEPS_PER_CHECK);
    lua.set_hook(triggers, |_, _| Ok(count_steps().map(|()| VmState::Continue)?))?;
    Ok(lua)
}

fn count(value: &mlua::Value) -> mlua::Result<u64> {
    Ok(Count::of(exact::operand(value)?)?.0)
}

fn count_steps() -> Result<()> {
    let (steps, start) = SPENT.get().unwrap_or_else(|| (0, Instant::now()));
    if steps >= MAX_STEPS || start.elapsed() > MAX_TIME {
        bail!(Value, "the expression was stopped after {steps} steps; does it loop for ever?");
    }
    SPENT.set(Some((steps + STEPS_PER_CHECK, start)));
    interrupt::check()
}

fn built_in(lua: &Lua, name: &str, text: &str, variables: &[&str]) -> Result<mlua::Value> {
    static FIELD_OR_STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*"|(\w+)\s*\.\s*(\w+)"#).unwrap());
    let library = match name {
        "device" => Library::Device,
        "math" => Library::Math,
        _ if BUILT_IN.contains(&name) => return Ok(lua.globals().get(name)?),
        _ if Library::Math.table(lua)?.contains_key(name)? => {
            bail!(Value, "unknown name '{name}'; did you mean 'math.{name}'?")
        }
        "dim3" => bail!(Value, "unknown name 'dim3'; {AS_A_LIST}"),
        _ if name == "float" || name.parse::<ElementType>().is_ok() => {
            bail!(Value, "unknown name '{name}'; a type goes in quotes, as in sizeof('f32')")
        }
        _ => return Err(suggest::unknown("name", name, variables.iter().copied().chain(BUILT_IN))),
    };
    for found in FIELD_OR_STRING.captures_iter(text) {
        if found.get(1).is_some_and(|owner| owner.as_str() == name) {
            field(&library.sample(lua)?, &found[2])?;
        }
    }
    Ok(library.into_lua(lua)?)
}

/// A table that cannot be changed, and whose missing fields are errors.
#[derive(Clone, Copy)]
enum Library {
    Device,
    Math,
}

impl Library {
    fn table(self, lua: &Lua) -> Result<Table> {
        Ok(match self {
            Self::Device => lua.unpack(to_lua(lua, device::current()?.properties())?)?,
            Self::Math => lua.globals().get("math")?,
        })
    }

    /// A table with the same keys, made without waking the driver.
    fn sample(self, lua: &Lua) -> Result<Table> {
        let Self::Device = self else { return self.table(lua) };
        Ok(lua.unpack(to_lua(lua, device::by_index(DeviceKind::Cpu, 0)?.properties())?)?)
    }
}

impl UserData for Library {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::Index, |lua, library, key: String| {
            let field = field(&library.table(lua)?, &key)?;
            if let Self::Math = library { exact::of_math(lua, &key, field) } else { Ok(field) }
        });
    }
}

fn field(table: &Table, key: &str) -> Result<mlua::Value> {
    if let Some(value) = table.raw_get(key)? {
        return Ok(value);
    }
    let keys = table.pairs::<String, mlua::Value>().filter_map(|pair| Some(pair.ok()?.0));
    let mut keys: Vec<_> = keys.collect();
    keys.sort();
    Err(suggest::unknown("field", key, keys.iter().map(String::as_str)))
}

/// The error without its place, which is in the code that was wrapped around the expression.
fn plain(error: mlua::Error) -> Error {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^:\d+: |\blocal ").unwrap());
    let mut causes = std::iter::successors(Some(&error), |error| error.parent());
    if causes.any(|cause| matches!(cause, mlua::Error::MemoryError(_))) {
        return error!(Value, "the expression was stopped at {} MiB of memory", MAX_BYTES >> 20);
    }
    let error = Error::from(error);
    Error { message: PLACE.replace_all(&error.message, "").into(), location: None, ..error }
}

fn malformed(text: &str, message: &str, variables: &[&str]) -> Error {
    let is_at_fault =
        |word: &&str| variables.contains(word) && message.ends_with(&format!("'{word}'"));
    if let Some(word) = KEYWORDS.into_iter().find(is_at_fault) {
        return error!(Value, "'{word}' is a keyword of Lua; rename it to use it in an expression");
    }
    let advice = (SPELLINGS.iter().find(|(foreign, _)| text.contains(foreign)))
        .map(|(foreign, own)| format!("; for '{}', Lua has '{own}'", foreign.trim()));
    let message = message.replace("near <eof>", "at its end").replace("<eof>", "its end");
    error!(Value, "this is not a Lua expression: {message}{}", advice.unwrap_or_default())
}

impl UserData for BufferName {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::Len, |_, buffer, ()| Ok(buffer.count));
        methods.add_method(
            "slice",
            |_, buffer, (offset, length): (mlua::Value, Option<mlua::Value>)| {
                Ok(buffer.slice(count(&offset)?, length.as_ref().map(count).transpose()?)?)
            },
        );
    }
}

impl IntoLua for Value {
    fn into_lua(self, lua: &Lua) -> mlua::Result<mlua::Value> {
        match self {
            Self::Bool(value) => value.into_lua(lua),
            Self::Number(number) => exact::to_lua(lua, number),
            Self::Text(text) => (*text).into_lua(lua),
            Self::Buffer(buffer) => buffer.into_lua(lua),
        }
    }
}

impl FromLua for Value {
    fn from_lua(value: mlua::Value, _: &Lua) -> mlua::Result<Self> {
        if let Some(number) = exact::number(&value) {
            return Ok(Self::Number(number));
        }
        Ok(match &value {
            mlua::Value::Boolean(value) => Self::Bool(*value),
            mlua::Value::String(text) => Self::Text((*text.to_str()?).into()),
            mlua::Value::UserData(object) if object.is::<BufferName>() => {
                Self::Buffer(*object.borrow()?)
            }
            mlua::Value::UserData(_) => bail!(Type, "name a field, as in device.warp_size"),
            other => return Err(expected("the expression to give a number or text", other)),
        })
    }
}
