//! Views as compact data, from which the page's script draws any region that the reader chooses.
//!
//! A view's numbers are *planes* of a byte for each bin: 0 to 254 along their axis, and 255 for none.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::colours::Colouring;
use super::region::{self, MOST_READS};
use super::regions::RegionList;
use super::view::{self, DEEPEST, Detail, View};
use super::{Finished, words};
use crate::error::Result;
use crate::genome::bed::Interval;
use crate::results::sites::SiteTable;
use crate::store::Kind;

/// From the best to the least that is worth drawing.
const DETAILS: [Detail; 4] = [
    Detail::FULL,
    Detail { bins: 100, dots: 1000 },
    Detail { bins: 40, dots: 400 },
    Detail { bins: 12, dots: 0 },
];
/// So many of the best regions get full detail, and so many get dots however many follow.
const FULL_VIEWS: usize = 100;
const DOTTED_VIEWS: usize = 500;
/// A view with more genes or islands than this shows none, or no exons.
const MOST_FEATURES: usize = 40;
/// The planes before the groups' means: the effect, its two intervals, the evidence and the flags; and
/// then those of the plain and the smoothed difference, with its interval.
const PLANES: usize = 12;

/// What the script needs to draw the first `rows` regions, or as many as fit in `budget` bytes.
pub fn views(
    test: &Finished,
    table: &SiteTable,
    regions: &RegionList,
    groups: &Colouring,
    rows: usize,
    budget: usize,
) -> Result<Value> {
    let intervals: Vec<_> = regions.table.listed[..rows].iter().map(view::surroundings).collect();
    let located =
        table.locate(&test.study.genome, intervals.iter().map(|own| (&*own.chrom, own.start, own.end)))?;
    let (has_reads, has_features) = (test.summary.data == Kind::Counts, region::has_features(test));
    let bytes = |detail: Detail, loci: usize| {
        let (_, bins) = detail.binning(loci);
        let dots = detail.dots.min(bins * test.samples.len()) * (1 + usize::from(has_reads));
        (bins * (PLANES + groups.compared.len()) + dots) * 4 / 3
            + 4 * bins
            + if has_features { 155 } else { 105 }
    };
    // Each view gets the most detail that leaves room for the least of every later one.
    let least = |loci: &std::ops::Range<usize>| bytes(DETAILS[3], loci.len());
    let (mut owed, mut left) = (located.iter().map(least).sum::<usize>(), budget);
    let wanted = intervals.into_iter().zip(&located).enumerate().map_while(|(index, (interval, loci))| {
        owed -= least(loci);
        let details = DETAILS[usize::from(index >= FULL_VIEWS)..].iter().copied();
        let fits = |detail: &Detail| index < FULL_VIEWS || bytes(*detail, loci.len()) + owed <= left;
        let detail = details.clone().find(fits).unwrap_or(DETAILS[2 + usize::from(index >= DOTTED_VIEWS)]);
        left = left.checked_sub(bytes(detail, loci.len()))?;
        (!loci.is_empty()).then(|| (interval, loci.clone(), detail))
    });
    let (views, mut used) = (View::read(test, table, groups, wanted)?, 0);
    let views = views.iter().map(|view| pack(test, view)).take_while(|view| {
        used += super::page::Json::bytes(view);
        used <= budget
    });
    let swatches = groups.compared.iter().map(|group| {
        let names: Vec<_> = group.samples.iter().map(|&sample| words::shortened(&test.samples[sample], 60)).collect();
        json!({ "name": words::shortened(&group.name, 40), "colour": group.colour.to_string(), "samples": names })
    });
    Ok(json!({
        "groups": swatches.collect::<Value>(),
        "titles": region::axis_titles(test),
        "mostReads": has_reads.then_some(MOST_READS),
        "smoothed": test.is_smoothed(),
        "deepest": DEEPEST,
        "features": [test.annotation.genes.is_some(), test.annotation.islands.is_some()],
        "views": views.collect::<Value>(),
    }))
}

fn pack(test: &Finished, view: &View) -> Value {
    let (level, spread, bins) = (test.level(), view::spread(test.level()), &view.bins);
    let (values, effects) = (view.value_range(test.summary.data), view.effect_range(spread));
    let mut bytes = Vec::new();
    let mut plane = |(low, high): (f64, f64), value: &dyn Fn(usize) -> f64| {
        let byte = |own: f64| {
            if own.is_nan() {
                255
            } else {
                (254.0 * ((own - low) / (high - low)).clamp(0.0, 1.0)).round() as u8
            }
        };
        bytes.extend((0..bins.len()).map(value).map(byte));
    };
    plane(effects, &|bin| bins[bin].effect);
    for end in 0..2 {
        plane(effects, &|bin| bins[bin].pointwise(spread)[end]);
        plane(effects, &|bin| bins[bin].band[end]);
        plane((0.0, DEEPEST), &|bin| bins[bin].evidence()[end]);
    }
    plane((0.0, 254.0), &|bin| {
        f64::from(bins[bin].least[0] <= level) + 2.0 * f64::from(bins[bin].least[2] <= level)
    });
    let smooth = view.smooth_range();
    plane(smooth, &|bin| bins[bin].diff);
    plane(smooth, &|bin| bins[bin].smooth);
    (0..2).for_each(|end| plane(smooth, &|bin| bins[bin].smooth_ends[end]));
    for series in &view.series {
        plane(values, &|bin| series.means[bin]);
        for dots in &series.samples {
            plane(values, &|bin| dots[bin][0].into());
            if test.summary.data == Kind::Counts {
                plane((0.0, 254.0), &|bin| dots[bin][1].into());
            }
        }
    }
    let Interval { chrom, start, end, .. } = &view.interval;
    let mut last = *start;
    let steps =
        bins.iter().map(|bin| bin.position.round() as u32).map(|at| at - std::mem::replace(&mut last, at));
    let short =
        |(low, high): (f64, f64)| [low, high].map(|end| words::rounded(end, 5).parse::<f64>().unwrap_or(end));
    let genes =
        test.annotation.genes.iter().flat_map(|genes| genes.features.overlapping(chrom, *start, *end));
    let genes = genes.map(|gene| {
        let exons: Vec<_> = gene.exons.iter().filter(|exon| exon.0 < *end && *start < exon.1).collect();
        json!([
            words::shortened(&gene.name, 30),
            gene.start,
            gene.end,
            u8::from(gene.forward),
            few(exons).unwrap_or_default()
        ])
    });
    json!([
        [start, end],
        [view.loci.len(), view.bin_loci, view.quota],
        steps.collect::<Value>(),
        [short(values), short(effects), short(smooth)],
        BASE64_STANDARD.encode(bytes),
        few(genes.take(MOST_FEATURES + 1).collect()),
        few(test.annotation.islands_in(&view.interval).to_vec()),
    ])
}

fn few<T>(features: Vec<T>) -> Option<Vec<T>> {
    (features.len() <= MOST_FEATURES).then_some(features)
}
