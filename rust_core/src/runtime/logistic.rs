//! What logistic regressions need, with the same bits on every platform.

/// The natural logarithm of a positive number, within 0.0002, several times faster than an exact one.
#[inline(always)]
pub fn ln(value: f32) -> f32 {
    let exponent = (value.to_bits() >> 23) as f32 - 127.0;
    let excess = f32::from_bits(value.to_bits() & 0x7f_ffff | 0x3f80_0000) - 1.0;
    exponent * std::f32::consts::LN_2
        + excess * (0.997_444 + excess * (-0.471_284 + excess * (0.225_686 - 0.058_753 * excess)))
}

#[inline(always)]
pub fn sigmoid(log_odds: f32) -> f32 {
    1.0 / (1.0 + libm::expf(-log_odds))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_logarithm_is_close() {
        for value in (-3000..3000).map(|step| 1.01_f32.powi(step)) {
            assert!((super::ln(value) - value.ln()).abs() < 2e-4, "{value}");
        }
    }
}
