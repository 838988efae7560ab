//! `sites.parquet`, `loci.tsv` and `variances.parquet`: a row for each locus, from the tiles' working files.

use std::ops::Range;

use arrow_array::{Int32Array, Int64Array, RecordBatch};

use super::lists::Called;
use super::plan::Test;
use crate::calibration::adjusted::{Adjusted, p_value};
use crate::calibration::step_up;
use crate::disk::files::AtomicFile;
use crate::disk::parallel::in_order;
use crate::error::{AtPath, Result};
use crate::genome::{cut, overlap, touching};
use crate::progress::{Progress, Warning};
use crate::results::annotation;
use crate::results::columns::NamedColumns;
use crate::results::loci::{self, LociList};
use crate::results::regions::RegionLoci;
use crate::results::site_writer::SiteWriter;
use crate::results::sites::{FILE, SMOOTH, SiteTable};
use crate::text::words;

/// Finished tables that are yet to be moved into place, and what was counted on the way.
pub(super) struct Written {
    pub files: Vec<AtomicFile>,
    pub regions: Vec<RegionLoci>,
    /// The loci that SimBaS, the Bayesian FDR, LIS and BH flag.
    pub flagged: [usize; 4],
    /// The least SimBaS.
    pub global_p: f64,
}

struct TileRows {
    /// The sites, and then the variances if they are wanted.
    tables: Vec<RecordBatch>,
    flagged: [usize; 4],
    global_p: f64,
    regions: Vec<(usize, RegionLoci)>,
}

/// What every row of a test's tables says of its reach, if that is limited.
pub(super) fn scope(test: &Test) -> Option<&'static str> {
    test.run.settings().design.no_replicates.then_some("these two samples only")
}

/// The name of each group's column of means.
pub(super) fn mean_columns(test: &Test) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let mean = if test.run.settings().design.variability { "spread" } else { "mean" };
    for (index, group) in test.locus.contrast.groups.iter().enumerate() {
        let name = if group.name.is_empty() { mean.into() } else { format!("{mean}_{}", group.name) };
        names.push(if names.contains(&name) { format!("{name}_{}", index + 1) } else { name });
    }
    names
}

pub(super) fn write(test: &Test, called: &Called, level: f64, progress: &dyn Progress) -> Result<Written> {
    let loci: Vec<_> = called.regions.iter().map(|region| region.loci.clone()).collect();
    let touching = touching(&loci, test.study.genome.loci(), test.plan.tile_loci);
    let (mut regions, mut flagged) = (vec![RegionLoci::default(); loci.len()], [0; 4]);
    let names = [FILE].into_iter().chain(test.run.settings().model.variances.then_some("variances.parquet"));
    let mut tables: Vec<_> = names.map(|name| SiteWriter::new(&test.folder.join(name))).collect();
    let mut global_p = 1.0_f64;
    progress.begin("Writing the tables", touching.len() as u64);
    let adjusted =
        Adjusted::new(&test.folder, touching.len(), |tile| Ok(test.fitted(tile)?.get("z")?.to_vec()))?;
    let rows = |&tile: &usize| rows(test, tile, (called, &adjusted), level, &touching[tile]);
    let mut listed = LociList::create(&test.folder, level)?;
    in_order(&test.tiles(), rows, |rows| {
        listed.push(&rows.tables[0]).at(&test.folder)?;
        tables.iter_mut().zip(&rows.tables).try_for_each(|(table, batch)| table.write_batch(batch))?;
        flagged.iter_mut().zip(rows.flagged).for_each(|(sum, count)| *sum += count);
        rows.regions.iter().for_each(|(region, part)| regions[*region].merge(part));
        global_p = global_p.min(rows.global_p);
        progress.advance(1);
        Ok(())
    })?;
    let mut files = tables.into_iter().map(SiteWriter::close).collect::<Result<Vec<_>>>()?;
    let (list, is_cut) = listed.close()?;
    if is_cut {
        let rows = words::count(loci::MOST_ROWS);
        let text =
            format!("loci.tsv holds only the best {rows} loci, as a spreadsheet does; sites.parquet has all");
        progress.warn(&Warning::new("loci_cut", text));
    }
    files.push(list);
    Ok(Written { files, regions, flagged, global_p })
}

/// A finished test's `sites.parquet` and `loci.tsv` with the run's annotation, yet to be moved into place.
pub(super) fn annotated(test: &Test, level: f64) -> Result<[AtomicFile; 2]> {
    let (genome, annotation) = (&test.study.genome, test.run.annotation()?);
    let table = SiteTable::open(&test.folder, genome.loci())?;
    let (mut sites, mut listed) =
        (SiteWriter::new(&test.folder.join(FILE)), LociList::create(&test.folder, level)?);
    let annotate = |loci: &Range<usize>| {
        let own =
            NamedColumns::from(&table.read(loci.clone(), &table.columns())?).without(&annotation::COLUMNS);
        let positions: Vec<_> =
            table.numbers(loci.clone(), ["pos"])?[0].iter().map(|&at| at as u32).collect();
        annotation.add_to_loci(own, genome, loci.clone(), &positions).batch().at(&test.folder)
    };
    in_order(&Vec::from_iter(cut(0..genome.loci(), 1 << 15)), annotate, |batch| {
        listed.push(&batch).at(&test.folder)?;
        sites.write_batch(&batch)
    })?;
    Ok([sites.close()?, listed.close()?.0])
}

/// A tile's rows, and what they add to the regions that touch it.
fn rows(
    test: &Test,
    tile: usize,
    (called, adjusted): (&Called, &Adjusted),
    level: f64,
    touching: &[usize],
) -> Result<TileRows> {
    let (loci, lists) = (test.tile(tile), &called.loci);
    let (fitted, scanned) = (test.fitted(tile)?, called.scan.tile(tile)?);
    let (effect, sd, z) =
        (fitted.get::<f32>("effect")?, fitted.get::<f32>("effect_sd")?, fitted.get::<f32>("z")?);
    // The tiles of release 0.1.0 hold only the plain posterior.
    let posterior = |name: &str, plain: &str| fitted.get::<f32>(name).or_else(|_| fitted.get(plain));
    let (centre, scale) = (posterior("centre", "effect")?, posterior("band_scale", "effect_sd")?);
    let (link, critical) = (test.model().link(&test.plan.priors), lists.bands.critical(level));
    let [least, greatest] = link.effect_limits();
    let margins = || centre.iter().zip(scale);
    let mut simbas: Vec<f64> =
        margins().map(|(centre, scale)| lists.bands.simbas(centre.max(least).abs() / scale)).collect();
    let answers = called.drawn.answers(test, tile)?;
    let (prob_delta, mut bfdr_q) = called.drawn.beyond(&answers);
    let (lis, [sizes, excesses]) =
        (scanned.get::<f32>("lis")?, ["size", "excess"].map(|name| scanned.get(name).unwrap_or_default()));
    let lis_q = lists.calibrate(loci.clone(), [&mut simbas, &mut bfdr_q], [lis, sizes, excesses]);
    let (bh_q, probes) = (adjusted.of_part(tile, z)?, test.study.probes(loci.clone())?);

    let names = mean_columns(test);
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
        let probes =
            probes.iter().flat_map(|probes| &probes[rows.clone()]).flat_map(|id| [id, ";"]).collect();
        (region, RegionLoci { flagged: flagged(rows), sums, probes })
    };
    let (regions, [by_simbas, by_bfdr, by_lis]) =
        (touching.iter().map(part).collect(), flagged(0..loci.len()));
    let flagged = [by_simbas, by_bfdr, by_lis, bh_q.iter().filter(|&&q| q <= level).count()];

    let positions = Int64Array::from_iter_values(fitted.get::<u32>("pos")?.iter().map(|&at| i64::from(at)));
    let samples =
        Int32Array::from_iter_values(fitted.get::<u32>("n_samples")?.iter().map(|&count| count as i32));
    let places = NamedColumns::of_loci(test.study.genome.chroms(loci.clone()).collect(), positions, probes);
    // A band holds zero wherever the relabellings do not confirm its SimBaS.
    let band = |side: f32| -> Vec<f32> {
        let ends = margins().map(|(centre, scale)| (centre + side * critical * scale).clamp(least, greatest));
        ends.zip(&simbas)
            .map(|(end, &simbas)| if simbas > level && end * side < 0.0 { 0.0 } else { end })
            .collect()
    };
    let global_p = simbas.iter().copied().fold(1.0, f64::min);
    let sites = (places.clone().with("n_samples", samples))
        .singles("effect", effect)
        .singles("effect_sd", sd)
        .singles("diff", fitted.get("diff")?)
        .singles("band_low", band(-1.0))
        .singles("band_high", band(1.0))
        .singles("z", z)
        .doubles("p", z.iter().map(|&z| p_value(z)).collect())
        .doubles("simbas", simbas)
        .doubles("prob_delta", prob_delta)
        .doubles("bfdr_q", bfdr_q)
        .singles("lis", lis.iter().map(|&lis| step_up::round(lis)).collect::<Vec<_>>())
        .doubles("lis_q", lis_q);
    let sites = names.into_iter().zip(means).fold(sites, |sites, (name, means)| sites.singles(name, means));
    let sites = (sites.doubles("bh_q", bh_q).repeating("scope", scope(test)))
        .singles(SMOOTH[0], posterior("smooth", "diff")?)
        .singles(SMOOTH[1], answers.low)
        .singles(SMOOTH[2], answers.high);
    let genome = &test.study.genome;
    let mut tables = vec![test.run.annotation()?.add_to_loci(sites, genome, loci, fitted.get("pos")?)];
    if test.run.settings().model.variances {
        let mut variances = places;
        for (index, name) in test.design.components().into_iter().enumerate() {
            variances = variances.singles(format!("var_{name}"), fitted.get(&format!("variance_{index}"))?);
        }
        tables.push(variances);
    }
    let tables = tables.into_iter().map(NamedColumns::batch).collect::<Result<_, _>>().at(&test.folder)?;
    Ok(TileRows { tables, flagged, global_p, regions })
}
