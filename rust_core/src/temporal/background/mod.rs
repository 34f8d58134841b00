//! What a fixed camera sees when nothing is in the way, and so which pixels are foreground.
//!
//! Each pixel, at half the working size, has a running mean and its own noise. Foreground that has stopped
//! changing becomes background, unless a known object covers it. That also clears the ghost of a thing that left,
//! which until then is told from a thing by its outline.

mod blobs;

use super::step::Step;
use crate::boxes::Rect;
use crate::image::{Plane, Rgb};
use crate::runtime::simd::{Level, dispatch};
pub use blobs::Foreground;

/// A pixel is foreground if a channel is off by this many grey levels, plus this many times its noise.
const LEAST_CONTRAST: f32 = 9.0;
const TIMES_NOISE: f32 = 3.5;
/// A shadow keeps at least this share of the light, and keeps the colour to within this share of the threshold.
const DARKEST_SHADOW: f32 = 0.6;
const SHADOW_TINT: f32 = 0.5;
// In seconds: how soon the mean follows the background, and foreground that keeps changing or has come to rest.
const LEARNING_TIME: f32 = 1.5;
const RESTLESS_TIME: f32 = 10.0;
const RESTING_TIME: f32 = 0.8;
/// The camera counts as fixed while the picture has lately shifted by fewer working pixels than this.
const MOST_WANDER: f32 = 2.0;
const WANDER_TIME: f32 = 1.5;
/// With more of the picture in the foreground, it is the light or the camera that has changed.
const MOST_FOREGROUND: f32 = 0.6;
/// A ghost's outline is this many times stronger in the model than in the picture.
const GHOSTLY: f32 = 2.0;
const EXPOSURE_SAMPLES: usize = 12;

#[derive(Default)]
pub struct Background {
    means: [Plane<f32>; 3],
    noise: Plane<f32>,
    /// The last frame's sum of channels, and for how many seconds that has held. A covered pixel's stays negative.
    brightness: Plane<f32>,
    rest: Plane<f32>,
    mask: Plane<u8>,
    /// How far the top left and bottom right corners have lately moved.
    wander: [[f32; 2]; 2],
    /// Seconds since the model was begun.
    age: f32,
    foreground: Foreground,
    trusted: bool,
}

impl Background {
    /// `None` unless the camera is fixed.
    pub fn foreground(&self) -> Option<&Foreground> {
        self.trusted.then_some(&self.foreground)
    }

    /// `image` has half the working size.
    pub fn restart(&mut self, level: Level, image: &Rgb) {
        let Self { means, noise, brightness, rest, mask, .. } = self;
        let (width, height) = (image.width(), image.height());
        mask.reshape(width, height);
        for plane in means.iter_mut().chain([&mut *noise, brightness, rest]) {
            plane.reshape(width, height);
        }
        dispatch!(level, _ => for (mean, plane) in means.iter_mut().zip(&image.planes) {
            mean.data.iter_mut().zip(&plane.data).for_each(|(mean, &value)| *mean = value.into());
        });
        noise.data.fill(1.5);
        brightness.data.fill(-255.0);
        (self.age, self.trusted) = (0.0, false);
    }

    /// Nothing is learned in the `covered` boxes, which are in working pixels.
    pub fn update(&mut self, level: Level, image: &Rgb, step: &Step, covered: impl Iterator<Item = Rect>) {
        for (wander, corner) in self.wander.iter_mut().zip([[0.0; 2], step.size]) {
            let shift = step.camera.shift_at(corner);
            *wander = [0, 1].map(|axis| wander[axis] * (1.0 - step.gain(WANDER_TIME)) + shift[axis]);
            *wander = wander.map(|value| value.clamp(-2.0 * MOST_WANDER, 2.0 * MOST_WANDER));
        }
        let tiny = image.width().min(image.height()) < EXPOSURE_SAMPLES;
        if tiny || self.wander.as_flattened().iter().any(|value| value.abs() > MOST_WANDER) {
            return self.restart(level, image);
        }
        for rect in covered {
            let rect = Rect::around(rect.centre(), rect.size().map(|side| 1.1 * side + 4.0));
            let bounds = rect.scaled([0.5; 2]).clipped([image.width() as f32, image.height() as f32]);
            let [x1, y1, x2, y2] = bounds.to_array().map(|side| side as usize);
            (y1..y2).for_each(|y| self.rest.row_mut(y)[x1..x2].fill(f32::NEG_INFINITY));
        }
        let exposure = [0, 1, 2].map(|channel| self.exposure(image, channel));
        let rates = [step.gain_at(self.age + 0.2, LEARNING_TIME), step.gain(RESTLESS_TIME)];
        dispatch!(level, _ => for y in 0..image.height() {
            self.update_row(image, y, exposure, rates, step.seconds);
        });
        self.age += step.seconds;
        self.foreground.find(level, &self.mask);
        self.foreground.blobs.retain(|&blob| !is_ghost(blob, &self.mask, image, &self.means));
        self.trusted =
            self.foreground.share_of(Rect::new(0.0, 0.0, step.size[0], step.size[1])) < MOST_FOREGROUND;
    }

    /// The factor that brings a channel of the picture to the model's light: a median, so that objects drop out.
    fn exposure(&self, image: &Rgb, channel: usize) -> f32 {
        let place = |step: usize, side: usize| (2 * step + 1) * side / (2 * EXPOSURE_SAMPLES);
        let mut ratios: [f32; EXPOSURE_SAMPLES * EXPOSURE_SAMPLES] = std::array::from_fn(|index| {
            let (x, y) = (
                place(index % EXPOSURE_SAMPLES, image.width()),
                place(index / EXPOSURE_SAMPLES, image.height()),
            );
            (self.means[channel].at(x, y) + 1.0) / (f32::from(image.planes[channel].at(x, y)) + 1.0)
        });
        let middle = ratios.len() / 2;
        ratios.select_nth_unstable_by(middle, f32::total_cmp).1.clamp(0.1, 10.0)
    }

    #[inline(always)]
    fn update_row(
        &mut self,
        image: &Rgb,
        y: usize,
        exposure: [f32; 3],
        [quick, slow]: [f32; 2],
        seconds: f32,
    ) {
        const LANES: usize = 16;
        let least = LEAST_CONTRAST * exposure[1].max(1.0).sqrt();
        let [red, green, blue] =
            self.means.each_mut().map(|plane| plane.padded_row_mut(y).as_chunks_mut::<LANES>().0);
        let [noise, brightness, rest] = [&mut self.noise, &mut self.brightness, &mut self.rest]
            .map(|plane| plane.padded_row_mut(y).as_chunks_mut::<LANES>().0);
        let pixels = image.planes.each_ref().map(|plane| plane.padded_row(y).as_chunks::<LANES>().0);
        let mask = self.mask.padded_row_mut(y).as_chunks_mut::<LANES>().0;
        let larger = |a: f32, b: f32| if a > b { a } else { b };
        // On local copies and without branches, so that the compiler vectorises each group of lanes.
        for at in 0..image.width().div_ceil(LANES) {
            let (bytes, mut means) = (pixels.map(|row| row[at]), [red[at], green[at], blue[at]]);
            let (mut noises, mut sums, mut rests, mut marks) =
                (noise[at], brightness[at], rest[at], [0; LANES]);
            for lane in 0..LANES {
                let [r, g, b] = [0, 1, 2].map(|channel| f32::from(bytes[channel][lane]) * exposure[channel]);
                let (mean_r, mean_g, mean_b) = (means[0][lane], means[1][lane], means[2][lane]);
                let error = |light: f32| {
                    larger(
                        (r - light * mean_r).abs(),
                        larger((g - light * mean_g).abs(), (b - light * mean_b).abs()),
                    )
                };
                let (sum, threshold) = (r + g + b, least + TIMES_NOISE * noises[lane]);
                let light = sum / (mean_r + mean_g + mean_b + 1.0);
                let (differs, covered) = (error(1.0) > threshold, rests[lane] < 0.0);
                let shadow =
                    (light > DARKEST_SHADOW) & (light < 1.0) & (error(light) < SHADOW_TINT * threshold);
                marks[lane] = u8::from(differs & !(shadow & (error(1.0) < 2.5 * threshold)));
                let resting = ((sum - sums[lane]).abs() < threshold) & !covered;
                (rests[lane], sums[lane]) = (if resting { rests[lane] + seconds } else { 0.0 }, sum);
                let of_foreground = if rests[lane] > RESTING_TIME { 1.0 } else { slow };
                let rate = if covered {
                    0.0
                } else if differs {
                    of_foreground
                } else {
                    quick
                };
                noises[lane] += if differs | covered { 0.0 } else { quick * (error(1.0) - noises[lane]) };
                means[0][lane] += rate * (r - mean_r);
                means[1][lane] += rate * (g - mean_g);
                means[2][lane] += rate * (b - mean_b);
            }
            [red[at], green[at], blue[at]] = means;
            (noise[at], brightness[at], rest[at], mask[at]) = (noises, sums, rests, marks);
        }
    }
}

/// Whether the blob's outline is in the model and not in the picture. It is in working pixels.
fn is_ghost(blob: Rect, mask: &Plane<u8>, image: &Rgb, means: &[Plane<f32>; 3]) -> bool {
    const REACH: usize = 2;
    let bounds = blob.scaled([0.5; 2]).clipped([image.width() as f32, image.height() as f32]);
    let [x1, y1, x2, y2] = bounds.to_array().map(|side| side as usize);
    let (mut seen, mut remembered) = (0.0, 0.0);
    for y in (y1..y2).step_by((y2 - y1) / 8 + 1) {
        let mut marked = (x1..x2).filter(|&x| mask.at(x, y) > 0);
        for x in [marked.next(), marked.next_back()].into_iter().flatten() {
            let (left, right) = (x.saturating_sub(REACH), (x + REACH).min(image.width() - 1));
            for (plane, mean) in image.planes.iter().zip(means) {
                seen += f32::from(plane.at(left, y).abs_diff(plane.at(right, y)));
                remembered += (mean.at(left, y) - mean.at(right, y)).abs();
            }
        }
    }
    remembered > GHOSTLY * seen
}
