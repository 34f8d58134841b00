//! The two orders in which regions merge.

use crate::graph::{Border, Region};
use crate::grouping::Criterion;
use crate::logistic::ln;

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
}

impl Criterion for LeastLikelyBoundary {
    type Border = Border;

    /// A logistic regression, fitted to 60 images of BSDS500 train that the forest had not seen.
    fn cost(&self, a: u32, b: u32, border: &Border) -> f32 {
        let (a, b) = (&self.regions[a as usize], &self.regions[b as usize]);
        let smaller = a.area.min(b.area);
        let [lightness, red, yellow] = [0, 1, 2].map(|channel| a.colour[channel] - b.colour[channel]);
        let terms = [
            (1.9, border.strength / border.length + 0.01),
            (0.28, smaller / self.image_area),
            (-0.24, border.length / smaller.sqrt()),
            (0.2, lightness.abs() + 5.0),
            (0.59, (red * red + yellow * yellow).sqrt() + 2.0),
        ];
        terms.iter().fold(2.36, |sum, &(weight, value)| sum + weight * ln(value))
    }

    fn join(&mut self, kept: u32, gone: u32) {
        self.regions[kept as usize] = self.regions[kept as usize].joined(&self.regions[gone as usize]);
    }

    fn pool(a: Border, b: Border) -> Border {
        a.pooled(b)
    }
}
