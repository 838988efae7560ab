//! The loci of a fit, binned so that a pass of EM needs only table look-ups.
//!
//! Scores go to the nearest point of the density's grid. Loci whose distance and covariates agree
//! to an eighth of a unit form a class, which takes their means. Decoding bins nothing.

use std::collections::HashMap;
use std::ops::Range;

use super::density::{MIDDLE, PER_UNIT, POINTS, place};
use super::null::{Normal, quartiles};
use super::transition::{Effect, log_distance};
use super::{Chain, Model, Null, Settings};

/// Classes for each doubling of distance and each standard deviation of a covariate.
const CLASSES_PER_UNIT: f64 = 8.0;

/// One locus: its class, and its point on the grid or [`POINTS`] if it has no score.
#[derive(Debug, Clone, Copy)]
pub struct Locus {
    pub class: u32,
    pub point: u16,
}

#[derive(Debug)]
pub struct Sample {
    pub loci: Vec<Locus>,
    pub chains: Vec<Range<usize>>,
    /// For each class: g less its mean, then the standardised covariates.
    pub rows: Vec<f64>,
    pub mean_log_distance: f64,
    pub uses_distance: bool,
    /// The covariates' means and spreads.
    pub effects: Vec<Effect>,
    pub null: Normal,
    /// The standardised scores, limited to the grid, in no order.
    pub scores: Vec<f32>,
}

impl Sample {
    pub fn new(chains: &[Chain], settings: &Settings) -> Self {
        let mut scores: Vec<f32> =
            chains.iter().flat_map(|chain| chain.z).copied().filter(|z| !z.is_nan()).collect();
        let null = match settings.null {
            Null::Theoretical => Normal::STANDARD,
            Null::Empirical => Normal::from_centre(&mut scores),
        };
        let reach = MIDDLE as f64 / PER_UNIT;
        scores.iter_mut().for_each(|z| *z = null.standardise(f64::from(*z)).clamp(-reach, reach) as f32);
        let varies = settings.model == Model::NonHomogeneous;
        let columns = chains.first().filter(|_| varies).map_or(0, |chain| chain.covariates.len());
        let mut sample = Self {
            loci: Vec::with_capacity(scores.len()),
            chains: Vec::new(),
            rows: Vec::new(),
            mean_log_distance: 0.0,
            uses_distance: varies && !settings.no_distance,
            effects: (0..columns).map(|column| spread(chains, column)).collect(),
            null,
            scores,
        };
        sample.classify(chains);
        sample
    }

    /// Numbers in a row of features.
    pub fn width(&self) -> usize {
        1 + self.effects.len()
    }

    fn classify(&mut self, chains: &[Chain]) {
        let width = self.width();
        let mut classes: HashMap<Vec<i16>, u32> = HashMap::new();
        let mut members = Vec::new();
        let (mut row, mut key) = (vec![0.0; width], vec![0; width]);
        for chain in chains.iter().filter(|chain| !chain.z.is_empty()) {
            self.chains.push(self.loci.len()..self.loci.len() + chain.z.len());
            for (locus, &z) in chain.z.iter().enumerate() {
                if self.uses_distance {
                    row[0] = log_distance(chain.positions, locus);
                    self.mean_log_distance += if locus > 0 { row[0] } else { 0.0 };
                }
                for ((x, effect), column) in row[1..].iter_mut().zip(&self.effects).zip(chain.covariates) {
                    *x = effect.standardise(column[locus]);
                }
                key.iter_mut().zip(&row).for_each(|(bin, x)| *bin = (x * CLASSES_PER_UNIT).floor() as i16);
                let class = classes.get(&key).copied().unwrap_or_else(|| {
                    members.push(0.0);
                    self.rows.resize(members.len() * width, 0.0);
                    *classes.entry(key.clone()).or_insert(members.len() as u32 - 1)
                });
                members[class as usize] += 1.0;
                self.rows[class as usize * width..].iter_mut().zip(&row).for_each(|(sum, x)| *sum += x);
                let nearest = place(self.null.standardise(f64::from(z))) + 0.5;
                self.loci
                    .push(Locus { class, point: if z.is_nan() { POINTS as u16 } else { nearest as u16 } });
            }
        }
        self.mean_log_distance /= (self.loci.len() - self.chains.len()).max(1) as f64;
        for (row, members) in self.rows.chunks_exact_mut(width).zip(members) {
            row.iter_mut().for_each(|sum| *sum /= members);
            row[0] -= self.mean_log_distance;
        }
    }

    /// Silverman's bandwidth for the scores, with their mirror images if `symmetric`.
    pub fn bandwidth(&self, symmetric: bool) -> f64 {
        let mut scores = self.scores.clone();
        if symmetric {
            scores.extend(self.scores.iter().map(|score| -score));
        }
        let (_, sd) = mean_and_sd(scores.iter().copied());
        let [low, _, high] = quartiles(&mut scores);
        let count = scores.len().max(1) as f64;
        (0.9 * sd.min((high - low) / 1.34) * libm::pow(count, -0.2)).max(2.0 / PER_UNIT)
    }

    /// The points from the lowest score to the highest, always including zero.
    pub fn range(&self, symmetric: bool) -> Range<usize> {
        let points = self.loci.iter().map(|locus| usize::from(locus.point)).filter(|&point| point < POINTS);
        let (low, high) =
            points.fold((MIDDLE, MIDDLE), |(low, high), point| (low.min(point), high.max(point)));
        if symmetric { low.min(POINTS - 1 - high)..(high + 1).max(POINTS - low) } else { low..high + 1 }
    }
}

fn spread(chains: &[Chain], column: usize) -> Effect {
    let values = chains.iter().filter_map(|chain| chain.covariates.get(column)).flatten();
    let (mean, sd) = mean_and_sd(values.copied().filter(|value| value.is_finite()));
    Effect { mean, sd, coefficient: 0.0 }
}

fn mean_and_sd(values: impl Iterator<Item = f32> + Clone) -> (f64, f64) {
    let (count, sum) = values.clone().fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + f64::from(x)));
    let mean = sum / f64::max(count, 1.0);
    let squares: f64 = values.map(|x| f64::from(x) - mean).map(|deviation| deviation * deviation).sum();
    (mean, (squares / f64::max(count - 1.0, 1.0)).sqrt())
}
