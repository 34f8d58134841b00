//! BING-E: BING's windows, fitted to segments by MTSE.

mod mtse;
mod ranking;

use std::sync::Arc;

use fearless_simd::Simd;
use serde::Deserialize;

use self::mtse::{MAX_THRESHOLDS, Refined, SegmentBoxes, Sides, Straddlers};
use self::ranking::Ranking;
use crate::bing::{self, Search};
use crate::engine::{Context, Factory, Method};
use crate::error::{Result, require};
use crate::image::Rgb;
use crate::model_file::ModelBytes;
use crate::selection::Selection;
use crate::simd::{Level, dispatch};
use crate::stages::StageClock;
use crate::superpixels::{self, Segmenter};
use crate::threads::Threads;

/// Windows that are refined together, by one thread.
const BATCH: usize = 32;
/// A smaller frame is done before a second thread has woken.
const FEWEST_PIXELS_TO_SHARE: usize = 60_000;

/// BING's, the segmenter's and MTSE's own, side by side.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub n_w: usize,
    pub n_g: usize,
    pub binarise: bool,
    pub min_window: usize,
    pub dense_above: f32,
    pub superpixel_size: usize,
    pub compactness: f32,
    pub rounds: usize,
    pub k: f32,
    pub min_superpixels: u32,
    /// The share of a segment's box that must lie in a box to be taken into it.
    pub thresholds: Vec<f32>,
    /// The most IoU between two results.
    pub nms: f32,
}

impl Default for Options {
    fn default() -> Self {
        let bing::Options { n_w, n_g, binarise, .. } = Default::default();
        let superpixels::Options { superpixel_size, compactness, rounds, k, min_superpixels } =
            Default::default();
        // Large windows have so few positions that 5×5 blocking leaves MTSE too few starts on a large object.
        let (min_window, dense_above, thresholds, nms) = (30, 0.0625, vec![0.1, 0.2, 0.3, 0.4, 0.5], 0.8);
        Self {
            n_w,
            n_g,
            binarise,
            min_window,
            dense_above,
            superpixel_size,
            compactness,
            rounds,
            k,
            min_superpixels,
            thresholds,
            nms,
        }
    }
}

pub fn factory(model: ModelBytes, options: Options) -> Result<Factory> {
    let Options { n_w, n_g, binarise, min_window, dense_above, .. } = options;
    let model =
        Arc::new(bing::Model::load(model, bing::Options { n_w, n_g, binarise, min_window, dense_above })?);
    let Options { superpixel_size, compactness, rounds, k, min_superpixels, thresholds, nms, .. } = options;
    let segmenting = superpixels::Options { superpixel_size, compactness, rounds, k, min_superpixels };
    segmenting.validate()?;
    let shares = (1..=MAX_THRESHOLDS).contains(&thresholds.len())
        && thresholds.iter().all(|&share| share > 0.0 && share <= 1.0);
    require(shares, format_args!("thresholds must be 1 to {MAX_THRESHOLDS} numbers above 0 and up to 1"))?;
    require((0.0..=1.0).contains(&nms), "nms must be 0 to 1")?;
    Ok(Box::new(move || {
        let (segmenter, segment_boxes, ranking, clock, batches) = Default::default();
        let (windows, thresholds) =
            (Windows { search: Search::new(model.clone()), clock, batches }, thresholds.clone());
        Box::new(BingE { segmenting, thresholds, nms, windows, segmenter, segment_boxes, ranking })
    }))
}

#[derive(Default)]
struct Batch {
    windows: Vec<bing::Window>,
    refined: Vec<Refined>,
    straddlers: Straddlers,
}

/// BING's windows, a few batches at a time.
struct Windows {
    search: Search,
    /// The search runs beside the merging, which has the frame's clock.
    clock: StageClock,
    batches: Vec<Batch>,
}

impl Windows {
    /// Fills the first `count` batches with the next windows, and returns whether the search ran out.
    fn fill(&mut self, level: Level, image: &Rgb, count: usize) -> bool {
        self.batches.resize_with(self.batches.len().max(count), Batch::default);
        self.batches[..count].iter_mut().for_each(|batch| batch.windows.clear());
        let mut found = 0;
        self.search.resume(level, image, &mut self.clock, |window| {
            self.batches[found / BATCH].windows.push(window);
            found += 1;
            found < count * BATCH
        });
        found < count * BATCH
    }
}

struct BingE {
    segmenting: superpixels::Options,
    thresholds: Vec<f32>,
    nms: f32,
    windows: Windows,
    segmenter: Segmenter,
    segment_boxes: SegmentBoxes,
    ranking: Ranking,
}

impl Method for BingE {
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        let alone = Threads::one();
        let threads =
            if image.width() * image.height() < FEWEST_PIXELS_TO_SHARE { &alone } else { context.threads };
        let (level, context) =
            (context.level, &mut Context { level: context.level, threads, clock: context.clock });
        // It takes at least about a window to give a box; after those, windows come an eighth more at a time.
        let mut count = out.top_k().div_ceil(BATCH);
        let mut taken = count;
        self.windows.search.start(image);
        self.ranking.restart(self.nms);
        threads.install(|| {
            let Segmenter { superpixels, segments } = &mut self.segmenter;
            superpixels.run(image, &self.segmenting, context);
            let merge = || {
                segments.merge(level, superpixels, &self.segmenting);
                context.clock.lap("merging");
            };
            let ((), mut last) = threads.join(merge, || self.windows.fill(level, image, count));
            self.segment_boxes.set(self.segmenter.segments.regions());
            let thresholds = std::array::from_fn(|at| self.thresholds[at % self.thresholds.len()]);
            loop {
                context.clock.lap("BING");
                threads.for_each(&mut self.windows.batches[..count], |_, Batch { windows, refined, straddlers }| {
                    refined.clear();
                    dispatch!(level, simd => for window in &*windows {
                        refined.push(self.segment_boxes.refine(simd, Sides::of(window.rect), &thresholds, straddlers));
                    });
                });
                context.clock.lap("MTSE");
                let more = dispatch!(level, simd => self.rank(simd, count, last, out));
                context.clock.lap("suppression");
                if last || !more {
                    return;
                }
                count = taken.div_ceil(8);
                taken += count;
                last = self.windows.fill(level, image, count);
            }
        });
    }
}

impl BingE {
    /// Ranks the boxes of the first `count` batches, and returns whether more are wanted.
    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S, count: usize, last: bool, out: &mut Selection) -> bool {
        for batch in &self.windows.batches[..count] {
            for (window, refined) in batch.windows.iter().zip(&batch.refined) {
                if !self.ranking.offer_above(simd, window.chance, out) {
                    return false;
                }
                self.ranking.add(
                    simd,
                    &self.segment_boxes,
                    window.chance,
                    refined,
                    self.thresholds.len(),
                    out,
                );
            }
        }
        !last || self.ranking.offer_above(simd, 0.0, out)
    }
}
