//! A leaf's prediction: a 16×16 patch cut into two sides.

use fearless_simd::prelude::*;
use fearless_simd::u16x16;

/// The side of a predicted patch, in pixels.
pub const SIDE: usize = 16;

/// One bit a pixel: bit `x` of row `y` says which side the pixel is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub [u16; SIDE]);

impl Mask {
    /// The largest segment of a patch against all the others; empty if there is only one.
    #[inline(always)]
    pub fn of_segments<S: Simd>(simd: S, rows: &[[u16; SIDE]; SIDE]) -> Self {
        let (mut unseen, mut largest) = (Self([u16::MAX; SIDE]), Self::default());
        while unseen.area() > largest.area() {
            let y = unseen.0.iter().position(|&row| row != 0).unwrap_or(0);
            let label = rows[y][unseen.0[y].trailing_zeros() as usize];
            let mut segment = Self::default();
            for (bits, row) in segment.0.iter_mut().zip(rows) {
                *bits = u16x16::load_array_ref(simd, row).simd_eq(label).to_bitmask() as u16;
            }
            unseen = unseen.zip(segment, |a, b| a & !b);
            if segment.area() > largest.area() {
                largest = segment;
            }
        }
        Self(largest.0.map(|row| !row))
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(u16, u16) -> u16) -> Self {
        Self(std::array::from_fn(|y| combine(self.0[y], other.0[y])))
    }

    /// The pixels that are set.
    #[inline(always)]
    pub fn area(self) -> u32 {
        let word = |rows: &[u16; 4]| rows.iter().rev().fold(0, |word, &row| word << 16 | u64::from(row));
        self.0.as_chunks().0.iter().map(|rows| word(rows).count_ones()).sum()
    }

    /// Over all pairs of pixels, the share on whose "same side" bit two masks agree, less the share
    /// on which they differ: the dot product of the masks in the paper's space Z, without sampling.
    #[inline(always)]
    pub fn agreement(self, other: Self) -> f32 {
        let correlation = 1.0 - self.zip(other, |a, b| a ^ b).area() as f32 / 128.0;
        correlation * correlation
    }
}
