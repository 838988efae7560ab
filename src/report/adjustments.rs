//! The section on what the run estimated and adjusted for: cell types and latent factors.

use askama::Template;

use super::colours::Colouring;
use super::figure::{Axis, Figure, Key};
use super::page::{Captioned, Section};
use super::samples::HEIGHT;
use super::{Finished, words};
use crate::results::summary::LatentFactors;
use crate::samples::CellTypes;

const WIDTH: f64 = 900.0;
/// The dots of one group in the figure, over all types.
const MOST_DOTS: usize = 2000;
/// The groups that the figure and the table have room for.
const MOST_GROUPS: usize = 12;

#[derive(Template)]
#[template(path = "adjustments.html")]
struct AdjustmentsSection<'a> {
    cells: Option<CellsPart<'a>>,
    factors: Option<&'a LatentFactors>,
    test: &'a str,
    regions: usize,
}

struct CellsPart<'a> {
    found: &'a CellTypes,
    figure: Captioned,
    /// Each group's name, its mean fraction of each type, and its mean fit.
    means: Vec<(&'a str, Vec<f64>)>,
}

pub fn section(test: &Finished, groups: &Colouring) -> Option<Section> {
    let summary = test.summary;
    let cells = summary.cell_types.as_ref().map(|found| {
        let mean = |values: &Vec<f64>, samples: &[usize]| {
            samples.iter().map(|&sample| values[sample]).sum::<f64>() / samples.len() as f64
        };
        let means = groups.all().filter(|group| !group.samples.is_empty()).take(MOST_GROUPS).map(|group| {
            let columns = found.fractions.iter().chain([&found.fits]);
            (&*group.name, columns.map(|values| mean(values, &group.samples)).collect())
        });
        let caption =
            "A dot for each sample, and a line at each group's mean. cell_types.tsv has the numbers.";
        let means: Vec<_> = means.collect();
        let figure = Captioned::new("Cell types by group", fractions(found, groups, &means), caption);
        CellsPart { found, figure, means }
    });
    let factors = summary.latent_factors.as_ref();
    let section = AdjustmentsSection { cells, factors, test: &summary.test, regions: summary.calls.regions };
    (section.cells.is_some() || factors.is_some()).then(|| Section::new("Adjustments", section))
}

/// The types side by side, each with a strip of dots for each group.
fn fractions(found: &CellTypes, groups: &Colouring, means: &[(&str, Vec<f64>)]) -> Figure {
    let (mut figure, types) = (Figure::new(WIDTH), found.types.len());
    let shown = || groups.all().filter(|group| !group.samples.is_empty()).take(MOST_GROUPS);
    figure.legend(shown().map(|group| (&*group.name, group.colour, Key::Dot)));
    let top = 115.0 * found.fractions.iter().flatten().copied().fold(0.0, f64::max);
    let x = Axis::new("", 0.0, types as f64).without_ticks();
    let mut panel = figure.panel(HEIGHT, &x, &Axis::new("Share of the cells (%)", -0.02 * top, top));
    let (strip, letters) = (0.8 / means.len() as f64, (100 / types).max(2));
    for (at, (name, fractions)) in found.types.iter().zip(&found.fractions).enumerate() {
        panel.tip(name, |panel| {
            panel.label((at as f64 + 0.5, top), 14.0, &words::shortened(name, letters), super::colours::INK)
        });
        for (place, (group, (_, means))) in shown().zip(means).enumerate() {
            let across = |share: f64| at as f64 + 0.1 + strip * (place as f64 + 0.1 + 0.8 * share);
            let dot = |(rank, sample): (usize, usize)| {
                (across((0.5 + rank as f64 * 0.618_034).fract()), 100.0 * fractions[sample])
            };
            panel.dots(group.some(MOST_DOTS / types).enumerate().map(dot), group.colour.tint(0.6), 4.0);
            panel.line([0.0, 1.0].map(|end| (across(end), 100.0 * means[at])), group.colour, 2.5);
        }
    }
    figure
}
