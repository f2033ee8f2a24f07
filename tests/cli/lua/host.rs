//! Running scripts: arguments, errors and Ctrl-C.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Run, Scratch, eventually};

#[test]
fn a_script_gets_its_arguments_and_its_own_modules() {
    let scratch = Scratch::new();
    scratch.write("é dir/greeting.lua", "return 'hello'");
    scratch.write(
        "é dir/main.lua",
        "\u{feff}#!/usr/bin/env moonwarp\r\nprint(require 'greeting', arg[1], #arg, ...)\r\nerror('late')",
    );
    let run = scratch.run(["é dir/main.lua", "--", "-x", "y z"]);
    run.exits(1).prints("hello\t-x\t2\t-x\ty z").warns("é dir/main.lua:3: late");
}

#[test]
fn a_missing_script_is_bad_input() {
    Scratch::new().run(["nowhere.lua"]).exits(2).warns("cannot read nowhere.lua");
}

#[test]
fn a_misspelt_command_is_named_unless_it_is_a_file() {
    let scratch = Scratch::new();
    scratch.run(["chek", "x.toml"]).exits(2).warns("did you mean 'check'?");
    scratch.write("chek", "print 'a script'");
    scratch.run(["chek"]).succeeds().prints("a script");
}

#[test]
fn a_script_that_does_not_compile_is_explained() {
    let scratch = Scratch::new();
    scratch.script("local\u{a0}x = 1", &[]).exits(1).warns("no-break space");
    scratch.script("print(1 != 2)", &[]).exits(1).warns("Lua has '~='");
    scratch.script(&"(".repeat(1000), &[]).exits(1).warns("script.lua");
    scratch.write("k.cu", "// A kernel.\n__global__ void k() {}");
    scratch.run(["k.cu"]).exits(1).warns("k.cu:1: ").warns("moonwarp init FILE.cu");
}

#[test]
fn a_script_may_hide_lua_s_globals_and_live_in_any_folder() {
    let scratch = Scratch::new();
    let folder = scratch.path("").join(OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("reason.lua"), "return 'not today'").unwrap();
    let script = "package, type = 'cuda', 'f32'
        timer.new():paused(coroutine.wrap(print))
        local reason = require 'reason'
        bench.register(bench.option.is_cpu_only(), function(state) state:skip(reason) end)";
    std::fs::write(folder.join("main.lua"), script).unwrap();
    scratch.run([folder.join("main.lua")]).succeeds().prints("not today");
}

#[test]
fn json_takes_more_strings_than_lua_s_stack_holds() {
    let script = "local list = {} for i = 1, 1100000 do list[i] = 'x' end
        print(#require('moonwarp.json').encode(list))";
    Scratch::new().script(script, &[]).succeeds().prints("4400001");
}

#[test]
fn ctrl_c_stops_every_kind_of_loop() {
    for spin in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "coroutine.wrap(function() coroutine.wrap(function() while true do end end)() end)()",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "local co = coroutine.create(function()
           local _ <close> = setmetatable({}, { __close = function() while true do end end })
           coroutine.yield()
         end)
         coroutine.resume(co) coroutine.close(co)",
    ] {
        let scratch = Scratch::new();
        let forever = "while true do end";
        let code = spin.replace(forever, &format!("io.open('started', 'w'):close() {forever}"));
        let child = scratch.command(["-e", &code]).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the script starts", || scratch.path("started").exists());
        kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
        Run::from(child.wait_with_output().unwrap()).exits(130).warns("interrupted");
    }
}
