//! Arrays as JSON, without making a Python float of each value.

use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::ObjectnessError;

/// A list, or for two dimensions a list of lists, rounded to `decimals`.
#[pyfunction]
pub fn json_array(array: PyReadonlyArrayDyn<f32>, decimals: i32) -> PyResult<Vec<u8>> {
    let (array, unit) = (array.as_array(), 10_f64.powi(decimals));
    let values: Vec<f32> =
        array.iter().map(|&value| ((f64::from(value) * unit).round_ties_even() / unit) as f32).collect();
    let text = match *array.shape() {
        [_, columns] if columns > 0 => serde_json::to_vec(&values.chunks(columns).collect::<Vec<_>>()),
        _ => serde_json::to_vec(&values),
    };
    text.map_err(|error| ObjectnessError::new_err(error.to_string()))
}
