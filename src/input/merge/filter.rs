//! Which loci to keep.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::join::Joined;
use crate::disk::files;
use crate::error::Result;
use crate::genome::bed::{self, Cover};
use crate::genome::manifest::{probe_kind, stem};
use crate::input::part::DropCounts;
use crate::input::settings::ImportSettings;
use crate::input::sort::{contig_of, position_of};
use crate::text::table::{Rows, used_width};

pub const EXCLUDED: &str = "inside --exclude";

/// The loci that `--include` or `--exclude` names.
#[derive(Serialize)]
enum Selection {
    Intervals(Cover),
    /// Their ids.
    Probes(BTreeSet<String>),
}

impl Selection {
    fn read(path: &Path) -> Result<Self> {
        let mut path = path.to_owned();
        let _piped = files::spool(&mut path)?;
        let mut rows = Rows::open(&path)?;
        let mut lines = rows.preview();
        lines.retain(|(_, cells)| !cells[0].starts_with('#'));
        let most = |test: &dyn Fn(&[String]) -> bool| {
            !lines.is_empty() && 2 * lines.iter().filter(|(_, cells)| test(cells)).count() >= lines.len()
        };
        // The second column is the first after R's row names.
        let holds_ids = |&column: &usize| {
            most(&|cells| cells.get(column).is_some_and(|id| probe_kind(id.as_bytes()).is_some()))
        };
        let Some(column) = (0..2).find(holds_ids).or(most(&|cells| used_width(cells) == 1).then_some(0))
        else {
            return Ok(Self::Intervals(Cover::new(&bed::read(&path)?)));
        };
        let mut ids = BTreeSet::new();
        while let Some(row) = rows.next_row()? {
            ids.insert(row.text(column).into_owned());
        }
        Ok(Self::Probes(ids))
    }

    /// A test of a contig's loci, by position and probe id. An EPICv2 id also matches without its suffix.
    fn on<'a>(&'a self, contig: &str) -> impl Fn(u32, &str) -> bool + use<'a> {
        let spans = if let Self::Intervals(cover) = self { cover.spans(contig) } else { &[] };
        move |position, probe| match self {
            Self::Intervals(_) => bed::covers(spans, position),
            Self::Probes(ids) => {
                let has_suffixed =
                    || ids.range(format!("{probe}_")..).next().is_some_and(|id| stem(id) == Some(probe));
                ids.contains(probe) || stem(probe).map_or_else(has_suffixed, |stem| ids.contains(stem))
            }
        }
    }
}

#[derive(Serialize)]
pub struct Filter {
    include: Option<Selection>,
    exclude: Option<Selection>,
    min_samples: u32,
}

/// The loci of a partition that pass.
#[derive(Default)]
pub struct Passed {
    /// Their indices.
    pub loci: Vec<u32>,
    /// Each contig's index, and how many of them it has.
    pub contigs: Vec<(usize, usize)>,
    pub dropped: DropCounts,
}

impl Filter {
    pub fn new(settings: &ImportSettings) -> Result<Self> {
        Ok(Self {
            include: settings.include.as_deref().map(Selection::read).transpose()?,
            exclude: settings.exclude.as_deref().map(Selection::read).transpose()?,
            min_samples: settings.min_samples.unwrap_or(1).max(1),
        })
    }

    pub fn needs_probes(&self) -> bool {
        [&self.include, &self.exclude].iter().any(|own| matches!(own, Some(Selection::Probes(_))))
    }

    /// `is_lone` tells the contigs that only one of several samples has, on which nothing can be compared.
    pub(super) fn apply(
        &self,
        joined: &impl Joined,
        contigs: &[String],
        is_lone: impl Fn(usize) -> bool,
    ) -> Passed {
        let (mut passed, mut dropped, mut first) = (Passed::default(), [0; 5], 0);
        passed.loci.reserve(joined.keys().len());
        for keys in joined.keys().chunk_by(|a, b| contig_of(*a) == contig_of(*b)) {
            let (contig, before) = (contig_of(keys[0]), passed.loci.len());
            let [include, exclude] =
                [&self.include, &self.exclude].map(|own| Some(own.as_ref()?.on(&contigs[contig])));
            let is_lone = is_lone(contig);
            for ((locus, &key), &covered) in (first..).zip(keys).zip(&joined.covered()[first as usize..]) {
                let probe = || joined.probe(locus as usize);
                match covered {
                    _ if include.as_ref().is_some_and(|holds| !holds(position_of(key), probe())) => {
                        dropped[0] += 1
                    }
                    _ if exclude.as_ref().is_some_and(|holds| holds(position_of(key), probe())) => {
                        dropped[1] += 1
                    }
                    0 => dropped[2] += 1,
                    _ if covered < self.min_samples => dropped[3] += 1,
                    _ if is_lone => dropped[4] += 1,
                    _ => passed.loci.push(locus),
                }
            }
            passed.contigs.push((contig, passed.loci.len() - before));
            first += keys.len() as u32;
        }
        let reasons = [
            "outside --include",
            EXCLUDED,
            "with data in no sample",
            "below --min-samples",
            "on contigs that only one sample has",
        ];
        reasons.iter().zip(dropped).for_each(|(reason, count)| passed.dropped.add(reason, count));
        passed
    }
}
