use std::sync::Arc;

use proptest::prelude::*;

use super::model::{Filter, HALF};
use super::search::window_rect;
use super::*;
use crate::runtime::clock::StageClock;
use crate::testing::{noise, seeded};

/// Noise everywhere, the padding too, so that a kernel that reads it is caught.
fn picture(seed: u64, width: usize, height: usize) -> Rgb {
    let plane = |channel| {
        let mut plane = Plane::new(width, height);
        plane.data = noise(seed + channel, plane.data.len());
        plane
    };
    Rgb { planes: [plane(0), plane(1), plane(2)] }
}

fn weights(seed: u64) -> Weights<f32> {
    let values = noise(seed, WINDOW * HALF);
    std::array::from_fn(|y| std::array::from_fn(|x| (f32::from(values[y * HALF + x]) - 100.5) * 1e-6))
}

fn model(seed: u64, options: Options) -> Arc<Model> {
    let line = |x, y| Line { slope: 0.1, bias: 0.2 + 0.01 * (x + 2 * y) as f32 };
    let calibration = std::array::from_fn(|y| std::array::from_fn(|x| line(x, y)));
    Arc::new(Model::new(weights(seed), calibration, options).unwrap())
}

fn windows(search: &mut Search, level: Level, image: &Rgb) -> Vec<Window> {
    let mut all = vec![];
    search.run(level, image, &mut StageClock::default(), |window| {
        all.push(window);
        true
    });
    all
}

fn naive_level(image: &Rgb, [across, down]: Scale) -> Rgb {
    if [across, down] == [0, 0] {
        return image.clone();
    }
    let parent =
        naive_level(image, [across - usize::from(across >= down), down - usize::from(down >= across)]);
    let taps = |shrinks: bool, side: usize, halvings: usize, length: usize| -> Vec<[usize; 2]> {
        match (side as f64 / f64::from(1 << halvings)).round() as usize {
            _ if !shrinks => (0..length).map(|at| [at, at]).collect(),
            cells @ 8.. => (0..cells).map(|at| [2 * at, (2 * at + 1).min(length - 1)]).collect(),
            _ => (0..8)
                .map(|at| [0.25, 0.75].map(|part| ((f64::from(at) + part) * length as f64 / 8.0) as usize))
                .collect(),
        }
    };
    let xs = taps(across >= down, image.width(), across, parent.width());
    let ys = taps(down >= across, image.height(), down, parent.height());
    let mean = |[a, b]: [u8; 2]| ((f32::from(a) + f32::from(b)) / 2.0).round() as u8;
    let shrink = |plane: &Plane<u8>| {
        Plane::from_fn(xs.len(), ys.len(), |x, y| mean(xs[x].map(|x| mean(ys[y].map(|y| plane.at(x, y))))))
    };
    Rgb { planes: parent.planes.each_ref().map(shrink) }
}

fn naive_gradients(image: &Rgb) -> Plane<u8> {
    let difference = |[x1, y1]: [usize; 2], [x2, y2]: [usize; 2]| {
        let largest = image.planes.iter().map(|plane| plane.at(x1, y1).abs_diff(plane.at(x2, y2))).max();
        usize::from(largest.unwrap()) * 2 / (x2 - x1 + y2 - y1)
    };
    Plane::from_fn(image.width(), image.height(), |x, y| {
        let across = difference([x.saturating_sub(1), y], [(x + 1).min(image.width() - 1), y]);
        let down = difference([x, y.saturating_sub(1)], [x, (y + 1).min(image.height() - 1)]);
        (across + down).min(255) as u8
    })
}

/// Algorithm 2 and equation 6 as the paper prints them, in units of the coefficients.
fn paper_scores(model: &Model, gradients: &Plane<u8>, n_g: usize) -> Plane<i64> {
    let Filter::Binary { bases, .. } = &model.filter else { unreachable!() };
    let mut scores = Plane::new(gradients.width - 7, gradients.height - 7);
    for k in 1..=n_g {
        let mut features = vec![0_u64; gradients.width];
        for y in 0..gradients.height {
            let mut row = 0_u8;
            for (x, feature) in features.iter_mut().enumerate() {
                row = row << 1 | gradients.at(x, y) >> (8 - k) & 1;
                *feature = *feature << 8 | u64::from(row);
                for basis in bases.iter().filter(|_| x >= 7 && y >= 7) {
                    let bit =
                        |at: usize| u64::from(basis.columns[(at % 8).min(7 - at % 8)] >> (7 - at / 8) & 1);
                    let positive = (0..64).fold(0, |bits, at| bits << 1 | bit(at));
                    let count =
                        2 * i64::from((positive & *feature).count_ones()) - i64::from(feature.count_ones());
                    scores.row_mut(y - 7)[x - 7] += i64::from(basis.coefficient) * (count << (8 - k));
                }
            }
        }
    }
    scores
}

fn position(window: &Window) -> [usize; 2] {
    [window.rect.x1 as usize >> window.scale[0], window.rect.y1 as usize >> window.scale[1]]
}

fn dot(weights: &Weights<f32>, gradients: &Plane<u8>, [left, top]: [usize; 2]) -> f32 {
    let term = |x: usize, y: usize| weights[y][x.min(7 - x)] * f32::from(gradients.at(left + x, top + y));
    (0..64).map(|at| term(at % 8, at / 8)).sum()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn gradient_maps_match_the_naive_ones(seed in 0..1000_u64, width in 1..300_usize, height in 1..80_usize) {
        let image = picture(seed, width, height);
        for level in Level::available() {
            for (scale, map) in gradient_maps(level, &image) {
                prop_assert_eq!(map.to_vec(), naive_gradients(&naive_level(&image, scale)).to_vec());
            }
        }
    }

    #[test]
    fn windows_are_the_papers_scores_greedily_suppressed(
        seed in 0..1000_u64, width in 9..280_usize, height in 9..60_usize, n_w in 1..=4_usize, n_g in 1..=4_usize,
    ) {
        let (image, model) = (picture(seed, width, height), model(seed, Options { n_w, n_g, ..Options::default() }));
        let (mut search, levels) = (Search::new(model.clone()), Level::available());
        let found = windows(&mut search, levels[0], &image);
        for &level in &levels[1..] {
            prop_assert_eq!(&windows(&mut search, level, &image), &found);
        }
        prop_assert!(found.is_sorted_by(|a, b| a.probability >= b.probability));
        let blank = paper_scores(&model, &Plane::new(8, 8), n_g).at(0, 0);
        let mut offset = None;
        for (scale, map) in gradient_maps(levels[0], &image).into_iter().filter(|(_, map)| map.to_vec().iter().any(|&g| g >= 16)) {
            let scores = paper_scores(&model, &map, n_g);
            let mut open: Vec<_> = (0..scores.height).flat_map(|y| (0..scores.width).map(move |x| [x, y])).collect();
            let score = |[x, y]: [usize; 2]| (scores.at(x, y) - blank) as f32 * model.score.slope / 16.0;
            for window in found.iter().filter(|window| window.scale == scale) {
                let at = position(window);
                prop_assert!(open.contains(&at) && window.rect == window_rect(&image, scale, at));
                prop_assert!((window.score - score(at) - *offset.get_or_insert(window.score - score(at))).abs() < 1e-5);
                // The queue orders probabilities to within one part in 256.
                let best = open.iter().map(|&at| score(at)).fold(f32::MIN, f32::max);
                prop_assert!(0.1 * (best - score(at)) <= window.probability / 255.0);
                open.retain(|other| other[0].abs_diff(at[0]).max(other[1].abs_diff(at[1])) > 2);
            }
            prop_assert!(open.is_empty());
        }
    }

    #[test]
    fn filters_approach_the_dot_product(seed in 0..1000_u64, width in 32..150_usize) {
        let image = picture(seed, width, 40);
        let maps = gradient_maps(Level::available()[0], &image);
        let error = |options, level| {
            let found = windows(&mut Search::new(model(seed, options)), level, &image);
            let map = |scale| &maps.iter().find(|map| map.0 == scale).unwrap().1;
            let errors = found.iter().map(|window| (window.score - dot(&weights(seed), map(window.scale), position(window))).abs());
            errors.sum::<f32>() / found.len() as f32
        };
        for level in Level::available() {
            let (full, fine) = (Options { binarise: false, ..Options::default() }, Options { n_w: 6, ..Options::default() });
            prop_assert!(error(full, level) < 1e-4);
            prop_assert!(error(fine, level) < 2e-2);
        }
    }
}

#[test]
fn a_flat_picture_has_no_windows() {
    let mut image = picture(0, 90, 70);
    image.planes.iter_mut().for_each(|plane| (0..70).for_each(|y| plane.row_mut(y).fill(99)));
    for level in Level::available() {
        assert_eq!(windows(&mut Search::new(model(0, Options::default())), level, &image), []);
    }
}

#[test]
fn window_sizes_grow_with_the_picture() {
    let count =
        |width, height| pyramid::scales(&Rgb { planes: [(); 3].map(|()| Plane::new(width, height)) }).count();
    assert_eq!([count(500, 375), count(1000, 750), count(4096, 9), count(500, 8)], [36, 49, 9, 0]);
}
