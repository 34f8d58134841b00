//! The detector against naive versions of its stages, on every instruction set.

use proptest::prelude::*;

use super::channels::{Channels, Feature, ROW};
use super::filters::reflect;
use super::forest::{LEAF, Trees};
use super::mask::Mask;
use super::*;
use crate::runtime::clock::StageClock;
use crate::runtime::simd::Level;
use crate::runtime::threads::Threads;
use crate::testing::{noise, seeded};

/// Blocks of colour under some noise.
fn picture(seed: u64, width: usize, height: usize) -> Rgb {
    let (grain, blocks) = (noise(seed, 3 * width * height), noise(!seed, 3 * 64));
    let value = |x: usize, y: usize, c: usize| {
        blocks[(x / 11 + y / 7 * 5) % 64 * 3 + c] / 4 * 3 + grain[(y * width + x) * 3 + c] / 4
    };
    Rgb { planes: [0, 1, 2].map(|c| Plane::from_fn(width, height, |x, y| value(x, y, c))) }
}

fn mirrored(plane: &Plane<u8>, x: isize, y: isize) -> f64 {
    plane.at(reflect(x, plane.width), reflect(y, plane.height)).into()
}

type Field<'a> = &'a dyn Fn(isize, isize) -> f64;

fn blurred(field: Field, radius: isize, x: isize, y: isize) -> f64 {
    let taps =
        || (-radius..=radius).map(|at| (at, (radius + 1 - at.abs()) as f64 / ((radius + 1) as f64).powi(2)));
    taps().flat_map(|(dy, v)| taps().map(move |(dx, u)| u * v * field(x + dx, y + dy))).sum()
}

fn halved(field: Field, x: isize, y: isize) -> f64 {
    (0..4).map(|i| field(2 * x + i % 2, 2 * y + i / 2)).sum::<f64>() / 4.0
}

fn luv(image: &Rgb, x: isize, y: isize) -> [f64; 3] {
    let [r, g, b] = image.planes.each_ref().map(|plane| mirrored(plane, x, y) / 255.0);
    let [x, y, z] = [[0.4306, 0.3416, 0.1783], [0.2220, 0.7067, 0.0713], [0.0202, 0.1296, 0.9392]]
        .map(|w| w[0] * r + w[1] * g + w[2] * b);
    let (l, sum) =
        (if y > 0.008856 { 116.0 * y.cbrt() - 16.0 } else { 903.3 * y }, x + 15.0 * y + 3.0 * z + 1e-9);
    [l, 13.0 * l * (4.0 * x / sum - 0.197833), 13.0 * l * (9.0 * y / sum - 0.468331)]
}

/// The normalised magnitude, or by the law of sines its part along one of four directions.
fn gradient(colour: &dyn Fn(usize, isize, isize) -> f64, bin: usize, x: isize, y: isize) -> f64 {
    use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};
    let steepest = |x, y| {
        let each = (0..3)
            .map(|c| (colour(c, x + 1, y) - colour(c, x - 1, y), colour(c, x, y + 1) - colour(c, x, y - 1)));
        each.map(|(x, y)| (x.hypot(y), y.atan2(x))).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
    };
    let (magnitude, angle) = steepest(x, y);
    let away = ((angle - (bin as f64 - 1.0) * FRAC_PI_4 + FRAC_PI_2).rem_euclid(PI) - FRAC_PI_2).abs();
    let share = if bin == 0 { 1.0 } else { (FRAC_PI_4 - away).max(0.0).sin() / FRAC_PI_4.sin() };
    share * magnitude / (blurred(&|x, y| steepest(x, y).0, 4, x, y) + 5.4)
}

/// The narrowly blurred byte of one channel, at a cell of the image.
fn naive_channel(image: &Rgb, channel: usize, x: isize, y: isize) -> f64 {
    let full = |c: usize, x, y| luv(image, x, y)[c];
    let half = |c: usize, x, y| halved(&|x, y| full(c, x, y), x, y);
    let field = |x, y| match channel {
        0..3 => half(channel, x, y),
        3..8 => halved(&|x, y| gradient(&full, channel - 3, x, y), x, y),
        _ => gradient(&half, channel - 8, x, y),
    };
    match (channel, blurred(&field, 1, x, y)) {
        (0, value) => 2.55 * value,
        (1 | 2, value) => 128.0 + 127.0 * value / (value.abs() + 40.0),
        (_, value) => (140.0 * value.sqrt()).min(255.0),
    }
}

/// Complete trees of depth 4, with random splits and straight masks.
fn random_trees(seed: u64, count: usize) -> Trees {
    let (mut rng, mut trees) = (fastrand::Rng::with_seed(seed), Trees::default());
    for _ in 0..count {
        trees.sizes.push(31);
        trees.features.extend((0..31).map(|node| if node < 15 { rng.u16(2000..7228) } else { LEAF }));
        for node in 0..31 {
            let value = if node < 15 { rng.i16(-20..60) } else { rng.i16(-40..128).max(0) };
            trees.values.push(value);
            let (slope, start) = (rng.f32() - 0.5, 5.0 + 6.0 * rng.f32());
            let rows = std::array::from_fn(|y| u16::MAX << (start + slope * (y as f32 - 8.0)) as u16);
            trees.masks.extend((node >= 15 && value > 0).then_some(Mask(rows)));
        }
    }
    trees
}

/// The weight and mask of the leaf that a patch reaches.
fn naive_leaf(trees: &Trees, tree: usize, value: impl Fn(u16) -> i16) -> Option<(i16, Mask)> {
    let mut node = 0;
    while node < 15 {
        node = 2 * node
            + 1
            + usize::from(value(trees.features[31 * tree + node]) > trees.values[31 * tree + node]);
    }
    let place = 31 * tree + node;
    let earlier = (0..place).filter(|&at| trees.features[at] == LEAF && trees.values[at] > 0).count();
    (trees.values[place] > 0).then(|| (trees.values[place], trees.masks[earlier]))
}

fn naive_outline(mask: Mask, colours: &[[f32; 3]], rounds: usize) -> Vec<bool> {
    let mut inside: Vec<bool> = (0..256).map(|at| mask.0[at / 16] >> (at % 16) & 1 == 1).collect();
    let mean = |side: bool, c: usize| {
        let values = || (0..256).filter(|&at| inside[at] == side).map(|at| colours[at][c]);
        values().sum::<f32>() * (1.0 / values().count().max(1) as f32)
    };
    let means = [0, 1, 2].map(|c| (mean(true, c), mean(false, c)));
    let scale = 128.0 / (means.iter().map(|(a, b)| (a - b).abs()).sum::<f32>() + 1e-3);
    let along = |colour: [f32; 3]| {
        (0..3).map(|c| ((means[c].0 - means[c].1) * scale).trunc() * colour[c]).sum::<f32>().trunc()
    };
    let on_outline = |inside: &[bool], at: usize| {
        (0..256).any(|other: usize| {
            (at % 16).abs_diff(other % 16) + (at / 16).abs_diff(other / 16) == 1
                && inside[other] != inside[at]
        })
    };
    for _ in 0..rounds {
        let nearer = |at: usize| along(colours[at]) > along(means.map(|(a, b)| 0.5 * (a + b)));
        inside = (0..256).map(|at| if on_outline(&inside, at) { nearer(at) } else { inside[at] }).collect();
    }
    (0..256).map(|at| on_outline(&inside, at)).collect()
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn channels_match_their_definitions(seed: u64, width in 1..300_usize, height in 1..40_usize) {
        let (image, features) = (picture(seed, width, height), Feature::all());
        let tile = *Tile::covering(width, height).last().unwrap();
        let mut rng = fastrand::Rng::with_seed(seed);
        for channel in 0..13 {
            let (column, row, cell) = (rng.usize(..tile.columns), rng.usize(..tile.rows), rng.usize(..256));
            let (x, y) = (tile.origin.0 / 2 - 4 + (column + cell % 16) as isize, tile.origin.1 / 2 - 4 + (row + cell / 16) as isize);
            let wanted = naive_channel(&image, channel, x, y);
            for level in Level::available() {
                let mut channels = Channels::default();
                channels.compute(level, &image, tile);
                let found = features[256 * channel + cell].at(&channels.cells, row * ROW + column);
                prop_assert!((f64::from(found) - wanted).abs() < 1.5, "channel {channel}: {found} for {wanted}");
            }
        }
    }

    #[test]
    fn votes_match_the_naive_forest(seed: u64, width in 1..24_usize, height in 1..12_usize, step in 1..3_usize, sharpen in 0..3_usize) {
        let (image, trees, features) = (picture(seed, width, height), random_trees(seed, 4), Feature::all());
        let (tile, mut channels) = (Tile::covering(width, height)[0], Channels::default());
        channels.compute(Level::available()[0], &image, tile);
        let mut wanted = vec![0; tile.extent().0 * tile.extent().1];
        for (row, column) in (0..tile.rows).step_by(step).flat_map(|row| (0..tile.columns).step_by(step).map(move |column| (row, column))) {
            let pixel = |at: usize| (2 * column + at % 16, 2 * row + at / 16);
            let colour = |(x, y): (usize, usize), plane| {
                (blurred(&|x, y| mirrored(plane, x, y), 1, tile.origin.0 + x as isize, tile.origin.1 + y as isize) + 0.5).floor() as f32
            };
            let colours: Vec<_> = (0..256).map(|at| image.planes.each_ref().map(|plane| colour(pixel(at), plane))).collect();
            for tree in (0..2).map(|tree| tree + (row + column) / step % 2 * 2) {
                let leaf = naive_leaf(&trees, tree, |feature| features[usize::from(feature)].at(&channels.cells, row * ROW + column));
                let Some((weight @ 9.., mask)) = leaf else { continue };
                for (at, _) in naive_outline(mask, &colours, sharpen).into_iter().enumerate().filter(|(_, on)| *on) {
                    wanted[pixel(at).1 * tile.extent().0 + pixel(at).0] += weight as u16;
                }
            }
        }
        let (forest, mut voter) = (Forest::new(trees).unwrap(), Voter::default());
        let pass = Pass { scale: 1.0, stride: 2 * step, trees: 2, sharpen, least_weight: 9 };
        for level in Level::available() {
            voter.run(level, &forest, &image, tile, &pass);
            prop_assert_eq!(&voter.votes, &wanted);
        }
    }
}

#[test]
fn tiles_threads_and_earlier_images_leave_no_trace() {
    let (forest, mut detector) = (Forest::new(random_trees(1, 8)).unwrap(), Detector::default());
    let wide = picture(2, 400, 6);
    let mut middle = |level, threads, width| {
        let image = Rgb {
            planes: wide.planes.each_ref().map(|plane| Plane::from_fn(width, 6, |x, y| plane.at(x, y))),
        };
        let context = &mut Context {
            level,
            threads: &Threads::new(Some(threads)).unwrap(),
            clock: &mut StageClock::default(),
        };
        detector.detect(&forest, &image, Quality::Best, context).row(3)[..220].to_vec()
    };
    let first = middle(Level::available()[0], 1, 400);
    assert!(first.iter().all(|strength| (0.001..=1.0).contains(strength)));
    for level in Level::available() {
        // The narrower image is cut into tiles at other places.
        assert_eq!(middle(level, 3, 320), first);
    }
}

#[test]
fn malformed_trees_are_refused() {
    let refusal = |damage: fn(&mut Trees)| {
        let mut trees = random_trees(3, 2);
        damage(&mut trees);
        Forest::new(trees).err()
    };
    assert_eq!(refusal(|_| ()), None);
    assert_eq!(refusal(|trees| trees.sizes[0] = 30), Some("its trees' sizes do not add up"));
    assert_eq!(refusal(|trees| trees.sizes.push(0)), Some("a split has no children"));
    assert_eq!(refusal(|trees| trees.features[30] = 5), Some("a split has no children"));
    assert_eq!(
        refusal(|trees| (trees.features[0], trees.values[0]) = (LEAF, 0)),
        Some("a node has no parent")
    );
    assert_eq!(refusal(|trees| trees.features[0] = 7228), Some("a split has no such feature"));
    assert_eq!(refusal(|trees| trees.values[20] = 128), Some("a leaf's weight is out of range"));
    assert_eq!(refusal(|trees| trees.masks.truncate(1)), Some("its leaves and masks differ in number"));
    let chain = |trees: &mut Trees| {
        let features = (0..131).map(|node| if node % 2 == 0 && node < 130 { 0 } else { LEAF }).collect();
        *trees = Trees { sizes: vec![131], features, values: vec![0; 131], masks: vec![] };
    };
    assert_eq!(refusal(chain), Some("a tree is over 64 deep"));
}
