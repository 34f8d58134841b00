//! The two orders in which regions merge.

use crate::runtime::logistic::ln;
use crate::segmentation::graph::{Border, Region};
use crate::segmentation::grouping::Criterion;

/// The paper's: the boundary of least mean strength goes first.
pub struct WeakestBoundary;

impl Criterion for WeakestBoundary {
    type Border = Border;
    const BORDER_ALONE_DECIDES: bool = true;

    fn cost(&self, _: u32, _: u32, border: &Border) -> f32 {
        border.strength / border.length
    }

    fn join(&mut self, _: u32, _: u32) {}

    fn pool(a: Border, b: Border) -> Border {
        a.pooled(b)
    }
}

/// The boundary that people are least likely to draw goes first. The cost is the log-odds that they do.
pub struct LeastLikelyBoundary {
    pub regions: Vec<Region>,
    pub image_area: f32,
    pub weights: [f32; 6],
}

impl Criterion for LeastLikelyBoundary {
    type Border = Border;

    fn cost(&self, a: u32, b: u32, border: &Border) -> f32 {
        let pair = [&self.regions[a as usize], &self.regions[b as usize]];
        boundary_log_odds(&self.weights, pair, border, self.image_area)
    }

    fn join(&mut self, kept: u32, gone: u32) {
        self.regions[kept as usize] = self.regions[kept as usize].joined(&self.regions[gone as usize]);
    }

    fn pool(a: Border, b: Border) -> Border {
        a.pooled(b)
    }
}

/// Linear in `weights`: a bias, then one for the logarithm of each cue.
#[inline]
pub fn boundary_log_odds(weights: &[f32; 6], [a, b]: [&Region; 2], border: &Border, image_area: f32) -> f32 {
    let smaller = a.area.min(b.area);
    let [lightness, red, yellow] = [0, 1, 2].map(|channel| a.colour[channel] - b.colour[channel]);
    let cues = [
        border.strength / border.length + 0.01,
        smaller / image_area,
        border.length / smaller.sqrt(),
        lightness.abs() + 5.0,
        (red * red + yellow * yellow).sqrt() + 2.0,
    ];
    cues.iter().zip(&weights[1..]).fold(weights[0], |sum, (&cue, weight)| sum + weight * ln(cue))
}
