//! Regions of a picture, and which of them touch.

use rustc_hash::FxHashMap;

use crate::boxes::Rect;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    /// In pixels.
    pub area: f32,
    pub bounds: Rect,
    /// The mean, in 8-bit Lab.
    pub colour: [f32; 3],
}

impl Region {
    /// What joins with any region to give that region.
    pub const EMPTY: Region =
        Region { area: 0.0, bounds: Rect::new(f32::MAX, f32::MAX, f32::MIN, f32::MIN), colour: [0.0; 3] };

    #[inline(always)]
    pub fn joined(&self, other: &Region) -> Region {
        let area = self.area + other.area;
        let share = other.area / area.max(1.0);
        let colour = [0, 1, 2]
            .map(|channel| self.colour[channel] + (other.colour[channel] - self.colour[channel]) * share);
        Region { area, bounds: self.bounds.hull(other.bounds), colour }
    }
}

/// The boundary between two regions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Border {
    /// In pixels.
    pub length: f32,
    /// Summed along the length.
    pub strength: f32,
}

impl Border {
    #[inline(always)]
    pub fn pooled(self, other: Border) -> Border {
        Border { length: self.length + other.length, strength: self.strength + other.strength }
    }
}

/// One key for a pair of regions, whichever is named first.
#[inline(always)]
pub(crate) fn pair_key(a: u32, b: u32) -> u64 {
    u64::from(a.min(b)) << 32 | u64::from(a.max(b))
}

#[derive(Clone, Debug, Default)]
pub struct RegionGraph {
    pub regions: Vec<Region>,
    /// Each pair of neighbours once, the lower number first.
    pub borders: Vec<(u32, u32, Border)>,
    places: FxHashMap<u64, u32>,
}

impl RegionGraph {
    pub fn restart(&mut self, regions: usize) {
        self.regions.clear();
        self.regions.resize(regions, Region::EMPTY);
        self.borders.clear();
        self.places.clear();
    }

    /// Adds a piece to the border between two different regions.
    #[inline]
    pub fn connect(&mut self, a: u32, b: u32, piece: Border) {
        let place = *self.places.entry(pair_key(a, b)).or_insert_with(|| {
            self.borders.push((a.min(b), a.max(b), Border::default()));
            self.borders.len() as u32 - 1
        });
        let border = &mut self.borders[place as usize].2;
        *border = border.pooled(piece);
    }

    /// Areas, bounds and border lengths of a map whose labels are below `count`. Colours and strengths are 0.
    #[cfg(test)]
    pub fn measure(&mut self, labels: &crate::image::Plane<u32>, count: usize) {
        self.restart(count);
        let piece = |length: usize| Border { length: length as f32, strength: 0.0 };
        for y in 0..labels.height {
            let (row, mut x) = (labels.row(y), 0);
            for run in row.chunk_by(|a, b| a == b) {
                let (label, end) = (run[0], x + run.len());
                let region = &mut self.regions[label as usize];
                region.area += run.len() as f32;
                region.bounds = region.bounds.hull([x, y, end, y + 1].map(|side| side as f32).into());
                if let Some(&right) = row.get(end) {
                    self.connect(label, right, piece(1));
                }
                let above = &labels.row(y.saturating_sub(1))[x..end];
                for other in above.chunk_by(|a, b| a == b).filter(|other| other[0] != label) {
                    self.connect(label, other[0], piece(other.len()));
                }
                x = end;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_areas_bounds_and_borders() {
        let rows = [[0, 0, 1, 1], [0, 2, 2, 1], [0, 0, 0, 1]];
        let mut graph = RegionGraph::default();
        graph.measure(&crate::image::Plane::from_fn(4, 3, |x, y| rows[y][x]), 3);
        let regions: Vec<_> =
            graph.regions.iter().map(|region| (region.area, region.bounds.to_array())).collect();
        assert_eq!(
            regions,
            [(6.0, [0.0, 0.0, 3.0, 3.0]), (4.0, [2.0, 0.0, 4.0, 3.0]), (2.0, [1.0, 1.0, 3.0, 2.0])]
        );
        let borders: Vec<_> = graph.borders.iter().map(|&(a, b, border)| (a, b, border.length)).collect();
        assert_eq!(borders, [(0, 1, 2.0), (0, 2, 4.0), (1, 2, 2.0)]);
    }
}
