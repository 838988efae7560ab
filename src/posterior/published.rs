//! The wavelet-based functional mixed model as published (Lee and Morris 2016): a mixed model for
//! each wavelet coefficient of the samples' curves.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use super::noise::tail_and_sd;
use super::shrinkage::{Compression, Slab};
use super::{Fitted, FunctionalModel, Priors};
use crate::error::Result;
use crate::model::{BATCH, Batch, Residuals, Solver};
use crate::numeric::simd::{self, ROW, Row};

/// A coefficient's posterior under the flat prior: Student's t.
#[derive(Debug, Clone, Copy)]
struct Coefficient {
    centre: f32,
    scale: f32,
    df: f32,
}

fn sample_values(curves: &[Vec<Row>], index: usize) -> impl Iterator<Item = f32> {
    curves.iter().flat_map(move |rows| rows[index].values()).copied()
}

impl FunctionalModel<'_> {
    /// Fits these coefficients, and also gives their variance components.
    fn fit_coefficients(
        &self,
        curves: &[Vec<Row>],
        indices: Range<usize>,
    ) -> (Vec<Coefficient>, Vec<Vec<f32>>) {
        let (mut posteriors, mut components) = (Vec::with_capacity(indices.len()), Vec::new());
        dispatch!(simd::level(), simd => {
            let (mut solver, mut own) = (Solver::new(simd, &self.locus.equations), Vec::new());
            solver.weight.fill(Batch::splat(simd, 1.0));
            for first in indices.clone().step_by(BATCH) {
                let count = BATCH.min(indices.end - first);
                for (sample, response) in solver.response.iter_mut().enumerate() {
                    for lane in 0..count {
                        response[lane] = f64::from(curves[sample / ROW][first + lane].values()[sample % ROW]);
                    }
                }
                let optimum = solver.fit(simd);
                solver.components(simd, &optimum, &mut own);
                components.resize(own.len(), Vec::new());
                for (column, variance) in components.iter_mut().zip(&own) {
                    column.extend(variance.iter().take(count).map(|&variance| variance as f32));
                }
                let student = solver.posterior(simd, &optimum, &self.locus.contrast.directions[0]);
                for lane in 0..count {
                    posteriors.push(Coefficient { centre: student.centre[lane] as f32, scale: student.variance[lane].sqrt() as f32, df: student.df[lane] as f32 });
                }
            }
        });
        (posteriors, components)
    }

    /// The level of each of these coefficients; `None` for a smooth one.
    fn levels(&self, indices: Range<usize>) -> impl Iterator<Item = Option<usize>> {
        self.study.genome.pieces(indices).flat_map(move |piece| {
            piece.along_contig().map(move |index| self.transform.level_of(index, piece.whole.len()))
        })
    }

    pub(super) fn published(
        &self,
        loci: Range<usize>,
        curves: &[Vec<Row>],
        priors: &Priors,
        with_components: bool,
        fitted: &mut Fitted,
    ) {
        let Fitted { recipe, margins, components, .. } = fitted;
        let (start, held) = (recipe.start, recipe.gain.len());
        let (coefficients, variances) = self.fit_coefficients(curves, 0..held);
        let (mut means, mut sds) = (Vec::new(), Vec::new());
        for (index, (coefficient, level)) in
            coefficients.iter().zip(self.levels(start..start + held)).enumerate()
        {
            let (tail, sd) = tail_and_sd(coefficient.df);
            let kept = level.is_none()
                || priors
                    .compression
                    .as_ref()
                    .is_none_or(|compression| compression.keeps(sample_values(curves, index)));
            let slab = level.and_then(|level| priors.slabs.get(level));
            let (inclusion, shrinkage) = slab
                .map_or((1.0, 1.0), |slab| slab.posterior(coefficient.centre / coefficient.scale.max(1e-12)));
            let shrinkage = if kept { shrinkage } else { 0.0 };
            let (centre, spread) =
                (coefficient.centre * shrinkage, coefficient.scale * sd * shrinkage.sqrt());
            recipe.tail.push(tail);
            recipe.spread.push(spread);
            if !priors.slabs.is_empty() {
                recipe.inclusion.push(inclusion);
                recipe.centre.push(centre);
            }
            means.push(inclusion * centre);
            sds.push((inclusion * (spread * spread + (1.0 - inclusion) * centre * centre)).sqrt());
        }
        let mut scratch = crate::numeric::wavelet::Scratch::default();
        for piece in self.study.genome.pieces(loci.clone()) {
            let mean = |index: usize| Row::from_fn(|_| means[piece.whole.start + index - start]);
            self.transform.inverse_rows(
                piece.whole.len(),
                piece.along_contig(),
                &mut scratch,
                mean,
                |_, row| margins.mean.push(row.values()[0]),
            );
        }
        // Where every sample is the same, rounding in the transform is all that is left of the mean.
        margins.sd = self
            .variance(loci.clone(), start, |index| sds[index])
            .iter()
            .map(|variance| variance.sqrt().max(1e-6))
            .collect();
        recipe.gain[loci.start - start..].iter_mut().zip(&margins.sd).for_each(|(gain, sd)| *gain = 1.0 / sd);
        if with_components {
            *components = variances
                .iter()
                .map(|column| self.variance(loci.clone(), start, |index| column[index].sqrt()))
                .collect();
        }
    }

    /// Fits the spike-and-slab prior, the compression to a share of energy, or both, on these stretches.
    pub(super) fn fit_shrinkage(
        &self,
        stretches: &[Range<usize>],
        spike_and_slab: bool,
        energy: Option<f64>,
    ) -> Result<Priors> {
        let transformed = stretches.par_iter().map(|loci| {
            let held = self.study.genome.around(loci, self.transform.reach());
            let mut curves =
                self.forward(held.clone(), &mut self.fit_loci(held.clone(), Residuals::Completed)?);
            curves
                .iter_mut()
                .for_each(|rows| *rows = rows[loci.start - held.start..loci.end - held.start].to_vec());
            Ok(curves)
        });
        let transformed = transformed.collect::<Result<Vec<_>>>()?;
        let samples = self.locus.equations.samples();
        let all = || {
            transformed.iter().flat_map(|curves| {
                (0..curves[0].len()).map(move |index| sample_values(curves, index).take(samples))
            })
        };
        let compression =
            energy.map(|share| Compression::fit(&all().map(Iterator::collect).collect::<Vec<_>>(), share));

        let mut scores: Vec<Vec<f32>> = Vec::new();
        for (loci, curves) in stretches.iter().zip(&transformed).filter(|_| spike_and_slab) {
            let coefficients = self.fit_coefficients(curves, 0..loci.len()).0;
            for (coefficient, level) in coefficients.iter().zip(self.levels(loci.clone())) {
                if let Some(level) = level {
                    scores.resize(scores.len().max(level + 1), Vec::new());
                    scores[level].push(coefficient.centre / coefficient.scale.max(1e-12));
                }
            }
        }
        Ok(Priors {
            slabs: scores.par_iter().map(|scores| Slab::fit(scores)).collect(),
            compression,
            ..Priors::default()
        })
    }
}
