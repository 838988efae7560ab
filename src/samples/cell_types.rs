//! Each sample's fractions of cell types, by robust regression on a panel (Teschendorff et al. 2017).

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::disk::parallel;
use crate::error::{Error, Result, refuse};
use crate::genome::{cut, overlap};
use crate::input::panel::Panel;
use crate::numeric::linear::{Basis, add_scaled, dot, least_squares};
use crate::progress::Warning;
use crate::store::{Block, Kind, Store};
use crate::text::words::{count, percent};
use crate::text::{list, quote};

/// A sample needs a value at this many markers for each type.
const MARKERS_PER_TYPE: usize = 5;
/// Huber's constant, in standard deviations.
const HUBER: f64 = 1.345;
const MOST_STEPS: usize = 50;
/// The standard deviation of a marker about the panel, beside that of its reads.
const MARKER_SD: f64 = 0.03;
/// A fit that explains less than this of a sample's variance is doubted.
const LEAST_FIT: f64 = 0.5;
/// The samples times markers that are in memory at once.
const MOST_CELLS: usize = 1 << 22;

/// The samples as mixtures of a panel's cell types.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CellTypes {
    /// The name of the panel's file.
    pub panel: String,
    /// The types.
    pub types: Vec<String>,
    /// The panel's markers.
    pub markers: usize,
    /// Those that the data have.
    pub matched: usize,
    /// For each type, its fraction of each sample. A sample's add up to 1.
    pub fractions: Vec<Vec<f64>>,
    /// For each sample, the share of its variance across the markers that the panel explains, read noise aside.
    pub fits: Vec<f64>,
}

/// A sample's summed values at a marker, weighted by their reads, and the sum of those weights.
type Total = [f32; 2];

/// For each of these columns, its totals at each marker.
fn read(
    store: &Store,
    columns: &[usize],
    runs: &[(Range<usize>, usize)],
    markers: usize,
) -> Result<Vec<Vec<Total>>> {
    let (mut totals, mut block) = (vec![vec![[0.0; 2]; markers]; columns.len()], Block::default());
    for near in runs.chunk_by(|a, b| a.0.start / 256 == b.0.start / 256) {
        let end = near.iter().map(|(loci, _)| loci.end).max().unwrap_or(0);
        for held in cut(near[0].0.start..end, 1024) {
            store.read_into(held.clone(), columns, &mut block)?;
            for (loci, marker) in
                near.iter().filter(|(loci, _)| loci.end > held.start && loci.start < held.end)
            {
                for (sample, totals) in totals.iter_mut().enumerate() {
                    let cells = overlap(loci, &held).map(|locus| sample * held.len() + locus);
                    for cell in cells.filter(|&cell| !block.values[cell].is_nan()) {
                        let (weight, [sum, total]) =
                            (block.depths.get(cell).unwrap_or(&1.0), &mut totals[*marker]);
                        (*sum, *total) = (*sum + weight * block.values[cell], *total + weight);
                    }
                }
            }
        }
    }
    Ok(totals)
}

/// One sample's fractions and the share that they explain, unless its markers cannot tell the types apart.
fn deconvolve(panel: &Panel, totals: &[Total], has_reads: bool) -> Option<(Vec<f64>, f64)> {
    let seen: Vec<usize> = (0..totals.len()).filter(|&marker| totals[marker][1] > 0.0).collect();
    let values: Vec<f64> = seen.iter().map(|&own| f64::from(totals[own][0] / totals[own][1])).collect();
    let mut columns: Vec<Vec<f64>> =
        panel.levels.iter().map(|own| seen.iter().map(|&at| own[at]).collect()).collect();
    if seen.len() < MARKERS_PER_TYPE * columns.len() || Basis::spanning(&columns).rank() < columns.len() {
        return None;
    }
    // An intercept takes up the background of another platform.
    columns.push(vec![1.0; seen.len()]);
    let read_variance = |at: usize, level: f64| {
        let level = level.clamp(0.02, 0.98);
        if has_reads { level * (1.0 - level) / f64::from(totals[seen[at]][1]) } else { 0.0 }
    };
    let sd = |at: usize, level: f64| (MARKER_SD * MARKER_SD + read_variance(at, level)).sqrt();
    let mut roots: Vec<f64> = (0..seen.len()).map(|at| 1.0 / sd(at, 0.5)).collect();
    let (mut weights, mut residuals) = (vec![0.0; columns.len()], Vec::new());
    for _ in 0..MOST_STEPS {
        let weighted =
            |column: &Vec<f64>| column.iter().zip(&roots).map(|(value, root)| value * root).collect();
        let next = least_squares(&Vec::from_iter(columns.iter().map(weighted)), &weighted(&values));
        let is_settled = next.iter().zip(&weights).all(|(next, last)| (next - last).abs() < 1e-4);
        (weights, residuals) = (next, values.clone());
        columns.iter().zip(&weights).for_each(|(column, weight)| add_scaled(&mut residuals, -weight, column));
        if is_settled {
            break;
        }
        let sds: Vec<f64> = (0..seen.len()).map(|at| sd(at, values[at] - residuals[at])).collect();
        let mut sizes: Vec<f64> = residuals.iter().zip(&sds).map(|(own, sd)| own.abs() / sd).collect();
        let scale = *sizes.select_nth_unstable_by(seen.len() / 2, f64::total_cmp).1 / 0.6745;
        // A few reads have a skewed distribution, whose tail is no outlier.
        let limit = HUBER * scale.max(if has_reads { 2.0 } else { 1e-6 });
        roots = residuals
            .iter()
            .zip(&sds)
            .map(|(own, sd)| (limit * sd / own.abs()).min(1.0).sqrt() / sd)
            .collect();
    }
    let mut fractions: Vec<f64> = weights[..panel.types.len()].iter().map(|weight| weight.max(0.0)).collect();
    let total = Some(fractions.iter().sum::<f64>()).filter(|&total| total > 0.0)?;
    fractions.iter_mut().for_each(|fraction| *fraction /= total);

    let mean = values.iter().sum::<f64>() / seen.len() as f64;
    let explained: f64 = values.iter().zip(&residuals).map(|(value, own)| (value - own - mean).powi(2)).sum();
    let reads: f64 = (0..seen.len()).map(|at| read_variance(at, values[at] - residuals[at])).sum();
    Some((fractions, explained / (explained + (dot(&residuals, &residuals) - reads).max(1e-12))))
}

impl CellTypes {
    /// Estimates the fractions of the samples with these `names`, in these columns of a store.
    pub(crate) fn estimate(
        panel: &Panel,
        store: &Store,
        (names, columns): (&[String], &[usize]),
    ) -> Result<Self> {
        if store.kind() == Kind::Signal {
            refuse!("--cell-types needs methylation, but the data are another signal");
        }
        let (runs, least) = (panel.locate(store)?, MARKERS_PER_TYPE * panel.types.len());
        let matched = runs.iter().map(|(_, marker)| marker).collect::<std::collections::HashSet<_>>().len();
        if matched < least {
            let problem = format!(
                "{matched} of its {} markers are in the data, and {} cell types need {least}; {}",
                count(panel.markers()),
                panel.types.len(),
                panel.remedy(store)
            );
            return Err(Error::input(&panel.path, problem));
        }
        let mut basis = Basis::default();
        let at_markers = |levels: &[f64]| Vec::from_iter(runs.iter().map(|&(_, marker)| levels[marker]));
        if let Some(copy) = panel.levels.iter().position(|levels| !basis.extend(&at_markers(levels))) {
            let name = quote(&panel.types[copy]);
            let problem = format!(
                "at the markers in the data, {name} is a mixture of the types before it; remove its column"
            );
            return Err(Error::input(&panel.path, problem));
        }
        let mut solved = Vec::new();
        for columns in columns.chunks(MOST_CELLS / panel.markers()) {
            let totals = read(store, columns, &runs, panel.markers())?;
            solved.extend(parallel::map(&totals, |own| {
                Ok(deconvolve(panel, own, store.kind() == Kind::Counts))
            })?);
        }
        let failed: Vec<_> =
            names.iter().zip(&solved).filter(|(_, own)| own.is_none()).map(|own| own.0).collect();
        if !failed.is_empty() {
            refuse!(
                "the cell types of {} cannot be estimated: each sample needs values that follow the panel at {least} \
                 markers or more. Leave them out with --drop, or use a larger panel",
                list(&failed)
            );
        }
        let (by_sample, fits): (Vec<_>, _) = solved.into_iter().flatten().unzip();
        Ok(Self {
            panel: panel.path.file_name().unwrap_or_default().to_string_lossy().into(),
            types: panel.types.clone(),
            markers: panel.markers(),
            matched,
            fractions: (0..panel.types.len())
                .map(|at| by_sample.iter().map(|own| own[at]).collect())
                .collect(),
            fits,
        })
    }

    /// How well the panel fits, in words.
    pub(crate) fn describe(&self) -> String {
        let [median, least] =
            [0.5, 0.0].map(|share| percent(super::quantile_of(self.fits.iter().copied(), share)));
        format!(
            "{} of the {} markers of {} are in the data, where its {} types explain {median} of the median sample's \
             variance and {least} of the worst one's",
            count(self.matched),
            count(self.markers),
            self.panel,
            self.types.len()
        )
    }

    /// The warning about the samples that the panel fits poorly, if there are any.
    pub(crate) fn doubt(&self, names: &[String]) -> Option<Warning> {
        let poor: Vec<_> =
            names.iter().zip(&self.fits).filter(|own| *own.1 < LEAST_FIT).map(|own| own.0).collect();
        let text = format!(
            "the panel explains under {} of the variance at its markers in {}, whose cell types are therefore doubtful; \
             check that it is for this tissue",
            percent(LEAST_FIT),
            list(&poor)
        );
        (!poor.is_empty()).then(|| Warning::new("panel_fit", text).about(poor))
    }
}
