//! From many guesses to one box for each thing: duplicates are merged, and parts and groups are told from wholes.

use super::{Candidate, Rect, keep_best};

/// The probability from which a box counts as an object.
pub const CONFIDENT: f32 = 0.4;
/// Less likely boxes begin nothing, but can bear out a track or a motion.
const PLAUSIBLE: f32 = 0.1;
/// Comparing takes the square of their number.
pub const MAX_OBJECTS: usize = 500;
/// Above this IoU two boxes are guesses at one thing, and above the next they are averaged.
const SAME_THING: f32 = 0.45;
const SAME_GUESS: f32 = 0.6;
/// A box with this share of its area in another lies inside it.
pub const INSIDE: f32 = 0.8;
/// A box inside a better one is a part of that, unless it is this likely, or is this small beside it.
const SURE_INSIDE: f32 = 0.8;
const SMALL_INSIDE: f32 = 0.03;
/// A box is a group if it has this IoU with the hull of the better boxes inside it.
const FILLED: f32 = 0.45;
/// Two sides coincide if they are within this share of the longer box's extent.
const SAME_SIDE: f32 = 0.07;

#[derive(Clone, Copy, Debug, Default)]
pub struct Detection {
    pub rect: Rect,
    /// The probability of an object.
    pub score: f32,
    /// Whether it is neither a part nor a group of better ones.
    pub whole: bool,
}

impl Detection {
    pub fn is_object(&self) -> bool {
        self.whole && self.score >= CONFIDENT
    }
}

/// Replaces `out`, best first. The scores of `guesses` are probabilities.
pub fn distinguish(guesses: &mut Vec<Candidate>, out: &mut Vec<Detection>) {
    guesses.retain(|guess| guess.score >= PLAUSIBLE);
    keep_best(guesses, 4 * MAX_OBJECTS);
    out.clear();
    while let Some(&Candidate { rect: best, score }) = guesses.first().filter(|_| out.len() < MAX_OBJECTS) {
        let (mut sums, mut total) = (best.to_array().map(|side| side * score * score), score * score);
        guesses.remove(0);
        guesses.retain(|guess| {
            let overlap = guess.rect.iou(best);
            if overlap > SAME_GUESS {
                let weight = guess.score * guess.score;
                sums.iter_mut().zip(guess.rect.to_array()).for_each(|(sum, side)| *sum += weight * side);
                total += weight;
            }
            overlap <= SAME_THING
        });
        let rect = Rect::from(sums.map(|sum| sum / total));
        out.push(Detection { rect, score, whole: is_whole(rect, score, out) });
    }
}

fn is_whole(rect: Rect, score: f32, better: &[Detection]) -> bool {
    let mut members: Option<Rect> = None;
    for other in better.iter().filter(|other| other.whole).map(|other| other.rect) {
        let is_part = rect.share_in(other) > INSIDE && score < SURE_INSIDE;
        if rect.iou(other) > SAME_THING
            || is_cut_short(rect, other)
            || is_part && rect.area() > SMALL_INSIDE * other.area()
        {
            return false;
        }
        if other.share_in(rect) > INSIDE {
            members = Some(members.map_or(other, |members| members.hull(other)));
        }
    }
    members.is_none_or(|members| members.iou(rect) < FILLED)
}

/// Whether they share three sides, as a swan does with and without its neck.
fn is_cut_short(a: Rect, b: Rect) -> bool {
    let extent = a.hull(b).size();
    let coincides =
        |&side: &usize| (a.to_array()[side] - b.to_array()[side]).abs() < SAME_SIDE * extent[side % 2];
    (0..4).filter(coincides).count() >= 3
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objects(guesses: &[([f32; 4], f32)]) -> Vec<[f32; 4]> {
        let mut guesses =
            guesses.iter().map(|&(rect, score)| Candidate { rect: rect.into(), score }).collect();
        let mut found = vec![];
        distinguish(&mut guesses, &mut found);
        found
            .iter()
            .filter(|each| each.is_object())
            .map(|each| each.rect.to_array().map(f32::round))
            .collect()
    }

    #[test]
    fn a_woman_and_a_dog_are_two_objects() {
        let (woman, dog) = ([10.0, 0.0, 50.0, 120.0], [60.0, 70.0, 130.0, 120.0]);
        let (head, both, again) =
            ([20.0, 0.0, 40.0, 25.0], [10.0, 0.0, 130.0, 120.0], [10.0, 0.0, 50.0, 65.0]);
        let guesses = [
            (both, 0.7),
            (head, 0.6),
            (dog, 0.8),
            (again, 0.85),
            (woman, 0.9),
            ([200.0, 0.0, 240.0, 9.0], 0.2),
        ];
        assert_eq!(objects(&guesses), [woman, dog]);
    }

    #[test]
    fn a_swan_is_one_object_with_or_without_its_neck() {
        let (swan, body) = ([10.0, 0.0, 110.0, 100.0], [12.0, 60.0, 108.0, 100.0]);
        assert_eq!(objects(&[(swan, 0.9), (body, 0.85)]), [swan]);
        assert_eq!(objects(&[(swan, 0.7), (body, 0.85)]), [body]);
    }

    #[test]
    fn a_cup_on_a_table_is_kept() {
        let (table, cup) = ([0.0, 0.0, 300.0, 200.0], [100.0, 20.0, 120.0, 50.0]);
        assert_eq!(objects(&[(table, 0.9), (cup, 0.7)]), [table, cup]);
        assert_eq!(objects(&[(table, 0.7), (cup, 0.9)]), [cup, table]);
    }
}
