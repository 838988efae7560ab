//! The hidden Markov model over a study's loci: fitted on a subsample, and decoded section by section.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::genome::{FLANK, Piece, SECTION, cut};
use crate::hmm::{self, Chain, Decoder, GroupFit, ParameterGroups};
use crate::input::covariates::Covariates;
use crate::model::study::Study;
use crate::numeric::simd::{LANES, Lanes};

/// The positions and z-scores of a range of loci, with NaN where a locus has no variation.
pub type Scores<'a> = &'a (dyn Fn(Range<usize>) -> Result<(Vec<u32>, Vec<f32>)> + Sync);

/// The parameters of each group of contigs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HmmFits(pub Vec<GroupFit>);

/// A study's chains with their covariates and parameters.
#[derive(Debug)]
pub struct Chains<'a> {
    study: &'a Study<'a>,
    covariates: &'a Covariates,
    groups: ParameterGroups,
    decoders: Vec<Decoder>,
}

/// The chains of a stretch of loci.
pub(crate) struct Links<'a> {
    positions: &'a [u32],
    chains: Vec<Link<'a>>,
}

/// A chain's loci within the stretch, its parameters and its covariates.
type Link<'a> = (Range<usize>, &'a Decoder, Vec<Vec<f32>>);

impl<'a> Chains<'a> {
    /// Chains that have no parameters yet.
    pub fn new(study: &'a Study<'a>, covariates: &'a Covariates) -> Self {
        let sizes: Vec<usize> =
            (0..study.genome.names.len()).map(|contig| study.genome.contig(contig).len()).collect();
        Self { study, covariates, groups: hmm::parameter_groups(&sizes), decoders: Vec::new() }
    }

    /// Sets the parameters.
    pub fn with(self, fits: &HmmFits) -> Self {
        Self { decoders: fits.0.iter().map(|fitted| Decoder::new(&fitted.fit)).collect(), ..self }
    }

    /// The covariates of each contig's part of the loci from `start` on.
    fn covariates(&self, start: usize, positions: &[u32]) -> Result<Vec<(Piece, Vec<Vec<f32>>)>> {
        let loci = start..start + positions.len();
        let probes =
            if self.covariates.terms().is_empty() { None } else { self.study.probes(loci.clone())? };
        let of_piece = |piece: Piece| {
            let probes: Option<Vec<&str>> =
                probes.as_ref().map(|probes| probes[piece.from(start)].iter().map(String::as_str).collect());
            let columns = self.covariates.columns(
                &self.study.genome.names[piece.contig],
                &positions[piece.from(start)],
                probes.as_deref(),
            )?;
            Ok((piece, columns))
        };
        self.study.genome.pieces(loci).map(of_piece).collect()
    }

    /// Estimates each group's parameters from its subsample.
    pub fn fit(&self, settings: &hmm::Settings, scores: Scores) -> Result<HmmFits> {
        let genome = &self.study.genome;
        let fit_group = |group: &hmm::ParameterGroup| {
            // Neighbouring short contigs are read together.
            let mut stretches: Vec<Range<usize>> = Vec::new();
            // Scores cost more the more samples there are, so a large study thins a long contig's runs.
            let thinning = if group.contig.is_some() && group.sample.len() >= 32 {
                (self.study.samples() / 40).clamp(1, 3)
            } else {
                1
            };
            for piece in group.sample.iter().step_by(thinning) {
                let start = genome.contig(piece.contig).start;
                match stretches
                    .last_mut()
                    .filter(|last| last.end == start + piece.loci.start && last.len() < SECTION)
                {
                    Some(last) => last.end = start + piece.loci.end,
                    None => stretches.push(start + piece.loci.start..start + piece.loci.end),
                }
            }
            let read = |loci: &Range<usize>| {
                let parts: Vec<_> = cut(loci.clone(), SECTION)
                    .collect::<Vec<_>>()
                    .into_par_iter()
                    .map(scores)
                    .collect::<Result<_>>()?;
                let (positions, z): (Vec<Vec<u32>>, Vec<Vec<f32>>) = parts.into_iter().unzip();
                let positions = positions.concat();
                Ok((self.covariates(loci.start, &positions)?, loci.start, positions, z.concat()))
            };
            let data = stretches.par_iter().map(read).collect::<Result<Vec<_>>>()?;
            let chains = data.iter().flat_map(|(pieces, start, positions, z)| {
                pieces.iter().map(|(piece, covariates)| Chain {
                    positions: &positions[piece.from(*start)],
                    z: &z[piece.from(*start)],
                    covariates,
                })
            });
            Ok(GroupFit {
                contig: group.contig.map(|contig| genome.names[contig].clone()),
                fit: hmm::fit(&chains.collect::<Vec<_>>(), settings),
            })
        };
        let fits = self.groups.groups.par_iter().map(fit_group).collect::<Result<_>>()?;
        self.covariates.verify()?;
        Ok(HmmFits(fits))
    }

    pub(crate) fn links<'b>(&'b self, start: usize, positions: &'b [u32]) -> Result<Links<'b>> {
        let link = |(piece, columns): (Piece, _)| {
            (piece.from(start), &self.decoders[self.groups.of_contig(piece.contig)], columns)
        };
        Ok(Links { positions, chains: self.covariates(start, positions)?.into_iter().map(link).collect() })
    }

    /// The LIS of whole sections, from one track of scores.
    pub fn lis(&self, loci: Range<usize>, scores: Scores) -> Result<Vec<f32>> {
        let (mut all, mut lis, mut scratch) = (Vec::new(), Vec::new(), hmm::Scratch::default());
        for section in cut(loci, SECTION) {
            let held = self.study.genome.around(&section, FLANK);
            let (positions, z) = scores(held.clone())?;
            let z: Vec<Lanes> = z.iter().map(|&z| [if z.is_nan() { 0.0 } else { z }; LANES]).collect();
            self.links(held.start, &positions)?.decode(&z, &mut lis, &mut scratch);
            all.extend(lis[section.start - held.start..][..section.len()].iter().map(|tracks| tracks[0]));
        }
        Ok(all)
    }
}

impl Links<'_> {
    /// Decodes tracks that lie along the lanes, with the same number of vectors at each locus.
    pub fn decode(&self, z: &[Lanes], lis: &mut Vec<Lanes>, scratch: &mut hmm::Scratch) {
        let vectors = z.len() / self.positions.len();
        lis.resize(z.len(), [0.0; LANES]);
        for (loci, decoder, covariates) in &self.chains {
            let own = loci.start * vectors..loci.end * vectors;
            decoder.lis_tracks(
                &self.positions[loci.clone()],
                covariates,
                &z[own.clone()],
                &mut lis[own],
                scratch,
            );
        }
    }
}
