//! Runs `methwave lis` in a temporary folder, and reads what it writes.

use std::fs::{self, File};
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;
use assert_cmd::Command;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

pub struct Workspace(tempfile::TempDir);

pub struct Results {
    pub sites: RecordBatch,
    pub summary: serde_json::Value,
}

impl Workspace {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file with a first line and further lines.
    pub fn write(&self, name: &str, first: &str, lines: impl IntoIterator<Item = String>) -> PathBuf {
        let text: String = [first.into()].into_iter().chain(lines).map(|line: String| line + "\n").collect();
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// The command with these arguments, which spaces separate, and `--out out`.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_methwave"));
        command.current_dir(self.0.path()).args(["lis", "--out", "out"]).args(arguments.split(' '));
        command
    }

    pub fn run(&self, arguments: &str) -> Results {
        self.command(arguments).arg("--overwrite").assert().success();
        self.results()
    }

    pub fn results(&self) -> Results {
        let reader =
            ParquetRecordBatchReaderBuilder::try_new(File::open(self.path("out/sites.parquet")).unwrap());
        let sites = reader.unwrap().with_batch_size(1 << 20).build().unwrap().next().unwrap().unwrap();
        Results {
            sites,
            summary: serde_json::from_slice(&fs::read(self.path("out/summary.json")).unwrap()).unwrap(),
        }
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, expected: &str) {
        let outcome = self.command(arguments).assert().code(1);
        let message = String::from_utf8_lossy(&outcome.get_output().stderr);
        assert!(message.contains(expected), "{message}");
    }
}

impl Results {
    pub fn column(&self, name: &str) -> Vec<f64> {
        let numbers = arrow_cast::cast(&self.sites[name], &DataType::Float64).unwrap();
        numbers.as_primitive::<Float64Type>().values().to_vec()
    }

    pub fn text(&self, name: &str) -> Vec<&str> {
        self.sites[name].as_string::<i32>().iter().flatten().collect()
    }

    /// The true and the false calls at a level.
    pub fn calls(&self, states: &[bool], level: f64) -> [usize; 2] {
        let q = self.column("lis_q");
        [true, false]
            .map(|kind| q.iter().zip(states).filter(|&(&q, &state)| q <= level && state == kind).count())
    }
}
