//! Times the hidden Markov model and `lis` on one thread: `cargo bench --bench hmm [-- LOCI]`.
//! With `METHWAVE_SHARED` set, it also fits NHMMfdr's reference cases.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::{ArrayRef, Float32Array, RecordBatch};
use methwave::hmm::{self, Chain, Decoder, Scratch, Settings};
use methwave::internals::Table;
use methwave::internals::TableWriter;
use methwave::internals::step_up::{self, Ranking};
use methwave::lis;
use methwave::progress::Silent;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// Prints the least of five timings of `work`, which handles `loci` loci.
fn time<T>(name: &str, loci: usize, mut work: impl FnMut() -> T) {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    report(name, loci, (0..5).map(once).fold(f64::INFINITY, f64::min));
}

fn report(name: &str, loci: usize, seconds: f64) {
    println!("{name:48}{:9.2} ms{:9.1} ns a locus", 1e3 * seconds, 1e9 * seconds / loci as f64);
}

fn kernels() {
    const LOCI: usize = 65_536;
    const PIECE: usize = 8_192;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut position = 0;
    let mut next = |_| {
        position += random.random_range(1.0..12.0_f32).exp2() as u32;
        position
    };
    let positions: Vec<u32> = (0..LOCI).map(&mut next).collect();
    let noise: Vec<f32> = (0..64 * PIECE).map(|_| random.sample(StandardNormal)).collect();
    let z: Vec<f32> = (0..LOCI).map(|i| noise[i] + if i % 97 < 8 { 2.0 } else { 0.0 }).collect();
    let annotation = [0, 1, 2].map(|kind| (0..LOCI).map(|i| f32::from(i / 11 % 4 == kind)).collect());
    let chain = |z, loci, covariates| Chain { positions: &positions[..loci], z, covariates };

    let published = Settings { estimation: methwave::hmm::Estimation::Unconstrained, ..Settings::default() };
    let array = [chain(&z[..20_000], 20_000, &annotation)];
    time("fit as published, distance and 3 covariates", 20_000, || hmm::fit(&array, &published));
    let sample = [chain(&z, LOCI, &[])];
    time("default fit", LOCI, || hmm::fit(&sample, &Settings::default()));
    time("default fit, no signal", LOCI, || {
        hmm::fit(&[chain(&noise[..LOCI], LOCI, &[])], &Settings::default())
    });

    let decoder = Decoder::new(&hmm::fit(&sample, &Settings::default()));
    time("exact decoding", LOCI, || decoder.lis(sample[0]));
    let (tracks, mut scratch) = (noise.as_chunks().0, Scratch::default());
    let mut lis = tracks.to_vec();
    for length in [PIECE, 2] {
        time(&format!("decoding 64 tracks, chains of {length}"), PIECE, || {
            for (z, lis) in tracks.chunks(4 * length).zip(lis.chunks_mut(4 * length)) {
                decoder.lis_tracks(&positions[..length], &[], z, lis, &mut scratch);
            }
        });
    }
    time("ranking", noise.len(), || {
        let values = || lis.as_flattened().iter().map(|&lis| step_up::round(lis));
        let mut ranking = Ranking::default();
        values().for_each(|value| ranking.add(value));
        let q = ranking.q_values();
        values().map(|value| q.q(value)).sum::<f64>()
    });
}

/// Published fits with distance, three covariates and the symmetric kernel.
fn reference_cases(shared: &Path) -> methwave::Result<()> {
    for case in ["A", "B", "C"] {
        let mut table = Table::open(&shared.join("reference/nhmm").join(case).join("input.tsv.gz"))?;
        let (position, mut positions) = (table.require(&["pos"])?, Vec::new());
        let indices = ["z", "island", "shore", "shelf"].into_iter().map(|name| table.require(&[name]));
        let indices = indices.collect::<Result<Vec<_>, _>>()?;
        let mut columns = vec![Vec::new(); indices.len()];
        while let Some(row) = table.next_row()? {
            positions.push(row.integer(position)?);
            for (column, &index) in columns.iter_mut().zip(&indices) {
                column.push(row.number(index)? as f32);
            }
        }
        let chains = [Chain { positions: &positions, z: &columns[0], covariates: &columns[1..] }];
        let settings =
            Settings { estimation: methwave::hmm::Estimation::Unconstrained, ..Settings::default() };
        time(&format!("fit as published, reference case {case}"), positions.len(), || {
            hmm::fit(&chains, &settings)
        });
    }
    Ok(())
}

/// Parquet with 18 columns of noise, which does not compress.
fn table() -> Result<(), Box<dyn Error>> {
    const ROWS: usize = 1 << 19;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut column =
        || Arc::new(Float32Array::from_iter_values((0..ROWS).map(|_| random.random()))) as ArrayRef;
    let batch = RecordBatch::try_from_iter((0..18).map(|index| (format!("x{index}"), column())))?;
    let folder = tempfile::tempdir()?;
    let start = Instant::now();
    let mut writer = TableWriter::create(&folder.path().join("table.parquet"), batch.schema())?;
    writer.write(&batch)?;
    writer.finish()?;
    report("writing 18 columns", ROWS, start.elapsed().as_secs_f64());
    Ok(())
}

/// The whole command, on chromosomes of 1.2 million loci with correlated noise and 5% of signal.
fn whole_genome(loci: usize) -> Result<(), Box<dyn Error>> {
    const CHROMOSOME: usize = 1_200_000;
    let folder = tempfile::tempdir()?;
    let table = folder.path().join("z.tsv");
    let (mut file, mut random) = (BufWriter::new(File::create(&table)?), ChaCha8Rng::seed_from_u64(1));
    writeln!(file, "chrom\tpos\tz")?;
    let (mut position, mut noise, mut shift) = (0, 0.0, 0.0);
    for locus in 0..loci {
        position = random.random_range(1.0..9.0_f32).exp2() as u32
            + if locus % CHROMOSOME == 0 { 0 } else { position };
        noise = 0.3 * noise + 0.954 * random.sample::<f32, _>(StandardNormal);
        if locus % 10 == 0 {
            shift = [2.5, -2.5].get(random.random_range(0..40_usize)).copied().unwrap_or(0.0);
        }
        writeln!(file, "chr{}\t{position}\t{}", locus / CHROMOSOME + 1, noise + shift)?;
    }
    file.flush()?;
    let seconds =
        lis::run(&table, &folder.path().join("out"), &lis::Settings::default(), false, &Silent)?.seconds;
    for (stage, seconds) in
        [("reading", seconds.read), ("fitting and ranking", seconds.rank), ("writing", seconds.write)]
    {
        report(&format!("lis on {loci} loci, {stage}"), loci, seconds);
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    kernels();
    table()?;
    if let Some(shared) = std::env::var_os("METHWAVE_SHARED") {
        reference_cases(shared.as_ref())?;
    }
    whole_genome(std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(2_800_000))
}
