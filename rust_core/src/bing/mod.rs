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
use crate::engine::{Context, Factory, Method};
use crate::image::{Plane, Rgb};
use crate::model_file::ModelBytes;
use crate::selection::Selection;
use crate::simd::Level;

/// Cells along a window's side.
pub const WINDOW: usize = 8;

pub fn factory(model: ModelBytes, options: Options) -> Result<Factory> {
    let model = Arc::new(Model::load(model, options)?);
    Ok(Box::new(move || Box::new(Search::new(model.clone()))))
}

impl Method for Search {
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        self.run(context.level, image, context.clock, |window| out.offer(window.rect, window.chance));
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
