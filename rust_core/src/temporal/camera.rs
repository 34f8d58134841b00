//! How the background moved between two frames, and whether there was a cut.

use fearless_simd::Simd;

use super::patches::{Match, Pyramid, follow};
use crate::boxes::Rect;

const COLUMNS: usize = 7;
const ROWS: usize = 5;
/// As shares of the picture's length.
const PATCH_SIDES: [f32; 3] = [0.6, 0.2, 0.075];
/// In grey levels: a patch with less says nothing about motion.
const LEAST_CONTRAST: f32 = 3.0;
/// A patch is found again if its misfit is under this share of its contrast.
const GOOD_FIT: f32 = 0.55;
/// With fewer of the telling patches found again, the frames show different scenes.
const LEAST_FOUND: f32 = 0.2;
const MOSTLY_FOUND: f32 = 0.7;

/// A shift, a zoom and a turn about the picture's centre.
#[derive(Clone, Copy, Debug, Default)]
pub struct Camera {
    centre: [f32; 2],
    shift: [f32; 2],
    zoom: f32,
    turn: f32,
}

type Sample = ([f32; 2], Option<Match>);

impl Camera {
    /// How far the background at `point` moved.
    #[inline(always)]
    pub fn shift_at(&self, point: [f32; 2]) -> [f32; 2] {
        let (x, y) = (point[0] - self.centre[0], point[1] - self.centre[1]);
        [self.shift[0] + self.zoom * x - self.turn * y, self.shift[1] + self.turn * x + self.zoom * y]
    }

    /// Where a box of background went.
    pub fn carried(&self, rect: Rect) -> Rect {
        let ([x, y], [across, down]) = (rect.centre(), self.shift_at(rect.centre()));
        Rect::around([x + across, y + down], rect.size().map(|side| side * self.zoom()))
    }

    pub fn zoom(&self) -> f32 {
        1.0 + self.zoom
    }

    /// The same motion, kept up for `times` as long.
    pub fn prolonged(self, times: f32) -> Camera {
        Camera { shift: self.shift.map(|shift| shift * times), zoom: 0.0, turn: 0.0, ..self }
    }

    /// `None` at a cut.
    #[inline(always)]
    pub fn estimate<S: Simd>(
        simd: S,
        before: &Pyramid,
        after: &Pyramid,
        size: [f32; 2],
        expected: Camera,
    ) -> Option<Camera> {
        let centre = size.map(|side| side / 2.0);
        let mut best = (Camera::default(), None);
        // A steady pan needs only narrow patches. Otherwise wide ones first find how far it went.
        for (mut camera, sides) in [
            (Camera { centre, ..expected }, &PATCH_SIDES[2..]),
            (Camera { centre, ..Camera::default() }, &PATCH_SIDES[..]),
        ] {
            let mut found = None;
            for side in sides {
                found = camera.refine(simd, before, after, side * size[0].max(size[1]));
            }
            if found >= best.1 {
                best = (camera, found);
            }
            if found >= Some(MOSTLY_FOUND) {
                break;
            }
        }
        if best.1.is_none_or(|found| found >= LEAST_FOUND) {
            return Some(best.0);
        }
        // In a bare or dark scene the patches have only noise, which is never found again.
        before.resembles(after).then_some(Camera { centre, ..Camera::default() })
    }

    /// Returns the share of patches that were found again, unless too few have the contrast to tell.
    #[inline(always)]
    fn refine<S: Simd>(&mut self, simd: S, before: &Pyramid, after: &Pyramid, side: f32) -> Option<f32> {
        let (mut samples, mut telling): ([Sample; COLUMNS * ROWS], _) = ([([0.0; 2], None); _], 0);
        for (index, sample) in samples.iter_mut().enumerate() {
            let x = (2 * (index % COLUMNS) + 1) as f32 / COLUMNS as f32 * self.centre[0];
            let y = (2 * (index / COLUMNS) + 1) as f32 / ROWS as f32 * self.centre[1];
            let patch = Rect::new(x - side / 2.0, y - side / 3.0, x + side / 2.0, y + side / 3.0);
            let found = follow(simd, before, after, patch, self.shift_at([x, y]))
                .filter(|found| found.contrast >= LEAST_CONTRAST);
            telling += usize::from(found.is_some());
            *sample = ([x, y], found.filter(|found| found.misfit < GOOD_FIT * found.contrast));
        }
        self.fit(&samples);
        (telling >= COLUMNS)
            .then(|| samples.iter().filter(|sample| sample.1.is_some()).count() as f32 / telling as f32)
    }

    /// Reweighted least squares from the median shift, so that objects and mismatches drop out.
    fn fit(&mut self, samples: &[Sample; COLUMNS * ROWS]) {
        let matches = || samples.iter().filter_map(|&(point, found)| Some((point, found?)));
        // A few patches are more likely an object than the background.
        if matches().count() < COLUMNS {
            return;
        }
        let median = |axis: usize| {
            let (mut shifts, mut count) = ([0.0_f32; COLUMNS * ROWS], 0);
            for (slot, (_, found)) in shifts.iter_mut().zip(matches()) {
                (*slot, count) = (found.shift[axis], count + 1);
            }
            *shifts[..count].select_nth_unstable_by(count / 2, f32::total_cmp).1
        };
        *self = Camera { centre: self.centre, shift: [median(0), median(1)], zoom: 0.0, turn: 0.0 };
        for tolerance in [1.0, 0.7, 0.5, 0.35] {
            let mut sums = [0.0; 8];
            for (point, Match { shift: [u, v], grain, .. }) in matches() {
                let ([fit_u, fit_v], x, y) =
                    (self.shift_at(point), point[0] - self.centre[0], point[1] - self.centre[1]);
                let error = ((u - fit_u).powi(2) + (v - fit_v).powi(2)) / (tolerance * grain).powi(2);
                let terms = [1.0, x, y, u, v, x * x + y * y, x * u + y * v, x * v - y * u];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term / (1.0 + error).powi(2));
            }
            let [_, x, y, u, v, radius, outward, around] = sums.map(|sum| sum / sums[0]);
            // The added term keeps zoom and turn near zero when the good patches huddle together.
            let spread = radius - x * x - y * y + (0.1 * self.centre[0]).powi(2);
            (self.zoom, self.turn) = ((outward - x * u - y * v) / spread, (around - x * v + y * u) / spread);
            self.shift = [u - self.zoom * x + self.turn * y, v - self.turn * x - self.zoom * y];
        }
    }
}
