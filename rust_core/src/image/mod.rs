//! From a caller's pixels to the planes that kernels read.

pub mod lab;
mod planes;
pub mod resample;
pub mod shrink;

pub use planes::{Grid, Plane, ROW_SLACK, Rgb, grow};
