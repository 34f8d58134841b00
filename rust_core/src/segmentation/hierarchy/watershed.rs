//! Catchment basins: each pixel belongs with the lowest of its four neighbours, if that is lower.

use crate::image::Plane;
use crate::runtime::simd::{Level, dispatch};

#[derive(Default)]
pub struct Watershed {
    /// For each pixel, one further downhill; in the end, its minimum.
    downhill: Vec<u32>,
}

impl Watershed {
    /// Labels the basins of `labels.height` rows of `relief` from 0, and returns their number.
    pub fn label<'a>(
        &mut self,
        level: Level,
        relief: impl Fn(usize) -> &'a [f32],
        labels: &mut Plane<u32>,
    ) -> usize {
        let (width, height) = (labels.width, labels.height);
        let downhill = &mut self.downhill;
        downhill.resize(width * height, 0);
        let (wall, mut walled) = (vec![f32::INFINITY; width], vec![f32::INFINITY; width + 2]);
        for (y, out) in downhill.chunks_exact_mut(width).enumerate() {
            walled[1..=width].copy_from_slice(relief(y));
            let above = if y > 0 { relief(y - 1) } else { &wall };
            let below = if y + 1 < height { relief(y + 1) } else { &wall };
            dispatch!(level, _ => point_downhill(above, &walled, below, (y * width) as u32, out));
        }
        // A sweep follows whole runs of steps that lead the way it came, and at least halves the rest.
        for sweep in 0.. {
            let mut moved = 0;
            let mut jump = |pixel: usize| {
                let next = downhill[pixel];
                downhill[pixel] = downhill[next as usize];
                moved |= downhill[pixel] ^ next;
            };
            if sweep % 2 == 0 {
                (0..width * height).for_each(&mut jump)
            } else {
                (0..width * height).rev().for_each(&mut jump)
            }
            if moved == 0 {
                break;
            }
        }
        let mut count = 0;
        for (y, minima) in downhill.chunks_exact_mut(width).enumerate() {
            labels.row_mut(y).copy_from_slice(minima);
            for (pixel, minimum) in ((y * width) as u32..).zip(minima) {
                let is_minimum = *minimum == pixel;
                *minimum = count;
                count += u32::from(is_minimum);
            }
        }
        (0..height)
            .for_each(|y| labels.row_mut(y).iter_mut().for_each(|label| *label = downhill[*label as usize]));
        count as usize
    }
}

/// Of equal pixels the earlier counts as lower, so a plateau drains too. `row` has a wall at each end.
#[inline(always)]
fn point_downhill(above: &[f32], row: &[f32], below: &[f32], first: u32, out: &mut [u32]) {
    let width = out.len();
    let (above, below, left, own, right) =
        (&above[..width], &below[..width], &row[..width], &row[1..=width], &row[2..width + 2]);
    for x in 0..width {
        let (mut lowest, mut step) = (above[x], -(width as i32));
        for (value, offset) in [(left[x], -1), (own[x], 0), (right[x], 1), (below[x], width as i32)] {
            if value < lowest {
                (lowest, step) = (value, offset);
            }
        }
        out[x] = (first + x as u32).wrapping_add_signed(step);
    }
}
