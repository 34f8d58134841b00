//! Pixels from Python, as `objectness.picture.Picture.pixels` lays them out.

use numpy::{IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray3, PyUntypedArrayMethods};
use objectness::{Layer, Orientation, Picture, YuvMatrix};
use pyo3::prelude::*;

use crate::{ObjectnessError, raise};

type Channels = (Option<usize>, Option<usize>, Option<usize>);

#[derive(FromPyObject)]
pub struct Pixels<'py>(
    Vec<(PyReadonlyArray3<'py, u8>, Channels)>,
    Option<(f32, f32, bool)>,
    (bool, bool, bool),
);

fn layer<'a>(array: &'a PyReadonlyArray3<u8>, channels: Channels) -> PyResult<Layer<'a>> {
    let [height, width, depth] = [0, 1, 2].map(|axis| array.shape()[axis]);
    // NumPy leaves the stride of an axis of length one arbitrary.
    let stride_of =
        |axis: usize, unused| if array.shape()[axis] > 1 { array.strides()[axis] } else { unused };
    let strides =
        (usize::try_from(stride_of(0, 0)), usize::try_from(stride_of(1, depth as isize)), stride_of(2, 1));
    let (Ok(stride), Ok(step @ 1..), 1) = strides else {
        return Err(ObjectnessError::new_err("the image's strides must be positive"));
    };
    let data = match array.as_array().first() {
        None => &[],
        // SAFETY: with these strides the span runs from the array's first element to its last, within
        // one allocation, which `array` keeps alive and borrowed.
        Some(_) => unsafe {
            std::slice::from_raw_parts(
                array.as_array().as_ptr(),
                (height - 1) * stride + (width - 1) * step + depth,
            )
        },
    };
    Ok(Layer { data, width, height, stride, step, channels: channels.into() })
}

impl Pixels<'_> {
    /// Runs `work` on the picture, without the GIL.
    pub fn read<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Picture) -> objectness::Result<T> + Send,
    ) -> PyResult<T> {
        let Self(arrays, yuv, (flip_x, flip_y, transpose)) = self;
        let mut layers = [None; 3];
        for (slot, (array, channels)) in layers.iter_mut().zip(arrays) {
            *slot = Some(layer(array, *channels)?);
        }
        let yuv = yuv.map(|(red, blue, full_range)| YuvMatrix { red, blue, full_range });
        let orientation = Orientation { flip_x: *flip_x, flip_y: *flip_y, transpose: *transpose };
        py.detach(|| work(&Picture { layers, yuv, orientation })).map_err(raise)
    }
}

type Image<'py> = Bound<'py, PyArray3<u8>>;

/// Upright RGB whose longer side is at most `longest`.
#[pyfunction]
pub fn to_rgb<'py>(py: Python<'py>, pixels: Pixels, longest: usize) -> PyResult<Image<'py>> {
    image(py, &pixels, |picture| picture.size_within(longest))
}

/// Upright RGB at exactly this size.
#[pyfunction]
pub fn resize<'py>(py: Python<'py>, pixels: Pixels, width: usize, height: usize) -> PyResult<Image<'py>> {
    image(py, &pixels, |_| [width, height])
}

fn image<'py>(
    py: Python<'py>,
    pixels: &Pixels,
    size: impl Fn(&Picture) -> [usize; 2] + Sync,
) -> PyResult<Image<'py>> {
    let (packed, [width, height]) =
        pixels.read(py, |picture| Ok((objectness::resize(picture, size(picture))?, size(picture))))?;
    packed.into_pyarray(py).reshape([height, width, 3])
}
