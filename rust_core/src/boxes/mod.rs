//! Rectangles, their suppression, and the user's filters.

pub mod distinct;
pub mod ignored;
pub mod nms;
pub mod polygon;
mod rect;
pub mod selection;
pub mod soft_nms;

pub use rect::{Candidate, Rect, keep_best};
