//! The temporal stage behind `objectness.Tracker`.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use objectness::temporal::{self, Tracked};
use pyo3::prelude::*;

use crate::engine::{Boxes, Engine, Values, boxes_to_numpy};
use crate::picture::Pixels;
use crate::{ObjectnessError, raise};

/// A frame that waits its turn. Its buffers go back to the engine when it is dropped.
#[pyclass(module = "objectness._core")]
pub struct Analysis {
    engine: Py<Engine>,
    // A class must be `Sync`; methods' scratch space is only `Send`.
    frame: std::sync::Mutex<Option<temporal::Analysis>>,
}

impl Analysis {
    fn frame(&mut self) -> &mut Option<temporal::Analysis> {
        self.frame.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Drop for Analysis {
    fn drop(&mut self) {
        if let Some(temporal::Analysis(workspace)) = self.frame().take() {
            self.engine.get().0.recycle(workspace);
        }
    }
}

#[pymethods]
impl Analysis {
    #[new]
    fn new(py: Python, engine: Py<Engine>, pixels: Pixels) -> PyResult<Self> {
        let (core, picture) = (&engine.get().0, pixels.picture()?);
        let frame = py.detach(|| temporal::Analysis::of(core, &picture)).map_err(raise)?;
        Ok(Self { engine, frame: Some(frame).into() })
    }
}

#[pyclass(module = "objectness._core")]
pub struct Tracker {
    engine: Py<Engine>,
    tracker: temporal::Tracker,
}

type Arrays<'py> =
    (Boxes<'py>, Values<'py>, Bound<'py, PyArray1<i64>>, Values<'py>, Bound<'py, PyArray2<f32>>);

#[pymethods]
impl Tracker {
    #[new]
    fn new(engine: Py<Engine>) -> Self {
        Self { tracker: temporal::Tracker::new(&engine.get().0), engine }
    }

    /// Boxes, scores, ids, ages and velocities.
    fn advance<'py>(&mut self, py: Python<'py>, analysis: &mut Analysis, time: f64) -> PyResult<Arrays<'py>> {
        let ours = analysis.engine.is(&self.engine);
        let Some(frame) = analysis.frame().as_mut().filter(|_| ours) else {
            return Err(ObjectnessError::new_err("the analysis was made with another Proposer"));
        };
        let Tracked { selection, ids, ages, velocities } =
            py.detach(|| self.tracker.advance(frame, time)).map_err(raise)?;
        let (xyxy, scores) =
            (boxes_to_numpy(py, &selection.rects), PyArray1::from_slice(py, &selection.scores));
        let velocities = Array2::from(velocities.clone()).into_pyarray(py);
        Ok((xyxy, scores, PyArray1::from_slice(py, ids), PyArray1::from_slice(py, ages), velocities))
    }

    fn reset(&mut self) {
        self.tracker.reset();
    }
}
