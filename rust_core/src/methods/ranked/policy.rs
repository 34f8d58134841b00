//! How a network is run. The numbers were chosen with each kind of network, on training pictures kept back.

use crate::boxes::soft_nms::IouRamp;
use crate::image::shrink::{fit, shrunk};
use crate::methods::DEFAULT_SIZE;

/// Counts and lengths are those at the default size.
#[derive(Clone, Copy)]
pub struct Policy {
    pub reads_cues: bool,
    /// The longer side of the picture that the network sees.
    pub native: usize,
    /// The most IoU between two of the anchor heads' boxes that go on. Without it, local maxima of the score do.
    pub nms: Option<f32>,
    /// The boxes that go to the RoI head: the anchor heads', the regions', and the best of both once more.
    pub anchored: usize,
    pub regions: usize,
    pub second_looks: usize,
    /// Whether tracked boxes go there too. If the anchor heads find them anyway, that only makes them wander.
    pub rescores_tracks: bool,
    /// The anchor heads find smaller objects better than regions do.
    pub least_region_side: f32,
    /// A box's score from the RoI head's and an anchor head's, and from the RoI head's alone.
    pub vouched: fn(f32, f32) -> f32,
    pub unvouched: fn(f32) -> f32,
    /// Multiplies the score of all but the best single adjustment of a box.
    pub alternative: f32,
    pub suppression: IouRamp,
}

/// A wider picture keeps the height that one of this shape has, so a panorama's objects stay as large.
const WIDEST: [usize; 2] = [16, 9];
const LONGEST: usize = 8192;
/// The network's coarsest stride. It is trained on whole cells of that.
const ALIGNMENT: usize = 32;

impl Policy {
    pub const OF_PIXELS: Self = Self {
        reads_cues: false,
        native: 384,
        nms: Some(0.75),
        anchored: 100,
        regions: 60,
        second_looks: 0,
        rescores_tracks: false,
        least_region_side: 20.0,
        vouched: |roi, anchor| (roi * anchor).sqrt(),
        unvouched: |roi| 0.45 * roi * roi,
        alternative: 0.45,
        suppression: IouRamp { from: 0.6, to: 1.0 },
    };
    pub const OF_CUES: Self = Self {
        reads_cues: true,
        native: DEFAULT_SIZE,
        nms: None,
        anchored: 120,
        regions: 240,
        second_looks: 48,
        rescores_tracks: true,
        least_region_side: 24.0,
        vouched: |roi, anchor| (roi * (roi * anchor).sqrt()).sqrt(),
        unvouched: |roi| 0.45 * roi,
        alternative: 0.6,
        suppression: IouRamp { from: 0.5, to: 0.95 },
    };

    pub fn working_size(&self, input: [usize; 2], size: usize) -> [usize; 2] {
        if self.reads_cues {
            return shrunk(input, size);
        }
        // At the default size a small picture is enlarged at most twice, and a larger size enlarges it more.
        let length = self.length(input).max(1);
        let wanted = self.native.min(2 * length) * size / DEFAULT_SIZE;
        let longest = (wanted * input[0].max(input[1]) / length).min(LONGEST);
        self.fitted(input, longest)
    }

    pub fn fitted(&self, size: [usize; 2], longest: usize) -> [usize; 2] {
        let aligned = |side: usize| ((side + ALIGNMENT / 2) / ALIGNMENT).max(1) * ALIGNMENT;
        if self.reads_cues { fit(size, longest) } else { fit(size, longest).map(aligned) }
    }

    /// The longer side, as far as it bounds the size of objects.
    pub fn length(&self, [width, height]: [usize; 2]) -> usize {
        let longest = width.max(height);
        if self.reads_cues { longest } else { longest.min(width.min(height) * WIDEST[0] / WIDEST[1]) }
    }

    /// Against a picture of the default size.
    pub fn relative_area(&self, size: [usize; 2]) -> f32 {
        let native = self.native as f32;
        (size[0].max(size[1]) as f32 / native) * (self.length(size) as f32 / native)
    }
}
