//! Products of 7-bit activations and signed weights, four bytes to a 32-bit lane, on each instruction set.
//! `fearless_simd` has no such operation, and the processors' own are several times faster than a portable one.

use fearless_simd::prelude::*;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{i16x16, i32x8, i32x16, kernel, u8x32, u8x64};

    kernel!(
        #[inline(always)]
        pub fn vnni_512(token: Avx512, sums: &[i32], bytes: &[u8], weights: &[u8]) -> [i32; 16] {
            let (bytes, weights) =
                (u8x64::from_slice(token, bytes).into(), u8x64::from_slice(token, weights).into());
            *i32x16::simd_from(
                token,
                _mm512_dpbusd_epi32(i32x16::from_slice(token, sums).into(), bytes, weights),
            )
        }
    );
    kernel!(
        #[inline(always)]
        pub fn vnni_256(token: Avx2, sums: &[i32], bytes: &[u8], weights: &[u8]) -> [i32; 8] {
            let mut sums: __m256i = i32x8::from_slice(token, sums).into();
            let [bytes, weights]: [__m256i; 2] =
                [u8x32::from_slice(token, bytes).into(), u8x32::from_slice(token, weights).into()];
            // SAFETY: only `Level::AvxVnni` comes here, which is detected. The intrinsic would need every caller
            // to be compiled once more.
            unsafe {
                std::arch::asm!(
                    "{{vex}} vpdpbusd {}, {}, {}", inout(ymm_reg) sums, in(ymm_reg) bytes, in(ymm_reg) weights,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            *i32x8::simd_from(token, sums)
        }
    );
    kernel!(
        #[inline(always)]
        pub fn pairs(token: Avx2, bytes: &[u8], weights: &[u8]) -> [i16; 16] {
            let (bytes, weights) =
                (u8x32::from_slice(token, bytes).into(), u8x32::from_slice(token, weights).into());
            *i16x16::simd_from(token, _mm256_maddubs_epi16(bytes, weights))
        }
    );
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{i16x8, i32x4, kernel, u8x16};

    kernel!(
        #[inline(always)]
        pub fn sdot(token: Neon, sums: &[i32], bytes: &[u8], weights: &[u8]) -> [i32; 4] {
            let mut sums: int32x4_t = i32x4::from_slice(token, sums).into();
            let [bytes, weights]: [uint8x16_t; 2] =
                [u8x16::from_slice(token, bytes).into(), u8x16::from_slice(token, weights).into()];
            // SAFETY: only `Level::Dotprod` comes here, which is detected. The intrinsic is not stable.
            unsafe {
                std::arch::asm!(
                    ".arch_extension dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                    inout(vreg) sums, in(vreg) weights, in(vreg) bytes,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            *i32x4::simd_from(token, sums)
        }
    );
    kernel!(
        #[inline(always)]
        pub fn pairs(token: Neon, bytes: &[u8], weights: &[u8]) -> [i16; 8] {
            let bytes = vreinterpretq_s8_u8(u8x16::from_slice(token, bytes).into());
            let weights = vreinterpretq_s8_u8(u8x16::from_slice(token, weights).into());
            let products =
                [vmull_s8(vget_low_s8(bytes), vget_low_s8(weights)), vmull_high_s8(bytes, weights)];
            *i16x8::simd_from(token, vpaddq_s16(products[0], products[1]))
        }
    );
}

/// Adds to each lane the dot product of its four `bytes` and four `weights`. `FUSED` uses the one instruction
/// that does so, and is only for a level that `has_dot_product`.
#[inline(always)]
pub fn add_dot<S: Simd, const FUSED: bool>(
    simd: S,
    sums: S::i32s,
    bytes: S::u8s,
    weights: S::u8s,
) -> S::i32s {
    let parts = (sums.as_slice(), bytes.as_slice(), weights.as_slice());
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(token) => {
            S::i32s::from_slice(simd, &x86::vnni_512(token, parts.0, parts.1, parts.2))
        }
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(token) if FUSED => {
            S::i32s::from_slice(simd, &x86::vnni_256(token, parts.0, parts.1, parts.2))
        }
        #[cfg(target_arch = "aarch64")]
        fearless_simd::Level::Neon(token) if FUSED => {
            S::i32s::from_slice(simd, &arm::sdot(token, parts.0, parts.1, parts.2))
        }
        _ => sums + pair_products(simd, bytes, weights).pairwise_widening_add(),
    }
}

/// The dot product of each lane's two `bytes` and two `weights`.
#[inline(always)]
pub fn pair_products<S: Simd>(simd: S, bytes: S::u8s, weights: S::u8s) -> S::i16s {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(token) => {
            S::i16s::from_slice(simd, &x86::pairs(token, bytes.as_slice(), weights.as_slice()))
        }
        #[cfg(target_arch = "aarch64")]
        fearless_simd::Level::Neon(token) => {
            S::i16s::from_slice(simd, &arm::pairs(token, bytes.as_slice(), weights.as_slice()))
        }
        _ => {
            let (bytes, weights): (S::i16s, S::i16s) = (bytes.bitcast(), weights.bitcast());
            (bytes & 0xff) * ((weights << 8) >> 8) + (bytes >> 8) * (weights >> 8)
        }
    }
}
