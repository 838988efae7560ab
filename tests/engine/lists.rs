//! The four lists on simulated studies: quiet when nothing differs, and right when something does.

use std::fs;

use methwave::simulate::{Data, Plan, Settings};
use rayon::prelude::*;

use crate::study::{Finished, Noise, Study, mean};

/// The true regions of a study on one contig: start, end and difference.
fn truth(study: &Study) -> Vec<[f64; 3]> {
    let fields = |line: &str| [1, 2, 3].map(|field| line.split('\t').nth(field).unwrap().parse().unwrap());
    fs::read_to_string(study.path("truth.bed")).unwrap().lines().map(fields).collect()
}

fn called(run: &Finished) -> Vec<[f64; 3]> {
    let [start, end, diff, q] = ["start", "end", "diff", "q"].map(|name| run.regions(name));
    (0..q.len()).filter(|&row| q[row] <= 0.05).map(|row| [start[row], end[row], diff[row]]).collect()
}

fn touches(first: &[f64; 3], second: &[f64; 3]) -> bool {
    first[0] < second[1] && second[0] < first[1] && first[2] * second[2] > 0.0
}

#[test]
fn null_studies_rarely_give_a_call() {
    let any_call = |seed: u64| {
        let (design, data) = (
            [Plan::Groups, Plan::Paired, Plan::Continuous][seed as usize % 3],
            [Data::Counts, Data::Betas][seed as usize % 2],
        );
        let study = Study::simulated(&Settings {
            samples: 14,
            loci: 2000,
            share: 0.0,
            design,
            data,
            seed,
            ..Settings::default()
        });
        let calls = study.run("run", |settings| settings.model.draws = 200).summary.calls;
        [calls.regions, calls.simbas, calls.bfdr, calls.lis].map(|calls| f64::from(calls > 0))
    };
    let runs: Vec<_> = (0..120).into_par_iter().map(any_call).collect();
    for list in 0..4 {
        assert!(mean(runs.iter().map(|run| run[list])) < 0.1, "list {list}");
    }
}

#[test]
fn true_regions_are_found_with_their_sign() {
    for (design, data) in
        [(Plan::Groups, Data::Counts), (Plan::Paired, Data::Betas), (Plan::Continuous, Data::Counts)]
    {
        let study = Study::simulated(&Settings {
            samples: 12,
            loci: 40_000,
            share: 0.05,
            design,
            data,
            ..Settings::default()
        });
        let run = study.run("run", |settings| settings.model.draws = 200);
        let (truth, called) = (truth(&study), called(&run));
        let share = |some: &[[f64; 3]], others: &[[f64; 3]]| {
            mean(some.iter().map(|one| f64::from(others.iter().any(|other| touches(one, other)))))
        };
        assert!(share(&truth, &called) > 0.8 && share(&called, &truth) > 0.88, "{design:?}");
        let inside = |position: f64| {
            f64::from(truth.iter().any(|region| region[0] < position && position <= region[1]))
        };
        for list in ["lis_q", "bfdr_q"] {
            let flagged: Vec<_> = run
                .sites("pos")
                .into_iter()
                .zip(run.sites(list))
                .filter(|&(_, q)| q <= 0.05)
                .map(|(position, _)| inside(position))
                .collect();
            assert!(flagged.len() > 100 && mean(flagged) > 0.9, "{list} of {design:?}");
        }
        assert!(run.regions("q").is_sorted());
        assert_eq!(fs::read_to_string(run.folder.join("regions.bed")).unwrap().lines().count(), called.len());
    }
}

#[test]
fn given_regions_are_tested_in_the_same_way() {
    let study = Study::simulated(&Settings { samples: 12, loci: 30_000, share: 0.05, ..Settings::default() });
    let truth = truth(&study);
    let between = truth
        .windows(2)
        .filter(|pair| pair[1][0] - pair[0][1] > 5000.0)
        .map(|pair| [pair[0][1] + 500.0, pair[1][0] - 500.0, 0.0]);
    let given: Vec<[f64; 3]> = truth.iter().copied().chain(between).collect();
    let lines =
        given.iter().map(|[start, end, diff]| format!("1\t{start}\t{end}\t{}\n", u8::from(*diff != 0.0)));
    fs::write(study.path("given.bed"), lines.collect::<String>() + "chr9\t1\t100\t0\n").unwrap();
    let run = study.run("run", |settings| settings.thresholds.regions = Some(study.path("given.bed")));
    let [is_true, q, p, start, low, high] =
        ["name", "q", "p", "start", "diff_low", "diff_high"].map(|name| run.regions(name));
    let rows = |kind: f64| (0..q.len()).filter(|&row| is_true[row] == kind).collect::<Vec<_>>();
    assert!(rows(1.0).len() == truth.len() && rows(0.0).len() > 30);
    assert!(mean(rows(1.0).iter().map(|&row| f64::from(q[row] <= 0.05))) > 0.9);
    assert!(mean(rows(0.0).iter().map(|&row| f64::from(q[row] <= 0.05))) < 0.15);
    assert!((mean(rows(0.0).iter().map(|&row| p[row])) - 0.5).abs() < 0.15);
    assert!(mean(rows(0.0).iter().map(|&row| f64::from(low[row] < 0.0 && 0.0 < high[row]))) > 0.8);
    assert!(rows(1.0).iter().all(|&row| truth.iter().any(|region| region[0] == start[row])));
}

#[test]
fn an_overall_test_finds_a_level_that_differs_from_the_rest() {
    let study = Study::simulated(&Settings {
        samples: 18,
        loci: 20_000,
        share: 0.05,
        data: Data::Betas,
        ..Settings::default()
    });
    let rows =
        (0..18).map(|i| format!("s{},{}\n", i + 1, if i % 2 == 1 { "c" } else { ["a", "b"][i / 2 % 2] }));
    fs::write(&study.settings.samples, "sample,group\n".to_owned() + &rows.collect::<String>()).unwrap();
    let run = study.run("run", |_| ());
    let (truth, called) = (truth(&study), called(&run));
    let overlaps = |one: &[f64; 3], others: &[[f64; 3]]| {
        f64::from(others.iter().any(|other| one[0] < other[1] && other[0] < one[1]))
    };
    assert!(
        mean(truth.iter().map(|one| overlaps(one, &called))) > 0.85
            && mean(called.iter().map(|one| overlaps(one, &truth))) > 0.85
    );
    assert!(run.sites("diff").iter().all(|&diff| diff >= 0.0) && run.sites("mean_c").len() == 20_000);
}

#[test]
fn an_uncovered_sample_counts_for_nothing() {
    let study = Study::simulated(&Settings {
        samples: 6,
        loci: 300,
        share: 0.0,
        coverage: 4.0,
        ..Settings::default()
    });
    let run = study.run("run", |_| ());
    let counts = |sample: usize| {
        let fields =
            |line: &str| [1, 4, 5].map(|field| line.split('\t').nth(field).unwrap().parse::<f64>().unwrap());
        fs::read_to_string(study.path(&format!("s{sample}.cov")))
            .unwrap()
            .lines()
            .map(fields)
            .collect::<Vec<_>>()
    };
    let dispersion = f64::from(run.summary.dispersion.unwrap());
    let groups = [[1, 3, 5], [2, 4, 6]].map(|samples| samples.map(counts).concat());
    assert!(
        run.summary.dropped.too_few_samples > 0
            && run.summary.loci + run.summary.dropped.too_few_samples == 300
    );
    for ((position, diff), samples) in
        run.sites("pos").into_iter().zip(run.sites("diff")).zip(run.sites("n_samples"))
    {
        let [normal, tumour] = groups.each_ref().map(|rows| {
            let weighted = rows
                .iter()
                .filter(|row| row[0] == position)
                .map(|[_, m, u]| (m / (m + u), (m + u) / (1.0 + dispersion * (m + u - 1.0))));
            weighted.fold([0.0; 3], |[sum, total, count], (value, weight)| {
                [sum + weight * value, total + weight, count + 1.0]
            })
        });
        assert!(
            (tumour[0] / tumour[1] - normal[0] / normal[1] - diff).abs() < 1e-5
                && samples == normal[2] + tumour[2]
        );
    }
}

/// Betas of two groups around a level that varies by locus. `value` gives each sample's departure.
fn two_groups(sizes: [usize; 2], loci: usize, seed: u64, value: impl Fn(usize, bool, f64) -> f64) -> Study {
    let (mut noise, samples) = (Noise::new(seed), sizes[0] + sizes[1]);
    let mut row = |locus: usize| {
        let level = [0.1, 0.9][locus % 2] + 0.02 * noise.normal();
        (0..samples)
            .map(|sample| (level + value(locus, sample >= sizes[0], noise.normal())).clamp(0.0, 1.0))
            .collect()
    };
    let sheet = (0..samples).fold("sample,group\n".to_owned(), |sheet, i| {
        sheet + &format!("s{i},{}\n", ["a", "b"][usize::from(i >= sizes[0])])
    });
    Study::of_matrix(&sheet, &(0..loci).map(&mut row).collect::<Vec<_>>(), "~ group", "group")
}

#[test]
fn a_noisier_group_is_no_difference() {
    for (sizes, is_unpooled) in [([10, 10], false), ([15, 5], true), ([12, 8], true), ([5, 15], false)] {
        let any_call = |seed: u64| {
            let study =
                two_groups(sizes, 2000, seed, |_, second, noise| noise * if second { 0.012 } else { 0.004 });
            let summary = study.run("run", |settings| settings.model.draws = 100).summary;
            assert_eq!(summary.variance_by.is_some(), is_unpooled, "{sizes:?}");
            let calls = summary.calls;
            [calls.regions, calls.simbas, calls.lis].map(|calls| f64::from(calls > 0))
        };
        let runs: Vec<_> = (0..20).into_par_iter().map(any_call).collect();
        assert!((0..3).all(|list| mean(runs.iter().map(|run| run[list])) <= 0.2), "{sizes:?}");
    }
}

#[test]
fn noise_that_is_unequal_only_locus_by_locus_is_not_pooled() {
    let sd = |locus: usize, second: bool| if second { [0.002, 0.008][locus / 2 % 2] } else { 0.004 };
    let has_calls = |seed: u64| {
        let study = two_groups([15, 5], 2000, seed, |locus, second, noise| noise * sd(locus, second));
        let summary = study.run("run", |settings| settings.model.draws = 100).summary;
        assert!(summary.variance_by.is_some());
        usize::from(summary.calls.regions + summary.calls.lis > 0)
    };
    assert!((0..20).into_par_iter().map(has_calls).sum::<usize>() <= 4);
}

#[test]
fn a_true_difference_leaves_equally_noisy_groups_pooled() {
    let study = two_groups([15, 5], 2000, 1, |_, second, noise| 0.004 * noise + 0.02 * f64::from(second));
    assert_eq!(study.run("run", |_| ()).summary.variance_by, None);
}

#[test]
fn strong_lone_loci_are_found_where_no_other_locus_is_half_methylated() {
    let study = two_groups([4, 4], 4000, 1, |locus, second, noise| {
        0.02 * noise + 0.7 * f64::from(second && locus % 40 == 0)
    });
    let run = study.run("run", |_| ());
    assert!(run.sites("lis_q").iter().step_by(40).all(|&q| q <= 0.05));
    assert!(called(&run).iter().filter(|region| region[2] > 0.6).count() >= 95);
}

#[test]
fn one_true_region_does_not_carry_the_other_given_ones() {
    let false_calls = |seed: u64| {
        let study = two_groups([8, 8], 500, seed, |locus, second, noise| {
            0.01 * noise + 0.05 * f64::from(second && locus < 10)
        });
        let bed: String =
            (0..5).map(|region| format!("chr1\t{}\t{}\n", 1000 * region, 1000 * (region + 1))).collect();
        fs::write(study.path("given.bed"), bed).unwrap();
        let calls = study
            .run("run", |settings| settings.thresholds.regions = Some(study.path("given.bed")))
            .summary
            .calls;
        assert!(calls.regions >= 1);
        (calls.regions - 1) as f64 / calls.regions as f64
    };
    assert!(mean((0..30).map(false_calls)) < 0.1);
}

#[test]
fn variances_that_cannot_be_separated_are_a_warning() {
    let kinds = |run: Finished| run.summary.warnings.into_iter().map(|own| own.kind).collect::<Vec<_>>();
    // Fourteen groups would need more variances than can be fitted. The small last one is noisy.
    let sheet: String = (0..81).map(|i| format!("s{i},g{}x\n", i / 6)).collect();
    let mut noise = Noise::new(1);
    let row = |_| (0..81).map(|i| 0.5 + noise.normal() * if i < 78 { 0.01 } else { 0.08 }).collect();
    let values: Vec<_> = (0..600).map(row).collect();
    let study = Study::of_matrix(&format!("sample,group\n{sheet}"), &values, "~ group", "group");
    assert!(kinds(study.run("run", |_| ())).iter().any(|kind| kind == "pooled_variance"));
}
