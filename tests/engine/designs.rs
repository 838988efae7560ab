//! What designs mean, and which are refused.

use methwave::input::Sheet;
use methwave::internals::{Design, DesignData};
use methwave::run::DesignSettings;
use methwave::run::Settings;

use crate::study::{Layout, Noise, Study, distance};

const SHEET: &str = "sample,group,sex,age,patient,batch,copy,one,dose,gap\n\
    s0,normal,f,30,p1,x,60,a,0,1\ns1,tumour,f,30,p1,y,60,b,1,2\ns2,normal,m,41,p2,x,82,b,0,\n\
    s3,tumour,m,41,p2,y,82,b,1,4\ns4,normal,f,57,p3,x,114,b,0,5\ns5,tumour,f,57,p3,y,114,b,1,6\n\
    s6,normal,m,66,p4,x,132,b,0,7\ns7,tumour,m,66,p4,y,132,b,1,8\n";

/// Tumours are 0.2 higher in females and 0.3 higher in males, and methylation rises 0.002 a year.
fn study(formula: &str, test: &str) -> Study {
    let (mut noise, ages) = (Noise::new(1), [30.0, 41.0, 57.0, 66.0]);
    let mut value =
        |i: usize| 0.1 + 0.002 * ages[i / 2] + [0.0, 0.2, 0.0, 0.3][i % 4] + 1e-4 * noise.normal();
    Study::of_matrix(
        SHEET,
        &(0..20).map(|_| (0..8).map(&mut value).collect()).collect::<Vec<_>>(),
        formula,
        test,
    )
}

#[test]
fn diff_is_on_the_scale_of_proportions() {
    let diff = |formula, test, change: fn(&mut Settings), expected: f64, tolerance: f64| {
        let study = study(formula, test);
        let run = study.run("run", change);
        assert!(
            distance(&run.sites("diff"), &[expected; 20]) < tolerance,
            "{test} in {formula}: {}",
            run.sites("diff")[0]
        );
        run.summary.comparison
    };
    assert_eq!(diff("~ group + (1|patient)", "group", |_| (), 0.25, 0.003), "tumour minus normal");
    assert_eq!(
        diff(
            "~ group",
            "Group",
            |settings| settings.design.reference = vec!["group=tumour".into()],
            -0.25,
            0.003
        ),
        "normal minus tumour"
    );
    assert_eq!(diff("~ 0 + dose", "dose", |_| (), 0.25, 0.003), "1 minus 0");
    assert_eq!(
        diff("~ group * sex + age", "group", |_| (), 0.2, 0.003),
        "tumour minus normal, where sex is f"
    );
    diff("~ group * sex + age", "sex:group", |_| (), 0.1, 0.01);
    assert_eq!(
        diff("~ group * sex + age", "age", |_| (), 0.002 * 21.0, 0.004),
        "the change as age rises from 38.25 to 59.25"
    );
    diff(
        "~ group * sex + age",
        "age",
        |settings| settings.model.scale = Some(methwave::run::Scale::Identity),
        0.002 * 21.0,
        3e-4,
    );
}

#[test]
fn designs_that_cannot_work_are_refused_before_any_file_is_written() {
    let cases = [
        ("~ group + batch", "group", "batch cannot be told apart from group"),
        ("~ group + age + copy", "group", "copy cannot be told apart from age"),
        ("~ group + sex + patient", "group", "patient cannot be told apart from sex"),
        ("~ group + (1|batch)", "group", "random term on batch is confounded"),
        ("~ group + (1|sample)", "group", "8 effects for 8 samples"),
        ("~ group * patient", "group", "no residual degrees of freedom"),
        ("~ one", "one", "the group 'a' has one sample"),
        ("~ group + gap", "group", "s2"),
        ("~ group + weight", "group", "weight"),
        ("~ group", "sex", "whose terms are: group"),
        ("~ group + log(dose)", "group", "sample `s0` has `0`"),
    ];
    for (formula, test, cause) in cases {
        let study = study(formula, test);
        let message = study.try_run("run", |_| ()).unwrap_err().to_string();
        assert!(message.contains(cause) && !study.path("run").exists(), "{formula}: {message}");
    }
    let refusal = |change: fn(&mut Settings)| {
        study("~ group * sex + age + copy:group - copy", "group")
            .try_run("run", change)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(|settings| settings.model.as_published = true).contains("at least 3 residual degrees"));
    assert!(
        refusal(|settings| settings.design.contrast = vec!["tumour + normal".into()])
            .contains("add up to zero")
    );
    assert!(
        refusal(|settings| settings.design.contrast = vec!["tumor - normal".into()])
            .contains("group[tumour]")
    );
    assert!(
        refusal(|settings| settings.design.reference = vec!["group=healthy".into()])
            .contains("normal, tumour")
    );
}

#[test]
fn paired_differences_are_the_one_sample_t_test() {
    let (layout, mut noise) = (Layout::named("paired"), Noise::new(2));
    let values: Vec<_> = (0..30).map(|_| layout.noise(&mut noise)).collect();
    let study = layout.study(&values);
    let run = study.run("run", |settings| {
        (settings.design.paired_differences, settings.model.as_published) = (true, true)
    });
    let z = |row: &Vec<f64>| {
        let differences: Vec<f64> = row.chunks(2).map(|pair| pair[1] - pair[0]).collect();
        let centre = differences.iter().sum::<f64>() / 8.0;
        methwave::internals::z_from_t(
            centre / (differences.iter().map(|own| (own - centre).powi(2)).sum::<f64>() / 56.0).sqrt(),
            7.0,
        )
    };
    assert!(distance(&run.sites("z"), &values.iter().map(z).collect::<Vec<_>>()) < 1e-4);
}

#[test]
fn relabellings_respect_the_design() {
    let expected = [
        ("two groups", "permutations of samples"),
        ("paired", "permutations of samples within subject"),
        ("between subjects", "permutations of levels of subject"),
        ("nested", "permutations of levels of batch:subject within batch"),
        ("crossed", "permutations of samples within subject"),
        ("random slope", "sign flips of whole levels of subject"),
        ("unequal variances", "sign flips of samples"),
    ];
    for (name, description) in expected {
        let layout = Layout::named(name);
        let study = layout.study(&[vec![0.0; layout.samples()]]);
        let settings: &DesignSettings = &study.settings.design;
        let design = Design::new(
            settings,
            &DesignData::read(settings, &Sheet::read(&study.settings.samples).unwrap()).unwrap(),
        )
        .unwrap();
        let relabelling = design.relabel(&design.contrasts(settings).unwrap()[0], 0.05, 1).unwrap();
        let described = relabelling.describe(None);
        assert!(described.trim_end_matches(", and random rotations").ends_with(description), "{described}");
        for labelling in &relabelling.draw(0, 0).directions {
            let unit_of = |sample| relabelling.units.iter().position(|unit| unit.contains(&sample)).unwrap();
            let of_sample = |sample: usize| labelling[0][unit_of(sample)];
            let subject_sum = |subject| {
                (0..layout.samples())
                    .filter(|&sample| layout.subject[sample] == subject)
                    .map(of_sample)
                    .sum::<f64>()
            };
            let within = (0..6).all(|subject| subject_sum(subject).abs() < 1e-9);
            assert_eq!(within, matches!(name, "paired" | "crossed" | "random slope"), "{name}");
        }
    }
    let study = study("~ group + (1|patient)", "group");
    let summary = study.run("run", |_| ()).summary;
    let calibration = summary.calibration.unwrap();
    let limit = calibration.limit.unwrap();
    assert!(calibration.shuffles == 7 && limit.contains("only 7 other"));
    assert!(summary.warnings.iter().any(|warning| warning.kind == "small_design" && warning.text == limit));
}

#[test]
fn variances_that_do_not_converge_are_counted_and_warned_of() {
    // Ten parameters of the slopes' covariance, from three sites.
    let row = |i: usize| {
        format!("s{i},{},c{},{},{},{}\n", ["a", "b"][i % 2], i / 8, i * i % 7, i * 5 % 11, Layout::age(i))
    };
    let (sheet, mut noise) =
        (format!("sample,group,site,x,y,age\n{}", String::from_iter((0..24).map(row))), Noise::new(1));
    let values =
        Vec::from_iter((0..100).map(|_| noise.normals(24).iter().map(|own| 0.5 + 0.05 * own).collect()));
    let study = Study::of_matrix(&sheet, &values, "~ group + (1 + x + y + age|site)", "group");
    let summary = study.run("run", |_| ()).summary;
    let warning = summary.warnings.iter().find(|warning| warning.kind == "unconverged").unwrap();
    assert!(
        summary.unconverged > 1 && warning.text.contains(&format!("at {} of 100 loci", summary.unconverged))
    );
    let simple = study.run("simple", |settings| settings.design.design = "~ group + (1|site)".into()).summary;
    assert!(simple.unconverged == 0 && simple.warnings.iter().all(|warning| warning.kind != "unconverged"));
}
