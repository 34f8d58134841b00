//! Between the core's results and NumPy's arrays.

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use objectness::{Grid, Rect};
use pyo3::prelude::*;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

pub fn vector<'py, T: Element>(py: Python<'py>, values: &[T]) -> Vector<'py, T> {
    PyArray1::from_slice(py, values)
}

pub fn matrix<T: Element>(py: Python<'_>, grid: Grid<T>) -> Matrix<'_, T> {
    Array2::from_shape_vec((grid.height, grid.width), grid.values).expect("a grid is whole").into_pyarray(py)
}

pub fn boxes<'py>(py: Python<'py>, rects: &[Rect]) -> Matrix<'py, f32> {
    matrix(py, Grid::from_rows(rects.iter().map(|rect| rect.to_array())))
}

pub fn grid<T: Element + Copy + Default>(array: &PyReadonlyArray2<T>) -> Grid<T> {
    let view = array.as_array();
    Grid::from_fn(view.ncols(), view.nrows(), |x, y| view[[y, x]])
}
