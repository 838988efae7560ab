//! Non-null densities on a grid of standardised z-scores, and their M steps.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::null::Normal;

/// Grid points per standard deviation of the null.
pub const PER_UNIT: f64 = 32.0;
/// The index of zero. The grid reaches 16 each way, and larger scores are fitted as that.
pub const MIDDLE: usize = 512;
/// Points of the grid.
pub const POINTS: usize = 2 * MIDDLE + 1;
/// The least non-null density, so that a huge score of either sign is never taken for null.
const FLOOR: f64 = 1e-8;
/// P(|Z| ≤ 1) for Z ~ N(1, 1).
const LARGEST_CENTRAL_MASS: f64 = 0.477_25;
/// Keeps a normal from collapsing onto tied scores.
const NARROWEST: f64 = 0.1;

/// The null density at each point.
pub static NULL: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..POINTS).map(|point| Normal::STANDARD.density(score(point))).collect());

/// The score at a point of the grid.
pub fn score(point: usize) -> f64 {
    (point as f64 - MIDDLE as f64) / PER_UNIT
}

/// The place of a score on the grid, in points.
pub fn place(score: f64) -> f64 {
    (score * PER_UNIT + MIDDLE as f64).clamp(0.0, (POINTS - 1) as f64)
}

/// One normal of a mixture.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// Its share of the mixture.
    pub weight: f64,
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
}

/// A fitted non-null density.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NonNull {
    /// The bandwidth, for a kernel estimate.
    pub bandwidth: Option<f64>,
    /// The normals, for a mixture.
    pub components: Vec<Component>,
    /// The score of the first value: the lowest that the fit saw, or 0.
    pub from: f64,
    /// The density at steps of 1/32, up to the highest score that the fit saw.
    pub values: Vec<f32>,
}

/// A family of densities. Its parameters are unconstrained, so that EM's steps can be extrapolated:
/// a kernel's are the square roots of its values, and a mixture has the square root of the weight,
/// the mean and the standard deviation of each normal.
#[derive(Debug, Clone, Copy)]
pub enum Family {
    Kernel { bandwidth: f64, symmetric: bool },
    Mixture,
}

/// The normals that a mixture's parameters describe.
pub fn components(parameters: &[f64]) -> Vec<Component> {
    let normals = parameters.as_chunks::<3>().0;
    let weight = |root: f64| (root * root).max(1e-12);
    let total: f64 = normals.iter().map(|normal| weight(normal[0])).sum();
    let component = |&[root, mean, sd]: &[f64; 3]| Component {
        weight: weight(root) / total,
        mean,
        sd: sd.max(NARROWEST),
    };
    normals.iter().map(component).collect()
}

impl Component {
    fn density(&self, point: usize) -> f64 {
        self.weight * Normal { mean: self.mean, sd: self.sd }.density(score(point))
    }
}

impl Family {
    /// The density at each point.
    pub fn values(self, parameters: &[f64], is_constrained: bool) -> Vec<f64> {
        let mut values: Vec<f64> = match self {
            Self::Kernel { .. } => {
                let mass = parameters.iter().map(|root| root * root).sum::<f64>().max(f64::MIN_POSITIVE);
                parameters.iter().map(|root| root * root / mass * PER_UNIT).collect()
            }
            Self::Mixture => {
                let normals = components(parameters);
                (0..POINTS).map(|point| normals.iter().map(|normal| normal.density(point)).sum()).collect()
            }
        };
        values.iter_mut().for_each(|value| *value += FLOOR);
        if is_constrained {
            limit_centre(&mut values);
            raise_outwards(&mut values, (MIDDLE..POINTS).collect());
            raise_outwards(&mut values, (0..MIDDLE).rev().collect());
            if matches!(self, Self::Kernel { symmetric: true, .. }) {
                (0..MIDDLE).for_each(|point| values[point] = values[POINTS - 1 - point]);
            }
        }
        values
    }

    /// Updates the parameters from the expected count of non-null loci at each point.
    pub fn update(self, parameters: &mut [f64], counts: &[f64]) {
        let total: f64 = counts.iter().sum();
        if total <= 0.0 {
            return;
        }
        let occupied = || counts.iter().enumerate().filter(|(_, count)| **count > 0.0);
        match self {
            Self::Kernel { bandwidth, symmetric } => {
                let reach = ((6.0 * bandwidth * PER_UNIT) as usize).min(POINTS);
                let normal = Normal { mean: reach as f64 / PER_UNIT, sd: bandwidth };
                let kernel: Vec<f64> = (0..=2 * reach).map(|i| normal.density(i as f64 / PER_UNIT)).collect();
                let mut sums = vec![0.0; POINTS + 2 * reach];
                for (point, count) in occupied() {
                    sums[point..].iter_mut().zip(&kernel).for_each(|(sum, height)| *sum += count * height);
                }
                for (point, root) in parameters.iter_mut().enumerate() {
                    let mirror = if symmetric { POINTS - 1 - point } else { point };
                    *root = ((sums[reach + point] + sums[reach + mirror]) / (2.0 * total)).sqrt();
                }
            }
            Self::Mixture => {
                let normals = components(parameters);
                let mut moments = vec![[0.0; 3]; normals.len()];
                for (point, count) in occupied() {
                    // The tiny term shares out a score that is far from every normal.
                    let heights = || normals.iter().map(|normal| normal.density(point) + 1e-200);
                    let scale = count / heights().sum::<f64>();
                    for (sums, height) in moments.iter_mut().zip(heights()) {
                        let (share, u) = (height * scale, score(point));
                        *sums = [sums[0] + share, sums[1] + share * u, sums[2] + share * u * u];
                    }
                }
                let updates = parameters.as_chunks_mut::<3>().0.iter_mut().zip(moments);
                for (normal, [count, sum, squares]) in updates.filter(|(_, sums)| sums[0] > 1e-100) {
                    let mean = sum / count;
                    let variance = (squares / count - mean * mean).max(NARROWEST * NARROWEST);
                    *normal = [(count / total).sqrt(), mean, variance.sqrt()];
                }
            }
        }
    }
}

/// Leaves no more mass within ±1 than a shift of one standard deviation does. A non-null density
/// that may equal the null leaves the share of non-null loci undetermined.
fn limit_centre(values: &mut [f64]) {
    let central = |point: usize| score(point).abs() <= 1.0;
    let mass = |inside| (0..POINTS).filter(|&point| central(point) == inside).map(|p| values[p]).sum::<f64>();
    let (inner, outer) = (mass(true), mass(false));
    let excess = inner - LARGEST_CENTRAL_MASS * (inner + outer);
    if excess > 0.0 {
        let factors = [1.0 + excess / outer, 1.0 - excess / inner];
        (0..POINTS).for_each(|point| values[point] *= factors[usize::from(central(point))]);
    }
}

/// Makes the ratio to the null density non-decreasing along `points` by pooling adjacent violators,
/// which keeps the mass. Otherwise scores near zero can come to count as evidence.
fn raise_outwards(values: &mut [f64], points: Vec<usize>) {
    let null = &NULL[..];
    let mut pools: Vec<(f64, f64, usize)> = Vec::with_capacity(points.len());
    for &point in &points {
        let mut pool = (values[point], null[point], 1);
        while let Some(last) = pools.pop_if(|last| last.0 * pool.1 > pool.0 * last.1) {
            pool = (pool.0 + last.0, pool.1 + last.1, pool.2 + last.2);
        }
        pools.push(pool);
    }
    let ratios = pools.into_iter().flat_map(|(mass, null, count)| std::iter::repeat_n(mass / null, count));
    points.into_iter().zip(ratios).for_each(|(point, ratio)| values[point] = ratio * null[point]);
}

impl NonNull {
    /// The density at a standardised score, or zero beyond the fitted range.
    pub fn density(&self, score: f64) -> f64 {
        let point = ((score - self.from) * PER_UNIT).round();
        self.values.get(point as usize).filter(|_| point >= 0.0).map_or(0.0, |&value| value.into())
    }

    /// The logarithm of the ratio to the null density at each point. Beyond the fitted range the
    /// density keeps its last value, and beyond ±4 the ratio never falls outwards.
    pub(super) fn log_ratios(&self) -> Vec<f64> {
        let first = place(self.from) as usize;
        let log_ratio = |point: usize| {
            let value = self.values.get(point.saturating_sub(first)).or(self.values.last());
            libm::log(value.map_or(FLOOR, |&value| f64::from(value).max(1e-30)) / NULL[point])
        };
        let mut ratios: Vec<f64> = (0..POINTS).map(log_ratio).collect();
        for step in 4 * PER_UNIT as usize..MIDDLE {
            ratios[MIDDLE + step + 1] = ratios[MIDDLE + step + 1].max(ratios[MIDDLE + step]);
            ratios[MIDDLE - step - 1] = ratios[MIDDLE - step - 1].max(ratios[MIDDLE - step]);
        }
        ratios
    }
}
