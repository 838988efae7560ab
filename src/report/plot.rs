//! One figure of a test, for print.

use std::path::Path;

use super::colours::{CHANGES, Colour, Colouring};
use super::figure::{Figure, FileType};
use super::overview::Overview;
use super::region::{self, RegionPanel};
use super::regions::RegionList;
use super::samples::{self, SampleTree};
use super::view::{self, Detail, View};
use super::{Finished, genome, heatmap, words};
use crate::error::{Result, refuse};
use crate::genome::bed::Interval;
use crate::genome::contig::canonical;
use crate::results::regions::Listed;
use crate::results::sites::SiteTable;
use crate::samples::{Checks, SheetColumn};
use crate::text::{list, quote};

/// A figure of the whole study.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum StudyFigure {
    /// The samples on the first two principal components
    #[value(alias = "pca")]
    Components,
    /// The samples' dendrogram
    Clustering,
    /// Each locus's p-value against its difference
    Volcano,
    /// Each locus's z along the genome
    #[value(alias = "manhattan")]
    Genome,
    /// The loci's p-values against those expected, with λ
    Qq,
    /// The samples' means in the best regions
    Heatmap,
}

/// What to draw, and how. One of `region`, `rank` and `figure` must be set.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
#[non_exhaustive]
pub struct PlotSettings {
    /// An interval: 1-based and inclusive, as in chr19:1000-5000
    #[arg(long, value_name = "CHROM:FIRST-LAST", group = "subject")]
    pub region: Option<Interval>,
    /// The region in this row of regions.tsv, with its surroundings
    #[arg(long, value_name = "N", group = "subject")]
    pub rank: Option<usize>,
    /// A figure of the whole study
    #[arg(long, value_enum, ignore_case = true, group = "subject")]
    pub figure: Option<StudyFigure>,
    /// The panels of a region, from the top [default: all]
    #[arg(long, value_enum, value_name = "PANEL,...", value_delimiter = ',', conflicts_with = "figure")]
    pub panels: Vec<RegionPanel>,
    /// The colour of a group, or of `gain` or `loss`, as in 'tumour=#d55e00' or normal=navy. Repeat it for several
    #[arg(long, value_name = "NAME=COLOUR", alias = "color")]
    pub colour: Vec<String>,
    /// Colour the samples by this variable of the design [default: the compared groups]
    #[arg(long, value_name = "VARIABLE", alias = "color-by")]
    pub colour_by: Option<String>,
}

/// Draws what the settings ask for. `checks` is called only if they are needed.
pub fn plot<'a>(
    test: &Finished,
    settings: &PlotSettings,
    checks: impl Fn() -> Result<&'a Checks>,
    out: &Path,
) -> Result<()> {
    let (file_type, (groups, changes)) = (FileType::of(out)?, colours(test, settings)?);
    let sites = SiteTable::open(&test.folder, test.study.genome.loci())?;
    let regions = RegionList::read(test, &sites)?;
    let overview = || Overview::read(test, &sites, &regions);
    let figure = match settings.figure {
        None => Some(draw_region(test, settings, &sites, &regions, &groups)?),
        Some(StudyFigure::Components) => {
            samples::components(&test.sample_table(checks()?, &groups), &groups, usize::MAX)
        }
        Some(StudyFigure::Clustering) => {
            let table = test.sample_table(checks()?, &groups);
            Some(SampleTree::new(&table).figure(&table, &groups))
        }
        Some(StudyFigure::Volcano) => Some(genome::volcano(test, &overview()?, changes)),
        Some(StudyFigure::Genome) => Some(genome::along(test, &overview()?, &regions, changes)),
        Some(StudyFigure::Qq) => Some(genome::quantiles(&overview()?)),
        Some(StudyFigure::Heatmap) => heatmap::draw(test, &regions, &groups, changes)?,
    };
    match figure {
        Some(figure) => figure.write(file_type, out),
        None if settings.figure == Some(StudyFigure::Heatmap) => {
            refuse!(
                "a heatmap needs two regions, but the run has {} at level {}",
                regions.loci.len(),
                test.level()
            )
        }
        None => refuse!("the samples differ along fewer than two components, so there is nothing to draw"),
    }
}

/// The groups, and the colours of a loss and a gain.
fn colours(test: &Finished, settings: &PlotSettings) -> Result<(Colouring, [Colour; 2])> {
    let mut groups = Colouring::of_test(test);
    let mut changes = if settings.figure == Some(StudyFigure::Heatmap) { heatmap::COLOURS } else { CHANGES };
    if let Some(wanted) = &settings.colour_by {
        let variables = SheetColumn::of_design(test.design);
        let Some(column) =
            variables.iter().find(|column| column.name.to_lowercase() == wanted.to_lowercase())
        else {
            let names: Vec<_> = variables.iter().map(|column| &column.name).collect();
            refuse!(
                "--colour-by {} is not a variable of the design, which has {}",
                quote(wanted),
                list(&names)
            );
        };
        groups = Colouring::of_column(column, test.samples.len());
    }
    for choice in &settings.colour {
        let Some((name, colour)) =
            choice.rsplit_once('=').and_then(|(name, colour)| Some((name.trim(), Colour::parse(colour)?)))
        else {
            refuse!("--colour {} must be NAME=COLOUR, with a colour such as navy or #0072b2", quote(choice));
        };
        match (
            groups.compared.iter().position(|group| group.name == name),
            ["loss", "gain"].iter().position(|own| *own == name),
        ) {
            (Some(group), _) => groups.compared[group].colour = colour,
            (_, Some(change)) => changes[change] = colour,
            _ => {
                let names: Vec<_> =
                    groups.compared.iter().map(|group| &*group.name).chain(["gain", "loss"]).collect();
                refuse!(
                    "--colour names {}, but the figure's colours are those of {}",
                    quote(name),
                    list(&names)
                );
            }
        }
    }
    Ok((groups, changes))
}

fn draw_region(
    test: &Finished,
    settings: &PlotSettings,
    sites: &SiteTable,
    regions: &RegionList,
    groups: &Colouring,
) -> Result<Figure> {
    let listed = &regions.table.listed;
    let (interval, ranked) = match (&settings.region, settings.rank) {
        (Some(interval), _) => (interval.clone(), None),
        (_, Some(rank)) => match listed.get(rank.wrapping_sub(1)) {
            Some(region) => (view::surroundings(region), Some(region)),
            None => {
                refuse!("--rank {rank} is no row of regions.tsv, which has {}", words::count(listed.len()))
            }
        },
        _ => refuse!("there is nothing to draw; give --region, --rank or --figure"),
    };
    if settings.panels.contains(&RegionPanel::Genes) && !region::has_features(test) {
        refuse!("the panel of genes needs --genes or --islands");
    }
    let (interval, loci) = locate(test, sites, interval)?;
    let subject = ranked.or_else(|| subject(regions, &interval));
    let views = View::read(test, sites, groups, [(interval, loci, Detail::FULL)])?;
    Ok(region::draw(test, groups, &views[0], regions, subject, &settings.panels))
}

/// The interval under the run's name for its contig, and its loci.
fn locate(
    test: &Finished,
    sites: &SiteTable,
    interval: Interval,
) -> Result<(Interval, std::ops::Range<usize>)> {
    let (genome, Interval { chrom, start, end, .. }) = (&test.study.genome, interval);
    let Some(contig) = genome.names.iter().position(|name| canonical(name) == canonical(&chrom)) else {
        refuse!("the run has no loci on {}; its contigs are {}", quote(&chrom), list(&genome.names));
    };
    let (rows, whole) =
        (sites.locate(genome, [(&*chrom, start, end)].into_iter())?.remove(0), genome.contig(contig));
    let position = |row: usize| sites.numbers(row..row + 1, ["pos"]).map(|[positions]| positions[0] as u32);
    if rows.is_empty() {
        let near =
            (rows.start.saturating_sub(1).max(whole.start)..whole.end.min(rows.start + 1)).map(position);
        let near: Vec<_> = near.map(|position| Ok(position?.to_string())).collect::<Result<_>>()?;
        refuse!(
            "no tested locus lies in {chrom}:{}-{end}; widen it to reach {}",
            start + 1,
            near.join(" or ")
        );
    }
    // A region that names only its contig ends with the last locus.
    let end = if end == u32::MAX { position(rows.end - 1)? } else { end };
    Ok((Interval { chrom: genome.names[contig].clone(), start, end, name: None }, rows))
}

/// The region that an interval is about: the candidate that it nearly is, or else the called region
/// that is most like it, unless that is a small one among many.
fn subject<'a>(regions: &'a RegionList, view: &Interval) -> Option<&'a Listed> {
    let likeness = |own: &Listed| {
        let shared = own.end.min(view.end).saturating_sub(own.start.max(view.start));
        if own.chrom == view.chrom {
            f64::from(shared) / f64::from(own.end.max(view.end) - own.start.min(view.start))
        } else {
            0.0
        }
    };
    let best = |all: &'a [Listed], least: f64| {
        all.iter()
            .rev()
            .filter(|own| likeness(own) > least)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    };
    let is_crowded = regions.called().iter().filter(|own| likeness(own) > 0.0).count() > 3;
    best(&regions.table.listed, 0.9).or_else(|| best(regions.called(), if is_crowded { 0.2 } else { 0.0 }))
}
