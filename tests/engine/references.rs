//! Agreement with limma, lme4 and PyWavelets, and the real studies.

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueEnum;
use methwave::internals::Row;
use methwave::internals::Transform;
use methwave::progress::Silent;
use methwave::run::Wavelet;
use methwave::run::{self, Settings};

use crate::study::{Finished, Layout, Noise, Study, column, distance};

/// Runs a script, and reads each line that it prints as a row of numbers.
fn numbers(program: [&str; 2], folder: &Path, script: &str) -> Vec<Vec<f64>> {
    let output = Command::new(program[0]).args([program[1], script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| line.split_whitespace().map(|word| word.parse().unwrap()).collect())
        .collect()
}

/// Runs R with the study's `sheet` and matrix `y`; `put(x)` prints a row.
pub fn r(study: &Study, script: &str) -> Vec<Vec<f64>> {
    let start = "sheet <- read.csv('samples.csv'); y <- as.matrix(read.delim('matrix.tsv')[-(1:2)]); put <- function(x) cat(sprintf('%.9g', x), '\\n');";
    numbers(["Rscript", "-e"], study.folder.path(), &format!("{start} {script}"))
}

#[test]
#[ignore = "needs PyWavelets"]
fn the_transform_matches_pywavelets_away_from_the_ends() {
    const LENGTH: usize = 1024;
    let wavelets = &Wavelet::value_variants()[2..];
    let names: Vec<_> =
        wavelets.iter().map(|wavelet| wavelet.to_possible_value().unwrap().get_name().to_owned()).collect();
    let script = format!(
        "import numpy, pywt\nx = numpy.sin(numpy.arange({LENGTH}) ** 2.0)\n\
         for name in {names:?}:\n for level in pywt.wavedec(x, name, 'periodization', 4)[::-1]: print(*level)"
    );
    for (wavelet, levels) in
        wavelets.iter().zip(numbers(["python3", "-c"], Path::new("."), &script).chunks(5))
    {
        let transform = Transform::new(*wavelet, 4);
        let mut rows: Vec<_> =
            (0..LENGTH).map(|index| Row::from_fn(|_| ((index * index) as f64).sin() as f32)).collect();
        transform.forward(LENGTH, 0, &mut rows);
        for (index, row) in rows.iter().enumerate().take(LENGTH - transform.reach()).skip(transform.reach()) {
            let expected = transform
                .level_of(index, LENGTH)
                .map_or(levels[4][index >> 4], |level| levels[level][index >> (level + 1)]);
            assert!((f64::from(row.values()[0]) - expected).abs() < 1e-5, "{wavelet:?} at {index}");
        }
    }
}

#[test]
#[ignore = "needs R with limma"]
fn locus_fits_match_limma() {
    let (layout, mut noise) = (Layout::named("covariate"), Noise::new(1));
    let mut locus = || {
        let sd = (0.5 * noise.normal()).exp();
        layout.noise(&mut noise).iter().map(|value| sd * value).collect::<Vec<_>>()
    };
    let mut values: Vec<_> = (0..2000).map(|_| locus()).collect();
    let script = "f <- limma::eBayes(limma::lmFit(y, model.matrix(~ group + age, sheet))); put(f$coefficients[, 2]); \
                  put(log(f$p.value[, 2])); t <- f$coefficients[, 2] / f$stdev.unscaled[, 2] / f$sigma; \
                  put(log(2 * pt(-abs(t), f$df.residual)))";
    for missing in [false, true] {
        values
            .iter_mut()
            .enumerate()
            .filter(|_| missing)
            .for_each(|(locus, row)| (row[locus % 14], row[locus * 5 % 14]) = (f64::NAN, f64::NAN));
        let study = layout.study(&values);
        let (default, published) = (
            study.run("default", |_| ()),
            study.run("published", |settings| settings.model.as_published = true),
        );
        let (expected, log_p) =
            (r(&study, script), |run: &Finished| run.sites("p").iter().map(|p| p.ln()).collect::<Vec<_>>());
        assert!(
            distance(&default.sites("effect"), &expected[0]) < 1e-5
                && distance(&published.sites("effect"), &expected[0]) < 1e-4
        );
        // With missing values the prior has a trend in coverage, which limma's lacks.
        assert!(missing || distance(&log_p(&default), &expected[1]) < 2e-3);
        assert!(distance(&log_p(&published), &expected[2]) < 1e-3);
    }
}

#[test]
#[ignore = "needs R with lme4"]
fn estimates_and_variance_components_match_lme4() {
    for layout in Layout::all().into_iter().filter(|layout| layout.formula.contains('|')) {
        let mut noise = Noise::new(7);
        let mut values: Vec<_> = (0..40).map(|_| layout.noise(&mut noise)).collect();
        values
            .iter_mut()
            .enumerate()
            .skip(20)
            .for_each(|(locus, row)| row[locus % layout.samples()] = f64::NAN);
        let study = layout.study(&values);
        let run = study.run("run", |settings| settings.model.variances = true);
        let components: &[(&str, &str)] = match layout.name {
            "nested" => &[("batch", "v$batch[1]"), ("batch:subject", "v$`subject:batch`[1]")],
            "crossed" => &[("subject", "v$subject[1]"), ("batch", "v$batch[1]")],
            "random slope" => &[("subject", "v$subject[1, 1]"), ("subject_groupb", "v$subject[2, 2]")],
            _ => &[("subject", "v$subject[1]")],
        };
        let script = format!(
            "for (i in 1:nrow(y)) {{ f <- suppressMessages(lme4::lmer(y[i, ] {}, sheet, control = lme4::lmerControl('bobyqa'))); \
             v <- lme4::VarCorr(f); put(c(lme4::fixef(f)[2], sigma(f)^2, {})) }}",
            layout.formula,
            components.iter().map(|(_, expression)| *expression).collect::<Vec<_>>().join(", ")
        );
        let expected = r(&study, &script);
        let variances = ["residual"].into_iter().chain(components.iter().map(|(name, _)| *name));
        let found = [run.sites("effect")].into_iter().chain(
            variances.map(|name| column(&run.folder.join("variances.parquet"), &format!("var_{name}"))),
        );
        for (place, found) in found.enumerate() {
            let gap = distance(&found, &expected.iter().map(|row| row[place]).collect::<Vec<_>>());
            println!("{}, quantity {place}: {gap:.5}", layout.name);
            assert!(gap < 0.01, "{}, quantity {place}: {gap}", layout.name);
        }
    }
}

#[test]
#[ignore = "needs R"]
fn a_variance_for_each_group_gives_welchs_test() {
    let (layout, mut noise) = (Layout::named("unequal variances"), Noise::new(8));
    let study = layout.study(&(0..50).map(|_| layout.noise(&mut noise)).collect::<Vec<_>>());
    let expected = r(&study, "put(apply(y, 1, function(row) t.test(row ~ sheet$group)$p.value))");
    assert!(
        distance(&study.run("run", |settings| settings.model.as_published = true).sites("p"), &expected[0])
            < 1e-3
    );
}

#[test]
#[ignore = "needs R with limma"]
fn interactions_contrasts_and_overall_tests_match_limma() {
    let mut noise = Noise::new(9);
    let row = |i: usize| {
        format!(
            "s{i},{},{},{}\n",
            ["liver", "lung", "skin"][i % 3],
            ["f", "m"][usize::from(i % 7 > 2)],
            Layout::age(i)
        )
    };
    let values: Vec<_> = (0..500)
        .map(|locus| noise.normals(20).iter().map(|value| value * f64::from(1 + locus % 4)).collect())
        .collect();
    let mut study = Study::of_matrix(
        &format!("sample,tissue,sex,age\n{}", (0..20).map(row).collect::<String>()),
        &values,
        "~ tissue + sex * age",
        "tissue",
    );
    study.settings.import.values = Some(methwave::input::Values::Signal);
    study.settings.design.test.push("age:sex".into());
    study.settings.design.contrast =
        vec!["mixed = liver - (lung + tissue[skin])/2".into(), "males = age:m".into()];
    study.try_run("run", |_| ()).unwrap();
    let script = "f <- limma::lmFit(y, model.matrix(~ tissue + sex * age, sheet)); put(limma::eBayes(f[, 2:3])$F.p.value); \
                  for (c in list(c(0, 0, 0, 0, 0, 1), c(0, -.5, -.5, 0, 0, 0), c(0, 0, 0, 0, 1, 1))) { \
                  g <- limma::eBayes(limma::contrasts.fit(f, c)); put(g$p.value); put(g$coefficients) }; \
                  b <- cbind(0, f$coefficients[, 2:3]); put(apply(b, 1, max) - apply(b, 1, min))";
    let wanted = [
        ("tissue", "p"),
        ("sex_age", "p"),
        ("sex_age", "effect"),
        ("mixed", "p"),
        ("mixed", "effect"),
        ("males", "p"),
        ("males", "effect"),
        ("tissue", "diff"),
    ];
    for ((test, name), expected) in wanted.into_iter().zip(r(&study, script)) {
        assert!(
            distance(&column(&study.path("run").join(test).join("sites.parquet"), name), &expected) < 1e-3,
            "{name} of {test}"
        );
    }
}

fn real(name: &str, formula: &str, test: &str, keep: fn(&str) -> bool) -> (tempfile::TempDir, Finished) {
    let (data, folder) = (
        PathBuf::from(std::env::var_os("METHWAVE_SHARED").unwrap()).join("data").join(name),
        tempfile::tempdir().unwrap(),
    );
    let mut settings = Settings { samples: data.join("samples.csv"), ..Settings::default() };
    if data.join("betas.tsv.gz").exists() {
        let sheet = std::fs::read_to_string(&settings.samples).unwrap();
        (settings.samples, settings.import.matrix) =
            (folder.path().join("samples.csv"), Some(data.join("betas.tsv.gz")));
        std::fs::write(
            &settings.samples,
            sheet
                .lines()
                .enumerate()
                .filter(|&(line, text)| line == 0 || keep(text))
                .map(|(_, text)| text)
                .collect::<Vec<_>>()
                .join("\n"),
        )
        .unwrap();
    }
    (settings.design.design, settings.design.test) = (formula.into(), vec![test.into()]);
    let out = folder.path().join("run");
    (folder, Finished { summary: run::run(&settings, &out, false, &Silent).unwrap().remove(0), folder: out })
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn real_signal_is_found() {
    let paired = "~ group + (1|patient)";
    let studies = [
        (
            real("tcga-colon-450k-chr21", paired, "group", |row| {
                row.contains("\"A\"") && row.ends_with("TRUE")
            }),
            280,
        ),
        (real("prostate-paired-epic-chr7", paired, "group", |_| true), 1673),
        (real("apl-rrbs", "~ group", "group", |_| true), 84),
    ];
    for ((_folder, run), by_bh) in studies {
        println!("{:?}", run.summary.calls);
        assert!(run.summary.calls.region_loci >= by_bh && run.summary.calls.lis >= by_bh);
    }
    let (_folder, run) =
        real("alzheimer-pfc-450k-chr22", "~ braak_stage + sex + age", "braak_stage", |_| true);
    assert!(run.summary.loci == 8040 && run.summary.calls.candidates > 0);
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn the_broad_loss_of_fibroblasts_comes_out_as_a_few_blocks() {
    let (_folder, run) = real("lister-wgbs-chr21", "~ cell_type", "cell_type", |_| true);
    let calls = run.summary.calls;
    let shift = run.summary.calibration.and_then(|own| own.scan?.shift).unwrap();
    println!("{calls:?} {shift:?}");
    assert!((1..100).contains(&calls.blocks) && shift.diff < -0.1);
}
