//! The cores that one frame may use. Work is split the same way for every count, so results are too.

use std::sync::OnceLock;

use rayon::prelude::*;

use crate::error::{Result, require};

pub const MAX_THREADS: usize = 256;
/// One frame has too little work to keep more busy.
const MOST_BY_DEFAULT: usize = 4;

pub struct Threads {
    count: usize,
    /// With the process that started it: a forked child has the pool but not its threads.
    pool: OnceLock<Option<(u32, rayon::ThreadPool)>>,
}

impl Threads {
    pub fn new(count: Option<usize>) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MOST_BY_DEFAULT);
        let count = count.unwrap_or_else(cores);
        require(
            (1..=MAX_THREADS).contains(&count),
            format_args!("threads must be 1 to {MAX_THREADS}, not {count}"),
        )?;
        Ok(Self { count, pool: OnceLock::new() })
    }

    pub fn one() -> Self {
        Self { count: 1, pool: OnceLock::new() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn pool(&self) -> Option<&rayon::ThreadPool> {
        if self.count == 1 {
            return None;
        }
        let start = || rayon::ThreadPoolBuilder::new().num_threads(self.count).build().ok();
        let (owner, pool) =
            self.pool.get_or_init(|| start().map(|pool| (std::process::id(), pool))).as_ref()?;
        (*owner == std::process::id()).then_some(pool)
    }

    /// Runs `work` on the pool. Splitting work is much cheaper from inside it than from outside.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.pool() {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    pub fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match self.pool() {
            Some(pool) => pool.join(a, b),
            None => (a(), b()),
        }
    }

    /// Calls `work(index, chunk)` on each `length` items.
    pub fn for_each_chunk<T: Send>(
        &self,
        items: &mut [T],
        length: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        match self.pool() {
            Some(pool) if items.len() > length => {
                pool.install(|| {
                    items.par_chunks_mut(length).enumerate().for_each(|(i, chunk)| work(i, chunk))
                });
            }
            _ => items.chunks_mut(length).enumerate().for_each(|(i, chunk)| work(i, chunk)),
        }
    }

    pub fn for_each<T: Send>(&self, items: &mut [T], work: impl Fn(usize, &mut T) + Sync) {
        self.for_each_chunk(items, 1, |index, item| work(index, &mut item[0]));
    }
}
