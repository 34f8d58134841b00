//! The picture shrunk so that each window size becomes 8×8 cells, and its normed gradients.

use fearless_simd::prelude::*;

use super::WINDOW;
use crate::image::{Plane, Rgb};
use crate::runtime::lanes::{average, distance, load, store};
use crate::runtime::simd::{Level, dispatch};

/// Halvings across and down: a window is `8 << halvings` pixels.
pub type Scale = [usize; 2];

/// Enough for windows of 4096 pixels, the largest working size.
const MAX_HALVINGS: usize = 9;

/// The window sizes of a picture: from 16 pixels up to the first that spans each side.
pub fn scales(image: &Rgb) -> impl Iterator<Item = Scale> + use<> {
    let along = |side: usize| (1..=MAX_HALVINGS).take_while(move |halvings| (WINDOW / 2) << halvings < side);
    let width = image.width();
    along(image.height()).flat_map(move |down| along(width).map(move |across| [across, down]))
}

/// Levels are made when first asked for, each from its neighbour towards the diagonal.
#[derive(Default)]
pub struct Pyramid {
    levels: Vec<Rgb>,
    made: u128,
}

impl Pyramid {
    pub fn restart(&mut self) {
        self.levels.resize_with((MAX_HALVINGS + 1).pow(2), Rgb::default);
        self.made = 0;
    }

    fn index([across, down]: Scale) -> usize {
        down * (MAX_HALVINGS + 1) + across
    }

    /// Makes room for a level, so that a later frame that needs it allocates nothing.
    pub fn reserve(&mut self, image: &Rgb, scale: Scale) -> [usize; 2] {
        let size = [cells(image.width(), scale[0]).max(WINDOW), cells(image.height(), scale[1]).max(WINDOW)];
        self.levels[Self::index(scale)].planes.iter_mut().for_each(|plane| plane.reshape(size[0], size[1]));
        size
    }

    pub fn level(&mut self, level: Level, image: &Rgb, scale @ [across, down]: Scale) -> &Rgb {
        let index = Self::index(scale);
        if self.made >> index & 1 == 0 {
            self.made |= 1 << index;
            let parent = [across - usize::from(across >= down), down - usize::from(down >= across)];
            if parent != [0, 0] {
                self.level(level, image, parent);
            }
            self.reserve(image, scale);
            let step = |side, halvings, shrinks| match shrinks {
                false => Step::Keep,
                true if cells(side, halvings) >= WINDOW => Step::Halve,
                true => Step::Fit,
            };
            let steps =
                [step(image.width(), across, across >= down), step(image.height(), down, down >= across)];
            let (before, rest) = self.levels.split_at_mut(index);
            let source = if parent == [0, 0] { image } else { &before[Self::index(parent)] };
            for (source, target) in source.planes.iter().zip(&mut rest[0].planes) {
                dispatch!(level, simd => reduce(simd, source, steps, target));
            }
        }
        &self.levels[index]
    }
}

fn cells(side: usize, halvings: usize) -> usize {
    (side + (1 << halvings) / 2) >> halvings
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Keep,
    Halve,
    /// To 8 cells from fewer than 16: the window is clipped to the picture.
    Fit,
}

impl Step {
    /// The two of `length` source cells that cell `at` averages.
    #[inline(always)]
    fn taps(self, at: usize, length: usize) -> [usize; 2] {
        match self {
            Step::Keep => [at, at],
            Step::Halve => [2 * at, (2 * at + 1).min(length - 1)],
            Step::Fit => [(4 * at + 1) * length / (4 * WINDOW), (4 * at + 3) * length / (4 * WINDOW)],
        }
    }
}

#[inline(always)]
fn blend<S: Simd>(simd: S, [upper, lower]: [&[u8]; 2], x: usize) -> S::u8s {
    average::<S>(load(simd, upper, x), load(simd, lower, x))
}

#[inline(always)]
fn reduce<S: Simd>(simd: S, source: &Plane<u8>, [across, down]: [Step; 2], target: &mut Plane<u8>) {
    let (lanes, width) = (S::u8s::LEN, target.width);
    let tap = |which: usize| S::u8s::from_fn(simd, |x| Step::Fit.taps(x % WINDOW, source.width)[which] as u8);
    let fitting = if across == Step::Fit { [tap(0), tap(1)] } else { [S::u8s::splat(simd, 0); 2] };
    for y in 0..target.height {
        let [upper, lower] = down.taps(y, source.height);
        let (upper, lower, row) =
            (source.padded_row(upper), source.padded_row(lower), target.padded_row_mut(y));
        let rows = [upper, lower];
        match across {
            Step::Keep => {
                for x in (0..width).step_by(lanes) {
                    store(blend(simd, rows, x), row, x);
                }
            }
            Step::Halve => {
                for x in (0..width).step_by(lanes) {
                    let (even, odd) = blend(simd, rows, 2 * x).deinterleave(blend(simd, rows, 2 * x + lanes));
                    store(average::<S>(even, odd), row, x);
                }
                if 2 * width > source.width {
                    let last = source.width - 1;
                    row[width - 1] = (u16::from(upper[last]) + u16::from(lower[last])).div_ceil(2) as u8;
                }
            }
            Step::Fit => {
                let cells = blend(simd, rows, 0);
                let [left, right] = fitting;
                let mean = average::<S>(
                    cells.swizzle_dyn_within_blocks(left),
                    cells.swizzle_dyn_within_blocks(right),
                );
                store(mean, row, 0);
            }
        }
    }
}

/// `min(gx + gy, 255)`, each the largest central difference of the three channels; at a border, the
/// one-sided difference doubled. Returns the largest.
pub fn normed_gradients(level: Level, image: &Rgb, gradients: &mut Plane<u8>) -> u8 {
    gradients.reshape(image.width(), image.height());
    dispatch!(level, simd => gradient_strips(simd, image, gradients))
}

#[inline(always)]
fn gradient_strips<S: Simd>(simd: S, image: &Rgb, gradients: &mut Plane<u8>) -> u8 {
    let (width, height, stride) = (image.width(), image.height(), gradients.stride);
    let [red, green, blue] = &image.planes;
    let planes =
        [&red.data[..stride * height], &green.data[..stride * height], &blue.data[..stride * height]];
    let (zero, lane) = (S::u8s::splat(simd, 0), S::u8s::from_fn(simd, |lane| lane as u8));
    let mut largest = zero;
    for x in (0..width).step_by(S::u8s::LEN) {
        let last_lane = (width - 1 - x).min(255) as u8;
        let (first, last) = (lane.simd_eq(if x == 0 { 0 } else { 255 }), lane.simd_eq(last_lane));
        let mut centre: [S::u8s; 3] =
            [load(simd, planes[0], x), load(simd, planes[1], x), load(simd, planes[2], x)];
        let (mut above, mut strip_largest) = (centre, zero);
        for y in 0..height {
            let at = y * stride + x;
            let (mut across, mut down) = (zero, zero);
            for (channel, plane) in planes.into_iter().enumerate() {
                let here = centre[channel];
                let below = if y + 1 < height { load(simd, plane, at + stride) } else { here };
                let left = if at > 0 { load(simd, plane, at - 1) } else { here.rotate_elements_right::<1>() };
                let right: S::u8s = load(simd, plane, at + 1);
                across = across.max(distance(first.select(here, left), last.select(here, right)));
                down = down.max(distance(above[channel], below));
                (above[channel], centre[channel]) = (here, below);
            }
            if y == 0 || y + 1 == height {
                down = down.saturating_add(down);
            }
            let norm = (first | last).select(across.saturating_add(across), across).saturating_add(down);
            strip_largest = strip_largest.max(norm);
            store(norm, &mut gradients.data, at);
        }
        largest = largest.max(lane.simd_le(last_lane).select(strip_largest, zero));
    }
    largest.reduce_max()
}
