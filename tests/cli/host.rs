//! Running scripts: arguments, errors and Ctrl-C.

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
fn ctrl_c_stops_every_kind_of_loop() {
    for spin in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "coroutine.wrap(function() coroutine.wrap(function() while true do end end)() end)()",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    ] {
        let scratch = Scratch::new();
        let code = format!("io.open('started', 'w'):close() {spin}");
        let child = scratch.command(["-e", &code]).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the script starts", || scratch.path("started").exists());
        kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
        Run::from(child.wait_with_output().unwrap()).exits(130).warns("interrupted");
    }
}
