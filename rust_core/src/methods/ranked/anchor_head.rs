//! The anchor heads: each cell of a few feature maps predicts a logit and a box for each anchor.

use fearless_simd::prelude::*;

use super::features::Features;
use super::model::{AnchorHead, MAX_ANCHORS, Model};
use crate::boxes::nms::Kept;
use crate::boxes::{Candidate, Rect, keep_best};
use crate::image::{Plane, grow};
use crate::network::convolution::Tiles;
use crate::network::tensor::Tensor;
use crate::runtime::lanes::{load, set_bits};
use crate::runtime::logistic::sigmoid;
use crate::runtime::simd::{Level, dispatch};

/// About this many cells predict one object, so NMS looks at so many more boxes than it keeps.
const CELLS_AN_OBJECT: usize = 5;

/// A logit, a shift across and down, and a growth in width and height: each for every anchor in turn.
type Prediction = [f32; (5 * MAX_ANCHORS).next_power_of_two()];

#[derive(Default)]
pub struct AnchorDecoder {
    predictions: Vec<Prediction>,
    /// With a border that is never a maximum.
    logits: Plane<f32>,
    kept: Kept,
}

impl AnchorDecoder {
    /// Replaces `out` with the best `count` boxes that are `wanted`, in working pixels.
    pub fn run(
        &mut self,
        level: Level,
        model: &Model,
        features: &Features,
        wanted: impl Fn(Rect) -> bool,
        count: usize,
        out: &mut Vec<Candidate>,
    ) {
        out.clear();
        for (number, scale) in features.scales().iter().enumerate() {
            let to_working = scale.zoom.map(f32::recip);
            for head in &model.heads {
                let (map, stride) = (scale.map(model, head.source), model.shapes[head.source].stride as f32);
                dispatch!(level, simd => {
                    self.predict(simd, level, head, map);
                    self.decode(simd, head, map, stride, model.policy.nms.is_none(), #[inline(always)] |rect, logit| {
                        let rect = rect.scaled(to_working).within(features.size);
                        // A fine scale sees only parts of a large object; its box for one is worth little.
                        if features.home_of(rect) <= number + 1 && wanted(rect) {
                            out.push(Candidate { rect, score: logit });
                        }
                    });
                });
            }
        }
        if let Some(most) = model.policy.nms {
            keep_best(out, CELLS_AN_OBJECT * count);
            self.kept.clear();
            dispatch!(level, simd => out.retain(#[inline(always)] |candidate| {
                let apart = self.kept.len() < count && self.kept.highest_iou(simd, candidate.rect, 0, most) <= most;
                apart.then(|| self.kept.push(candidate.rect)).is_some()
            }));
        }
        keep_best(out, count);
        out.iter_mut().for_each(|candidate| candidate.score = sigmoid(candidate.score));
    }

    #[inline(always)]
    fn predict<S: Simd>(&mut self, simd: S, level: Level, head: &AnchorHead, map: &Tensor) {
        grow(&mut self.predictions, map.width * map.height);
        for cells in Tiles::new(map.width, 0..map.height) {
            let source = head.convolution.source(map, 1, &cells);
            head.convolution.sum(
                simd,
                level,
                &source,
                0,
                #[inline(always)]
                |cell, [outputs, _]| {
                    self.predictions[cells[cell][1] * map.width + cells[cell][0]] = *outputs;
                },
            );
        }
    }

    #[inline(always)]
    fn decode<S: Simd>(
        &mut self,
        simd: S,
        head: &AnchorHead,
        map: &Tensor,
        stride: f32,
        peaks_only: bool,
        mut found: impl FnMut(Rect, f32),
    ) {
        let predictions = &self.predictions[..map.width * map.height];
        for (anchor, &[width, height]) in head.anchors.iter().enumerate() {
            self.logits.reshape(map.width + 2, map.height + 2);
            self.logits.data[..self.logits.stride * (map.height + 2)].fill(f32::NEG_INFINITY);
            for (y, row) in predictions.chunks(map.width).enumerate() {
                self.logits.row_mut(y + 1)[1..]
                    .iter_mut()
                    .zip(row)
                    .for_each(|(logit, outputs)| *logit = outputs[anchor]);
            }
            for y in 0..map.height {
                for left in (0..map.width).step_by(S::f32s::LEN) {
                    for x in
                        set_bits(chosen(simd, &self.logits, [left, y], peaks_only)).map(|lane| left + lane)
                    {
                        let output =
                            |part: usize| predictions[y * map.width + x][part * head.anchors.len() + anchor];
                        let centre_x = (x as f32 + 0.5) * stride + output(1) * width;
                        let centre_y = (y as f32 + 0.5) * stride + output(2) * height;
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

/// A bit for each cell from (left, y) on that is in the map or, with `peaks_only`, a local maximum.
#[inline(always)]
fn chosen<S: Simd>(simd: S, logits: &Plane<f32>, [left, y]: [usize; 2], peaks_only: bool) -> u64 {
    let (above, row, below) = (logits.padded_row(y), logits.padded_row(y + 1), logits.padded_row(y + 2));
    let centre: S::f32s = load(simd, row, left + 1);
    if !peaks_only {
        return centre.simd_gt(f32::NEG_INFINITY).to_bitmask();
    }
    let (mut earlier, mut later): (S::f32s, S::f32s) = (load(simd, row, left), load(simd, row, left + 2));
    for x in left..left + 3 {
        earlier = earlier.max(load::<S, S::f32s>(simd, above, x));
        later = later.max(load::<S, S::f32s>(simd, below, x));
    }
    // Strict on one side, so that a flat picture's plateau gives one peak and not thousands.
    (centre.simd_gt(earlier) & centre.simd_ge(later)).to_bitmask()
}

/// Like exp near zero.
#[inline(always)]
fn growth(x: f32) -> f32 {
    x + (x * x + 1.0).sqrt()
}
