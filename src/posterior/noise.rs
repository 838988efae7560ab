//! Normal and Student noise that depends only on the seed, the contig, the coefficient and the draw.
//!
//! Compact archives replay these numbers, so every constant here is part of the stored format.

use std::f32::consts::FRAC_PI_2;
use std::sync::OnceLock;

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use crate::distribution::t_from_z;
use crate::linear::least_squares;
use crate::simd::{self, LANES, ROW, RowVectors, each, polynomial};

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
        Self(xxhash_rust::xxh3::xxh3_64_with_seed(contig.as_bytes(), seed))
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

    /// Normal values for a coefficient.
    #[inline(always)]
    pub fn normals<S: Simd>(&self, simd: S, stream: Stream, coefficient: usize, sd: f32) -> RowVectors<S> {
        let words = self.scrambled(simd, split_mix(stream.0, coefficient as u64));
        let (first, second) = box_muller(words[0], words[1], sd);
        let (third, fourth) = box_muller(words[2], words[3], sd);
        [first, second, third, fourth]
    }

    /// Uniform values in [0, 1) for a coefficient, independent of its normal ones.
    #[inline(always)]
    pub fn uniforms<S: Simd>(&self, simd: S, stream: Stream, coefficient: usize) -> RowVectors<S> {
        let words = self.scrambled(simd, split_mix(!stream.0, coefficient as u64));
        each!(k => (words[k] >> 8).bitcast::<i32x16<S>>().to_float::<f32x16<S>>() * (1.0 / 16_777_216.0))
    }
}

/// The radius takes 39 bits, so the tails reach 7.4 sd: beyond the largest value of a genome's draw.
#[inline(always)]
fn box_muller<S: Simd>(first: u32x16<S>, second: u32x16<S>, sd: f32) -> (f32x16<S>, f32x16<S>) {
    const WORD: f32 = 1.0 / 2_147_483_648.0;
    let coarse: f32x16<S> = (first >> 1).bitcast::<i32x16<S>>().to_float();
    let fine: f32x16<S> = (second & 255).bitcast::<i32x16<S>>().to_float();
    let uniform = (coarse + (fine + 0.5) * (1.0 / 256.0)) * WORD;
    let radius = (simd::ln(uniform) * (-2.0 * sd * sd)).sqrt();
    let angle = second.bitcast::<i32x16<S>>().to_float::<f32x16<S>>() * (FRAC_PI_2 * WORD);
    let cos = polynomial(angle * angle, [0.999_993_3, -0.499_912_44, 0.041_487_75, -0.001_271_209_5]);
    (((radius * cos).bitcast::<u32x16<S>>() ^ (first << 31)).bitcast(), radius * simd::sin(angle))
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

/// Turns standard normal values into t values of unit variance with the same quantiles.
#[derive(Debug, Clone, Copy)]
pub(super) struct StudentMap([f32; 6]);

impl StudentMap {
    /// ln(t/z) is nearly linear in z², so a quintic through Chebyshev nodes follows it closely.
    #[inline(always)]
    pub fn of(tail: Tail) -> &'static Self {
        static MAPS: [OnceLock<StudentMap>; 256] = [const { OnceLock::new() }; 256];
        MAPS[usize::from(tail)].get_or_init(|| Self::fit(512.0 / f64::from(tail.clamp(1, 205))))
    }

    #[cold]
    fn fit(df: f64) -> Self {
        let nodes = [1.0, 3.0, 5.0, 7.0, 9.0, 11.0]
            .map(|odd| 20.0 - 20.0 * libm::cos(odd * std::f64::consts::PI / 12.0));
        let ratios =
            nodes.map(|square| libm::log(t_from_z(square.sqrt(), df) * ((df - 2.0) / df / square).sqrt()));
        let powers: Vec<_> = (0..6)
            .map(|power| nodes.iter().map(|&node| libm::pow(node, f64::from(power))).collect())
            .collect();
        let coefficients = least_squares(&powers, &ratios);
        Self(std::array::from_fn(|power| coefficients[power] as f32))
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, normal: f32x16<S>) -> f32x16<S> {
        normal * simd::exp(polynomial((normal * normal).min(56.0), self.0))
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::distribution::ln_normal_tail;
    use crate::simd::Row;

    fn normals(coefficients: usize) -> Vec<Row> {
        let (words, stream) = (DrawWords::new(3), Stream::new(1, "chr1"));
        let mut rows = Vec::new();
        dispatch!(simd::level(), simd => for index in 0..coefficients {
            rows.push(Row::from(words.normals(simd, stream, index, 1.0)));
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
