//! The layers of a network in 8-bit integers.

pub mod convolution;
pub mod cues;
pub mod roi_pooling;
pub mod tensor;
