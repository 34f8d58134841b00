//! From an edge map to a tree of regions (Arbeláez et al.): watershed basins, whose weakest
//! boundaries vanish first, drawn as an ultrametric contour map.

mod arcs;
mod criteria;
mod cut;
mod ucm;
mod watershed;

use arcs::Arcs;
pub use criteria::LeastLikelyBoundary;
use criteria::WeakestBoundary;
pub use cut::Cut;
use watershed::Watershed;

use crate::edges::EdgeMap;
use crate::engine::Context;
use crate::graph::{Border, Region};
use crate::grouping::{Grouping, Merge};
use crate::image::{Plane, Rgb};
use crate::lab;
use crate::simd::dispatch;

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
    /// One fewer than there are basins. Their costs are levels, which run from 0 to 1 and never fall.
    pub merges: Vec<Merge>,
    /// The image and its basins' statistics, after `add_region_cues`.
    pub lab: [Plane<u8>; 3],
    pub regions: Vec<Region>,
    watershed: Watershed,
    arcs: Arcs,
    grouping: Grouping<Border>,
    cut: Cut,
}

impl Hierarchy {
    /// The paper's hierarchy.
    pub fn build(&mut self, edges: &EdgeMap, context: &mut Context) {
        self.basins.reshape(edges.width, edges.height);
        let count = self.watershed.label(context.level, |y| edges.row(y), &mut self.basins);
        context.clock.lap("watershed");
        self.arcs.trace(context.level, &self.basins, edges);
        context.clock.lap("arcs");
        self.merges.clear();
        self.merges.extend(self.grouping.run(&mut WeakestBoundary, count, self.arcs.borders.iter().copied()));
        self.keep_levels_rising();
        context.clock.lap("hierarchy");
    }

    /// Does the merges of the last `regions` again, weighing their colours and sizes beside their boundaries.
    pub fn add_region_cues(&mut self, image: &Rgb, regions: Option<usize>, context: &mut Context) {
        let (count, area) = (self.merges.len() + 1, image.width() * image.height());
        lab::convert(context.level, image, &mut self.lab);
        dispatch!(context.level, _ => self.measure_basins(count));
        let left =
            regions.unwrap_or(area / PIXELS_PER_REGION).clamp(REGIONS_WITH_CUES[0], REGIONS_WITH_CUES[1]);
        self.merges
            .truncate(count.saturating_sub(left).max(self.merges.partition_point(|merge| merge.cost < FLAT)));
        self.cut.set(&self.regions, &self.merges);
        let mut criterion =
            LeastLikelyBoundary { regions: self.cut.regions.clone(), image_area: area as f32 };
        let later =
            self.grouping.run(&mut criterion, self.cut.names.len(), self.cut.borders(&self.arcs.borders));
        if let (Some(last), Some(next)) = (self.merges.last(), later.first()) {
            let squeeze = next.cost / last.cost.max(next.cost);
            self.merges.iter_mut().for_each(|merge| merge.cost *= squeeze);
        }
        let name = |region: u32| self.cut.names[region as usize];
        self.merges.extend(later.iter().map(|merge| Merge {
            kept: name(merge.kept),
            gone: name(merge.gone),
            ..*merge
        }));
        self.keep_levels_rising();
        context.clock.lap("region cues");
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
