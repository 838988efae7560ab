//! Agreement with NHMMfdr 1.0.6, whose outputs lie under `$METHWAVE_SHARED/reference/nhmm`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use methwave::hmm::{self, Chain, Decoder, Density, Model, Settings};

use crate::workspace::Workspace;

fn path(case: &str, file: &str) -> PathBuf {
    let shared = std::env::var_os("METHWAVE_SHARED").expect("METHWAVE_SHARED names the shared data");
    PathBuf::from(shared).join("reference/nhmm").join(case).join(file)
}

fn rows(case: &str, file: &str) -> Vec<Vec<String>> {
    let text = std::io::read_to_string(niffler::from_path(path(case, file)).unwrap().0).unwrap();
    text.lines().map(|line| line.split('\t').map(String::from).collect()).collect()
}

fn columns(case: &str, file: &str) -> BTreeMap<String, Vec<f64>> {
    let rows = rows(case, file);
    let column = |index: usize| rows[1..].iter().map(|row| row[index].parse().unwrap_or(f64::NAN)).collect();
    rows[0].iter().enumerate().map(|(index, name)| (name.clone(), column(index))).collect()
}

fn settings(name: &str) -> Settings {
    let parts: Vec<&str> = name.split('_').collect();
    let model = match parts[0] {
        "indep" => Model::Independent,
        "hmm" => Model::Homogeneous,
        _ => Model::NonHomogeneous,
    };
    let (density, components) = match parts[1] {
        "kernel" => (Density::Kernel, None),
        "symkernel" => (Density::SymmetricKernel, None),
        mixture => (Density::Mixture, Some(mixture[3..].parse().unwrap())),
    };
    Settings {
        model,
        density,
        components,
        estimation: methwave::hmm::Estimation::Unconstrained,
        ..Settings::default()
    }
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn every_published_fit_is_matched() {
    let mut failures = Vec::new();
    for case in ["A", "B", "C"] {
        let input = columns(case, "input.tsv.gz");
        let single = |name: &str| input[name].iter().map(|&value| value as f32).collect::<Vec<_>>();
        let positions: Vec<u32> = input["pos"].iter().map(|&position| position as u32).collect();
        let (z, annotation) = (single("z"), ["island", "shore", "shelf"].map(single));
        let parameters = rows(case, "parameters.tsv");
        for (name, expected) in columns(case, "lis.tsv.gz") {
            let covariates = if name.ends_with("distonly") { &[] } else { &annotation[..] };
            let chain = Chain { positions: &positions, z: &z, covariates };
            let fit = hmm::fit(&[chain], &settings(&name));
            let lis = Decoder::new(&fit).lis(chain);
            let close = lis.iter().zip(&expected).filter(|(ours, theirs)| (*ours - *theirs).abs() <= 0.01);
            let share = close.count() as f64 / lis.len() as f64;
            let theirs = parameters.iter().find(|row| row[0] == name && row[1] == "logL").unwrap();
            let gain = fit.log_likelihood - theirs[2].parse::<f64>().unwrap();
            println!("{case} {name}: {share:.4} close, log L {gain:+.2}, {} passes", fit.iterations);
            if share < 0.995 {
                failures.push((case, name));
            }
        }
    }
    assert_eq!(failures, []);
}

#[test]
#[ignore = "needs METHWAVE_SHARED"]
fn the_default_keeps_nine_tenths_of_the_published_true_calls() {
    let space = Workspace::new();
    for case in ["A", "B", "C"] {
        std::fs::copy(path(case, "input.tsv.gz"), space.path("input.gz")).unwrap();
        let states: Vec<bool> =
            columns(case, "input.tsv.gz")["state"].iter().map(|&state| state == 1.0).collect();
        for density in ["symmetric-kernel", "kernel", "mixture"] {
            for covariates in ["", " --covariates island,shore,shelf"] {
                let options = format!("input.gz --density {density}{covariates}");
                let [published, _] = space.run(&format!("{options} --as-published")).calls(&states, 0.1);
                let [kept, wrong] = space.run(&options).calls(&states, 0.1);
                println!("{case} {options}: {kept} true calls of {published}, {wrong} false");
                assert!(10 * kept >= 9 * published);
            }
        }
    }
}
