//! A foreground mask's connected blobs, and how much of any box it fills.

use crate::boxes::Rect;
use crate::image::Plane;
use crate::runtime::simd::{Level, dispatch};

/// A cell's side in working pixels. It has 2×2 pixels of the mask, and is part of a blob if two are set.
const CELL: f32 = 4.0;
const FEWEST_CELLS: usize = 4;
/// The shares of foreground from which a box has something in it, and is as full as a thing makes it.
const SOME_FOREGROUND: f32 = 0.15;
const FULL_FOREGROUND: f32 = 0.5;
const MOST_BLOBS: usize = 100;

#[derive(Default)]
pub struct Foreground {
    /// In working pixels.
    pub blobs: Vec<Rect>,
    /// Set pixels in each cell, with an empty border. The search for blobs clears them.
    counts: Plane<u8>,
    sums: Plane<u32>,
    pending: Vec<[usize; 2]>,
}

impl Foreground {
    /// `mask` is ones and zeros, at half the working size.
    pub fn find(&mut self, level: Level, mask: &Plane<u8>) {
        let Self { counts, sums, .. } = self;
        let (width, height) = (mask.width / 2, mask.height / 2);
        counts.reshape(width + 2, height + 2);
        counts.data.fill(0);
        sums.reshape(width + 1, height + 1);
        sums.row_mut(0).fill(0);
        dispatch!(level, _ => for y in 0..height {
            let pairs = mask.row(2 * y).as_chunks::<2>().0.iter().zip(mask.row(2 * y + 1).as_chunks::<2>().0);
            for (count, (upper, lower)) in counts.row_mut(y + 1)[1..].iter_mut().zip(pairs) {
                *count = upper[0] + upper[1] + lower[0] + lower[1];
            }
            let ((above, row), mut running) = (sums.data[y * sums.stride..].split_at_mut(sums.stride), 0);
            for ((sum, above), &count) in row.iter_mut().zip(above).zip(&counts.row(y + 1)[..=width]) {
                running += u32::from(count);
                *sum = *above + running;
            }
        });
        self.blobs.clear();
        for y in 1..=height {
            while let Some(x) = self.counts.row(y).iter().position(|&count| count >= 2) {
                let (cells, bounds) = self.flood(mask, [x, y]);
                if cells >= FEWEST_CELLS && self.blobs.len() < MOST_BLOBS {
                    self.blobs.push(bounds);
                }
            }
        }
    }

    /// From 0 to 1, for a box in working pixels.
    pub fn share_of(&self, rect: Rect) -> f32 {
        let limits = [self.sums.width as f32 - 1.0, self.sums.height as f32 - 1.0];
        let [x1, y1, x2, y2] =
            rect.scaled([1.0 / CELL; 2]).clipped(limits).to_array().map(|side| (side + 0.5) as usize);
        let sum = self.sums.at(x2, y2) + self.sums.at(x1, y1) - self.sums.at(x1, y2) - self.sums.at(x2, y1);
        sum as f32 / (4 * (x2 - x1) * (y2 - y1)).max(1) as f32
    }

    /// From 0 for a box of background to 1 for one that a thing fills.
    pub fn filling(&self, rect: Rect) -> f32 {
        ((self.share_of(rect) - SOME_FOREGROUND) / (FULL_FOREGROUND - SOME_FOREGROUND)).clamp(0.0, 1.0)
    }

    /// Clears the cells connected to `start`. Returns their number, and the bounds of their set pixels.
    fn flood(&mut self, mask: &Plane<u8>, start: [usize; 2]) -> (usize, Rect) {
        let (mut cells, mut near, mut far) = (0, [usize::MAX; 2], [0; 2]);
        self.counts.row_mut(start[1])[start[0]] = 0;
        self.pending.push(start);
        while let Some([x, y]) = self.pending.pop() {
            cells += 1;
            let (left, top) = (2 * x - 2, 2 * y - 2);
            let (upper, lower) = (&mask.row(top)[left..], &mask.row(top + 1)[left..]);
            let set = |a: u8, b: u8| usize::from(a | b);
            near = [
                near[0].min(left + 1 - set(upper[0], lower[0])),
                near[1].min(top + 1 - set(upper[0], upper[1])),
            ];
            far = [
                far[0].max(left + 1 + set(upper[1], lower[1])),
                far[1].max(top + 1 + set(lower[0], lower[1])),
            ];
            for y in y - 1..=y + 1 {
                for (count, x) in self.counts.row_mut(y)[x - 1..=x + 1].iter_mut().zip(x - 1..) {
                    if *count >= 2 {
                        *count = 0;
                        self.pending.push([x, y]);
                    }
                }
            }
        }
        (cells, Rect::from([near[0], near[1], far[0], far[1]].map(|side| side as f32 * CELL / 2.0)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{noise, seeded};

    #[test]
    fn separate_patches_are_blobs_and_specks_are_not() {
        let patches = [
            Rect::new(6.0, 4.0, 22.0, 30.0),
            Rect::new(40.0, 20.0, 64.0, 48.0),
            Rect::new(40.0, 4.0, 44.0, 8.0),
        ];
        let inside = |x: usize, y: usize| {
            let pixel = Rect::around([2.0 * x as f32 + 1.0, 2.0 * y as f32 + 1.0], [2.0; 2]);
            u8::from(patches.iter().any(|&patch| pixel.share_in(patch) == 1.0))
        };
        let mut foreground = Foreground::default();
        foreground.find(Level::available()[0], &Plane::from_fn(32, 24, inside));
        assert_eq!(foreground.blobs, patches[..2]);
    }

    proptest! {
        #![proptest_config(seeded(24))]
        #[test]
        fn every_level_counts_the_set_pixels_in_a_box(seed: u64, [x, y, across, down] in [0..20usize, 0..8, 1..30, 1..8]) {
            let bits = noise(seed, 100 * 32);
            let mask = Plane::from_fn(100, 32, |x, y| bits[100 * y + x] & 1);
            let set = (2 * y..2 * (y + down)).flat_map(|y| &mask.row(y)[2 * x..2 * (x + across)]).filter(|&&bit| bit == 1).count();
            for level in Level::available() {
                let mut foreground = Foreground::default();
                foreground.find(level, &mask);
                let share = foreground.share_of([x, y, x + across, y + down].map(|side| side as f32 * CELL).into());
                prop_assert_eq!(share, set as f32 / (4 * across * down) as f32);
            }
        }
    }
}
