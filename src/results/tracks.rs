//! `tracks/`: bigWig files of the loci and a coloured BED file of the regions, for genome browsers.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::bigwig::BigWig;
use super::colour::{self, Colour};
use super::regions::{RegionTable, bed_name, bed_score};
use super::sites::{SMOOTH, SiteTable, is_mean};
use crate::disk::files::{self, AtomicFile};
use crate::error::{AtPath, Result};
use crate::genome::Genome;
use crate::genome::contig::order_key;
use crate::progress::Progress;
use crate::text::cells::Cell;

const FOLDER: &str = "tracks";
const BED: &str = "regions.bed";
/// The columns that get a track, besides each group's mean.
const STATISTICS: [&str; 5] = ["diff", "z", SMOOTH[0], SMOOTH[1], SMOOTH[2]];

/// Writes a test's tracks from its tables, and returns their folder. `level` is that of its calls.
/// The regions' track also states any limit to their `scope`.
pub fn write(
    folder: &Path,
    genome: &Genome,
    (level, scope): (f64, Option<&str>),
    progress: &dyn Progress,
) -> Result<PathBuf> {
    let (table, tracks) = (SiteTable::open(folder, genome.loci())?, folder.join(FOLDER));
    fs::create_dir_all(&tracks).at(&tracks)?;
    files::remove_partial_files(&tracks)?;
    let mut named: Vec<(String, &str)> = Vec::new();
    for column in table.columns().into_iter().filter(|name| has_track(name)) {
        let safe = |letter: char| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' };
        let mut name: String = column.chars().take(50).map(safe).collect();
        while named.iter().any(|(other, _)| other.to_lowercase() == name.to_lowercase()) {
            name += &format!("_{}", named.iter().filter(|(_, other)| is_mean(other)).count() + 1);
        }
        named.push((name, column));
    }
    progress.begin("Writing the tracks", (named.len() * table.groups.len()) as u64);
    named.par_iter().try_for_each(|(name, column)| {
        write_track(&tracks.join(format!("{name}.bw")), &table, column, genome, progress)
    })?;
    write_bed(folder, level, scope).map(|()| tracks)
}

/// Whether a column of the sites gets a track.
pub fn has_track(column: &str) -> bool {
    STATISTICS.contains(&column) || is_mean(column)
}

/// Loci that share a position, as replicate probes do, give their mean.
fn write_track(
    path: &Path,
    table: &SiteTable,
    column: &str,
    genome: &Genome,
    progress: &dyn Progress,
) -> Result<()> {
    let (mut track, mut lengths) = (BigWig::create(path, &genome.names)?, vec![1; genome.names.len()]);
    let (mut place, mut sum, mut count) = ((0, 0), 0.0, 0.0);
    let mut add = |next: (u32, u32), value: f64| {
        if next != place {
            if count > 0.0 {
                track.push(place.0, place.1, (sum / count) as f32).at(path)?;
            }
            (place, sum, count) = (next, 0.0, 0.0);
        }
        if value.is_finite() {
            (sum, count) = (sum + value, count + 1.0);
        }
        Ok(())
    };
    for rows in &table.groups {
        let [positions, values] = table.numbers(rows.clone(), ["pos", column])?;
        for piece in genome.pieces(rows.clone()) {
            let own = piece.from(rows.start);
            lengths[piece.contig] = positions[own.end - 1] as u32;
            own.into_iter()
                .try_for_each(|row| add((piece.contig as u32, positions[row] as u32), values[row]))?;
        }
        progress.advance(1);
    }
    add((u32::MAX, 0), f64::NAN)?;
    track.finish(&genome.names, &lengths).at(path)?.commit()
}

/// BED9 with a track line, coloured by the sign of the difference.
fn write_bed(folder: &Path, level: f64, scope: Option<&str>) -> Result<()> {
    let mut called = RegionTable::open(folder)?.called(level).to_vec();
    called.sort_by_cached_key(|region| (order_key(&region.chrom), region.start, region.end));
    let path = folder.join(FOLDER).join(BED);
    let mut file = AtomicFile::create(&path)?;
    let scope = scope.map(|scope| format!("; {scope}")).unwrap_or_default();
    writeln!(file, "track name=\"methwave regions\" description=\"q at most {level}{scope}\" itemRgb=\"On\"")
        .at(&path)?;
    for region in called {
        let (start, end, Colour(red, green, blue)) =
            (region.start, region.end, colour::of_change(region.diff));
        let (chrom, name, score) =
            (Cell(&region.chrom), bed_name(region.diff, region.rank), bed_score(region.q));
        writeln!(file, "{chrom}\t{start}\t{end}\t{name}\t{score}\t.\t{start}\t{end}\t{red},{green},{blue}")
            .at(&path)?;
    }
    file.commit()
}

/// A test's folder of tracks, if it has one.
pub fn folder(test: &Path) -> Option<PathBuf> {
    // A test may have the same name as this folder.
    Some(test.join(FOLDER)).filter(|tracks| tracks.is_dir() && !tracks.join("posterior").exists())
}
