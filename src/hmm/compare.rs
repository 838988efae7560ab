//! Models side by side, by BIC, as in Table 1 of Kuan and Chiang (2012).

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Chain, Density, Model, Settings, fit};

/// One model's BIC with each non-null density, summed over the parameter groups. Smaller is better.
/// A kernel is not penalised, so only rows can be compared, and not columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelScore {
    /// `independent`, `homogeneous`, or what the transitions depend on.
    pub model: String,
    /// With a mixture of normals.
    pub mixture: f64,
    /// With a kernel estimate.
    pub kernel: f64,
    /// With a symmetric kernel estimate.
    pub symmetric_kernel: f64,
}

/// Fits each group's chains without covariates, with each term alone, with each term and distance,
/// and with everything. A term is a name and its range of covariate columns.
pub fn compare(
    groups: &[Vec<Chain>],
    terms: &[(&str, Range<usize>)],
    settings: &Settings,
) -> Vec<ModelScore> {
    let varying = |name: String, no_distance, columns| (name, Model::NonHomogeneous, no_distance, columns);
    let mut models = vec![
        ("independent".into(), Model::Independent, true, 0..0),
        ("homogeneous".into(), Model::Homogeneous, true, 0..0),
        varying("distance".into(), false, 0..0),
    ];
    models.extend(terms.iter().map(|(name, columns)| varying((*name).into(), true, columns.clone())));
    models
        .extend(terms.iter().map(|(name, span)| varying(format!("distance + {name}"), false, span.clone())));
    if let [_, .., (_, last)] = terms {
        models.push(varying("distance + all".into(), false, 0..last.end));
    }
    let row = |(name, model, no_distance, columns): (String, Model, bool, Range<usize>)| {
        let total = |density| {
            let settings = Settings { model, density, no_distance, ..settings.clone() };
            let bic = |chains: &Vec<Chain>| {
                let chosen =
                    chains.iter().map(|c| Chain { covariates: &c.covariates[columns.clone()], ..*c });
                fit(&chosen.collect::<Vec<_>>(), &settings).bic
            };
            groups.iter().map(bic).sum()
        };
        ModelScore {
            model: name,
            mixture: total(Density::Mixture),
            kernel: total(Density::Kernel),
            symmetric_kernel: total(Density::SymmetricKernel),
        }
    };
    models.into_par_iter().map(row).collect()
}
