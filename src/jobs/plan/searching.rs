//! Choosing a job's next run from the metrics of those before.

use std::time::Instant;

use crate::jobs::job::Job;
use crate::model::Result;
use crate::model::budget::{Budget, Spent};
use crate::model::space::{Point, first_unmet};
use crate::results::JobRun;
use crate::search::{Grid, Region, Search};

pub struct Searching<'a> {
    job: &'a Job,
    search: Search<'a>,
    budget: Budget,
    trials: usize,
    /// What the runs of earlier launches took.
    pub earlier_seconds: f64,
    since: Option<Instant>,
}

impl<'a> Searching<'a> {
    pub fn new(job: &'a Job, (grid, example): &'a (Grid, u128), budget: Budget) -> Self {
        let region = Region::new(&job.axes, &job.filters, grid, 0);
        let search = Search::new(region, job.seed, &[], *example);
        Self { job, search, budget, trials: 0, earlier_seconds: 0.0, since: None }
    }

    fn has_room(&self) -> bool {
        let seconds = self.since.map_or(0.0, |since| since.elapsed().as_secs_f64());
        self.budget
            .allows(Spent { trials: self.trials, seconds: self.earlier_seconds + seconds }, 1)
            > 0
    }

    /// Whether an earlier launch's point is one of this search's.
    pub fn admits(&self, point: &Point) -> Result<bool> {
        let is_inside = self.has_room() && self.job.axes.number_of(point).is_some();
        Ok(is_inside && first_unmet(&self.job.filters, point)?.is_none())
    }

    pub fn take_as_asked(&mut self, point: &Point) -> Result<()> {
        self.trials += 1;
        self.search.ask(1, |_| self.job.axes.number_of(point)).map(drop)
    }

    /// `None` once the budget or the space is used up.
    pub fn next(&mut self) -> Result<Option<Point>> {
        self.since.get_or_insert_with(Instant::now);
        if !self.has_room() {
            return Ok(None);
        }
        self.trials += 1;
        Ok(self.search.ask(1, |_| None)?.pop().map(|number| self.job.axes.point(number)))
    }

    pub fn tell(&mut self, row: &JobRun) {
        if let Some(number) = self.job.axes.number_of(&row.point) {
            self.search.tell(number, cost(self.job, row));
        }
    }
}

pub fn cost(job: &Job, row: &JobRun) -> Option<f64> {
    job.goal.as_ref()?.cost(row)
}
