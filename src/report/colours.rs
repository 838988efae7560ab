//! The colours of groups of samples.

use super::{Finished, words};
use crate::design::{Factor, Values};
use crate::numeric::linear::quantile;
pub use crate::results::colour::{BLUE, Colour, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION};

/// Okabe and Ito's palette, without its yellow, which is too faint on white.
pub const LEVELS: [Colour; 7] = [BLUE, VERMILION, GREEN, PURPLE, ORANGE, Colour(86, 180, 233), INK];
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

/// A division of the samples.
#[derive(Debug, Clone)]
pub struct Colouring {
    pub compared: Vec<Swatch>,
    /// The samples that are in the model but in no compared group.
    pub others: Option<Swatch>,
}

impl Colouring {
    /// The compared groups, cut by the tested number if there is one.
    pub fn of_test(test: &Finished) -> Self {
        let mut tested =
            test.design.variables().enumerate().filter(|(index, _)| test.contrast.variables.contains(index));
        let number = tested.find_map(|(_, (name, values))| match values {
            Values::Numbers(numbers) => Some((name, numbers)),
            Values::Levels(_) => None,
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
        let mut is_other = vec![true; test.samples.len()];
        groups.iter().flat_map(|group| &group.samples).for_each(|&sample| is_other[sample] = false);
        let samples: Vec<_> = (0..is_other.len()).filter(|&sample| is_other[sample]).collect();
        let others = (!samples.is_empty()).then(|| Swatch {
            name: "not compared".into(),
            colour: GREY.tint(0.6),
            samples,
        });
        Self { others, ..Self::coloured(named, is_ordered) }
    }

    /// A factor's levels or a number's quarters, unless there are more levels than colours.
    pub fn of_variable(name: &str, values: &Values) -> Option<Self> {
        match values {
            Values::Numbers(numbers) => {
                Some(Self::coloured(cut(name, numbers, &(0..numbers.len()).collect::<Vec<_>>(), 4), true))
            }
            Values::Levels(Factor { levels, codes, .. }) => (levels.len() <= LEVELS.len()).then(|| {
                let members = |level| (0..codes.len()).filter(|&sample| codes[sample] == level).collect();
                Self::coloured(levels.iter().cloned().zip((0..).map(members)).collect(), false)
            }),
        }
    }

    fn coloured(named: Vec<(String, Vec<usize>)>, is_ordered: bool) -> Self {
        let palette = if is_ordered { &STEPS[..] } else { &LEVELS };
        let groups = named.into_iter().zip(palette.iter().cycle());
        Self {
            compared: groups.map(|((name, samples), &colour)| Swatch { name, colour, samples }).collect(),
            others: None,
        }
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
