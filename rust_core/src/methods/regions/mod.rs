//! Proposals from grouped regions (Chen, Yang and Yang): the contour hierarchy is cut into small
//! regions, which are grouped by their contours, and by colour and size in HSV and in Lab.

mod colour;
mod groups;
mod ranking;

use std::sync::Arc;

use colour::{ColourAndSize, Histogram};
use groups::Group;
use ranking::Ranking;

use crate::boxes::Rect;
use crate::boxes::selection::Selection;
use crate::error::{Result, require};
use crate::image::{Grid, Plane, Rgb};
use crate::methods::{Factory, Method};
use crate::runtime::Context;
use crate::runtime::logistic::sigmoid;
use crate::runtime::model_file::ModelBytes;
use crate::runtime::options::GivenOptions;
use crate::runtime::simd::dispatch;
use crate::segmentation::edges::{Detector, Forest, Quality};
use crate::segmentation::graph::{Border, RegionGraph};
use crate::segmentation::grouping::Grouping;
use crate::segmentation::hierarchy::{Cut, Hierarchy, LeastLikelyBoundary, boundary_log_odds};

const MAX_REGIONS: usize = 2000;

#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
pub struct Options {
    pub quality: Quality,
    /// How many the grouping starts from.
    pub regions: usize,
    /// The most IoU between two results.
    pub nms: f32,
}

impl Default for Options {
    fn default() -> Self {
        Self { quality: Quality::Fast, regions: 400, nms: 0.92 }
    }
}

pub fn factory(model: ModelBytes, given: &mut GivenOptions) -> Result<Factory> {
    let options = given.take(Options::default())?;
    let Options { regions, nms, .. } = options;
    require(
        (2..=MAX_REGIONS).contains(&regions),
        format_args!("regions must be 2 to {MAX_REGIONS}, not {regions}"),
    )?;
    require((0.0..=1.0).contains(&nms), "nms must be 0 to 1")?;
    let forest = Arc::new(Forest::load(model)?);
    Ok(Box::new(move || Box::new(Regions { forest: forest.clone(), options, scratch: Scratch::default() })))
}

#[derive(Default)]
struct Scratch {
    detector: Detector,
    hierarchy: Hierarchy,
    cut: Cut,
    graph: RegionGraph,
    counts: [Vec<Histogram>; 2],
    grouping: Grouping<Border>,
    groups: Vec<Group>,
    ranking: Ranking,
    /// The group behind each result.
    chosen: Vec<u32>,
}

pub struct Regions {
    forest: Arc<Forest>,
    options: Options,
    scratch: Scratch,
}

impl Method for Regions {
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection) {
        let Scratch { detector, hierarchy, cut, graph, counts, grouping, groups, ranking, chosen } =
            &mut self.scratch;
        let edges = detector.detect(&self.forest, image, self.options.quality, context);
        hierarchy.build_down_to(edges, image, &self.forest, self.options.regions, context, cut);
        let (count, image_area) = (cut.regions.len(), (image.width() * image.height()) as f32);
        graph.restart(count);
        cut.borders(hierarchy.borders())
            .filter(|(a, b, _)| a != b)
            .for_each(|(a, b, arc)| graph.connect(a, b, arc));
        for counts in counts.iter_mut() {
            counts.clear();
            counts.resize(count, Histogram::default());
        }
        dispatch!(context.level, _ => colour::count_colours(image, &hierarchy.lab, &hierarchy.basins, &cut.region_of, counts));
        context.clock.lap("colours");

        groups::start(cut, &graph.borders, groups);
        let by_contours = LeastLikelyBoundary {
            regions: cut.regions.clone(),
            image_area,
            weights: self.forest.regressions.boundary,
        };
        groups::add_tree(by_contours, count, &graph.borders, grouping, groups);
        groups[count..].iter_mut().for_each(|group| group.by_contours = true);
        for counts in counts {
            groups::add_tree(
                ColourAndSize::new(counts, &cut.regions, image_area),
                count,
                &graph.borders,
                grouping,
                groups,
            );
        }
        context.clock.lap("grouping");

        ranking.run(
            context.level,
            &self.forest.regressions.group,
            groups,
            [image.width() as f32, image.height() as f32],
            self.options.nms,
            out,
        );
        chosen.clear();
        for &(odds, group) in &ranking.ranked {
            let wants_more = out.offer(groups[group as usize].region.bounds, sigmoid(odds));
            chosen.resize(out.rects.len(), group);
            if !wants_more {
                break;
            }
        }
        context.clock.lap("ranking");
    }
}

impl Regions {
    /// Of the last frame: each working pixel's starting region, and for each result a row that says
    /// which of these regions it has.
    pub fn masks(&self) -> (Grid<u16>, Grid<bool>) {
        let Scratch { hierarchy: Hierarchy { basins, .. }, cut, groups, chosen, .. } = &self.scratch;
        let labels =
            Grid::from_fn(basins.width, basins.height, |x, y| cut.region_of[basins.at(x, y) as usize] as u16);
        let (mut members, mut pending) = (Plane::new(cut.regions.len(), chosen.len()), Vec::new());
        for (row, &group) in chosen.iter().enumerate() {
            pending.push(group);
            while let Some(group) = pending.pop() {
                match groups[group as usize].parts {
                    Some(parts) => pending.extend(parts),
                    None => members.row_mut(row)[group as usize] = true,
                }
            }
        }
        (labels, Grid::of(&members))
    }

    /// What the forest's regressions saw of the last frame.
    pub fn samples(&self) -> RegionSamples {
        let (Scratch { cut, graph, groups, .. }, (labels, _)) = (&self.scratch, self.masks());
        let size = [labels.width as f32, labels.height as f32];
        let boundary = |&(a, b, border): &(u32, u32, Border)| {
            let pair = [&cut.regions[a as usize], &cut.regions[b as usize]];
            terms(|weights| boundary_log_odds(weights, pair, &border, size[0] * size[1]))
        };
        let group = |group| terms(|weights| ranking::log_odds(weights, group, size));
        RegionSamples {
            neighbours: Grid::from_rows(graph.borders.iter().map(|&(a, b, _)| [a, b])),
            boundary_terms: Grid::from_rows(graph.borders.iter().map(boundary)),
            boxes: groups.iter().map(|group| group.region.bounds).collect(),
            group_terms: Grid::from_rows(groups.iter().map(group)),
            labels,
        }
    }
}

/// One picture's examples for an edge forest's two regressions. Terms are what each weight multiplies.
pub struct RegionSamples {
    /// Each working pixel's starting region.
    pub labels: Grid<u16>,
    /// Pairs of those regions that touch.
    pub neighbours: Grid<u32>,
    /// A row for each pair.
    pub boundary_terms: Grid<f32>,
    /// Of every group that is ranked, in working pixels.
    pub boxes: Vec<Rect>,
    /// A row for each group.
    pub group_terms: Grid<f32>,
}

/// Reads a linear function's terms off it, so that training and use cannot disagree.
fn terms<const N: usize>(linear: impl Fn(&[f32; N]) -> f32) -> [f32; N] {
    std::array::from_fn(|term| linear(&std::array::from_fn(|weight| f32::from(weight == term))))
}
