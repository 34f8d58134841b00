//! What one node decides: a split of its patches, or a leaf's mask.

use fastrand::Rng;

use crate::segmentation::edges::channels::Feature;
use crate::segmentation::edges::mask::Mask;

/// Patches that a split is chosen on. More would cost time and hardly change it.
const MOST_EXAMINED: usize = 4096;
/// Masks whose principal component stands in for that of all.
const LANDMARKS: usize = 48;
const FEATURES_TRIED: usize = 80;
const BINS: usize = 64;

#[derive(Clone, Copy)]
pub struct Sample {
    /// Of the patch, in the cells of all views.
    pub corner: u32,
    pub mask: Mask,
}

pub struct Splitter {
    leaf_size: usize,
    examined: Vec<Sample>,
    classes: Vec<bool>,
    /// By feature, then patch.
    values: Vec<i16>,
}

impl Splitter {
    pub fn new(leaf_size: usize) -> Self {
        Self { leaf_size, examined: Vec::new(), classes: Vec::new(), values: Vec::new() }
    }

    /// Of some random features, the one and its threshold that best part unlike masks.
    #[inline(always)]
    pub fn choose(
        &mut self,
        cells: &[u8],
        features: &[Feature],
        samples: &[Sample],
        rng: &mut Rng,
    ) -> Option<(u16, i16)> {
        if samples.len() < 2 * self.leaf_size {
            return None;
        }
        let count = samples.len().min(MOST_EXAMINED);
        self.examined.clear();
        self.examined.extend((0..count).map(|i| samples[i * samples.len() / count]));
        self.classify(rng)?;
        let numbers: Vec<u16> = (0..FEATURES_TRIED).map(|_| rng.u16(..features.len() as u16)).collect();
        let tried: Vec<Feature> = numbers.iter().map(|&number| features[usize::from(number)]).collect();
        // An odd pitch keeps the features' rows out of each other's cache sets.
        let pitch = count.next_multiple_of(64) + 32;
        self.values.resize(tried.len() * pitch, 0);
        for (index, sample) in self.examined.iter().enumerate() {
            for (feature, values) in tried.iter().zip(self.values.chunks_exact_mut(pitch)) {
                values[index] = feature.at(cells, sample.corner as usize);
            }
        }
        let mut best = (0.0, None);
        for (&number, values) in numbers.iter().zip(self.values.chunks_exact(pitch)) {
            let (gain, threshold) = best_threshold(&values[..count], &self.classes, self.leaf_size);
            if gain > best.0 {
                best = (gain, Some((number, threshold)));
            }
        }
        best.1
    }

    /// Two classes, by the sign of the masks' first principal component; None if all are alike.
    /// The component is found from dot products alone (kernel PCA), so every pixel pair counts.
    #[inline(always)]
    fn classify(&mut self, rng: &mut Rng) -> Option<()> {
        let first = self.examined[0].mask;
        let odd_one = self.examined.iter().find(|sample| sample.mask.agreement(first) < 1.0)?.mask;
        let count = self.examined.len().min(LANDMARKS);
        let mut landmarks = [first; LANDMARKS];
        for (index, landmark) in landmarks[..count].iter_mut().enumerate() {
            *landmark = self.examined[index * self.examined.len() / count].mask;
        }
        landmarks[1] = odd_one;
        let mut products = [[0.0; LANDMARKS]; LANDMARKS];
        for (row, a) in products.iter_mut().zip(&landmarks[..count]) {
            for (product, b) in row.iter_mut().zip(&landmarks[..count]) {
                *product = a.agreement(*b);
            }
        }
        // Power iteration. Coefficients that sum to zero do the centring.
        let mut coefficients: [f32; LANDMARKS] = std::array::from_fn(|_| rng.f32());
        for _ in 0..12 {
            let mut next = [0.0; LANDMARKS];
            for (row, coefficient) in products.iter().zip(&coefficients[..count]) {
                next.iter_mut().zip(row).for_each(|(sum, product)| *sum += coefficient * product);
            }
            let mean = next[..count].iter().sum::<f32>() / count as f32;
            let largest =
                next[..count].iter().fold(1e-20, |largest: f32, value| largest.max((value - mean).abs()));
            coefficients = next.map(|value| (value - mean) / largest);
        }
        let mut positions = Vec::with_capacity(self.examined.len());
        for sample in &self.examined {
            let mut position = 0.0;
            for (landmark, coefficient) in landmarks[..count].iter().zip(coefficients) {
                position += coefficient * sample.mask.agreement(*landmark);
            }
            positions.push(position);
        }
        let mean = positions.iter().sum::<f32>() / positions.len() as f32;
        self.classes.clear();
        self.classes.extend(positions.iter().map(|&position| position > mean));
        Some(())
    }
}

/// The greatest fall in Gini impurity that a threshold gives, and that threshold.
#[inline(always)]
fn best_threshold(values: &[i16], classes: &[bool], leaf_size: usize) -> (f32, i16) {
    let (low, high) =
        values.iter().fold((i16::MAX, i16::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    let shift = ((high - low) as usize / BINS).checked_ilog2().map_or(0, |bits| bits + 1);
    // A bin counts all its patches in its low half, and those of the second class in its high half.
    let mut bins = [0_u32; BINS];
    for (&value, &class) in values.iter().zip(classes) {
        bins[((value - low) >> shift) as usize % BINS] += 1 + (u32::from(class) << 16);
    }
    let mut total = 0;
    for bin in &mut bins {
        total += *bin;
        *bin = total;
    }
    let unpack = |bin: u32| ((bin & 0xffff) as f32, (bin >> 16) as f32);
    let ((all, all_second), least) = (unpack(total), leaf_size as f32);
    // Gains are not negative, so their bits sort as they do; the bin rides in the lowest ones.
    let mut best = 0;
    for (index, &bin) in bins.iter().enumerate() {
        let (below, second) = unpack(bin);
        let surplus = second * all - all_second * below;
        let gain = if below >= least && all - below >= least {
            surplus * surplus / (below * (all - below))
        } else {
            0.0
        };
        best = best.max(gain.to_bits() & !(BINS as u32 - 1) | index as u32);
    }
    (f32::from_bits(best & !(BINS as u32 - 1)), low + (((best as usize % BINS + 1) as i16) << shift) - 1)
}

/// Of the masks that have a boundary, the one nearest to their mean.
#[inline(always)]
pub fn typical_mask(samples: &[Sample]) -> Option<Mask> {
    let masks: Vec<Mask> =
        samples.iter().map(|sample| sample.mask).filter(|&mask| mask != Mask::default()).take(128).collect();
    let mut best = (0.0, None);
    for &mask in &masks {
        let mut closeness = 0.0;
        for &other in &masks {
            closeness += mask.agreement(other);
        }
        if closeness > best.0 {
            best = (closeness, Some(mask));
        }
    }
    best.1
}
