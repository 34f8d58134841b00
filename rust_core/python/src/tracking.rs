//! What stands behind `objectness.Tracker`.

use std::sync::{Mutex, PoisonError};

use objectness::{Event, EventKind, Grid, Tracked, Tracks, Zone};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, boxes, matrix, vector};
use crate::picture::Pixels;
use crate::proposing::Engine;
use crate::{ObjectnessError, raise};

/// A frame that waits its turn. A class must be `Sync`, and methods' scratch space is only `Send`.
#[pyclass(module = "objectness._core")]
pub struct Analysis(pub Mutex<objectness::Analysis>);

#[pyclass(module = "objectness._core")]
pub struct Shrunk(Mutex<Option<objectness::Shrunk>>);

#[pymethods]
impl Shrunk {
    fn analyse(&mut self, py: Python) -> PyResult<Analysis> {
        let shrunk = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        let shrunk = shrunk.ok_or_else(|| ObjectnessError::new_err("a picture is analysed only once"))?;
        Ok(Analysis(py.detach(|| shrunk.analyse()).into()))
    }
}

#[pyclass(module = "objectness._core")]
pub struct Screen(objectness::Screen);

#[pymethods]
impl Screen {
    #[new]
    fn new(engine: &Engine) -> Self {
        Self(objectness::Screen::new(&engine.0))
    }

    fn admit(&mut self, py: Python, pixels: Pixels, time: f64) -> PyResult<Option<Shrunk>> {
        Ok(pixels.read(py, |picture| self.0.admit(picture, time))?.map(|shrunk| Shrunk(Some(shrunk).into())))
    }

    fn reset(&mut self) {
        self.0.reset();
    }
}

#[pyclass(module = "objectness._core")]
pub struct Tracker(objectness::Tracker);

/// Boxes, scores, ids, ages and velocities.
type Arrays<'py> = (Matrix<'py, f32>, Vector<'py, f32>, Vector<'py, i64>, Vector<'py, f32>, Matrix<'py, f32>);
/// The kind, the id, the box, the zone's number and the direction.
type Happening = (&'static str, i64, [f32; 4], Option<usize>, Option<&'static str>);
/// The proposals, the objects, which of those move, the events, and each zone's count.
type Outcome<'py> = (Arrays<'py>, Arrays<'py>, Vector<'py, bool>, Vec<Happening>, Vec<u32>);

#[pymethods]
impl Tracker {
    #[new]
    fn new(engine: &Engine, zones: Vec<(String, Vec<[f32; 2]>)>) -> PyResult<Self> {
        let zones = zones.into_iter().map(|(name, points)| Zone { name, points }).collect();
        objectness::Tracker::new(&engine.0, zones).map(Self).map_err(raise)
    }

    fn track<'py>(&mut self, py: Python<'py>, pixels: Pixels, time: f64) -> PyResult<Outcome<'py>> {
        Ok(outcome(py, pixels.read(py, |picture| self.0.track(picture, time))?))
    }

    fn advance<'py>(
        &mut self,
        py: Python<'py>,
        analysis: Option<&mut Analysis>,
        time: f64,
    ) -> PyResult<Outcome<'py>> {
        let frame = analysis.map(|analysis| analysis.0.get_mut().unwrap_or_else(PoisonError::into_inner));
        Ok(outcome(py, py.detach(|| self.0.advance(frame, time)).map_err(raise)?))
    }

    fn reset(&mut self) {
        self.0.reset();
    }

    fn end(&mut self) -> Vec<Happening> {
        self.0.end().iter().map(happening).collect()
    }
}

fn outcome<'py>(
    py: Python<'py>,
    Tracked { proposals, objects, moving, events, counts }: Tracked,
) -> Outcome<'py> {
    let arrays = |Tracks { rects, scores, ids, ages, velocities }| {
        let velocities = matrix(py, Grid::from_rows(velocities.iter().copied()));
        (boxes(py, rects), vector(py, scores), vector(py, ids), vector(py, ages), velocities)
    };
    (
        arrays(proposals),
        arrays(objects),
        vector(py, moving),
        events.iter().map(happening).collect(),
        counts.to_vec(),
    )
}

fn happening(&Event { kind, id, rect }: &Event) -> Happening {
    let (kind, zone, direction) = match kind {
        EventKind::Appeared => ("appeared", None, None),
        EventKind::Left => ("left", None, None),
        EventKind::Stopped => ("stopped", None, None),
        EventKind::Entered(zone) => ("entered", Some(zone), None),
        EventKind::Exited(zone) => ("exited", Some(zone), None),
        EventKind::Crossed(zone, true) => ("crossed", Some(zone), Some("rightward")),
        EventKind::Crossed(zone, false) => ("crossed", Some(zone), Some("leftward")),
    };
    (kind, id, rect.to_array(), zone, direction)
}
