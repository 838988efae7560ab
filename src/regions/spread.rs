//! How much the groups differ in spread, and what that means for the arcsine scale.
//!
//! The arcsine ranks differences better than the plain proportion does. But of two groups with equal
//! means, the noisier has its mean arcsine nearer the edge. The true labels' z may therefore exceed the z
//! of the plain means only by an allowance, which shrinks as the groups' spreads part.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::constants::{ALLOWANCE, SPREAD_QUANTILE};
use super::planes::{Matrix, Planes};
use super::residuals::Units;
use crate::disk::parallel;
use crate::error::Result;
use crate::model::Cells;
use crate::numeric::linear::{add_scaled, dot, quantile};
use crate::numeric::simd::{self, LANES};

/// Rounds of relabellings, which give their quantile to about a tenth.
const ROUNDS: usize = 8;

/// For runs of sixteen loci, each unit's summed relative squared deviation and relative log weight.
#[simd]
fn runs<S: Simd>(simd: S, units: &Units, cells: &Cells, runs: &mut Vec<[Vec<f64>; 2]>) {
    let zero = f32x16::splat(simd, 0.0);
    let (mut weights, mut squares) = (vec![zero; units.count()], vec![zero; units.count()]);
    for first in (0..cells.len() / LANES).map(|run| run * LANES) {
        let mean = units.means(simd, (cells, first), &mut weights, &mut squares);
        let [mut present, mut total, mut logs] = [zero + 1e-9, zero, zero];
        for (square, weight) in squares.iter_mut().zip(&weights) {
            *square = (*square - mean) * (*square - mean) * *weight;
            present += weight.simd_gt(0.0).select(zero + 1.0, zero);
            logs += weight.simd_gt(0.0).select(simd::ln(weight.max(1e-9)), zero);
            total += *square;
        }
        let (typical, logs, mut run) = (total / present, logs / present, [Vec::new(), Vec::new()]);
        for (square, weight) in squares.iter().zip(&weights) {
            let counts = weight.simd_gt(0.0) & typical.simd_gt(mean * mean * 1e-11);
            run[0].push(counts.select(*square / typical.max(1e-30) - 1.0, zero).reduce_sum().into());
            run[1].push(counts.select(simd::ln(weight.max(1e-9)) - logs, zero).reduce_sum().into());
        }
        runs.push(run);
    }
}

/// The share of the runs' variation in spread that the true labels explain, over the share that a high
/// relabelling does. What depth explains is left out. The units must have equal precisions.
pub(super) fn ratio(units: &Units, stretches: &[Range<usize>]) -> Result<f32> {
    let relabelling = &units.relabelling.unseeded();
    let read = |loci: &Range<usize>| {
        let mut own = Vec::new();
        units.study.visit(
            loci.clone(),
            |cells| dispatch!(simd::level(), simd => runs(simd, units, cells, &mut own)),
        )?;
        Ok(own
            .into_iter()
            .map(|run| run.map(|values| relabelling.space.project(&values)))
            .collect::<Vec<_>>())
    };
    let runs = parallel::map(stretches, read)?.concat();
    let moment = |of: usize| runs.iter().map(|run| dot(&run[of], &run[1])).sum::<f64>();
    let (slope, mut shares) = (moment(0) / (moment(1) + 1e-3), Planes::new(units.count(), runs.len()));
    for (index, [mut spread, depth]) in runs.into_iter().enumerate() {
        add_scaled(&mut spread, -slope, &depth);
        let length = (dot(&spread, &spread) + 1e-6).sqrt();
        spread
            .iter()
            .enumerate()
            .for_each(|(unit, value)| shares.row_mut(unit)[index] = (value / length) as f32);
    }
    let explained = |labellings: &[Vec<Vec<f64>>]| {
        let roots = Matrix::new(labellings.iter().flatten()).times(&shares);
        let squares =
            |row| roots.row(row)[..roots.loci].iter().map(|&root| f64::from(root * root)).sum::<f64>();
        let rows: Vec<f64> = (0..roots.rows()).map(squares).collect();
        rows.chunks(units.tested()).map(|own| own.iter().sum()).collect::<Vec<f64>>()
    };
    let (mut observed, mut nulls) = (0.0, Vec::new());
    for round in 0..ROUNDS {
        let labellings = relabelling.draw(round, 0);
        let own = explained(&labellings.directions[..=labellings.counted]);
        observed = own[0];
        nulls.extend(&own[1..]);
    }
    nulls.sort_by(f64::total_cmp);
    Ok((observed / quantile(&nulls, SPREAD_QUANTILE).max(1e-9)) as f32)
}

/// The allowance at this ratio.
pub(super) fn allowance(ratio: f32) -> f32 {
    let [(alike, most), (unlike, least)] = ALLOWANCE;
    most + (least - most) * ((ratio - alike) / (unlike - alike)).clamp(0.0, 1.0)
}

/// A signed z that ranks, limited by the z of the `plain` means.
#[inline(always)]
pub(super) fn confirmed<S: Simd>(z: f32x16<S>, plain: f32x16<S>, allowance: f32) -> f32x16<S> {
    (z.simd_lt(0.0).select(-plain, plain) + allowance).min(z.abs()).max(0.0).copysign(z)
}
