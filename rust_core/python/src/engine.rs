//! The proposal engine behind `objectness.Proposer`.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use objectness::boxes::Rect;
use objectness::engine::{self, Workspace};
use objectness::methods;
use objectness::model_file::ModelBytes;
use objectness::simd::Level;
use objectness::threads::Threads;
use pyo3::prelude::*;

use crate::picture::Pixels;
use crate::raise;

pub type Boxes<'py> = Bound<'py, PyArray2<f32>>;
pub type Values<'py> = Bound<'py, PyArray1<f32>>;

pub fn boxes_to_numpy<'py>(py: Python<'py>, rects: &[Rect]) -> Boxes<'py> {
    Array2::from(rects.iter().map(|rect| rect.to_array()).collect::<Vec<_>>()).into_pyarray(py)
}

#[pyclass(frozen, module = "objectness._core")]
pub struct Engine(pub engine::Engine);

impl Engine {
    /// Runs the method without the GIL, then lets `read` copy out what it needs.
    pub fn run<T>(&self, py: Python, pixels: &Pixels, read: impl FnOnce(&Workspace) -> T) -> PyResult<T> {
        let picture = pixels.picture()?;
        let workspace = py.detach(|| self.0.propose(&picture)).map_err(raise)?;
        let result = read(&workspace);
        self.0.recycle(workspace);
        Ok(result)
    }
}

#[pymethods]
impl Engine {
    /// `model` is a name and bytes; `options` and `filters` are JSON objects.
    #[new]
    fn new(
        method: &str,
        model: (String, &[u8]),
        options: &str,
        filters: &str,
        size: Option<usize>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let build = || {
            let factory = methods::factory(method, ModelBytes { name: &model.0, bytes: model.1 }, options)?;
            engine::Engine::new(
                factory,
                methods::settings(filters)?,
                size,
                Threads::new(threads)?,
                Level::chosen()?,
            )
        };
        build().map(Self).map_err(raise)
    }

    fn propose<'py>(&self, py: Python<'py>, pixels: Pixels<'py>) -> PyResult<(Boxes<'py>, Values<'py>)> {
        self.run(py, &pixels, |Workspace { selection, .. }| {
            (boxes_to_numpy(py, &selection.rects), PyArray1::from_slice(py, &selection.scores))
        })
    }

    /// Proposes, and gives the seconds that each stage took.
    fn time_stages(&self, py: Python, pixels: Pixels) -> PyResult<Vec<(&'static str, f64)>> {
        self.run(py, &pixels, |done| {
            done.clock.laps().iter().map(|(name, spent)| (*name, spent.as_secs_f64())).collect()
        })
    }
}
