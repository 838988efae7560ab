//! The bias that a sample's depth gives the arcsine of its proportion.

use std::f32::consts::{FRAC_PI_2, PI};
use std::sync::LazyLock;

use fearless_simd::{f32x16, prelude::*};

use crate::model::Scale;
use crate::numeric::simd::LANES;

/// The steps of methylation, even on the arcsine scale, and the depths in [`EXPECTED_ARCSINE`].
const LEVELS: usize = 128;
const DEPTHS: usize = 256;

/// The mean of arcsin(2m/n − 1) for binomial m, by depth n and methylation. Subtracting it keeps a
/// difference in depth from looking like one in methylation.
static EXPECTED_ARCSINE: LazyLock<Vec<[f32; LEVELS + 2]>> = LazyLock::new(|| {
    let level: [f64; LEVELS + 2] = std::array::from_fn(|step| {
        0.5 - 0.5 * libm::cos(std::f64::consts::PI * step.min(LEVELS) as f64 / LEVELS as f64)
    });
    let mut chances = vec![[1.0; LEVELS + 2]];
    let mut table = vec![[0.0; LEVELS + 2]];
    for depth in 1..=DEPTHS {
        chances.push([0.0; LEVELS + 2]);
        let mut mean = [0.0; LEVELS + 2];
        for methylated in (0..=depth).rev() {
            let (value, fewer) = (
                libm::asin(2.0 * methylated as f64 / depth as f64 - 1.0),
                methylated.checked_sub(1).map_or([0.0; LEVELS + 2], |fewer| chances[fewer]),
            );
            for (((chance, fewer), level), mean) in
                chances[methylated].iter_mut().zip(fewer).zip(level).zip(&mut mean)
            {
                // The floor keeps the far tails out of the slow subnormal numbers.
                *chance = (*chance * (1.0 - level) + fewer * level).max(1e-200);
                *mean += *chance * value;
            }
        }
        table.push(mean.map(|mean| mean as f32));
    }
    table
});

/// A level of methylation as a step of the table and the way to the next.
#[inline(always)]
pub(super) fn table_place<S: Simd>(level: f32x16<S>) -> [f32x16<S>; 2] {
    let place =
        ((Scale::Arcsine.apply(level) + FRAC_PI_2) * (LEVELS as f32 / PI)).max(0.0).min(LEVELS as f32);
    [place.floor(), place - place.floor()]
}

/// The mean arcsine of so many reads at that place.
#[inline(always)]
pub(super) fn expected_arcsine<S: Simd>(depth: f32x16<S>, [step, rest]: [f32x16<S>; 2]) -> f32x16<S> {
    let table = EXPECTED_ARCSINE.as_flattened();
    let places: fearless_simd::i32x16<S> = (depth.min(DEPTHS as f32) * (LEVELS + 2) as f32 + step).to_int();
    let (mut below, mut above) = ([0.0; LANES], [0.0; LANES]);
    for (lane, place) in places.to_array().into_iter().enumerate() {
        let pair = &table[place as usize..][..2];
        (below[lane], above[lane]) = (pair[0], pair[1]);
    }
    let (below, above) = (f32x16::load_array(depth.simd, below), f32x16::load_array(depth.simd, above));
    below + (above - below) * rest
}
