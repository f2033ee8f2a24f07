//! `help(x)`: finding the entry of the manual that a live value or a name stands for.

#[cfg(test)]
mod generated;
pub mod manual;
pub mod page;

use mlua::{Function, Lua, LuaString, MultiValue, Table, Value, ffi};

use self::manual::{Entry, Form};
use super::error_text::EMBEDDED;
use crate::model::suggest;

const STANDARD_MANUAL: &str = "https://www.lua.org/manual/5.5/manual.html";
/// Longer text is no name, and is taken as any other value is.
const LONGEST_NAME: usize = 200;

/// Adds `help` to the globals and to the table of modules.
pub fn install(lua: &Lua, moonwarp: &Table) -> mlua::Result<()> {
    let help = lua.create_function(|lua, topics: MultiValue| {
        Ok(topics.front().map_or_else(page::overview, |topic| text(lua, topic)))
    })?;
    lua.globals().set("help", &help)?;
    moonwarp.set("help", help)?;
    let class_method = lua.create_function(class_method)?;
    moonwarp.get::<Table>("bench")?.for_each(|_: Value, member: Value| {
        let metatable = member.as_table().and_then(Table::metatable);
        metatable.map_or(Ok(()), |metatable| metatable.set("__index", &class_method))
    })
}

/// Makes `bench.State.exec` a function that calls that method, so that `help` can be asked for it.
fn class_method(lua: &Lua, (class, key): (Table, LuaString)) -> mlua::Result<Option<Function>> {
    let entry = entry_of(lua, &Value::Table(class.clone()));
    if !entry.is_some_and(|class| class.members().any(|method| key == method.path().1)) {
        return Ok(None);
    }
    let forward = "local key = ... return function(self, ...) return self[key](self, ...) end";
    let method: Function = lua.load(forward).set_name(EMBEDDED).call(&key)?;
    class.raw_set(key, &method).map(|()| Some(method))
}

fn text(lua: &Lua, topic: &Value) -> String {
    if let Some(name) = topic.as_string().filter(|text| text.as_bytes().len() <= LONGEST_NAME) {
        return text_for_name(lua, name.to_string_lossy().trim());
    }
    if *topic == at_path(lua, "moonwarp") {
        return page::overview();
    }
    if let Some(entry) = entry_of(lua, topic) {
        return page::of(entry);
    }
    match (standard_name(lua, topic), topic.as_function().and_then(definition_place)) {
        (Some(name), _) => format!("{name} is part of Lua: see {STANDARD_MANUAL}#pdf-{name}"),
        (_, Some(place)) => format!("There is no help on this function, which is from {place}."),
        _ => format!("There is no help on this {} value; try help().", topic.type_name()),
    }
}

fn text_for_name(lua: &Lua, name: &str) -> String {
    let name = name.strip_prefix("moonwarp.").unwrap_or(name);
    let member = || {
        let (owner, key) = name.rsplit_once(['.', ':'])?;
        let owner = manual::find(owner)?;
        let field_owner = owner.fields().any(|field| field.name == key).then_some(owner);
        owner.members().find(|member| member.path().1 == key).or(field_owner)
    };
    if let Some(entry) = manual::find(name).or_else(member) {
        return page::of(entry);
    }
    if let value @ (Value::Table(_) | Value::Function(_)) = at_path(lua, name) {
        return text(lua, &value);
    }
    let all = || manual::entries().iter();
    let namesakes = all().filter(|entry| entry.path().1 == name);
    let pages =
        Vec::from_iter(namesakes.filter_map(|entry| manual::find(entry.name)).map(page::of));
    match suggest::nearest(name, all().map(|entry| entry.name)) {
        _ if !pages.is_empty() => pages.join("\n\n"),
        Some(other) => format!("There is no help on '{name}'; did you mean '{other}'?"),
        None => format!("There is no help on '{name}'; try help()."),
    }
}

/// The entry that describes `value`. Finding it runs none of the user's code.
pub fn entry_of(lua: &Lua, value: &Value) -> Option<&'static Entry> {
    let is_live = |entry: &&Entry| match entry.form {
        Form::Class | Form::Alias => false,
        _ if entry.name.contains(':') => value.is_function() && is_method(lua, entry, value),
        _ => at_path(lua, entry.name) == *value,
    };
    match value {
        Value::Error(_) => manual::find("Error"),
        Value::UserData(object) => manual::find(&object.type_name().ok()?.to_string_lossy()),
        Value::Function(_) | Value::Table(_) | Value::LightUserData(_) => {
            let live = manual::entries().iter().find(is_live).and_then(|it| manual::find(it.name));
            live.or_else(|| class_by_keys(value.as_table()?))
        }
        _ => None,
    }
}

/// The value of a dotted name, from among the loaded modules, which a script is unlikely to shadow.
fn at_path(lua: &Lua, path: &str) -> Value {
    let step = |value: Value, key: &str| {
        value.as_table().and_then(|table| table.raw_get(key).ok()).unwrap_or_default()
    };
    let loaded: Value = lua.named_registry_value("_LOADED").unwrap_or_default();
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    let roots = [
        step(step(loaded.clone(), "moonwarp"), first),
        step(loaded.clone(), &format!("moonwarp.{first}")),
        step(loaded, first),
        step(Value::Table(lua.globals()), first),
    ];
    let root = roots.into_iter().find(|root| !root.is_nil()).unwrap_or_default();
    rest.split('.').filter(|key| !key.is_empty()).fold(root, step)
}

fn is_method(lua: &Lua, method: &Entry, function: &Value) -> bool {
    let (class, key) = method.path();
    let of_object = || match metatable_named(lua, class)?.raw_get("__index").ok()? {
        Value::Table(methods) => methods.raw_get::<Value>(key).ok(),
        Value::Function(index) => index.call((Value::Nil, key)).ok(),
        _ => None,
    };
    let class_tables = manual::find(class).into_iter().flat_map(Entry::synonyms);
    (class_tables.map(|table| at_path(lua, &format!("{table}.{key}"))).chain(of_object()))
        .any(|live| live == *function)
}

/// mlua keeps the metatable of each type that it has made an object of in Lua's registry.
fn metatable_named(lua: &Lua, class: &str) -> Option<Table> {
    // SAFETY: this only pushes the registry, for which there is room.
    let registry: Table = unsafe {
        lua.exec_raw((), |state| ffi::lua_pushvalue(state, ffi::LUA_REGISTRYINDEX)).ok()?
    };
    let mut tables =
        registry.pairs::<Value, Value>().filter_map(|pair| pair.ok()?.1.as_table().cloned());
    tables.find(|table| table.raw_get::<LuaString>("__name").is_ok_and(|name| name == class))
}

/// Results are plain tables, so one is known by having a class's fields and no others.
pub fn class_by_keys(table: &Table) -> Option<&'static Entry> {
    manual::entries().iter().filter(|entry| entry.form == Form::Class).find(|class| {
        let required = Vec::from_iter(class.slots.iter().filter(|field| !field.is_optional));
        let has = |key| table.raw_get::<Value>(key).is_ok_and(|value| !value.is_nil());
        let is_field = |key: &LuaString| class.fields().any(|field| key == field.name);
        required.len() > 1
            && required.iter().all(|field| has(field.name))
            && table.pairs::<LuaString, Value>().all(|pair| pair.is_ok_and(|it| is_field(&it.0)))
    })
}

/// The value's name in Lua's own library, such as `print`, `string` or `string.format`.
pub fn standard_name(lua: &Lua, value: &Value) -> Option<String> {
    let is_users = value.as_function().and_then(definition_place).is_some();
    let libraries =
        ["coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8", "_G"];
    libraries.into_iter().filter(|_| !is_users).find_map(|name| {
        let library = at_path(lua, name);
        if library == *value {
            return Some(name.into());
        }
        let mut members = library.as_table()?.pairs::<Value, Value>().flatten();
        let (key, _) = members.find(|(_, member)| member == value)?;
        let key = key.as_string()?.to_string_lossy();
        Some(if name == "_G" { key } else { format!("{name}.{key}") })
    })
}

/// `file:line`, for a function that the user wrote.
pub fn definition_place(function: &Function) -> Option<String> {
    let info = function.info();
    let is_users = info.what != "C" && info.source.as_deref() != Some(EMBEDDED);
    is_users.then(|| Some(format!("{}:{}", info.short_src?, info.line_defined?)))?
}
