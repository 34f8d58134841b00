//! Means of a feature map over a grid laid on any box, from an integral image.

use fearless_simd::prelude::*;

use super::requantise::{BLOCK, floats, store_bytes};
use super::tensor::Tensor;
use crate::boxes::Rect;
use crate::image::grow;
use crate::runtime::lanes::{load, store};

pub const CELLS: usize = 7;
pub const POOLED_CHANNELS: usize = BLOCK;
/// Cuts fall on sixteenths of a map cell. Sums wrap, so they are exact while 127 × 16² × a grid cell's area
/// fits 31 bits: up to 257 map cells a side.
const FRACTIONS: i32 = 16;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Corner([i32; POOLED_CHANNELS]);

#[derive(Default)]
pub struct Integral {
    width: usize,
    height: usize,
    corners: Vec<Corner>,
}

/// A cut along one axis: where it was asked for, and where it falls on the map.
#[derive(Clone, Copy, Default)]
struct Cut {
    place: i32,
    cell: usize,
    fraction: i32,
}

#[inline(always)]
fn cuts(grid: &[f32; CELLS + 1], start: f32, length: f32, cells: usize) -> [Cut; CELLS + 1] {
    let (mut cuts, mut least) = ([Cut::default(); CELLS + 1], i32::MIN);
    for (cut, share) in cuts.iter_mut().zip(grid) {
        let place = (((start + length * share) * FRACTIONS as f32).round_ties_even() as i32).max(least);
        let inside = place.clamp(0, cells as i32 * FRACTIONS);
        let cell = (inside / FRACTIONS).min(cells as i32 - 1);
        (*cut, least) = (Cut { place, cell: cell as usize, fraction: inside - cell * FRACTIONS }, place + 1);
    }
    cuts
}

impl Integral {
    #[inline(always)]
    pub fn build<S: Simd>(&mut self, simd: S, map: &Tensor) {
        (self.width, self.height) = (map.width, map.height);
        let stride = map.width + 1;
        grow(&mut self.corners, stride * (map.height + 1));
        self.corners[..stride].fill(Corner::default());
        for y in 0..map.height {
            let (above, row) = self.corners[y * stride..][..2 * stride].split_at_mut(stride);
            row[0] = Corner::default();
            let mut running = [fearless_simd::i32x16::splat(simd, 0); 2];
            for (x, cell) in map.row(y).as_chunks::<POOLED_CHANNELS>().0.iter().enumerate() {
                for (half, running) in running.iter_mut().enumerate() {
                    let (low, high) = load::<S, fearless_simd::u8x16<S>>(simd, cell, 16 * half).widen();
                    let (low, high) = low.combine(high).widen();
                    *running += low.combine(high).cast_signed();
                    store(
                        *running + load::<S, fearless_simd::i32x16<S>>(simd, &above[x + 1].0, 16 * half),
                        &mut row[x + 1].0,
                        16 * half,
                    );
                }
            }
        }
    }

    /// Writes the grid's cells row by row, for a box in map cells. Beyond the map there are zeros.
    #[inline(always)]
    pub fn pool<S: Simd>(&self, simd: S, grid: &[f32; CELLS + 1], rect: Rect, out: &mut [u8]) {
        let (xs, ys) =
            (cuts(grid, rect.x1, rect.width(), self.width), cuts(grid, rect.y1, rect.height(), self.height));
        let (lanes, stride, mut narrowness) = (S::i32s::LEN, self.width + 1, [0.0; CELLS]);
        for (x, narrowness) in narrowness.iter_mut().enumerate() {
            *narrowness = 1.0 / (xs[x + 1].place - xs[x].place) as f32;
        }
        let mut sums_above = [Corner::default(); CELLS];
        for (y, down) in ys.iter().enumerate() {
            let (upper, lower) = self.corners[down.cell * stride..][..2 * stride].split_at(stride);
            let flatness = 1.0 / (down.place - ys[y.saturating_sub(1)].place) as f32;
            let mut left = Corner::default();
            for (x, across) in xs.iter().enumerate() {
                let (upper, lower, mut means) =
                    (&upper[across.cell..][..2], &lower[across.cell..][..2], [0.0; BLOCK]);
                for at in (0..POOLED_CHANNELS).step_by(lanes) {
                    let top =
                        blend::<S>(load(simd, &upper[0].0, at), load(simd, &upper[1].0, at), across.fraction);
                    let bottom =
                        blend::<S>(load(simd, &lower[0].0, at), load(simd, &lower[1].0, at), across.fraction);
                    let corner = blend::<S>(top, bottom, down.fraction);
                    if x > 0 {
                        let column = corner - load::<S, S::i32s>(simd, &left.0, at);
                        let cell = column - load::<S, S::i32s>(simd, &sums_above[x - 1].0, at);
                        store(column, &mut sums_above[x - 1].0, at);
                        store(cell.to_float::<S::f32s>() * (narrowness[x - 1] * flatness), &mut means, at);
                    }
                    store(corner, &mut left.0, at);
                }
                if x > 0 && y > 0 {
                    store_bytes(
                        floats(simd, &means),
                        &mut out[((y - 1) * CELLS + x - 1) * POOLED_CHANNELS..],
                    );
                }
            }
        }
    }
}

#[inline(always)]
fn blend<S: Simd>(from: S::i32s, to: S::i32s, fraction: i32) -> S::i32s {
    (from << FRACTIONS.ilog2()) + (to - from) * fraction
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::simd::{Level, dispatch};
    use crate::testing::seeded;

    const GRID: [f32; CELLS + 1] = [-0.25, -0.125, 0.125, 0.375, 0.625, 0.875, 1.125, 1.25];

    proptest! {
        #![proptest_config(seeded(32))]
        #[test]
        fn every_level_gives_the_mean_of_each_cell(
            (width, height, seed) in (1..14usize, 1..14usize, any::<u64>()),
            halves in (0..20u8, 0..20u8, 1..30u8, 1..30u8),
        ) {
            let map = Tensor::noise(seed, [width, height], POOLED_CHANNELS, 0);
            let [x, y, across, down] = <[u8; 4]>::from(halves).map(|halves| f32::from(halves) / 2.0);
            let share = |start: f32, side: f32, cell: usize, at: usize| {
                let (from, to) = (start + side * GRID[cell], start + side * GRID[cell + 1]);
                (to.min(at as f32 + 1.0) - from.max(at as f32)).max(0.0) / (to - from)
            };
            for level in Level::available() {
                let (mut integral, mut out) = (Integral::default(), [0; CELLS * CELLS * POOLED_CHANNELS]);
                dispatch!(level, simd => {
                    integral.build(simd, &map);
                    integral.pool(simd, &GRID, Rect::new(x, y, x + across, y + down), &mut out);
                });
                for (index, &value) in out.iter().enumerate().step_by(5) {
                    let (cell, channel) = (index / POOLED_CHANNELS, index % POOLED_CHANNELS);
                    let term = |at: usize| {
                        let weight = share(x, across, cell % CELLS, at % width) * share(y, down, cell / CELLS, at / width);
                        weight * f32::from(map.row(at / width)[at % width * POOLED_CHANNELS + channel])
                    };
                    prop_assert!((f32::from(value) - (0..width * height).map(term).sum::<f32>()).abs() < 0.51);
                }
            }
        }
    }
}
