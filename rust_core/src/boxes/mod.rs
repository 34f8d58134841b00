//! Rectangles, their suppression, and the user's filters.

pub mod nms;
mod rect;
pub mod selection;
pub mod soft_nms;

pub use rect::{Candidate, Rect, keep_best};
