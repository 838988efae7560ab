//! Data that other callers trip on, from the files to the tables.

use std::fs;

use methwave::input::Context;
use methwave::run::Settings;

use crate::study::{Layout, Noise, Study, distance};

/// Eight samples of rising age, with a file each of what `rows` gives for the sample.
fn of_files(test: &str, mut rows: impl FnMut(usize) -> String) -> Study {
    let folder = tempfile::tempdir().unwrap();
    let mut sheet = "sample,path,group,age\n".to_owned();
    for sample in 0..8 {
        sheet += &format!("s{sample},s{sample}.txt,{},{}\n", ["a", "b"][sample % 2], 20 + 5 * sample);
        fs::write(folder.path().join(format!("s{sample}.txt")), rows(sample)).unwrap();
    }
    let mut settings = Settings { samples: folder.path().join("samples.csv"), ..Settings::default() };
    fs::write(&settings.samples, sheet).unwrap();
    (settings.design.design, settings.design.test) = (format!("~ {test}"), vec![test.into()]);
    Study { folder, settings }
}

#[test]
fn a_continuous_trait_is_fitted_on_the_covered_samples() {
    let study = of_files("age", |sample| {
        let row = |locus: usize| {
            let (at, methylated) = (100 * (locus + 1), 20 + 5 * sample);
            let counts = if locus % 8 == sample { [0, 0] } else { [methylated, 100 - methylated] };
            format!("chr1\t{at}\t{at}\t{}\t{}\t{}\n", counts[0], counts[0], counts[1])
        };
        (0..200).map(row).collect()
    });
    let run = study.run("run", |_| ());
    assert_eq!(run.sites("n_samples"), [7.0; 200]);
    assert!(distance(&run.sites("effect"), &[0.01; 200]) < 1e-5);
}

#[test]
fn chh_is_analysed_apart_from_the_other_contexts() {
    let mut noise = Noise::new(1);
    let study = of_files("group", |sample| {
        let row = |locus: usize| {
            let context = ["CHH\tCAT", "CHH\tCTT", "CHG\tCAG", "CG\tCGA"][locus % 4];
            let differs = sample % 2 == 1 && locus % 4 < 2 && (2000..2100).contains(&locus);
            let methylated = (if differs { 20.0 } else { 5.0 } + 2.0 * noise.normal()).max(0.0) as u32;
            format!("Chr1\t{}\t+\t{methylated}\t{}\t{context}\n", 3 * locus + 1, 40 - methylated)
        };
        (0..4000).map(row).collect()
    });
    let run = study.run("chh", |settings| settings.import.context = Some(Context::Chh));
    let best = ["start", "end", "q", "diff"].map(|name| run.regions(name)[0]);
    assert_eq!(run.summary.loci, 2000);
    assert!(distance(&best[..2], &[6000.0, 6292.0]) < 30.0 && best[2] <= 0.05 && best[3] > 0.3, "{best:?}");
    assert_eq!(study.run("cg", |_| ()).summary.calls.regions, 0);
}

#[test]
fn betas_of_exactly_zero_and_one_give_finite_effects() {
    let mut noise = Noise::new(2);
    let sheet = (0..8).fold("sample,group\n".to_owned(), |sheet, i| sheet + &format!("s{i},g{}\n", i % 2));
    let mut values: Vec<Vec<f64>> =
        (0..500).map(|_| noise.normals(8).iter().map(|noise| 0.5 + 0.03 * noise).collect()).collect();
    values[100..110].fill([0.0, 1.0].repeat(4));
    let study = Study::of_matrix(&sheet, &values, "~ group", "group");
    for published in [false, true] {
        let run = study.run(&published.to_string(), |settings| settings.model.as_published = published);
        for name in ["effect", "effect_sd", "band_low", "band_high", "z"] {
            assert!(run.sites(name).iter().all(|value| value.is_finite()), "{name}");
        }
        assert!(distance(&run.sites("diff")[100..110], &[1.0; 10]) < 0.01);
        assert!((0.9..=1.0).contains(&run.regions("diff")[0]));
    }
}

#[test]
fn a_signal_far_from_zero_gives_the_same_tests() {
    let (layout, mut noise) = (Layout::named("unequal variances"), Noise::new(3));
    let values: Vec<_> = (0..300).map(|_| layout.noise(&mut noise)).collect();
    let shifted: Vec<_> = values.iter().map(|row| row.iter().map(|value| value + 1e4).collect()).collect();
    let studies = [values, shifted].map(|values| layout.study(&values));
    let [near, far] = studies.each_ref().map(|study| study.run("run", |_| ()).sites("z"));
    assert!(distance(&near, &far) < 0.02);
}
