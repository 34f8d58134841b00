//! Steady proposals: boxes are carried from frame to frame, gather evidence, and keep their ids.

mod identity;
mod track;

use super::Tracked;
use super::background::Foreground;
use super::objects::Object;
use super::step::{Step, mix};
use crate::boxes::selection::Selection;
use crate::boxes::soft_nms::{IouRamp, SoftNms};
use crate::boxes::{Candidate, Rect};
use crate::methods::{Calibration, Workspace};
use crate::runtime::Context;
use crate::runtime::simd::{Level, dispatch};
use crate::runtime::threads::Threads;
use track::Track;

/// This many boxes are followed however few are asked for, so that a small `top_k` costs no steadiness.
const LEAST_TRACKS: usize = 100;
/// Matching takes the square of their number, so any further boxes are passed on as new in each frame.
const MOST_TRACKS: usize = 2000;
/// The boxes taken from a method that cannot score the carried ones.
pub const PLAIN_CANDIDATES: usize = 1000;
/// The best this many tracks are scored and adjusted on the new frame.
const RESCORED_TRACKS: usize = 48;
const VOTERS: IouRamp = IouRamp { from: 0.5, to: 0.95 };
const SUPPRESSED_FROM: f32 = 0.6;
const SUPPRESSED_AT: f32 = 0.95;
/// What one frame's evidence is worth against a track's, when a box would begin a track.
const NEWCOMER_HANDICAP: f32 = 0.15;
/// Between these steps in seconds, tracks lose that advantage and then some: they know little of the new frame.
const STALE: [f32; 2] = [0.15, 0.45];
const STALE_HANDICAP: f32 = 3.0;
/// A track ends when less of its box than this is in the picture.
const LEAST_IN_VIEW: f32 = 0.3;
/// Seconds after the picture's last change at which the boxes are left as they are.
const SETTLING_TIME: f32 = 0.3;

#[derive(Default)]
pub struct ProposalTracks {
    /// The selected ones, best first, and their scores after suppression.
    tracks: Vec<Track>,
    scores: Vec<f32>,
    lost: Vec<Track>,
    last_id: i64,
    /// The boxes of the last picture that changed, and those of them that are not followed.
    fresh: Vec<Candidate>,
    surplus: Vec<Candidate>,
    calibration: Option<Calibration>,
    /// Seconds until the tracks have made what they can of those.
    unsettled: f32,
    carried: Vec<Rect>,
    candidates: Vec<Candidate>,
    table: SoftNms,
    unselected: Vec<Option<Track>>,
}

impl ProposalTracks {
    pub fn forget(&mut self) {
        self.tracks.clear();
        self.lost.clear();
    }

    /// Without a `frame`, the picture has not changed.
    pub fn advance(
        &mut self,
        level: Level,
        frame: Option<&mut Workspace>,
        objects: &[Object],
        foreground: Option<&Foreground>,
        step: &Step,
        out: &mut Tracked,
    ) {
        let is_settled = frame.is_none() && self.unsettled <= 0.0;
        self.unsettled = match frame {
            Some(_) if self.tracks.is_empty() => 0.0,
            Some(_) => SETTLING_TIME,
            None => self.unsettled - step.seconds,
        };
        if is_settled {
            self.tracks.iter_mut().for_each(|track| track.rest(step));
        } else {
            self.carry(level, step, foreground);
            if let Some(frame) = frame {
                self.gather(level, frame);
            }
            self.table.fill(&self.fresh);
            dispatch!(level, simd => for track in &mut self.tracks {
                track.observe(self.table.vote(simd, track.rect, VOTERS), step);
            });
            identity::bind(&mut self.tracks, &mut self.lost, objects, step.size);
            self.select(level, step, &out.selection);
        }
        self.show(step.size, out);
    }

    fn carry(&mut self, level: Level, step: &Step, foreground: Option<&Foreground>) {
        for tracks in [&mut self.tracks, &mut self.lost] {
            dispatch!(level, simd => for track in tracks.iter_mut() {
                track.carry(simd, step, foreground);
            });
            tracks.retain(|track| track.rect.clipped(step.size).area() > LEAST_IN_VIEW * track.rect.area());
        }
        self.tracks.iter_mut().for_each(|track| track.rect = track.rect.within(step.size));
    }

    fn gather(&mut self, level: Level, frame: &mut Workspace) {
        let Self { tracks, carried, fresh, surplus, .. } = self;
        fresh.clear();
        surplus.clear();
        if let Some(rescorer) = frame.method.rescorer() {
            carried.clear();
            carried.extend(tracks.iter().take(RESCORED_TRACKS).map(|track| track.rect));
            rescorer.candidates(
                &Context { level, threads: &Threads::one(), clock: &mut frame.clock },
                carried,
                fresh,
            );
            self.calibration = Some(rescorer.calibration().clone());
        } else {
            fresh.extend(frame.selection.in_working_pixels().take(MOST_TRACKS));
            surplus.extend(frame.selection.in_working_pixels().skip(MOST_TRACKS));
        }
    }

    /// Picks among the tracks and the frame's own boxes, which must be clearly better to begin a track.
    fn select(&mut self, level: Level, step: &Step, wanted: &Selection) {
        let Self { tracks, scores, lost, unselected, candidates, fresh, .. } = self;
        let staleness = ((step.seconds - STALE[0]) / (STALE[1] - STALE[0])).clamp(0.0, 1.0);
        let handicap =
            if tracks.is_empty() { 1.0 } else { mix(NEWCOMER_HANDICAP, STALE_HANDICAP, staleness) };
        candidates.clear();
        candidates.extend(
            fresh
                .iter()
                .map(|&Candidate { rect, score }| Candidate { rect, score: score * handicap.min(1.0) }),
        );
        candidates.extend(tracks.iter().map(|track| {
            let score = track.score(step) / if track.object.is_some() { 1.0 } else { handicap.max(1.0) };
            Candidate { rect: track.rect.within(step.size), score }
        }));
        identity::favour_objects(tracks, candidates);
        for candidate in candidates.iter_mut().filter(|candidate| !wanted.admits(candidate.rect)) {
            candidate.score = 0.0;
        }
        unselected.clear();
        unselected.extend(tracks.drain(..).map(Some));
        scores.clear();
        // A box that `max_overlap` will drop must not take a track's place.
        let to = wanted.filters().max_overlap.map_or(SUPPRESSED_AT, |most| SUPPRESSED_AT.min(most + 1e-5));
        let decay = IouRamp { from: SUPPRESSED_FROM.min(to - 1e-5), to };
        self.table.fill(candidates).pick(level, decay, |index, score| {
            let known = index.checked_sub(fresh.len()).and_then(|place| unselected[place].take());
            tracks.push(known.unwrap_or(Track::new(candidates[index])).selected(score, step.seconds));
            scores.push(score);
            tracks.len() < wanted.top_k().clamp(LEAST_TRACKS, MOST_TRACKS)
        });
        lost.extend(unselected.iter().flatten());
        lost.iter_mut().for_each(|track| track.lost += step.seconds);
        identity::hand_over(tracks, lost, step.seconds);
    }

    fn show(&mut self, size: [f32; 2], out: &mut Tracked) {
        let mut next_id = || {
            self.last_id += 1;
            self.last_id
        };
        for (place, (track, &score)) in self.tracks.iter_mut().zip(&self.scores).enumerate() {
            let calibrated = |curve: &Calibration| curve.at_place(place, self.scores[0], score);
            let score = self.calibration.as_ref().map_or(score, calibrated);
            let more = out.selection.offer(track.rect.within(size), score);
            if out.selection.rects.len() > out.ids.len() {
                out.describe(*track.id.get_or_insert_with(&mut next_id), track.age, track.velocity);
            }
            if !more {
                return;
            }
        }
        for &Candidate { rect, score } in &self.surplus {
            if !out.selection.offer(rect, score) {
                break;
            }
        }
        while out.ids.len() < out.selection.rects.len() {
            out.describe(next_id(), 0.0, [0.0; 2]);
        }
    }
}
