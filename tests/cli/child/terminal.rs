//! Children and the terminal: who reads it, and who gets its Ctrl-C.

use crate::support::Scratch;
use crate::support::pty::Terminal;

#[test]
fn a_debuggers_prompt_appears_and_can_be_answered() {
    let worker = "[ $RANK = 1 ] || { printf '(Pdb) '; read line; echo; echo got $line; }";
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&scratch, &["launch", "-n", "2", "sh", "-c", worker]);
    terminal.shows("[0] (Pdb) ").types("next\n").shows("[0] got next").exits(0);
}

#[test]
fn ctrl_c_reaches_workers_as_sigterm() {
    let worker = "trap 'echo got TERM; exit' TERM; trap 'exit' INT; echo up; sleep 300 & wait";
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&scratch, &["launch", "sh", "-c", worker]);
    terminal.shows("up").types("\x03").shows("got TERM").exits(130);
}

#[test]
fn a_shell_command_has_the_terminal() {
    let code = "os.execute 'echo name?; read name </dev/tty; echo hello $name'";
    let scratch = Scratch::new();
    Terminal::start(&scratch, &["-e", code])
        .shows("name?")
        .types("you\n")
        .shows("hello you")
        .exits(0);
}
