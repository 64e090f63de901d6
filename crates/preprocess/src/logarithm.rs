use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// The natural logarithm of a positive normal number; any other argument gives a meaningless value.
///
/// `f32::ln` is a library call, which keeps the loop around it from being vectorised.
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    // x = 2^exponent · mantissa, with the mantissa between √½ and √2.
    let bits = x.to_bits() as i32;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let mantissa = f32::from_bits(bits.wrapping_sub(exponent << MANTISSA_BITS) as u32);
    // ln m = 2 artanh s. With |s| < 0.172, five terms of the series reach the precision of f32.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let tail = s2 * (2.0 / 3.0 + s2 * (2.0 / 5.0 + s2 * (2.0 / 7.0 + s2 * (2.0 / 9.0))));
    exponent as f32 * LN_2 + (2.0 * s + s * tail)
}

#[cfg(test)]
mod tests {
    #[test]
    fn is_within_three_epsilons_over_the_normal_range() {
        let near_one = 0.999f32.to_bits()..1.001f32.to_bits();
        for bits in (f32::MIN_POSITIVE.to_bits()..=f32::MAX.to_bits()).step_by(1009).chain(near_one) {
            let x = f32::from_bits(bits);
            let truth = f64::from(x).ln();
            assert!((f64::from(super::ln(x)) - truth).abs() <= 3.0 * f64::from(f32::EPSILON) * truth.abs(), "{x}");
        }
    }
}
