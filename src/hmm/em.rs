//! Fitting by EM, accelerated by SQUAREM (Varadhan and Roland 2008), from fixed starts.

use super::decode::Decoder;
use super::density::{self, Family, NULL, NonNull, POINTS};
use super::forward_backward::{self, Matrix, Odds};
use super::sample::Sample;
use super::transition::{self, DISTANCE, Effect, Transitions};
use super::{Chain, Density, Fit, Model, Null, Settings};

/// The most normals that BIC chooses among.
const MOST_COMPONENTS: usize = 5;
/// The change that counts as settled, and the most passes.
const LIMITS: (f32, usize) = (1e-3, 150);
const PUBLISHED_LIMITS: (f32, usize) = (1e-4, 1000);
/// The share of non-null loci that EM starts from, and the chance that one follows another.
const START: [f64; 2] = [0.05, 0.5];
/// The distance from zero of the normals that EM starts from.
const START_SHIFT: f64 = 4.0;
/// The mass of NHMMfdr's kernel estimates, which R computes on a grid.
const PUBLISHED_KERNEL_MASS: f64 = 1024.0 / 1023.0;

/// Estimates the parameters that these chains share. With no z-scores at all, it returns the start.
pub fn fit(chains: &[Chain], settings: &Settings) -> Fit {
    let sample = Sample::new(chains, settings);
    let run = |family, start| Estimation::new(&sample, settings, family).run(chains, start);
    if settings.density != Density::Mixture {
        let symmetric = settings.density == Density::SymmetricKernel;
        let start = Family::Mixture.values(&[1.0, -START_SHIFT, 1.0, 1.0, START_SHIFT, 1.0], true);
        let family = Family::Kernel { bandwidth: sample.bandwidth(symmetric), symmetric };
        return run(family, start.into_iter().map(f64::sqrt).collect());
    }
    // A mixture's likelihood has local maxima. Start on the heavier side of zero, on both sides,
    // and from the best smaller mixture with a narrow normal added at its centre.
    let skew: f64 = sample.scores.iter().map(|&score| f64::from(score * score * score)).sum();
    let better = |one: Fit, other: Fit| if other.bic < one.bic { other } else { one };
    let with = |count: usize| {
        let spaced = |from: f64, to: f64| {
            let mean = |index: usize| from + (to - from) * (index as f64 + 0.5) / count as f64;
            run(Family::Mixture, (0..count).flat_map(|index| [1.0, mean(index), 1.0]).collect())
        };
        let reach = 1.5 * START_SHIFT;
        better(spaced(0.0, reach.copysign(skew)), spaced(-reach, reach))
    };
    let mut best = with(1);
    for count in 2..=settings.components.map_or(MOST_COMPONENTS, usize::from) {
        let normals = &best.non_null.components;
        let centre = normals.iter().map(|normal| normal.weight * normal.mean).sum();
        let kept = normals.iter().flat_map(|normal| [normal.weight.sqrt(), normal.mean, normal.sd]);
        let larger = better(with(count), run(Family::Mixture, kept.chain([0.25, centre, 0.25]).collect()));
        if settings.components.is_none() && larger.bic >= best.bic {
            break;
        }
        best = larger;
    }
    best
}

/// One run of EM. Its parameters are the transitions' coefficients, the logit of the share of
/// non-null loci, and then the density's.
struct Estimation<'a> {
    sample: &'a Sample,
    settings: &'a Settings,
    family: Family,
    /// The index of the share's logit among the parameters.
    share: usize,
    odds: Vec<Odds>,
    posterior: Vec<f32>,
    passes: usize,
}

/// The outcome of one step of EM.
struct Step {
    parameters: Vec<f64>,
    /// The log-likelihood before the step, less a constant.
    log_likelihood: f64,
    /// The largest change in a locus's posterior since the last pass.
    change: f32,
}

impl<'a> Estimation<'a> {
    fn new(sample: &'a Sample, settings: &'a Settings, family: Family) -> Self {
        let longest = sample.chains.iter().map(|chain| chain.len()).max().unwrap_or(0);
        let (odds, posterior) = (vec![Odds::default(); longest], vec![0.0; sample.loci.len()]);
        Self { sample, settings, family, share: DISTANCE + sample.width(), odds, posterior, passes: 0 }
    }

    /// Between independent loci, an unrestricted kernel leaves the share of non-null loci
    /// undetermined. The published result is wherever NHMMfdr stops, so its path is followed.
    fn follows_package(&self) -> bool {
        let kernel = matches!(self.family, Family::Kernel { .. });
        kernel && !self.settings.is_constrained() && self.settings.model == Model::Independent
    }

    fn run(mut self, chains: &[Chain], density: Vec<f64>) -> Fit {
        let mut parameters = vec![0.0; self.share];
        parameters[..2].copy_from_slice(&START.map(transition::logit));
        parameters.push(if self.follows_package() { 0.0 } else { parameters[0] });
        parameters.extend(density);
        let (parameters, converged) = match self.sample.scores.is_empty() {
            true => (parameters, true),
            false if self.follows_package() => self.iterate(parameters),
            false => self.accelerate(parameters),
        };
        self.describe(chains, &parameters, converged)
    }

    /// Plain EM, until the kernel estimate settles.
    fn iterate(&mut self, mut parameters: Vec<f64>) -> (Vec<f64>, bool) {
        let mut converged = false;
        while !converged && self.passes < PUBLISHED_LIMITS.1 {
            let next = self.step(&parameters).parameters;
            let mut roots = next.iter().zip(&parameters).skip(self.share + 1);
            converged = roots.all(|(new, old)| (new * new - old * old).abs() < f64::from(PUBLISHED_LIMITS.0));
            parameters = next;
        }
        (parameters, converged)
    }

    /// SQUAREM, until the posterior probabilities settle.
    fn accelerate(&mut self, mut parameters: Vec<f64>) -> (Vec<f64>, bool) {
        let (tolerance, most_passes) = if self.settings.is_constrained() { LIMITS } else { PUBLISHED_LIMITS };
        let mut longest = 1.0_f64;
        while self.passes < most_passes {
            let first = self.step(&parameters);
            let second = self.step(&first.parameters);
            if second.change < tolerance {
                return (second.parameters, true);
            }
            let (length, mut leap) =
                extrapolate([&parameters, &first.parameters, &second.parameters], longest);
            leap[DISTANCE] = leap[DISTANCE].max(0.0);
            let third = self.step(&leap);
            // Smoothing makes a kernel's EM lose a little likelihood even in a good step.
            let accepted = third.log_likelihood > second.log_likelihood - 1.0;
            parameters = if accepted { third.parameters } else { second.parameters };
            longest = if accepted { longest.max(4.0 * length) } else { (length / 4.0).max(1.0) };
        }
        (parameters, false)
    }

    fn step(&mut self, parameters: &[f64]) -> Step {
        self.passes += 1;
        let (sample, width) = (self.sample, self.sample.width());
        let (coefficients, first) = (&parameters[..self.share], parameters[self.share]);
        let independent = self.settings.model == Model::Independent;
        let mut values = self.family.values(&parameters[self.share + 1..], self.settings.is_constrained());
        if self.follows_package() {
            values.iter_mut().for_each(|value| *value *= PUBLISHED_KERNEL_MASS);
        }
        let ratios: Vec<f64> =
            values.iter().zip(&*NULL).map(|(value, null)| value / null).chain([1.0]).collect();
        let into = |row| match independent {
            true => transition::matrix([first; 2]),
            false => transition::row_matrix(coefficients, row),
        };
        let matrices: Vec<Matrix> = sample.rows.chunks_exact(width).map(into).collect();

        let mut transitions = vec![Matrix::default(); matrices.len()];
        let mut non_null = vec![0.0; POINTS + 1];
        let (mut log_likelihood, mut change) = (0.0, 0.0_f32);
        for chain in &sample.chains {
            let loci = &sample.loci[chain.clone()];
            let offset = transition::row_offset(coefficients, &sample.rows[loci[0].class as usize * width..]);
            let start = transition::matrix([first + offset; 2]);
            let at = |index: usize| {
                let matrix = if index == 0 { &start } else { &matrices[loci[index].class as usize] };
                (*matrix, ratios[usize::from(loci[index].point)])
            };
            let odds = &mut self.odds[..loci.len()];
            log_likelihood += forward_backward::smooth(odds, at);
            let mut before = Odds::default();
            for (index, previous) in self.posterior[chain.clone()].iter_mut().enumerate() {
                let (matrix, ratio) = at(index);
                let pairs = forward_backward::pairs(before, odds[index], &matrix, ratio);
                before = odds[index];
                if index > 0 {
                    let counts = transitions[loci[index].class as usize].as_flattened_mut();
                    counts.iter_mut().zip(pairs.as_flattened()).for_each(|(count, pair)| *count += pair);
                }
                let posterior = pairs[0][1] + pairs[1][1];
                non_null[usize::from(loci[index].point)] += posterior;
                let moved = (std::mem::replace(previous, posterior as f32) - posterior as f32).abs();
                if moved > change {
                    change = moved;
                }
            }
        }

        let mut next = parameters.to_vec();
        next[self.share] = transition::logit(non_null.iter().sum::<f64>() / sample.loci.len() as f64);
        if !independent {
            let rows = sample.rows.chunks_exact(width).zip(matrices.iter().zip(&transitions));
            transition::improve(&mut next[..self.share], rows);
        }
        self.family.update(&mut next[self.share + 1..], &non_null[..POINTS]);
        Step { parameters: next, log_likelihood, change }
    }

    fn transitions(&self, parameters: &[f64]) -> Transitions {
        let (first, distance) = (parameters[self.share], parameters[DISTANCE]);
        let shift = distance * self.sample.mean_log_distance;
        let (enter, stay) = match self.settings.model {
            Model::Independent => (first, first),
            _ => (parameters[0] - shift, parameters[1] + shift),
        };
        let effects = self.sample.effects.iter().zip(&parameters[DISTANCE + 1..]);
        Transitions {
            first,
            enter,
            stay,
            distance,
            largest_decay: self.settings.is_constrained().then(|| ((stay - enter) / 2.0).max(0.0)),
            covariates: effects.map(|(effect, &coefficient)| Effect { coefficient, ..*effect }).collect(),
        }
    }

    fn describe(&self, chains: &[Chain], parameters: &[f64], converged: bool) -> Fit {
        let (sample, density) = (self.sample, &parameters[self.share + 1..]);
        let (bandwidth, components, symmetric) = match self.family {
            Family::Kernel { bandwidth, symmetric } => (Some(bandwidth), Vec::new(), symmetric),
            Family::Mixture => (None, density::components(density), false),
        };
        let free = match self.settings.model {
            Model::Independent => 1,
            _ => 3 + usize::from(sample.uses_distance) + sample.effects.iter().filter(|e| e.sd > 0.0).count(),
        } + (3 * components.len()).saturating_sub(1)
            + 2 * usize::from(self.settings.null == Null::Empirical);
        let range = sample.range(symmetric);
        let from = density::score(range.start);
        let values = &self.family.values(density, self.settings.is_constrained())[range];
        let mut fit = Fit {
            loci: sample.scores.len(),
            log_likelihood: 0.0,
            bic: 0.0,
            iterations: self.passes,
            converged,
            non_null_share: transition::matrix([parameters[self.share]; 2])[0][1],
            transitions: self.transitions(parameters),
            null: sample.null,
            non_null: NonNull {
                bandwidth,
                components,
                from,
                values: values.iter().map(|&v| v as f32).collect(),
            },
        };
        let decoder = Decoder::new(&fit);
        fit.log_likelihood = chains.iter().map(|&chain| decoder.log_likelihood(chain)).sum();
        fit.bic = -2.0 * fit.log_likelihood + free as f64 * libm::log(fit.loci.max(1) as f64);
        fit
    }
}

/// SQUAREM's step length, at most `longest`, and the point that it reaches from three iterates.
fn extrapolate([start, once, twice]: [&[f64]; 3], longest: f64) -> (f64, Vec<f64>) {
    let moves = || (0..start.len()).map(|i| (once[i] - start[i], twice[i] - 2.0 * once[i] + start[i]));
    let (speed, bend) = moves().fold((0.0, 0.0), |(speed, bend), (r, v)| (speed + r * r, bend + v * v));
    let length = f64::sqrt(speed / f64::max(bend, f64::MIN_POSITIVE)).clamp(1.0, longest);
    (length, moves().zip(start).map(|((r, v), x)| x + 2.0 * length * r + length * length * v).collect())
}
