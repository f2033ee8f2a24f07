//! `moonwarp cleanup`

use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::time::Duration;

use comfy_table::{Table, presets};

use crate::jobs::DEFAULT_GRACE;
use crate::jobs::holders::{self, Holder};
use crate::model::text::printable;
use crate::model::{Error, Result, exit};
use crate::os::interrupt;

#[derive(clap::Args)]
pub struct Args {
    /// End those that are yours, after asking
    #[arg(long)]
    kill: bool,
    /// Do not ask
    #[arg(short, long, requires = "kill")]
    yes: bool,
    /// The time between SIGTERM and SIGKILL [default: 10s]
    #[arg(long, value_name = "TIME", requires = "kill", value_parser = super::flags::time)]
    grace: Option<Duration>,
}

pub fn main(args: Args) -> Result<u8> {
    let holders = holders::find()?;
    if holders.is_empty() {
        notice!("no process that you can see holds a GPU");
        return Ok(exit::SUCCESS);
    }
    let _ = writeln!(stdout(), "{}", table(&holders).trim_fmt());
    if !args.kill {
        return Ok(exit::SUCCESS);
    }
    let own: Vec<_> = holders.iter().filter(|holder| holder.is_own).collect();
    if own.is_empty() {
        notice!("none of these is yours, so none was ended");
        return Ok(exit::SUCCESS);
    }
    let named = pids(&own);
    if !args.yes && !confirm(&format!("End {named}?"))? {
        notice!("nothing was ended");
        return Ok(exit::FAILURE);
    }
    let left = holders::end(own, args.grace.unwrap_or(DEFAULT_GRACE))?;
    if !left.is_empty() {
        bail!(Io, "SIGKILL did not end {}; the driver may be stuck", pids(&left));
    }
    notice!("ended {named}");
    Ok(exit::SUCCESS)
}

fn table(holders: &[Holder]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["PID", "User", "Memory", "Devices", "Command"]);
    for holder in holders {
        let files = holder.devices.iter().filter_map(|file| file.file_name());
        table.add_row([
            holder.pid.to_string(),
            holder.user.clone(),
            holder.memory.map_or("-".into(), |bytes| format!("{} MiB", bytes >> 20)),
            files.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join(","),
            // Another user's command must not be able to drive this terminal.
            printable(&holder.command),
        ]);
    }
    table
}

fn pids(holders: &[&Holder]) -> String {
    let pids: Vec<_> = holders.iter().map(|holder| holder.pid.to_string()).collect();
    format!("process{} {}", if pids.len() == 1 { "" } else { "es" }, pids.join(", "))
}

fn confirm(question: &str) -> Result<bool> {
    if !stdin().is_terminal() {
        return Err(
            error!(Usage, "there is no terminal to ask on; add --yes to end them").bad_input()
        );
    }
    let _ = write!(stderr(), "{question} [y/N] ");
    interrupt::wait_readable(&[stdin().as_fd()], None)?;
    let mut answer = String::new();
    stdin().read_line(&mut answer).map_err(|cause| Error::io("read the answer", cause))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
