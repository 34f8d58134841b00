//! What stands behind `objectness.Proposer` and `objectness.Tracker`.

use std::sync::{Mutex, PoisonError};

use objectness::{Filters, Grid, ModelBytes, Proposer, Settings, Tracked};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, boxes, matrix, vector};
use crate::picture::Pixels;
use crate::raise;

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

    fn analyse(&self, py: Python, pixels: Pixels) -> PyResult<Analysis> {
        Ok(Analysis(pixels.read(py, |picture| self.0.analyse(picture))?.into()))
    }
}

/// A frame that waits its turn. A class must be `Sync`, and methods' scratch space is only `Send`.
#[pyclass(module = "objectness._core")]
pub struct Analysis(Mutex<objectness::Analysis>);

#[pyclass(module = "objectness._core")]
pub struct Tracker(objectness::Tracker);

type Tracks<'py> = (Matrix<'py, f32>, Vector<'py, f32>, Vector<'py, i64>, Vector<'py, f32>, Matrix<'py, f32>);

#[pymethods]
impl Tracker {
    #[new]
    fn new(engine: &Engine) -> Self {
        Self(objectness::Tracker::new(&engine.0))
    }

    /// Boxes, scores, ids, ages and velocities.
    fn advance<'py>(&mut self, py: Python<'py>, analysis: &mut Analysis, time: f64) -> PyResult<Tracks<'py>> {
        let frame = analysis.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Tracked { rects, scores, ids, ages, velocities } =
            py.detach(|| self.0.advance(frame, time)).map_err(raise)?;
        let velocities = matrix(py, Grid::from_rows(velocities.iter().copied()));
        Ok((boxes(py, rects), vector(py, scores), vector(py, ids), vector(py, ages), velocities))
    }

    fn reset(&mut self) {
        self.0.reset();
    }
}
