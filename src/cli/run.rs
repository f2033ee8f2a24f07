//! `moonwarp run`

use std::ffi::OsString;
use std::path::PathBuf;

use crate::lua::Host;
use crate::model::{Result, exit};

#[derive(clap::Args)]
pub struct Args {
    /// A Lua script, or - for standard input
    #[arg(required_unless_present = "code")]
    file: Option<PathBuf>,
    /// Run this Lua code
    #[arg(short = 'e', value_name = "CODE")]
    code: Option<String>,
    /// Arguments for the script, in `arg`
    #[arg(last = true)]
    args: Vec<OsString>,
}

pub fn main(args: Args) -> Result<u8> {
    let host = Host::new()?;
    if let Some(code) = &args.code {
        host.run_code(code, &args.args)?;
    }
    if let Some(file) = &args.file {
        host.run_file(file, &args.args)?;
    }
    Ok(exit::SUCCESS)
}
