//! Each cell of a few feature maps guesses a box for each anchor. Local maxima become candidates.

use fearless_simd::prelude::*;

use super::features::Features;
use super::model::{ANCHORS, AnchorHead, Model};
use crate::boxes::{Candidate, Rect};
use crate::image::{Plane, grow};
use crate::network::convolution::BLOCK;
use crate::network::tensor::{TILE, Tensor};
use crate::runtime::lanes::{load, set_bits};
use crate::runtime::logistic::sigmoid;
use crate::runtime::simd::{Level, dispatch};

/// A logit, a shift across and down, and a growth in width and height: each for every anchor in turn.
type Guess = [f32; (5 * ANCHORS).next_power_of_two()];

#[derive(Default)]
pub struct AnchorDecoder {
    guesses: Vec<Guess>,
    /// With a border that is never a maximum.
    logits: [Plane<f32>; ANCHORS],
}

impl AnchorDecoder {
    /// Appends the candidates, in working pixels and in no useful order.
    pub fn run(&mut self, level: Level, model: &Model, features: &Features, out: &mut Vec<Candidate>) {
        for (number, scale) in features.scales().iter().enumerate() {
            let to_working = scale.zoom.map(f32::recip);
            for head in &model.heads {
                let map = &scale.tensors[head.source];
                dispatch!(level, simd => {
                    self.guess(simd, head, map);
                    self.find_peaks(simd, head, map, |rect, logit| {
                        let rect = rect.scaled(to_working).within(features.size);
                        // A fine scale sees only parts of a large object; its guess at one is worth little.
                        if features.home_of(rect) <= number + 1 {
                            out.push(Candidate { rect, score: sigmoid(logit) });
                        }
                    });
                });
            }
        }
    }

    #[inline(always)]
    fn guess<S: Simd>(&mut self, simd: S, head: &AnchorHead, map: &Tensor) {
        grow(&mut self.guesses, map.width * map.height);
        for logits in &mut self.logits {
            logits.reshape(map.width + 2, map.height + 2);
            logits.data[..logits.stride * logits.height].fill(f32::NEG_INFINITY);
        }
        let mut sums = [[0.0; BLOCK]; TILE];
        for y in 0..map.height {
            for left in (0..map.width).step_by(TILE) {
                head.dense.sum(simd, head.dense.source(map, left, y), 0, &mut sums);
                for (sums, x) in sums.iter().zip(left..map.width) {
                    self.guesses[y * map.width + x] = sums.as_chunks().0[0];
                    for (logits, &logit) in self.logits.iter_mut().zip(sums) {
                        logits.data[(y + 1) * logits.stride + x + 1] = logit;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn find_peaks<S: Simd>(
        &self,
        simd: S,
        head: &AnchorHead,
        map: &Tensor,
        mut found: impl FnMut(Rect, f32),
    ) {
        for (anchor, (logits, [width, height])) in self.logits.iter().zip(head.anchors).enumerate() {
            for y in 0..map.height {
                let (above, row, below) =
                    (logits.padded_row(y), logits.padded_row(y + 1), logits.padded_row(y + 2));
                for left in (0..map.width).step_by(S::f32s::LEN) {
                    let (mut earlier, mut later): (S::f32s, S::f32s) =
                        (load(simd, row, left), load(simd, row, left + 2));
                    for x in left..left + 3 {
                        earlier = earlier.max(load::<S, S::f32s>(simd, above, x));
                        later = later.max(load::<S, S::f32s>(simd, below, x));
                    }
                    // Strict on one side, so that a flat picture's plateau gives one peak and not thousands.
                    let centre: S::f32s = load(simd, row, left + 1);
                    for x in set_bits((centre.simd_gt(earlier) & centre.simd_ge(later)).to_bitmask())
                        .map(|lane| left + lane)
                    {
                        let output = |part: usize| self.guesses[y * map.width + x][part * ANCHORS + anchor];
                        let centre_x = (x as f32 + 0.5) * head.stride + output(1) * width;
                        let centre_y = (y as f32 + 0.5) * head.stride + output(2) * height;
                        let (across, down) =
                            (0.5 * width * growth(output(3)), 0.5 * height * growth(output(4)));
                        found(
                            Rect::new(centre_x - across, centre_y - down, centre_x + across, centre_y + down),
                            output(0),
                        );
                    }
                }
            }
        }
    }
}

/// Like exp near zero.
#[inline(always)]
fn growth(x: f32) -> f32 {
    x + (x * x + 1.0).sqrt()
}
