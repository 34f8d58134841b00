//! From one frame to the next: how long it took, and where a box's contents went.

use fearless_simd::Simd;

use super::camera::Camera;
use super::patches::{Pyramid, follow};
use crate::boxes::Rect;

/// In picture lengths a second.
const CLEAR_SPEED: f32 = 0.1;
/// The error of a match, in pixels of the level that was searched.
const MATCH_NOISE: f32 = 0.15;
/// What the motion of a patch that matches badly still counts for.
const UNMATCHED_MOTION: f32 = 0.3;
/// Over more seconds than this a patch has gone too far, and changed too much, to be told from another.
const LONGEST_FLOW: f32 = 0.4;
/// In grey levels: contents that differ less from the last frame's, in the same place, are the same.
const SAME_MISFIT: f32 = 2.5;

pub struct Step<'a> {
    /// The frames before and after, unless the picture has not changed.
    pub pyramids: Option<[&'a Pyramid; 2]>,
    pub camera: Camera,
    pub seconds: f32,
    /// The working size.
    pub size: [f32; 2],
}

/// What block matching says of a box.
#[derive(Clone, Copy)]
pub struct Flow {
    pub shift: [f32; 2],
    /// From 0 to 1: how far to believe the shift.
    pub belief: f32,
    /// From 0 to 1: how clearly it moved against both the background and its surroundings.
    pub motion: f32,
    /// Whether the same pixels are in the same place.
    pub unchanged: bool,
}

pub fn mix(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

pub fn mix_both(from: [f32; 2], to: [f32; 2], share: f32) -> [f32; 2] {
    [0, 1].map(|axis| mix(from[axis], to[axis], share))
}

pub fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// A probability whose odds are multiplied by `times`.
pub fn boosted(probability: f32, times: f32) -> f32 {
    probability * times / (probability * times + 1.0 - probability)
}

impl Step<'_> {
    /// The share of the way that a quantity with this time constant moves in the step.
    pub fn gain(&self, seconds: f32) -> f32 {
        1.0 - (-self.seconds / seconds).exp()
    }

    /// The same, but so that the estimates of something `age` seconds old are plain means. A life counts as 20 ms
    /// at least: frames that arrive in a burst would otherwise imply absurd speeds.
    pub fn gain_at(&self, age: f32, seconds: f32) -> f32 {
        self.gain(seconds).max(self.seconds / (age + self.seconds).max(0.02))
    }

    #[inline(always)]
    pub fn flow<S: Simd>(&self, simd: S, rect: Rect, expected: [f32; 2]) -> Option<Flow> {
        let Some([before, after]) = self.pyramids else {
            return Some(Flow { shift: [0.0; 2], belief: 1.0, motion: 0.0, unchanged: true });
        };
        if self.seconds > LONGEST_FLOW {
            return None;
        }
        let (found, background) =
            (follow(simd, before, after, rect, expected)?, self.camera.shift_at(rect.centre()));
        // In full while the misfit is under half the contrast; not at all once it exceeds it by a third.
        let belief = (1.6 - 1.2 * found.misfit / (found.contrast + 2.0)).clamp(0.0, 1.0);
        let noise = MATCH_NOISE * found.grain;
        let mut travel = distance(found.shift, background) - noise;
        // Near scenery also moves against a far background, but not against what is beside it.
        for aside in [-rect.width(), rect.width()] {
            let beside = Rect::new(rect.x1 + aside, rect.y1, rect.x2 + aside, rect.y2);
            if travel > 0.0
                && let Some(beside) = follow(simd, before, after, beside, background)
            {
                travel = travel.min(distance(found.shift, beside.shift));
            }
        }
        let motion = (travel / (self.seconds * CLEAR_SPEED * self.size[0].max(self.size[1]))).clamp(0.0, 1.0);
        let unchanged = found.misfit < SAME_MISFIT && distance(found.shift, [0.0; 2]) < noise;
        Some(Flow { shift: found.shift, belief, motion: motion * belief.max(UNMATCHED_MOTION), unchanged })
    }
}
