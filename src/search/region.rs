//! The configurations that meet the `where` conditions, and finding some without listing them.

use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::grid::{Configuration, Grid};
use crate::model::Result;
use crate::model::space::{Filter, Space, first_unmet};
use crate::os::interrupt;

/// A grid up to this size is drawn from without repeats, so that it is known when nothing is left.
const MAX_DEALT: u128 = 1 << 20;
/// In a larger one, this many draws with no find end the looking.
const MAX_DRAWS: usize = 300_000;
/// A climb that meets no further condition in this many draws starts afresh.
const MAX_IDLE_DRAWS: usize = 3000;
const MAX_REMEMBERED: usize = 100_000;

pub struct Region<'a> {
    space: &'a Space,
    filters: &'a [Filter],
    pub(super) grid: &'a Grid,
    /// What the axes that are not varied add to each point's number.
    base: u128,
    remembered: HashMap<u128, bool>,
    /// A shuffle that is made as it is dealt: how far, and the later places that were swapped.
    dealt: u128,
    swapped: HashMap<u128, u128>,
    climb: Option<Climb>,
    /// The most conditions, from the first on, that any configuration has met.
    most_met: usize,
}

/// A walk that keeps the conditions it has met. Six that each hold once in a hundred take it some
/// thousand draws, where chance would take 10^12.
struct Climb {
    configuration: Configuration,
    met: usize,
    idle_draws: usize,
}

impl<'a> Region<'a> {
    pub fn new(space: &'a Space, filters: &'a [Filter], grid: &'a Grid, base: u128) -> Self {
        let (remembered, swapped) = Default::default();
        Self { space, filters, grid, base, remembered, dealt: 0, swapped, climb: None, most_met: 0 }
    }

    pub(super) fn number(&self, configuration: &[u32]) -> u128 {
        self.base + self.grid.offset(configuration)
    }

    fn conditions_met(&mut self, configuration: &[u32]) -> Result<usize> {
        interrupt::check()?;
        if self.filters.is_empty() {
            return Ok(0);
        }
        let unmet = first_unmet(self.filters, &self.space.point(self.number(configuration)))?;
        let met = unmet.unwrap_or(self.filters.len());
        self.most_met = self.most_met.max(met);
        Ok(met)
    }

    pub(super) fn holds(&mut self, configuration: &[u32]) -> Result<bool> {
        let number = self.number(configuration);
        if let Some(known) = self.remembered.get(&number) {
            return Ok(*known);
        }
        if self.remembered.len() == MAX_REMEMBERED {
            self.remembered.clear();
        }
        let holds = self.conditions_met(configuration)? == self.filters.len();
        self.remembered.insert(number, holds);
        Ok(holds)
    }

    /// Whether finding nothing proves that nothing is there.
    pub fn is_dealt(&self) -> bool {
        self.grid.size() <= MAX_DEALT
    }

    /// Tries one configuration, and returns it if it meets the conditions.
    pub(super) fn draw(&mut self, random: &mut StdRng) -> Result<Option<Configuration>> {
        if !self.is_dealt() {
            return self.climb(random);
        } else if self.dealt == self.grid.size() {
            return Ok(None);
        }
        let place = random.random_range(self.dealt..self.grid.size());
        let first = self.swapped.remove(&self.dealt).unwrap_or(self.dealt);
        let card = match place == self.dealt {
            true => first,
            false => self.swapped.insert(place, first).unwrap_or(place),
        };
        self.dealt += 1;
        let configuration = self.grid.nth(card);
        Ok((self.conditions_met(&configuration)? == self.filters.len()).then_some(configuration))
    }

    fn climb(&mut self, random: &mut StdRng) -> Result<Option<Configuration>> {
        let from = self.climb.take().filter(|it| it.met > 0 && it.idle_draws < MAX_IDLE_DRAWS);
        let configuration = match &from {
            Some(from) => self.grid.mutated(&from.configuration, random),
            None => self.grid.random(random),
        };
        let met = self.conditions_met(&configuration)?;
        if met == self.filters.len() {
            return Ok(Some(configuration));
        }
        self.climb = Some(match from {
            Some(from) if met < from.met => Climb { idle_draws: from.idle_draws + 1, ..from },
            Some(from) if met == from.met => {
                Climb { configuration, met, idle_draws: from.idle_draws + 1 }
            }
            _ => Climb { configuration, met, idle_draws: 0 },
        });
        Ok(None)
    }

    /// Draws until it finds one that is wanted, or there is no more hope.
    pub(super) fn find(
        &mut self,
        random: &mut StdRng,
        is_wanted: impl Fn(&Configuration) -> bool,
    ) -> Result<Option<Configuration>> {
        let left =
            if self.is_dealt() { (self.grid.size() - self.dealt) as usize } else { MAX_DRAWS };
        for _ in 0..left {
            if let Some(found) = self.draw(random)?.filter(&is_wanted) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The number of some point that meets the conditions.
    pub fn any(&mut self) -> Result<Option<u128>> {
        let found = self.find(&mut StdRng::seed_from_u64(0), |_| true)?;
        Ok(found.map(|configuration| self.number(&configuration)))
    }

    /// Says why nothing was found.
    pub fn why_empty(&self) -> String {
        let condition = match self.filters.len() {
            1 => "the where condition".into(),
            _ if self.most_met == 0 => "the first where condition".into(),
            _ => format!("where condition {} together with those before it", self.most_met + 1),
        };
        match self.is_dealt() {
            true => format!("none of the {} configurations meets {condition}", self.grid.size()),
            false => format!(
                "none of {MAX_DRAWS} configurations drawn at random meets {condition}; if some do, \
                 name one as the start, or split the condition into several"
            ),
        }
    }
}
