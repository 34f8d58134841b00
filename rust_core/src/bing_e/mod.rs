//! BING-E: BING's windows, fitted to segments by MTSE.

mod mtse;
mod ranking;
mod refiner;

use std::sync::Arc;

use serde::Deserialize;

use self::mtse::{MAX_THRESHOLDS, SegmentBoxes};
use self::ranking::Ranking;
use self::refiner::{Batch, Refiner};
use crate::bing;
use crate::engine::{Context, Factory, Method};
use crate::error::{Result, require};
use crate::image::Rgb;
use crate::model_file::ModelBytes;
use crate::selection::Selection;
use crate::simd::dispatch;
use crate::superpixels::{self, Segmenter};
use crate::threads::Threads;

/// The most windows that are refined before their boxes are ranked.
const BATCH: usize = 128;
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
        let (segmenter, segment_boxes, ranking, batches) = Default::default();
        let refiner = Refiner::new(model.clone(), &thresholds);
        Box::new(BingE {
            segmenting,
            thresholds: thresholds.len(),
            nms,
            segmenter,
            segment_boxes,
            refiner,
            batches,
            ranking,
        })
    }))
}

struct BingE {
    segmenting: superpixels::Options,
    thresholds: usize,
    nms: f32,
    segmenter: Segmenter,
    segment_boxes: SegmentBoxes,
    refiner: Refiner,
    /// One is ranked while the other is filled.
    batches: [Batch; 2],
    ranking: Ranking,
}

impl Method for BingE {
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        let alone = Threads::one();
        let threads =
            if image.width() * image.height() < FEWEST_PIXELS_TO_SHARE { &alone } else { context.threads };
        let context = &mut Context { level: context.level, threads, clock: context.clock };
        threads.install(|| {
            // It takes at least about a window to give a box.
            self.segment(image, context, out.top_k());
            self.refine_and_rank(image, context, out);
        });
    }
}

impl BingE {
    /// Finds the first `windows` meanwhile.
    fn segment(&mut self, image: &Rgb, context: &mut Context, windows: usize) {
        let (level, threads, Segmenter { superpixels, segments }) =
            (context.level, context.threads, &mut self.segmenter);
        superpixels.run(image, &self.segmenting, context);
        let merge = || {
            segments.merge(level, superpixels, &self.segmenting);
            self.segment_boxes.set(segments.regions());
            context.clock.lap("merging");
        };
        self.refiner.start(image);
        threads.join(merge, || self.refiner.find_windows(level, image, windows));
        context.clock.lap("BING");
    }

    fn refine_and_rank(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        let (level, threads, clock) = (context.level, context.threads, &mut *context.clock);
        let (refiner, segments, length) =
            (&mut self.refiner, &self.segment_boxes, out.top_k().clamp(BATCH / 4, BATCH));
        let [current, next] = &mut self.batches;
        self.ranking.restart(self.nms);
        current.clear();
        loop {
            let mut more = true;
            let mut rank = || {
                more = dispatch!(level, simd => self.ranking.add_all(simd, current, self.thresholds, segments, out));
            };
            if threads.count() > 1 && !current.is_empty() {
                threads.join(rank, || refiner.refine(level, image, segments, length, next));
                clock.lap("suppression");
            } else {
                if !current.is_empty() {
                    rank();
                    clock.lap("suppression");
                }
                if more {
                    refiner.find_windows(level, image, length);
                    clock.lap("BING");
                    refiner.refine(level, image, segments, length, next);
                    clock.lap("MTSE");
                }
            }
            if !more {
                return;
            }
            if next.is_empty() {
                dispatch!(level, simd => self.ranking.offer_above(simd, 0.0, out));
                return clock.lap("suppression");
            }
            std::mem::swap(current, next);
        }
    }
}
