//! Class-agnostic object proposals on a CPU.
//!
//! A [`Proposer`] takes a [`Picture`] and gives scored boxes. A [`Tracker`] follows them through a video. A
//! [`Segmenter`] finds edges and nested regions, and a [`Labeller`] superpixels.
//!
//! ```
//! use objectness::{ModelBytes, Picture, Proposer, Settings};
//!
//! let bytes = &std::fs::read("../python/objectness/models/ranked.safetensors")?;
//! let proposer = Proposer::new("ranked", ModelBytes { name: "ranked", bytes }, Settings::default())?;
//!
//! let mut pixels = vec![[90_u8; 3]; 320 * 240];
//! pixels.chunks_mut(320).skip(80).take(70).for_each(|row| row[100..190].fill([240, 60, 30]));
//! let found = proposer.propose(&Picture::rgb(pixels.as_flattened(), 320, 240))?;
//! assert!((found.rects()[0].x1 - 100.0).abs() < 5.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![warn(missing_docs)]

// Each layer imports only those above it.
mod error;

mod runtime;

mod boxes;
mod image;

mod network;
mod segmentation;

mod methods;

mod temporal;

mod engine;

#[cfg(test)]
mod testing;

pub use boxes::Rect;
pub use boxes::ignored::Region;
pub use boxes::selection::Filters;
pub use engine::{
    Analysis, Intrinsics, Labeller, Position, Proposer, Screen, Segmenter, Settings, Shrunk, Tracked,
    Tracker, Tracks, Tree, locate, resize, simd_level, training,
};
pub use error::{Error, Result};
pub use image::Grid;
pub use image::resample::{Layer, Orientation};
pub use image::shrink::{MAX_PIXELS, Picture, YuvMatrix};
pub use methods::DEFAULT_SIZE;
pub use runtime::model_file::ModelBytes;
pub use segmentation::edges::Quality;
pub use temporal::events::{Event, EventKind, Zone};
