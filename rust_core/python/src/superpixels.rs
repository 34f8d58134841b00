//! Superpixel and segment label maps.

use numpy::PyArray2;
use objectness::engine::{Context, Pool};
use objectness::image::{Plane, Rgb};
use objectness::methods;
use objectness::shrink::Shrinker;
use objectness::simd::Level;
use objectness::stages::StageClock;
use objectness::superpixels::{Options, Segmenter};
use objectness::threads::Threads;
use pyo3::prelude::*;

use crate::picture::{Pixels, plane_to_numpy};
use crate::raise;

#[derive(Default)]
struct Scratch {
    shrinker: Shrinker,
    image: Rgb,
    segmenter: Segmenter,
    numbers: Vec<u32>,
    labels: Plane<u32>,
    clock: StageClock,
}

#[pyclass(frozen, module = "objectness._core")]
pub struct Labeller {
    options: Options,
    level: Level,
    threads: Threads,
    idle: Pool<Box<Scratch>>,
}

#[pymethods]
impl Labeller {
    /// `options` is a JSON object.
    #[new]
    fn new(options: &str, threads: Option<usize>) -> PyResult<Self> {
        let build = || {
            let options: Options = methods::settings(options)?;
            options.validate()?;
            Ok(Self {
                options,
                level: Level::chosen()?,
                threads: Threads::new(threads)?,
                idle: Pool::default(),
            })
        };
        build().map_err(raise)
    }

    /// Each pixel's superpixel or, with `merge`, its segment.
    fn label<'py>(
        &self,
        py: Python<'py>,
        pixels: Pixels,
        size: usize,
        merge: bool,
    ) -> PyResult<Bound<'py, PyArray2<u32>>> {
        let (picture, mut scratch) = (pixels.picture()?, self.idle.take().unwrap_or_default());
        let Scratch { shrinker, image, segmenter, numbers, labels, clock } = &mut *scratch;
        py.detach(|| {
            shrinker.shrink(self.level, &picture, size, image);
            let context = &mut Context { level: self.level, threads: &self.threads, clock };
            if merge {
                segmenter.run(image, &self.options, context);
                segmenter.paint(context, labels);
            } else {
                segmenter.superpixels.run(image, &self.options, context);
                segmenter.superpixels.number_without_gaps(numbers);
                segmenter.superpixels.paint(self.level, numbers, labels);
            }
        });
        let labels = plane_to_numpy(py, labels);
        self.idle.give_back(scratch);
        Ok(labels)
    }
}
