//! Every processor gives the same boxes. The other tests compare only the levels of the one that they run on.

use objectness::{ModelBytes, Picture, Proposer, Rect, Settings, Tracker};

/// Tiles of many colours, and a slab that crosses them.
fn frame(number: usize) -> Vec<u8> {
    let value = |x: usize, y: usize, channel: usize| match (x.wrapping_sub(40 + 5 * number), y) {
        (0..70, 60..150) => [240, 60, 30][channel],
        _ => 60 + ((x / 37 * 37 + y / 23 * 101 + channel).pow(2) % 61) as u8,
    };
    (0..320 * 200 * 3).map(|at| value(at / 3 % 320, at / 3 / 320, at % 3)).collect()
}

fn proposer(method: &str, kind: &str) -> Proposer {
    let path = format!("{}/../python/objectness/models/{kind}.safetensors", env!("CARGO_MANIFEST_DIR"));
    let model = ModelBytes { name: kind, bytes: &std::fs::read(path).unwrap() };
    Proposer::new(method, model, Settings::default()).unwrap()
}

fn digest(rects: &[Rect], scores: &[f32]) -> u32 {
    assert!(!rects.is_empty());
    let numbers = rects.iter().flat_map(|rect| [rect.x1, rect.y1, rect.x2, rect.y2]).chain(scores.to_vec());
    numbers
        .fold(0x811c_9dc5, |hash, number| (hash ^ number.to_bits()).wrapping_mul(0x0100_0193).rotate_left(7))
}

#[test]
fn of_a_picture() {
    let methods = [("ranked", "ranked"), ("bing", "bing"), ("bing-e", "bing"), ("regions", "edges")];
    let digests = methods.map(|(method, kind)| {
        let found = proposer(method, kind).propose(&Picture::rgb(&frame(0), 320, 200)).unwrap();
        digest(found.rects(), found.scores())
    });
    assert_eq!(digests, [131205266, 148035911, 3820140633, 1043266324]);
}

#[test]
fn of_a_video() {
    let (mut tracker, mut digests) = (Tracker::new(&proposer("ranked", "ranked"), vec![]).unwrap(), None);
    for number in 0..8 {
        let found = tracker.track(&Picture::rgb(&frame(number), 320, 200), number as f64 / 10.0).unwrap();
        digests = (number == 7).then(|| [found.proposals, found.objects].map(|t| digest(t.rects, t.scores)));
    }
    assert_eq!(digests, Some([3573305507, 3648141840]));
}
