//! An external merge sort of loci. Input that is sorted within contiguous contigs is written once.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{BLOCK, Contig, HEAD, Loci, key};
use crate::disk::spill::{Spill, SpillWriter};
use crate::error::{Error, Result};
use crate::genome::contig::{NOT_A_NAME, canonical, is_name, order_key};
use crate::text::quote;

/// Words that are sorted in memory at a time.
const RUN_WORDS: usize = 1 << 23;
/// Records that are read from a run at a time.
const READ_RECORDS: usize = 1 << 12;

/// Collects the rows of a table, in any order.
#[derive(Debug)]
pub struct Sorter {
    source: PathBuf,
    scratch: PathBuf,
    width: usize,
    run_words: usize,
    /// By contig number, which is the order of first appearance.
    names: Vec<String>,
    numbers: HashMap<String, u32>,
    last_contig: u32,
    last_key: Option<u64>,
    ascending: bool,
    waiting: Vec<u32>,
    file: SpillWriter,
    runs: Vec<Range<usize>>,
}

impl Sorter {
    /// Prepares for the loci of the file `source`, each with this many values. Temporary files go to
    /// the disk of `scratch`.
    pub fn new(source: &Path, values: usize, scratch: &Path) -> Result<Self> {
        Ok(Self {
            source: source.into(),
            scratch: scratch.into(),
            width: HEAD + values,
            run_words: RUN_WORDS,
            names: Vec::new(),
            numbers: HashMap::new(),
            last_contig: 0,
            last_key: None,
            ascending: true,
            waiting: Vec::new(),
            file: SpillWriter::create(scratch)?,
            runs: Vec::new(),
        })
    }

    /// Adds the locus on one line of the source.
    pub fn push(&mut self, contig: &[u8], position: u32, line: u64, values: &[f32]) -> Result<()> {
        assert_eq!(HEAD + values.len(), self.width, "every locus has the same number of values");
        if self.names.get(self.last_contig as usize).is_none_or(|name| name.as_bytes() != contig) {
            let name = String::from_utf8_lossy(contig);
            if !is_name(contig) {
                return Err(Error::at_line(&self.source, line, format!("{} {NOT_A_NAME}", quote(&name))));
            }
            self.last_contig = self.numbers.get(canonical(&name)).copied().unwrap_or_else(|| {
                self.names.push(name.to_string());
                *self.numbers.entry(canonical(&name).into()).or_insert(self.names.len() as u32 - 1)
            });
        }
        let head = [self.last_contig, position, u32::try_from(line).unwrap_or(u32::MAX)];
        self.ascending &= self.last_key.replace(key(&head)) < Some(key(&head));
        self.waiting.extend(head);
        self.waiting.extend(values.iter().map(|value| value.to_bits()));
        if self.waiting.len() >= self.run_words { self.write_run() } else { Ok(()) }
    }

    fn write_run(&mut self) -> Result<()> {
        let start = self.file.words();
        if self.ascending {
            self.file.write(&self.waiting)?;
        } else {
            let mut order: Vec<(u64, &[u32])> =
                self.waiting.chunks_exact(self.width).map(|record| (key(record), record)).collect();
            order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1[HEAD..].cmp(&b.1[HEAD..])));
            order.into_iter().try_for_each(|(_, record)| self.file.write(record))?;
        }
        self.waiting.clear();
        self.runs.push(start..self.file.words());
        Ok(())
    }

    /// Sorts the loci. Two at one position are an error that ends with `remedy`, if there is one;
    /// otherwise they are ordered by their values.
    pub fn finish(mut self, remedy: Option<&str>) -> Result<Loci> {
        self.write_run()?;
        self.waiting = Vec::new();
        let mut records = self.file.finish()?;
        if !self.ascending && self.runs.len() > 1 {
            records = merge(&records, self.runs, self.width, &self.scratch)?;
        }
        let mut contigs: Vec<_> = self.names.into_iter().map(|name| Contig { name, records: 0..0 }).collect();
        let mut cursor = Cursor::new(&records, 0..records.words(), self.width);
        let (mut index, mut count, mut last) = (Vec::new(), 0, None);
        while let Some(record) = cursor.advance()? {
            let contig = &mut contigs[record[0] as usize];
            let repeated = last.replace((key(record), record[2])).filter(|last| last.0 == key(record));
            if let (Some((_, line)), Some(remedy)) = (repeated, remedy) {
                let (name, position, first) = (quote(&contig.name), record[1], line.min(record[2]));
                let problem = format!("position {position} of {name} is also on line {first}; {remedy}");
                return Err(Error::at_line(&self.source, line.max(record[2]).into(), problem));
            }
            index.extend((count % BLOCK == 0).then(|| key(record)));
            contig.records = count - contig.size()..count + 1;
            count += 1;
        }
        contigs.sort_by_cached_key(|contig| order_key(&contig.name));
        Ok(Loci { contigs, numbers: self.numbers, width: self.width, records, index })
    }
}

/// Reads the records of a run in order.
struct Cursor<'a> {
    file: &'a Spill,
    unread: Range<usize>,
    width: usize,
    buffer: Vec<u32>,
    /// The end of the current record in the buffer.
    end: usize,
}

impl<'a> Cursor<'a> {
    fn new(file: &'a Spill, unread: Range<usize>, width: usize) -> Self {
        Self { file, unread, width, buffer: Vec::new(), end: 0 }
    }

    fn current(&self) -> &[u32] {
        &self.buffer[self.end - self.width..self.end]
    }

    fn advance(&mut self) -> Result<Option<&[u32]>> {
        if self.end == self.buffer.len() {
            if self.unread.is_empty() {
                return Ok(None);
            }
            let stop = self.unread.end.min(self.unread.start + READ_RECORDS * self.width);
            self.buffer = self.file.read(self.unread.start..stop)?;
            (self.unread.start, self.end) = (stop, 0);
        }
        self.end += self.width;
        Ok(Some(self.current()))
    }
}

fn merge(file: &Spill, runs: Vec<Range<usize>>, width: usize, scratch: &Path) -> Result<Spill> {
    let mut cursors: Vec<Cursor> = runs.into_iter().map(|run| Cursor::new(file, run, width)).collect();
    let entry = |record: &[u32], run: usize| Reverse((key(record), record.get(HEAD).copied(), run));
    let mut heap = BinaryHeap::new();
    for (run, cursor) in cursors.iter_mut().enumerate() {
        heap.extend(cursor.advance()?.map(|record| entry(record, run)));
    }
    let mut merged = SpillWriter::create(scratch)?;
    while let Some(Reverse((_, _, run))) = heap.pop() {
        merged.write(cursors[run].current())?;
        heap.extend(cursors[run].advance()?.map(|record| entry(record, run)));
    }
    merged.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort(rows: impl Iterator<Item = (&'static str, u32)>) -> Result<Loci> {
        let mut sorter = Sorter::new(Path::new("table"), 1, &std::env::temp_dir())?;
        sorter.run_words = 400;
        for (line, (contig, position)) in (2..).zip(rows) {
            sorter.push(contig.as_bytes(), position, line, &[position as f32 / 2.0])?;
        }
        sorter.finish(Some("keep one"))
    }

    #[test]
    fn many_runs_merge_into_genome_order() {
        let contigs = ["chr10", "chr2", "10"];
        let loci = sort((0..30_000).map(|i| (contigs[i as usize % 3], i * 7919 % 30_000))).unwrap();
        let sizes: Vec<_> = loci.contigs().iter().map(|contig| (&*contig.name, contig.size())).collect();
        assert_eq!(sizes, [("chr2", 10_000), ("chr10", 20_000)]);
        let stretch = loci.read(0, 1..10_000).unwrap();
        assert!(stretch.positions.iter().copied().eq((5..30_000).step_by(3)));
        assert_eq!(stretch.columns[0][0], 2.5);
        let (columns, found) = loci.look_up("2", &[2, 3, 29_999]).unwrap();
        assert!(found == 2 && columns[0][1].is_nan() && [columns[0][0], columns[0][2]] == [1.0, 14_999.5]);
    }

    #[test]
    fn a_repeated_position_names_both_lines() {
        let error = sort((0..500).chain([7]).map(|position| ("chr1", position))).unwrap_err();
        assert_eq!(error.to_string(), "table, line 502: position 7 of `chr1` is also on line 9; keep one");
    }
}
