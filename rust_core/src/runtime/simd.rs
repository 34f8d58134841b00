//! Run-time choice of instruction set. A kernel is written once, generic over `fearless_simd::Simd` and
//! `#[inline(always)]`, and entered through [`dispatch!`]. Every level must give the same bits, so
//! kernels avoid fused multiply-adds, approximate reciprocals and sums whose order follows the width.

use crate::{Error, Result};

pub const LEVEL_VARIABLE: &str = "OBJECTNESS_SIMD";
/// Lowest first.
const NAMES: [&str; 6] = ["scalar", "neon", "dotprod", "avx2", "avx-vnni", "avx512"];

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    Scalar(fearless_simd::Fallback),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    /// With Armv8.2's dot product.
    #[cfg(target_arch = "aarch64")]
    Dotprod(fearless_simd::Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// Alder Lake's and Zen 5's dot product on 256 bits.
    #[cfg(target_arch = "x86_64")]
    AvxVnni(fearless_simd::Avx2),
    /// Ice Lake's and Zen 4's: with VPOPCNTDQ, VBMI and VNNI.
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl Level {
    /// The levels of this processor, lowest first.
    pub fn available() -> Vec<Level> {
        let mut levels = vec![Level::Scalar(fearless_simd::Fallback::new())];
        let detected = fearless_simd::Level::new();
        #[cfg(target_arch = "aarch64")]
        levels.extend(
            [
                detected.as_neon().map(Level::Neon),
                detected
                    .as_neon()
                    .filter(|_| std::arch::is_aarch64_feature_detected!("dotprod"))
                    .map(Level::Dotprod),
            ]
            .into_iter()
            .flatten(),
        );
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            [
                detected.as_avx2().map(Level::Avx2),
                detected.as_avx2().filter(|_| is_x86_feature_detected!("avxvnni")).map(Level::AvxVnni),
                detected.as_avx512().map(Level::Avx512),
            ]
            .into_iter()
            .flatten(),
        );
        levels
    }

    /// The highest level, unless the environment lowers it. It can never raise it.
    pub fn chosen() -> Result<Level> {
        let levels = Self::available();
        let wanted = std::env::var(LEVEL_VARIABLE).unwrap_or_default().trim().to_ascii_lowercase();
        let rank = |name: &str| NAMES.iter().position(|&known| known == name);
        let Some(ceiling) = rank(&wanted).or(wanted.is_empty().then_some(NAMES.len())) else {
            return Err(Error::Setting(format!(
                "{LEVEL_VARIABLE} must be one of {}, not {wanted:?}",
                NAMES.join(", ")
            )));
        };
        Ok(levels
            .into_iter()
            .rfind(|level| rank(level.name()) <= Some(ceiling))
            .expect("scalar is the lowest"))
    }

    /// Whether one instruction multiplies four bytes by four weights and adds them to a lane.
    #[inline(always)]
    pub fn has_dot_product(self) -> bool {
        match self {
            #[cfg(target_arch = "aarch64")]
            Level::Dotprod(_) => true,
            #[cfg(target_arch = "x86_64")]
            Level::AvxVnni(_) | Level::Avx512(_) => true,
            _ => false,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Level::Scalar(_) => "scalar",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            #[cfg(target_arch = "aarch64")]
            Level::Dotprod(_) => "dotprod",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::AvxVnni(_) => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
        }
    }
}

/// `dispatch!(level, simd => kernel(simd, ...))` compiles the expression once for each level.
/// It stands in for `fearless_simd`'s own macro, which would add two SSE copies of every kernel.
macro_rules! dispatch {
    (@run $token:ident, $simd:pat => $body:expr) => {
        fearless_simd::Simd::vectorize(
            $token,
            #[inline(always)]
            || {
                let $simd = $token;
                $body
            },
        )
    };
    ($level:expr, $simd:pat => $body:expr) => {
        match $level {
            $crate::runtime::simd::Level::Scalar(token) => $crate::runtime::simd::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "aarch64")]
            $crate::runtime::simd::Level::Neon(token) | $crate::runtime::simd::Level::Dotprod(token) => $crate::runtime::simd::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::simd::Level::Avx2(token) | $crate::runtime::simd::Level::AvxVnni(token) => $crate::runtime::simd::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::simd::Level::Avx512(token) => $crate::runtime::simd::dispatch!(@run token, $simd => $body),
        }
    };
}
pub(crate) use dispatch;
