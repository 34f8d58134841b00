//! Once warm, a frame allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use objectness::{Filters, ModelBytes, Picture, Proposer, Settings};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn frame(seed: usize) -> Vec<u8> {
    let patch = |x: usize, y: usize, channel: usize| {
        (x / (9 + 7 * seed) * 37 + y / 23 * 101 + channel + seed).pow(2) % 251
    };
    (0..640 * 360 * 3).map(|at| patch(at / 3 % 640, at / 3 / 640, at % 3) as u8).collect()
}

/// Allocations in the frames numbered `counted`, after those numbered `warming`.
fn allocations(method: &str, warming: &[usize], counted: &[usize]) -> usize {
    let kind = if method == "ranked" { method } else { "bing" };
    let path = format!("{}/../python/objectness/models/{kind}.safetensors", env!("CARGO_MANIFEST_DIR"));
    let model = ModelBytes { name: kind, bytes: &std::fs::read(path).unwrap() };
    let filters = Filters { top_k: 300, ..Filters::default() };
    let proposer =
        Proposer::new(method, model, Settings { filters, threads: Some(1), ..Settings::default() }).unwrap();
    let count = |&seed: &usize| {
        let (image, before) = (frame(seed), ALLOCATIONS.get());
        assert_eq!(proposer.propose(&Picture::rgb(&image, 640, 360)).unwrap().rects().len(), 300);
        ALLOCATIONS.get() - before
    };
    assert!(warming.iter().map(count).sum::<usize>() > 0);
    counted.iter().map(count).sum()
}

#[test]
fn bing_allocates_for_its_first_frame_only() {
    assert_eq!(allocations("bing", &[0], &[1, 2, 3, 4]), 0);
}

#[test]
fn the_others_stop_allocating_once_their_lists_have_grown() {
    for method in ["bing-e", "ranked"] {
        assert_eq!(allocations(method, &[0, 1, 2], &[2, 1, 0]), 0, "{method}");
    }
}
