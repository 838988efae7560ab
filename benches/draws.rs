//! The cost of a posterior draw, beside scalar t values and a Markov chain.
//!
//! Run with `cargo bench --bench draws`, and with `METHWAVE_SIMD=avx2` for that instruction set.

#[path = "../tests/engine/gibbs.rs"]
mod gibbs;

use std::hint::black_box;
use std::time::Instant;

use methwave::internals::{
    CHUNK, Draws, Extent, Layout, Link, Margins, Question, Recipe, Sampler, Sampling, Sweep, tail_and_sd,
};
use methwave::internals::{Genome, cut};
use methwave::progress::Silent;
use methwave::run::{self, Encoding, Scale, Wavelet};
use methwave::simulate::{self, Data, Plan};
use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{StandardNormal, StudentT};

const LOCI: usize = 65_536;
const DRAWS: usize = 1000;

/// The least of a few timings, in seconds.
fn best<T>(mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let started = Instant::now();
        black_box(work());
        started.elapsed().as_secs_f64()
    };
    (0..5).map(time).fold(f64::INFINITY, f64::min)
}

fn draws(random: &mut Xoshiro256PlusPlus) -> methwave::Result<()> {
    let student = StudentT::new(12.0_f32).expect("the degrees of freedom are positive");
    let scalar = best(|| random.sample_iter(student).take(1 << 22).sum::<f32>()) / f64::from(1 << 22);
    let report = |name: &str, seconds: f64| {
        let each = seconds / (LOCI * DRAWS) as f64;
        println!(
            "{name:42}{:6.2} ns a draw, {:5.1} times as fast as scalar t values",
            each * 1e9,
            scalar / each
        );
    };
    println!("{:42}{:6.2} ns", "A scalar t value from rand_distr", scalar * 1e9);

    let ones = vec![1.0; LOCI];
    let recipe = Recipe {
        spread: ones.clone(),
        gain: ones.clone(),
        tail: vec![tail_and_sd(12.0).0; LOCI],
        ..Recipe::default()
    };
    let mean = (0..LOCI).map(|_| random.sample(StandardNormal)).collect();
    let question = Question { level: 0.05, delta: 0.05 };
    let mut margins = Margins {
        positions: (1..=LOCI as u32).collect(),
        mean,
        sd: ones,
        midpoint: vec![0.0; LOCI],
        offset: vec![0.0; LOCI],
    };
    let layout = Layout {
        genome: Genome { names: vec!["chr1".into()], ends: vec![LOCI] },
        tile_loci: LOCI,
        origin: 0,
        encoding: Encoding::Bytes,
        sampling: Sampling {
            draws: DRAWS,
            seed: 1,
            wavelet: Wavelet::Db4,
            depth: 8,
            tails_on_coefficients: false,
            tree: None,
        },
        link: Link { scale: Scale::Identity, span: 1.0, delta_on_effect: false, bounds: None },
    };
    let (mut sampler, mut buffer) = (Sampler::new(&layout.sampling, &layout.genome), Draws::new(false));
    report(
        "Sample, invert and round",
        best(|| cut(0..LOCI, CHUNK).for_each(|loci| sampler.sample(&recipe, &[loci], &mut buffer))),
    );
    let (folder, mut extent) = (tempfile::tempdir().expect("a temporary folder"), Ok(Extent::default()));
    report(
        "The same, counted, compressed and written",
        best(|| {
            extent = layout
                .write_tile(folder.path(), 0, &mut margins, &recipe, Sweep { regions: &[], question })
                .map(|(extent, ..)| extent)
        }),
    );
    let archive = layout.clone().finish(folder.path(), extent?)?;
    report(
        "Read back and counted",
        best(|| Sweep { regions: &[], question }.run(&archive, None, Some(&mut |_| Ok(())), &Silent)),
    );
    Ok(())
}

/// The first paper's case: 141 samples, 134,386 probes, a continuous trait and five batches.
fn first_paper(random: &mut Xoshiro256PlusPlus) -> methwave::Result<()> {
    const SAMPLES: usize = 141;
    const PROBES: usize = 134_386;
    const TIMED: usize = 500;
    let folder = tempfile::tempdir().expect("a temporary folder");
    let study = simulate::Settings {
        samples: SAMPLES,
        loci: PROBES,
        data: Data::Betas,
        design: Plan::Continuous,
        ..Default::default()
    };
    let mut settings = simulate::write(&study, &folder.path().join("data"), false, &Silent)?;
    settings.design.design = "~ age + batch".into();
    for published in [false, true] {
        settings.model.as_published = published;
        let started = Instant::now();
        let summary =
            run::run(&settings, &folder.path().join(published.to_string()), false, &Silent)?.remove(0);
        let (name, seconds) =
            (if published { "as published" } else { "default" }, started.elapsed().as_secs_f64());
        println!(
            "First paper's case, {name}: {seconds:.2} s from text to report, {:.2} s of it to fit and archive the draws",
            summary.seconds["draws"]
        );
    }
    let mut normals = || (0..SAMPLES).map(|_| random.sample(StandardNormal)).collect::<Vec<f64>>();
    let batches = (0..5).map(|batch| (0..SAMPLES).map(|sample| f64::from(sample % 5 == batch)).collect());
    let (model, response) = (
        gibbs::Model { fixed: batches.chain([normals()]).collect(), random: Vec::new(), second_group: None },
        normals(),
    );
    let seconds =
        best(|| (0..TIMED).map(|_| model.sample(&response, DRAWS, DRAWS, 1, random)[0]).sum::<f64>());
    println!(
        "Metropolis within Gibbs, draws alone, from {TIMED} coefficients: {:.1} s",
        seconds * PROBES as f64 / TIMED as f64
    );
    Ok(())
}

fn main() -> methwave::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no pool has started");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    draws(&mut random)?;
    first_paper(&mut random)
}
