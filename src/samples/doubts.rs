//! The warnings about samples, which `qc` and `run` share. A sample gets at most one about its data and
//! one about its labels.

use std::collections::HashMap;

use super::{Checks, SheetColumn, labels, quantile_of, sex};
use crate::progress::Warning;
use crate::text::{list, quote, words};

/// A sample is doubted below this share of the median sample's covered loci,
const LEAST_COVERED: f64 = 0.5;
/// or below this share of its depth,
const LEAST_DEPTH: f64 = 1.0 / 3.0;
/// or this many times as far from the others as is usual, if that is also 3.5 robust deviations.
const MOST_DISTANCE: f64 = 1.5;
/// A column with more levels than this does not name groups.
const MOST_GROUPS: usize = 6;

/// For each sample, the kinds of the warnings that name it, in words.
pub fn flags(names: &[String], warnings: &[Warning]) -> Vec<Vec<String>> {
    let index: HashMap<&String, usize> = names.iter().zip(0..).collect();
    let mut flags = vec![Vec::new(); names.len()];
    for warning in warnings {
        for &sample in warning.samples.iter().filter_map(|name| index.get(name)) {
            flags[sample].push(warning.kind.replace('_', " "));
        }
    }
    flags
}

impl SheetColumn {
    fn is_sex(&self) -> bool {
        ["sex", "gender"].contains(&&*self.name.to_lowercase())
    }

    fn names_groups(&self) -> bool {
        (2..=MOST_GROUPS).contains(&self.levels.len())
    }

    /// The sheet's column of sexes, if it has one.
    pub fn of_sexes(columns: &[Self]) -> Option<&Self> {
        columns.iter().find(|column| column.is_sex())
    }
}

/// The warnings so far, and the samples that they name.
struct Doubts<'a> {
    names: &'a [String],
    is_named: Vec<bool>,
    warnings: Vec<Warning>,
}

impl Doubts<'_> {
    /// Warns of those samples that are not yet named. `text` gets their names with "has" or "have".
    fn warn(&mut self, kind: &str, samples: impl IntoIterator<Item = usize>, text: impl Fn(&str) -> String) {
        let samples =
            samples.into_iter().filter(|&sample| !std::mem::replace(&mut self.is_named[sample], true));
        let names: Vec<_> = samples.map(|sample| &self.names[sample]).collect();
        let subject = match &names[..] {
            [] => return,
            [name] => format!("sample {} has", quote(name)),
            _ => format!("samples {} have", list(&names)),
        };
        self.warnings.push(Warning::new(kind, text(&subject)).about(names));
    }
}

/// The distance beyond which one of these is far, and the usual one.
fn far_and_usual(distances: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let usual = quantile_of(distances.clone(), 0.5);
    let spread = 1.4826 * quantile_of(distances.map(|own| (own - usual).abs()), 0.5);
    ((MOST_DISTANCE * usual).max(usual + 3.5 * spread), usual)
}

impl Checks {
    /// The doubts about samples with these names and columns, but for sparse ones that are `known` already.
    /// Besides the sexes, the labels of the `checked` columns are held against the data.
    pub fn warnings(
        &self,
        names: &[String],
        columns: &[SheetColumn],
        checked: &[SheetColumn],
        known: &[Warning],
    ) -> Vec<Warning> {
        let sparse: Vec<_> = known.iter().filter(|warning| warning.kind == "few_loci").cloned().collect();
        let is_named = flags(names, &sparse).iter().map(|flags| !flags.is_empty()).collect();
        let mut doubts = Doubts { names, is_named, warnings: Vec::new() };
        self.doubt_data(columns, &mut doubts);
        doubts.is_named.fill(false);
        self.doubt_sexes(columns, &mut doubts);
        let coordinates =
            |sample: usize| self.components.iter().map(move |own| own.share.sqrt() * own.scores[sample]);
        let points: Vec<Vec<f64>> = (0..names.len()).map(|sample| coordinates(sample).collect()).collect();
        for column in checked.iter().filter(|column| column.names_groups()) {
            columns.iter().for_each(|pairs| doubt_pairs(&points, column, pairs, &mut doubts));
            doubt_groups(&points, column, &mut doubts);
        }
        doubts.warnings
    }

    fn doubt_data(&self, columns: &[SheetColumn], doubts: &mut Doubts) {
        let all = Vec::from_iter(0..self.profiles.len());
        let low = |measure: fn(&super::Profile) -> f64, share: f64| {
            let least = share * quantile_of(self.profiles.iter().map(measure), 0.5);
            all.iter().copied().filter(move |&sample| measure(&self.profiles[sample]) < least)
        };
        doubts.warn("few_loci", low(|own| own.covered, LEAST_COVERED), |subject| {
            format!("{subject} a value at under half as many loci as the median sample")
        });
        doubts.warn("low_depth", low(|own| own.depth, LEAST_DEPTH), |subject| {
            format!("{subject} under a third of the median sample's read depth")
        });

        // A sample that is far from the whole study may yet be at home in a group of the sheet.
        let distances = self.distances([&all]);
        let (far, usual) = far_and_usual(distances.iter().copied());
        let mut is_far: Vec<bool> = distances.iter().map(|&distance| distance > far).collect();
        for column in columns.iter().filter(|column| column.names_groups()) {
            let distances = self.distances(column.levels.iter().map(|(_, group)| group));
            for (_, group) in &column.levels {
                let within =
                    (group.len() > 2).then(|| far_and_usual(group.iter().map(|&own| distances[own])).0);
                let far = within.unwrap_or(0.0).max(MOST_DISTANCE * usual);
                group
                    .iter()
                    .filter(|&&sample| distances[sample] <= far)
                    .for_each(|&sample| is_far[sample] = false);
            }
        }
        doubts.warn("outlier", all.iter().copied().filter(|&sample| is_far[sample]), |subject| {
            format!("{subject} values far from those of the study and of every group in the sheet; check the sample's quality")
        });
    }

    fn doubt_sexes(&self, columns: &[SheetColumn], doubts: &mut Doubts) {
        let Some((sexes, column)) = self.sexes.as_ref().zip(SheetColumn::of_sexes(columns)) else { return };
        let stated = column.cells(doubts.names.len()).into_iter().map(|cell| cell.and_then(sex::named));
        let known = stated
            .zip(&sexes.inferred)
            .enumerate()
            .filter_map(|(sample, own)| Some((sample, own.0.zip(*own.1)?)));
        let (agreeing, differing): (Vec<_>, Vec<_>) =
            known.partition(|(_, (stated, inferred))| stated == inferred);
        // If all look alike and the sheet says otherwise of many, X may not be a mammal's.
        if !sexes.is_mixed && 2 * differing.len() > agreeing.len() {
            return;
        }
        for (stated, inferred) in [("male", "female"), ("female", "male")] {
            let samples = differing.iter().filter(|(_, own)| own.0 == stated).map(|(sample, _)| *sample);
            doubts.warn("sex_mismatch", samples, |subject| {
                format!(
                    "{subject} the sex chromosomes of a {inferred}, but column {} says {stated}; check for a mix-up of \
                     samples, unless a tumour has lost an X or a Y",
                    quote(&column.name)
                )
            });
        }
    }
}

/// Each two of a column's levels.
fn level_pairs(column: &SheetColumn) -> Vec<[&(String, Vec<usize>); 2]> {
    let levels = &column.levels;
    (0..levels.len()).flat_map(|high| (0..high).map(move |low| [&levels[low], &levels[high]])).collect()
}

fn doubt_groups(points: &[Vec<f64>], column: &SheetColumn, doubts: &mut Doubts) {
    let comparisons = level_pairs(column);
    for levels in &comparisons {
        let strays = labels::strays(points, levels.map(|(_, samples)| &samples[..]), comparisons.len());
        for side in 0..2 {
            doubts.warn(
                "nearer_other_group",
                strays.iter().filter(|own| own.1 == side).map(|own| own.0),
                |subject| {
                    format!(
                        "{subject} {} in column {}, but values like those of {}; check the label",
                        quote(&levels[side].0),
                        quote(&column.name),
                        quote(&levels[1 - side].0)
                    )
                },
            );
        }
    }
}

/// Looks at the levels of `pairing` that have just one sample in each of two groups of `column`.
fn doubt_pairs(points: &[Vec<f64>], column: &SheetColumn, pairing: &SheetColumn, doubts: &mut Doubts) {
    let cells = column.cells(points.len());
    for levels in level_pairs(column) {
        let only = |samples: &[usize], level: &str| {
            let mut own = samples.iter().copied().filter(|&sample| cells[sample] == Some(level));
            own.next().filter(|_| own.next().is_none())
        };
        let pair = |samples| Some([only(samples, &levels[0].0)?, only(samples, &levels[1].0)?]);
        let (names, pairs): (Vec<_>, Vec<_>) =
            pairing.levels.iter().filter_map(|(name, samples)| Some((name, pair(samples)?))).unzip();
        // A measure such as age pairs a few samples by chance.
        if 2 * pairs.len() <= levels[0].1.len().min(levels[1].1.len()) {
            continue;
        }
        for swapped in labels::swapped(points, &pairs) {
            doubts.warn("swapped_pair", pairs[swapped], |subject| {
                format!(
                    "{subject} values that look swapped: {} and {} of {} {} differ the other way round from the other {}; \
                     check column {}",
                    quote(&levels[0].0),
                    quote(&levels[1].0),
                    words::shortened(&pairing.name, 60),
                    quote(names[swapped]),
                    words::counted(pairs.len() - 1, "pair", "pairs"),
                    quote(&column.name)
                )
            });
        }
    }
}
