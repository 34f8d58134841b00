//! BING's two learned stages: the 8×8 filter, and each window size's calibration.

use super::WINDOW;
use super::pyramid::Scale;
use crate::error::{Result, require};
use crate::runtime::model_file::{ModelBytes, ModelFile};

const KIND: &str = "bing";
const VERSION: u32 = 1;

/// The filter is its own mirror image, so only its left half is kept.
pub const HALF: usize = WINDOW / 2;
pub type Weights<T> = [[T; HALF]; WINDOW];
/// Calibrated window sides along an axis: 16, 32 ... 512 pixels, in a picture 500 long.
pub const SIDES: usize = 6;

pub const MAX_BASES: usize = 8;
pub const MAX_PLANES: usize = 4;
/// A basis is at most 64 × 15 from a window, and 68 × 960 fits 16 bits; rounding adds half a unit a basis.
const COEFFICIENT_SUM: f32 = 64.0;

#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
pub struct Options {
    /// Binary vectors that approximate the filter.
    pub n_w: usize,
    /// Top bits of each gradient that are kept.
    pub n_g: usize,
    /// False scores with the 64 weights themselves.
    pub binarise: bool,
    /// Windows with a shorter side, in working pixels, are skipped.
    pub min_window: usize,
    /// A window blocks 5×5 positions of its size; one that covers more than this share of the picture, 3×3;
    /// more than four times this share, none.
    pub dense_above: f32,
}

impl Default for Options {
    fn default() -> Self {
        Self { n_w: 2, n_g: 4, binarise: true, min_window: 0, dense_above: 1.0 }
    }
}

/// `slope * x + bias`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub slope: f32,
    pub bias: f32,
}

impl Line {
    #[inline(always)]
    pub fn at(self, x: f32) -> f32 {
        self.slope * x + self.bias
    }

    fn towards(self, other: Line, share: f32) -> Line {
        let mix = |a: f32, b: f32| a + (b - a) * share;
        Line { slope: mix(self.slope, other.slope), bias: mix(self.bias, other.bias) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Basis {
    /// A bit is set where the vector is +1; the top row is the top bit.
    pub columns: [u8; HALF],
    pub coefficient: u16,
    /// For the low and the high half of each column, its Hamming distance to every four bits.
    pub distances: [[[u8; 16]; 2]; HALF],
}

#[derive(Clone, Debug)]
pub enum Filter {
    /// Responds with 65535 less the weighted Hamming distances to its bases.
    Binary { bases: Vec<Basis>, kept_bits: u8 },
    /// Responds with the top 16 of the 24 bits of `offset` plus the dot product.
    Full { weights: Weights<i16>, offset: i32 },
}

#[derive(Clone, Debug)]
pub struct Model {
    pub(super) filter: Filter,
    /// From the filter's 16-bit response to the paper's score.
    pub(super) score: Line,
    pub(super) highest_response: u16,
    pub(super) min_window: usize,
    pub(super) dense_above: f32,
    /// From score to probability, by window height and then width.
    calibration: [[Line; SIDES]; SIDES],
}

impl Model {
    pub fn load(bytes: ModelBytes, options: Options) -> Result<Self> {
        let file = ModelFile::open(bytes, KIND, VERSION)?;
        let weights = file.shaped::<f32, 2>("filter", [WINDOW, HALF])?;
        let lines = file.shaped::<f32, 3>("calibration", [SIDES, SIDES, 2])?;
        if !(1e-12..1e12).contains(&weights.iter().map(|weight| weight.abs()).sum::<f32>()) {
            return Err(file.damaged("filter is zero or huge"));
        }
        if lines.chunks(2).any(|line| !(0.0..1e12).contains(&line[0]) || line[1].abs() > 1e12) {
            return Err(file.damaged("calibration falls or is huge"));
        }
        let line = |at: usize| Line { slope: lines[2 * at], bias: lines[2 * at + 1] };
        let calibration = std::array::from_fn(|y| std::array::from_fn(|x| line(y * SIDES + x)));
        Self::new(std::array::from_fn(|y| weights.as_chunks().0[y]), calibration, options)
    }

    pub fn new(weights: Weights<f32>, calibration: [[Line; SIDES]; SIDES], options: Options) -> Result<Self> {
        let Options { n_w, n_g, binarise, min_window, dense_above } = options;
        require((0.0..=1.0).contains(&dense_above), "dense_above must be 0 to 1")?;
        require((1..=MAX_BASES).contains(&n_w), format_args!("n_w must be 1 to {MAX_BASES}, not {n_w}"))?;
        require((1..=MAX_PLANES).contains(&n_g), format_args!("n_g must be 1 to {MAX_PLANES}, not {n_g}"))?;
        let (filter, score, highest_response) =
            if binarise { binary(weights, n_w, n_g) } else { full(weights) };
        Ok(Self { filter, score, highest_response, min_window, dense_above, calibration })
    }

    /// Where a window size lies in the calibration table, across and down. The table is stretched so that
    /// its first side stays 16 pixels and its last stays the whole picture, whatever the working size.
    pub fn table_place(scale: Scale, longest_side: usize) -> [f32; 2] {
        let last = (SIDES - 1) as f32;
        let octaves = (longest_side as f32 * 32.0 / 500.0).log2().max(1.0);
        scale.map(|halvings| ((halvings - 1) as f32 * last / octaves).min(last))
    }

    /// From response to probability.
    pub(super) fn probability(&self, scale: Scale, longest_side: usize) -> Line {
        let [(x, across), (y, down)] = Self::table_place(scale, longest_side).map(|place| {
            let before = (place as usize).min(SIDES - 2);
            (before, place - before as f32)
        });
        let row = |y: usize| self.calibration[y][x].towards(self.calibration[y][x + 1], across);
        let line = row(y).towards(row(y + 1), down);
        Line { slope: line.slope * self.score.slope, bias: line.at(self.score.bias) }
    }
}

/// The paper's Algorithm 1: each basis is the sign of what the earlier ones left over.
fn approximate(mut residual: Weights<f32>, count: usize) -> Vec<(f32, Weights<i32>)> {
    let mut next = || {
        let signs = residual.map(|row| row.map(|weight| if weight < 0.0 { -1 } else { 1 }));
        let left = residual.as_flattened_mut();
        let coefficient = left.iter().map(|weight| weight.abs()).sum::<f32>() / left.len() as f32;
        left.iter_mut()
            .zip(signs.as_flattened())
            .for_each(|(weight, &sign)| *weight -= coefficient * sign as f32);
        (coefficient, signs)
    };
    (0..count).map(|_| next()).collect()
}

fn binary(weights: Weights<f32>, n_w: usize, n_g: usize) -> (Filter, Line, u16) {
    let terms = approximate(weights, n_w);
    let unit = terms.iter().map(|term| term.0).sum::<f32>() / COEFFICIENT_SUM;
    let (mut bases, mut rounded, mut blank_response) = (vec![], [0; WINDOW * HALF], i32::from(u16::MAX));
    for (coefficient, signs) in terms {
        let coefficient = (coefficient / unit).round() as u16;
        let columns: [u8; HALF] =
            std::array::from_fn(|x| signs.iter().fold(0, |bits, row| bits << 1 | u8::from(row[x] > 0)));
        let ones: u32 = columns.iter().map(|column| 2 * column.count_ones()).sum();
        blank_response -= i32::from(coefficient) * 15 * ones as i32;
        rounded
            .iter_mut()
            .zip(signs.as_flattened())
            .for_each(|(sum, sign)| *sum += i32::from(coefficient) * sign);
        let distances = columns.map(|column| {
            [column & 15, column >> 4]
                .map(|half| std::array::from_fn(|bits| (half ^ bits as u8).count_ones() as u8))
        });
        bases.push(Basis { columns, coefficient, distances });
    }
    let dropped_bits = 0xff_u8 >> n_g;
    // Adding back what the dropped bits hold on average lets one calibration serve every `n_g`.
    let dropped = f32::from(dropped_bits) * unit * rounded.iter().sum::<i32>() as f32;
    let score = Line { slope: 16.0 * unit, bias: dropped - 16.0 * unit * blank_response as f32 };
    let highest = blank_response + 2 * 15 * rounded.iter().map(|&weight| weight.max(0)).sum::<i32>();
    (Filter::Binary { bases, kept_bits: !dropped_bits }, score, highest as u16)
}

fn full(weights: Weights<f32>) -> (Filter, Line, u16) {
    // Both halves' weights come to under 2^16 in size, so with 8-bit gradients the sums span 24 bits.
    let unit = weights.as_flattened().iter().map(|weight| weight.abs()).sum::<f32>() / 32_000.0;
    let weights = weights.map(|row| row.map(|weight| (weight / unit).round() as i16));
    let offset =
        -2 * 255 * weights.as_flattened().iter().map(|&weight| i32::from(weight.min(0))).sum::<i32>();
    (Filter::Full { weights, offset }, Line { slope: 256.0 * unit, bias: -unit * offset as f32 }, u16::MAX)
}
