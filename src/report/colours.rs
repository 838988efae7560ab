//! The colours of groups of samples.

use super::{Finished, words};
use crate::design::ColumnValues;
use crate::numeric::linear::quantile;
pub use crate::results::colour::{BLUE, CHANGES, Colour, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION};
use crate::samples::SheetColumn;

/// Okabe and Ito's palette, without its yellow, which is too faint on white.
const LEVELS: [Colour; 7] = [BLUE, VERMILION, GREEN, PURPLE, ORANGE, Colour(86, 180, 233), INK];
/// Steps of viridis, for the quarters of a number.
const STEPS: [Colour; 4] =
    [Colour(68, 1, 84), Colour(49, 104, 142), Colour(53, 183, 121), Colour(200, 200, 30)];

/// Samples that share a colour.
#[derive(Debug, Clone)]
pub struct Swatch {
    pub name: String,
    pub colour: Colour,
    pub samples: Vec<usize>,
}

impl Swatch {
    /// At most so many of its samples, evenly spread. The page's script chooses the same ones.
    pub fn some(&self, most: usize) -> impl Iterator<Item = usize> {
        let count = most.min(self.samples.len());
        (0..count).map(move |index| self.samples[index * self.samples.len() / count])
    }
}

/// The colour of a level. Beyond the palette, hues lie a golden angle apart.
fn level_colour(level: usize) -> Colour {
    LEVELS.get(level).copied().unwrap_or_else(|| {
        let (hue, middle) = (2.399_963 * level as f64, [125.0, 165.0, 95.0][level % 3]);
        let part = |third: f64| (middle + 85.0 * libm::cos(hue + third * std::f64::consts::TAU / 3.0)) as u8;
        Colour(part(0.0), part(1.0), part(2.0))
    })
}

/// A division of the samples.
#[derive(Debug, Clone)]
pub struct Colouring {
    pub compared: Vec<Swatch>,
    /// The samples that are in none of those.
    pub others: Option<Swatch>,
}

impl Colouring {
    /// The compared groups, cut by the tested number if there is one.
    pub fn of_test(test: &Finished) -> Self {
        let mut tested =
            test.design.variables().enumerate().filter(|(index, _)| test.contrast.variables.contains(index));
        let number = tested.find_map(|(_, (name, values))| match values {
            ColumnValues::Numbers(numbers) => Some((name, numbers)),
            ColumnValues::Levels(_) => None,
        });
        let (groups, mut named) = (&test.contrast.groups, Vec::new());
        let is_ordered = number.is_some() && groups.len() == 1;
        for group in groups {
            match &number {
                Some((name, numbers)) => {
                    let name = format!("{} {name}", group.name);
                    named.extend(cut(name.trim(), numbers, &group.samples, if is_ordered { 4 } else { 2 }));
                }
                None => named.push((group.name.clone(), group.samples.clone())),
            }
        }
        Self::coloured(named, is_ordered, test.samples.len(), "not compared")
    }

    /// A column's levels or its number's quarters, among so many samples.
    pub fn of_column(column: &SheetColumn, samples: usize) -> Self {
        let Some(numbers) = &column.numbers else { return Self::of_levels(column.levels.clone(), samples) };
        let known: Vec<_> = (0..samples).filter(|&sample| !numbers[sample].is_nan()).collect();
        Self::coloured(cut(&column.name, numbers, &known, 4), true, samples, "unknown")
    }

    pub fn of_levels(levels: Vec<(String, Vec<usize>)>, samples: usize) -> Self {
        Self::coloured(levels, false, samples, "unknown")
    }

    /// The samples that are in no named group get the name `rest`.
    fn coloured(named: Vec<(String, Vec<usize>)>, is_ordered: bool, samples: usize, rest: &str) -> Self {
        let mut is_other = vec![true; samples];
        // Cells of a contrast may overlap, and a sample has one colour.
        let mut swatch = |(level, (name, mut samples)): (usize, (String, Vec<usize>))| {
            samples.retain(|&sample| std::mem::take(&mut is_other[sample]));
            Swatch { name, colour: if is_ordered { STEPS[level] } else { level_colour(level) }, samples }
        };
        let compared = named.into_iter().enumerate().map(&mut swatch).collect();
        let samples: Vec<_> = (0..samples).filter(|&sample| is_other[sample]).collect();
        let others =
            (!samples.is_empty()).then(|| Swatch { name: rest.into(), colour: GREY.tint(0.6), samples });
        Self { compared, others }
    }

    /// Every group.
    pub fn all(&self) -> impl Iterator<Item = &Swatch> {
        self.compared.iter().chain(&self.others)
    }
}

/// Cuts samples at a number's quantiles into at most `parts`, keeping ties together.
fn cut(name: &str, numbers: &[f64], samples: &[usize], parts: usize) -> Vec<(String, Vec<usize>)> {
    let mut samples = samples.to_vec();
    samples.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
    let sorted: Vec<f64> = samples.iter().map(|&sample| numbers[sample]).collect();
    let bounds: Vec<f64> = (1..parts).map(|part| quantile(&sorted, part as f64 / parts as f64)).collect();
    // The largest value stands apart from the rest even if most samples have it.
    let part = |sample: usize| {
        bounds
            .partition_point(|&bound| bound < numbers[sample] || numbers[sample] == sorted[sorted.len() - 1])
    };
    let named = |members: &[usize]| {
        let [low, high] = [0, members.len() - 1].map(|end| words::rounded(numbers[members[end]], 3));
        (
            if low == high { format!("{name} {low}") } else { format!("{name} {low} to {high}") },
            members.to_vec(),
        )
    };
    samples.chunk_by(|&a, &b| part(a) == part(b)).map(named).collect()
}
