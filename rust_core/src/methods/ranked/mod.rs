//! `ranked`: a two-stage detector in 8-bit integers. Anchor heads on a feature pyramid predict boxes, and an RoI
//! head scores and adjusts the best of those and the boxes of merged regions.

mod anchor_head;
mod features;
pub mod merged;
mod model;
mod policy;
mod roi_head;

use std::sync::Arc;

use crate::Result;
use crate::boxes::selection::Selection;
use crate::boxes::soft_nms::SoftNms;
use crate::boxes::{Candidate, Rect, keep_best};
use crate::image::Rgb;
use crate::methods::{Calibration, Factory, Method, Rescorer};
use crate::runtime::Context;
use crate::runtime::model_file::ModelBytes;
use anchor_head::AnchorDecoder;
use features::Features;
use merged::MergedRegions;
use model::{HYPOTHESES, Model};
use roi_head::{ADJUSTED, Hypotheses};

/// A picture is blank if each channel stays this near its first value. Its scores are multiplied by the next.
const BLANK_RANGE: u8 = 3;
const BLANK_DOUBT: f32 = 0.1;

#[derive(Default)]
struct Scratch {
    features: Features,
    anchor_head: AnchorDecoder,
    merged: MergedRegions,
    rois: Vec<Candidate>,
    regions: Vec<Rect>,
    refined: Vec<Hypotheses>,
    /// Those that pass the user's filters.
    candidates: Vec<Candidate>,
    /// The single best adjustment of each box.
    adjusted: Vec<Candidate>,
    table: SoftNms,
}

pub struct Ranked {
    model: Arc<Model>,
    scratch: Scratch,
}

pub fn factory(model: ModelBytes) -> Result<Factory> {
    let model = Arc::new(Model::load(model)?);
    Ok(Box::new(move || Box::new(Ranked { model: model.clone(), scratch: Scratch::default() })))
}

impl Method for Ranked {
    fn working_size(&self, input: [usize; 2], size: usize) -> [usize; 2] {
        self.model.policy.working_size(input, size)
    }

    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        context.threads.install(|| self.find_candidates(image, context, out));
        let Scratch { candidates, table, .. } = &mut self.scratch;
        let (mut best, mut place) = (None, 0);
        let take = |index: usize, score| {
            let probability = self.model.calibration.at_place(place, *best.get_or_insert(score), score);
            place += 1;
            out.offer(candidates[index].rect, probability)
        };
        table.fill(candidates).pick(context.level, self.model.policy.suppression, take);
        context.clock.lap("selection");
    }

    fn rescorer(&mut self) -> Option<&mut dyn Rescorer> {
        Some(self)
    }
}

impl Ranked {
    fn find_candidates(&mut self, image: &Rgb, context: &mut Context, wanted: &Selection) {
        let Scratch { features, anchor_head, merged, rois, regions, refined, candidates, adjusted, .. } =
            &mut self.scratch;
        let policy = &self.model.policy;
        let relative_area = policy.relative_area([image.width(), image.height()]);
        let (level, threads) = (context.level, context.threads);
        let predict = || {
            // A user who lowered `size` wants the speed.
            let may_enlarge = wanted.scale() == [1.0; 2];
            features.compute(&self.model, image, may_enlarge, context);
            // Filtered here as well, so that boxes which the user does not want cannot crowd out the rest.
            let count = (policy.anchored as f32 * relative_area.max(1.0)) as usize;
            anchor_head.run(level, &self.model, features, |rect| wanted.admits(rect), count, rois);
            context.clock.lap("anchor heads");
        };
        threads.join(predict, || merged.run(level, image, regions));
        context.clock.lap("regions");

        let large = regions
            .iter()
            .rev()
            .filter(|rect| rect.area() >= policy.least_region_side.powi(2) * relative_area);
        let rects = rois.iter().map(|roi| roi.rect).chain(large.take(policy.regions).copied());
        roi_head::refine(context, &self.model, features, rects, refined);
        for (index, hypotheses) in refined.iter_mut().enumerate() {
            match rois.get(index) {
                Some(roi) => {
                    weigh(hypotheses, policy.alternative, |score| (policy.vouched)(score, roi.score))
                }
                None => weigh(hypotheses, policy.alternative, policy.unvouched),
            }
        }
        candidates.clear();
        candidates.extend_from_slice(refined.as_flattened());

        rois.clear();
        rois.extend(refined.iter().map(|hypotheses| hypotheses[ADJUSTED]));
        keep_best(rois, policy.second_looks);
        roi_head::refine(context, &self.model, features, rois.iter().map(|roi| roi.rect), refined);
        for (hypotheses, roi) in refined.iter_mut().zip(rois) {
            weigh(hypotheses, policy.alternative, |score| (score * roi.score).sqrt());
        }
        candidates.extend_from_slice(refined.as_flattened());
        // A black picture looks like a large dark thing on the grey with which the network pads it.
        if !policy.reads_cues && is_blank(image) {
            candidates.iter_mut().for_each(|candidate| candidate.score *= BLANK_DOUBT);
        }
        adjusted.clear();
        adjusted.extend(candidates.iter().skip(ADJUSTED).step_by(1 + HYPOTHESES));
        candidates.retain(|candidate| wanted.admits(candidate.rect));
        context.clock.lap("RoI head");
    }
}

impl Rescorer for Ranked {
    fn candidates(&mut self, context: &Context, carried: &[Rect], out: &mut Vec<Candidate>) {
        let Scratch { features, refined, candidates, .. } = &mut self.scratch;
        out.extend_from_slice(candidates);
        if !self.model.policy.rescores_tracks {
            return;
        }
        roi_head::refine(context, &self.model, features, carried.iter().copied(), refined);
        let adjusted = refined.iter().map(|hypotheses| hypotheses[ADJUSTED]);
        out.extend(adjusted.map(|Candidate { rect, score }| Candidate {
            rect,
            score: (self.model.policy.unvouched)(score),
        }));
    }

    fn best_guesses(&self, out: &mut Vec<Candidate>) {
        out.extend_from_slice(&self.scratch.adjusted);
    }

    fn calibration(&self) -> &Calibration {
        &self.model.calibration
    }
}

fn is_blank(image: &Rgb) -> bool {
    image.planes.iter().all(|plane| {
        let first = plane.at(0, 0);
        (0..plane.height).flat_map(|y| plane.row(y)).all(|value| value.abs_diff(first) <= BLANK_RANGE)
    })
}

/// `blend` folds an earlier opinion of the box into each score.
fn weigh(hypotheses: &mut Hypotheses, alternative: f32, blend: impl Fn(f32) -> f32) {
    for (place, Candidate { score, .. }) in hypotheses.iter_mut().enumerate() {
        *score = blend(*score) * if place == ADJUSTED { 1.0 } else { alternative };
    }
}
