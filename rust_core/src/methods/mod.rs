//! The ways to propose boxes.

pub mod bing;
mod bing_e;
mod bucket_queue;
pub mod ranked;
pub mod regions;

use std::sync::Arc;

use crate::boxes::distinct::{Detection, distinguish};
use crate::boxes::selection::{Selection, Sieve};
use crate::boxes::{Candidate, Rect};
use crate::image::Rgb;
use crate::image::shrink::shrunk;
use crate::runtime::Context;
use crate::runtime::clock::StageClock;
use crate::runtime::model_file::ModelBytes;
use crate::runtime::options::GivenOptions;
use crate::{Error, Result};

/// The longer side that a picture is shrunk to, unless the user says otherwise.
pub const DEFAULT_SIZE: usize = 500;

/// The boxes that objects are sought among, for a method that cannot rescore.
pub const PLAIN_GUESSES: usize = 20;

const FIRST_GUESS_GAIN: f32 = 1.2;
/// A calibration is fitted mostly to this many of each picture's boxes.
const FITTED_PLACES: f32 = 10.0;

/// It owns its scratch buffers, so one value serves one frame at a time.
pub trait Method: Send + std::any::Any {
    /// The size to bring an upright `input` to, for the user's `size`.
    fn working_size(&self, input: [usize; 2], size: usize) -> [usize; 2] {
        shrunk(input, size)
    }

    /// Offers boxes to `out`, best first, until it wants no more.
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection);

    /// For a method that can score any box on the frame that it last proposed for.
    fn rescorer(&mut self) -> Option<&mut dyn Rescorer> {
        None
    }
}

/// What the temporal stage can ask of a method about its last frame. Boxes are in working pixels.
pub trait Rescorer {
    /// Appends all the frame's boxes, before any suppression, and `carried` ones as scored and adjusted.
    fn candidates(&mut self, context: &Context, carried: &[Rect], out: &mut Vec<Candidate>);
    /// Appends the single best adjustment of each box that it looked at.
    fn best_guesses(&self, out: &mut Vec<Candidate>);
    fn calibration(&self) -> &Calibration;
}

#[derive(Clone)]
pub struct Calibration {
    /// The probability of an object, at scores whose square roots are evenly spaced. There are two or more.
    pub curve: Arc<[f32]>,
    /// Whether what a box owes to being a second guess fades down the list, and in a picture with no sure object.
    pub discounts_second_guesses: bool,
}

impl Calibration {
    /// The probability for the box at `place` among a picture's, of which the first scores `best`.
    pub fn at_place(&self, place: usize, best: f32, score: f32) -> f32 {
        let probability = self.probability(score);
        if !self.discounts_second_guesses {
            return probability;
        }
        let own = self.of_first_guess(score);
        let lateness = (FITTED_PLACES / (place + 1) as f32).sqrt().min(1.0);
        let sureness = (self.of_first_guess(best) / self.probability(best)).min(1.0);
        own + (probability - own) * lateness * sureness
    }

    /// That for the first box on a thing. Low scores are mostly those of second guesses at sure objects, and
    /// the curve is high there for their sake.
    pub fn of_first_guess(&self, score: f32) -> f32 {
        self.probability(score).min(FIRST_GUESS_GAIN * score)
    }

    /// `score` is one after suppression.
    fn probability(&self, score: f32) -> f32 {
        let last = self.curve.len() - 1;
        let place = score.sqrt().min(1.0) * last as f32;
        let knot = (place as usize).min(last - 1);
        let (below, above) = (self.curve[knot], self.curve[knot + 1]);
        (below + (above - below) * (place - knot as f32)).min(above)
    }
}

/// Makes a method's scratch state around a model that all of them share.
pub type Factory = Box<dyn Fn() -> Box<dyn Method> + Send + Sync>;

/// All that one frame needed and gave.
pub struct Workspace {
    pub image: Rgb,
    pub method: Box<dyn Method>,
    pub selection: Selection,
    pub clock: StageClock,
    /// In working pixels, once `detect` has run.
    pub detections: Vec<Detection>,
    guesses: Vec<Candidate>,
}

impl Workspace {
    pub fn new(method: Box<dyn Method>, sieve: Arc<Sieve>) -> Self {
        let (image, clock, detections, guesses) = Default::default();
        Self { image, method, selection: Selection::new(sieve), clock, detections, guesses }
    }

    /// Finds one box for each thing. A method that cannot rescore must have been asked for `PLAIN_GUESSES`.
    pub fn detect(&mut self) {
        let Self { method, selection, guesses, .. } = self;
        guesses.clear();
        if let Some(rescorer) = method.rescorer() {
            rescorer.best_guesses(guesses);
            guesses.retain(|guess| selection.admits(guess.rect));
            guesses
                .iter_mut()
                .for_each(|guess| guess.score = rescorer.calibration().of_first_guess(guess.score));
        } else {
            guesses.extend(selection.in_working_pixels().take(PLAIN_GUESSES));
        }
        distinguish(guesses, &mut self.detections);
    }
}

pub fn factory(method: &str, model: ModelBytes, given: &mut GivenOptions) -> Result<Factory> {
    match method {
        "bing" => bing::factory(model, given),
        "bing-e" => bing_e::factory(model, given),
        "regions" => regions::factory(model, given),
        "ranked" => ranked::factory(model),
        _ => Err(Error::Setting(format!("there is no method {method:?}"))),
    }
}
