//! Follows a ball across a lawn and through a gate, and prints what happens to it.
//!
//!     cargo run --release --example track

use std::time::Instant;

use objectness::{ModelBytes, Picture, Proposer, Settings, Tracker, Zone};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../python/objectness/models/ranked.safetensors");
const WIDTH: usize = 640;
const HEIGHT: usize = 480;
const FRAMES: u32 = 40;

/// Stands in for a camera: packed RGB, row by row.
fn capture(frame: u32) -> Vec<[u8; 3]> {
    let centre = [100.0 + 7.0 * frame as f32, 260.0];
    let pixel = |at: usize| {
        let [x, y] = [at % WIDTH, at / WIDTH].map(|side| side as f32);
        let grass = (8.0 * (0.11 * x).sin() * (0.13 * y).sin() + 120.0) as u8;
        if (x - centre[0]).hypot(y - centre[1]) < 50.0 { [240, 60, 30] } else { [70, grass, 70] }
    };
    (0..WIDTH * HEIGHT).map(pixel).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = ModelBytes { name: MODEL, bytes: &std::fs::read(MODEL)? };
    let proposer = Proposer::new("ranked", model, Settings::default())?;
    let gate = Zone { name: "gate".into(), points: vec![[320.0, 0.0], [320.0, 480.0]] };
    let mut tracker = Tracker::new(&proposer, vec![gate])?;

    let frames: Vec<_> = (0..FRAMES).map(capture).collect();
    let started = Instant::now();
    for (number, pixels) in frames.iter().enumerate() {
        let time = number as f64 / 30.0;
        for event in tracker.track(&Picture::rgb(pixels.as_flattened(), WIDTH, HEIGHT), time)?.events {
            println!("{time:.2} s: object {} {:?} at {:.0?}", event.id, event.kind, event.rect);
        }
    }
    println!("{:.1?} a frame with {}", started.elapsed() / FRAMES, objectness::simd_level()?);
    Ok(())
}
