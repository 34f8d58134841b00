//! Keeping an object's id on its best box, whichever track that is.

use super::track::Track;

/// How long a lost track waits for its object, in seconds.
const PATIENCE: f32 = 1.0;
const MOST_LOST: usize = 50;
/// The IoU at which two boxes are taken for the same object. A lost one's place is only a guess.
const SAME_AS_LOST: f32 = 0.45;
const SAME_AS_SELECTED: f32 = 0.5;
/// Only this many of the best boxes claim ids from worse ones; further down, ids would just churn.
const CLAIMANTS: usize = 20;

/// Passes ids from `lost` and from worse `selected` tracks to better ones in their place, and drops the
/// lost ones that are done with. `step` is the time since the last frame.
pub fn hand_over(selected: &mut [Track], lost: &mut Vec<Track>, step: f32) {
    lost.retain(|track| track.id.is_some() && track.lost <= PATIENCE.max(step));
    lost.sort_unstable_by(|a, b| b.standing.total_cmp(&a.standing));
    lost.truncate(MOST_LOST);
    lost.retain(|old| {
        let heir = selected
            .iter_mut()
            .find(|new| new.standing < old.standing && new.rect.iou(old.rect) >= SAME_AS_LOST);
        heir.map(|heir| heir.succeed(old)).is_none()
    });
    for better in 0..selected.len().min(CLAIMANTS) {
        for worse in better + 1..selected.len() {
            let (a, b) = (&selected[better], &selected[worse]);
            if b.id.is_some() && b.standing > a.standing && a.rect.iou(b.rect) >= SAME_AS_SELECTED {
                let (a, b) = (*a, *b);
                selected[better].succeed(&b);
                selected[worse].succeed(&a);
            }
        }
    }
}
