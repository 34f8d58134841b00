//! Whether an object moves against the background.
//!
//! A mark is left where its box is, and goes with the background. When both opposite sides are a stride past the
//! mark, the object has taken a stride, and the mark is moved up. So any speed is noticed in the end, while a box
//! that jitters, or is cut short by something passing in front, takes none.

use crate::boxes::Rect;
use crate::temporal::step::{Step, distance};

/// As a share of the box's side, and its bounds in working pixels.
const STRIDE: f32 = 0.1;
const SHORTEST_STRIDE: f32 = 2.0;
const LONGEST_STRIDE: f32 = 10.0;
/// A box that grows by this share both ways is coming nearer.
const APPROACH: f32 = 0.2;
/// It has stopped when the next stride is twice as late as the last, within these bounds in seconds.
const PAUSES: [f32; 2] = [0.5, 2.0];
/// An older mark is dropped, since errors in the camera's motion add up.
const MARK_SECONDS: f32 = 5.0;
/// This many strides in one direction are a journey, and not a sway.
const JOURNEY: f32 = 1.9;

#[derive(Clone, Copy, Debug, Default)]
pub struct Travel {
    mark: Rect,
    mark_age: f32,
    /// Seconds since the last stride, and how many may pass before it counts as standing.
    pub standing: f32,
    pause: f32,
    /// The sum of its strides' directions, since it last `settled`.
    heading: [f32; 2],
    /// Whether it has ever made a journey.
    pub has_moved: bool,
}

impl Travel {
    pub fn new(rect: Rect) -> Self {
        Self { mark: rect, ..Self::default() }
    }

    pub fn is_moving(&self) -> bool {
        self.has_moved && self.standing < self.pause
    }

    /// Whether it has made a journey since this last returned true.
    pub fn settled(&mut self) -> bool {
        distance(std::mem::take(&mut self.heading), [0.0; 2]) >= JOURNEY
    }

    pub fn carry(&mut self, step: &Step) {
        self.mark = step.camera.carried(self.mark);
        self.mark_age += step.seconds;
        self.standing += step.seconds;
    }

    /// `borne_out` says whether the pixels show motion too.
    pub fn observe(&mut self, rect: Rect, size: [f32; 2], borne_out: bool) {
        let (now, then) = (rect.clipped(size), self.mark.clipped(size));
        let strides = [0, 1].map(|axis| {
            let [(near, was_near), (far, was_far)] =
                [axis, axis + 2].map(|side| (now.to_array()[side], then.to_array()[side]));
            let shift = match (near.max(was_near) < 2.0, far.min(was_far) > size[axis] - 2.0) {
                // A side at the picture's edge says nothing.
                (true, false) => 0.7 * (far - was_far),
                (false, true) => 0.7 * (near - was_near),
                _ => {
                    (near - was_near).min(far - was_far).max(0.0)
                        + (near - was_near).max(far - was_far).min(0.0)
                }
            };
            shift / (STRIDE * now.size()[axis]).clamp(SHORTEST_STRIDE, LONGEST_STRIDE)
        });
        let growths = [0, 1].map(|axis| (now.size()[axis] + 1.0) / (then.size()[axis] + 1.0));
        let approach = growths[0].min(growths[1]).max(1.0 / growths[0].max(growths[1])) > 1.0 + APPROACH;
        let length = distance(strides, [0.0; 2]);
        let strode = length >= 1.0 || approach && self.has_moved;
        if strode && borne_out {
            self.heading = [0, 1].map(|axis| self.heading[axis] + strides[axis] / length.max(1.0));
            self.has_moved |= distance(self.heading, [0.0; 2]) >= JOURNEY;
            self.pause = (2.0 * self.standing).clamp(PAUSES[0], PAUSES[1]);
            self.standing = 0.0;
        }
        if strode || self.mark_age > MARK_SECONDS {
            (self.mark, self.mark_age) = (rect, 0.0);
        }
    }
}
