//! Sorts a table's loci into one temporary file.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{BLOCK, HEAD, Loci, SortedContig, key};
use crate::disk::spill::SpillWriter;
use crate::error::{AtPath, Error, Result};
use crate::genome::contig::{NOT_A_NAME, canonical, is_name};
use crate::input::sort::{self, LoadBuffers, Partitions, Records, RunBuffer, RunWriter, SortedRun};
use crate::text::quote;

/// The most words in a run, and about as many in a partition.
const WORDS: usize = 1 << 21;

/// Collects the rows of a table, in any order.
pub struct Sorter {
    source: PathBuf,
    scratch: PathBuf,
    words: usize,
    /// A row's cells are its line and its values.
    buffer: RunBuffer,
    file: RunWriter<File>,
    runs: Vec<SortedRun>,
}

impl Sorter {
    /// Prepares for the loci of the file `source`, each with this many values. Temporary files go to
    /// the disk of `scratch`.
    pub fn new(source: &Path, values: usize, scratch: &Path) -> Result<Self> {
        let mut buffer = RunBuffer::default();
        buffer.records.clear(1 + values);
        let file = RunWriter::new(scratch, tempfile::tempfile_in(scratch).at(scratch)?);
        Ok(Self { source: source.into(), scratch: scratch.into(), words: WORDS, buffer, file, runs: vec![] })
    }

    /// Adds the locus on one line of the source.
    pub fn push(&mut self, contig: &[u8], position: u32, line: u64, values: &[f32]) -> Result<()> {
        if !is_name(contig) {
            let name = quote(&String::from_utf8_lossy(contig));
            return Err(Error::at_line(&self.source, line, format!("{name} {NOT_A_NAME}")));
        }
        let key = sort::key(self.buffer.contig(contig), position, false);
        let records = &mut self.buffer.records;
        records.keys.push(key);
        records.cells.push(u32::try_from(line).unwrap_or(u32::MAX));
        records.cells.extend(values.iter().map(|value| value.to_bits()));
        if records.cells.len() >= self.words || self.buffer.is_full() {
            self.runs.push(self.file.write(&mut self.buffer)?);
        }
        Ok(())
    }

    /// Sorts the loci. Two at one position are an error that ends with `remedy`, if there is one;
    /// otherwise they are ordered by their values.
    pub fn finish(mut self, remedy: Option<&str>) -> Result<Loci> {
        self.runs.push(self.file.write(&mut self.buffer)?);
        let (file, cells) = (self.file.into_file(), std::mem::take(&mut self.buffer).records.width);
        let partitions = Partitions::plan([Ok((0, self.runs))].into_iter(), self.words / 2 / cells)?;
        let mut contigs: Vec<_> = partitions
            .contigs
            .iter()
            .map(|name| SortedContig { name: name.clone(), records: 0..0 })
            .collect();
        let (mut sorted, mut index, mut count) = (SpillWriter::create(&self.scratch)?, Vec::new(), 0);
        let (mut records, mut buffers, mut tied) = (Records::default(), LoadBuffers::default(), Vec::new());
        for partition in 0..partitions.len() {
            records.clear(cells);
            partitions.load(partition, 0, (&self.scratch, &file), &mut records, &mut buffers)?;
            let mut first = 0;
            for keys in records.keys.chunk_by(|a, b| a == b) {
                let place = [sort::contig_of(keys[0]) as u32, sort::position_of(keys[0])];
                let contig = &mut contigs[place[0] as usize];
                tied.clear();
                tied.extend(first..first + keys.len());
                first += keys.len();
                if let Some(remedy) = remedy.filter(|_| tied.len() > 1) {
                    tied.sort_unstable_by_key(|&row| records.row(row)[0]);
                    let [line, again] = [0, 1].map(|tie| records.row(tied[tie])[0]);
                    let (position, name) = (place[1], quote(&contig.name));
                    let problem = format!("position {position} of {name} is also on line {line}; {remedy}");
                    return Err(Error::at_line(&self.source, again.into(), problem));
                }
                tied.sort_unstable_by_key(|&row| &records.row(row)[1..]);
                for &row in &tied {
                    sorted.write(&place).and_then(|()| sorted.write(&records.row(row)[1..]))?;
                    index.extend((count % BLOCK == 0).then(|| key(&place)));
                    contig.records = count - contig.size()..count + 1;
                    count += 1;
                }
            }
        }
        let numbers = contigs.iter().map(|contig| canonical(&contig.name).into()).zip(0..).collect();
        Ok(Loci { contigs, numbers, width: HEAD + cells - 1, records: sorted.finish()?, index })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort(rows: impl Iterator<Item = (&'static str, u32)>) -> Result<Loci> {
        let mut sorter = Sorter::new(Path::new("table"), 1, &std::env::temp_dir())?;
        sorter.words = 400;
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
