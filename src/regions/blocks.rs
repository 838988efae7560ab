//! Blocks: broad stretches, up to a whole contig, most of whose loci differ.
//!
//! A broad loss needs methylation to lose, and a broad gain needs room. Each contig is therefore scanned
//! under two profiles, which weigh a locus by its level m and by 1 − m. The scan is on the reported scale
//! and standardises nothing, since the least bias would add up over so many loci.

mod bins;
mod level;

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::constants::{
    BLOCK_BREADTH, BLOCK_LOCI, BLOCK_SPARED, BLOCK_SPLIT, LEAST_SCORE, SMALL_BLOCK, WINDOW_PRIOR_DF,
    rise_of_least_score,
};
use super::list::{Judge, NullRegions, RegionList};
use super::planes::{Matrix, Planes};
use super::residuals::Units;
use super::select::{Candidate, Ground, Hit, Selector, Track, cover, null_calls};
use super::windows::{least_share, one_score};
use super::{Region, RegionKind};
use crate::disk::parallel;
use crate::error::Result;
use crate::genome::cut;
use crate::numeric::distribution::digamma;
use bins::{Bins, LOCI, NOISE, PARTS, Profile, WEIGHT};

/// Labellings whose coefficients are in memory at once, for each thread.
const AT_ONCE: usize = 12;

/// The candidate blocks of a genome.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Blocks {
    /// In genome order, with their q-values.
    pub candidates: Vec<Region>,
    /// The global p-value that they give.
    pub p: f64,
    /// Those that are called.
    called: Vec<Shifted>,
}

/// Loci, and the direction in which they differ.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Shifted {
    loci: Range<usize>,
    direction: Vec<f32>,
}

/// A candidate, and the direction in which it differs.
type Directed = (Region, Vec<f32>);

/// A window of bins on one profile.
struct BlockWindow {
    bins: Range<usize>,
    /// The sum of squares with the prior's, its degrees of freedom, and the least that a hit explains.
    total: f32,
    df: f32,
    least: f32,
}

/// The running sums of a row, from zero.
fn running(planes: &Planes, row: usize, sums: &mut Vec<f64>) {
    sums.clear();
    sums.push(0.0);
    sums.extend(planes.row(row)[..planes.loci].iter().scan(0.0, |sum, &value| {
        *sum += f64::from(value);
        Some(*sum)
    }));
}

/// For each window, the sum over these rows of its squared sum.
fn squares<'a>(
    planes: &Planes,
    rows: Range<usize>,
    windows: impl Iterator<Item = &'a Range<usize>> + Clone,
) -> Vec<f64> {
    let (mut squares, mut sums) = (vec![0.0; windows.clone().count()], Vec::new());
    for row in rows {
        running(planes, row, &mut sums);
        squares
            .iter_mut()
            .zip(windows.clone())
            .for_each(|(own, bins)| *own += (sums[bins.end] - sums[bins.start]).powi(2));
    }
    squares
}

/// Windows of every width from the least on, a quarter of their width apart. The windows of one width
/// share a variance prior, which is worth a degree of freedom for each further one that does not overlap.
fn windows(units: &Units, profile: &Profile, least_bins: usize) -> Vec<BlockWindow> {
    let (count, df) = (profile.units.loci, f64::from(units.residual_df()));
    let widths =
        (0..).map(|step| (least_bins << (step / 2)) * (2 + step % 2) / 2).take_while(|&width| width < count);
    let of_width = |width: usize| {
        let starts = (0..count - width).step_by(width.div_ceil(4)).chain([count - width]);
        starts.map(|first| first..first + width).collect::<Vec<_>>()
    };
    let groups: Vec<_> = widths.chain([count]).map(of_width).collect();
    let all = groups.iter().flatten();
    let total = squares(&profile.units, 0..units.count(), all.clone());
    let explained = squares(&units.truth.times(&profile.units), 0..units.tested(), all.clone());
    let noise: Vec<f64> = squares(&profile.sides, NOISE..NOISE + 1, all).into_iter().map(f64::sqrt).collect();
    let (mut windows, least) =
        (Vec::new(), LEAST_SCORE.1 + rise_of_least_score(units.study.genome.loci()) / 2.0);
    for group in groups {
        let own = windows.len()..windows.len() + group.len();
        let ratios =
            own.clone().filter(|&at| noise[at] > 0.0).map(|at| (total[at] - explained[at]) / df / noise[at]);
        let logs: Vec<f64> = ratios.map(|ratio| libm::log(ratio.max(1e-6))).collect();
        let prior_df = (logs.len() as f64 / 4.0 - 1.0).clamp(0.0, WINDOW_PRIOR_DF);
        let typical =
            libm::exp(logs.iter().sum::<f64>() / logs.len().max(1) as f64 - digamma(df / 2.0)) * df / 2.0;
        let df = (df + prior_df) as f32;
        let share = least_share(least, df, units.tested());
        windows.extend(group.into_iter().zip(own).map(|(bins, at)| {
            let total = (total[at] + prior_df * typical * noise[at]) as f32;
            BlockWindow { bins, total, df, least: (total * share).max(1e-30) }
        }));
    }
    windows
}

/// What a stretch of a contig's bins must show to be a block.
struct Breadth<'a> {
    bins: &'a Bins,
    /// For the true labels, the fewest bins in a refused stretch that holds each bin. Relabellings are not
    /// asked for breadth, and have none.
    refused: Vec<usize>,
}

impl Ground for Breadth<'_> {
    const PASSES: usize = 3;
    const SPLIT: Option<f32> = Some(BLOCK_SPLIT);

    /// A stretch that was refused is searched only for blocks that are much smaller.
    fn bounds(&self, hit: &Hit) -> Option<Range<usize>> {
        let places = hit.places();
        let reach =
            self.refused.get(places.start + places.len() / 2).map_or(usize::MAX, |refused| *refused) / 4;
        (places.len() < reach)
            .then(|| places.start.saturating_sub(reach)..(places.end + reach).min(self.bins.count()))
    }

    fn accepts(&mut self, hit: &Hit, places: Range<usize>, direction: &[f32]) -> bool {
        let profile = &self.bins.profiles[hit.track as usize];
        let loci: f32 = profile.sides.row(LOCI)[places.clone()].iter().sum();
        if self.bins.loci(&places).len() < BLOCK_LOCI || loci < (BLOCK_LOCI / 4) as f32 {
            return false;
        }
        let is_broad = self.refused.is_empty() || breadth(profile, &places, direction) >= BLOCK_BREADTH;
        if !is_broad {
            self.refused[places.clone()].iter_mut().for_each(|refused| *refused = places.len().min(*refused));
        }
        is_broad
    }
}

/// The weighted interquartile mean of the differences in the parts of these bins, over their mean. Focal
/// regions raise only the mean.
fn breadth(profile: &Profile, bins: &Range<usize>, direction: &[f32]) -> f32 {
    let track = profile.track(direction.len());
    let weighted = (PARTS * bins.start..PARTS * bins.end).filter(|&part| track.weights[part] > 0.0);
    let mut parts: Vec<(f32, f32)> = weighted
        .map(|part| (track.along(direction, part) / track.weights[part], track.weights[part]))
        .collect();
    parts.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let total: f64 = parts.iter().map(|part| f64::from(part.1)).sum();
    let (mut below, mut middle, mut all) = (0.0_f64, 0.0, 0.0);
    for (difference, weight) in parts.into_iter().map(|part| (f64::from(part.0), f64::from(part.1))) {
        middle += difference * ((below + weight).min(0.75 * total) - below.max(0.25 * total)).max(0.0);
        (below, all) = (below + weight, all + difference * weight);
    }
    (2.0 * middle / all) as f32
}

/// The share of its score that a candidate keeps, by what is left without its strongest `bins`, which a focal
/// region could fill.
fn share_left(profile: &Profile, places: &Range<usize>, tested: usize, bins: usize) -> f32 {
    let (track, mut direction) = (profile.track(tested), Vec::new());
    let sum = track.direction(PARTS * places.start..PARTS * places.end, &mut direction);
    let of_bin = |bin: usize| {
        let parts = (PARTS * bin..PARTS * (bin + 1)).map(|part| track.along(&direction, part));
        (parts.sum::<f32>(), profile.sides.row(NOISE)[bin])
    };
    let mut all: Vec<_> = places.clone().map(of_bin).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let noise = |bins: &[(f32, f32)]| bins.iter().map(|bin| bin.1).sum::<f32>().max(1e-30);
    let rest = &all[bins.min(all.len() / 2)..];
    let kept = rest.iter().map(|bin| bin.0).sum::<f32>().max(0.0) / sum.max(1e-30);
    (kept * kept * noise(&all) / noise(rest) / BLOCK_SPARED.1).min(1.0)
}

/// A contig's candidates, and those of these rounds of relabellings.
fn scan_contig(
    units: &Units,
    contig: usize,
    allowance: f32,
    rounds: Range<usize>,
) -> Result<(Vec<Directed>, NullRegions)> {
    let (bins, tested) = (Bins::read(units, units.study.genome.contig(contig))?, units.tested());
    let windows: Vec<_> =
        bins.profiles.iter().map(|own| windows(units, own, BLOCK_LOCI.div_ceil(bins.size))).collect();
    let candidates = |labellings: &[Vec<Vec<f64>>], is_truth: bool| -> Vec<Vec<Candidate>> {
        let (refused, allowance) =
            if is_truth { (vec![usize::MAX; bins.count()], allowance) } else { (Vec::new(), 0.0) };
        let (matrix, mut selector) = (Matrix::new(labellings.iter().flatten()), Selector::default());
        let roots: Vec<_> = bins.profiles.iter().map(|own| matrix.times(&own.units)).collect();
        let of_labelling = |rows: Range<usize>| {
            let (mut hits, mut tracks) = (Vec::new(), Vec::new());
            for ((profile, roots), windows) in bins.profiles.iter().zip(&roots).zip(&windows) {
                let explained = squares(roots, rows.clone(), windows.iter().map(|own| &own.bins));
                for (window, explained) in
                    windows.iter().zip(explained).filter(|(own, explained)| *explained as f32 > own.least)
                {
                    let score =
                        one_score(explained as f32, window.total - explained as f32, window.df, tested);
                    hits.push(Hit::new(
                        (score.sqrt() + allowance).powi(2),
                        window.bins.clone(),
                        tracks.len(),
                    ));
                }
                tracks.push(Track { roots, rows: rows.clone(), weights: profile.sides.row(WEIGHT) });
            }
            selector.select(&mut hits, &tracks, Breadth { bins: &bins, refused: refused.clone() })
        };
        cut(0..labellings.len() * tested, tested).map(of_labelling).collect()
    };
    let mut observed = candidates(std::slice::from_ref(&units.relabelling.truth), true).concat();
    let (cover, mut nulls) = (cover(&observed, bins.count()), NullRegions::default());
    let is_small = |own: &&mut Candidate| own.places.len() * bins.size < SMALL_BLOCK;
    for Candidate { places, score, track, .. } in observed.iter_mut().filter(is_small) {
        *score *= share_left(&bins.profiles[*track], places, tested, BLOCK_SPARED.0.div_ceil(bins.size));
    }
    for round in rounds {
        let labellings = units.relabelling.draw(round, usize::MAX - contig);
        let found =
            labellings.directions[1..].par_chunks(AT_ONCE).flat_map_iter(|some| candidates(some, false));
        let calls: Vec<_> = found.map(|own| null_calls(own.iter(), &cover)).collect();
        (1..).zip(calls).for_each(|(index, mut calls)| nulls.count(&labellings, index, &mut calls));
    }
    let region = |Candidate { places, score, joins, track }| {
        let mut direction = Vec::new();
        bins.profiles[track]
            .track(tested)
            .direction(PARTS * places.start..PARTS * places.end, &mut direction);
        (Region { kind: RegionKind::Block, score, joins, ..Region::new(bins.loci(&places)) }, direction)
    };
    Ok((observed.into_iter().map(region).collect(), nulls))
}

/// Scans every contig that could hold a block. The scan is of plain means, so only a negative `allowance` acts.
pub(super) fn find(units: &Units, allowance: f32, level: f64) -> Result<Blocks> {
    let genome = &units.study.genome;
    let contigs: Vec<_> =
        (0..genome.names.len()).filter(|&contig| genome.contig(contig).len() >= BLOCK_LOCI).collect();
    let scan = |rounds: Range<usize>| {
        let (mut candidates, mut nulls) = (Vec::new(), NullRegions::default());
        parallel::in_order(
            &contigs,
            |&contig| scan_contig(units, contig, allowance.min(0.0), rounds.clone()),
            |(own, own_nulls)| {
                candidates.extend(own);
                nulls.merge(&own_nulls);
                Ok(())
            },
        )?;
        Ok((candidates, nulls))
    };
    let (relabelling, rounds) = (units.relabelling, units.relabelling.rounds(genome.loci()));
    let (mut found, nulls) = scan(0..rounds.0)?;
    found.sort_by_key(|(block, _)| block.loci.start);
    let candidates = found.iter().map(|(block, _)| block.clone()).collect();
    let judge = Judge { relabelling, level, places: genome.loci() / BLOCK_LOCI, other_p: 1.0 };
    let RegionList { regions: candidates, test, .. } =
        judge.settle(candidates, nulls, rounds, |rounds| Ok(scan(rounds)?.1))?;
    // Joined blocks differ in one direction, and start where their first part does.
    let shifted = |block: &Region| {
        let first = found.partition_point(|(part, _)| part.loci.start < block.loci.start);
        Shifted { loci: block.loci.clone(), direction: found[first].1.clone() }
    };
    let called = candidates.iter().filter(|block| block.q <= level).map(shifted).collect();
    Ok(Blocks { candidates, p: test.p, called })
}
