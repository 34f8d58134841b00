//! The temporal stage: carries boxes from frame to frame, gathers evidence for them and gives them ids.

mod camera;
mod identity;
mod patches;
mod track;

use std::sync::Arc;

use crate::boxes::selection::{Filters, Selection};
use crate::boxes::soft_nms::{IouRamp, SoftNms};
use crate::boxes::{Candidate, Rect};
use crate::error::{Result, require};
use crate::methods::Workspace;
use crate::runtime::Context;
use crate::runtime::simd::{Level, dispatch};
use crate::runtime::threads::Threads;
use camera::Camera;
use patches::Pyramid;
use track::{Step, Track};

/// This many boxes are followed however few are asked for, so that a small `top_k` costs no steadiness.
const LEAST_TRACKS: usize = 100;
/// Matching takes the square of their number, so any further boxes are passed on as new in each frame.
const MOST_TRACKS: usize = 2000;
/// The boxes taken from a method that cannot score the carried ones.
pub const PLAIN_CANDIDATES: usize = 1000;
/// The best this many tracks are scored and adjusted on the new frame.
const RESCORED_TRACKS: usize = 48;
const VOTERS: IouRamp = IouRamp { from: 0.5, to: 0.95 };
const SUPPRESSION: IouRamp = IouRamp { from: 0.63, to: 0.95 };
/// What one frame's evidence is worth against a track's, when a box would begin a track.
const NEWCOMER_HANDICAP: f32 = 0.15;
/// A track ends when less of its box than this is in the picture.
const LEAST_IN_VIEW: f32 = 0.3;

/// One frame's result. The arrays are parallel to those of `selection`.
pub struct Tracked {
    pub selection: Selection,
    pub ids: Vec<i64>,
    pub ages: Vec<f32>,
    /// In the input's pixels a second.
    pub velocities: Vec<[f32; 2]>,
}

pub struct Tracker {
    level: Level,
    /// The last frame's time and upright size.
    last: Option<(f64, [f32; 2])>,
    /// The camera's motion in a second, lately.
    panning: Camera,
    before: Pyramid,
    after: Pyramid,
    /// The selected ones, best first, and their scores after suppression.
    tracks: Vec<Track>,
    scores: Vec<f32>,
    lost: Vec<Track>,
    next_id: i64,
    carried: Vec<Rect>,
    candidates: Vec<Candidate>,
    table: SoftNms,
    unselected: Vec<Option<Track>>,
    tracked: Tracked,
}

impl Tracker {
    pub fn new(level: Level, filters: Arc<Filters>) -> Self {
        let (before, after, tracks, scores, lost, carried, candidates, table, unselected) =
            Default::default();
        let tracked =
            Tracked { selection: Selection::new(filters), ids: vec![], ages: vec![], velocities: vec![] };
        Self {
            level,
            last: None,
            panning: Camera::default(),
            before,
            after,
            tracks,
            next_id: 0,
            carried,
            candidates,
            table,
            scores,
            lost,
            unselected,
            tracked,
        }
    }

    /// Forgets every box. Ids go on counting.
    pub fn reset(&mut self) {
        self.last = None;
    }

    /// `time` is in seconds.
    pub fn advance(&mut self, frame: &mut Workspace, time: f64) -> Result<&Tracked> {
        let last_time = self.last.map_or(f64::NEG_INFINITY, |(time, _)| time);
        require(time.is_finite(), format_args!("time must be a finite number of seconds, not {time}"))?;
        require(
            time > last_time,
            format_args!("time must increase, but {time} follows {last_time}: call reset() to start again"),
        )?;
        let (input, working) = (frame.selection.frame(), [frame.image.width(), frame.image.height()]);
        self.tracked.selection.restart(input.map(|side| side as usize), working);
        std::mem::swap(&mut self.before, &mut self.after);
        self.after.build(self.level, &frame.image);

        // A first frame has no step, and a brief one keeps its boxes from gaining standing.
        let step = self.last.map_or(0.0, |_| time - last_time);
        let (size, seconds) = (working.map(|side| side as f32), step.clamp(1e-4, 1e4) as f32);
        let expected = self.panning.prolonged(seconds.min(1.0));
        let camera = match self.last.replace((time, input)) {
            Some((_, last_input)) if last_input == input => {
                dispatch!(self.level, simd => Camera::estimate(simd, &self.before, &self.after, size, expected))
            }
            _ => None,
        };
        if camera.is_none() {
            self.tracks.clear();
            self.lost.clear();
        }
        let camera = camera.unwrap_or_default();
        self.panning = camera.prolonged(1.0 / seconds);
        self.follow(frame, camera, seconds, size);
        self.select(seconds, size);
        self.show(frame, size);
        Ok(&self.tracked)
    }

    /// Carries the tracks to the new frame, and lets its boxes vote on each.
    fn follow(&mut self, frame: &mut Workspace, camera: Camera, seconds: f32, size: [f32; 2]) {
        let Self { level, tracks, lost, carried, candidates, table, .. } = self;
        let step = Step { before: &self.before, after: &self.after, camera, seconds, size };
        for tracks in [&mut *tracks, lost] {
            dispatch!(*level, simd => for track in tracks.iter_mut() {
                track.carry(simd, &step);
            });
            tracks.retain(|track| track.rect.clipped(size).area() > LEAST_IN_VIEW * track.rect.area());
        }
        tracks.iter_mut().for_each(|track| track.rect = track.rect.within(size));
        carried.clear();
        carried.extend(tracks.iter().take(RESCORED_TRACKS).map(|track| track.rect));

        candidates.clear();
        if let Some(rescorer) = frame.method.rescorer() {
            rescorer.candidates(
                &Context { level: *level, threads: &Threads::one(), clock: &mut frame.clock },
                carried,
                candidates,
            );
        } else {
            let (Selection { rects, scores, .. }, to_working) =
                (&frame.selection, frame.selection.scale().map(f32::recip));
            candidates.extend(
                rects
                    .iter()
                    .zip(scores)
                    .take(MOST_TRACKS)
                    .map(|(rect, &score)| Candidate { rect: rect.scaled(to_working), score }),
            );
        }
        table.fill(candidates);
        dispatch!(*level, simd => for track in tracks.iter_mut() {
            track.observe(table.vote(simd, track.rect, VOTERS), &step);
        });
    }

    /// Picks among the tracks and the frame's own boxes, which must be clearly better to begin a track.
    fn select(&mut self, seconds: f32, size: [f32; 2]) {
        let Self { tracks, scores, lost, unselected, candidates, tracked: Tracked { selection, .. }, .. } =
            self;
        let (fresh, handicap) = (candidates.len(), if tracks.is_empty() { 1.0 } else { NEWCOMER_HANDICAP });
        candidates.iter_mut().for_each(|candidate| candidate.score *= handicap);
        candidates.extend(
            tracks.iter().map(|track| Candidate { rect: track.rect.within(size), score: track.score() }),
        );
        for candidate in candidates.iter_mut().filter(|candidate| !selection.admits(candidate.rect)) {
            candidate.score = 0.0;
        }
        unselected.clear();
        unselected.extend(tracks.drain(..).map(Some));
        scores.clear();
        self.table.fill(candidates).pick(self.level, SUPPRESSION, |index, score| {
            let known = index.checked_sub(fresh).and_then(|place| unselected[place].take());
            tracks.push(known.unwrap_or(Track::new(candidates[index])).selected(score, seconds));
            scores.push(score);
            tracks.len() < selection.top_k().clamp(LEAST_TRACKS, MOST_TRACKS)
        });
        lost.extend(unselected.iter().flatten());
        lost.iter_mut().for_each(|track| track.lost += seconds);
        identity::hand_over(tracks, lost, seconds);
    }

    fn show(&mut self, frame: &mut Workspace, size: [f32; 2]) {
        let (Tracked { selection, ids, ages, velocities }, rescorer) =
            (&mut self.tracked, frame.method.rescorer());
        ids.clear();
        ages.clear();
        velocities.clear();
        for (track, &score) in self.tracks.iter_mut().zip(&self.scores) {
            let more = selection.offer(
                track.rect.within(size),
                rescorer.as_ref().map_or(score, |rescorer| rescorer.calibrated(score)),
            );
            if selection.rects.len() > ids.len() {
                ids.push(*track.id.get_or_insert_with(|| {
                    self.next_id += 1;
                    self.next_id
                }));
                ages.push(track.age);
                velocities.push([0, 1].map(|axis| track.velocity[axis] * selection.scale()[axis]));
            }
            if !more {
                return;
            }
        }
        let (own, ceiling) = (&frame.selection, selection.scores.last().copied().unwrap_or(1.0));
        for (rect, score) in own.rects.iter().zip(&own.scores).skip(MOST_TRACKS) {
            if !selection.offer(rect.scaled(own.scale().map(f32::recip)), score.min(ceiling)) {
                break;
            }
        }
        let untracked = (selection.rects.len() - ids.len()) as i64;
        ids.extend(self.next_id + 1..=self.next_id + untracked);
        self.next_id += untracked;
        ages.resize(ids.len(), 0.0);
        velocities.resize(ids.len(), [0.0; 2]);
    }
}
