//! The temporal stage, bound to one proposer.

use std::sync::Arc;

use super::proposer::{Analysis, Proposer};
use crate::boxes::Rect;
use crate::error::{Result, require};
use crate::image::shrink::Picture;
use crate::temporal;

/// One frame's boxes, best first, as parallel slices.
pub struct Tracked<'a> {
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

impl Proposer {
    /// Most of a tracked frame's work, for [`Tracker::advance`]. Several frames can be analysed at once.
    pub fn analyse(&self, picture: &Picture) -> Result<Analysis> {
        self.run(picture, Some(temporal::PLAIN_CANDIDATES))
    }
}

/// Steady boxes with ids for the frames of one video.
pub struct Tracker {
    proposer: Proposer,
    stage: temporal::Tracker,
}

impl Tracker {
    /// It takes the analyses of this proposer alone.
    pub fn new(proposer: &Proposer) -> Self {
        Self {
            stage: temporal::Tracker::new(proposer.0.level, proposer.0.filters.clone()),
            proposer: proposer.clone(),
        }
    }

    /// The next frame's boxes. `time` is in seconds, and must increase.
    pub fn advance(&mut self, frame: &mut Analysis, time: f64) -> Result<Tracked<'_>> {
        require(
            Arc::ptr_eq(&frame.proposer.0, &self.proposer.0),
            "the analysis was made with another Proposer",
        )?;
        let temporal::Tracked { selection, ids, ages, velocities } =
            self.stage.advance(frame.workspace_mut(), time)?;
        Ok(Tracked { rects: &selection.rects, scores: &selection.scores, ids, ages, velocities })
    }

    /// Forgets every box. Time may begin again, and ids go on counting.
    pub fn reset(&mut self) {
        self.stage.reset();
    }
}
