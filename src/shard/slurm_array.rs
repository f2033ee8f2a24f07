//! `--slurm --shards N`: a follower for each task of a job array.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;

use super::delegation::Delegation;
use super::folder::follower_environment;
use super::folder::{Folder, MERGED};
use super::progress::ShardProgress;
use crate::jobs::slurm::{self, Batch, JobState, Queue, States, own_path, quote};
use crate::model::Result;
use crate::model::sharing::SbatchOption;
use crate::report::Output;
use crate::results::BenchmarkResult;

/// Of the user's options, those that the job which merges needs too. It needs no GPU.
const FOR_MERGING: [&str; 7] =
    ["account", "partition", "qos", "reservation", "time", "mem", "wckey"];

pub fn lead(call: &Delegation<'_>, results: &mut Vec<BenchmarkResult>) -> Result<()> {
    let (sharing, dry_run) = (&call.config.sharing, call.config.dry_run);
    let count = sharing.shards.unwrap_or(1).min(call.states.unwrap_or(usize::MAX).max(1));
    let mut queue = Queue::new(dry_run)?;
    let folder = choose_folder(call, count)?;
    let batch = array(call, &folder)?;
    if !dry_run {
        folder.prepare(call)?;
    }
    let id = queue.submit(batch, &folder.path.join("shards.sh"))?;
    if !dry_run {
        folder.note_jobs(queue.ids())?;
        let states = call.states.map_or("the".into(), |states| states.to_string());
        let logs = folder.path.display();
        notice!("{states} states in {count} shards are Slurm job {id}; its logs are in {logs}");
    }
    if sharing.slurm.detach {
        let merger = queue.submit(merger(call, &folder, &id)?, &folder.path.join("merge.sh"))?;
        if !dry_run {
            folder.note_jobs(queue.ids())?;
            notice!("job {merger} will merge them");
            let _ = writeln!(std::io::stdout(), "{id}\n{merger}");
        }
        queue.detach(vec![format!("afterany:{merger}")]);
        return Ok(());
    } else if dry_run {
        return Ok(());
    }
    let mut tasks = Tasks::new(id, &folder, call);
    // Its only error is Ctrl-C, which `gather` reports once it has saved what there is.
    let _ = queue.wait(|states| tasks.update(states));
    let Tasks { fates, progress, .. } = tasks;
    drop(progress);
    folder.gather(call, results, |index| fates[index].clone().unwrap_or("cancelled".into()))
}

fn choose_folder(call: &Delegation<'_>, count: usize) -> Result<Folder> {
    let detach = call.config.sharing.slurm.detach;
    let error = match Folder::beside_output(call, count)? {
        Some(folder) => return Ok(folder),
        None if detach => error!(Usage, "with --detach the results need a file; add --json PATH"),
        None => {
            return Ok(Folder {
                path: slurm::new_folder(call.config.dry_run)?,
                count,
                is_kept: false,
            });
        }
    };
    Err(error.bad_input())
}

fn array(call: &Delegation<'_>, folder: &Folder) -> Result<Batch> {
    let [before, after] = folder.follower_words();
    let mut command = Batch::exec(&[vec![own_path()?], before].concat());
    command += " \"$SLURM_ARRAY_TASK_ID\"";
    command.extend(after.iter().map(|word| format!(" {}", quote(word))));
    let mut batch = Batch::new("moonwarp sweep", command);
    batch.environment = follower_environment();
    batch.set("array", format!("0-{}", folder.count - 1));
    batch.set("nodes", 1);
    batch.set("ntasks", 1);
    if call.needs_gpu {
        batch.set("gres", "gpu:1");
    }
    batch.switch_on("requeue");
    batch.log_to(&folder.path, "%a")?;
    batch.apply(&call.config.sharing.slurm.options);
    Ok(batch)
}

fn merger(call: &Delegation<'_>, folder: &Folder, array: &str) -> Result<Batch> {
    let mut words: Vec<OsString> = vec![own_path()?, "merge".into(), "--quiet".into()];
    for Output { format, path } in call.config.outputs.files() {
        let flag = OsString::from(format!("--{}", format.flag().0));
        words.push([&flag, path.as_os_str()].join("=".as_ref()));
    }
    words.extend(call.config.outputs.title.iter().map(|title| format!("--title={title}").into()));
    let words: Vec<_> = words.iter().map(quote).collect();
    let shards = format!("{}/{{0..{}}}.json", quote(&folder.path), folder.count - 1);
    let marker = quote(folder.path.join(MERGED));
    let mut batch =
        Batch::new("moonwarp merge", format!("{} {shards} && touch {marker}", words.join(" ")));
    batch.log_to(&folder.path, "merge")?;
    batch.wait_for([format!("afterany:{array}")]);
    let is_needed = |option: &&SbatchOption| FOR_MERGING.contains(&&*option.name);
    batch.apply(call.config.sharing.slurm.options.iter().filter(is_needed));
    Ok(batch)
}

struct Tasks {
    id: String,
    progress: ShardProgress,
    /// How each ended, once it has.
    fates: Vec<Option<String>>,
    tally: String,
    is_quiet: bool,
}

impl Tasks {
    fn new(id: String, folder: &Folder, call: &Delegation<'_>) -> Self {
        let (progress, fates) = (ShardProgress::new(folder, call), vec![None; folder.count]);
        Self { id, progress, fates, tally: String::new(), is_quiet: call.config.outputs.quiet }
    }

    fn update(&mut self, states: &States) {
        let (mut counts, mut changing) = (BTreeMap::<String, usize>::new(), Vec::new());
        for (index, fate) in self.fates.iter_mut().enumerate() {
            let state = states.get(&format!("{}_{index}", self.id));
            let has_ended = state.is_none_or(JobState::has_ended);
            if !state.is_some_and(JobState::is_pending) && (fate.is_none() || !has_ended) {
                changing.push((index, has_ended));
            }
            let word = match state {
                Some(state) if state.is_pending() && state.reason != "None" => {
                    format!("pending ({})", state.reason)
                }
                Some(state) => state.name.to_lowercase(),
                None => fate.clone().unwrap_or("ended".into()),
            };
            *fate = has_ended.then(|| word.clone());
            *counts.entry(word).or_default() += 1;
        }
        self.progress.update(&changing);
        let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
        let tally = format!("shards: {}", counts.join(", "));
        if tally != self.tally && !self.is_quiet && !self.progress.has_bar() {
            notice!("{tally}");
        }
        self.progress.set_message(tally.clone());
        self.tally = tally;
    }
}
