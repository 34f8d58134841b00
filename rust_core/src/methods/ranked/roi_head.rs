//! The RoI head: a perceptron scores any box from the features pooled around it, and moves its sides.

use fearless_simd::prelude::*;

use super::features::Features;
use super::model::{BOX_INPUTS, HYPOTHESES, MAX_HIDDEN, Model};
use crate::boxes::{Candidate, Rect};
use crate::network::BLOCK;
use crate::network::convolution::{Source, TILE};
use crate::network::tensor::MAX_ACTIVATION;
use crate::runtime::Context;
use crate::runtime::logistic::sigmoid;
use crate::runtime::simd::{Level, dispatch};

const BOXES_A_TASK: usize = 4 * TILE;
const INPUT_STEP: usize = BOX_INPUTS.next_multiple_of(64);
/// The fourth root of the side that the top byte stands for.
const LONGEST_ROOT: f32 = 6.0;

/// What becomes of one box: itself, its best single adjustment, then other likely ones. Each has its expected
/// quality as its score.
pub type Hypotheses = [Candidate; 1 + HYPOTHESES];
pub const ADJUSTED: usize = 1;

/// Replaces `refined` with one for each box.
pub fn refine(
    context: &Context,
    model: &Model,
    features: &Features,
    rects: impl Iterator<Item = Rect>,
    refined: &mut Vec<Hypotheses>,
) {
    refined.clear();
    refined.extend(rects.map(|rect| [Candidate { rect, score: 0.0 }; _]));
    let level = context.level;
    context.threads.for_each_chunk(refined, BOXES_A_TASK, |_, refined| {
        let mut inputs = [0; TILE * INPUT_STEP];
        dispatch!(level, simd => for tile in refined.chunks_mut(TILE) {
            refine_tile(simd, level, model, features, tile, &mut inputs);
        });
    });
}

#[inline(always)]
fn refine_tile<S: Simd>(
    simd: S,
    level: Level,
    model: &Model,
    features: &Features,
    tile: &mut [Hypotheses],
    inputs: &mut [u8],
) {
    for ([candidate, ..], input) in tile.iter().zip(inputs.chunks_exact_mut(INPUT_STEP)) {
        let scale = &features.scales()[features.home_of(candidate.rect)];
        let rect = candidate.rect.scaled(scale.zoom);
        scale.integral.pool(
            simd,
            &model.grid,
            rect.scaled([1.0 / model.shapes[model.pooled].stride as f32; 2]),
            input,
        );
        let top = f32::from(MAX_ACTIVATION);
        let size = |side: f32| (side.sqrt().sqrt() * (top / LONGEST_ROOT) + 0.5).min(top) as u8;
        (input[BOX_INPUTS - 4], input[BOX_INPUTS - 3]) = (size(rect.width()), size(rect.height()));
    }
    let ([first, second, third], hidden) = (&model.roi_head, model.roi_head[0].outputs);
    let (mut once, mut twice, mut outputs) =
        ([0; TILE * MAX_HIDDEN], [0; TILE * MAX_HIDDEN], [[[0.0; BLOCK / 2]; 2]; TILE]);
    first.apply(simd, level, &Source::rows(inputs, INPUT_STEP), &mut once);
    second.apply(simd, level, &Source::rows(&once, hidden), &mut twice);
    third.sum(
        simd,
        level,
        &Source::rows(&twice, hidden),
        0,
        #[inline(always)]
        |cell, [low, high]| outputs[cell] = [*low, *high],
    );
    for (hypotheses, outputs) in tile.iter_mut().zip(&outputs) {
        let outputs = outputs.as_flattened();
        let (given, (logits, moves)) = (hypotheses[0].rect, outputs.split_at(hypotheses.len()));
        let (Rect { x1, y1, x2, y2 }, across, down) = (given, given.width(), given.height());
        for (hypothesis, [left, top, right, bottom]) in hypotheses[1..].iter_mut().zip(moves.as_chunks().0) {
            let moved =
                Rect::new(x1 + left * across, y1 + top * down, x2 + right * across, y2 + bottom * down);
            hypothesis.rect = moved.within(features.size);
        }
        hypotheses.iter_mut().zip(logits).for_each(|(candidate, &logit)| candidate.score = sigmoid(logit));
    }
}
