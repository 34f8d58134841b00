//! Multi-thresholding straddling expansion (Chen et al.), which fits a box to the segments' own boxes.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use crate::boxes::Rect;
use crate::runtime::lanes::{load, set_bits, store};
use crate::segmentation::graph::Region;

pub const MAX_THRESHOLDS: usize = 8;
/// Segments that are tested together: the lanes of the widest vector.
const GROUP: usize = 32;
/// Up to this many, testing every group is quicker than guessing wrong which to skip.
const FEW_GROUPS: usize = 8;

/// Left, top, and right and bottom negated: a minimum is then a hull, and a maximum an intersection.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sides(pub [i32; 4]);

impl Sides {
    #[inline(always)]
    pub fn of(rect: Rect) -> Self {
        Self([rect.x1, rect.y1, -rect.x2, -rect.y2].map(|side| side as i32))
    }

    #[inline(always)]
    pub fn rect(self) -> Rect {
        let [left, top, right, bottom] = self.0;
        [left, top, -right, -bottom].map(|side| side as f32).into()
    }

    #[inline(always)]
    fn hull(self, other: Sides) -> Sides {
        Sides([0, 1, 2, 3].map(|side| self.0[side].min(other.0[side])))
    }

    #[inline(always)]
    fn area(self) -> i32 {
        (self.0[0] + self.0[2]) * (self.0[1] + self.0[3])
    }

    /// For boxes that overlap.
    #[inline(always)]
    fn iou(self, other: Sides) -> f32 {
        let common = Sides(std::array::from_fn(|side| self.0[side].max(other.0[side]))).area();
        common as f32 / (self.area() + other.area() - common) as f32
    }
}

/// Each side of a window's box at each threshold.
pub struct Refined([[i32; MAX_THRESHOLDS]; 4]);

impl Refined {
    #[inline(always)]
    pub fn at(&self, threshold: usize) -> Sides {
        Sides([self.0[0][threshold], self.0[1][threshold], self.0[2][threshold], self.0[3][threshold]])
    }
}

struct Group {
    hull: Sides,
    sides: [[i16; GROUP]; 4],
    areas: [i32; GROUP],
}

/// The boxes of a picture's segments.
#[derive(Default)]
pub struct SegmentBoxes {
    groups: Vec<Group>,
}

/// The segments that cross a box's edge: each side in a row of its own, and a figure for each segment.
#[derive(Default)]
pub struct Straddlers {
    count: usize,
    sides: [Vec<i16>; 4],
    fits: Vec<f32>,
}

impl Straddlers {
    #[cold]
    fn make_room(&mut self, room: usize) {
        self.sides.iter_mut().for_each(|values| values.resize(2 * room, 0));
        self.fits.resize(2 * room, 0.0);
    }

    #[inline(always)]
    fn get(&self, at: usize) -> Sides {
        let [left, top, right, bottom] = &self.sides;
        Sides([left[at].into(), top[at].into(), right[at].into(), bottom[at].into()])
    }

    /// The sides of those from `at` on, and which lanes hold one.
    #[inline(always)]
    fn vectors<S: Simd>(&self, simd: S, at: usize) -> ([S::f32s; 4], S::mask32s) {
        let mut sides = [S::f32s::splat(simd, 0.0); 4];
        for (side, values) in sides.iter_mut().zip(&self.sides) {
            *side = load::<S, S::i16s>(simd, values, at).widen().0.to_float();
        }
        (sides, S::i32s::from_fn(simd, |lane| lane as i32).simd_lt((self.count - at) as i32))
    }
}

/// The areas of some boxes, and the areas that they share with `other`, which they must overlap.
#[inline(always)]
fn areas<S: Simd>(&[left, top, right, bottom]: &[S::f32s; 4], other: Sides) -> (S::f32s, S::f32s) {
    let across = left.max(other.0[0] as f32) + right.max(other.0[2] as f32);
    let down = top.max(other.0[1] as f32) + bottom.max(other.0[3] as f32);
    ((left + right) * (top + bottom), across * down)
}

impl SegmentBoxes {
    pub fn set(&mut self, regions: &[Region]) {
        self.groups.clear();
        self.groups.extend(regions.chunks(GROUP).map(|regions| {
            // The filler lies inside every box and changes no hull.
            let mut group = Group {
                hull: Sides::of(regions[0].bounds),
                sides: [[i16::MAX; GROUP]; 4],
                areas: [0; GROUP],
            };
            for (at, sides) in regions.iter().map(|region| Sides::of(region.bounds)).enumerate() {
                group.areas[at] = regions[at].area as i32;
                group.hull = group.hull.hull(sides);
                group.sides.iter_mut().zip(sides.0).for_each(|(values, side)| values[at] = side as i16);
            }
            group
        }));
    }

    /// The share of a box that is covered by segments that lie wholly inside it.
    #[inline(always)]
    pub fn fill<S: Simd>(&self, simd: S, window: Sides) -> f32 {
        let zero = S::i32s::splat(simd, 0);
        let mut covered = zero;
        for group in &self.groups {
            for at in (0..GROUP).step_by(S::i16s::LEN) {
                let mut inside = S::mask16s::splat(simd, true);
                for (values, &side) in group.sides.iter().zip(&window.0) {
                    inside &= load::<S, S::i16s>(simd, values, at).simd_ge(side as i16);
                }
                let (low, high) = inside.widen();
                covered += low.select(load(simd, &group.areas, at), zero);
                covered += high.select(load(simd, &group.areas, at + S::i32s::LEN), zero);
            }
        }
        covered.reduce_sum() as f32 / window.area() as f32
    }

    /// The window aligned, and then expanded at each threshold.
    #[inline(always)]
    pub fn refine<S: Simd>(
        &self,
        simd: S,
        window: Sides,
        thresholds: &[f32; MAX_THRESHOLDS],
        straddlers: &mut Straddlers,
    ) -> Refined {
        let aligned = self.align(simd, window, straddlers);
        self.find_straddlers(simd, aligned, straddlers);
        let (thresholds, mut hulls) = (f32x8::from_slice(simd, thresholds), [i32x8::splat(simd, 0); 4]);
        let lowest = thresholds.reduce_min();
        for (hull, &side) in hulls.iter_mut().zip(&aligned.0) {
            *hull = i32x8::splat(simd, side);
        }
        for at in (0..straddlers.count).step_by(S::f32s::LEN) {
            let (sides, present) = straddlers.vectors(simd, at);
            let (areas, common) = areas::<S>(&sides, aligned);
            let shares = common / areas;
            for lane in set_bits((shares.simd_ge(lowest) & present).to_bitmask()) {
                let taken = thresholds.simd_le(shares[lane]);
                for (hull, &side) in hulls.iter_mut().zip(&straddlers.get(at + lane).0) {
                    *hull = taken.select(hull.min(side), *hull);
                }
            }
        }
        Refined([*hulls[0], *hulls[1], *hulls[2], *hulls[3]])
    }

    /// The hull of the segments inside the window takes in straddling ones, the best fitting first, until
    /// its IoU with the window would fall.
    #[inline(always)]
    fn align<S: Simd>(&self, simd: S, window: Sides, straddlers: &mut Straddlers) -> Sides {
        let Some(mut hull) = self.find_straddlers(simd, window, straddlers) else { return window };
        let (zero, starts) = (S::f32s::splat(simd, 0.0), (0..straddlers.count).step_by(S::f32s::LEN));
        let mut highest = zero;
        for at in starts.clone() {
            let (mut sides, present) = straddlers.vectors(simd, at);
            for (values, &side) in sides.iter_mut().zip(&hull.0) {
                *values = values.min(side as f32);
            }
            let (areas, common) = areas::<S>(&sides, window);
            let fits = present.select(common / (areas - common + window.area() as f32), zero);
            highest = highest.max(fits);
            store(fits, &mut straddlers.fits, at);
        }
        let mut fit = hull.iou(window);
        loop {
            let best = highest.reduce_max();
            if best == 0.0 {
                return hull;
            }
            // Ties go to the earlier segment.
            let mut chosen = usize::MAX;
            for at in starts.clone() {
                let equal = load::<S, S::f32s>(simd, &straddlers.fits, at).simd_eq(best).to_bitmask();
                chosen =
                    chosen.min(if equal == 0 { usize::MAX } else { at + equal.trailing_zeros() as usize });
            }
            let grown = hull.hull(straddlers.get(chosen));
            if grown.iou(window) < fit {
                return hull;
            }
            (hull, fit, highest) = (grown, grown.iou(window), zero);
            for at in starts.clone() {
                let taken = S::i32s::from_fn(simd, |lane| lane as i32).simd_eq(chosen as i32 - at as i32);
                let fits = taken.select(zero, load(simd, &straddlers.fits, at));
                highest = highest.max(fits);
                store(fits, &mut straddlers.fits, at);
            }
        }
    }

    /// Also returns the hull of the segments that lie wholly inside, if any do.
    #[inline(always)]
    fn find_straddlers<S: Simd>(&self, simd: S, window: Sides, straddlers: &mut Straddlers) -> Option<Sides> {
        let room = (self.groups.len() + 1) * GROUP;
        if straddlers.fits.len() < room {
            straddlers.make_room(room);
        }
        let (mut hull, mut count) = ([S::i16s::splat(simd, i16::MAX); 4], 0);
        for group in &self.groups {
            // Segments are numbered from the top down, so most groups of a large picture lie apart.
            if self.groups.len() > FEW_GROUPS
                && (group.hull.0[1] >= -window.0[3] || group.hull.0[3] >= -window.0[1])
            {
                continue;
            }
            for at in (0..GROUP).step_by(S::i16s::LEN) {
                let (mut sides, mut inside, mut overlaps) =
                    (hull, S::mask16s::splat(simd, true), S::mask16s::splat(simd, true));
                for (side, values) in sides.iter_mut().enumerate() {
                    *values = load(simd, &group.sides[side], at);
                    inside &= values.simd_ge(window.0[side] as i16);
                    overlaps &= values.simd_lt(-window.0[side ^ 2] as i16);
                }
                let crossing = overlaps & !inside;
                for side in 0..4 {
                    hull[side] = inside.select(hull[side].min(sides[side]), hull[side]);
                    store(sides[side].compress(crossing), &mut straddlers.sides[side], count);
                }
                count += crossing.to_bitmask().count_ones() as usize;
            }
        }
        straddlers.count = count;
        let least = [hull[0].reduce_min(), hull[1].reduce_min(), hull[2].reduce_min(), hull[3].reduce_min()];
        (least[0] != i16::MAX).then_some(Sides(least.map(i32::from)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::simd::{Level, dispatch};
    use crate::testing::seeded;

    fn naive(segments: &[Rect], window: Rect, threshold: f32) -> Rect {
        let share = |segment: Rect, of: Rect| segment.common_area(of) / segment.area();
        let mut aligned = window;
        if let Some(inner) =
            segments.iter().copied().filter(|&segment| share(segment, window) == 1.0).reduce(Rect::hull)
        {
            let mut straddling = segments.to_vec();
            straddling.retain(|&segment| share(segment, window) > 0.0 && share(segment, window) < 1.0);
            straddling.sort_by(|&a, &b| inner.hull(b).iou(window).total_cmp(&inner.hull(a).iou(window)));
            aligned = inner;
            for segment in straddling {
                if aligned.hull(segment).iou(window) < aligned.iou(window) {
                    break;
                }
                aligned = aligned.hull(segment);
            }
        }
        segments
            .iter()
            .copied()
            .filter(|&segment| share(segment, aligned) >= threshold)
            .fold(aligned, Rect::hull)
    }

    fn rects(longest: u8) -> impl Strategy<Value = Rect> {
        (0..100_u8, 0..100_u8, 1..longest, 1..longest)
            .prop_map(|(x, y, w, h)| [x, y, x + w, y + h].map(f32::from).into())
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn matches_the_naive_steps(segments in prop::collection::vec(rects(40), 0..150), window in rects(90)) {
            let mut boxes = SegmentBoxes::default();
            boxes.set(&segments.iter().map(|&bounds| Region { bounds, area: bounds.width(), ..Region::EMPTY }).collect::<Vec<_>>());
            let thresholds = std::array::from_fn(|at| (at + 1) as f32 / 8.0);
            let inside = segments.iter().filter(|segment| segment.hull(window) == window);
            let fill = inside.map(|segment| segment.width()).sum::<f32>() / window.area();
            for level in Level::available() {
                prop_assert_eq!(dispatch!(level, simd => boxes.fill(simd, Sides::of(window))), fill);
                let refined = dispatch!(level, simd => boxes.refine(simd, Sides::of(window), &thresholds, &mut Straddlers::default()));
                prop_assert_eq!(std::array::from_fn(|at| refined.at(at).rect()), thresholds.map(|threshold| naive(&segments, window, threshold)));
            }
        }
    }
}
