//! The user's filters and `top_k`, applied to a method's boxes as it offers them.

use std::sync::Arc;

use crate::boxes::ignored::{Ignored, Region};
use crate::boxes::{Candidate, Rect};
use crate::error::{Result, require};

pub const MAX_TOP_K: usize = 100_000;

/// Sizes and regions are in the pixels of the upright input.
#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
pub struct Filters {
    /// The most boxes.
    pub top_k: usize,
    /// From 0 to 1.
    pub min_score: f32,
    /// Of the shorter side.
    pub min_size: f32,
    /// Of the longer side.
    pub max_size: Option<f32>,
    /// Of width over height.
    pub min_aspect: Option<f32>,
    /// Likewise.
    pub max_aspect: Option<f32>,
    /// IoU with any better box that is kept.
    pub max_overlap: Option<f32>,
    /// A box is dropped if over half of it lies in these.
    pub ignore: Vec<Region>,
}

impl Default for Filters {
    fn default() -> Self {
        let (max_size, min_aspect, max_aspect, max_overlap) = (None, None, None, None);
        Self {
            top_k: 100,
            min_score: 0.0,
            min_size: 0.0,
            max_size,
            min_aspect,
            max_aspect,
            max_overlap,
            ignore: vec![],
        }
    }
}

impl Filters {
    /// From a JSON object of some of the fields.
    pub fn from_json(json: &str) -> Result<Self> {
        crate::runtime::options::parse(json)
    }

    fn validate(&self) -> Result<()> {
        let (unit, top_k) = (0.0..=1.0, self.top_k);
        let (min_aspect, max_aspect) = (self.min_aspect.unwrap_or(0.0), self.max_aspect.unwrap_or(f32::MAX));
        require(
            (1..=MAX_TOP_K).contains(&top_k),
            format_args!("top_k must be 1 to {MAX_TOP_K}, not {top_k}"),
        )?;
        require(unit.contains(&self.min_score), "min_score must be 0 to 1")?;
        require(unit.contains(&self.max_overlap.unwrap_or(1.0)), "max_overlap must be 0 to 1")?;
        require(self.min_size >= 0.0, "min_size must not be negative")?;
        require(self.max_size.unwrap_or(f32::MAX) >= self.min_size, "max_size must be at least min_size")?;
        require(min_aspect >= 0.0, "min_aspect must not be negative")?;
        require(max_aspect >= min_aspect, "max_aspect must be at least min_aspect")
    }
}

/// Filters that have been checked, and made ready to apply.
pub struct Sieve {
    pub filters: Filters,
    ignored: Option<Ignored>,
    /// Whether a box can be refused for its place or shape.
    selective: bool,
}

impl Sieve {
    pub fn new(filters: Filters) -> Result<Self> {
        filters.validate()?;
        let ignored = Ignored::new(&filters.ignore)?;
        let limits = [filters.max_size, filters.min_aspect, filters.max_aspect, filters.max_overlap];
        let selective = filters.min_size > 0.0 || limits.iter().any(Option::is_some) || ignored.is_some();
        Ok(Self { filters, ignored, selective })
    }

    fn admits(&self, rect: Rect) -> bool {
        let ([width, height], filters) = (rect.size(), &self.filters);
        width.min(height) >= filters.min_size
            && filters.max_size.is_none_or(|most| width.max(height) <= most)
            && filters.min_aspect.is_none_or(|least| width / height >= least)
            && filters.max_aspect.is_none_or(|most| width / height <= most)
            && self.ignored.as_ref().is_none_or(|ignored| 2.0 * ignored.area_in(rect) <= rect.area())
    }
}

/// One frame's result, as it is collected.
pub struct Selection {
    sieve: Arc<Sieve>,
    top_k: usize,
    min_score: f32,
    scale: [f32; 2],
    frame: [f32; 2],
    /// In the input's pixels.
    pub rects: Vec<Rect>,
    pub scores: Vec<f32>,
}

impl Selection {
    pub fn new(sieve: Arc<Sieve>) -> Self {
        Self {
            sieve,
            top_k: 0,
            min_score: 0.0,
            scale: [1.0; 2],
            frame: [0.0; 2],
            rects: vec![],
            scores: vec![],
        }
    }

    /// Begins a frame of size `frame` whose boxes will be offered in a picture of size `working`.
    pub fn restart(&mut self, frame: [usize; 2], working: [usize; 2]) {
        self.frame = frame.map(|side| side as f32);
        self.scale = [0, 1].map(|axis| frame[axis] as f32 / working[axis] as f32);
        self.rects.clear();
        self.scores.clear();
        (self.top_k, self.min_score) = (self.filters().top_k, self.filters().min_score);
    }

    /// Takes this many boxes from this frame, whatever `top_k` and `min_score` are.
    pub(crate) fn want(&mut self, count: usize) {
        (self.top_k, self.min_score) = (count, 0.0);
    }

    /// Drops what only `want` let in.
    pub fn trim(&mut self) {
        let Filters { top_k, min_score, .. } = *self.filters();
        let count = self.scores.partition_point(|&score| score >= min_score).min(top_k);
        self.rects.truncate(count);
        self.scores.truncate(count);
    }

    /// The boxes taken so far.
    pub fn in_working_pixels(&self) -> impl Iterator<Item = Candidate> {
        let to_working = self.scale.map(f32::recip);
        self.rects
            .iter()
            .zip(&self.scores)
            .map(move |(rect, &score)| Candidate { rect: rect.scaled(to_working), score })
    }

    pub fn filters(&self) -> &Filters {
        &self.sieve.filters
    }

    /// The upright input's size.
    pub fn frame(&self) -> [f32; 2] {
        self.frame
    }

    pub fn top_k(&self) -> usize {
        self.top_k
    }

    /// The most offers that can be needed, so that a method sorts no more than these.
    pub fn budget(&self) -> usize {
        if self.sieve.selective { usize::MAX } else { self.top_k }
    }

    /// Input pixels per working pixel, across and down.
    pub fn scale(&self) -> [f32; 2] {
        self.scale
    }

    /// Whether a box, in working pixels, passes the filters on place and shape.
    #[inline]
    pub fn admits(&self, rect: Rect) -> bool {
        !self.sieve.selective || self.sieve.admits(rect.scaled(self.scale).clipped(self.frame))
    }

    /// Like `offer`, for objects, which `top_k` does not limit. Returns whether the box was taken.
    pub fn offer_object(&mut self, rect: Rect, score: f32) -> bool {
        let count = self.rects.len();
        self.top_k = usize::MAX;
        self.offer(rect, score);
        self.rects.len() > count
    }

    /// Takes the next best box, in working pixels, with a score from 0 to 1 that is no higher than the
    /// last. The box is clipped to the frame. Returns whether more are wanted.
    #[inline]
    pub fn offer(&mut self, rect: Rect, score: f32) -> bool {
        if score < self.min_score || self.rects.len() == self.top_k {
            return false;
        }
        let rect = rect.scaled(self.scale).clipped(self.frame);
        let apart = |most| self.rects.iter().all(|kept| kept.iou(rect) <= most);
        let wanted =
            !self.sieve.selective || self.sieve.admits(rect) && self.filters().max_overlap.is_none_or(apart);
        if wanted && rect.x1 < rect.x2 && rect.y1 < rect.y2 {
            self.rects.push(rect);
            // Scores descend, despite rounding, and where untracked boxes follow tracked ones.
            self.scores.push(self.scores.last().map_or(score, |&last| score.min(last)));
        }
        self.rects.len() < self.top_k
    }
}
