//! What training `ranked` needs from the core.

use numpy::{IntoPyArray, PyArray3, PyArrayMethods};
use objectness::ranked::cues::Cues;
use objectness::ranked::merged::MergedRegions;
use objectness::ranked::tensor::Tensor;
use objectness::simd::Level;
use pyo3::prelude::*;

use crate::engine::{Boxes, boxes_to_numpy};
use crate::picture::Pixels;
use crate::raise;

/// For a picture at its own size: the cues (rows, columns, channels) and the boxes of merged regions.
#[pyfunction]
pub fn ranked_inputs<'py>(
    py: Python<'py>,
    pixels: Pixels<'py>,
) -> PyResult<(Bound<'py, PyArray3<u8>>, Boxes<'py>)> {
    let (image, level) = (pixels.rgb(py, usize::MAX)?, Level::chosen().map_err(raise)?);
    let (mut cues, mut regions) = (Tensor::default(), vec![]);
    py.detach(|| {
        Cues::default().extract(level, &image, &mut cues);
        MergedRegions::default().run(level, &image, &mut regions);
    });
    Ok((
        cues.to_vec().into_pyarray(py).reshape([cues.height, cues.width, cues.channels])?,
        boxes_to_numpy(py, &regions),
    ))
}
