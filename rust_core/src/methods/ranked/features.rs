//! The convolutional part of the network, at one scale or several.

use super::model::{Model, Operation, Shape};
use crate::boxes::Rect;
use crate::image::Rgb;
use crate::image::shrink::{Picture, Shrinker};
use crate::network::cues::Cues;
use crate::network::roi_pooling::Integral;
use crate::network::tensor::Tensor;
use crate::network::{Skip, pixels};
use crate::runtime::Context;
use crate::runtime::simd::dispatch;

/// The network knows objects up to about its native length, so a picture over this many fifths of that is also
/// seen at coarser scales.
const FIFTHS_ALONE: usize = 7;
/// For cues, a smaller picture is enlarged towards this, at most twice: its objects would span too few cells.
const ENLARGED: usize = 320;
/// A box belongs to the coarsest scale at which it is about this large.
const COMFORTABLE_SIDE: f32 = 64.0;

#[derive(Default)]
pub struct Scale {
    /// This scale's pixels per working pixel.
    pub zoom: [f32; 2],
    pub integral: Integral,
    buffers: Vec<Tensor>,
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
        let (policy, own) = (&model.policy, size[0].max(size[1]));
        let native = policy.native * own / policy.length(size);
        let halved =
            |&longest: &usize| (5 * longest > FIFTHS_ALONE * native).then(|| (longest / 2).max(native));
        let finest = if may_enlarge && policy.reads_cues { own.max(ENLARGED.min(2 * own)) } else { own };
        for longest in std::iter::successors(Some(finest), halved) {
            if self.scales.len() == self.used {
                self.scales.push(Scale::default());
            }
            self.scales[self.used].compute(model, image, policy.fitted(size, longest), context);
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
    /// One that a head reads. The others have been written over.
    #[inline(always)]
    pub fn map(&self, model: &Model, map: usize) -> &Tensor {
        &self.buffers[model.buffers[map]]
    }

    fn compute(&mut self, model: &Model, working: &Rgb, size: [usize; 2], context: &mut Context) {
        self.zoom = [size[0] as f32 / working.width() as f32, size[1] as f32 / working.height() as f32];
        let image = if self.zoom == [1.0; 2] {
            working
        } else {
            self.shrinker.resize(context.level, &Picture::of(working), size, &mut self.image);
            &self.image
        };
        self.buffers.resize_with(model.shapes.len(), Tensor::default);
        match model.policy.reads_cues {
            true => self.cues.extract(context.level, image, &mut self.buffers[0]),
            false => pixels::extract(context.level, image, &mut self.buffers[0]),
        }
        context.clock.lap("input");
        for (layer, map) in model.layers.iter().zip(1..) {
            let mut out = std::mem::take(&mut self.buffers[model.buffers[map]]);
            let (input, Shape { channels, zero, .. }) = (self.map(model, layer.source), model.shapes[map]);
            out.reshape([input.width, input.height].map(|side| side.div_ceil(layer.stride)), channels, zero);
            match &layer.operation {
                Operation::Full(convolution, add) => {
                    let skip = add.as_ref().map(|(add, gains)| Skip { map: self.map(model, *add), gains });
                    convolution.convolve(context, input, layer.stride, skip, &mut out);
                }
                Operation::Depthwise(depthwise) => depthwise.convolve(context, input, layer.stride, &mut out),
            }
            self.buffers[model.buffers[map]] = out;
        }
        dispatch!(context.level, simd => self.integral.build(simd, &self.buffers[model.buffers[model.pooled]]));
        context.clock.lap("convolutions");
    }
}
