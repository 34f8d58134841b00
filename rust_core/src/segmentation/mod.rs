//! Edges, superpixels, and the merging of regions.

pub mod berkeley;
pub mod edges;
pub mod graph;
pub mod grouping;
pub mod hierarchy;
pub mod superpixels;
pub mod union_find;
