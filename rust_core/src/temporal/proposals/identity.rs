//! Keeping an object's id on its best box, whichever track that is.

use super::track::Track;
use crate::boxes::Candidate;
use crate::temporal::objects::Object;

/// How long a lost track waits for its object, in seconds.
const PATIENCE: f32 = 1.0;
const MOST_LOST: usize = 50;
/// The IoU at which two boxes are taken for the same object. A lost one's place is only a guess.
const SAME_AS_LOST: f32 = 0.45;
const SAME_AS_SELECTED: f32 = 0.5;
/// What another guess at an object keeps of its score, which the object's own box takes over.
const SECOND_GUESS: f32 = 0.5;
/// Only this many of the best boxes claim ids from worse ones; further down, ids would just churn.
const CLAIMANTS: usize = 20;

/// Gives each object in view a track of its own, which keeps its id for the object's life. That of an object
/// which is hidden goes on alone for a while, and then waits among the `lost`.
pub fn bind(tracks: &mut Vec<Track>, lost: &mut Vec<Track>, objects: &[Object], size: [f32; 2]) {
    for track in tracks.iter_mut().chain(lost.iter_mut()) {
        track.object = track.object.filter(|&id| objects.iter().any(|object| object.id == Some(id)));
    }
    for object in objects.iter().filter(|object| object.id.is_some()) {
        let is_own = |track: &mut Track| track.object == object.id;
        if !object.is_shown() {
            lost.extend(tracks.extract_if(.., |track| object.unseen >= PATIENCE && is_own(track)));
            continue;
        }
        tracks.extend(lost.extract_if(.., is_own));
        let free = |&place: &usize| {
            tracks[place].object.is_none() && tracks[place].rect.iou(object.rect) >= SAME_AS_SELECTED
        };
        let place = (tracks.iter().position(|track| track.object == object.id))
            .or_else(|| {
                (0..tracks.len())
                    .filter(free)
                    .max_by(|&a, &b| tracks[a].standing.total_cmp(&tracks[b].standing))
            })
            .unwrap_or(tracks.len());
        if place == tracks.len() {
            tracks.push(Track::new(Candidate { rect: object.rect, score: 0.0 }));
        }
        tracks[place].follow(object, size);
    }
}

/// Ranks every other guess at an object below its own box. The `tracks` are the last of the `candidates`.
pub fn favour_objects(tracks: &[Track], candidates: &mut [Candidate]) {
    let first = candidates.len() - tracks.len();
    for place in (first..candidates.len()).filter(|place| tracks[place - first].object.is_some()) {
        let own = candidates[place];
        let is_guess = |other: usize, candidate: &Candidate| {
            let is_bound = || other >= first && tracks[other - first].object.is_some();
            candidate.score > SECOND_GUESS * own.score
                && candidate.rect.iou(own.rect) >= SAME_AS_SELECTED
                && !is_bound()
        };
        for other in 0..candidates.len() {
            if is_guess(other, &candidates[other]) {
                candidates[place].score = candidates[place].score.max(candidates[other].score);
                candidates[other].score *= SECOND_GUESS;
            }
        }
    }
}

/// Passes ids from `lost` and from worse `selected` tracks to better ones in their place, and drops the
/// lost ones that are done with. `step` is the time since the last frame.
pub fn hand_over(selected: &mut [Track], lost: &mut Vec<Track>, step: f32) {
    lost.retain(|track| track.object.is_some() || track.id.is_some() && track.lost <= PATIENCE.max(step));
    lost.sort_unstable_by(|a, b| {
        b.object.is_some().cmp(&a.object.is_some()).then(b.standing.total_cmp(&a.standing))
    });
    lost.truncate(MOST_LOST);
    lost.retain(|old| {
        let heir = selected.iter_mut().take_while(|_| old.object.is_none()).find(|new| {
            new.object.is_none() && new.standing < old.standing && new.rect.iou(old.rect) >= SAME_AS_LOST
        });
        heir.map(|heir| heir.succeed(old)).is_none()
    });
    for better in 0..selected.len().min(CLAIMANTS) {
        for worse in better + 1..selected.len() {
            let (a, b) = (&selected[better], &selected[worse]);
            if a.object.or(b.object).is_none()
                && b.id.is_some()
                && b.standing > a.standing
                && a.rect.iou(b.rect) >= SAME_AS_SELECTED
            {
                let (a, b) = (*a, *b);
                selected[better].succeed(&b);
                selected[worse].succeed(&a);
            }
        }
    }
}
