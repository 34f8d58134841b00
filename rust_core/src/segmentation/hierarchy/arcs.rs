//! The oriented watershed transform: each nearly straight piece of a boundary between basins takes
//! the edge strength at its own orientation, so that a strong edge does not leak into arcs that cross it.

use std::f32::consts::FRAC_1_SQRT_2;

use crate::image::Plane;
use crate::runtime::simd::{Level, dispatch};
use crate::segmentation::edges::EdgeMap;
use crate::segmentation::graph::Border;

/// An arc is split while a point lies further from its chord than this many pixels, and than
/// `MOST_BEND` times the chord.
const MOST_PIXELS: f32 = 3.5;
const MOST_BEND: f32 = 0.05;
/// Boundaries run along the cracks between pixels, from corner to corner. Bit `d` of a corner says
/// that one leaves it in direction `d`.
const STEPS: [[i32; 2]; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];
const WAYS: u8 = 0b1111;
/// Marks a corner where arcs end.
const JUNCTION: u8 = 0b1_0000;

type Point = [i32; 2];

#[derive(Default)]
pub struct Arcs {
    corners: Vec<u8>,
    points: Vec<Point>,
    pending: Vec<(usize, usize)>,
    /// One for each arc, so a pair of basins may have several.
    pub borders: Vec<(u32, u32, Border)>,
}

impl Arcs {
    pub fn trace(&mut self, level: Level, labels: &Plane<u32>, edges: &EdgeMap) {
        dispatch!(level, _ => self.find_corners(labels));
        self.borders.clear();
        // What the arcs from junctions leave are closed loops.
        for wanted in [JUNCTION, WAYS] {
            for word in 0..self.corners.len() / 8 {
                let mut hits =
                    u64::from_le_bytes(self.corners.as_chunks().0[word]) & u64::from_le_bytes([wanted; 8]);
                while hits != 0 {
                    let start = 8 * word + hits.trailing_zeros() as usize / 8;
                    hits &= hits - 1;
                    while self.corners[start] & WAYS != 0 {
                        self.follow(start, labels.width + 1);
                        let [a, b] = sides(self.points[0], self.points[1]).map(|(x, y)| labels.at(x, y));
                        let border = self.weigh(edges);
                        self.borders.push((a, b, border));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn find_corners(&mut self, labels: &Plane<u32>) {
        let (width, height) = (labels.width, labels.height);
        self.corners.clear();
        self.corners.resize(((width + 1) * (height + 1)).next_multiple_of(8), 0);
        for (y, out) in self.corners.chunks_exact_mut(width + 1).take(height + 1).enumerate() {
            let (upper, lower) = (labels.row(y.saturating_sub(1)), labels.row(y.min(height - 1)));
            let inside = WAYS & !(u8::from(y == 0) << 3) & !(u8::from(y == height) << 1);
            let corner = |[a, b]: [u32; 2], [c, d]: [u32; 2], inside: u8| {
                let ways = [b != d, c != d, a != c, a != b].map(u8::from);
                let bits = (ways[0] | ways[1] << 1 | ways[2] << 2 | ways[3] << 3) & inside;
                let many = ways[0] + ways[1] + ways[2] + ways[3] > 2;
                if bits != 0 && (many || inside != WAYS) { bits | JUNCTION } else { bits }
            };
            let pairs = upper.iter().zip(&upper[1..]).zip(lower.iter().zip(&lower[1..]));
            for (out, ((&a, &b), (&c, &d))) in out[1..].iter_mut().zip(pairs) {
                *out = corner([a, b], [c, d], inside);
            }
            out[0] = corner([upper[0]; 2], [lower[0]; 2], 0b0001);
            out[width] = corner([upper[width - 1]; 2], [lower[width - 1]; 2], 0b0100);
        }
    }

    /// Lists the corners of one arc from `start`, and rubs it out.
    fn follow(&mut self, start: usize, stride: usize) {
        let (mut index, mut point) = (start, [(start % stride) as i32, (start / stride) as i32]);
        self.corners[start] |= JUNCTION;
        self.points.clear();
        self.points.push(point);
        loop {
            let way = self.corners[index].trailing_zeros() as usize % 4;
            let [x, y] = STEPS[way];
            self.corners[index] &= !(1 << way);
            index = index.wrapping_add_signed(y as isize * stride as isize + x as isize);
            self.corners[index] &= !(1 << (way ^ 2));
            point = [point[0] + x, point[1] + y];
            self.points.push(point);
            if self.corners[index] & JUNCTION != 0 {
                return;
            }
        }
    }

    fn weigh(&mut self, edges: &EdgeMap) -> Border {
        let mut border = Border::default();
        self.pending.push((0, self.points.len() - 1));
        while let Some((first, last)) = self.pending.pop() {
            let points = &self.points[first..=last];
            let chord = [0, 1].map(|axis| (self.points[last][axis] - self.points[first][axis]) as f32);
            let length = (chord[0] * chord[0] + chord[1] * chord[1]).sqrt();
            if let Some(bend) = bend(points, chord, length) {
                self.pending.extend([(first, first + bend), (first + bend, last)]);
                continue;
            }
            let normal = nearest_orientation(chord);
            let mut sum = 0.0;
            for crack in points.windows(2) {
                let [a, b] = sides(crack[0], crack[1]);
                let (x, y) = std::hint::select_unpredictable(edges.at(a.0, a.1) >= edges.at(b.0, b.1), a, b);
                // The outer root keeps a few strong pixels from holding up an arc that is mostly weak;
                // the geometric mean within it forgives a noisy orientation.
                sum += (edges.at(x, y) * edges.steered(x, y, normal)).sqrt().sqrt();
            }
            // The chord's length, since a staircase of cracks would count a diagonal √2 times.
            border = border.pooled(Border { length, strength: length * sum / (last - first) as f32 });
        }
        border
    }
}

/// The pixels on the two sides of the crack between neighbouring corners.
#[inline(always)]
fn sides(from: Point, to: Point) -> [(usize, usize); 2] {
    let (x, y) = (from[0].min(to[0]) as usize, from[1].min(to[1]) as usize);
    let upright = usize::from(from[0] == to[0]);
    [(x - upright, y + upright - 1), (x, y)]
}

/// Where to split an arc, unless it is straight enough. A closed loop is always split.
#[inline(always)]
fn bend(points: &[Point], chord: [f32; 2], length: f32) -> Option<usize> {
    if length == 0.0 {
        return Some(points.len() / 2);
    }
    let (mut farthest, mut place) = (MOST_PIXELS.max(MOST_BEND * length) * length, None);
    for (index, point) in points.iter().enumerate() {
        let away =
            ((point[0] - points[0][0]) as f32 * chord[1] - (point[1] - points[0][1]) as f32 * chord[0]).abs();
        if away > farthest {
            (farthest, place) = (away, Some(index));
        }
    }
    place
}

/// (cos 2θ, sin 2θ) for the multiple θ of π/8 that is nearest to a chord's normal.
#[inline(always)]
fn nearest_orientation([x, y]: [f32; 2]) -> [f32; 2] {
    const TAN_EIGHTH_PI: f32 = std::f32::consts::SQRT_2 - 1.0;
    let (cosine, sine) = (y * y - x * x, -2.0 * x * y);
    let (has_cosine, has_sine) =
        (cosine.abs() > TAN_EIGHTH_PI * sine.abs(), sine.abs() > TAN_EIGHTH_PI * cosine.abs());
    let unit = if has_cosine && has_sine { FRAC_1_SQRT_2 } else { 1.0 };
    [(unit * f32::from(has_cosine)).copysign(cosine), (unit * f32::from(has_sine)).copysign(sine)]
}
