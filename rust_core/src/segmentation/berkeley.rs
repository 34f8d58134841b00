//! The per-pixel work of the Berkeley boundary benchmark: thinning and one-to-one matching.

use crate::error::{Result, require};
use crate::image::Plane;

/// The farthest that matched pixels may be apart, as a share of the image's diagonal.
const TOLERANCE: f64 = 0.0075;
const NONE: u32 = u32::MAX;

/// At one threshold: people's boundary pixels that are matched, and all of them; then the detected
/// pixels that anyone's boundary matches, and all of them.
pub type Counts = [u32; 4];

/// Scores the pixels of `strength` that reach each threshold against each person's boundary pixels.
pub fn boundary_counts(
    strength: &Plane<f32>,
    thresholds: &[f32],
    people: &[Plane<bool>],
) -> Result<Vec<Counts>> {
    let (width, height) = (strength.width, strength.height);
    let fits = people.iter().all(|person| (person.width, person.height) == (width, height));
    require(fits, format_args!("the true boundaries do not have the edge map's size, {width}x{height}"))?;
    let radius = TOLERANCE * (width as f64).hypot(height as f64);
    let margin = radius as usize + 1;
    let stride = width + 2 * margin;
    let place = |(x, y): (usize, usize)| (y + margin) * stride + x + margin;
    let grid = || (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
    let truths: Vec<Vec<usize>> =
        people.iter().map(|person| grid().filter(|&(x, y)| person.at(x, y)).map(place).collect()).collect();

    let reach = -(margin as isize)..=margin as isize;
    let square = reach
        .clone()
        .flat_map(|y| reach.clone().map(move |x| ((x * x + y * y) as u32, y * stride as isize + x)));
    let mut disc: Vec<_> = square.filter(|&(distance, _)| f64::from(distance) <= radius * radius).collect();
    disc.sort_unstable();

    let count = |&threshold: &f32| {
        let mut drawn: Vec<_> = grid().filter(|&(x, y)| strength.at(x, y) >= threshold).map(place).collect();
        let mut numbers = vec![NONE; stride * (height + 2 * margin)];
        thin(&mut drawn, stride, numbers.len());
        drawn.iter().zip(0..).for_each(|(&pixel, number)| numbers[pixel] = number);
        let near = |&pixel: &usize| {
            let around =
                disc.iter().map(|&(distance, offset)| (distance, numbers[pixel.wrapping_add_signed(offset)]));
            around.filter(|&(_, number)| number != NONE).collect()
        };
        let (mut correct, mut recalled) = (vec![false; drawn.len()], 0);
        for truth in &truths {
            let partners = nearest_maximum_matching(&truth.iter().map(near).collect::<Vec<_>>(), drawn.len());
            for (correct, _) in correct.iter_mut().zip(partners).filter(|(_, partner)| *partner != NONE) {
                *correct = true;
                recalled += 1;
            }
        }
        let correct = correct.iter().filter(|&&correct| correct).count();
        [recalled, truths.iter().map(Vec::len).sum(), correct, drawn.len()].map(|count| count as u32)
    };
    Ok(thresholds.iter().map(count).collect())
}

/// Guo and Hall's thinning of the listed pixels of a grid of `length`, whose rim is empty.
fn thin(pixels: &mut Vec<usize>, stride: usize, length: usize) {
    let mut set = vec![false; length];
    pixels.iter().for_each(|&pixel| set[pixel] = true);
    let row = stride as isize;
    // Anticlockwise from the east.
    let ring = [1, 1 - row, -row, -1 - row, -1, row - 1, row, row + 1];
    loop {
        let before = pixels.len();
        for turn in [0, 4] {
            let removable = |pixel: usize| {
                let around = ring.map(|offset| set[pixel.wrapping_add_signed(offset)]);
                let at = |index: usize| around[(index + turn) % 8];
                let count =
                    |holds: &dyn Fn(usize) -> bool| [0, 2, 4, 6].into_iter().filter(|&i| holds(i)).count();
                let crossings = count(&|i| !at(i) && (at(i + 1) || at(i + 2)));
                let neighbours = count(&|i| at(i) || at(i + 1)).min(count(&|i| at(i + 1) || at(i + 2)));
                crossings == 1 && (2..=3).contains(&neighbours) && !((at(1) || at(2) || !at(7)) && at(0))
            };
            let removed: Vec<_> = pixels.extract_if(.., |&mut pixel| removable(pixel)).collect();
            removed.into_iter().for_each(|pixel| set[pixel] = false);
        }
        if pixels.len() == before {
            return;
        }
    }
}

/// A largest matching that prefers near pairs: they are taken greedily, and the shortest augmenting
/// paths, which unmatch no pixel, complete it. `near` lists each left pixel's (squared distance,
/// right pixel), nearest first. Returns each right pixel's partner.
fn nearest_maximum_matching(near: &[Vec<(u32, u32)>], rights: usize) -> Vec<u32> {
    let (mut right_of, mut left_of) = (vec![NONE; near.len()], vec![NONE; rights]);
    let mut pairs: Vec<_> = near
        .iter()
        .zip(0..)
        .flat_map(|(near, left)| near.iter().map(move |&(square, right)| (square, left, right)))
        .collect();
    pairs.sort_by_key(|&(square, ..)| square);
    for (_, left, right) in pairs {
        if right_of[left as usize] == NONE && left_of[right as usize] == NONE {
            (right_of[left as usize], left_of[right as usize]) = (right, left);
        }
    }
    // What a failed search reached is on no later path either, so it stays marked.
    let (mut reached_from, mut reached) = (vec![NONE; rights], Vec::new());
    for start in 0..near.len() as u32 {
        if right_of[start as usize] != NONE {
            continue;
        }
        reached.clear();
        let (mut left, mut next) = (start, 0);
        let end = loop {
            for &(_, right) in &near[left as usize] {
                if reached_from[right as usize] == NONE {
                    reached_from[right as usize] = left;
                    reached.push(right);
                }
            }
            let Some(&right) = reached.get(next) else { break NONE };
            (left, next) = (left_of[right as usize], next + 1);
            if left == NONE {
                break right;
            }
        };
        let mut right = end;
        while right != NONE {
            let left = reached_from[right as usize];
            left_of[right as usize] = left;
            right = std::mem::replace(&mut right_of[left as usize], right);
        }
        if end != NONE {
            reached.iter().for_each(|&right| reached_from[right as usize] = NONE);
        }
    }
    left_of
}
