//! What training BING needs: the features and the windows that inference itself computes.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use objectness::bing::{self, Line, Model, SIDES, Scale, Search, Weights};
use objectness::engine::DEFAULT_SIZE;
use objectness::simd::Level;
use objectness::stages::StageClock;
use pyo3::prelude::*;

use crate::engine::{Boxes, Values, boxes_to_numpy};
use crate::picture::{Pixels, plane_to_numpy};
use crate::raise;

/// For each window size, the halvings across and down that make it 8×8, and the normed gradients there.
#[pyfunction]
pub fn bing_gradients<'py>(
    py: Python<'py>,
    pixels: Pixels,
) -> PyResult<Vec<(Scale, Bound<'py, PyArray2<u8>>)>> {
    let (image, level) = (pixels.rgb(py, DEFAULT_SIZE)?, Level::chosen().map_err(raise)?);
    let maps = py.detach(|| bing::gradient_maps(level, &image));
    Ok(maps.iter().map(|(scale, map)| (*scale, plane_to_numpy(py, map))).collect())
}

/// Every window that suppression leaves: its box, its score, and its size's entry in the calibration table.
#[pyfunction]
pub fn bing_windows<'py>(
    py: Python<'py>,
    pixels: Pixels,
    filter: Weights<f32>,
) -> PyResult<(Boxes<'py>, Values<'py>, Bound<'py, PyArray1<u8>>)> {
    let (image, level) = (pixels.rgb(py, DEFAULT_SIZE)?, Level::chosen().map_err(raise)?);
    // Any rising line orders a size's windows; this one keeps every chance between 0 and 1.
    let reach = 2.0 * 255.0 * filter.as_flattened().iter().map(|weight| weight.abs()).sum::<f32>();
    let calibration = [[Line { slope: 0.7 / reach, bias: 0.3 }; SIDES]; SIDES];
    let model = Model::new(filter, calibration, bing::Options::default()).map_err(raise)?;
    let (mut rects, mut scores, mut entries) = (vec![], vec![], vec![]);
    py.detach(|| {
        Search::new(Arc::new(model)).run(level, &image, &mut StageClock::default(), |window| {
            let [x, y] = Model::table_place(window.scale, image.width().max(image.height()))
                .map(|place| place.round() as u8);
            rects.push(window.rect);
            scores.push(window.score);
            entries.push(y * SIDES as u8 + x);
            true
        });
    });
    Ok((boxes_to_numpy(py, &rects), PyArray1::from_vec(py, scores), PyArray1::from_vec(py, entries)))
}
