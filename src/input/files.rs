//! The files of a study: what they are, what identifies them, and their parsing into parts.

mod inspect;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::MOST_THREADS;
use super::matrix::{Matrix, Reading};
use super::merge::Filter;
use super::part::Part;
use super::provenance::Stamp;
use super::sample::SampleFile;
use super::settings::{Context, ImportSettings, Values};
use super::sheet::Sheet;
use super::sort::{RunBuffer, position_of};
use crate::disk::{files, parallel};
use crate::error::{Error, Result, refuse};
use crate::genome::manifest::Manifest;
use crate::genome::packed::PackedGenome;
use crate::progress::{Progress, Warning};
use crate::store::Kind;
use crate::text::list;

/// Up to this many files are each named in the notes.
const FEW_FILES: usize = 8;

pub enum Files {
    /// One, or those of methylated and of total reads.
    Matrices(Vec<Matrix>),
    /// A file of probes for each sample.
    Arrays(Vec<Matrix>),
    /// A file of calls for each sample, or several that are summed.
    Samples(Vec<SampleFile>),
}

pub struct StudyFiles<'a> {
    sheet: &'a Sheet,
    pub samples: &'a [String],
    /// The sample of each file, in ascending order. Empty for matrices.
    pub owners: Vec<usize>,
    pub settings: &'a ImportSettings,
    pub files: Files,
    /// Those of the [`Self::paths`], and then of the manifest and the genome.
    pub stamps: Vec<Stamp>,
    /// The doubts that the files' starts raise.
    pub warnings: Vec<Warning>,
}

impl StudyFiles<'_> {
    fn tables(&self) -> &[Matrix] {
        match &self.files {
            Files::Matrices(tables) | Files::Arrays(tables) => tables,
            Files::Samples(_) => &[],
        }
    }

    /// Whether every sample has read counts.
    fn has_counts(&self) -> bool {
        match &self.files {
            Files::Samples(files) => files.iter().all(SampleFile::has_counts),
            _ => !matches!(self.tables()[0].reading, Reading::Levels(_)),
        }
    }

    pub fn has_probes(&self) -> bool {
        self.tables().first().is_some_and(|table| table.columns.probe.is_some())
    }

    pub fn kind(&self) -> Kind {
        match self.settings.values {
            Some(Values::Signal) => Kind::Signal,
            _ if self.has_counts() => Kind::Counts,
            _ => Kind::Proportions,
        }
    }

    /// The files that hold the data, each with its format in words.
    fn described(&self) -> Vec<(&Path, String)> {
        match &self.files {
            Files::Samples(files) => files.iter().map(|file| (&*file.path, file.describe())).collect(),
            _ => self.tables().iter().map(|table| (&*table.path, table.describe())).collect(),
        }
    }

    pub fn paths(&self) -> Vec<&Path> {
        self.described().into_iter().map(|(path, _)| path).collect()
    }

    fn formats(&self) -> BTreeMap<String, Vec<&Path>> {
        let mut formats: BTreeMap<String, Vec<&Path>> = BTreeMap::new();
        self.described().into_iter().for_each(|(path, format)| formats.entry(format).or_default().push(path));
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
            Files::Matrices(tables) if !tables[0].columns.unused.is_empty() => {
                notes.push(format!("Matrix columns not used: {}", list(&tables[0].columns.unused)));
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
        if filter.needs_probes() && !self.has_probes() {
            refuse!("--include or --exclude is a list of probe ids, but the data have none; give a BED file");
        }
        let settings = self.settings.with_paths(|_| PathBuf::new());
        let columns = Vec::from_iter(self.tables().iter().flat_map(|table| table.columns.used()));
        let identity =
            serde_json::to_vec(&(self.samples, &self.owners, settings, filter, &self.stamps, columns));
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
        let (manifest, reference) = (self.manifest()?, self.reference(folder)?);
        // A matrix has all threads to itself.
        let threads = if matches!(self.files, Files::Matrices(_)) { 1 } else { MOST_THREADS };
        let parse = |buffer: &mut RunBuffer, task: usize| {
            let (file, part) = (todo[task], &parts[todo[task]]);
            match &self.files {
                Files::Samples(files) => files[file].parse(reference.as_ref(), part, buffer),
                _ => self.tables()[file].parse(manifest.as_ref(), part),
            }
            .map(|()| progress.advance(1))
        };
        parallel::with_buffers(threads, todo.len(), parse).map(drop)
    }

    fn manifest(&self) -> Result<Option<Manifest>> {
        self.settings
            .manifest
            .as_deref()
            .map(|path| Manifest::read_build(path, self.settings.build.as_deref()))
            .transpose()
    }

    fn reference(&self, folder: &Path) -> Result<Option<PackedGenome>> {
        self.settings.fasta.as_deref().map(|fasta| PackedGenome::read(fasta, folder)).transpose()
    }

    /// An error at the last row of one file that has a place. `problem` gets that place and the first
    /// such row's line. Parts do not keep line numbers, so the file is read again to find them.
    pub fn fault(
        &self,
        folder: &Path,
        file: usize,
        contig: &str,
        key: u64,
        probe: &str,
        problem: impl Fn(&str, u64) -> String,
    ) -> Error {
        let minus = key & 1 == 1;
        let position = position_of(key) + u32::from(minus && self.settings.context() == Context::Cg);
        let lines = match &self.files {
            Files::Samples(files) => self
                .reference(folder)
                .and_then(|found| files[file].lines_at(found.as_ref(), contig, (position_of(key), minus))),
            _ => self
                .manifest()
                .and_then(|found| self.tables()[file].lines_at(found.as_ref(), contig, position, probe)),
        };
        let lines = lines.unwrap_or_default();
        let problem = problem(&format!("{contig}:{position}"), lines.first().copied().unwrap_or(0));
        Error::Input { path: self.paths()[file].into(), line: lines.last().copied(), problem }
    }
}
