//! The dispersion of counts: the correlation between two reads of one sample, which limits what depth adds.

use super::study::Study;
use super::{LocusModel, Residuals};
use crate::disk::parallel;
use crate::error::Result;

/// The dispersion lies between these. A sample is thus worth at most 1,000 reads.
const RANGE: (f32, f32) = (0.001, 0.5);

/// Halvings of that range, on the log scale, which give it to 3%.
const STEPS: usize = 7;

/// Sets the study's dispersion to that at which the loci's Pearson statistics have a mean of 1, on a
/// quarter of its subsample (Williams 1982). Returns it.
pub fn fit_dispersion(study: &mut Study, model: &LocusModel) -> Result<f32> {
    let stretches = study.subsample();
    let stretches: Vec<_> = stretches.iter().step_by(stretches.len().div_ceil(8)).collect();
    let (mut low, mut high) = RANGE;
    for _ in 0..STEPS {
        let middle = (low * high).sqrt();
        study.dispersion = Some(middle);
        let excesses = parallel::map(&stretches, |&loci| {
            let fits = model.fit_loci(study, loci.clone(), Residuals::None)?;
            let varying = fits.variances().filter(|(variance, ..)| *variance > 0.0);
            Ok(varying.map(|(variance, df, _)| f64::from((variance - 1.0) * df)).sum::<f64>())
        })?;
        *(if excesses.iter().sum::<f64>() > 0.0 { &mut low } else { &mut high }) = middle;
    }
    Ok(*study.dispersion.insert((low * high).sqrt()))
}
