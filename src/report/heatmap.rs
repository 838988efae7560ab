//! The samples' means in the best regions, with both clustered.

use super::colours::{Colour, Colouring, GREY, INK};
use super::figure::{Axis, Figure, Key, TextAnchor, text_width};
use super::regions::RegionList;
use super::samples::MOST_NAMES;
use super::{Finished, words};
use crate::error::Result;
use crate::numeric::cluster::Tree;
use crate::results::means::sample_means;

/// Of lower and higher values. They must differ from the first groups' colours.
pub const COLOURS: [Colour; 2] = [Colour(27, 120, 55), Colour(118, 42, 131)];
const WIDTH: f64 = 900.0;
const MOST_REGIONS: usize = 50;
const MOST_SAMPLES: usize = 200;
/// Shades on each side of a region's mean.
const SHADES: i32 = 8;
/// The height of a row, and the width of the regions' tree, in pixels.
const ROW: f64 = 14.0;
const TREE: f64 = 60.0;

/// The figure, if two regions or more pass. `colours` are those of lower and higher values.
pub fn draw(
    test: &Finished,
    regions: &RegionList,
    groups: &Colouring,
    colours: [Colour; 2],
) -> Result<Option<Figure>> {
    let best: Vec<_> = regions.called().iter().zip(regions.loci.iter().cloned()).take(MOST_REGIONS).collect();
    if best.len() < 2 {
        return Ok(None);
    }
    let quota = MOST_SAMPLES
        .div_ceil(groups.all().count())
        .max(MOST_SAMPLES * usize::from(test.samples.len() <= MOST_SAMPLES));
    let samples: Vec<_> = groups
        .all()
        .flat_map(|group| group.some(quota).map(move |sample| (sample, group)))
        .take(2 * MOST_SAMPLES)
        .collect();
    let columns: Vec<_> = samples.iter().map(|(sample, _)| test.columns[*sample]).collect();
    let centre = |means: Vec<f64>| {
        let known = || means.iter().filter(|mean| !mean.is_nan());
        let mean = known().sum::<f64>() / known().count() as f64;
        means.iter().map(|own| (own - mean) as f32).collect::<Vec<_>>()
    };
    let rows: Vec<_> = sample_means(&test.study, &columns, &best)?.into_iter().map(centre).collect();
    let by_sample: Vec<Vec<f32>> =
        (0..samples.len()).map(|sample| rows.iter().map(|row| row[sample]).collect()).collect();
    let (down, across) = (Tree::new(&rows), Tree::new(&by_sample));
    let reach = f64::from(rows.iter().flatten().fold(f32::MIN_POSITIVE, |reach, own| reach.max(own.abs())));
    let shade = |step: i32| colours[usize::from(step > 0)].tint(step.abs() as f32 / SHADES as f32);

    let mut figure = Figure::new(WIDTH);
    (figure.left, figure.right) = (TREE + 10.0, 290.0);
    figure.legend(groups.all().map(|group| (&*group.name, group.colour, Key::Area)));
    let steps = [-SHADES, -SHADES / 2, SHADES / 2, SHADES];
    let labels = steps.map(|step| {
        format!(
            "{}{}",
            if step > 0 { "+" } else { "" },
            words::rounded(reach * f64::from(step) / f64::from(SHADES), 2)
        )
    });
    let last = format!("{} from the region's mean", labels[3]);
    let keys =
        labels[..3].iter().chain([&last]).zip(steps).map(|(label, step)| (&**label, shade(step), Key::Area));
    let has_gaps = rows.iter().flatten().any(|value| value.is_nan());
    figure.legend(keys.chain(has_gaps.then_some(("no value", GREY, Key::Area))));

    // The vertical axis counts pixels: the names, the cells from 0 up, the groups and the samples' tree.
    let names: Vec<_> =
        samples.iter().map(|(sample, _)| words::shortened(&test.samples[*sample], 24)).collect();
    let has_names = samples.len() <= MOST_NAMES * 3 / 4;
    let below = 10.0 + names.iter().filter(|_| has_names).map(|name| text_width(name)).fold(0.0, f64::max);
    let (cells, column) =
        (ROW * best.len() as f64, (WIDTH - figure.left - figure.right) / samples.len() as f64);
    let (strip, top) = (cells + 4.0, cells + 18.0 + TREE);
    figure.left -= TREE + 4.0;
    let x = Axis::new("", -(TREE + 4.0) / column, samples.len() as f64);
    let mut panel = figure.canvas(top + below, &x, &Axis::new("", -below, top));
    let row_top = |place: f64| cells - ROW * place;
    let mut shaded = vec![Vec::new(); 2 * SHADES as usize + 2];
    for (row, &region) in down.order.iter().enumerate() {
        for (place, &sample) in across.order.iter().enumerate() {
            let step = f64::from(rows[region][sample]) / reach * f64::from(SHADES);
            let index = if step.is_nan() { 2 * SHADES + 1 } else { step.round() as i32 + SHADES };
            shaded[index as usize]
                .push([(place as f64, row_top(row as f64)), (place as f64 + 1.0, row_top(row as f64 + 1.0))]);
        }
        let own = best[region].0;
        let name = regions.gene(own).map_or_else(|| words::place(&own.chrom, own.start, own.end), Into::into);
        let label = words::shortened(&format!("{}. {name}", own.rank), 38);
        panel.text((samples.len() as f64, row_top(row as f64 + 0.5)), (6.0, 4.0), &label, TextAnchor::Start);
    }
    for (boxes, step) in shaded.into_iter().zip(-SHADES..) {
        panel.boxes(boxes, 0.0, if step > SHADES { GREY } else { shade(step) }, 1.0);
    }
    for (place, &sample) in across.order.iter().enumerate() {
        let corners = [(place as f64, strip), (place as f64 + 1.0, strip + 11.0)];
        panel.tip(&names[sample], |panel| panel.boxes([corners], 0.0, samples[sample].1.colour, 1.0));
        if has_names {
            panel.upright_text((place as f64 + 0.5, -5.0), &names[sample]);
        }
    }
    let scale = |tree: &Tree, height: f64| TREE * height / tree.height().max(f64::MIN_POSITIVE);
    let above = |(place, height): (f64, f64)| (place + 0.5, top - TREE + scale(&across, height));
    let beside = |(place, height): (f64, f64)| (-(3.0 + scale(&down, height)) / column, row_top(place + 0.5));
    panel.lines(across.joins.iter().map(|join| join.map(above)), INK, 0.8);
    panel.lines(down.joins.iter().map(|join| join.map(beside)), INK, 0.8);
    Ok(Some(figure))
}
