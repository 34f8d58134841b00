//! The trees: their stored form, and the walk from a site to its leaf.

use super::channels::Feature;
use super::mask::{Mask, SIDE};
use crate::Result;
use crate::runtime::model_file::{ModelBytes, ModelFile};

pub const KIND: &str = "edges";
pub const VERSION: u32 = 2;
/// Stands in a leaf's place among the feature numbers.
pub const LEAF: u16 = u16::MAX;
/// The weight of a leaf whose boundary is always right.
pub const FULL_WEIGHT: u16 = 127;
pub const MAX_DEPTH: u8 = 64;
pub const MAX_TREES: usize = 64;
/// Walks that move together: enough to hide cache misses, few enough to stay in the first cache.
pub const BATCH: usize = 1024;
const MAX_NODES: usize = 1 << 23;
const MAX_WEIGHT: f32 = 1000.0;

/// Trees as a model file holds them. Each tree's nodes are in breadth-first order, so the children
/// of its k-th split are its nodes 2k + 1 and 2k + 2, and no links need storing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trees {
    /// The nodes in each tree.
    pub sizes: Vec<u32>,
    /// For each node, an index into [`Feature::all`], or [`LEAF`].
    pub features: Vec<u16>,
    /// A split's threshold, above which the second child is taken, or a leaf's weight.
    pub values: Vec<i16>,
    /// One for each leaf of non-zero weight.
    pub masks: Vec<Mask>,
}

/// 23 bits of index and 9 of value: a split's first child and threshold, or a leaf's mask and weight.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link(u32);

impl Link {
    fn new(index: usize, value: i16) -> Self {
        Self((index as u32) | (i32::from(value) << 23) as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize % MAX_NODES
    }

    #[inline(always)]
    pub fn value(self) -> i16 {
        (self.0 as i32 >> 23) as i16
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(8))]
struct Node {
    /// The default in a leaf.
    feature: Feature,
    link: Link,
}

/// One site's way down one tree.
#[derive(Clone, Copy, Default)]
pub struct Walk {
    /// Of the site's patch in the tile's cells.
    pub corner: u32,
    pub node: u32,
    /// Where the leaf is to be written.
    pub slot: u32,
}

/// Two logistic regressions on what the forest sees, which `train edges` fits once it has grown.
#[derive(Clone, Copy)]
pub struct Regressions {
    /// Whether people draw a boundary: the weights of `hierarchy::boundary_log_odds`.
    pub boundary: [f32; 6],
    /// Whether a group of regions is an object: the weights of the ranking in `regions`.
    pub group: [f32; 12],
}

impl Regressions {
    /// What a file of version 1, which holds none, has always been run with.
    pub const OF_VERSION_1: Self = Self {
        boundary: [2.36, 1.9, 0.28, -0.24, 0.2, 0.59],
        group: [1.0, -0.7, -1.55, 0.55, -0.35, -0.72, -0.37, -0.083, -0.32, 1.0, 0.25, -0.52],
    };
}

pub struct Forest {
    pub regressions: Regressions,
    nodes: Vec<Node>,
    pub(super) roots: Vec<u32>,
    pub(super) masks: Vec<Mask>,
}

impl Forest {
    pub fn load(model: ModelBytes) -> Result<Self> {
        let file = ModelFile::open(model, KIND, VERSION)?;
        let (sizes, [_]) = file.tensor("sizes")?;
        let (features, [nodes]) = file.tensor("features")?;
        let values = file.shaped("values", [nodes])?;
        let (rows, [_, side]) = file.tensor::<u16, 2>("masks")?;
        if side != SIDE {
            return Err(file.damaged("its masks have the wrong size"));
        }
        let masks = rows.as_chunks().0.iter().copied().map(Mask).collect();
        let mut forest =
            Self::new(Trees { sizes, features, values, masks }).map_err(|reason| file.damaged(reason))?;
        if file.version > 1 {
            let (boundary, group) = (file.array("boundary_weights")?, file.array("group_weights")?);
            if boundary.iter().chain(&group).any(|weight| weight.abs() > MAX_WEIGHT) {
                return Err(file.damaged("a regression's weight is out of range"));
            }
            forest.regressions = Regressions { boundary, group };
        }
        Ok(forest)
    }

    /// Checks that every walk ends, within [`MAX_DEPTH`] steps, at a leaf with a mask.
    pub fn new(Trees { sizes, features, values, masks }: Trees) -> std::result::Result<Self, &'static str> {
        let check = |holds, reason| if holds { Ok(()) } else { Err(reason) };
        let total: u64 = sizes.iter().map(|&size| u64::from(size)).sum();
        check((1..=MAX_TREES).contains(&sizes.len()), "it must have 1 to 64 trees")?;
        check(
            total == features.len() as u64 && total == values.len() as u64,
            "its trees' sizes do not add up",
        )?;
        check(features.len() < MAX_NODES, "it has over 8 million nodes")?;
        let all = Feature::all();
        let (mut nodes, mut roots, mut voters) = (Vec::with_capacity(features.len()), Vec::new(), 0);
        for size in sizes {
            let (root, end) = (nodes.len(), nodes.len() + size as usize);
            let (mut next_child, mut depth, mut depth_end) = (root + 1, 0, root + 1);
            for index in root..end {
                check(index < next_child, "a node has no parent")?;
                if index == depth_end {
                    (depth, depth_end) = (depth + 1, next_child);
                    check(depth <= MAX_DEPTH, "a tree is over 64 deep")?;
                }
                let value = values[index];
                nodes.push(if features[index] == LEAF {
                    check((0..=FULL_WEIGHT as i16).contains(&value), "a leaf's weight is out of range")?;
                    let link = Link::new(voters, value);
                    voters += usize::from(value > 0);
                    Node { feature: Feature::default(), link }
                } else {
                    let feature =
                        *all.get(usize::from(features[index])).ok_or("a split has no such feature")?;
                    check((-255..=255).contains(&value), "a threshold is out of range")?;
                    next_child += 2;
                    Node { feature, link: Link::new(next_child - 2, value) }
                });
            }
            check(next_child == end, "a split has no children")?;
            roots.push(root as u32);
        }
        check(voters == masks.len(), "its leaves and masks differ in number")?;
        Ok(Self { regressions: Regressions::OF_VERSION_1, nodes, roots, masks })
    }

    /// Takes up to [`BATCH`] walks to their leaves. All move one level at a time, in short loops with
    /// no branch or address that depends on the data, so that the processor overlaps their cache misses.
    pub(super) fn descend(&self, cells: &[u8], mut walks: &mut [Walk], leaves: &mut [Link]) {
        let mut nodes = [Node::default(); BATCH];
        while !walks.is_empty() {
            let nodes = &mut nodes[..walks.len()];
            for (node, walk) in nodes.iter_mut().zip(&*walks) {
                *node = self.nodes[walk.node as usize];
            }
            for (Node { feature, link }, walk) in nodes.iter().zip(&mut *walks) {
                walk.node =
                    link.index() as u32 + u32::from(feature.at(cells, walk.corner as usize) > link.value());
            }
            let mut unfinished = 0;
            for (index, node) in nodes.iter().enumerate() {
                let walk = walks[index];
                leaves[walk.slot as usize] = node.link;
                walks[unfinished] = walk;
                unfinished += usize::from(node.feature.varies());
            }
            walks = &mut walks[..unfinished];
        }
    }
}
