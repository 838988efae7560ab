//! From sorted z-scores to LIS and q-values, in two sweeps over the genome.

use std::path::Path;

use rayon::prelude::*;

use super::scores::Loaded;
use super::{Scores, Settings};
use crate::calibration::step_up::{self, QValues, Ranking};
use crate::disk::parallel::{self, in_order};
use crate::disk::spill::{Spill, SpillWriter};
use crate::error::Result;
use crate::hmm::correlation::Correlation;
use crate::hmm::null_tracks::{self, NullCounts, NullTracks};
use crate::hmm::{self, Chain, ContigLoci, Decoder, Fit, GroupFit, Model, ModelScore, ParameterGroups};
use crate::input::covariates;
use crate::numeric::distribution::two_sided_p;
use crate::progress::Progress;

/// Loci in a unit of work.
const UNIT: usize = 1 << 14;
/// Loci that are decoded on each side of a unit. The chain forgets its start long before.
const MARGIN: usize = 512;
/// The words that the first sweep keeps for a locus: its LIS and its p-value.
const KEPT: usize = 2;

/// The results for consecutive loci, which may span contigs.
#[derive(Debug, Default)]
#[allow(missing_docs)] // The columns of `sites.parquet`.
pub struct RankedLoci<'a> {
    pub chrom: Vec<&'a str>,
    pub pos: Vec<u32>,
    /// Empty unless the loci have probe ids.
    pub probe: Vec<&'a str>,
    pub z: Vec<f32>,
    pub lis: Vec<f32>,
    pub lis_q: Vec<f64>,
    pub bh_q: Vec<f64>,
    pub local_fdr: Vec<f32>,
}

/// The fitted model and the genome-wide ranking.
#[derive(Debug)]
pub struct Ranked {
    pub(super) fits: Vec<GroupFit>,
    pub(super) comparison: Option<Vec<ModelScore>>,
    pub(super) correlation: Option<Correlation>,
    pub(super) tracks: usize,
    pub(super) global_p: Option<f64>,
    groups: ParameterGroups,
    /// Each group's model of independent loci.
    independent: Vec<Decoder>,
    units: Vec<Vec<ContigLoci>>,
    kept: Spill,
    lis_q: QValues,
    bh_q: QValues,
}

/// Cuts the genome into units of [`UNIT`] loci, of which only the last is shorter.
fn units(sizes: &[usize]) -> Vec<Vec<ContigLoci>> {
    let mut units = vec![Vec::new(); sizes.iter().sum::<usize>().div_ceil(UNIT)];
    let mut done = 0;
    for (contig, &size) in sizes.iter().enumerate() {
        let mut start = 0;
        while start < size {
            let length = (size - start).min(UNIT - done % UNIT);
            units[done / UNIT].push(ContigLoci { contig, loci: start..start + length });
            (start, done) = (start + length, done + length);
        }
    }
    units
}

/// What is estimated from the groups' samples.
struct Estimates {
    fits: Vec<Fit>,
    independent: Vec<Decoder>,
    comparison: Option<Vec<ModelScore>>,
    correlation: Option<Correlation>,
}

fn estimate(
    scores: &Scores,
    groups: &ParameterGroups,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Estimates> {
    progress.begin("fitting", groups.groups.len() as u64);
    let load = |piece: &ContigLoci| scores.load(piece.contig, piece.loci.clone(), true);
    let samples: Vec<Vec<Loaded>> =
        parallel::map(&groups.groups, |group| group.sample.iter().map(load).collect())?;
    scores.covariates.verify()?;
    let chains: Vec<Vec<Chain>> =
        samples.iter().map(|sample| sample.iter().map(Loaded::chain).collect()).collect();

    let model = settings.model();
    let plain = hmm::Settings { model: Model::Independent, estimation: Default::default(), ..model.clone() };
    let fit_both = |chains: &Vec<Chain>| {
        let fits = rayon::join(|| hmm::fit(chains, &model), || Decoder::new(&hmm::fit(chains, &plain)));
        progress.advance(1);
        fits
    };
    let (fits, independent): (Vec<Fit>, _) = chains.par_iter().map(fit_both).unzip();
    let comparison =
        settings.compare_models.then(|| hmm::compare(&chains, &covariates::spans(&scores.terms()), &model));
    let correlation = settings.method().is_calibrated.then(|| {
        let with_null =
            chains.iter().zip(&fits).flat_map(|(chains, fit)| chains.iter().map(|&c| (c, fit.null)));
        Correlation::estimate(&with_null.collect::<Vec<_>>())
    });
    Ok(Estimates { fits, independent, comparison, correlation })
}

impl Ranked {
    /// Fits the model, decodes every locus and ranks them. A temporary file goes to `scratch`.
    pub fn new(
        scores: &Scores,
        settings: &Settings,
        scratch: &Path,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let contigs = scores.loci.contigs();
        let sizes: Vec<usize> = contigs.iter().map(|contig| contig.size()).collect();
        let (groups, units) = (hmm::parameter_groups(&sizes), units(&sizes));
        let Estimates { fits, independent, comparison, correlation } =
            estimate(scores, &groups, settings, progress)?;
        let decoders: Vec<Decoder> = fits.iter().map(Decoder::new).collect();
        let tracks = correlation.as_ref().map_or(0, |_| null_tracks::count(scores.loci.count()));

        progress.begin("ranking", units.len() as u64);
        let decode = |&unit: &usize| -> Result<(Vec<u32>, Option<NullCounts>)> {
            let mut null =
                correlation.as_ref().map(|model| NullTracks::new(model, tracks, settings.seed, unit));
            let mut kept = Vec::with_capacity(KEPT * UNIT);
            for ContigLoci { contig, loci } in &units[unit] {
                let (start, group) = (loci.start.saturating_sub(MARGIN), groups.of_contig(*contig));
                let loaded = scores.load(*contig, start..sizes[*contig].min(loci.end + MARGIN), true)?;
                let core = loci.start - start..loci.end - start;
                let exact = decoders[group].lis(loaded.chain());
                let lis: Vec<f32> =
                    exact[core.clone()].iter().map(|&lis| step_up::round(lis as f32)).collect();
                for (lis, &z) in lis.iter().zip(&loaded.z[core.clone()]) {
                    let p = two_sided_p(fits[group].null.standardise(f64::from(z)));
                    kept.extend([lis.to_bits(), step_up::round(p as f32).to_bits()]);
                }
                if let Some(null) = &mut null {
                    null.tally((&decoders[group], fits[group].null), loaded.chain(), core, &lis);
                }
            }
            progress.advance(1);
            Ok((kept, null.map(|null| null.counts)))
        };
        let (mut lis, mut p, mut counts) = (Ranking::default(), Ranking::default(), NullCounts::new(tracks));
        let mut kept = SpillWriter::create(scratch)?;
        in_order(&Vec::from_iter(0..units.len()), decode, |(words, part)| {
            for &[lis_bits, p_bits] in words.as_chunks().0 {
                lis.add(f32::from_bits(lis_bits));
                p.add(f32::from_bits(p_bits));
            }
            part.iter().for_each(|part| counts.merge(part));
            kept.write(&words)
        })?;

        let names = groups.groups.iter().map(|group| group.contig.map(|contig| contigs[contig].name.clone()));
        Ok(Self {
            fits: names.zip(fits).map(|(contig, fit)| GroupFit { contig, fit }).collect(),
            global_p: correlation.as_ref().map(|_| counts.global_p()),
            kept: kept.finish()?,
            lis_q: if correlation.is_some() { counts.q_values(&lis) } else { lis.q_values() },
            bh_q: p.benjamini_hochberg(),
            comparison,
            correlation,
            tracks,
            groups,
            independent,
            units,
        })
    }

    /// Hands every locus's results to `take`, in genome order. `scores` are those that were ranked.
    pub fn for_each<'a>(
        &self,
        scores: &'a Scores,
        take: impl FnMut(RankedLoci<'a>) -> Result<()> + Send,
    ) -> Result<()> {
        in_order(&Vec::from_iter(0..self.units.len()), |&unit| self.rows(scores, unit), take)
    }

    fn rows<'a>(&self, scores: &'a Scores, unit: usize) -> Result<RankedLoci<'a>> {
        let mut rows = RankedLoci::default();
        for ContigLoci { contig, loci } in &self.units[unit] {
            let loaded = scores.load(*contig, loci.clone(), false)?;
            let independent = &self.independent[self.groups.of_contig(*contig)];
            rows.chrom.extend(std::iter::repeat_n(&*scores.loci.contigs()[*contig].name, loci.len()));
            rows.local_fdr.extend(loaded.z.iter().map(|&z| independent.local_fdr(z) as f32));
            rows.pos.extend(loaded.positions);
            rows.probe.extend(loaded.probes.into_iter().flatten());
            rows.z.extend(loaded.z);
        }
        let kept = self.kept.read(KEPT * unit * UNIT..KEPT * (unit * UNIT + rows.pos.len()))?;
        for [lis, p] in kept.as_chunks().0.iter().map(|words: &[u32; KEPT]| words.map(f32::from_bits)) {
            rows.lis.push(lis);
            rows.lis_q.push(self.lis_q.q(lis));
            rows.bh_q.push(self.bh_q.q(p));
        }
        Ok(rows)
    }
}
