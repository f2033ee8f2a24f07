//! Threads that join the caller in a piece of work.
//!
//! Unlike a scope of a general pool, `share` does not wait for a thread that wakes after the work
//! is done, which would add tens of microseconds to every short launch.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long a thread stays awake for the next launch.
const LINGER: Duration = Duration::from_micros(100);
const CLOSED: u64 = u64::MAX;

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    /// A thread holds a read lock while it works.
    work: RwLock<Option<Work<'static>>>,
    round: AtomicU64,
}

pub struct Pool {
    board: Arc<Board>,
    threads: Vec<JoinHandle<()>>,
}

impl Default for Pool {
    /// A thread for each core but the caller's, or fewer if the system refuses some.
    fn default() -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let board = Arc::new(Board::default());
        let spawn = |_| {
            let board = Arc::clone(&board);
            thread::Builder::new().name("core".into()).spawn(move || board.serve()).ok()
        };
        let threads = (1..cores).map_while(spawn).collect();
        Self { board, threads }
    }
}

impl Pool {
    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    /// Runs `work` here, and on those threads that come in time. It wakes `wanted` of them.
    pub fn share(&self, wanted: usize, work: Work<'_>) {
        if wanted == 0 {
            return work();
        }
        // SAFETY: `_posted` takes the reference back, and waits for its users, before this returns.
        let _posted =
            self.board.post(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) });
        self.threads.iter().take(wanted).for_each(|handle| handle.thread().unpark());
        work();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.board.round.store(CLOSED, Ordering::Release);
        for handle in self.threads.drain(..) {
            handle.thread().unpark();
            let _ = handle.join();
        }
    }
}

struct Posted<'a>(&'a Board);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.0.work.try_write().is_err() && start.elapsed() < LINGER {
            std::hint::spin_loop();
        }
        *self.0.work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Board {
    fn post(&self, work: Work<'static>) -> Posted<'_> {
        *self.work.write().unwrap_or_else(PoisonError::into_inner) = Some(work);
        self.round.fetch_add(1, Ordering::Release);
        Posted(self)
    }

    fn serve(&self) {
        let mut round = self.round_after(0);
        while round != CLOSED {
            if let Some(work) = *self.work.read().unwrap_or_else(PoisonError::into_inner) {
                work();
            }
            round = self.round_after(round);
        }
    }

    fn round_after(&self, seen: u64) -> u64 {
        let start = Instant::now();
        loop {
            match self.round.load(Ordering::Acquire) {
                round if round != seen => return round,
                _ if start.elapsed() < LINGER => std::hint::spin_loop(),
                _ => thread::park(),
            }
        }
    }
}
