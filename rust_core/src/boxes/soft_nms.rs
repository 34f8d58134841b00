//! Scored boxes laid out so that one box is compared with all of them at once: soft suppression and voting.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::boxes::{Candidate, Rect};
use crate::runtime::simd::{Level, dispatch};

/// The same on every level, so that sums are taken in the same order.
const LANES: usize = 16;

/// How much of its score a box loses to a pick: none up to IoU `from`, rising to all at `to`.
#[derive(Clone, Copy)]
pub struct IouRamp {
    pub from: f32,
    pub to: f32,
}

/// Unused places are empty boxes with no score.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Group {
    sides: [[f32; LANES]; 4],
    areas: [f32; LANES],
    scores: [f32; LANES],
}

impl Group {
    #[inline(always)]
    fn overlaps<S: Simd>(&self, simd: S, rect: Rect) -> f32x16<S> {
        let [x1, y1, x2, y2] = &self.sides;
        let across = vector(simd, x2).min(rect.x2) - vector(simd, x1).max(rect.x1);
        let down = vector(simd, y2).min(rect.y2) - vector(simd, y1).max(rect.y1);
        let common = across.max(0.0) * down.max(0.0);
        common / (vector(simd, &self.areas) + rect.area() - common).max(1e-6)
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f32; LANES]) -> f32x16<S> {
    f32x16::load_array_ref(simd, values)
}

/// From 0 at `from` to 1 at `to`.
#[inline(always)]
fn ramp<S: Simd>(values: f32x16<S>, IouRamp { from, to }: IouRamp) -> f32x16<S> {
    ((values - from) * (1.0 / (to - from))).max(0.0).min(1.0)
}

#[derive(Default)]
pub struct SoftNms {
    groups: Vec<Group>,
}

impl SoftNms {
    pub fn fill(&mut self, candidates: &[Candidate]) -> &mut Self {
        self.groups.clear();
        self.groups.resize(candidates.len().div_ceil(LANES), Group::default());
        for (group, candidates) in self.groups.iter_mut().zip(candidates.chunks(LANES)) {
            for (lane, &Candidate { rect, score }) in candidates.iter().enumerate() {
                let [x1, y1, x2, y2] = &mut group.sides;
                (x1[lane], y1[lane], x2[lane], y2[lane]) = (rect.x1, rect.y1, rect.x2, rect.y2);
                (group.areas[lane], group.scores[lane]) = (rect.area(), score);
            }
        }
        self
    }

    /// Calls `take(index, score)`, best first, until it returns false or no score is left. Each pick lowers
    /// the scores of the boxes that it overlaps.
    pub fn pick(&mut self, level: Level, decay: IouRamp, mut take: impl FnMut(usize, f32) -> bool) {
        dispatch!(level, simd => {
            let mut picked = Rect::default();
            while let Some((index, score)) = self.suppress(simd, picked, decay) {
                let (group, lane) = (&mut self.groups[index / LANES], index % LANES);
                let [x1, y1, x2, y2] = &group.sides;
                (picked, group.scores[lane]) = (Rect::new(x1[lane], y1[lane], x2[lane], y2[lane]), 0.0);
                if !take(index, score) {
                    break;
                }
            }
        });
    }

    /// Returns the best box left, the first of equals.
    #[inline(always)]
    fn suppress<S: Simd>(&mut self, simd: S, picked: Rect, decay: IouRamp) -> Option<(usize, f32)> {
        let zero = f32x16::splat(simd, 0.0);
        let mut best = zero;
        for group in &mut self.groups {
            let scores = vector(simd, &group.scores);
            let scores = scores - scores * ramp(group.overlaps(simd, picked), decay);
            // Flushed to zero before they can become subnormal, which is slow.
            let scores = scores.simd_gt(1e-20).select(scores, zero);
            scores.store_array(&mut group.scores);
            best = best.max(scores);
        }
        let best = Some(best.reduce_max()).filter(|&best| best > 0.0)?;
        for (number, group) in self.groups.iter().enumerate() {
            let found = vector(simd, &group.scores).simd_eq(best).to_bitmask();
            if found != 0 {
                return Some((number * LANES + found.trailing_zeros() as usize, best));
            }
        }
        None
    }

    /// What the boxes near `rect` make of it: their weighted mean, and the best score among them. A box
    /// counts for nothing up to IoU `nearness.from`, and in full from `nearness.to`.
    #[inline(always)]
    pub fn vote<S: Simd>(&self, simd: S, rect: Rect, nearness: IouRamp) -> Candidate {
        let zero = f32x16::splat(simd, 0.0);
        let (mut best, mut total, mut sums) = (zero, zero, [zero; 4]);
        for group in &self.groups {
            let support = vector(simd, &group.scores) * ramp(group.overlaps(simd, rect), nearness);
            let support = support.simd_gt(1e-6).select(support, zero);
            let weight = support * support;
            (best, total) = (best.max(support), total + weight);
            for (sum, sides) in sums.iter_mut().zip(&group.sides) {
                *sum += weight * vector(simd, sides);
            }
        }
        let (score, total) = (best.reduce_max(), sum_lanes(total));
        let mean = Rect::new(sum_lanes(sums[0]), sum_lanes(sums[1]), sum_lanes(sums[2]), sum_lanes(sums[3]));
        Candidate { rect: if score > 0.0 { mean.scaled([1.0 / total; 2]) } else { rect }, score }
    }
}

#[inline(always)]
fn sum_lanes<S: Simd>(lanes: f32x16<S>) -> f32 {
    let (low, high) = lanes.split();
    let (low, high) = (low + high).split();
    let [a, b, c, d] = (low + high).to_array();
    (a + b) + (c + d)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{noise, seeded};

    proptest! {
        #![proptest_config(seeded(32))]
        #[test]
        fn every_level_picks_and_votes_like_the_naive_loops(count in 0..70usize, seed: u64) {
            let candidate = |bytes: &[u8; 5]| {
                let [x, y, width, height, score] = bytes.map(f32::from);
                Candidate { rect: Rect::new(x / 4.0, y / 4.0, x / 4.0 + width + 1.0, y / 4.0 + height + 1.0), score: score / 255.0 }
            };
            let candidates: Vec<_> = noise(seed, 5 * count).as_chunks().0.iter().map(candidate).collect();
            let (mut left, mut expected) = (candidates.clone(), vec![]);
            while let Some(index) = (0..count).rev().max_by(|&a, &b| left[a].score.total_cmp(&left[b].score)).filter(|&i| left[i].score > 1e-20) {
                let picked = left[index];
                expected.push((index, picked.score));
                left.iter_mut().for_each(|other| other.score -= other.score * ((other.rect.iou(picked.rect) - 0.25) * 2.0).clamp(0.0, 1.0));
            }
            for level in Level::available() {
                let mut picks = vec![];
                SoftNms::default().fill(&candidates).pick(level, IouRamp { from: 0.25, to: 0.75 }, |index, score| {
                    picks.push((index, score));
                    true
                });
                prop_assert_eq!(&picks, &expected);

                let (rect, mut table) = (Rect::new(30.0, 30.0, 190.0, 170.0), SoftNms::default());
                table.fill(&candidates);
                let vote = dispatch!(level, simd => table.vote(simd, rect, IouRamp { from: 0.25, to: 0.75 }));
                let support = |other: &Candidate| other.score * ((other.rect.iou(rect) - 0.25) * 2.0).clamp(0.0, 1.0);
                prop_assert_eq!(vote.score, candidates.iter().map(support).fold(0.0, f32::max));
                let sum = |value: fn(Rect) -> f32| candidates.iter().map(|other| support(other).powi(2) * value(other.rect)).sum::<f32>();
                let right = if vote.score > 0.0 { sum(|rect| rect.x2) / sum(|_| 1.0) } else { rect.x2 };
                prop_assert!((vote.rect.x2 - right).abs() < 0.01);
            }
        }
    }
}
