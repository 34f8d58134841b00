//! `ranked`: a small integer network guesses boxes, then scores and adjusts the best of those and the
//! boxes of merged regions.

mod anchor_head;
mod features;
pub mod merged;
mod model;
mod roi_head;

use std::sync::Arc;

use crate::Result;
use crate::boxes::selection::Selection;
use crate::boxes::soft_nms::{IouRamp, SoftNms};
use crate::boxes::{Candidate, Rect};
use crate::image::Rgb;
use crate::methods::{DEFAULT_SIZE, Factory, Method, Rescorer};
use crate::runtime::Context;
use crate::runtime::model_file::ModelBytes;
use anchor_head::AnchorDecoder;
use features::Features;
use merged::MergedRegions;
use model::Model;
use roi_head::{ADJUSTED, Hypotheses};

/// The boxes that go to the second pass at the default size: guesses, regions, and the best of both once more.
const GUESSES: usize = 120;
const REGIONS: usize = 240;
const SECOND_LOOKS: usize = 48;
/// In pixels at the default size. The first pass finds smaller objects better than regions do.
const LEAST_REGION_SIDE: f32 = 24.0;
/// Scores are multiplied by these for a box that the first pass did not vouch for, and for all but the best
/// single adjustment of a box.
const UNVOUCHED: f32 = 0.45;
const ALTERNATIVE: f32 = 0.6;
const SUPPRESSION: IouRamp = IouRamp { from: 0.5, to: 0.95 };

#[derive(Default)]
struct Scratch {
    features: Features,
    anchor_head: AnchorDecoder,
    merged: MergedRegions,
    guesses: Vec<Candidate>,
    regions: Vec<Rect>,
    verdicts: Vec<Hypotheses>,
    /// Those that pass the user's filters.
    candidates: Vec<Candidate>,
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
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        context.threads.install(|| self.find_candidates(image, context, out));
        let Scratch { candidates, table, .. } = &mut self.scratch;
        let take = |index: usize, score| out.offer(candidates[index].rect, self.model.calibrated(score));
        table.fill(candidates).pick(context.level, SUPPRESSION, take);
        context.clock.lap("selection");
    }

    fn rescorer(&mut self) -> Option<&mut dyn Rescorer> {
        Some(self)
    }
}

impl Ranked {
    fn find_candidates(&mut self, image: &Rgb, context: &mut Context, wanted: &Selection) {
        let Scratch { features, anchor_head, merged, guesses, regions, verdicts, candidates, .. } =
            &mut self.scratch;
        let relative_area = (image.width().max(image.height()) as f32 / DEFAULT_SIZE as f32).powi(2);
        let (level, threads) = (context.level, context.threads);
        let guess = || {
            // A user who lowered `size` wants the speed.
            let may_enlarge = wanted.scale() == [1.0; 2];
            features.compute(&self.model, image, may_enlarge, context);
            guesses.clear();
            anchor_head.run(level, &self.model, features, guesses);
            // Filtered here as well, so that boxes which the user does not want cannot crowd out the rest.
            guesses.retain(|guess| wanted.admits(guess.rect));
            keep_best(guesses, (GUESSES as f32 * relative_area.max(1.0)) as usize);
            context.clock.lap("first pass");
        };
        threads.join(guess, || merged.run(level, image, regions));
        context.clock.lap("regions");

        let large =
            regions.iter().rev().filter(|rect| rect.area() >= LEAST_REGION_SIDE.powi(2) * relative_area);
        let rects = guesses.iter().map(|guess| guess.rect).chain(large.take(REGIONS).copied());
        roi_head::rescorer(context, &self.model, features, rects, verdicts);
        for (index, verdict) in verdicts.iter_mut().enumerate() {
            match guesses.get(index) {
                Some(guess) => weigh(verdict, |score| (score * (score * guess.score).sqrt()).sqrt()),
                None => weigh(verdict, |score| score * UNVOUCHED),
            }
        }
        candidates.clear();
        candidates.extend_from_slice(verdicts.as_flattened());

        guesses.clear();
        guesses.extend(verdicts.iter().map(|verdict| verdict[ADJUSTED]));
        keep_best(guesses, SECOND_LOOKS);
        roi_head::rescorer(context, &self.model, features, guesses.iter().map(|guess| guess.rect), verdicts);
        for (verdict, guess) in verdicts.iter_mut().zip(guesses) {
            weigh(verdict, |score| (score * guess.score).sqrt());
        }
        candidates.extend_from_slice(verdicts.as_flattened());
        candidates.retain(|candidate| wanted.admits(candidate.rect));
        context.clock.lap("second pass");
    }
}

impl Rescorer for Ranked {
    fn candidates(&mut self, context: &Context, carried: &[Rect], out: &mut Vec<Candidate>) {
        let Scratch { features, verdicts, candidates, .. } = &mut self.scratch;
        roi_head::rescorer(context, &self.model, features, carried.iter().copied(), verdicts);
        out.extend_from_slice(candidates);
        let adjusted = verdicts.iter().map(|verdict| verdict[ADJUSTED]);
        out.extend(adjusted.map(|Candidate { rect, score }| Candidate { rect, score: score * UNVOUCHED }));
    }

    fn calibrated(&self, score: f32) -> f32 {
        self.model.calibrated(score)
    }
}

/// `blend` folds an earlier opinion of the box into each score.
fn weigh(verdict: &mut Hypotheses, blend: impl Fn(f32) -> f32) {
    for (place, Candidate { score, .. }) in verdict.iter_mut().enumerate() {
        *score = blend(*score) * if place == ADJUSTED { 1.0 } else { ALTERNATIVE };
    }
}

/// Best first.
fn keep_best(candidates: &mut Vec<Candidate>, count: usize) {
    let by_score = |a: &Candidate, b: &Candidate| b.score.total_cmp(&a.score);
    if count < candidates.len() {
        candidates.select_nth_unstable_by(count, by_score);
        candidates.truncate(count);
    }
    candidates.sort_unstable_by(by_score);
}
