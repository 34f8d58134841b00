//! The one arithmetic kernel of the network: bytes times 8-bit weights, summed exactly in 32 bits.
//! Convolutions and perceptron layers both use it.

use fearless_simd::prelude::*;

use super::tensor::{BEFORE, MAX_ACTIVATION, TILE, Tensor};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::lanes::{load, rounded, store};
use crate::runtime::model_file::ModelFile;
use crate::runtime::simd::dispatch;

/// Outputs come in blocks of two AVX-512 vectors.
pub const BLOCK: usize = 32;
const MAX_OUTPUTS: usize = 512;
/// Keeps 127 × 127 × inputs within 32 bits.
const MAX_INPUTS: usize = 1 << 16;
const ROWS_A_TASK: usize = 4;

/// The weights of four neighbouring inputs for each output of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Quads([u8; 4 * BLOCK]);

pub struct Convolution {
    /// The side of the square of cells that it reads. An even side halves the resolution.
    pub kernel: usize,
    pub channels: usize,
    pub outputs: usize,
    /// By block, then kernel row, then input.
    weights: Vec<Quads>,
    scale: Vec<f32>,
    bias: Vec<f32>,
}

/// Where the inputs of a tile of cells lie.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub data: &'a [u8],
    /// Bytes to the kernel's next row, and to the next cell's inputs.
    pub stride: usize,
    pub step: usize,
}

/// One block of outputs for each cell of a tile.
pub type Sums = [[f32; BLOCK]; TILE];

impl Convolution {
    /// Reads `name.weights` (kernel, kernel, channels, outputs), `name.scale` and `name.bias`.
    pub fn load(file: &ModelFile, name: &str) -> Result<Self> {
        let (weights, [kernel, across, channels, outputs]) = file.tensor(&format!("{name}.weights"))?;
        let square = (1..=4).contains(&kernel) && across == kernel;
        if !(square
            && (1..=MAX_OUTPUTS).contains(&outputs)
            && (1..=MAX_INPUTS / 16).contains(&channels)
            && channels % 4 == 0)
        {
            return Err(file.damaged(format_args!("layer {name} has an impossible shape")));
        }
        let [scale, bias] = ["scale", "bias"].map(|part| file.shaped(&format!("{name}.{part}"), [outputs]));
        Ok(Self::new(kernel, channels, &weights, scale?, bias?))
    }

    fn new(kernel: usize, channels: usize, weights: &[i8], mut scale: Vec<f32>, mut bias: Vec<f32>) -> Self {
        let (outputs, quads) = (scale.len(), kernel * kernel * channels / 4);
        let mut packed = vec![Quads([0; 4 * BLOCK]); outputs.div_ceil(BLOCK) * quads];
        for (input, row) in weights.chunks_exact(outputs).enumerate() {
            for (output, &weight) in row.iter().enumerate() {
                packed[output / BLOCK * quads + input / 4].0[output % BLOCK * 4 + input % 4] = weight as u8;
            }
        }
        scale.resize(outputs.next_multiple_of(BLOCK), 0.0);
        bias.resize(scale.len(), 0.0);
        Self { kernel, channels, outputs, weights: packed, scale, bias }
    }

    pub fn stride(&self) -> usize {
        2 - self.kernel % 2
    }

    /// Outputs `block × BLOCK` onwards, before any activation.
    #[inline(always)]
    pub fn sum<S: Simd>(&self, simd: S, source: Source, block: usize, out: &mut Sums) {
        // Sixteen accumulators suit AVX-512's 32 registers, and eight suit the others' 16.
        if S::i32s::LEN == 16 {
            self.sum_by::<S, TILE>(simd, source, block, out)
        } else {
            self.sum_by::<S, 4>(simd, source, block, out)
        }
    }

    #[inline(always)]
    fn sum_by<S: Simd, const CELLS: usize>(&self, simd: S, source: Source, block: usize, out: &mut Sums) {
        let (lanes, run) = (S::i32s::LEN, self.kernel * self.channels / 4);
        let weights = &self.weights[block * self.kernel * run..][..self.kernel * run];
        for first_cell in (0..TILE).step_by(CELLS) {
            for first_output in (0..BLOCK).step_by(2 * lanes) {
                let mut sums = [[S::i32s::splat(simd, 0); 2]; CELLS];
                for row in 0..self.kernel {
                    let (weights, mut inputs) = (&weights[row * run..][..run], [&[[0; 4]][..]; CELLS]);
                    for (cell, inputs) in inputs.iter_mut().enumerate() {
                        let start = row * source.stride + (first_cell + cell) * source.step;
                        *inputs = &source.data[start..].as_chunks().0[..run];
                    }
                    for quad in 0..run {
                        let low = load(simd, &weights[quad].0, 4 * first_output);
                        let high = load(simd, &weights[quad].0, 4 * (first_output + lanes));
                        for cell in 0..CELLS {
                            let bytes =
                                S::u32s::splat(simd, u32::from_ne_bytes(inputs[cell][quad])).to_bytes();
                            sums[cell] = [
                                add_dot(simd, sums[cell][0], bytes, low),
                                add_dot(simd, sums[cell][1], bytes, high),
                            ];
                        }
                    }
                }
                let scale = &self.scale[block * BLOCK + first_output..][..2 * lanes];
                let bias = &self.bias[block * BLOCK + first_output..][..2 * lanes];
                for (sums, out) in sums.iter().zip(&mut out[first_cell..][..CELLS]) {
                    for (half, sum) in sums.iter().enumerate() {
                        let (scale, bias): (S::f32s, S::f32s) =
                            (load(simd, scale, half * lanes), load(simd, bias, half * lanes));
                        store(sum.to_float::<S::f32s>() * scale + bias, out, first_output + half * lanes);
                    }
                }
            }
        }
    }

    /// A perceptron layer for a tile of inputs, `step` bytes apart. `outputs` must be whole blocks.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, inputs: &[u8], step: usize, out: &mut [u8]) {
        let mut sums = [[0.0; BLOCK]; TILE];
        for block in 0..self.outputs / BLOCK {
            self.sum(simd, Source { data: inputs, stride: 0, step }, block, &mut sums);
            for (cell, sums) in sums.iter().enumerate() {
                activate(simd, sums, &[0; BLOCK], &mut out[cell * self.outputs + block * BLOCK..]);
            }
        }
    }

    /// `add` has as many channels as the output, and its resolution or half that.
    pub fn convolve(&self, context: &Context, input: &Tensor, add: Option<&Tensor>, out: &mut Tensor) {
        let (width, height) = (input.width.div_ceil(self.stride()), input.height.div_ceil(self.stride()));
        out.reshape(width, height, self.outputs);
        let (stride, start, level) = (out.stride, out.offset(0, 0), context.level);
        let rows = &mut out.data[start..][..height * stride];
        context.threads.for_each_chunk(rows, ROWS_A_TASK * stride, |task, rows| {
            dispatch!(level, simd => for (row, out) in rows.chunks_exact_mut(stride).enumerate() {
                self.convolve_row(simd, input, add, [width, height], task * ROWS_A_TASK + row, out);
            });
        });
    }

    /// The inputs of the tile that starts at output cell (x, y).
    #[inline(always)]
    pub fn source<'a>(&self, input: &'a Tensor, x: usize, y: usize) -> Source<'a> {
        let back = if self.kernel > 2 { BEFORE * (input.stride + input.channels) } else { 0 };
        let data = &input.data[input.offset(x * self.stride(), y * self.stride()) - back..];
        Source { data, stride: input.stride, step: self.stride() * input.channels }
    }

    #[inline(always)]
    fn convolve_row<S: Simd>(
        &self,
        simd: S,
        input: &Tensor,
        add: Option<&Tensor>,
        size: [usize; 2],
        y: usize,
        out: &mut [u8],
    ) {
        let shift = add.map_or(0, |add| usize::from([add.width, add.height] != size));
        let (added, mut sums) = (add.map(|add| add.row(y >> shift)), [[0.0; BLOCK]; TILE]);
        for block in 0..self.outputs / BLOCK {
            for left in (0..size[0]).step_by(TILE) {
                self.sum(simd, self.source(input, left, y), block, &mut sums);
                for (sums, x) in sums.iter().zip(left..size[0]) {
                    let added = added
                        .map_or(&[0; BLOCK][..], |row| &row[(x >> shift) * self.outputs + block * BLOCK..]);
                    activate(simd, sums, added, &mut out[x * self.outputs + block * BLOCK..]);
                }
            }
        }
    }
}

/// Rounds a block, adds `added` and clips to the activations' range.
#[inline(always)]
pub fn activate<S: Simd>(simd: S, sums: &[f32; BLOCK], added: &[u8], out: &mut [u8]) {
    let (lanes, mut whole) = (S::f32s::LEN, [0_u32; BLOCK]);
    for at in (0..BLOCK).step_by(lanes) {
        let sums: S::f32s = load(simd, sums, at);
        rounded::<S>(sums.max(-256.0).min(256.0)).store_slice(&mut whole[at..at + lanes]);
    }
    let (low, high) = (load::<S, fearless_simd::u32x16<S>>(simd, &whole, 0), load(simd, &whole, BLOCK / 2));
    let (first, second) = load::<S, fearless_simd::u8x32<S>>(simd, added, 0).widen();
    let total = (low.narrow(high) + first.combine(second)).cast_signed();
    let (first, second) = total.max(0).min(i16::from(MAX_ACTIVATION)).cast_unsigned().split();
    first.relaxed_narrow(second).store_slice(&mut out[..BLOCK]);
}

/// Adds to each lane the dot product of its four 7-bit `bytes` and four signed `weights`.
#[inline(always)]
fn add_dot<S: Simd>(simd: S, sums: S::i32s, bytes: S::u8s, weights: S::u8s) -> S::i32s {
    // `fearless_simd` has no such operation, and x86's own are two to four times faster than a portable one.
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;

        use fearless_simd::{i32x8, i32x16, u8x32, u8x64};
        fearless_simd::kernel!(
            #[inline(always)]
            fn vnni(token: Avx512, sums: &[i32], bytes: &[u8], weights: &[u8]) -> [i32; 16] {
                let (bytes, weights) =
                    (u8x64::from_slice(token, bytes).into(), u8x64::from_slice(token, weights).into());
                *i32x16::simd_from(
                    token,
                    _mm512_dpbusd_epi32(i32x16::from_slice(token, sums).into(), bytes, weights),
                )
            }
        );
        fearless_simd::kernel!(
            #[inline(always)]
            fn pairs(token: Avx2, bytes: &[u8], weights: &[u8]) -> [i32; 8] {
                let (bytes, weights) =
                    (u8x32::from_slice(token, bytes).into(), u8x32::from_slice(token, weights).into());
                *i32x8::simd_from(
                    token,
                    _mm256_madd_epi16(_mm256_maddubs_epi16(bytes, weights), _mm256_set1_epi16(1)),
                )
            }
        );
        match simd.level() {
            fearless_simd::Level::Avx512(token) => {
                return S::i32s::from_slice(
                    simd,
                    &vnni(token, sums.as_slice(), bytes.as_slice(), weights.as_slice()),
                );
            }
            fearless_simd::Level::Avx2(token) => {
                return sums + S::i32s::from_slice(simd, &pairs(token, bytes.as_slice(), weights.as_slice()));
            }
            _ => {}
        }
    }
    let _ = simd;
    let (bytes, weights): (S::i16s, S::i16s) = (bytes.bitcast(), weights.bitcast());
    sums + ((bytes & 0xff) * ((weights << 8) >> 8) + (bytes >> 8) * (weights >> 8)).pairwise_widening_add()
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
        #![proptest_config(seeded(24))]
        #[test]
        fn every_level_convolves_like_the_naive_loops(
            (kernel, channels, blocks) in (1..=4usize, prop_oneof![Just(4usize), Just(16)], 1..3usize),
            (width, height, add_shift, seed) in (1..20usize, 1..11usize, 0..2usize, any::<u64>()),
        ) {
            let (outputs, stride, reach) = (blocks * BLOCK, 2 - kernel % 2, usize::from(kernel > 2));
            let weights: Vec<i8> = noise(seed, kernel * kernel * channels * outputs).iter().map(|&byte| byte as i8).collect();
            let bias: Vec<f32> = (0..outputs).map(|output| output as f32 - 20.3).collect();
            let dense = Convolution::new(kernel, channels, &weights, vec![0.002; outputs], bias.clone());
            let size = [width.div_ceil(stride), height.div_ceil(stride)];
            let input = Tensor::noise(seed ^ 1, width, height, channels);
            let add = Tensor::noise(seed ^ 2, size[0].div_ceil(1 << add_shift), size[1].div_ceil(1 << add_shift), outputs);
            let mut expected = vec![];
            for (y, x, output) in (0..size[0] * size[1] * outputs).map(|i| (i / outputs / size[0], i / outputs % size[0], i % outputs)) {
                let mut sum = 0;
                for tap in 0..kernel * kernel * channels {
                    let (row, column) = (y * stride + tap / channels / kernel, x * stride + tap / channels % kernel);
                    if (reach..height + reach).contains(&row) && (reach..width + reach).contains(&column) {
                        let value = input.row(row - reach)[(column - reach) * channels + tap % channels];
                        sum += i32::from(value) * i32::from(weights[tap * outputs + output]);
                    }
                }
                let added = f32::from(add.row(y >> add_shift)[(x >> add_shift) * outputs + output]);
                expected.push(((sum as f32 * 0.002 + bias[output]).round_ties_even() + added).clamp(0.0, 127.0) as u8);
            }
            for level in Level::available() {
                let context = Context { level, threads: &Threads::one(), clock: &mut StageClock::default() };
                let mut out = Tensor::noise(3, 23, 9, BLOCK);
                dense.convolve(&context, &input, Some(&add), &mut out);
                prop_assert_eq!(&out.to_vec(), &expected);
            }
        }
    }
}
