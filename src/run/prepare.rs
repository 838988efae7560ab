//! The start of a run: every refusal first, and only then the end of what the folder held.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::estimates::{self, Estimates};
use super::folder::{self, NEXT_STORE, STORE, SUMMARY};
use super::identity::{Identity, RELEASE, checksum_of, covariate_checksums};
use super::plan::{self, Test};
use super::{Run, Settings, design, space};
use crate::design::DesignData;
use crate::disk::files::{self, FolderLock};
use crate::disk::parallel;
use crate::error::{AtPath, Error, Result, refuse};
use crate::genome::bed::{self, Interval};
use crate::genome::contig::canonical;
use crate::genome::cut;
use crate::input::panel::Panel;
use crate::input::{self, ImportSettings, Sheet};
use crate::model::study::find_samples;
use crate::progress::{Progress, Silent, Warning, WarningLog};
use crate::results::annotation::{Annotation, Sources};
use crate::samples::SheetColumn;
use crate::store::{Kind, Store};
use crate::text::list;

/// What the user asks for, checked as far as it can be without the data.
struct Request<'a> {
    identity: Identity,
    /// The whole sheet, and its part that is analysed.
    whole: Sheet,
    sheet: Sheet,
    panel: Option<Panel>,
    given: Option<Vec<Interval>>,
    annotation: Annotation,
    /// That of `--store`.
    store: Option<Store>,
    out: &'a Path,
    overwrite: bool,
    progress: &'a WarningLog<'a>,
}

impl Run {
    /// Refuses what cannot work before any long work, then imports the data and plans each test.
    ///
    /// A folder that holds the same analysis is resumed. Anything else in it is refused unless
    /// `overwrite` is set, which also computes a finished run afresh. The earlier run stays whole
    /// until the new data are imported and found to fit the design and the disk.
    pub fn prepare(
        settings: &Settings,
        out: &Path,
        overwrite: bool,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let progress = &WarningLog::new(progress, &[]);
        let mut readable = settings.clone();
        let _piped = readable.covariates.islands.as_mut().map(files::spool).transpose()?;
        let request = Request::new(&readable, out, overwrite, progress)?;
        let (lock, earlier) = FolderLock::claim(out, || folder::survey(out, overwrite))?;
        let lock = Arc::new(lock);
        let prepared = request.start(earlier.as_ref(), lock.clone());
        // New data that replaced nothing.
        std::fs::remove_dir_all(out.join(NEXT_STORE)).ok();
        let mut run = prepared?;
        if let Some((islands, given)) =
            run.identity.settings.covariates.islands.as_mut().zip(settings.covariates.islands.as_ref())
        {
            *islands = std::path::absolute(given).at(given)?;
        }
        run.identity.warnings = progress.warnings();
        folder::save_identity(out, &run.identity).map(|()| run)
    }
}

impl<'a> Request<'a> {
    fn new(
        settings: &Settings,
        out: &'a Path,
        overwrite: bool,
        progress: &'a WarningLog<'a>,
    ) -> Result<Self> {
        let sources = Sources { genes: settings.genes.clone(), islands: settings.covariates.islands.clone() };
        let settings = settings.resolved()?;
        if serde_json::to_vec(&settings).is_err() {
            refuse!(
                "an input's path is not valid UTF-8, so the run cannot record it; rename the file or folder"
            );
        }
        let store = settings.store.as_deref().map(Store::open).transpose()?;
        let whole = read_sheet(&settings.samples, &settings.import, store.as_ref())?;
        let whole = whole.with_levels(settings.levels.as_deref())?;
        let sheet = settings.selection.apply(&whole, &settings.design.columns()?)?;
        let analysed: HashSet<_> = sheet.samples().iter().collect();
        let left_out =
            Vec::from_iter(whole.samples().iter().filter(|name| !analysed.contains(name)).cloned());
        if !left_out.is_empty() {
            let (kept, all) = (analysed.len(), whole.samples().len());
            progress.note(&format!("Analysing {kept} of the {all} samples; left out: {}", list(&left_out)));
        }
        store.iter().try_for_each(|store| check_sheet(&sheet, store, progress))?;
        let panel =
            settings.adjust.cell_types.as_deref().map(|path| Panel::read(path, progress)).transpose()?;
        let data = estimates::provisional(&settings, &sheet, panel.as_ref())?;
        let tests =
            check_design(&settings, &data, if settings.adjust.estimates() { &Silent } else { progress })?;
        let given = settings.thresholds.regions.as_deref().map(bed::read).transpose()?;
        let annotation = Annotation::read(&sources, progress)?;
        let identity = Identity {
            release: RELEASE.into(),
            tests,
            left_out,
            estimates: Estimates::default(),
            covariate_files: covariate_checksums(&settings)?,
            given: given.as_ref().map_or(0, checksum_of),
            settings,
            data,
            store: 0,
            way_to_store: None,
            origin: 0,
            warnings: Vec::new(),
        };
        Ok(Self { identity, whole, sheet, panel, given, annotation, store, out, overwrite, progress })
    }

    /// Whether the work of the `earlier` run is kept. It is an error if it may be neither kept nor replaced.
    fn resumes(&self, earlier: Option<&Identity>) -> Result<bool> {
        match earlier.map(|earlier| self.identity.differs(earlier)) {
            Some(Some(what)) if !self.overwrite => Err(files::occupied(self.out, what)),
            Some(None) => Ok(!(self.overwrite && self.out.join(SUMMARY).exists())),
            _ => Ok(false),
        }
    }

    /// Imports the data. If that would replace an earlier run's store, the new one waits beside it.
    fn import(&self, earlier: Option<&Identity>) -> Result<Store> {
        let mut settings = self.identity.settings.import.clone();
        if settings.matrix.is_some() && self.identity.settings.covariates.needs_genome() {
            settings.fasta = None;
        }
        let import = |name: &str, overwrite| {
            let (dir, analysed) = (self.out.join(name), self.sheet.samples());
            let import =
                |sheet| input::import_for((sheet, analysed), &settings, &dir, overwrite, self.progress);
            // The whole sheet's store can serve any other part of it, but a sample that is left out may be unreadable.
            import(&self.whole).or_else(|error| match &error {
                _ if self.identity.left_out.is_empty() => Err(error),
                Error::Io { source, .. } if source.kind() != std::io::ErrorKind::NotFound => Err(error),
                _ => import(&self.sheet)
                    .inspect(|_| self.progress.note("The store holds only the analysed samples")),
            })
        };
        if !self.overwrite || earlier.is_none() {
            return import(STORE, self.overwrite);
        }
        let is_intact = |store: &Store| {
            let stretches = Vec::from_iter(cut(0..store.loci(), 1 << 16));
            parallel::map(&stretches, |loci| store.positions(loci.clone()).map(drop)).is_ok()
        };
        let is_another_part = earlier.is_some_and(|own| own.left_out != self.identity.left_out);
        let kept =
            (self.resumes(earlier)? || is_another_part).then(|| import(STORE, false).ok().filter(is_intact));
        kept.flatten().map_or_else(|| import(NEXT_STORE, true), Ok)
    }

    fn start(mut self, earlier: Option<&Identity>, lock: Arc<FolderLock>) -> Result<Run> {
        let (started, out, progress) = (Instant::now(), self.out, self.progress);
        folder::protect(out, &self.identity, earlier)?;
        // All but the data can be compared before the import.
        self.identity.store = earlier.map_or(0, |earlier| earlier.store);
        let is_estimated = self.identity.settings.adjust.estimates();
        if let Some(earlier) =
            earlier.filter(|own| is_estimated && own.data.samples == self.identity.data.samples)
        {
            (self.identity.data, self.identity.estimates) = (earlier.data.clone(), earlier.estimates.clone());
        }
        self.resumes(earlier)?;
        let had_store = out.join(STORE).exists();
        let store = self.store.take().map_or_else(|| self.import(earlier), Ok)?;
        // The corrected sheet needs another import, which this one would only be in the way of.
        let discard = |_: &_| drop((!had_store).then(|| std::fs::remove_dir_all(out.join(STORE))));
        store.refuse_copies(&self.identity.data.samples).inspect_err(discard)?;
        if is_estimated {
            let Identity { settings, data, estimates, .. } = &mut self.identity;
            (*estimates, *data) =
                Estimates::new(settings, (&self.sheet, self.panel.as_ref()), &store, progress)?;
            check_design(settings, data, progress)?;
        }
        self.identity.set_store(&store, out);
        let (resumes, given) = (self.resumes(earlier)?, self.given.as_deref());

        let mut run = Run::new(out.into(), self.identity, store, lock)?;
        run.record_time("import", started);
        check_data(&run, given)?;
        self.annotation.check(run.store.contigs(), progress)?;
        if let Some(manifest) = run
            .settings()
            .import
            .manifest
            .clone()
            .or(run.store.import_settings().and_then(|own| own.manifest))
        {
            self.annotation.add_manifest(&manifest, &run.store, progress)?;
        }
        let (columns, variables) = (SheetColumn::all(&self.sheet), SheetColumn::of_design(&run.design));
        let doubts = run.checks()?.warnings(self.sheet.samples(), &columns, &variables, run.store.warnings());
        let omitted = run.checks()?.omitted_column(&columns, &run.design);
        doubts.iter().chain(&omitted).for_each(|warning| progress.warn(warning));
        let started = Instant::now();
        let drafts = (0..run.contrasts.len())
            .map(|test| Test::draft(&run, test, !resumes, progress))
            .collect::<Result<Vec<_>>>()?;
        let tests = folder::all_tests(&run.identity, earlier);
        space::check(&run, drafts.iter().map(|draft| draft.loci).sum(), &tests, resumes, progress)?;

        if !resumes {
            folder::clear(out, &tests)?;
        }
        if run.store.dir() == out.join(NEXT_STORE) {
            run.store = input::move_store(run.store.dir(), &out.join(STORE))?;
        }
        folder::save_identity(out, &run.identity)?;
        run.keep_annotation(self.annotation)?;
        for (test, draft) in drafts.into_iter().enumerate() {
            let test = Test::save_plan(&run, test, draft, given, progress)?;
            run.lists().plan(&test)?;
        }
        run.record_time("plan", started);
        Ok(run)
    }
}

/// Reads the sheet as the import does, or as it did for a `store`.
pub(super) fn read_sheet(path: &Path, import: &ImportSettings, store: Option<&Store>) -> Result<Sheet> {
    Sheet::read_for(path, store.and_then(Store::import_settings).as_ref().unwrap_or(import))
}

/// Checks a sheet against the store that its data were imported into.
pub(super) fn check_sheet(sheet: &Sheet, store: &Store, progress: &dyn Progress) -> Result<()> {
    find_samples(store, sheet.samples())?;
    input::check_store(store, sheet)?;
    sheet.tell_skipped(progress);
    store.warnings_about(sheet.samples()).for_each(|warning| progress.warn(warning));
    Ok(())
}

/// Says how the design is read and what it compares, and refuses one that cannot work. Gives each test's subfolder.
fn check_design(settings: &Settings, data: &DesignData, progress: &dyn Progress) -> Result<Vec<String>> {
    let (design, contrasts) = design(settings, data)?;
    progress.note(&format!("Design: {} with {}", settings.design.design.trim(), design.describe()));
    if settings.design.no_replicates {
        let text = format!(
            "this compares the two samples {} and no populations. The only noise is that of reads, so any difference \
             between individuals, libraries or cell mixtures is called too",
            list(&data.samples)
        );
        progress.warn(&Warning::new("no_replicates", text));
    }
    design.doubts().iter().for_each(|warning| progress.warn(warning));
    for contrast in &contrasts {
        design.check(contrast)?;
        plan::check(settings, &design, contrast, progress)?;
    }
    Ok(contrasts
        .iter()
        .map(|own| if contrasts.len() > 1 { own.name.clone() } else { String::new() })
        .collect())
}

/// Refuses the settings that do not suit the imported data.
fn check_data(run: &Run, given: Option<&[Interval]>) -> Result<()> {
    let (settings, contigs) = (run.settings(), run.store.contigs());
    settings.model.scale(run.store.kind(), false)?;
    if settings.design.no_replicates && run.store.kind() != Kind::Counts {
        refuse!(
            "--no-replicates takes its noise from read counts, which these data lack; they need two samples a group"
        );
    }
    settings.thresholds.check(settings.model.draws, run.store.kind() != Kind::Signal)?;
    if let (Some(given), Some(first)) = (given, contigs.first()) {
        let named: HashSet<_> = given.iter().map(|interval| canonical(&interval.chrom)).collect();
        if !contigs.iter().any(|contig| named.contains(canonical(&contig.name))) {
            refuse!(
                "no region of --regions is on a contig of the data, which are named like '{}'",
                first.name
            );
        }
    }
    run.covariates().map(drop)
}
