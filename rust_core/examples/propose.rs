//! Prints the best boxes of a picture in packed RGB, and how long each of some calls took.
//!
//!     cargo run --release --example propose FILE.rgb WIDTH HEIGHT CALLS

use std::time::Instant;

use objectness::{ModelBytes, Picture, Proposer, Settings};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../python/objectness/models/ranked.safetensors");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [file, width, height, calls] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("give FILE.rgb WIDTH HEIGHT CALLS".into());
    };
    let model = ModelBytes { name: MODEL, bytes: &std::fs::read(MODEL)? };
    let proposer = Proposer::new("ranked", model, Settings { threads: Some(1), ..Settings::default() })?;
    let pixels = std::fs::read(file)?;
    let picture = Picture::rgb(&pixels, width.parse()?, height.parse()?);
    for _ in 0..calls.parse()? {
        let started = Instant::now();
        let found = proposer.propose(&picture)?;
        println!("{:.1?}: {:.0?}", started.elapsed(), found.rects().first_chunk::<3>());
    }
    Ok(())
}
