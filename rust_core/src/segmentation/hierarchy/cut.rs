//! The regions that are left after a hierarchy's first merges.

use super::Hierarchy;
use crate::boxes::Rect;
use crate::runtime::lanes::set_bits;
use crate::segmentation::graph::{Border, Region};
use crate::segmentation::grouping::Merge;

#[derive(Default)]
pub struct Cut {
    /// For each basin, its region, numbered from 0.
    pub region_of: Vec<u32>,
    /// For each region, the basin that names it in later merges.
    pub names: Vec<u32>,
    pub regions: Vec<Region>,
}

impl Cut {
    pub fn set(&mut self, basins: &[Region], merges: &[Merge]) {
        const UNKNOWN: u32 = u32::MAX;
        self.region_of.clear();
        self.region_of.resize(basins.len(), 0);
        merges.iter().for_each(|merge| self.region_of[merge.gone as usize] = UNKNOWN);
        self.names.clear();
        for (region, basin) in self.region_of.iter_mut().zip(0..).filter(|(region, _)| **region != UNKNOWN) {
            *region = self.names.len() as u32;
            self.names.push(basin);
        }
        for merge in merges.iter().rev() {
            self.region_of[merge.gone as usize] = self.region_of[merge.kept as usize];
        }
        self.regions.clear();
        self.regions.resize(self.names.len(), Region::EMPTY);
        for (basin, &region) in basins.iter().zip(&self.region_of) {
            self.regions[region as usize] = self.regions[region as usize].joined(basin);
        }
    }

    /// Arcs between basins, as pieces of the borders between regions.
    pub fn borders<'a>(
        &'a self,
        arcs: &'a [(u32, u32, Border)],
    ) -> impl Iterator<Item = (u32, u32, Border)> + 'a {
        arcs.iter().map(|&(a, b, border)| (self.region_of[a as usize], self.region_of[b as usize], border))
    }
}

impl Hierarchy {
    /// Fills in the area, bounds and mean colour of each basin, which starts empty.
    #[inline(always)]
    pub(super) fn measure_basins(&mut self) {
        let (basins, lab) = (&self.basins, &self.lab);
        // Sums along the row so far, so that a run of one basin costs the same whatever its length.
        let mut sums = vec![[0_u32; 3]; basins.width + 1];
        for y in 0..basins.height {
            let mut sum = [0; 3];
            for (((out, &l), &a), &b) in
                sums[1..].iter_mut().zip(lab[0].row(y)).zip(lab[1].row(y)).zip(lab[2].row(y))
            {
                sum = [sum[0] + u32::from(l), sum[1] + u32::from(a), sum[2] + u32::from(b)];
                *out = sum;
            }
            let (row, mut start) = (basins.padded_row(y), 0);
            for block in (0..basins.width).step_by(64) {
                let (here, next) = (&row[block..block + 64], &row[block + 1..block + 65]);
                let mut ends = (0..64).fold(0, |ends, x| ends | u64::from(here[x] != next[x]) << x);
                if let Some(last) = 1_u64.checked_shl((basins.width - 1 - block) as u32) {
                    ends = ends & (last - 1) | last;
                }
                for end in set_bits(ends).map(|x| block + x + 1) {
                    let region = &mut self.regions[row[start] as usize];
                    region.area += (end - start) as f32;
                    region.bounds =
                        region.bounds.hull(Rect::new(start as f32, y as f32, end as f32, (y + 1) as f32));
                    for ((total, after), before) in region.colour.iter_mut().zip(sums[end]).zip(sums[start]) {
                        *total += (after - before) as f32;
                    }
                    start = end;
                }
            }
        }
        for region in &mut self.regions {
            region.colour = region.colour.map(|sum| sum / region.area);
        }
    }
}
