//! The vector instruction set, chosen at run time, and the vector functions that it lacks.
//!
//! Kernels use only correctly rounded operations on vectors of a fixed width, so every instruction
//! set gives the same bits.

use std::sync::LazyLock;

use fearless_simd::{Level, f32x16, f64x8, i32x16, i64x8, prelude::*, u32x16};

/// An array of `$value` for each of a row's four vectors. Unlike a closure, it is always inlined.
macro_rules! each {
    ($k:ident => $value:expr) => {
        [
            {
                let $k = 0_usize;
                $value
            },
            {
                let $k = 1_usize;
                $value
            },
            {
                let $k = 2_usize;
                $value
            },
            {
                let $k = 3_usize;
                $value
            },
        ]
    };
}
pub(crate) use each;

/// Lanes of a single-precision vector.
pub const LANES: usize = 16;

/// One vector's worth of values in memory.
pub type Lanes = [f32; LANES];

/// Values in a [`Row`].
pub const ROW: usize = 4 * LANES;

/// A [`Row`] in registers.
pub type RowVectors<S> = [f32x16<S>; 4];

/// One value for each of 64 curves: draws, samples or relabellings.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(align(64))]
pub struct Row(pub [Lanes; 4]);

impl Row {
    /// All zero.
    pub const ZERO: Self = Self([[0.0; LANES]; 4]);

    /// The row with `value(curve)` for each curve.
    pub fn from_fn(mut value: impl FnMut(usize) -> f32) -> Self {
        Self(std::array::from_fn(|vector| std::array::from_fn(|lane| value(vector * LANES + lane))))
    }

    /// The 64 values.
    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        self.0.as_flattened()
    }

    /// The 64 values.
    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f32] {
        self.0.as_flattened_mut()
    }

    /// The sum of the squared values.
    #[inline(always)]
    pub fn sum_of_squares(&self) -> f32 {
        let mut sums: Lanes =
            std::array::from_fn(|lane| self.0.iter().map(|vector| vector[lane] * vector[lane]).sum());
        for width in [8, 4, 2, 1] {
            (0..width).for_each(|lane| sums[lane] += sums[lane + width]);
        }
        sums[0]
    }

    /// Loads the row.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> RowVectors<S> {
        each!(k => f32x16::load_array_ref(simd, &self.0[k]))
    }

    /// Overwrites the row.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vectors: RowVectors<S>) {
        *self = vectors.into();
    }
}

impl<S: Simd> From<RowVectors<S>> for Row {
    #[inline(always)]
    fn from(vectors: RowVectors<S>) -> Self {
        Self(each!(k => vectors[k].to_array()))
    }
}

/// The best instruction set of this processor, or the lower one that `METHWAVE_SIMD` names
/// (`avx2` or `baseline`).
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var("METHWAVE_SIMD").as_deref() {
        Ok("baseline") => Level::baseline(),
        Ok("avx2") => avx2_at_most(),
        _ => Level::new(),
    });
    *LEVEL
}

fn avx2_at_most() -> Level {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(avx2) = Level::new().as_avx2() {
        return Level::Avx2(avx2);
    }
    Level::new()
}

/// `a · b + c` with one rounding.
#[inline(always)]
pub fn fma<S: Simd>(
    a: f32x16<S>,
    b: impl SimdInto<f32x16<S>, S>,
    c: impl SimdInto<f32x16<S>, S>,
) -> f32x16<S> {
    // Before AVX2 it takes a hundred instructions, and inlining them everywhere takes minutes to compile.
    #[inline(never)]
    fn emulated<S: Simd>([a, b, c]: [f32x16<S>; 3]) -> f32x16<S> {
        a.mul_add_precise(b, c)
    }
    let (b, c) = (b.simd_into(a.simd), c.simd_into(a.simd));
    if const { cfg!(target_arch = "x86_64") && S::f32s::LEN < 8 } {
        emulated([a, b, c])
    } else {
        a.mul_add_precise(b, c)
    }
}

/// What [`look_up`] takes for a lane: the places of its four bytes.
pub const fn lane_key(lane: usize) -> u32 {
    0x0302_0100 + 0x0404_0404 * lane as u32
}

/// For each of the `keys`, that lane of the `table`.
#[inline(always)]
pub fn look_up<S: Simd>(table: f32x16<S>, keys: u32x16<S>) -> f32x16<S> {
    // AVX2 moves whole lanes four times as fast as their bytes.
    #[cfg(target_arch = "x86_64")]
    if let (8, Some(avx2)) = (S::f32s::LEN, table.simd.level().as_avx2()) {
        use std::arch::x86_64::*;
        fearless_simd::kernel!(
            #[inline(always)]
            fn eight(avx2: Avx2, table: [f32; LANES], keys: [u32; 8]) -> [f32; 8] {
                let (low, high) = f32x16::simd_from(avx2, table).split();
                let keys: __m256i = fearless_simd::u32x8::simd_from(avx2, keys).into();
                let (lanes, is_high) = (_mm256_srli_epi32::<2>(keys), _mm256_slli_epi32::<26>(keys));
                let low = _mm256_permutevar8x32_ps(low.into(), lanes);
                let high = _mm256_permutevar8x32_ps(high.into(), lanes);
                let found = _mm256_blendv_ps(low, high, _mm256_castsi256_ps(is_high));
                fearless_simd::f32x8::simd_from(avx2, found).to_array()
            }
        );
        let ((low, high), simd, table) = (keys.split(), table.simd, table.to_array());
        let low = fearless_simd::f32x8::simd_from(simd, eight(avx2, table, low.to_array()));
        return low.combine(eight(avx2, table, high.to_array()));
    }
    table.swizzle_dyn(keys.bitcast::<fearless_simd::u8x64<S>>())
}

/// Evaluates the polynomial with these coefficients, the constant first.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = fma(sum, x, coefficients[power]);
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

/// The sine on [−π/2, π/2], to 1e-6.
#[inline(always)]
pub fn sin<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    x * polynomial(x * x, [0.999_996_6, -0.166_648_28, 0.008_306_325, -0.000_183_636_5])
}

/// Adding this rounds a number below 2²² to the nearest integer, left in the low mantissa bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// [`ln`] in double precision.
#[inline(always)]
pub fn ln_double<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    const HALF_ROOT_TWO: i64 = 0x3fe6_a09e_667f_3bcd;
    let shifted = x.bitcast::<i64x8<S>>() - HALF_ROOT_TWO;
    let mantissa: f64x8<S> = ((shifted & 0x000f_ffff_ffff_ffff) + HALF_ROOT_TWO).bitcast();
    let exponent = ((shifted >> 52) + DOUBLE_ROUNDER.to_bits() as i64).bitcast::<f64x8<S>>() - DOUBLE_ROUNDER;
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = f64x8::splat(x.simd, 2.0 / 19.0);
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (s * s) + 2.0 / odd;
    }
    s * series + exponent * std::f64::consts::LN_2
}

/// [`exp`] in double precision. Arguments are limited to ±700.
#[inline(always)]
pub fn exp_double<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let power = x.max(-700.0).min(700.0) * std::f64::consts::LOG2_E;
    let whole = power + DOUBLE_ROUNDER;
    let rest = (power - (whole - DOUBLE_ROUNDER)) * std::f64::consts::LN_2;
    // The Padé approximant of order (5, 5).
    let square = rest * rest;
    let even = (square * 30.0 + 3360.0) * square + 30240.0;
    let odd = ((square + 420.0) * square + 15120.0) * rest;
    (((even + odd) / (even - odd)).bitcast::<i64x8<S>>() + (whole.bitcast::<i64x8<S>>() << 52)).bitcast()
}

const DOUBLE_ROUNDER: f64 = 6_755_399_441_055_744.0;

/// Interleaves N vectors, a power of two: lane l of vector v goes to place l·N + v. For sixteen
/// vectors that is the transpose.
#[inline(always)]
pub fn transpose<S: Simd, const N: usize>(mut vectors: [f32x16<S>; N]) -> [f32x16<S>; N] {
    for _ in 0..N.ilog2() {
        let before = vectors;
        for row in 0..N / 2 {
            (vectors[2 * row], vectors[2 * row + 1]) = before[row].interleave(before[row + N / 2]);
        }
    }
    vectors
}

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
    fn every_instruction_set_looks_up_the_same_lanes() {
        let table: Lanes = std::array::from_fn(|lane| 1.5 * lane as f32);
        let lanes: [usize; LANES] = std::array::from_fn(|lane| (7 * lane + 3) % LANES);
        for level in [Level::baseline(), avx2_at_most(), Level::new()] {
            let found = dispatch!(level, simd => look_up(table.simd_into(simd), lanes.map(lane_key).simd_into(simd)).to_array());
            assert_eq!(found, lanes.map(|lane| table[lane]));
        }
    }

    #[test]
    fn ln_and_exp_match_the_standard_library() {
        for step in -8000..8000 {
            let x = step as f32 / 100.0;
            let found = dispatch!(level(), simd => exp(f32x16::splat(simd, x))[0]);
            assert!((found / x.exp() - 1.0).abs() < 1e-5, "exp({x}) = {found}");
            let found = dispatch!(level(), simd => ln(f32x16::splat(simd, x.exp()))[0]);
            assert!((found - x.exp().ln()).abs() <= 3e-7 * x.abs(), "ln(exp({x})) = {found}");
            let x = f64::from(x);
            assert!(
                (dispatch!(level(), simd => exp_double(f64x8::splat(simd, x))[0]) / x.exp() - 1.0).abs()
                    < 1e-13
            );
            assert!(
                (dispatch!(level(), simd => ln_double(f64x8::splat(simd, x.exp()))[0]) - x).abs() < 1e-13
            );
        }
    }
}
