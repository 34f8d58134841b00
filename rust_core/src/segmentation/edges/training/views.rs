//! Training images, and the mirrored, turned, rescaled and tinted views of them that trees see.

use fastrand::Rng;
use fearless_simd::Simd;

use crate::error::{Result, require};
use crate::image::resample::Orientation;
use crate::image::shrink::{Picture, Shrinker};
use crate::image::{Plane, Rgb};
use crate::runtime::simd::Level;
use crate::segmentation::edges::channels::Tile;
use crate::segmentation::edges::filters::to_byte;
use crate::segmentation::edges::mask::{Mask, SIDE};

/// Larger images are shrunk to about BSDS500's area, which bounds a view's memory.
const MOST_PIXELS: f32 = 160_000.0;
/// Pixels by which an outline may miss a boundary and still be right.
const TOLERANCE: usize = 2;

/// A photograph, and a label for each pixel from each person who segmented it.
pub struct Example {
    image: Rgb,
    segmentations: Vec<Plane<u16>>,
}

impl Example {
    pub fn new(image: Rgb, segmentations: Vec<Plane<u16>>) -> Result<Self> {
        let (width, height) = (image.width(), image.height());
        require((1..=255).contains(&segmentations.len()), "an image needs 1 to 255 segmentations")?;
        require(
            width.min(height) >= 2 * SIDE,
            format_args!("the image is {width}x{height}; each side needs 32 pixels"),
        )?;
        require(
            width.max(height) <= 4 * width.min(height),
            format_args!("the image is {width}x{height}, longer than 4:1"),
        )?;
        let fits = segmentations.iter().all(|labels| (labels.width, labels.height) == (width, height));
        require(fits, format_args!("a segmentation does not have its image's size, {width}x{height}"))?;
        Ok(Self { image, segmentations })
    }
}

pub struct View {
    pub image: Rgb,
    segmentations: Vec<Plane<u16>>,
}

impl View {
    pub fn random(level: Level, example: &Example, rng: &mut Rng) -> Self {
        let orientation = Orientation { flip_x: rng.bool(), flip_y: rng.bool(), transpose: rng.bool() };
        let stored = [example.image.width(), example.image.height()];
        let zoom = (0.5 + rng.f32()).min(1.0);
        let scale = zoom * (MOST_PIXELS / (stored[0] * stored[1]) as f32).sqrt().min(1.0);
        let scaled = stored.map(|side| (side as f32 * scale).round() as usize);
        let [width, height] = orientation.apply(scaled);
        let mut image = Rgb::default();
        Shrinker::default().resize(
            level,
            &Picture { orientation, ..Picture::of(&example.image) },
            [width, height],
            &mut image,
        );
        let exposure = 0.75 + 0.4 * rng.f32();
        for plane in &mut image.planes {
            let gain = exposure * (0.9 + 0.2 * rng.f32());
            plane.data.iter_mut().for_each(|value| *value = to_byte(f32::from(*value) * gain));
        }
        let nearest = |axis: usize, flip: bool| -> Vec<usize> {
            let (from, to) = (stored[axis], scaled[axis]);
            (0..to).map(|at| (2 * if flip { to - 1 - at } else { at } + 1) * from / (2 * to)).collect()
        };
        let (columns, rows) = (nearest(0, orientation.flip_x), nearest(1, orientation.flip_y));
        let follow = |labels: &Plane<u16>| {
            Plane::from_fn(width, height, |x, y| {
                let [x, y] = orientation.apply([x, y]);
                labels.at(columns[x], rows[y])
            })
        };
        Self { image, segmentations: example.segmentations.iter().map(follow).collect() }
    }

    pub fn people(&self) -> usize {
        self.segmentations.len()
    }

    /// The first pixel of the patch that a site predicts, if all of it lies in the image.
    pub fn patch_corner(&self, tile: Tile, column: usize, row: usize) -> Option<(usize, usize)> {
        let (left, top) =
            ((2 * column).checked_add_signed(tile.origin.0)?, (2 * row).checked_add_signed(tile.origin.1)?);
        (left + SIDE <= self.image.width() && top + SIDE <= self.image.height()).then_some((left, top))
    }

    #[inline(always)]
    pub fn mask<S: Simd>(&self, simd: S, person: usize, (left, top): (usize, usize)) -> Mask {
        let mut rows = [[0; SIDE]; SIDE];
        for (y, row) in rows.iter_mut().enumerate() {
            row.copy_from_slice(&self.segmentations[person].row(top + y)[left..left + SIDE]);
        }
        Mask::of_segments(simd, &rows)
    }

    /// For each pixel, the share of people, out of 255, who drew a boundary near it.
    pub fn consensus(&self) -> Plane<u16> {
        let (width, height) = (self.image.width(), self.image.height());
        let mut shares = Plane::<u16>::new(width, height);
        let (share, mut near) = (255 / self.people() as u16, vec![0; width]);
        for labels in &self.segmentations {
            for y in 0..height {
                // A boundary is near if a pixel one step beyond the tolerance has another label.
                let (row, reach) = (labels.row(y), TOLERANCE + 1);
                let (above, below) =
                    (labels.row(y.saturating_sub(reach)), labels.row((y + reach).min(height - 1)));
                let (up, down) =
                    (labels.row(y.saturating_sub(TOLERANCE)), labels.row((y + TOLERANCE).min(height - 1)));
                near.fill(0);
                for (other, shift) in
                    [(above, 0), (below, 0), (row, reach), (up, TOLERANCE), (down, TOLERANCE)]
                {
                    let differ = |(near, (a, b)): (&mut u16, (&u16, &u16))| *near |= a ^ b;
                    near.iter_mut().zip(row.iter().zip(&other[shift..])).for_each(differ);
                    near[shift..].iter_mut().zip(row[shift..].iter().zip(other)).for_each(differ);
                }
                shares
                    .row_mut(y)
                    .iter_mut()
                    .zip(&near)
                    .for_each(|(sum, &near)| *sum += share * u16::from(near != 0));
            }
        }
        shares
    }
}
