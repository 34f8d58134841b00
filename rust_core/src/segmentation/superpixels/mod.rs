//! SLIC superpixels (Achanta et al.), and their merging into segments.
//!
//! The picture is cut into square blocks with a seed at every corner. SLIC searches two steps across around
//! a seed, which is just the four blocks that meet there, so all pixels of a block choose among the same four
//! superpixels. Vector lanes run across blocks, and no step gathers or scatters.
//!
//! A superpixel's number is its corner's place in the grid of corners. A few may end up with no pixels, and
//! one may be in pieces, which always lie within its four blocks.

mod links;
mod segments;
mod slic;
#[cfg(test)]
mod tests;

pub use segments::Segments;
pub use slic::Superpixels;

use crate::error::{Result, require};
use crate::image::{Plane, Rgb};
use crate::runtime::Context;

/// Four blocks of this side sum 8-bit values within 16 bits, and a row of one has a bit a pixel in a byte.
const MAX_STEP: usize = 8;

#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
pub struct Options {
    /// The distance between seeds, in pixels.
    pub superpixel_size: usize,
    /// The colour distance, in 8-bit Lab, that counts as much as the distance between seeds.
    pub compactness: f32,
    pub rounds: usize,
    /// Felzenszwalb and Huttenlocher's scale: more gives larger segments.
    pub k: f32,
    pub min_superpixels: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { superpixel_size: 4, compactness: 20.0, rounds: 2, k: 120.0, min_superpixels: 6 }
    }
}

impl Options {
    pub fn validate(&self) -> Result<()> {
        require(
            (2..=MAX_STEP).contains(&self.superpixel_size),
            format_args!("superpixel_size must be 2 to {MAX_STEP}"),
        )?;
        require((1.0..=60.0).contains(&self.compactness), "compactness must be 1 to 60")?;
        require((1..=100).contains(&self.rounds), "rounds must be 1 to 100")?;
        require(self.k >= 0.0, "k must not be negative")
    }
}

/// Both stages, with their scratch space.
#[derive(Default)]
pub struct Segmenter {
    pub superpixels: Superpixels,
    pub segments: Segments,
}

impl Segmenter {
    /// `options` must be valid.
    pub fn run(&mut self, image: &Rgb, options: &Options, context: &mut Context) {
        self.superpixels.run(image, options, context);
        self.segments.merge(context.level, &self.superpixels, options);
        context.clock.lap("merging");
    }

    /// Each pixel's segment.
    pub fn paint(&self, context: &Context, labels: &mut Plane<u32>) {
        self.superpixels.paint(context.level, self.segments.of_superpixel(), labels);
    }
}
