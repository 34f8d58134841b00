//! Selective search's measure of how alike two regions are: colour histograms, and size.

use crate::image::{Plane, Rgb};
use crate::segmentation::edges::to_byte;
use crate::segmentation::graph::{Border, Region};
use crate::segmentation::grouping::Criterion;

const BINS: usize = 25;
/// Three channels' bins, padded to whole vectors.
const LENGTH: usize = 80;
/// What each channel's shares add up to, so that all three fit 16 bits.
const WHOLE: f32 = 21_000.0;

/// Counts of pixels.
#[derive(Clone)]
pub struct Histogram([u32; LENGTH]);

impl Default for Histogram {
    fn default() -> Self {
        Self([0; LENGTH])
    }
}

impl Histogram {
    #[inline(always)]
    fn shares(&self) -> [u16; LENGTH] {
        let scale = 3.0 * WHOLE / self.0.iter().sum::<u32>().max(1) as f32;
        self.0.map(|count| (count as f32 * scale + 8_388_608.0).to_bits() as u16)
    }
}

/// Counts every other pixel of every other row, by region, in HSV and in Lab.
#[inline(always)]
pub fn count_colours(
    image: &Rgb,
    lab: &[Plane<u8>; 3],
    basins: &Plane<u32>,
    region_of: &[u32],
    counts: &mut [Vec<Histogram>; 2],
) {
    const BLOCK: usize = 32;
    let [in_hsv, in_lab] = counts;
    for y in (0..image.height()).step_by(2) {
        for (block, basins) in basins.row(y).chunks(2 * BLOCK).enumerate() {
            let sample = |plane: &Plane<u8>| {
                let (pairs, mut values) =
                    (plane.padded_row(y)[2 * BLOCK * block..][..2 * BLOCK].as_chunks().0, [0.0; BLOCK]);
                for x in 0..BLOCK {
                    values[x] = f32::from(u16::from_le_bytes(pairs[x]) & 0xff);
                }
                values
            };
            let (red, green, blue) =
                (sample(&image.planes[0]), sample(&image.planes[1]), sample(&image.planes[2]));
            let (l, a, b) = (sample(&lab[0]), sample(&lab[1]), sample(&lab[2]));
            let mut bins = [[0; BLOCK]; 6];
            for x in 0..BLOCK {
                let [hue, saturation, value] = hsv(red[x], green[x], blue[x]);
                // Photographs keep to the middle of the a and b axes.
                let units =
                    [hue, saturation, value, l[x] / 255.0, (a[x] - 64.0) / 128.0, (b[x] - 64.0) / 128.0];
                for channel in 0..6 {
                    bins[channel][x] = to_byte((units[channel] * BINS as f32 - 0.5).min(BINS as f32 - 1.0));
                }
            }
            for (x, &basin) in basins.iter().step_by(2).enumerate() {
                let region = region_of[basin as usize] as usize;
                for channel in 0..3 {
                    in_hsv[region].0[channel * BINS + usize::from(bins[channel][x])] += 1;
                    in_lab[region].0[channel * BINS + usize::from(bins[3 + channel][x])] += 1;
                }
            }
        }
    }
}

/// Each from 0 to 1.
#[inline(always)]
fn hsv(red: f32, green: f32, blue: f32) -> [f32; 3] {
    let (most, least) = (red.max(green).max(blue), red.min(green).min(blue));
    let spread = most - least;
    let (sector, rise) = if most == red {
        (if green < blue { 6.0 } else { 0.0 }, green - blue)
    } else if most == green {
        (2.0, blue - red)
    } else {
        (4.0, red - green)
    };
    [(sector + rise / spread.max(1.0)) / 6.0, spread / most.max(1.0), most / 255.0]
}

pub struct ColourAndSize<'a> {
    counts: &'a mut [Histogram],
    shares: Vec<[u16; LENGTH]>,
    regions: Vec<Region>,
    image_area: f32,
}

impl<'a> ColourAndSize<'a> {
    pub fn new(counts: &'a mut [Histogram], regions: &[Region], image_area: f32) -> Self {
        Self {
            shares: counts.iter().map(Histogram::shares).collect(),
            counts,
            regions: regions.to_vec(),
            image_area,
        }
    }
}

impl Criterion for ColourAndSize<'_> {
    type Border = Border;

    fn cost(&self, a: u32, b: u32, _: &Border) -> f32 {
        let (a, b) = (a as usize, b as usize);
        let common: u16 = self.shares[a].iter().zip(&self.shares[b]).map(|(&a, &b)| a.min(b)).sum();
        // Selective search's size and fill terms add up to the area of the box around both.
        let hull = self.regions[a].bounds.hull(self.regions[b].bounds);
        hull.area() / self.image_area - f32::from(common) / (3.0 * WHOLE)
    }

    fn join(&mut self, kept: u32, gone: u32) {
        let (kept, gone) = (kept as usize, gone as usize);
        let added = self.counts[gone].0;
        self.counts[kept].0.iter_mut().zip(added).for_each(|(count, added)| *count += added);
        self.shares[kept] = self.counts[kept].shares();
        self.regions[kept] = self.regions[kept].joined(&self.regions[gone]);
    }

    fn pool(a: Self::Border, b: Self::Border) -> Self::Border {
        a.pooled(b)
    }
}
