//! The section on single loci: their lists, and every locus by its place, its difference and its rank.

use std::f64::consts::{LN_2, LN_10};

use askama::Template;

use super::colours::{CHANGES, Colour, GREY, INK};
use super::figure::{Axis, Figure, Key, Panel, Point, text_width};
use super::overview::{CLASSES, FINE_PER_UNIT, Overview};
use super::page::{Captioned, Section};
use super::regions::RegionList;
use super::samples::{HALF, HEIGHT};
use super::{Finished, fit, words};
use crate::genome::Genome;
use crate::numeric::distribution::ln_normal_tail;

const WIDTH: f64 = 1080.0;

#[derive(Template)]
#[template(path = "genome.html")]
struct GenomeSection<'a> {
    test: &'a Finished<'a>,
    along: Captioned,
    figures: Vec<Captioned>,
}

pub fn section(test: &Finished, overview: &Overview, regions: &RegionList) -> Section {
    let caption = "Each dot is a locus or several that coincide. Loci are evenly spaced, whatever the gaps between them.";
    let labels = if !regions.loci.is_empty() {
        " A dot is coloured if a quarter of its loci lie in regions. Numbers are the regions' ranks."
    } else {
        ""
    };
    let along =
        Captioned::new("Every locus", along(test, overview, regions, CHANGES), [caption, labels].concat());
    let caption = "The p-values are those of single loci, before any correction. A region gathers evidence from its loci, \
                   so it may hold weak ones.";
    let volcano = Captioned::new("Volcano plot", volcano(test, overview, CHANGES), caption);
    let caption = "λ is the median z² over what chance gives. Well above 1, it means widespread differences, or a batch or \
                   a mixture of cells that follows the tested term; below 1, a test that is too cautious.";
    let figures = [volcano, Captioned::new("QQ plot", quantiles(overview), caption)];
    let figures = figures.into_iter().chain(fit::relabelled(test)).collect();
    Section::new("Loci", GenomeSection { test, along, figures })
}

/// −log₁₀ of a two-sided p-value.
fn evidence(z: f64) -> f64 {
    -(ln_normal_tail(z) + LN_2) / LN_10
}

/// The QQ plot of the loci's p-values.
pub fn quantiles(overview: &Overview) -> Figure {
    let (loci, mut rank, mut points) = (overview.sizes.iter().sum::<u64>() as f64, 0, Vec::<Point>::new());
    let expected = |rank: u64| -libm::log10((rank as f64 + 0.5) / loci);
    for (bin, &count) in overview.sizes.iter().enumerate().rev().filter(|(_, count)| **count > 0) {
        // Loci that would lie on the same pixel share a dot.
        for own in (rank..rank + count).step_by(1 + rank as usize / 100) {
            if points.last().is_none_or(|last| last.0 - expected(own) > 0.004) {
                points.push((expected(own), evidence((bin as f64 + 0.5) / FINE_PER_UNIT)));
            }
        }
        rank += count;
    }
    let (mut figure, (right, top)) = (Figure::new(HALF), points.first().copied().unwrap_or_default());
    figure.remark(&format!("λ = {:.2}", overview.inflation()));
    let x = Axis::new("Expected −log10 p", 0.0, 1.05 * right);
    let mut panel = figure.panel(HEIGHT, &x, &Axis::new("Observed −log10 p", 0.0, 1.05 * top.max(right)));
    panel.guide([(0.0, 0.0), (right, right)]);
    panel.dots(points, INK, 3.0);
    figure
}

/// Each class's name and colour.
fn classes(test: &Finished, [loss, gain]: [Colour; 2]) -> Vec<(String, Colour, u8)> {
    let [lower, higher] =
        test.directions().map(|direction| format!("region, {}", words::shortened(&direction, 28)));
    let mut classes = vec![("other loci".into(), GREY.tint(0.5), CLASSES[0])];
    match test.summary.calls.regions {
        0 => classes[0].0 = "loci".into(),
        _ if test.has_direction() => classes.extend([(lower, loss, CLASSES[1]), (higher, gain, CLASSES[2])]),
        _ => classes.push(("in a called region".into(), gain, CLASSES[2])),
    }
    classes
}

/// Draws the runs of cells that each class occupies, on axes that `axes` makes from all their ends.
fn cloud<'a>(
    figure: &'a mut Figure,
    classes: Vec<(String, Colour, u8)>,
    runs: [Vec<[Point; 2]>; 3],
    axes: impl FnOnce(&[Point]) -> [Axis; 2],
) -> Panel<'a> {
    figure.legend(classes.iter().map(|(name, colour, _)| (&**name, *colour, Key::Dot)));
    let [x, y] = axes(runs.concat().as_flattened());
    let mut panel = figure.panel(HEIGHT, &x, &y);
    for (_, colour, class) in classes {
        panel.lines(
            runs[usize::from(class)]
                .iter()
                .map(|run| run[..if run[0] == run[1] { 1 } else { 2 }].iter().copied()),
            colour,
            2.6,
        );
    }
    panel
}

pub fn volcano(test: &Finished, overview: &Overview, changes: [Colour; 2]) -> Figure {
    let placed = |(x, z): Point| (x, evidence(z));
    let runs = overview.volcano.runs().map(|runs| runs.into_iter().map(|run| run.map(placed)).collect());
    let mut figure = Figure::new(HALF);
    cloud(&mut figure, classes(test, changes), runs, |ends| {
        let title = format!(
            "{} in {}",
            if test.has_direction() { "Difference" } else { "Largest difference" },
            if test.summary.settings.design.variability {
                "spread"
            } else {
                super::quantity(test.summary.data)
            }
        );
        let highest = ends.iter().map(|end| end.1).fold(1.0, f64::max);
        [
            Axis::spanning(title, ends.iter().flat_map(|end| [end.0, -end.0])),
            Axis::new("−log10 p", 0.0, 1.05 * highest),
        ]
    });
    figure
}

pub fn along(test: &Finished, overview: &Overview, regions: &RegionList, changes: [Colour; 2]) -> Figure {
    let (genome, mut figure) = (&test.study.genome, Figure::new(WIDTH));
    let title = match &genome.names[..] {
        [only] => format!("Loci in order along {}", words::shortened(only, 40)),
        all => format!("Loci in order along {} contigs", words::count(all.len())),
    };
    let mut panel = cloud(&mut figure, classes(test, changes), overview.genome.runs(), |ends| {
        let room = ends.iter().flat_map(|end| [1.1 * end.1, 0.0]);
        [Axis::new(title, -1.004, 1.004).without_ticks(), Axis::spanning("z", room)]
    });
    let place = |locus: f64| 2.0 * locus / genome.loci() as f64 - 1.0;
    if genome.names.len() == 1 {
        for &(locus, position) in &overview.marks {
            let text = if overview.marks.last().is_some_and(|last| last.1 < 2e6) {
                words::count(position as usize)
            } else {
                format!("{:.1} Mb", position / 1e6)
            };
            panel.label((place(locus as f64 + 0.5), f64::NEG_INFINITY), 17.0, &text, INK);
        }
    } else {
        name_contigs(&mut panel, genome, place);
    }
    let mut labelled: Vec<(Point, f64)> = Vec::new();
    for (region, &(locus, z)) in regions.called().iter().zip(&overview.peaks) {
        let text =
            format!("{} {}", region.rank, words::shortened(regions.gene(region).unwrap_or_default(), 16));
        let point = (place(locus as f64 + 0.5), z);
        let ((x, y), half) = (panel.pixel(point), text_width(&text) / 2.0);
        if labelled
            .iter()
            .all(|((left, top), other)| (left - x).abs() > half + other + 2.0 || (top - y).abs() > 13.0)
        {
            panel.label(point, if z < 0.0 { 15.0 } else { -6.0 }, text.trim(), INK);
            labelled.push(((x, y), half));
        }
    }
    figure
}

/// Shades every other contig that is wide enough to see, and names those that have room.
fn name_contigs(panel: &mut Panel, genome: &Genome, place: impl Fn(f64) -> f64) {
    let wide = (0..genome.names.len()).filter(|&contig| genome.contig(contig).len() * 400 >= genome.loci());
    let ends =
        |contig: usize| [genome.contig(contig).start, genome.ends[contig]].map(|locus| place(locus as f64));
    let band = |contig| [(ends(contig)[0], f64::NEG_INFINITY), (ends(contig)[1], f64::INFINITY)];
    panel.boxes(wide.clone().skip(1).step_by(2).map(band), 0.0, INK, 0.05);
    let mut taken = 0.0;
    for contig in wide {
        let name = &genome.names[contig];
        let name = if genome.names.len() > 12 { name.strip_prefix("chr").unwrap_or(name) } else { name };
        let (name, middle) =
            (words::shortened(name, 20), (ends(contig).iter().sum::<f64>() / 2.0, f64::NEG_INFINITY));
        let (x, half) = (panel.pixel(middle).0, text_width(&name) / 2.0);
        if x - half > taken + 3.0 {
            panel.label(middle, 17.0, &name, INK);
            taken = x + half;
        }
    }
}
