//! Pixels from Python, as `objectness.picture.Picture.pixels` lays them out.

use numpy::{IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray3, PyUntypedArrayMethods};
use objectness::image::Rgb;
use objectness::resample::{Layer, Orientation};
use objectness::shrink::{MAX_PIXELS, Picture, Shrinker, YuvMatrix};
use objectness::simd::Level;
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
    /// A validated view.
    pub fn picture(&self) -> PyResult<Picture<'_>> {
        let Self(arrays, yuv, (flip_x, flip_y, transpose)) = self;
        let mut layers = [None; 3];
        for (slot, (array, channels)) in layers.iter_mut().zip(arrays) {
            *slot = Some(layer(array, *channels)?);
        }
        let yuv = yuv.map(|(red, blue, full_range)| YuvMatrix { red, blue, full_range });
        let orientation = Orientation { flip_x: *flip_x, flip_y: *flip_y, transpose: *transpose };
        let picture = Picture { layers, yuv, orientation };
        picture.validate().map_err(raise)?;
        Ok(picture)
    }

    /// Upright RGB whose longer side is at most `longest`.
    pub fn rgb(&self, py: Python, longest: usize) -> PyResult<Rgb> {
        let (picture, level, mut image) = (self.picture()?, Level::chosen().map_err(raise)?, Rgb::default());
        py.detach(|| Shrinker::default().shrink(level, &picture, longest, &mut image));
        Ok(image)
    }
}

#[pyfunction]
pub fn to_rgb<'py>(
    py: Python<'py>,
    pixels: Pixels<'py>,
    longest: usize,
) -> PyResult<Bound<'py, PyArray3<u8>>> {
    interleave(py, &pixels.rgb(py, longest)?)
}

/// Upright RGB at exactly this size.
#[pyfunction]
pub fn resize<'py>(
    py: Python<'py>,
    pixels: Pixels<'py>,
    width: usize,
    height: usize,
) -> PyResult<Bound<'py, PyArray3<u8>>> {
    if !(1..=MAX_PIXELS).contains(&width.saturating_mul(height)) {
        return Err(ObjectnessError::new_err(format!("cannot resize an image to {width}x{height}")));
    }
    let (picture, level, mut image) = (pixels.picture()?, Level::chosen().map_err(raise)?, Rgb::default());
    py.detach(|| Shrinker::default().resize(level, &picture, [width, height], &mut image));
    interleave(py, &image)
}

fn interleave<'py>(py: Python<'py>, image: &Rgb) -> PyResult<Bound<'py, PyArray3<u8>>> {
    let level = Level::chosen().map_err(raise)?;
    let packed = py.detach(|| image.interleaved(level));
    packed.into_pyarray(py).reshape([image.height(), image.width(), 3])
}

pub fn plane_to_numpy<'py, T: numpy::Element + Copy + Default>(
    py: Python<'py>,
    plane: &objectness::image::Plane<T>,
) -> Bound<'py, numpy::PyArray2<T>> {
    let array = numpy::ndarray::Array2::from_shape_vec((plane.height, plane.width), plane.to_vec());
    array.expect("the shape is the plane's own").into_pyarray(py)
}
