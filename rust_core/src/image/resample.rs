//! Area-averaging resize of byte channels, however they are interleaved.
//!
//! Sixteen output rows are made at a time. Blending rows vectorises whatever the layout; the strip is
//! then transposed, so that blending columns vectorises too and channels separate for free.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x16};

use crate::image::{Plane, ROW_SLACK, grow};
use crate::runtime::lanes::prefetch;
use crate::runtime::simd::{Level, dispatch};

const STRIP: usize = 16;
/// Weights sum to this, so that 255 × 256 plus the rounding half fits 16 bits.
const UNIT: usize = 256;

/// Rows of interleaved bytes, such as packed RGB or one plane of a decoder's frame.
#[derive(Clone, Copy, Debug)]
pub struct Layer<'a> {
    /// From the first pixel's first byte.
    pub data: &'a [u8],
    /// Pixels in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// Bytes from one row to the next.
    pub stride: usize,
    /// Bytes from one pixel to the next.
    pub step: usize,
    /// For each of the picture's three channels that this layer holds, its byte within a pixel.
    pub channels: [Option<usize>; 3],
}

impl<'a> Layer<'a> {
    /// A plane as channel `channel` of a picture.
    pub(crate) fn of(plane: &'a Plane<u8>, channel: usize) -> Self {
        let channels = std::array::from_fn(|index| (index == channel).then_some(0));
        Self {
            data: &plane.data,
            width: plane.width,
            height: plane.height,
            stride: plane.stride,
            step: 1,
            channels,
        }
    }

    pub(crate) fn row_bytes(&self) -> usize {
        (self.width - 1) * self.step + self.channels.iter().flatten().max().map_or(0, |last| last + 1)
    }

    #[inline(always)]
    fn row(&self, y: usize) -> &'a [u8] {
        &self.data[y * self.stride..][..self.row_bytes()]
    }
}

/// How to stand a stored picture upright: the flips first, then the transposition.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Orientation {
    /// Left for right.
    pub flip_x: bool,
    /// Top for bottom.
    pub flip_y: bool,
    /// Rows for columns.
    pub transpose: bool,
}

impl Orientation {
    /// Turns a stored size into an upright one, or back.
    pub(crate) fn apply(self, [width, height]: [usize; 2]) -> [usize; 2] {
        if self.transpose { [height, width] } else { [width, height] }
    }
}

/// For each output position along one axis, the run of input positions that it averages.
#[derive(Default)]
struct Taps {
    made_for: (usize, usize, bool),
    count: usize,
    first: Vec<usize>,
    weights: Vec<u16>,
}

impl Taps {
    fn prepare(&mut self, from: usize, to: usize, flip: bool) {
        if std::mem::replace(&mut self.made_for, (from, to, flip)) == (from, to, flip) {
            return;
        }
        // Positions are in units of 1 / (2 × to) input pixels. When enlarging, a footprint of one
        // input pixel makes the average bilinear.
        let (pixel, reach) = (2 * to, from.max(to));
        let footprint = |index: usize| {
            let centre = (2 * if flip { to - 1 - index } else { index } + 1) * from;
            (centre.saturating_sub(reach), (centre + reach).min(from * pixel))
        };
        let spans = (0..to).map(footprint).map(|(start, end)| end.div_ceil(pixel) - start / pixel);
        self.count = spans.max().unwrap_or(1);
        self.first.clear();
        self.weights.clear();
        for (start, end) in (0..to).map(footprint) {
            let first = (start / pixel).min(from - self.count);
            let before = |tap: usize| ((tap * pixel).clamp(start, end) - start) * UNIT + (end - start) / 2;
            let share = |tap: usize| (before(tap + 1) / (end - start) - before(tap) / (end - start)) as u16;
            self.first.push(first);
            self.weights.extend((first..first + self.count).map(share));
        }
    }

    #[inline(always)]
    fn at(&self, index: usize) -> (usize, &[u16]) {
        (self.first[index], &self.weights[index * self.count..][..self.count])
    }
}

#[derive(Default)]
pub struct Resampler {
    across: Taps,
    down: Taps,
    rows: Plane<u8>,
    wide_columns: Vec<u8>,
    columns: Vec<u8>,
}

impl Resampler {
    /// Writes each channel that `layer` holds to its plane of `out`, upright and of size `size`.
    pub fn resample(
        &mut self,
        level: Level,
        layer: &Layer,
        orientation: Orientation,
        size: [usize; 2],
        out: &mut [Plane<u8>],
    ) {
        for (plane, _) in out.iter_mut().zip(layer.channels).filter(|(_, offset)| offset.is_some()) {
            plane.reshape(size[0], size[1]);
        }
        if orientation == Orientation::default()
            && size == [layer.width, layer.height]
            && dispatch!(level, _ => separate(layer, out))
        {
            return;
        }
        let [width, height] = orientation.apply(size);
        self.across.prepare(layer.width, width, orientation.flip_x);
        self.down.prepare(layer.height, height, orientation.flip_y);
        self.rows.reshape(layer.row_bytes(), STRIP);
        grow(&mut self.wide_columns, self.rows.stride * STRIP);
        grow(&mut self.columns, width.next_multiple_of(ROW_SLACK) * STRIP);
        dispatch!(level, simd => self.strips(simd, layer, orientation.transpose, [width, height], out));
    }

    #[inline(always)]
    fn strips<S: Simd>(
        &mut self,
        simd: S,
        layer: &Layer,
        transpose: bool,
        [width, height]: [usize; 2],
        out: &mut [Plane<u8>],
    ) {
        for top in (0..height).step_by(STRIP) {
            let rows = STRIP.min(height - top);
            for row in 0..rows {
                blend_rows(simd, layer, self.down.at(top + row), self.rows.row_mut(row));
            }
            rows_to_columns(simd, &self.rows, &mut self.wide_columns);
            for (plane, offset) in out.iter_mut().zip(layer.channels) {
                let Some(offset) = offset else { continue };
                let (wide, columns) =
                    (&self.wide_columns.as_chunks().0[offset..], self.columns.as_chunks_mut().0);
                // A tap count that the compiler knows unrolls the inner loop.
                match self.across.count {
                    2 => blend_columns(simd, wide, layer.step, &self.across, 2, columns),
                    3 => blend_columns(simd, wide, layer.step, &self.across, 3, columns),
                    4 => blend_columns(simd, wide, layer.step, &self.across, 4, columns),
                    5 => blend_columns(simd, wide, layer.step, &self.across, 5, columns),
                    count => blend_columns(simd, wide, layer.step, &self.across, count, columns),
                }
                if transpose {
                    for (x, column) in columns[..width].iter().enumerate() {
                        plane.padded_row_mut(x)[top..top + STRIP].copy_from_slice(column);
                    }
                } else {
                    columns_to_rows(simd, &self.columns, plane, top, rows);
                }
            }
        }
    }
}

/// Copies the channels apart at their own size, if the layout is a common one.
#[inline(always)]
fn separate(layer: &Layer, out: &mut [Plane<u8>]) -> bool {
    #[inline(always)]
    fn packed<const STEP: usize>(layer: &Layer, [a, b, c]: [&mut Plane<u8>; 3]) {
        for y in 0..layer.height {
            let outputs = a.row_mut(y).iter_mut().zip(b.row_mut(y)).zip(c.row_mut(y));
            let (pixels, last) = layer.row(y).as_chunks::<STEP>();
            for (((a, b), c), pixel) in outputs.zip(pixels) {
                (*a, *b, *c) = (pixel[0], pixel[1], pixel[2]);
            }
            if let &[first, second, third] = last {
                let x = layer.width - 1;
                (a.row_mut(y)[x], b.row_mut(y)[x], c.row_mut(y)[x]) = (first, second, third);
            }
        }
    }
    match (layer.step, layer.channels, out) {
        (1, channels, out) if layer.row_bytes() == layer.width => {
            for (plane, _) in out.iter_mut().zip(channels).filter(|(_, offset)| offset.is_some()) {
                (0..layer.height).for_each(|y| plane.row_mut(y).copy_from_slice(layer.row(y)));
            }
        }
        (step @ (3 | 4), [Some(red @ (0 | 2)), Some(1), Some(blue)], [r, g, b]) if red + blue == 2 => {
            let planes = if red == 0 { [r, g, b] } else { [b, g, r] };
            if step == 3 { packed::<3>(layer, planes) } else { packed::<4>(layer, planes) }
        }
        _ => return false,
    }
    true
}

#[inline(always)]
fn blend_rows<S: Simd>(simd: S, layer: &Layer, (first, weights): (usize, &[u16]), out: &mut [u8]) {
    let (lanes, rows) = (S::u8s::LEN, &layer.data[first * layer.stride..]);
    if out.len() < lanes {
        for (x, out) in out.iter_mut().enumerate() {
            let terms = weights
                .iter()
                .enumerate()
                .map(|(tap, weight)| weight * u16::from(rows[tap * layer.stride + x]));
            *out = ((terms.sum::<u16>() + 128) >> 8) as u8;
        }
        return;
    }
    for start in (0..out.len()).step_by(lanes) {
        let x = start.min(out.len() - lanes);
        // Even and odd bytes are summed apart, which needs no shuffles.
        let (mut even, mut odd) = (S::u16s::splat(simd, 128), S::u16s::splat(simd, 128));
        for (tap, &weight) in weights.iter().enumerate() {
            let pairs: S::u16s = S::u8s::from_slice(simd, &rows[tap * layer.stride + x..][..lanes]).bitcast();
            // A decoder's frame is cold, and rows are too short for the processor to fetch ahead by itself.
            prefetch(rows, (tap + weights.len()) * layer.stride + x);
            even += (pairs & 0xff) * weight;
            odd += (pairs >> 8) * weight;
        }
        ((even >> 8) | (odd & 0xff00)).to_bytes().store_slice(&mut out[x..x + lanes]);
    }
}

#[inline(always)]
fn blend_columns<S: Simd>(
    simd: S,
    wide: &[[u8; STRIP]],
    step: usize,
    taps: &Taps,
    count: usize,
    out: &mut [[u8; STRIP]],
) {
    for ((out, &first), weights) in out.iter_mut().zip(&taps.first).zip(taps.weights.chunks_exact(count)) {
        let run = &wide[first * step..][..(count - 1) * step + 1];
        let mut sum = u16x16::splat(simd, 128);
        for (tap, &weight) in weights.iter().enumerate() {
            let (low, high) = u8x16::load_array_ref(simd, &run[tap * step]).widen();
            sum += low.combine(high) * weight;
        }
        let (low, high) = (sum >> 8).split();
        low.relaxed_narrow(high).store_array(out);
    }
}

/// Four perfect shuffles turn sixteen rows into columns of sixteen bytes.
#[inline(always)]
pub(crate) fn rows_to_columns<S: Simd>(simd: S, rows: &Plane<u8>, columns: &mut [u8]) {
    let lanes = S::u8s::LEN;
    for x in (0..rows.width).step_by(lanes) {
        let mut block = [S::u8s::splat(simd, 0); STRIP];
        for (row, vector) in block.iter_mut().enumerate() {
            *vector = S::u8s::from_slice(simd, &rows.data[row * rows.stride + x..][..lanes]);
        }
        for _ in 0..4 {
            let before = block;
            for pair in 0..STRIP / 2 {
                (block[2 * pair], block[2 * pair + 1]) = before[pair].interleave(before[pair + STRIP / 2]);
            }
        }
        for (vector, out) in block.iter().zip(columns[x * STRIP..][..lanes * STRIP].chunks_exact_mut(lanes)) {
            vector.store_slice(out);
        }
    }
}

#[inline(always)]
fn columns_to_rows<S: Simd>(simd: S, columns: &[u8], out: &mut Plane<u8>, top: usize, rows: usize) {
    let lanes = S::u8s::LEN;
    for x in (0..out.width).step_by(lanes) {
        let mut block = [S::u8s::splat(simd, 0); STRIP];
        for (vector, bytes) in block.iter_mut().zip(columns[x * STRIP..][..lanes * STRIP].chunks_exact(lanes))
        {
            *vector = S::u8s::from_slice(simd, bytes);
        }
        for _ in 0..4 {
            let before = block;
            for pair in 0..STRIP / 2 {
                (block[pair], block[pair + STRIP / 2]) = before[2 * pair].deinterleave(before[2 * pair + 1]);
            }
        }
        for (row, vector) in block[..rows].iter().enumerate() {
            vector.store_slice(&mut out.padded_row_mut(top + row)[x..x + lanes]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{noise, seeded};

    /// The mean over an output pixel's footprint, in floating point.
    fn oracle(layer: &Layer, offset: usize, [width, height]: [usize; 2], x: usize, y: usize) -> f64 {
        let cover = |index: usize, from: usize, to: usize, pixel: usize| {
            let ratio = from as f64 / to as f64;
            let (centre, reach) = ((index as f64 + 0.5) * ratio, ratio.max(1.0) / 2.0);
            ((centre + reach).min(pixel as f64 + 1.0) - (centre - reach).max(pixel as f64)).max(0.0)
        };
        let (mut sum, mut total) = (0.0, 0.0);
        for row in (0..layer.height).filter(|&row| cover(y, layer.height, height, row) > 0.0) {
            for column in 0..layer.width {
                let weight = cover(y, layer.height, height, row) * cover(x, layer.width, width, column);
                sum += weight * f64::from(layer.data[row * layer.stride + column * layer.step + offset]);
                total += weight;
            }
        }
        sum / total
    }

    proptest! {
        #![proptest_config(seeded(48))]
        #[test]
        fn every_level_gives_the_area_average(
            (width, height, step) in (1..150usize, 1..40usize, 1..5usize),
            resized in proptest::option::of((1..90usize, 1..36usize)),
            (flip_x, flip_y, transpose, plain, seed) in any::<(bool, bool, bool, bool, u64)>(),
        ) {
            let orientation = if plain { Orientation::default() } else { Orientation { flip_x, flip_y, transpose } };
            let stored = resized.map_or([width, height], <[usize; 2]>::from);
            let (stride, offsets) = (width * step + 3, [2 % step, 1 % step, 0]);
            let data = noise(seed, stride * height);
            let layer = Layer { data: &data, width, height, stride, step, channels: offsets.map(Some) };
            let results: Vec<_> = Level::available().into_iter().map(|level| {
                let mut out: [Plane<u8>; 3] = Default::default();
                Resampler::default().resample(level, &layer, orientation, orientation.apply(stored), &mut out);
                out.map(|plane| plane.to_vec())
            }).collect();
            prop_assert!(results.iter().all(|result| *result == results[0]));
            for (plane, offset) in results[0].iter().zip(offsets) {
                for (index, &value) in plane.iter().enumerate() {
                    let upright_width = orientation.apply(stored)[0];
                    let [x, y] = orientation.apply([index % upright_width, index / upright_width]);
                    let x = if orientation.flip_x { stored[0] - 1 - x } else { x };
                    let y = if orientation.flip_y { stored[1] - 1 - y } else { y };
                    prop_assert!((f64::from(value) - oracle(&layer, offset, stored, x, y)).abs() < 3.0);
                }
            }
        }
    }
}
