//! An object's place in space, from its box and a depth image.
//!
//! Depth is sampled on a grid over the box and a rim around it. A surface that runs through from rim to rim is
//! scenery: the inverse depth of a plane is linear across the picture. Of what is left, the object is the layer
//! that has the most samples inside the box and the fewest in the rim, where an occluder or a wall goes on.

use crate::boxes::Rect;

/// Samples along the box's side, and beyond it on each side.
const INSIDE: usize = 28;
const RIM: usize = 4;
const SIDE: usize = INSIDE + 2 * RIM;
/// The rim begins this share of the box's side away, since a box can be a little too tight.
const GAP: f32 = 0.04;
/// Depths that differ by less than this share are on one surface.
const TOLERANCE: f32 = 0.012;
/// A layer with this share of the rim's samples counts half.
const LEAK: f32 = 0.04;
/// Scenery still counts this much, for a thing that lies flat on it.
const SCENERY_WEIGHT: f32 = 0.02;

/// A pinhole camera, in pixels of the depth image. A pixel's centre has whole coordinates, as in OpenCV and ROS.
#[derive(Clone, Copy, Debug)]
pub struct Intrinsics {
    /// fx and fy.
    pub focal: [f32; 2],
    /// cx and cy.
    pub centre: [f32; 2],
}

/// In the depth's unit, with x to the right, y down and z ahead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    /// The mean of the visible surface.
    pub centre: [f32; 3],
    /// Its extent along each axis.
    pub size: [f32; 3],
}

#[derive(Clone, Copy)]
struct Sample {
    point: [f32; 3],
    inside: bool,
    /// Whether it is on a surface that runs right through, and on one that comes in from a side.
    through: bool,
    intrudes: bool,
}

/// `depth(x, y)` reads an image of this width and height; a hole is anything but a positive number. `None` if the
/// box has only holes.
pub fn locate(
    rect: Rect,
    size: [usize; 2],
    depth: impl Fn(usize, usize) -> f32,
    camera: Intrinsics,
) -> Option<Position> {
    let rect = rect.clipped(size.map(|side| side as f32));
    if rect.area().is_nan() || rect.width().min(rect.height()) <= 0.0 {
        return None;
    }
    let mut samples = sample(rect, size, depth, camera);
    samples.sort_unstable_by(|a, b| a.point[2].total_cmp(&b.point[2]));
    // A thing is taken to be about as deep as it is narrow.
    let angles = [0, 1].map(|axis| rect.size()[axis] / camera.focal[axis]);
    let thickness = angles[0].min(angles[1]).clamp(3.0 * TOLERANCE, 0.5);
    let layer = grown(&samples, best_layer(&samples, 0.25 * thickness + TOLERANCE)?, thickness);

    let inside = || samples[layer.clone()].iter().filter(|sample| sample.inside);
    let kinds: [fn(&&Sample) -> bool; 3] =
        [|each| !each.through && !each.intrudes, |each| !each.through, |_| true];
    let is_own = kinds.into_iter().find(|kind| 3 * inside().filter(kind).count() >= inside().count())?;
    let count = inside().filter(is_own).count();
    let along = |axis: usize| inside().filter(is_own).map(move |sample| sample.point[axis]);
    let centre = [0, 1, 2].map(|axis| along(axis).sum::<f32>() / count as f32);
    let [across, down] = angles.map(|angle| angle * centre[2]);
    let (near, far) = (along(2).nth(count / 50)?, along(2).nth(count - 1 - count / 50)?);
    Some(Position { centre, size: [across, down, far - near] })
}

fn sample(
    rect: Rect,
    size: [usize; 2],
    depth: impl Fn(usize, usize) -> f32,
    camera: Intrinsics,
) -> Vec<Sample> {
    let is_inside = |step: usize| (RIM..RIM + INSIDE).contains(&step);
    let [xs, ys]: [[f32; SIDE]; 2] = [0, 1].map(|axis| {
        let (start, length) = (rect.to_array()[axis], rect.size()[axis]);
        std::array::from_fn(|step| {
            let gap =
                if is_inside(step) { 0.0 } else { (GAP * length + 1.0).copysign(step as f32 - RIM as f32) };
            (start + length * (step as f32 + 0.5 - RIM as f32) / INSIDE as f32 + gap).floor()
        })
    });
    // NaN for a hole, which no comparison passes.
    let inverse: [[f32; SIDE]; SIDE] = ys.map(|y| {
        xs.map(|x| {
            let in_view = x >= 0.0 && y >= 0.0 && (x as usize) < size[0] && (y as usize) < size[1];
            let value = if in_view { depth(x as usize, y as usize) } else { 0.0 };
            if value > 0.0 && value.is_finite() { 1.0 / value } else { f32::NAN }
        })
    });
    // The outermost sample that is no hole at each end of a row or a column, and its place.
    let ends = |places: &[f32; SIDE], at: &dyn Fn(usize) -> f32| {
        let known = |step: usize| (!at(step).is_nan()).then(|| (at(step), places[step]));
        [(0..RIM).find_map(known), (SIDE - RIM..SIDE).rev().find_map(known)]
            .map(|end| end.unwrap_or((f32::NAN, 0.0)))
    };
    let rows: [_; SIDE] = std::array::from_fn(|row| ends(&xs, &|column| inverse[row][column]));
    let columns: [_; SIDE] = std::array::from_fn(|column| ends(&ys, &|row| inverse[row][column]));
    let mut samples = Vec::with_capacity(SIDE * SIDE);
    for (row, column) in (0..SIDE).flat_map(|row| (0..SIDE).map(move |column| (row, column))) {
        let (value, x, y) = (inverse[row][column], xs[column], ys[row]);
        let matches = |other: f32| (value - other).abs() < TOLERANCE * value;
        let runs_through = |[(first, from), (last, to)]: [(f32, f32); 2], at: f32| {
            // Between two different surfaces, the line would pass through the object's depth by chance.
            (first - last).abs() < 0.3 * value
                && at != from
                && at != to
                && matches(first + (last - first) * (at - from) / (to - from))
        };
        if !value.is_nan() {
            let [across, down] =
                [(x, 0), (y, 1)].map(|(at, axis)| (at - camera.centre[axis]) / camera.focal[axis]);
            samples.push(Sample {
                point: [across / value, down / value, 1.0 / value],
                inside: is_inside(row) && is_inside(column),
                through: runs_through(rows[row], x) || runs_through(columns[column], y),
                intrudes: rows[row].iter().any(|&(end, _)| matches(end)),
            });
        }
    }
    samples
}

/// The run of `samples`, which are sorted by depth, that looks most like the object within this share of depth.
fn best_layer(samples: &[Sample], reach: f32) -> Option<std::ops::Range<usize>> {
    let weights = |sample: &Sample| match (sample.inside, sample.through, sample.intrudes) {
        (true, false, false) => [1.0, 0.0],
        (true, ..) => [SCENERY_WEIGHT, 0.0],
        (false, false, _) => [0.0, 1.0],
        (false, true, _) => [0.0; 2],
    };
    let (mut best, mut end, mut sums) = ((0.0, 0..0), 0, [0.0_f32; 2]);
    for (start, first) in samples.iter().enumerate() {
        while let Some(next) =
            samples.get(end).filter(|next| next.point[2] <= first.point[2] * (1.0 + 2.0 * reach))
        {
            (sums, end) = ([0, 1].map(|side| sums[side] + weights(next)[side]), end + 1);
        }
        let score = sums[0] / (1.0 + sums[1] / (LEAK * (SIDE * SIDE - INSIDE * INSIDE) as f32));
        if first.inside && score > best.0 {
            best = (score, start..end);
        }
        sums = [0, 1].map(|side| sums[side] - weights(first)[side]);
    }
    (best.0 > 0.0).then_some(best.1)
}

/// The layer's middle, with all that joins it without a gap in depth, up to `thickness` away.
fn grown(samples: &[Sample], layer: std::ops::Range<usize>, thickness: f32) -> std::ops::Range<usize> {
    let own = |&place: &usize| samples[place].inside && !samples[place].through && !samples[place].intrudes;
    let Some(middle) = layer.clone().filter(own).nth(layer.clone().filter(own).count() / 2) else {
        return layer;
    };
    let depth = |place: usize| samples[place].point[2];
    let joins = |last: usize, next: usize| {
        let near = (depth(next) - depth(last)).abs() < (TOLERANCE + 0.05 * thickness) * depth(middle);
        if near && (depth(next) - depth(middle)).abs() < thickness * depth(middle) {
            Ok(next)
        } else {
            Err(last)
        }
    };
    let (Ok(first) | Err(first)) = (0..middle).rev().filter(own).try_fold(middle, joins);
    let (Ok(last) | Err(last)) = (middle..samples.len()).filter(own).try_fold(middle, joins);
    first..last + 1
}
