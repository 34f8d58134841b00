//! Edges, nested regions and superpixels.

use numpy::PyReadonlyArray2;
use objectness::{ModelBytes, Tree};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, grid, matrix, vector};
use crate::picture::Pixels;
use crate::raise;

/// Basins, merged pairs, their levels and the contour map.
type TreeArrays<'py> = (Matrix<'py, u32>, Matrix<'py, u32>, Vector<'py, f32>, Matrix<'py, f32>);

fn tree_arrays(py: Python<'_>, Tree { basins, merges, levels, ucm }: Tree) -> TreeArrays<'_> {
    (matrix(py, basins), matrix(py, merges), vector(py, &levels), matrix(py, ucm))
}

#[pyclass(frozen, module = "objectness._core")]
pub struct Segmenter(objectness::Segmenter);

#[pymethods]
impl Segmenter {
    /// `model` is a name and bytes.
    #[new]
    fn new(model: (String, &[u8]), quality: &str, threads: Option<usize>) -> PyResult<Self> {
        let (model, quality) =
            (ModelBytes { name: &model.0, bytes: model.1 }, quality.parse().map_err(raise)?);
        objectness::Segmenter::new(model, quality, threads).map(Self).map_err(raise)
    }

    /// The strengths and, if `oriented`, the normals' angles.
    fn edges<'py>(
        &self,
        py: Python<'py>,
        pixels: Pixels,
        thin: bool,
        oriented: bool,
    ) -> PyResult<(Matrix<'py, f32>, Option<Matrix<'py, f32>>)> {
        let (strength, angles) = pixels.read(py, |picture| self.0.edges(picture, thin, oriented))?;
        Ok((matrix(py, strength), angles.map(|angles| matrix(py, angles))))
    }

    fn segment<'py>(&self, py: Python<'py>, pixels: Pixels) -> PyResult<TreeArrays<'py>> {
        Ok(tree_arrays(py, pixels.read(py, |picture| self.0.segment(picture))?))
    }
}

/// The hierarchy of any edge map, and its arcs.
#[pyfunction]
pub fn segment_edges<'py>(
    py: Python<'py>,
    strength: PyReadonlyArray2<f32>,
) -> PyResult<(TreeArrays<'py>, Matrix<'py, f64>)> {
    let strength = grid(&strength);
    let (tree, arcs) = py.detach(|| Tree::from_edges(&strength)).map_err(raise)?;
    Ok((tree_arrays(py, tree), matrix(py, arcs)))
}

#[pyclass(frozen, module = "objectness._core")]
pub struct Labeller(objectness::Labeller);

#[pymethods]
impl Labeller {
    /// `options` is a JSON object.
    #[new]
    fn new(options: &str, threads: Option<usize>) -> PyResult<Self> {
        objectness::Labeller::new(options, threads).map(Self).map_err(raise)
    }

    /// Each pixel's superpixel or, with `merge`, its segment.
    fn label<'py>(
        &self,
        py: Python<'py>,
        pixels: Pixels,
        size: usize,
        merge: bool,
    ) -> PyResult<Matrix<'py, u32>> {
        Ok(matrix(py, pixels.read(py, |picture| self.0.label(picture, size, merge))?))
    }
}
