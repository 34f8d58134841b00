//! Superpixel and segment label maps.

use crate::Result;
use crate::image::shrink::{Picture, Shrinker};
use crate::image::{Grid, Plane, Rgb};
use crate::runtime::clock::StageClock;
use crate::runtime::simd::Level;
use crate::runtime::threads::Threads;
use crate::runtime::{Context, Pool, options};
use crate::segmentation::superpixels::{Options, Segmenter};

#[derive(Default)]
struct Scratch {
    shrinker: Shrinker,
    image: Rgb,
    segmenter: Segmenter,
    numbers: Vec<u32>,
    labels: Plane<u32>,
    clock: StageClock,
}

/// SLIC superpixels, and the segments that BING-E merges them into.
pub struct Labeller {
    options: Options,
    level: Level,
    threads: Threads,
    idle: Pool<Box<Scratch>>,
}

impl Labeller {
    /// `options` is a JSON object.
    pub fn new(options: &str, threads: Option<usize>) -> Result<Self> {
        let options: Options = options::parse(options)?;
        options.validate()?;
        Ok(Self { options, level: Level::chosen()?, threads: Threads::new(threads)?, idle: Pool::default() })
    }

    /// Each pixel's superpixel or, with `merge`, its segment, in the picture shrunk to at most `size`.
    pub fn label(&self, picture: &Picture, size: usize, merge: bool) -> Result<Grid<u32>> {
        picture.validate()?;
        let mut scratch = self.idle.take().unwrap_or_default();
        let Scratch { shrinker, image, segmenter, numbers, labels, clock } = &mut *scratch;
        shrinker.resize(self.level, picture, picture.size_within(size), image);
        let context = &mut Context { level: self.level, threads: &self.threads, clock };
        if merge {
            segmenter.run(image, &self.options, context);
            segmenter.paint(context, labels);
        } else {
            segmenter.superpixels.run(image, &self.options, context);
            segmenter.superpixels.number_without_gaps(numbers);
            segmenter.superpixels.paint(self.level, numbers, labels);
        }
        let labels = Grid::of(labels);
        self.idle.give_back(scratch);
        Ok(labels)
    }
}
