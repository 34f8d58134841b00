//! The 13 channels that the forest looks at, for training and inference alike.
//!
//! Channels have half the image's resolution; a *cell* is 2×2 pixels. An image is worked on in
//! tiles whose rows have a fixed length, so that a feature is two 16-bit offsets from a patch's
//! corner whatever the image's size, and so that memory does not grow with the image.

use super::filters::{copy_window, halve, to_byte, triangle};
use super::mask::SIDE;
use crate::image::Rgb;
use crate::runtime::simd::{Level, dispatch};

const CHANNELS: usize = 13;
/// The side of the patch that a tree sees, in cells. It is centred on the patch that it predicts.
const PATCH: usize = 16;
/// The cells of a patch, along each axis, whose widely blurred values are compared.
const GRID: [usize; 5] = [1, 4, 8, 11, 14];
/// Cells beyond the patches that influence them: a gradient, its normaliser and the wide blur.
const MARGIN: usize = 8;
const MOST_COLUMNS: usize = 132;
const MOST_ROWS: usize = 200;
const LINE: usize = MOST_COLUMNS + PATCH;
/// Bytes from one row of cells to the next: a line for each channel at each blur, and one of zeros.
pub const ROW: usize = (2 * CHANNELS + 1) * LINE;
/// The bytes that a 16-bit offset reaches.
pub const REACH: usize = 1 << 16;
const _: () = assert!(PATCH * ROW <= REACH);

/// The difference of the bytes at two offsets from a patch's corner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Feature(u16, u16);

impl Feature {
    /// All 7228 features, in the order in which model files number them.
    pub fn all() -> Vec<Self> {
        let offset = |line: usize, x: usize, y: usize| (y * ROW + line * LINE + x) as u16;
        let zero = offset(2 * CHANNELS, 0, 0);
        let mut all = Vec::new();
        for line in 0..CHANNELS {
            all.extend((0..PATCH * PATCH).map(|i| Self(offset(line, i % PATCH, i / PATCH), zero)));
        }
        for line in CHANNELS..2 * CHANNELS {
            let cell = |i: usize| offset(line, GRID[i % GRID.len()], GRID[i / GRID.len()]);
            all.extend((0..GRID.len().pow(2)).flat_map(|a| (0..a).map(move |b| Self(cell(a), cell(b)))));
        }
        all
    }

    /// False for the default, which is 0 everywhere.
    #[inline(always)]
    pub fn varies(self) -> bool {
        self.0 != self.1
    }

    /// The value, -255..=255, for the patch whose corner is at `corner` in `cells`.
    #[inline(always)]
    pub fn at(self, cells: &[u8], corner: usize) -> i16 {
        let patch = &cells[corner..corner + REACH];
        i16::from(patch[usize::from(self.0)]) - i16::from(patch[usize::from(self.1)])
    }
}

/// A block of *sites*, one a cell: the places where a patch can be predicted.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    /// The pixel at the corner of the first site's predicted patch; it may lie outside the image.
    pub origin: (isize, isize),
    pub columns: usize,
    pub rows: usize,
}

impl Tile {
    /// Tiles with every site whose patch touches the image. All start at a multiple of four sites.
    pub fn covering(width: usize, height: usize) -> Vec<Self> {
        let spans = |pixels: usize, most: usize| {
            let sites = (pixels + SIDE).div_ceil(2);
            let each = sites.div_ceil(sites.div_ceil(most)).next_multiple_of(4);
            (0..sites).step_by(each).map(move |at| (2 * at as isize - SIDE as isize, each.min(sites - at)))
        };
        spans(height, MOST_ROWS)
            .flat_map(|(y, rows)| {
                spans(width, MOST_COLUMNS).map(move |(x, columns)| Self { origin: (x, y), columns, rows })
            })
            .collect()
    }

    /// The width and height, in pixels, that the predicted patches cover.
    pub fn extent(self) -> (usize, usize) {
        (2 * self.columns + SIDE - 2, 2 * self.rows + SIDE - 2)
    }
}

/// A tile's channels, and the buffers that they are made in.
#[derive(Default)]
pub struct Channels {
    /// The patch of site (x, y) has its corner at `y * ROW + x`.
    pub cells: Vec<u8>,
    rgb: [Vec<u8>; 3],
    luv: [Vec<f32>; 3],
    half_luv: [Vec<f32>; 3],
    gradient: Gradient,
    channel: Vec<f32>,
    half_channel: Vec<f32>,
    between: Vec<f32>,
    blurred: Vec<f32>,
}

impl Channels {
    /// Pixels between the corner of `rgb` and the tile's origin.
    pub const BORDER: usize = 2 * MARGIN + PATCH - SIDE / 2;

    /// The tile's pixels with a border, and the length of their rows.
    pub fn rgb(&self, tile: Tile) -> (&[Vec<u8>; 3], usize) {
        (&self.rgb, tile.extent().0 + 2 * Self::BORDER)
    }

    pub fn compute(&mut self, level: Level, image: &Rgb, tile: Tile) {
        let (width, height) = (tile.extent().0 + 2 * Self::BORDER, tile.extent().1 + 2 * Self::BORDER);
        let corner = (tile.origin.0 - Self::BORDER as isize, tile.origin.1 - Self::BORDER as isize);
        for (plane, window) in image.planes.iter().zip(&mut self.rgb) {
            copy_window(plane, corner, (width, height), window);
        }
        self.cells.resize((tile.rows - 1) * ROW + tile.columns + REACH, 0);
        dispatch!(level, _ => to_luv(&self.rgb, &mut self.luv));
        for colour in 0..3 {
            dispatch!(level, _ => halve(&self.luv[colour], width, &mut self.half_luv[colour]));
            self.half_channel.clone_from(&self.half_luv[colour]);
            self.store(level, colour, width / 2);
        }
        for (first, shrink) in [(3, 1), (8, 2)] {
            let luv = if shrink == 1 { &self.luv } else { &self.half_luv };
            dispatch!(level, _ => self.gradient.compute(luv, width / shrink, &mut self.between));
            for bin in 0..5 {
                let out = if shrink == 1 { &mut self.channel } else { &mut self.half_channel };
                dispatch!(level, _ => self.gradient.channel(bin, out));
                if shrink == 1 {
                    dispatch!(level, _ => halve(&self.channel, width, &mut self.half_channel));
                }
                self.store(level, first + bin, width / 2);
            }
        }
    }

    /// Blurs `half_channel` narrowly and widely, and writes both to `cells` as bytes.
    fn store(&mut self, level: Level, channel: usize, width: usize) {
        let Self { cells, half_channel, between, blurred, .. } = self;
        for line in [channel, CHANNELS + channel] {
            dispatch!(level, _ => {
                if line == channel {
                    triangle::<3>(half_channel, width, between, blurred);
                } else {
                    triangle::<9>(half_channel, width, between, blurred);
                }
                let out = &mut cells[line * LINE..];
                // Each encoding spends its 256 steps where that channel's values are dense.
                match channel {
                    0 => encode(blurred, width, out, |lightness| lightness * 2.55),
                    1 | 2 => encode(blurred, width, out, |chroma| 128.0 + 127.0 * chroma / (chroma.abs() + 40.0)),
                    _ => encode(blurred, width, out, |gradient| 140.0 * gradient.sqrt()),
                }
            });
        }
    }
}

#[inline(always)]
fn encode(values: &[f32], width: usize, out: &mut [u8], curve: impl Fn(f32) -> f32) {
    const LANES: usize = 16;
    let inner = &values[MARGIN * width..values.len() - MARGIN * width];
    for (row, out) in inner.chunks_exact(width).zip(out.chunks_mut(ROW)) {
        let row = &row[MARGIN..width - MARGIN];
        // The last block overlaps the one before, which spares a scalar tail.
        for block in 0..row.len().div_ceil(LANES) {
            let at = (block * LANES).min(row.len() - LANES);
            let (values, mut bytes) = (&row[at..at + LANES], [0; LANES]);
            for lane in 0..LANES {
                bytes[lane] = to_byte(curve(values[lane]));
            }
            out[at..at + LANES].copy_from_slice(&bytes);
        }
    }
}

/// CIE LUV of bytes that are taken as linear, as in Dollár and Zitnick's detector.
#[inline(always)]
fn to_luv(rgb: &[Vec<u8>; 3], luv: &mut [Vec<f32>; 3]) {
    let length = rgb[0].len();
    luv.iter_mut().for_each(|plane| plane.resize(length, 0.0));
    let [l, u, v] = luv;
    let pixels = rgb[0].iter().zip(&rgb[1]).zip(&rgb[2]);
    for (((&r, &g), &b), ((l, u), v)) in pixels.zip(l.iter_mut().zip(u.iter_mut()).zip(v.iter_mut())) {
        let (r, g, b) = (f32::from(r), f32::from(g), f32::from(b));
        let x = (0.4306 * r + 0.3416 * g + 0.1783 * b) * (1.0 / 255.0);
        let y = (0.2220 * r + 0.7067 * g + 0.0713 * b) * (1.0 / 255.0);
        let z = (0.0202 * r + 0.1296 * g + 0.9392 * b) * (1.0 / 255.0);
        let lightness = if y > 0.008856 { 116.0 * cube_root(y) - 16.0 } else { 903.3 * y };
        let scale = 1.0 / (x + 15.0 * y + 3.0 * z + 1e-9);
        *l = lightness;
        *u = 13.0 * lightness * (4.0 * x * scale - 0.197_833);
        *v = 13.0 * lightness * (9.0 * y * scale - 0.468_331);
    }
}

/// Within 0.01%: a guess at the inverse root from the exponent, and two steps of Newton's method.
#[inline(always)]
fn cube_root(value: f32) -> f32 {
    let mut inverse = f32::from_bits(0x54a2_1d2a - (value.to_bits() >> 16) * 0x5555);
    for _ in 0..2 {
        inverse *= (4.0 - value * inverse * inverse * inverse) * (1.0 / 3.0);
    }
    value * inverse * inverse
}

/// The gradient of the colour that changes most, relative to the gradients around it.
#[derive(Default)]
struct Gradient {
    x: Vec<f32>,
    y: Vec<f32>,
    magnitude: Vec<f32>,
    surroundings: Vec<f32>,
}

impl Gradient {
    /// Keeps the noise of flat areas from being amplified: 0.01 of LUV's range, over two pixels.
    const FLOOR: f32 = 0.01 * 270.0 * 2.0;

    #[inline(always)]
    fn compute(&mut self, luv: &[Vec<f32>; 3], width: usize, between: &mut Vec<f32>) {
        let length = luv[0].len() - 2 * width;
        for plane in [&mut self.x, &mut self.y, &mut self.magnitude] {
            plane.resize(luv[0].len(), 0.0);
        }
        let around =
            |colour: usize| [width - 1, width + 1, 0, 2 * width].map(|at| &luv[colour][at..][..length]);
        let colours = [around(0), around(1), around(2)];
        let (xs, ys) = (&mut self.x[width..][..length], &mut self.y[width..][..length]);
        steepest(&colours, xs, ys, &mut self.magnitude[width..][..length]);
        triangle::<9>(&self.magnitude, width, between, &mut self.surroundings);
        let values = self.x.iter_mut().zip(&mut self.y).zip(&mut self.magnitude);
        for (((x, y), magnitude), surroundings) in values.zip(&self.surroundings) {
            let gain = 1.0 / (surroundings + Self::FLOOR);
            (*x, *y, *magnitude) = (*x * gain, *y * gain, *magnitude * gain);
        }
    }

    /// The magnitude (`bin` 0), or the gradient's part along one of four directions when it is
    /// written as a sum of the two nearest: soft orientation bins without an arctangent.
    #[inline(always)]
    fn channel(&self, bin: usize, out: &mut Vec<f32>) {
        let diagonal = |x: f32, y: f32, product: f32| {
            let shorter = if x.abs() < y.abs() { x.abs() } else { y.abs() };
            if product > 0.0 { std::f32::consts::SQRT_2 * shorter } else { 0.0 }
        };
        match bin {
            0 => out.clone_from(&self.magnitude),
            1 => self.map(out, |x, y| (x.abs() - y.abs()).max(0.0)),
            2 => self.map(out, |x, y| diagonal(x, y, x * y)),
            3 => self.map(out, |x, y| (y.abs() - x.abs()).max(0.0)),
            _ => self.map(out, |x, y| diagonal(x, y, -x * y)),
        }
    }

    #[inline(always)]
    fn map(&self, out: &mut Vec<f32>, part: impl Fn(f32, f32) -> f32) {
        out.resize(self.x.len(), 0.0);
        for ((out, &x), &y) in out.iter_mut().zip(&self.x).zip(&self.y) {
            *out = part(x, y);
        }
    }
}

/// `colours` holds each colour's left, right, upper and lower neighbours.
#[inline(always)]
fn steepest(colours: &[[&[f32]; 4]; 3], xs: &mut [f32], ys: &mut [f32], magnitudes: &mut [f32]) {
    for i in 0..xs.len() {
        let (mut best_x, mut best_y, mut best) = (0.0, 0.0, 0.0);
        for [left, right, above, below] in colours {
            let (x, y) = (right[i] - left[i], below[i] - above[i]);
            let square = x * x + y * y;
            if square > best {
                (best_x, best_y, best) = (x, y, square);
            }
        }
        (xs[i], ys[i], magnitudes[i]) = (best_x, best_y, f32::sqrt(best));
    }
}
