//! Reruns the simulations of Kuan and Chiang (2012, section 4), and AR(1) noise with and without signal:
//!
//! `cargo run --release --example lis_simulations -- [--runs 100] [SECTION ...] > results.tsv`
//!
//! Each row holds a method's means over the runs of one scenario, at level 0.1.

mod scenario;

use std::path::Path;

use clap::Parser;
use methwave::Result;
use methwave::hmm::{self, Chain, Decoder, Density, Model};
use methwave::inference::step_up::{self, Ranking};
use methwave::lis::{self, Ranked, Scores};
use methwave::loci::Sorter;
use methwave::progress::Silent;
use rayon::prelude::*;

use scenario::{Data, Scenario};

const LEVEL: f64 = 0.1;

#[derive(Parser)]
struct Arguments {
    /// The sections to run [default: all]
    #[arg(value_parser = ["4.1", "4.2.1", "4.2.2", "4.2.3", "null", "correlated"])]
    sections: Vec<String>,
    /// Runs of each scenario
    #[arg(long, default_value_t = 100)]
    runs: u64,
}

/// The models that a section compares, as published.
fn published(section: &str) -> Vec<(&'static str, hmm::Settings)> {
    let with = |model, density, components| hmm::Settings {
        model,
        density,
        components,
        as_published: true,
        ..Default::default()
    };
    let kernel = ("HMM kernel", with(Model::Homogeneous, Density::Kernel, None));
    let mixture = |components| ("HMM mixture", with(Model::Homogeneous, Density::Mixture, components));
    let symmetric = |name, model| (name, with(model, Density::SymmetricKernel, None));
    match section {
        "4.1" => {
            [("NHMM", Model::NonHomogeneous), ("HMM", Model::Homogeneous), ("Indep", Model::Independent)]
                .map(|(name, model)| (name, with(model, Density::Mixture, Some(1))))
                .into()
        }
        "4.2.1" => vec![kernel, mixture(Some(2))],
        "4.2.2" => vec![kernel, mixture(None)],
        "4.2.3" => vec![kernel, mixture(None), symmetric("HMM symmetric", Model::Homogeneous)],
        _ => vec![symmetric("NHMM symmetric", Model::NonHomogeneous)],
    }
}

/// A method's ranking (smaller is stronger) and q-values.
type Outcome = (Vec<f32>, Vec<f64>);

fn step_up(values: Vec<f32>) -> Outcome {
    let mut ranking = Ranking::default();
    values.iter().for_each(|&value| ranking.add(value));
    let q_values = ranking.q_values();
    let q = values.iter().map(|&value| q_values.q(value)).collect();
    (values, q)
}

/// The three lists of `methwave lis` with default settings, which use distance but no annotation.
fn defaults(data: &Data, seed: u64) -> Result<[(&'static str, Outcome); 3]> {
    let scratch = std::env::temp_dir();
    let mut sorter = Sorter::new(Path::new("simulation"), 1, &scratch)?;
    data.positions
        .iter()
        .zip(&data.z)
        .try_for_each(|(&position, &z)| sorter.push(b"1", position, 0, &[z]))?;
    let scores = Scores::from_loci(sorter.finish(None)?);
    let ranked = Ranked::new(&scores, &lis::Settings { seed, ..Default::default() }, &scratch, &Silent)?;
    let (mut lis, mut bh, mut local) = (Outcome::default(), Outcome::default(), Vec::new());
    ranked.for_each(&scores, |rows| {
        lis.extend(rows.lis.into_iter().zip(rows.lis_q));
        bh.extend(rows.z.iter().map(|z| -z.abs()).zip(rows.bh_q));
        local.extend(rows.local_fdr.into_iter().map(step_up::round));
        Ok(())
    })?;
    Ok([("default", lis), ("BH", bh), ("local FDR", step_up(local))])
}

/// FDR, FNR, true positives, AUROC, calls, and whether there was any.
fn score((values, q): &Outcome, states: &[bool]) -> [f64; 6] {
    let count = |called, state| {
        q.iter().zip(states).filter(|&(&q, &s)| (q <= LEVEL, s) == (called, state)).count() as f64
    };
    let (hits, false_calls, misses, rest) =
        (count(true, true), count(true, false), count(false, true), count(false, false));
    let mut order: Vec<(f32, bool)> = values.iter().copied().zip(states.iter().copied()).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ahead, mut area) = (0.0, 0.0);
    for tied in order.chunk_by(|a, b| a.0 == b.0) {
        let non_null = tied.iter().filter(|locus| locus.1).count() as f64;
        area += (tied.len() as f64 - non_null) * (ahead + non_null / 2.0);
        ahead += non_null;
    }
    let calls = hits + false_calls;
    let auroc = area / (ahead * (false_calls + rest));
    [false_calls / calls.max(1.0), misses / (misses + rest).max(1.0), hits, auroc, calls, calls.min(1.0)]
}

fn run(scenario: &Scenario, seed: u64) -> Result<Vec<(&'static str, [f64; 6])>> {
    let data = scenario.simulate(seed);
    let chain = Chain { positions: &data.positions, z: &data.z, covariates: &data.covariates };
    let fitted = published(scenario.section).into_iter().map(|(name, settings)| {
        let lis = Decoder::new(&hmm::fit(&[chain], &settings)).lis(chain);
        (name, step_up(lis.into_iter().map(|lis| step_up::round(lis as f32)).collect()))
    });
    Ok(fitted
        .chain(defaults(&data, seed)?)
        .map(|(name, outcome)| (name, score(&outcome, &data.states)))
        .collect())
}

fn main() -> Result<()> {
    let Arguments { sections, runs } = Arguments::parse();
    println!("section\tscenario\tmethod\tfdr\tfnr\ttrue_positives\tauroc\tcalls\tany_call");
    for scenario in scenario::all() {
        if !sections.is_empty() && !sections.iter().any(|section| section == scenario.section) {
            continue;
        }
        let results: Vec<_> =
            (1..=runs).into_par_iter().map(|seed| run(&scenario, seed)).collect::<Result<_>>()?;
        for (method, (name, _)) in results.first().into_iter().flatten().enumerate() {
            let mean =
                |measure: usize| results.iter().map(|run| run[method].1[measure]).sum::<f64>() / runs as f64;
            let means: Vec<String> = (0..6).map(|measure| format!("{:.4}", mean(measure))).collect();
            println!("{}\t{}\t{name}\t{}", scenario.section, scenario.name, means.join("\t"));
        }
    }
    Ok(())
}
