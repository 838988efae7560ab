//! Regions in messy studies: blocks, sparse samples, unequal spread and more than two groups.

use std::fs;

use methwave::simulate;
use rayon::prelude::*;

use crate::study::{Finished, Noise, Study, mean};

/// Betas of groups a, b, … of these sizes, from each locus, group, sample and standard normal noise.
fn study(sizes: &[usize], loci: usize, seed: u64, beta: impl Fn(usize, usize, usize, f64) -> f64) -> Study {
    let groups: Vec<_> = sizes.iter().enumerate().flat_map(|(group, &size)| vec![group; size]).collect();
    let sheet: String =
        groups.iter().enumerate().map(|(i, &own)| format!("s{i},{}\n", ["a", "b", "c"][own])).collect();
    let mut noise = Noise::new(seed);
    let row =
        |locus| groups.iter().enumerate().map(|(i, &own)| beta(locus, own, i, noise.normal())).collect();
    let values: Vec<_> = (0..loci).map(row).collect();
    let mut study = Study::of_matrix(&format!("sample,group\n{sheet}"), &values, "~ group", "group");
    study.settings.model.draws = 100;
    study
}

fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// The first locus, the last and the difference of each called region of a kind.
fn called(run: &Finished, kind: &str) -> Vec<(usize, usize, f64)> {
    let [start, end, diff, q] = ["start", "end", "diff", "q"].map(|name| run.regions(name));
    let text = fs::read_to_string(run.folder.join("regions.tsv")).unwrap();
    let rows = text.lines().skip(1).enumerate();
    rows.filter(|&(row, line)| q[row] <= 0.05 && line.split('\t').any(|field| field == kind))
        .map(|(row, _)| (start[row] as usize / 100, end[row] as usize / 100 - 1, diff[row]))
        .collect()
}

#[test]
fn a_block_is_one_row_and_a_region_inside_it_is_another() {
    let has_others = |seed: u64| {
        let shift = |locus| match locus {
            5000..5012 => -0.2,
            4000..9000 => -0.04,
            _ => 0.0,
        };
        let study = study(&[6, 6], 15_000, seed, |locus, group, _, noise| {
            0.5 + shift(locus) * group as f64 + 0.05 * noise
        });
        let run = study.run("run", |_| ());
        let (blocks, focal) = (called(&run, "block"), called(&run, "focal"));
        let (first, last, diff) = blocks[0];
        assert!(
            first.abs_diff(4000) < 50 && last.abs_diff(9000) < 50 && (diff + 0.04).abs() < 0.003,
            "{blocks:?}"
        );
        assert!(focal[0].0.abs_diff(5000) <= 1 && focal[0].1.abs_diff(5011) <= 1, "{focal:?}");
        assert!(run.summary.calibration.unwrap().scan.unwrap().shift.is_none());
        usize::from(blocks.len() + focal.len() > 2)
    };
    assert!((0..30).into_par_iter().map(has_others).sum::<usize>() <= 8);
}

#[test]
fn a_focal_loss_in_the_only_methylated_loci_around_is_no_block() {
    let study = study(&[6, 6], 8000, 1, |locus, group, _, noise| match locus % 400 {
        0..44 => 0.95 - 0.3 * f64::from(group == 1 && locus % 2000 < 44) + 0.01 * noise,
        _ => logistic(0.3 * noise - 3.5),
    });
    let calls = study.run("run", |_| ()).summary.calls;
    assert!(calls.blocks == 0 && (4..7).contains(&calls.regions), "{calls:?}");
}

#[test]
fn a_long_stretch_of_shared_noise_gives_no_loci_by_lis() {
    // The samples' offsets happen to part the groups, though by less than they vary.
    let offsets = [-0.12, -0.03, 0.01, 0.02, 0.03, 0.12];
    let study = study(&[3, 3], 12_000, 1, |locus, group, sample, noise| match locus {
        6000..7500 => 0.5 + offsets[sample] + 0.005 * noise,
        _ => 0.4 + 0.15 * f64::from(group == 1 && locus % 200 < 12) + 0.05 * noise,
    });
    let run = study.run("run", |_| ());
    let (lis, q) = (run.sites("lis"), run.sites("lis_q"));
    assert!(mean(lis[6000..7500].iter().copied()) < 0.05, "the HMM is to be misled");
    assert!(run.summary.calls.lis > 400 && q[6000..7500].iter().all(|&q| q > 0.05));
}

#[test]
fn many_focal_regions_make_no_block() {
    let study = study(&[6, 6], 8000, 1, |locus, group, _, noise| {
        0.4 + 0.15 * f64::from(group == 1 && locus % 100 < 10) + 0.05 * noise
    });
    let calls = study.run("run", |_| ()).summary.calls;
    assert!(calls.blocks == 0 && (80..90).contains(&calls.regions), "{calls:?}");
}

#[test]
fn a_shift_of_the_whole_genome_is_reported_even_in_two_against_two() {
    let level = |locus: usize| (locus * 7919 % 101) as f64 / 25.0 - 2.0;
    let study =
        study(&[2, 2], 5000, 1, |locus, group, _, noise| logistic(level(locus) - group as f64 + 0.3 * noise));
    let run = study.run("run", |_| ());
    assert!(matches!(called(&run, "block")[..], [(0, 4999, _)]));
    assert!(run.summary.describe().iter().any(|line| line.contains("whole genome is shifted")));
    let shift = run.summary.calibration.as_ref().and_then(|own| own.scan.as_ref()?.shift).unwrap();
    assert!(shift.share == 1.0 && (shift.diff - mean(run.sites("diff"))).abs() < 1e-3);
}

#[test]
fn a_sample_with_few_loci_neither_hides_nor_invents_regions() {
    let is_true = |locus: usize| locus % 200 < 10;
    let study = study(&[5, 5], 8000, 1, |locus, group, sample, noise| match sample == 0 && locus % 10 > 0 {
        true => f64::NAN,
        false => logistic(
            (locus % 7) as f64 / 3.0 - 1.0 + 0.5 * f64::from(group == 1 && is_true(locus)) + 0.3 * noise,
        ),
    });
    let run = study.run("run", |_| ());
    let (found, others): (Vec<_>, Vec<_>) =
        called(&run, "focal").into_iter().partition(|&(first, last, _)| (first..=last).any(is_true));
    assert!(found.len() >= 38 && others.len() <= 5, "{} true and {} false", found.len(), others.len());
    let flagged = run.sites("lis_q").into_iter().enumerate().filter(|&(_, q)| q <= 0.05);
    assert!(mean(flagged.map(|(locus, _)| f64::from(is_true(locus)))) > 0.9);
}

#[test]
fn skewed_values_with_equal_means_and_unequal_spread_give_no_call() {
    let any_call = |seed: u64| {
        // A log-normal of mean 0.05, whose arcsine has a lower mean the more it spreads.
        let study = study(&[8, 8], 3000, seed, |_, group, _, noise| {
            let sd = [0.2, 0.7][group];
            (0.05 * (sd * noise - sd * sd / 2.0).exp()).min(1.0)
        });
        let calls = study.run("run", |_| ()).summary.calls;
        [calls.regions, calls.simbas, calls.bfdr, calls.lis].map(|calls| usize::from(calls > 0))
    };
    let runs: Vec<_> = (0..50).into_par_iter().map(any_call).collect();
    assert!((0..4).all(|list| runs.iter().map(|run| run[list]).sum::<usize>() <= 7), "{runs:?}");
}

#[test]
fn the_seed_and_the_least_size_leave_the_rest_alone() {
    let study = study(&[8, 8], 6000, 1, |locus, group, _, noise| {
        let shift = if locus % 100 == 0 { 0.25 } else { 0.04 * f64::from((40..52).contains(&(locus % 300))) };
        0.5 + shift * group as f64 + 0.05 * noise
    });
    let (first, seeded) =
        (study.run("first", |_| ()), study.run("seeded", |settings| settings.model.seed = 2));
    let loci = [&first, &seeded].map(|run| run.summary.calls.region_loci as f64);
    assert!((loci[0] / loci[1] - 1.0).abs() < 0.05, "{loci:?}");

    let longer = study.run("longer", |settings| settings.thresholds.min_loci = Some(3));
    assert!(["lis_q", "bfdr_q", "simbas"].iter().all(|name| first.sites(name) == longer.sites(name)));
    assert!(first.summary.calls.lis >= 60 && longer.summary.calls.regions >= 15);
    assert!(longer.regions("n_loci").iter().all(|&loci| loci >= 3.0));
    for run in [first, longer] {
        assert!(run.regions("p").iter().zip(run.regions("q")).all(|(&p, q)| p <= q * 1.0001));
    }
}

#[test]
fn an_overall_test_gives_edges_and_a_size_that_noise_does_not_inflate() {
    let study = study(&[4, 4, 4], 6000, 1, |locus, group, _, noise| {
        0.5 + 0.06 * f64::from(group == 1 && (50..85).contains(&(locus % 200))) + 0.05 * noise
    });
    let run = study.run("run", |_| ());
    let found: Vec<_> = called(&run, "focal").into_iter().filter(|own| own.1 - own.0 > 20).collect();
    let edge_error =
        |own: &(usize, usize, f64)| ((own.0 % 200).abs_diff(50) + (own.1 % 200).abs_diff(84)) as f64;
    assert!(found.len() >= 28 && mean(found.iter().map(edge_error)) < 5.0, "{found:?}");
    assert!((mean(found.iter().map(|own| own.2)) - 0.06).abs() < 0.006);
}

#[test]
fn a_noisy_third_group_takes_no_power_from_the_other_two() {
    let regions = |third_sd: f64| {
        let study = study(&[5, 5, 5], 6000, 1, |locus, group, _, noise| {
            0.5 + 0.02 * f64::from(group == 1 && locus % 200 < 10) + [0.015, 0.015, third_sd][group] * noise
        });
        let run = study.run("run", |settings| {
            (settings.design.test, settings.design.contrast) = (Vec::new(), vec!["b - a".into()]);
        });
        called(&run, "focal").len()
    };
    let [quiet, noisy] = [0.015, 0.1].map(regions);
    assert!(quiet >= 28 && noisy >= 28, "{quiet} and {noisy}");
}

#[test]
fn the_dispersion_of_counts_is_fitted() {
    for dispersion in [0.02_f64, 0.15] {
        let study = Study::simulated(&simulate::Settings { samples: 8, loci: 100, ..Default::default() });
        let mut noise = Noise::new(1);
        for sample in 1..=8 {
            let line = |locus: usize| {
                // Proportions of 0.5 ± sd have a dispersion of 4 sd².
                let (depth, level) =
                    (5 + (locus + 7 * sample) % 30, 0.5 + (dispersion.sqrt() / 2.0).copysign(noise.normal()));
                let methylated = (0..depth).filter(|_| noise.uniform() < level).count();
                let share = 100.0 * methylated as f64 / depth as f64;
                format!("chr1\t{0}\t{0}\t{share}\t{methylated}\t{1}\n", 100 * locus, depth - methylated)
            };
            fs::write(study.path(&format!("s{sample}.cov")), (1..3000).map(line).collect::<String>())
                .unwrap();
        }
        let fitted = study.run("run", |settings| settings.model.draws = 50).summary.dispersion.unwrap();
        assert!((f64::from(fitted) / dispersion - 1.0).abs() < 0.2, "{fitted} for {dispersion}");
    }
}

#[test]
fn one_group_that_stands_apart_among_three_small_ones_is_found_at_a_strict_level() {
    let study = study(&[3, 3, 3], 6000, 1, |locus, group, _, noise| {
        0.4 + 0.3 * f64::from(group == 2 && locus % 100 < 10) + 0.03 * noise
    });
    let calls = study.run("run", |settings| settings.thresholds.fdr = Some(0.01)).summary.calls;
    assert!((60..64).contains(&calls.regions), "{calls:?}");
}
