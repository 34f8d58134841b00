//! How much of a box lies in the union of the regions that the user ignores.
//!
//! The plane is cut at every corner's x and y, and more finely where a side slants. Each cell is then in or out,
//! and a summed-area table over the cells answers for any box in constant time. It is exact for upright sides.

use super::Rect;
use super::polygon::{self, Point};
use crate::error::{Result, require};

pub const MAX_REGIONS: usize = 1000;
/// Of all polygons together.
pub const MAX_POINTS: usize = 1000;
/// The further cuts along each axis for one slanted polygon, and for all.
const CUTS_A_POLYGON: usize = 256;
const CUTS_IN_ALL: usize = 1024;
/// Beyond any picture's side.
const FAR: f32 = 1e6;

/// A part of the picture, in the pixels of the upright input.
#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
#[serde(untagged, expecting = "a region is (x1, y1, x2, y2), or a polygon's (x, y) points")]
pub enum Region {
    /// x1, y1, x2 and y2.
    Box([f32; 4]),
    /// Three or more corners.
    Polygon(Vec<[f32; 2]>),
}

impl Region {
    fn corners(&self) -> Result<Vec<Point>> {
        match *self {
            Self::Box([x1, y1, x2, y2]) => {
                let rule = "each box to ignore must be (x1, y1, x2, y2) with x1 < x2 and y1 < y2";
                require(x1 < x2 && y1 < y2, rule)?;
                let [x1, y1, x2, y2] = [x1, y1, x2, y2].map(|side| side.clamp(0.0, FAR));
                Ok(vec![[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
            }
            Self::Polygon(ref points) => {
                let near = points.as_flattened().iter().all(|value| value.abs() <= FAR);
                require(
                    near,
                    format_args!("a polygon to ignore must lie within {FAR} pixels of the picture"),
                )?;
                let rule = "a polygon to ignore needs three points that are not in one line";
                require(polygon::has_area(points), rule).map(|()| points.clone())
            }
        }
    }
}

pub struct Ignored {
    /// Along x and along y, ascending.
    cuts: [Vec<f32>; 2],
    /// At each crossing of cuts, the area ignored above it and to its left.
    sums: Vec<f32>,
}

impl Ignored {
    /// `None` if there are no regions.
    pub fn new(regions: &[Region]) -> Result<Option<Self>> {
        let points = |region: &Region| if let Region::Polygon(points) = region { points.len() } else { 0 };
        require(
            regions.len() <= MAX_REGIONS && regions.iter().map(points).sum::<usize>() <= MAX_POINTS,
            format_args!("ignore takes {MAX_REGIONS} regions at most, and {MAX_POINTS} points of polygons"),
        )?;
        let polygons = regions.iter().map(Region::corners).collect::<Result<Vec<_>>>()?;
        if polygons.is_empty() {
            return Ok(None);
        }
        let [xs, ys] = [0, 1].map(|axis| cuts(&polygons, axis));
        let (mut sums, mut above) = (vec![0.0; xs.len()], vec![0.0_f64; xs.len()]);
        let middles: Vec<f32> = xs.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
        let mut crossings = vec![];
        for band in ys.windows(2) {
            // How many regions begin, less how many end, at each cell.
            let mut changes = vec![0; xs.len()];
            for polygon in &polygons {
                crossings.clear();
                crossings.extend(polygon::crossings(polygon, (band[0] + band[1]) / 2.0));
                crossings.sort_unstable_by(f32::total_cmp);
                for (&x, change) in crossings.iter().zip([1, -1].iter().cycle()) {
                    changes[middles.partition_point(|&middle| middle < x)] += change;
                }
            }
            let (mut depth, mut length) = (0, 0.0);
            for (cell, pair) in xs.windows(2).enumerate() {
                depth += changes[cell];
                length += if depth > 0 { f64::from(pair[1] - pair[0]) } else { 0.0 };
                above[cell + 1] += length * f64::from(band[1] - band[0]);
            }
            sums.extend(above.iter().map(|&sum| sum as f32));
        }
        Ok(Some(Self { cuts: [xs, ys], sums }))
    }

    pub fn area_in(&self, rect: Rect) -> f32 {
        let place = |axis: usize, value: f32| {
            let cuts = &self.cuts[axis];
            let cell = cuts.partition_point(|&cut| cut <= value).clamp(1, cuts.len() - 1) - 1;
            (cell, f64::from(((value - cuts[cell]) / (cuts[cell + 1] - cuts[cell])).clamp(0.0, 1.0)))
        };
        let between = |near: f64, far: f64, share: f64| near + (far - near) * share;
        let sum = |(column, across): (usize, f64), (row, down): (usize, f64)| {
            let [upper, lower] = [row, row + 1].map(|row| {
                let pair = &self.sums[row * self.cuts[0].len() + column..];
                between(pair[0].into(), pair[1].into(), across)
            });
            between(upper, lower, down)
        };
        let (left, top, right, bottom) =
            (place(0, rect.x1), place(1, rect.y1), place(0, rect.x2), place(1, rect.y2));
        (sum(right, bottom) - sum(left, bottom) - sum(right, top) + sum(left, top)) as f32
    }
}

/// At least two.
fn cuts(polygons: &[Vec<Point>], axis: usize) -> Vec<f32> {
    let places = |polygon: &[Point]| polygon.iter().map(|point| point[axis].max(0.0)).collect::<Vec<_>>();
    let slants = |polygon: &&Vec<Point>| polygon::sides(polygon).any(|[a, b]| a[0] != b[0] && a[1] != b[1]);
    let count = (CUTS_IN_ALL / polygons.iter().filter(slants).count().max(1)).min(CUTS_A_POLYGON);
    let mut cuts: Vec<f32> = polygons.iter().flat_map(|polygon| places(polygon)).chain([0.0, 1.0]).collect();
    for places in polygons.iter().filter(slants).map(|polygon| places(polygon)) {
        let (least, most) =
            places.iter().fold((FAR, 0.0_f32), |(least, most), &at| (least.min(at), most.max(at)));
        cuts.extend((1..count).map(|step| least + (most - least) * step as f32 / count as f32));
    }
    cuts.sort_unstable_by(f32::total_cmp);
    cuts.dedup();
    cuts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn any_box() -> impl Strategy<Value = [f32; 4]> {
        (-5..40i8, -5..40i8, 1..30i8, 1..30i8).prop_map(|(x, y, w, h)| [x, y, x + w, y + h].map(f32::from))
    }

    proptest! {
        #![proptest_config(seeded(48))]
        #[test]
        fn the_area_is_that_of_the_points_in_any_region(
            boxes in prop::collection::vec(any_box(), 1..5),
            corners in prop::option::of(prop::collection::vec([-9.0..70f32, -9.0..70f32], 3..7)),
            rect in any_box(),
        ) {
            let regions: Vec<_> = boxes.into_iter().map(Region::Box).chain(corners.clone().map(Region::Polygon)).collect();
            let polygons: Vec<_> = regions.iter().map(|region| region.corners().unwrap()).collect();
            let rect = Rect::from(rect).clipped([99.0; 2]);
            let samples = |from: f32, to: f32| (4 * from as i32..4 * to as i32).map(|step| (step as f32 + 0.5) / 4.0);
            let inside = samples(rect.y1, rect.y2)
                .flat_map(|y| samples(rect.x1, rect.x2).map(move |x| [x, y]))
                .filter(|&point| polygons.iter().any(|polygon| polygon::contains(polygon, point)));
            let error = Ignored::new(&regions).unwrap().unwrap().area_in(rect) - inside.count() as f32 / 16.0;
            prop_assert!(error.abs() <= if corners.is_some() { 4.0 } else { 0.01 }, "off by {}", error);
        }
    }
}
