//! Each sample's coverage, distribution and likeness to the others, from an even subsample of the store.

use super::colours::Colouring;
use super::components::{self, PrincipalComponent};
use crate::error::Result;
use crate::numeric::linear::quantile;
use crate::store::{Block, Kind, Store};

/// The bins of a sample's distribution.
pub const BINS: usize = 25;
/// A sample is flagged below this share of the median sample's covered loci,
pub const LEAST_COVERED: f64 = 0.5;
/// or below this share of its depth,
pub const LEAST_DEPTH: f64 = 1.0 / 3.0;
/// or this many times as far from its group as is usual there, if that is also 3.5 robust deviations.
pub const MOST_DISTANCE: f64 = 1.5;

/// What is known of a sample. NaN stands for what cannot be known.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// The share of loci with a value.
    pub covered: f64,
    /// The mean reads at those loci.
    pub depth: f64,
    /// Their mean value.
    pub mean: f64,
    /// The share of them in each bin.
    pub histogram: [f64; BINS],
    /// The root mean square difference from the mean of the rest of its group.
    pub distance: f64,
    /// Why it deserves a look.
    pub flags: Vec<&'static str>,
}

/// The checks that all tests of a run share.
#[derive(Debug)]
pub struct Checks {
    samples: Vec<Profile>,
    /// The loci of the subsample.
    pub loci: usize,
    /// The values that the bins span.
    pub range: (f64, f64),
    pub components: Vec<PrincipalComponent>,
    /// Each sample's values.
    values: Vec<Vec<f32>>,
}

/// Each sample's values and its sum of depths, at loci in short stretches across the store.
fn subsample(store: &Store, columns: &[usize]) -> Result<(Vec<Vec<f32>>, Vec<f64>)> {
    let wanted = ((1 << 18) / columns.len()).clamp(2048, 16_384);
    let stretches = (32 + store.loci() / columns.len() / 10_000).min(256).min(store.loci());
    let (mut values, mut depths, mut block) =
        (vec![Vec::new(); columns.len()], vec![0.0; columns.len()], Block::default());
    for stretch in 0..stretches {
        let [start, end] = [stretch, stretch + 1].map(|index| index * store.loci() / stretches);
        let length = (end - start).min(4 * wanted / stretches);
        let stride = length.div_ceil(wanted / stretches);
        store.read_into(start..start + length, columns, &mut block)?;
        for (own, read) in values.iter_mut().zip(block.values.chunks(length)) {
            own.extend(read.iter().step_by(stride));
        }
        for (sum, read) in depths.iter_mut().zip(block.depths.chunks(length)) {
            *sum += f64::from(read.iter().step_by(stride).sum::<f32>());
        }
    }
    Ok((values, depths))
}

/// The sum and the number of the values at each locus.
fn totals<'a>(rows: impl Iterator<Item = &'a Vec<f32>>, loci: usize) -> (Vec<f32>, Vec<f32>) {
    let (mut sums, mut counts) = (vec![0.0; loci], vec![0.0; loci]);
    for row in rows {
        for ((sum, count), &value) in sums.iter_mut().zip(&mut counts).zip(row) {
            (*sum, *count) =
                (*sum + if value.is_nan() { 0.0 } else { value }, *count + f32::from(!value.is_nan()));
        }
    }
    (sums, counts)
}

/// The quantile of the values that are not NaN.
fn quantile_of(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut sorted: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    if sorted.is_empty() { f64::NAN } else { quantile(&sorted, share) }
}

impl Checks {
    /// Checks the samples in these columns of a store.
    pub fn new(store: &Store, columns: &[usize]) -> Result<Self> {
        let (values, depths) = subsample(store, columns)?;
        let loci = values[0].len();
        let range = if store.kind() == Kind::Signal {
            let some = || {
                values.iter().flatten().step_by(1 + columns.len() * loci / 8192).map(|&value| value.into())
            };
            (quantile_of(some(), 0.002), quantile_of(some(), 0.998))
        } else {
            (0.0, 1.0)
        };
        let describe = |(row, depth): (&Vec<f32>, f64)| {
            let (mut counts, mut sum, scale) = ([0_u32; BINS], 0.0, BINS as f64 / (range.1 - range.0));
            for value in row.iter().filter(|value| !value.is_nan()).map(|&value| f64::from(value)) {
                counts[(((value - range.0) * scale) as usize).min(BINS - 1)] += 1;
                sum += value;
            }
            let count = f64::from(counts.iter().sum::<u32>());
            let depth = if store.kind() == Kind::Counts { depth / count } else { f64::NAN };
            let histogram = counts.map(|own| f64::from(own) / count);
            Profile {
                covered: count / loci as f64,
                depth,
                mean: sum / count,
                histogram,
                ..Profile::default()
            }
        };
        let samples = values.iter().zip(depths).map(describe).collect();

        // A locus that most samples lack is left out, and a missing value is the locus's mean.
        let (sums, counts) = totals(values.iter(), loci);
        let means: Vec<f32> = (sums.iter().zip(&counts))
            .map(|(sum, &count)| if 2.0 * count >= columns.len() as f32 { sum / count } else { f32::NAN })
            .collect();
        let centre = |row: &Vec<f32>| {
            row.iter()
                .zip(&means)
                .map(|(value, mean)| value - mean)
                .map(|own| if own.is_nan() { 0.0 } else { own })
                .collect()
        };
        let components = components::leading(&values.iter().map(centre).collect::<Vec<_>>(), 4);
        Ok(Self { samples, loci, range, components, values })
    }

    /// The samples with their distances within these groups, and their flags.
    pub fn by_group(&self, groups: &Colouring) -> Vec<Profile> {
        let mut samples = self.samples.clone();
        let covered = quantile_of(samples.iter().map(|sample| sample.covered), 0.5);
        let depth = quantile_of(samples.iter().map(|sample| sample.depth), 0.5);
        for group in groups.all() {
            let (sums, counts) = totals(group.samples.iter().map(|&sample| &self.values[sample]), self.loci);
            let distance = |&sample: &usize| {
                let cells =
                    self.values[sample].iter().zip(&sums).zip(&counts).filter(|(_, count)| **count > 1.0);
                let gaps = cells.map(|((value, sum), count)| value - (sum - value) / (count - 1.0));
                let (squares, count) = gaps
                    .filter(|gap| !gap.is_nan())
                    .fold((0.0, 0.0), |(squares, count), gap| (squares + gap * gap, count + 1.0));
                f64::from(squares / count).sqrt()
            };
            let distances: Vec<f64> = group.samples.iter().map(distance).collect();
            let usual = quantile_of(distances.iter().copied(), 0.5);
            let spread = 1.4826 * quantile_of(distances.iter().map(|own| (own - usual).abs()), 0.5);
            for (&sample, distance) in group.samples.iter().zip(distances) {
                let sample = &mut samples[sample];
                let is_far = distance > (MOST_DISTANCE * usual).max(usual + 3.5 * spread);
                let flags = [
                    (sample.covered < LEAST_COVERED * covered, "few loci"),
                    (sample.depth < LEAST_DEPTH * depth, "low depth"),
                    (
                        is_far && groups.others.as_ref().is_none_or(|others| others.samples != group.samples),
                        "far from its group",
                    ),
                ];
                sample.flags = flags.into_iter().filter_map(|(holds, flag)| holds.then_some(flag)).collect();
                sample.distance = distance;
            }
        }
        samples
    }
}
