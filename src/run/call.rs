//! The second pass: the lists, and then the tables and the summary.

use std::sync::PoisonError;
use std::time::Instant;

use super::draws::Draws;
use super::folder::{self, SUMMARY, TILES};
use super::lists::Called;
use super::plan::Test;
use super::sites::Written;
use super::tiles::tile_file;
use super::{Calibrated, Calls, Settings, Summary, Thresholds, estimates, repeats, sites};
use crate::disk::files::{self, AtomicFile};
use crate::disk::sealed::seal_path;
use crate::error::{AtPath, Result, refuse};
use crate::genome::bed::{self, Interval};
use crate::posterior::Archive;
use crate::progress::{Progress, Warning, WarningLog};
use crate::regions::Region;
use crate::results::build;
use crate::results::means;
use crate::results::regions::{self, RegionRow, RegionTable};
use crate::results::summary::SMALL_DESIGN;
use crate::store::Kind;

pub(super) fn call(test: &Test, changes: &Thresholds, progress: &dyn Progress) -> Result<Summary> {
    let progress = &WarningLog::new(progress, &test.run.identity.warnings);
    let (run, thresholds) = (test.run, &changes.or(&test.run.settings().thresholds));
    thresholds.check(run.settings().model.draws, run.store.kind() != Kind::Signal)?;
    let given = match (&changes.regions, &thresholds.regions) {
        (Some(path), _) => Some(bed::read(path)?),
        (None, Some(_)) => Some(test.given()?),
        _ => None,
    };
    check_finished(test)?;
    repeats::restore(test, progress)?;
    let draws = Draws::finish(test, thresholds)?;
    if draws.unsettled > test.study.genome.loci() / 100 {
        let text = format!(
            "the variances of the random terms did not converge at {} of {} loci, whose `p` and `effect_sd` are approximate; \
             a simpler design may fit",
            draws.unsettled,
            test.study.genome.loci()
        );
        progress.warn(&Warning::new("unconverged", text));
    }
    let given = given.map(|given| locate(&draws.archive, given, thresholds.min_loci(), progress));
    let (intervals, given) = given.transpose()?.unzip();
    let latent_factors = estimates::latent_factors(test, (thresholds, given.clone()), progress)?;
    let called = run.lists().call(test, &draws, given, progress)?;
    if let Some(limit) = called.calibration.as_ref().and_then(|own| own.limit.as_ref()) {
        progress.warn(&Warning::new(SMALL_DESIGN, limit));
    }

    let (started, level, genome) = (Instant::now(), thresholds.fdr(), &test.study.genome);
    let annotation = run.annotation()?;
    let written = sites::write(test, &called, level, progress)?;
    let rows = called.regions.iter().enumerate().map(|(index, region)| RegionRow {
        chrom: &genome.names[genome.contig_of(region.loci.start)],
        interval: intervals.as_ref().map(|intervals| &intervals[index]),
        region,
        posterior: &called.posteriors[index],
        loci: &written.regions[index],
    });
    let mut rows: Vec<_> = rows.collect();
    RegionRow::rank(&mut rows);
    let table = RegionTable::new(&rows, &sites::mean_columns(test), sites::scope(test));
    let table = table.and_then(|table| table.annotated(annotation)).at(&test.folder)?;
    let passing: Vec<_> =
        table.called(level).iter().zip(rows.iter().map(|row| row.region.loci.clone())).collect();
    let means = means::file(&test.folder, &test.study, (&run.identity.data.samples, &run.samples), &passing)?;
    let tables =
        table.files(&test.folder)?.into_iter().chain([regions::bed_file(&test.folder, &rows, level)?, means]);
    run.record_time("tables", started);
    build::doubts(annotation, &run.store)?.iter().for_each(|warning| progress.warn(warning));

    let summary = Summary { latent_factors, ..summary(test, &draws, &called, &written, progress) };
    commit(test, written.files.into_iter().chain(tables), &summary)?;
    called.scan.remove_others(test, &run.lists().key(&run.settings().thresholds))?;
    repeats::drop_all(test, draws.is_answered)?;
    summary.describe().iter().for_each(|line| progress.note(line));
    Ok(summary)
}

fn check_finished(test: &Test) -> Result<()> {
    let is_missing = |&tile: &usize| !seal_path(&tile_file(&test.folder.join(TILES), tile)).exists();
    match test.tiles().into_iter().filter(is_missing).count() {
        0 => Ok(()),
        missing => refuse!(
            "the run in {} is unfinished: {} no draws. Repeat the `methwave run` command or the `methwave fit` jobs, which resume",
            test.run.folder.display(),
            crate::text::words::counted(missing, "tile has", "tiles have")
        ),
    }
}

/// The intervals that hold enough loci, and a region for each.
fn locate(
    archive: &Archive,
    intervals: Vec<Interval>,
    min_loci: usize,
    progress: &dyn Progress,
) -> Result<(Vec<Interval>, Vec<Region>)> {
    let (all, located) = (intervals.len(), archive.locate(&intervals)?);
    let kept = intervals.into_iter().zip(located).filter(|(_, loci)| loci.len() >= min_loci.max(1));
    let (intervals, regions): (Vec<_>, Vec<_>) =
        kept.map(|(interval, loci)| (interval, Region::new(loci))).unzip();
    let too_few = if min_loci > 1 {
        format!("under --min-loci {min_loci} tested loci")
    } else {
        "no tested locus".into()
    };
    if regions.is_empty() {
        let remedy = if min_loci > 1 { "lower that, or check" } else { "check" };
        refuse!(
            "all {all} regions of --regions hold {too_few}; {remedy} that they have the data's genome build"
        );
    }
    let rest = if regions.len() < all { format!("; the rest hold {too_few}") } else { String::new() };
    progress.note(&format!("Testing {} of the {all} given regions{rest}", regions.len()));
    Ok((intervals, regions))
}

fn summary(test: &Test, draws: &Draws, called: &Called, written: &Written, log: &WarningLog) -> Summary {
    let (run, contrast, bands) = (test.run, &test.run.contrasts[test.index], &called.loci.bands);
    let names =
        |samples: &[usize]| samples.iter().map(|&sample| run.identity.data.samples[sample].clone()).collect();
    Summary {
        version: env!("CARGO_PKG_VERSION").into(),
        test: contrast.name.clone(),
        comparison: contrast.description.clone(),
        groups: contrast.groups.iter().map(|group| (group.name.clone(), names(&group.samples))).collect(),
        global_p: written.global_p,
        calls: Calls::count(&called.regions, draws.thresholds.fdr(), written.flagged),
        samples: run.samples.len(),
        left_out: run.identity.left_out.clone(),
        cell_types: run.identity.estimates.cell_types.clone(),
        latent_factors: None,
        loci: test.study.genome.loci(),
        contigs: test.study.genome.names.len(),
        dropped: test.plan.dropped,
        data: run.store.kind(),
        scale: test.locus.scale,
        variance_by: test.design.variance_groups.as_ref().map(|groups| groups.name.clone()),
        dispersion: test.study.dispersion.filter(|_| run.store.kind() == Kind::Counts),
        unconverged: draws.unsettled,
        band_critical_value: bands.critical(draws.thresholds.fdr()),
        seed: run.settings().model.seed,
        settings: Settings { thresholds: draws.thresholds.clone(), ..run.settings().clone() },
        inputs: run.store.inputs().to_vec(),
        import: run.store.import_settings(),
        warnings: log.warnings(),
        read_noise: test.plan.read_noise.clone(),
        calibration: called.calibration.clone().map(|own| match test.plan.read_noise {
            Some(_) => Calibrated {
                description: format!("{} resamplings of the reads' noise", own.relabellings),
                ..own
            },
            None => own,
        }),
        priors: test.plan.priors.clone(),
        hmm_covariates: called.covariates.clone(),
        hmm: called.hmm.clone(),
        seconds: run.seconds.lock().unwrap_or_else(PoisonError::into_inner).clone(),
    }
}

/// Moves the finished tables into place. The summary goes first and comes back last, so a folder that
/// has one never mixes the tables of two calls.
fn commit(test: &Test, tables: impl Iterator<Item = AtomicFile>, summary: &Summary) -> Result<()> {
    let summary = files::json_file(&test.folder.join(SUMMARY), summary)?;
    // With several tests, the run's own summary and report are their index.
    let folders = [&test.run.folder, &test.folder];
    files::commit_all(tables.chain([summary]), || {
        folders.iter().try_for_each(|own| folder::remove_derived(own))
    })
}
