//! The GPUs that a plan shares out among its runs, and with other launches on this machine.

use std::fs::File;
use std::time::{Duration, Instant};

use crate::device::{self, Properties};
use crate::jobs::gpus::{self, Gpu};
use crate::jobs::job::Shape;
use crate::jobs::settings::Gpus;
use crate::model::Result;
use crate::os::host_name;

/// The parts of one GPU. Every number up to 16 divides it.
const WHOLE: u32 = 720_720;
const LOOK_AT_OTHERS: Duration = Duration::from_secs(1);
/// The names of the GPUs that a worker's run has claimed, which a launch of its own may use.
pub const CLAIMED: &str = "MOONWARP_CLAIMED_GPUS";

struct Slot {
    gpu: Gpu,
    properties: Option<&'static Properties>,
    /// The same in every launch.
    name: String,
    used: u32,
    is_used_by_others: bool,
    /// The claim on all of it that a server's plan keeps.
    reserved: Option<File>,
}

#[derive(Default)]
pub struct Pool {
    slots: Vec<Slot>,
    /// `-d` chose them, so runs that claim none see only these too.
    is_chosen: bool,
    /// A dry run keeps nobody waiting.
    pub takes_locks: bool,
    /// Another launch's claim has kept a run from starting.
    pub is_blocked: bool,
    looked_at: Option<Instant>,
}

/// The GPUs that a run has been given.
#[derive(Default)]
pub struct Grant {
    pub gpus: Vec<Gpu>,
    /// What it sees, if that is not all that the host does.
    pub visible: Option<Vec<Gpu>>,
    pub names: Vec<String>,
    pub locks: Vec<File>,
    parts: u32,
}

impl Pool {
    /// `chosen` has the ordinals of the GPUs that `-d` names.
    pub fn new(shapes: &[Shape], chosen: Option<&[usize]>) -> Result<Self> {
        let is_needed = shapes.iter().any(|shape| shape.claim(1).count() > 0);
        if !is_needed && chosen.is_none() {
            return Ok(Self::default());
        }
        let visible = gpus::visible(shapes)?;
        let known = device::inventory().ok().map(|all| &all.gpus);
        let known = known.filter(|known| known.len() == visible.len());
        let host = host_name();
        let slot = |gpu: Gpu| {
            let properties = known.map(|known| &known[gpu.index]);
            let name = properties.map_or(format!("{host}-{}", gpu.entry), |it| it.uuid.clone());
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
            Slot { gpu, properties, name, used: 0, is_used_by_others: false, reserved: None }
        };
        let kept =
            visible.into_iter().filter(|gpu| chosen.is_none_or(|it| it.contains(&gpu.index)));
        Ok(Self { slots: kept.map(slot).collect(), is_chosen: chosen.is_some(), ..Self::default() })
    }

    pub fn size(&self) -> usize {
        self.slots.len()
    }

    /// Why there are no more.
    pub fn describe(&self) -> String {
        match self.is_chosen {
            true => format!("-d names {}", self.size()),
            false => gpus::describe_visible(self.size()),
        }
    }

    /// How much of each GPU a claim takes, and the places of those that have as much left.
    fn free_for(&self, claim: Gpus) -> (u32, Vec<usize>) {
        let parts =
            if let Gpus::Share(share) = claim { (share * f64::from(WHOLE)) as u32 } else { WHOLE };
        (parts, (0..self.size()).filter(|at| self.slots[*at].used + parts <= WHOLE).collect())
    }

    pub fn has_room(&self, shape: Shape) -> bool {
        let claim = shape.claim(self.size());
        self.free_for(claim).1.len() >= claim.count()
    }

    /// `is_exclusive` is false for a run that may share its GPUs with other launches.
    /// With `packs`, shares go to the same GPU, to leave whole ones free.
    pub fn take(&mut self, shape: Shape, is_exclusive: bool, packs: bool) -> Option<Grant> {
        let claim = shape.claim(self.size());
        let (parts, mut free) = self.free_for(claim);
        if free.len() < claim.count() {
            return None;
        } else if free.len() > claim.count() && claim.count() > 0 {
            self.look_at_others();
        }
        free.sort_by_key(|at| {
            let Slot { reserved, is_used_by_others, used, .. } = &self.slots[*at];
            (reserved.is_none(), *is_used_by_others, if packs { WHOLE - used } else { *used })
        });
        let (mut taken, mut grant) = (Vec::new(), Grant { parts, ..Grant::default() });
        for at in free {
            if taken.len() < claim.count()
                && let Some(lock) = self.lock(&self.slots[at], parts, is_exclusive)
            {
                taken.push(at);
                grant.locks.extend(lock);
            }
        }
        if taken.len() < claim.count() {
            self.is_blocked = true;
            return None;
        }
        taken.sort_unstable();
        for at in taken {
            let slot = &mut self.slots[at];
            slot.used += parts;
            grant.gpus.push(slot.gpu.clone());
            grant.names.push(slot.name.clone());
        }
        let all = || self.slots.iter().map(|slot| slot.gpu.clone()).collect();
        grant.visible = match claim.count() > 0 || shape.gpus.is_some() {
            true => Some(grant.gpus.clone()),
            false => self.is_chosen.then(all),
        };
        Some(grant)
    }

    /// `None` if another launch has the GPU.
    fn lock(&self, slot: &Slot, parts: u32, is_exclusive: bool) -> Option<Option<File>> {
        let inherited = std::env::var(CLAIMED).unwrap_or_default();
        if !self.takes_locks || !is_exclusive || inherited.split(',').any(|name| name == slot.name)
        {
            return Some(None);
        }
        if let Some(reserved) = &slot.reserved {
            return Some(reserved.try_clone().ok());
        }
        match device::claim_gpu(&slot.name, parts, WHOLE) {
            Ok(lock) => lock.map(Some),
            Err(cause) => {
                notice!(
                    "cannot claim GPU {}, so other launches may use it too: {cause}",
                    slot.gpu.entry
                );
                Some(None)
            }
        }
    }

    /// Claims `count` whole GPUs, or none, until `release`. Otherwise the servers of two launches
    /// could each hold what the other's clients need.
    pub fn reserve(&mut self, count: usize) -> bool {
        if self.slots.iter().any(|slot| slot.reserved.is_some()) {
            return true;
        }
        self.look_at_others();
        let mut places = Vec::from_iter(0..self.size());
        places.sort_by_key(|at| self.slots[*at].is_used_by_others);
        let locks = places
            .into_iter()
            .filter_map(|at| Some((at, self.lock(&self.slots[at], WHOLE, true)?)));
        let locks = Vec::from_iter(locks.take(count));
        if locks.len() < count {
            self.is_blocked = true;
            return false;
        }
        locks.into_iter().for_each(|(at, lock)| self.slots[at].reserved = lock);
        true
    }

    pub fn release(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.reserved = None);
    }

    fn look_at_others(&mut self) {
        if self.looked_at.is_none_or(|at| at.elapsed() > LOOK_AT_OTHERS) {
            self.looked_at = Some(Instant::now());
            // Where our own runs are, nobody can tell them from others.
            for slot in self.slots.iter_mut().filter(|slot| slot.used == 0) {
                slot.is_used_by_others = slot.properties.is_some_and(device::is_in_use);
            }
        }
    }

    pub fn give_back(&mut self, grant: Grant) {
        for slot in self.slots.iter_mut().filter(|slot| grant.gpus.contains(&slot.gpu)) {
            slot.used -= grant.parts;
        }
    }
}
