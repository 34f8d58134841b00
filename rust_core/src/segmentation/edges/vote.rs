//! From a tile's leaves to its share of the edge map: each mask is sharpened, and its outline added.

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, mask16x32, u16x16, u16x32};

use super::Pass;
use super::channels::{Channels, ROW, Tile};
use super::forest::{BATCH, Forest, Link, Walk};
use super::mask::{Mask, SIDE};
use crate::image::Rgb;
use crate::runtime::simd::{Level, dispatch};

/// Leaves that are sharpened together.
const BALLOTS: usize = 64;
const AREA: usize = SIDE * SIDE;

/// The buffers that one thread needs for one tile at a time.
#[derive(Default)]
pub struct Voter {
    channels: Channels,
    walks: Vec<Walk>,
    /// By column of sites, then row, then tree.
    leaves: Vec<Link>,
    between: Vec<u16>,
    colours: [Vec<u16>; 3],
    /// The colours and votes under one column of sites, so that each patch is contiguous.
    colour_strips: [Vec<u16>; 3],
    vote_strip: Vec<u16>,
    /// Rows over the tile's extent. At most 64 patches × 8 trees × 127 fall on a pixel, which fits.
    pub votes: Vec<u16>,
}

impl Voter {
    pub fn run(&mut self, level: Level, forest: &Forest, image: &Rgb, tile: Tile, pass: &Pass) {
        self.channels.compute(level, image, tile);
        self.find_leaves(forest, tile, pass);
        dispatch!(level, _ => self.smooth_colours(tile));
        dispatch!(level, simd => self.add_outlines(simd, forest, tile, pass));
    }

    /// Neighbouring sites use different trees, so that every pixel hears from all of them.
    fn find_leaves(&mut self, forest: &Forest, tile: Tile, pass: &Pass) {
        let (step, trees, count) = (pass.stride / 2, pass.trees_in(forest), forest.roots.len());
        let (columns, rows) = (tile.columns.div_ceil(step), tile.rows.div_ceil(step));
        let sets = count / trees;
        let phase = |pixels: isize| (pixels + SIDE as isize) as usize / pass.stride;
        self.leaves.resize(columns * rows * trees, Link::default());
        // A band's cells stay in the second cache while every tree goes over them.
        let band = BATCH / columns.div_ceil(sets);
        for top in (0..rows).step_by(band) {
            for (tree, &node) in forest.roots[..sets * trees].iter().enumerate() {
                self.walks.clear();
                for row in top..rows.min(top + band) {
                    let shift = phase(tile.origin.0) + 3 * (phase(tile.origin.1) + row);
                    let first = (tree / trees + sets - shift % sets) % sets;
                    self.walks.extend((first..columns).step_by(sets).map(|column| Walk {
                        corner: ((row * ROW + column) * step) as u32,
                        node,
                        slot: ((column * rows + row) * trees + tree % trees) as u32,
                    }));
                }
                forest.descend(&self.channels.cells, &mut self.walks, &mut self.leaves);
            }
        }
    }

    /// A 3×3 triangle blur, so that sharpening does not follow noise.
    #[inline(always)]
    fn smooth_colours(&mut self, tile: Tile) {
        let (planes, width) = self.channels.rgb(tile);
        for (plane, out) in planes.iter().zip(&mut self.colours) {
            self.between.resize(plane.len(), 0);
            out.resize(plane.len(), 0);
            let rows = plane.iter().zip(&plane[width..]).zip(&plane[2 * width..]);
            for (sum, ((&a, &b), &c)) in self.between[width..].iter_mut().zip(rows) {
                *sum = u16::from(a) + 2 * u16::from(b) + u16::from(c);
            }
            let columns = self.between.iter().zip(&self.between[1..]).zip(&self.between[2..]);
            for (mean, ((&a, &b), &c)) in out[1..].iter_mut().zip(columns) {
                *mean = (a + 2 * b + c + 8) >> 4;
            }
        }
    }

    #[inline(always)]
    fn add_outlines<S: Simd>(&mut self, simd: S, forest: &Forest, tile: Tile, pass: &Pass) {
        let ((width, height), trees) = (tile.extent(), pass.trees_in(forest));
        let colour_width = self.channels.rgb(tile).1;
        self.votes.clear();
        self.votes.resize(width * height, 0);
        let rows = tile.rows.div_ceil(pass.stride / 2);
        for (column, leaves) in self.leaves.chunks_exact(rows * trees).enumerate() {
            let left = column * pass.stride;
            for (plane, strip) in self.colours.iter().zip(&mut self.colour_strips) {
                strip.resize(height * SIDE, 0);
                let lines = plane[Channels::BORDER * (colour_width + 1) + left..].chunks(colour_width);
                for (out, line) in strip.chunks_exact_mut(SIDE).zip(lines) {
                    out.copy_from_slice(&line[..SIDE]);
                }
            }
            self.vote_strip.clear();
            self.vote_strip.resize(height * SIDE, 0);

            // Gathered first, since whether a leaf votes is too hard for a branch predictor.
            let mut ballots = [Ballot::default(); BALLOTS];
            let mut count = 0;
            for (row, leaves) in leaves.chunks_exact(trees).enumerate() {
                for &leaf in leaves {
                    ballots[count] = Ballot { leaf, top: row * pass.stride };
                    count += usize::from(leaf.value() >= pass.least_weight);
                }
                if count + trees > BALLOTS || row == rows - 1 {
                    cast(
                        simd,
                        &ballots[..count],
                        &forest.masks,
                        &self.colour_strips,
                        pass.sharpen,
                        &mut self.vote_strip,
                    );
                    count = 0;
                }
            }
            for (line, strip) in self.votes.chunks_exact_mut(width).zip(self.vote_strip.chunks_exact(SIDE)) {
                let line = &mut line[left..left + SIDE];
                (u16x16::from_slice(simd, line) + u16x16::from_slice(simd, strip)).store_slice(line);
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Ballot {
    leaf: Link,
    top: usize,
}

/// Each step runs over all the ballots before the next, so that their long chains of dependent
/// instructions overlap.
#[inline(always)]
fn cast<S: Simd>(
    simd: S,
    ballots: &[Ballot],
    all: &[Mask],
    colours: &[Vec<u16>; 3],
    rounds: usize,
    votes: &mut [u16],
) {
    let patch = |top: usize| {
        [
            &colours[0][top * SIDE..][..AREA],
            &colours[1][top * SIDE..][..AREA],
            &colours[2][top * SIDE..][..AREA],
        ]
    };
    let (mut masks, mut nearer) = ([Mask::default(); BALLOTS], [Mask::default(); BALLOTS]);
    let mut dividers = [Divider::default(); BALLOTS];
    for (ballot, mask) in ballots.iter().zip(&mut masks) {
        *mask = all[ballot.leaf.index()];
    }
    for ((ballot, mask), divider) in ballots.iter().zip(&masks).zip(&mut dividers) {
        *divider = Divider::between_sides(simd, mask, patch(ballot.top));
    }
    for ((ballot, divider), nearer) in ballots.iter().zip(&dividers).zip(&mut nearer) {
        divider.apply(simd, patch(ballot.top), nearer);
    }
    for (rows, nearer) in masks[..ballots.len()].iter_mut().zip(&nearer) {
        let (mut mask, nearer) =
            (u16x16::load_array_ref(simd, &rows.0), u16x16::load_array_ref(simd, &nearer.0));
        for _ in 0..rounds {
            mask ^= outline(simd, mask) & (mask ^ nearer);
        }
        outline(simd, mask).store_array(&mut rows.0);
    }
    for (ballot, outline) in ballots.iter().zip(&masks) {
        let weight = u16x32::splat(simd, ballot.leaf.value() as u16);
        for (pair, votes) in votes[ballot.top * SIDE..][..AREA].chunks_exact_mut(2 * SIDE).enumerate() {
            let before = u16x32::from_slice(simd, votes);
            lanes(simd, outline, pair).select(before + weight, before).store_slice(votes);
        }
    }
}

/// Rows `2 * pair` and the next of a mask.
#[inline(always)]
fn lanes<S: Simd>(simd: S, mask: &Mask, pair: usize) -> mask16x32<S> {
    mask16x32::from_bitmask(simd, u64::from(mask.0[2 * pair]) | u64::from(mask.0[2 * pair + 1]) << 16)
}

/// The pixels that have a neighbour on the other side.
#[inline(always)]
pub fn outline<S: Simd>(simd: S, mask: u16x16<S>) -> u16x16<S> {
    let across = (mask ^ (mask >> 1)) & 0x7fff;
    let all_but_last = u16x16::splat(simd, u16::MAX).shift_elements_left::<1>(0);
    let down = (mask ^ mask.shift_elements_left::<1>(0)) & all_but_last;
    across | (across << 1) | down | down.shift_elements_right::<1>(0)
}

/// The plane in colour space halfway between the mean colours of a mask's two sides.
#[derive(Clone, Copy, Default)]
struct Divider {
    normal: [i16; 3],
    offset: i16,
}

impl Divider {
    #[inline(always)]
    fn between_sides<S: Simd>(simd: S, mask: &Mask, patch: [&[u16]; 3]) -> Self {
        let area = mask.area() as f32;
        let (inside_share, outside_share) = (1.0 / area.max(1.0), 1.0 / (AREA as f32 - area).max(1.0));
        let (mut difference, mut middle) = ([0.0; 3], [0.0; 3]);
        for colour in 0..3 {
            let (mut inside, mut all) = (u16x32::splat(simd, 0), u16x32::splat(simd, 0));
            for (pair, values) in patch[colour].chunks_exact(2 * SIDE).enumerate() {
                let values = u16x32::from_slice(simd, values);
                inside = lanes(simd, mask, pair).select(inside + values, inside);
                all += values;
            }
            let (inside, all) = (inside.reduce_sum(), all.reduce_sum());
            let (inside, outside) =
                (f32::from(inside) * inside_share, f32::from(all - inside) * outside_share);
            (difference[colour], middle[colour]) = (inside - outside, 0.5 * (inside + outside));
        }
        // The normal's parts sum to 128 at most, so that its product with a colour fits 16 bits.
        let scale = 128.0 / (difference[0].abs() + difference[1].abs() + difference[2].abs() + 1e-3);
        let normal = [0, 1, 2].map(|colour| (difference[colour] * scale) as i16);
        let term = |colour: usize| f32::from(normal[colour]) * middle[colour];
        Self { normal, offset: (term(0) + term(1) + term(2)) as i16 }
    }

    /// The pixels whose colour is nearer to the mean of the side that is set.
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, patch: [&[u16]; 3], nearer: &mut Mask) {
        for pair in 0..SIDE / 2 {
            let mut product = i16x32::splat(simd, 0);
            for (values, normal) in patch.into_iter().zip(self.normal) {
                product +=
                    u16x32::from_slice(simd, &values[2 * SIDE * pair..][..2 * SIDE]).cast_signed() * normal;
            }
            let bits = product.simd_gt(self.offset).to_bitmask();
            (nearer.0[2 * pair], nearer.0[2 * pair + 1]) = (bits as u16, (bits >> 16) as u16);
        }
    }
}
