//! Greedy non-maximum suppression of boxes that arrive best first.

use fearless_simd::prelude::*;

use crate::boxes::Rect;
use crate::lanes::load;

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

    /// Keeps `rect` unless its IoU with a kept box is over `most`, and says whether it did.
    #[inline(always)]
    pub fn admit<S: Simd>(&mut self, simd: S, rect: Rect, most: f32) -> bool {
        // IoU > most  <=>  common × (1 + 1 / most) > the sum of the areas.
        let (area, gain) = (rect.area(), 1.0 + 1.0 / most.max(1e-9));
        for group in self.groups.iter().rev() {
            let mut close = S::mask32s::splat(simd, false);
            for at in (0..GROUP).step_by(S::f32s::LEN) {
                let mut fields = [S::f32s::splat(simd, 0.0); 5];
                for (field, values) in fields.iter_mut().zip(group) {
                    *field = load(simd, values, at);
                }
                let [x1, y1, x2, y2, areas] = fields;
                let across = (x2.min(rect.x2) - x1.max(rect.x1)).max(0.0);
                let down = y2.min(rect.y2) - y1.max(rect.y1);
                close |= (across * down * gain).simd_gt(areas + area);
            }
            if close.any_true() {
                return false;
            }
        }
        self.groups.resize(self.count / GROUP + 1, [[0.0; GROUP]; 5]);
        for (field, value) in
            self.groups[self.count / GROUP].iter_mut().zip([rect.x1, rect.y1, rect.x2, rect.y2, area])
        {
            field[self.count % GROUP] = value;
        }
        self.count += 1;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Level, dispatch};
    use crate::testing::noise;

    #[test]
    fn keeps_what_the_naive_loop_keeps() {
        for level in Level::available() {
            let (mut kept, mut naive) = (Kept::default(), Vec::<Rect>::new());
            for &[x, y, width, height] in noise(1, 4000).as_chunks().0 {
                let rect: Rect =
                    [x / 4, y / 4, x / 4 + width / 4 + 1, y / 4 + height / 4 + 1].map(f32::from).into();
                let apart = naive.iter().all(|other| other.iou(rect) <= 0.5);
                assert_eq!(dispatch!(level, simd => kept.admit(simd, rect, 0.5)), apart);
                naive.extend(apart.then_some(rect));
            }
            assert!((100..900).contains(&naive.len()));
        }
    }
}
