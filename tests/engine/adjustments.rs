//! Cell types and latent factors.

use std::fs;

use methwave::run::{FactorCount, Settings};

use crate::study::{Finished, Noise, Study, distance, mean};

const SAMPLES: usize = 30;
const LOCI: usize = 2400;
const MARKERS: usize = 600;

/// Three types differ at the first loci, and group b has more of type T. It also differs truly in every cell at
/// loci 1000 to 1019, and in its cells of type B alone at 2000 to 2019.
struct Mixture {
    study: Study,
    profiles: Vec<[f64; 3]>,
    fractions: Vec<[f64; 3]>,
}

impl Mixture {
    fn new() -> Self {
        let mut noise = Noise::new(3);
        let profile =
            |locus| if locus < MARKERS { [(); 3].map(|()| 0.1 + 0.8 * noise.uniform()) } else { [0.3; 3] };
        let profiles: Vec<[f64; 3]> = (0..LOCI).map(profile).collect();
        let mut mix = |sample: usize| {
            let (t, b) =
                (0.1 + 0.2 * noise.uniform() + 0.15 * (sample % 2) as f64, 0.05 + 0.3 * noise.uniform());
            [t, b, 1.0 - t - b]
        };
        let fractions: Vec<[f64; 3]> = (0..SAMPLES).map(&mut mix).collect();
        let mut value = |locus: usize, sample: usize| {
            let effect = match locus {
                1000..1020 => 0.08,
                2000..2020 => 0.6 * fractions[sample][1],
                _ => 0.0,
            };
            let mixed: f64 = (0..3).map(|own| fractions[sample][own] * profiles[locus][own]).sum();
            mixed + effect * (sample % 2) as f64 + 0.015 * noise.normal()
        };
        let values: Vec<Vec<f64>> =
            (0..LOCI).map(|locus| (0..SAMPLES).map(|own| value(locus, own)).collect()).collect();
        let rows = (0..SAMPLES).map(|own| format!("s{own},{},{}\n", ["a", "b"][own % 2], fractions[own][1]));
        let mut study = Study::of_matrix(
            &format!("sample,group,lymph\n{}", String::from_iter(rows)),
            &values,
            "~ group",
            "group",
        );
        study.settings.model.draws = 20;
        Self { study, profiles, fractions }
    }

    /// Runs with a panel of every fourth marker, given its header and each row's place and levels.
    fn run(
        &self,
        name: &str,
        header: &str,
        row: impl Fn(usize, [f64; 3]) -> String,
    ) -> methwave::Result<Finished> {
        let rows = (0..MARKERS).step_by(4).map(|locus| row(100 * (locus + 1), self.profiles[locus]) + "\n");
        fs::write(self.study.path("panel.csv"), format!("{header}\n{}", String::from_iter(rows))).unwrap();
        let mut summaries = self.study.try_run(name, |settings| self.with_panel(settings))?;
        Ok(Finished { summary: summaries.remove(0), folder: self.study.path(name) })
    }

    fn with_panel(&self, settings: &mut Settings) {
        settings.adjust.cell_types = Some(self.study.path("panel.csv"));
    }
}

const HEADER: &str = "chrom,pos,T,B,Gran";

fn plain(at: usize, [t, b, gran]: [f64; 3]) -> String {
    format!("chr1,{at},{t},{b},{gran}")
}

/// The numbers of a table with a row for each sample, by column.
fn table(run: &Finished, name: &str, header: &str) -> Vec<Vec<f64>> {
    let text = fs::read_to_string(run.folder.join(name)).unwrap();
    assert!(text.starts_with(header) && text.lines().nth(1).unwrap().starts_with("s0"), "{text}");
    let column =
        |at| text.lines().skip(1).map(|line| line.split('\t').nth(at).unwrap().parse().unwrap()).collect();
    (1..text.lines().next().unwrap().split('\t').count()).map(column).collect()
}

fn warns(run: &Finished, kind: &str) -> bool {
    run.summary.warnings.iter().any(|warning| warning.kind == kind)
}

/// The first locus of each region that passes, in order.
fn called(run: &Finished) -> Vec<usize> {
    let mut firsts: Vec<_> =
        run.regions("start")[..run.summary.calls.regions].iter().map(|start| *start as usize / 100).collect();
    firsts.sort_unstable();
    firsts
}

#[test]
fn cell_types_are_estimated_and_adjusted_for() {
    let mixture = Mixture::new();
    let unadjusted = mixture.study.run("plain", |_| ());
    assert!(called(&unadjusted).len() > 20);
    let omitted = unadjusted.summary.warnings.iter().find(|own| own.kind == "omitted_column");
    assert!(omitted.unwrap().text.contains("`lymph`"));

    let run = mixture.run("run", HEADER, plain).unwrap();
    for (at, found) in table(&run, "cell_types.tsv", "sample\tT\tB\tGran\n").iter().enumerate() {
        assert!(distance(found, &Vec::from_iter(mixture.fractions.iter().map(|own| own[at]))) < 0.02);
    }
    assert_eq!(called(&run), [1000, 2000]);
    assert!(
        !warns(&run, "omitted_column")
            && !warns(&run, "panel_fit")
            && run.summary.cell_types.as_ref().unwrap().matched == 150
    );
    let report = fs::read_to_string(run.folder.join("report.html")).unwrap();
    assert!(
        report.contains("Cell types by group")
            && report.contains("fractions of T, B and Gran were estimated")
    );

    let within = mixture.study.run("within", |settings| {
        mixture.with_panel(settings);
        (settings.design.design, settings.design.test) = ("~ group + group:B".into(), vec!["group:B".into()]);
    });
    assert_eq!(called(&within), [2000]);
    assert!((mean(within.sites("effect")[2000..2020].to_vec()) - 0.6).abs() < 0.05);
}

#[test]
fn a_panel_is_read_in_any_usual_shape_or_refused() {
    let mixture = Mixture::new();
    let fractions =
        |run: methwave::Result<Finished>| run.unwrap().summary.cell_types.unwrap().fractions.concat();
    let expected = fractions(mixture.run("plain", HEADER, plain));
    type Row = fn(usize, [f64; 3]) -> String;
    let shapes: [(&str, Row); 3] = [
        ("T B Gran", |at, [t, b, g]| format!("\"chr1:{at}\" {t} {b} {g}")),
        ("CHR;MAPINFO;T;B;Gran", |at, [t, b, g]| format!("1;{at};{};{};{}", 100.0 * t, 100.0 * b, 100.0 * g)),
        ("chr,start,end,target,T,B,Gran", |at, [t, b, g]| {
            format!("chr1,{},{},T,{t},{b},{g}", at - 40, at + 40)
        }),
    ];
    for (index, (header, row)) in shapes.into_iter().enumerate() {
        assert!(
            distance(&fractions(mixture.run(&index.to_string(), header, row)), &expected) < 1e-9,
            "{header}"
        );
    }
    let faults: [(&str, Row, &str); 6] = [
        (HEADER, |at, own| plain(at + 7, own), "0 of its 150 markers"),
        ("probe,T,B,Gran", |at, [t, b, g]| format!("cg{at},{t},{b},{g}"), "no probe ids"),
        (
            HEADER,
            |at, [t, b, g]| plain(at, [t, if at == 900 { 1.5 } else { b }, g]),
            "line 4: `1.5` in column `B`",
        ),
        (HEADER, |at, [t, b, _]| plain(at, [t, b, t]), "`Gran` is a mixture"),
        ("chrom,pos,T,t,Gran", plain, "is taken"),
        ("chrom,pos,T,group,Gran", plain, "rename the sheet's column"),
    ];
    for (header, row, cause) in faults {
        let message = mixture.run("refused", header, row).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let changed = mixture.run("plain", HEADER, |at, [t, b, g]| plain(at, [t * 0.9, b, g]));
    assert!(changed.err().unwrap().to_string().contains("another panel"));
    let unrelated =
        |at: usize, own: [f64; 3]| plain(at, if at < 15_000 { own } else { mixture.profiles[at / 100] });
    assert!(warns(&mixture.run("poor", HEADER, unrelated).unwrap(), "panel_fit"));
}

#[test]
fn latent_factors_find_the_mixture_and_spare_the_effect() {
    let mixture = Mixture::new();
    let run = mixture.study.run("run", |settings| settings.adjust.latent_factors = Some(FactorCount::Auto));
    let (factors, found) =
        (table(&run, "factors.tsv", "sample\tlatent1\tlatent2"), run.summary.latent_factors.clone().unwrap());
    for at in 0..3 {
        let centre = mean(mixture.fractions.iter().map(|own| own[at]));
        let truth = || mixture.fractions.iter().map(move |own| own[at] - centre);
        let explained = factors.iter().map(|factor| mean(truth().zip(factor).map(|(a, b)| a * b)).powi(2));
        assert!(explained.sum::<f64>() > 0.98 * mean(truth().map(|own| own * own)));
    }
    // The difference in type B follows the mixture, so a factor may take it.
    assert!(matches!(called(&run)[..], [1000] | [1000, 2000]));
    assert!((mean(run.sites("diff")[1000..1020].to_vec()) - 0.08).abs() < 0.01);
    assert_eq!(found.regions_without, Some(mixture.study.run("plain", |_| ()).summary.calls.regions));
    assert!(found.followed.iter().sum::<f64>() > 0.5 && warns(&run, "factors_follow_test"), "{found:?}");

    let given = |count| {
        move |settings: &mut Settings| settings.adjust.latent_factors = Some(FactorCount::Given(count))
    };
    assert_eq!(mixture.study.run("one", given(1)).summary.latent_factors.unwrap().shares.len(), 1);
    assert!(mixture.study.try_run("many", given(28)).unwrap_err().to_string().contains("at most 27"));
}

#[test]
fn plain_noise_has_no_latent_factor() {
    let mut noise = Noise::new(4);
    let values: Vec<Vec<f64>> =
        (0..2000).map(|_| noise.normals(12).iter().map(|own| 0.5 + 0.05 * own).collect()).collect();
    let sheet =
        (0..12).fold("sample,group\n".to_owned(), |sheet, own| sheet + &format!("s{own},{}\n", own % 2));
    let study = Study::of_matrix(&sheet, &values, "~ group", "group");
    let run = study.run("run", |settings| settings.adjust.latent_factors = Some(FactorCount::Auto));
    assert!(table(&run, "factors.tsv", "sample\n").is_empty());
    assert_eq!(run.sites("z"), study.run("plain", |_| ()).sites("z"));
}

#[test]
fn samples_without_a_partner_get_their_factors_too() {
    let (mut noise, patient) = (Noise::new(8), |own: usize| if own < 16 { own / 2 } else { own });
    let (factor, mut values) = (noise.normals(SAMPLES), Vec::new());
    for locus in 0..LOCI {
        let (patients, loading) =
            (noise.normals(SAMPLES), if locus % 2 == 0 { 0.03 * noise.normal() } else { 0.0 });
        let value = |own| 0.5 + loading * factor[own] + 0.02 * (patients[patient(own)] + noise.normal());
        values.push((0..SAMPLES).map(value).collect());
    }
    let rows = (0..SAMPLES).map(|own| format!("s{own},{},p{}\n", ["a", "b"][own % 2], patient(own)));
    let sheet = format!("sample,group,patient\n{}", String::from_iter(rows));
    let study = Study::of_matrix(&sheet, &values, "~ group + (1|patient)", "group");
    let run = study.run("run", |settings| settings.adjust.latent_factors = Some(FactorCount::Given(1)));
    let (found, centre) = (&table(&run, "factors.tsv", "sample\tlatent1\n")[0], mean(factor.iter().copied()));
    let sd = mean(factor.iter().map(|own| (own - centre).powi(2))).sqrt();
    let correlation = mean(found.iter().zip(&factor).map(|(found, own)| found * (own - centre) / sd));
    assert!(correlation.abs() > 0.98, "{correlation}");
}
