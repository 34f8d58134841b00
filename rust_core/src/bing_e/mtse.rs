//! Multi-thresholding straddling expansion (Chen et al.), which fits a box to the segments' own boxes.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use crate::boxes::Rect;
use crate::graph::Region;
use crate::lanes::{load, set_bits};

pub const MAX_THRESHOLDS: usize = 8;
/// Segments whose test results fill one word.
const GROUP: usize = 64;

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

    /// For boxes that overlap.
    #[inline(always)]
    fn common(self, other: Sides) -> Sides {
        Sides([0, 1, 2, 3].map(|side| self.0[side].max(other.0[side])))
    }

    #[inline(always)]
    fn area(self) -> i32 {
        (self.0[0] + self.0[2]) * (self.0[1] + self.0[3])
    }

    #[inline(always)]
    fn iou(self, other: Sides) -> f32 {
        let common = self.common(other).area();
        common as f32 / (self.area() + other.area() - common) as f32
    }
}

struct Group {
    hull: Sides,
    sides: [[i16; GROUP]; 4],
}

/// The boxes of a picture's segments.
#[derive(Default)]
pub struct SegmentBoxes {
    boxes: Vec<Sides>,
    groups: Vec<Group>,
}

/// The segments that cross a box's edge, and each one's fit.
#[derive(Default)]
pub struct Straddlers {
    boxes: Vec<Sides>,
    fits: Vec<f32>,
}

impl SegmentBoxes {
    pub fn set(&mut self, regions: &[Region]) {
        self.boxes.clear();
        self.boxes.extend(regions.iter().map(|region| Sides::of(region.bounds)));
        self.groups.clear();
        self.groups.extend(self.boxes.chunks(GROUP).map(|boxes| Group {
            hull: boxes.iter().fold(boxes[0], |hull, &other| hull.hull(other)),
            // The filler lies inside every box and changes no hull.
            sides: [0, 1, 2, 3].map(|side| {
                std::array::from_fn(|at| boxes.get(at).map_or(i16::MAX, |other| other.0[side] as i16))
            }),
        }));
    }

    /// The window aligned, and then expanded at each threshold.
    #[inline(always)]
    pub fn refine<S: Simd>(
        &self,
        simd: S,
        window: Sides,
        thresholds: &[f32; MAX_THRESHOLDS],
        scratch: &mut Straddlers,
    ) -> [Sides; MAX_THRESHOLDS] {
        let aligned = self.align(simd, window, scratch);
        self.find_straddlers(simd, aligned, &mut scratch.boxes);
        let (thresholds, mut hulls) = (f32x8::from_slice(simd, thresholds), [i32x8::splat(simd, 0); 4]);
        for (hull, side) in hulls.iter_mut().zip(aligned.0) {
            *hull = i32x8::splat(simd, side);
        }
        for segment in &scratch.boxes {
            let taken = (thresholds * segment.area() as f32).simd_le(segment.common(aligned).area() as f32);
            for (hull, side) in hulls.iter_mut().zip(segment.0) {
                *hull = taken.select(hull.min(side), *hull);
            }
        }
        std::array::from_fn(|at| Sides([hulls[0][at], hulls[1][at], hulls[2][at], hulls[3][at]]))
    }

    /// The hull of the segments inside the window takes in straddling ones, the best fitting first, until
    /// its IoU with the window would fall.
    #[inline(always)]
    fn align<S: Simd>(&self, simd: S, window: Sides, Straddlers { boxes, fits }: &mut Straddlers) -> Sides {
        let Some(mut hull) = self.find_straddlers(simd, window, boxes) else { return window };
        let mut fit = hull.iou(window);
        fits.clear();
        fits.resize(boxes.len(), 0.0);
        for (fit, &segment) in fits.iter_mut().zip(&*boxes) {
            *fit = hull.hull(segment).iou(window);
        }
        loop {
            // Positive floats order as their bits do; ties go to the earlier segment.
            let ranks = fits
                .iter()
                .enumerate()
                .map(|(at, fit)| u64::from(fit.to_bits()) << 32 | u64::from(!(at as u32)));
            let Some(best) = ranks.max().filter(|rank| rank >> 32 != 0) else { return hull };
            let best = !(best as u32) as usize;
            let grown = hull.hull(boxes[best]);
            if grown.iou(window) < fit {
                return hull;
            }
            (hull, fit, fits[best]) = (grown, grown.iou(window), 0.0);
        }
    }

    /// Also returns the hull of the segments that lie wholly inside, if any do.
    #[inline(always)]
    fn find_straddlers<S: Simd>(&self, simd: S, window: Sides, straddlers: &mut Vec<Sides>) -> Option<Sides> {
        straddlers.clear();
        let mut hull = [S::i16s::splat(simd, i16::MAX); 4];
        for (group, boxes) in self.groups.iter().zip(self.boxes.chunks(GROUP)) {
            // Segments are numbered from the top down, so most groups of a large picture lie apart.
            if group.hull.0[1] >= -window.0[3] || group.hull.0[3] >= -window.0[1] {
                continue;
            }
            let mut crossing = 0;
            for at in (0..GROUP).step_by(S::i16s::LEN) {
                let (mut sides, mut inside, mut overlaps) =
                    (hull, S::mask16s::splat(simd, true), S::mask16s::splat(simd, true));
                for (side, values) in sides.iter_mut().enumerate() {
                    *values = load(simd, &group.sides[side], at);
                    inside &= values.simd_ge(window.0[side] as i16);
                    overlaps &= values.simd_lt(-window.0[side ^ 2] as i16);
                }
                for (hull, values) in hull.iter_mut().zip(&sides) {
                    *hull = inside.select(hull.min(*values), *hull);
                }
                crossing |= (overlaps & !inside).to_bitmask() << at;
            }
            for at in set_bits(crossing) {
                straddlers.push(boxes[at]);
            }
        }
        let mut sides = [0; 4];
        for (side, values) in sides.iter_mut().zip(&hull) {
            *side = values.reduce_min().into();
        }
        (sides[0] != i32::from(i16::MAX)).then_some(Sides(sides))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::simd::{Level, dispatch};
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
            boxes.set(&segments.iter().map(|&bounds| Region { bounds, ..Region::EMPTY }).collect::<Vec<_>>());
            let thresholds = std::array::from_fn(|at| (at + 1) as f32 / 8.0);
            for level in Level::available() {
                let refined = dispatch!(level, simd => boxes.refine(simd, Sides::of(window), &thresholds, &mut Straddlers::default()));
                prop_assert_eq!(refined.map(Sides::rect), thresholds.map(|threshold| naive(&segments, window, threshold)));
            }
        }
    }
}
