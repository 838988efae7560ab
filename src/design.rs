//! From a formula and a sample sheet to a model matrix, contrasts and relabellings.

mod adjust;
mod arithmetic;
mod contrast;
mod curve;
mod doubts;
mod expression;
mod formula;
mod labellings;
mod matrix;
mod noise;
mod relabel;
mod space;
mod tokens;
mod unreplicated;
mod variable;

use serde::{Deserialize, Serialize};

pub use contrast::{Comparison, Contrast};
pub use labellings::{Labellings, Relabelling};
pub use variable::{ColumnValues, Factor};

use crate::error::{Result, refuse};
use crate::input::sheet::Sheet;
use crate::numeric::linear::Basis;
use formula::{Formula, Term};
use matrix::Regressor;

/// What the user says about the design.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Design", about = None, long_about = None)]
#[group(id = "design_settings")]
pub struct DesignSettings {
    /// The model, in R and lme4 notation: '~ group + age + (1|patient)'
    #[arg(long, value_name = "FORMULA")]
    pub design: String,
    /// The term under test. Repeat it for several
    #[arg(long, value_name = "TERM", required_unless_present = "contrast")]
    pub test: Vec<String>,
    /// A linear contrast of levels, cells or slopes: 'name = liver - (lung + skin)/2'. Repeat it for several
    #[arg(long, value_name = "[NAME=]EXPRESSION", allow_hyphen_values = true)]
    pub contrast: Vec<String>,
    /// The level that others are compared with [default: the first in sorted order]
    #[arg(long, value_name = "COLUMN=LEVEL")]
    pub reference: Vec<String>,
    /// Give each level of this column its own residual variance [default: the tested groups, if a small one is noisier]
    #[arg(long, value_name = "COLUMN")]
    pub variance_by: Option<String>,
    /// Analyse differences within the pairs of (1|pair), instead of fitting a random effect
    #[arg(long)]
    pub paired_differences: bool,
    /// Test for a difference in the samples' spread, and not in their mean
    #[arg(long)]
    #[serde(default)]
    pub variability: bool,
    /// Compare one sample with one, with read sampling as the only noise. It says nothing of populations
    #[arg(long)]
    #[serde(default)]
    pub no_replicates: bool,
}

/// What a design takes from the sample sheet. A run keeps it, and so needs the sheet no more.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DesignData {
    /// The samples' names.
    pub samples: Vec<String>,
    values: Vec<ColumnValues>,
    variance_groups: Option<Factor>,
    /// Estimated columns, which get main effects beside the formula's terms.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    added: Vec<String>,
}

/// One random term: effects that vary between the levels of a grouping.
#[derive(Debug, Clone)]
pub struct RandomEffect {
    /// Each sample's level.
    pub grouping: Factor,
    /// A name and a value per sample for the intercept and each slope.
    pub effects: Vec<(String, Vec<f64>)>,
    /// The variables of the slopes.
    slopes: Vec<usize>,
}

/// A design that has passed every check that needs no methylation data.
#[derive(Debug, Clone)]
pub struct Design {
    formula: Formula,
    /// The values of each of the formula's variables.
    values: Vec<ColumnValues>,
    /// How many of them the user's formula names.
    named: usize,
    columns: Vec<Regressor>,
    has_replicates: bool,
    /// The number of samples.
    pub samples: usize,
    /// The model matrix by columns, of full rank.
    pub fixed: Vec<Vec<f64>>,
    /// The random terms.
    pub random: Vec<RandomEffect>,
    /// The groups of samples that have their own residual variance.
    pub variance_groups: Option<Factor>,
}

impl DesignData {
    /// Reads the columns that the settings name, and no others.
    pub fn read(settings: &DesignSettings, sheet: &Sheet) -> Result<Self> {
        Self::read_adjusted(settings, sheet, &[])
    }

    /// The same, for a design that is also adjusted for the `added` columns.
    pub(crate) fn read_adjusted(settings: &DesignSettings, sheet: &Sheet, added: &[String]) -> Result<Self> {
        let formula = Formula::parse(&settings.design)?.adjusted_for(added);
        Ok(Self {
            added: added.to_vec(),
            samples: sheet.samples().to_vec(),
            values: variable::read(&formula, &settings.reference, sheet)?,
            variance_groups: settings
                .variance_by
                .as_deref()
                .map(|name| Factor::read(name, sheet))
                .transpose()?,
        })
    }
}

impl Design {
    /// Builds the model matrix from data that were read with the same settings.
    pub fn new(settings: &DesignSettings, data: &DesignData) -> Result<Self> {
        let (formula, _) = Formula::parse_recorded(&settings.design)?;
        let DesignData { samples, values, variance_groups, added } = data.clone();
        let (named, mut formula) = (formula.variables.len(), formula.adjusted_for(&added));
        if settings.paired_differences {
            fix_pairs(&mut formula, &values)?;
        }
        let (samples, has_replicates) = (samples.len(), !settings.no_replicates);
        let columns = if has_replicates {
            matrix::independent_columns(&formula, &values, samples)?
        } else {
            unreplicated::check(&formula, &values, samples)?;
            matrix::columns(&formula, &formula.fixed, &values, true)?
        };
        let fixed = columns.iter().map(|column| column.values(&values, samples)).collect();
        if let Some((groups, level)) =
            variance_groups.as_ref().and_then(|groups| Some((groups, groups.lone_level()?)))
        {
            refuse!(
                "--variance-by {}: '{level}' has one sample, too few for a variance; merge it with another level",
                groups.name
            );
        }
        let mut design = Self {
            formula,
            values,
            named,
            columns,
            has_replicates,
            samples,
            fixed,
            random: Vec::new(),
            variance_groups,
        };
        design.random = design
            .formula
            .random
            .iter()
            .map(|term| design.random_effect(&term.effects, &term.grouping))
            .collect::<Result<_>>()?;
        Ok(design)
    }

    /// The samples that are left to estimate the noise.
    pub fn residual_df(&self) -> usize {
        self.samples - self.fixed.len()
    }

    /// How each variable was read, in words.
    pub fn describe(&self) -> String {
        let describe = |(variable, values): (String, &ColumnValues)| match values {
            ColumnValues::Numbers(_) => format!("{variable} (continuous)"),
            ColumnValues::Levels(factor) => format!("{variable} ({} levels)", factor.levels.len()),
        };
        self.variables().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// Each variable's name, and its value for each sample: a number, or the index of a level.
    pub fn variables(&self) -> impl Iterator<Item = (String, &ColumnValues)> {
        self.formula.variables.iter().map(ToString::to_string).zip(&self.values)
    }

    /// A name for each variance component: the random effects, and then the residuals.
    pub fn components(&self) -> Vec<String> {
        let residuals = self.variance_groups.as_ref().map_or(vec!["residual".into()], |groups| {
            groups.levels.iter().map(|level| format!("residual_{level}")).collect()
        });
        self.random
            .iter()
            .flat_map(|term| &term.effects)
            .map(|(name, _)| name.clone())
            .chain(residuals)
            .collect()
    }

    fn random_effect(&self, effects: &[Term], grouping: &Term) -> Result<RandomEffect> {
        let factors: Vec<_> = grouping.iter().map(|&variable| self.values[variable].as_grouping()).collect();
        let grouping = Factor::crossing(self.formula.name(grouping), factors.iter());
        let name = &grouping.name;
        let columns = matrix::columns(&self.formula, effects, &self.values, false)?;
        if grouping.levels.len() * columns.len() >= self.samples {
            refuse!(
                "the random term on {name} has {} effects for {} samples, so it cannot be told from the noise; \
                 remove it, or check that samples of one {name} share its value",
                grouping.levels.len() * columns.len(),
                self.samples
            );
        }
        let fixed = Basis::spanning(&self.fixed);
        let mut own = Basis::default();
        let mut named = Vec::new();
        for column in columns {
            let values = column.values(&self.values, self.samples);
            let within = |level| {
                values
                    .iter()
                    .zip(&grouping.codes)
                    .map(|(&value, &code)| if code == level { value } else { 0.0 })
                    .collect::<Vec<_>>()
            };
            if !own.extend(&values)
                || (0..grouping.levels.len()).all(|level| fixed.new_direction(&within(level)).is_none())
            {
                refuse!(
                    "the random term on {name} is confounded with the other terms: they already fit each {name} exactly; \
                     remove one of them, or add samples from more levels of {name}"
                );
            }
            let slope = column.name(&self.formula, &self.values);
            named.push((if slope.is_empty() { name.clone() } else { format!("{name}_{slope}") }, values));
        }
        Ok(RandomEffect { grouping, effects: named, slopes: effects.concat() })
    }
}

/// Turns the one random intercept into a fixed effect, which is the analysis of paired differences.
fn fix_pairs(formula: &mut Formula, values: &[ColumnValues]) -> Result<()> {
    let pairs = match &formula.random[..] {
        [term] if term.effects == [Term::new()] && term.grouping.len() == 1 => {
            values[term.grouping[0]].factor()
        }
        _ => None,
    };
    let Some(pairs) = pairs else {
        refuse!(
            "--paired-differences needs exactly one random term, which names the pairs, as in '~ group + (1|patient)'"
        );
    };
    if let Some((level, size)) = pairs.levels.iter().zip(pairs.sizes()).find(|(_, size)| *size != 2) {
        refuse!("--paired-differences needs two samples of each {}, but '{level}' has {size}", pairs.name);
    }
    formula.fixed.push(formula.random.remove(0).grouping);
    formula.fixed.sort_by_key(Vec::len);
    Ok(())
}
