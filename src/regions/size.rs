//! The size of a region in an overall test.
//!
//! A locus's difference is its highest level less its lowest, which noise alone makes positive, and so is
//! the mean of many. The model is therefore fitted to the samples' means over the whole region.

use std::ops::Range;

use super::Region;
use super::planes::Planes;
use super::sums::sum_regions;
use crate::error::Result;
use crate::model::study::Study;
use crate::model::{Cells, LocusModel, Residuals, VariancePrior};
use crate::numeric::distribution::{bisect, ln_f_tail};
use crate::posterior::RegionPosterior;

/// Regions that are fitted together.
const BATCH: usize = 1024;

/// Each sample's deviations from the loci's means, then its number of values, and last those means.
fn deviations(study: &Study, loci: Range<usize>) -> Result<Planes> {
    let (samples, mut done) = (study.samples(), 0);
    let mut planes = Planes::new(2 * samples + 1, loci.len());
    study.visit(loci, |cells| {
        for locus in 0..cells.len() {
            let present = || {
                (0..samples)
                    .map(|sample| (sample, sample * cells.len() + locus))
                    .filter(|own| cells.weights[own.1] > 0.0)
            };
            let mean = present().map(|(_, at)| cells.values[at]).sum::<f32>() / present().count() as f32;
            for (sample, at) in present() {
                planes.row_mut(sample)[done + locus] = cells.values[at] - mean;
                planes.row_mut(samples + sample)[done + locus] = 1.0;
            }
            planes.row_mut(2 * samples)[done + locus] = mean;
        }
        done += cells.len();
    })?;
    Ok(planes)
}

/// Replaces each region's difference by the largest one between levels of the region's means, less what
/// noise adds to it. Its interval is Scheffé's, which allows for the choice of the two levels. The `model`
/// is on the reported scale.
pub fn overall_sizes(
    study: &Study,
    model: &LocusModel,
    regions: &[Region],
    level: f64,
    posteriors: &mut [RegionPosterior],
) -> Result<()> {
    let (samples, tested) = (study.samples(), model.contrast.directions.len() as f64);
    let mut critical = (0.0, 0.0);
    let mut fit = |batch: &mut Vec<(usize, Vec<f64>)>| {
        let mean = |sample: usize, (region, sums): &(usize, Vec<f64>)| {
            (sums[sample] / sums[samples + sample] + sums[2 * samples] / regions[*region].loci.len() as f64)
                as f32
        };
        let values = (0..samples).flat_map(|sample| batch.iter().map(move |own| mean(sample, own))).collect();
        let mut fits = model.empty_fits(batch.len(), Residuals::None);
        model.fit(
            &Cells { positions: vec![0; batch.len()], values, ..Cells::default() }.weighed(0.0),
            Residuals::None,
            &mut fits,
        );
        let moderated = model.moderate(&mut fits, &VariancePrior::default());
        for (place, (region, _)) in batch.drain(..).enumerate() {
            let (effect, df) = (fits.effect[place], f64::from(moderated.df[place].round().max(1.0)));
            if critical.0 != df {
                let log = bisect(-5.0, 20.0, |log| ln_f_tail(libm::exp(log), tested, df) < libm::log(level));
                critical = (df, (tested * libm::exp(log)).sqrt() as f32);
            }
            let (own, reach) = (&mut posteriors[region], critical.1 * moderated.error[place]);
            own.mean = effect * (1.0 - 1.0 / moderated.statistic(place)).max(0.0).sqrt();
            (own.low, own.high) = (
                (effect - reach).clamp(0.0, own.mean.max(0.0)),
                (effect + reach).min(model.largest_difference()),
            );
        }
    };
    let (loci, mut batch): (Vec<_>, _) =
        (regions.iter().map(|region| region.loci.clone()).collect(), Vec::new());
    sum_regions(
        &study.genome,
        &loci,
        |loci| Ok(vec![deviations(study, loci)?]),
        |region, sums| {
            batch.push((region, sums));
            if batch.len() == BATCH {
                fit(&mut batch);
            }
        },
    )?;
    if !batch.is_empty() {
        fit(&mut batch);
    }
    Ok(())
}
