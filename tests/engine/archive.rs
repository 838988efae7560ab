//! The archive's size and accuracy, and the questions that it answers.

use std::fs;
use std::path::Path;

use methwave::input::bed::Interval;
use methwave::progress::Silent;
use methwave::run::Encoding;
use methwave::run::{Results, Run, Thresholds};
use methwave::simulate::{self, Data};

use crate::study::{Layout, Noise, Study, distance, mean};

fn size(folder: &Path) -> f64 {
    fs::read_dir(folder.join("posterior"))
        .unwrap()
        .map(|entry| entry.unwrap().metadata().unwrap().len() as f64)
        .sum()
}

fn tables(folder: &Path) -> [Vec<u8>; 2] {
    ["sites.parquet", "regions.tsv"].map(|name| fs::read(folder.join(name)).unwrap())
}

fn betas() -> Study {
    Study::simulated(&simulate::Settings { loci: 9000, data: Data::Betas, share: 0.05, ..Default::default() })
}

#[test]
fn bytes_are_small_and_close_even_in_heavy_tails() {
    let mut noise = Noise::new(1);
    let values: Vec<_> = (0..3000)
        .map(|locus| noise.normals(5).iter().map(|value| value * 3_f64.powi(locus % 7)).collect())
        .collect();
    let mut study =
        Study::of_matrix("sample,group\ns0,a\ns1,a\ns2,b\ns3,b\ns4,b\n", &values, "~ group", "group");
    study.settings.import.values = Some(methwave::input::Values::Signal);
    study.settings.model.wavelet = methwave::run::Wavelet::Db4;
    let (bytes, exact) = (
        study.run("bytes", |_| ()),
        study.run("exact", |settings| settings.model.archive = Encoding::Lossless),
    );
    let mut outliers = 0;
    for (((coded, exact), sd), effect) in
        bytes.draws().iter().zip(exact.draws()).zip(bytes.sites("effect_sd")).zip(bytes.sites("effect"))
    {
        assert!(coded.iter().zip(&exact).all(|(coded, exact)| f64::from((coded - exact).abs()) <= sd / 16.0));
        outliers += exact.iter().filter(|&&draw| (f64::from(draw) - effect).abs() > 16.0 * sd).count();
    }
    assert!(outliers > 20 && size(&bytes.folder) <= 0.8 * 3000.0 * 1000.0);
    assert_eq!(bytes.sites("simbas"), exact.sites("simbas"));
}

#[test]
fn a_compact_archive_is_ten_times_smaller_and_gives_the_same() {
    let study = betas();
    for published in [false, true] {
        let [bytes, compact] = [Encoding::Bytes, Encoding::Compact].map(|archive| {
            study.run(&format!("{archive:?}{published}"), |settings| {
                (settings.model.archive, settings.model.as_published) = (archive, published)
            })
        });
        assert!(
            size(&bytes.folder) >= 10.0 * size(&compact.folder)
                && size(&bytes.folder) <= 0.8 * 9000.0 * 1000.0
        );
        assert!(tables(&bytes.folder) == tables(&compact.folder) && bytes.draws() == compact.draws());
    }
}

#[test]
fn only_a_large_archive_is_compact_by_default() {
    let chosen = [2_500_000, 28_000_000].map(|loci| Encoding::default().chosen(loci, 1000));
    assert_eq!(chosen, [Encoding::Bytes, Encoding::Compact]);
    assert_eq!(Encoding::Bytes.chosen(28_000_000, 1000), Encoding::Bytes);
}

#[test]
fn the_tables_follow_from_the_draws() {
    let study = betas();
    let run = study.run("run", |settings| {
        (settings.model.as_published, settings.model.archive) = (true, Encoding::Lossless)
    });
    let (draws, [effect, sd, diff, low]) =
        (run.draws(), ["effect", "effect_sd", "diff", "band_low"].map(|name| run.sites(name)));
    let maxima: Vec<f64> = (0..1000)
        .map(|draw| {
            (0..9000)
                .map(|locus| (f64::from(draws[locus][draw]) - effect[locus]).abs() / sd[locus])
                .fold(0.0, f64::max)
        })
        .collect();
    let simbas: Vec<f64> = (0..9000)
        .map(|locus| {
            (maxima.iter().filter(|&&most| most >= effect[locus].abs() / sd[locus]).count() + 1) as f64
                / 1001.0
        })
        .collect();
    assert!(distance(&simbas, &run.sites("simbas")) < 0.0011);
    assert_eq!(run.summary.global_p, run.sites("simbas").into_iter().fold(1.0, f64::min));
    assert!(
        run.sites("simbas")
            .iter()
            .zip(&low)
            .zip(run.sites("band_high"))
            .all(|((&simbas, &low), high)| (simbas <= 0.05) == (low > 0.0 || high < 0.0))
    );

    let matrix = fs::read_to_string(study.path("betas.tsv")).unwrap();
    let logit = |word: &str| {
        word.parse::<f64>()
            .map(|beta| beta.clamp(0.001, 0.999))
            .map(|beta| (beta / (1.0 - beta)).ln())
            .unwrap()
    };
    let midpoints: Vec<f64> =
        matrix.lines().skip(1).map(|line| mean(line.split('\t').skip(2).map(logit))).collect();
    let difference = |locus: usize, effect: f64| {
        [0.5, -0.5]
            .map(|side| 1.0 / (1.0 + (-midpoints[locus] - side * effect).exp()))
            .into_iter()
            .reduce(|high, low| high - low)
            .unwrap()
    };
    assert!(
        distance(&diff, &(0..9000).map(|locus| difference(locus, effect[locus])).collect::<Vec<_>>()) < 1e-4
    );
    let beyond: Vec<f64> = (0..9000)
        .map(|locus| {
            mean(draws[locus].iter().map(|&draw| f64::from(difference(locus, draw.into()).abs() > 0.05)))
        })
        .collect();
    assert!(distance(&beyond, &run.sites("prob_delta")) < 0.0021);
    let flagged: Vec<f64> = run
        .sites("prob_delta")
        .into_iter()
        .zip(run.sites("bfdr_q"))
        .filter(|&(_, q)| q <= 0.05)
        .map(|(beyond, _)| 1.0 - beyond)
        .collect();
    assert!((0.045..=0.05).contains(&mean(flagged)));
    assert!(
        run.regions("n_loci").iter().all(|&loci| loci >= 3.0)
            && run.regions("n_loci") == run.regions("n_bfdr")
    );

    // This region spans three row groups and two tiles.
    let positions = run.sites("pos");
    let interval = Interval {
        chrom: "1".into(),
        start: positions[4090] as u32 - 1,
        end: positions[8200] as u32,
        name: None,
    };
    let answer =
        Results::open(&run.folder).unwrap().query(&[interval], 0.1, 0.001, &Silent).unwrap().remove(0);
    let mut means: Vec<f64> = (0..1000)
        .map(|draw| mean((4090..=8200).map(|locus| difference(locus, draws[locus][draw].into()))))
        .collect();
    means.sort_by(f64::total_cmp);
    let posterior = answer.posterior.unwrap();
    assert_eq!(answer.loci, 4111);
    assert!(
        distance(
            &[posterior.mean, posterior.low, posterior.high].map(f64::from),
            &[mean(means.clone()), means[49], means[950]]
        ) < 1e-5
    );
}

#[test]
fn call_gives_what_a_run_with_its_thresholds_would_without_the_inputs() {
    let study = betas();
    let thresholds = Thresholds { fdr: Some(0.01), delta: Some(0.1), min_loci: Some(4), regions: None };
    let (first, direct) = (
        study.run("first", |_| ()),
        study.run("direct", |settings| settings.thresholds = thresholds.clone()),
    );
    let before = tables(&first.folder);
    ["betas.tsv", "samples.csv"].into_iter().for_each(|name| fs::remove_file(study.path(name)).unwrap());
    let run = Run::open(&first.folder, false).unwrap();
    assert!(run.call(&thresholds, &Silent).unwrap()[0].calibration.as_ref().unwrap().relabellings >= 300);
    assert!(tables(&first.folder) == tables(&direct.folder) && tables(&first.folder) != before);
    run.call(&Thresholds::default(), &Silent).unwrap();
    assert!(tables(&first.folder) == before);
}

#[test]
fn contigs_of_any_length_work_down_to_one_locus() {
    let (layout, mut noise) = (Layout::named("paired"), Noise::new(1));
    for loci in [1, 2, 3, 7, 17] {
        let study = layout.study(&(0..loci).map(|_| layout.noise(&mut noise)).collect::<Vec<_>>());
        for published in [false, true] {
            let run = study.run(&published.to_string(), |settings| settings.model.as_published = published);
            for name in [
                "effect",
                "effect_sd",
                "smooth",
                "smooth_low",
                "band_low",
                "z",
                "simbas",
                "prob_delta",
                "bfdr_q",
                "lis",
                "lis_q",
            ] {
                assert_eq!(
                    run.sites(name).iter().filter(|value| value.is_finite()).count(),
                    loci,
                    "{name} of {loci}"
                );
            }
        }
    }
}
