//! The filter's response at every window position of one gradient map.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::WINDOW;
use super::model::{Basis, Filter, HALF, MAX_PLANES, Weights};
use crate::image::Plane;
use crate::runtime::lanes::load;
use crate::runtime::simd::{Level, dispatch};

pub const TILE: usize = 8;

/// The responses at 8×8 positions. Those past the map's last position are unspecified.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Tile(pub [[u16; TILE]; TILE]);

/// Fills `tiles`; `layout` is how many a row has, and how far apart rows start.
pub fn respond(level: Level, filter: &Filter, gradients: &Plane<u8>, tiles: &mut [Tile], layout: [usize; 2]) {
    match filter {
        Filter::Binary { bases, kept_bits } => {
            dispatch!(level, simd => count_bits(simd, bases, *kept_bits, gradients, tiles, layout));
        }
        Filter::Full { weights, offset } => {
            dispatch!(level, _simd => multiply(weights, *offset, gradients, tiles, layout));
        }
    }
}

/// The paper's Algorithm 2 and equation 6, with a byte lane for each column of the map. Walking down, a lane
/// shifts in one bit a plane and so holds a column of the feature; a window is eight lanes side by side.
/// Equation 4's `2<a, b> - |b|` is `|a|` less the Hamming distance, which takes one count in place of two.
#[inline(always)]
fn count_bits<S: Simd>(
    simd: S,
    bases: &[Basis],
    kept_bits: u8,
    gradients: &Plane<u8>,
    tiles: &mut [Tile],
    [across, stride]: [usize; 2],
) {
    // The last lanes only complete their neighbours' windows.
    let strip_tiles = S::u8s::LEN / TILE - 1;
    for first_tile in (0..across).step_by(strip_tiles) {
        let mut planes = [S::u8s::splat(simd, 0); MAX_PLANES];
        for y in 0..gradients.height {
            let row = load::<S, S::u8s>(simd, gradients.padded_row(y), first_tile * TILE) & kept_bits;
            for (place, plane) in planes.iter_mut().enumerate() {
                *plane = (*plane + *plane) | ((row >> (7 - place as u32)) & 1);
            }
            let Some(top) = y.checked_sub(WINDOW - 1) else { continue };
            let (mut even, mut odd) = (S::u16s::splat(simd, u16::MAX), S::u16s::splat(simd, u16::MAX));
            for basis in bases {
                let (even_distance, odd_distance) = window_distances(simd, &planes, basis);
                even -= even_distance * basis.coefficient;
                odd -= odd_distance * basis.coefficient;
            }
            let (low, high) = even.interleave(odd);
            let (low, high) = (low.as_slice().as_chunks().0, high.as_slice().as_chunks().0);
            let tiles = &mut tiles[top / TILE * stride..][first_tile..across];
            for index in 0..strip_tiles {
                let Some(tile) = tiles.get_mut(index) else { break };
                tile.0[top % TILE] = if index < low.len() { low[index] } else { high[index - low.len()] };
            }
        }
    }
}

/// Hamming distances to one basis, summed over the planes by their weights, at even and at odd lanes.
#[inline(always)]
fn window_distances<S: Simd>(simd: S, planes: &[S::u8s; MAX_PLANES], basis: &Basis) -> (S::u16s, S::u16s) {
    // A column is at most 8 × 15 away, so it and its mirror image fit a byte together.
    let mut by_column = [planes[0]; HALF];
    for (column, sum) in by_column.iter_mut().enumerate() {
        *sum = column_distance(simd, planes[0], basis, column);
        for &plane in &planes[1..] {
            *sum = *sum + *sum + column_distance(simd, plane, basis, column);
        }
    }
    let [a, b, c, d] = by_column;
    let a: S::u16s = (a + a.shift_elements_left::<7>(0)).bitcast();
    let b: S::u16s = (b.shift_elements_left::<1>(0) + b.shift_elements_left::<6>(0)).bitcast();
    let c: S::u16s = (c.shift_elements_left::<2>(0) + c.shift_elements_left::<5>(0)).bitcast();
    let d: S::u16s = (d.shift_elements_left::<3>(0) + d.shift_elements_left::<4>(0)).bitcast();
    let odd = (a >> 8) + (b >> 8) + (c >> 8) + (d >> 8);
    (a + b + c + d - (odd << 8), odd)
}

#[inline(always)]
fn column_distance<S: Simd>(simd: S, plane: S::u8s, basis: &Basis, column: usize) -> S::u8s {
    if S::u8s::LEN != 32 {
        return (plane ^ basis.columns[column]).count_ones();
    }
    // AVX2 has to count bits by table, and a table for this column takes half the steps of the general one.
    let low = S::u8s::block_splat(u8x16::from_slice(simd, &basis.distances[column][0]));
    let high = S::u8s::block_splat(u8x16::from_slice(simd, &basis.distances[column][1]));
    low.swizzle_dyn_within_blocks(plane & 15) + high.swizzle_dyn_within_blocks(plane >> 4)
}

#[inline(always)]
fn multiply(
    weights: &Weights<i16>,
    offset: i32,
    gradients: &Plane<u8>,
    tiles: &mut [Tile],
    [across, stride]: [usize; 2],
) {
    for top in 0..=gradients.height - WINDOW {
        for (index, tile) in tiles[top / TILE * stride..][..across].iter_mut().enumerate() {
            let mut sums = [offset; TILE];
            for (y, weights) in weights.iter().enumerate() {
                let row = &gradients.padded_row(top + y)[index * TILE..][..TILE + WINDOW];
                for (x, &weight) in weights.iter().enumerate() {
                    for (lane, sum) in sums.iter_mut().enumerate() {
                        *sum += i32::from(weight)
                            * (i32::from(row[lane + x]) + i32::from(row[lane + WINDOW - 1 - x]));
                    }
                }
            }
            tile.0[top % TILE] = sums.map(|sum| (sum >> 8) as u16);
        }
    }
}
