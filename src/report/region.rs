//! The figure of a region, after Figure 1 of Lee and Morris (2016): samples, effect, evidence and genes.

use super::colours::{Colouring, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION};
use super::figure::{Axis, Figure, Key, LINE, Panel, text_width};
use super::view::{Bin, View};
use super::{Finished, words};
use crate::genome::bed::Interval;
use crate::genome::genes::Gene;
use crate::model::Scale;
use crate::numeric::distribution::z_from_ln_p;
use crate::store::Kind;

const WIDTH: f64 = 900.0;
/// Chances are drawn down to this power of ten.
const DEEPEST: f64 = 4.0;
const MOST_LANES: usize = 4;

/// What the panels share.
struct Parts<'a> {
    test: &'a Finished<'a>,
    view: &'a View,
    shaded: &'a [(u32, u32)],
    /// Without ticks or title.
    x: Axis,
}

/// The edges of an interval that is given as in BED, on an axis of 1-based positions.
fn edges((start, end): (u32, u32)) -> (f64, f64) {
    (f64::from(start) + 0.5, f64::from(end) + 0.5)
}

/// Draws a view, with some intervals shaded.
pub fn draw(test: &Finished, groups: &Colouring, view: &View, title: &str, shaded: &[(u32, u32)]) -> Figure {
    let mut figure = Figure::new(WIDTH);
    figure.right = 42.0;
    figure.title(title);
    let mut remark = format!("{} in view", words::counted(view.loci, "locus", "loci"));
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
    let (left, right) = edges((view.interval.start, view.interval.end));
    let axis = |title: &str| Axis::new(title, left - 0.008 * (right - left), right + 0.008 * (right - left));
    let parts = Parts { test, view, shaded, x: axis("").without_ticks() };
    let last = axis(&format!("Position on {}", words::shortened(&view.interval.chrom, 40)))
        .whole(|position| words::count(position as usize));
    let is_annotated = !test.annotation.columns().is_empty();
    parts.samples(&mut figure, groups);
    parts.effect(&mut figure);
    parts.evidence(&mut figure, if is_annotated { &parts.x } else { &last });
    if is_annotated {
        parts.genes(&mut figure, &last);
    }
    figure
}

impl Parts<'_> {
    fn panel<'a>(&self, figure: &'a mut Figure, height: f64, x: &Axis, y: &Axis) -> Panel<'a> {
        let mut panel = figure.panel(height, x, y);
        let band = |&span| [(edges(span).0, f64::NEG_INFINITY), (edges(span).1, f64::INFINITY)];
        panel.boxes(self.shaded.iter().map(band), 6.0, ORANGE, 0.13);
        panel
    }

    fn along(&self, value: impl Fn(&Bin) -> f64) -> impl DoubleEndedIterator<Item = (f64, f64)> {
        self.view.bins.iter().map(move |bin| (bin.position, value(bin)))
    }

    fn samples(&self, figure: &mut Figure, groups: &Colouring) {
        let View { bins, series, .. } = self.view;
        let values =
            || series.iter().flat_map(|own| own.samples.iter().chain([&own.means]).flatten().copied());
        let (low, high) = Axis::spanning("", values()).range;
        let y = match self.test.summary.data {
            Kind::Signal => Axis::new("Signal", low, high),
            // Small differences are lost on the whole scale.
            _ if high - low < 0.4 => {
                Axis::new("Methylation", (low - 0.05).max(-0.01), (high + 0.05).min(1.01))
            }
            _ => Axis::new("Methylation", -0.04, 1.04),
        };
        figure.legend(groups.compared.iter().map(|group| (&*group.name, group.colour, Key::Line)));
        let mut panel = self.panel(figure, 190.0, &self.x, &y);
        let placed = |values: &[f64]| bins.iter().map(|bin| bin.position).zip(values.to_vec());
        let dots = bins.len() * series.iter().map(|own| own.samples.len()).sum::<usize>();
        for (group, own) in groups.compared.iter().zip(series) {
            panel.dots(
                own.samples.iter().flat_map(|sample| placed(sample)),
                group.colour.tint(0.5),
                if dots > 600 { 3.0 } else { 4.5 },
            );
        }
        for (group, own) in groups.compared.iter().zip(series) {
            panel.line(placed(&own.means), group.colour, if bins.len() == 1 { 9.0 } else { 2.0 });
        }
    }

    fn effect(&self, figure: &mut Figure) {
        let (test, level) = (self.test, self.test.level());
        let (cover, spread) = (words::percent(1.0 - level), z_from_ln_p(libm::log(level)));
        let names = [format!("{cover} pointwise"), format!("{cover} simultaneous over the genome")];
        figure.legend([
            (if test.contrast.is_slope { "slope" } else { "effect" }, INK, Key::Line),
            (&*names[0], GREY.tint(0.55), Key::Area),
            (&*names[1], GREY.tint(0.22), Key::Area),
            ("flagged by SimBaS", VERMILION, Key::Dot),
        ]);
        let title = match (test.summary.scale, test.contrast.is_slope) {
            (Scale::Identity, false) => "Difference".into(),
            (Scale::Identity, true) => "Slope".into(),
            (scale, is_slope) => {
                format!("{} ({})", if is_slope { "Slope" } else { "Effect" }, words::choice(&scale))
            }
        };
        // In a tiny design the simultaneous band is so wide that it would hide the rest.
        let reach =
            2.0 * self.view.bins.iter().map(|bin| bin.effect.abs() + spread * bin.sd).fold(0.0, f64::max);
        let ends = self.view.bins.iter().flat_map(|bin| bin.band.map(|end| end.clamp(-reach, reach)));
        let y = Axis::spanning(title, ends.chain([0.0]));
        let mut panel = self.panel(figure, 150.0, &self.x, &y);
        for (is_pointwise, opacity) in [(false, 0.22), (true, 0.42)] {
            let band = |bin: &Bin| {
                if is_pointwise { [-spread, spread].map(|sds| bin.effect + sds * bin.sd) } else { bin.band }
            };
            match &self.view.bins[..] {
                [first, .., last]
                    if last.position - first.position > 0.01 * (self.x.range.1 - self.x.range.0) =>
                {
                    panel.areas(
                        [self.along(|bin| band(bin)[0]).chain(self.along(|bin| band(bin)[1]).rev())],
                        GREY,
                        opacity,
                    );
                }
                bins => panel.boxes(
                    bins.iter().map(|bin| band(bin).map(|end| (bin.position, end))),
                    10.0,
                    GREY,
                    opacity,
                ),
            }
        }
        panel.level(0.0);
        panel.line(self.along(|bin| bin.effect), INK, if self.view.bins.len() == 1 { 5.0 } else { 1.5 });
        panel.dots(
            self.along(|bin| if bin.least[0] <= level { bin.effect } else { f64::NAN }),
            VERMILION,
            5.5,
        );
    }

    fn evidence(&self, figure: &mut Figure, x: &Axis) {
        let (level, depth) = (self.test.level(), |chance: f64| -libm::log10(chance));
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
        panel.level(depth(level));
        for (list, colour) in [(1, PURPLE), (0, VERMILION)] {
            panel.line(
                self.along(|bin| depth(bin.least[list]).min(DEEPEST)),
                colour,
                if is_lone { 4.0 } else { 1.5 },
            );
        }
        let flagged =
            |bin: &Bin| if bin.least[2] <= level { depth(bin.least[1]).min(DEEPEST) } else { f64::NAN };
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
