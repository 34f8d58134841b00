//! The network's activations: bytes, with channels innermost.

use crate::image::grow;

/// Activations have seven bits, so that two products with a weight fit AVX2's 16-bit sums.
pub const MAX_ACTIVATION: u8 = 127;
/// Cells of zeros before each row and column, and after them, for convolutions to run over.
pub const BEFORE: usize = 1;
pub const AFTER: usize = 2;
/// The cells that a convolution makes at once. It may read, but not write, past a row's end.
pub const TILE: usize = 8;

#[derive(Clone, Default)]
pub struct Tensor {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    /// Bytes from one row to the next.
    pub stride: usize,
    pub data: Vec<u8>,
}

impl Tensor {
    /// Zeroes the border and leaves the cells unspecified.
    pub fn reshape(&mut self, width: usize, height: usize, channels: usize) {
        if (self.width, self.height, self.channels) == (width, height, channels) {
            return;
        }
        (self.width, self.height, self.channels) = (width, height, channels);
        self.stride = (BEFORE + width + AFTER) * channels;
        let length = (BEFORE + height + AFTER) * self.stride + 2 * TILE * channels;
        grow(&mut self.data, length);
        let mut border = 0;
        for y in 0..height {
            let cells = self.offset(0, y);
            self.data[border..cells].fill(0);
            border = cells + width * channels;
        }
        self.data[border..length].fill(0);
    }

    #[inline(always)]
    pub fn offset(&self, x: usize, y: usize) -> usize {
        (y + BEFORE) * self.stride + (x + BEFORE) * self.channels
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
    pub fn noise(seed: u64, width: usize, height: usize, channels: usize) -> Self {
        let mut tensor = Self::default();
        tensor.reshape(width, height, channels);
        for (y, bytes) in
            crate::testing::noise(seed, width * height * channels).chunks(width * channels).enumerate()
        {
            tensor.row_mut(y).iter_mut().zip(bytes).for_each(|(cell, byte)| *cell = byte & MAX_ACTIVATION);
        }
        tensor
    }

    /// The cells without their border.
    pub fn to_vec(&self) -> Vec<u8> {
        (0..self.height).map(|y| self.row(y)).collect::<Vec<_>>().concat()
    }
}
