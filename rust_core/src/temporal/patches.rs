//! Finding where a part of one frame went in the next, by block matching on a grey pyramid.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u16x16};

use crate::boxes::Rect;
use crate::image::{Plane, Rgb};
use crate::runtime::lanes::distance;
use crate::runtime::simd::{Level, dispatch};

const WIDTH: usize = 16;
const ROWS: usize = 8;
/// How far from the expected place the search goes, in pixels of the level that it runs on.
const REACH: i32 = 6;
/// Added to a sum of differences for each pixel away from the expected place, so that flat patches stay there.
const STIFFNESS: i32 = 12;

/// A picture that is more times darker or brighter than the last has too little in common with it.
const MOST_GAIN: f32 = 8.0;
const SAME_GREY: f32 = 3.0;

/// The green channel, halved again and again while a patch fits.
#[derive(Default)]
pub struct Pyramid {
    levels: Vec<Plane<u8>>,
    used: usize,
    /// Of the coarsest level: its mean, and the mean distance from that.
    brightness: f32,
    contrast: f32,
}

impl Pyramid {
    pub fn build(&mut self, level: Level, image: &Rgb) {
        let shortest = (image.width() / (WIDTH + 4)).min(image.height() / (ROWS + 4));
        self.used = shortest.checked_ilog2().map_or(0, |halvings| halvings as usize + 1);
        self.levels.resize_with(self.levels.len().max(self.used), Plane::default);
        for number in 0..self.used {
            let (finer, coarser) = self.levels.split_at_mut(number);
            let (plane, green) = (&mut coarser[0], &image.planes[1]);
            match finer.last() {
                None => {
                    plane.reshape(green.width, green.height);
                    (0..green.height).for_each(|y| plane.row_mut(y).copy_from_slice(green.row(y)));
                }
                Some(finer) => plane.halve(level, finer),
            }
        }
        let count = self.top().count().max(1) as f32;
        self.brightness = self.top().sum::<f32>() / count;
        self.contrast = self.top().map(|value| (value - self.brightness).abs()).sum::<f32>() / count;
    }

    pub fn brightness(&self) -> f32 {
        self.brightness
    }

    /// Takes on the exposure of the next frame, if a lamp or the camera's gain has changed it.
    pub fn expose_like(&mut self, level: Level, next: &Pyramid) {
        let gain = ((next.contrast + 0.1) / (self.contrast + 0.1)).clamp(1.0 / MOST_GAIN, MOST_GAIN);
        let offset = next.brightness - gain * self.brightness;
        // A large thing that comes into view changes those too, but leaves most pixels as they were.
        let misfit = |gain: f32, offset: f32| {
            self.top()
                .zip(next.top())
                .map(|(own, next)| (gain * own + offset - next).abs().sqrt())
                .sum::<f32>()
        };
        if (offset.abs() < 1.0 && (gain - 1.0).abs() < 0.01) || misfit(1.0, 0.0) <= misfit(gain, offset) {
            return;
        }
        let (gain, offset) = ((256.0 * gain) as i32, (256.0 * offset) as i32 + 128);
        dispatch!(level, _ => for value in self.levels[..self.used].iter_mut().map(|plane| &mut plane.data) {
            value.iter_mut().for_each(|value| *value = ((i32::from(*value) * gain + offset) >> 8).clamp(0, 255) as u8);
        });
    }

    /// Whether most of the picture is as it was, once its noise is averaged away.
    pub fn resembles(&self, next: &Pyramid) -> bool {
        let changed = self.top().zip(next.top()).filter(|(own, next)| (own - next).abs() > SAME_GREY).count();
        4 * changed < self.top().count()
    }

    fn top(&self) -> impl Iterator<Item = f32> {
        let top = self.levels[..self.used].last().into_iter();
        top.flat_map(|top| (0..top.height).flat_map(|y| top.row(y))).map(|&value| value.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Match {
    /// In working pixels.
    pub shift: [f32; 2],
    /// Working pixels a pixel of the level that was searched.
    pub grain: f32,
    /// The patch's mean distance from its own mean, and from the match once both are equally bright.
    pub contrast: f32,
    pub misfit: f32,
}

/// Where the middle of `rect` went, near the `expected` shift. `None` if it left the picture or the picture is tiny.
#[inline(always)]
pub fn follow<S: Simd>(
    simd: S,
    before: &Pyramid,
    after: &Pyramid,
    rect: Rect,
    expected: [f32; 2],
) -> Option<Match> {
    // The level at which the patch spans 45% to 90% of the width.
    let number =
        (((0.9 * rect.width()) as usize / WIDTH).max(1).ilog2() as usize).min(before.used.checked_sub(1)?);
    let (from, to, grain) = (&before.levels[number], &after.levels[number], (1 << number) as f32);
    let spacing = ((0.8 * rect.height() / grain) as usize / ROWS).clamp(1, (from.height - 4) / ROWS);
    let last = [(from.width - WIDTH) as i32, (from.height - 1 - (ROWS - 1) * spacing) as i32];
    let (centre, half) = (rect.centre(), [WIDTH as f32 / 2.0, ((ROWS - 1) * spacing + 1) as f32 / 2.0]);
    let start = [0, 1].map(|axis| ((centre[axis] / grain - half[axis] + 0.5) as i32).clamp(0, last[axis]));
    let aim =
        [0, 1].map(|axis| start[axis].saturating_add((expected[axis] / grain).round_ties_even() as i32));
    if (0..2).any(|axis| !(-1..=last[axis] + 1).contains(&aim[axis])) {
        return None;
    }
    let patch = patch_at(simd, from, start, spacing);
    let mut search = Search { patch, to, spacing, last, aim, best: (i32::MAX, aim) };
    search.around(simd, aim, REACH, 2);
    search.around(simd, search.best.1, 1, 1);

    let ([x, y], mut shift) = (search.best.1, [0.0; 2]);
    let least = search.difference(simd, [x, y])?;
    for (axis, [across, down]) in [[1, 0], [0, 1]].into_iter().enumerate() {
        // Sums of absolute differences are V-shaped about their minimum.
        let fraction = match (
            search.difference(simd, [x - across, y - down]),
            search.difference(simd, [x + across, y + down]),
        ) {
            (Some(left), Some(right)) if least > 0 => {
                (left - right) as f32 / (2 * (left.max(right) - least).max(STIFFNESS)) as f32
            }
            _ => 0.0,
        };
        shift[axis] = ((search.best.1[axis] - start[axis]) as f32 + fraction.clamp(-0.5, 0.5)) * grain;
    }
    let (flat, found) = ([u8x32::splat(simd, 0); ROWS / 2], patch_at(simd, to, [x, y], spacing));
    Some(Match {
        shift,
        grain,
        contrast: spread(simd, &search.patch, &flat),
        misfit: spread(simd, &search.patch, &found),
    })
}

/// Two rows a vector.
type Patch<S> = [u8x32<S>; ROWS / 2];

#[inline(always)]
fn patch_at<S: Simd>(simd: S, plane: &Plane<u8>, [x, y]: [i32; 2], spacing: usize) -> Patch<S> {
    let (step, mut patch) = (spacing * plane.stride, [u8x32::splat(simd, 0); ROWS / 2]);
    let rows = &plane.data[y as usize * plane.stride + x as usize..][..(ROWS - 1) * step + WIDTH];
    for (pair, vector) in patch.iter_mut().enumerate() {
        let upper = u8x16::from_slice(simd, &rows[2 * pair * step..][..WIDTH]);
        *vector = upper.combine(u8x16::from_slice(simd, &rows[(2 * pair + 1) * step..][..WIDTH]));
    }
    patch
}

/// The sum of absolute differences: at most 255 × 128, which fits 16 bits.
#[inline(always)]
fn difference<S: Simd>(simd: S, a: &Patch<S>, b: &Patch<S>) -> i32 {
    let mut sums = u16x16::splat(simd, 0);
    for pair in 0..ROWS / 2 {
        sums += distance(a[pair], b[pair]).pairwise_widening_add();
    }
    sums.reduce_sum().into()
}

/// The mean distance of `a - b` from its own mean.
#[inline(always)]
fn spread<S: Simd>(simd: S, a: &Patch<S>, b: &Patch<S>) -> f32 {
    let black = [u8x32::splat(simd, 0); ROWS / 2];
    let surplus = (difference(simd, a, &black) - difference(simd, b, &black)) / (WIDTH * ROWS) as i32;
    difference(simd, a, &brightened(*b, surplus)) as f32 / (WIDTH * ROWS) as f32
}

#[inline(always)]
fn brightened<S: Simd>(mut patch: Patch<S>, by: i32) -> Patch<S> {
    for vector in &mut patch {
        *vector = vector.saturating_add(by.max(0) as u8).saturating_sub((-by).max(0) as u8);
    }
    patch
}

struct Search<'a, S: Simd> {
    patch: Patch<S>,
    to: &'a Plane<u8>,
    spacing: usize,
    /// The furthest place at which a patch fits.
    last: [i32; 2],
    aim: [i32; 2],
    best: (i32, [i32; 2]),
}

impl<S: Simd> Search<'_, S> {
    #[inline(always)]
    fn difference(&self, simd: S, place: [i32; 2]) -> Option<i32> {
        if place[0] < 0 || place[1] < 0 || place[0] > self.last[0] || place[1] > self.last[1] {
            return None;
        }
        Some(difference(simd, &self.patch, &patch_at(simd, self.to, place, self.spacing)))
    }

    #[inline(always)]
    fn around(&mut self, simd: S, [x, y]: [i32; 2], reach: i32, step: i32) {
        for down in -reach / step..reach / step + 1 {
            for across in -reach / step..reach / step + 1 {
                let place = [x + across * step, y + down * step];
                let Some(difference) = self.difference(simd, place) else { continue };
                let cost = difference
                    + STIFFNESS * ((place[0] - self.aim[0]).abs() + (place[1] - self.aim[1]).abs());
                if cost < self.best.0 {
                    self.best = (cost, place);
                }
            }
        }
    }
}
