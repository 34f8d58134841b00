//! Edge detection, segmentation, and their training and scoring.

use std::any::Any;

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use objectness::berkeley;
use objectness::edges::training::{self, Example};
use objectness::edges::{self, Detector, EdgeMap, Quality};
use objectness::engine::{Context, Pool, Workspace};
use objectness::hierarchy::Hierarchy;
use objectness::image::{Plane, Rgb};
use objectness::methods::settings;
use objectness::model_file::ModelBytes;
use objectness::regions::Regions;
use objectness::simd::Level;
use objectness::stages::StageClock;
use objectness::threads::Threads;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::engine::{Boxes, Engine, Values, boxes_to_numpy};
use crate::picture::{Pixels, plane_to_numpy};
use crate::{ObjectnessError, raise};

/// Buffers for larger images are not kept, so that one photograph does not pin its memory.
const MOST_PIXELS_KEPT: usize = 1 << 20;

type Grid<'py, T> = Bound<'py, PyArray2<T>>;
/// Basins, merged pairs, their levels and the contour map.
type Tree<'py> = (Grid<'py, i32>, Grid<'py, u32>, Bound<'py, PyArray1<f32>>, Grid<'py, f32>);

fn to_grid<T: Element>(py: Python<'_>, values: Vec<T>, width: usize) -> Grid<'_, T> {
    Array2::from_shape_vec((values.len() / width, width), values)
        .expect("the rows are whole")
        .into_pyarray(py)
}

fn to_plane<T: Element + Copy + Default>(array: &PyReadonlyArray2<T>) -> Plane<T> {
    let view = array.as_array();
    Plane::from_fn(view.ncols(), view.nrows(), |x, y| view[[y, x]])
}

fn each_pixel(edges: &EdgeMap, value: impl Fn(&EdgeMap, usize, usize) -> f32) -> Vec<f32> {
    let mut values = Vec::with_capacity(edges.width * edges.height);
    (0..edges.height).for_each(|y| values.extend((0..edges.width).map(|x| value(edges, x, y))));
    values
}

fn to_tree<'py>(py: Python<'py>, hierarchy: &Hierarchy) -> Tree<'py> {
    let (width, merges) = (hierarchy.basins.width, &hierarchy.merges);
    let (basins, ucm) = py
        .detach(|| (hierarchy.basins.to_vec().into_iter().map(u32::cast_signed).collect(), hierarchy.ucm()));
    let pairs = merges.iter().flat_map(|merge| [merge.kept, merge.gone]).collect();
    let levels = PyArray1::from_iter(py, merges.iter().map(|merge| merge.cost));
    (to_grid(py, basins, width), to_grid(py, pairs, 2), levels, to_grid(py, ucm, 2 * width + 1))
}

#[derive(Default)]
struct Scratch {
    detector: Detector,
    hierarchy: Hierarchy,
}

#[pyclass(frozen, module = "objectness._core")]
pub struct Segmenter {
    forest: edges::Forest,
    quality: Quality,
    threads: Threads,
    level: Level,
    idle: Pool<Box<Scratch>>,
}

impl Segmenter {
    /// Detects edges without the GIL and hands them to `finish`; then `read` copies out what it needs.
    fn run<T: Send, U>(
        &self,
        py: Python,
        pixels: &Pixels,
        finish: impl FnOnce(&Rgb, &EdgeMap, &mut Hierarchy, &mut Context) -> T + Send,
        read: impl FnOnce(T, &Hierarchy) -> U,
    ) -> PyResult<U> {
        edges::check_size(pixels.picture()?.upright_size()).map_err(raise)?;
        let image = pixels.rgb(py, usize::MAX)?;
        let mut scratch = self.idle.take().unwrap_or_default();
        let Scratch { detector, hierarchy } = &mut *scratch;
        let finished = py.detach(|| {
            let context =
                &mut Context { level: self.level, threads: &self.threads, clock: &mut StageClock::default() };
            finish(&image, detector.detect(&self.forest, &image, self.quality, context), hierarchy, context)
        });
        let result = read(finished, hierarchy);
        if image.width() * image.height() <= MOST_PIXELS_KEPT {
            self.idle.give_back(scratch);
        }
        Ok(result)
    }
}

#[pymethods]
impl Segmenter {
    /// `model` is a name and bytes; `quality` is JSON.
    #[new]
    fn new(model: (String, &[u8]), quality: &str, threads: Option<usize>) -> PyResult<Self> {
        let build = || {
            let (quality, threads, level) = (settings(quality)?, Threads::new(threads)?, Level::chosen()?);
            let forest = edges::Forest::load(ModelBytes { name: &model.0, bytes: model.1 })?;
            Ok(Self { forest, quality, threads, level, idle: Pool::default() })
        };
        build().map_err(raise)
    }

    /// The strengths and, if `oriented`, the normals' angles.
    fn edges<'py>(
        &self,
        py: Python<'py>,
        pixels: Pixels<'py>,
        thin: bool,
        oriented: bool,
    ) -> PyResult<(Grid<'py, f32>, Option<Grid<'py, f32>>)> {
        let collect = |_: &Rgb, edges: &EdgeMap, _: &mut Hierarchy, _: &mut Context| {
            let strength =
                if thin { each_pixel(edges, EdgeMap::thinned) } else { each_pixel(edges, EdgeMap::at) };
            (strength, oriented.then(|| each_pixel(edges, EdgeMap::orientation)), edges.width)
        };
        self.run(py, &pixels, collect, |(strength, angles, width), _| {
            (to_grid(py, strength, width), angles.map(|angles| to_grid(py, angles, width)))
        })
    }

    fn segment<'py>(&self, py: Python<'py>, pixels: Pixels<'py>) -> PyResult<Tree<'py>> {
        let build =
            |image: &Rgb, edges: &EdgeMap, hierarchy: &mut Hierarchy, context: &mut Context| match self
                .quality
            {
                Quality::Paper => hierarchy.build(edges, context),
                _ => hierarchy.build_with_cues(edges, image, context),
            };
        self.run(py, &pixels, build, |(), hierarchy| to_tree(py, hierarchy))
    }
}

/// The hierarchy of any edge map, and rows of (basin, basin, length, summed strength) for its arcs.
#[pyfunction]
pub fn segment_edges<'py>(
    py: Python<'py>,
    strength: PyReadonlyArray2<f32>,
) -> PyResult<(Tree<'py>, Grid<'py, f64>)> {
    edges::check_size([strength.as_array().ncols(), strength.as_array().nrows()]).map_err(raise)?;
    let (level, strength, mut hierarchy) =
        (Level::chosen().map_err(raise)?, to_plane(&strength), Hierarchy::default());
    py.detach(|| {
        let mut edges = EdgeMap::default();
        edges.set(level, &strength, false);
        hierarchy.build(
            &edges,
            &mut Context { level, threads: &Threads::one(), clock: &mut StageClock::default() },
        );
    });
    let arcs = hierarchy
        .borders()
        .iter()
        .flat_map(|&(a, b, arc)| [a.into(), b.into(), arc.length.into(), arc.strength.into()]);
    Ok((to_tree(py, &hierarchy), to_grid(py, arcs.collect(), 4)))
}

/// Boxes, scores, and the masks as `Regions::masks` gives them.
#[pyfunction]
pub fn propose_with_masks<'py>(
    py: Python<'py>,
    engine: &Engine,
    pixels: Pixels<'py>,
) -> PyResult<(Boxes<'py>, Values<'py>, Grid<'py, u16>, Grid<'py, bool>)> {
    engine.run(py, &pixels, |Workspace { method, selection, .. }| {
        let regions = (&**method as &dyn Any).downcast_ref::<Regions>();
        let (labels, members) =
            regions.ok_or_else(|| ObjectnessError::new_err("only the method regions has masks"))?.masks();
        let (boxes, scores) =
            (boxes_to_numpy(py, &selection.rects), PyArray1::from_slice(py, &selection.scores));
        Ok((boxes, scores, plane_to_numpy(py, &labels), plane_to_numpy(py, &members)))
    })?
}

#[pyclass(module = "objectness._core")]
pub struct EdgeTrainer {
    examples: Vec<Example>,
    settings: training::Settings,
}

#[pymethods]
impl EdgeTrainer {
    #[classattr]
    const MODEL: (&str, u32) = (edges::KIND, edges::VERSION);
    #[classattr]
    const MAX_TREES: usize = edges::MAX_TREES;

    #[new]
    fn new(options: &str) -> PyResult<Self> {
        let settings: training::Settings = settings(options).map_err(raise)?;
        settings.validate().map_err(raise)?;
        Ok(Self { examples: Vec::new(), settings })
    }

    fn add(&mut self, py: Python, pixels: Pixels, segmentations: Vec<PyReadonlyArray2<u16>>) -> PyResult<()> {
        let image: Rgb = pixels.rgb(py, usize::MAX)?;
        self.examples.push(Example::new(image, segmentations.iter().map(to_plane).collect()).map_err(raise)?);
        Ok(())
    }

    /// One tree's tensors, as a model file names them.
    fn grow<'py>(&self, py: Python<'py>, seed: u64) -> PyResult<Bound<'py, PyDict>> {
        let grow = || training::grow_tree(Level::chosen()?, &self.examples, &self.settings, seed);
        let (tree, tensors) = (py.detach(grow).map_err(raise)?, PyDict::new(py));
        tensors.set_item("sizes", tree.sizes.into_pyarray(py))?;
        tensors.set_item("features", tree.features.into_pyarray(py))?;
        tensors.set_item("values", tree.values.into_pyarray(py))?;
        tensors.set_item(
            "masks",
            Array2::from(tree.masks.iter().map(|mask| mask.0).collect::<Vec<_>>()).into_pyarray(py),
        )?;
        Ok(tensors)
    }
}

/// A row of `berkeley::Counts` for each threshold.
#[pyfunction]
pub fn boundary_counts<'py>(
    py: Python<'py>,
    strength: PyReadonlyArray2<f32>,
    thresholds: Vec<f32>,
    people: Vec<PyReadonlyArray2<bool>>,
) -> PyResult<Grid<'py, u32>> {
    let (strength, people) = (to_plane(&strength), people.iter().map(to_plane).collect::<Vec<_>>());
    let counts = py.detach(|| berkeley::boundary_counts(&strength, &thresholds, &people)).map_err(raise)?;
    Ok(to_grid(py, counts.into_flattened(), 4))
}
