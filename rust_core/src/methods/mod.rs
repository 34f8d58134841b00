//! The ways to propose boxes.

pub mod bing;
mod bing_e;
mod bucket_queue;
pub mod ranked;
pub mod regions;

use crate::boxes::selection::Selection;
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
    /// Turns a score after suppression into the probability of an object.
    fn calibrated(&self, score: f32) -> f32;
}

/// Makes a method's scratch state around a model that all of them share.
pub type Factory = Box<dyn Fn() -> Box<dyn Method> + Send + Sync>;

/// All that one frame needed and gave.
pub struct Workspace {
    pub image: Rgb,
    pub method: Box<dyn Method>,
    pub selection: Selection,
    pub clock: StageClock,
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
