//! A simulated study in a temporary folder, in which the command is run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use methwave::internals::files::{checksum, is_partial, names_in};

pub const BINARY: &str = env!("CARGO_BIN_EXE_methwave");

/// The default study's analysis, in three tiles. Commands are split at spaces.
pub const RUN: &str =
    "run --samples data/samples.csv --design ~group+age --test group --draws 70 --tile-loci 4096";

/// Each file's checksum, by its path within a folder.
pub type Checksums = BTreeMap<String, u64>;

pub struct Study(tempfile::TempDir);

impl Study {
    /// No data yet.
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Writes `data/` with these options of `simulate`.
    pub fn simulate(options: &str) -> Self {
        let study = Self::empty();
        study.pass(&format!("simulate --out data {options}"));
        study
    }

    /// Counts with missing values, and a finished [`RUN`] in `out`.
    pub fn finished() -> Self {
        let study = Self::simulate("--samples 8 --loci 10000 --contigs 2 --coverage 6");
        study.pass(&format!("{RUN} --out out"));
        study
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(line.split_whitespace()).current_dir(self.path(""));
        command
    }

    pub fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Runs a command that must succeed, and returns all that it printed.
    #[track_caller]
    pub fn pass(&self, line: &str) -> String {
        passed(&self.output(line))
    }

    /// Runs a command that must be refused in these words.
    #[track_caller]
    pub fn fail(&self, line: &str, words: &str) {
        refused(&self.output(line), words);
    }

    /// Every file below a folder, but for locks and ledgers.
    pub fn files(&self, folder: &str) -> Vec<String> {
        self.files_and_ledgers(folder).into_iter().filter(|name| !name.ends_with(".methwave-files")).collect()
    }

    fn files_and_ledgers(&self, folder: &str) -> Vec<String> {
        let mut files = Vec::new();
        for name in names_in(&self.path(folder)).unwrap_or_default() {
            let own = format!("{folder}/{name}");
            if self.path(&own).is_dir() {
                files.extend(self.files_and_ledgers(&own).into_iter().map(|below| format!("{name}/{below}")));
            } else if name != ".lock" {
                files.push(name);
            }
        }
        files.sort();
        files
    }

    pub fn checksums(&self, folder: &str) -> Checksums {
        let read = |name: &str| checksum(&fs::read(self.path(folder).join(name)).unwrap());
        self.files(folder).into_iter().map(|name| (name.clone(), read(&name))).collect()
    }

    /// The result tables of every test.
    #[track_caller]
    pub fn tables(&self, folder: &str) -> Checksums {
        let mut tables = self.checksums(folder);
        let names = [
            "sites.parquet",
            "variances.parquet",
            "regions.tsv",
            "regions.bed",
            "loci.tsv",
            "region_means.tsv",
            "cell_types.tsv",
            "factors.tsv",
        ];
        tables.retain(|path, _| names.iter().any(|name| path.ends_with(name)));
        assert!(tables.len() >= 3, "{folder} has only {tables:?}");
        tables
    }

    #[cfg_attr(not(unix), expect(dead_code))]
    #[track_caller]
    pub fn assert_no_partial_files(&self, folder: &str) {
        let files = self.files(folder);
        assert!(!files.iter().flat_map(|path| path.split('/')).any(is_partial), "{files:?}");
    }

    /// Dates a file back, so that [`Self::is_marked`] tells whether it was written again.
    pub fn mark(&self, name: &str) {
        let file = fs::File::options().append(true).open(self.path(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }

    pub fn is_marked(&self, name: &str) -> bool {
        self.path(name).metadata().unwrap().modified().unwrap() == SystemTime::UNIX_EPOCH
    }

    /// Copies a folder, in place of any that has the new name.
    pub fn copy(&self, from: &str, to: &str) {
        fs::remove_dir_all(self.path(to)).ok();
        for name in self.files_and_ledgers(from) {
            let target = self.path(to).join(&name);
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(self.path(from).join(name), target).unwrap();
        }
    }

    pub fn write(&self, name: impl AsRef<Path>, text: &str) {
        let path = self.path("").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}

#[track_caller]
pub fn passed(output: &Output) -> String {
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {messages}", output.status);
    format!("{messages}{}", String::from_utf8_lossy(&output.stdout))
}

/// A refusal exits with 1, unlike a panic or a signal.
#[track_caller]
pub fn refused(output: &Output, words: &str) {
    let messages = String::from_utf8_lossy(&output.stderr).replace('\\', "/");
    let error = messages.split_once("error: ").map_or("", |(_, error)| error);
    assert!(!error.contains(".partial"), "{error}");
    assert!(
        output.status.code() == Some(1) && error.contains(words),
        "not '{words}' but {}: {messages}",
        output.status
    );
}
