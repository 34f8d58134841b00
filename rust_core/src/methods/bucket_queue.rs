//! A priority queue of numbered items by probability, in constant time: one list for each step of probability.

use crate::image::grow;

/// A step is the top bits of a float: 256 an octave, from 2^-16 up to 1.
const STEPS: usize = 16 * 256;
const DROPPED_BITS: u32 = 15;
const LOWEST: u32 = (1.0_f32.to_bits() >> DROPPED_BITS) - STEPS as u32;
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Queue {
    heads: Vec<u32>,
    next: Vec<u32>,
    /// A bit for each step that has items, and a bit for each word of those that is not zero.
    occupied: Vec<u64>,
    occupied_words: u64,
}

impl Queue {
    pub fn restart(&mut self, items: usize) {
        self.heads.clear();
        self.heads.resize(STEPS, NONE);
        self.occupied.clear();
        self.occupied.resize(STEPS / 64, 0);
        self.occupied_words = 0;
        self.make_room(items);
    }

    #[inline(always)]
    pub fn make_room(&mut self, items: usize) {
        grow(&mut self.next, items);
    }

    #[inline(always)]
    pub fn push(&mut self, item: usize, probability: f32) {
        let step = ((probability.to_bits() as i32 >> DROPPED_BITS) - LOWEST as i32).clamp(0, STEPS as i32 - 1)
            as usize;
        self.next[item] = std::mem::replace(&mut self.heads[step], item as u32);
        self.occupied[step / 64] |= 1 << (step % 64);
        self.occupied_words |= 1 << (step / 64);
    }

    /// An item of the highest step, and that step's probability, if that is above `floor`.
    #[inline(always)]
    pub fn pop_above(&mut self, floor: f32) -> Option<(usize, f32)> {
        let word = self.occupied_words.checked_ilog2()? as usize;
        let step = word * 64 + (self.occupied[word] | 1).ilog2() as usize;
        let probability = Some(f32::from_bits((step as u32 + LOWEST) << DROPPED_BITS))
            .filter(|&probability| probability > floor)?;
        let item = self.heads[step] as usize;
        self.heads[step] = self.next[item];
        self.occupied[word] ^= u64::from(self.next[item] == NONE) << (step % 64);
        self.occupied_words ^= u64::from(self.occupied[word] == 0) << word;
        Some((item, probability))
    }
}
