//! Run-time choice of instruction set. A kernel is written once, generic over `fearless_simd::Simd` and
//! `#[inline(always)]`, and entered through [`dispatch!`]. Every level must give the same bits, so
//! kernels avoid fused multiply-adds, approximate reciprocals and sums whose order follows the width.

use crate::{Error, Result};

pub const LEVEL_VARIABLE: &str = "OBJECTNESS_SIMD";

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    Scalar(fearless_simd::Fallback),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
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
        levels.extend(detected.as_neon().map(Level::Neon));
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            detected.as_avx2().map(Level::Avx2).into_iter().chain(detected.as_avx512().map(Level::Avx512)),
        );
        levels
    }

    /// The highest level, unless the environment lowers it. It can never raise it.
    pub fn chosen() -> Result<Level> {
        let levels = Self::available();
        let wanted = std::env::var(LEVEL_VARIABLE).unwrap_or_default().trim().to_ascii_lowercase();
        if !["", "scalar", "neon", "avx2", "avx512"].contains(&wanted.as_str()) {
            return Err(Error::Setting(format!(
                "{LEVEL_VARIABLE} must be scalar, neon, avx2 or avx512, not {wanted:?}"
            )));
        }
        Ok(*levels.iter().find(|level| level.name() == wanted).unwrap_or(&levels[levels.len() - 1]))
    }

    pub fn name(self) -> &'static str {
        match self {
            Level::Scalar(_) => "scalar",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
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
            $crate::runtime::simd::Level::Neon(token) => $crate::runtime::simd::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::simd::Level::Avx2(token) => $crate::runtime::simd::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::simd::Level::Avx512(token) => $crate::runtime::simd::dispatch!(@run token, $simd => $body),
        }
    };
}
pub(crate) use dispatch;
