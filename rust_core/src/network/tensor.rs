//! The network's activations: bytes, with channels innermost.

use std::ops::Range;

use crate::image::grow;
use crate::runtime::threads::Threads;

/// Activations have seven bits, so that two products with a weight fit a 16-bit sum.
pub const MAX_ACTIVATION: u8 = 127;
/// What stands for zero in a map that has no ReLU.
pub const SIGNED_ZERO: u8 = 64;
/// Cells of zeros all round, for convolutions to run over.
const BORDER: usize = 2;
/// Cells after the last row that a kernel may read, for outputs that it will not keep.
const SLACK: usize = 8;
/// A thread takes about this many cells at a time.
const CELLS_A_BAND: usize = 256;

#[derive(Default)]
pub struct Tensor {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    /// Bytes from one row to the next.
    pub stride: usize,
    pub data: Vec<u8>,
    zero: u8,
    /// Where the first cell is: on a cache line, so that no block of channels straddles two.
    origin: usize,
}

impl Tensor {
    /// Fills the border with `zero`, and leaves the cells unspecified.
    pub fn reshape(&mut self, [width, height]: [usize; 2], channels: usize, zero: u8) {
        if (self.width, self.height, self.channels, self.zero) == (width, height, channels, zero) {
            return;
        }
        (self.width, self.height, self.channels, self.zero) = (width, height, channels, zero);
        // One row's right border is the next row's left.
        self.stride = (width + BORDER) * channels;
        let before = BORDER * (self.stride + channels);
        let length = before + (height + BORDER) * self.stride + SLACK * channels + 64;
        grow(&mut self.data, length);
        self.origin = before + self.data[before..].as_ptr().align_offset(64) % 64;
        let mut border = 0;
        for y in 0..height {
            let cells = self.offset(0, y);
            self.data[border..cells].fill(zero);
            border = cells + width * channels;
        }
        self.data[border..length].fill(zero);
    }

    /// Calls `work(rows, bytes)` on bands of rows, whose bytes start at their first cell.
    pub fn for_each_band(&mut self, threads: &Threads, work: impl Fn(Range<usize>, &mut [u8]) + Sync) {
        let (stride, height) = (self.stride, self.height);
        let rows = if threads.count() == 1 {
            height
        } else {
            CELLS_A_BAND.div_ceil(self.width).min(height.div_ceil(2))
        };
        threads.for_each_chunk(
            &mut self.data[self.origin..][..height * stride],
            rows * stride,
            |band, bytes| {
                work(band * rows..band * rows + bytes.len() / stride, bytes);
            },
        );
    }

    #[inline(always)]
    pub fn offset(&self, x: usize, y: usize) -> usize {
        self.origin + y * self.stride + x * self.channels
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[u8] {
        &self.data[self.offset(0, y)..][..self.width * self.channels]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, y: usize) -> &mut [u8] {
        let start = self.offset(0, y);
        &mut self.data[start..][..self.width * self.channels]
    }

    #[cfg(test)]
    pub fn noise(seed: u64, [width, height]: [usize; 2], channels: usize, zero: u8) -> Self {
        let mut tensor = Self::default();
        tensor.reshape([width, height], channels, zero);
        for (y, bytes) in
            crate::testing::noise(seed, width * height * channels).chunks(width * channels).enumerate()
        {
            tensor.row_mut(y).iter_mut().zip(bytes).for_each(|(cell, byte)| *cell = byte & MAX_ACTIVATION);
        }
        tensor
    }

    /// A value of the map as it would be with `reach` cells of `zero` before it, and any number after.
    #[cfg(test)]
    pub fn padded(&self, x: usize, y: usize, reach: usize, channel: usize, zero: u8) -> i32 {
        let inside = (reach..self.width + reach).contains(&x) && (reach..self.height + reach).contains(&y);
        i32::from(if inside { self.row(y - reach)[(x - reach) * self.channels + channel] } else { zero })
    }

    /// The cells without their border.
    pub fn to_vec(&self) -> Vec<u8> {
        (0..self.height).map(|y| self.row(y)).collect::<Vec<_>>().concat()
    }
}
