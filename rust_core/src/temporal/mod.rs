//! The temporal stage: steady proposals with ids, objects with a life, and what happens to those.

mod background;
mod camera;
pub mod change;
pub mod events;
mod objects;
mod patches;
pub mod proposals;
mod step;

use std::sync::Arc;

use crate::boxes::distinct::Detection;
use crate::boxes::selection::{Selection, Sieve};
use crate::error::{Result, require};
use crate::image::Rgb;
use crate::methods::Workspace;
use crate::runtime::simd::{Level, dispatch};
use background::Background;
use camera::Camera;
use events::{Watcher, Zone};
use objects::{Evidence, Objects, reported_score};
use patches::Pyramid;
use proposals::ProposalTracks;
use step::Step;

/// One frame's boxes. The arrays are parallel to those of `selection`.
pub struct Tracked {
    pub selection: Selection,
    pub ids: Vec<i64>,
    pub ages: Vec<f32>,
    /// In the input's pixels a second.
    pub velocities: Vec<[f32; 2]>,
}

impl Tracked {
    fn new(sieve: Arc<Sieve>) -> Self {
        Self { selection: Selection::new(sieve), ids: vec![], ages: vec![], velocities: vec![] }
    }

    fn restart(&mut self, input: [usize; 2], working: [usize; 2]) {
        self.selection.restart(input, working);
        self.ids.clear();
        self.ages.clear();
        self.velocities.clear();
    }

    /// Describes the box that `selection` has just taken. `velocity` is in working pixels a second.
    fn describe(&mut self, id: i64, age: f32, velocity: [f32; 2]) {
        self.ids.push(id);
        self.ages.push(age);
        self.velocities.push([0, 1].map(|axis| velocity[axis] * self.selection.scale()[axis]));
    }
}

pub struct Tracker {
    level: Level,
    /// The last frame's time, and its upright and working sizes.
    time: Option<f64>,
    input: [usize; 2],
    working: [usize; 2],
    /// When the picture last changed.
    changed_at: f64,
    /// The camera's motion in a second, lately.
    panning: Camera,
    before: Pyramid,
    after: Pyramid,
    /// Of the last picture that changed, as are the detections.
    half: Rgb,
    detections: Vec<Detection>,
    background: Background,
    proposal_tracks: ProposalTracks,
    object_tracks: Objects,
    pub proposals: Tracked,
    pub objects: Tracked,
    /// One for each of the objects.
    pub moving: Vec<bool>,
    pub watcher: Watcher,
}

impl Tracker {
    pub fn new(level: Level, sieve: Arc<Sieve>, zones: Vec<Zone>) -> Result<Self> {
        let (panning, before, after, half, detections, background, proposal_tracks, object_tracks, moving) =
            Default::default();
        Ok(Self {
            level,
            time: None,
            input: [1; 2],
            working: [1; 2],
            changed_at: 0.0,
            panning,
            before,
            after,
            half,
            detections,
            background,
            proposal_tracks,
            object_tracks,
            proposals: Tracked::new(sieve.clone()),
            objects: Tracked::new(sieve),
            moving,
            watcher: Watcher::new(zones)?,
        })
    }

    /// Forgets every box; the objects leave with the next frame. Ids go on counting.
    pub fn reset(&mut self) {
        self.time = None;
    }

    /// `time` is in seconds.
    pub fn check_time(&self, time: f64) -> Result<()> {
        let last = self.time.unwrap_or(f64::NEG_INFINITY);
        require(time.is_finite(), format_args!("time must be a finite number of seconds, not {time}"))?;
        require(
            time > last,
            format_args!("time must increase, but {time} follows {last}: call reset() to start again"),
        )
    }

    /// `frame` has its detections. `None` stands for a picture that has not changed.
    pub fn advance(&mut self, frame: Option<&mut Workspace>, time: f64) -> Result<()> {
        self.check_time(time)?;
        require(frame.is_some() || self.time.is_some(), "there is no frame to repeat")?;
        // A first frame has no step, and a brief one keeps its boxes from gaining standing.
        let seconds_since = |then: f64| (time - then).clamp(1e-4, 1e4) as f32;
        let seconds = seconds_since(self.time.unwrap_or(time));
        let camera = match &frame {
            Some(frame) => self.look_at(frame, seconds),
            None => Some(Camera::default()),
        };
        let size = self.working.map(|side| side as f32);
        let pyramids = frame.is_some().then_some([&self.before, &self.after]);
        let step = Step { pyramids, camera: camera.unwrap_or_default(), seconds, size };
        self.panning = step.camera.prolonged(1.0 / seconds);
        if camera.is_none() {
            self.proposal_tracks.forget();
            self.object_tracks.tracks.clear();
            self.background.restart(self.level, &self.half);
        } else if frame.is_some() {
            let movers =
                self.object_tracks.tracks.iter().filter(|track| track.is_shown() && track.travel.has_moved);
            let since_change = Step { seconds: seconds_since(self.changed_at), ..step };
            self.background.update(self.level, &self.half, &since_change, movers.map(|track| track.rect));
        }
        self.changed_at = if frame.is_some() { time } else { self.changed_at };
        self.time = Some(time);

        self.objects.restart(self.input, self.working);
        let (wanted, foreground) = (&self.objects.selection, self.background.foreground());
        let (detections, image, brightness) = (&self.detections, &self.half, self.after.brightness());
        self.object_tracks.advance(
            self.level,
            &Evidence { detections, foreground, image, brightness, wanted },
            &step,
        );
        self.watcher.events.clear();
        self.watcher.watch(&mut self.object_tracks.tracks, wanted.scale(), wanted.frame(), seconds);

        self.proposals.restart(self.input, self.working);
        self.proposal_tracks.advance(
            self.level,
            frame,
            &self.object_tracks.tracks,
            foreground,
            &step,
            &mut self.proposals,
        );
        self.show_objects(size);
        Ok(())
    }

    /// Takes in a new picture. Returns how the camera moved, or `None` if the scene is a new one.
    fn look_at(&mut self, frame: &Workspace, seconds: f32) -> Option<Camera> {
        let input = frame.selection.frame().map(|side| side as usize);
        let continues = self.time.is_some() && input == self.input;
        (self.input, self.working) = (input, [frame.image.width(), frame.image.height()]);
        self.detections.clone_from(&frame.detections);
        self.half.halve(self.level, &frame.image);
        std::mem::swap(&mut self.before, &mut self.after);
        self.after.build(self.level, &frame.image);
        if !continues {
            return None;
        }
        self.before.expose_like(self.level, &self.after);
        let (size, expected) =
            (self.working.map(|side| side as f32), self.panning.prolonged(seconds.min(1.0)));
        dispatch!(self.level, simd => Camera::estimate(simd, &self.before, &self.after, size, expected))
    }

    fn show_objects(&mut self, size: [f32; 2]) {
        let tracks = &mut self.object_tracks.tracks;
        tracks.sort_by(|a, b| reported_score(b).total_cmp(&reported_score(a)));
        self.moving.clear();
        for track in tracks.iter().filter(|track| track.is_shown()) {
            if let Some(id) = track.id
                && self.objects.selection.offer_object(track.rect.within(size), reported_score(track))
            {
                self.objects.describe(id, track.age, track.velocity);
                self.moving.push(track.travel.is_moving());
            }
        }
    }
}
