//! The first look at a study's files: their kinds, their one scale, and the options that cannot apply.

use std::collections::HashMap;
use std::path::PathBuf;

use super::{Files, StudyFiles};
use crate::disk::parallel;
use crate::error::{Error, Result, refuse};
use crate::input::matrix::{Matrix, Reading};
use crate::input::provenance::Stamp;
use crate::input::sample::SampleFile;
use crate::input::settings::{Context, Format, ImportSettings, Modification, Values, spelling};
use crate::input::sheet::{ListedPath, Sheet};
use crate::input::{MOST_THREADS, provenance, scale};
use crate::progress::Warning;
use crate::text::table::Rows;
use crate::text::{list, quote};

/// What the start of a sample's file showed.
enum Inspected {
    /// With its first values.
    Array(Matrix, Vec<f64>),
    Calls(SampleFile),
}

impl<'a> StudyFiles<'a> {
    /// Looks at the start of every file, so that most faults are found before any long work.
    pub fn inspect(sheet: &'a Sheet, settings: &'a ImportSettings) -> Result<Self> {
        settings.layout().transpose().map_err(Error::Refused)?;
        let (samples, files) = (sheet.samples(), Files::Matrices(Vec::new()));
        let mut study = Self {
            sheet,
            samples,
            owners: Vec::new(),
            settings,
            files,
            stamps: Vec::new(),
            warnings: Vec::new(),
        };
        study.files = match (&settings.matrix, &settings.coverage) {
            (Some(matrix), coverage) => study.inspect_matrices([matrix].into_iter().chain(coverage))?,
            (None, Some(_)) => refuse!("--coverage needs --matrix, with the methylated reads"),
            (None, None) => study.inspect_samples()?,
        };
        study.check_settings()?;
        let mut paths = study.paths();
        paths.extend([&settings.manifest, &settings.fasta].into_iter().filter_map(Option::as_deref));
        study.stamps = parallel::map(&paths, |path| Stamp::new(path, sheet))?;
        Ok(study)
    }

    fn inspect_matrices<'p>(&mut self, paths: impl Iterator<Item = &'p PathBuf>) -> Result<Files> {
        let inspect = |path: &PathBuf| {
            provenance::require_file(path).and_then(|_| Matrix::inspect(path, self.sheet, self.settings))
        };
        let tables = paths.map(inspect).collect::<Result<Vec<_>>>()?;
        if let Some(united) = tables.iter().find(|table| table.reading == Reading::United) {
            if tables.len() > 1 {
                return Err(Error::input(
                    &united.path,
                    "methylKit's table holds its own totals; leave --coverage out",
                ));
            }
            let text = format!(
                "methylKit's table numbers its samples, so they are taken in the sheet's order: {}. Check that \
                 getSampleID() gives the same",
                list(self.samples)
            );
            self.warnings.push(Warning::new("sample_order", text));
        }
        Ok(Files::Matrices(tables))
    }

    fn inspect_samples(&mut self) -> Result<Files> {
        let (settings, paths): (_, Vec<_>);
        (settings, (paths, self.owners)) = (self.settings, sample_paths(self.sheet)?.into_iter().unzip());
        let inspected = parallel::with_buffers(MOST_THREADS, paths.len(), |(), file| {
            let mut rows = Rows::open(&paths[file])?;
            let lines = rows.preview();
            match Matrix::of_one_array(&paths[file], &lines, settings)? {
                Some((array, levels)) => Ok(Inspected::Array(array, levels)),
                None => SampleFile::inspect(rows, &lines, settings).map(Inspected::Calls),
            }
        })?;
        let levels = inspected.iter().map(|own| match own {
            Inspected::Array(_, levels) => &levels[..],
            Inspected::Calls(file) => &file.detected.levels,
        });
        let scale = settings.values.map_or_else(|| self.choose_scale(&paths, &Vec::from_iter(levels)), Ok)?;
        let (mut arrays, mut files) = (Vec::new(), Vec::new());
        for own in inspected {
            match own {
                Inspected::Array(array, _) => arrays.push(array.on_scale(scale)),
                // The base of a bedGraph's logit could be 2 or e.
                Inspected::Calls(file) if scale == Values::M && settings.values.is_none() => {
                    return Err(Error::input(&file.path, scale::UNCLEAR));
                }
                Inspected::Calls(mut file) => {
                    file.detected.scale.get_or_insert(scale);
                    files.push(file);
                }
            }
        }
        if let Some((array, other)) = arrays.first().zip(files.first()) {
            let problem = format!(
                "it holds probes but {} does not; all files must be of one kind",
                other.path.display()
            );
            return Err(Error::input(&array.path, problem));
        }
        if settings.fasta.is_none() {
            SampleFile::settle_among(&mut files)?;
        }
        Ok(if arrays.is_empty() { Files::Samples(files) } else { Files::Arrays(arrays) })
    }

    /// The one scale of the files that have these first `levels`.
    fn choose_scale(&mut self, paths: &[PathBuf], levels: &[&[f64]]) -> Result<Values> {
        let (scale, low) =
            scale::of_study(levels).map_err(|(file, problem)| Error::input(&paths[file], problem))?;
        if !low.is_empty() {
            let names = Vec::from_iter(low.iter().map(|&file| &self.samples[self.owners[file]]));
            let text = format!(
                "The first values of {} are at most 1, and are read as percentages like the other samples'. If \
                 they are betas, put all files on one scale",
                list(&names)
            );
            self.warnings.push(Warning::new("scale", text).about(names));
        }
        Ok(scale)
    }

    /// Refuses options that could not have the effect that the user expects of them.
    fn check_settings(&self) -> Result<()> {
        let settings = self.settings;
        let files = if let Files::Samples(files) = &self.files { &files[..] } else { &[] };
        let (has_calls, has_counts) = (!files.is_empty(), self.has_counts());
        let limits_coverage = settings.min_coverage > Some(1) || settings.max_coverage.is_some();
        let is_other_context = matches!(settings.context, Some(Context::Chg | Context::Chh));
        let is_adenine = settings.modification == Some(Modification::Methyladenine);
        let idle = [
            (settings.manifest.is_some() && has_calls, "--manifest needs --matrix, or files of probes"),
            (settings.build.is_some() && settings.manifest.is_none(), "--build needs --manifest"),
            (
                settings.fasta.is_some() && !has_calls,
                "--fasta needs a file of calls for each sample, or --covariates gc or cpg",
            ),
            (
                !settings.columns.is_empty() && !has_calls,
                "--columns needs a file for each sample, not a matrix",
            ),
            (is_other_context && !has_calls, "a matrix gives no contexts; take every row with --context all"),
            (
                settings.modification.is_some() && !has_calls,
                "--modification needs nanopore files, not a matrix",
            ),
            (
                is_adenine && settings.context() != Context::All,
                "6mA has no cytosine context; leave --context out",
            ),
            (limits_coverage && !has_counts, "a coverage filter needs read counts for every sample"),
            (settings.sum_files && !(has_counts && has_calls), "--sum-files needs files of read counts"),
            (
                settings.values == Some(Values::Signal)
                    && (has_counts || files.iter().any(SampleFile::has_counts)),
                "--values signal needs a matrix or bedGraph files, without read counts",
            ),
            (settings.values.is_some() && has_counts && !has_calls, "--values does not apply to read counts"),
            (
                settings.detection_p.is_some_and(|p| !(0.0..=1.0).contains(&p)),
                "--detection-p must be from 0 to 1",
            ),
            (
                settings.min_samples > Some(self.samples.len() as u32),
                "--min-samples is more than the sheet has",
            ),
        ];
        if let Some((_, problem)) = idle.iter().find(|(applies, _)| *applies) {
            refuse!("{problem}");
        }
        let is_used = |format: &Format| files.iter().any(|file| file.detected.layout.format == Some(*format));
        if let Some(format) = settings.format.filter(|format| !is_used(format)) {
            let found = self.formats().into_keys().collect::<Vec<_>>().join(", ");
            refuse!("no file has the columns of --format {}; they read as {found}", spelling(&format));
        }
        Ok(())
    }
}

/// The files that a sheet lists, each of which exists and is listed once, and their samples.
fn sample_paths(sheet: &Sheet) -> Result<Vec<(PathBuf, usize)>> {
    let (mut paths, mut owners) = (Vec::new(), HashMap::new());
    for ListedPath { sample, line, path } in sheet.paths()? {
        let name = quote(&sheet.samples()[sample]);
        let refusal = |problem: String| Error::at_line(sheet.path(), line, problem);
        let path = path.ok_or_else(|| {
            refusal(format!("the path of sample {name} is missing; fill it in or remove the sample"))
        })?;
        let problem = match path.canonicalize().map(|real| owners.insert(real, sample)) {
            Err(error) => format!("cannot be opened ({error}); paths are relative to the sheet's folder"),
            Ok(Some(other)) => {
                format!("is also that of {}; each sample needs its own", quote(&sheet.samples()[other]))
            }
            Ok(None) => {
                provenance::require_file(&path)?;
                paths.push((path, sample));
                continue;
            }
        };
        return Err(refusal(format!("{}, the file of sample {name}, {problem}", path.display())));
    }
    Ok(paths)
}
