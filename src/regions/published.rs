//! Regions as in Lee and Morris (2016): runs of flagged loci, scored by their draws.

use super::Region;
use crate::calibration::step_up::{self, Ranking};
use crate::genome::Genome;
use crate::posterior::RegionPosterior;

/// Collects the runs of flagged loci, each with its largest q-value.
#[derive(Debug)]
pub struct Runs {
    level: f64,
    min_loci: usize,
    runs: Vec<Region>,
}

impl Runs {
    /// For runs of at least `min_loci` loci whose q-values are at most the `level`.
    pub fn new(level: f64, min_loci: usize) -> Self {
        Self { level, min_loci, runs: Vec::new() }
    }

    /// Takes the q-values of the next loci, from `first` on.
    pub fn extend(&mut self, genome: &Genome, first: usize, q_values: &[f64]) {
        for piece in genome.pieces(first..first + q_values.len()) {
            let loci = piece.loci.clone().zip(&q_values[piece.from(first)]);
            for (locus, &q) in loci.filter(|(_, q)| **q <= self.level) {
                match self.runs.last_mut().filter(|run| run.loci.end == locus && locus > piece.whole.start) {
                    Some(run) => (run.loci.end, run.q) = (locus + 1, run.q.max(q)),
                    None => {
                        self.runs.pop_if(|run| run.loci.len() < self.min_loci);
                        self.runs.push(Region { q, ..Region::new(locus..locus + 1) });
                    }
                }
            }
        }
    }

    /// The runs, in order.
    pub fn finish(mut self) -> Vec<Region> {
        self.runs.pop_if(|run| run.loci.len() < self.min_loci);
        self.runs
    }
}

/// Gives regions the p-value and the score of their draws. Given regions also get their q: the Bayesian
/// FDR of their mean difference.
pub fn score(regions: &mut [Region], posteriors: &[RegionPosterior], are_given: bool) {
    let (mut ranking, within) =
        (Ranking::default(), |posterior: &RegionPosterior| step_up::round(1.0 - posterior.prob_delta));
    posteriors.iter().for_each(|posterior| ranking.add(within(posterior)));
    let q_values = ranking.q_values();
    for (region, posterior) in regions.iter_mut().zip(posteriors) {
        (region.p, region.score) = (posterior.tail, (posterior.mean / posterior.sd.max(1e-12)).powi(2));
        if are_given {
            region.q = q_values.q(within(posterior));
        }
    }
}
