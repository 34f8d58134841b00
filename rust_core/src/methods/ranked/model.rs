//! The network's graph and weights, validated so that no file can make inference misbehave.

use crate::Result;
use crate::network::convolution::{BLOCK, Convolution};
use crate::network::cues::{CUE_STRIDE, CUES};
use crate::network::roi_pooling::{CELLS, POOLED_CHANNELS};
use crate::runtime::model_file::{ModelBytes, ModelFile};

const VERSION: u32 = 1;
const MAX_LAYERS: usize = 64;
const MAX_STRIDE: usize = 256;
const NO_TENSOR: u8 = 255;
pub const ANCHORS: usize = 3;
pub const HIDDEN: usize = 128;
/// The pooled cells, the box's width and height, and two bytes of padding.
pub const BOX_INPUTS: usize = CELLS * CELLS * POOLED_CHANNELS + 4;
/// The boxes that the second pass makes of one.
pub const HYPOTHESES: usize = 6;
/// A logit for the box as given and for each hypothesis, then the moves of each hypothesis's sides.
const VERDICTS: usize = 1 + 5 * HYPOTHESES;

/// Tensor 0 is the cues, and tensor `i + 1` is the output of layer `i`.
pub struct Layer {
    pub dense: Convolution,
    pub source: usize,
    pub add: Option<usize>,
}

/// Gives each cell of a tensor a logit and a box for each anchor.
pub struct AnchorHead {
    pub dense: Convolution,
    pub source: usize,
    pub stride: f32,
    /// Widths and heights.
    pub anchors: [[f32; 2]; ANCHORS],
}

pub struct Model {
    pub layers: Vec<Layer>,
    pub heads: Vec<AnchorHead>,
    /// The tensor that boxes are pooled from, and its stride.
    pub pooled: (usize, f32),
    /// Where a box is cut into cells, as shares of each side.
    pub grid: [f32; CELLS + 1],
    pub perceptron: [Convolution; 3],
    /// The chance of an object at evenly spaced square roots of the suppressed score.
    calibration: Vec<f32>,
}

impl Model {
    pub fn load(bytes: ModelBytes) -> Result<Self> {
        let file = ModelFile::open(bytes, "ranked", VERSION)?;
        let check = |holds: bool, what: &str| {
            if holds { Ok(()) } else { Err(file.damaged(format_args!("{what} is inconsistent"))) }
        };

        let (graph, [count, columns]) = file.tensor::<u8, 2>("graph")?;
        check(count <= MAX_LAYERS && columns == 2, "the graph")?;
        let (mut layers, mut tensors) = (vec![], vec![(CUES, CUE_STRIDE)]);
        for (index, &[source, add]) in graph.as_chunks().0.iter().enumerate() {
            let (dense, source) = (Convolution::load(&file, &format!("layer{index}"))?, usize::from(source));
            check(tensors.get(source).is_some_and(|&(channels, _)| channels == dense.channels), "the graph")?;
            let (stride, add) =
                (tensors[source].1 * dense.stride(), (add != NO_TENSOR).then_some(usize::from(add)));
            let fits = |add| {
                [(dense.outputs, stride), (dense.outputs, 2 * stride)]
                    .iter()
                    .any(|fit| tensors.get(add) == Some(fit))
            };
            check(dense.outputs % BLOCK == 0 && stride <= MAX_STRIDE && add.is_none_or(fits), "the graph")?;
            tensors.push((dense.outputs, stride));
            layers.push(Layer { dense, source, add });
        }

        let (sources, [count]) = file.tensor::<u8, 1>("guessers")?;
        check(count <= MAX_LAYERS, "the first pass")?;
        let anchors: Vec<f32> = file.shaped("anchors", [count, ANCHORS, 2])?;
        let mut heads = vec![];
        for (index, (source, &anchors)) in
            sources.into_iter().zip(anchors.as_chunks().0.as_chunks().0).enumerate()
        {
            let (dense, source) =
                (Convolution::load(&file, &format!("guesser{index}"))?, usize::from(source));
            let channels = tensors.get(source).map(|&(channels, _)| channels);
            check(
                (dense.kernel, Some(dense.channels), dense.outputs) == (1, channels, 5 * ANCHORS),
                "the first pass",
            )?;
            heads.push(AnchorHead { dense, source, stride: tensors[source].1 as f32, anchors });
        }

        let pooled = usize::from(file.shaped::<u8, 1>("pooled", [1])?[0]);
        check(
            tensors.get(pooled).is_some_and(|&(channels, _)| channels == POOLED_CHANNELS),
            "the pooled layer",
        )?;
        let grid = file.shaped::<f32, 1>("grid", [CELLS + 1])?.as_chunks().0[0];
        check(grid.is_sorted() && grid.iter().all(|cut| cut.abs() <= 2.0), "the grid")?;
        let perceptron = [
            Convolution::load(&file, "cells")?,
            Convolution::load(&file, "hidden")?,
            Convolution::load(&file, "verdict")?,
        ];
        let shapes = perceptron.each_ref().map(|dense| (dense.kernel, dense.channels, dense.outputs));
        check(
            shapes == [(1, BOX_INPUTS, HIDDEN), (1, HIDDEN, HIDDEN), (1, HIDDEN, VERDICTS)],
            "the second pass",
        )?;
        let (calibration, [knots]) = file.tensor::<f32, 1>("calibration")?;
        check(
            knots >= 2 && calibration.is_sorted() && calibration[0] >= 0.0 && calibration[knots - 1] <= 1.0,
            "the calibration",
        )?;
        Ok(Self { layers, heads, pooled: (pooled, tensors[pooled].1 as f32), grid, perceptron, calibration })
    }

    /// The chance that a box with this score, from 0 to 1, covers an object. It never falls as the score rises.
    pub fn calibrated(&self, score: f32) -> f32 {
        let last = self.calibration.len() - 1;
        let place = score.sqrt().min(1.0) * last as f32;
        let knot = (place as usize).min(last - 1);
        let (below, above) = (self.calibration[knot], self.calibration[knot + 1]);
        (below + (above - below) * (place - knot as f32)).min(above)
    }
}
