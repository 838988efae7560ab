//! What is made from a run's tables: their annotation, the report, figures and exports.

use std::path::{Path, PathBuf};

use super::folder::{self, HMM_ISLANDS, SUMMARY, test_folder};
use super::plan::Test;
use super::{Run, Summary, sites};
use crate::disk::files::{self, AtomicFile};
use crate::disk::ledger::Ledger;
use crate::error::{AtPath, Result, refuse};
use crate::genome::bed::Interval;
use crate::progress::Progress;
use crate::report::{self, Finished, PlotSettings};
use crate::results::annotation::{Annotation, Sources};
use crate::results::build;
use crate::results::regions::RegionTable;
use crate::results::{enrichment, sites_text, summary, tracks};
use crate::samples::Checks;

/// The summary in a test's folder, which only a finished test has.
pub(super) fn finished_summary(folder: &Path) -> Result<Summary> {
    if !folder.join(SUMMARY).exists() {
        refuse!(
            "the run in {} is unfinished; repeat the `methwave run` command, which resumes",
            folder.display()
        );
    }
    Summary::read(folder)
}

impl Run {
    /// Replaces the run's genes or islands with those that are given, from the next call or report on.
    pub fn annotate(&mut self, sources: &Sources, progress: &dyn Progress) -> Result<()> {
        if *sources != Sources::default() {
            if self.chosen.len() < self.contrasts.len() {
                refuse!(
                    "all tests of a run share --genes and --islands; give the run's folder, not a test's"
                );
            }
            let inputs = [&sources.genes, &sources.islands].into_iter().filter_map(Option::as_deref);
            folder::protect_inputs(&self.folder, &self.identity.tests, inputs)?;
            (self.annotation, self.annotation_is_new) =
                (self.annotation_with(sources, progress)?.into(), true);
        }
        Ok(())
    }

    /// Writes the reports again, and the tables too if the annotation is new.
    pub fn report(&self, progress: &dyn Progress) -> Result<()> {
        self.write_reports(&self.reannotate(progress)?, progress)
    }

    /// Gives the chosen tests' tables any new annotation, and returns their summaries.
    pub(super) fn reannotate(&self, progress: &dyn Progress) -> Result<Vec<Summary>> {
        let mut summaries = self.chosen.clone().map(|test| self.summary(test)).collect::<Result<Vec<_>>>()?;
        let doubts = build::doubts(self.annotation()?, &self.store)?;
        doubts.iter().for_each(|warning| progress.warn(warning));
        for (test, summary) in self.chosen.clone().zip(&mut summaries).filter(|_| self.annotation_is_new) {
            progress.begin("Annotating the tables", 1);
            let test = Test::open(self, test)?;
            let regions = RegionTable::open(&test.folder)?.annotated(self.annotation()?).at(&test.folder)?;
            let loci = sites::annotated(&test, summary.settings.thresholds.fdr())?;
            let earlier =
                Vec::from_iter(summary.warnings.extract_if(.., |own| own.kind == build::OTHER_BUILD));
            summary.warnings.extend(doubts.clone());
            let changed = (earlier != doubts).then(|| files::json_file(&test.folder.join(SUMMARY), summary));
            let files = regions.files(&test.folder)?.into_iter().chain(loci).chain(changed.transpose()?);
            files::commit_all(files, || Ledger::read(&test.folder)?.remove(enrichment::FILES))?;
            if test.folder.join(sites_text::FILE).exists() {
                sites_text::write(&test.folder, &test.study.genome, progress)?;
            }
        }
        Ok(summaries)
    }

    /// Draws an interval of the test in `folder` with the default settings of [`Self::draw`].
    pub fn plot(
        folder: &Path,
        region: &Interval,
        sources: &Sources,
        out: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        Self::draw(
            folder,
            &PlotSettings { region: Some(region.clone()), ..Default::default() },
            sources,
            out,
            progress,
        )
    }

    /// Draws a figure of the test in `folder` as a PDF, SVG or PNG file. The run's folder does not change.
    pub fn draw(
        folder: &Path,
        settings: &PlotSettings,
        sources: &Sources,
        out: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        let run = Self::open(&test_folder(folder)?, true)?;
        let (test, annotation) = (run.chosen.start, run.annotation_with(sources, progress)?);
        report::plot(&run.finished(test, &run.summary(test)?, &annotation)?, settings, || run.checks(), out)
    }

    /// The checks of the run's samples.
    pub(super) fn checks(&self) -> Result<&Checks> {
        if let Some(checks) = self.checks.get() {
            return Ok(checks);
        }
        let checks = Checks::new(&self.store, &self.samples)?;
        Ok(self.checks.get_or_init(|| checks))
    }

    /// Writes each test's loci as bgzipped text with an index.
    pub fn export_loci(&self, progress: &dyn Progress) -> Result<()> {
        self.export(progress, |test, _| sites_text::write(&test.folder, &test.study.genome, progress))
    }

    /// Writes each test's tracks for genome browsers.
    pub fn export_tracks(&self, progress: &dyn Progress) -> Result<()> {
        self.export(progress, |test, level| {
            tracks::write(&test.folder, &test.study.genome, (level, sites::scope(test)), progress)
        })
    }

    fn export(&self, progress: &dyn Progress, write: impl Fn(&Test, f64) -> Result<PathBuf>) -> Result<()> {
        self.chosen.clone().try_for_each(|test| {
            let level = self.summary(test)?.settings.thresholds.fdr();
            write(&Test::open(self, test)?, level)
                .map(|path| progress.note(&format!("Wrote {}", path.display())))
        })
    }

    /// Writes the report of each chosen test and, once all of several are finished, their indexes.
    pub(super) fn write_reports(&self, summaries: &[Summary], progress: &dyn Progress) -> Result<()> {
        progress.begin("Writing the report", 1);
        if self.annotation_is_new {
            self.annotation()?.keep(&self.folder)?;
        }
        for (test, summary) in self.chosen.clone().zip(summaries) {
            report::write(&self.finished(test, summary, self.annotation()?)?, self.checks()?)?;
        }
        if self.contrasts.len() > 1
            && let Ok(all) = self.tests().map(|(test, _)| Summary::read(&test)).collect::<Result<Vec<_>>>()
        {
            summary::write_index(&self.folder, &all)?;
            report::write_index(&self.folder, &all)?;
        }
        Ok(())
    }

    fn summary(&self, test: usize) -> Result<Summary> {
        finished_summary(&self.folder.join(&self.identity.tests[test]))
    }

    fn finished<'a>(
        &'a self,
        test: usize,
        summary: &'a Summary,
        annotation: &'a Annotation,
    ) -> Result<Finished<'a>> {
        let Test { folder, study, .. } = Test::open(self, test)?;
        Ok(Finished {
            folder,
            summary,
            study,
            columns: &self.samples,
            samples: &self.identity.data.samples,
            design: &self.design,
            contrast: &self.contrasts[test],
            annotation,
            has_siblings: self.contrasts.len() > 1,
        })
    }

    /// The genes and islands that the folder keeps.
    pub(super) fn annotation(&self) -> Result<&Annotation> {
        if let Some(annotation) = self.annotation.get() {
            return Ok(annotation);
        }
        let kept = Annotation::default().or_kept(&self.folder)?;
        Ok(self.annotation.get_or_init(|| kept))
    }

    /// The annotation of these files, completed by the one that the folder keeps.
    fn annotation_with(&self, sources: &Sources, progress: &dyn Progress) -> Result<Annotation> {
        let given = Annotation::read(sources, progress)?;
        given.check(self.store.contigs(), progress)?;
        given.or_kept(&self.folder)
    }

    /// Where the run keeps its copy of the islands that the HMM uses, if it uses any.
    pub(super) fn hmm_islands(&self) -> Option<PathBuf> {
        let checksum =
            self.settings().covariates.islands.as_ref().and(self.identity.covariate_files.first())?;
        Some(self.folder.join(format!("{HMM_ISLANDS}{checksum:016x}")))
    }

    /// Keeps this annotation and the HMM's islands in place of an earlier run's.
    pub(super) fn keep_annotation(&self, annotation: Annotation) -> Result<()> {
        folder::annotation_copies(&self.folder)?.iter().try_for_each(|path| files::remove_file(path))?;
        if let Some((copy, original)) = self.hmm_islands().zip(self.settings().covariates.islands.as_ref()) {
            let mut file = AtomicFile::create(&copy)?;
            std::io::copy(&mut std::fs::File::open(original).at(original)?, &mut file).at(&copy)?;
            file.commit_working()?;
        }
        annotation.keep(&self.folder)?;
        self.annotation.get_or_init(|| annotation);
        Ok(())
    }
}
