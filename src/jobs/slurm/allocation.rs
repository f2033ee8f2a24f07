//! Where this process stands in a Slurm allocation, by Slurm's variables.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use super::script::own_path;
use super::srun;
use crate::jobs::nodes::token;
use crate::jobs::settings::SlurmStep;
use crate::model::{Error, Result};

/// From here on, step ids stand for the batch script and for salloc's shell.
const FIRST_SPECIAL_STEP: u64 = 0xffff_fff0;

pub enum Allocation {
    /// There is no allocation, or the job is for one node.
    Alone,
    /// A batch script or salloc's shell, with this many nodes to start the job on.
    Shell(usize),
    /// One of srun's tasks, each on its own node.
    Task(SlurmStep),
}

fn number<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok()?.parse().ok()
}

impl Allocation {
    /// `wanted` is the number of nodes, if the user gave one.
    pub fn find(wanted: Option<usize>) -> Result<Self> {
        // A worker inherits Slurm's variables, but a launch of its own is not on every node.
        let is_nested = wanted.is_none() && std::env::var_os("TORCHELASTIC_RUN_ID").is_some();
        let (Some(job), false) = (number("SLURM_JOB_ID"), is_nested || wanted == Some(1)) else {
            return Ok(Self::Alone);
        };
        let Some(step) = number("SLURM_STEP_ID").filter(|&step| step < FIRST_SPECIAL_STEP) else {
            let nodes = wanted.or(number("SLURM_JOB_NUM_NODES")).filter(|&nodes| nodes > 1);
            return Ok(nodes.map_or(Self::Alone, Self::Shell));
        };
        let nodes = number("SLURM_STEP_NUM_NODES").unwrap_or(1);
        if let Some(wanted) = wanted.filter(|&wanted| wanted != nodes) {
            bail!(
                Usage,
                "--nnodes is {wanted}, but srun gave {nodes}; leave it out, or give --node-rank"
            );
        }
        if nodes == 1 {
            return Ok(Self::Alone);
        }
        if number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks: usize| tasks != nodes) {
            bail!(
                Usage,
                "one moonwarp starts all of a node's workers; give srun --ntasks-per-node=1"
            );
        }
        let hosts = std::env::var("SLURM_STEP_NODELIST").ok();
        let (Some(rank), Some(hosts)) = (number("SLURM_NODEID"), hosts) else {
            bail!(Usage, "SLURM_NODEID or SLURM_STEP_NODELIST is not set; give --node-rank");
        };
        Ok(Self::Task(SlurmStep { nodes, rank, first_host: first_host(&hosts), job, step }))
    }

    /// Becomes an srun that runs moonwarp with `words` on each node. It returns only on failure.
    /// Other users can read a command line, so the workers' `variables` go in the environment.
    pub fn start_on_each(nodes: usize, words: &[OsString], variables: &[OsString]) -> Result<u8> {
        let mut command = srun::command(nodes);
        command.arg(own_path()?).args(words);
        command.env(token::FOR_SLURM, token::random()?);
        command.envs((0..).map(srun::variable_name).zip(variables));
        Err(Error::io("start srun; --nnodes 1 runs the job on this node alone", command.exec()))
    }
}

/// `r[3-4]n[07,09],m1` begins with `r3n07`. Asking scontrol from every node would be slower.
fn first_host(mut list: &str) -> String {
    let mut host = String::new();
    loop {
        let end = list.find([',', '[']).unwrap_or(list.len());
        host += &list[..end];
        let Some((range, rest)) = list[end..].strip_prefix('[').and_then(|it| it.split_once(']'))
        else {
            return host;
        };
        host.extend(range.chars().take_while(char::is_ascii_digit));
        list = rest;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_host_of_a_list() {
        let cases = [
            ("n1", "n1"),
            ("n[1-2]", "n1"),
            ("a-1,b[2-3]", "a-1"),
            ("r[3-4]n[07,09]-ib,m1", "r3n07-ib"),
        ];
        for (list, host) in cases {
            assert_eq!(super::first_host(list), host);
        }
    }
}
