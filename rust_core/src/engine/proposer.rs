//! Runs one method on frames, from any number of threads at once.

use std::any::Any;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::boxes::Rect;
use crate::boxes::selection::{Filters, Selection, Sieve};
use crate::error::{Error, Result, require};
use crate::image::Grid;
use crate::image::shrink::{Picture, Shrinker};
use crate::methods::regions::Regions;
use crate::methods::{self, DEFAULT_SIZE, Factory, PLAIN_GUESSES, Workspace};
use crate::runtime::model_file::ModelBytes;
use crate::runtime::options::GivenOptions;
use crate::runtime::simd::Level;
use crate::runtime::threads::Threads;
use crate::runtime::{Context, Pool};

const SIZES: std::ops::RangeInclusive<usize> = 32..=4096;

/// How a [`Proposer`] works.
#[derive(Clone, Debug)]
pub struct Settings<'a> {
    /// The method's own options, as a JSON object.
    pub options: &'a str,
    /// Which boxes are wanted, and how many.
    pub filters: Filters,
    /// The longer side to work at. More finds smaller objects, and takes longer.
    pub size: usize,
    /// The cores that one frame may use; `None` means all, up to four.
    pub threads: Option<usize>,
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Self { options: "{}", filters: Filters::default(), size: DEFAULT_SIZE, threads: None }
    }
}

/// Proposes boxes for pictures. Its clones share one model and one pool of buffers.
#[derive(Clone)]
pub struct Proposer(pub(super) Arc<Shared>);

pub(super) struct Shared {
    summary: String,
    factory: Factory,
    pub sieve: Arc<Sieve>,
    size: usize,
    pub level: Level,
    threads: Threads,
    idle: Pool<Box<(Shrinker, Workspace)>>,
}

impl Proposer {
    /// `method` is `ranked`, `bing`, `bing-e` or `regions`, and `model` a file of the kind that it runs.
    pub fn new(method: &str, model: ModelBytes, settings: Settings) -> Result<Self> {
        let Settings { options, filters, size, threads } = settings;
        let mut given = GivenOptions::parse(options)?;
        let (factory, options) = (methods::factory(method, model, &mut given)?, given.finish()?);
        let summary =
            serde_json::json!({"method": method, "options": options, "filters": filters, "size": size});
        let sieve = Arc::new(Sieve::new(filters)?);
        require(
            SIZES.contains(&size),
            format_args!("size must be {} to {}, not {size}", SIZES.start(), SIZES.end()),
        )?;
        let (threads, level) = (Threads::new(threads)?, Level::chosen()?);
        Ok(Self(Arc::new(Shared {
            summary: summary.to_string(),
            factory,
            sieve,
            size,
            level,
            threads,
            idle: Pool::default(),
        })))
    }

    /// All that decides the boxes but the model, as JSON that is the same for equal settings.
    pub fn summary(&self) -> &str {
        &self.0.summary
    }

    /// The picture's boxes, best first.
    pub fn propose(&self, picture: &Picture) -> Result<Analysis> {
        let mut found = self.shrink(picture)?;
        found.run(None);
        Ok(found)
    }

    /// The same, and also one box for each confident object: no parts, groups or duplicates, whatever `top_k` is.
    pub fn propose_with_objects(&self, picture: &Picture) -> Result<(Analysis, Vec<Rect>, Vec<f32>)> {
        let mut found = self.shrink(picture)?;
        found.run(Some(PLAIN_GUESSES));
        let Workspace { image, selection, detections, .. } = found.workspace_mut();
        selection.trim();
        let mut objects = Selection::new(self.0.sieve.clone());
        objects.restart(picture.upright_size(), [image.width(), image.height()]);
        for object in detections.iter().filter(|detection| detection.is_object()) {
            objects.offer_object(object.rect, object.score);
        }
        Ok((found, objects.rects, objects.scores))
    }

    /// Only brings the picture to the working size.
    pub(super) fn shrink(&self, picture: &Picture) -> Result<Analysis> {
        picture.validate()?;
        let Shared { factory, sieve, size, level, idle, .. } = &*self.0;
        let mut buffers = idle
            .take()
            .unwrap_or_else(|| Box::new((Shrinker::default(), Workspace::new(factory(), sieve.clone()))));
        let (shrinker, Workspace { image, method, selection, clock, .. }) = &mut *buffers;
        clock.restart();
        let working = method.working_size(picture.upright_size(), *size);
        shrinker.resize(*level, picture, working, image);
        clock.lap("shrink");
        selection.restart(picture.upright_size(), working);
        Ok(Analysis { proposer: self.clone(), user: thread::current().id(), buffers: Some(buffers) })
    }
}

/// What was found in one picture. It holds that picture's buffers, which are used again once it is dropped.
pub struct Analysis {
    pub(super) proposer: Proposer,
    user: ThreadId,
    buffers: Option<Box<(Shrinker, Workspace)>>,
}

impl Analysis {
    /// In the upright picture's pixels, best first.
    pub fn rects(&self) -> &[Rect] {
        &self.workspace().selection.rects
    }

    /// From 0 to 1, one for each box.
    pub fn scores(&self) -> &[f32] {
        &self.workspace().selection.scores
    }

    /// How long each stage took.
    pub fn stage_times(&self) -> &[(&'static str, Duration)] {
        self.workspace().clock.laps()
    }

    /// For `regions`: each working pixel's starting region, and for each box a row that says which it has.
    pub fn masks(&self) -> Result<(Grid<u16>, Grid<bool>)> {
        Ok(self.regions()?.masks())
    }

    /// With `at_least`, also detects objects, and a method that cannot rescore gathers that many boxes whatever
    /// their scores.
    pub(super) fn run(&mut self, at_least: Option<usize>) {
        let Shared { level, threads, .. } = &*self.proposer.0;
        let workspace = &mut self.buffers.as_mut().expect("only dropping takes the buffers").1;
        let Workspace { image, method, selection, clock, .. } = workspace;
        if let Some(count) = at_least.filter(|_| method.rescorer().is_none()) {
            selection.want(count.max(selection.top_k()));
        }
        method.propose(image, &mut Context { level: *level, threads, clock }, selection);
        if at_least.is_some() {
            workspace.detect();
        }
    }

    pub(super) fn regions(&self) -> Result<&Regions> {
        let method = &*self.workspace().method as &dyn Any;
        method.downcast_ref().ok_or_else(|| Error::Setting("only the method regions has masks".into()))
    }

    pub(super) fn workspace(&self) -> &Workspace {
        &self.buffers.as_ref().expect("only dropping takes the buffers").1
    }

    pub(super) fn workspace_mut(&mut self) -> &mut Workspace {
        &mut self.buffers.as_mut().expect("only dropping takes the buffers").1
    }
}

impl Drop for Analysis {
    fn drop(&mut self) {
        if let Some(buffers) = self.buffers.take() {
            self.proposer.0.idle.give_back_for(self.user, buffers);
        }
    }
}
