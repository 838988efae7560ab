//! Each locus as a vector of residuals, one for each unit, of the model without the tested term.

use std::f32::consts::{FRAC_PI_2, PI};
use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::Scanner;
use super::planes::{Matrix, Planes};
use crate::error::Result;
use crate::model::{Cells, Scale, Solver, Trend, lanes};
use crate::numeric::simd::{self, LANES};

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

/// The residuals of consecutive loci, with what is known of each locus.
#[derive(Debug, Clone)]
pub(super) struct Residuals {
    /// The first locus.
    pub start: usize,
    pub positions: Vec<u32>,
    /// A row for each unit.
    pub units: Planes,
    facts: Planes,
}

/// What is known of sixteen loci, whatever their labels.
pub(super) struct Facts<S: Simd> {
    pub df: f32x16<S>,
    pub trend: Trend<f32x16<S>>,
    /// The change on the 0–1 scale for a unit of residual; zero where nothing varies.
    pub slope: f32x16<S>,
}

impl Residuals {
    #[inline(always)]
    pub fn facts<S: Simd>(&self, simd: S, first: usize) -> Facts<S> {
        let trend = Trend { level: self.facts.get(simd, 1, first), cover: self.facts.get(simd, 2, first) };
        Facts { df: self.facts.get(simd, 0, first), trend, slope: self.facts.get(simd, 3, first) }
    }

    pub fn varies(&self, locus: usize) -> bool {
        self.facts.row(3)[locus] > 0.0
    }

    /// The points that the loci give a variance prior: what the true `directions` leave of `units`.
    /// With the signal left in, the trend would learn it as the noise of half-methylated loci.
    pub fn variances(&self, units: &Planes, directions: &[Vec<f64>]) -> Vec<(f32, f32, Trend<f32>)> {
        let (mut points, mut roots) = (Vec::new(), Planes::default());
        dispatch!(simd::level(), simd => Matrix::new(directions).multiply(simd, units, &mut roots));
        dispatch!(simd::level(), simd => for first in units.starts() {
            let Facts { df, trend, .. } = self.facts(simd, first);
            let df = (df - directions.len() as f32).max(1.0);
            let variance = (units.squares(simd, 0..units.rows(), first) - roots.squares(simd, 0..roots.rows(), first)) / df;
            let own = 0..LANES.min(units.loci - first);
            points.extend(own.map(|lane| (variance[lane], df[lane], Trend { level: trend.level[lane], cover: trend.cover[lane] })));
        });
        points
    }
}

impl Scanner<'_> {
    pub(super) fn residuals(&self, loci: Range<usize>) -> Result<Residuals> {
        let (units, facts) = (Planes::new(self.null.samples(), loci.len()), Planes::new(4, loci.len()));
        let mut residuals =
            Residuals { start: loci.start, positions: Vec::with_capacity(loci.len()), units, facts };
        self.study.visit(loci, |cells| {
            dispatch!(simd::level(), simd => self.append(simd, cells, &mut residuals));
            residuals.positions.extend(&cells.positions);
        })?;
        Ok(residuals)
    }

    /// Regressing with weights √w, and then multiplying by √w, leaves residuals of even variance
    /// that are exactly orthogonal to the null model's columns.
    #[simd]
    fn append<S: Simd>(&self, simd: S, cells: &Cells, residuals: &mut Residuals) {
        let (unit_of, zero) = (&self.relabelling.unit_of, f32x16::splat(simd, 0.0));
        let (scale, on_arcsine) = (self.scale, self.scale == Scale::Arcsine);
        let mut solver = Solver::new(simd, &self.null);
        let (mut sums, mut halves) = (vec![[zero; 3]; self.null.samples()], [Vec::new(), Vec::new()]);
        for first in (0..cells.len()).step_by(LANES) {
            let mean = cells.mean(simd, first, 0..unit_of.len()).0;
            let place =
                ((Scale::Arcsine.apply(mean) + FRAC_PI_2) * (LEVELS as f32 / PI)).max(0.0).min(LEVELS as f32);
            let step = place.floor();
            sums.fill([zero; 3]);
            for (sample, &unit) in unit_of.iter().enumerate() {
                let at = sample * cells.len() + first;
                let (mut value, weight) =
                    (scale.apply(lanes(simd, &cells.values, at)), lanes(simd, &cells.weights, at));
                if on_arcsine && !cells.depths.is_empty() {
                    value -= expected_arcsine(lanes(simd, &cells.depths, at), step, place - step);
                }
                let [sum, total, present] = sums[unit];
                sums[unit] = [sum + weight * value, total + weight, present + (weight * 2.0).min(1.0)];
            }
            // A unit's samples count for less than independent ones, and for more than one.
            let mut weights = zero;
            for ([sum, total, present], &evening) in sums.iter_mut().zip(&self.evening) {
                let weight = *total / present.max(1.0).sqrt();
                (*sum, *total) = (*sum / total.max(1e-9), weight.sqrt() * evening);
                weights += weight;
            }
            let mut df = [solver.df; 2];
            for (half, own) in halves.iter_mut().enumerate() {
                for (unit, [value, root, _]) in sums.iter().enumerate() {
                    let (value, root) = (value.widen(), root.widen());
                    (solver.response[unit], solver.weight[unit]) =
                        if half == 0 { (value.0, root.0) } else { (value.1, root.1) };
                }
                solver.fit(simd);
                solver.solve(simd);
                solver.residuals(simd, false, own);
                df[half] = solver.residual_variance().simd_gt(0.0).select(solver.df, solver.df * 0.0);
            }
            let (df, weight) = (df[0].narrow(df[1]), weights / sums.len() as f32);
            let spread = if self.has_proportions() { mean * (-mean + 1.0) } else { zero + 1.0 };
            let varies = df.simd_gt(0.0) & spread.simd_gt(1e-7);
            let at = residuals.positions.len() + first;
            for (unit, [_, root, _]) in sums.iter().enumerate() {
                residuals.units.set(
                    unit,
                    at,
                    varies.select(halves[0][unit].narrow(halves[1][unit]) * *root, zero),
                );
            }
            let trend = Trend::new(self.has_proportions().then_some(mean), weight);
            let slope = varies.select(((if on_arcsine { spread } else { zero + 1.0 }) / weight).sqrt(), zero);
            for (row, values) in [df.max(2.0), trend.level, trend.cover, slope].into_iter().enumerate() {
                residuals.facts.set(row, at, values);
            }
        }
    }
}

#[inline(always)]
fn expected_arcsine<S: Simd>(depth: f32x16<S>, step: f32x16<S>, rest: f32x16<S>) -> f32x16<S> {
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
