//! Whether a picture differs from the last one that was analysed by more than its noise.
//!
//! It compares means of 4×4 working pixels. The reference stays until a change is found, so slow drift adds up.

use crate::image::Rgb;
use crate::runtime::simd::{Level, dispatch};

/// A cell has changed if it is off by this many grey levels, plus this many times the mean difference.
const LEAST_CHANGE: f32 = 3.5;
const TIMES_NOISE: f32 = 7.0;
/// A greater mean difference is not noise, but a change of the whole picture.
const MOST_NOISE: f32 = 1.8;
/// After this many seconds any difference counts, so that a faint one is not overlooked for ever.
const LONGEST_SKIP: f64 = 2.0;

#[derive(Default)]
pub struct ChangeDetector {
    /// The reference's time and upright size.
    analysed: Option<(f64, [f32; 2])>,
    reference: Rgb,
    half: Rgb,
    cells: Rgb,
}

impl ChangeDetector {
    pub fn reset(&mut self) {
        self.analysed = None;
    }

    /// If it has, `image` becomes the reference. `input` is the size that it was shrunk from.
    pub fn has_changed(&mut self, level: Level, image: &Rgb, input: [f32; 2], time: f64) -> bool {
        self.half.halve(level, image);
        self.cells.halve(level, &self.half);
        let count = 3 * self.cells.width() * self.cells.height();
        let changed = self.analysed.is_none_or(|(then, size)| {
            if size != input || count == 0 {
                return true;
            }
            let (largest, sum) = dispatch!(level, _ => differences(&self.reference, &self.cells));
            let noise = sum as f32 / count as f32;
            let overdue = sum > 0 && time - then >= LONGEST_SKIP;
            overdue || noise > MOST_NOISE || f32::from(largest) > LEAST_CHANGE + TIMES_NOISE * noise
        });
        if changed {
            self.analysed = Some((time, input));
            std::mem::swap(&mut self.reference, &mut self.cells);
        }
        changed
    }
}

/// The largest, and their sum.
#[inline(always)]
fn differences(a: &Rgb, b: &Rgb) -> (u8, u64) {
    let (mut largest, mut sum) = (0, 0);
    for (a, b) in a.planes.iter().zip(&b.planes) {
        for y in 0..a.height {
            let row = a.row(y).iter().zip(b.row(y)).map(|(a, &b)| a.abs_diff(b));
            largest = row.clone().fold(largest, u8::max);
            sum += u64::from(row.map(u32::from).sum::<u32>());
        }
    }
    (largest, sum)
}
