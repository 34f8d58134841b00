//! Objects with a life: each frame's sightings are matched to tracks, which are confirmed, kept and ended.

mod appearance;
mod object;
mod travel;

use super::background::Foreground;
use super::step::{Step, boosted};
use crate::boxes::Rect;
use crate::boxes::distinct::{CONFIDENT, Detection, MAX_OBJECTS};
use crate::boxes::selection::Selection;
use crate::image::Rgb;
use crate::runtime::simd::{Level, dispatch};
use appearance::Appearance;
pub use object::Object;
use object::{SHOWN_UNSEEN, Sighting};

/// A sighting that costs more belongs to another track, or to none.
const MOST_COST: f32 = 5.9;
/// The same for a newly confirmed track as the sequel of a lost one.
const MOST_SEQUEL_COST: f32 = 9.0;
/// Pairs with a weak sighting or a tentative track wait their turn by this much more cost. Otherwise an object
/// could settle on a part of itself, and its whole begin a new track.
const WEAK_DELAY: f32 = 1.5;
const TENTATIVE_DELAY: f32 = 1.0;
/// A sighting holds a track that has this share of its box in it, and is this many times smaller.
const HELD: f32 = 0.7;
const MERGED_SIZE: f32 = 1.3;
/// The least score that begins a track.
const BEGINNING_SCORE: f32 = 0.42;
/// A box that is full of foreground has its odds raised this many times, when it might begin a track.
const FOREGROUND_BOOST: f32 = 3.0;
/// A blob's score. It is under `CONFIDENT`, so a blob must travel to be an object.
const BLOB_SCORE: f32 = 0.3;
/// A blob with this share in the boxes of the network's own sightings is explained by them.
const EXPLAINED: f32 = 0.4;
/// A track with this share of the smaller box in common with an object is taken for a part or a group of it.
const ENTANGLED: f32 = 0.6;
/// A part has less than this share of its whole's area.
const PART_SIZE: f32 = 0.7;
/// An object whose box is this near to its last appearance is still there, whatever the network says.
const SAME_APPEARANCE: f32 = 0.08;

/// What one frame offers to the tracks.
pub struct Evidence<'a> {
    pub detections: &'a [Detection],
    pub foreground: Option<&'a Foreground>,
    /// At half the working size, and its mean.
    pub image: &'a Rgb,
    pub brightness: f32,
    /// For the user's filters.
    pub wanted: &'a Selection,
}

impl Evidence<'_> {
    fn sighting(&self, rect: Rect, score: f32, whole: bool, begins: bool) -> Sighting {
        Sighting { rect, score, appearance: Appearance::of(self.image, self.brightness, rect), whole, begins }
    }

    fn share(&self, rect: Rect) -> Option<f32> {
        self.foreground.map(|foreground| foreground.share_of(rect))
    }
}

#[derive(Default)]
pub struct Objects {
    pub tracks: Vec<Object>,
    last_id: i64,
    /// One becomes `None` when a track takes it.
    sightings: Vec<Option<Sighting>>,
    /// The cost, the track and the sighting.
    pairs: Vec<(f32, usize, usize)>,
}

impl Objects {
    pub fn advance(&mut self, level: Level, evidence: &Evidence, step: &Step) {
        dispatch!(level, simd => for track in &mut self.tracks {
            track.carry(simd, step);
        });
        self.measure_cover();
        self.sight_detections(evidence);
        self.share_merged(step);
        self.assign(evidence, step);
        self.begin_tracks();
        self.sight_blobs(evidence, step);
        self.assign(evidence, step);
        self.hold_unchanged(evidence, step);
        self.begin_tracks();
        self.tracks.iter_mut().for_each(|track| track.grow_older(step));
        self.tracks.retain(|track| !track.is_over(step.size));
        self.confirm(evidence, step);
    }

    fn measure_cover(&mut self) {
        for index in 0..self.tracks.len() {
            let own = &self.tracks[index];
            let others = self.tracks.iter().filter(|other| other.id != own.id && other.id.is_some());
            // Standing before a still thing hides nothing, and cannot lead a track astray.
            let passing = others.filter(|other| other.travel.has_moved && other.unseen <= own.unseen);
            self.tracks[index].covered =
                passing.map(|other| own.rect.share_in(other.rect)).fold(0.0, f32::max);
        }
    }

    fn sight_detections(&mut self, evidence: &Evidence) {
        self.sightings.clear();
        self.sightings.extend(evidence.detections.iter().map(|&Detection { rect, score, whole }| {
            let share = evidence.share(rect).unwrap_or(0.0);
            let filled = evidence.foreground.map_or(0.0, |foreground| foreground.filling(rect));
            let odds = 1.0 + filled * (FOREGROUND_BOOST - 1.0);
            // What passes before a large still thing is no part of it.
            let is_apart = || {
                let mut holders = evidence
                    .detections
                    .iter()
                    .filter(|other| other.whole && other.rect.common_area(rect) > 0.0);
                filled > 0.5 && holders.all(|other| evidence.share(other.rect) < Some(0.4 * share))
            };
            let whole = whole || is_apart();
            Some(evidence.sighting(rect, score, whole, whole && boosted(score, odds) >= BEGINNING_SCORE))
        }));
    }

    /// What moves, and is in no box of a track that was just seen.
    fn sight_blobs(&mut self, evidence: &Evidence, step: &Step) {
        self.sightings.clear();
        for &blob in evidence.foreground.iter().flat_map(|foreground| &foreground.blobs) {
            let seen = self.tracks.iter().filter(|track| track.unseen == 0.0).map(|track| track.rect);
            let stirring =
                seen.filter(|&rect| evidence.foreground.is_some_and(|found| found.filling(rect) > 0.0));
            if stirring.map(|rect| blob.share_in(rect)).sum::<f32>() > EXPLAINED {
                continue;
            }
            // The network's box is the steadier, however unsure it is.
            let guess = evidence.detections.iter().find(|detection| detection.rect.iou(blob) > 0.6);
            let rect = guess.map_or(blob, |detection| detection.rect).within(step.size);
            if evidence.wanted.admits(rect) {
                self.sightings.push(Some(evidence.sighting(rect, BLOB_SCORE, true, true)));
            }
        }
    }

    /// Where things that pass each other are sighted as one, each keeps its own course within that box.
    fn share_merged(&mut self, step: &Step) {
        for place in 0..self.sightings.len() {
            let Some(group) = self.sightings[place].filter(|sighting| sighting.begins) else { continue };
            let is_member = |track: &Object| {
                let fits = track.rect.share_in(group.rect) > HELD
                    && group.rect.area() > MERGED_SIZE * track.rect.area();
                let has_own = || {
                    self.sightings
                        .iter()
                        .flatten()
                        .any(|other| other.begins && other.rect.iou(track.rect) > 0.7)
                };
                fits && track.may_merge() && track.rect.iou(group.rect) > 0.25 && !has_own()
            };
            let hull = self
                .tracks
                .iter()
                .filter(|track| is_member(track))
                .map(|track| track.rect)
                .reduce(Rect::hull);
            if hull.is_some_and(|hull| hull.iou(group.rect) > 0.6)
                && self.tracks.iter().filter(|track| is_member(track)).count() > 1
            {
                self.tracks
                    .iter_mut()
                    .filter(|track| is_member(track))
                    .for_each(|track| track.merge_into(group.rect, step));
                self.sightings[place] = None;
            }
        }
    }

    /// Greedily, the cheapest pair first.
    fn assign(&mut self, evidence: &Evidence, step: &Step) {
        let Self { tracks, sightings, pairs, .. } = self;
        pairs.clear();
        for (index, track) in tracks.iter().enumerate().filter(|(_, track)| track.unseen > 0.0) {
            for (number, sighting) in
                sightings.iter().enumerate().filter_map(|(number, each)| Some((number, each.as_ref()?)))
            {
                // Only a sighting that could begin a track can bring back one that was lost.
                if sighting.begins || track.is_shown() || track.id.is_none() {
                    let delay = f32::from(!sighting.begins) * WEAK_DELAY
                        + f32::from(track.id.is_none()) * TENTATIVE_DELAY;
                    pairs.extend(
                        track.cost(sighting, step.size, MOST_COST).map(|cost| (cost + delay, index, number)),
                    );
                }
            }
        }
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        for &(_, index, number) in pairs.iter() {
            if tracks[index].unseen > 0.0
                && let Some(sighting) = sightings[number].take()
            {
                tracks[index].observe(&sighting, evidence.share(sighting.rect), step);
            }
        }
    }

    /// Keeps a still object whose score has dipped, since its pixels have not changed.
    fn hold_unchanged(&mut self, evidence: &Evidence, step: &Step) {
        for track in self.tracks.iter_mut().filter(|track| track.unseen > 0.0 && track.id.is_some()) {
            if !track.travel.is_moving() && evidence.wanted.admits(track.rect) {
                let sighting = evidence.sighting(track.rect.within(step.size), track.score, true, false);
                if track.appearance.distance(&sighting.appearance) < SAME_APPEARANCE {
                    track.observe(&Sighting { appearance: track.appearance, ..sighting }, Some(0.0), step);
                }
            }
        }
    }

    fn begin_tracks(&mut self) {
        let room = MAX_OBJECTS.saturating_sub(self.tracks.len());
        let fresh = self.sightings.drain(..).flatten().filter(|sighting| sighting.begins);
        self.tracks.extend(fresh.take(room).map(Object::new));
    }

    fn confirm(&mut self, evidence: &Evidence, step: &Step) {
        let mut index = 0;
        while let Some(track) = self.tracks.get(index) {
            index += 1;
            let is_wanted = || reported_score(track) >= evidence.wanted.filters().min_score;
            if track.id.is_some() || !track.is_convincing(step) || !is_wanted() {
                continue;
            }
            let mut entangled =
                (0..self.tracks.len()).filter(|&place| is_entangled(track, &self.tracks[place]));
            let forerunner = match (entangled.next(), entangled.next()) {
                (None, _) => self.lost_forerunner(track, step),
                (Some(place), None) if track.is_whole_of(&self.tracks[place]) => Some(place),
                _ => continue,
            };
            if let Some(place) = forerunner {
                let lost = self.tracks.remove(place);
                index -= usize::from(place < index);
                self.tracks[index - 1].succeed(&lost);
            } else {
                self.last_id += 1;
                self.tracks[index - 1].id = Some(self.last_id);
            }
        }
    }

    /// The place of the lost object whose sequel it most likely is.
    fn lost_forerunner(&self, track: &Object, step: &Step) -> Option<usize> {
        let sighting = Sighting {
            rect: track.rect,
            score: 1.0,
            appearance: track.appearance,
            whole: true,
            begins: true,
        };
        let lost =
            self.tracks.iter().enumerate().filter(|(_, other)| other.id.is_some() && other.unseen > 0.0);
        let costs = lost.filter_map(|(place, other)| {
            Some((other.sequel_cost(&sighting, step.size, MOST_SEQUEL_COST)?, place))
        });
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place)
    }
}

/// Whether `track` is a part or a group of `other`, an object in view. It is not if it alone moves.
fn is_entangled(track: &Object, other: &Object) -> bool {
    // An object that is missed for a moment must not hand its id to one of its parts.
    let is_smaller = track.rect.area() < PART_SIZE * other.rect.area();
    if other.id.is_none() || other.unseen > if is_smaller { SHOWN_UNSEEN } else { 0.0 } {
        return false;
    }
    let common = track.rect.share_in(other.rect).max(other.rect.share_in(track.rect));
    let smaller = track.rect.area().min(other.rect.area()) / track.rect.area().max(other.rect.area());
    let moves_alone = track.travel.has_moved && !other.travel.has_moved;
    track.rect.iou(other.rect) > 0.5
        || common > ENTANGLED && !moves_alone && (smaller > 0.03 || other.travel.has_moved)
}

/// Having moved is as good as the network's confidence.
pub fn reported_score(object: &Object) -> f32 {
    if object.travel.has_moved { object.score.max(CONFIDENT) } else { object.score }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::boxes::Candidate;
    use crate::boxes::distinct::distinguish;
    use crate::boxes::selection::{Filters, Sieve};
    use crate::image::Plane;

    const SWAN: [f32; 4] = [80.0, 30.0, 250.0, 170.0];
    const BODY: [f32; 4] = [84.0, 125.0, 246.0, 170.0];

    /// The shown ids and boxes after each frame, from the scores of a swan and of its body.
    fn follow(scores: impl Iterator<Item = [f32; 2]>) -> Vec<Vec<(i64, Rect)>> {
        let mut wanted = Selection::new(Arc::new(Sieve::new(Filters::default()).unwrap()));
        wanted.restart([384, 224], [384, 224]);
        let step = Step { pyramids: None, camera: Default::default(), seconds: 0.04, size: [384.0, 224.0] };
        let (mut objects, mut detections) = (Objects::default(), vec![]);
        let advance = |(number, [swan, body]): (usize, [f32; 2])| {
            // The picture changes, so that nothing is held for looking the same.
            let image =
                Rgb { planes: [(); 3].map(|()| Plane::from_fn(192, 112, |_, _| [88, 112][number % 2])) };
            let guesses =
                [(SWAN, swan), (BODY, body)].map(|(rect, score)| Candidate { rect: rect.into(), score });
            distinguish(&mut guesses.to_vec(), &mut detections);
            let evidence = Evidence {
                detections: &detections,
                foreground: None,
                image: &image,
                brightness: 98.0,
                wanted: &wanted,
            };
            objects.advance(Level::available()[0], &evidence, &step);
            objects
                .tracks
                .iter()
                .filter(|track| track.is_shown())
                .map(|track| (track.id.unwrap(), track.rect))
                .collect()
        };
        scores.enumerate().map(advance).collect()
    }

    fn is_the_swan(shown: &[(i64, Rect)]) -> bool {
        matches!(shown, [(1, rect)] if rect.iou(SWAN.into()) > 0.8)
    }

    #[test]
    fn an_object_that_began_as_a_part_becomes_the_whole() {
        let shown = follow((0..40).map(|frame| if frame < 10 { [0.0, 0.7] } else { [0.75, 0.6] }));
        assert!(shown[5..].iter().all(|shown| matches!(shown[..], [(1, _)])));
        assert!(shown[25..].iter().all(|shown| is_the_swan(shown)));
    }

    #[test]
    fn an_object_that_is_missed_for_a_moment_does_not_become_its_part() {
        let shown =
            follow((0..30).map(|frame| if (10..14).contains(&frame) { [0.0, 0.7] } else { [0.75, 0.0] }));
        assert!(shown[5..].iter().all(|shown| is_the_swan(shown)));
    }
}
