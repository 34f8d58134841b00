//! The order of the refined boxes, and their suppression.
//!
//! The paper multiplies each box's rank by a random number, which spreads the near copies that one window
//! gives. Here a box's priority is its window's probability, lowered for each later threshold, for the room that
//! whole segments leave in it, and for its overlap with the boxes already taken. That finds more objects, and
//! is the same on every run.

use fearless_simd::Simd;

use super::mtse::{Refined, SegmentBoxes};
use super::refiner::Batch;
use crate::boxes::Rect;
use crate::boxes::nms::Kept;
use crate::boxes::selection::Selection;
use crate::methods::bucket_queue::Queue;

// These four were chosen for recall on VOC2007 train.
const LATER_THRESHOLD: f32 = 0.96;
/// The share of its priority that a box keeps with no whole segment inside; it keeps all once they fill 78%.
const EMPTY_BOX: f32 = 0.15;
const FILL_GAIN: f32 = 1.4;
/// At IoU 0.8 a box keeps a sixth.
const OVERLAP_PENALTY: f32 = 18.0;

/// The table of recent boxes forgets some, which suppression then drops all the same.
const SEEN_BITS: u32 = 13;

struct Candidate {
    rect: Rect,
    priority: f32,
    /// The highest IoU with the first `compared` kept boxes.
    overlap: f32,
    compared: usize,
}

#[derive(Default)]
pub struct Ranking {
    most_overlap: f32,
    candidates: Vec<Candidate>,
    /// Half of all boxes repeat an earlier one exactly.
    seen: Vec<u64>,
    queue: Queue,
    kept: Kept,
    /// The n-th box scores what the n-th window did, which is about how often it covers an object.
    probabilities: Vec<f32>,
}

impl Ranking {
    pub fn restart(&mut self, most_overlap: f32) {
        self.most_overlap = most_overlap;
        self.candidates.clear();
        self.seen.clear();
        self.seen.resize(1 << SEEN_BITS, 0);
        self.queue.restart(0);
        self.kept.clear();
        self.probabilities.clear();
    }

    /// Offers what is settled as each window arrives, and returns whether more boxes are wanted.
    #[inline(always)]
    pub fn add_all<S: Simd>(
        &mut self,
        simd: S,
        batch: &Batch,
        thresholds: usize,
        segments: &SegmentBoxes,
        out: &mut Selection,
    ) -> bool {
        for (probability, refined) in batch {
            if !self.offer_above(simd, *probability, out) {
                return false;
            }
            self.add(simd, segments, *probability, refined, thresholds, out);
        }
        true
    }

    /// Takes the next window's boxes, one for each threshold.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        segments: &SegmentBoxes,
        probability: f32,
        refined: &Refined,
        thresholds: usize,
        out: &Selection,
    ) {
        self.probabilities.push(probability);
        self.queue.make_room(self.candidates.len() + thresholds);
        let mut priority = probability;
        for sides in (0..thresholds).map(|threshold| refined.at(threshold)) {
            let key = sides.0.iter().fold(0, |key, &side| key << 16 | u64::from(side as u16));
            let place = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SEEN_BITS);
            if std::mem::replace(&mut self.seen[place as usize], key) != key && out.admits(sides.rect()) {
                let fill = segments.fill(simd, sides);
                let priority = priority * (EMPTY_BOX + FILL_GAIN * fill * fill).min(1.0);
                self.queue.push(self.candidates.len(), priority);
                self.candidates.push(Candidate { rect: sides.rect(), priority, overlap: 0.0, compared: 0 });
            }
            priority *= LATER_THRESHOLD;
        }
    }

    /// Offers the boxes whose priority is above `floor`, and returns whether more are wanted.
    #[inline(always)]
    pub fn offer_above<S: Simd>(&mut self, simd: S, floor: f32, out: &mut Selection) -> bool {
        while let Some((index, queued)) = self.queue.pop_above(floor) {
            let candidate = &mut self.candidates[index];
            let overlap = self.kept.highest_iou(simd, candidate.rect, candidate.compared, self.most_overlap);
            candidate.compared = self.kept.len();
            if overlap > self.most_overlap {
                continue;
            }
            if overlap > candidate.overlap {
                candidate.overlap = overlap;
                let cubed = overlap * overlap * overlap;
                let priority = candidate.priority / (1.0 + OVERLAP_PENALTY * cubed * cubed);
                if priority < queued {
                    self.queue.push(index, priority);
                    continue;
                }
            }
            self.kept.push(candidate.rect);
            if !out
                .offer(candidate.rect, self.probabilities[self.kept.len().min(self.probabilities.len()) - 1])
            {
                return false;
            }
        }
        true
    }
}
