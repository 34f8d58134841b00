//! Axis-aligned boxes.

/// From (x1, y1) at the top left to (x2, y2), which is exclusive.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub x1: f32,
    pub y1: f32,
    pub x2: f32,
    pub y2: f32,
}

#[allow(missing_docs)]
impl Rect {
    #[inline(always)]
    pub const fn new(x1: f32, y1: f32, x2: f32, y2: f32) -> Self {
        Self { x1, y1, x2, y2 }
    }

    #[inline(always)]
    pub fn width(self) -> f32 {
        self.x2 - self.x1
    }

    #[inline(always)]
    pub fn height(self) -> f32 {
        self.y2 - self.y1
    }

    #[inline(always)]
    pub fn area(self) -> f32 {
        self.width() * self.height()
    }

    #[inline(always)]
    pub(crate) fn centre(self) -> [f32; 2] {
        [(self.x1 + self.x2) * 0.5, (self.y1 + self.y2) * 0.5]
    }

    #[inline(always)]
    pub(crate) fn size(self) -> [f32; 2] {
        [self.width(), self.height()]
    }

    #[inline(always)]
    pub(crate) fn around([x, y]: [f32; 2], [width, height]: [f32; 2]) -> Rect {
        Rect::new(x - 0.5 * width, y - 0.5 * height, x + 0.5 * width, y + 0.5 * height)
    }

    #[inline(always)]
    pub(crate) fn common_area(self, other: Rect) -> f32 {
        let across = self.x2.min(other.x2) - self.x1.max(other.x1);
        let down = self.y2.min(other.y2) - self.y1.max(other.y1);
        across.max(0.0) * down.max(0.0)
    }

    /// The share of its area that lies in `other`.
    #[inline(always)]
    pub(crate) fn share_in(self, other: Rect) -> f32 {
        self.common_area(other) / self.area().max(f32::MIN_POSITIVE)
    }

    #[inline(always)]
    pub fn iou(self, other: Rect) -> f32 {
        let common = self.common_area(other);
        common / (self.area() + other.area() - common).max(f32::MIN_POSITIVE)
    }

    #[inline(always)]
    pub(crate) fn hull(self, other: Rect) -> Rect {
        Rect::new(self.x1.min(other.x1), self.y1.min(other.y1), self.x2.max(other.x2), self.y2.max(other.y2))
    }

    #[inline(always)]
    pub(crate) fn scaled(self, [across, down]: [f32; 2]) -> Rect {
        Rect::new(self.x1 * across, self.y1 * down, self.x2 * across, self.y2 * down)
    }

    #[inline(always)]
    pub(crate) fn clipped(self, [width, height]: [f32; 2]) -> Rect {
        let (x, y) = (|x: f32| x.max(0.0).min(width), |y: f32| y.max(0.0).min(height));
        Rect::new(x(self.x1), y(self.y1), x(self.x2), y(self.y2))
    }

    /// The box clipped to a frame, and at least a few pixels wide and high if the frame is.
    #[inline(always)]
    pub(crate) fn within(self, [width, height]: [f32; 2]) -> Rect {
        const SMALLEST_SIDE: f32 = 4.0;
        let (x1, y1) =
            (self.x1.min(width - SMALLEST_SIDE).max(0.0), self.y1.min(height - SMALLEST_SIDE).max(0.0));
        Rect::new(
            x1,
            y1,
            self.x2.max(x1 + SMALLEST_SIDE).min(width),
            self.y2.max(y1 + SMALLEST_SIDE).min(height),
        )
    }

    #[inline(always)]
    pub fn to_array(self) -> [f32; 4] {
        [self.x1, self.y1, self.x2, self.y2]
    }
}

impl From<[f32; 4]> for Rect {
    #[inline(always)]
    fn from([x1, y1, x2, y2]: [f32; 4]) -> Self {
        Self { x1, y1, x2, y2 }
    }
}

/// A box with a score from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Candidate {
    pub rect: Rect,
    pub score: f32,
}

/// Best first.
pub fn keep_best(candidates: &mut Vec<Candidate>, count: usize) {
    let by_score = |a: &Candidate, b: &Candidate| b.score.total_cmp(&a.score);
    if count < candidates.len() {
        candidates.select_nth_unstable_by(count, by_score);
        candidates.truncate(count);
    }
    candidates.sort_unstable_by(by_score);
}
