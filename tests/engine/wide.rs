//! Designs with many covariates or crossed levels, which the dense kernels fit.

use crate::references::r;
use crate::study::{Noise, Study, distance};

const SAMPLES: usize = 120;
const COVARIATES: usize = 10;
const FIXED: &str = "~ group + x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9";

/// Families of three on chips of four, with effects of the covariates of this `size`. The second half of the
/// loci have gaps, and every tenth run of ten differs.
fn study(formula: &str, loci: usize, size: f64) -> Study {
    let mut noise = Noise::new(3);
    let covariates = Vec::from_iter((0..SAMPLES).map(|_| noise.normals(COVARIATES)));
    let (family, chip) = (|i: usize| i / 3, |i: usize| i * 37 % SAMPLES / 4);
    let row = |i: usize| {
        let own = covariates[i].iter().fold(String::new(), |text, value| text + &format!(",{value}"));
        format!("s{i},{},f{},c{}{own}\n", ["a", "b"][i % 2], family(i), chip(i))
    };
    let header = format!("sample,group,family,chip,{}\n", FIXED["~ group + ".len()..].replace(" + ", ","));
    let locus = |locus: usize| {
        let [families, chips, own, slopes] = [(); 4].map(|()| noise.normals(SAMPLES));
        let value = |i: usize| {
            let fixed: f64 = covariates[i].iter().zip(&slopes).map(|(x, slope)| size * x * slope).sum();
            let difference = f64::from(locus % 100 < 10 && i % 2 == 1);
            let is_missing = 2 * locus >= loci && (i + locus).is_multiple_of(11);
            if is_missing {
                f64::NAN
            } else {
                difference + fixed + families[family(i)] + chips[chip(i)] + own[i]
            }
        };
        (0..SAMPLES).map(value).collect()
    };
    let sheet = header + &String::from_iter((0..SAMPLES).map(row));
    let mut study = Study::of_matrix(&sheet, &Vec::from_iter((0..loci).map(locus)), formula, "group");
    study.settings.import.values = Some(methwave::input::Values::Signal);
    study
}

#[test]
fn the_effects_of_many_covariates_change_no_result() {
    for random in ["", "+ (1|family) + (1|chip)"] {
        let [plain, adjusted] = [0.0, 3.0].map(|size| {
            let study = study(&format!("{FIXED} {random}"), 400, size);
            let run = study.run("run", |settings| settings.model.draws = 100);
            assert!(run.summary.calls.regions >= 3);
            (run.sites("z"), run.regions("score")[..3].to_vec())
        });
        assert!(distance(&plain.0, &adjusted.0) < 0.01 && distance(&plain.1, &adjusted.1) < 0.1, "{random}");
    }
}

#[test]
#[ignore = "needs R with lme4"]
fn wide_designs_match_lm_and_lme4() {
    let crossed = "+ (1|family) + (1|chip)";
    for formula in [FIXED.into(), format!("~ group {crossed}"), format!("{FIXED} {crossed}")] {
        let study = study(&formula, 48, 1.0);
        let fit = if formula.contains('|') { "lme4::lmer" } else { "lm" };
        let script = format!(
            "put(sapply(1:nrow(y), function(i) coef(summary(suppressMessages({fit}(y[i, ] {formula}, sheet))))[2, 1]))"
        );
        let gap = distance(&study.run("run", |_| ()).sites("effect"), &r(&study, &script)[0]);
        assert!(gap < 1e-3, "{formula}: {gap}");
    }
}
