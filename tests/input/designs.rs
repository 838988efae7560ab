//! From a sheet and a formula to a model matrix and its tests.

use std::process::Command;

use methwave::Result;
use methwave::input::Sheet;
use methwave::internals::{Design, DesignData};
use methwave::run::DesignSettings;

use crate::fixture::{Study, assert_refused};

const SAMPLES: usize = 48;

/// Crossed factors `a`, `b` and `c`, numbers `x` and `y`, and three visits of each patient.
fn crossed() -> Study {
    let row = |at: usize| {
        let (x, y) = (20.0 + (at * at % 53) as f64 + 0.25 * (at % 3) as f64, 1.0 + (at * 7 % 11) as f64);
        format!("s{at},a{},b{},c{},{x},{y},p{},{}\n", at % 2, at / 2 % 3, at / 6 % 2, at / 6, at % 3)
    };
    let study = Study::empty();
    study.write(
        "samples.csv",
        format!("sample,a,b,c,x,y,patient,visit\n{}", String::from_iter((0..SAMPLES).map(row))),
    );
    study
}

/// Twelve samples in two groups, with these values in turn in the column `v`.
fn with_column(values: &str) -> Study {
    let rows = values
        .split(';')
        .cycle()
        .take(12)
        .enumerate()
        .map(|(at, value)| format!("s{at},g{},{value}\n", at / 6));
    let study = Study::empty();
    study.write("samples.csv", format!("sample,group,v\n{}", String::from_iter(rows)));
    study
}

fn settings(formula: &str, test: &str) -> DesignSettings {
    DesignSettings { design: formula.into(), test: vec![test.into()], ..Default::default() }
}

fn design(study: &Study, formula: &str) -> Result<Design> {
    let settings = settings(formula, "");
    Design::new(&settings, &DesignData::read(&settings, &Sheet::read(&study.path("samples.csv"))?)?)
}

/// The dimension of the span of some columns.
fn rank<'a>(columns: impl IntoIterator<Item = &'a Vec<f64>>) -> usize {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut axes: Vec<Vec<f64>> = Vec::new();
    for column in columns {
        let mut rest = column.clone();
        for axis in axes.iter().chain(&axes) {
            let along = dot(axis, &rest) / dot(axis, axis);
            rest.iter_mut().zip(axis).for_each(|(rest, axis)| *rest -= along * axis);
        }
        axes.extend((dot(&rest, &rest) > 1e-14 * dot(column, column)).then_some(rest));
    }
    axes.len()
}

fn have_one_span(ours: &[Vec<f64>], theirs: &[Vec<f64>]) -> bool {
    [rank(theirs), rank(ours.iter().chain(theirs))] == [ours.len(); 2]
}

#[test]
fn formulas_that_say_the_same_span_the_same() {
    let study = crossed();
    for (formula, other, columns) in [
        ("(a + b + c)^2", "a*b*c - a:b:c", 10),
        ("a + b %in% a", "a/b", 6),
        ("x + (-1)", "0 + x", 1),
        ("poly(x, 3)", "x + I(x^2) + I(x * x * x)", 4),
        ("0 + poly(x, degree = 2, raw = TRUE)", "0 + x + I(x^2)", 2),
        ("ns(x, df = 1) + log2(y)", "scale(x) + log(y)", 3),
        ("I(2 * x - y / 1e-1)", "I((x - 5*y) * -1)", 2),
    ] {
        let [ours, theirs] = [formula, other].map(|formula| design(&study, formula).unwrap().fixed);
        assert!(ours.len() == columns && have_one_span(&ours, &theirs), "{formula}");
    }
}

#[test]
#[ignore = "needs R"]
fn model_matrices_span_what_rs_do() {
    let formulas = "x - 0; (0 + x); x + (-1); -1 + a + b; 0 + x + a; 0 + x + x:a; 0 + a:b; a:b; a:x + a:b; a*b*c; \
        (a + b + x)^2; (a + b + c)^3 - a:b:c; a + b %in% a; x %in% (a + b); a/b/c; (a + b)/x; a*b - a; a*(1 + b); \
        (1 + a):x; x^2 + a; a + I(x^2) + I(x/y); I(x > 40) * a; log(x + 1) + sqrt(y); poly(x, 4); 0 + poly(x, 2); \
        a:poly(x, 2); a:poly(x, 2, raw = TRUE); ns(x, 2); splines::ns(x, df = 5) + a; 0 + ns(x, 3); a * ns(y, 3); \
        ns(x, 10); poly(log(x), 2); factor(visit) + a; 0 + scale(x); a + b:c + a:b:x; x - (a - 1); a:b*c; a*b %in% c";
    let (study, formulas) = (crossed(), Vec::from_iter(formulas.split(';')));
    let script = "library(splines); d <- read.csv('samples.csv'); for (f in readLines('formulas')) \
        cat(sprintf('%.17g', model.matrix(as.formula(paste('~', f)), d)), '\\n')";
    study.write("formulas", formulas.join("\n") + "\n");
    let output = Command::new("Rscript").args(["-e", script]).current_dir(study.path("")).output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap();
    assert_eq!(lines.lines().count(), formulas.len(), "{}", String::from_utf8_lossy(&output.stderr));
    for (formula, line) in formulas.into_iter().zip(lines.lines()) {
        let numbers: Vec<f64> = line.split_whitespace().map(|number| number.parse().unwrap()).collect();
        let theirs: Vec<_> = numbers.chunks(SAMPLES).map(<[f64]>::to_vec).collect();
        assert!(have_one_span(&design(&study, formula).unwrap().fixed, &theirs), "{formula}");
    }
}

#[test]
fn a_number_that_groups_a_random_term_stays_a_slope() {
    let design = design(&crossed(), "visit + (1|patient/visit)").unwrap();
    assert_eq!(design.describe(), "visit (continuous), patient (8 levels)");
    let levels: Vec<_> = design.random.iter().map(|term| term.grouping.levels.len()).collect();
    assert_eq!((design.fixed.len(), levels), (2, vec![8, 24]));
}

#[test]
fn a_curve_is_tested_as_a_whole() {
    let study = crossed();
    for (formula, test, degrees) in
        [("a + ns(x, 4)", "x", 4), ("poly(x, 2)", "poly(x,2)", 2), ("x + I(x^2)", "I(x^2)", 1)]
    {
        let contrast = &design(&study, formula).unwrap().contrasts(&settings(formula, test)).unwrap()[0];
        assert_eq!((contrast.directions.len(), contrast.is_slope), (degrees, true), "{formula}");
        assert_eq!(contrast.description.contains("with x held fixed"), degrees == 1);
    }
    assert_refused(design(&study, "poly(visit, 3)"), &["too few distinct values"]);
    assert_refused(design(&study, "log(visit)"), &["line 2", "`s0`", "not a finite number"]);
}

#[test]
fn a_test_at_one_level_has_the_samples_of_that_level() {
    let study = crossed();
    let groups = |formula: &str, test: &str| {
        let contrast =
            design(&study, formula).unwrap().contrasts(&settings(formula, test)).unwrap().remove(0);
        (contrast.description, Vec::from_iter(contrast.groups.into_iter().map(|group| group.samples)))
    };
    let at_c0 = |level: usize| Vec::from_iter((level..SAMPLES).step_by(2).filter(|at| at / 6 % 2 == 0));
    assert_eq!(groups("a * c", "a"), ("a1 minus a0, where c is c0".into(), vec![at_c0(0), at_c0(1)]));
    // The difference of differences is the same at every level of `b`.
    let (description, cells) = groups("a + a:b + a*c", "a:c");
    assert!(!description.contains("where") && cells.iter().all(|samples| samples.len() == 12));
}

#[test]
fn barcodes_are_not_slopes_and_quantities_not_factors() {
    for (values, words) in [
        ("204110050011;204110050027;204110050019", &["barcode", "factor(v)", "(1|v)"][..]),
        ("20240105;20240112;20240301", &["barcode"]),
        ("41y;45y;52y;60y;61y;62y;70y", &["`41y`", "unit", "factor(v)"]),
        ("1.5;1.50;2;3;4;5;6;7", &["`1.50`", "`1.5`"]),
    ] {
        assert_refused(design(&with_column(values), "group + v"), words);
        assert!(design(&with_column(values), "factor(v)").is_ok());
    }
    assert_refused(design(&with_column("2.04E+11;2.05E+11"), "factor(v)"), &["spreadsheet"]);
    for (values, formula, described, warnings) in [
        ("1.1;1.10;1.2", "v", "v (3 levels)", 0),
        ("0h;6h;24h", "v", "v (3 levels)", 1),
        ("40;40.0;52;61", "v", "v (continuous)", 0),
        ("204110050011;204110050027;204110050019", "I(v)", "I(v) (continuous)", 0),
    ] {
        let design = design(&with_column(values), formula).unwrap();
        assert_eq!((&*design.describe(), design.doubts().len()), (described, warnings));
    }
    let labelled = design(&with_column("01;02"), "v").unwrap().contrasts(&settings("v", "v")).unwrap();
    assert_eq!(labelled[0].description, "02 minus 01");
}

#[test]
fn a_covariate_that_all_but_equals_the_group_is_named() {
    let design = design(&with_column("0;0.001;0;0.0004;0;0;1;1.001;1;1;1.0003;1"), "group + v").unwrap();
    let contrast = &design.contrasts(&settings("", "group")).unwrap()[0];
    assert_refused(design.check(contrast), &["confounded", "group", "from v"]);
    let huge = DesignSettings { contrast: vec!["1e300*(g1 - g0)".into()], ..Default::default() };
    assert_refused(design.contrasts(&huge), &["a weight must be"]);
}
