//! Points against polygons and line segments.

pub type Point = [f32; 2];

/// Each side of a closed polygon, as its two ends.
pub fn sides(polygon: &[Point]) -> impl Iterator<Item = [Point; 2]> {
    polygon.iter().zip(polygon.iter().cycle().skip(1)).map(|(&from, &to)| [from, to])
}

/// Where the outline meets the row at `y`, in no order.
pub fn crossings(polygon: &[Point], y: f32) -> impl Iterator<Item = f32> {
    sides(polygon)
        .filter(move |[from, to]| (from[1] <= y) != (to[1] <= y))
        .map(move |[from, to]| from[0] + (y - from[1]) / (to[1] - from[1]) * (to[0] - from[0]))
}

/// By the even-odd rule. Of two polygons that share a side, exactly one contains a point on it.
pub fn contains(polygon: &[Point], [x, y]: Point) -> bool {
    crossings(polygon, y).filter(|&crossing| crossing <= x).count() % 2 == 1
}

/// A point's place along a segment, from 0 at its start to 1 at its end, and its distance from the segment's
/// line: positive to the right, as seen from the start.
pub fn locate([from, to]: [Point; 2], point: Point) -> (f32, f32) {
    let ([across, down], [x, y]) =
        ([to[0] - from[0], to[1] - from[1]], [point[0] - from[0], point[1] - from[1]]);
    let squared = (across * across + down * down).max(f32::MIN_POSITIVE);
    ((x * across + y * down) / squared, (y * across - x * down) / squared.sqrt())
}

pub fn distance_to_outline(polygon: &[Point], point: Point) -> f32 {
    let distance = |[from, to]: [Point; 2]| {
        let along = locate([from, to], point).0.clamp(0.0, 1.0);
        let [x, y] = [0, 1].map(|axis| from[axis] + along * (to[axis] - from[axis]) - point[axis]);
        (x * x + y * y).sqrt()
    };
    sides(polygon).map(distance).fold(f32::MAX, f32::min)
}

/// Whether some point is off the line through the others.
pub fn has_area(polygon: &[Point]) -> bool {
    sides(polygon).any(|side| polygon.iter().any(|&point| locate(side, point).1.abs() > 1e-3))
}
