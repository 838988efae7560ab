//! The files of a study: what they are, what identifies them, and their parsing into parts.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::MOST_THREADS;
use super::matrix::Matrix;
use super::merge::Filter;
use super::part::Part;
use super::provenance::{self, Stamp};
use super::sample::SampleFile;
use super::settings::{Format, ImportSettings, Values, spelling};
use super::sheet::{ListedPath, Sheet};
use super::sort::{RunBuffer, position_of};
use crate::disk::{files, parallel};
use crate::error::{Error, Result, refuse};
use crate::genome::manifest::Manifest;
use crate::genome::packed::PackedGenome;
use crate::progress::Progress;
use crate::store::Kind;
use crate::text::{list, quote};

/// Up to this many files are each named in the notes.
const FEW_FILES: usize = 8;

pub enum Files {
    Matrix(Matrix),
    Samples(Vec<SampleFile>),
}

pub struct StudyFiles<'a> {
    sheet: &'a Sheet,
    pub samples: &'a [String],
    /// The sample of each file, in ascending order. Empty for a matrix.
    pub owners: Vec<usize>,
    pub settings: &'a ImportSettings,
    pub files: Files,
}

impl<'a> StudyFiles<'a> {
    /// Looks at the start of every file, so that most faults are found before any long work.
    pub fn inspect(sheet: &'a Sheet, settings: &'a ImportSettings) -> Result<Self> {
        let mut owners = Vec::new();
        let files = if let Some(path) = &settings.matrix {
            provenance::require_file(path)?;
            Files::Matrix(Matrix::inspect(path, sheet, settings)?)
        } else {
            let paths: Vec<_>;
            (paths, owners) = sample_paths(sheet)?.into_iter().unzip();
            Files::Samples(parallel::with_buffers(MOST_THREADS, paths.len(), |(), sample| {
                SampleFile::inspect(&paths[sample], settings)
            })?)
        };
        let study = Self { sheet, samples: sheet.samples(), owners, settings, files };
        study.check_settings()?;
        Ok(study)
    }

    /// Refuses options that could not have the effect that the user expects of them.
    fn check_settings(&self) -> Result<()> {
        let settings = self.settings;
        let files = if let Files::Samples(files) = &self.files { &files[..] } else { &[] };
        let (per_sample, counts) = (!files.is_empty(), files.iter().filter(|file| file.has_counts()).count());
        let limits_coverage = settings.min_coverage > Some(1) || settings.max_coverage.is_some();
        let idle = [
            (settings.manifest.is_some() && per_sample, "--manifest needs --matrix"),
            (settings.fasta.is_some() && !per_sample, "--fasta needs a file for each sample, not a matrix"),
            (
                settings.context.is_some() && !per_sample,
                "--context needs a file for each sample, not a matrix",
            ),
            (
                settings.modification.is_some() && !per_sample,
                "--modification needs nanopore files, not a matrix",
            ),
            (
                limits_coverage && counts < files.len().max(1),
                "a coverage filter needs read counts for every sample",
            ),
            (settings.sum_files && counts < files.len().max(1), "--sum-files needs files of read counts"),
            (
                settings.values == Some(Values::Signal) && counts > 0,
                "--values signal needs a matrix or bedGraph files",
            ),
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
        let is_used = |format: &Format| files.iter().any(|file| file.detected.format == *format);
        if let Some(format) = settings.format.filter(|format| !is_used(format)) {
            let found = self.formats().into_keys().collect::<Vec<_>>().join(", ");
            refuse!("no file has the columns of --format {}; they read as {found}", spelling(&format));
        }
        Ok(())
    }

    pub fn kind(&self) -> Kind {
        match &self.files {
            _ if self.settings.values == Some(Values::Signal) => Kind::Signal,
            Files::Samples(files) if files.iter().all(SampleFile::has_counts) => Kind::Counts,
            _ => Kind::Proportions,
        }
    }

    /// The files that hold the data.
    pub fn paths(&self) -> Vec<&Path> {
        match &self.files {
            Files::Matrix(matrix) => vec![&matrix.path],
            Files::Samples(files) => files.iter().map(|file| file.path.as_path()).collect(),
        }
    }

    fn formats(&self) -> BTreeMap<String, Vec<&Path>> {
        let mut formats: BTreeMap<String, Vec<&Path>> = BTreeMap::new();
        match &self.files {
            Files::Matrix(matrix) => formats.entry(matrix.describe()).or_default().push(&matrix.path),
            Files::Samples(files) => {
                files.iter().for_each(|file| formats.entry(file.describe()).or_default().push(&file.path))
            }
        }
        formats
    }

    /// What was understood of the files, as lines for the user.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (format, paths) in self.formats() {
            if paths.len() <= FEW_FILES {
                notes.extend(paths.iter().map(|path| format!("{}: {format}", path.display())));
            } else {
                notes.push(format!("{} and {} more files: {format}", paths[0].display(), paths.len() - 1));
            }
        }
        match &self.files {
            Files::Matrix(matrix) if !matrix.columns.unused.is_empty() => {
                notes.push(format!("Matrix columns not used: {}", list(&matrix.columns.unused)));
            }
            Files::Samples(files)
                if self.kind() != Kind::Counts && files.iter().any(SampleFile::has_counts) =>
            {
                notes.push("Some files have no read counts, so every sample is read as proportions".into());
            }
            _ => {}
        }
        notes
    }

    /// A checksum of the samples, the settings, the loci that the filters name, and each file's [`Stamp`].
    pub fn fingerprint(&self, filter: &Filter) -> Result<u64> {
        let ImportSettings { coverage, manifest, fasta, .. } = self.settings;
        let mut paths = self.paths();
        paths.extend([coverage, manifest, fasta].into_iter().filter_map(Option::as_deref));
        let stamps = parallel::map(&paths, |path| Stamp::new(path, self.sheet))?;
        let settings = self.settings.with_paths(|_| PathBuf::new());
        let columns = if let Files::Matrix(matrix) = &self.files {
            matrix.columns.used().collect()
        } else {
            Vec::new()
        };
        let identity = serde_json::to_vec(&(self.samples, &self.owners, settings, filter, stamps, columns));
        Ok(files::checksum(&identity.unwrap_or_default()))
    }

    pub fn parts(&self, folder: &Path) -> Vec<Part> {
        (0..self.paths().len()).map(|number| Part::new(folder, number)).collect()
    }

    /// Parses the files that `is_mine` picks by number and that have no part in `folder` yet.
    pub fn parse(
        &self,
        folder: &Path,
        is_mine: impl Fn(usize) -> bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        let parts = self.parts(folder);
        let (done, todo): (Vec<usize>, Vec<usize>) = (0..parts.len())
            .filter(|&number| is_mine(number))
            .partition(|&number| parts[number].is_complete());
        if !done.is_empty() {
            progress.note(&format!("{} of {} files were parsed before", done.len(), parts.len()));
        }
        if todo.is_empty() {
            return Ok(());
        }
        progress.begin("Reading", todo.len() as u64);
        match &self.files {
            Files::Matrix(matrix) => matrix.parse(self.manifest()?.as_ref(), &parts[0], progress),
            Files::Samples(files) => {
                let reference = self.reference(folder)?;
                let parse = |buffer: &mut RunBuffer, task: usize| {
                    files[todo[task]].parse(reference.as_ref(), &parts[todo[task]], buffer)?;
                    progress.advance(1);
                    Ok(())
                };
                parallel::with_buffers(MOST_THREADS, todo.len(), parse).map(drop)
            }
        }
    }

    fn manifest(&self) -> Result<Option<Manifest>> {
        self.settings.manifest.as_deref().map(Manifest::read).transpose()
    }

    fn reference(&self, folder: &Path) -> Result<Option<PackedGenome>> {
        self.settings.fasta.as_deref().map(|fasta| PackedGenome::read(fasta, folder)).transpose()
    }

    /// The error for rows of one file that disagree about one place. Parts do not keep line
    /// numbers, so the file is read again to find them.
    pub fn conflict(&self, folder: &Path, file: usize, contig: &str, key: u64, probe: &str) -> Error {
        let (position, minus) = (position_of(key), key & 1 == 1);
        let lines = match &self.files {
            Files::Matrix(matrix) => {
                self.manifest().and_then(|found| matrix.lines_at(found.as_ref(), contig, position, probe))
            }
            Files::Samples(files) => self
                .reference(folder)
                .and_then(|found| files[file].lines_at(found.as_ref(), contig, (position, minus))),
        };
        let lines = lines.unwrap_or_default();
        let problem = format!(
            "{contig}:{} is a duplicate of line {} with other values; keep one row, or add up the reads with --sum-files",
            position + u32::from(minus),
            lines.first().unwrap_or(&0)
        );
        Error::Input { path: self.paths()[file].into(), line: lines.last().copied(), problem }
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
