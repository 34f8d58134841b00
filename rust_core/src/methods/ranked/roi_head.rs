//! A perceptron scores any box from the features pooled around it, and moves its sides.

use fearless_simd::prelude::*;

use super::features::Features;
use super::model::{BOX_INPUTS, HIDDEN, HYPOTHESES, Model};
use crate::boxes::{Candidate, Rect};
use crate::network::convolution::{BLOCK, Source};
use crate::network::tensor::{MAX_ACTIVATION, TILE};
use crate::runtime::Context;
use crate::runtime::logistic::sigmoid;
use crate::runtime::simd::dispatch;

const BOXES_A_TASK: usize = 4 * TILE;
const INPUT_STEP: usize = BOX_INPUTS.next_multiple_of(64);
/// The activation that the top byte stands for.
const CEILING: f32 = 6.0;

/// What becomes of one box: itself, its best single adjustment, then other likely ones. Each has its expected
/// quality as its score.
pub type Hypotheses = [Candidate; 1 + HYPOTHESES];
pub const ADJUSTED: usize = 1;

/// Replaces `verdicts` with one for each box.
pub fn rescorer(
    context: &Context,
    model: &Model,
    features: &Features,
    rects: impl Iterator<Item = Rect>,
    verdicts: &mut Vec<Hypotheses>,
) {
    verdicts.clear();
    verdicts.extend(rects.map(|rect| [Candidate { rect, score: 0.0 }; _]));
    let level = context.level;
    context.threads.for_each_chunk(verdicts, BOXES_A_TASK, |_, verdicts| {
        let mut inputs = [0; TILE * INPUT_STEP];
        dispatch!(level, simd => for tile in verdicts.chunks_mut(TILE) {
            judge_tile(simd, model, features, tile, &mut inputs);
        });
    });
}

#[inline(always)]
fn judge_tile<S: Simd>(
    simd: S,
    model: &Model,
    features: &Features,
    tile: &mut [Hypotheses],
    inputs: &mut [u8],
) {
    for ([candidate, ..], input) in tile.iter().zip(inputs.chunks_exact_mut(INPUT_STEP)) {
        let scale = &features.scales()[features.home_of(candidate.rect)];
        let rect = candidate.rect.scaled(scale.zoom);
        scale.integral.pool(simd, &model.grid, rect.scaled([1.0 / model.pooled.1; 2]), input);
        let top = f32::from(MAX_ACTIVATION);
        let size = |side: f32| (side.sqrt().sqrt() * (top / CEILING) + 0.5).min(top) as u8;
        (input[BOX_INPUTS - 4], input[BOX_INPUTS - 3]) = (size(rect.width()), size(rect.height()));
    }
    let [cells, hidden, verdict] = &model.perceptron;
    let (mut first, mut second, mut verdicts) =
        ([0; TILE * HIDDEN], [0; TILE * HIDDEN], [[0.0; BLOCK]; TILE]);
    cells.apply(simd, inputs, INPUT_STEP, &mut first);
    hidden.apply(simd, &first, HIDDEN, &mut second);
    verdict.sum(simd, Source { data: &second, stride: 0, step: HIDDEN }, 0, &mut verdicts);
    for (verdict, outputs) in tile.iter_mut().zip(&verdicts) {
        let (given, (logits, moves)) = (verdict[0].rect, outputs.split_at(verdict.len()));
        let (Rect { x1, y1, x2, y2 }, across, down) = (given, given.width(), given.height());
        for (hypothesis, [left, top, right, bottom]) in verdict[1..].iter_mut().zip(moves.as_chunks().0) {
            let moved =
                Rect::new(x1 + left * across, y1 + top * down, x2 + right * across, y2 + bottom * down);
            hypothesis.rect = moved.within(features.size);
        }
        verdict.iter_mut().zip(logits).for_each(|(candidate, &logit)| candidate.score = sigmoid(logit));
    }
}
