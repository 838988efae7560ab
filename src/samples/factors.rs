//! Latent factors, by iteratively reweighted surrogate variable analysis (Leek and Storey 2008).
//!
//! The residuals of the whole design give the number of factors and a first guess. Each step then takes
//! the factors from the loci that follow them and, given them, do not follow the tested term. A factor can
//! thus be correlated with that term without absorbing its effect.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Subsample;
use super::components::{self, PrincipalComponent, combine, single_dot};
use crate::error::{Result, refuse};
use crate::numeric::distribution::{bisect, ln_f_tail};
use crate::numeric::linear::{Basis, dot};
use crate::store::{Kind, Store};

/// The most factors that are chosen, and that may be asked for.
const MOST_CHOSEN: usize = 10;
pub const MOST_FACTORS: usize = 50;
/// A factor's variance is this many times what noise could reach.
const MARGIN: f64 = 1.03;
/// A locus is scaled down once its variance is beyond about this many medians.
const LOUD: f32 = 10.0;
/// A locus loses weight once its p-value for the tested term is under this.
const PROTECTED_P: f64 = 0.05;
/// A locus seems to differ if, with no factor, that p-value is under this.
const SUSPECT_P: f64 = 0.01;
/// Factors that hold this share of the tested term may be no more than its effect.
const ABSORBED: f64 = 0.9;
const FEWEST_LOCI: usize = 100;
const STEPS: usize = 10;
/// The dispersion by which counts are weighted.
const DISPERSION: f32 = 0.05;

/// Unmeasured variables that many loci follow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Factors {
    /// For each factor, the samples' values, with a mean square of 1.
    pub scores: Vec<Vec<f64>>,
    /// Each one's share of the variance that the design's other terms leave.
    pub shares: Vec<f64>,
}

/// A row for each sample, in which a variable of the samples appears multiplied by their `gains`.
struct Table {
    rows: Vec<Vec<f32>>,
    gains: Vec<f64>,
}

/// Each locus's sum of squares over some rows.
fn squares(rows: &[Vec<f32>], loci: usize) -> Vec<f32> {
    let mut sums = vec![0.0; loci];
    rows.iter().for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value));
    sums
}

impl Table {
    /// The weighted deviations at the loci that vary and that half the samples have. A missing one is zero.
    fn read(store: &Store, columns: &[usize]) -> Result<Self> {
        let (samples, wanted) = (columns.len(), ((1 << 21) / columns.len()).clamp(4096, 32_768));
        let Subsample { values, depths } = Subsample::read(store, columns, &(0..store.loci()), wanted)?;
        let mut table = Self { rows: vec![Vec::new(); samples], gains: vec![1e-9; samples] };
        let cell = |sample: usize, locus: usize| match (values[sample][locus], store.kind()) {
            (value, _) if value.is_nan() => (0.0, 0.0),
            (value, Kind::Counts) => (value, 1.0 / ((1.0 - DISPERSION) / depths[sample][locus] + DISPERSION)),
            (value, Kind::Proportions) => (libm::asinf(2.0 * value - 1.0), 1.0),
            (value, Kind::Signal) => (value, 1.0),
        };
        for locus in 0..values[0].len() {
            let cells: Vec<(f32, f32)> = (0..samples).map(|sample| cell(sample, locus)).collect();
            let present = || cells.iter().filter(|own| own.1 > 0.0);
            let first = present().next().map(|own| own.0);
            if 2 * present().count() < samples || present().all(|own| Some(own.0) == first) {
                continue;
            }
            let (sum, total) =
                cells.iter().fold((0.0, 0.0), |(sum, total), own| (sum + own.0 * own.1, total + own.1));
            // The arcsine of a few reads has a bias, so counts get only its slope.
            let level = (sum + 0.5) / (total + 1.0);
            let slope = if store.kind() == Kind::Counts { 1.0 / (level * (1.0 - level)).sqrt() } else { 1.0 };
            for ((row, gain), (value, weight)) in table.rows.iter_mut().zip(&mut table.gains).zip(&cells) {
                let root = (weight * samples as f32 / total).sqrt();
                row.push(root * slope * (value - sum / total));
                *gain += f64::from(root);
            }
        }
        Ok(table)
    }

    fn loci(&self) -> usize {
        self.rows[0].len()
    }

    /// A basis for these variables, as they appear in the rows.
    fn basis<'a>(&self, columns: impl IntoIterator<Item = &'a Vec<f64>>) -> Basis {
        let scaled =
            |column: &Vec<f64>| Vec::from_iter(column.iter().zip(&self.gains).map(|(own, gain)| own * gain));
        Basis::spanning(columns.into_iter().map(scaled))
    }

    /// Each locus's coefficient on each axis.
    fn loadings(&self, axes: &[Vec<f64>]) -> Vec<Vec<f32>> {
        axes.par_iter().map(|axis| combine(&self.rows, axis)).collect()
    }

    /// The rows without their part in a basis.
    fn residuals(&self, basis: &Basis) -> Vec<Vec<f32>> {
        let loadings = self.loadings(&basis.vectors);
        let residual = |(sample, row): (usize, &Vec<f32>)| {
            let mut row = row.clone();
            for (axis, loadings) in basis.vectors.iter().zip(&loadings) {
                row.iter_mut().zip(loadings).for_each(|(own, loading)| *own -= axis[sample] as f32 * loading);
            }
            row
        };
        self.rows.par_iter().enumerate().map(residual).collect()
    }

    /// Keeps a few loud loci, or one noisy sample, from passing for a factor.
    fn balance(&mut self, design: &[&Vec<f64>]) {
        let variances = squares(&self.residuals(&self.basis(design.iter().copied())), self.loci());
        let median = *variances.clone().select_nth_unstable_by(self.loci() / 2, f32::total_cmp).1;
        let scales: Vec<f32> =
            variances.iter().map(|own| 1.0 / (own + LOUD * median + 1e-20).sqrt()).collect();
        self.rows
            .iter_mut()
            .for_each(|row| row.iter_mut().zip(&scales).for_each(|(own, scale)| *own *= scale));
        for _ in 0..2 {
            let basis = self.basis(design.iter().copied());
            for (sample, residuals) in self.residuals(&basis).iter().enumerate() {
                let free = 1.0 - basis.vectors.iter().map(|axis| axis[sample] * axis[sample]).sum::<f64>();
                // The design may fit a sample exactly, which then shows no noise of its own.
                let noise = if free > 0.05 { residuals } else { &self.rows[sample] };
                let scale = (if free > 0.05 { free } else { 1.0 } / (single_dot(noise, noise) + 1e-9)).sqrt();
                self.rows[sample].iter_mut().for_each(|own| *own *= scale as f32);
                self.gains[sample] *= scale;
            }
        }
    }
}

/// How many of the first components of some rows exceed, each in turn, what noise would give in the rest of `df`
/// dimensions (Dobriban and Owen 2019).
fn count_above_noise(rows: &[Vec<f32>], df: usize, most: usize) -> usize {
    let variances = squares(rows, rows[0].len());
    let loci =
        variances.iter().map(|&own| f64::from(own)).sum::<f64>().powi(2) / single_dot(&variances, &variances);
    let mut rest = 1.0;
    let is_above = |&(index, own): &(usize, &PrincipalComponent)| {
        let df = (df - index) as f64;
        let edge = rest / df * (1.0 + (df / loci).sqrt()).powi(2);
        rest -= own.share;
        own.share > MARGIN * edge
    };
    leading(rows, most).iter().take(most).enumerate().take_while(is_above).count()
}

/// Components of which the first so many are accurate.
fn leading(rows: &[Vec<f32>], count: usize) -> Vec<PrincipalComponent> {
    components::leading(rows, components::STEPS + 2 * count)
}

/// The score of each of some rows that goes with each axis, at the loci of these weights.
fn scores_of(rows: &[Vec<f32>], loadings: &[Vec<f32>], weights: &[f32]) -> Vec<Vec<f64>> {
    let scores = |loadings: &Vec<f32>| {
        let weighted: Vec<f32> = loadings.iter().zip(weights).map(|(own, weight)| own * weight).collect();
        rows.iter().map(|row| single_dot(row, &weighted)).collect()
    };
    loadings.par_iter().map(scores).collect()
}

/// A table without the model's other columns, and what each locus says of the tested ones.
struct Search {
    table: Table,
    /// Its rows with what differs between the levels of a grouping left in, if it has any.
    ungrouped: Option<Vec<Vec<f32>>>,
    /// The whole model, whose last axes are `tested`.
    whole: Basis,
    tested: Vec<Vec<f64>>,
    /// Its residual degrees of freedom.
    df: usize,
    /// Each locus's sum of squares, and the part that the tested term alone explains.
    totals: Vec<f32>,
    alone: Vec<f32>,
}

impl Search {
    fn new(mut table: Table, [others, grouped, tested]: &[Vec<Vec<f64>>; 3]) -> Self {
        let design: Vec<_> = grouped.iter().chain(tested).collect();
        table.balance(&design);
        let (null, whole) = (table.basis(grouped), table.basis(design));
        let ungrouped = (grouped.len() > others.len()).then(|| table.residuals(&table.basis(others)));
        table.rows = table.residuals(&null);
        let (tested, df) = (whole.vectors[null.rank()..].to_vec(), table.rows.len() - whole.rank());
        let (totals, alone) =
            (squares(&table.rows, table.loci()), squares(&table.loadings(&tested), table.loci()));
        Self { table, ungrouped, whole, tested, df, totals, alone }
    }

    /// The number of factors, up to the `most`. The residuals hold only part of one that follows the tested term, so
    /// it may need that term to stand out.
    fn count(&self, most: usize) -> usize {
        match count_above_noise(&self.table.residuals(&self.whole), self.df, most) {
            0 => 0,
            count => count.max(count_above_noise(&self.table.rows, self.df + self.tested.len(), most)),
        }
    }

    /// The F statistic of the tested term that has this p-value.
    fn critical(&self, p: f64, df: usize) -> f64 {
        bisect(0.0, 1e3, |f| ln_f_tail(f, self.tested.len() as f64, df as f64) < libm::log(p))
    }

    /// Up to so many factors. A confounder shows best in the residuals of the loci that seem to differ, so these give
    /// up to half of the first guesses, unless that leads to the tested term itself.
    fn find(&self, count: usize) -> Basis {
        let from = |suspect| {
            (0..STEPS).fold(self.guess(count, suspect), |factors, _| self.improve(&factors, &self.table.rows))
        };
        let factors = from(count.div_ceil(2));
        let is_absorbed = |axis: &Vec<f64>| {
            factors.vectors.iter().map(|own| dot(own, axis).powi(2)).sum::<f64>() > ABSORBED
        };
        if self.tested.iter().any(is_absorbed) { from(0) } else { factors }
    }

    /// Up to so many first guesses, of which at `most` come from the loci that seem to differ.
    fn guess(&self, count: usize, most: usize) -> Basis {
        let ratio = (self.critical(SUSPECT_P, self.df) * self.tested.len() as f64 / self.df as f64) as f32;
        let are_suspect =
            self.alone.iter().zip(&self.totals).map(|(alone, total)| *alone > ratio * (total - alone));
        let weights: Vec<f32> = are_suspect.map(f32::from).collect();
        let mut suspect = self.table.residuals(&self.whole);
        for row in &mut suspect {
            *row = row.iter().zip(&weights).filter(|own| *own.1 > 0.0).map(|own| *own.0).collect();
        }
        let scores = |rows: &[Vec<f32>], count: usize, weights: &[f32]| {
            let axes = Vec::from_iter(leading(rows, count).into_iter().take(count).map(|own| own.scores));
            scores_of(&self.table.rows, &self.table.loadings(&axes), weights)
        };
        let first = count_above_noise(&suspect, self.df, most).max(1).min(most);
        let (mut guesses, mut known) = (scores(&suspect, first, &weights), self.whole.clone());
        guesses.iter().for_each(|guess| _ = known.extend(guess));
        guesses.extend(scores(
            &self.table.residuals(&known),
            count - guesses.len(),
            &vec![1.0; weights.len()],
        ));
        Basis::spanning(guesses)
    }

    /// The factors of the loci that follow these `factors` and, given them, not the tested term, in some `rows`.
    fn improve(&self, factors: &Basis, rows: &[Vec<f32>]) -> Basis {
        let (mut both, loci, df) = (factors.clone(), self.table.loci(), self.df - factors.rank());
        self.tested.iter().for_each(|axis| _ = both.extend(axis));
        let (mut loadings, critical) = (self.table.loadings(&both.vectors), self.critical(PROTECTED_P, df));
        let (beyond, along) = (squares(&loadings.split_off(factors.rank()), loci), squares(&loadings, loci));
        let weight = |locus: usize| {
            let (explained, tested) = (along[locus] + beyond[locus], self.tested.len() as f64);
            let noise = f64::from(self.totals[locus] - explained).max(1e-12) / df as f64;
            let by_factors = f64::from(explained - self.alone[locus]).max(1e-12);
            let f = f64::from(beyond[locus]) / tested / noise;
            let unaffected =
                if f > critical { libm::exp(ln_f_tail(f, tested, df as f64)) / PROTECTED_P } else { 1.0 };
            (unaffected * (1.0 - factors.rank() as f64 * noise / by_factors).max(0.0)) as f32
        };
        Basis::spanning(scores_of(
            rows,
            &loadings,
            &(0..loci).into_par_iter().map(weight).collect::<Vec<_>>(),
        ))
    }
}

impl Factors {
    /// Estimates so many factors, or chooses their number, in these columns of a store. The model's columns
    /// are the others, those with the groupings that the test lies within, and the tested ones. The test has `room` residual degrees of freedom.
    pub fn estimate(
        store: &Store,
        columns: &[usize],
        model: &[Vec<Vec<f64>>; 3],
        count: Option<usize>,
        room: usize,
    ) -> Result<Self> {
        let table = Table::read(store, columns)?;
        if table.loci() < FEWEST_LOCI {
            refuse!(
                "--latent-factors needs {FEWEST_LOCI} loci that vary and that half the samples have, but finds {}",
                table.loci()
            );
        }
        let search = Search::new(table, model);
        let room = room.min(search.df);
        let count = count.unwrap_or_else(|| search.count(MOST_CHOSEN.min(room / 3)));
        if count == 0 {
            return Ok(Self::default());
        } else if count >= room {
            refuse!(
                "the design leaves room for at most {} latent factors; lower --latent-factors",
                room.max(1) - 1
            );
        }
        // The factors are found within the groupings, but a mixed model also compares their levels.
        let factors = search.find(count);
        let whole = search.ungrouped.as_ref().map(|rows| search.improve(&factors, rows));

        let (mut plain, mut found, table) = (Basis::spanning(&model[0]), Self::default(), &search.table);
        let total: f64 = search.totals.iter().map(|&own| f64::from(own)).sum();
        for (axis, loadings) in
            whole.as_ref().unwrap_or(&factors).vectors.iter().zip(table.loadings(&factors.vectors))
        {
            if plain.extend(&Vec::from_iter(axis.iter().zip(&table.gains).map(|(own, gain)| own / gain))) {
                let scale = (columns.len() as f64).sqrt();
                found.scores.push(plain.vectors[plain.rank() - 1].iter().map(|own| own * scale).collect());
                found.shares.push(single_dot(&loadings, &loadings) / total);
            }
        }
        Ok(found)
    }
}
