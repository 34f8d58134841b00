//! sRGB to 8-bit CIELAB (D65): L × 2.55, a + 128 and b + 128, each within two levels of exact.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::image::{Plane, Rgb};
use crate::runtime::lanes::{load, rounded, store};
use crate::runtime::simd::{Level, dispatch};

/// From linear RGB to X, Y and Z over their values for white.
const TO_XYZ: [[f32; 3]; 3] =
    [[0.433_953, 0.376_219, 0.189_828], [0.212_671, 0.715_160, 0.072_169], [0.017_758, 0.109_477, 0.872_765]];

pub fn convert(level: Level, image: &Rgb, lab: &mut [Plane<u8>; 3]) {
    lab.iter_mut().for_each(|plane| plane.reshape(image.width(), image.height()));
    for y in 0..image.height() {
        let rows = lab.each_mut().map(|plane| plane.padded_row_mut(y));
        dispatch!(level, simd => convert_run(simd, image, y, 0..image.width(), rows));
    }
}

/// Converts a part of row `y`, and writes it from the start of `lab`, in whole vectors.
#[inline(always)]
pub fn convert_run<S: Simd>(simd: S, image: &Rgb, y: usize, columns: Range<usize>, mut lab: [&mut [u8]; 3]) {
    // Each step goes through a short buffer. As one long chain, a pixel's steps would keep the processor waiting.
    const RUN: usize = 128;
    let mut values = [[0.0; RUN]; 3];
    for start in columns.clone().step_by(RUN) {
        let length = RUN.min(columns.end - start).next_multiple_of(S::u8s::LEN);
        for (values, plane) in values.iter_mut().zip(&image.planes) {
            for x in (0..length).step_by(S::u8s::LEN) {
                let four_pixels: S::u32s = load::<S, S::u8s>(simd, plane.padded_row(y), start + x).bitcast();
                for byte in 0..4 {
                    store(linear::<S>(four_pixels >> (8 * byte as u32)), values, x + byte * S::f32s::LEN);
                }
            }
        }
        for x in (0..length).step_by(S::f32s::LEN) {
            let rgb: [S::f32s; 3] =
                [load(simd, &values[0], x), load(simd, &values[1], x), load(simd, &values[2], x)];
            for (values, weights) in values.iter_mut().zip(&TO_XYZ) {
                store(rgb[0] * weights[0] + rgb[1] * weights[1] + rgb[2] * weights[2], values, x);
            }
        }
        for x in (0..length).step_by(S::f32s::LEN) {
            for values in &mut values {
                store(compress::<S>(load(simd, values, x)), values, x);
            }
        }
        for first in (0..length).step_by(S::u8s::LEN) {
            let mut packed = [S::u32s::splat(simd, 0); 3];
            for byte in 0..4 {
                let at = first + byte * S::f32s::LEN;
                let [x, y, z]: [S::f32s; 3] =
                    [load(simd, &values[0], at), load(simd, &values[1], at), load(simd, &values[2], at)];
                let channels =
                    [y * (116.0 * 2.55) - 16.0 * 2.55, (x - y) * 500.0 + 128.0, (y - z) * 200.0 + 128.0];
                for (packed, &channel) in packed.iter_mut().zip(&channels) {
                    *packed |= (rounded::<S>(channel) & 0xff) << (8 * byte as u32);
                }
            }
            for (packed, row) in packed.iter().zip(&mut lab) {
                store(packed.bitcast::<S::u8s>(), row, start - columns.start + first);
            }
        }
    }
}

/// Undoes the gamma of each lane's low byte, by a quartic fitted for the least error in L.
#[inline(always)]
fn linear<S: Simd>(bytes: S::u32s) -> S::f32s {
    const TERMS: [f32; 4] = [
        0.047_466_57 / 255.0,
        0.470_322_9 / 65_025.0,
        0.671_077_3 / 16_581_375.0,
        -0.188_934 / 4.228_250_6e9,
    ];
    let value: S::f32s = (bytes & 0xff).cast_signed().to_float();
    (((value * TERMS[3] + TERMS[2]) * value + TERMS[1]) * value + TERMS[0]) * value
}

/// CIELAB's cube root with a straight toe. A float's bits are roughly its logarithm, which gives the
/// inverse root within 4%; a quadratic in the error corrects that.
#[inline(always)]
fn compress<S: Simd>(value: S::f32s) -> S::f32s {
    let logarithm: S::f32s = value.bitcast::<S::i32s>().to_float();
    let inverse: S::f32s = S::i32s::truncate_from(logarithm * (-1.0 / 3.0) + 1_419_914_000.0).bitcast();
    let root = value * inverse * inverse;
    let error = root * inverse;
    value
        .simd_gt(0.008_856)
        .select(root * ((error * 0.558 - 1.7865) * error + 2.2285), value * 7.787 + 16.0 / 116.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(rgb: [u8; 3]) -> [f64; 3] {
        let linear = rgb
            .map(|v| f64::from(v) / 255.0)
            .map(|v| if v > 0.04045 { ((v + 0.055) / 1.055).powf(2.4) } else { v / 12.92 });
        let xyz = TO_XYZ.map(|row| (0..3).map(|at| f64::from(row[at]) * linear[at]).sum::<f64>());
        let [x, y, z] = xyz.map(|t| if t > 0.008_856 { t.cbrt() } else { 7.787 * t + 16.0 / 116.0 });
        [(116.0 * y - 16.0) * 2.55, 500.0 * (x - y) + 128.0, 200.0 * (y - z) + 128.0]
    }

    #[test]
    fn is_near_the_exact_conversion_and_the_same_on_every_level() {
        let colour = |x: usize, y: usize| [x as u8, (y % 18 * 15) as u8, (y / 18 * 15) as u8];
        let image = Rgb {
            planes: [0, 1, 2].map(|channel| Plane::from_fn(256, 18 * 18, |x, y| colour(x, y)[channel])),
        };
        let mut first = None;
        for level in Level::available() {
            let mut lab = Default::default();
            convert(level, &image, &mut lab);
            let values = lab.each_ref().map(Plane::to_vec);
            for (channel, values) in values.iter().enumerate() {
                let error =
                    |(at, &value)| (f64::from(value) - exact(colour(at % 256, at / 256))[channel]).abs();
                assert!(values.iter().enumerate().map(error).all(|error| error <= 2.0));
            }
            assert!(*first.get_or_insert(values.clone()) == values);
        }
    }
}
