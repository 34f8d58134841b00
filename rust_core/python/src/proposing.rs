//! What stands behind `objectness.Proposer`.

use objectness::{Filters, ModelBytes, Proposer, Settings};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, boxes, matrix, vector};
use crate::picture::Pixels;
use crate::raise;
use crate::tracking::Analysis;

type Scored<'py> = (Matrix<'py, f32>, Vector<'py, f32>);

#[pyclass(frozen, module = "objectness._core")]
pub struct Engine(pub Proposer);

#[pymethods]
impl Engine {
    /// `model` is a name and bytes; `options` and `filters` are JSON objects.
    #[new]
    fn new(
        method: &str,
        model: (String, &[u8]),
        options: &str,
        filters: &str,
        size: usize,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let settings =
            Settings { options, filters: Filters::from_json(filters).map_err(raise)?, size, threads };
        Proposer::new(method, ModelBytes { name: &model.0, bytes: model.1 }, settings)
            .map(Self)
            .map_err(raise)
    }

    fn summary(&self) -> &str {
        self.0.summary()
    }

    fn propose<'py>(&self, py: Python<'py>, pixels: Pixels) -> PyResult<Scored<'py>> {
        let found = pixels.read(py, |picture| self.0.propose(picture))?;
        Ok((boxes(py, found.rects()), vector(py, found.scores())))
    }

    /// Also each working pixel's starting region, and for each box which of these it has.
    fn propose_with_masks<'py>(
        &self,
        py: Python<'py>,
        pixels: Pixels,
    ) -> PyResult<(Scored<'py>, Matrix<'py, u16>, Matrix<'py, bool>)> {
        let found = pixels.read(py, |picture| self.0.propose(picture))?;
        let (labels, members) = found.masks().map_err(raise)?;
        Ok(((boxes(py, found.rects()), vector(py, found.scores())), matrix(py, labels), matrix(py, members)))
    }

    /// Proposes, and gives the seconds that each stage took.
    fn time_stages(&self, py: Python, pixels: Pixels) -> PyResult<Vec<(&'static str, f64)>> {
        let found = pixels.read(py, |picture| self.0.propose(picture))?;
        Ok(found.stage_times().iter().map(|(name, spent)| (*name, spent.as_secs_f64())).collect())
    }

    fn propose_with_objects<'py>(
        &self,
        py: Python<'py>,
        pixels: Pixels,
    ) -> PyResult<(Scored<'py>, Scored<'py>)> {
        let (found, rects, scores) = pixels.read(py, |picture| self.0.propose_with_objects(picture))?;
        Ok(((boxes(py, found.rects()), vector(py, found.scores())), (boxes(py, &rects), vector(py, &scores))))
    }

    fn analyse(&self, py: Python, pixels: Pixels) -> PyResult<Analysis> {
        Ok(Analysis(pixels.read(py, |picture| self.0.analyse(picture))?.into()))
    }
}
