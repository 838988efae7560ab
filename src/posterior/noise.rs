//! Normal and Student noise that depends only on the seed, the contig, the coefficient and the draw.
//!
//! Compact archives replay these numbers, so every constant here is part of the stored format.

use std::f32::consts::FRAC_PI_2;
use std::sync::OnceLock;

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use fearless_simd_macros::simd;

use crate::numeric::distribution::t_from_z;
use crate::numeric::linear::least_squares;
use crate::numeric::simd::{self, LANES, ROW, RowVectors, each, polynomial};
use crate::numeric::wavelet::Slots;

/// Output `index` of the SplitMix64 generator with this seed.
#[inline(always)]
fn split_mix(seed: u64, index: u64) -> u64 {
    let mut x = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// The noise of one contig.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stream(u64);

impl Stream {
    pub fn new(seed: u64, contig: &str) -> Self {
        Self(crate::disk::files::keyed_checksum(contig.as_bytes(), seed))
    }
}

/// A random word for each of 64 draws, which a coefficient's key scrambles into its noise.
#[derive(Debug, Clone)]
pub(super) struct DrawWords([[u32; LANES]; 4]);

impl DrawWords {
    pub fn new(block: usize) -> Self {
        Self(
            each!(k => std::array::from_fn(|lane| split_mix(0, (block * ROW + k * LANES + lane) as u64) as u32)),
        )
    }

    #[inline(always)]
    fn scrambled<S: Simd>(&self, simd: S, key: u64) -> [u32x16<S>; 4] {
        each!(k => {
            let mut x = (u32x16::load_array_ref(simd, &self.0[k]) ^ key as u32) * 0x9e37_79b1_u32;
            x = ((x ^ (x >> 16)) + (key >> 32) as u32) * 0x85eb_ca6b_u32;
            x = (x ^ (x >> 13)) * 0xc2b2_ae35_u32;
            x ^ (x >> 16)
        })
    }

    /// Fills the slots with normal values of standard deviation `sd(coefficient)`, by Box and Muller's
    /// method. The radius takes 39 bits, so the tails reach 7.4: beyond the largest value of a
    /// genome's draw. Three short loops run faster than one long one, whose steps wait for each other.
    #[simd]
    pub fn normals<S: Simd>(&self, simd: S, stream: Stream, slots: &mut Slots, sd: impl Fn(usize) -> f32) {
        const WORD: f32 = 1.0 / 2_147_483_648.0;
        for (coefficient, row) in slots.each() {
            let words = self.scrambled(simd, split_mix(stream.0, coefficient as u64));
            row.store(each!(k => if k.is_multiple_of(2) {
                let uniform = simd::fma(signed(words[k | 1] & 255), WORD / 256.0, simd::fma(signed(words[k] >> 1), WORD, WORD / 512.0));
                (uniform.bitcast::<u32x16<S>>() | (words[k] << 31)).bitcast()
            } else {
                signed(words[k]) * (FRAC_PI_2 * WORD)
            }));
        }
        for (coefficient, row) in slots.each() {
            let variance = sd(coefficient) * sd(coefficient);
            for pair in row.0.as_chunks_mut::<2>().0 {
                let uniform = f32x16::load_array_ref(simd, &pair[0]);
                (simd::ln(uniform.abs()) * (-2.0 * variance))
                    .sqrt()
                    .copysign(uniform)
                    .store_array(&mut pair[0]);
            }
        }
        for (_, row) in slots.each() {
            for [first, second] in row.0.as_chunks_mut::<2>().0 {
                let (radius, angle) =
                    (f32x16::load_array_ref(simd, first), f32x16::load_array_ref(simd, second));
                (radius
                    * polynomial(
                        angle * angle,
                        [0.999_993_3, -0.499_912_44, 0.041_487_75, -0.001_271_209_5],
                    ))
                .store_array(first);
                (radius * simd::sin(angle)).store_array(second);
            }
        }
    }

    /// Uniform values in [0, 1) for a coefficient, independent of its normal ones.
    #[inline(always)]
    pub fn uniforms<S: Simd>(&self, simd: S, stream: Stream, coefficient: usize) -> RowVectors<S> {
        let words = self.scrambled(simd, split_mix(!stream.0, coefficient as u64));
        each!(k => signed(words[k] >> 8) * (1.0 / 16_777_216.0))
    }
}

/// Words read as signed integers.
#[inline(always)]
fn signed<S: Simd>(words: u32x16<S>) -> f32x16<S> {
    words.bitcast::<i32x16<S>>().to_float()
}

/// The weight of a t distribution's tails: 512 over its degrees of freedom.
pub type Tail = u8;

/// The fewest degrees of freedom that leave a usable standard deviation.
const LEAST_DF: f32 = 2.5;

/// The tail of a t distribution, and its standard deviation at unit scale.
#[inline]
pub fn tail_and_sd(df: f32) -> (Tail, f32) {
    let df = df.max(LEAST_DF);
    ((512.0 / df + 0.5) as Tail, (df / (df - 2.0)).sqrt())
}

/// The degrees of freedom of a tail.
#[inline(always)]
pub(super) fn df_of(tail: Tail) -> f32 {
    512.0 / f32::from(tail.clamp(1, 205))
}

/// Turns standard normal values into t values of unit variance with the same quantiles.
#[derive(Debug, Clone, Copy)]
pub(super) struct StudentMap([f32; 6]);

impl StudentMap {
    /// The eighth root of t/z is nearly linear in z², so a quintic through Chebyshev nodes follows it closely.
    #[inline(always)]
    pub fn of(tail: Tail) -> &'static Self {
        static MAPS: [OnceLock<StudentMap>; 256] = [const { OnceLock::new() }; 256];
        MAPS[usize::from(tail)].get_or_init(|| Self::fit(512.0 / f64::from(tail.clamp(1, 205))))
    }

    #[cold]
    fn fit(df: f64) -> Self {
        let nodes = [1.0, 3.0, 5.0, 7.0, 9.0, 11.0]
            .map(|odd| 20.0 - 20.0 * libm::cos(odd * std::f64::consts::PI / 12.0));
        let ratios = nodes.map(|square| {
            (t_from_z(square.sqrt(), df) * ((df - 2.0) / df / square).sqrt()).sqrt().sqrt().sqrt()
        });
        let powers: Vec<_> = (0..6)
            .map(|power| nodes.iter().map(|&node| libm::pow(node, f64::from(power))).collect())
            .collect();
        let coefficients = least_squares(&powers, &ratios);
        Self(std::array::from_fn(|power| coefficients[power] as f32))
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, normal: f32x16<S>) -> f32x16<S> {
        let root = polynomial((normal * normal).min(56.0), self.0);
        let fourth = (root * root) * (root * root);
        (normal * fourth) * fourth
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::numeric::distribution::ln_normal_tail;
    use crate::numeric::simd::Row;
    use crate::numeric::wavelet::{Transform, Wavelet};

    fn normals(coefficients: usize) -> Vec<Row> {
        let (words, stream) = (DrawWords::new(3), Stream::new(1, "chr1"));
        let mut rows = Vec::new();
        let fill = &mut |mut slots: Slots| dispatch!(simd::level(), simd => words.normals(simd, stream, &mut slots, |_| 1.0));
        let none = Transform::new(Wavelet::None, 0);
        none.inverse(coefficients, 0..coefficients, &mut Default::default(), fill, &mut |_, own| {
            rows.extend(own)
        });
        rows
    }

    #[test]
    fn normals_have_the_right_tails() {
        let rows = normals(200_000);
        for z in [0.0, 0.5, 1.0, 2.0, 3.0, 4.0, 4.5] {
            let expected = 64.0 * 200_000.0 * ln_normal_tail(z).exp();
            for sign in [1.0, -1.0] {
                let found =
                    rows.iter().flat_map(Row::values).filter(|&&value| sign * f64::from(value) > z).count()
                        as f64;
                assert!(
                    (found - expected).abs() < 4.0 * expected.sqrt(),
                    "{found} beyond {z}, not {expected}"
                );
            }
        }
    }

    #[test]
    fn draws_and_coefficients_are_uncorrelated() {
        let rows = normals(10_000);
        for shape in [|x: f32| x, |x: f32| (x * x - 1.0) / 2_f32.sqrt()] {
            let rows: Vec<_> =
                rows.iter().map(|row| Row::from_fn(|draw| shape(row.values()[draw]))).collect();
            for (lag, first, second) in (0..2).flat_map(|lag| {
                (0..64).flat_map(move |first| (0..first + lag).map(move |second| (lag, first, second)))
            }) {
                let sum: f32 =
                    rows.iter().zip(&rows[lag..]).map(|(a, b)| a.values()[first] * b.values()[second]).sum();
                assert!(sum.abs() < 500.0, "draws {first} and {second} at lag {lag}");
            }
        }
    }

    #[test]
    fn the_student_map_follows_the_quantile_function() {
        for (df, tolerance) in [(512.0 / 171.0, 1e-2), (8.0, 1e-3), (128.0, 1e-4)] {
            let (tail, sd) = tail_and_sd(df);
            for z in [0.1, 1.0, 2.0, 3.0, 4.5, 6.0] {
                let found = dispatch!(simd::level(), simd => StudentMap::of(tail).apply(f32x16::splat(simd, z))[0])
                    * sd;
                let expected = t_from_z(f64::from(z), f64::from(df)) as f32;
                assert!(
                    (found / expected - 1.0).abs() < tolerance,
                    "{df} df at {z}: {found}, not {expected}"
                );
            }
        }
    }
}
