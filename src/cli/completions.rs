//! `moonwarp completions`

use clap_complete::Shell;

use crate::model::{Result, exit};
use crate::os;

#[derive(clap::Args)]
#[command(after_help = "For bash, put this in ~/.bashrc: source <(moonwarp completions bash)")]
pub struct Args {
    shell: Shell,
}

pub fn main(args: &Args, mut command: clap::Command) -> Result<u8> {
    // The word `run` may be left out, so its file and flags are offered without it too.
    let run = command.find_subcommand("run").cloned().unwrap_or_default();
    command = command.args(run.get_arguments().filter(|flag| !flag.is_positional()).cloned());
    // Into memory, since `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    os::print(|out| out.write_all(&script)).map(|()| exit::SUCCESS)
}
