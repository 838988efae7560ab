//! Checks of the samples that need no design, from an even subsample of the store: each one's coverage
//! and distribution, the principal components, sex, and whether the sheet's labels fit the data. Also the
//! samples' cell types and latent factors, which a run can adjust for.

mod cell_types;
mod columns;
mod components;
mod doubts;
mod factors;
mod labels;
mod omitted;
mod sex;

use std::ops::Range;

pub use cell_types::CellTypes;
pub use columns::SheetColumn;
pub use components::PrincipalComponent;
pub use doubts::flags;
pub use factors::{Factors, MOST_FACTORS};
pub use sex::Sexes;

use crate::error::Result;
use crate::numeric::cluster::Tree;
use crate::numeric::linear::quantile;
use crate::store::{Block, Kind, Store};

/// The bins of a sample's distribution.
pub const BINS: usize = 25;

/// What is known of a sample. NaN stands for what cannot be known.
#[derive(Debug, Clone)]
pub struct Profile {
    /// The share of loci with a value.
    pub covered: f64,
    /// The mean reads at those loci.
    pub depth: f64,
    /// Their mean value.
    pub mean: f64,
    /// The share of them in each bin.
    pub histogram: [f64; BINS],
}

/// The checks that all tests of a run share.
#[derive(Debug)]
pub struct Checks {
    /// What the values are.
    pub kind: Kind,
    /// One for each sample.
    pub profiles: Vec<Profile>,
    /// The loci of the subsample.
    pub loci: usize,
    /// The loci of the store.
    pub imported: usize,
    /// The values that the bins span.
    pub range: (f64, f64),
    /// The strongest first.
    pub components: Vec<PrincipalComponent>,
    /// What X and Y say, if the data have them.
    pub sexes: Option<Sexes>,
    /// Each sample's values.
    values: Vec<Vec<f32>>,
}

/// Each sample's values, and its depths if it has any, at some loci.
struct Subsample {
    values: Vec<Vec<f32>>,
    depths: Vec<Vec<f32>>,
}

impl Subsample {
    /// Takes as many loci as the checks need.
    fn for_checks(store: &Store, columns: &[usize], loci: &Range<usize>) -> Result<Self> {
        Self::read(store, columns, loci, ((1 << 18) / columns.len()).clamp(2048, 16_384))
    }

    /// Takes up to the `wanted` number of loci, in short stretches across a range of the store.
    fn read(store: &Store, columns: &[usize], loci: &Range<usize>, wanted: usize) -> Result<Self> {
        let stretches = (32 + loci.len() / columns.len() / 10_000).min(256).min(loci.len());
        let (mut values, mut depths, mut block) =
            (vec![Vec::new(); columns.len()], vec![Vec::new(); columns.len()], Block::default());
        for stretch in 0..stretches {
            let [start, end] =
                [stretch, stretch + 1].map(|index| loci.start + index * loci.len() / stretches);
            let length = (end - start).min(4 * wanted / stretches);
            let stride = length.div_ceil(wanted / stretches);
            store.read_into(start..start + length, columns, &mut block)?;
            for (rows, plane) in [(&mut values, &block.values), (&mut depths, &block.depths)] {
                for (own, read) in rows.iter_mut().zip(plane.chunks(length)) {
                    own.extend(read.iter().step_by(stride));
                }
            }
        }
        Ok(Self { values, depths })
    }

    fn profile(&self, sample: usize, (low, high): (f64, f64)) -> Profile {
        let (row, depths) = (&self.values[sample], &self.depths[sample]);
        let (mut counts, mut sum, scale) = ([0_u32; BINS], 0.0, BINS as f64 / (high - low));
        for value in row.iter().filter(|value| !value.is_nan()).map(|&value| f64::from(value)) {
            counts[(((value - low) * scale) as usize).min(BINS - 1)] += 1;
            sum += value;
        }
        let (count, reads) = (f64::from(counts.iter().sum::<u32>()), depths.iter().copied().map(f64::from));
        let depth = if depths.is_empty() { f64::NAN } else { reads.sum::<f64>() / count };
        let histogram = counts.map(|own| f64::from(own) / count);
        Profile { covered: count / row.len() as f64, depth, mean: sum / count, histogram }
    }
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
        let subsample = Subsample::for_checks(store, columns, &(0..store.loci()))?;
        let (values, loci) = (&subsample.values, subsample.values[0].len());
        let range = if store.kind() == Kind::Signal {
            let some = || {
                values.iter().flatten().step_by(1 + columns.len() * loci / 8192).map(|&value| value.into())
            };
            (quantile_of(some(), 0.002), quantile_of(some(), 0.998))
        } else {
            (0.0, 1.0)
        };
        // A locus that most samples lack is left out, and a missing value is the locus's mean.
        let (sums, counts) = totals(values.iter(), loci);
        let means: Vec<f32> = (sums.iter().zip(&counts))
            .map(|(sum, &count)| if 2.0 * count >= columns.len() as f32 { sum / count } else { f32::NAN })
            .collect();
        let centre = |row: &Vec<f32>| {
            let centred = row.iter().zip(&means).map(|(value, mean)| value - mean);
            centred.map(|own| if own.is_nan() { 0.0 } else { own }).collect()
        };
        Ok(Self {
            kind: store.kind(),
            profiles: (0..columns.len()).map(|sample| subsample.profile(sample, range)).collect(),
            loci,
            imported: store.loci(),
            range,
            components: components::leading(
                &values.iter().map(centre).collect::<Vec<_>>(),
                components::STEPS,
            ),
            sexes: Sexes::infer(store, columns, &subsample)?,
            values: subsample.values,
        })
    }

    /// Each sample's root mean square difference from the mean of the rest of its group; NaN if it has none.
    pub fn distances<'a>(&self, groups: impl IntoIterator<Item = &'a Vec<usize>>) -> Vec<f64> {
        let mut distances = vec![f64::NAN; self.values.len()];
        for group in groups {
            let (sums, counts) = totals(group.iter().map(|&sample| &self.values[sample]), self.loci);
            for &sample in group {
                let cells =
                    self.values[sample].iter().zip(&sums).zip(&counts).filter(|(_, count)| **count > 1.0);
                let gaps = cells.map(|((value, sum), count)| value - (sum - value) / (count - 1.0));
                let (squares, count) = gaps
                    .filter(|gap| !gap.is_nan())
                    .fold((0.0, 0.0), |(squares, count), gap| (squares + gap * gap, count + 1.0));
                distances[sample] = f64::from(squares / count).sqrt();
            }
        }
        distances
    }

    /// Clusters a few hundred samples at most.
    pub fn tree(&self, samples: &[usize]) -> Tree {
        Tree::new(&samples.iter().map(|&sample| &self.values[sample]).collect::<Vec<_>>())
    }
}
