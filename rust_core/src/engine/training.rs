//! What training and scoring need, computed by the code that inference itself runs.

use std::sync::Arc;

use super::{Proposer, planes};
use crate::Result;
use crate::boxes::Rect;
use crate::image::Grid;
use crate::image::shrink::Picture;
use crate::methods::DEFAULT_SIZE;
use crate::methods::bing::{self, Line, SIDES, Search};
use crate::methods::ranked::merged::MergedRegions;
pub use crate::methods::regions::RegionSamples;
use crate::network::cues::Cues;
use crate::network::pixels;
use crate::network::tensor::Tensor;
use crate::runtime::clock::StageClock;
pub use crate::runtime::model_file::checksum;
use crate::runtime::simd::Level;
use crate::segmentation::berkeley;
use crate::segmentation::edges::training::{self as forest, Example};
use crate::segmentation::edges::{self, Regressions};

/// For each of BING's window sizes, the halvings across and down that make it 8×8, and the normed gradients.
pub fn bing_gradients(picture: &Picture) -> Result<Vec<(bing::Scale, Grid<u8>)>> {
    let maps = bing::gradient_maps(Level::chosen()?, &planes(picture, picture.size_within(DEFAULT_SIZE))?);
    Ok(maps.iter().map(|(scale, map)| (*scale, Grid::of(map))).collect())
}

/// Every window that suppression leaves: its box, its score, and its size's entry in the calibration table.
pub fn bing_windows(picture: &Picture, filter: bing::Weights<f32>) -> Result<(Vec<Rect>, Vec<f32>, Vec<u8>)> {
    let image = planes(picture, picture.size_within(DEFAULT_SIZE))?;
    // Any rising line orders a size's windows; this one keeps every probability between 0 and 1.
    let reach = 2.0 * 255.0 * filter.as_flattened().iter().map(|weight| weight.abs()).sum::<f32>();
    let calibration = [[Line { slope: 0.7 / reach, bias: 0.3 }; SIDES]; SIDES];
    let model = Arc::new(bing::Model::new(filter, calibration, bing::Options::default())?);
    let (mut rects, mut scores, mut entries) = (vec![], vec![], vec![]);
    Search::new(model).run(Level::chosen()?, &image, &mut StageClock::default(), |window| {
        let place = bing::Model::table_place(window.scale, image.width().max(image.height()));
        rects.push(window.rect);
        scores.push(window.score);
        entries.push(place[1].round() as u8 * SIDES as u8 + place[0].round() as u8);
        true
    });
    Ok((rects, scores, entries))
}

/// For a picture at its own size: the network's input as rows, columns and channels, and the boxes of merged
/// regions.
pub fn ranked_inputs(picture: &Picture, cues: bool) -> Result<(Vec<u8>, [usize; 3], Vec<Rect>)> {
    let (image, level) = (planes(picture, picture.upright_size())?, Level::chosen()?);
    let (mut input, mut regions) = (Tensor::default(), vec![]);
    if cues {
        Cues::default().extract(level, &image, &mut input)
    } else {
        pixels::extract(level, &image, &mut input)
    }
    MergedRegions::default().run(level, &image, &mut regions);
    Ok((input.to_vec(), [input.height, input.width, input.channels], regions))
}

/// What the regressions of a `regions` proposer's forest see of a picture.
pub fn region_samples(proposer: &Proposer, picture: &Picture) -> Result<RegionSamples> {
    Ok(proposer.propose(picture)?.regions()?.samples())
}

/// The Berkeley benchmark's counts at each threshold: people's boundary pixels matched and in all, then ours.
pub fn boundary_counts(strength: &Grid<f32>, thresholds: &[f32], people: &[Grid<bool>]) -> Result<Grid<u32>> {
    let people: Vec<_> = people.iter().map(Grid::to_plane).collect();
    berkeley::boundary_counts(&strength.to_plane(), thresholds, &people).map(Grid::from_rows)
}

/// One tree's tensors, as an edge forest's file names them: `sizes`, `features`, `values` and `masks`.
pub type TreeTensors = (Vec<u32>, Vec<u16>, Vec<i16>, Grid<u16>);

/// Grows the trees of an edge forest.
pub struct EdgeTrainer {
    examples: Vec<Example>,
    settings: forest::Settings,
}

impl EdgeTrainer {
    /// The kind and version of the file that it trains for.
    pub const MODEL: (&str, u32) = (edges::KIND, edges::VERSION);
    /// The most trees in a forest.
    pub const MAX_TREES: usize = edges::MAX_TREES;
    /// The boundary and group weights of a version 1 forest, from which fitting starts.
    pub const FIRST_WEIGHTS: ([f32; 6], [f32; 12]) =
        (Regressions::OF_VERSION_1.boundary, Regressions::OF_VERSION_1.group);

    /// Each tree sees `patches` examples, and a leaf holds at least `leaf_size`.
    pub fn new(patches: usize, leaf_size: usize) -> Result<Self> {
        let settings = forest::Settings { patches, leaf_size };
        settings.validate()?;
        Ok(Self { examples: vec![], settings })
    }

    /// Adds a photograph, with a label map from each person who segmented it.
    pub fn add(&mut self, picture: &Picture, segmentations: &[Grid<u16>]) -> Result<()> {
        let image = planes(picture, picture.upright_size())?;
        self.examples.push(Example::new(image, segmentations.iter().map(Grid::to_plane).collect())?);
        Ok(())
    }

    /// The same seed and photographs give the same tree.
    pub fn grow(&self, seed: u64) -> Result<TreeTensors> {
        let tree = forest::grow_tree(Level::chosen()?, &self.examples, &self.settings, seed)?;
        Ok((tree.sizes, tree.features, tree.values, Grid::from_rows(tree.masks.iter().map(|mask| mask.0))))
    }
}
