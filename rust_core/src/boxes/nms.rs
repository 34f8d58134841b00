//! Greedy non-maximum suppression of boxes that arrive best first.

use fearless_simd::prelude::*;

use crate::boxes::Rect;
use crate::runtime::lanes::load;

const GROUP: usize = 32;

/// The boxes kept so far: x1, y1, x2, y2 and area. Unused places are empty boxes.
#[derive(Default)]
pub struct Kept {
    groups: Vec<[[f32; GROUP]; 5]>,
    count: usize,
}

impl Kept {
    pub fn clear(&mut self) {
        self.groups.clear();
        self.count = 0;
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// With the boxes from number `first` on, and perhaps a few before. Any IoU over `enough` may end the search.
    #[inline(always)]
    pub fn highest_iou<S: Simd>(&self, simd: S, rect: Rect, first: usize, enough: f32) -> f32 {
        let mut highest = S::f32s::splat(simd, 0.0);
        for group in self.groups[first / GROUP..].iter().rev() {
            for at in (0..GROUP).step_by(S::f32s::LEN) {
                let mut fields = [highest; 5];
                for (field, values) in fields.iter_mut().zip(group) {
                    *field = load(simd, values, at);
                }
                let [x1, y1, x2, y2, areas] = fields;
                let common =
                    (x2.min(rect.x2) - x1.max(rect.x1)).max(0.0) * (y2.min(rect.y2) - y1.max(rect.y1));
                highest = highest.max(common / (areas + rect.area() - common));
            }
            if highest.simd_gt(enough).any_true() {
                break;
            }
        }
        highest.reduce_max()
    }

    #[inline(always)]
    pub fn push(&mut self, rect: Rect) {
        let area = rect.area();
        self.groups.resize(self.count / GROUP + 1, [[0.0; GROUP]; 5]);
        for (field, value) in
            self.groups[self.count / GROUP].iter_mut().zip([rect.x1, rect.y1, rect.x2, rect.y2, area])
        {
            field[self.count % GROUP] = value;
        }
        self.count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::simd::{Level, dispatch};
    use crate::testing::noise;

    #[test]
    fn keeps_what_the_naive_loop_keeps() {
        for level in Level::available() {
            let (mut kept, mut naive) = (Kept::default(), Vec::<Rect>::new());
            for &[x, y, width, height] in noise(1, 4000).as_chunks().0 {
                let rect: Rect =
                    [x / 4, y / 4, x / 4 + width / 4 + 1, y / 4 + height / 4 + 1].map(f32::from).into();
                let apart = naive.iter().all(|other| other.iou(rect) <= 0.5);
                let highest = naive.iter().map(|other| other.iou(rect)).fold(0.0, f32::max);
                assert_eq!(dispatch!(level, simd => kept.highest_iou(simd, rect, 0, 1.0)), highest);
                assert_eq!(dispatch!(level, simd => kept.highest_iou(simd, rect, 0, 0.5)) <= 0.5, apart);
                if apart {
                    kept.push(rect);
                }
                naive.extend(apart.then_some(rect));
            }
            assert!((100..900).contains(&naive.len()));
        }
    }
}
