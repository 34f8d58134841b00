//! `objectness._core`: borrows NumPy memory, releases the GIL and calls the core crate.

mod arrays;
mod depth;
mod json;
mod picture;
mod proposing;
mod segmentation;
mod tracking;
mod training;

use pyo3::prelude::*;

pyo3::import_exception!(objectness.errors, ObjectnessError);

/// For `map_err`.
fn raise(error: objectness::Error) -> PyErr {
    ObjectnessError::new_err(error.to_string())
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        depth::locate,
        json::json_array,
        picture::{resize, to_rgb},
        proposing::Engine,
        segmentation::{Labeller, Segmenter, segment_edges},
        tracking::{Analysis, Screen, Shrunk, Tracker},
        training::{
            EdgeTrainer, bing_gradients, bing_windows, boundary_counts, checksum, ranked_inputs,
            region_samples,
        },
    };

    #[pymodule_export]
    const MAX_PIXELS: usize = objectness::MAX_PIXELS;
    #[pymodule_export]
    const DEFAULT_SIZE: usize = objectness::DEFAULT_SIZE;

    #[pyfunction]
    fn simd_level() -> PyResult<&'static str> {
        objectness::simd_level().map_err(crate::raise)
    }

    #[pymodule_init]
    fn add_version(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
