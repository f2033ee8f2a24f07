//! A trainer gets its signal, and its time to save.

use nix::sys::signal::Signal;

use crate::support::background::{Background, launch};
use crate::support::{Run, Scratch};

/// It saves slowly, and needs its helper and its output for that.
const TRAINER: &str = "import signal, subprocess, sys, time
helper, heard = subprocess.Popen(['sleep', '300']), []
for each in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGUSR1):
    if signal.getsignal(each) != signal.SIG_IGN:
        signal.signal(each, lambda number, _: heard.append(signal.Signals(number).name))
print('up')
while not heard:
    time.sleep(0.01)
time.sleep(0.3)
print('saved', heard, helper.poll())
open('saved', 'w').write(f'{heard} {helper.poll()}')
helper.kill()";

#[test]
fn each_signal_reaches_the_trainer_once_behind_any_wrapper_and_spares_its_helpers() {
    let forwards = "trap 'kill $!' TERM; trap 'kill -USR1 $!' USR1; python3 fit.py & wait; wait";
    for (wrapper, signals) in [
        ("exec python3 fit.py", &[Signal::SIGINT, Signal::SIGTERM, Signal::SIGQUIT][..]),
        ("python3 fit.py | cat; true", &[Signal::SIGINT, Signal::SIGTERM, Signal::SIGUSR1]),
        ("trap true EXIT; sh -c 'python3 fit.py; true'", &[Signal::SIGUSR1]),
        ("trap true TERM; python3 fit.py; true", &[Signal::SIGTERM]),
        (forwards, &[Signal::SIGTERM, Signal::SIGUSR1]),
    ] {
        for &signal in signals {
            let scratch = Scratch::new();
            scratch.write("fit.py", TRAINER);
            scratch.write("job.sh", wrapper);
            let host = Background::start(
                &scratch,
                &mut scratch.command(["launch", "--grace", "1h", "bash", "job.sh"]),
            );
            host.shows("up").signal(signal);
            host.finish().exits(if signal == Signal::SIGUSR1 { 0 } else { 128 + signal as i32 });
            assert_eq!(scratch.read("saved"), format!("['{signal}'] None"), "{wrapper}");
        }
    }
}

#[test]
fn ctrl_c_reaches_a_trainer_that_python_has_spawned_and_joins() {
    for parent in ["child.join()", "time.sleep(300)"] {
        let scratch = Scratch::new();
        scratch.write("fit.py", TRAINER);
        let program = format!(
            "import multiprocessing, runpy, time
child = multiprocessing.get_context('fork').Process(target=runpy.run_path, args=['fit.py'])
child.start()
{parent}"
        );
        scratch.write("spawn.py", program);
        let host = Background::start(
            &scratch,
            &mut scratch.command(["launch", "--grace", "1h", "spawn.py"]),
        );
        host.shows("up").signal(Signal::SIGINT);
        host.finish().exits(130).prints("saved ['SIGINT'] None");
    }
}

#[test]
fn a_signal_to_handle_stops_the_job() {
    let scratch = Scratch::new();
    scratch.write("fit.py", TRAINER);
    let host =
        Background::launch(&scratch, "--signals-to-handle SIGTERM,SIGUSR1", "exec python3 fit.py");
    host.shows("up").signal(Signal::SIGUSR1);
    host.finish().exits(138).prints("saved ['SIGUSR1'] None");
}

#[test]
fn every_kill_is_reported() {
    let scratch = Scratch::new();
    let run = |flags, script| Run::of(&mut launch(&scratch, flags, script));
    let stubborn =
        Background::launch(&scratch, "--grace 0.1", "trap '' TERM; echo up; exec sleep 300");
    stubborn.shows("up").signal(Signal::SIGTERM);
    stubborn.finish().exits(143).warns("killed rank 0 (pid").warns("grace period");
    run("--grace 0.2", "sleep 300 &").succeeds().warns("the workers left running: sleep (pid");
    assert_eq!(run("", "(sleep 0.1; touch copied) &").succeeds().stderr, "");
    assert!(scratch.path("copied").exists());
    run("", "kill -9 $$").exits(137).warns("moonwarp did not send").warns("memory");
}

#[test]
fn the_workers_folder_goes_even_if_the_host_is_killed() {
    let scratch = Scratch::new();
    let host =
        Background::launch(&scratch, "", "dirname $MOONWARP_REPORT >folder; echo up; sleep 300");
    host.shows("up");
    let folder = std::path::PathBuf::from(scratch.read("folder").trim());
    assert!(folder.exists());
    host.signal(Signal::SIGKILL);
    crate::support::eventually("the folder is gone", || !folder.exists());
}
