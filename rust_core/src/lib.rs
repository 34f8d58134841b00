//! Class-agnostic object proposals on a CPU.
//!
//! An [`engine::Engine`] shrinks a [`shrink::Picture`] to a working size, runs one method on it and
//! returns the boxes that pass the user's [`selection::Filters`].

pub mod boxes;
pub mod engine;
pub mod error;
pub mod image;
pub mod methods;
pub mod model_file;
pub mod resample;
pub mod selection;
pub mod shrink;
pub mod simd;
pub mod stages;
#[cfg(test)]
mod testing;
pub mod threads;

pub use error::{Error, Result};
