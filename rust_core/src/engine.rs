//! Runs one method on frames, from any number of threads at once.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use crate::boxes::{Candidate, Rect};
use crate::error::{Result, require};
use crate::image::Rgb;
use crate::selection::{Filters, Selection};
use crate::shrink::{Picture, Shrinker};
use crate::simd::Level;
use crate::stages::StageClock;
use crate::threads::Threads;

pub const DEFAULT_SIZE: usize = 500;
pub const SIZES: std::ops::RangeInclusive<usize> = 32..=4096;

/// What a method may use while it works on a frame.
pub struct Context<'a> {
    pub level: Level,
    pub threads: &'a Threads,
    pub clock: &'a mut StageClock,
}

/// A way to propose boxes. It owns its scratch buffers, so one value serves one frame at a time.
pub trait Method: Send + std::any::Any {
    /// Offers boxes to `out`, best first, until it wants no more.
    fn propose(&mut self, image: &Rgb, context: &mut Context, out: &mut Selection);

    /// For a method that can score any box on the frame that it last proposed for.
    fn judge(&mut self) -> Option<&mut dyn Judge> {
        None
    }
}

/// What the temporal stage can ask of a method about its last frame. Boxes are in working pixels.
pub trait Judge {
    /// Appends all the frame's boxes, before any suppression, and `carried` ones as scored and adjusted.
    fn candidates(&mut self, context: &Context, carried: &[Rect], out: &mut Vec<Candidate>);
    /// Turns a score after suppression into the chance of an object.
    fn chance(&self, score: f32) -> f32;
}

/// Makes a method's scratch state around a model that all of them share.
pub type Factory = Box<dyn Fn() -> Box<dyn Method> + Send + Sync>;

/// Scratch objects kept for reuse: as many as there were callers at once.
pub struct Pool<T>(Mutex<Vec<(ThreadId, T)>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Pool<T> {
    /// Prefers the one that this thread used last, which is likely in its core's cache.
    pub fn take(&self) -> Option<T> {
        let (mut items, caller) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), thread::current().id());
        let place = items.iter().rposition(|&(user, _)| user == caller).or(items.len().checked_sub(1))?;
        Some(items.remove(place).1)
    }

    pub fn give_back(&self, item: T) {
        self.give_back_for(thread::current().id(), item);
    }

    fn give_back_for(&self, user: ThreadId, item: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((user, item));
    }
}

/// All that one frame needed and gave.
pub struct Workspace {
    user: ThreadId,
    shrinker: Shrinker,
    pub image: Rgb,
    pub method: Box<dyn Method>,
    pub selection: Selection,
    pub clock: StageClock,
}

pub struct Engine {
    factory: Factory,
    pub filters: Arc<Filters>,
    size: usize,
    pub level: Level,
    pub threads: Threads,
    idle: Pool<Box<Workspace>>,
}

impl Engine {
    pub fn new(
        factory: Factory,
        filters: Filters,
        size: Option<usize>,
        threads: Threads,
        level: Level,
    ) -> Result<Self> {
        filters.validate()?;
        let size = size.unwrap_or(DEFAULT_SIZE);
        require(
            SIZES.contains(&size),
            format_args!("size must be {} to {}, not {size}", SIZES.start(), SIZES.end()),
        )?;
        Ok(Self { factory, filters: Arc::new(filters), size, level, threads, idle: Pool::default() })
    }

    /// Proposes boxes for one picture. Hand the result to [`Engine::recycle`] once it has been read.
    pub fn propose(&self, picture: &Picture) -> Result<Box<Workspace>> {
        self.run(picture, None)
    }

    /// With `at_least`, gathers that many boxes whatever their scores, unless the method is a [`Judge`].
    pub(crate) fn run(&self, picture: &Picture, at_least: Option<usize>) -> Result<Box<Workspace>> {
        picture.validate()?;
        let mut workspace = self.idle.take().unwrap_or_else(|| {
            let (method, selection) = ((self.factory)(), Selection::new(self.filters.clone()));
            let (shrinker, image, clock) = Default::default();
            Box::new(Workspace { user: thread::current().id(), shrinker, image, method, selection, clock })
        });
        let Workspace { user, shrinker, image, method, selection, clock } = &mut *workspace;
        *user = thread::current().id();
        clock.restart();
        shrinker.shrink(self.level, picture, self.size, image);
        clock.lap("shrink");
        selection.restart(picture.upright_size(), [image.width(), image.height()]);
        if let Some(count) = at_least {
            selection.want(if method.judge().is_some() { 0 } else { count.max(self.filters.top_k) });
        }
        method.propose(image, &mut Context { level: self.level, threads: &self.threads, clock }, selection);
        Ok(workspace)
    }

    pub fn recycle(&self, workspace: Box<Workspace>) {
        self.idle.give_back_for(workspace.user, workspace);
    }
}
