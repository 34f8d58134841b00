//! Bytes times 8-bit weights, summed exactly in 32 bits. Convolutions and perceptron layers both use it.
//!
//! ```text
//! for each tile of 8 output cells, in reading order, and each block of 32 outputs:
//!     for each row of the kernel, and each quad of 4 input bytes along it:
//!         load the quad's weights for the block        an output a lane
//!         for each cell: broadcast its quad, and add the lanes' dot products to its sums
//!     scale the sums, add the skip, round and clip
//! ```
//!
//! Without a dot-product instruction, four quads are first summed in 16 bits, where the weights allow it.

use fearless_simd::prelude::*;

use super::dot::{add_dot, pair_products};
use super::requantise::{Affine, BLOCK, Floats, MAX_CHANNELS, Skip, floats, scaled, store_bytes, with_skip};
use super::tensor::{MAX_ACTIVATION, Tensor};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::lanes::{load, store};
use crate::runtime::model_file::ModelFile;
use crate::runtime::simd::{Level, dispatch};

/// The cells that are made at once.
pub const TILE: usize = 8;
/// Keeps 127 × 128 × inputs within 32 bits.
const MAX_INPUTS: usize = 1 << 16;
/// Quads that are summed in 16 bits.
const GROUP: usize = 4;

/// The weights of four neighbouring inputs for each output of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Quads([u8; 4 * BLOCK]);

pub struct Convolution {
    /// The side of the square of cells that it reads.
    pub kernel: usize,
    pub channels: usize,
    pub outputs: usize,
    /// By block, then kernel row, then input.
    weights: Vec<Quads>,
    groups_fit_16_bits: bool,
    affine: Affine,
}

/// Where the inputs of a tile lie.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub data: &'a [u8],
    /// Bytes to the kernel's next row.
    pub stride: usize,
    /// Of each cell's first input.
    pub starts: [usize; TILE],
}

impl<'a> Source<'a> {
    /// A tile of perceptron inputs, `step` bytes apart.
    #[inline(always)]
    pub fn rows(data: &'a [u8], step: usize) -> Self {
        Self { data, stride: 0, starts: std::array::from_fn(|cell| cell * step) }
    }
}

type Sums = [[i32; BLOCK]; TILE];

impl Convolution {
    /// Reads `name.weights` (kernel, kernel, channels, outputs), `name.scale` and `name.bias`.
    pub fn load(file: &ModelFile, name: &str) -> Result<Self> {
        let (weights, [kernel, across, channels, outputs]) = file.tensor(&format!("{name}.weights"))?;
        let square = (1..=4).contains(&kernel) && across == kernel;
        if !(square
            && (1..=MAX_CHANNELS).contains(&outputs)
            && (1..=MAX_INPUTS / 16).contains(&channels)
            && channels % 4 == 0)
        {
            return Err(file.damaged(format_args!("layer {name} has an impossible shape")));
        }
        Ok(Self::new(kernel, channels, outputs, &weights, Affine::load(file, name, outputs)?))
    }

    fn new(kernel: usize, channels: usize, outputs: usize, weights: &[i8], affine: Affine) -> Self {
        let quads = kernel * kernel * channels / 4;
        let mut packed = vec![Quads([0; 4 * BLOCK]); outputs.div_ceil(BLOCK) * quads];
        for (input, row) in weights.chunks_exact(outputs).enumerate() {
            for (quads, row) in packed[input / 4..].iter_mut().step_by(quads).zip(row.chunks(BLOCK)) {
                for (quad, &weight) in quads.0.as_chunks_mut::<4>().0.iter_mut().zip(row) {
                    quad[input % 4] = weight as u8;
                }
            }
        }
        let groups_fit_16_bits =
            packed.chunks(quads / kernel).flat_map(|row| row.as_chunks().0).all(fits_16_bits);
        Self { kernel, channels, outputs, weights: packed, groups_fit_16_bits, affine }
    }

    /// Calls `take(cell, values)` with each cell's outputs `block × BLOCK` onwards, before any activation.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        level: Level,
        source: &Source,
        block: usize,
        mut take: impl FnMut(usize, Floats<S>),
    ) {
        let mut sums = [[0; BLOCK]; TILE];
        // Sixteen accumulators suit 32 registers, and eight suit AVX2's 16.
        match (S::i32s::LEN, level.has_dot_product()) {
            (16, _) => self.sum_by::<S, TILE, 2, true>(simd, source, block, &mut sums),
            (8, true) => self.sum_by::<S, 4, 2, true>(simd, source, block, &mut sums),
            (8, false) => self.sum_by::<S, TILE, 1, false>(simd, source, block, &mut sums),
            (_, true) => self.sum_by::<S, 4, 4, true>(simd, source, block, &mut sums),
            (_, false) => self.sum_by::<S, 4, 2, false>(simd, source, block, &mut sums),
        }
        let affine = self.affine.of_block(simd, block);
        for (cell, sums) in sums.iter().enumerate() {
            take(cell, scaled([load(simd, sums, 0), load(simd, sums, BLOCK / 2)], affine));
        }
    }

    #[inline(always)]
    fn sum_by<S: Simd, const CELLS: usize, const VECTORS: usize, const FUSED: bool>(
        &self,
        simd: S,
        source: &Source,
        block: usize,
        out: &mut Sums,
    ) {
        let (lanes, run) = (S::i32s::LEN, self.kernel * self.channels / 4);
        let weights = &self.weights[block * self.kernel * run..][..self.kernel * run];
        // If a loop might not run at all, LLVM keeps a second copy of every sum, and updates it in the hot loop.
        assert!(run > 0 && self.kernel > 0);
        let grouped = if !FUSED && self.groups_fit_16_bits { run - run % GROUP } else { 0 };
        for first_cell in (0..TILE).step_by(CELLS) {
            for first_output in (0..BLOCK).step_by(VECTORS * lanes) {
                let mut sums = [[S::i32s::splat(simd, 0); VECTORS]; CELLS];
                for row in 0..self.kernel {
                    let (weights, mut inputs) = (&weights[row * run..][..run], [&[[0; 4]][..]; CELLS]);
                    for (inputs, start) in inputs.iter_mut().zip(&source.starts[first_cell..]) {
                        *inputs = &source.data[start + row * source.stride..][..4 * run].as_chunks().0[..run];
                    }
                    for (group, weights) in weights[..grouped].as_chunks::<GROUP>().0.iter().enumerate() {
                        let mut group_weights = [[S::u8s::splat(simd, 0); VECTORS]; GROUP];
                        for (loaded, weights) in group_weights.iter_mut().zip(weights) {
                            *loaded = vectors(simd, weights, first_output);
                        }
                        for (sums, inputs) in sums.iter_mut().zip(inputs) {
                            let mut pairs = [S::i16s::splat(simd, 0); VECTORS];
                            for (&quad, weights) in
                                inputs.as_chunks::<GROUP>().0[group].iter().zip(group_weights)
                            {
                                for (pairs, weights) in pairs.iter_mut().zip(weights) {
                                    *pairs += pair_products(simd, broadcast(simd, quad), weights);
                                }
                            }
                            for (sums, pairs) in sums.iter_mut().zip(pairs) {
                                *sums += pairs.pairwise_widening_add();
                            }
                        }
                    }
                    for quad in grouped..run {
                        let weights = vectors::<S, VECTORS>(simd, &weights[quad], first_output);
                        for (sums, inputs) in sums.iter_mut().zip(inputs) {
                            let bytes = broadcast(simd, inputs[quad]);
                            for (sums, weights) in sums.iter_mut().zip(weights) {
                                *sums = add_dot::<S, FUSED>(simd, *sums, bytes, weights);
                            }
                        }
                    }
                }
                for (sums, out) in sums.iter().zip(&mut out[first_cell..]) {
                    for (vector, &sums) in sums.iter().enumerate() {
                        store(sums, out, first_output + vector * lanes);
                    }
                }
            }
        }
    }

    /// A perceptron layer for a tile of inputs. `outputs` must be whole blocks.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, level: Level, source: &Source, out: &mut [u8]) {
        for block in 0..self.outputs / BLOCK {
            self.sum(
                simd,
                level,
                source,
                block,
                #[inline(always)]
                |cell, values| {
                    store_bytes(values, &mut out[cell * self.outputs + block * BLOCK..]);
                },
            );
        }
    }

    /// `out` has its shape already: the input's size over `stride`, and whole blocks of channels.
    pub fn convolve(
        &self,
        context: &Context,
        input: &Tensor,
        stride: usize,
        skip: Option<Skip>,
        out: &mut Tensor,
    ) {
        let (level, width, row_bytes) = (context.level, out.width, out.stride);
        let shift =
            skip.map_or(0, |skip| usize::from([skip.map.width, skip.map.height] != [width, out.height]));
        out.for_each_band(context.threads, |rows, out| dispatch!(level, simd => {
            for cells in Tiles::new(width, rows.clone()) {
                let source = self.source(input, stride, &cells);
                let places = cells.map(|[x, y]| (y - rows.start) * row_bytes + x * self.outputs);
                let skipped = skip.map(|skip| (skip, cells.map(|[x, y]| skip.map.offset(x >> shift, y >> shift))));
                for block in 0..self.outputs / BLOCK {
                    self.sum(simd, level, &source, block, #[inline(always)] |cell, mut values| {
                        if let Some((Skip { map, gains }, starts)) = &skipped {
                            let gains = floats(simd, &gains[block * BLOCK..]);
                            values = with_skip(simd, values, &map.data[starts[cell] + block * BLOCK..], gains);
                        }
                        store_bytes(values, &mut out[places[cell] + block * BLOCK..]);
                    });
                }
            }
        }));
    }

    /// The inputs of these output cells.
    #[inline(always)]
    pub fn source<'a>(&self, input: &'a Tensor, stride: usize, cells: &[[usize; 2]; TILE]) -> Source<'a> {
        let back = (self.kernel - 1) / 2 * (input.stride + input.channels);
        let starts = cells.map(|[x, y]| input.offset(x * stride, y * stride) - back);
        Source { data: &input.data, stride: input.stride, starts }
    }
}

/// The cells of some rows in reading order, a tile at a time. The last cell repeats to fill its tile.
pub struct Tiles {
    width: usize,
    next: [usize; 2],
    end: usize,
}

impl Tiles {
    pub fn new(width: usize, rows: std::ops::Range<usize>) -> Self {
        Self { width, next: [0, rows.start], end: rows.end }
    }
}

impl Iterator for Tiles {
    type Item = [[usize; 2]; TILE];

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let [x, y] = self.next;
        if x + TILE < self.width && y < self.end {
            self.next[0] += TILE;
            return Some(std::array::from_fn(|cell| [x + cell, y]));
        }
        let mut cells = (y < self.end).then_some([[self.width - 1, self.end - 1]; TILE])?;
        for cell in &mut cells {
            let [x, y] = self.next;
            if y < self.end {
                (*cell, self.next) = ([x, y], if x + 1 < self.width { [x + 1, y] } else { [0, y + 1] });
            }
        }
        Some(cells)
    }
}

#[inline(always)]
fn vectors<S: Simd, const VECTORS: usize>(simd: S, quads: &Quads, first_output: usize) -> [S::u8s; VECTORS] {
    let mut vectors = [S::u8s::splat(simd, 0); VECTORS];
    for (place, vector) in vectors.iter_mut().enumerate() {
        *vector = load(simd, &quads.0, 4 * first_output + place * S::u8s::LEN);
    }
    vectors
}

#[inline(always)]
fn broadcast<S: Simd>(simd: S, quad: [u8; 4]) -> S::u8s {
    S::u32s::splat(simd, u32::from_ne_bytes(quad)).to_bytes()
}

/// Whether no activations can overflow a 16-bit lane, which sums a pair of weights from each quad.
fn fits_16_bits(group: &[Quads; GROUP]) -> bool {
    let (mut above, mut below) = ([0_i16; 4 * BLOCK], [0_i16; 4 * BLOCK]);
    for quads in group {
        for ((above, below), &weight) in above.iter_mut().zip(&mut below).zip(&quads.0) {
            (*above, *below) =
                (*above + i16::from(weight as i8).max(0), *below - i16::from(weight as i8).min(0));
        }
    }
    let most = |sums: &[i16]| sums.as_chunks().0.iter().map(|[first, second]| first + second).max();
    most(&above).max(most(&below)) <= Some(i16::MAX / i16::from(MAX_ACTIVATION))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::clock::StageClock;
    use crate::runtime::threads::Threads;
    use crate::testing::{noise, seeded};

    proptest! {
        #![proptest_config(seeded(48))]
        #[test]
        fn every_level_convolves_like_the_naive_loops(
            (kernel, stride, channels, blocks) in (1..=4usize, 1..=2usize, prop_oneof![Just(4usize), Just(20)], 1..3usize),
            (width, height, add_shift, seed) in (1..20usize, 1..11usize, 0..2usize, any::<u64>()),
            (zero, weight_shift) in (prop_oneof![Just(0u8), Just(64)], prop_oneof![Just(0), Just(2)]),
        ) {
            let (outputs, reach) = (blocks * BLOCK, (kernel - 1) / 2);
            let weights: Vec<i8> = noise(seed, kernel * kernel * channels * outputs).iter().map(|&byte| byte as i8 >> weight_shift).collect();
            let bias: Vec<f32> = (0..outputs).map(|output| output as f32 - 20.3).collect();
            let gains: Vec<f32> = (0..outputs).map(|output| output as f32 / 50.0).collect();
            let layer = Convolution::new(kernel, channels, outputs, &weights, Affine::new(&vec![0.002; outputs], &bias));
            prop_assert!(layer.groups_fit_16_bits || weight_shift == 0);
            let size = [width.div_ceil(stride), height.div_ceil(stride)];
            let input = Tensor::noise(seed ^ 1, [width, height], channels, zero);
            let add = Tensor::noise(seed ^ 2, size.map(|side| side.div_ceil(1 << add_shift)), outputs, 0);
            let mut expected = vec![];
            for (y, x, output) in (0..size[0] * size[1] * outputs).map(|i| (i / outputs / size[0], i / outputs % size[0], i % outputs)) {
                let term = |tap: usize| {
                    let (row, column) = (y * stride + tap / channels / kernel, x * stride + tap / channels % kernel);
                    input.padded(column, row, reach, tap % channels, zero) * i32::from(weights[tap * outputs + output])
                };
                let sum: i32 = (0..kernel * kernel * channels).map(term).sum();
                let added = f32::from(add.row(y >> add_shift)[(x >> add_shift) * outputs + output]);
                expected.push((added * gains[output] + (sum as f32 * 0.002 + bias[output])).round_ties_even().clamp(0.0, 127.0) as u8);
            }
            for level in Level::available() {
                let context = Context { level, threads: &Threads::one(), clock: &mut StageClock::default() };
                let mut out = Tensor::noise(3, [23, 9], BLOCK, 0);
                out.reshape(size, outputs, 0);
                layer.convolve(&context, &input, stride, Some(Skip { map: &add, gains: &gains }), &mut out);
                prop_assert_eq!(&out.to_vec(), &expected);
            }
        }
    }

    #[test]
    fn weights_at_the_limit_of_16_bits_are_summed_exactly() {
        for (first, fits) in [(33, true), (35, false), (-33, true), (-35, false)] {
            let weights: Vec<i8> =
                (0..16 * BLOCK).map(|at| if at < BLOCK { first } else { 32 * i8::signum(first) }).collect();
            let layer = Convolution::new(1, 16, BLOCK, &weights, Affine::new(&[1.0; BLOCK], &[0.0; BLOCK]));
            assert_eq!(layer.groups_fit_16_bits, fits);
            for level in Level::available() {
                dispatch!(level, simd => layer.sum(simd, level, &Source::rows(&[127; 16], 0), 0, |_, [low, _]| {
                    assert_eq!(low[0], 127.0 * f32::from(first) + 127.0 * 480.0 * f32::from(first.signum()));
                }));
            }
        }
    }
}
