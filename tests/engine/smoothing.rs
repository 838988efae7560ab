//! The default posterior, on studies with known truth.

use methwave::input::bed::Interval;
use methwave::progress::Silent;
use methwave::run::{Encoding, Results, Wavelet};

use crate::study::{Finished, Layout, Noise, Study, distance, mean};

const LOCI: usize = 4000;

/// Every fourth hundred loci start with a region of 30, of either sign.
fn regions(locus: usize) -> f64 {
    if locus % 400 < 30 { [1.5, -1.0][locus / 400 % 2] } else { 0.0 }
}

/// A study whose noise has this correlation between neighbouring loci.
fn study(layout: &Layout, seed: u64, link: f64, truth: impl Fn(usize) -> f64) -> Study {
    let mut noise = Noise::new(seed);
    let mut errors = layout.noise(&mut noise);
    let locus = |locus: usize| {
        let fresh = layout.noise(&mut noise);
        errors
            .iter_mut()
            .zip(fresh)
            .for_each(|(own, new)| *own = link * *own + (1.0 - link * link).sqrt() * new);
        errors.iter().zip(&layout.group).map(|(error, &group)| error + truth(locus) * group as f64).collect()
    };
    layout.study(&(0..LOCI).map(locus).collect::<Vec<_>>())
}

fn error(run: &Finished, column: &str, truth: impl Fn(usize) -> f64) -> f64 {
    mean(run.sites(column).iter().enumerate().map(|(locus, value)| (value - truth(locus)).powi(2)))
}

#[test]
fn the_curve_is_nearer_the_truth_than_the_plain_one_in_every_design() {
    for (seed, layout) in (0..).zip(Layout::all()) {
        let study = study(&layout, seed, 0.3, regions);
        let run = study.run("run", |settings| settings.model.draws = 256);
        let ratio = error(&run, "smooth", regions) / error(&run, "diff", regions);
        let (low, high) = (run.sites("smooth_low"), run.sites("smooth_high"));
        let sure = (0..LOCI).filter(|&locus| low[locus] > 0.0 || high[locus] < 0.0);
        let held: Vec<_> =
            sure.map(|locus| f64::from((low[locus]..=high[locus]).contains(&regions(locus)))).collect();
        assert!(
            ratio < 0.25 && held.len() > 50 && mean(held.clone()) > 0.85,
            "{}: {ratio}, {}",
            layout.name,
            mean(held)
        );
    }
}

#[test]
fn a_locus_keeps_its_plain_fit_and_no_wavelet_smooths_nothing() {
    let study = study(&Layout::named("covariate"), 1, 0.3, regions);
    let (smoothed, plain) =
        (study.run("trees", |_| ()), study.run("none", |settings| settings.model.wavelet = Wavelet::None));
    for name in ["effect", "effect_sd", "diff", "z", "p", "lis"] {
        assert_eq!(smoothed.sites(name), plain.sites(name), "{name}");
    }
    assert_eq!(plain.sites("smooth"), plain.sites("diff"));
    let flagged = |run: &Finished| run.sites("simbas").iter().filter(|&&simbas| simbas <= 0.05).count();
    assert!(flagged(&smoothed) >= 10.max(2 * flagged(&plain)));
}

#[test]
fn large_and_isolated_effects_are_left_alone() {
    let spikes = [(500, 6.0), (1500, -40.0), (2015, 2000.0)];
    let truth = |locus| spikes.iter().find(|spike| spike.0 == locus).map_or(regions(locus), |spike| spike.1);
    let study = study(&Layout::named("two groups"), 2, 0.3, truth);
    let run = study.run("run", |_| ());
    let [smooth, diff, sd, low, high] =
        ["smooth", "diff", "effect_sd", "smooth_low", "smooth_high"].map(|name| run.sites(name));
    for (locus, _) in spikes {
        assert!((smooth[locus] - diff[locus]).abs() < 0.4 * sd[locus], "{locus}");
        assert!((3.0..6.5).contains(&((high[locus] - low[locus]) / sd[locus])), "{locus}");
        assert!((smooth[locus + 1] - truth(locus + 1)).abs() < 3.0 * sd[locus + 1], "{locus}");
    }
}

#[test]
fn noise_that_neighbours_share_is_not_taken_for_a_difference() {
    for link in [0.0, 0.95] {
        let study = study(&Layout::named("two groups"), 3, link, |_| 0.0);
        let run = study.run("run", |_| ());
        let sure = run
            .sites("smooth_low")
            .into_iter()
            .zip(run.sites("smooth_high"))
            .map(|(low, high)| f64::from(low * high > 0.0));
        assert!(
            mean(sure) < 0.01 && error(&run, "smooth", |_| 0.0) < 0.15 * error(&run, "diff", |_| 0.0),
            "{link}"
        );
        assert_eq!((run.summary.calls.simbas, run.summary.calls.bfdr), (0, 0));
    }
}

#[test]
fn a_region_lends_nothing_across_a_long_gap() {
    // Clusters of ten loci lie 100 kb apart, and every seventh differs.
    let (layout, mut noise) = (Layout::named("two groups"), Noise::new(4));
    let truth = |locus: usize| if (locus / 10).is_multiple_of(7) { 1.5 } else { 0.0 };
    let locus = |locus| {
        layout
            .noise(&mut noise)
            .iter()
            .zip(&layout.group)
            .map(|(own, &group)| own + truth(locus) * group as f64)
            .collect()
    };
    let study = layout.study(&(0..LOCI).map(locus).collect::<Vec<_>>());
    let even = study.run("even", |_| ());
    let matrix = std::fs::read_to_string(study.path("matrix.tsv")).unwrap();
    let (header, rows) = matrix.split_once('\n').unwrap();
    let rows = rows.lines().enumerate().map(|(locus, row)| {
        format!(
            "\nchr1\t{}\t{}",
            1 + locus / 10 * 100_000 + locus % 10 * 30,
            row.splitn(3, '\t').nth(2).unwrap()
        )
    });
    std::fs::write(study.path("matrix.tsv"), header.to_owned() + &rows.collect::<String>()).unwrap();
    assert!(error(&study.run("clustered", |_| ()), "smooth", truth) < 0.7 * error(&even, "smooth", truth));
}

#[test]
fn the_columns_and_queries_follow_from_the_draws() {
    let study = study(&Layout::named("paired"), 5, 0.5, regions);
    for archive in [Encoding::Compact, Encoding::Lossless] {
        let run = study.run(&format!("{archive:?}"), |settings| {
            (settings.model.archive, settings.thresholds.delta) = (archive, Some(0.7))
        });
        let mut draws: Vec<Vec<f64>> =
            run.draws().iter().map(|own| own.iter().map(|&draw| draw.into()).collect()).collect();
        let interval = Interval { chrom: "chr1".into(), start: 200_000, end: 210_000, name: None };
        let answer = Results::open(&run.folder).unwrap().query(&[interval], 0.05, 0.7, &Silent).unwrap()[0]
            .posterior
            .unwrap();
        let mut means: Vec<_> =
            (0..1000).map(|draw| mean(draws[2000..2100].iter().map(|own| own[draw]))).collect();
        means.sort_by(f64::total_cmp);
        assert!(distance(&[answer.low.into(), answer.high.into()], &[means[24], means[975]]) < 1e-5);

        draws.iter_mut().for_each(|own| own.sort_by(f64::total_cmp));
        let of_draws = |value: &dyn Fn(&[f64]) -> f64| draws.iter().map(|own| value(own)).collect::<Vec<_>>();
        assert!(distance(&run.sites("smooth_low"), &of_draws(&|own| own[24])) < 1e-6);
        assert!(distance(&run.sites("smooth_high"), &of_draws(&|own| own[975])) < 1e-6);
        let beyond = of_draws(&|own| mean(own.iter().map(|draw| f64::from(draw.abs() > 0.7))));
        assert!(distance(&run.sites("prob_delta"), &beyond) < 0.0021);
        // The mean is exact, so the draws' differs from it by their own standard error.
        let scores = draws.iter().zip(run.sites("smooth")).map(|(own, smooth)| {
            (mean(own.iter().copied()) - smooth).powi(2) * 1000.0
                / mean(own.iter().map(|draw| (draw - smooth).powi(2)))
        });
        assert!((0.7..1.4).contains(&mean(scores)));
    }
}

#[test]
fn no_interval_of_proportions_leaves_their_range() {
    let mut noise = Noise::new(6);
    let locus = |locus: usize| {
        let value = |sample: usize| match locus % 50 < 10 {
            true => (sample % 2) as f64,
            false => noise.uniform(),
        };
        (0..4).map(value).collect()
    };
    let values: Vec<_> = (0..1000).map(locus).collect();
    let study = Study::of_matrix("sample,group\ns0,a\ns1,b\ns2,a\ns3,b\n", &values, "~ group", "group");
    for wavelet in [Wavelet::Adaptive, Wavelet::Db4] {
        let run = study.run(&format!("{wavelet:?}"), |settings| {
            (settings.model.wavelet, settings.model.scale) = (wavelet, Some(methwave::run::Scale::Identity))
        });
        let sites = ["smooth_low", "smooth_high", "band_low", "band_high"].map(|name| run.sites(name));
        let ends = [sites.concat(), run.regions("diff_low"), run.regions("diff_high")].concat();
        assert_eq!(ends.iter().fold(0.0, |most: f64, end| most.max(end.abs())), 1.0);
    }
}

#[test]
fn an_overall_tests_curve_is_not_raised_by_noise() {
    let mut noise = Noise::new(7);
    let truth = |locus: usize| 2.0 * regions(locus).abs();
    let sheet = (0..15).fold("sample,group\n".to_owned(), |sheet, i| sheet + &format!("s{i},g{}\n", i % 3));
    let locus = |locus| (0..15).map(|i| noise.normal() + truth(locus) * f64::from(i % 3 == 2)).collect();
    let mut study = Study::of_matrix(&sheet, &(0..LOCI).map(locus).collect::<Vec<_>>(), "~ group", "group");
    study.settings.import.values = Some(methwave::input::Values::Signal);
    let run = study.run("run", |_| ());
    assert!(error(&run, "smooth", truth) < 0.1 * error(&run, "diff", truth));
    assert!(run.sites("smooth_low").iter().all(|&low| low >= 0.0));
    let flagged: Vec<_> = (0..LOCI).zip(run.sites("simbas")).filter(|own| own.1 <= 0.05).collect();
    assert!(flagged.len() > 50 && flagged.iter().all(|own| truth(own.0) > 0.0));
}
