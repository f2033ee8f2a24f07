//! The real error is shown, and a job that hangs says where.

use crate::support::background::launch;
use crate::support::{Run, Scratch};

fn python(flags: &str, program: &str) -> Run {
    let scratch = Scratch::new();
    scratch.write(
        "fit.py",
        format!("import atexit, os, sys, time\nrank = int(os.environ['RANK'])\n{program}"),
    );
    scratch.write("site/sitecustomize.py", "print('my own site')");
    Run::of(launch(&scratch, flags, "exec python3 fit.py").env("PYTHONPATH", "site"))
}

#[test]
fn the_rank_that_raised_first_is_blamed_at_each_restart_whatever_the_filter() {
    let program = "link = 'closed' + os.environ['TORCHELASTIC_RESTART_COUNT']
if rank == 1:
    atexit.register(time.sleep, 300)
    atexit.register(open, link, 'w')
    raise ValueError('bad labels')
while not os.path.exists(link):
    time.sleep(0.01)
time.sleep(0.2)
raise RuntimeError('all alone')";
    let run = python("-n 2 --restarts 1 --local-ranks-filter 0", program).exits(1);
    assert_eq!(run.stderr.matches("    ValueError: bad labels").count(), 2, "{}", run.stderr);
    run.warns("failed first").warns("Then rank 0").warns("restart 1 of 1 in 250ms");
}

#[test]
fn a_rank_that_lost_its_peer_or_handled_an_error_is_not_blamed() {
    let victim = "import signal
signal.signal(signal.SIGTERM, lambda *_: os.kill(os.getpid(), 9))
open(f'up{rank}', 'w')
while not os.path.exists(f'up{1 - rank}'):
    time.sleep(0.01)
time.sleep(300) if rank else sys.exit('Connection closed by peer')";
    python("-n 2", victim).exits(137).warns("failed: rank 1");
    let handled = "if rank == 0:
    print('Traceback (most recent call last): no matter', file=sys.stderr)
    time.sleep(1.5)
    print('going on')
    open('went-on', 'w')
    time.sleep(300)
while not os.path.exists('went-on'):
    time.sleep(0.01)
sys.exit(5)";
    python("-n 2", handled).exits(5).warns("failed: rank 1");
}

#[test]
fn the_error_file_stands_in_for_stderr() {
    let program = "import json
json.dump({'message': {'extraInfo': {'py_callstack': 'KeyError: 3'}}}, open(os.environ['TORCHELASTIC_ERROR_FILE'], 'w'))
sys.exit(2)";
    python("", program).exits(2).warns("    KeyError: 3");
}

#[test]
fn a_stall_is_restarted_and_shows_each_rank_and_its_stack() {
    let program = "def all_reduce(): time.sleep(300)
print('step 7')
if rank == 1 and os.environ['TORCHELASTIC_RESTART_COUNT'] == '0': all_reduce()";
    let run =
        python("-n 2 --stall-timeout 3s --restarts 1", program).succeeds().prints("my own site");
    let run =
        run.warns("it stalled").warns(") had exited; its last line, ").warns(") was sleeping; ");
    run.warns(" s before: step 7").warns("Python's stacks in rank 1:").warns("in all_reduce");
}

#[test]
fn reports_count_as_signs_of_life_and_a_timeout_names_the_rank() {
    let scratch = Scratch::new();
    let script = "for i in $(seq 15); do echo {} >>$MOONWARP_REPORT; sleep 0.2; done";
    Run::of(&mut launch(&scratch, "--stall-timeout 2s", script)).succeeds();
    let run = Run::of(&mut launch(&scratch, "-n 2 --timeout 0.5", "[ $RANK = 0 ] || sleep 300"));
    run.exits(124).warns("rank 1 (pid").warns("it had printed nothing");
}

#[test]
fn a_slow_reader_is_no_stall() {
    let script =
        r#"{ "$0" launch --stall-timeout 1s seq 200000; echo $? >&2; } | (sleep 2; tail -1)"#;
    let run = Run::of(std::process::Command::new("sh").args([
        "-c",
        script,
        env!("CARGO_BIN_EXE_moonwarp"),
    ]));
    assert_eq!((&*run.stdout, &*run.stderr), ("[0] 200000\n", "0\n"));
}
