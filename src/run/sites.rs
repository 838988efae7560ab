//! `sites.parquet` and `variances.parquet`: a row for each locus.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};

use super::call::Beyond;
use super::plan::Test;
use super::relabelled::Relabelled;
use super::summary::Calls;
use crate::error::{AtPath, Result};
use crate::files::AtomicFile;
use crate::genome::{overlap, touching};
use crate::inference::bands::Bands;
use crate::inference::calibration::Calibration;
use crate::inference::regions::Region;
use crate::inference::step_up::{self, QValues};
use crate::output::regions::RegionLoci;
use crate::output::table::TableWriter;
use crate::parallel::in_order;
use crate::progress::Progress;
use crate::scan::lis_strength;

/// What turns a locus's statistics into its place in each list.
pub(super) struct Lists {
    pub level: f64,
    pub bands: Bands,
    pub beyond: Beyond,
    /// The published ranking of LIS.
    pub lis: QValues,
    /// Those of the Bayesian FDR and of LIS, unless the run is as published.
    pub calibrations: Option<[Calibration; 2]>,
    /// The least q-value, from the regions' global test.
    pub floor: f64,
}

/// Finished tables that are yet to be moved into place, and what was counted on the way.
pub(super) struct Written {
    pub files: Vec<AtomicFile>,
    pub regions: Vec<RegionLoci>,
    /// The loci that SimBaS, the Bayesian FDR and LIS flag.
    flagged: [usize; 3],
}

impl Written {
    pub fn calls(&self, regions: &[Region], level: f64) -> Calls {
        let (called, [simbas, bfdr, lis]) =
            (|| regions.iter().filter(|region| region.q <= level), self.flagged);
        Calls {
            candidates: regions.len(),
            regions: called().count(),
            region_loci: called().map(|region| region.loci.len()).sum(),
            simbas,
            bfdr,
            lis,
        }
    }
}

struct TileRows {
    /// The sites, and then the variances if they are wanted.
    batches: Vec<RecordBatch>,
    flagged: [usize; 3],
    regions: Vec<(usize, RegionLoci)>,
}

fn singles(values: impl IntoIterator<Item = f32>) -> ArrayRef {
    Arc::new(Float32Array::from_iter_values(values))
}

fn doubles(values: Vec<f64>) -> ArrayRef {
    Arc::new(Float64Array::from(values))
}

impl Test<'_> {
    /// The name of each group's column of means.
    pub fn mean_columns(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for (index, group) in self.locus.contrast.groups.iter().enumerate() {
            let name = if group.name.is_empty() { "mean".into() } else { format!("mean_{}", group.name) };
            names.push(if names.contains(&name) { format!("{name}_{}", index + 1) } else { name });
        }
        names
    }

    pub fn write_sites(
        &self,
        scan: &Relabelled,
        lists: &Lists,
        regions: &[Region],
        progress: &dyn Progress,
    ) -> Result<Written> {
        let loci: Vec<_> = regions.iter().map(|region| region.loci.clone()).collect();
        let touching = touching(&loci, self.study.genome.loci(), self.plan.tile_loci);
        let mut written = Written {
            files: Vec::new(),
            regions: vec![RegionLoci::default(); regions.len()],
            flagged: [0; 3],
        };
        let mut tables: Vec<TableWriter> = Vec::new();
        progress.begin("Writing the tables", touching.len() as u64);
        in_order(
            &self.tiles(),
            |&tile| self.rows(tile, scan, lists, regions, &touching[tile]),
            |rows| {
                for (index, (batch, name)) in
                    rows.batches.iter().zip(["sites.parquet", "variances.parquet"]).enumerate()
                {
                    if tables.len() == index {
                        tables.push(TableWriter::create(&self.folder.join(name), batch.schema())?);
                    }
                    tables[index].write(batch)?;
                }
                written.flagged.iter_mut().zip(rows.flagged).for_each(|(sum, count)| *sum += count);
                rows.regions.iter().for_each(|(region, part)| written.regions[*region].merge(part));
                progress.advance(1);
                Ok(())
            },
        )?;
        written.files = tables.into_iter().map(TableWriter::close).collect::<Result<_>>()?;
        Ok(written)
    }

    fn rows(
        &self,
        tile: usize,
        scan: &Relabelled,
        lists: &Lists,
        regions: &[Region],
        own: &[usize],
    ) -> Result<TileRows> {
        let (loci, fitted, scanned) = (self.tile(tile), self.fitted(tile)?, scan.open(tile)?);
        let copied = |name: &str| fitted.get::<f32>(name).map(|values| singles(values.iter().copied()));
        let (effect, sd, z) =
            (fitted.get::<f32>("effect")?, fitted.get::<f32>("effect_sd")?, fitted.get::<f32>("z")?);
        let (margins, critical) = (|| effect.iter().zip(sd), lists.bands.critical(lists.level));
        let simbas: Vec<f64> = margins().map(|(effect, sd)| lists.bands.simbas(effect.abs() / sd)).collect();
        let (prob_delta, mut bfdr_q) = lists.beyond.read(loci.clone()).at(&self.folder)?;
        let lis: Vec<f32> = scanned.get::<f32>("lis")?.iter().map(|&lis| step_up::round(lis)).collect();
        let mut lis_q: Vec<f64> = lis.iter().map(|&lis| lists.lis.q(lis)).collect();
        if let Some([beyond_delta, by_lis]) = &lists.calibrations {
            bfdr_q
                .iter_mut()
                .zip(scanned.get("beyond_delta")?)
                .for_each(|(q, &strength)| *q = q.max(beyond_delta.q(strength)).max(lists.floor));
            lis_q
                .iter_mut()
                .zip(scanned.get("lis")?)
                .for_each(|(q, &lis)| *q = q.max(by_lis.q(lis_strength(lis))).max(lists.floor));
        }

        let names = self.mean_columns();
        let means = (0..names.len())
            .map(|group| fitted.get::<f32>(&format!("mean_{group}")))
            .collect::<Result<Vec<_>>>()?;
        let flagged = |rows: std::ops::Range<usize>| {
            [&simbas, &bfdr_q, &lis_q]
                .map(|list| list[rows.clone()].iter().filter(|&&q| q <= lists.level).count())
        };
        let part = |&region: &usize| {
            let rows = overlap(&regions[region].loci, &loci);
            let sums = means
                .iter()
                .map(|means| means[rows.clone()].iter().map(|&mean| f64::from(mean)).sum())
                .collect();
            (region, RegionLoci { flagged: flagged(rows), sums })
        };
        let (regions, flagged) = (own.iter().map(part).collect(), flagged(0..loci.len()));

        let mut place: Vec<(String, ArrayRef)> = vec![
            (
                "chrom".into(),
                Arc::new(StringArray::from_iter_values(
                    self.study.genome.chroms(loci.clone()).collect::<Vec<_>>(),
                )),
            ),
            (
                "pos".into(),
                Arc::new(Int64Array::from_iter_values(
                    fitted.get::<u32>("pos")?.iter().map(|&position| i64::from(position)),
                )),
            ),
        ];
        place.extend(
            self.study
                .probes(loci)?
                .map(|probes| ("probe".into(), Arc::new(StringArray::from(probes)) as ArrayRef)),
        );
        let statistics = [
            (
                "n_samples",
                Arc::new(Int32Array::from_iter_values(
                    fitted.get::<u32>("n_samples")?.iter().map(|&count| count as i32),
                )) as ArrayRef,
            ),
            ("effect", copied("effect")?),
            ("effect_sd", copied("effect_sd")?),
            ("diff", copied("diff")?),
            ("band_low", singles(margins().map(|(effect, sd)| effect - critical * sd))),
            ("band_high", singles(margins().map(|(effect, sd)| effect + critical * sd))),
            ("z", copied("z")?),
            (
                "p",
                doubles(
                    z.iter()
                        .map(|z| libm::erfc(f64::from(z.abs()) / SQRT_2).max(f64::MIN_POSITIVE))
                        .collect(),
                ),
            ),
            ("simbas", doubles(simbas)),
            ("prob_delta", doubles(prob_delta)),
            ("bfdr_q", doubles(bfdr_q)),
            ("lis", singles(lis)),
            ("lis_q", doubles(lis_q)),
        ];
        let means = names.into_iter().zip(means.iter().map(|means| singles(means.iter().copied())));
        let mut tables: Vec<Vec<_>> =
            vec![statistics.into_iter().map(|(name, column)| (name.into(), column)).chain(means).collect()];
        if self.run.settings().model.variances {
            let named = |(index, name): (usize, String)| {
                Ok((format!("var_{name}"), copied(&format!("variance_{index}"))?))
            };
            tables.push(self.design.components().into_iter().enumerate().map(named).collect::<Result<_>>()?);
        }
        let batch = |columns| {
            RecordBatch::try_from_iter_with_nullable(
                place.iter().cloned().chain(columns).map(|(name, column)| (name, column, false)),
            )
        };
        let batches = tables
            .into_iter()
            .map(batch)
            .collect::<Result<_, _>>()
            .map_err(std::io::Error::other)
            .at(&self.folder)?;
        Ok(TileRows { batches, flagged, regions })
    }
}
