//! BING-E: BING's windows, fitted to segments by MTSE.

mod mtse;

use std::sync::Arc;

use fearless_simd::Simd;
use serde::Deserialize;

use self::mtse::{MAX_THRESHOLDS, SegmentBoxes, Sides, Straddlers};
use crate::bing::{self, Search};
use crate::engine::{Context, Factory, Method};
use crate::error::{Result, require};
use crate::image::Rgb;
use crate::model_file::ModelBytes;
use crate::selection::Selection;
use crate::simd::{Level, dispatch};
use crate::stages::StageClock;
use crate::superpixels::{self, Segmenter};
use crate::suppression::Kept;

/// Windows that are refined together, by one thread.
const BATCH: usize = 32;

/// BING's, the segmenter's and MTSE's own, side by side.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub n_w: usize,
    pub n_g: usize,
    pub binarise: bool,
    pub min_window: usize,
    pub superpixel_size: usize,
    pub compactness: f32,
    pub rounds: usize,
    pub k: f32,
    pub min_superpixels: u32,
    /// The share of a segment's box that must lie in a box to be taken into it. Earlier ones rank higher.
    pub thresholds: Vec<f32>,
    /// The most IoU between two results.
    pub nms: f32,
    pub delays: Vec<f32>,
}

impl Default for Options {
    fn default() -> Self {
        let bing::Options { n_w, n_g, binarise, .. } = Default::default();
        let superpixels::Options { superpixel_size, compactness, rounds, k, min_superpixels } =
            Default::default();
        let (min_window, thresholds, nms) = (30, vec![0.4, 0.2, 0.5, 0.3, 0.1], 0.8);
        Self {
            n_w,
            n_g,
            binarise,
            min_window,
            superpixel_size,
            compactness,
            rounds,
            k,
            min_superpixels,
            thresholds,
            nms,
            delays: vec![1., 2., 3., 4., 5.],
        }
    }
}

pub fn factory(model: ModelBytes, options: Options) -> Result<Factory> {
    let Options {
        n_w,
        n_g,
        binarise,
        min_window,
        superpixel_size,
        compactness,
        rounds,
        k,
        min_superpixels,
        ..
    } = options;
    let model = Arc::new(bing::Model::load(model, bing::Options { n_w, n_g, binarise, min_window })?);
    let segmenting = superpixels::Options { superpixel_size, compactness, rounds, k, min_superpixels };
    segmenting.validate()?;
    let Options { thresholds, nms, delays, .. } = options;
    let shares = (1..=MAX_THRESHOLDS).contains(&thresholds.len())
        && thresholds.iter().all(|&share| share > 0.0 && share <= 1.0);
    require(shares, format_args!("thresholds must be 1 to {MAX_THRESHOLDS} numbers above 0 and up to 1"))?;
    require((0.0..=1.0).contains(&nms), "nms must be 0 to 1")?;
    Ok(Box::new(move || {
        let (segmenter, segment_boxes, batches, kept, search_clock) = Default::default();
        let (search, thresholds) = (Search::new(model.clone()), thresholds.clone());
        Box::new(BingE {
            delays: delays.clone(),
            segmenting,
            thresholds,
            nms,
            search,
            search_clock,
            segmenter,
            segment_boxes,
            batches,
            kept,
        })
    }))
}

#[derive(Default)]
struct Batch {
    windows: Vec<bing::Window>,
    refined: Vec<[Sides; MAX_THRESHOLDS]>,
    straddlers: Straddlers,
}

struct BingE {
    delays: Vec<f32>,
    segmenting: superpixels::Options,
    thresholds: Vec<f32>,
    nms: f32,
    search: Search,
    /// The search runs beside the segmenter, which has the frame's clock.
    search_clock: StageClock,
    segmenter: Segmenter,
    segment_boxes: SegmentBoxes,
    batches: Vec<Batch>,
    kept: Kept,
}

/// How far the ranking has come.
#[derive(Default)]
struct Progress {
    /// Goes on past the last window, until every threshold has caught up.
    rank: usize,
    offered: [usize; MAX_THRESHOLDS],
}

impl Method for BingE {
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        let (level, threads) = (context.level, context.threads);
        // A window gives about one box that survives suppression.
        let mut wanted = 0..out.top_k().div_ceil(2 * BATCH);
        self.search.start(image);
        self.kept.clear();
        threads.install(|| {
            let ((), mut found) = threads.join(
                || self.segmenter.run(image, &self.segmenting, context),
                || fill(&mut self.search, level, image, &mut self.search_clock, &mut self.batches, wanted.clone()),
            );
            self.segment_boxes.set(self.segmenter.segments.regions());
            let thresholds = std::array::from_fn(|at| self.thresholds[at % self.thresholds.len()]);
            let mut progress = Progress::default();
            loop {
                context.clock.lap("BING");
                threads.for_each(&mut self.batches[wanted.clone()], |_, Batch { windows, refined, straddlers }| {
                    refined.clear();
                    dispatch!(level, simd => for window in &*windows {
                        refined.push(self.segment_boxes.refine(simd, Sides::of(window.rect), &thresholds, straddlers));
                    });
                });
                context.clock.lap("MTSE");
                let (windows, last) = (wanted.start * BATCH + found, found < wanted.len() * BATCH);
                let more = dispatch!(level, simd => self.offer(simd, &mut progress, windows, last, out));
                context.clock.lap("suppression");
                if last || !more {
                    return;
                }
                wanted = wanted.end..wanted.end + wanted.end.div_ceil(8);
                found = fill(&mut self.search, level, image, &mut self.search_clock, &mut self.batches, wanted.clone());
            }
        });
    }
}

/// Puts the search's next windows in the `wanted` batches, and returns how many it had.
fn fill(
    search: &mut Search,
    level: Level,
    image: &Rgb,
    clock: &mut StageClock,
    batches: &mut Vec<Batch>,
    wanted: std::ops::Range<usize>,
) -> usize {
    batches.resize_with(batches.len().max(wanted.end), Batch::default);
    let (batches, mut found) = (&mut batches[wanted], 0);
    batches.iter_mut().for_each(|batch| batch.windows.clear());
    search.resume(level, image, clock, |window| {
        batches[found / BATCH].windows.push(window);
        found += 1;
        found < batches.len() * BATCH
    });
    found
}

impl BingE {
    /// The paper multiplies each box's rank by a random number; here the n-th threshold multiplies it by n.
    /// A box scores what the window of its new rank did. Returns whether more boxes are wanted.
    #[inline(always)]
    fn offer<S: Simd>(
        &mut self,
        simd: S,
        progress: &mut Progress,
        windows: usize,
        last: bool,
        out: &mut Selection,
    ) -> bool {
        let count = self.thresholds.len();
        while progress.rank < windows
            || last && progress.offered[..count].iter().any(|&offered| offered < windows)
        {
            let scored = progress.rank.min(windows - 1);
            let score = self.batches[scored / BATCH].windows[scored % BATCH].chance;
            progress.rank += 1;
            for (threshold, offered) in progress.offered[..count].iter_mut().enumerate() {
                if *offered == windows
                    || (*offered + 1) as f32 * self.delays[threshold] > progress.rank as f32
                {
                    continue;
                }
                let refined = &self.batches[*offered / BATCH].refined[*offered % BATCH];
                *offered += 1;
                let (repeat, rect) =
                    (refined[..threshold].contains(&refined[threshold]), refined[threshold].rect());
                if !repeat
                    && out.admits(rect)
                    && self.kept.admit(simd, rect, self.nms)
                    && !out.offer(rect, score)
                {
                    return false;
                }
            }
        }
        true
    }
}
