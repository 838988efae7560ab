//! Cell types and latent factors: estimated once as a run is prepared, and then columns of its design.

use std::path::Path;

use arrow_array::StringArray;
use serde::{Deserialize, Serialize};

use super::plan::Test;
use super::{FactorCount, Settings, Thresholds, design};
use crate::design::DesignData;
use crate::error::{AtPath, Result, refuse};
use crate::input::Sheet;
use crate::input::panel::Panel;
use crate::model::study::find_samples;
use crate::progress::{Progress, Warning};
use crate::regions::{Region, Scanner};
use crate::results::columns::NamedColumns;
use crate::results::summary::LatentFactors;
use crate::results::tsv::TsvWriter;
use crate::samples::{CellTypes, Factors};
use crate::store::Store;
use crate::text::{quote, words};

const CELL_TYPES: &str = "cell_types.tsv";
const FACTORS: &str = "factors.tsv";
pub(super) const FILES: [&str; 2] = [CELL_TYPES, FACTORS];

/// The factors are doubted if together they hold this share of the tested term.
const MOST_FOLLOWED: f64 = 0.5;

/// What a run has estimated of its samples.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Estimates {
    pub cell_types: Option<CellTypes>,
    pub factors: Option<Factors>,
}

/// The files that a run with these settings writes.
pub(super) fn files(settings: &Settings) -> impl Iterator<Item = &'static str> {
    let wanted = [settings.adjust.cell_types.is_some(), settings.adjust.latent_factors.is_some()];
    FILES.into_iter().zip(wanted).filter_map(|(name, is_wanted)| is_wanted.then_some(name))
}

fn factor_names(factors: &Factors) -> Vec<String> {
    (1..=factors.scores.len()).map(LatentFactors::name).collect()
}

/// A sheet with estimated columns, and those of them that the design is adjusted for.
struct Adjusted<'a> {
    settings: &'a Settings,
    sheet: Sheet,
    added: Vec<String>,
}

impl<'a> Adjusted<'a> {
    fn new(settings: &'a Settings, sheet: &Sheet) -> Self {
        Self { settings, sheet: sheet.clone(), added: Vec::new() }
    }

    /// Puts columns in the sheet, and says of each whether the formula names it.
    fn insert(&mut self, names: &[String], columns: &[Vec<f64>]) -> Result<Vec<bool>> {
        let used: Vec<_> = self.settings.design.columns()?.iter().map(|name| name.to_lowercase()).collect();
        let are_named: Vec<bool> = names.iter().map(|name| used.contains(&name.to_lowercase())).collect();
        for ((name, column), &is_named) in names.iter().zip(columns).zip(&are_named) {
            if is_named && self.sheet.has_column(name) {
                refuse!(
                    "--design names {}, which is both a column of the sheet and estimated from the data; rename the \
                     sheet's column",
                    quote(name)
                );
            }
            self.sheet.set_column(name, column);
        }
        Ok(are_named)
    }

    /// The fractions add up to 1, so the commonest type that the formula does not name is left out, as are
    /// absent ones.
    fn with_fractions(mut self, types: &[String], fractions: &[Vec<f64>]) -> Result<Self> {
        let are_named = self.insert(types, fractions)?;
        let total = |at: usize| fractions[at].iter().sum::<f64>();
        if let Some(absent) = (0..types.len()).find(|&at| are_named[at] && total(at) == 0.0) {
            refuse!("no sample has any cells of type {}; remove it from --design", quote(&types[absent]));
        }
        let present = || (0..types.len()).filter(|&at| total(at) > 0.0);
        let commonest = present().filter(|&at| !are_named[at]).max_by(|&a, &b| total(a).total_cmp(&total(b)));
        self.added.extend(present().filter(|&at| Some(at) != commonest).map(|at| types[at].clone()));
        Ok(self)
    }

    fn data(&self) -> Result<DesignData> {
        DesignData::read_adjusted(&self.settings.design, &self.sheet, &self.added)
    }
}

/// The design's data with made-up fractions, so that a design that cannot work is refused before the import.
pub(super) fn provisional(settings: &Settings, sheet: &Sheet, panel: Option<&Panel>) -> Result<DesignData> {
    let adjusted = Adjusted::new(settings, sheet);
    let Some(Panel { types, .. }) = panel else { return adjusted.data() };
    let samples = sheet.samples().len();
    let made_up =
        |at: usize| (0..samples).map(|own| 1.0 + libm::sin(((at * samples + own) as f64).powi(2))).collect();
    let adjusted = adjusted.with_fractions(types, &Vec::from_iter((0..types.len()).map(made_up)))?;
    if adjusted.added.len() + 3 > samples {
        refuse!(
            "{samples} samples are too few to adjust for {} cell types; merge types in the panel, or leave out --cell-types",
            types.len()
        );
    }
    adjusted.data()
}

impl Estimates {
    /// Estimates what the settings ask for, and gives the design's data with it.
    pub fn new(
        settings: &Settings,
        (sheet, panel): (&Sheet, Option<&Panel>),
        store: &Store,
        progress: &dyn Progress,
    ) -> Result<(Self, DesignData)> {
        let (names, columns) = (sheet.samples(), find_samples(store, sheet.samples())?);
        let (mut estimates, mut adjusted) = (Self::default(), Adjusted::new(settings, sheet));
        if let Some(panel) = panel {
            progress.begin("Estimating cell types", 1);
            let found = estimates.cell_types.insert(CellTypes::estimate(panel, store, (names, &columns))?);
            progress.note(&format!("Cell types: {}", found.describe()));
            found.doubt(names).inspect(|warning| progress.warn(warning));
            adjusted = adjusted.with_fractions(&found.types, &found.fractions)?;
        }
        if let Some(wanted) = settings.adjust.latent_factors {
            progress.begin("Estimating factors", 1);
            let (design, contrasts) = design(settings, &adjusted.data()?)?;
            let mut room = design.residual_df();
            for contrast in &contrasts {
                let relabelling = design.relabel(contrast, 1.0, 0)?;
                room = room.min(relabelling.space.dimension() - relabelling.truth.len());
            }
            let count = if let FactorCount::Given(count) = wanted { Some(count) } else { None };
            let found = estimates.factors.insert(Factors::estimate(
                store,
                &columns,
                &design.protecting(&contrasts),
                count,
                room,
            )?);
            progress.note(&format!("Latent factors: {}", found.scores.len()));
            let names = factor_names(found);
            adjusted.insert(&names, &found.scores)?;
            adjusted.added.extend(names);
        }
        Ok((estimates, adjusted.data()?))
    }

    /// Writes their tables in a run's folder.
    pub fn write(&self, folder: &Path, samples: &[String]) -> Result<()> {
        let tables = [
            self.cell_types.as_ref().map(|own| (CELL_TYPES, own.types.clone(), &own.fractions)),
            self.factors.as_ref().map(|own| (FACTORS, factor_names(own), &own.scores)),
        ];
        for (file, names, columns) in tables.into_iter().flatten() {
            let table = NamedColumns::default().with("sample", StringArray::from_iter_values(samples));
            let table =
                names.iter().zip(columns).fold(table, |table, (name, own)| table.doubles(name, own.clone()));
            let exact: Vec<&str> = names.iter().map(String::as_str).collect();
            TsvWriter { exact: &exact }.file(&folder.join(file), &table.batch().at(folder)?)?.commit()?;
        }
        Ok(())
    }
}

/// How a test's factors relate to its tested term, and the regions that pass without them, if it has any.
pub(super) fn latent_factors(
    test: &Test,
    (thresholds, given): (&Thresholds, Option<Vec<Region>>),
    progress: &dyn Progress,
) -> Result<Option<LatentFactors>> {
    let (run, level) = (test.run, thresholds.fdr());
    let Some(Factors { scores, shares }) = &run.identity.estimates.factors else { return Ok(None) };
    let (mut design, contrasts) = design(run.settings(), &run.identity.data.without_last(scores.len()))?;
    design.variance_groups.clone_from(&test.design.variance_groups);
    let contrast = &contrasts[test.index];
    let followed = design.followed_shares(contrast, scores);
    let held = followed.iter().sum::<f64>() / contrast.directions.len() as f64;
    if held > MOST_FOLLOWED {
        let text = format!(
            "the latent factors explain {} of {}. They may be the biology that you study, which is then adjusted away; \
             compare a run without them",
            words::percent(held),
            contrast.name
        );
        progress.warn(&Warning::new("factors_follow_test", text));
    }
    let count_regions = || {
        progress.begin("Scanning without factors", 1);
        let relabelling = design.relabel(contrast, level, run.settings().model.seed)?;
        let study = test.plan.study(run, (&design, contrast), test.study.kept().to_vec())?;
        let scanner = Scanner::new(&study, &relabelling, contrast, level, None)?;
        let list = match given {
            Some(given) => scanner.test_given(given)?,
            None => {
                let plan = scanner.plan()?;
                scanner.with_blocks(&plan, scanner.focal_regions(&plan, 1, None)?, thresholds.min_loci())?
            }
        };
        Ok(list.regions.iter().filter(|region| region.q <= level).count())
    };
    let is_compared = run.settings().model.method().is_calibrated && !scores.is_empty();
    let regions_without: Option<Result<_>> = is_compared.then(|| run.timed("without factors", count_regions));
    Ok(Some(LatentFactors {
        shares: shares.clone(),
        followed,
        regions_without: regions_without.transpose()?,
    }))
}
