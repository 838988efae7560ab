//! The figure of a region, after Figure 1 of Lee and Morris (2016): samples, effect, evidence and genes.

use clap::ValueEnum;

use super::colours::{Colouring, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION};
use super::figure::{Axis, Figure, Key, LINE, Panel, text_width};
use super::regions::RegionList;
use super::view::{self, Bin, DEEPEST, View};
use super::{Finished, words};
use crate::genome::bed::Interval;
use crate::genome::genes::Gene;
use crate::model::Scale;
use crate::results::regions::Listed;
use crate::store::Kind;

const WIDTH: f64 = 900.0;
const EFFECT_HEIGHT: f64 = 130.0;
const MOST_LANES: usize = 4;
/// A dot's area follows its reads up to this many.
pub const MOST_READS: f64 = 40.0;

/// A part of a region's figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum RegionPanel {
    /// Each sample's values, and each group's mean
    Samples,
    /// The smoothed difference with its interval, and each locus's own
    Smooth,
    /// Each locus's own effect, with the bands
    Effect,
    /// SimBaS and LIS
    Chance,
    /// Genes and CpG islands
    Genes,
}

/// What the panels share.
struct Parts<'a> {
    test: &'a Finished<'a>,
    view: &'a View,
    /// The called regions in view, and the one that the figure is about.
    shaded: Vec<&'a Listed>,
    subject: Option<&'a Listed>,
    /// Without ticks or title.
    x: Axis,
}

/// Whether there is anything for the panel of genes.
pub fn has_features(test: &Finished) -> bool {
    test.annotation.genes.is_some() || test.annotation.islands.is_some()
}

/// Those of the samples' values, of the effect and of the difference.
pub fn axis_titles(test: &Finished) -> [String; 3] {
    let is_spread = test.summary.settings.design.variability;
    let effect = match (test.summary.scale, test.contrast.is_slope) {
        (_, true) if is_spread => "Slope in spread".into(),
        (_, false) if is_spread => {
            format!("{} in spread", if test.is_smoothed() { "Effect" } else { "Difference" })
        }
        (Scale::Identity, false) => if test.is_smoothed() { "Effect" } else { "Difference" }.into(),
        (Scale::Identity, true) => "Slope".into(),
        (scale, is_slope) => {
            format!("{} ({})", if is_slope { "Slope" } else { "Effect" }, words::choice(&scale))
        }
    };
    let values = if test.summary.data == Kind::Signal { "Signal" } else { "Methylation" };
    [values.into(), effect, if is_spread { "Difference in spread" } else { "Difference" }.into()]
}

/// The diameter of a dot, in steps of half a pixel.
fn diameter(reads: f64) -> f64 {
    (15.0 * (reads.min(MOST_READS) / MOST_READS).sqrt()).round().max(3.0) / 2.0
}

/// The edges of an interval that is given as in BED, on an axis of 1-based positions.
fn edges((start, end): (u32, u32)) -> (f64, f64) {
    (f64::from(start) + 0.5, f64::from(end) + 0.5)
}

/// Draws some panels of a view, or all if none is named. The title and two dashed lines mark the `subject`.
pub fn draw(
    test: &Finished,
    groups: &Colouring,
    view: &View,
    regions: &RegionList,
    subject: Option<&Listed>,
    panels: &[RegionPanel],
) -> Figure {
    let (mut figure, Interval { chrom, start, end, .. }) = (Figure::new(WIDTH), &view.interval);
    figure.right = 42.0;
    let place = |start, end| words::place(&words::shortened(chrom, 24), start, end);
    figure.title(&subject.map_or(place(*start, *end), |own| {
        let gene =
            regions.gene(own).map(|gene| format!(" ({})", words::shortened(gene, 20))).unwrap_or_default();
        let (place, q) = (place(own.start, own.end), words::rounded(own.q, 2));
        format!("{}. {place}{gene}: difference {}, q = {q}", own.rank, words::signed(own.diff))
    }));
    let verdict = match subject {
        Some(own) if own.q > test.level() => format!("Not a finding at level {} · ", test.level()),
        _ => String::new(),
    };
    figure.remark(&words::shortened(&format!("{verdict}{}", test.summary.comparison), 110));
    let mut remark = format!("{} in view", words::counted(view.loci.len(), "locus", "loci"));
    if view.bin_loci > 1 {
        remark += &format!(
            ", averaged in runs of {}, with the least SimBaS and LIS of each",
            words::count(view.bin_loci)
        );
    }
    let drawn: usize = view.series.iter().map(|series| series.samples.len()).sum();
    let samples: usize = groups.compared.iter().map(|group| group.samples.len()).sum();
    if drawn < samples {
        remark += &format!("; dots for {drawn} of {} samples, means of all", words::count(samples));
    }
    figure.remark(&remark);

    let (left, right) = edges((*start, *end));
    let axis = |title: &str| Axis::new(title, left - 0.008 * (right - left), right + 0.008 * (right - left));
    let shaded =
        regions.called().iter().filter(|own| own.chrom == *chrom && own.start < *end && *start < own.end);
    let parts = Parts { test, view, shaded: shaded.collect(), subject, x: axis("").without_ticks() };
    let last = axis(&format!("Position on {}", words::shortened(chrom, 40)))
        .whole(|position| words::count(position as usize));
    let has_content = |panel: &RegionPanel| match panel {
        RegionPanel::Smooth => test.is_smoothed(),
        RegionPanel::Genes => has_features(test),
        _ => true,
    };
    let all: Vec<_> = RegionPanel::value_variants().iter().copied().filter(has_content).collect();
    let panels = if panels.is_empty() { &all } else { panels };
    for (index, panel) in panels.iter().enumerate() {
        let x = if index + 1 == panels.len() { &last } else { &parts.x };
        match panel {
            RegionPanel::Samples => parts.samples(&mut figure, x, groups),
            RegionPanel::Smooth => parts.smooth(&mut figure, x),
            RegionPanel::Effect => parts.effect(&mut figure, x),
            RegionPanel::Chance => parts.evidence(&mut figure, x),
            RegionPanel::Genes => parts.genes(&mut figure, x),
        }
    }
    figure
}

impl Parts<'_> {
    fn panel<'a>(&self, figure: &'a mut Figure, height: f64, x: &Axis, y: &Axis) -> Panel<'a> {
        let mut panel = figure.panel(height, x, y);
        let ends = |region: &Listed| edges((region.start, region.end));
        let band = |region: &&Listed| [(ends(region).0, f64::NEG_INFINITY), (ends(region).1, f64::INFINITY)];
        panel.boxes(self.shaded.iter().map(band), 6.0, ORANGE, 0.08);
        panel.boxes(self.subject.iter().filter(|own| own.q <= self.test.level()).map(band), 6.0, ORANGE, 0.1);
        let subject = self.subject.into_iter().flat_map(|own| <[f64; 2]>::from(ends(own)));
        for edge in subject.filter(|edge| (x.range.0..=x.range.1).contains(edge)) {
            panel.guide([(edge, f64::NEG_INFINITY), (edge, f64::INFINITY)]);
        }
        panel
    }

    fn along(&self, value: impl Fn(&Bin) -> f64) -> impl DoubleEndedIterator<Item = (f64, f64)> {
        self.view.bins.iter().map(move |bin| (bin.position, value(bin)))
    }

    fn samples(&self, figure: &mut Figure, x: &Axis, groups: &Colouring) {
        let (View { bins, series, .. }, kind) = (self.view, self.test.summary.data);
        let ([title, ..], (low, high)) = (axis_titles(self.test), self.view.value_range(kind));
        let reads = [2.0, 10.0, MOST_READS]
            .map(|reads| (format!("{reads}{} reads", if reads < MOST_READS { "" } else { "+" }), reads));
        let reads = reads
            .iter()
            .filter(|_| kind == Kind::Counts)
            .map(|(name, reads)| (&**name, GREY, Key::Disc(diameter(*reads))));
        figure
            .legend(groups.compared.iter().map(|group| (&*group.name, group.colour, Key::Line)).chain(reads));
        let mut panel = self.panel(figure, 190.0, x, &Axis::new(title, low, high));
        let is_crowded = bins.len() * series.iter().map(|own| own.samples.len()).sum::<usize>() > 600;
        // A smaller group lies on top.
        let mut order: Vec<_> = groups.compared.iter().zip(series).collect();
        order.sort_by_key(|(group, _)| std::cmp::Reverse(group.samples.len()));
        for (group, own) in &order {
            let dot = |(bin, &[value, reads]): (&Bin, &[f32; 2])| {
                let size = if kind == Kind::Counts {
                    diameter(reads.into())
                } else if is_crowded {
                    3.0
                } else {
                    4.5
                };
                (size, (bin.position, f64::from(value)))
            };
            let mut dots: Vec<_> =
                own.samples.iter().flat_map(|sample| bins.iter().zip(sample).map(dot)).collect();
            dots.sort_by(|a, b| b.0.total_cmp(&a.0));
            for alike in dots.chunk_by(|a, b| a.0 == b.0) {
                panel.dots(alike.iter().map(|dot| dot.1), group.colour.tint(0.5), alike[0].0);
            }
        }
        for (group, own) in order {
            let means = bins.iter().map(|bin| bin.position).zip(own.means.iter().copied());
            panel.line(means, group.colour, if bins.len() == 1 { 9.0 } else { 2.0 });
        }
    }

    /// Fills between the ends that each bin has.
    fn band(&self, panel: &mut Panel, ends: impl Fn(&Bin) -> [f64; 2], opacity: f64) {
        match &self.view.bins[..] {
            [first, .., last]
                if last.position - first.position > 0.01 * (self.x.range.1 - self.x.range.0) =>
            {
                panel.areas(
                    [self.along(|bin| ends(bin)[0]).chain(self.along(|bin| ends(bin)[1]).rev())],
                    GREY,
                    opacity,
                );
            }
            bins => panel.boxes(
                bins.iter().map(|bin| ends(bin).map(|end| (bin.position, end))),
                10.0,
                GREY,
                opacity,
            ),
        }
    }

    fn smooth(&self, figure: &mut Figure, x: &Axis) {
        let interval = format!("{} pointwise", words::percent(1.0 - self.test.level()));
        let keys = [
            ("smoothed", INK, Key::Line),
            (&*interval, GREY.tint(0.42), Key::Area),
            ("each locus alone", GREY, Key::Dot),
        ];
        figure.legend(keys.into_iter().skip(if self.test.is_smoothed() { 0 } else { 2 }));
        let ([.., title], (low, high)) = (axis_titles(self.test), self.view.smooth_range());
        let mut panel = self.panel(figure, EFFECT_HEIGHT, x, &Axis::new(&title, low, high));
        panel.level(0.0);
        panel.dots(self.along(|bin| bin.diff), GREY, 3.5);
        if self.test.is_smoothed() {
            self.band(&mut panel, |bin| bin.smooth_ends, 0.42);
            panel.line(self.along(|bin| bin.smooth), INK, if self.view.bins.len() == 1 { 5.0 } else { 2.0 });
        }
    }

    fn effect(&self, figure: &mut Figure, x: &Axis) {
        let (test, level) = (self.test, self.test.level());
        let (cover, spread) = (words::percent(1.0 - level), view::spread(level));
        let names = [format!("{cover} pointwise"), format!("{cover} simultaneous over the genome")];
        figure.legend([
            (if test.contrast.is_slope { "slope" } else { "effect" }, INK, Key::Line),
            (&*names[0], GREY.tint(0.55), Key::Area),
            (&*names[1], GREY.tint(0.22), Key::Area),
            ("flagged by SimBaS", VERMILION, Key::Dot),
        ]);
        let ([_, title, _], (low, high)) = (axis_titles(test), self.view.effect_range(spread));
        let mut panel = self.panel(figure, EFFECT_HEIGHT, x, &Axis::new(title, low, high));
        self.band(&mut panel, |bin| bin.band, 0.22);
        self.band(&mut panel, |bin| bin.pointwise(spread), 0.42);
        panel.level(0.0);
        panel.line(self.along(|bin| bin.effect), INK, if self.view.bins.len() == 1 { 5.0 } else { 1.5 });
        panel.dots(
            self.along(|bin| if bin.least[0] <= level { bin.effect } else { f64::NAN }),
            VERMILION,
            5.5,
        );
    }

    fn evidence(&self, figure: &mut Figure, x: &Axis) {
        let level = self.test.level();
        figure.legend([
            ("SimBaS", VERMILION, Key::Line),
            ("LIS", PURPLE, Key::Line),
            ("flagged by LIS", PURPLE, Key::Dot),
        ]);
        let y = Axis::new("Chance", -0.15, DEEPEST + 0.15).whole(|tick| match tick {
            DEEPEST => "≤1e-4".into(),
            _ => words::rounded(libm::exp10(-tick), 1),
        });
        let (mut panel, is_lone) = (self.panel(figure, 90.0, x, &y), self.view.bins.len() == 1);
        panel.level(-libm::log10(level));
        for (list, colour) in [(1, PURPLE), (0, VERMILION)] {
            panel.line(self.along(|bin| bin.evidence()[list]), colour, if is_lone { 4.0 } else { 1.5 });
        }
        let flagged = |bin: &Bin| if bin.least[2] <= level { bin.evidence()[1] } else { f64::NAN };
        panel.dots(self.along(flagged), PURPLE, 5.5);
    }

    /// Gives each gene, with room for its name, the first lane that is free. The rest are counted.
    fn lanes(&self) -> (Vec<(usize, &Gene, String, f64)>, usize) {
        let (Interval { chrom, start, end, .. }, (left, right)) = (&self.view.interval, self.x.range);
        let genes = self
            .test
            .annotation
            .genes
            .iter()
            .flat_map(|genes| genes.features.overlapping(chrom, *start, *end));
        let mut genes: Vec<_> = genes.collect();
        genes.sort_by_key(|gene| gene.start);
        let (mut placed, mut ends, all) = (Vec::new(), [f64::NEG_INFINITY; MOST_LANES], genes.len());
        for gene in genes {
            let name = words::shortened(&gene.name, 30);
            let name = if gene.forward { format!("{name} →") } else { format!("← {name}") };
            let (from, to) = (f64::from(gene.start).max(left), f64::from(gene.end).min(right));
            let (middle, half) =
                ((from + to) / 2.0, (text_width(&name) + 12.0) / 1.8 / WIDTH * (right - left));
            if let Some(lane) = ends.iter().position(|&end| end < from.min(middle - half)) {
                ends[lane] = to.max(middle + half);
                placed.push((lane, gene, name, middle));
            }
        }
        let left_out = all - placed.len();
        (placed, left_out)
    }

    fn genes(&self, figure: &mut Figure, x: &Axis) {
        let (annotation, interval, (placed, left_out)) =
            (self.test.annotation, &self.view.interval, self.lanes());
        let islands = annotation.islands_in(interval);
        let genes = match left_out {
            0 if placed.is_empty() => "no gene in view".into(),
            0 => "genes, with their exons".into(),
            _ => format!("genes, with their exons ({} more have no room)", words::count(left_out)),
        };
        let keys = [
            annotation.genes.as_ref().map(|_| (&*genes, INK, Key::Line)),
            annotation.islands.as_ref().map(|_| {
                (if islands.is_empty() { "no CpG island in view" } else { "CpG islands" }, GREEN, Key::Area)
            }),
        ];
        figure.legend(keys.into_iter().flatten());
        // The vertical axis counts pixels: islands at the bottom, and the lanes above them.
        let lane_height = LINE + 10.0;
        let height = 16.0 + lane_height * placed.iter().map(|own| own.0 + 1).max().unwrap_or(0) as f64;
        let mut panel = self.panel(figure, height, x, &Axis::new("", 0.0, height).without_ticks());
        let block = |span: (u32, u32), low: f64, high: f64| [(edges(span).0, low), (edges(span).1, high)];
        panel.boxes(islands.iter().map(|&span| block(span, 4.0, 12.0)), 1.0, GREEN, 1.0);
        for (lane, gene, name, middle) in placed {
            let y = height - lane_height * (lane + 1) as f64 + 7.0;
            let exons = gene.exons.iter().filter(|exon| exon.0 < interval.end && interval.start < exon.1);
            panel.line(block((gene.start, gene.end), y, y), INK, 1.2);
            panel.boxes(exons.map(|&exon| block(exon, y - 4.0, y + 4.0)), 1.0, INK, 1.0);
            panel.label((middle, y), -8.0, &name, INK);
        }
    }
}
