//! Structured edge detection (Dollár and Zitnick): a random forest predicts, for each patch of an
//! image, how it divides into two sides, and the outlines of these predictions are averaged.

mod channels;
mod filters;
mod forest;
mod map;
mod mask;
#[cfg(test)]
mod tests;
pub mod training;
mod vote;

use std::sync::{Mutex, PoisonError};

use channels::Tile;
pub(crate) use filters::to_byte;
use forest::FULL_WEIGHT;
pub use forest::{Forest, KIND, MAX_TREES, Regressions, VERSION};
pub use map::EdgeMap;
use mask::SIDE;
use vote::Voter;

use crate::image::shrink::{Picture, Shrinker};
use crate::image::{Plane, Rgb};
use crate::runtime::simd::dispatch;
use crate::runtime::{Context, Pool};
use crate::{Error, Result};

/// Segmenting takes about 80 bytes a pixel.
const MAX_PIXELS: usize = 1 << 25;
const MAX_SIDE: usize = 1 << 14;

pub fn check_size([width, height]: [usize; 2]) -> Result<()> {
    if width.max(height) <= MAX_SIDE && (1..=MAX_PIXELS).contains(&(width * height)) {
        return Ok(());
    }
    Err(Error::Picture(format!(
        "the image is {width}x{height}; edges need 1 to {MAX_PIXELS} pixels, and no side over {MAX_SIDE}"
    )))
}

/// How much work the detector does.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Quality {
    /// One scale.
    Fast,
    /// Three scales.
    Best,
    /// Three scales, densely, and regions that merge by edge strength alone.
    Paper,
}

impl std::str::FromStr for Quality {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        serde_json::from_value(name.into()).map_err(|error| Error::Setting(format!("bad quality: {error}")))
    }
}

/// One run of the forest over the image.
#[derive(Clone, Copy, Debug)]
struct Pass {
    scale: f32,
    /// Pixels between sites: 2, 4 or 8.
    stride: usize,
    /// Trees asked at each site, 8 at most.
    trees: usize,
    /// Pixels by which an outline may move to follow the colours.
    sharpen: usize,
    /// Leaves of less weight, which must be at least 1, do not vote.
    least_weight: i16,
}

impl Pass {
    fn trees_in(&self, forest: &Forest) -> usize {
        self.trees.min(forest.roots.len())
    }
}

impl Quality {
    fn passes(self) -> &'static [Pass] {
        const DENSE: Pass = Pass { scale: 1.0, stride: 2, trees: 4, sharpen: 2, least_weight: 1 };
        match self {
            Self::Fast => &[Pass { stride: 4, trees: 2, sharpen: 3, least_weight: 10, ..DENSE }],
            // Sites are four of the image's own pixels apart at every scale.
            Self::Best => &[
                Pass { scale: 0.5, ..DENSE },
                Pass { stride: 4, sharpen: 3, ..DENSE },
                Pass { scale: 2.0, stride: 8, sharpen: 4, ..DENSE },
            ],
            Self::Paper => &[Pass { scale: 0.5, ..DENSE }, DENSE, Pass { scale: 2.0, ..DENSE }],
        }
    }
}

/// Owns the buffers, so one value serves one image at a time.
#[derive(Default)]
pub struct Detector {
    shrinker: Shrinker,
    scaled: Rgb,
    voters: Pool<Box<Voter>>,
    votes: Plane<u16>,
    blend: Plane<f32>,
    map: EdgeMap,
}

impl Detector {
    pub fn detect(
        &mut self,
        forest: &Forest,
        image: &Rgb,
        quality: Quality,
        context: &mut Context,
    ) -> &EdgeMap {
        self.blend.reshape(image.width(), image.height());
        self.blend.data[..self.blend.stride * image.height()].fill(0.0);
        let passes = quality.passes();
        for pass in passes {
            let size = [image.width(), image.height()].map(|side| (side as f32 * pass.scale).ceil() as usize);
            let image = if pass.scale == 1.0 {
                image
            } else {
                self.shrinker.resize(context.level, &Picture::of(image), size, &mut self.scaled);
                &self.scaled
            };
            self.votes.reshape(size[0], size[1]);
            self.votes.data[..self.votes.stride * size[1]].fill(0);
            let (votes, level) = (Mutex::new(&mut self.votes), context.level);
            context.threads.for_each(&mut Tile::covering(size[0], size[1]), |_, &mut tile| {
                let mut voter = self.voters.take().unwrap_or_default();
                voter.run(level, forest, image, tile, pass);
                add_tile(&voter.votes, tile, &mut votes.lock().unwrap_or_else(PoisonError::into_inner));
                self.voters.give_back(voter);
            });
            let most = (SIDE / pass.stride).pow(2) * pass.trees_in(forest) * usize::from(FULL_WEIGHT);
            let gain = 1.0 / (passes.len() as f32 * (most as f32).sqrt());
            dispatch!(level, _ => filters::add_roots(&self.votes, gain, &mut self.blend));
        }
        // A mean of roots favours the edges that every scale sees.
        self.blend.data[..self.blend.stride * image.height()].iter_mut().for_each(|root| *root *= *root);
        self.map.set(context.level, &self.blend, true);
        context.clock.lap("edges");
        &self.map
    }
}

/// Sums of integers, so the order in which tiles finish does not matter.
fn add_tile(votes: &[u16], tile: Tile, total: &mut Plane<u16>) {
    let (left, top) = tile.origin;
    for (y, row) in
        (top..total.height as isize).zip(votes.chunks_exact(tile.extent().0)).filter(|(y, _)| *y >= 0)
    {
        let sums = total.row_mut(y as usize).iter_mut().skip(left.max(0) as usize);
        sums.zip(&row[(-left).max(0) as usize..]).for_each(|(sum, vote)| *sum += vote);
    }
}
