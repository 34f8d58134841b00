//! Edges and nested regions, at a picture's full size.

use super::planes;
use crate::Result;
use crate::image::shrink::Picture;
use crate::image::{Grid, Rgb};
use crate::runtime::clock::StageClock;
use crate::runtime::model_file::ModelBytes;
use crate::runtime::simd::Level;
use crate::runtime::threads::Threads;
use crate::runtime::{Context, Pool};
use crate::segmentation::edges::{self, Detector, EdgeMap, Forest, Quality};
use crate::segmentation::hierarchy::Hierarchy;

/// Buffers for larger images are not kept, so that one photograph does not pin its memory.
const MOST_PIXELS_KEPT: usize = 1 << 20;

/// A picture's finest regions, and the order in which they merge into one.
pub struct Tree {
    /// The finest regions, numbered from 0.
    pub basins: Grid<u32>,
    /// Pairs of basins whose regions merge; the first goes on to name the union.
    pub merges: Grid<u32>,
    /// Of the merges, from 0 to 1, never falling.
    pub levels: Vec<f32>,
    /// The level at which each boundary vanishes. Pixel (x, y) is at (2x + 1, 2y + 1).
    pub ucm: Grid<f32>,
}

impl Tree {
    /// The tree of any edge map, and rows of (basin, basin, length, summed strength) for its arcs.
    pub fn from_edges(strength: &Grid<f32>) -> Result<(Self, Grid<f64>)> {
        edges::check_size([strength.width, strength.height])?;
        let (level, mut edges, mut hierarchy) = (Level::chosen()?, EdgeMap::default(), Hierarchy::default());
        edges.set(level, &strength.to_plane(), false);
        hierarchy.build(
            &edges,
            &mut Context { level, threads: &Threads::one(), clock: &mut StageClock::default() },
        );
        let arcs = hierarchy
            .borders()
            .iter()
            .map(|&(a, b, arc)| [a.into(), b.into(), arc.length.into(), arc.strength.into()]);
        Ok((Self::of(&hierarchy), Grid::from_rows(arcs)))
    }

    fn of(hierarchy: &Hierarchy) -> Self {
        let Hierarchy { basins, merges, .. } = hierarchy;
        Self {
            basins: Grid::of(basins),
            merges: Grid::from_rows(merges.iter().map(|merge| [merge.kept, merge.gone])),
            levels: merges.iter().map(|merge| merge.cost).collect(),
            ucm: Grid { width: 2 * basins.width + 1, height: 2 * basins.height + 1, values: hierarchy.ucm() },
        }
    }
}

/// Runs an edge forest, from any number of threads at once.
pub struct Segmenter {
    forest: Forest,
    quality: Quality,
    threads: Threads,
    level: Level,
    idle: Pool<Box<(Detector, Hierarchy)>>,
}

impl Segmenter {
    /// `threads` are the cores that one picture may use; `None` means all, up to four.
    pub fn new(model: ModelBytes, quality: Quality, threads: Option<usize>) -> Result<Self> {
        let (threads, level) = (Threads::new(threads)?, Level::chosen()?);
        Ok(Self { forest: Forest::load(model)?, quality, threads, level, idle: Pool::default() })
    }

    /// Each pixel's edge strength, with `thin` on the crests alone; and if `oriented`, its normal's angle.
    pub fn edges(
        &self,
        picture: &Picture,
        thin: bool,
        oriented: bool,
    ) -> Result<(Grid<f32>, Option<Grid<f32>>)> {
        self.run(picture, |_, edges, _, _| {
            let (width, height) = (edges.width, edges.height);
            let strength = match thin {
                true => Grid::from_fn(width, height, |x, y| edges.thinned(x, y)),
                false => Grid::from_fn(width, height, |x, y| edges.at(x, y)),
            };
            (strength, oriented.then(|| Grid::from_fn(width, height, |x, y| edges.orientation(x, y))))
        })
    }

    /// The picture's nested regions.
    pub fn segment(&self, picture: &Picture) -> Result<Tree> {
        self.run(picture, |image, edges, hierarchy, context| {
            match self.quality {
                Quality::Paper => hierarchy.build(edges, context),
                _ => hierarchy.build_with_cues(edges, image, &self.forest, context),
            }
            Tree::of(hierarchy)
        })
    }

    fn run<T>(
        &self,
        picture: &Picture,
        finish: impl FnOnce(&Rgb, &EdgeMap, &mut Hierarchy, &mut Context) -> T,
    ) -> Result<T> {
        picture.validate()?;
        edges::check_size(picture.upright_size())?;
        let (image, mut scratch) =
            (planes(picture, picture.upright_size())?, self.idle.take().unwrap_or_default());
        let (detector, hierarchy) = &mut *scratch;
        let context =
            &mut Context { level: self.level, threads: &self.threads, clock: &mut StageClock::default() };
        let result =
            finish(&image, detector.detect(&self.forest, &image, self.quality, context), hierarchy, context);
        if image.width() * image.height() <= MOST_PIXELS_KEPT {
            self.idle.give_back(scratch);
        }
        Ok(result)
    }
}
