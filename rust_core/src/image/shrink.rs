//! From a caller's pixels or a decoder's planes, read in place, to upright RGB at the working size.

use crate::image::Rgb;
use crate::image::resample::{Layer, Orientation, Resampler};
use crate::runtime::simd::{Level, dispatch};
use crate::{Error, Result};

/// Four 8K frames.
pub const MAX_PIXELS: usize = 1 << 27;
/// Resizing holds strips of whole rows, so a thin picture must not be endlessly long either.
pub const MAX_SIDE: usize = 1 << 18;

/// How Y, U and V were made from R, G and B.
#[derive(Clone, Copy, Debug)]
pub struct YuvMatrix {
    /// The share of red in luma.
    pub red: f32,
    /// The share of blue.
    pub blue: f32,
    /// Whether black is 0, and not 16.
    pub full_range: bool,
}

/// A view of a caller's pixels, or of a decoder's planes.
#[derive(Clone, Copy, Debug)]
pub struct Picture<'a> {
    /// Together they hold three channels. The first has the picture's stored size.
    pub layers: [Option<Layer<'a>>; 3],
    /// `None` for RGB.
    pub yuv: Option<YuvMatrix>,
    /// How to stand it upright.
    pub orientation: Orientation,
}

impl<'a> Picture<'a> {
    /// Packed RGB, row after row.
    pub fn rgb(data: &'a [u8], width: usize, height: usize) -> Self {
        let layer = Layer { data, width, height, stride: 3 * width, step: 3, channels: [0, 1, 2].map(Some) };
        Self { layers: [Some(layer), None, None], yuv: None, orientation: Orientation::default() }
    }

    pub(crate) fn of(image: &'a Rgb) -> Self {
        let layers = std::array::from_fn(|channel| Some(Layer::of(&image.planes[channel], channel)));
        Self { layers, yuv: None, orientation: Orientation::default() }
    }

    /// Width and height.
    pub fn upright_size(&self) -> [usize; 2] {
        self.orientation.apply(self.layers[0].map_or([0, 0], |layer| [layer.width, layer.height]))
    }

    /// The upright size, shrunk if its longer side is over `longest`.
    pub fn size_within(&self, longest: usize) -> [usize; 2] {
        shrunk(self.upright_size(), longest)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let ([width, height], layers) = (self.upright_size(), || self.layers.iter().flatten());
        if width.saturating_mul(height) > MAX_PIXELS {
            return Err(Error::Picture(format!(
                "the image is {width}x{height}, over the limit of {MAX_PIXELS} pixels"
            )));
        }
        if width.max(height) > MAX_SIDE {
            return Err(Error::Picture(format!(
                "the image is {width}x{height}, over the limit of {MAX_SIDE} pixels a side"
            )));
        }
        if width == 0 || layers().any(|layer| layer.width == 0 || layer.height == 0) {
            return Err(Error::Picture(format!("the image is empty ({width}x{height})")));
        }
        let complete = (0..3).all(|channel| layers().any(|layer| layer.channels[channel].is_some()));
        if !complete
            || layers().any(|layer| layer.data.len() < (layer.height - 1) * layer.stride + layer.row_bytes())
        {
            return Err(Error::Picture("the image's planes do not hold three whole channels".into()));
        }
        Ok(())
    }
}

/// `size` scaled so that its longer side is `longest`.
pub fn fit(size: [usize; 2], longest: usize) -> [usize; 2] {
    let longer = size[0].max(size[1]);
    size.map(|side| ((side * longest + longer / 2) / longer).max(1))
}

/// The same, but a smaller size stays as it is.
pub fn shrunk(size: [usize; 2], longest: usize) -> [usize; 2] {
    if size[0].max(size[1]) > longest { fit(size, longest) } else { size }
}

#[derive(Default)]
pub struct Shrinker {
    /// One for each layer, so that each keeps its weights from frame to frame.
    resamplers: [Resampler; 3],
}

impl Shrinker {
    /// `picture` must be valid.
    pub fn resize(&mut self, level: Level, picture: &Picture, size: [usize; 2], out: &mut Rgb) {
        for (resampler, layer) in self.resamplers.iter_mut().zip(picture.layers.iter().flatten()) {
            resampler.resample(level, layer, picture.orientation, size, &mut out.planes);
        }
        if let Some(matrix) = picture.yuv {
            dispatch!(level, _ => yuv_to_rgb(matrix, out));
        }
    }
}

#[inline(always)]
fn yuv_to_rgb(YuvMatrix { red, blue, full_range }: YuvMatrix, image: &mut Rgb) {
    let (black, luma, chroma) = if full_range { (0, 1.0, 1.0) } else { (16, 255.0 / 219.0, 255.0 / 224.0) };
    // Gains stay under 4, so 13 fractional bits fit an i16. A centred byte shifted by 7 does too, and
    // the high half of their product keeps 4 fractional bits.
    let fixed = |gain: f32| (gain * 8192.0).round() as i16;
    let times = |value: i16, gain: i16| ((i32::from(value << 7) * i32::from(gain)) >> 16) as i16;
    let byte = |sum: i16| (sum >> 4).clamp(0, 255) as u8;
    let (v_red, u_blue, green) = (2.0 * (1.0 - red) * chroma, 2.0 * (1.0 - blue) * chroma, 1.0 - red - blue);
    let [luma, v_green, u_green, v_red, u_blue] =
        [luma, v_red * red / green, u_blue * blue / green, v_red, u_blue].map(fixed);
    let length = image.planes[0].stride * image.height();
    let [ys, us, vs] = &mut image.planes;
    for ((first, second), third) in
        ys.data[..length].iter_mut().zip(&mut us.data[..length]).zip(&mut vs.data[..length])
    {
        let y = times(i16::from(*first) - black, luma) + 8;
        let (u, v) = (i16::from(*second) - 128, i16::from(*third) - 128);
        *first = byte(y + times(v, v_red));
        *second = byte(y - times(u, u_green) - times(v, v_green));
        *third = byte(y + times(u, u_blue));
    }
}
