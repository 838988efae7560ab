//! Small studies with known truth, and their results.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;
use methwave::input::Values;
use methwave::progress::Silent;
use methwave::run::{self, Results, Settings, Summary};
use methwave::simulate;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;
use tempfile::TempDir;

pub struct Noise(ChaCha8Rng);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    pub fn normals(&mut self, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.normal()).collect()
    }
}

/// A design's columns, each a code for every sample.
#[derive(Clone)]
pub struct Layout {
    pub name: &'static str,
    pub formula: &'static str,
    pub group: Vec<usize>,
    pub subject: Vec<usize>,
    pub batch: Vec<usize>,
    /// The sd of the subject's intercept, of the batch's, of the subject's slope on the group, and
    /// of the second group's residual. The first group's is 1.
    pub sds: [f64; 4],
}

impl Layout {
    pub fn new(
        name: &'static str,
        formula: &'static str,
        samples: usize,
        sds: [f64; 4],
        codes: impl Fn(usize) -> [usize; 3],
    ) -> Self {
        let [group, subject, batch] =
            [0, 1, 2].map(|column| (0..samples).map(|sample| codes(sample)[column]).collect());
        Self { name, formula, group, subject, batch, sds }
    }

    pub fn all() -> Vec<Self> {
        vec![
            Self::new("two groups", "~ group", 12, [0.0, 0.0, 0.0, 1.0], |i| [i % 2, i, 0]),
            Self::new("covariate", "~ group + age", 14, [0.0, 0.0, 0.0, 1.0], |i| [usize::from(i > 8), i, 0]),
            Self::new("paired", "~ group + (1|subject)", 16, [1.0, 0.0, 0.0, 1.0], |i| [i % 2, i / 2, 0]),
            Self::new("unbalanced", "~ group + age + (1|subject)", 21, [1.0, 0.0, 0.0, 1.0], |i| {
                [usize::from(i % 3 == 0), i * i / 50, 0]
            }),
            Self::new("between subjects", "~ group + (1|subject)", 24, [1.0, 0.0, 0.0, 1.0], |i| {
                [i / 2 % 2, i / 2, 0]
            }),
            Self::new("nested", "~ group + (1|batch/subject)", 32, [0.8, 1.0, 0.0, 1.0], |i| {
                [i / 2 % 2, i / 2, i / 4]
            }),
            Self::new("crossed", "~ group + (1|subject) + (1|batch)", 29, [1.0, 0.8, 0.0, 1.0], |i| {
                [i % 2, i / 4, i % 5]
            }),
            Self::new("random slope", "~ group + (1 + group|subject)", 40, [1.0, 0.0, 1.0, 1.0], |i| {
                [i % 2, i / 4, 0]
            }),
            Self::new("unequal variances", "~ group", 22, [0.0, 0.0, 0.0, 2.5], |i| {
                [usize::from(i > 13), i, 0]
            }),
        ]
    }

    pub fn named(name: &str) -> Self {
        Self::all().into_iter().find(|layout| layout.name == name).unwrap()
    }

    pub fn samples(&self) -> usize {
        self.group.len()
    }

    pub fn age(sample: usize) -> f64 {
        40.0 + (sample * 7 % 11) as f64 + sample as f64
    }

    /// One locus's noise in each sample.
    pub fn noise(&self, noise: &mut Noise) -> Vec<f64> {
        let [subjects, batches, slopes, own] = [(); 4].map(|()| noise.normals(self.samples()));
        let [subject, batch, slope, second] = self.sds;
        let value = |i: usize| {
            let treated = self.group[i] == 1;
            let shared = subject * subjects[self.subject[i]] + batch * batches[self.batch[i]];
            shared + if treated { slope * slopes[self.subject[i]] + second * own[i] } else { own[i] }
        };
        (0..self.samples()).map(value).collect()
    }

    /// A signal with a row of `values` for each locus.
    pub fn study(&self, values: &[Vec<f64>]) -> Study {
        let row = |i: usize| {
            format!(
                "s{i},{},p{},b{},{}\n",
                ["a", "b"][self.group[i]],
                self.subject[i],
                self.batch[i],
                Self::age(i)
            )
        };
        let mut study = Study::of_matrix(
            &format!("sample,group,subject,batch,age\n{}", (0..self.samples()).map(row).collect::<String>()),
            values,
            self.formula,
            "group",
        );
        study.settings.import.values = Some(Values::Signal);
        study.settings.design.variance_by = (self.sds[3] != 1.0).then(|| "group".into());
        study
    }
}

pub struct Study {
    pub folder: TempDir,
    pub settings: Settings,
}

impl Study {
    /// The sheet names its samples s0, s1 and so on. Locus l is at position 100·(l + 1) of chr1.
    pub fn of_matrix(sheet: &str, values: &[Vec<f64>], formula: &str, test: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut text =
            (0..values[0].len()).fold("chrom\tpos".to_owned(), |header, i| header + &format!("\ts{i}"));
        for (locus, row) in values.iter().enumerate() {
            text += &row.iter().fold(format!("\nchr1\t{}", 100 * (locus + 1)), |line, &value| {
                line + &format!("\t{}", value as f32)
            });
        }
        let mut settings = Settings { samples: folder.path().join("samples.csv"), ..Settings::default() };
        fs::write(&settings.samples, sheet).unwrap();
        fs::write(settings.import.matrix.insert(folder.path().join("matrix.tsv")), text + "\n").unwrap();
        (settings.design.design, settings.design.test) = (formula.into(), vec![test.into()]);
        Self { folder, settings }
    }

    pub fn simulated(settings: &simulate::Settings) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { settings: simulate::write(settings, folder.path(), false, &Silent).unwrap(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn try_run(&self, name: &str, change: impl FnOnce(&mut Settings)) -> methwave::Result<Vec<Summary>> {
        let mut settings = self.settings.clone();
        change(&mut settings);
        run::run(&settings, &self.path(name), false, &Silent)
    }

    pub fn run(&self, name: &str, change: impl FnOnce(&mut Settings)) -> Finished {
        Finished { summary: self.try_run(name, change).unwrap().remove(0), folder: self.path(name) }
    }
}

pub struct Finished {
    pub folder: PathBuf,
    pub summary: Summary,
}

/// A column of a Parquet table.
pub fn column(path: &Path, name: &str) -> Vec<f64> {
    let reader =
        ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap().build().unwrap();
    let values = |batch: RecordBatch| {
        let column = batch.column_by_name(name).unwrap_or_else(|| panic!("no column {name}"));
        arrow_cast::cast(column, &DataType::Float64).unwrap().as_primitive::<Float64Type>().values().to_vec()
    };
    reader.flat_map(|batch| values(batch.unwrap())).collect()
}

impl Finished {
    pub fn sites(&self, name: &str) -> Vec<f64> {
        column(&self.folder.join("sites.parquet"), name)
    }

    /// A numeric column of `regions.tsv`.
    pub fn regions(&self, name: &str) -> Vec<f64> {
        let text = fs::read_to_string(self.folder.join("regions.tsv")).unwrap();
        let place = text.lines().next().unwrap().split('\t').position(|own| own == name).unwrap();
        text.lines().skip(1).map(|line| line.split('\t').nth(place).unwrap().parse().unwrap()).collect()
    }

    /// Each locus's draws on chr1.
    pub fn draws(&self) -> Vec<Vec<f32>> {
        let mut all = Vec::new();
        let keep = |_: &str, _, draws: &[f32]| {
            all.push(draws.to_vec());
            Ok(())
        };
        Results::open(&self.folder).unwrap().draws(&"chr1".parse().unwrap(), keep).unwrap();
        all
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The largest difference between two columns.
pub fn distance(first: &[f64], second: &[f64]) -> f64 {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}
