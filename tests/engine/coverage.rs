//! Simultaneous bands on data simulated from the functional mixed model.
//!
//! `METHWAVE_RUNS=400 cargo test --test engine bands -- --nocapture` gives the manual's figures.

use methwave::internals::Row;
use methwave::internals::Transform;
use methwave::run::Encoding;
use methwave::run::Wavelet;
use rayon::prelude::*;

use crate::study::{Layout, Noise};

const LOCI: usize = 300;

/// Whether the default band, and the published one, hold the whole true curve.
fn covers(layout: &Layout, seed: u64) -> [bool; 2] {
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
    [false, true].map(|published| {
        let run = study.run(&published.to_string(), |settings| {
            (settings.model.as_published, settings.model.seed, settings.model.archive) =
                (published, seed, Encoding::Compact)
        });
        run.sites("band_low")
            .iter()
            .zip(run.sites("band_high"))
            .enumerate()
            .all(|(locus, (&low, high))| (low..=high).contains(&truth(locus)))
    })
}

#[test]
fn bands_hold_the_whole_curve_in_every_kind_of_design() {
    let runs: u64 = std::env::var("METHWAVE_RUNS").map_or(40, |runs| runs.parse().unwrap());
    let layouts = Layout::all();
    let count = |(index, layout): (usize, &Layout)| {
        let covered: Vec<_> =
            (0..runs).into_par_iter().map(|run| covers(layout, 1000 * index as u64 + run)).collect();
        let shares =
            [0, 1].map(|method| covered.iter().filter(|run| run[method]).count() as f64 / runs as f64);
        println!("{}: default {:.3}, as published {:.3}", layout.name, shares[0], shares[1]);
        shares
    };
    let shares: Vec<_> = layouts.iter().enumerate().map(count).collect();
    let least = |runs: u64| 0.95 - 3.0 * (0.05 * 0.95 / runs as f64).sqrt();
    for method in [0, 1] {
        assert!(shares.iter().all(|shares| shares[method] >= least(runs)));
        assert!(
            crate::study::mean(shares.iter().map(|shares| shares[method]))
                >= least(runs * layouts.len() as u64)
        );
    }
}
