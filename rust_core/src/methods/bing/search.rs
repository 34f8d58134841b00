//! Windows of all sizes, best first, each blocking the positions of its own size around it.
//!
//! Nothing is sorted, and work is done only when the next window may depend on it. One queue holds each
//! size, under the highest probability that it could have, and each tile of the sizes scored so far, under its
//! best open position. So the smallest windows, which are half of the work, are seldom scored at all.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::WINDOW;
use super::model::{Line, Model};
use super::pyramid::{Pyramid, Scale, normed_gradients, scales};
use super::response::{TILE, Tile, respond};
use crate::boxes::Rect;
use crate::image::{Plane, Rgb, grow};
use crate::methods::bucket_queue::Queue;
use crate::runtime::clock::StageClock;
use crate::runtime::lanes::load;
use crate::runtime::simd::{Level, dispatch};

/// A size whose gradients are all weaker shows nothing: the binary filter keeps none of their bits.
const VISIBLE_GRADIENT: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// Clipped to the picture.
    pub rect: Rect,
    /// Of covering an object at IoU 0.5.
    pub probability: f32,
    /// The filter's, before calibration.
    pub score: f32,
    pub scale: Scale,
}

struct Size {
    scale: Scale,
    probability: Line,
    positions: [usize; 2],
    /// Of the square that a window blocks.
    radius: usize,
    first_tile: usize,
    /// Tiles in a row, with one to spare so that blocking never reaches the next row.
    stride: usize,
}

/// What suppression knows of a tile.
#[derive(Clone, Copy, Default)]
struct Rival {
    /// A bit for each position that is neither blocked nor outside the map.
    open: u64,
    corner: [u16; 2],
    size: u8,
    /// The best open position when the tile was queued, and its response.
    best: u8,
    response: u16,
}

pub struct Search {
    model: Arc<Model>,
    pyramid: Pyramid,
    gradients: Plane<u8>,
    sizes: Vec<Size>,
    tiles: Vec<Tile>,
    rivals: Vec<Rival>,
    /// Numbers the sizes first; tiles follow.
    queue: Queue,
}

impl Search {
    pub fn new(model: Arc<Model>) -> Self {
        let (pyramid, gradients, sizes, tiles, rivals, queue) = Default::default();
        Self { model, pyramid, gradients, sizes, tiles, rivals, queue }
    }

    /// Gives `take` the windows by falling probability, for as long as it returns true.
    pub fn run(
        &mut self,
        level: Level,
        image: &Rgb,
        clock: &mut StageClock,
        take: impl FnMut(Window) -> bool,
    ) {
        self.start(image);
        self.resume(level, image, clock, take);
    }

    /// Goes on where the last call stopped, in the picture that [`Search::start`] was given.
    pub fn resume(
        &mut self,
        level: Level,
        image: &Rgb,
        clock: &mut StageClock,
        mut take: impl FnMut(Window) -> bool,
    ) {
        while let Some(size) = dispatch!(level, simd => self.take_windows(simd, image, &mut take)) {
            clock.lap("window order");
            self.score(level, image, size, clock);
        }
        clock.lap("window order");
    }

    pub fn start(&mut self, image: &Rgb) {
        self.pyramid.restart();
        self.sizes.clear();
        let (longest, mut end) = (image.width().max(image.height()), scales(image).count());
        for scale in scales(image) {
            let cells = self.pyramid.reserve(image, scale);
            if WINDOW << scale[0].min(scale[1]) < self.model.min_window {
                continue;
            }
            let positions = cells.map(|cells| cells + 1 - WINDOW);
            let (rows, stride) = (positions[1].div_ceil(TILE), positions[0].div_ceil(TILE) + 1);
            // A spare row above and below, too.
            let first_tile = end + stride + 1;
            end = first_tile + (rows + 1) * stride;
            let share = (WINDOW * WINDOW) as f32 / (cells[0] * cells[1]) as f32;
            let radius = usize::from(share <= self.model.dense_above)
                + usize::from(share <= 4.0 * self.model.dense_above);
            self.sizes.push(Size {
                radius,
                scale,
                probability: self.model.probability(scale, longest),
                positions,
                first_tile,
                stride,
            });
            self.gradients.reshape(cells[0], cells[1]);
        }
        grow(&mut self.tiles, end);
        grow(&mut self.rivals, end);
        self.queue.restart(end);
        for (index, size) in self.sizes.iter().enumerate() {
            self.queue.push(index, size.probability.at(self.model.highest_response.into()));
        }
    }

    fn score(&mut self, level: Level, image: &Rgb, index: usize, clock: &mut StageClock) {
        let Size { scale, first_tile, stride, positions, .. } = self.sizes[index];
        let shrunk = self.pyramid.level(level, image, scale);
        clock.lap("pyramid");
        let strongest = normed_gradients(level, shrunk, &mut self.gradients);
        clock.lap("gradients");
        if strongest >= VISIBLE_GRADIENT {
            let (tiles, across) = (&mut self.tiles[first_tile..], positions[0].div_ceil(TILE));
            respond(level, &self.model.filter, &self.gradients, tiles, [across, stride]);
            clock.lap("window scores");
            dispatch!(level, simd => self.open_tiles(simd, index));
        }
    }

    #[inline(always)]
    fn open_tiles<S: Simd>(&mut self, simd: S, size: usize) {
        let Size { first_tile, stride, positions: [width, height], .. } = self.sizes[size];
        for y in (0..height).step_by(TILE) {
            for x in (0..width).step_by(TILE) {
                let open = columns(0xff >> TILE.saturating_sub(width - x))
                    >> (TILE * TILE.saturating_sub(height - y));
                let tile = first_tile + y / TILE * stride + x / TILE;
                self.rivals[tile] =
                    Rival { open, corner: [x as u16, y as u16], size: size as u8, ..Rival::default() };
                self.enqueue(simd, tile);
            }
        }
    }

    /// Stops at a size that must be scored first, and returns it.
    #[inline(always)]
    fn take_windows<S: Simd>(
        &mut self,
        simd: S,
        image: &Rgb,
        take: &mut impl FnMut(Window) -> bool,
    ) -> Option<usize> {
        loop {
            let (tile, probability) = self.queue.pop_above(0.0)?;
            if tile < self.sizes.len() {
                return Some(tile);
            }
            let Rival { open, corner, size, best, response } = self.rivals[tile];
            if open >> best & 1 != 0 {
                let Size { scale, stride, radius, .. } = self.sizes[usize::from(size)];
                let place = [usize::from(best) % TILE, usize::from(best) / TILE];
                self.block_around(tile, stride, radius, place);
                self.enqueue(simd, tile);
                let rect =
                    window_rect(image, scale, [0, 1].map(|axis| usize::from(corner[axis]) + place[axis]));
                if !take(Window { rect, probability, score: self.model.score.at(response.into()), scale }) {
                    return None;
                }
            } else {
                self.enqueue(simd, tile);
            }
        }
    }

    #[inline(always)]
    fn block_around(&mut self, tile: usize, stride: usize, radius: usize, [x, y]: [usize; 2]) {
        // The blocked square lies within 2×2 tiles.
        let (x, y) = (x + TILE - radius, y + TILE - radius);
        let first = tile - stride - 1 + y / TILE * stride + x / TILE;
        let side = 2 * radius + 1;
        let rows = ((1_u128 << (side * TILE)) - 1) << (y % TILE * TILE);
        let [left, right] = (((1_u16 << side) - 1) << (x % TILE)).to_le_bytes().map(columns);
        for (first, rows) in [(first, rows as u64), (first + stride, (rows >> 64) as u64)] {
            self.rivals[first].open &= !(rows & left);
            self.rivals[first + 1].open &= !(rows & right);
        }
    }

    #[inline(always)]
    fn enqueue<S: Simd>(&mut self, simd: S, tile: usize) {
        let (rival, responses) = (&mut self.rivals[tile], self.tiles[tile].0.as_flattened());
        if rival.open == 0 {
            return;
        }
        let (zero, starts) = (S::u16s::splat(simd, 0), (0..TILE * TILE).step_by(S::u16s::LEN));
        let (mut highest, mut equal) = (zero, 0);
        for at in starts.clone() {
            let open = S::mask16s::from_bitmask(simd, rival.open >> at);
            highest = highest.max(open.select(load::<S, S::u16s>(simd, responses, at), zero));
        }
        rival.response = highest.reduce_max();
        for at in starts {
            equal |= load::<S, S::u16s>(simd, responses, at).simd_eq(rival.response).to_bitmask() << at;
        }
        rival.best = (equal & rival.open).trailing_zeros() as u8;
        self.queue.push(tile, self.sizes[usize::from(rival.size)].probability.at(rival.response.into()));
    }
}

/// The bits of these columns in every row of a tile.
#[inline(always)]
fn columns(bits: u8) -> u64 {
    u64::from(bits) * 0x0101_0101_0101_0101
}

#[inline(always)]
pub fn window_rect(image: &Rgb, [across, down]: Scale, [x, y]: [usize; 2]) -> Rect {
    let (right, bottom) =
        (((x + WINDOW) << across).min(image.width()), ((y + WINDOW) << down).min(image.height()));
    [x << across, y << down, right, bottom].map(|side| side as i32 as f32).into()
}
