//! Boxes of merged regions: candidates that owe nothing to what the network was trained on.

use crate::boxes::Rect;
use crate::image::Rgb;
use crate::image::shrink::{Picture, Shrinker, shrunk};
use crate::methods::DEFAULT_SIZE;
use crate::runtime::Context;
use crate::runtime::clock::StageClock;
use crate::runtime::simd::Level;
use crate::runtime::threads::Threads;
use crate::segmentation::graph::{Border, Region, RegionGraph};
use crate::segmentation::grouping::{Criterion, Grouping};
use crate::segmentation::superpixels::{Options, Segmenter};

/// The RoI head moves every side anyway, so half the default resolution is enough.
const LONGEST: usize = DEFAULT_SIZE / 2;
const SEGMENTS: Options =
    Options { superpixel_size: 4, compactness: 16.0, rounds: 1, k: 60.0, min_superpixels: 4 };

#[derive(Default)]
pub struct MergedRegions {
    shrinker: Shrinker,
    small: Rgb,
    segmenter: Segmenter,
    graph: RegionGraph,
    grouping: Grouping<Border>,
    /// The segmenter wants one; nobody reads it, since this work may run beside other stages.
    clock: StageClock,
}

/// Weak borders go first, and so do small regions and pairs that fill their joint box.
struct Likeness<'a> {
    regions: &'a mut [Region],
    area: f32,
    made: &'a mut dyn FnMut(&Region),
}

impl Criterion for Likeness<'_> {
    type Border = Border;

    fn cost(&self, a: u32, b: u32, border: &Border) -> f32 {
        let (a, b) = (&self.regions[a as usize], &self.regions[b as usize]);
        let colour: f32 = a.colour.iter().zip(b.colour).map(|(a, b)| (a - b) * (a - b)).sum();
        (colour.sqrt() + border.strength / border.length) / 200.0
            + (a.bounds.hull(b.bounds).area() / self.area).sqrt()
    }

    fn join(&mut self, kept: u32, gone: u32) {
        self.regions[kept as usize] = self.regions[kept as usize].joined(&self.regions[gone as usize]);
        (self.made)(&self.regions[kept as usize]);
    }

    fn pool(a: Border, b: Border) -> Border {
        a.pooled(b)
    }
}

impl MergedRegions {
    /// Replaces `out` with the segments' boxes, then those of their merges.
    pub fn run(&mut self, level: Level, image: &Rgb, out: &mut Vec<Rect>) {
        let context = &mut Context { level, threads: &Threads::one(), clock: &mut self.clock };
        out.clear();
        let size = [image.width(), image.height()];
        let small = shrunk(size, LONGEST);
        self.shrinker.resize(context.level, &Picture::of(image), small, &mut self.small);
        self.segmenter.run(&self.small, &SEGMENTS, context);
        self.segmenter.segments.fill_graph(&mut self.graph);
        let zoom = [0, 1].map(|axis| size[axis] as f32 / small[axis] as f32);
        let mut made =
            |region: &Region| out.push(region.bounds.scaled(zoom).within(size.map(|side| side as f32)));
        let RegionGraph { regions, borders, .. } = &mut self.graph;
        regions.iter().for_each(&mut made);
        let (count, area) = (regions.len(), (small[0] * small[1]) as f32);
        self.grouping.run(&mut Likeness { regions, area, made: &mut made }, count, borders.iter().copied());
    }
}
