//! Where a frame's time went.

use std::time::{Duration, Instant};

/// Cheap enough to leave on: one clock reading a stage.
pub struct StageClock {
    last: Instant,
    laps: Vec<(&'static str, Duration)>,
}

impl Default for StageClock {
    fn default() -> Self {
        Self { last: Instant::now(), laps: Vec::new() }
    }
}

impl StageClock {
    pub fn restart(&mut self) {
        self.laps.clear();
        self.last = Instant::now();
    }

    /// Adds the time since the last lap to `stage`.
    pub fn lap(&mut self, stage: &'static str) {
        let now = Instant::now();
        let spent = now - std::mem::replace(&mut self.last, now);
        match self.laps.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, total)) => *total += spent,
            None => self.laps.push((stage, spent)),
        }
    }

    pub fn laps(&self) -> &[(&'static str, Duration)] {
        &self.laps
    }
}
