//! The section on the samples, which is all of `qc`'s page.

use std::io;

use askama::Template;

use super::colours::{Colouring, INK, Swatch};
use super::figure::{Axis, Figure, Key, Point, TextAnchor};
use super::page::{Captioned, Json, Section};
use super::{quantity, words};
use crate::numeric::cluster::Tree;
use crate::results::sample_table::{COMPONENTS, SampleTable};
use crate::samples::{BINS, PrincipalComponent, Profile};
use crate::store::Kind;

/// The width of a figure that shares its row, or fills a telephone's.
pub const HALF: f64 = 440.0;
/// The height of its panel.
pub const HEIGHT: f64 = 230.0;
/// With more samples than this, only some of those that are not flagged get a curve or a branch.
const MOST_CURVES: usize = 200;
/// The same for dots, in one figure and in all colourings together.
const MOST_DOTS: [usize; 2] = [1500, 12_000];
/// The colourings in the menu.
const MOST_COLOURINGS: usize = 60;
/// With more samples than this, a figure has no room to name them all.
pub const MOST_NAMES: usize = 60;

/// A column's name, and its adjusted R² and p-value for each component.
type Associations<'a> = (&'a str, Vec<Option<(f64, f64)>>);

/// The components and the tree in one colouring.
struct Coloured {
    name: String,
    components: Option<Figure>,
    tree: Figure,
}

#[derive(Template)]
#[template(path = "samples.html")]
struct SamplesSection<'a> {
    samples: &'a SampleTable<'a>,
    coloured: Vec<Coloured>,
    /// The columns that have no room in the menu.
    left_out: usize,
    dots: usize,
    figures: Vec<Captioned>,
    components: &'a [PrincipalComponent],
    associations: Vec<Associations<'a>>,
    table: Json,
}

/// The section, with its figures in the first of these colourings. The others are in a menu.
pub fn section(samples: &SampleTable, colourings: &[(String, Colouring)]) -> io::Result<Section> {
    let (checks, groups) = (samples.checks, &colourings[0].1);
    let shown = &colourings[..colourings.len().min(MOST_COLOURINGS)];
    let (dots, tree) = (MOST_DOTS[0].min(MOST_DOTS[1] / shown.len()), SampleTree::new(samples));
    let colour = |(name, groups): &(String, Colouring)| Coloured {
        name: name.clone(),
        components: components(samples, groups, dots),
        tree: tree.figure(samples, groups),
    };
    let distributions = Captioned::new(
        format!("Distribution of {}", quantity(checks.kind)),
        distributions(samples, groups),
        "A curve for each sample. One that stands apart suggests a technical fault.",
    );
    let components = &checks.components[..checks.components.len().min(COMPONENTS)];
    let associations = samples.columns.iter().filter(|column| column.is_informative()).map(|column| {
        (&*column.name, components.iter().map(|own| column.association(&own.scores)).collect())
    });
    let mut table = Json::table(&samples.batch()?, 0..samples.names.len(), usize::MAX);
    if groups.all().count() > 1 {
        table.0["groups"] = members(groups).iter().map(|(_, group)| &*group.name).collect();
    }
    let section = SamplesSection {
        samples,
        coloured: shown.iter().map(colour).collect(),
        left_out: colourings.len() - shown.len(),
        dots,
        figures: [distributions].into_iter().chain(coverage(samples, groups)).chain(sexes(samples)).collect(),
        components,
        associations: associations.collect(),
        table,
    };
    Ok(Section::new("Samples", section))
}

/// Each sample with its group, in the sheet's order, which keeps one group's marks from hiding another's.
fn members(groups: &Colouring) -> Vec<(usize, &Swatch)> {
    let mut members: Vec<_> =
        groups.all().flat_map(|group| group.samples.iter().map(move |&sample| (sample, group))).collect();
    members.sort_by_key(|&(sample, _)| sample);
    members
}

/// Keeps the flagged samples, and about `most` of the rest whatever the order of the sheet.
fn is_drawn(samples: &SampleTable, sample: usize, most: usize) -> bool {
    let golden = (sample as f64 * 0.618_033_988_75).fract();
    !samples.flags[sample].is_empty() || golden * (samples.names.len() as f64) < most as f64
}

fn with_legend(groups: &Colouring, key: Key) -> Figure {
    let mut figure = Figure::new(HALF);
    figure.legend(groups.all().map(|group| (&*group.name, group.colour, key)));
    figure
}

fn tip(samples: &SampleTable, sample: usize, group: &Swatch) -> String {
    format!("{} ({})", words::shortened(&samples.names[sample], 60), words::shortened(&group.name, 40))
}

/// Names the flagged samples, and in a small study all others that have room.
fn scatter(
    samples: &SampleTable,
    groups: &Colouring,
    [x, y]: &[Axis; 2],
    most: usize,
    place: &dyn Fn(usize) -> Point,
) -> Figure {
    let (mut figure, count) = (with_legend(groups, Key::Dot), samples.names.len());
    let mut panel = figure.panel(HEIGHT, x, y);
    let diameter = (40.0 / (count as f64).sqrt()).clamp(4.0, 9.0);
    let mut drawn = members(groups);
    drawn.retain(|&(sample, _)| {
        is_drawn(samples, sample, most) && (place(sample).0 + place(sample).1).is_finite()
    });
    for &(sample, group) in &drawn {
        panel.tip(&tip(samples, sample, group), |panel| panel.dots([place(sample)], group.colour, diameter));
    }
    let is_flagged = |sample: usize| !samples.flags[sample].is_empty();
    drawn.retain(|&(sample, _)| count <= MOST_NAMES || is_flagged(sample));
    drawn.sort_by_key(|&(sample, _)| !is_flagged(sample));
    let names =
        drawn.iter().map(|&(sample, _)| (place(sample), words::shortened(&samples.names[sample], 20)));
    panel.name_points(&names.take(MOST_NAMES).collect::<Vec<_>>());
    figure
}

/// The first two components, if there are two.
pub fn components(samples: &SampleTable, groups: &Colouring, most: usize) -> Option<Figure> {
    let [first, second, ..] = &samples.checks.components[..] else { return None };
    let axes = [(1, first), (2, second)].map(|(number, own)| {
        let title = format!("Component {number} ({} of the variance)", words::percent(own.share));
        Axis::spanning(title, own.scores.iter().map(|score| 1.1 * score))
    });
    Some(scatter(samples, groups, &axes, most, &|sample| (first.scores[sample], second.scores[sample])))
}

/// The clustering of the samples that are drawn.
pub struct SampleTree {
    drawn: Vec<usize>,
    tree: Tree,
}

impl SampleTree {
    pub fn new(samples: &SampleTable) -> Self {
        let drawn = (0..samples.names.len()).filter(|&sample| is_drawn(samples, sample, MOST_CURVES));
        let drawn: Vec<_> = drawn.take(2 * MOST_CURVES).collect();
        Self { tree: samples.checks.tree(&drawn), drawn }
    }

    pub fn figure(&self, samples: &SampleTable, groups: &Colouring) -> Figure {
        let (mut figure, members, leaves) =
            (with_legend(groups, Key::Dot), members(groups), self.drawn.len());
        let has_names = leaves <= MOST_NAMES;
        (figure.left, figure.right) = (16.0, if has_names { 150.0 } else { 22.0 });
        let x = Axis::new("Root mean square difference", -1.03 * self.tree.height(), 0.0).of_sizes();
        let y = Axis::new("", 0.3 - leaves as f64, 0.7).without_ticks();
        let mut panel = figure.panel((14.0 * leaves as f64).clamp(HEIGHT, 14.0 * MOST_NAMES as f64), &x, &y);
        panel.lines(
            self.tree.joins.iter().map(|join| join.map(|(place, height)| (-height, -place))),
            INK,
            1.0,
        );
        for (place, &leaf) in self.tree.order.iter().enumerate() {
            let ((sample, group), point) = (members[self.drawn[leaf]], (0.0, -(place as f64)));
            panel.tip(&tip(samples, sample, group), |panel| {
                panel.dots([point], group.colour, if has_names { 9.0 } else { 5.0 })
            });
            if has_names {
                panel.text(
                    point,
                    (9.0, 4.0),
                    &words::shortened(&samples.names[sample], 17),
                    TextAnchor::Start,
                );
            }
        }
        figure
    }
}

/// Plots the first two measures that these data have.
fn coverage(samples: &SampleTable, groups: &Colouring) -> Option<Captioned> {
    let (profiles, kind) = (&samples.checks.profiles, samples.checks.kind);
    let (has_gaps, has_depths) = (profiles.iter().any(|own| own.covered < 0.99), kind == Kind::Counts);
    let mean = format!("Mean {}", quantity(kind));
    let measure = |applies: bool, title, value: fn(&Profile) -> f64| {
        applies.then(|| (title, profiles.iter().map(value).collect::<Vec<_>>()))
    };
    let measures = [
        measure(has_gaps, "Loci with a value (%)", |own| 100.0 * own.covered),
        measure(has_depths, "Mean reads at a covered locus", |own| own.depth),
        measure(!has_gaps && !has_depths, &mean, |own| own.mean),
        Some(("Distance from the rest of its group", samples.distances.clone())),
    ];
    let [x, y, ..] = &measures.into_iter().flatten().collect::<Vec<_>>()[..] else { return None };
    // Some room keeps samples that are nearly alike from looking far apart.
    let axes = [x, y].map(|(title, values)| {
        Axis::spanning(*title, values.iter().flat_map(|own| [0.95 * own, (1.05 * own).min(own.max(100.0))]))
    });
    let figure = scatter(samples, groups, &axes, MOST_DOTS[0], &|sample| (x.1[sample], y.1[sample]));
    let caption = match has_gaps {
        true => "A missing value is never read as zero.",
        false => "Every sample has a value at 99% of the loci or more.",
    };
    Some(Captioned::new("Coverage and outliers", figure, caption))
}

/// What X and Y say, coloured by what the sheet says or else by what is inferred.
fn sexes(samples: &SampleTable) -> Option<Captioned> {
    let (sexes, count) = (samples.checks.sexes.as_ref()?, samples.names.len());
    let (groups, source) = match crate::samples::SheetColumn::of_sexes(&samples.columns) {
        Some(column) => (Colouring::of_column(column, count), "the sheet's sex"),
        None => {
            let own = |sex| (0..count).filter(|&sample| sexes.inferred[sample] == Some(sex)).collect();
            (
                Colouring::of_levels(["female", "male"].map(|sex| (sex.into(), own(sex))).into(), count),
                "the inferred sex",
            )
        }
    };
    let order = Vec::from_iter((1..=count).map(|place| place as f64));
    let measures =
        [("Unmethylated share of X", &sexes.x_unmethylated), ("Relative coverage of Y", &sexes.y_coverage)];
    let known = measures.into_iter().filter(|(_, values)| values.iter().any(|value| value.is_finite()));
    let [x, y, ..] = known.chain([("Row of the sheet", &order)]).collect::<Vec<_>>()[..] else { return None };
    let axes =
        [x, y].map(|(title, values)| Axis::spanning(title, values.iter().map(|own| 1.05 * own).chain([0.0])));
    let figure = scatter(samples, &groups, &axes, MOST_DOTS[0], &|sample| (x.1[sample], y.1[sample]));
    let caption = format!(
        "A female has few unmethylated loci on X, and little coverage of Y. The colours are {source}."
    );
    Some(Captioned::new("Sex", figure, caption))
}

fn distributions(samples: &SampleTable, groups: &Colouring) -> Figure {
    let (mut figure, (low, high), profiles) =
        (with_legend(groups, Key::Line), samples.checks.range, &samples.checks.profiles);
    let highest = profiles.iter().flat_map(|sample| sample.histogram).fold(0.0, f64::max);
    let x = Axis::new(if samples.checks.kind == Kind::Signal { "Signal" } else { "Methylation" }, low, high);
    let mut panel = figure.panel(HEIGHT, &x, &Axis::new("Loci (%)", 0.0, 105.0 * highest));
    let (tint, width) = if profiles.len() > 40 { (0.6, 0.6) } else { (0.85, 1.3) };
    for (sample, group) in members(groups).into_iter().filter(|own| is_drawn(samples, own.0, MOST_CURVES)) {
        let point = |bin| {
            (low + (high - low) * (bin as f64 + 0.5) / BINS as f64, 100.0 * profiles[sample].histogram[bin])
        };
        panel.tip(&tip(samples, sample, group), |panel| {
            panel.line((0..BINS).map(point), group.colour.tint(tint), width)
        });
    }
    figure
}
