//! Each mammal's sex, from X and Y.
//!
//! An inactive X is methylated where an active one is not, so a female has few unmethylated loci on X.
//! She also has few reads on Y. How few depends on the platform, so samples are compared with each other.

use super::Subsample;
use crate::error::Result;
use crate::genome::contig::canonical;
use crate::store::{Kind, Store};

/// A measure needs this many loci.
const LEAST_LOCI: usize = 30;
/// With fewer reads, a half-methylated locus too often shows none.
const LEAST_READS: f32 = 5.0;

/// What X and Y say of each sample.
#[derive(Debug, Clone)]
pub struct Sexes {
    /// `female` or `male`, if it is clear.
    pub inferred: Vec<Option<&'static str>>,
    /// Of the loci on X that are under 0.6, the share under 0.15.
    pub x_unmethylated: Vec<f64>,
    /// The reads a locus on Y, or else the share with a value, relative to all loci.
    pub y_coverage: Vec<f64>,
    /// Whether the samples fall into two sexes.
    pub(super) is_mixed: bool,
}

/// How a sheet's cell names a sex.
pub fn named(cell: &str) -> Option<&'static str> {
    match &*cell.to_lowercase() {
        "f" | "female" | "w" | "woman" | "xx" => Some("female"),
        "m" | "male" | "man" | "xy" => Some("male"),
        _ => None,
    }
}

fn unmethylated(loci: &Subsample, sample: usize) -> f64 {
    let is_deep = |locus: usize| loci.depths[sample].get(locus).is_none_or(|&reads| reads >= LEAST_READS);
    let below = |bound: f32| {
        loci.values[sample].iter().enumerate().filter(|own| *own.1 < bound && is_deep(own.0)).count()
    };
    if below(0.6) < LEAST_LOCI { f64::NAN } else { below(0.15) as f64 / below(0.6) as f64 }
}

fn coverage(loci: &Subsample, sample: usize) -> f64 {
    let profile = loci.profile(sample, (0.0, 1.0));
    profile.covered * if profile.depth.is_nan() { 1.0 } else { profile.depth }
}

/// The means of the two clusters that leave the least variance, if the higher is at least `least` and
/// `ratio` times the lower.
fn two_clusters(values: &[f64], least: f64, ratio: f64) -> Option<(f64, f64)> {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    let (total, mut below) = (sorted.iter().sum::<f64>(), 0.0);
    let splits = (1..sorted.len()).map(|count| {
        below += sorted[count - 1];
        let (low, high) = (below / count as f64, (total - below) / (sorted.len() - count) as f64);
        ((high - low).powi(2) * (count * (sorted.len() - count)) as f64, low, high)
    });
    let (_, low, high) = splits.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (high >= least.max(ratio * low)).then_some((low, high))
}

/// Female in the third of the way nearest `low`, and male in that nearest `high`.
fn between(value: f64, (low, high): (f64, f64)) -> Option<&'static str> {
    let way = (value - low) / (high - low);
    (way < 1.0 / 3.0).then_some("female").or((way > 2.0 / 3.0).then_some("male"))
}

impl Sexes {
    /// None if the store has too little of X and Y. `all` is a subsample of the whole store.
    pub(super) fn infer(store: &Store, columns: &[usize], all: &Subsample) -> Result<Option<Self>> {
        let [x, y] = ["X", "Y"].map(|name| {
            let contig = store.contigs().iter().find(|contig| canonical(&contig.name) == name);
            contig.map(|contig| &contig.loci).filter(|loci| loci.len() >= LEAST_LOCI)
        });
        if store.kind() == Kind::Signal || x.or(y).is_none() {
            return Ok(None);
        }
        let has_autosomes = 4 * x.into_iter().chain(y).map(|loci| loci.len()).sum::<usize>() < store.loci();
        let [x, y] =
            [x, y].map(|loci| loci.map(|loci| Subsample::for_checks(store, columns, loci)).transpose());
        let measure = |loci: Option<Subsample>, measure: &dyn Fn(&Subsample, usize) -> f64| -> Vec<f64> {
            (0..columns.len())
                .map(|sample| loci.as_ref().map_or(f64::NAN, |loci| measure(loci, sample)))
                .collect()
        };
        let x_unmethylated = measure(x?, &unmethylated);
        let y_coverage = measure(y?, &|loci, sample| coverage(loci, sample) / coverage(all, sample));
        let (by_x, by_y) = (two_clusters(&x_unmethylated, 0.3, 2.0), two_clusters(&y_coverage, 0.1, 4.0));
        let is_mixed = by_x.or(by_y).is_some();
        let infer = |sample: usize| {
            // Where all are of one sex, a male's X is about like his autosomes.
            let autosomes = (has_autosomes && !is_mixed).then(|| (0.0, unmethylated(all, sample)));
            let by_x = by_x.or(autosomes).and_then(|ends| between(x_unmethylated[sample], ends));
            match (by_x, by_y.and_then(|ends| between(y_coverage[sample], ends))) {
                (Some(by_x), Some(by_y)) if by_x != by_y => None,
                (by_x, by_y) => by_x.or(by_y),
            }
        };
        Ok(Some(Self {
            inferred: (0..columns.len()).map(infer).collect(),
            x_unmethylated,
            y_coverage,
            is_mixed,
        }))
    }
}
