//! BING-E: BING's windows, fitted to segments by MTSE.

mod mtse;
mod ranking;
mod refiner;

use std::sync::Arc;

use self::mtse::{MAX_THRESHOLDS, SegmentBoxes};
use self::ranking::Ranking;
use self::refiner::{Batch, Refiner};
use crate::boxes::selection::Selection;
use crate::error::{Result, require};
use crate::image::Rgb;
use crate::methods::bing;
use crate::methods::{Factory, Method};
use crate::runtime::Context;
use crate::runtime::model_file::ModelBytes;
use crate::runtime::options::GivenOptions;
use crate::runtime::simd::dispatch;
use crate::runtime::threads::Threads;
use crate::segmentation::superpixels::{self, Segmenter};

/// The most windows that are refined before their boxes are ranked.
const BATCH: usize = 128;
/// A smaller frame is done before a second thread has woken.
const FEWEST_PIXELS_TO_SHARE: usize = 60_000;

/// MTSE's own. The method takes BING's and the segmenter's too.
#[derive(serde::Deserialize, serde::Serialize)]
struct Options {
    /// The share of a segment's box that must lie in a box to be taken into it.
    thresholds: Vec<f32>,
    /// The most IoU between two results.
    nms: f32,
}

pub fn factory(model: ModelBytes, given: &mut GivenOptions) -> Result<Factory> {
    // Large windows have so few positions that 5×5 blocking leaves MTSE too few starts on a large object.
    let searching =
        given.take(bing::Options { min_window: 30, dense_above: 0.0625, ..Default::default() })?;
    let segmenting = given.take(superpixels::Options::default())?;
    let Options { thresholds, nms } =
        given.take(Options { thresholds: vec![0.1, 0.2, 0.3, 0.4, 0.5], nms: 0.8 })?;
    let model = Arc::new(bing::Model::load(model, searching)?);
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
