//! Which superpixels touch, in order of how much their colours differ.

use fearless_simd::prelude::*;

use super::slic::{CORNERS, Superpixels};
use crate::image::grow;
use crate::runtime::lanes::{load, rounded, store};
use crate::runtime::simd::{Level, dispatch};

/// Weights are colour distances in eighths of a level.
pub const WEIGHT_UNIT: f32 = 8.0;
/// Above the largest: 255 √3 levels.
const WEIGHTS: usize = 4096;
/// From a superpixel to a later one that can touch it, which is at most two corners away along each axis.
/// Direction `5 * down + across - 1`.
const DIRECTIONS: usize = 12;

/// Two superpixels' numbers, of 24 bits each, and a weight.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link(u64);

impl Link {
    #[inline(always)]
    pub fn new([a, b]: [u32; 2], weight: u16) -> Self {
        Self(u64::from(a) << 40 | u64::from(b) << 16 | u64::from(weight))
    }

    #[inline(always)]
    pub fn ends(self) -> [u32; 2] {
        [(self.0 >> 40) as u32, (self.0 >> 16) as u32 & 0xff_ffff]
    }

    #[inline(always)]
    pub fn weight(self) -> u16 {
        self.0 as u16
    }
}

#[derive(Default)]
pub struct Links {
    /// For each corner, a bit for each direction in which its superpixel touches another.
    directions: Vec<u16>,
    /// A superpixel's number above four bits of direction.
    unsorted: Vec<u32>,
    weights: Vec<u32>,
    sorted: Vec<Link>,
}

impl Links {
    /// Lightest first; equal ones by row, direction and column.
    pub fn find(&mut self, level: Level, superpixels: &Superpixels) -> &mut [Link] {
        let [across, down] = superpixels.corners();
        self.directions.clear();
        self.directions.resize((down + 1) * superpixels.grid.stride, 0);
        dispatch!(level, simd => self.find_directions(simd, superpixels));
        let count = dispatch!(level, simd => self.weigh(simd, superpixels));

        let mut places = [0_u32; WEIGHTS];
        self.weights[..count].iter().for_each(|&weight| places[weight as usize % WEIGHTS] += 1);
        places.iter_mut().fold(0, |before, place| before + std::mem::replace(place, before));
        let jumps: [u32; 16] = std::array::from_fn(|direction| {
            ((direction + 3) / 5 * across + (direction + 3) % 5).wrapping_sub(2) as u32
        });
        grow(&mut self.sorted, self.weights.len());
        let sorted = &mut self.sorted[..count];
        for (&link, &weight) in self.unsorted.iter().zip(&self.weights[..count]) {
            let place = places[weight as usize % WEIGHTS];
            places[weight as usize % WEIGHTS] = place + 1;
            sorted[place as usize] =
                Link::new([link >> 4, (link >> 4) + jumps[link as usize % 16]], weight as u16);
        }
        sorted
    }

    #[inline(always)]
    fn find_directions<S: Simd>(&mut self, simd: S, superpixels: &Superpixels) {
        let (grid, zero) = (&superpixels.grid, S::u16s::splat(simd, 0));
        let last = grid.step as u32 - 1;
        for y in 0..grid.blocks[1] {
            let [votes, votes_below] = superpixels.votes_around(y + 1);
            for x in (0..grid.blocks[0]).step_by(S::u16s::LEN) {
                // For each corner, bit masks of its pixels: in the row, in the block's last column, and in the
                // first column of the block to the right.
                let (mut row, mut last_column, mut next_column) = ([zero; 4], [zero; 4], [zero; 4]);
                let mut inside = [[zero; 4]; 4];
                for line in 0..grid.step {
                    let above = row;
                    for corner in 0..4 {
                        let at = grid.members(corner, line) + x;
                        row[corner] = load(simd, votes, at);
                        last_column[corner] = last_column[corner] << 1 | row[corner] >> last;
                        next_column[corner] =
                            next_column[corner] << 1 | load::<S, S::u16s>(simd, votes, at + 1) & 1;
                    }
                    for (a, inside) in inside.iter_mut().enumerate() {
                        for (b, inside) in inside.iter_mut().enumerate() {
                            *inside |= row[a] & (row[b] << 1 | above[b]);
                        }
                    }
                }
                let mut found = [[zero; 3]; 2];
                for (b, [b_x, b_y]) in CORNERS.iter().copied().enumerate() {
                    let next_row: S::u16s = load(simd, votes_below, grid.members(b, 0) + x);
                    for (a, corner) in CORNERS.iter().copied().enumerate() {
                        note::<S>(&mut found, corner, [b_x, b_y], inside[a][b]);
                        note::<S>(&mut found, corner, [b_x + 1, b_y], last_column[a] & next_column[b]);
                        note::<S>(&mut found, corner, [b_x, b_y + 1], row[a] & next_row);
                    }
                }
                for (down, found) in found.iter().enumerate() {
                    for (right, &found) in found.iter().enumerate() {
                        let at = (y + down) * grid.stride + x + right;
                        store(
                            found | load::<S, S::u16s>(simd, &self.directions, at),
                            &mut self.directions,
                            at,
                        );
                    }
                }
            }
        }
    }

    /// Lists the links with their weights, and returns how many there are.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S, superpixels: &Superpixels) -> usize {
        let ([across, down], stride) = (superpixels.corners(), superpixels.grid.stride);
        let (lane, mut count) = (S::u32s::from_fn(simd, |lane| lane as u32), 0);
        for y in 0..down {
            // Room for what pictures need, taken at once; more only for a row that might not fit.
            let room = (4 * across * down).max(count + DIRECTIONS * across + S::u32s::LEN);
            grow(&mut self.unsorted, room);
            grow(&mut self.weights, room);
            let (directions, colours) = (&self.directions[y * stride..][..stride], superpixels.colours(y));
            for direction in 0..DIRECTIONS {
                let (rows, shift) = ((direction + 3) / 5, (direction + 3) % 5);
                let others = &colours[colours.len() - superpixels.colours(y + rows).len() + shift - 2..];
                for x in (0..across).step_by(S::u16s::LEN) {
                    let linked = (load::<S, S::u16s>(simd, directions, x) & 1 << direction).simd_ne(0);
                    if linked.all_false() {
                        continue;
                    }
                    let mut squares = [S::u32s::splat(simd, 0); 2];
                    for at in [x, x + stride, x + 2 * stride] {
                        let difference =
                            load::<S, S::u16s>(simd, colours, at) - load::<S, S::u16s>(simd, others, at);
                        let (low, high) = (difference * difference).widen();
                        squares = [squares[0] + low, squares[1] + high];
                    }
                    let (low, high) = linked.widen();
                    for (half, &linked) in [low, high].iter().enumerate() {
                        let distances = squares[half].cast_signed().to_float::<S::f32s>().sqrt();
                        let numbers = lane + (y * across + x + half * S::u32s::LEN) as u32;
                        store(
                            (rounded::<S>(distances * WEIGHT_UNIT) & 0xffff).compress(linked),
                            &mut self.weights,
                            count,
                        );
                        store((numbers << 4 | direction as u32).compress(linked), &mut self.unsorted, count);
                        count += linked.to_bitmask().count_ones() as usize;
                    }
                }
            }
        }
        count
    }
}

/// Records, with whichever comes first, that two corners' superpixels touch where `contact` is not zero.
#[inline(always)]
fn note<S: Simd>(found: &mut [[S::u16s; 3]; 2], a: [usize; 2], b: [usize; 2], contact: S::u16s) {
    let (a, b) = (5 * a[1] + a[0], 5 * b[1] + b[0]);
    if a != b {
        let bits = &mut found[a.min(b) / 5][a.min(b) % 5];
        *bits |= contact.min(1) << (a.abs_diff(b) as u32 - 1);
    }
}
