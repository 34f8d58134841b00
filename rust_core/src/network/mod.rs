//! The layers of a network in 8-bit integers.

pub mod convolution;
pub mod cues;
pub mod depthwise;
mod dot;
pub mod pixels;
mod requantise;
pub mod roi_pooling;
pub mod tensor;

pub use requantise::{BLOCK, Skip};
