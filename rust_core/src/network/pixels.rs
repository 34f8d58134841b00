//! A picture as a network's input: 7-bit RGB and a spare byte, stretched so that a dim one keeps its detail.

use super::tensor::{MAX_ACTIVATION, SIGNED_ZERO, Tensor};
use crate::image::Rgb;
use crate::runtime::simd::{Level, dispatch};

pub const PIXEL_CHANNELS: usize = 4;
/// A narrower range is stretched no further than this one: the rest is noise.
const NARROWEST: u16 = 64;

/// The level that becomes black, and the gain from there in 256ths.
fn stretch(low: u8, high: u8) -> (u8, u16) {
    let (low, range) = (u16::from(low), u16::from(high - low));
    let spread = range.max(NARROWEST);
    // What is not stretched is shared out as it was between the dark end and the bright.
    (
        (low - (spread - range) * low / (255 - range).max(1)) as u8,
        (u16::from(MAX_ACTIVATION) * 256 + 127) / spread,
    )
}

pub fn extract(level: Level, image: &Rgb, out: &mut Tensor) {
    out.reshape([image.width(), image.height()], PIXEL_CHANNELS, SIGNED_ZERO);
    dispatch!(level, _ => {
        let (mut lows, mut highs) = ([u8::MAX; 32], [0; 32]);
        for plane in &image.planes {
            for y in 0..plane.height {
                let (chunks, rest) = plane.row(y).as_chunks::<32>();
                for chunk in chunks.iter().copied().chain(rest.iter().map(|&value| [value; 32])) {
                    for ((low, high), value) in lows.iter_mut().zip(&mut highs).zip(chunk) {
                        (*low, *high) = (value.min(*low), value.max(*high));
                    }
                }
            }
        }
        let (black, gain) = stretch(lows.into_iter().fold(u8::MAX, u8::min), highs.into_iter().fold(0, u8::max));
        let byte = |value: u8| u32::from(u16::from(value.wrapping_sub(black)).wrapping_mul(gain).wrapping_add(128) >> 8);
        for y in 0..image.height() {
            let [red, green, blue] = image.planes.each_ref().map(|plane| plane.row(y));
            for (cell, ((&r, &g), &b)) in out.row_mut(y).as_chunks_mut().0.iter_mut().zip(red.iter().zip(green).zip(blue)) {
                *cell = (byte(r) | byte(g) << 8 | byte(b) << 16 | u32::from(SIGNED_ZERO) << 24).to_le_bytes();
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::image::Plane;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]
        #[test]
        fn every_level_spans_the_bytes_but_amplifies_at_most_fourfold(ends: [u8; 2], width in 2..80usize) {
            let [low, high] = [ends[0].min(ends[1]), ends[0].max(ends[1])].map(usize::from);
            let image = Rgb { planes: [0; 3].map(|_| Plane::from_fn(width, 2, |x, _| (low + (high - low) * x / (width - 1)) as u8)) };
            for level in Level::available() {
                let mut out = Tensor::default();
                extract(level, &image, &mut out);
                let (first, last) = (out.row(1)[2], out.row(1)[4 * width - 2]);
                let wanted = 127.0 * (high - low) as f32 / (high - low).max(64) as f32;
                prop_assert!(last <= MAX_ACTIVATION && (f32::from(last - first) - wanted).abs() <= 1.5);
            }
        }
    }
}
