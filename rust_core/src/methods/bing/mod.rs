//! BING (Cheng et al.): a linear filter over the 8×8 normed gradients of each window, scored by counting bits.

mod model;
mod pyramid;
mod response;
mod search;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use model::{Line, Model, Options, SIDES, Weights};
pub use pyramid::Scale;
pub use search::{Search, Window};

use crate::Result;
use crate::boxes::selection::Selection;
use crate::image::{Plane, Rgb};
use crate::methods::{Factory, Method};
use crate::runtime::Context;
use crate::runtime::model_file::ModelBytes;
use crate::runtime::options::GivenOptions;
use crate::runtime::simd::Level;

/// Cells along a window's side.
pub const WINDOW: usize = 8;

pub fn factory(model: ModelBytes, given: &mut GivenOptions) -> Result<Factory> {
    let model = Arc::new(Model::load(model, given.take(Options::default())?)?);
    Ok(Box::new(move || Box::new(Search::new(model.clone()))))
}

impl Method for Search {
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        self.run(context.level, image, context.clock, |window| out.offer(window.rect, window.probability));
    }
}

/// The normed gradients that the search sees at each window size, for training.
pub fn gradient_maps(level: Level, image: &Rgb) -> Vec<(Scale, Plane<u8>)> {
    let mut pyramid = pyramid::Pyramid::default();
    pyramid.restart();
    let map = |scale| {
        let mut gradients = Plane::default();
        pyramid::normed_gradients(level, pyramid.level(level, image, scale), &mut gradients);
        (scale, gradients)
    };
    pyramid::scales(image).map(map).collect()
}
