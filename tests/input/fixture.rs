//! A scratch folder with a study in it, and a store's contents in a form that can be compared.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use methwave::Result;
use methwave::input::Sheet;
use methwave::input::Store;
use methwave::input::{ImportSettings, import};
use methwave::progress::Silent;
use tempfile::TempDir;

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    settings: ImportSettings,
    #[arg(long)]
    overwrite: bool,
}

pub struct Study(TempDir);

impl Study {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Samples `s0`, `s1`, … with these file names and contents.
    pub fn of_files(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Self {
        let (study, mut sheet) = (Self::empty(), String::from("sample,path,group\n"));
        for (sample, (name, content)) in files.iter().enumerate() {
            let name = format!("{sample}{}", name.as_ref());
            study.write(&name, content);
            sheet += &format!("s{sample},{name},g{}\n", sample % 2);
        }
        study.write("samples.csv", sheet);
        study
    }

    /// The file `matrix`, and a sheet of these samples.
    pub fn of_matrix(content: impl AsRef<[u8]>, samples: &[&str]) -> Self {
        let study = Self::empty();
        study.write("matrix", content);
        study.write("samples.csv", format!("sample\n{}\n", samples.join("\n")));
        study
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// Imports into `store`. An option's value that names a file in the study stands for it.
    pub fn import(&self, options: &str) -> Result<Store> {
        let matrix = if self.path("matrix").exists() { "--matrix matrix" } else { "" };
        let words = ["import", matrix, options].into_iter().flat_map(str::split_whitespace);
        let resolve = |word| Some(self.path(word)).filter(|path| path.is_file()).unwrap_or(word.into());
        let Options { settings, overwrite } = Options::parse_from(words.map(resolve));
        import(
            &Sheet::read_for(&self.path("samples.csv"), &settings)?,
            &settings,
            &self.path("store"),
            overwrite,
            &Silent,
        )
    }

    /// The loci of a fresh import, as [`loci`] writes them.
    #[track_caller]
    pub fn loci(&self, options: &str) -> Vec<String> {
        loci(&self.import(&format!("--overwrite {options}")).unwrap())
    }

    /// Checks that the import is refused with all these words, and leaves no new folder.
    #[track_caller]
    pub fn refuses(&self, options: &str, words: &[&str]) {
        let existed = self.path("store").exists();
        assert_refused(self.import(options), words);
        assert_eq!(self.path("store").exists(), existed);
    }

    /// The program, set to run in this study's folder.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_methwave"));
        command.current_dir(self.0.path()).args(arguments.split(' ')).args([
            "--quiet",
            "--samples",
            "samples.csv",
        ]);
        command
    }
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("accepted, though {words:?} was expected") };
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{words:?} is not in: {error}");
}

/// A line for each locus, such as `chr1:10 3/4 0/0` or `chr1:10 cg01 0.75 NaN`.
pub fn loci(store: &Store) -> Vec<String> {
    let (count, samples) = (store.loci(), Vec::from_iter(0..store.samples().len()));
    let (block, probes) = (store.read(0..count, &samples).unwrap(), store.probes(0..count).unwrap());
    let cell = |index: usize| match (block.values[index], block.depths.get(index)) {
        (value, None) => format!(" {value}"),
        (value, Some(&depth)) => {
            assert_eq!(value.is_nan(), depth == 0.0);
            format!(" {}/{depth}", (value * depth).round() as u32)
        }
    };
    let describe = |contig: &str, locus: usize| {
        let probe = probes.as_ref().map_or(String::new(), |probes| format!(" {}", probes[locus]));
        let cells: String = samples.iter().map(|sample| cell(sample * count + locus)).collect();
        format!("{contig}:{}{probe}{cells}", block.positions[locus])
    };
    let contigs = store.contigs().iter();
    contigs.flat_map(|contig| contig.loci.clone().map(|locus| describe(&contig.name, locus))).collect()
}

/// Rows separated by `;` and fields by spaces, as tab-separated text.
pub fn tsv(rows: &str) -> String {
    rows.split(';').map(|row| row.trim().replace(' ', "\t") + "\n").collect()
}

pub fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
