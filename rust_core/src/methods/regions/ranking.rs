//! The order of the proposals.

use super::groups::Group;
use crate::boxes::nms::Kept;
use crate::boxes::selection::Selection;
use crate::runtime::logistic::ln;
use crate::runtime::simd::{Level, dispatch};

/// A box loses `REPEAT_PENALTY` in log-odds for each unit of IoU with a better one beyond `FREE_OVERLAP`.
const FREE_OVERLAP: f32 = 0.3;
const REPEAT_PENALTY: f32 = 3.0;
/// Boxes that are ranked however few are wanted, so that `top_k` up to this only cuts one list short.
const LEAST_RANKED: usize = 1000;

#[derive(Default)]
pub struct Ranking {
    by_odds: Vec<(f32, u32)>,
    kept: Kept,
    /// Log-odds and group, best first.
    pub ranked: Vec<(f32, u32)>,
}

impl Ranking {
    pub fn run(
        &mut self,
        level: Level,
        weights: &[f32; 12],
        groups: &[Group],
        size: [f32; 2],
        nms: f32,
        wanted: &Selection,
    ) {
        let best_first = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let admitted = groups.iter().zip(0..).filter(|(group, _)| wanted.admits(group.region.bounds));
        self.by_odds.clear();
        self.by_odds.extend(admitted.map(|(group, index)| (log_odds(weights, group, size), index)));
        self.by_odds.sort_unstable_by(best_first);
        self.ranked.clear();
        self.kept.clear();
        dispatch!(level, simd => {
            for &(odds, index) in &self.by_odds {
                let bounds = groups[index as usize].region.bounds;
                let overlap = self.kept.highest_iou(simd, bounds, 0, nms);
                if overlap <= nms {
                    self.kept.push(bounds);
                    self.ranked.push((odds - REPEAT_PENALTY * (overlap - FREE_OVERLAP).max(0.0), index));
                    if self.ranked.len() >= wanted.budget().max(LEAST_RANKED) {
                        break;
                    }
                }
            }
        });
        self.ranked.sort_unstable_by(best_first);
    }
}

/// Of being the group that fits some object best; linear in `weights`. As in the paper, a group that merges
/// late, and so has few rivals, ranks high.
pub fn log_odds(weights: &[f32; 12], group: &Group, [width, height]: [f32; 2]) -> f32 {
    let [bias, of_contours, of_colours, balance, pair_of_contours, rivals, shape @ ..] = *weights;
    let [large, large_squared, stretched, strong, ragged, at_rim] = shape;
    let Group { region, outline, .. } = group;
    let bounds = region.bounds;
    let (size, aspect) = (ln(bounds.area() / (width * height)), ln(bounds.width() / bounds.height()));
    let rims = [bounds.x1 == 0.0, bounds.y1 == 0.0, bounds.x2 == width, bounds.y2 == height];
    // Rounding can leave the whole picture's outline slightly negative.
    let (length, strength) = (outline.length.max(0.0) + 1.0, outline.strength.max(0.0) + 0.1);
    let origin = match (group.formed, group.by_contours) {
        (true, true) => of_contours,
        (true, false) => of_colours,
        // A pair that is mostly one of its parts adds little to it.
        (false, by_contours) => {
            balance * ln(group.balance + 0.02) + pair_of_contours * f32::from(by_contours)
        }
    };
    bias + origin
        + rivals * ln(group.rivals as f32)
        + (large + large_squared * size) * size
        + stretched * aspect * aspect
        + strong * ln(strength / length + 0.01)
        + ragged * ln(length / (bounds.width() + bounds.height()) + 0.3)
        + at_rim * rims.into_iter().filter(|&touches| touches).count() as f32
}
