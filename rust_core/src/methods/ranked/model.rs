//! The network's graph and weights, validated so that no file can make inference misbehave.

use super::policy::Policy;
use crate::Result;
use crate::methods::Calibration;
use crate::network::BLOCK;
use crate::network::convolution::Convolution;
use crate::network::cues::{CUE_STRIDE, CUES};
use crate::network::depthwise::Depthwise;
use crate::network::pixels::PIXEL_CHANNELS;
use crate::network::roi_pooling::{CELLS, POOLED_CHANNELS};
use crate::network::tensor::SIGNED_ZERO;
use crate::runtime::model_file::{ModelBytes, ModelFile};

const VERSION: u32 = 2;
const MAX_LAYERS: usize = 200;
const MAX_STRIDE: usize = 256;
const NO_MAP: u8 = 255;
pub const MAX_ANCHORS: usize = 3;
pub const MAX_HIDDEN: usize = 256;
/// The pooled cells, the box's width and height, and two bytes of padding.
pub const BOX_INPUTS: usize = CELLS * CELLS * POOLED_CHANNELS + 4;
/// The boxes that the RoI head makes of one.
pub const HYPOTHESES: usize = 6;
/// A logit for the box as given and for each hypothesis, then the moves of each hypothesis's sides.
const ROI_OUTPUTS: usize = 1 + 5 * HYPOTHESES;

pub enum Operation {
    /// With the map that it adds, and that map's gains.
    Full(Convolution, Option<(usize, Vec<f32>)>),
    Depthwise(Depthwise),
}

/// Map 0 is the input, and layer `i` makes map `i + 1`.
pub struct Layer {
    pub operation: Operation,
    pub source: usize,
    pub stride: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub channels: usize,
    /// Input pixels a cell.
    pub stride: usize,
    /// The byte that stands for zero.
    pub zero: u8,
}

/// Gives each cell of a map a logit and a box for each anchor.
pub struct AnchorHead {
    pub convolution: Convolution,
    pub source: usize,
    /// Widths and heights.
    pub anchors: Vec<[f32; 2]>,
}

pub struct Model {
    pub policy: Policy,
    pub layers: Vec<Layer>,
    pub shapes: Vec<Shape>,
    /// Each map's buffer. Maps of one shape share one when their lives do not overlap, to stay in the cache.
    pub buffers: Vec<usize>,
    pub heads: Vec<AnchorHead>,
    /// The map that boxes are pooled from.
    pub pooled: usize,
    /// Where a box is cut into cells, as shares of each side.
    pub grid: [f32; CELLS + 1],
    pub roi_head: [Convolution; 3],
    /// The probability of an object at evenly spaced square roots of the suppressed score.
    pub calibration: Calibration,
}

/// What a version of the format calls the anchor heads' maps, the heads, and the RoI head's layers.
fn names(version: u32) -> (&'static str, &'static str, [&'static str; 3]) {
    match version {
        1 => ("guessers", "guesser", ["cells", "hidden", "verdict"]),
        _ => ("anchor_heads", "anchor_head", ["roi_head0", "roi_head1", "roi_head2"]),
    }
}

impl Model {
    pub fn load(bytes: ModelBytes) -> Result<Self> {
        let file = &ModelFile::open(bytes, "ranked", VERSION)?;
        let (head_maps, head_name, roi_names) = names(file.version);
        let (layers, shapes) = load_layers(file)?;

        let (sources, [count]) = file.tensor::<u8, 1>(head_maps)?;
        let (anchors, [rows, each, sides]) = file.tensor::<f32, 3>("anchors")?;
        file.check(
            count <= MAX_LAYERS && [rows, sides] == [count, 2] && (1..=MAX_ANCHORS).contains(&each),
            "the anchors",
        )?;
        let mut heads = vec![];
        for (index, (source, anchors)) in
            sources.into_iter().zip(anchors.as_chunks().0.chunks(each)).enumerate()
        {
            let (convolution, source) =
                (Convolution::load(file, &format!("{head_name}{index}"))?, usize::from(source));
            let channels = shapes.get(source).map(|shape| shape.channels);
            let fits = (convolution.kernel, Some(convolution.channels), convolution.outputs)
                == (1, channels, 5 * each);
            file.check(fits, "an anchor head")?;
            heads.push(AnchorHead { convolution, source, anchors: anchors.to_vec() });
        }

        let pooled = usize::from(file.shaped::<u8, 1>("pooled", [1])?[0]);
        file.check(
            shapes.get(pooled).is_some_and(|shape| shape.channels == POOLED_CHANNELS),
            "the pooled layer",
        )?;
        let grid: [f32; CELLS + 1] = file.array("grid")?;
        file.check(grid.is_sorted() && grid.iter().all(|cut| cut.abs() <= 2.0), "the grid")?;
        let [first, second, third] = roi_names.map(|name| Convolution::load(file, name));
        let roi_head = [first?, second?, third?];
        let (hidden, sizes) = (
            roi_head[0].outputs,
            roi_head.each_ref().map(|layer| (layer.kernel, layer.channels, layer.outputs)),
        );
        let fits = sizes == [(1, BOX_INPUTS, hidden), (1, hidden, hidden), (1, hidden, ROI_OUTPUTS)];
        file.check(fits && hidden <= MAX_HIDDEN && hidden % BLOCK == 0, "the RoI head")?;
        let (calibration, [knots]) = file.tensor::<f32, 1>("calibration")?;
        let rises =
            knots >= 2 && calibration.is_sorted() && calibration[0] >= 0.0 && calibration[knots - 1] <= 1.0;
        file.check(rises, "the calibration")?;

        let buffers = share_buffers(&layers, &shapes, heads.iter().map(|head| head.source).chain([pooled]));
        let policy = if shapes[0].channels == CUES { Policy::OF_CUES } else { Policy::OF_PIXELS };
        Ok(Self {
            policy,
            layers,
            shapes,
            buffers,
            heads,
            pooled,
            grid,
            roi_head,
            calibration: Calibration {
                curve: calibration.into(),
                discounts_second_guesses: !policy.reads_cues,
            },
        })
    }
}

fn load_layers(file: &ModelFile) -> Result<(Vec<Layer>, Vec<Shape>)> {
    let (graph, [count, columns]) = file.tensor::<u8, 2>("graph")?;
    file.check(
        (1..=MAX_LAYERS).contains(&count) && columns == if file.version == 1 { 2 } else { 4 },
        "the graph",
    )?;
    let input = match file.shape("layer0.weights")? {
        [_, _, CUES, _] => Shape { channels: CUES, stride: CUE_STRIDE, zero: 0 },
        _ => Shape { channels: PIXEL_CHANNELS, stride: 1, zero: SIGNED_ZERO },
    };
    let (mut layers, mut shapes) = (vec![], vec![input]);
    for (index, row) in graph.chunks(columns).enumerate() {
        let (name, source, add) =
            (format!("layer{index}"), usize::from(row[0]), (row[1] != NO_MAP).then_some(usize::from(row[1])));
        let [kernel, _, inputs, channels] = file.shape(&format!("{name}.weights"))?;
        // In version 1 an even kernel halves the resolution, every map has a ReLU, and a skip has no gain.
        let (stride, zero) =
            if let [_, _, stride, zero] = *row { (stride.into(), zero) } else { (2 - kernel % 2, 0) };
        file.check(
            source < shapes.len() && (1..=2).contains(&stride) && [0, SIGNED_ZERO].contains(&zero),
            "the graph",
        )?;
        let shape = Shape { channels, stride: shapes[source].stride * stride, zero };
        let addable = |added: &Shape| {
            inputs > 1
                && added.channels == channels
                && [shape.stride, 2 * shape.stride].contains(&added.stride)
        };
        let fits = shapes[source].channels == if inputs == 1 { channels } else { inputs };
        let adds = add.is_none_or(|add| shapes.get(add).is_some_and(addable));
        file.check(fits && adds && channels % BLOCK == 0 && shape.stride <= MAX_STRIDE, "the graph")?;
        let operation = if inputs == 1 {
            Operation::Depthwise(Depthwise::load(file, &name)?)
        } else {
            let convolution = Convolution::load(file, &name)?;
            let gains = || {
                if file.version == 1 {
                    Ok(vec![1.0; channels])
                } else {
                    file.shaped(&format!("{name}.skip"), [channels])
                }
            };
            Operation::Full(convolution, add.map(|add| gains().map(|gains| (add, gains))).transpose()?)
        };
        shapes.push(shape);
        layers.push(Layer { operation, source, stride });
    }
    Ok((layers, shapes))
}

/// `kept` are the maps that are read after the last layer.
fn share_buffers(layers: &[Layer], shapes: &[Shape], kept: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut last_reader: Vec<usize> = (0..shapes.len()).collect();
    for (layer, map) in layers.iter().zip(1..) {
        last_reader[layer.source] = map;
        if let Operation::Full(_, Some((add, _))) = layer.operation {
            last_reader[add] = map;
        }
    }
    kept.for_each(|map| last_reader[map] = usize::MAX);
    let mut tenants: Vec<usize> = vec![];
    let mut buffer_of = |map: usize| {
        let free =
            tenants.iter().position(|&tenant| shapes[tenant] == shapes[map] && last_reader[tenant] < map);
        let buffer = free.unwrap_or(tenants.len());
        tenants.resize(tenants.len().max(buffer + 1), map);
        tenants[buffer] = map;
        buffer
    };
    (0..shapes.len()).map(&mut buffer_of).collect()
}
