//! A dry run: each worker's command as a shell would take it, in an order that the plan allows.

use std::io::Write;

use super::schedule::{Outcome, Schedule};
use crate::child::Program;
use crate::jobs::slurm::quote;
use crate::jobs::worker::environment::{Placement, Run};
use crate::model::Result;
use crate::os::interrupt;
use crate::results::{JobRun, run_name};

pub fn print(mut schedule: Schedule<'_>) -> Result<Outcome> {
    let mut servers = Vec::new();
    loop {
        let mut ending = Vec::new();
        while let Some(run) = schedule.start_next()? {
            interrupt::check()?;
            print_run(&run)?;
            if run.job.ready.is_some() {
                schedule.set_ready(&run, true);
                servers.push(run);
            } else {
                ending.push(run);
            }
        }
        for server in servers
            .extract_if(.., |server| schedule.have_dependents_ended(server.place))
            .collect::<Vec<_>>()
        {
            schedule.set_ready(&server, false);
            ending.push(server);
        }
        if ending.is_empty() {
            schedule.check_not_stuck()?;
            return Ok(schedule.into_outcome());
        }
        for run in ending {
            let row = JobRun::planned(&run.job.name, run.point.clone());
            schedule.finish(run, row)?;
        }
    }
}

fn print_run(run: &Run<'_>) -> Result<()> {
    let name = run_name(&run.job.name, &run.point);
    for worker in
        run.plan_workers(&Placement::assumed(run, |_| false)?, &mut |dir, name| Ok(dir.join(name)))?
    {
        let (rank, line) = (worker.rank, shell_line(&worker.program));
        // A reader that has seen enough is no error.
        let _ = writeln!(std::io::stdout(), "# {name}, rank {rank}\n{line}");
    }
    Ok(())
}

fn shell_line(program: &Program) -> String {
    let mut words = Vec::new();
    if !program.cpus.is_empty() {
        let cpus: Vec<_> = program.cpus.iter().map(ToString::to_string).collect();
        words.push(format!("taskset -c {}", cpus.join(",")));
    }
    words.push("env".into());
    words.extend(program.cwd.iter().map(|cwd| format!("-C {}", quote(cwd))));
    let removed = program.env.iter().filter(|(_, value)| value.is_none());
    words.extend(removed.map(|(name, _)| format!("-u {}", quote(name))));
    for (name, value) in &program.env {
        words.extend(value.iter().map(|value| format!("{}={}", quote(name), quote(value))));
    }
    words.extend(program.argv.iter().map(quote));
    words.join(" ")
}
