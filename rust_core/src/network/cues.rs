//! Sixteen low-level channels at quarter resolution: what the network sees, in training and in use.
//!
//! | channels | cue |
//! |---|---|
//! | 0 to 2 | mean luma, red less green, blue less luma |
//! | 3 to 7 | luma gradient in four orientations, and its magnitude |
//! | 8 to 11 | the four orientations at half resolution |
//! | 12, 13 | bright and dark ridges at half resolution |
//! | 14, 15 | colour gradient across and down at half resolution |
//!
//! All but the means are square roots, so that faint structure survives beside strong.

use fearless_simd::prelude::*;

use super::tensor::{MAX_ACTIVATION, Tensor};
use crate::image::resample::rows_to_columns;
use crate::image::{Plane, Rgb, grow};
use crate::runtime::lanes::{average, distance, halve, load};
use crate::runtime::simd::{Level, dispatch};

pub const CUES: usize = 16;
/// Pixels a cell.
pub const CUE_STRIDE: usize = 4;
const MEANS: usize = 3;
const FINE: std::ops::Range<usize> = 3..8;
/// Under the root, by channel from 3 on; they put the strongest edges near the top of the range.
const GAINS: [f32; CUES - MEANS] = [12., 12., 12., 12., 6., 40., 40., 40., 40., 80., 80., 80., 80.];

#[derive(Default)]
pub struct Cues {
    /// These have their edge pixels repeated, out to whole cells and one pixel more all round.
    luma: Plane<u8>,
    halves: [Plane<u8>; MEANS],
    chroma: [Plane<u8>; 2],
    sums: Plane<u16>,
    rows: Plane<u8>,
    columns: Vec<u8>,
}

impl Cues {
    pub fn extract(&mut self, level: Level, image: &Rgb, out: &mut Tensor) {
        let [width, height] = [image.width(), image.height()].map(|side| side.div_ceil(CUE_STRIDE));
        out.reshape([width, height], CUES, 0);
        self.luma.reshape(4 * width + 2, 4 * height + 2);
        self.halves.iter_mut().for_each(|half| half.reshape(2 * width + 2, 2 * height + 2));
        self.chroma.iter_mut().for_each(|rows| rows.reshape(4 * width + 2, 2));
        self.sums.reshape(2 * width, CUES);
        self.rows.reshape(width, CUES);
        grow(&mut self.columns, self.rows.stride * CUES);
        dispatch!(level, simd => {
            self.convert(simd, image);
            for y in 0..height {
                self.sum_fine(simd, y);
                self.sum_coarse(simd, y);
                self.compress();
                rows_to_columns(simd, &self.rows, &mut self.columns);
                out.row_mut(y).copy_from_slice(&self.columns[..width * CUES]);
            }
        });
    }

    #[inline(always)]
    fn convert<S: Simd>(&mut self, simd: S, image: &Rgb) {
        let (lanes, width, half_width) = (S::u8s::LEN, image.width(), self.halves[0].width - 2);
        for y in 0..self.luma.height - 2 {
            let source = y.min(image.height() - 1);
            let [reds, greens, blues] = image.planes.each_ref().map(|plane| plane.padded_row(source));
            let [first, second] = &mut self.chroma;
            let mut rows =
                [self.luma.padded_row_mut(y + 1), first.padded_row_mut(y % 2), second.padded_row_mut(y % 2)];
            for x in (0..width).step_by(lanes) {
                let (r, g, b) = (
                    load::<S, S::u8s>(simd, reds, x),
                    load::<S, S::u8s>(simd, greens, x),
                    load::<S, S::u8s>(simd, blues, x),
                );
                let luma = average::<S>(average::<S>(r, b), g);
                luma.store_slice(&mut rows[0][x + 1..][..lanes]);
                average::<S>(r, !g).store_slice(&mut rows[1][x + 1..][..lanes]);
                average::<S>(b, !luma).store_slice(&mut rows[2][x + 1..][..lanes]);
            }
            rows.iter_mut().for_each(|row| repeat_ends(row, width));
            if y % 2 == 1 {
                let pairs = [(&self.luma, y), (&self.chroma[0], 0), (&self.chroma[1], 0)];
                for (half, (full, top)) in self.halves.iter_mut().zip(pairs) {
                    let (upper, lower) = (full.padded_row(top), full.padded_row(top + 1));
                    let row = half.padded_row_mut(y / 2 + 1);
                    halve(simd, &upper[1..], &lower[1..], half_width, &mut row[1..]);
                    repeat_ends(row, half_width);
                }
            }
        }
        for plane in self.halves.iter_mut().chain([&mut self.luma]) {
            let (stride, last) = (plane.stride, plane.height - 1);
            plane.data.copy_within(stride..2 * stride, 0);
            plane.data.copy_within((last - 1) * stride..last * stride, last * stride);
        }
    }

    /// Sums over 2×4 pixels: half a cell.
    #[inline(always)]
    fn sum_fine<S: Simd>(&mut self, simd: S, cell_row: usize) {
        for x in (0..self.luma.width - 2).step_by(S::u8s::LEN) {
            let mut sums = [S::u16s::splat(simd, 0); FINE.end - FINE.start];
            for y in 4 * cell_row..4 * cell_row + 4 {
                for (sum, cue) in sums.iter_mut().zip(Around::<S>::load(simd, &self.luma, x, y).gradients()) {
                    *sum += cue.pairwise_widening_add();
                }
            }
            for (channel, sum) in FINE.zip(sums) {
                sum.store_slice(&mut self.sums.padded_row_mut(channel)[x / 2..][..S::u16s::LEN]);
            }
        }
    }

    /// Sums over 2×2 half-resolution pixels: a cell.
    #[inline(always)]
    fn sum_coarse<S: Simd>(&mut self, simd: S, cell_row: usize) {
        let [lumas, reds, blues] = &self.halves;
        for x in (0..lumas.width - 2).step_by(S::u8s::LEN) {
            let mut sums = [S::u16s::splat(simd, 0); CUES - (FINE.end - FINE.start)];
            for y in 2 * cell_row..2 * cell_row + 2 {
                let luma = Around::<S>::load(simd, lumas, x, y);
                let (red, blue) = (Around::<S>::load(simd, reds, x, y), Around::<S>::load(simd, blues, x, y));
                let ([a, b, c, d, _], centre, ring) = (luma.gradients(), luma.centre(), luma.ring());
                let (bright, dark) = (centre.saturating_sub(ring), ring.saturating_sub(centre));
                let (across, down) = (red.across().max(blue.across()), red.down().max(blue.down()));
                let cues = [centre, red.centre(), blue.centre(), a, b, c, d, bright, dark, across, down];
                for (sum, cue) in sums.iter_mut().zip(cues) {
                    *sum += cue.pairwise_widening_add();
                }
            }
            for (index, sum) in sums.iter().enumerate() {
                let channel = if index < MEANS { index } else { index + FINE.len() };
                sum.store_slice(&mut self.sums.padded_row_mut(channel)[x / 2..][..S::u16s::LEN]);
            }
        }
    }

    #[inline(always)]
    fn compress(&mut self) {
        let cells = self.rows.width.next_multiple_of(32);
        for channel in 0..CUES {
            let (sums, out) =
                (self.sums.padded_row(channel), &mut self.rows.padded_row_mut(channel)[..cells]);
            if channel < MEANS {
                // Colour differences are small, so they get twice the gain about their middle.
                let (shift, offset) = if channel == 0 { (3, 0) } else { (2, 64) };
                for (out, &sum) in out.iter_mut().zip(sums) {
                    *out = (sum >> shift).saturating_sub(offset).min(MAX_ACTIVATION.into()) as u8;
                }
            } else if FINE.contains(&channel) {
                for (out, &[left, right]) in out.iter_mut().zip(sums.as_chunks().0) {
                    *out = root(left.wrapping_add(right), GAINS[channel - MEANS]);
                }
            } else {
                for (out, &sum) in out.iter_mut().zip(sums) {
                    *out = root(sum, GAINS[channel - MEANS]);
                }
            }
        }
    }
}

#[inline(always)]
fn root(sum: u16, gain: f32) -> u8 {
    // Adding 2²³ leaves the rounded value in the low bits; a cast would not vectorise.
    (((f32::from(sum) * gain).sqrt() + 8_388_608.0).to_bits() & 0xffff).min(MAX_ACTIVATION.into()) as u8
}

/// Repeats the first and last of the `width` pixels that start at 1.
#[inline(always)]
fn repeat_ends(row: &mut [u8], width: usize) {
    let last = row[width];
    row[0] = row[1];
    row[width + 1..][..CUE_STRIDE].fill(last);
}

/// The 3×3 neighbourhoods of a vector of pixels.
struct Around<S: Simd>([[S::u8s; 3]; 3]);

impl<S: Simd> Around<S> {
    #[inline(always)]
    fn load(simd: S, bordered: &Plane<u8>, x: usize, y: usize) -> Self {
        let mut around = [[S::u8s::splat(simd, 0); 3]; 3];
        for (down, vectors) in around.iter_mut().enumerate() {
            let row = &bordered.data[(y + down) * bordered.stride + x..][..S::u8s::LEN + 2];
            *vectors = [
                load::<S, S::u8s>(simd, row, 0),
                load::<S, S::u8s>(simd, row, 1),
                load::<S, S::u8s>(simd, row, 2),
            ];
        }
        Self(around)
    }

    #[inline(always)]
    fn centre(&self) -> S::u8s {
        self.0[1][1]
    }

    #[inline(always)]
    fn ring(&self) -> S::u8s {
        average::<S>(average::<S>(self.0[0][1], self.0[2][1]), average::<S>(self.0[1][0], self.0[1][2]))
    }

    #[inline(always)]
    fn across(&self) -> S::u8s {
        distance(self.0[1][0], self.0[1][2])
    }

    #[inline(always)]
    fn down(&self) -> S::u8s {
        distance(self.0[0][1], self.0[2][1])
    }

    /// How far each of four directions exceeds the one at right angles to it, and the magnitude.
    #[inline(always)]
    fn gradients(&self) -> [S::u8s; 5] {
        let (across, down) = (self.across(), self.down());
        let (falling, rising) = (distance(self.0[0][0], self.0[2][2]), distance(self.0[2][0], self.0[0][2]));
        let diagonals = (falling.saturating_sub(rising), rising.saturating_sub(falling));
        [
            across.saturating_sub(down),
            down.saturating_sub(across),
            diagonals.0,
            diagonals.1,
            across.saturating_add(down),
        ]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{noise, seeded};

    fn oracle(image: &Rgb, cell_x: i32, cell_y: i32) -> [u8; CUES] {
        let (width, height) = (image.width() as i32, image.height() as i32);
        let mean = |a: i32, b: i32| (a + b + 1) / 2;
        let full = |channel: usize, x: i32, y: i32| {
            let at = |plane: &Plane<u8>| {
                i32::from(plane.at(x.clamp(0, width - 1) as usize, y.clamp(0, height - 1) as usize))
            };
            let [r, g, b] = image.planes.each_ref().map(at);
            let luma = mean(mean(r, b), g);
            [luma, mean(r, 255 - g), mean(b, 255 - luma)][channel]
        };
        let half = |channel: usize, x: i32, y: i32| {
            let (x, y) = (x.clamp(0, (width + 3) / 4 * 2 - 1), y.clamp(0, (height + 3) / 4 * 2 - 1));
            ((0..4).map(|i| full(channel, 2 * x + i % 2, 2 * y + i / 2)).sum::<i32>() + 2) / 4
        };
        let gradients = |at: &dyn Fn(i32, i32) -> i32| {
            let [a, b, c, d] = [(1, 0), (0, 1), (1, 1), (1, -1)].map(|(x, y)| (at(x, y) - at(-x, -y)).abs());
            [a - b, b - a, c - d, d - c, a + b].map(|value| value.clamp(0, 255))
        };
        let mut sums = [0; CUES];
        for (x, y) in (0..16).map(|i| (4 * cell_x + i % 4, 4 * cell_y + i / 4)) {
            sums[FINE]
                .iter_mut()
                .zip(gradients(&|i, j| full(0, x + i, y + j)))
                .for_each(|(sum, cue)| *sum += cue);
        }
        for (x, y) in (0..4).map(|i| (2 * cell_x + i % 2, 2 * cell_y + i / 2)) {
            let luma = |i, j| half(0, x + i, y + j);
            let ridge = luma(0, 0) - mean(mean(luma(0, -1), luma(0, 1)), mean(luma(-1, 0), luma(1, 0)));
            let colour = |i, j| {
                [1, 2]
                    .map(|c| (half(c, x + i, y + j) - half(c, x - i, y - j)).abs())
                    .into_iter()
                    .max()
                    .unwrap()
            };
            let [a, b, c, d, _] = gradients(&luma);
            let cues = [
                luma(0, 0),
                half(1, x, y),
                half(2, x, y),
                0,
                0,
                0,
                0,
                0,
                a,
                b,
                c,
                d,
                ridge.max(0),
                (-ridge).max(0),
                colour(1, 0),
                colour(0, 1),
            ];
            sums.iter_mut().zip(cues).for_each(|(sum, cue)| *sum += cue);
        }
        std::array::from_fn(|channel| {
            match channel {
                0 => sums[0] / 8,
                1 | 2 => sums[channel] / 4 - 64,
                _ => (sums[channel] as f32 * GAINS[channel - MEANS]).sqrt().round_ties_even() as i32,
            }
            .clamp(0, 127) as u8
        })
    }

    proptest! {
        #![proptest_config(seeded(24))]
        #[test]
        fn every_level_matches_the_oracle(width in 1..270usize, height in 1..11usize, seed: u64, faint in 0..4) {
            let bytes = noise(seed, 3 * width * height);
            let plane = |channel| Plane::from_fn(width, height, |x, y| bytes[(y * width + x) * 3 + channel] >> faint);
            let image = Rgb { planes: std::array::from_fn(plane) };
            let cells = (0..height.div_ceil(4)).flat_map(|y| (0..width.div_ceil(4)).map(move |x| (x as i32, y as i32)));
            let expected: Vec<u8> = cells.flat_map(|(x, y)| oracle(&image, x, y)).collect();
            for level in Level::available() {
                let mut out = Tensor::default();
                Cues::default().extract(level, &image, &mut out);
                prop_assert_eq!(&out.to_vec(), &expected);
            }
        }
    }
}
