//! An edge map with its orientation: the paper's steerable filters, and edge thinning.

use super::filters::{copy_window, triangle};
use crate::image::Plane;
use crate::runtime::simd::{Level, dispatch};

/// Mirrored pixels around the map: what the blurs and a second derivative reach.
const MARGIN: usize = 5;

#[derive(Default)]
pub struct EdgeMap {
    pub width: usize,
    pub height: usize,
    strength: Vec<f32>,
    /// Blurred again, for orientation.
    coarse: Vec<f32>,
    between: Vec<f32>,
}

impl EdgeMap {
    /// Takes strengths from 0 to 1, and blurs them slightly if asked to `smooth`.
    pub fn set(&mut self, level: Level, strength: &Plane<f32>, smooth: bool) {
        (self.width, self.height) = (strength.width, strength.height);
        let (corner, stride) = (-(MARGIN as isize), self.stride());
        copy_window(strength, (corner, corner), (stride, self.height + 2 * MARGIN), &mut self.strength);
        dispatch!(level, _ => {
            for _ in 0..if smooth { 2 } else { 0 } {
                triangle::<3>(&self.strength, stride, &mut self.between, &mut self.coarse);
                std::mem::swap(&mut self.strength, &mut self.coarse);
            }
            triangle::<5>(&self.strength, stride, &mut self.between, &mut self.coarse);
        });
    }

    fn stride(&self) -> usize {
        self.width + 2 * MARGIN
    }

    #[inline(always)]
    fn index(&self, x: usize, y: usize) -> usize {
        (y + MARGIN) * self.stride() + x + MARGIN
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[f32] {
        &self.strength[self.index(0, y)..][..self.width]
    }

    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.strength[self.index(x, y)]
    }

    /// (cos 2Θ, sin 2Θ) of the edge's normal Θ, along which the coarse map curves down most.
    /// Doubling the angle makes opposite normals equal. Zero where the map is flat.
    #[inline(always)]
    fn doubled_normal(&self, x: usize, y: usize) -> [f32; 2] {
        let stride = self.stride();
        let around = &self.coarse[self.index(x, y) - stride - 1..][..2 * stride + 3];
        let at = |x: usize, y: usize| around[y * stride + x];
        let cosine = (at(1, 0) + at(1, 2)) - (at(0, 1) + at(2, 1));
        let sine = 0.5 * ((at(2, 0) + at(0, 2)) - (at(0, 0) + at(2, 2)));
        let scale = 1.0 / ((cosine * cosine + sine * sine).sqrt() + 1e-12);
        [cosine * scale, sine * scale]
    }

    /// The paper's Eq. 2, e·|cos(Θ − θ)|, for a normal θ given as (cos 2θ, sin 2θ).
    #[inline(always)]
    pub fn steered(&self, x: usize, y: usize, [cosine, sine]: [f32; 2]) -> f32 {
        let own = self.doubled_normal(x, y);
        self.at(x, y) * (0.5 + 0.5 * (own[0] * cosine + own[1] * sine)).max(0.0).sqrt()
    }

    /// The normal's angle, from 0 to π, turning from the x axis towards the y axis.
    pub fn orientation(&self, x: usize, y: usize) -> f32 {
        let [cosine, sine] = self.doubled_normal(x, y);
        (0.5 * libm::atan2f(sine, cosine)).rem_euclid(std::f32::consts::PI)
    }

    /// The strength if the pixel is the crest of its edge, else 0.
    pub fn thinned(&self, x: usize, y: usize) -> f32 {
        let [cosine, sine] = self.doubled_normal(x, y);
        let half = |cosine: f32| (0.5 + 0.5 * cosine).max(0.0).sqrt();
        let (across, down) = (half(cosine), half(-cosine));
        let (centre, row) = (self.index(x, y), if sine < 0.0 { -1 } else { 1 } * self.stride() as isize);
        let beside = |sign: isize| {
            let at = |offset: isize| self.strength[centre.wrapping_add_signed(sign * offset)];
            (at(0) * (1.0 - across) + at(1) * across) * (1.0 - down)
                + (at(row) * (1.0 - across) + at(row + 1) * across) * down
        };
        // The slack keeps both pixels of a crest that lies between them.
        let strength = self.strength[centre];
        if strength * 1.01 >= beside(1).max(beside(-1)) { strength } else { 0.0 }
    }
}
