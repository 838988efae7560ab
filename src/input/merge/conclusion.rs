//! The end of a merge: the last refusals, and the store's record with what was kept and dropped.

use super::excerpt::Excerpt;
use super::filter::EXCLUDED;
use super::{Merge, Outcome};
use crate::error::{Result, refuse};
use crate::input::part::DropCounts;
use crate::progress::Warning;
use crate::store::Input;
use crate::store::record::StoreRecord;
use crate::text::list;

impl Merge<'_> {
    pub(super) fn conclude(&self, mut outcomes: Vec<Outcome>) -> Result<StoreRecord> {
        let (partitions, samples) = (self.partitions, self.study.samples);
        let (mut rows, mut dropped) = (DropCounts::default(), DropCounts::default());
        let mut counts = vec![0; partitions.contigs.len()];
        self.summaries.iter().for_each(|found| rows.merge(&found.dropped));
        for outcome in &outcomes {
            rows.merge(&outcome.rows);
            dropped.merge(&outcome.passed.dropped);
            outcome.passed.contigs.iter().for_each(|&(contig, loci)| counts[contig] += loci);
        }
        let mut excerpt = Excerpt::default();
        outcomes.iter_mut().for_each(|outcome| excerpt.append(std::mem::take(&mut outcome.excerpt)));
        let mut warnings = self.study.warnings.clone();
        warnings.extend(excerpt.check(self.layout.kind, samples, &partitions.contigs)?);
        if self.study.settings.exclude.is_some() && !dropped.0.contains_key(EXCLUDED) {
            let text = "--exclude drops no locus. Check its genome build, contig names or probe ids";
            warnings.push(Warning::new("idle_filter", text));
        }
        let loci: usize = counts.iter().sum();
        if loci == 0 {
            refuse!(
                "no locus is left: {}; check the filters, and that the files name contigs alike",
                dropped.describe()
            );
        }
        let is_alone = |&sample: &usize| !outcomes.iter().any(|outcome| outcome.comparable[sample]);
        let alone: Vec<&String> =
            (0..samples.len()).filter(is_alone).map(|sample| &samples[sample]).collect();
        if !alone.is_empty() {
            refuse!(
                "no locus has data both in sample {} and in another; check its contig names, its genome build and \
                 the filters, or remove it from the sheet",
                list(&alone)
            );
        }
        let contigs: Vec<_> =
            partitions.contigs.iter().cloned().zip(counts).filter(|(_, loci)| *loci > 0).collect();
        let mut notes = vec![format!(
            "Imported {loci} loci on {} for {} samples",
            crate::text::words::counted(contigs.len(), "contig", "contigs"),
            samples.len()
        )];
        for (what, dropped) in [("Left out while reading", rows), ("Loci dropped", dropped)] {
            notes.extend((!dropped.0.is_empty()).then(|| format!("{what}: {}", dropped.describe())));
        }
        let tallies = [
            (
                "Contigs that only some samples cover",
                partitions.holders.iter().filter(|&&count| (count as usize) < self.owners()).count(),
            ),
            ("Contigs skipped for want of loci", partitions.contigs.len() - contigs.len()),
            (
                "Replicate probes, kept as loci of their own",
                outcomes.iter().map(|outcome| outcome.replicates).sum(),
            ),
        ];
        notes.extend(
            tallies.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}")),
        );
        let files = outcomes.into_iter().filter_map(|outcome| outcome.file).collect();
        let mut manifest = StoreRecord::new(self.layout.clone(), contigs, files);
        notes.extend(self.summaries[0].notes.clone());
        (manifest.notes, manifest.warnings) = (notes, warnings);
        for (path, found) in self.study.paths().iter().zip(self.summaries) {
            manifest.inputs.push(Input {
                path: path.display().to_string(),
                format: found.format.clone(),
                records: found.records,
                sample: self.study.owners.get(manifest.inputs.len()).map(|&sample| samples[sample].clone()),
                checksum: Some(self.study.stamps[manifest.inputs.len()].checksum),
            });
        }
        Ok(manifest)
    }
}
