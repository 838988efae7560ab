//! What is tested: weighted sums of the model's predictions for cells of the design.

use super::formula::{Formula, Function, Term};
use super::variable::find;
use super::{Design, DesignSettings, expression, unreplicated};
use crate::error::{Result, refuse};
use crate::numeric::linear::{Basis, add_scaled, dot};

/// An overall test may span this many pairwise differences.
const MOST_COMPARISONS: usize = 1000;

/// Values for some of the variables: a level's index, or a number.
pub(super) type DesignCell = Vec<(usize, f64)>;

/// One difference between cells.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// The difference in words.
    pub label: String,
    /// The effect's weight on each fixed coefficient.
    pub weights: Vec<f64>,
    /// Units of effect across the cells: the interquartile range for a slope, and otherwise 1.
    pub span: f64,
    /// Each cell's weight and its row of the model matrix, averaged over the other covariates.
    pub cells: Vec<(f64, Vec<f64>)>,
}

/// The samples of one compared cell.
#[derive(Debug, Clone, PartialEq)]
pub struct ComparedGroup {
    /// Its levels, joined by `_`; empty when only continuous variables are tested.
    pub name: String,
    /// Its samples, by their place in the sheet.
    pub samples: Vec<usize>,
}

/// One test.
#[derive(Debug, Clone)]
pub struct Contrast {
    /// A name that is safe for a folder.
    pub name: String,
    /// The comparison in words.
    pub description: String,
    /// One comparison, or every pairwise one for an overall test.
    pub comparisons: Vec<Comparison>,
    /// Independent weights on the fixed coefficients that span the comparisons.
    pub directions: Vec<Vec<f64>>,
    /// The groups of samples that are compared.
    pub groups: Vec<ComparedGroup>,
    /// Of two groups that are simply compared, the one in which a positive difference is higher.
    pub raised_group: Option<usize>,
    /// A group with under two samples where the other variables are held. The groups then keep all theirs.
    pub(super) thin_group: Option<String>,
    /// Whether a continuous variable is tested.
    pub is_slope: bool,
    /// The tested variables, by their place in [`Design::variables`].
    pub variables: Vec<usize>,
}

impl Contrast {
    /// Whether it is a difference of differences, or otherwise compares cells of several variables.
    pub fn is_interaction(&self) -> bool {
        self.variables.len() > 1 && self.comparisons[0].cells.len() > 2
    }
}

/// A comparison before it meets the model matrix.
#[derive(Debug, Clone)]
pub(super) struct Difference {
    pub label: String,
    pub cells: Vec<(f64, DesignCell)>,
    pub span: f64,
}

impl Design {
    /// The contrasts that `--test` and `--contrast` ask for.
    pub fn contrasts(&self, settings: &DesignSettings) -> Result<Vec<Contrast>> {
        let mut contrasts = settings.test.iter().map(|text| self.test(text)).collect::<Result<Vec<_>>>()?;
        for text in &settings.contrast {
            let (name, sum) = text.split_once('=').unwrap_or((text, text));
            contrasts.push(self.contrast(name.trim(), vec![expression::parse(sum.trim(), self)?])?);
        }
        if contrasts.is_empty() {
            refuse!("nothing is tested; name a term of the design with --test");
        }
        for (index, contrast) in contrasts.iter().enumerate() {
            if contrasts[..index]
                .iter()
                .any(|other| other.name.to_lowercase() == contrast.name.to_lowercase())
            {
                refuse!(
                    "two tests are both called '{}'; drop one, or name it with --contrast 'NAME = ...'",
                    contrast.name
                );
            }
        }
        for contrast in &mut contrasts {
            contrast.description += match settings {
                DesignSettings { variability: true, .. } => ", in spread",
                DesignSettings { no_replicates: true, .. } => ", in these two samples only",
                _ => "",
            };
        }
        Ok(contrasts)
    }

    fn test(&self, text: &str) -> Result<Contrast> {
        let (names, columns): (Vec<_>, Vec<_>) =
            self.formula.variables.iter().map(|variable| (&variable.name, &variable.column)).unzip();
        let named = Formula::parse(text).ok().filter(|named| named.fixed.len() == 2).and_then(|named| {
            let own = |variable| self.formula.variables.iter().position(|known| known == variable);
            named
                .variables
                .iter()
                .map(|variable| {
                    let by_column = || find(&columns, &variable.name);
                    own(variable).or_else(|| find(&names, &variable.name)).or_else(by_column)
                })
                .collect::<Option<Term>>()
        });
        let is_named = |term: &&Term| {
            named.as_ref().is_some_and(|named| {
                named.len() == term.len() && term.iter().all(|variable| named.contains(variable))
            })
        };
        let Some(term) = self.formula.fixed.iter().find(is_named) else {
            let terms: Vec<_> = self
                .formula
                .fixed
                .iter()
                .filter(|term| !term.is_empty())
                .map(|term| self.formula.name(term))
                .collect();
            refuse!(
                "--test '{text}' is not a fixed term of the design, whose terms are: {}",
                terms.join(", ")
            );
        };
        let mut differences =
            vec![Difference { label: String::new(), cells: vec![(1.0, DesignCell::new())], span: 1.0 }];
        for &variable in term {
            let steps = self.steps(variable);
            if differences.len() * steps.len() > MOST_COMPARISONS {
                refuse!(
                    "--test '{text}' spans more than {MOST_COMPARISONS} pairwise differences; test some with --contrast"
                );
            }
            differences =
                differences.iter().flat_map(|left| steps.iter().map(|right| left.across(right))).collect();
        }
        self.contrast(&self.formula.name(term), differences)
    }

    /// The change across a number's interquartile range. None for a factor.
    pub(super) fn slope(&self, variable: usize) -> Option<Difference> {
        let (low, high) = self.values[variable].quartiles()?;
        let name = self.formula.variables[variable].argument();
        let label = format!("the change as {name} rises from {} to {}", rounded(low), rounded(high));
        Some(Difference { span: high - low, ..Difference::step(label, variable, low, high) })
    }

    /// A slope, or each pair of a factor's levels, or of enough points to span a curve.
    fn steps(&self, variable: usize) -> Vec<Difference> {
        let (values, function) = (&self.values[variable], &self.formula.variables[variable].function);
        let points: Vec<(String, f64)> = match (values.factor(), function) {
            (Some(factor), _) => factor.levels.iter().cloned().zip((0..).map(f64::from)).collect(),
            (None, Function::Curve(.., degrees @ 2..)) => {
                values.spread(2 * degrees + 1).into_iter().map(|point| (rounded(point), point)).collect()
            }
            _ => return Vec::from_iter(self.slope(variable)),
        };
        let pairs = points
            .iter()
            .enumerate()
            .flat_map(|(index, high)| points[..index].iter().map(move |low| (low, high)));
        let step = |(low, high): (&(String, f64), &(String, f64))| {
            Difference::step(format!("{} minus {}", high.0, low.0), variable, low.1, high.1)
        };
        pairs.take(MOST_COMPARISONS + 1).map(step).collect()
    }

    fn contrast(&self, name: &str, differences: Vec<Difference>) -> Result<Contrast> {
        let cells = || differences.iter().flat_map(|difference| &difference.cells).map(|(_, cell)| cell);
        let mut variables: Vec<usize> = cells().flatten().map(|&(variable, _)| variable).collect();
        variables.sort_unstable();
        variables.dedup();
        // A variable that interacts with a tested one is held at its reference level or mean.
        let interacts = |other: &usize| {
            self.formula
                .fixed
                .iter()
                .any(|term| term.contains(other) && term.iter().any(|variable| variables.contains(variable)))
        };
        let held: DesignCell = (0..self.values.len())
            .filter(|other| !variables.contains(other))
            .filter(interacts)
            .map(|other| (other, self.values[other].typical()))
            .collect();

        let comparisons: Vec<_> =
            differences.iter().map(|difference| self.comparison(difference, &held)).collect();
        let mut basis = Basis::default();
        let directions: Vec<_> = comparisons
            .iter()
            .map(|comparison| comparison.weights.clone())
            .filter(|weights| basis.extend(weights))
            .collect();
        if comparisons.iter().any(|comparison| dot(&comparison.weights, &comparison.weights) < 1e-20) {
            refuse!("'{name}' is zero whatever the data: the design does not tell its cells apart");
        }
        let mut description = match &comparisons[..] {
            [comparison] => comparison.label.clone(),
            _ => format!("any difference by {name}, reported as the largest pairwise one"),
        };
        let conditions: DesignCell = held
            .iter()
            .copied()
            .filter(|&(variable, _)| self.depends_on(variable, &differences, &held))
            .collect();
        for &(variable, value) in &conditions {
            let value =
                self.values[variable].factor().map_or(rounded(value), |factor| factor.levels[0].clone());
            description += &format!(", where {} is {value}", self.formula.variables[variable].argument());
        }
        for (index, other) in self.formula.variables.iter().enumerate() {
            let is_kin = |&tested: &usize| self.formula.variables[tested].column == other.column;
            let is_fixed = self.formula.fixed.iter().any(|term| term.contains(&index));
            if is_fixed && !variables.contains(&index) && variables.iter().any(is_kin) {
                description += &format!(", with {other} held fixed");
            }
        }
        let mut groups = self.groups(name, cells())?;
        let is_at_conditions = |&sample: &usize| {
            let is_met = |&(variable, value): &(usize, f64)| self.values[variable].at(sample) == value;
            conditions.iter().filter(|(variable, _)| self.values[*variable].factor().is_some()).all(is_met)
        };
        let is_thin =
            |group: &&ComparedGroup| group.samples.iter().copied().filter(is_at_conditions).count() < 2;
        let thin_group =
            groups.iter().find(is_thin).filter(|_| self.has_replicates).map(|group| group.name.clone());
        if thin_group.is_none() {
            groups.iter_mut().for_each(|group| group.samples.retain(is_at_conditions));
        }
        let is_slope = variables.iter().any(|&variable| self.values[variable].factor().is_none());
        // Groups come in the order of their cells.
        let raised_group = match &differences[0].cells[..] {
            [(weight, first), (other, second)]
                if differences.len() == 1 && !is_slope && *weight == -other =>
            {
                Some(usize::from((first < second) == (*weight < 0.0)))
            }
            _ => None,
        };
        Ok(Contrast {
            name: folder_name(name),
            description,
            comparisons,
            directions,
            groups,
            thin_group,
            raised_group,
            is_slope,
            variables,
        })
    }

    /// Whether the differences change with the value at which one of the `held` variables is held.
    fn depends_on(&self, variable: usize, differences: &[Difference], held: &DesignCell) -> bool {
        let others = match self.values[variable].factor() {
            Some(factor) => (1..factor.levels.len()).map(|level| level as f64).collect(),
            None => self.values[variable].spread(3),
        };
        differences.iter().any(|difference| {
            let weights = self.comparison(difference, held).weights;
            others.iter().any(|&value| {
                let mut change =
                    self.comparison(difference, &[&[(variable, value)], &held[..]].concat()).weights;
                add_scaled(&mut change, -1.0, &weights);
                dot(&change, &change) > 1e-16 * dot(&weights, &weights)
            })
        })
    }

    fn comparison(&self, difference: &Difference, held: &DesignCell) -> Comparison {
        let row = |cell: &DesignCell| -> Vec<f64> {
            let set = |variable: usize| {
                cell.iter().chain(held).find(|&&(other, _)| other == variable).map(|&(_, value)| value)
            };
            let mean = |column: &super::Regressor| {
                (0..self.samples)
                    .map(|sample| {
                        column.at(|variable| set(variable).unwrap_or(self.values[variable].at(sample)))
                    })
                    .sum::<f64>()
                    / self.samples as f64
            };
            self.columns.iter().map(mean).collect()
        };
        let cells: Vec<_> = difference.cells.iter().map(|(weight, cell)| (*weight, row(cell))).collect();
        let mut weights = vec![0.0; self.columns.len()];
        cells.iter().for_each(|(weight, row)| add_scaled(&mut weights, weight / difference.span, row));
        Comparison { label: difference.label.clone(), weights, span: difference.span, cells }
    }

    fn groups<'a>(
        &self,
        name: &str,
        cells: impl Iterator<Item = &'a DesignCell>,
    ) -> Result<Vec<ComparedGroup>> {
        let is_level = |&(variable, _): &(usize, f64)| self.values[variable].factor().is_some();
        let mut cells: Vec<Vec<(usize, usize)>> = cells
            .map(|cell| {
                cell.iter()
                    .copied()
                    .filter(is_level)
                    .map(|(variable, level)| (variable, level as usize))
                    .collect()
            })
            .collect();
        cells.sort();
        cells.dedup();
        let mut groups = Vec::new();
        for cell in cells {
            let factors = || {
                cell.iter().filter_map(|&(variable, level)| Some((self.values[variable].factor()?, level)))
            };
            let group = ComparedGroup {
                name: factors()
                    .map(|(factor, level)| factor.levels[level].as_str())
                    .collect::<Vec<_>>()
                    .join("_"),
                samples: (0..self.samples)
                    .filter(|&sample| factors().all(|(factor, level)| factor.codes[sample] == level))
                    .collect(),
            };
            if group.samples.len() < 1 + usize::from(self.has_replicates) {
                refuse!(
                    "cannot test {name}: the group '{}' has {}. A difference can only be told from the variation \
                     between individuals with at least two samples a group. {}",
                    group.name,
                    if group.samples.is_empty() { "no sample" } else { "one sample" },
                    unreplicated::REMEDY
                );
            }
            groups.push(group);
        }
        Ok(groups)
    }
}

impl Difference {
    fn step(label: String, variable: usize, low: f64, high: f64) -> Self {
        Self { label, cells: vec![(-1.0, vec![(variable, low)]), (1.0, vec![(variable, high)])], span: 1.0 }
    }

    /// The difference of differences.
    pub(super) fn across(&self, other: &Self) -> Self {
        let crossed = |(left, first): &(f64, DesignCell), (right, second): &(f64, DesignCell)| {
            (left * right, [&first[..], second].concat())
        };
        Self {
            label: if self.label.is_empty() {
                other.label.clone()
            } else {
                format!("({}) by ({})", self.label, other.label)
            },
            cells: self
                .cells
                .iter()
                .flat_map(|left| other.cells.iter().map(move |right| crossed(left, right)))
                .collect(),
            span: self.span * other.span,
        }
    }
}

fn rounded(number: f64) -> String {
    format!("{number:.3e}").parse().unwrap_or(number).to_string()
}

fn folder_name(name: &str) -> String {
    let words = name.replace(" - ", " vs ");
    let words: Vec<&str> = words
        .split(|letter: char| !letter.is_alphanumeric() && letter != '-')
        .filter(|word| !word.is_empty())
        .collect();
    let name: String = words.join("_").trim_start_matches('-').chars().take(60).collect();
    // The run folder keeps these names for itself.
    if matches!(name.to_lowercase().as_str(), "" | "store" | "tiles" | "posterior") {
        format!("{name}_test")
    } else {
        name
    }
}
