//! How well the models fit: the regions against the relabellings', and the hidden Markov model.

use askama::Template;

use super::colours::{BLUE, GREY, INK, VERMILION};
use super::figure::{Axis, Figure, Key};
use super::overview::{Overview, PER_UNIT, REACH};
use super::page::{Captioned, Section};
use super::samples::{HALF, HEIGHT};
use super::{Finished, words};
use crate::hmm::GroupFit;
use crate::hmm::{Fit, Model};

/// With more groups of parameters than this, their transitions are drawn for an even choice of them.
const MOST_CURVES: usize = 50;

/// The figure of the observed regions against those of the relabellings, if there were any.
pub fn relabelled(test: &Finished) -> Option<Captioned> {
    let calibration = test.summary.calibration.as_ref().filter(|own| !own.regions.curve.is_empty())?;
    let curve = &calibration.regions.curve;
    // A count of zero has no place on the axis, and ends its curve.
    let series = |count: fn(&(f32, u64, f64)) -> f64| {
        let points = curve.iter().filter(|own| count(own) > 0.0);
        points.map(|own| (f64::from(own.0).sqrt(), libm::log10(count(own)))).collect::<Vec<_>>()
    };
    let (observed, null) = (series(|own| own.1 as f64), series(|own| own.2));
    let x = Axis::spanning(
        "Square root of the score, on the scale of |z|",
        curve.iter().map(|own| f64::from(own.0).sqrt()),
    );
    let y = Axis::spanning(
        "Regions that reach it",
        observed.iter().chain(&null).map(|own| own.1).chain([0.0, 1.0]),
    );
    let mut figure = Figure::new(HALF);
    figure.legend([("true labels", VERMILION, Key::Line), ("mean of the relabellings", GREY, Key::Line)]);
    let mut panel = figure.panel(HEIGHT, &x, &y.powers());
    panel.line(null, GREY, 2.0);
    panel.line(observed, VERMILION, 2.0);
    let caption = format!(
        "The scan was repeated on {}. Where nothing differs the two curves run together; the ratio of the lower to the \
         upper is about the share of false regions at that score.",
        calibration.description
    );
    Some(Captioned::new("Regions against relabelled data", figure, caption))
}

/// The mean over the groups of parameters, weighted by their loci.
fn pooled(fits: &[GroupFit], value: impl Fn(&Fit) -> f64) -> f64 {
    let loci: usize = fits.iter().map(|own| own.fit.loci).sum();
    fits.iter().map(|own| own.fit.loci as f64 * value(&own.fit)).sum::<f64>() / loci.max(1) as f64
}

#[derive(Template)]
#[template(path = "fit.html")]
struct FitSection {
    /// The sets of parameters, and those that did not converge.
    sets: usize,
    unsettled: usize,
    /// None unless regions and LIS both have calls: noise alone fills the second state a little.
    non_null_share: Option<f64>,
    figures: Vec<Captioned>,
}

pub fn section(test: &Finished, overview: &Overview) -> Section {
    let (summary, fits) = (test.summary, &test.summary.hmm.0);
    let caption = if summary.used_latent_factors() {
        "The model sees scores that discount the noise which samples share across the genome, while the bars are the plain z \
         of sites.parquet. Bars that are wider than the curve, or shifted, point to such noise or to more change in one direction."
    } else {
        "The fitted mixture of null and differing loci should follow the bars."
    };
    let mut figures =
        vec![Captioned::new("Scores and the fitted densities", densities(test, overview), caption)];
    if summary.settings.hmm.model != Model::Independent {
        let caption = "The chance that a locus differs, given the state of the one before; a curve for each set of parameters. \
                       The wider the gap between the colours, the more a locus learns from its neighbours.";
        figures.push(Captioned::new("Dependence between neighbours", transitions(fits), caption));
    }
    let unsettled = fits.iter().filter(|own| !own.fit.converged).count();
    let has_calls = summary.calls.regions > 0 && summary.calls.lis > 0;
    let non_null_share = has_calls.then(|| pooled(fits, |fit| fit.non_null_share));
    Section::new("HMM", FitSection { sets: fits.len(), unsettled, non_null_share, figures })
}

fn densities(test: &Finished, overview: &Overview) -> Figure {
    let (fits, has_sign) = (&test.summary.hmm.0, test.has_direction());
    let bars: Vec<_> = (overview.histogram.iter().enumerate().filter(|(_, count)| **count > 0))
        .map(|(bin, &count)| {
            let (left, height) =
                (bin as f64 / PER_UNIT - REACH, count as f64 * PER_UNIT / test.summary.loci as f64);
            [(left, 0.0), (left + 0.9 / PER_UNIT, height)]
        })
        .collect();
    let reach = bars.iter().filter(|bar| bar[1].1 > 2e-4).map(|bar| bar[0].0.abs()).fold(4.0, f64::max);
    let low = if has_sign { -reach } else { 0.0 };
    // An overall test's z has no sign, so both halves of a density fall on it.
    let curve = |density: &dyn Fn(&Fit, f64) -> f64| {
        let folded =
            |z: f64| pooled(fits, |fit| density(fit, z) + if has_sign { 0.0 } else { density(fit, -z) });
        (0..=160)
            .map(|step| low + (reach - low) * f64::from(step) / 160.0)
            .map(|z| (z, folded(z)))
            .collect::<Vec<_>>()
    };
    let null = curve(&|fit, z| (1.0 - fit.non_null_share) * fit.null.density(z));
    let non_null =
        curve(&|fit, z| fit.non_null_share * fit.non_null.density(fit.null.standardise(z)) / fit.null.sd);
    let both: Vec<_> =
        null.iter().zip(&non_null).map(|(null, non_null)| (null.0, null.1 + non_null.1)).collect();
    let highest = bars.iter().map(|bar| &bar[1]).chain(&both).map(|point| point.1).fold(0.0, f64::max);
    let mut figure = Figure::new(HALF);
    figure.legend([
        ("loci", GREY.tint(0.35), Key::Area),
        ("null", BLUE, Key::Line),
        ("differing", VERMILION, Key::Line),
        ("both", INK, Key::Line),
    ]);
    let mut panel =
        figure.panel(HEIGHT, &Axis::new("z", low, reach), &Axis::new("Density", 0.0, 1.05 * highest));
    panel.boxes(bars, 0.0, GREY, 0.35);
    panel.line(both, INK, 2.2);
    panel.line(null, BLUE, 1.5);
    panel.line(non_null, VERMILION, 1.5);
    figure
}

fn transitions(fits: &[GroupFit]) -> Figure {
    let states = [("after a null locus", BLUE), ("after a differing locus", VERMILION)];
    let mut figure = Figure::new(HALF);
    figure.legend(states.map(|(name, colour)| (name, colour, Key::Line)));
    let x = Axis::new("Bases from the locus before", 0.0, 5.3).powers();
    let mut panel = figure.panel(HEIGHT, &x, &Axis::new("Chance of differing", -0.02, 1.02));
    for (state, (_, colour)) in states.into_iter().enumerate() {
        let curves = fits.iter().step_by(1 + fits.len() / MOST_CURVES).map(|own| {
            let powers = (0..=26).map(|step| f64::from(step) / 5.0);
            powers.map(move |power| {
                (power, own.fit.transitions.non_null_after(libm::exp10(power).round() as u32)[state])
            })
        });
        panel.lines(curves, colour, if fits.len() > 4 { 0.8 } else { 2.0 });
    }
    figure
}
