//! The section on the whole genome: every locus by its place, and by its difference.

use std::f64::consts::{LN_2, LN_10};

use askama::Template;

use super::colours::{BLUE, Colour, GREY, INK, VERMILION};
use super::figure::{Axis, Figure, Key, Panel, Point, text_width};
use super::overview::{CLASSES, Overview};
use super::page::{Captioned, Section};
use super::regions::RegionList;
use super::samples::{HALF, HEIGHT};
use super::{Finished, fit, words};
use crate::genome::Genome;
use crate::numeric::distribution::ln_normal_tail;

const WIDTH: f64 = 1080.0;
const MOST_LABELS: usize = 10;

#[derive(Template)]
#[template(path = "genome.html")]
struct GenomeSection {
    along: Captioned,
    figures: Vec<Captioned>,
}

pub fn section(test: &Finished, overview: &Overview, regions: &RegionList) -> Section {
    let caption = "Each dot is a locus or several that coincide. Loci are evenly spaced, whatever the gaps between them.";
    let labels = if regions.called > 0 {
        " A dot is coloured if a quarter of its loci lie in regions. Numbers are the regions' ranks."
    } else {
        ""
    };
    let along = Captioned::new("Every locus", along(test, overview, regions), [caption, labels].concat());
    let caption = "The p-values are those of single loci, before any correction. A region gathers evidence from its loci, \
                   so it may hold weak ones.";
    let figures =
        [Some(Captioned::new("Volcano plot", volcano(test, overview), caption)), fit::relabelled(test)];
    Section::new("Genome", GenomeSection { along, figures: figures.into_iter().flatten().collect() })
}

/// Each class's name and colour.
fn classes(test: &Finished) -> Vec<(String, Colour, u8)> {
    let [lower, higher] =
        test.directions().map(|direction| format!("region, {}", words::shortened(&direction, 28)));
    let mut classes = vec![("other loci".into(), GREY.tint(0.5), CLASSES[0])];
    match test.summary.calls.regions {
        0 => classes[0].0 = "loci".into(),
        _ if test.has_direction() => {
            classes.extend([(lower, BLUE, CLASSES[1]), (higher, VERMILION, CLASSES[2])])
        }
        _ => classes.push(("in a called region".into(), VERMILION, CLASSES[2])),
    }
    classes
}

/// Draws the runs of cells that each class occupies, on axes that `axes` makes from all their ends.
fn cloud<'a>(
    figure: &'a mut Figure,
    test: &Finished,
    runs: [Vec<[Point; 2]>; 3],
    axes: impl FnOnce(&[Point]) -> [Axis; 2],
) -> Panel<'a> {
    let classes = classes(test);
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

fn volcano(test: &Finished, overview: &Overview) -> Figure {
    let evidence = |(x, z): Point| (x, -(ln_normal_tail(z) + LN_2) / LN_10);
    let runs = overview.volcano.runs().map(|runs| runs.into_iter().map(|run| run.map(evidence)).collect());
    let mut figure = Figure::new(HALF);
    cloud(&mut figure, test, runs, |ends| {
        let title = format!(
            "{} in {}",
            if test.has_direction() { "Difference" } else { "Largest difference" },
            test.quantity()
        );
        let highest = ends.iter().map(|end| end.1).fold(1.0, f64::max);
        [
            Axis::spanning(title, ends.iter().flat_map(|end| [end.0, -end.0])),
            Axis::new("−log10 p", 0.0, 1.05 * highest),
        ]
    });
    figure
}

fn along(test: &Finished, overview: &Overview, regions: &RegionList) -> Figure {
    let (genome, mut figure) = (&test.study.genome, Figure::new(WIDTH));
    let title = match &genome.names[..] {
        [only] => format!("Loci in order along {}", words::shortened(only, 40)),
        all => format!("Loci in order along {} contigs", words::count(all.len())),
    };
    let mut panel = cloud(&mut figure, test, overview.genome.runs(), |ends| {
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
    for (region, &(locus, z)) in
        regions.table.listed.iter().zip(&overview.peaks).take(regions.called.min(MOST_LABELS))
    {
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
