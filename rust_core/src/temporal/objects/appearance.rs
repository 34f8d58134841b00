//! What a box's contents look like: mean colours on a coarse grid, relative to the picture's brightness.

use crate::boxes::Rect;
use crate::image::Rgb;

const COLUMNS: usize = 2;
const ROWS: usize = 4;
/// Samples along each side of a cell.
const SAMPLES: usize = 3;
/// The share of the box's width and height that the grid covers. The rest is often background.
const COVERED: [f32; 2] = [0.6, 0.9];
/// Colour tells things apart better than brightness, which shade changes.
const COLOUR_WEIGHT: f32 = 2.0;

/// For each cell, its brightness and two opponent colours.
#[derive(Clone, Copy, Debug, Default)]
pub struct Appearance([[f32; 3]; COLUMNS * ROWS]);

impl Appearance {
    /// `image` has half the working size, and a mean of `brightness`.
    pub fn of(image: &Rgb, brightness: f32, rect: Rect) -> Self {
        if image.width() * image.height() == 0 {
            return Self::default();
        }
        let (centre, size, limits) = (rect.centre(), rect.size(), [image.width(), image.height()]);
        let place = |axis: usize, step: usize, count: usize| {
            let offset = ((step as f32 + 0.5) / count as f32 - 0.5) * COVERED[axis] * size[axis];
            ((0.5 * (centre[axis] + offset)) as usize).min(limits[axis] - 1)
        };
        let xs: [usize; COLUMNS * SAMPLES] = std::array::from_fn(|step| place(0, step, COLUMNS * SAMPLES));
        let mut sums = [[0_u16; 3]; COLUMNS * ROWS];
        for down in 0..ROWS * SAMPLES {
            for (channel, plane) in image.planes.iter().enumerate() {
                let row = plane.row(place(1, down, ROWS * SAMPLES));
                for (across, &x) in xs.iter().enumerate() {
                    sums[down / SAMPLES * COLUMNS + across / SAMPLES][channel] += u16::from(row[x]);
                }
            }
        }
        // Against the night's brightness alone, every flicker of a lit thing would make it another thing.
        let brightest = sums.as_flattened().iter().fold(0, |most, &sum| sum.max(most));
        let unit = 1.0 / ((SAMPLES * SAMPLES) as f32 * (brightness + 4.0)).max(0.5 * f32::from(brightest));
        Self(sums.map(|sums| {
            let [red, green, blue] = sums.map(|sum| f32::from(sum) * unit);
            [
                (red + green + blue) / 3.0,
                COLOUR_WEIGHT * (red - green),
                COLOUR_WEIGHT * ((red + green) / 2.0 - blue),
            ]
        }))
    }

    /// About 0.1 between views of one thing, and over 0.3 between different things.
    pub fn distance(&self, other: &Self) -> f32 {
        let pairs = self.0.as_flattened().iter().zip(other.0.as_flattened());
        pairs.map(|(a, b)| (a - b).abs()).sum::<f32>() / self.0.len() as f32
    }

    pub fn learn(&mut self, other: &Self, share: f32) {
        let pairs = self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened());
        pairs.for_each(|(own, other)| *own += share * (other - *own));
    }
}
