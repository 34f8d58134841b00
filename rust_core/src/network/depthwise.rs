//! A convolution of each channel with itself. A channel is a 16-bit lane: its weights are small enough in all
//! that its sum, counted from the least it can be, fits one.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x32};

use super::requantise::{Affine, BLOCK, MAX_CHANNELS, scaled, store_bytes};
use super::tensor::{MAX_ACTIVATION, Tensor};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::lanes::load;
use crate::runtime::model_file::ModelFile;
use crate::runtime::simd::dispatch;

/// Cells along a row that share their loads.
const SPAN: usize = 4;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([u16; BLOCK]);

pub struct Depthwise {
    kernel: usize,
    pub channels: usize,
    /// By block: how far below zero a sum can be, then the weights of each tap. Products wrap.
    weights: Vec<Lanes>,
    affine: Affine,
}

impl Depthwise {
    /// Reads `name.weights` (kernel, kernel, 1, channels), `name.scale` and `name.bias`.
    pub fn load(file: &ModelFile, name: &str) -> Result<Self> {
        let (weights, [kernel, across, inputs, channels]) = file.tensor(&format!("{name}.weights"))?;
        let shaped = [3, 5].contains(&kernel) && [across, inputs, channels % BLOCK] == [kernel, 1, 0];
        let affine = Affine::load(file, name, channels)?;
        let layer = (shaped && (1..=MAX_CHANNELS).contains(&channels))
            .then(|| Self::new(kernel, channels, &weights, affine));
        layer
            .flatten()
            .ok_or_else(|| file.damaged(format_args!("layer {name} has an impossible shape or weights")))
    }

    fn new(kernel: usize, channels: usize, weights: &[i8], affine: Affine) -> Option<Self> {
        let mut packed = vec![Lanes([0; BLOCK]); channels / BLOCK * (1 + kernel * kernel)];
        for channel in 0..channels {
            let taps = || weights[channel..].iter().step_by(channels).map(|&weight| i32::from(weight));
            u16::try_from(taps().map(i32::abs).sum::<i32>() * i32::from(MAX_ACTIVATION)).ok()?;
            let depth = taps().map(|weight| -weight.min(0)).sum::<i32>() * i32::from(MAX_ACTIVATION);
            let block = &mut packed[channel / BLOCK * (1 + kernel * kernel)..];
            for (lanes, value) in block.iter_mut().zip([depth].into_iter().chain(taps())) {
                lanes.0[channel % BLOCK] = value as u16;
            }
        }
        Some(Self { kernel, channels, weights: packed, affine })
    }

    /// `out` has its shape already: the input's size over `stride`, which is 1 or 2.
    pub fn convolve(&self, context: &Context, input: &Tensor, stride: usize, out: &mut Tensor) {
        let (level, width, row_bytes) = (context.level, out.width, out.stride);
        out.for_each_band(context.threads, |rows, out| {
            dispatch!(level, simd => {
                for (y, out) in rows.zip(out.chunks_mut(row_bytes)) {
                    let out = &mut out[..width * self.channels];
                    match (self.kernel, stride) {
                        (3, 1) => self.convolve_row::<_, 3, 1>(simd, input, y, out),
                        (3, _) => self.convolve_row::<_, 3, 2>(simd, input, y, out),
                        (_, 1) => self.convolve_row::<_, 5, 1>(simd, input, y, out),
                        (_, _) => self.convolve_row::<_, 5, 2>(simd, input, y, out),
                    }
                }
            })
        });
    }

    #[inline(always)]
    fn convolve_row<S: Simd, const KERNEL: usize, const STRIDE: usize>(
        &self,
        simd: S,
        input: &Tensor,
        y: usize,
        out: &mut [u8],
    ) {
        let (channels, columns) = (self.channels, (SPAN - 1) * STRIDE + KERNEL);
        for (span, out) in out.chunks_mut(SPAN * channels).enumerate() {
            let corner =
                input.offset(span * SPAN * STRIDE, y * STRIDE) - KERNEL / 2 * (input.stride + channels);
            for (block, weights) in self.weights.chunks_exact(1 + KERNEL * KERNEL).enumerate() {
                let depth: u16x32<S> = load(simd, &weights[0].0, 0);
                let mut sums = [depth; SPAN];
                for row in 0..KERNEL {
                    let bytes = &input.data[corner + row * input.stride + block * BLOCK..];
                    let mut cells = [depth; (SPAN - 1) * 2 + 5];
                    for (column, cell) in cells[..columns].iter_mut().enumerate() {
                        let (low, high) = load::<S, u8x32<S>>(simd, bytes, column * channels).widen();
                        *cell = low.combine(high);
                    }
                    for tap in 0..KERNEL {
                        let weight: u16x32<S> = load(simd, &weights[1 + row * KERNEL + tap].0, 0);
                        for (cell, sum) in sums.iter_mut().enumerate() {
                            *sum += cells[cell * STRIDE + tap] * weight;
                        }
                    }
                }
                let (affine, depth) = (self.affine.of_block(simd, block), depth.widen());
                for (cell, sum) in sums.into_iter().enumerate() {
                    if let Some(out) =
                        out.get_mut(cell * channels + block * BLOCK..).filter(|out| !out.is_empty())
                    {
                        let (low, high) = sum.widen();
                        store_bytes(
                            scaled([(low - depth.0).cast_signed(), (high - depth.1).cast_signed()], affine),
                            out,
                        );
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::clock::StageClock;
    use crate::runtime::simd::Level;
    use crate::runtime::threads::Threads;
    use crate::testing::{noise, seeded};

    proptest! {
        #![proptest_config(seeded(32))]
        #[test]
        fn every_level_convolves_like_the_naive_loops(
            (kernel, stride, blocks) in (prop_oneof![Just(3usize), Just(5)], 1..=2usize, 1..3usize),
            (width, height, zero, seed) in (1..15usize, 1..11usize, prop_oneof![Just(0u8), Just(64)], any::<u64>()),
        ) {
            let (channels, most) = (blocks * BLOCK, (516 / (kernel * kernel)) as i8);
            // The first channel's weights are all as large as they can be, and the second's as small.
            let weight = |(at, byte): (usize, u8)| [most, -most].get(at % channels).copied().unwrap_or(byte as i8 % most);
            let weights: Vec<i8> = noise(seed, kernel * kernel * channels).into_iter().enumerate().map(weight).collect();
            let layer = Depthwise::new(kernel, channels, &weights, Affine::new(&vec![0.0015; channels], &vec![63.3; channels])).unwrap();
            let (size, input) = ([width.div_ceil(stride), height.div_ceil(stride)], Tensor::noise(seed ^ 1, [width, height], channels, zero));
            let mut expected = vec![];
            for (y, x, channel) in (0..size[0] * size[1] * channels).map(|i| (i / channels / size[0], i / channels % size[0], i % channels)) {
                let value = |tap: usize| input.padded(x * stride + tap % kernel, y * stride + tap / kernel, kernel / 2, channel, zero);
                let sum: i32 = (0..kernel * kernel).map(|tap| value(tap) * i32::from(weights[tap * channels + channel])).sum();
                expected.push((sum as f32 * 0.0015 + 63.3).round_ties_even().clamp(0.0, 127.0) as u8);
            }
            for level in Level::available() {
                let context = Context { level, threads: &Threads::one(), clock: &mut StageClock::default() };
                let mut out = Tensor::noise(3, size, channels, 0);
                layer.convolve(&context, &input, stride, &mut out);
                prop_assert_eq!(&out.to_vec(), &expected);
            }
        }
    }

    #[test]
    fn weights_that_could_overflow_are_refused() {
        assert!(
            Depthwise::new(3, BLOCK, &[58; 9 * BLOCK], Affine::new(&[1.0; BLOCK], &[0.0; BLOCK])).is_none()
        );
    }
}
