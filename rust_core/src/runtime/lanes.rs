//! Vector operations that `fearless_simd` leaves out.

use fearless_simd::prelude::*;

/// The vector that starts at `values[at]`.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &values[at..at + V::LEN])
}

#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], at: usize) {
    vector.store_slice(&mut values[at..at + V::LEN]);
}

/// Rounds up.
#[inline(always)]
pub fn average<S: Simd>(a: S::u8s, b: S::u8s) -> S::u8s {
    (a | b) - ((a ^ b) >> 1)
}

/// For unsigned lanes.
#[inline(always)]
pub fn distance<S: Simd, V: SimdInt<S>>(a: V, b: V) -> V {
    a.max(b) - a.min(b)
}

/// The places of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

/// Adding 1.5 × 2^23 leaves a float no bits for a fraction.
pub const ROUNDER: f32 = 12_582_912.0;

/// The nearest integer, ties to even, in the low 16 bits of each lane; the high bits are junk.
#[inline(always)]
pub fn rounded<S: Simd>(values: S::f32s) -> S::u32s {
    (values + ROUNDER).to_bits()
}

/// The first `count` means of 2×2 pixels. All three rows need a vector's worth of slack.
#[inline(always)]
pub fn halve<S: Simd>(simd: S, upper: &[u8], lower: &[u8], count: usize, out: &mut [u8]) {
    for x in (0..count).step_by(S::u8s::LEN) {
        let mut means = [S::u16s::splat(simd, 0); 2];
        for (mean, at) in means.iter_mut().zip([2 * x, 2 * x + S::u8s::LEN]).filter(|&(_, at)| at < 2 * count)
        {
            let (upper, lower): (S::u8s, S::u8s) = (load(simd, upper, at), load(simd, lower, at));
            *mean = (upper.pairwise_widening_add() + lower.pairwise_widening_add() + 2) >> 2;
        }
        store(means[0].relaxed_narrow(means[1]), out, x);
    }
}

/// Hints that `bytes[at]` will soon be read. `at` may be past the end.
#[inline(always)]
pub fn prefetch(bytes: &[u8], at: usize) {
    let _address = bytes.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
