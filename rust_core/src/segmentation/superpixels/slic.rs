//! SLIC's rounds: pixels choose the nearest of four centres, and centres move to their pixels' mean.
//!
//! ```text
//! deal the picture's Lab pixels into cells       a cell holds the same pixel of 32 blocks side by side
//! seed a centre at each corner of the grid of blocks
//! repeat `rounds` times:
//!     assign: for each pixel of a block          one block a lane
//!         d = |colour - centre's|² + |place - centre's|², for the block's four corners
//!         add the pixel's colour, place and count to the votes of the nearest corner
//!         in the last round, also set its bit among that corner's members
//!     update: for each corner                    one corner a lane
//!         centre = the votes of its four blocks, summed, over their count
//! ```
//!
//! Everything fits 16-bit lanes, and a block's corners are its lane's neighbours, so nothing is gathered.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u32x8};

use super::{MAX_STEP, Options};
use crate::image::lab;
use crate::image::{Plane, Rgb, grow};
use crate::runtime::Context;
use crate::runtime::lanes::{load, rounded, store};
use crate::runtime::simd::{Level, dispatch};

/// Blocks side by side that are stored together: the lanes of the widest vector.
const GROUP: usize = 32;
/// Rows of blocks that a thread takes at a time.
const BAND: usize = 8;
/// A block's corners, across and down.
pub const CORNERS: [[usize; 2]; 4] = [[0, 0], [1, 0], [0, 1], [1, 1]];

/// What a row of corners holds, after L, a and b. Places are from the corner, in units of `Grid::unit`.
const X: usize = 3;
const Y: usize = 4;
const AREA: usize = 5;
const CENTRE_FIELDS: usize = 6;

/// What a row of blocks holds for each corner, after the sums of its pixels' L, a and b: their count below
/// the sum of their x, the sum of their heights above the block's bottom, and for each row a bit a pixel.
const COUNT_AND_X: usize = 3;
const HEIGHTS: usize = 4;
const MEMBERS: usize = 5;

#[derive(Clone, Copy, Default)]
pub(super) struct Grid {
    pub size: [usize; 2],
    pub step: usize,
    pub blocks: [usize; 2],
    /// The length of a field, of blocks or of corners.
    pub stride: usize,
    /// Twice the colour distance that a pixel's distance is worth; squares are quartered to match.
    unit: f32,
}

impl Grid {
    fn votes_in_row(&self) -> usize {
        CORNERS.len() * (MEMBERS + self.step) * self.stride
    }

    /// Where a field's first block is. A zero comes before it, and another after the last block.
    #[inline(always)]
    fn vote(&self, corner: usize, field: usize) -> usize {
        (field * CORNERS.len() + corner) * self.stride + GROUP
    }

    #[inline(always)]
    pub fn members(&self, corner: usize, row: usize) -> usize {
        self.vote(corner, MEMBERS + row)
    }

    fn cells_in_row(&self) -> usize {
        self.blocks[0].div_ceil(GROUP) * self.step * self.step
    }
}

/// The Lab colour of the same pixel in each block of a group.
type Cell = [[u8; GROUP]; 3];

#[derive(Default)]
pub struct Superpixels {
    pub(super) grid: Grid,
    /// By row of blocks, then group, then pixel.
    cells: Vec<Cell>,
    /// By row of blocks, with a row of zeros before and after.
    votes: Vec<u16>,
    centres: Vec<u16>,
}

impl Superpixels {
    /// `options` must be valid.
    pub fn run(&mut self, image: &Rgb, options: &Options, context: &mut Context) {
        let (level, threads, step) = (context.level, context.threads, options.superpixel_size);
        let size = [image.width(), image.height()];
        let blocks = size.map(|side| side.div_ceil(step));
        let stride = (blocks[0] + 1).next_multiple_of(GROUP) + GROUP;
        self.grid = Grid { size, step, blocks, stride, unit: 2.0 * options.compactness / step as f32 };
        let grid = &self.grid;
        let (cells_in_row, votes_in_row, centres_in_row) =
            (grid.cells_in_row(), grid.votes_in_row(), CENTRE_FIELDS * stride);
        grow(&mut self.cells, blocks[1] * cells_in_row);
        grow(&mut self.votes, (blocks[1] + 2) * votes_in_row + GROUP);
        // Links look two rows down.
        grow(&mut self.centres, (blocks[1] + 4) * centres_in_row);
        self.votes[..votes_in_row].fill(0);
        self.votes[(blocks[1] + 1) * votes_in_row..][..votes_in_row + GROUP].fill(0);

        threads.for_each_chunk(
            &mut self.cells[..blocks[1] * cells_in_row],
            BAND * cells_in_row,
            |band, cells| {
                for (y, cells) in (band * BAND..).zip(cells.chunks_mut(cells_in_row)) {
                    dispatch!(level, simd => fill_cells(simd, grid, image, y, cells));
                }
            },
        );
        context.clock.lap("Lab");

        let centres = &mut self.centres[..(blocks[1] + 1) * centres_in_row];
        for (y, centres) in centres.chunks_mut(centres_in_row).enumerate() {
            seed(grid, &self.cells[y.min(blocks[1] - 1) * cells_in_row..][..cells_in_row], centres);
        }
        for round in 1..=options.rounds {
            let votes = &mut self.votes[votes_in_row..][..blocks[1] * votes_in_row];
            threads.for_each_chunk(votes, BAND * votes_in_row, |band, votes| {
                for (y, votes) in (band * BAND..).zip(votes.chunks_mut(votes_in_row)) {
                    let (cells, centres) = (&self.cells[y * cells_in_row..], &centres[y * centres_in_row..]);
                    dispatch!(level, simd => assign(simd, grid, y, cells, centres, round == options.rounds, votes));
                }
            });
            threads.for_each_chunk(centres, 4 * BAND * centres_in_row, |band, centres| {
                for (y, centres) in (4 * band * BAND..).zip(centres.chunks_mut(centres_in_row)) {
                    dispatch!(level, simd => update(simd, grid, &self.votes[y * votes_in_row..], centres));
                }
            });
        }
        context.clock.lap("superpixels");
    }

    /// Corners across and down. Superpixels are numbered along the rows.
    pub fn corners(&self) -> [usize; 2] {
        self.grid.blocks.map(|blocks| blocks + 1)
    }

    /// The votes from row of blocks `y - 1` on.
    #[inline(always)]
    pub(super) fn votes_around(&self, y: usize) -> [&[u16]; 2] {
        let length = self.grid.votes_in_row();
        [&self.votes[y * length..], &self.votes[(y + 1) * length..]]
    }

    /// From row of corners `y` on: L, a and b, a `stride` apart.
    #[inline(always)]
    pub(super) fn colours(&self, y: usize) -> &[u16] {
        &self.centres[y * CENTRE_FIELDS * self.grid.stride..]
    }

    #[inline(always)]
    pub(super) fn areas(&self, y: usize) -> &[u16] {
        &self.colours(y)[AREA * self.grid.stride..][..self.grid.blocks[0] + 1]
    }

    /// Numbers the superpixels from 0, skipping those that have no pixels.
    pub fn number_without_gaps(&self, numbers: &mut Vec<u32>) {
        let mut count = 0;
        numbers.clear();
        for y in 0..self.corners()[1] {
            numbers.extend(self.areas(y).iter().map(|&area| {
                count += u32::from(area > 0);
                count - u32::from(area > 0)
            }));
        }
    }

    /// Gives each pixel its superpixel's entry in `values`.
    pub fn paint(&self, level: Level, values: &[u32], labels: &mut Plane<u32>) {
        labels.reshape(self.grid.size[0], self.grid.size[1]);
        dispatch!(level, simd => self.paint_rows(simd, values, labels));
    }

    #[inline(always)]
    fn paint_rows<S: Simd>(&self, simd: S, values: &[u32], labels: &mut Plane<u32>) {
        let Grid { step, blocks: [across, _], .. } = self.grid;
        let bits = u32x8::from_fn(simd, |x| 1 << x);
        for y in 0..labels.height {
            let (votes, row) = (self.votes_around(y / step)[1], labels.padded_row_mut(y));
            let members = [1, 2, 3].map(|corner| &votes[self.grid.members(corner, y % step)..][..across]);
            let values =
                CORNERS.map(|[right, down]| &values[(y / step + down) * (across + 1) + right..][..across]);
            for x in 0..across {
                let mut painted = u32x8::splat(simd, values[0][x]);
                for (members, values) in members.iter().zip(&values[1..]) {
                    painted = (bits & u32::from(members[x]))
                        .simd_eq(bits)
                        .select(u32x8::splat(simd, values[x]), painted);
                }
                store(painted, row, x * step);
            }
        }
    }
}

#[inline(always)]
fn fill_cells<S: Simd>(simd: S, grid: &Grid, image: &Rgb, block_y: usize, cells: &mut [Cell]) {
    let (step, [width, height]) = (grid.step, grid.size);
    let mut run = [[0; GROUP * MAX_STEP]; 3];
    for y in block_y * step..height.min((block_y + 1) * step) {
        for (x, cells) in (0..width).step_by(GROUP * step).zip(cells.chunks_mut(step * step)) {
            let [lightness, a, b] = &mut run;
            lab::convert_run(simd, image, y, x..width.min(x + GROUP * step), [lightness, a, b]);
            let cells = &mut cells[y % step * step..][..step];
            for (channel, run) in run.iter().enumerate() {
                deal(simd, run, channel, cells);
            }
        }
    }
}

/// Deals a run of pixels round the cells, like cards.
#[inline(always)]
fn deal<S: Simd>(simd: S, run: &[u8; GROUP * MAX_STEP], channel: usize, cells: &mut [Cell]) {
    if let [first, second, third, fourth] = cells {
        let (even_low, odd_low) =
            load::<S, u8x32<S>>(simd, run, 0).deinterleave(load::<S, u8x32<S>>(simd, run, 32));
        let (even_high, odd_high) =
            load::<S, u8x32<S>>(simd, run, 64).deinterleave(load::<S, u8x32<S>>(simd, run, 96));
        let (even, odd) = (even_low.deinterleave(even_high), odd_low.deinterleave(odd_high));
        (first[channel], second[channel], third[channel], fourth[channel]) =
            (*even.0, *odd.0, *even.1, *odd.1);
        return;
    }
    for (block, pixels) in run.chunks_exact(cells.len()).take(GROUP).enumerate() {
        cells.iter_mut().zip(pixels).for_each(|(cell, &pixel)| cell[channel][block] = pixel);
    }
}

/// A centre starts at its corner, with the colour of the first pixel of the nearest block.
fn seed(grid: &Grid, cells: &[Cell], centres: &mut [u16]) {
    for (channel, field) in centres.chunks_mut(grid.stride).take(3).enumerate() {
        for (group, cell) in
            field.as_chunks_mut().0.iter_mut().zip(cells.iter().step_by(grid.step * grid.step))
        {
            *group = cell[channel].map(u16::from);
        }
        field[grid.blocks[0]] = field[grid.blocks[0] - 1];
    }
    centres[X * grid.stride..].fill(0);
}

#[inline(always)]
fn widen_cell<S: Simd>(simd: S, cell: &Cell, lane: usize) -> [S::u16s; 3] {
    let mut colour = [S::u16s::splat(simd, 0); 3];
    for (channel, wide) in colour.iter_mut().enumerate() {
        // Half of a whole vector that lies within the cell; the compiler loads that half alone.
        let (at, lanes) = (channel * GROUP + lane % GROUP / S::u16s::LEN * S::u16s::LEN, S::u16s::LEN);
        let bytes = cell.as_flattened();
        *wide = if channel == 0 {
            load::<S, S::u8s>(simd, bytes, at).widen().0
        } else {
            load::<S, S::u8s>(simd, bytes, at - lanes).widen().1
        };
    }
    colour
}

/// Differences are within ±255, so their squares are right although the lanes wrap.
#[inline(always)]
fn squared<S: Simd>(difference: S::u16s) -> S::u16s {
    difference * difference
}

#[inline(always)]
fn assign<S: Simd>(
    simd: S,
    grid: &Grid,
    block_y: usize,
    cells: &[Cell],
    centres: &[u16],
    last: bool,
    votes: &mut [u16],
) {
    let (step, stride, lanes) = (grid.step.min(MAX_STEP), grid.stride, S::u16s::LEN);
    let rows = step.min(grid.size[1] - block_y * step);
    let (zero, lane) = (S::u16s::splat(simd, 0), S::u16s::from_fn(simd, |lane| lane as u16));
    let places: [[u16; MAX_STEP]; 2] = [0.0, step as f32].map(|corner| {
        std::array::from_fn(|at| ((at as f32 + 0.5 - corner) * grid.unit).round_ties_even() as i16 as u16)
    });
    let (mut across, mut owners) = ([[zero; 4]; MAX_STEP], [[zero; MAX_STEP]; MAX_STEP]);
    for x in (0..grid.blocks[0]).step_by(lanes) {
        let cells = &cells[x / GROUP * step * step..][..step * step];
        let mut centre = [[zero; 5]; 4];
        for (corner, [right, down]) in CORNERS.iter().copied().enumerate() {
            for (field, value) in centre[corner].iter_mut().enumerate() {
                *value = load(simd, centres, (down * CENTRE_FIELDS + field) * stride + x + right);
            }
            for column in 0..step {
                across[column][corner] = squared::<S>(centre[corner][X] - places[right][column]) >> 2;
            }
        }

        for row in 0..rows {
            let mut down = [zero; 4];
            for corner in 0..4 {
                down[corner] = squared::<S>(centre[corner][Y] - places[CORNERS[corner][1]][row]) >> 2;
            }
            for (column, cell) in cells[row * step..][..step].iter().enumerate() {
                let (colour, mut nearest) = (widen_cell(simd, cell, x % GROUP), !zero);
                for corner in 0..4 {
                    let mut distance = across[column][corner] + down[corner];
                    for channel in 0..3 {
                        distance =
                            distance.saturating_add(squared::<S>(colour[channel] - centre[corner][channel]));
                    }
                    nearest = nearest.min(distance & !3 | corner as u16);
                }
                let blocks_with_column =
                    grid.blocks[0] as u16 - u16::from((grid.blocks[0] - 1) * step + column >= grid.size[0]);
                owners[row][column] =
                    (lane + x as u16).simd_lt(blocks_with_column).select(nearest & 3, !zero);
            }
        }

        let mut sums = [[zero; MEMBERS]; 4];
        for row in 0..step {
            let mut members = [zero; 4];
            for (column, cell) in cells[row * step..][..if row < rows { step } else { 0 }].iter().enumerate()
            {
                let [lightness, a, b] = widen_cell(simd, cell, x % GROUP);
                let values = [lightness, a, b, zero + (1 + ((column as u16) << 8))];
                for corner in 0..4 {
                    let owned = owners[row][column].simd_eq(corner as u16);
                    for (sum, &value) in sums[corner].iter_mut().zip(&values) {
                        *sum += owned.select(value, zero);
                    }
                    if last {
                        members[corner] |= owned.select(zero + (1 << column), zero);
                    }
                }
            }
            for corner in 0..4 {
                sums[corner][HEIGHTS] += sums[corner][COUNT_AND_X] & 0xff;
                if last {
                    store(members[corner], votes, grid.vote(corner, MEMBERS + row) + x);
                }
            }
        }
        for (corner, sums) in sums.iter().enumerate() {
            for (field, &sum) in sums.iter().enumerate() {
                store(sum, votes, grid.vote(corner, field) + x);
            }
        }
    }
    for field in votes.chunks_exact_mut(stride) {
        (field[GROUP - 1], field[GROUP + grid.blocks[0]]) = (0, 0);
    }
}

/// `votes` starts at the row of blocks above these corners. A centre with no pixels stays as it is.
#[inline(always)]
fn update<S: Simd>(simd: S, grid: &Grid, votes: &[u16], centres: &mut [u16]) {
    let (step, zero) = (grid.step as u16, S::u16s::splat(simd, 0));
    for x in (0..=grid.blocks[0]).step_by(S::u16s::LEN) {
        // Places are summed from the far corner of the four blocks, so that they are never negative.
        let (mut sums, mut area) = ([zero; 5], zero);
        for (corner, [right, down]) in CORNERS.iter().copied().enumerate() {
            let votes = &votes[(1 - down) * grid.votes_in_row()..];
            let mut vote = [zero; MEMBERS];
            for (field, value) in vote.iter_mut().enumerate() {
                *value = load(simd, votes, grid.vote(corner, field) + x - right);
            }
            let count = vote[COUNT_AND_X] & 0xff;
            area += count;
            for (sum, &vote) in sums.iter_mut().zip(&vote[..X]) {
                *sum += vote;
            }
            sums[X] += (vote[COUNT_AND_X] >> 8) + count * (step * (1 - right as u16));
            sums[Y] += count * (step * (2 - down as u16)) - vote[HEIGHTS];
        }
        let one = S::f32s::splat(simd, 1.0);
        let (low, high) = area.max(1).widen();
        let shares =
            [one / low.cast_signed().to_float::<S::f32s>(), one / high.cast_signed().to_float::<S::f32s>()];
        for (field, &sum) in sums.iter().enumerate() {
            let (scale, offset) =
                if field < X { (1.0, 0.0) } else { (grid.unit, (0.5 - f32::from(step)) * grid.unit) };
            let (low, high) = sum.widen();
            let low = rounded::<S>(low.cast_signed().to_float::<S::f32s>() * shares[0] * scale + offset);
            let means = low
                .narrow(rounded::<S>(high.cast_signed().to_float::<S::f32s>() * shares[1] * scale + offset));
            let at = field * grid.stride + x;
            store(area.simd_eq(0).select(load(simd, centres, at), means), centres, at);
        }
        store(area, centres, AREA * grid.stride + x);
    }
}
