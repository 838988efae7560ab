//! The table of z-scores, sorted, with its covariates.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::statistic::Statistic;
use crate::error::{Error, Result};
use crate::genome::contig::{CONTIG_COLUMNS, POSITION_COLUMNS};
use crate::genome::manifest::{Manifest, PROBE_COLUMNS};
use crate::hmm::Chain;
use crate::input::covariates::{Covariate, Covariates, References, TableCovariates};
use crate::input::loci::{Loci, Sorter};
use crate::progress::Progress;
use crate::text::list;
use crate::text::row::Row;
use crate::text::table::Table;

/// Rows that are left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DroppedRows {
    /// Those whose statistic is missing.
    pub no_statistic: usize,
    /// Those with no contig or position, or with a probe that the manifest does not place.
    pub no_place: usize,
}

/// Z-scores in genome order.
#[derive(Debug)]
pub struct Scores {
    /// A locus's values are its z-score, its covariates, and its probe's index if there are probes.
    pub(super) loci: Loci,
    pub(super) dropped: DroppedRows,
    pub(super) statistic: String,
    pub(super) probes: Option<Vec<Box<str>>>,
    pub(super) covariates: Covariates,
    columns: TableCovariates,
}

/// Consecutive loci of a contig.
#[derive(Debug)]
pub(super) struct Loaded<'a> {
    pub positions: Vec<u32>,
    pub z: Vec<f32>,
    pub probes: Option<Vec<&'a str>>,
    covariates: Vec<Vec<f32>>,
}

impl Loaded<'_> {
    pub fn chain(&self) -> Chain<'_> {
        Chain { positions: &self.positions, z: &self.z, covariates: &self.covariates }
    }
}

/// The way from a row to its contig and position.
enum Placement {
    Columns(usize, usize),
    Probes(usize, Manifest),
}

impl Placement {
    /// Also gives the column of probe ids, which are kept only with a manifest.
    fn find(table: &Table, path: &Path, settings: &Settings) -> Result<(Self, Option<usize>)> {
        let (header, names) = (table.header(), &settings.columns);
        let find = |name: &Option<String>, usual: &[&str]| match name {
            Some(name) => table.require(&[name]).map(Some),
            None => Ok(header.column(usual)),
        };
        let place =
            find(&names.chrom_column, &CONTIG_COLUMNS)?.zip(find(&names.pos_column, &POSITION_COLUMNS)?);
        // R and pandas leave the row names' column unnamed.
        let probe = header.column(&PROBE_COLUMNS).or(header.column(&[""]).filter(|&column| column == 0));
        match (place, settings.manifest.as_deref().zip(probe)) {
            (Some((contig, position)), probes) => Ok((Self::Columns(contig, position), probes.and(probe))),
            (None, Some((manifest, id))) => {
                Ok((Self::Probes(id, Manifest::read_build(manifest, settings.build.as_deref())?), probe))
            }
            (None, None) => Err(Error::at_line(
                path,
                header.line,
                format!(
                    "the columns chrom and pos are not both among {}; name them with --chrom-column and \
                     --pos-column, or give probe ids and --manifest",
                    list(&header.names)
                ),
            )),
        }
    }

    fn place<'a>(&'a self, row: &Row<'a>) -> Result<Option<(&'a [u8], u32)>> {
        Ok(match *self {
            Self::Columns(contig, position) => match row.integer(position) {
                _ if row.is_missing(contig) => None,
                Err(_) if row.is_missing(position) => None,
                // Illumina's mark of an unplaced probe.
                Ok(0) => None,
                position => Some((row.bytes(contig), position?)),
            },
            Self::Probes(id, ref manifest) => {
                let place = manifest.get(&row.text(id)).and_then(|probe| probe.place);
                place.map(|(contig, position)| (manifest.contigs()[contig as usize].as_bytes(), position))
            }
        })
    }
}

impl Scores {
    /// Reads a table and the covariates' files. Temporary files go to the disk of `scratch`.
    pub fn read(path: &Path, settings: &Settings, scratch: &Path, progress: &dyn Progress) -> Result<Self> {
        let mut table = Table::open(path)?;
        let (placement, probe) = Placement::find(&table, path, settings)?;
        if let Placement::Probes(_, manifest) = &placement {
            manifest
                .build()
                .inspect(|build| progress.note(&format!("The manifest places the probes on {build}")));
        }
        let statistic = Statistic::find(&table, path, &settings.columns)?;
        let mut others = settings.covariates.clone();
        let mut columns = match others.covariate_table {
            Some(_) => TableCovariates::default(),
            None => TableCovariates::take(&table, &mut others.covariates)?,
        };
        let references =
            References { manifest: settings.manifest.as_deref(), fasta: settings.fasta.as_deref() };
        let covariates = Covariates::open(&others, references, scratch)?;

        let mut sorter = Sorter::new(path, 1 + columns.width() + usize::from(probe.is_some()), scratch)?;
        let (mut dropped, mut probes, mut values) = (DroppedRows::default(), Vec::new(), Vec::new());
        while let Some(row) = table.next_row()? {
            let z = statistic.z(&row)?;
            match placement.place(&row)? {
                _ if z.is_nan() => dropped.no_statistic += 1,
                None => dropped.no_place += 1,
                Some((contig, position)) => {
                    values.clear();
                    values.push(z);
                    columns.encode(&row, &mut values)?;
                    if let Some(column) = probe {
                        values.push(f32::from_bits(probes.len() as u32));
                        probes.push(row.text(column).into());
                    }
                    sorter.push(contig, position, row.line(), &values)?;
                }
            }
        }
        let remedy = "keep one row for each position, or give probe ids and --manifest for replicate probes";
        let loci = sorter.finish(probe.is_none().then_some(remedy))?;
        if loci.count() <= dropped.no_place {
            let (kept, DroppedRows { no_statistic, no_place }) = (loci.count(), dropped);
            let problem = format!(
                "only {kept} rows can be used: {no_statistic} have no statistic and {no_place} no position; \
                 check the columns, and any manifest"
            );
            return Err(Error::input(path, problem));
        }
        let statistic = statistic.describe(&table.header().names);
        Ok(Self { loci, dropped, statistic, probes: probe.map(|_| probes), covariates, columns })
    }

    /// The covariates, in the order of their columns.
    pub fn terms(&self) -> Vec<Covariate> {
        [&self.columns.terms(), self.covariates.terms()].concat()
    }

    /// Reads some loci of a contig, with their covariates if `annotated`.
    pub(super) fn load(&self, contig: usize, loci: Range<usize>, annotated: bool) -> Result<Loaded<'_>> {
        let mut stretch = self.loci.read(contig, loci)?;
        let probes: Option<Vec<&str>> = self.probes.as_ref().map(|ids| {
            let indices = stretch.columns.pop().unwrap_or_default();
            indices.into_iter().map(|index| &*ids[index.to_bits() as usize]).collect()
        });
        let z = stretch.columns.remove(0);
        let mut covariates = Vec::new();
        if annotated {
            let name = &self.loci.contigs()[contig].name;
            covariates = self.columns.expand(stretch.columns);
            covariates.extend(self.covariates.columns(name, &stretch.positions, probes.as_deref())?);
        }
        Ok(Loaded { positions: stretch.positions, z, probes, covariates })
    }
}
