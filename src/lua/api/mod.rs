//! The Lua API's annotations: the one source for `help`, for `docs/lua.md` and for editors.

macro_rules! embedded {
    ($($name:literal),+) => {
        &[$(($name, include_str!($name))),+]
    };
}

/// Each LuaLS `---@meta` file's name and text, in the reference's order.
pub const FILES: &[(&str, &str)] = embedded![
    "gpu.lua",
    "bench.lua",
    "options.lua",
    "timer.lua",
    "proc.lua",
    "json.lua",
    "help.lua"
];
