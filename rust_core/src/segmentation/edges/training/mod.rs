//! Grows one tree of the forest from photographs that people have segmented.

mod split;
mod views;

use std::collections::VecDeque;

use fastrand::Rng;
use fearless_simd::prelude::*;
use fearless_simd::u16x16;
use split::{Sample, Splitter};
pub use views::Example;
use views::View;

use super::channels::{Channels, Feature, REACH, ROW, Tile};
use super::forest::{BATCH, FULL_WEIGHT, Forest, LEAF, Link, MAX_DEPTH, Trees, Walk};
use super::mask::{Mask, SIDE};
use super::vote::outline;
use crate::error::{Result, require};
use crate::runtime::simd::{Level, dispatch};

/// Patches drawn from each view: few enough that they seldom overlap much.
const PATCHES_PER_VIEW: usize = 2500;
/// Keeps the channels of all views, about 1.5 MB each, within reach of 32-bit offsets.
const MAX_PATCHES: usize = 3_000_000;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Half of them hold a boundary.
    pub patches: usize,
    /// The fewest patches in a leaf.
    pub leaf_size: usize,
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let Self { patches, leaf_size } = *self;
        require(
            (100..=MAX_PATCHES).contains(&patches),
            format_args!("patches must be 100 to {MAX_PATCHES}, not {patches}"),
        )?;
        require((1..=1000).contains(&leaf_size), format_args!("leaf_size must be 1 to 1000, not {leaf_size}"))
    }
}

pub fn grow_tree(level: Level, examples: &[Example], settings: &Settings, seed: u64) -> Result<Trees> {
    settings.validate()?;
    require(!examples.is_empty(), "training needs at least one segmented image")?;
    let mut rng = Rng::with_seed(seed);
    let mut order: Vec<_> = examples.iter().collect();
    rng.shuffle(&mut order);
    let views = settings.patches.div_ceil(PATCHES_PER_VIEW);
    let shown: Vec<_> = order.into_iter().cycle().take(views).collect();
    let (cells, mut samples) = draw_samples(level, &shown, settings.patches / views, &mut rng);
    require(samples.iter().any(|sample| sample.mask.area() > 0), "the training images have no boundaries")?;
    let mut tree = split_all(level, &cells, &mut samples, settings.leaf_size, &mut rng);
    drop((cells, samples));
    weigh_leaves(level, &mut tree, &shown, &mut rng);
    Ok(prune(&tree))
}

/// The channels of a random view of each example, and patches of them in the order of their corners.
fn draw_samples(level: Level, examples: &[&Example], each: usize, rng: &mut Rng) -> (Vec<u8>, Vec<Sample>) {
    let (mut cells, mut samples, mut channels) = (Vec::new(), Vec::new(), Channels::default());
    for example in examples {
        let view = View::random(level, example, rng);
        let tiles = Tile::covering(view.image.width(), view.image.height());
        for &tile in &tiles {
            channels.compute(level, &view.image, tile);
            let (first, quota) = (samples.len(), each.div_ceil(2 * tiles.len()));
            let mut missing = [quota, quota];
            // Bounded, since a tile may have no boundary at all.
            for _ in 0..20 * quota {
                let (column, row) =
                    (rng.u32(..tile.columns as u32) as usize, rng.u32(..tile.rows as u32) as usize);
                let Some(corner) = view.patch_corner(tile, column, row) else { continue };
                let mask = dispatch!(level, simd => view.mask(simd, rng.u32(..view.people() as u32) as usize, corner));
                let missing_here = &mut missing[usize::from(mask != Mask::default())];
                if *missing_here > 0 {
                    *missing_here -= 1;
                    samples.push(Sample { corner: (cells.len() + row * ROW + column) as u32, mask });
                }
                if missing == [0, 0] {
                    break;
                }
            }
            samples[first..].sort_by_key(|sample| sample.corner);
            cells.extend_from_slice(&channels.cells);
        }
    }
    debug_assert!(cells.len() + REACH < u32::MAX as usize);
    (cells, samples)
}

/// A tree whose leaves have weight 1 if they have a mask.
fn split_all(level: Level, cells: &[u8], samples: &mut [Sample], leaf_size: usize, rng: &mut Rng) -> Trees {
    enum Node {
        Split { feature: u16, threshold: i16, first_child: usize },
        Leaf(Option<Mask>),
    }
    let (mut splitter, features) = (Splitter::new(leaf_size), Feature::all());
    // Depth first, so that a small node's patches are still in the cache.
    let (mut nodes, mut pending) = (vec![Node::Leaf(None)], vec![(0, 0, samples)]);
    let mut seconds = Vec::new();
    while let Some((index, depth, samples)) = pending.pop() {
        let split = (depth < MAX_DEPTH)
            .then(|| dispatch!(level, _ => splitter.choose(cells, &features, samples, rng)));
        let Some((feature, threshold)) = split.flatten() else {
            nodes[index] = Node::Leaf(dispatch!(level, _ => split::typical_mask(samples)));
            continue;
        };
        let mut firsts = 0;
        seconds.clear();
        for i in 0..samples.len() {
            let sample = samples[i];
            if features[usize::from(feature)].at(cells, sample.corner as usize) > threshold {
                seconds.push(sample);
            } else {
                samples[firsts] = sample;
                firsts += 1;
            }
        }
        let (first, second) = samples.split_at_mut(firsts);
        second.copy_from_slice(&seconds);
        let first_child = nodes.len();
        nodes[index] = Node::Split { feature, threshold, first_child };
        nodes.extend([Node::Leaf(None), Node::Leaf(None)]);
        pending.extend([(first_child, depth + 1, first), (first_child + 1, depth + 1, second)]);
    }
    let (mut tree, mut queue) =
        (Trees { sizes: vec![nodes.len() as u32], ..Trees::default() }, VecDeque::from([0]));
    while let Some(index) = queue.pop_front() {
        let (feature, value) = match nodes[index] {
            Node::Split { feature, threshold, first_child } => {
                queue.extend([first_child, first_child + 1]);
                (feature, threshold)
            }
            Node::Leaf(mask) => {
                tree.masks.extend(mask);
                (LEAF, i16::from(mask.is_some()))
            }
        };
        tree.features.push(feature);
        tree.values.push(value);
    }
    tree
}

/// Sets each leaf's weight to how often its outline lies on people's boundaries, in fresh views.
/// The patches that it grew from would flatter it, and hold too many boundaries.
fn weigh_leaves(level: Level, tree: &mut Trees, examples: &[&Example], rng: &mut Rng) {
    /// Imagined misses, which keep a leaf that is seldom reached from a high weight.
    const DOUBT: f32 = 2.0;
    let forest = Forest::new(tree.clone()).expect("a grown tree is well formed");
    let outlines: Vec<Mask> = dispatch!(level, simd => {
        tree.masks.iter().map(|mask| Mask(outline(simd, u16x16::load_array(simd, mask.0)).to_array())).collect()
    });
    let mut tallies = vec![(0.0, DOUBT); outlines.len()];
    let mut channels = Channels::default();
    for example in examples {
        let view = View::random(level, example, rng);
        let consensus = view.consensus();
        for tile in Tile::covering(view.image.width(), view.image.height()) {
            channels.compute(level, &view.image, tile);
            let (mut walks, mut corners) = (Vec::new(), Vec::new());
            for row in 0..tile.rows {
                for column in (row % 2..tile.columns).step_by(2) {
                    let Some(corner) = view.patch_corner(tile, column, row) else { continue };
                    walks.push(Walk {
                        corner: (row * ROW + column) as u32,
                        node: 0,
                        slot: corners.len() as u32,
                    });
                    corners.push(corner);
                }
            }
            let mut leaves = vec![Link::default(); walks.len()];
            walks.chunks_mut(BATCH).for_each(|walks| forest.descend(&channels.cells, walks, &mut leaves));
            for (leaf, (left, top)) in leaves.into_iter().zip(corners).filter(|(leaf, _)| leaf.value() > 0) {
                let outline = outlines[leaf.index()];
                let agreed = dispatch!(level, simd => {
                    let mut sums = u16x16::splat(simd, 0);
                    for (y, &bits) in outline.0.iter().enumerate() {
                        let shares = u16x16::from_slice(simd, &consensus.row(top + y)[left..left + SIDE]);
                        sums = fearless_simd::mask16x16::from_bitmask(simd, bits.into()).select(sums + shares, sums);
                    }
                    f32::from(sums.reduce_sum()) / (255 * outline.area()) as f32
                });
                let (hits, visits) = &mut tallies[leaf.index()];
                (*hits, *visits) = (*hits + agreed, *visits + 1.0);
            }
        }
    }
    let voters = tree
        .features
        .iter()
        .zip(&mut tree.values)
        .filter(|(feature, value)| **feature == LEAF && **value > 0);
    for ((_, value), (hits, visits)) in voters.zip(tallies) {
        *value = ((hits / visits * f32::from(FULL_WEIGHT)).round() as i16).max(1);
    }
}

/// Silences leaves that are nearly always wrong, and cuts off subtrees with no other leaves.
fn prune(tree: &Trees) -> Trees {
    const LEAST_WEIGHT: i16 = 5;
    let (mut splits, mut voters) = (0, 0);
    // For a split, its first child; for a leaf, its mask.
    let links: Vec<usize> = (tree.features.iter().zip(&tree.values))
        .map(|(&feature, &value)| {
            let link = if feature == LEAF { voters } else { 2 * splits + 1 };
            splits += usize::from(feature != LEAF);
            voters += usize::from(feature == LEAF && value > 0);
            link
        })
        .collect();
    let mut heard = vec![false; links.len()];
    for (index, &link) in links.iter().enumerate().rev() {
        heard[index] = if tree.features[index] == LEAF {
            tree.values[index] >= LEAST_WEIGHT
        } else {
            heard[link] || heard[link + 1]
        };
    }
    let (mut pruned, mut queue) = (Trees::default(), VecDeque::from([0]));
    while let Some(index) = queue.pop_front() {
        let (feature, value) =
            if heard[index] { (tree.features[index], tree.values[index]) } else { (LEAF, 0) };
        if feature != LEAF {
            queue.extend([links[index], links[index] + 1]);
        } else if value > 0 {
            pruned.masks.push(tree.masks[links[index]]);
        }
        pruned.features.push(feature);
        pruned.values.push(value);
    }
    pruned.sizes.push(pruned.features.len() as u32);
    pruned
}
