//! Choosing the next configurations to try.

use std::collections::{HashSet, VecDeque};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::forecast::{Candidate, Forecast};
use super::grid::Configuration;
use super::region::Region;
use super::similarity::Similarity;
use crate::model::Result;

/// How many to ask for at a time. They share the cost of one model.
pub const BATCH: usize = 4;
/// So many are tried before the model chooses, and it needs this many results.
const FIRST_TRIALS: usize = 12;
const FEWEST_MODELLED: usize = 4;
/// The model's cost grows with the cube of its trials, so it keeps the best and the latest.
const MAX_MODELLED: usize = 300;
const MAX_LEARNT_FROM: usize = 150;
/// How many of an earlier search's best are tried first.
const HANDED_ON: usize = 6;

/// For each batch, this many are drawn at random, and this many of all so drawn are judged.
const DRAWS: usize = 400;
const STRANGERS: usize = 250;
const MAX_RESERVE: usize = 20_000;
/// The surroundings of this many of the best trials are judged, with this many mutations of each.
const LEADERS: usize = 4;
const MUTATIONS: usize = 40;
/// From the most promising candidates, the search climbs to better neighbours.
const CLIMBERS: usize = 2;
const MAX_CLIMBS: usize = 6;
const MAX_CANDIDATES: usize = 200;

/// What one search leaves to the next on the same grid.
#[derive(Clone)]
pub struct Lesson {
    /// The best first.
    configurations: Vec<Configuration>,
    similarity: Similarity,
}

/// It makes the same choices from the same seed and the same costs.
pub struct Search<'a> {
    region: Region<'a>,
    random: StdRng,
    similarity: Similarity,
    example: Configuration,
    /// To be tried before any others.
    queue: VecDeque<Configuration>,
    /// Drawn at random, and within the region.
    reserve: Vec<Configuration>,
    asked: HashSet<Configuration>,
    /// Asked, and not yet told.
    pending: Vec<Configuration>,
    /// The cheapest first. A failure costs infinitely much.
    modelled: Vec<Trial>,
    told: usize,
    told_when_learnt: usize,
}

struct Trial {
    configuration: Configuration,
    cost: f64,
    order: usize,
}

impl<'a> Search<'a> {
    /// `starts` and `example` are numbers of points in the region. The example is for a region so
    /// sparse that this seed finds nothing.
    pub fn new(region: Region<'a>, seed: u64, starts: &[u128], example: u128) -> Self {
        Self {
            example: region.grid.configuration_of(example),
            random: StdRng::seed_from_u64(seed),
            similarity: Similarity::assumed(region.grid),
            queue: starts.iter().map(|number| region.grid.configuration_of(*number)).collect(),
            reserve: Vec::new(),
            asked: HashSet::new(),
            pending: Vec::new(),
            modelled: Vec::new(),
            told: 0,
            told_when_learnt: 0,
            region,
        }
    }

    /// Begins with the best of an earlier search, and with what that learnt of the dimensions.
    pub fn take_over(&mut self, lesson: &Lesson) {
        self.queue.extend(lesson.configurations.iter().cloned());
        self.similarity = lesson.similarity.clone();
    }

    /// Once `ask` gives no more: whether that is because there are none.
    pub fn has_tried_all(&self) -> bool {
        self.region.is_dealt()
    }

    pub fn lesson(&self) -> Option<Lesson> {
        let worked = self.modelled.iter().filter(|trial| trial.cost < f64::INFINITY);
        let best = Vec::from_iter(worked.take(HANDED_ON).map(|it| it.configuration.clone()));
        let similarity = self.similarity.clone();
        (!best.is_empty()).then_some(Lesson { configurations: best, similarity })
    }

    /// The numbers of `count` points to try, or of fewer if no more are left. For the n-th that it
    /// is ever asked for, `settled` may name a point in the region to take in place of its own choice.
    pub fn ask(
        &mut self,
        count: usize,
        settled: impl Fn(usize) -> Option<u128>,
    ) -> Result<Vec<u128>> {
        let is_informed = self.asked.len() >= FIRST_TRIALS && self.told >= FEWEST_MODELLED;
        if is_informed && 4 * self.told >= 5 * self.told_when_learnt {
            self.learn();
        }
        let (similarity, mut numbers) = (self.similarity.clone(), Vec::new());
        let mut choice = is_informed.then(|| self.begin_choosing(&similarity)).transpose()?;
        while numbers.len() < count {
            let own = self.next(choice.as_mut())?;
            let settled = settled(self.asked.len()).map(|it| self.region.grid.configuration_of(it));
            let next = match settled.filter(|it| !self.asked.contains(it)) {
                Some(settled) if own.as_ref() != Some(&settled) => {
                    // The region deals each configuration only once.
                    self.reserve.extend(own);
                    settled
                }
                _ if let Some(own) = own => own,
                _ => break,
            };
            if let Some(Choice { forecast, candidates, .. }) = &mut choice {
                forecast.expect(&next);
                candidates.retain(|candidate| candidate.configuration != next);
                candidates.iter_mut().for_each(|candidate| forecast.update(candidate));
            }
            numbers.push(self.region.number(&next));
            self.asked.insert(next.clone());
            self.pending.push(next);
        }
        Ok(numbers)
    }

    /// `cost` is `None` for a failure, which the model learns to avoid like a high cost.
    pub fn tell(&mut self, number: u128, cost: Option<f64>) {
        let configuration = self.region.grid.configuration_of(number);
        self.pending.retain(|pending| *pending != configuration);
        let cost = cost.unwrap_or(f64::INFINITY);
        let place = self.modelled.partition_point(|trial| trial.cost <= cost);
        self.modelled.insert(place, Trial { configuration, cost, order: self.told });
        self.told += 1;
        let worse_half = MAX_MODELLED / 2..self.modelled.len();
        let oldest = worse_half.min_by_key(|at| self.modelled[*at].order);
        if let Some(oldest) = oldest.filter(|_| self.modelled.len() > MAX_MODELLED) {
            self.modelled.remove(oldest);
        }
    }

    /// Scores go by rank, so that a cost's scale and its outliers do not matter, and by the rank's
    /// logarithm, so that the order of the best matters most.
    fn scored(&self) -> (Vec<&[u32]>, Vec<f32>) {
        /// Where nothing is known, the model expects this many deviations more than the mean.
        const BENEFIT_OF_THE_DOUBT: f32 = 0.3;
        let ties = self.modelled.chunk_by(|a, b| a.cost == b.cost);
        let mut scores = Vec::new();
        for tie in ties {
            let rank = scores.len() as f32 + tie.len() as f32 / 2.0 + 1.0;
            scores.resize(scores.len() + tie.len(), -rank.ln());
        }
        let count = scores.len() as f32;
        let mean = scores.iter().sum::<f32>() / count;
        let deviation = (scores.iter().map(|it| (it - mean).powi(2)).sum::<f32>() / count).sqrt();
        let standard = |score: &f32| (score - mean) / deviation.max(1e-3) - BENEFIT_OF_THE_DOUBT;
        let configurations = self.modelled.iter().map(|trial| &*trial.configuration).collect();
        (configurations, scores.iter().map(standard).collect())
    }

    fn learn(&mut self) {
        let (configurations, scores) = self.scored();
        let every = scores.len().div_ceil(MAX_LEARNT_FROM);
        let (configurations, scores): (Vec<_>, Vec<_>) =
            configurations.into_iter().zip(scores).step_by(every).unzip();
        let mut similarity = self.similarity.clone();
        similarity.learn(self.region.grid, &configurations, &scores);
        (self.similarity, self.told_when_learnt) = (similarity, self.told);
    }

    fn begin_choosing<'b>(&mut self, similarity: &'b Similarity) -> Result<Choice<'b>>
    where
        'a: 'b,
    {
        let (grid, (configurations, scores)) = (self.region.grid, self.scored());
        let mut forecast = Forecast::new(grid, similarity, &configurations, &scores);
        self.pending.iter().for_each(|pending| forecast.expect(pending));
        let (candidates, judged, climbed) = Default::default();
        let mut choice = Choice { forecast, candidates, judged, climbed };

        for _ in 0..DRAWS.min(MAX_RESERVE.saturating_sub(self.reserve.len())) {
            self.reserve.extend(self.region.draw(&mut self.random)?);
        }
        for stranger in self.reserve.sample(&mut self.random, STRANGERS) {
            if !self.asked.contains(stranger) && choice.judged.insert(stranger.clone()) {
                choice.candidates.push(choice.forecast.judge(stranger.clone()));
            }
        }
        let mut near = Vec::new();
        for Trial { configuration, .. } in self.modelled.iter().take(LEADERS) {
            near.extend(grid.neighbours(configuration, &mut self.random));
            near.extend((0..MUTATIONS).map(|_| grid.mutated(configuration, &mut self.random)));
        }
        self.judge(near, &mut choice).map(|()| choice)
    }

    fn judge(&mut self, configurations: Vec<Configuration>, choice: &mut Choice) -> Result<()> {
        for new in configurations {
            if !self.asked.contains(&new)
                && choice.judged.insert(new.clone())
                && self.region.holds(&new)?
            {
                choice.candidates.push(choice.forecast.judge(new));
            }
        }
        Ok(())
    }

    fn next(&mut self, choice: Option<&mut Choice>) -> Result<Option<Configuration>> {
        while let Some(queued) = self.queue.pop_front() {
            if !self.asked.contains(&queued) && self.region.holds(&queued)? {
                return Ok(Some(queued));
            }
        }
        match choice.map(|choice| self.most_promising(choice)).transpose()?.flatten() {
            Some(best) => Ok(Some(best)),
            None => self.any_new(),
        }
    }

    fn most_promising(&mut self, choice: &mut Choice) -> Result<Option<Configuration>> {
        for climbs in 0.. {
            choice.candidates.sort_by(|a, b| b.promise.total_cmp(&a.promise));
            choice.candidates.truncate(MAX_CANDIDATES);
            let mut near = Vec::new();
            for Candidate { configuration, .. } in choice.candidates.iter().take(CLIMBERS) {
                if climbs < MAX_CLIMBS && choice.climbed.insert(configuration.clone()) {
                    near.extend(self.region.grid.neighbours(configuration, &mut self.random));
                }
            }
            if near.is_empty() {
                break;
            }
            self.judge(near, choice)?;
        }
        Ok(choice.candidates.first().map(|best| best.configuration.clone()))
    }

    /// One at random, or where chance finds none, one near those that are known.
    fn any_new(&mut self) -> Result<Option<Configuration>> {
        while !self.reserve.is_empty() {
            let drawn = self.reserve.swap_remove(self.random.random_range(0..self.reserve.len()));
            if !self.asked.contains(&drawn) {
                return Ok(Some(drawn));
            }
        }
        if let Some(found) = self.region.find(&mut self.random, |it| !self.asked.contains(it))? {
            return Ok(Some(found));
        }
        let known = self.pending.iter().chain(self.modelled.iter().map(|it| &it.configuration));
        self.reserve.extend((!self.asked.contains(&self.example)).then(|| self.example.clone()));
        for centre in known {
            let mut near = self.region.grid.neighbours(centre, &mut self.random);
            near.extend((0..DRAWS).map(|_| self.region.grid.mutated(centre, &mut self.random)));
            for new in near.into_iter().filter(|it| !self.asked.contains(it)) {
                if self.region.holds(&new)? {
                    self.reserve.push(new);
                }
            }
        }
        Ok(self.reserve.pop())
    }
}

/// What is known while one batch is chosen.
struct Choice<'a> {
    forecast: Forecast<'a>,
    candidates: Vec<Candidate>,
    judged: HashSet<Configuration>,
    climbed: HashSet<Configuration>,
}
