//! What training and scoring need from the core.

use numpy::{IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray2};
use objectness::training::{self, RegionSamples};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use crate::arrays::{Matrix, Vector, boxes, grid, matrix, vector};
use crate::picture::Pixels;
use crate::proposing::Engine;
use crate::raise;

#[pyfunction]
pub fn checksum(tensors: Vec<PyBackedBytes>) -> u32 {
    training::checksum(tensors.iter().map(|bytes| &**bytes))
}

#[pyfunction]
pub fn bing_gradients<'py>(py: Python<'py>, pixels: Pixels) -> PyResult<Vec<([usize; 2], Matrix<'py, u8>)>> {
    let maps = pixels.read(py, training::bing_gradients)?;
    Ok(maps.into_iter().map(|(scale, map)| (scale, matrix(py, map))).collect())
}

#[pyfunction]
pub fn bing_windows<'py>(
    py: Python<'py>,
    pixels: Pixels,
    filter: [[f32; 4]; 8],
) -> PyResult<(Matrix<'py, f32>, Vector<'py, f32>, Vector<'py, u8>)> {
    let (rects, scores, entries) = pixels.read(py, |picture| training::bing_windows(picture, filter))?;
    Ok((boxes(py, &rects), vector(py, &scores), vector(py, &entries)))
}

#[pyfunction]
pub fn ranked_inputs<'py>(
    py: Python<'py>,
    pixels: Pixels,
    cues: bool,
) -> PyResult<(Bound<'py, PyArray3<u8>>, Matrix<'py, f32>)> {
    let (input, shape, regions) = pixels.read(py, |picture| training::ranked_inputs(picture, cues))?;
    Ok((input.into_pyarray(py).reshape(shape)?, boxes(py, &regions)))
}

type Samples<'py> =
    (Matrix<'py, u16>, Matrix<'py, u32>, Matrix<'py, f32>, Matrix<'py, f32>, Matrix<'py, f32>);

#[pyfunction]
pub fn region_samples<'py>(py: Python<'py>, engine: &Engine, pixels: Pixels) -> PyResult<Samples<'py>> {
    let RegionSamples { labels, neighbours, boundary_terms, boxes: rects, group_terms } =
        pixels.read(py, |picture| training::region_samples(&engine.0, picture))?;
    Ok((
        matrix(py, labels),
        matrix(py, neighbours),
        matrix(py, boundary_terms),
        boxes(py, &rects),
        matrix(py, group_terms),
    ))
}

#[pyfunction]
pub fn boundary_counts<'py>(
    py: Python<'py>,
    strength: PyReadonlyArray2<f32>,
    thresholds: Vec<f32>,
    people: Vec<PyReadonlyArray2<bool>>,
) -> PyResult<Matrix<'py, u32>> {
    let (strength, people) = (grid(&strength), people.iter().map(grid).collect::<Vec<_>>());
    Ok(matrix(py, py.detach(|| training::boundary_counts(&strength, &thresholds, &people)).map_err(raise)?))
}

#[pyclass(module = "objectness._core")]
pub struct EdgeTrainer(training::EdgeTrainer);

#[pymethods]
impl EdgeTrainer {
    #[classattr]
    const MODEL: (&str, u32) = training::EdgeTrainer::MODEL;
    #[classattr]
    const MAX_TREES: usize = training::EdgeTrainer::MAX_TREES;
    #[classattr]
    const FIRST_WEIGHTS: ([f32; 6], [f32; 12]) = training::EdgeTrainer::FIRST_WEIGHTS;

    #[new]
    fn new(patches: usize, leaf_size: usize) -> PyResult<Self> {
        training::EdgeTrainer::new(patches, leaf_size).map(Self).map_err(raise)
    }

    fn add(&mut self, py: Python, pixels: Pixels, segmentations: Vec<PyReadonlyArray2<u16>>) -> PyResult<()> {
        let segmentations: Vec<_> = segmentations.iter().map(grid).collect();
        pixels.read(py, |picture| self.0.add(picture, &segmentations))
    }

    /// One tree's tensors, by name.
    fn grow<'py>(&self, py: Python<'py>, seed: u64) -> PyResult<Bound<'py, PyDict>> {
        let ((sizes, features, values, masks), tensors) =
            (py.detach(|| self.0.grow(seed)).map_err(raise)?, PyDict::new(py));
        tensors.set_item("sizes", sizes.into_pyarray(py))?;
        tensors.set_item("features", features.into_pyarray(py))?;
        tensors.set_item("values", values.into_pyarray(py))?;
        tensors.set_item("masks", matrix(py, masks))?;
        Ok(tensors)
    }
}
