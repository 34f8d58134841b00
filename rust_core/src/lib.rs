//! Class-agnostic object proposals on a CPU.
//!
//! An [`engine::Engine`] shrinks a [`shrink::Picture`] to a working size, runs one method on it and
//! returns the boxes that pass the user's [`selection::Filters`].

pub mod berkeley;
pub mod bing;
pub mod bing_e;
pub mod box_table;
pub mod boxes;
mod chance_queue;
pub mod edges;
pub mod engine;
pub mod error;
pub mod graph;
pub mod grouping;
pub mod hierarchy;
pub mod image;
pub mod lab;
pub mod lanes;
mod logistic;
pub mod methods;
pub mod model_file;
pub mod ranked;
pub mod regions;
pub mod resample;
pub mod selection;
pub mod shrink;
pub mod simd;
pub mod stages;
pub mod superpixels;
pub mod suppression;
pub mod temporal;
#[cfg(test)]
mod testing;
pub mod threads;
pub mod union_find;

pub use error::{Error, Result};
