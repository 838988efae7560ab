//! `sites.parquet` and `variances.parquet`: a row for each locus, from the tiles' working files.

use std::ops::Range;

use arrow_array::{Int32Array, Int64Array};

use super::lists::Called;
use super::plan::Test;
use crate::calibration::step_up;
use crate::design::Contrast;
use crate::disk::files::AtomicFile;
use crate::disk::parallel::in_order;
use crate::error::{AtPath, Result};
use crate::genome::{overlap, touching};
use crate::numeric::distribution::two_sided_p;
use crate::progress::Progress;
use crate::results::columns::NamedColumns;
use crate::results::regions::RegionLoci;
use crate::results::site_writer::SiteWriter;

/// Finished tables that are yet to be moved into place, and what was counted on the way.
pub(super) struct Written {
    pub files: Vec<AtomicFile>,
    pub regions: Vec<RegionLoci>,
    /// The loci that SimBaS, the Bayesian FDR and LIS flag.
    pub flagged: [usize; 3],
}

struct TileRows {
    /// The sites, and then the variances if they are wanted.
    tables: Vec<NamedColumns>,
    flagged: [usize; 3],
    regions: Vec<(usize, RegionLoci)>,
}

/// The name of each group's column of means.
pub(super) fn mean_columns(contrast: &Contrast) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, group) in contrast.groups.iter().enumerate() {
        let name = if group.name.is_empty() { "mean".into() } else { format!("mean_{}", group.name) };
        names.push(if names.contains(&name) { format!("{name}_{}", index + 1) } else { name });
    }
    names
}

pub(super) fn write(test: &Test, called: &Called, level: f64, progress: &dyn Progress) -> Result<Written> {
    let loci: Vec<_> = called.regions.iter().map(|region| region.loci.clone()).collect();
    let touching = touching(&loci, test.study.genome.loci(), test.plan.tile_loci);
    let (mut regions, mut flagged) = (vec![RegionLoci::default(); loci.len()], [0; 3]);
    let names = ["sites.parquet"]
        .into_iter()
        .chain(test.run.settings().model.variances.then_some("variances.parquet"));
    let mut tables: Vec<_> = names.map(|name| SiteWriter::new(&test.folder.join(name))).collect();
    progress.begin("Writing the tables", touching.len() as u64);
    let rows = |&tile: &usize| rows(test, tile, called, level, &touching[tile]);
    in_order(&test.tiles(), rows, |rows| {
        tables.iter_mut().zip(rows.tables).try_for_each(|(table, columns)| table.write(columns))?;
        flagged.iter_mut().zip(rows.flagged).for_each(|(sum, count)| *sum += count);
        rows.regions.iter().for_each(|(region, part)| regions[*region].merge(part));
        progress.advance(1);
        Ok(())
    })?;
    Ok(Written { files: tables.into_iter().map(SiteWriter::close).collect::<Result<_>>()?, regions, flagged })
}

/// A tile's rows, and what they add to the regions that touch it.
fn rows(test: &Test, tile: usize, called: &Called, level: f64, touching: &[usize]) -> Result<TileRows> {
    let (loci, lists) = (test.tile(tile), &called.loci);
    let (fitted, scanned) = (test.fitted(tile)?, called.scan.tile(tile)?);
    let (effect, sd, z) =
        (fitted.get::<f32>("effect")?, fitted.get::<f32>("effect_sd")?, fitted.get::<f32>("z")?);
    let (margins, critical) = (|| effect.iter().zip(sd), lists.bands.critical(level));
    let simbas: Vec<f64> = margins().map(|(effect, sd)| lists.bands.simbas(effect.abs() / sd)).collect();
    let (prob_delta, mut bfdr_q) = called.beyond.read(loci.clone()).at(&test.folder)?;
    lists.calibrate_bfdr(&mut bfdr_q, scanned.get("beyond_delta")?);
    let lis = scanned.get::<f32>("lis")?;
    let lis_q: Vec<f64> = lis.iter().map(|&lis| lists.lis_q(lis)).collect();

    let names = mean_columns(&test.locus.contrast);
    let means = (0..names.len())
        .map(|group| fitted.get::<f32>(&format!("mean_{group}")))
        .collect::<Result<Vec<_>>>()?;
    let flagged = |rows: Range<usize>| {
        [&simbas, &bfdr_q, &lis_q].map(|list| list[rows.clone()].iter().filter(|&&q| q <= level).count())
    };
    let part = |&region: &usize| {
        let rows = overlap(&called.regions[region].loci, &loci);
        let sum = |means: &&[f32]| means[rows.clone()].iter().map(|&mean| f64::from(mean)).sum();
        let sums = means.iter().map(sum).collect();
        (region, RegionLoci { flagged: flagged(rows), sums })
    };
    let (regions, flagged) = (touching.iter().map(part).collect(), flagged(0..loci.len()));

    let positions = Int64Array::from_iter_values(fitted.get::<u32>("pos")?.iter().map(|&at| i64::from(at)));
    let samples =
        Int32Array::from_iter_values(fitted.get::<u32>("n_samples")?.iter().map(|&count| count as i32));
    let places = NamedColumns::of_loci(
        test.study.genome.chroms(loci.clone()).collect(),
        positions,
        test.study.probes(loci)?,
    );
    let band = |critical: f32| margins().map(|(effect, sd)| effect + critical * sd).collect::<Vec<_>>();
    let sites = (places.clone().with("n_samples", samples))
        .singles("effect", effect)
        .singles("effect_sd", sd)
        .singles("diff", fitted.get("diff")?)
        .singles("band_low", band(-critical))
        .singles("band_high", band(critical))
        .singles("z", z)
        .doubles("p", z.iter().map(|&z| two_sided_p(z.into()).max(f64::MIN_POSITIVE)).collect())
        .doubles("simbas", simbas)
        .doubles("prob_delta", prob_delta)
        .doubles("bfdr_q", bfdr_q)
        .singles("lis", lis.iter().map(|&lis| step_up::round(lis)).collect::<Vec<_>>())
        .doubles("lis_q", lis_q);
    let mut tables =
        vec![names.into_iter().zip(means).fold(sites, |sites, (name, means)| sites.singles(name, means))];
    if test.run.settings().model.variances {
        let mut variances = places;
        for (index, name) in test.design.components().into_iter().enumerate() {
            variances = variances.singles(format!("var_{name}"), fitted.get(&format!("variance_{index}"))?);
        }
        tables.push(variances);
    }
    Ok(TileRows { tables, flagged, regions })
}
