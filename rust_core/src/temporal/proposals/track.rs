//! One proposal over time: where it goes, and the evidence that it is an object.

use fearless_simd::Simd;

use crate::boxes::{Candidate, Rect};
use crate::temporal::background::Foreground;
use crate::temporal::objects::Object;
use crate::temporal::step::{Step, boosted, mix, mix_both};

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
const MOTION_BOOST: f32 = 16.0;
/// From this share of the picture to twice it, that fades to nothing: so large a box is most often scenery going by.
const LARGE: f32 = 0.12;
/// Before a fixed camera, the share of the judgement of motion that goes to the foreground.
const FOREGROUND_SAY: f32 = 0.5;
/// Background that sweeps by at this share of its box's side a frame has its odds halved: it is blurred, and soon gone.
const FLEETING: f32 = 0.25;
/// A box whose support falls below this share of its evidence is probably hidden, and trusts the picture less.
const HIDDEN_BELOW: f32 = 0.6;
/// The least evidence for an object that has moved, which the method may not see at all.
const MOVER_EVIDENCE: f32 = 0.3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Track {
    /// Given when the box is first shown.
    pub id: Option<i64>,
    /// The id of the object whose box this is.
    pub object: Option<i64>,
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
    /// Whether its pixels are those of the last frame.
    unchanged: bool,
}

impl Track {
    pub fn new(Candidate { rect, score }: Candidate) -> Self {
        Self { rect, evidence: score, trust: 1.0, ..Self::default() }
    }

    pub fn score(&self, Step { size, seconds, .. }: &Step) -> f32 {
        let share = if self.object.is_some() { 0.0 } else { self.rect.area() / (size[0] * size[1]) };
        let smallness = (2.0 - share / LARGE).clamp(0.0, 1.0);
        let [across, down] =
            [0, 1].map(|axis| self.velocity[axis] * seconds.min(0.05) / self.rect.size()[axis]);
        let sweep = if self.object.is_some() {
            0.0
        } else {
            (across.abs() + down.abs()) / FLEETING * (1.0 - self.motion)
        };
        boosted(self.evidence, (1.0 + MOTION_BOOST * self.motion * smallness) / (1.0 + sweep * sweep))
    }

    /// Moves the box with the picture or, while it is lost or hidden, with its last velocity.
    #[inline(always)]
    pub fn carry<S: Simd>(&mut self, simd: S, step: &Step, foreground: Option<&Foreground>) {
        let (centre, seconds) = (self.rect.centre(), step.seconds);
        let background = step.camera.shift_at(centre);
        let expected = [0, 1].map(|axis| background[axis] + self.drift[axis] * seconds.min(1.0));
        let flow = if self.lost > 0.0 { None } else { step.flow(simd, self.rect, expected) };
        let (mut shift, mut moving) = (expected, 0.0);
        self.unchanged = flow.is_some_and(|flow| flow.unchanged);
        if let Some(flow) = flow {
            shift = if flow.unchanged {
                [0.0; 2]
            } else {
                mix_both(expected, flow.shift, self.trust * flow.belief)
            };
            let drift = [0, 1].map(|axis| (shift[axis] - background[axis]) / seconds);
            self.drift = mix_both(self.drift, drift, step.gain_at(self.age, DRIFT_TIME));
            moving = flow.motion;
        }
        if let Some(foreground) = foreground {
            moving = mix(moving, foreground.filling(self.rect), FOREGROUND_SAY);
        }
        let time = if moving > self.motion { MOTION_RISE_TIME } else { MOTION_FADE_TIME };
        self.motion = mix(self.motion, moving, step.gain(time));
        self.velocity = mix_both(
            self.velocity,
            shift.map(|shift| shift / seconds),
            step.gain_at(self.age, VELOCITY_TIME),
        );
        let size = self.rect.size().map(|side| if self.unchanged { side } else { side * step.camera.zoom() });
        self.rect = Rect::around([centre[0] + shift[0], centre[1] + shift[1]], size);
        self.age += seconds;
    }

    /// A step in which nothing is looked at again.
    pub fn rest(&mut self, step: &Step) {
        self.velocity = [0.0; 2];
        self.age += step.seconds;
    }

    /// Takes in what this frame's boxes say of the place where it was carried to.
    pub fn observe(&mut self, seen: Candidate, step: &Step) {
        self.trust = (seen.score / (HIDDEN_BELOW * self.evidence + 1e-6)).min(1.0);
        // On the same pixels the votes would only draw neighbouring boxes together, and end one of them.
        if !self.unchanged {
            let gain = |seconds| step.gain_at(self.age, seconds) * self.trust;
            let centre = mix_both(self.rect.centre(), seen.rect.centre(), gain(PLACE_TIME));
            self.rect = Rect::around(centre, mix_both(self.rect.size(), seen.rect.size(), gain(SIZE_TIME)));
        }
        self.evidence = mix(self.evidence, seen.score, step.gain_at(self.age, EVIDENCE_TIME));
    }

    /// Takes the place of its object.
    pub fn follow(&mut self, object: &Object, size: [f32; 2]) {
        (self.object, self.rect, self.velocity) = (object.id, object.rect.within(size), object.velocity);
        if object.travel.is_moving() {
            (self.motion, self.evidence) = (1.0, self.evidence.max(MOVER_EVIDENCE));
        }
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
