//! Draws a hierarchy in the Berkeley layout: pixel (x, y) at (2x + 1, 2y + 1), boundaries between.

use super::Hierarchy;
use crate::segmentation::union_find::UnionFind;

impl Hierarchy {
    /// `2 * height + 1` rows of `2 * width + 1` levels, at which the boundary there vanishes.
    pub fn ucm(&self) -> Vec<f32> {
        let (width, height, stride) = (self.basins.width, self.basins.height, 2 * self.basins.width + 1);
        let ancestry = self.ancestry();
        let mut last = (0, 0, 0.0);
        let mut level_between = |a: u32, b: u32| {
            if (a, b) != (last.0, last.1) {
                let (mut lower, mut upper, mut merge) = (a, b, 0);
                while lower != upper {
                    if ancestry[lower as usize].1 > ancestry[upper as usize].1 {
                        std::mem::swap(&mut lower, &mut upper);
                    }
                    (lower, merge) = ancestry[lower as usize];
                }
                last = (a, b, self.merges[merge as usize].cost);
            }
            last.2
        };
        let mut ucm = vec![0.0_f32; stride * (2 * height + 1)];
        // A corner takes the highest of its cracks, which closes every contour.
        let mut draw = |crack: usize, along: usize, level: f32| {
            for place in [crack - along, crack, crack + along] {
                ucm[place] = ucm[place].max(level);
            }
        };
        for y in 0..height {
            let (above, row) = (self.basins.row(y.saturating_sub(1)), self.basins.row(y));
            for x in (0..width).filter(|&x| above[x] != row[x]) {
                draw(2 * y * stride + 2 * x + 1, 1, level_between(above[x], row[x]));
            }
            for x in (1..width).filter(|&x| row[x - 1] != row[x]) {
                draw((2 * y + 1) * stride + 2 * x, stride, level_between(row[x - 1], row[x]));
            }
        }
        ucm
    }

    /// For each basin, the one that it came under and the merge that did it. The smaller set goes
    /// under the larger, so that chains are logarithmic.
    fn ancestry(&self) -> Vec<(u32, u32)> {
        let (mut sets, mut ancestry) = (UnionFind::default(), vec![(0, u32::MAX); self.merges.len() + 1]);
        sets.restart(ancestry.len());
        for (merge, index) in self.merges.iter().zip(0..) {
            let (a, b) = (sets.find(merge.kept), sets.find(merge.gone));
            let root = sets.join(a, b);
            ancestry[(a + b - root) as usize] = (root, index);
        }
        ancestry
    }
}
