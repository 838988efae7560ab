//! Simultaneous bands on data simulated from the functional mixed model.
//!
//! `METHWAVE_RUNS=200 cargo test --test engine bands -- --nocapture` gives the manual's figures.

use methwave::internals::Row;
use methwave::internals::Transform;
use methwave::run::Encoding;
use methwave::run::Wavelet;
use rayon::prelude::*;

use crate::study::{Layout, Noise, mean};

const LOCI: usize = 300;

/// The default, the published model and the independent one.
const MODELS: [(bool, Wavelet); 3] =
    [(false, Wavelet::Adaptive), (true, Wavelet::Db4), (false, Wavelet::None)];

/// For each model, whether its band holds the whole true curve, and its mean width.
fn bands(layout: &Layout, seed: u64) -> [(bool, f64); 3] {
    let (transform, mut noise) = (Transform::new(Wavelet::Db4, 8), Noise::new(seed));
    let coefficient = |index: usize| {
        let sd =
            1.3_f64.powi(transform.level_of(index, LOCI).unwrap_or(8) as i32) * (0.3 * noise.normal()).exp();
        let values = layout.noise(&mut noise);
        Row::from_fn(|sample| values.get(sample).map_or(0.0, |value| (sd * value) as f32))
    };
    let coefficients: Vec<Row> = (0..LOCI).map(coefficient).collect();
    let truth = |locus: usize| 2.0 * (locus as f64 / 15.0).sin().powi(9);
    let mut values = Vec::new();
    transform.inverse_rows(
        LOCI,
        0..LOCI,
        &mut Default::default(),
        |index| coefficients[index],
        |locus, row| {
            values.push(
                row.values()
                    .iter()
                    .zip(&layout.group)
                    .map(|(&value, &group)| f64::from(value) + truth(locus) * group as f64)
                    .collect(),
            );
        },
    );
    let study = layout.study(&values);
    MODELS.map(|(published, wavelet)| {
        let run = study.run(&format!("{wavelet:?}"), |settings| {
            let model = &mut settings.model;
            (model.as_published, model.wavelet, model.seed, model.archive) =
                (published, wavelet, seed, Encoding::Compact)
        });
        let ends: Vec<_> = run.sites("band_low").into_iter().zip(run.sites("band_high")).collect();
        let holds = ends.iter().enumerate().all(|(locus, &(low, high))| (low..=high).contains(&truth(locus)));
        (holds, mean(ends.iter().map(|(low, high)| high - low)))
    })
}

#[test]
fn bands_hold_the_whole_curve_and_are_narrow_in_every_kind_of_design() {
    let runs: u64 = std::env::var("METHWAVE_RUNS").map_or(30, |runs| runs.parse().unwrap());
    let layouts = Layout::all();
    let count = |(index, layout): (usize, &Layout)| {
        let found: Vec<_> =
            (0..runs).into_par_iter().map(|run| bands(layout, 1000 * index as u64 + run)).collect();
        let shares = [0, 1, 2].map(|model| mean(found.iter().map(|run| f64::from(run[model].0))));
        let width = mean(found.iter().map(|run| run[0].1 / run[2].1));
        println!(
            "{}: held {shares:.3?}; the default's width over the independent model's {width:.2}",
            layout.name
        );
        assert!(width < 1.0, "{}", layout.name);
        (shares, width)
    };
    let (shares, widths): (Vec<_>, Vec<_>) = layouts.iter().enumerate().map(count).unzip();
    assert!(mean(widths.into_iter()) < 0.93);
    let least = |runs: u64| 0.95 - 3.0 * (0.05 * 0.95 / runs as f64).sqrt();
    for model in 0..MODELS.len() {
        assert!(shares.iter().all(|shares| shares[model] >= least(runs)));
        assert!(mean(shares.iter().map(|shares| shares[model])) >= least(runs * layouts.len() as u64));
    }
}
