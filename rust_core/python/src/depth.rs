//! What stands behind `objectness.locate`.

use numpy::PyReadonlyArray2;
use objectness::{Grid, Intrinsics};
use pyo3::prelude::*;

use crate::arrays::{Matrix, matrix};

#[derive(FromPyObject)]
pub enum Depth<'py> {
    Whole(PyReadonlyArray2<'py, u16>),
    Real(PyReadonlyArray2<'py, f32>),
}

/// For each box, its centre and then its size, or NaN. `camera` is fx, fy, cx and cy.
#[pyfunction]
pub fn locate<'py>(
    py: Python<'py>,
    boxes: Vec<[f32; 4]>,
    depth: Depth,
    camera: [f32; 4],
) -> Matrix<'py, f32> {
    let camera = Intrinsics { focal: [camera[0], camera[1]], centre: [camera[2], camera[3]] };
    let row = |rect: [f32; 4]| {
        let found = match &depth {
            Depth::Whole(image) => locate_in(rect, image, camera),
            Depth::Real(image) => locate_in(rect, image, camera),
        };
        found.map_or([f32::NAN; 6], |found| {
            std::array::from_fn(|at| [found.centre, found.size][at / 3][at % 3])
        })
    };
    matrix(py, Grid::from_rows(boxes.into_iter().map(row)))
}

fn locate_in<T: numpy::Element + Copy + Into<f32>>(
    rect: [f32; 4],
    image: &PyReadonlyArray2<T>,
    camera: Intrinsics,
) -> Option<objectness::Position> {
    let image = image.as_array();
    objectness::locate(rect.into(), [image.ncols(), image.nrows()], |x, y| image[[y, x]].into(), camera)
}
