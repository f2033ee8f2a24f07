//! What a run is to do, however it was asked for.

use crate::model::axis_syntax::AxisOverride;
use crate::model::options::Options;
use crate::model::sharing::Sharing;
use crate::model::{Error, Result};
use crate::report::Outputs;
use crate::{device, os};
use std::path::{PathBuf, absolute};

#[derive(Debug, Clone, Default)]
pub struct RunConfig {
    /// None for `-e`, standard input and the REPL.
    pub script: Option<PathBuf>,
    pub outputs: Outputs,
    pub list: bool,
    pub jsonlist_benches: bool,
    pub dry_run: bool,
    pub verify_only: bool,
    pub resume: bool,
    /// The revision or folder of `--against`.
    pub against: Option<String>,
    pub sharing: Sharing,
    pub scopes: Scopes,
}

impl RunConfig {
    /// Fails now for what would fail later.
    pub fn check(&self) -> Result<()> {
        self.sharing.check().map_err(Error::bad_input)?;
        let is_shared = self.sharing.is_delegated() || self.sharing.shard.is_some();
        if self.against.is_some() && (self.resume || self.verify_only || is_shared) {
            let error = error!(
                Usage,
                "--against times both versions side by side in one process, so it does not go with \
                 --resume, --verify-only, --spread, --shard or --slurm"
            );
            return Err(error.bad_input());
        }
        if self.resume && self.outputs.journal_anchor().is_none() {
            let error = error!(
                Usage,
                "--resume reads the journal beside an output file; add the same --json PATH as before"
            );
            return Err(error.bad_input());
        }
        if self.only_lists() { Ok(()) } else { self.outputs.check() }
    }

    pub fn script_folder(&self) -> PathBuf {
        let script = self.script.as_deref().unwrap_or("script".as_ref());
        absolute(script).ok().and_then(|it| Some(it.parent()?.into())).unwrap_or_default()
    }

    /// If a program is to read stdout, sends all else that is printed to stderr.
    pub fn reserve_stdout(&self) -> Result<()> {
        if self.jsonlist_benches || !self.only_lists() && self.outputs.has_data_on_stdout() {
            os::reserve_stdout()?;
            device::print_to_stderr()?;
        }
        Ok(())
    }

    pub fn only_lists(&self) -> bool {
        self.list || self.jsonlist_benches || self.dry_run
    }

    pub fn over(self, lower: &Self) -> Self {
        Self {
            script: lower.script.clone(),
            outputs: self.outputs.over(&lower.outputs),
            list: self.list || lower.list,
            jsonlist_benches: self.jsonlist_benches || lower.jsonlist_benches,
            dry_run: self.dry_run || lower.dry_run,
            verify_only: self.verify_only || lower.verify_only,
            resume: self.resume || lower.resume,
            against: lower.against.clone(),
            sharing: self.sharing.over(&lower.sharing),
            scopes: self.scopes.over(&lower.scopes),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ScopedFlags {
    /// Names, indices, `gpu` or `all`. Empty means the default.
    pub devices: Vec<String>,
    pub axes: Vec<AxisOverride>,
    pub options: Options,
}

impl ScopedFlags {
    pub fn over(&self, lower: &Self) -> Self {
        Self {
            devices: if self.devices.is_empty() { &lower.devices } else { &self.devices }.clone(),
            axes: [&lower.axes[..], &self.axes].concat(),
            options: self.options.over(&lower.options),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Scopes {
    pub global: ScopedFlags,
    /// Each `-b`, with the flags after it.
    pub selected: Vec<(String, ScopedFlags)>,
}

impl Scopes {
    fn over(self, lower: &Self) -> Self {
        let inherited = || {
            lower
                .selected
                .iter()
                .map(|(name, scope)| (name.clone(), self.global.over(scope)))
                .collect()
        };
        Self {
            global: self.global.over(&lower.global),
            selected: if self.selected.is_empty() { inherited() } else { self.selected.clone() },
        }
    }
}
