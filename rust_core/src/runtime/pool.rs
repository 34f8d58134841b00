//! Buffers that outlive a call.

use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};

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

    pub fn give_back_for(&self, user: ThreadId, item: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((user, item));
    }
}
