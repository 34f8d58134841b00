//! One box over time: where it goes, and the evidence that it is an object.

use fearless_simd::Simd;

use super::camera::Camera;
use super::patches::{Pyramid, follow};
use crate::boxes::{Candidate, Rect};

// Time constants, in seconds.
const PLACE_TIME: f32 = 0.1;
const SIZE_TIME: f32 = 0.15;
const EVIDENCE_TIME: f32 = 0.3;
const DRIFT_TIME: f32 = 0.15;
const VELOCITY_TIME: f32 = 0.1;
const MOTION_RISE_TIME: f32 = 0.2;
/// Long, so that an object which stops keeps its rank for a while.
const MOTION_FADE_TIME: f32 = 3.0;
const STANDING_TIME: f32 = 2.0;

/// Clear motion multiplies the odds of an object by one more than this.
const MOTION_BOOST: f32 = 8.0;
/// In picture lengths a second.
const CLEAR_SPEED: f32 = 0.1;
/// The error of a match, in pixels of the level that was searched.
const MATCH_NOISE: f32 = 0.15;
/// A box whose support falls below this share of its evidence is probably hidden, and trusts the picture less.
const HIDDEN_BELOW: f32 = 0.6;

/// From one frame to the next.
pub struct Step<'a> {
    pub before: &'a Pyramid,
    pub after: &'a Pyramid,
    pub camera: Camera,
    pub seconds: f32,
    pub size: [f32; 2],
}

impl Step<'_> {
    /// The share of the way that a quantity with this time constant moves in the step.
    fn gain(&self, seconds: f32) -> f32 {
        1.0 - (-self.seconds / seconds).exp()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Track {
    /// Given when the box is first shown.
    pub id: Option<i64>,
    pub rect: Rect,
    /// Seconds since it began.
    pub age: f32,
    /// Working pixels a second, across the frame.
    pub velocity: [f32; 2],
    /// The same against the background.
    drift: [f32; 2],
    evidence: f32,
    /// From 0 to 1: how clearly it has been moving against its surroundings.
    motion: f32,
    /// Its score summed over time. Of two tracks on one object, the one with more keeps its id.
    pub standing: f32,
    /// Seconds since it was last selected, or zero.
    pub lost: f32,
    /// How well the last frame's boxes bore it out, from 0 to 1.
    trust: f32,
}

fn mix(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

impl Track {
    pub fn new(Candidate { rect, score }: Candidate) -> Self {
        Self { rect, evidence: score, trust: 1.0, ..Self::default() }
    }

    /// The share of the track's life that a step makes up, so that a young track's estimates are plain means.
    /// A life counts as 20 ms at least: frames that arrive in a burst would otherwise imply absurd speeds.
    fn novelty(&self, seconds: f32) -> f32 {
        seconds / (self.age + seconds).max(0.02)
    }

    pub fn score(&self) -> f32 {
        let odds = self.evidence * (1.0 + MOTION_BOOST * self.motion);
        odds / (odds + 1.0 - self.evidence)
    }

    /// Moves the box with the picture or, while it is lost or hidden, with its last velocity.
    #[inline(always)]
    pub fn carry<S: Simd>(&mut self, simd: S, step: &Step) {
        let (centre, seconds) = (self.rect.centre(), step.seconds);
        let background = step.camera.shift_at(centre);
        let expected = [0, 1].map(|axis| background[axis] + self.drift[axis] * seconds.min(1.0));
        let found =
            if self.lost > 0.0 { None } else { follow(simd, step.before, step.after, self.rect, expected) };
        let (mut shift, mut speed) = (expected, 0.0);
        if let Some(found) = found {
            // In full while the misfit is under half the contrast; not at all once it exceeds it by a third.
            let belief = self.trust * (1.6 - 1.2 * found.misfit / (found.contrast + 2.0)).clamp(0.0, 1.0);
            shift = [0, 1].map(|axis| mix(expected[axis], found.shift[axis], belief));
            let gain = step.gain(DRIFT_TIME).max(self.novelty(seconds));
            for axis in 0..2 {
                self.drift[axis] = mix(self.drift[axis], (shift[axis] - background[axis]) / seconds, gain);
            }
            speed = self.drift[0].hypot(self.drift[1]) - MATCH_NOISE * found.grain / seconds;
            // Near scenery also moves against a far background, but not against what is beside it.
            let Rect { x1, y1, x2, y2 } = self.rect;
            for aside in [x1 - x2, x2 - x1] {
                let beside = Rect::new(x1 + aside, y1, x2 + aside, y2);
                if speed > 0.0
                    && let Some(beside) = follow(simd, step.before, step.after, beside, background)
                {
                    speed =
                        speed.min((shift[0] - beside.shift[0]).hypot(shift[1] - beside.shift[1]) / seconds);
                }
            }
        }
        let moving = (speed / (CLEAR_SPEED * step.size[0].max(step.size[1]))).clamp(0.0, 1.0);
        self.motion = mix(
            self.motion,
            moving,
            step.gain(if moving > self.motion { MOTION_RISE_TIME } else { MOTION_FADE_TIME }),
        );
        let gain = step.gain(VELOCITY_TIME).max(self.novelty(seconds));
        self.velocity = [0, 1].map(|axis| mix(self.velocity[axis], shift[axis] / seconds, gain));
        let half = [self.rect.width(), self.rect.height()].map(|side| 0.5 * side * step.camera.zoom());
        let [x, y] = [centre[0] + shift[0], centre[1] + shift[1]];
        self.rect = Rect::new(x - half[0], y - half[1], x + half[0], y + half[1]);
        self.age += seconds;
    }

    /// Takes in what this frame's boxes say of the place where it was carried to.
    pub fn observe(&mut self, seen: Candidate, step: &Step) {
        self.trust = (seen.score / (HIDDEN_BELOW * self.evidence + 1e-6)).min(1.0);
        let young = self.novelty(step.seconds);
        let (gain, growth) =
            (step.gain(PLACE_TIME).max(young) * self.trust, step.gain(SIZE_TIME).max(young) * self.trust);
        let (from, to) = (self.rect.centre(), seen.rect.centre());
        let [x, y] = [0, 1].map(|axis| mix(from[axis], to[axis], gain));
        let across = 0.5 * mix(self.rect.width(), seen.rect.width(), growth);
        let down = 0.5 * mix(self.rect.height(), seen.rect.height(), growth);
        self.rect = Rect::new(x - across, y - down, x + across, y + down);
        self.evidence = mix(self.evidence, seen.score, step.gain(EVIDENCE_TIME).max(young));
    }

    pub fn selected(self, score: f32, seconds: f32) -> Self {
        Self {
            lost: 0.0,
            standing: self.standing * (-seconds / STANDING_TIME).exp() + score * score * seconds,
            ..self
        }
    }

    /// Takes over another track's identity.
    pub fn succeed(&mut self, other: &Track) {
        (self.id, self.age, self.standing) = (other.id, other.age, other.standing);
        self.motion = self.motion.max(other.motion);
    }
}
