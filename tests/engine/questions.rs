//! A difference in spread, and one sample against one.

use std::fs;

use methwave::run::Settings;

use crate::study::{Finished, Noise, Study, mean};

/// Samples with a row of methylated and total reads for each locus. Odd ones are group b.
fn of_counts(counts: &[Vec<(u32, u32)>]) -> Study {
    let part = |part: fn(&(u32, u32)) -> u32| -> Vec<Vec<f64>> {
        counts.iter().map(|row| row.iter().map(|own| part(own).into()).collect()).collect()
    };
    let (mut study, totals) = (of_values(&part(|own| own.0)), of_values(&part(|own| own.1)));
    let coverage = study.settings.import.coverage.insert(study.folder.path().join("coverage.tsv"));
    fs::copy(totals.path("matrix.tsv"), coverage).unwrap();
    study
}

fn of_values(values: &[Vec<f64>]) -> Study {
    let rows = (0..values[0].len()).map(|own| format!("s{own},{},{}\n", ["a", "b"][own % 2], own * 7 % 20));
    let mut study = Study::of_matrix(
        &format!("sample,group,age\n{}", String::from_iter(rows)),
        values,
        "~ group",
        "group",
    );
    study.settings.model.draws = 40;
    study
}

fn binomial(noise: &mut Noise, reads: u32, level: f64) -> (u32, u32) {
    ((0..reads).map(|_| u32::from(noise.uniform() < level)).sum(), reads)
}

/// Whether the best region is about these loci, and passes with at most a few other loci.
fn calls_only(run: &Finished, loci: std::ops::Range<usize>) -> bool {
    let ends = [("start", loci.start), ("end", loci.end)];
    (1..=2).contains(&run.summary.calls.regions)
        && run.summary.calls.region_loci <= run.regions("n_loci")[0] as usize + 4
        && ends.iter().all(|(end, at)| (run.regions(end)[0] / 100.0 - *at as f64).abs() < 6.0)
}

fn spread(settings: &mut Settings) {
    settings.design.variability = true;
}

#[test]
fn a_wider_spread_is_found_and_a_shifted_level_is_not() {
    let mut noise = Noise::new(1);
    let mut value = |locus: usize, sample: usize| {
        let (is_b, age, own) = (sample % 2 == 1, (sample * 7 % 20) as f64, 0.15 * noise.normal());
        let logit: f64 = match locus {
            500..530 if is_b => 3.0 * own,
            1000..1060 if is_b => own + 1.5,
            1500..1530 => own * (1.0 + age / 4.0),
            2000..2060 => own + age / 12.0,
            _ => own,
        };
        1.0 / (1.0 + (2.0 - logit).exp())
    };
    let study =
        of_values(&Vec::from_iter((0..2500).map(|locus| (0..40).map(|own| value(locus, own)).collect())));
    let run = study.run("run", |settings| {
        spread(settings);
        settings.design.design = "~ group + age".into();
    });
    assert!(calls_only(&run, 500..530));
    assert_eq!(run.summary.comparison, "b minus a, in spread");
    // The mean deviation of normal noise is 0.8 of its sd, which is 0.15 times the slope of the logistic.
    let (usual, wide) =
        (mean(run.sites("spread_a")[..500].to_vec()), mean(run.sites("spread_b")[500..530].to_vec()));
    assert!(
        (usual / (0.8 * 0.15 * 0.105) - 1.0).abs() < 0.05 && (wide / usual - 3.0).abs() < 0.4,
        "{usual} {wide}"
    );

    let by_age = study.run("age", |settings| {
        spread(settings);
        (settings.design.design, settings.design.test) = ("~ group + age".into(), vec!["age".into()]);
    });
    assert!(calls_only(&by_age, 1500..1530) && by_age.regions("diff")[0] > 0.0);
}

#[test]
fn a_difference_in_depth_is_none_in_spread() {
    let mut noise = Noise::new(2);
    let mut cell = |locus: usize, sample: usize| {
        let (is_b, level) = (sample % 2 == 1, [0.03, 0.5, 0.9][locus / 100 % 3]);
        let reads = if is_b == (locus < 2000) { 8 } else { 40 } + (8.0 * noise.uniform()) as u32;
        let level = if is_b && (400..440).contains(&locus) { noise.uniform() } else { level };
        binomial(&mut noise, reads, level)
    };
    let study =
        of_counts(&Vec::from_iter((0..2500).map(|locus| (0..24).map(|own| cell(locus, own)).collect())));
    let run = study.run("run", spread);
    assert!(calls_only(&run, 400..440) && mean(run.sites("z")[500..2000].to_vec()).abs() < 0.08);
}

fn alone(settings: &mut Settings) {
    settings.design.no_replicates = true;
}

#[test]
fn two_samples_are_compared_by_their_reads() {
    let mut noise = Noise::new(3);
    let level = |locus: usize, sample| if sample == 1 && (700..720).contains(&locus) { 0.1 } else { 0.6 };
    let counts: Vec<Vec<_>> = (0..3000)
        .map(|locus| (0..2).map(|own| binomial(&mut noise, 20 + 10 * own, level(locus, own))).collect())
        .collect();
    let study = of_counts(&counts);
    assert!(study.try_run("refused", |_| ()).unwrap_err().to_string().contains("add --no-replicates"));
    let run = study.run("run", alone);
    assert!(calls_only(&run, 700..720) && (run.regions("diff")[0] + 0.5).abs() < 0.08);
    let [diff, z, samples] = ["diff", "z", "n_samples"].map(|name| run.sites(name));
    for (locus, row) in counts.iter().enumerate() {
        assert!((diff[locus] - (f64::from(row[1].0) / 30.0 - f64::from(row[0].0) / 20.0)).abs() < 1e-5);
    }
    assert!((0.85..1.05).contains(&mean(z[1000..].iter().map(|z| z * z))) && samples == [2.0; 3000]);
    assert!(run.summary.warnings[0].kind == "no_replicates" && run.summary.groups[1].1 == ["s1"]);
    for file in ["regions.tsv", "loci.tsv", "report.html", "summary.json", "methwave_mqc.json"] {
        assert!(
            fs::read_to_string(run.folder.join(file)).unwrap().contains("these two samples only"),
            "{file}"
        );
    }

    fs::write(study.path("given.bed"), "chr1\t70000\t72000\nchr1\t90000\t99000\n").unwrap();
    let given = study.run("given", |settings| {
        alone(settings);
        settings.thresholds.regions = Some(study.path("given.bed"));
    });
    assert!(calls_only(&given, 700..720) && given.regions("q").len() == 2);
}

#[test]
fn loci_that_share_their_reads_count_once() {
    // Each of 25 reads covers ten loci, and is methylated at all of them or at none.
    let mut noise = Noise::new(4);
    let stretches =
        (0..600).flat_map(|_| vec![vec![binomial(&mut noise, 25, 0.5), binomial(&mut noise, 25, 0.5)]; 10]);
    let summary = of_counts(&Vec::from_iter(stretches)).run("run", alone).summary;
    let noise = summary.read_noise.unwrap();
    assert!((noise.correlation(500) - 0.5).abs() < 0.1 && noise.correlation(3000) < 0.1, "{noise:?}");
    assert_eq!([summary.calls.regions, summary.calls.lis], [0, 0]);
}

#[test]
fn what_cannot_answer_the_question_is_refused() {
    type Change = fn(&mut Settings);
    let cases: [(usize, Change, &str); 5] = [
        (2, alone, "read counts"),
        (4, alone, "choose two with --keep"),
        (4, spread, "needs 3 samples a group"),
        (8, |own| (own.design.variability, own.model.as_published) = (true, true), "--as-published"),
        (
            2,
            |own| (own.design.no_replicates, own.design.design) = (true, "~ group + age".into()),
            "one column",
        ),
    ];
    for (samples, change, cause) in cases {
        let mut noise = Noise::new(5);
        let study =
            of_values(&Vec::from_iter((0..50).map(|_| (0..samples).map(|_| noise.uniform()).collect())));
        let message = study.try_run("run", change).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
