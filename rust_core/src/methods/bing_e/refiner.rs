//! BING's windows, refined a batch at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::mtse::{MAX_THRESHOLDS, Refined, SegmentBoxes, Sides, Straddlers};
use crate::image::Rgb;
use crate::methods::bing::{Model, Search, Window};
use crate::runtime::clock::StageClock;
use crate::runtime::simd::{Level, dispatch};

/// Windows' probabilities and boxes, best first.
pub type Batch = Vec<(f32, Refined)>;

pub struct Refiner {
    search: Search,
    /// The search may run beside other work, which has the frame's clock.
    clock: StageClock,
    waiting: VecDeque<Window>,
    thresholds: [f32; MAX_THRESHOLDS],
    straddlers: Straddlers,
}

impl Refiner {
    pub fn new(model: Arc<Model>, thresholds: &[f32]) -> Self {
        let (clock, waiting, straddlers) = Default::default();
        let thresholds = std::array::from_fn(|at| thresholds[at % thresholds.len()]);
        Self { search: Search::new(model), clock, waiting, thresholds, straddlers }
    }

    pub fn start(&mut self, image: &Rgb) {
        self.search.start(image);
        self.waiting.clear();
    }

    /// Searches until `count` windows are waiting, or there are no more.
    pub fn find_windows(&mut self, level: Level, image: &Rgb, count: usize) {
        if self.waiting.len() < count {
            self.search.resume(level, image, &mut self.clock, |window| {
                self.waiting.push_back(window);
                self.waiting.len() < count
            });
        }
    }

    /// Replaces `batch` with the next `count` windows, or with those that are left.
    pub fn refine(
        &mut self,
        level: Level,
        image: &Rgb,
        segments: &SegmentBoxes,
        count: usize,
        batch: &mut Batch,
    ) {
        self.find_windows(level, image, count);
        batch.clear();
        dispatch!(level, simd => for window in self.waiting.drain(..count.min(self.waiting.len())) {
            let refined = segments.refine(simd, Sides::of(window.rect), &self.thresholds, &mut self.straddlers);
            batch.push((window.probability, refined));
        });
    }
}
