//! One version's benchmarks, got by running its script as far as the call that is being compared.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::Path;
use std::rc::Rc;

use super::tree::Tree;
use crate::device;
use crate::model::{Error, Result, exit};
use crate::os::{self, interrupt};
use crate::sweep::config::{RunConfig, ScopedFlags};
use crate::sweep::plan::{Devices, Plan};
use crate::sweep::recorder::{Recorder, Results};
use crate::sweep::{Benchmark, Executor, Runner, Selected};

/// Runs a script or spec with this runner. It also returns what its benchmarks need to stay alive.
pub type Loader = Box<dyn Fn(&Path, Runner) -> (Box<dyn Any>, Result<()>)>;

type Caught = Rc<RefCell<Option<Vec<(Benchmark, ScopedFlags)>>>>;

/// Gives a script's earlier calls their results again, and ends it at the next.
struct Catcher {
    earlier: VecDeque<Results>,
    caught: Caught,
}

impl Executor for Catcher {
    fn execute(
        &mut self,
        selected: &Selected,
        config: &RunConfig,
        _: &mut Recorder,
    ) -> Result<Results> {
        if config.only_lists() {
            return Ok(Vec::new());
        }
        self.earlier.pop_front().ok_or_else(|| {
            self.caught.borrow_mut().get_or_insert_with(|| selected.into());
            error!(Interrupted, "this version has handed over its benchmarks")
        })
    }

    fn owns_the_process(&self) -> bool {
        false
    }
}

pub struct Side<'a> {
    pub plans: Vec<Plan>,
    /// None for the working tree.
    tree: Option<&'a Tree>,
    script_state: Option<Box<dyn Any>>,
}

impl<'a> Side<'a> {
    /// The side of the script that this process was started with.
    pub fn running(selected: &Selected) -> Result<Self> {
        Ok(Self { plans: plans(selected)?, tree: None, script_state: None })
    }

    /// A script that ends before the call has no benchmarks for it.
    pub fn load(
        loader: &Loader,
        script: &Path,
        tree: Option<&'a Tree>,
        earlier: &[Results],
    ) -> Result<Self> {
        let mut side = Self { plans: Vec::new(), tree, script_state: None };
        let caught = Caught::default();
        let catcher =
            Catcher { earlier: earlier.iter().cloned().collect(), caught: caught.clone() };
        let load = || {
            let _silence = os::without_stdout()?;
            let (script, outcome) = loader(script, Runner::new(Box::new(catcher)));
            interrupt::check()?;
            let selected = match (caught.take(), outcome) {
                (Some(selected), _) => selected,
                // After `os.exit(0)` the code is 0.
                (None, Err(error)) if error.exit_code != exit::SUCCESS => return Err(error),
                (None, _) => Vec::new(),
            };
            Ok((plans(&selected)?, Some(script)))
        };
        let in_tree = |error: Error| match tree.filter(|_| interrupt::pending().is_none()) {
            Some(tree) => Error::new(error.kind, format!("in {}: {error}", tree.name)).bad_input(),
            None => error,
        };
        (side.plans, side.script_state) =
            side.enter(|| device::as_another_script(load).map_err(in_tree))?;
        Ok(side)
    }

    /// Frees what its script has made. Its plans then only say which states there are.
    pub fn unload(&mut self) {
        self.script_state = None;
    }

    /// Takes the place of an earlier run of the same script.
    pub fn replace(&mut self, mut again: Self) -> Result<()> {
        for (old, new) in self.plans.iter().zip(&mut again.plans).filter(|it| it.1.search.is_some())
        {
            new.narrow(&Vec::from_iter((0..old.numbers.len()).map(|index| old.point(index))))?;
        }
        let outline = |it: &Plan| {
            (it.benchmark.name.clone(), it.benchmark.space.axes().to_vec(), it.numbers.clone())
        };
        if !self.plans.iter().map(outline).eq(again.plans.iter().map(outline)) {
            bail!(
                Usage,
                "under --against, a script must register the same states each time that it runs"
            );
        }
        *self = again;
        Ok(())
    }

    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.tree {
            Some(tree) => tree.enter(work),
            None => work(),
        }
    }
}

fn plans(selected: &Selected) -> Result<Vec<Plan>> {
    let plan = |(benchmark, flags): &(Benchmark, _)| {
        Plan::new(benchmark, flags, &Devices::Selected, |_, _| true)
    };
    selected.iter().map(plan).collect()
}
