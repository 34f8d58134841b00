//! The convolutional part of the network, at one scale or several.

use super::model::Model;
use crate::boxes::Rect;
use crate::image::Rgb;
use crate::image::shrink::{Picture, Shrinker, fit};
use crate::methods::DEFAULT_SIZE;
use crate::network::cues::Cues;
use crate::network::roi_pooling::Integral;
use crate::network::tensor::Tensor;
use crate::runtime::Context;
use crate::runtime::simd::dispatch;

/// The network knows objects up to about `DEFAULT_SIZE`, so a longer picture is also seen at coarser scales.
const LONGEST_ALONE: usize = 700;
/// A smaller picture is enlarged towards this, at most twice: its objects would span too few cells.
const ENLARGED: usize = 320;
/// A box belongs to the coarsest scale at which it is about this large.
const COMFORTABLE_SIDE: f32 = 64.0;

#[derive(Default)]
pub struct Scale {
    /// This scale's pixels per working pixel.
    pub zoom: [f32; 2],
    pub tensors: Vec<Tensor>,
    pub integral: Integral,
    cues: Cues,
    shrinker: Shrinker,
    image: Rgb,
}

#[derive(Default)]
pub struct Features {
    /// The working size.
    pub size: [f32; 2],
    scales: Vec<Scale>,
    used: usize,
}

impl Features {
    pub fn compute(&mut self, model: &Model, image: &Rgb, may_enlarge: bool, context: &mut Context) {
        let size = [image.width(), image.height()];
        (self.size, self.used) = (size.map(|side| side as f32), 0);
        let halved = |&longest: &usize| (longest > LONGEST_ALONE).then(|| (longest / 2).max(DEFAULT_SIZE));
        let own = size[0].max(size[1]);
        let finest = if may_enlarge { own.max(ENLARGED.min(2 * own)) } else { own };
        for longest in std::iter::successors(Some(finest), halved) {
            if self.scales.len() == self.used {
                self.scales.push(Scale::default());
            }
            self.scales[self.used].compute(model, image, fit(size, longest), context);
            self.used += 1;
        }
    }

    /// Finest first.
    pub fn scales(&self) -> &[Scale] {
        &self.scales[..self.used]
    }

    /// The number of the scale that sees a box best.
    #[inline(always)]
    pub fn home_of(&self, rect: Rect) -> usize {
        let comfortable =
            |scale: &Scale| rect.scaled(scale.zoom).area() >= COMFORTABLE_SIDE * COMFORTABLE_SIDE;
        self.scales().iter().rposition(comfortable).unwrap_or(0)
    }
}

impl Scale {
    fn compute(&mut self, model: &Model, working: &Rgb, size: [usize; 2], context: &mut Context) {
        self.zoom = [size[0] as f32 / working.width() as f32, size[1] as f32 / working.height() as f32];
        let image = if self.zoom == [1.0; 2] {
            working
        } else {
            self.shrinker.resize(context.level, &Picture::of(working), size, &mut self.image);
            &self.image
        };
        self.tensors.resize_with(model.layers.len() + 1, Tensor::default);
        self.cues.extract(context.level, image, &mut self.tensors[0]);
        context.clock.lap("cues");
        for (index, layer) in model.layers.iter().enumerate() {
            let (earlier, later) = self.tensors.split_at_mut(index + 1);
            layer.dense.convolve(
                context,
                &earlier[layer.source],
                layer.add.map(|add| &earlier[add]),
                &mut later[0],
            );
        }
        dispatch!(context.level, simd => self.integral.build(simd, &self.tensors[model.pooled.0]));
        context.clock.lap("convolutions");
    }
}
