//! Felzenszwalb and Huttenlocher's graph-based merging, with superpixels for nodes.

use fearless_simd::prelude::*;

use super::Options;
use super::links::{Link, Links, WEIGHT_UNIT};
use super::slic::{CORNERS, Superpixels};
use crate::image::grow;
use crate::runtime::lanes::{load, store};
use crate::runtime::simd::{Level, dispatch};
use crate::segmentation::graph::{Border, Region, RegionGraph};
use crate::segmentation::union_find::UnionFind;

const NONE: u32 = u32::MAX;
/// Links that are sifted at a time.
const SIFTED: usize = 64;

#[derive(Clone, Copy)]
struct Totals {
    /// The sums of L, a and b, and the area; 4096² × 255 fits.
    sums: [u32; 4],
    /// Left, top, and right and bottom negated, so that one minimum makes a hull.
    bounds: [i32; 4],
}

#[derive(Default)]
pub struct Segments {
    links: Links,
    sets: UnionFind,
    /// By root: the heaviest link that may still join it.
    limits: Vec<u32>,
    /// The links that were refused, some of which a later merge made internal.
    refused: Vec<Link>,
    numbers: Vec<u32>,
    /// For a row of corners, the columns and then the rows in which each superpixel has pixels.
    extents: Vec<u16>,
    totals: Vec<Totals>,
    regions: Vec<Region>,
    step: usize,
}

impl Segments {
    pub fn merge(&mut self, level: Level, superpixels: &Superpixels, options: &Options) {
        let count = superpixels.corners().iter().product();
        let (sets, scale) = (&mut self.sets, options.k * WEIGHT_UNIT);
        sets.restart(count);
        self.limits.clear();
        self.limits.resize(count, scale as u32);
        let (links, limits) = (self.links.find(level, superpixels), &mut self.limits[..]);

        // A set that would refuse a link refuses all later ones. An outdated root's limit lets every link through.
        let alike = |limits: &[u32], a: u32, b: u32, weight| {
            u32::from(weight) <= limits[a as usize].min(limits[b as usize])
        };
        let mut kept = 0;
        for start in (0..links.len()).step_by(SIFTED) {
            let lightest = links[start].weight();
            let (likely, count) =
                sift(sets, links, start, &mut kept, |_, a, b| alike(limits, a, b, lightest));
            for link in &likely[..count] {
                let (a, b) = (sets.find(link.ends()[0]), sets.find(link.ends()[1]));
                if a != b && alike(limits, a, b, link.weight()) {
                    (limits[a as usize], limits[b as usize]) = (u32::MAX, u32::MAX);
                    let root = sets.join(a, b);
                    limits[root as usize] =
                        (f32::from(link.weight()) + scale / sets.size(root) as f32) as u32;
                }
            }
        }

        let small = |sets: &UnionFind, a, b| sets.size(a).min(sets.size(b)) < options.min_superpixels;
        let (links, mut kept) = (&mut links[..kept], 0);
        for start in (0..links.len()).step_by(SIFTED) {
            let (likely, count) = sift(sets, links, start, &mut kept, small);
            for link in &likely[..count] {
                let (a, b) = (sets.find(link.ends()[0]), sets.find(link.ends()[1]));
                if a != b && small(sets, a, b) {
                    sets.join(a, b);
                }
            }
        }
        self.refused.clear();
        self.refused.reserve(count);
        self.refused.extend_from_slice(&links[..kept]);
        self.step = superpixels.grid.step;
        dispatch!(level, simd => self.number(simd, superpixels));
    }

    /// Each superpixel's segment. Segments are numbered in the order of their first superpixels.
    pub fn of_superpixel(&self) -> &[u32] {
        &self.numbers
    }

    /// Areas and bounds are exact; a colour is the mean of the superpixels' rounded ones.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// Each pair of touching superpixels counts as one seed distance of border, as strong as their colours
    /// are far apart.
    pub fn fill_graph(&self, graph: &mut RegionGraph) {
        graph.restart(0);
        graph.regions.extend_from_slice(&self.regions);
        let length = self.step as f32;
        for link in &self.refused {
            let [a, b] = link.ends().map(|end| self.numbers[end as usize]);
            if a != b {
                graph.connect(
                    a,
                    b,
                    Border { length, strength: f32::from(link.weight()) * (length / WEIGHT_UNIT) },
                );
            }
        }
    }

    #[inline(always)]
    fn number<S: Simd>(&mut self, simd: S, superpixels: &Superpixels) {
        let ([across, down], stride, step) =
            (superpixels.corners(), superpixels.grid.stride, self.step as i32);
        self.numbers.clear();
        self.numbers.resize(across * down, NONE);
        self.totals.clear();
        grow(&mut self.extents, 2 * stride);
        for y in 0..down {
            find_extents(simd, superpixels, y, &mut self.extents);
            let colours = [0, 1, 2].map(|channel| &superpixels.colours(y)[channel * stride..][..across]);
            let (columns, rows) = (&self.extents[..across], &self.extents[stride..][..across]);
            for (x, &area) in superpixels.areas(y).iter().enumerate().filter(|(_, area)| **area > 0) {
                let root = self.sets.find((y * across + x) as u32) as usize;
                if self.numbers[root] == NONE {
                    self.numbers[root] = self.totals.len() as u32;
                    self.totals.push(Totals { sums: [0; 4], bounds: [i32::MAX; 4] });
                }
                let number = self.numbers[root];
                self.numbers[y * across + x] = number;
                let (left, top) = ((x as i32 - 1) * step, (y as i32 - 1) * step);
                let bounds = [
                    left + columns[x].trailing_zeros() as i32,
                    top + rows[x].trailing_zeros() as i32,
                    columns[x].leading_zeros() as i32 - 16 - left,
                    rows[x].leading_zeros() as i32 - 16 - top,
                ];
                let totals = &mut self.totals[number as usize];
                for (at, value) in [colours[0][x], colours[1][x], colours[2][x], 1].into_iter().enumerate() {
                    totals.sums[at] += u32::from(value) * u32::from(area);
                    totals.bounds[at] = totals.bounds[at].min(bounds[at]);
                }
            }
        }
        self.regions.clear();
        self.regions.extend(self.totals.iter().map(
            |&Totals { sums: [l, a, b, area], bounds: [x1, y1, x2, y2] }| Region {
                area: area as f32,
                bounds: [x1, y1, -x2, -y2].map(|side| side as f32).into(),
                colour: [l, a, b].map(|sum| sum as f32 / area as f32),
            },
        ));
    }
}

/// Whether a link joins two sets is a coin toss for the branch predictor, so this sifts some without a branch.
/// It moves those that may lie between sets down to `kept`, and returns those of them that are `likely` to join.
#[inline(always)]
fn sift(
    sets: &mut UnionFind,
    links: &mut [Link],
    start: usize,
    kept: &mut usize,
    likely: impl Fn(&UnionFind, u32, u32) -> bool,
) -> ([Link; SIFTED], usize) {
    let (mut chosen, mut count, mut end) = ([Link::default(); SIFTED], 0, *kept);
    for index in start..links.len().min(start + SIFTED) {
        let ([a, b], weight) = (links[index].ends(), links[index].weight());
        let (a, b) = (sets.ancestor(a), sets.ancestor(b));
        let link = Link::new([a, b], weight);
        (links[end], chosen[count % SIFTED]) = (link, link);
        end += usize::from(a != b);
        count += usize::from((a != b) & likely(sets, a, b));
    }
    *kept = end;
    (chosen, count)
}

#[inline(always)]
fn find_extents<S: Simd>(simd: S, superpixels: &Superpixels, y: usize, extents: &mut [u16]) {
    let (grid, votes, zero) = (&superpixels.grid, superpixels.votes_around(y), S::u16s::splat(simd, 0));
    for x in (0..=grid.blocks[0]).step_by(S::u16s::LEN) {
        let (mut columns, mut rows) = (zero, zero);
        for line in 0..grid.step {
            for (corner, [right, down]) in CORNERS.iter().copied().enumerate() {
                let members: S::u16s = load(simd, votes[1 - down], grid.members(corner, line) + x - right);
                columns |= members << ((1 - right) * grid.step) as u32;
                rows |= members.min(1) << ((1 - down) * grid.step + line) as u32;
            }
        }
        store(columns, extents, x);
        store(rows, extents, grid.stride + x);
    }
}
