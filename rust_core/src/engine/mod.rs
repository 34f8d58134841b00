//! The crate's public face: it owns models, threads and buffers, and runs the kernels in order.

mod depth;
mod labeller;
mod proposer;
mod segmenter;
mod tracker;
pub mod training;

pub use depth::{Intrinsics, Position, locate};
pub use labeller::Labeller;
pub use proposer::{Analysis, Proposer, Settings};
pub use segmenter::{Segmenter, Tree};
pub use tracker::{Screen, Shrunk, Tracked, Tracker, Tracks};

use crate::image::Rgb;
use crate::image::shrink::{MAX_PIXELS, Picture, Shrinker};
use crate::runtime::simd::Level;
use crate::{Error, Result};

/// The instruction set in use: the processor's best, unless `OBJECTNESS_SIMD` names a lower one.
pub fn simd_level() -> Result<&'static str> {
    Ok(Level::chosen()?.name())
}

/// The upright picture at this width and height, as packed RGB.
pub fn resize(picture: &Picture, size: [usize; 2]) -> Result<Vec<u8>> {
    Ok(planes(picture, size)?.interleaved(Level::chosen()?))
}

fn planes(picture: &Picture, [width, height]: [usize; 2]) -> Result<Rgb> {
    picture.validate()?;
    if !(1..=MAX_PIXELS).contains(&width.saturating_mul(height)) {
        return Err(Error::Picture(format!("cannot resize an image to {width}x{height}")));
    }
    let mut image = Rgb::default();
    Shrinker::default().resize(Level::chosen()?, picture, [width, height], &mut image);
    Ok(image)
}
