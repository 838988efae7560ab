//! Reads `regions.tsv` back, and replaces its annotation.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Error, Result};
use crate::results::annotation::{self, Annotation};
use crate::text::cells::Cell;

/// A row of the table.
#[derive(Debug, Clone)]
pub struct Listed {
    /// Its place in the table, from 1.
    pub rank: usize,
    /// Its contig.
    pub chrom: String,
    /// The number of bases before it.
    pub start: u32,
    /// Its last position.
    pub end: u32,
    /// Its mean difference.
    pub diff: f64,
    /// Its q-value.
    pub q: f64,
    /// The row as it is written.
    pub line: String,
}

/// The rows of a test's table, best first.
#[derive(Debug)]
pub struct RegionList {
    path: PathBuf,
    lines: std::io::Lines<BufReader<File>>,
    rank: usize,
    /// The names of the columns, as they are written.
    pub header: Vec<String>,
}

impl RegionList {
    /// Opens the table in a test's folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("regions.tsv");
        let mut lines = BufReader::new(File::open(&path).at(&path)?).lines();
        let header = lines.next().transpose().at(&path)?.unwrap_or_default();
        if !header.starts_with("chrom\tstart\tend\tn_loci\tdiff\t") {
            return Err(Error::at_line(
                &path,
                1,
                "the header has changed; `methwave call` writes the file again",
            ));
        }
        Ok(Self { path, lines, rank: 0, header: header.split('\t').map(Into::into).collect() })
    }

    /// A row's cell in the column of this name.
    pub fn cell<'a>(header: &[String], line: &'a str, name: &str) -> Option<&'a str> {
        line.split('\t').nth(header.iter().position(|own| own == name)?)
    }

    fn parse(&self, line: String) -> Option<Listed> {
        let mut cells = line.split('\t');
        let [chrom, start, end, _, diff] = [(); 5].map(|()| cells.next().unwrap_or_default());
        let region = Listed {
            rank: self.rank,
            chrom: Cell::restore(chrom).into(),
            start: start.parse().ok()?,
            end: end.parse().ok()?,
            diff: if diff == "NA" { f64::NAN } else { diff.parse().ok()? },
            q: Self::cell(&self.header, &line, "q")?.parse().ok()?,
            line: String::new(),
        };
        (region.start < region.end && cells.count() + 5 == self.header.len())
            .then_some(Listed { line, ..region })
    }

    /// Writes the table again with the columns of this annotation in place of those that it has.
    pub fn annotate(self, annotation: &Annotation) -> Result<()> {
        let (path, mut file) = (self.path.clone(), AtomicFile::create(&self.path)?);
        let old =
            self.header.iter().rev().take_while(|name| annotation::COLUMNS.contains(&name.as_str())).count();
        let own = self.header[..self.header.len() - old].iter().map(String::as_str);
        writeln!(file, "{}", own.chain(annotation.columns().iter().copied()).collect::<Vec<_>>().join("\t"))
            .at(&path)?;
        for region in self {
            let Listed { chrom, start, end, line, .. } = region?;
            let kept = line.rsplitn(old + 1, '\t').last().unwrap_or_default();
            writeln!(file, "{kept}{}", annotation.cells(&chrom, start, end)).at(&path)?;
        }
        file.sync().and_then(|()| file.commit())
    }
}

impl Iterator for RegionList {
    type Item = Result<Listed>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rank += 1;
        Some(self.lines.next()?.at(&self.path).and_then(|line| {
            self.parse(line).ok_or_else(|| {
                let problem = "the row has changed; `methwave call` writes the file again";
                Error::at_line(&self.path, self.rank as u64 + 1, problem)
            })
        }))
    }
}
