//! The vector instruction set, chosen at run time, and the vector functions that it lacks.
//!
//! Kernels use only correctly rounded operations on vectors of a fixed width, and never a fused
//! multiply-add, so every instruction set gives the same bits.

use std::sync::LazyLock;

use fearless_simd::{Level, f32x16, i32x16, prelude::*};

/// Lanes of a single-precision vector.
pub const LANES: usize = 16;

/// One vector's worth of values in memory.
pub type Lanes = [f32; LANES];

/// The best instruction set of this processor, or the lower one that `METHWAVE_SIMD` names
/// (`avx2` or `baseline`).
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var("METHWAVE_SIMD").as_deref() {
        Ok("baseline") => Level::baseline(),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Ok("avx2") => Level::new().as_avx2().map_or(Level::new(), Level::Avx2),
        _ => Level::new(),
    });
    *LEVEL
}

/// Evaluates the polynomial with these coefficients, the constant first.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum * x + coefficients[power];
    }
    sum
}

/// The natural logarithm of positive normal numbers, to a relative 3e-7.
#[inline(always)]
pub fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const HALF_ROOT_TWO: i32 = 0x3f35_04f3;
    let shifted = x.bitcast::<i32x16<S>>() - HALF_ROOT_TWO;
    let mantissa: f32x16<S> = ((shifted & 0x007f_ffff) + HALF_ROOT_TWO).bitcast();
    let exponent: f32x16<S> = (shifted >> 23).to_float();
    // ln m = 2 artanh s, and |s| < 0.172.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    s * polynomial(s * s, [2.0, 2.0 / 3.0, 0.399_76, 0.299_3]) + exponent * std::f32::consts::LN_2
}

/// The exponential, to a relative 1e-5. Arguments are limited to ±87.
#[inline(always)]
pub fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let power = x.max(-87.0).min(87.0) * std::f32::consts::LOG2_E;
    let whole = power + ROUNDER;
    let rest = (power - (whole - ROUNDER)) * std::f32::consts::LN_2;
    let series = polynomial(rest, [1.0, 1.0, 0.499_99, 0.166_666, 0.041_9, 0.008_37]);
    (series.bitcast::<i32x16<S>>() + (whole.bitcast::<i32x16<S>>() << 23)).bitcast()
}

/// Adding this rounds a number below 2²² to the nearest integer, left in the low mantissa bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// The indices of the set bits of a lane mask, lowest first.
#[inline(always)]
pub fn set_lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::dispatch;

    #[test]
    fn ln_and_exp_match_the_standard_library() {
        for step in -8000..8000 {
            let x = step as f32 / 100.0;
            let found = dispatch!(level(), simd => exp(f32x16::splat(simd, x))[0]);
            assert!((found / x.exp() - 1.0).abs() < 1e-5, "exp({x}) = {found}");
            let found = dispatch!(level(), simd => ln(f32x16::splat(simd, x.exp()))[0]);
            assert!((found - x.exp().ln()).abs() <= 3e-7 * x.abs(), "ln(exp({x})) = {found}");
        }
    }
}
