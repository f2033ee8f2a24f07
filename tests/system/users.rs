//! What an ordinary user can and cannot do. Root runs the binary as another user.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};

use crate::support::{Run, Scratch};

const NOBODY: u32 = 65534;

/// A copy of the binary, since the checkout may be closed to other users.
pub fn as_nobody(scratch: &Scratch, args: &[&str]) -> Command {
    std::fs::set_permissions(scratch.path(""), Permissions::from_mode(0o777)).unwrap();
    let mut install = Command::new("install");
    Run::of(install.arg(env!("CARGO_BIN_EXE_moonwarp")).arg(scratch.path(""))).succeeds();
    let mut command = Command::new(scratch.path("moonwarp"));
    command.args(args).current_dir(scratch.path("")).uid(NOBODY).gid(NOBODY);
    command.env("MOONWARP_DEVICE_DIR", scratch.path("dev")).env("PATH", "/usr/bin:/bin");
    command
}

fn holder(scratch: &Scratch, user: u32) -> Child {
    let file = File::open(scratch.write("dev/nvidia0", "")).unwrap();
    Command::new("sleep").arg("300").stdin(file).uid(user).gid(user).spawn().unwrap()
}

fn assert_untouched(mut child: Child) {
    assert!(child.try_wait().unwrap().is_none());
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
#[ignore = "needs root: run tests/run-system"]
fn the_keeper_needs_no_privilege() {
    let scratch = Scratch::new();
    let worker =
        "setsid sh -c 'echo $$ >pid; exec sleep 300' & until [ -s pid ]; do sleep 0.01; done";
    Run::of(&mut as_nobody(&scratch, &["launch", "sh", "-c", worker])).succeeds();
    assert!(!Path::new("/proc").join(scratch.read("pid").trim()).exists());
}

#[test]
#[ignore = "needs root: run tests/run-system"]
fn a_denied_process_does_not_spare_the_rest() {
    let scratch = Scratch::new();
    let (roots, mut own) = (holder(&scratch, 0), holder(&scratch, NOBODY));
    let code = format!("print(proc.terminate_processes {{ {}, {} }})", roots.id(), own.id());
    Run::of(&mut as_nobody(&scratch, &["-e", &code])).succeeds().prints("false");
    assert_eq!(own.wait().unwrap().signal(), Some(9));
    assert_untouched(roots);
}

#[test]
#[ignore = "needs root: run tests/run-system"]
fn even_root_ends_only_its_own_holders() {
    let scratch = Scratch::new();
    let (mut own, others) = (holder(&scratch, 0), holder(&scratch, NOBODY));
    let mut cleanup = scratch.command(["cleanup", "--kill", "--yes"]);
    let run = Run::of(cleanup.env("MOONWARP_DEVICE_DIR", scratch.path("dev")));
    run.succeeds().prints(&others.id().to_string());
    assert_eq!(own.wait().unwrap().signal(), Some(15));
    assert_untouched(others);
}
