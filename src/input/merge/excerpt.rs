//! A few thousand loci of every sample, from before any filter, and the samples that they show cannot be
//! right: those of another genome build or with other contig names, and copies.

use std::collections::HashSet;

use super::join::Joined;
use crate::error::{Result, refuse};
use crate::input::sort::contig_of;
use crate::progress::Warning;
use crate::store::Kind;
use crate::text::{list, quote};

/// The kind of warning that stops a run of both its samples.
pub const COPIES: &str = "copies";
/// The kind for a milder case.
pub const SHARED_READS: &str = "shared_reads";

/// Consecutive loci that are taken together.
const STRETCH: usize = 16;
/// Fewer loci than this say nothing of a sample or a pair.
const ENOUGH: usize = 50;
/// Each sample is compared with so many of the next in order of their means, which copies share.
const NEIGHBOURS: usize = 64;

/// The upper quartile of two samples' distances, in sampling errors, is at least 1.15 if their reads are
/// independent. One that has kept 80% of the other's reads is at 0.4, and with half of them at 0.7.
const COPY_DISTANCE: f32 = 0.4;
const NEAR_DISTANCE: f32 = 0.75;
const INDEPENDENT_DISTANCE: f32 = 1.15;
/// What stands for the sampling error of a beta: technical replicates of an array differ by about this.
const BETA_ERROR: f32 = 0.03;

/// A level and its reads, which are 1 without depths and 0 without data.
type Measurement = (f32, f32);

#[derive(Default)]
pub struct Excerpt {
    /// Each locus's contig.
    contigs: Vec<usize>,
    /// A column for each sample.
    columns: Vec<Vec<Measurement>>,
}

impl Excerpt {
    /// One partition's share, if it has one.
    pub fn take(
        joined: &impl Joined,
        kind: Kind,
        samples: usize,
        [partition, partitions]: [usize; 2],
    ) -> Self {
        let (loci, in_all) = (joined.keys().len(), ((1 << 17) / samples).clamp(1024, 8192) / STRETCH);
        let stretches = (in_all * (partition + 1) / partitions - in_all * partition / partitions)
            .min(loci.div_ceil(STRETCH));
        let (mut excerpt, mut cells) = (Self::default(), Vec::new());
        for start in (0..stretches).map(|stretch| stretch * loci.div_ceil(STRETCH) / stretches * STRETCH) {
            let chosen = Vec::from_iter(start as u32..loci.min(start + STRETCH) as u32);
            joined.fill(&chosen, &mut cells);
            excerpt.contigs.extend(chosen.iter().map(|&locus| contig_of(joined.keys()[locus as usize])));
            excerpt.columns.resize_with(samples, || Vec::with_capacity(stretches * STRETCH));
            for (column, cells) in excerpt.columns.iter_mut().zip(cells.chunks(cells.len() / samples)) {
                let (firsts, totals) = cells.split_at(chosen.len());
                column.extend(firsts.iter().enumerate().map(|(locus, &first)| match kind {
                    Kind::Counts => (first as f32 / totals[locus] as f32, totals[locus] as f32),
                    _ => (f32::from_bits(first), f32::from(!f32::from_bits(first).is_nan())),
                }));
            }
        }
        excerpt
    }

    pub fn append(&mut self, other: Self) {
        self.contigs.extend(other.contigs);
        self.columns.resize_with(self.columns.len().max(other.columns.len()), Vec::new);
        self.columns.iter_mut().zip(other.columns).for_each(|(column, more)| column.extend(more));
    }

    fn covered(&self, sample: usize) -> impl Iterator<Item = usize> {
        self.columns[sample].iter().enumerate().filter(|(_, own)| own.1 > 0.0).map(|(locus, _)| locus)
    }

    /// Refuses samples that lie on other loci than the rest, and warns of milder cases and of copies.
    pub fn check(&self, kind: Kind, samples: &[String], contigs: &[String]) -> Result<Vec<Warning>> {
        let sizes = Vec::from_iter((0..self.columns.len()).map(|sample| self.covered(sample).count()));
        let mut warnings = Vec::from_iter(self.check_overlap(&sizes, samples, contigs)?);
        let mut sorted = sizes.clone();
        sorted.sort_unstable();
        let median =
            sorted.get(sorted.len() / 2).copied().filter(|&median| median >= 2 * ENOUGH).unwrap_or(0);
        let sparse = Vec::from_iter(
            samples.iter().zip(&sizes).filter(|(_, size)| 3 * **size < median).map(|own| own.0),
        );
        if !sparse.is_empty() {
            let text = format!(
                "Under a third as many loci as usual have data in {}. Check the depth and the coverage filters",
                list(&sparse)
            );
            warnings.push(Warning::new("few_loci", text).about(sparse));
        }
        warnings.extend(self.copies(kind, samples));
        Ok(warnings)
    }

    /// Whatever its depth, a sample finds as large a share of its loci in the fullest one as the others do.
    fn check_overlap(
        &self,
        sizes: &[usize],
        samples: &[String],
        contigs: &[String],
    ) -> Result<Option<Warning>> {
        let share = |sample: usize, fullest: usize| {
            self.covered(sample).filter(|&locus| self.columns[fullest][locus].1 > 0.0).count() as f64
                / sizes[sample] as f64
        };
        // The fullest of some samples, and the greatest share that another of them has in it.
        let anchor = |among: &[usize]| {
            let fullest = *among.iter().rev().max_by_key(|&&sample| sizes[sample])?;
            let others = among.iter().filter(|&&sample| sample != fullest);
            Some((fullest, others.map(|&sample| share(sample, fullest)).fold(0.0, f64::max)))
        };
        let judged = Vec::from_iter((0..sizes.len()).filter(|&sample| sizes[sample] >= ENOUGH));
        let Some((fullest, best)) = anchor(&judged) else { return Ok(None) };
        let below = |limit: f64| -> (Vec<usize>, Vec<usize>) {
            judged.iter().partition(|&&own| share(own, fullest) < limit)
        };
        let usual = anchor(&below(0.25).0).map_or(best, |(_, among_outsiders)| best.max(among_outsiders));
        for (limit, is_fatal) in [(0.1 * usual, true), (0.3 * usual, false)] {
            // Where all samples are sparse, few shared loci are no surprise.
            let (outside, inside) = below(if usual >= 0.25 { limit } else { 0.0 });
            let (odd, rest) =
                if outside.len() <= inside.len() { (outside, inside) } else { (inside, outside) };
            let Some(&example) = odd.first() else { continue };
            let [names, others] =
                [&odd, &rest].map(|own| Vec::from_iter(own.iter().map(|&sample| &samples[sample])));
            let known: HashSet<_> = self.covered(rest[0]).map(|locus| self.contigs[locus]).collect();
            let unknown = Vec::from_iter(
                self.covered(example).map(|locus| self.contigs[locus]).filter(|own| !known.contains(own)),
            );
            let cause = match (unknown.first(), known.iter().min()) {
                (Some(&own), Some(&other)) if 2 * unknown.len() > sizes[example] => format!(
                    "they have other contig names, such as {} beside {}. Rename the contigs",
                    quote(&contigs[own]),
                    quote(&contigs[other])
                ),
                _ => "they may be of another genome build. Align them to the same one".into(),
            };
            let amount = if is_fatal { "hardly any" } else { "few" };
            let text = format!(
                "{amount} loci of {} are also in {}: {cause}, or remove them from the sheet",
                list(&names),
                list(&others)
            );
            if is_fatal {
                refuse!("{text}");
            }
            return Ok(Some(Warning::new("few_shared_loci", format!("Only {text}")).about(names)));
        }
        Ok(None)
    }

    /// The squared distances of two samples, at the loci where either is neither unmethylated nor methylated.
    fn distances(&self, kind: Kind, [first, second]: [usize; 2]) -> impl Iterator<Item = f32> {
        let distance = move |(&(a, reads_a), &(b, reads_b)): (&Measurement, &Measurement)| {
            let is_telling = |level: f32| kind == Kind::Signal || (0.05..0.95).contains(&level);
            let variance = || match kind {
                Kind::Counts => {
                    let level = (a * reads_a + b * reads_b) / (reads_a + reads_b);
                    level * (1.0 - level) * (1.0 / reads_a + 1.0 / reads_b)
                }
                _ => BETA_ERROR * BETA_ERROR,
            };
            (reads_a * reads_b > 0.0 && (is_telling(a) || is_telling(b)))
                .then(|| (a - b) * (a - b) / variance())
        };
        self.columns[first].iter().zip(&self.columns[second]).filter_map(distance)
    }

    /// The upper quartile of the distances. None if they are few, or soon show it to be above `limit`.
    fn distance(&self, kind: Kind, pair: [usize; 2], limit: f32) -> Option<f32> {
        let (mut all, mut excess) = (Vec::new(), 0);
        for squared in self.distances(kind, pair) {
            all.push(squared);
            excess = (excess + if squared > limit * limit { 2 } else { -1 }).max(-48);
            if excess > 48 {
                return None;
            }
        }
        let place = 3 * all.len() / 4;
        (all.len() >= ENOUGH).then(|| all.select_nth_unstable_by(place, f32::total_cmp).1.sqrt())
    }

    /// Pairs that are closer than independent measurements can be, and much closer than other pairs are.
    fn copies(&self, kind: Kind, samples: &[String]) -> Vec<Warning> {
        let mean = |sample: usize| {
            let levels = self.covered(sample).map(|locus| f64::from(self.columns[sample][locus].0));
            let (sum, count) = levels.fold((0.0, 0.0), |(sum, count), level| (sum + level, count + 1.0));
            (sum / count, sample)
        };
        let mut order = Vec::from_iter((0..self.columns.len()).map(mean));
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        // The farther of a few pairs, so that many copies cannot make closeness usual.
        let usual = std::cell::LazyCell::new(|| {
            let pairs =
                (0..order.len().min(8)).flat_map(|second| (0..second).map(move |first| [first, second]));
            let mut distances =
                Vec::from_iter(pairs.filter_map(|pair| self.distance(kind, pair, f32::INFINITY)));
            distances.sort_by(f32::total_cmp);
            distances.get(3 * distances.len() / 4).map_or(0.0, |usual| usual / INDEPENDENT_DISTANCE)
        });
        // Levels of arrays, unlike reads, have no known error. Those of a signal have no scale.
        let limit = match kind {
            Kind::Counts => NEAR_DISTANCE,
            Kind::Proportions => COPY_DISTANCE,
            Kind::Signal => 0.1 * *usual,
        };
        let mut warnings = Vec::new();
        for (rank, &(_, first)) in order.iter().enumerate() {
            let others = order[rank + 1..]
                .iter()
                .take(NEIGHBOURS)
                .map(|&(_, second)| [first.min(second), first.max(second)]);
            let judge = |pair: [usize; 2]| {
                let distance = self.distance(kind, pair, limit).filter(|&distance| distance <= limit)?;
                let names = pair.map(|sample| &samples[sample]);
                let both = format!("{} and {}", quote(names[0]), quote(names[1]));
                let warning = if distance <= COPY_DISTANCE * usual.min(1.0) || kind == Kind::Signal {
                    Warning::new(
                        COPIES,
                        format!("{both} have the same data, or nearly, so they are no replicates"),
                    )
                } else if kind == Kind::Counts && distance <= NEAR_DISTANCE * usual.min(1.0) {
                    let text = format!(
                        "{both} agree better than independent reads can. Check that they share no lane"
                    );
                    Warning::new(SHARED_READS, text)
                } else {
                    return None;
                };
                Some(warning.about(names))
            };
            warnings.extend(others.filter_map(judge));
        }
        warnings.sort_by(|a, b| a.samples.cmp(&b.samples));
        warnings
    }
}
