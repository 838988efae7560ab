//! The section on the samples.

use askama::Template;
use serde_json::{Value, json};

use super::checks::{BINS, Checks, LEAST_COVERED, LEAST_DEPTH, MOST_DISTANCE, Profile};
use super::colours::{Colouring, INK, Swatch};
use super::components::PrincipalComponent;
use super::figure::{Axis, Figure, Key, Point};
use super::page::{Captioned, Json, Section};
use super::{Finished, words};
use crate::design::Values;
use crate::numeric::linear::dot;
use crate::store::Kind;

/// The width of a figure that shares its row.
pub const HALF: f64 = 524.0;
/// The height of its panel.
pub const HEIGHT: f64 = 230.0;
/// With more samples than this, only some of those that are not flagged get a curve.
const MOST_CURVES: usize = 300;
/// The same for dots.
const MOST_DOTS: usize = 1500;
const MOST_VARIABLES: usize = 8;

#[derive(Template)]
#[template(path = "samples.html")]
struct SamplesSection<'a> {
    checks: &'a Checks,
    imported: usize,
    is_thinned: bool,
    /// The components in each colouring.
    components: Vec<(String, Figure)>,
    figures: Vec<Captioned>,
    explained: Vec<[String; 5]>,
    table: Json,
}

pub fn section(test: &Finished, checks: &Checks, groups: &Colouring, samples: &[Profile]) -> Section {
    let mut components = Vec::new();
    if let [first, second, ..] = &checks.components[..] {
        let axis = |number, own: &PrincipalComponent| {
            Axis::spanning(
                format!("PrincipalComponent {number} ({} of the variance)", words::percent(own.share)),
                own.scores.clone(),
            )
        };
        let (axes, place) = ([axis(1, first), axis(2, second)], |sample: usize| {
            (first.scores[sample], second.scores[sample])
        });
        let variables =
            test.design.variables().enumerate().filter(|(index, _)| test.contrast.variables != [*index]);
        let others =
            variables.filter_map(|(_, (name, values))| Some((Colouring::of_variable(&name, values)?, name)));
        components = std::iter::once((groups.clone(), test.summary.test.clone()))
            .chain(others.take(MOST_VARIABLES))
            .map(|(groups, name)| (name, scatter(test, &groups, samples, &axes, &place)))
            .collect();
    }
    let distributions = Captioned::new(
        format!("Distribution of {}", test.quantity()),
        distributions(test, checks, groups, samples),
        "A curve for each sample, or for a few hundred if there are more. One that stands apart suggests a technical fault.",
    );
    let section = SamplesSection {
        checks,
        imported: test.study.store.loci(),
        is_thinned: samples.len() > MOST_DOTS,
        components,
        figures: [distributions].into_iter().chain(coverage(test, groups, samples)).collect(),
        explained: explained(test, &checks.components),
        table: Json(table(test, groups, samples)),
    };
    Section::new("Samples", section)
}

/// Plots the first two measures that these data have.
fn coverage(test: &Finished, groups: &Colouring, samples: &[Profile]) -> Option<Captioned> {
    let (has_gaps, has_depths) =
        (samples.iter().any(|own| own.covered < 0.99), test.summary.data == Kind::Counts);
    let mean = format!("Mean {}", test.quantity());
    let measure = |applies: bool, title, value: fn(&Profile) -> f64| applies.then_some((title, value));
    let measures = [
        measure(has_gaps, "Loci with a value (%)", |own| 100.0 * own.covered),
        measure(has_depths, "Mean reads at a covered locus", |own| own.depth),
        measure(!has_gaps && !has_depths, &mean, |own| own.mean),
        measure(true, "Distance from its group", |own| own.distance),
    ];
    let [x, y, ..] = measures.into_iter().flatten().collect::<Vec<_>>()[..] else { return None };
    // Some room keeps samples that are nearly alike from looking far apart.
    let axis = |(title, value): (&str, fn(&Profile) -> f64)| {
        Axis::spanning(
            title,
            samples
                .iter()
                .flat_map(|own| [0.95 * value(own), (1.05 * value(own)).min(value(own).max(100.0))]),
        )
    };
    let figure = scatter(test, groups, samples, &[axis(x), axis(y)], &|sample| {
        (x.1(&samples[sample]), y.1(&samples[sample]))
    });
    let caption = match (
        has_gaps,
        test.summary.settings.model.method().estimator == crate::posterior::Estimator::Coefficients,
    ) {
        (false, _) => "Every sample has a value at 99% of the loci or more.",
        (true, false) => "A missing value gets no weight in the model, and is never read as zero.",
        (true, true) => "As published, a missing value is filled with its locus's fitted value.",
    };
    Some(Captioned::new("Coverage and outliers", figure, caption))
}

/// Each sample with its group, in the sheet's order, which keeps one group's marks from hiding another's.
fn members(groups: &Colouring) -> Vec<(usize, &Swatch)> {
    let mut members: Vec<_> =
        groups.all().flat_map(|group| group.samples.iter().map(move |&sample| (sample, group))).collect();
    members.sort_by_key(|&(sample, _)| sample);
    members
}

fn with_legend(groups: &Colouring, key: Key) -> Figure {
    let mut figure = Figure::new(HALF);
    figure.legend(groups.all().map(|group| (&*group.name, group.colour, key)));
    figure
}

fn scatter(
    test: &Finished,
    groups: &Colouring,
    samples: &[Profile],
    [x, y]: &[Axis; 2],
    place: &dyn Fn(usize) -> Point,
) -> Figure {
    let mut figure = with_legend(groups, Key::Dot);
    let mut panel = figure.panel(HEIGHT, x, y);
    let diameter = (40.0 / (samples.len() as f64).sqrt()).clamp(4.0, 9.0);
    for (sample, group) in
        members(groups).into_iter().filter(|(sample, _)| is_drawn(samples, *sample, MOST_DOTS))
    {
        panel.tip(&words::shortened(&test.samples[sample], 60), |panel| {
            panel.dots([place(sample)], group.colour, diameter)
        });
    }
    let mut labelled: Vec<Point> = Vec::new();
    for sample in
        (0..samples.len()).filter(|&sample| !samples[sample].flags.is_empty() && place(sample).1.is_finite())
    {
        let (left, top) = panel.pixel(place(sample));
        if labelled.len() < 8
            && labelled.iter().all(|other| (other.0 - left).abs() > 130.0 || (other.1 - top).abs() > 14.0)
        {
            panel.label(place(sample), -7.0, &words::shortened(&test.samples[sample], 20), INK);
            labelled.push((left, top));
        }
    }
    figure
}

/// Keeps the flagged samples, and about `most` of the rest whatever the order of the sheet.
fn is_drawn(samples: &[Profile], sample: usize, most: usize) -> bool {
    let golden = (sample as f64 * 0.618_033_988_75).fract();
    !samples[sample].flags.is_empty() || golden * (samples.len() as f64) < most as f64
}

fn distributions(test: &Finished, checks: &Checks, groups: &Colouring, samples: &[Profile]) -> Figure {
    let (mut figure, (low, high)) = (with_legend(groups, Key::Line), checks.range);
    let highest = samples.iter().flat_map(|sample| sample.histogram).fold(0.0, f64::max);
    let x = Axis::new(if test.summary.data == Kind::Signal { "Signal" } else { "Methylation" }, low, high);
    let mut panel = figure.panel(HEIGHT, &x, &Axis::new("Loci (%)", 0.0, 105.0 * highest));
    let (tint, width) = if samples.len() > 40 { (0.6, 0.6) } else { (0.85, 1.3) };
    for (sample, group) in
        members(groups).into_iter().filter(|(sample, _)| is_drawn(samples, *sample, MOST_CURVES))
    {
        let point = |bin| {
            (low + (high - low) * (bin as f64 + 0.5) / BINS as f64, 100.0 * samples[sample].histogram[bin])
        };
        panel.tip(&words::shortened(&test.samples[sample], 60), |panel| {
            panel.line((0..BINS).map(point), group.colour.tint(tint), width)
        });
    }
    figure
}

/// The share of a component's variance that a variable explains, adjusted for its degrees of freedom.
fn adjusted_share(scores: &[f64], values: &Values) -> f64 {
    let samples = scores.len() as f64;
    let (share, parameters) = match values {
        Values::Numbers(numbers) => {
            let mean = numbers.iter().sum::<f64>() / samples;
            let centred: Vec<f64> = numbers.iter().map(|number| number - mean).collect();
            (dot(&centred, scores).powi(2) / dot(&centred, &centred), 2.0)
        }
        Values::Levels(factor) => {
            let mut sums = vec![0.0; factor.levels.len()];
            factor.codes.iter().zip(scores).for_each(|(&level, score)| sums[level] += score);
            (
                sums.iter().zip(factor.sizes()).map(|(sum, size)| sum * sum / size as f64).sum(),
                sums.len() as f64,
            )
        }
    };
    (1.0 - (1.0 - share) * (samples - 1.0) / (samples - parameters)).max(0.0)
}

fn explained(test: &Finished, components: &[PrincipalComponent]) -> Vec<[String; 5]> {
    let row = |name: String, share: &dyn Fn(&PrincipalComponent) -> f64| {
        let cell = |index: usize| {
            components.get(index).map_or("–".into(), |own| format!("{:.0}%", 100.0 * share(own)))
        };
        [name, cell(0), cell(1), cell(2), cell(3)]
    };
    let variables =
        test.design.variables().map(|(name, values)| row(name, &|own| adjusted_share(&own.scores, values)));
    [row("Share of all variance".into(), &|own| own.share)].into_iter().chain(variables).collect()
}

/// The flagged samples come first.
fn table(test: &Finished, groups: &Colouring, samples: &[Profile]) -> Value {
    let mut members = members(groups);
    members.sort_by_key(|&(sample, _)| (samples[sample].flags.is_empty(), sample));
    let short = |number: f64| json!((number * 1e4).round() / 1e4);
    let mut columns = vec![
        json!({ "title": "Sample" }),
        json!({ "title": "Group" }),
        json!({ "title": "Loci with a value", "format": "percent" }),
        json!({ "title": format!("Mean {}", test.quantity()), "format": "fixed" }),
        json!({ "title": "Distance", "format": "fixed" }),
    ];
    let has_depths = test.summary.data == Kind::Counts;
    columns.extend(has_depths.then(|| json!({ "title": "Mean reads", "format": "short" })));
    columns.push(json!({ "title": "Flags" }));
    let rows = members.into_iter().map(|(sample, group)| {
        let own = &samples[sample];
        let numbers =
            [own.covered, own.mean, own.distance].into_iter().chain(has_depths.then_some(own.depth));
        [json!(test.samples[sample]), json!(group.name)]
            .into_iter()
            .chain(numbers.map(short))
            .chain([json!(own.flags.join(", "))])
            .collect()
    });
    json!({ "columns": columns, "rows": rows.collect::<Vec<Value>>() })
}
