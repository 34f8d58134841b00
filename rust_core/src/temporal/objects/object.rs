//! One object's track: where it should be now, how well a sighting fits it, and when it begins and ends.

use fearless_simd::Simd;

use super::appearance::Appearance;
use super::travel::Travel;
use crate::boxes::Rect;
use crate::boxes::distinct::INSIDE;
use crate::temporal::step::{Step, distance, mix, mix_both};

// Time constants, in seconds.
const PLACE_TIME: f32 = 0.09;
const SIZE_TIME: f32 = 0.15;
const COURSE_TIME: f32 = 0.4;
const VELOCITY_TIME: f32 = 0.1;
const SCORE_TIME: f32 = 0.4;
const APPEARANCE_TIME: f32 = 0.7;
const PARTIAL_TIME: f32 = 0.5;
const MOTION_TIME: f32 = 0.3;
/// Among others, a track takes in its sightings and the flow this many times more slowly.
const CROWDED_SLOWNESS: f32 = 3.0;

/// The expected error of a sighting's centre, in sides of the box, and what a second unseen adds to it.
const PLACE_ERROR: f32 = 0.2;
const COASTING_ERROR: f32 = 0.5;
/// What it adds if the object has never moved.
const STANDING_ERROR: f32 = 0.1;
/// What a second adds while its course is unknown.
const UNKNOWN_SPEED: f32 = 2.0;
/// The expected errors of the logarithm of a side, and of the appearance.
const SIZE_ERROR: f32 = 0.2;
const APPEARANCE_ERROR: f32 = 0.15;
/// The cost of a sighting of no score, against one that is certain.
const DOUBT_COST: f32 = 2.5;
/// And of a part or a group, and of a track that is not confirmed.
const PART_COST: f32 = 1.0;
const TENTATIVE_COST: f32 = 1.5;

/// A track is confirmed after this many sightings over this many seconds, or after the last many seconds.
const CONFIRMING_SIGHTINGS: u32 = 3;
const CONFIRMING_TIME: f32 = 0.06;
const LONGEST_CONFIRMATION: f32 = 0.28;
/// The score that confirms what has not moved. It is more than a picture needs: a video gives many chances.
const CONFIDENT_IF_STILL: f32 = 0.5;
/// A track that has become a part or a group of others for more of the time than this takes no more such boxes.
const MOST_PARTIAL: f32 = 0.85;
/// An object gives way to a better track around it, if it is a part for this much more of the time.
const MORE_PARTIAL: f32 = 0.2;
/// Seconds unseen after which a track ends: if it is tentative, on its way out, in the open, or behind another.
const TENTATIVE_PATIENCE: f32 = 0.12;
const LEAVING_PATIENCE: f32 = 0.4;
const PATIENCE: f32 = 2.4;
const HIDDEN_PATIENCE: f32 = 6.0;
/// After this many seconds sighted as one, things are taken for one.
const LONGEST_MERGER: f32 = 1.5;
/// Seconds for which an unseen object is still given where it should be: in the open, and behind another.
pub const SHOWN_UNSEEN: f32 = 0.2;
const SHOWN_HIDDEN: f32 = 1.0;
/// From this share of foreground in its box, or this much flow against its surroundings, the pixels show motion.
const STIRRED_SHARE: f32 = 0.25;
const STIRRED_MOTION: f32 = 0.06;

/// A box with less than this share of the area that it had may be going behind something.
const SHRUNK: f32 = 0.93;

/// A box that may be an object's, in this frame.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub rect: Rect,
    pub score: f32,
    pub appearance: Appearance,
    /// Whether it is neither a part nor a group of better ones.
    pub whole: bool,
    /// Whether it may begin a track.
    pub begins: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Object {
    /// Given when it is confirmed.
    pub id: Option<i64>,
    /// In working pixels.
    pub rect: Rect,
    /// Where it was first sighted.
    pub origin: Rect,
    pub score: f32,
    /// Seconds since it was first sighted, and last.
    pub age: f32,
    pub unseen: f32,
    /// Working pixels a second, across the frame.
    pub velocity: [f32; 2],
    pub travel: Travel,
    /// The most of its box that is in another's.
    pub covered: f32,
    pub appearance: Appearance,
    /// Its velocity against the background, over a longer time.
    course: [f32; 2],
    motion: f32,
    /// The share of its recent sightings that were parts or groups.
    partial: f32,
    /// Seconds for which it has been sighted only together with others.
    merged: f32,
    /// Its box and course when it last was not shrinking, carried on: where it is if it went behind something.
    unhidden: (Rect, [f32; 2]),
    /// Its centre before this step.
    previous: [f32; 2],
    sightings: u32,
}

impl Object {
    pub fn new(Sighting { rect, score, appearance, .. }: Sighting) -> Self {
        Self {
            rect,
            origin: rect,
            unhidden: (rect, [0.0; 2]),
            score,
            appearance,
            travel: Travel::new(rect),
            sightings: 1,
            ..Self::default()
        }
    }

    /// Moves the box to where it should be now: with the picture if it is in plain view, else on its course.
    #[inline(always)]
    pub fn carry<S: Simd>(&mut self, simd: S, step: &Step) {
        let (carried, seconds) = (step.camera.carried(self.rect), step.seconds.min(1.0));
        self.previous = self.rect.centre();
        let coasting = if self.unseen > 0.0 && !self.travel.has_moved { 0.0 } else { seconds };
        let mut shift =
            [0, 1].map(|axis| carried.centre()[axis] - self.previous[axis] + self.course[axis] * coasting);
        // The flow over something that has always stood still is that of whatever passes in front.
        let is_passed = self.covered > 0.0 && self.id.is_some() && !self.travel.has_moved;
        let flow =
            if self.unseen > SHOWN_UNSEEN || is_passed { None } else { step.flow(simd, self.rect, shift) };
        if let Some(flow) = flow {
            shift = mix_both(shift, flow.shift, flow.belief / self.slowness());
            self.motion = mix(self.motion, flow.motion, step.gain_at(self.age, MOTION_TIME));
        }
        self.rect = Rect::around([0, 1].map(|axis| self.previous[axis] + shift[axis]), carried.size());
        self.travel.carry(step);
        let (whole, course) = (step.camera.carried(self.unhidden.0), self.unhidden.1);
        self.unhidden.0 =
            Rect::around([0, 1].map(|axis| whole.centre()[axis] + course[axis] * seconds), whole.size());
        self.unseen += step.seconds;
    }

    fn slowness(&self) -> f32 {
        mix(1.0, CROWDED_SLOWNESS, (3.0 * self.covered).min(1.0))
    }

    /// About the negative logarithm of the chance that this is its sighting. `None` if that is over `most`.
    pub fn cost(&self, sighting: &Sighting, size: [f32; 2], most: f32) -> Option<f32> {
        let (own, seen) = (self.rect.within(size), sighting.rect);
        let known_speed = if self.travel.has_moved { COASTING_ERROR } else { STANDING_ERROR };
        let speed = if self.sightings < CONFIRMING_SIGHTINGS { UNKNOWN_SPEED } else { known_speed };
        let error = PLACE_ERROR + speed * self.unseen.min(PATIENCE);
        let offsets = [0, 1].map(|axis| {
            let side = 0.5 * (own.size()[axis] + own.area().sqrt()) + 2.0;
            (seen.centre()[axis] - own.centre()[axis]) / (side * error)
        });
        // Linear in the tails, since a box that is partly hidden is far off more often than a Gaussian allows.
        let surprise = |errors: f32| (1.0 + errors * errors).sqrt() - 1.0;
        let place = 2.0 * surprise(distance(offsets, [0.0; 2]));
        if place > most || !sighting.whole && self.partial > MOST_PARTIAL {
            return None;
        }
        let size_error = SIZE_ERROR * (1.0 + self.unseen.min(1.0));
        let growths = [0, 1].map(|axis| (seen.size()[axis] / own.size()[axis]).ln() / size_error);
        let cost = place
            + (error / PLACE_ERROR).ln()
            + surprise(distance(growths, [0.0; 2]))
            + surprise(self.appearance.distance(&sighting.appearance) / APPEARANCE_ERROR)
            + DOUBT_COST * (1.0 - sighting.score)
            + if sighting.whole { 0.0 } else { PART_COST }
            + if self.id.is_none() { TENTATIVE_COST } else { 0.0 };
        (cost <= most).then_some(cost)
    }

    /// The cost of a new track as its sequel. That may also be the first of it to come out from behind something.
    pub fn sequel_cost(&self, sighting: &Sighting, size: [f32; 2], most: f32) -> Option<f32> {
        let (whole, seen) = (self.unhidden.0, sighting.rect.size());
        let part = [0, 1].map(|axis| whole.size()[axis].min(seen[axis]));
        let hidden =
            Object { rect: Rect::around(nearest_within(whole, sighting.rect.centre(), part), part), ..*self };
        let emerging =
            (self.travel.has_moved && whole.share_in(whole.clipped(size)) > 0.7).then_some(&hidden);
        [Some(self), emerging]
            .into_iter()
            .filter_map(|each| each?.cost(sighting, size, most))
            .reduce(f32::min)
    }

    /// `foreground` is the share of that in the sighting's box, if the camera is fixed.
    pub fn observe(&mut self, sighting: &Sighting, foreground: Option<f32>, step: &Step) {
        let (slowness, own) = (self.slowness(), self.rect.within(step.size));
        let gap = Step { seconds: self.unseen, ..*step };
        let gain = |seconds: f32| gap.gain_at(self.age + step.seconds, seconds * slowness);
        let trust = if self.id.is_some() { (sighting.score / self.score).min(1.0) } else { 1.0 };
        let centre = mix_both(own.centre(), sighting.rect.centre(), trust * gain(PLACE_TIME));
        let carried = self.rect.centre();
        self.rect = Rect::around(centre, mix_both(own.size(), sighting.rect.size(), trust * gain(SIZE_TIME)));

        let background = step.camera.shift_at(self.previous);
        let course = [0, 1].map(|axis| {
            let expected = (carried[axis] - self.previous[axis] - background[axis]) / step.seconds;
            expected + (centre[axis] - carried[axis]) / gap.seconds
        });
        self.course = mix_both(self.course, course, gap.gain_at(self.age, COURSE_TIME * slowness));
        let (whole, was_heading) = self.unhidden;
        let shrinks = sighting.rect.area() < SHRUNK * whole.area() && sighting.rect.share_in(whole) > 0.5;
        self.unhidden = if shrinks { (whole, was_heading) } else { (self.rect, self.course) };
        self.appearance.learn(
            &sighting.appearance,
            trust * step.gain_at(self.age + step.seconds, APPEARANCE_TIME * slowness),
        );
        self.score = mix(self.score, sighting.score, step.gain_at(self.age + step.seconds, SCORE_TIME));
        self.partial = mix(self.partial, f32::from(!sighting.whole), step.gain(PARTIAL_TIME));
        let stirred = foreground.map_or(self.motion > STIRRED_MOTION, |share| share > STIRRED_SHARE);
        self.travel.observe(self.rect, step.size, stirred);
        (self.sightings, self.merged) = (self.sightings.saturating_add(1), 0.0);
        self.unseen = 0.0;
    }

    pub fn may_merge(&self) -> bool {
        self.is_shown() && self.unseen > 0.0 && self.travel.has_moved && self.merged < LONGEST_MERGER
    }

    /// It is somewhere in `group`, which says nothing of its size or its looks.
    pub fn merge_into(&mut self, group: Rect, step: &Step) {
        self.rect =
            Rect::around(nearest_within(group, self.rect.centre(), self.rect.size()), self.rect.size());
        self.travel.observe(self.rect, step.size, true);
        (self.merged, self.unseen) = (self.merged + step.seconds, 0.0);
    }

    /// Ends the step, whether or not it was seen.
    pub fn grow_older(&mut self, step: &Step) {
        if self.sightings > 1 || self.unseen > 0.0 {
            let velocity = [0, 1].map(|axis| (self.rect.centre()[axis] - self.previous[axis]) / step.seconds);
            self.velocity = mix_both(self.velocity, velocity, step.gain_at(self.age, VELOCITY_TIME));
            self.age += step.seconds;
        }
    }

    /// Whether it has been seen for long enough, and is likely enough or moves.
    pub fn is_convincing(&self, step: &Step) -> bool {
        let steady = self.sightings >= CONFIRMING_SIGHTINGS && self.age >= CONFIRMING_TIME;
        let watched = steady || self.age + step.seconds >= LONGEST_CONFIRMATION;
        self.unseen == 0.0 && watched && (self.score >= CONFIDENT_IF_STILL || self.travel.has_moved)
    }

    /// Whether `object` has settled on a part of itself, and this track has found the whole.
    pub fn is_whole_of(&self, object: &Object) -> bool {
        object.rect.share_in(self.rect) > INSIDE
            && self.score > object.score
            && object.partial > self.partial + MORE_PARTIAL
    }

    pub fn is_shown(&self) -> bool {
        self.id.is_some() && self.unseen <= if self.covered > 0.3 { SHOWN_HIDDEN } else { SHOWN_UNSEEN }
    }

    pub fn is_over(&self, size: [f32; 2]) -> bool {
        let in_view = self.rect.clipped(size).area() / self.rect.area();
        let patience = match self.id {
            None => TENTATIVE_PATIENCE,
            Some(_) if in_view < 0.2 => 0.0,
            Some(_) if in_view < 0.7 => LEAVING_PATIENCE,
            Some(_) if self.covered > 0.5 && in_view == 1.0 && !self.travel.is_moving() => HIDDEN_PATIENCE,
            Some(_) => PATIENCE,
        };
        self.unseen > patience
    }

    /// Carries on the life of a track that was lost.
    pub fn succeed(&mut self, lost: &Object) {
        (self.id, self.age) = (lost.id, lost.age);
        self.travel.has_moved |= lost.travel.has_moved;
    }
}

/// The centre nearest to `wanted` at which a box of this size lies within `room`.
fn nearest_within(room: Rect, wanted: [f32; 2], size: [f32; 2]) -> [f32; 2] {
    [0, 1].map(|axis| {
        let slack = 0.5 * (room.size()[axis] - size[axis]).max(0.0);
        wanted[axis].clamp(room.centre()[axis] - slack, room.centre()[axis] + slack)
    })
}
