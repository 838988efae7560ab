//! The part of a sheet that a run analyses.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Sheet;
use super::values::{folded, gaps};
use crate::error::{Result, refuse};
use crate::text::{list, number, quote};

/// Which of a sheet's samples are analysed.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Samples", about = None, long_about = None)]
#[serde(default)]
#[non_exhaustive]
pub struct Selection {
    /// Analyse only the samples with one of these levels. Repeat it for several columns
    #[arg(long, value_name = "COLUMN=LEVEL,...")]
    pub keep: Vec<String>,
    /// Leave these samples out
    #[arg(long, value_name = "SAMPLE,...")]
    pub drop: Vec<String>,
    /// Leave out the samples that lack a value in a column of the design
    #[arg(long)]
    pub drop_incomplete: bool,
}

/// The items of a list, unless the whole is one that is `known`.
fn items<'a>(text: &'a str, known: &[impl AsRef<str>]) -> Vec<&'a str> {
    if known.iter().any(|own| own.as_ref() == text.trim()) {
        return vec![text.trim()];
    }
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// The one spelling that `cells` have of a level or a name: as it is, in another letter case or spacing, or as the same number.
fn spelling<'a>(option: &str, wanted: &str, cells: &[&'a str], what: &str) -> Result<&'a str> {
    let mut distinct = cells.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let matching =
        |is_same: &dyn Fn(&str) -> bool| distinct.iter().copied().filter(|cell| is_same(cell)).collect();
    let mut found: Vec<_> = matching(&|cell| folded(cell) == folded(wanted));
    if let Some(value) = number::parse(wanted.as_bytes()).filter(|_| found.is_empty()) {
        found = matching(&|cell| number::parse(cell.as_bytes()) == Some(value));
    }
    match found[..] {
        [only] => Ok(only),
        [] => refuse!("{option}: {} is not among {what}, which are {}", quote(wanted), list(&distinct)),
        _ => refuse!("{option}: {what} include {}; spell them alike, or more distinctly", list(&found)),
    }
}

impl Selection {
    /// The sheet of the chosen samples. `used` are the columns that must be complete.
    pub(crate) fn apply(&self, sheet: &Sheet, used: &[String]) -> Result<Sheet> {
        let mut is_kept = vec![true; sheet.samples.len()];
        for (column, levels) in self.levels(sheet)? {
            let cells = sheet.column(&sheet.columns[column])?;
            is_kept.iter_mut().zip(cells).for_each(|(is_kept, cell)| *is_kept &= levels.contains(cell));
        }
        let names: Vec<&str> = sheet.samples.iter().map(String::as_str).collect();
        for name in self.drop.iter().flat_map(|text| items(text, &names)) {
            let name =
                if names.contains(&name) { name } else { spelling("--drop", name, &names, "the samples")? };
            is_kept.iter_mut().zip(&names).for_each(|(is_kept, own)| *is_kept &= *own != name);
        }
        for column in used.iter().filter(|column| self.drop_incomplete && sheet.has_column(column)) {
            gaps(&sheet.column(column)?).for_each(|sample| is_kept[sample] = false);
        }
        let kept = || (0..is_kept.len()).filter(|&sample| is_kept[sample]);
        if kept().count() < 2.min(is_kept.len()) {
            refuse!(
                "--keep, --drop and --drop-incomplete leave {} of the {} samples, so nothing can be compared",
                kept().count(),
                is_kept.len()
            );
        }
        Ok(Sheet {
            samples: kept().map(|sample| sheet.samples[sample].clone()).collect(),
            rows: kept().map(|sample| sheet.rows[sample].clone()).collect(),
            ..sheet.clone()
        })
    }

    /// Each column that `--keep` names, with its wanted levels as the sheet spells them.
    fn levels<'a>(&self, sheet: &'a Sheet) -> Result<Vec<(usize, HashSet<&'a str>)>> {
        let mut wanted: Vec<(usize, HashSet<&str>)> = Vec::new();
        let mut pending: Vec<String> = self.keep.clone();
        while let Some(text) = pending.pop() {
            let Some((name, rest)) =
                text.split_once('=').filter(|(_, rest)| rest.contains(|own| !" ,".contains(own)))
            else {
                refuse!("--keep {} must be COLUMN=LEVEL, as in tissue=liver,lung", quote(&text));
            };
            let (column, cells) = (sheet.find_column(name.trim())?, sheet.column(name.trim())?);
            if wanted.iter().all(|own| own.0 != column) {
                wanted.push((column, HashSet::new()));
            }
            let (levels, what) = (items(rest, &cells), format!("the levels of {}", quote(name.trim())));
            // In `tissue=liver,sex=f`, another column follows.
            let is_column = |item: &&str| item.contains('=') && !cells.contains(item);
            let end = levels.iter().skip(1).position(is_column).map_or(levels.len(), |before| before + 1);
            pending.extend((end < levels.len()).then(|| levels[end..].join(",")));
            for level in &levels[..end] {
                let level = spelling("--keep", level, &cells, &what)?;
                wanted.iter_mut().filter(|own| own.0 == column).for_each(|own| own.1.extend([level]));
            }
        }
        Ok(wanted)
    }
}
