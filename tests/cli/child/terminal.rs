//! Children and the terminal: who reads it, and who gets its Ctrl-C.

use crate::support::Scratch;
use crate::support::pty::Terminal;

#[test]
fn a_debuggers_prompt_appears_and_can_be_answered_on_any_rank() {
    let worker = "[ $RANK = 0 ] || { printf '(Pdb) '; read line; echo; echo got $line; }";
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&scratch, &["launch", "-n", "2", "sh", "-c", worker]);
    terminal.shows("[1] (Pdb) ").types("next\n").shows("[1] got next").exits(0);
}

#[test]
fn a_single_worker_has_a_terminal_and_its_log_and_leaves_the_terminal_sane() {
    let worker = "[ -t 1 ] && [ -t 2 ] && echo size $(stty size <&2); stty raw -echo; kill -9 $$";
    let scratch = Scratch::new();
    let args = ["launch", "--log-dir", "logs", "sh", "-c", worker];
    Terminal::start(&scratch, &args).shows("size 50 200").exits(137);
    assert_eq!(scratch.read("logs/sh/attempt0/rank0.out"), "size 50 200\n");
}

#[test]
fn ctrl_c_reaches_workers_as_sigint() {
    let worker = "trap 'exit' TERM; trap 'echo got INT; exit' INT; echo up; sleep 300 & wait";
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&scratch, &["launch", "sh", "-c", worker]);
    terminal.shows("up").types("\x03").shows("got INT").exits(130);
}

#[test]
fn ctrl_c_at_the_prompt_keeps_the_finished_rows_and_ends_a_loop_of_plans() {
    let scratch = Scratch::new();
    scratch.write("run.sh", "[ $MOONWARP_AXIS_n = 1 ] || { echo running; sleep 300; }");
    let input = "for _ = 1, 9 do ok, runs = proc.launch { { command = { 'sh', 'run.sh' }, axes = { n = { 1, 2, 3 } } } } end\n";
    Terminal::start(&scratch, &[])
        .shows("> ")
        .types(input)
        .shows("running")
        .types("\x03")
        .shows("1 ok, 1 stopped, 1 planned")
        .shows("> ")
        .types("print(runs[1].status .. '/' .. runs[2].status)\n")
        .shows("ok/stopped")
        .types("exit\n")
        .exits(0);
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
