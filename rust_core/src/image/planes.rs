//! Reusable two-dimensional buffers.

use crate::runtime::lanes::halve;
use crate::runtime::simd::{Level, dispatch};

/// Elements past the end of each row that a kernel may read or overwrite: a whole 512-bit vector.
pub const ROW_SLACK: usize = 64;

/// One channel. What lies between `width` and `stride` is unspecified, and must not reach a result.
#[derive(Clone, Debug, Default)]
pub struct Plane<T> {
    pub width: usize,
    pub height: usize,
    pub stride: usize,
    pub data: Vec<T>,
}

impl<T: Copy + Default> Plane<T> {
    pub fn new(width: usize, height: usize) -> Self {
        let mut plane = Self::default();
        plane.reshape(width, height);
        plane
    }

    pub fn from_fn(width: usize, height: usize, mut value: impl FnMut(usize, usize) -> T) -> Self {
        let mut plane = Self::new(width, height);
        for y in 0..height {
            plane.row_mut(y).iter_mut().enumerate().for_each(|(x, cell)| *cell = value(x, y));
        }
        plane
    }

    /// Leaves the contents unspecified, and allocates only to grow.
    pub fn reshape(&mut self, width: usize, height: usize) {
        (self.width, self.height) = (width, height);
        self.stride = width.next_multiple_of(ROW_SLACK) + ROW_SLACK;
        grow(&mut self.data, self.stride * height);
    }

    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> T {
        self.data[y * self.stride + x]
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[T] {
        &self.data[y * self.stride..][..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        &mut self.data[y * self.stride..][..self.width]
    }

    #[inline(always)]
    pub fn padded_row(&self, y: usize) -> &[T] {
        &self.data[y * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn padded_row_mut(&mut self, y: usize) -> &mut [T] {
        &mut self.data[y * self.stride..][..self.stride]
    }

    /// The rows end to end, without padding.
    pub fn to_vec(&self) -> Vec<T> {
        let mut packed = Vec::with_capacity(self.width * self.height);
        (0..self.height).for_each(|y| packed.extend_from_slice(self.row(y)));
        packed
    }
}

impl Plane<u8> {
    /// Becomes the means of 2×2 pixels of `finer`.
    pub fn halve(&mut self, level: Level, finer: &Self) {
        self.reshape(finer.width / 2, finer.height / 2);
        dispatch!(level, simd => for y in 0..self.height {
            halve(simd, finer.padded_row(2 * y), finer.padded_row(2 * y + 1), finer.width / 2, self.padded_row_mut(y));
        });
    }
}

/// Makes a scratch buffer at least `length` long, without clearing what it holds.
pub fn grow<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
}

/// An upright picture as red, green and blue planes of one size, at least 1×1.
#[derive(Clone, Debug, Default)]
pub struct Rgb {
    pub planes: [Plane<u8>; 3],
}

impl Rgb {
    pub fn width(&self) -> usize {
        self.planes[0].width
    }

    pub fn height(&self) -> usize {
        self.planes[0].height
    }

    /// Becomes the means of 2×2 pixels of `finer`. A side of one pixel leaves it empty.
    pub fn halve(&mut self, level: Level, finer: &Rgb) {
        self.planes.iter_mut().zip(&finer.planes).for_each(|(plane, finer)| plane.halve(level, finer));
    }

    /// Packed pixels, as NumPy holds them.
    pub fn interleaved(&self, level: Level) -> Vec<u8> {
        let mut packed = vec![[0; 3]; self.width() * self.height()];
        dispatch!(level, _ => for (y, row) in packed.chunks_exact_mut(self.width()).enumerate() {
            let [red, green, blue] = self.planes.each_ref().map(|plane| plane.row(y));
            for (pixel, ((&r, &g), &b)) in row.iter_mut().zip(red.iter().zip(green).zip(blue)) {
                *pixel = [r, g, b];
            }
        });
        packed.into_flattened()
    }
}

/// Values that cross the crate's boundary, row after row with no padding.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid<T> {
    /// Values in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// `width × height` of them.
    pub values: Vec<T>,
}

impl<T: Copy + Default> Grid<T> {
    /// Calls `value(x, y)` for each place.
    pub fn from_fn(width: usize, height: usize, value: impl Fn(usize, usize) -> T) -> Self {
        let mut values = Vec::with_capacity(width * height);
        (0..height).for_each(|y| values.extend((0..width).map(|x| value(x, y))));
        Self { width, height, values }
    }

    /// From rows of a fixed length.
    pub fn from_rows<const N: usize>(rows: impl IntoIterator<Item = [T; N]>) -> Self {
        let values: Vec<T> = rows.into_iter().flatten().collect();
        Self { width: N, height: values.len() / N, values }
    }

    pub(crate) fn of(plane: &Plane<T>) -> Self {
        Self { width: plane.width, height: plane.height, values: plane.to_vec() }
    }

    pub(crate) fn to_plane(&self) -> Plane<T> {
        Plane::from_fn(self.width, self.height, |x, y| self.values[y * self.width + x])
    }
}
