//! Pixels from Python, as `objectness.picture.Picture.pixels` lays them out.

use numpy::ndarray::Array3;
use numpy::{IntoPyArray, PyArray3, PyReadonlyArray3, PyUntypedArrayMethods};
use objectness::image::Rgb;
use objectness::resample::{Layer, Orientation};
use objectness::shrink::{Picture, Shrinker, YuvMatrix};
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
    let image = pixels.rgb(py, longest)?;
    let packed = py.detach(|| {
        let mut packed = vec![[0; 3]; image.width() * image.height()];
        for (y, row) in packed.chunks_exact_mut(image.width()).enumerate() {
            let [red, green, blue] = image.planes.each_ref().map(|plane| plane.row(y));
            for (pixel, ((&r, &g), &b)) in row.iter_mut().zip(red.iter().zip(green).zip(blue)) {
                *pixel = [r, g, b];
            }
        }
        packed.into_flattened()
    });
    let shape = (image.height(), image.width(), 3);
    Ok(Array3::from_shape_vec(shape, packed).expect("the shape is the buffer's own").into_pyarray(py))
}

pub fn plane_to_numpy<'py, T: numpy::Element + Copy + Default>(
    py: Python<'py>,
    plane: &objectness::image::Plane<T>,
) -> Bound<'py, numpy::PyArray2<T>> {
    let array = numpy::ndarray::Array2::from_shape_vec((plane.height, plane.width), plane.to_vec());
    array.expect("the shape is the plane's own").into_pyarray(py)
}
