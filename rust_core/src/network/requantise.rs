//! From a block of sums back to bytes of activation.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x32};

use super::tensor::{MAX_ACTIVATION, Tensor};
use crate::Result;
use crate::runtime::lanes::{ROUNDER, load};
use crate::runtime::model_file::ModelFile;

/// Channels come in blocks of two AVX-512 vectors of sums.
pub const BLOCK: usize = 32;
pub const MAX_CHANNELS: usize = 1024;

pub type Floats<S> = [f32x16<S>; 2];

/// `sum × scale + bias`, for each channel.
pub struct Affine(Vec<[[f32; BLOCK]; 2]>);

impl Affine {
    /// Reads `name.scale` and `name.bias`.
    pub fn load(file: &ModelFile, name: &str, channels: usize) -> Result<Self> {
        let [scale, bias] = ["scale", "bias"].map(|part| file.shaped(&format!("{name}.{part}"), [channels]));
        Ok(Self::new(&scale?, &bias?))
    }

    pub fn new(scale: &[f32], bias: &[f32]) -> Self {
        let padded = |values: &[f32]| std::array::from_fn(|at| values.get(at).copied().unwrap_or(0.0));
        Self(
            scale
                .chunks(BLOCK)
                .zip(bias.chunks(BLOCK))
                .map(|(scale, bias)| [padded(scale), padded(bias)])
                .collect(),
        )
    }

    #[inline(always)]
    pub fn of_block<S: Simd>(&self, simd: S, block: usize) -> [Floats<S>; 2] {
        let [scale, bias] = &self.0[block];
        [floats(simd, scale), floats(simd, bias)]
    }
}

#[inline(always)]
pub fn floats<S: Simd>(simd: S, values: &[f32]) -> Floats<S> {
    [load(simd, values, 0), load(simd, values, BLOCK / 2)]
}

#[inline(always)]
pub fn scaled<S: Simd>(sums: [i32x16<S>; 2], [scale, bias]: [Floats<S>; 2]) -> Floats<S> {
    [
        sums[0].to_float::<f32x16<S>>() * scale[0] + bias[0],
        sums[1].to_float::<f32x16<S>>() * scale[1] + bias[1],
    ]
}

/// A map that is added to a layer's output, at its resolution or half that, with a gain for each channel.
#[derive(Clone, Copy)]
pub struct Skip<'a> {
    pub map: &'a Tensor,
    pub gains: &'a [f32],
}

#[inline(always)]
pub fn with_skip<S: Simd>(simd: S, values: Floats<S>, added: &[u8], gains: Floats<S>) -> Floats<S> {
    let (low, high) = load::<S, u8x32<S>>(simd, added, 0).widen();
    let (low, high) = low.combine(high).widen();
    scaled([low.cast_signed(), high.cast_signed()], [gains, values])
}

/// Rounds, and clips to the activations' range.
#[inline(always)]
pub fn store_bytes<S: Simd>([low, high]: Floats<S>, out: &mut [u8]) {
    let top = f32::from(MAX_ACTIVATION);
    let (low, high) = (low.max(0.0).min(top) + ROUNDER, high.max(0.0).min(top) + ROUNDER);
    let (first, second) = (low.to_bits() & 0xff).relaxed_narrow(high.to_bits() & 0xff).split();
    first.relaxed_narrow(second).store_slice(&mut out[..BLOCK]);
}
