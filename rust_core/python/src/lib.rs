//! `objectness._core`: borrows NumPy memory, releases the GIL and calls the core crate.

mod bing;
mod edges;
mod engine;
mod json;
mod picture;
mod ranked;
mod superpixels;
mod temporal;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

pyo3::import_exception!(objectness.errors, ObjectnessError);

/// For `map_err`.
fn raise(error: objectness::Error) -> PyErr {
    ObjectnessError::new_err(error.to_string())
}

#[pyfunction]
fn simd_level() -> PyResult<&'static str> {
    Ok(objectness::simd::Level::chosen().map_err(raise)?.name())
}

#[pyfunction]
fn checksum(tensors: Vec<PyBackedBytes>) -> u32 {
    objectness::model_file::checksum(tensors.iter().map(|bytes| &**bytes))
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_PIXELS", objectness::shrink::MAX_PIXELS)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;
    module.add_function(wrap_pyfunction!(checksum, module)?)?;
    module.add_function(wrap_pyfunction!(json::json_array, module)?)?;
    module.add_function(wrap_pyfunction!(picture::to_rgb, module)?)?;
    module.add_function(wrap_pyfunction!(bing::bing_gradients, module)?)?;
    module.add_function(wrap_pyfunction!(bing::bing_windows, module)?)?;
    module.add_class::<superpixels::Labeller>()?;
    module.add_function(wrap_pyfunction!(edges::boundary_counts, module)?)?;
    module.add_function(wrap_pyfunction!(edges::propose_with_masks, module)?)?;
    module.add_function(wrap_pyfunction!(edges::segment_edges, module)?)?;
    module.add_class::<edges::EdgeTrainer>()?;
    module.add_class::<edges::Segmenter>()?;
    module.add_function(wrap_pyfunction!(picture::resize, module)?)?;
    module.add_function(wrap_pyfunction!(ranked::ranked_inputs, module)?)?;
    module.add_class::<engine::Engine>()?;
    module.add_class::<temporal::Analysis>()?;
    module.add_class::<temporal::Tracker>()?;
    Ok(())
}
