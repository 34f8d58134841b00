//! From an edge map to a tree of regions (Arbeláez et al.): watershed basins, whose weakest
//! boundaries vanish first, drawn as an ultrametric contour map.

mod arcs;
mod criteria;
mod cut;
mod ucm;
mod watershed;

use arcs::Arcs;
use criteria::WeakestBoundary;
pub use criteria::{LeastLikelyBoundary, boundary_log_odds};
pub use cut::Cut;
use watershed::Watershed;

use crate::image::lab;
use crate::image::{Plane, Rgb};
use crate::runtime::Context;
use crate::runtime::logistic::sigmoid;
use crate::runtime::simd::dispatch;
use crate::segmentation::edges::{EdgeMap, Forest};
use crate::segmentation::graph::{Border, Region};
use crate::segmentation::grouping::{Grouping, Merge};

/// Colour and size have a say once the mean region has this many pixels. Before, they are mostly noise.
const PIXELS_PER_REGION: usize = 800;
/// Bounds on the regions that are left then. Past the upper one, pricing all their borders is slow.
const REGIONS_WITH_CUES: [usize; 2] = [50, 4000];
/// A boundary this weak crosses a flat area, and always merges on strength alone.
const FLAT: f32 = 0.01;

/// Owns the buffers, so one value serves one image at a time.
#[derive(Default)]
pub struct Hierarchy {
    /// The finest regions, numbered from 0.
    pub basins: Plane<u32>,
    /// Their costs are levels, which in a whole hierarchy run from 0 to 1 and never fall.
    pub merges: Vec<Merge>,
    /// The image, if cues were used.
    pub lab: [Plane<u8>; 3],
    regions: Vec<Region>,
    watershed: Watershed,
    arcs: Arcs,
    grouping: Grouping<Border>,
    cut: Cut,
}

impl Hierarchy {
    /// The paper's hierarchy: edge strength alone decides.
    pub fn build(&mut self, edges: &EdgeMap, context: &mut Context) {
        self.merge_by_strength(edges, 1, context);
        self.keep_levels_rising();
    }

    /// The last merges weigh the regions' colours and sizes beside their boundaries.
    pub fn build_with_cues(&mut self, edges: &EdgeMap, image: &Rgb, forest: &Forest, context: &mut Context) {
        let left = image.width() * image.height() / PIXELS_PER_REGION;
        self.merge_by_strength(edges, left.clamp(REGIONS_WITH_CUES[0], REGIONS_WITH_CUES[1]), context);
        self.merge_by_cues(image, forest, 1, context);
        self.keep_levels_rising();
    }

    /// Merges only until about `regions` are left, and describes these in `out`.
    pub fn build_down_to(
        &mut self,
        edges: &EdgeMap,
        image: &Rgb,
        forest: &Forest,
        regions: usize,
        context: &mut Context,
        out: &mut Cut,
    ) {
        // Strength alone would leave slivers along the strongest edges, and lose faint objects.
        self.merge_by_strength(edges, (3 * regions).min(REGIONS_WITH_CUES[1]), context);
        self.merge_by_cues(image, forest, regions, context);
        out.set(&self.regions, &self.merges);
    }

    fn merge_by_strength(&mut self, edges: &EdgeMap, until: usize, context: &mut Context) {
        self.basins.reshape(edges.width, edges.height);
        let count = self.watershed.label(context.level, |y| edges.row(y), &mut self.basins);
        context.clock.lap("watershed");
        self.arcs.trace(context.level, &self.basins, edges);
        context.clock.lap("arcs");
        let (arcs, wanted) = (self.arcs.borders.iter().copied(), |left, cost| left > until || cost < FLAT);
        self.merges.clear();
        self.merges.extend(self.grouping.run_while(&mut WeakestBoundary, count, arcs, wanted));
        self.regions.clear();
        self.regions.resize(count, Region::EMPTY);
        context.clock.lap("merging by strength");
    }

    fn merge_by_cues(&mut self, image: &Rgb, forest: &Forest, until: usize, context: &mut Context) {
        lab::convert(context.level, image, &mut self.lab);
        dispatch!(context.level, _ => self.measure_basins());
        self.cut.set(&self.regions, &self.merges);
        let (names, image_area) = (&self.cut.names, (image.width() * image.height()) as f32);
        let mut criterion = LeastLikelyBoundary {
            regions: self.cut.regions.clone(),
            image_area,
            weights: forest.regressions.boundary,
        };
        let borders = self.cut.borders(&self.arcs.borders);
        let later = self.grouping.run_while(&mut criterion, names.len(), borders, |left, _| left > until);
        // Strengths and probabilities are different scales, so the earlier levels are fitted under the later.
        if let (Some(last), Some(next)) = (self.merges.last(), later.first()) {
            let squeeze = sigmoid(next.cost) / last.cost.max(sigmoid(next.cost));
            self.merges.iter_mut().for_each(|merge| merge.cost *= squeeze);
        }
        self.merges.extend(later.iter().map(|&Merge { kept, gone, cost }| Merge {
            kept: names[kept as usize],
            gone: names[gone as usize],
            cost: sigmoid(cost),
        }));
        context.clock.lap("merging by cues");
    }

    fn keep_levels_rising(&mut self) {
        let mut level = 0.0_f32;
        for merge in &mut self.merges {
            level = level.max(merge.cost.min(1.0));
            merge.cost = level;
        }
    }

    /// Each arc between two basins.
    pub fn borders(&self) -> &[(u32, u32, Border)] {
        &self.arcs.borders
    }
}
