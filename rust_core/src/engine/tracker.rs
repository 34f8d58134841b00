//! The temporal stage, bound to one proposer.

use std::sync::Arc;

use super::proposer::{Analysis, Proposer};
use crate::boxes::Rect;
use crate::error::{Result, require};
use crate::image::shrink::Picture;
use crate::methods::Workspace;
use crate::temporal;
use crate::temporal::change::ChangeDetector;
use crate::temporal::events::{Event, Zone};
use crate::temporal::proposals::PLAIN_CANDIDATES;

/// Followed boxes, best first, as parallel slices.
pub struct Tracks<'a> {
    /// In the upright picture's pixels.
    pub rects: &'a [Rect],
    /// From 0 to 1.
    pub scores: &'a [f32],
    /// From 1; none is used for a second track.
    pub ids: &'a [i64],
    /// Seconds since each track began.
    pub ages: &'a [f32],
    /// In pixels a second.
    pub velocities: &'a [[f32; 2]],
}

/// One frame's result.
pub struct Tracked<'a> {
    /// The best guesses, up to `top_k`.
    pub proposals: Tracks<'a>,
    /// One box for each confirmed object. Their ids are counted apart from those of the proposals.
    pub objects: Tracks<'a>,
    /// For each object, whether it moves against the background.
    pub moving: &'a [bool],
    /// What has happened since the last frame.
    pub events: &'a [Event],
    /// For each zone, the objects that have entered it and not exited.
    pub counts: &'a [u32],
}

/// A picture at the working size, which a [`Screen`] has let through.
pub struct Shrunk(Analysis);

impl Shrunk {
    /// Most of a tracked frame's work, for [`Tracker::advance`]. Several frames can be analysed at once.
    pub fn analyse(mut self) -> Analysis {
        let Workspace { method, selection, .. } = self.0.workspace_mut();
        if method.rescorer().is_some() {
            // The tracks make their own selection.
            selection.want(0);
        }
        self.0.run(Some(PLAIN_CANDIDATES));
        self.0
    }
}

impl Proposer {
    /// [`Shrunk::analyse`], for a picture that no [`Screen`] has seen.
    pub fn analyse(&self, picture: &Picture) -> Result<Analysis> {
        Ok(Shrunk(self.shrink(picture)?).analyse())
    }
}

/// Spares the analysis of pictures that have not changed. It runs ahead of a [`Tracker`], and judges as that does.
pub struct Screen {
    proposer: Proposer,
    detector: ChangeDetector,
}

impl Screen {
    /// For the frames of one video.
    pub fn new(proposer: &Proposer) -> Self {
        Self { proposer: proposer.clone(), detector: ChangeDetector::default() }
    }

    /// `None` if the picture is the same as the last that was let through, but for noise.
    pub fn admit(&mut self, picture: &Picture, time: f64) -> Result<Option<Shrunk>> {
        let shrunk = self.proposer.shrink(picture)?;
        Ok(self.has_changed(&shrunk, time).then_some(Shrunk(shrunk)))
    }

    /// The next picture is let through.
    pub fn reset(&mut self) {
        self.detector.reset();
    }

    fn has_changed(&mut self, frame: &Analysis, time: f64) -> bool {
        let Workspace { image, selection, .. } = frame.workspace();
        self.detector.has_changed(self.proposer.0.level, image, selection.frame(), time)
    }
}

/// Steady boxes with ids, objects and events, for the frames of one video.
pub struct Tracker {
    screen: Screen,
    stage: temporal::Tracker,
}

impl Tracker {
    /// It takes the analyses of this proposer alone.
    pub fn new(proposer: &Proposer, zones: Vec<Zone>) -> Result<Self> {
        let stage = temporal::Tracker::new(proposer.0.level, proposer.0.sieve.clone(), zones)?;
        Ok(Self { screen: Screen::new(proposer), stage })
    }

    /// Takes the next frame. `time` is in seconds, and must increase.
    pub fn track(&mut self, picture: &Picture, time: f64) -> Result<Tracked<'_>> {
        self.stage.check_time(time)?;
        let mut frame = self.screen.admit(picture, time)?.map(Shrunk::analyse);
        self.stage.advance(frame.as_mut().map(Analysis::workspace_mut), time)?;
        Ok(self.result())
    }

    /// The same for a frame that is already analysed, or with `None` for one that a [`Screen`] held back.
    pub fn advance(&mut self, frame: Option<&mut Analysis>, time: f64) -> Result<Tracked<'_>> {
        let is_own =
            frame.as_ref().is_none_or(|frame| Arc::ptr_eq(&frame.proposer.0, &self.screen.proposer.0));
        require(is_own, "the analysis was made with another Proposer")?;
        self.stage.check_time(time)?;
        let frame = frame.filter(|frame| self.screen.has_changed(frame, time));
        self.stage.advance(frame.map(Analysis::workspace_mut), time)?;
        Ok(self.result())
    }

    /// Forgets every box, and its objects leave with the next frame. Time may begin again; ids go on counting.
    pub fn reset(&mut self) {
        self.screen.reset();
        self.stage.reset();
    }

    /// Like `reset`, for the video's end: the objects leave now, in these events.
    pub fn end(&mut self) -> &[Event] {
        self.reset();
        self.stage.watcher.events.clear();
        self.stage.watcher.end_all_but(&[]);
        &self.stage.watcher.events
    }

    fn result(&self) -> Tracked<'_> {
        let temporal::Tracker { proposals, objects, moving, watcher, .. } = &self.stage;
        let [proposals, objects] =
            [proposals, objects].map(|temporal::Tracked { selection, ids, ages, velocities }| Tracks {
                rects: &selection.rects,
                scores: &selection.scores,
                ids,
                ages,
                velocities,
            });
        Tracked { proposals, objects, moving, events: &watcher.events, counts: &watcher.counts }
    }
}
