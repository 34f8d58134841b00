//! What every kernel stands on: instruction sets, threads, the stage clock and model files.

pub mod clock;
pub mod lanes;
pub mod logistic;
pub mod model_file;
pub mod options;
mod pool;
pub mod simd;
pub mod threads;

use clock::StageClock;
pub use pool::Pool;
use simd::Level;
use threads::Threads;

/// What a kernel may use while it works on a frame.
pub struct Context<'a> {
    pub level: Level,
    pub threads: &'a Threads,
    pub clock: &'a mut StageClock,
}
