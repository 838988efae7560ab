//! Times the hidden Markov model's kernels on one thread: `cargo bench --bench hmm`.

use std::hint::black_box;
use std::time::Instant;

use methwave::hmm::{self, Chain, Decoder, Scratch, Settings};
use methwave::inference::step_up::{self, Ranking};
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
    let seconds = (0..5).map(once).fold(f64::INFINITY, f64::min);
    println!("{name:48}{:9.2} ms{:9.1} ns a locus", 1e3 * seconds, 1e9 * seconds / loci as f64);
}

fn main() {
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

    let published = Settings { as_published: true, ..Settings::default() };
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
