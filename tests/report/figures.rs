//! What `plot` draws. tests/python/test_figures.py compares its three formats.

use crate::array::{self, DESIGN, INPUT, number, rows};
use crate::fixture::{RUN, Study};

fn svg(study: &Study, options: &str) -> String {
    study.pass(&format!("plot out {options} --out figure.svg"));
    study.read("figure.svg")
}

#[test]
fn a_regions_figure_names_it_and_has_the_chosen_panels_and_colours() {
    let study = array::study();
    study.pass(&format!("run {INPUT} {DESIGN} --out out"));
    let regions = rows(&study, "out/regions.tsv");
    let (third, start, end) = (&regions[2], number(&regions[2], "start"), number(&regions[2], "end"));
    let title = format!("({}): difference {:+.3}, q = ", third["gene"], number(third, "diff"));
    for options in ["--rank 3".into(), format!("--region 1:{}-{}", (start - 700.0).max(1.0), end + 900.0)] {
        let figure = svg(&study, &options);
        assert!(
            figure.contains(">3. ") && figure.contains(&title) && !figure.contains("Not a finding"),
            "{options}"
        );
    }
    assert!(!svg(&study, "--region 1").contains("q = "));
    let figure = svg(&study, "--rank 1 --panels effect,samples --colour t=#123456 --colour n=navy");
    assert!(figure.contains("#123456") && figure.contains("#000080") && !figure.contains("Chance"));
    assert!(figure.find("pointwise") < figure.find(">Methylation<"));
    assert!(svg(&study, "--figure volcano --colour gain=#654321").contains("#654321"));
    assert!(svg(&study, "--figure heatmap").contains(&format!(">3. {}<", third["gene"])));
    for (options, words) in [
        ("--rank 0", "no row of regions.tsv"),
        ("--rank 1 --colour x=red", "those of `n`, `t`"),
        ("--rank 1 --colour t=#é2345", "NAME=COLOUR"),
        ("--rank 1 --panels genes", "needs --genes"),
        ("--figure components --colour-by age", "which has `group`"),
    ] {
        study.fail(&format!("plot out {options} --out figure.svg"), words);
    }
}

#[test]
fn lambda_is_the_median_squared_z_over_its_expectation() {
    let study = Study::finished();
    let sites =
        methwave::run::Results::open(&study.path("out")).unwrap().sites().unwrap().next().unwrap().unwrap();
    let z = arrow_array::cast::AsArray::as_primitive::<arrow_array::types::Float32Type>(&sites["z"]);
    let mut squares: Vec<f32> = z.values().iter().map(|z| z * z).collect();
    squares.sort_by(f32::total_cmp);
    let figure = svg(&study, "--figure qq");
    let shown: f32 = figure.split("λ = ").nth(1).unwrap().split('<').next().unwrap().parse().unwrap();
    assert!((shown - squares[squares.len() / 2] / 0.454_936).abs() < 0.007);
}

#[test]
fn a_small_group_is_drawn_whole_and_last_with_dots_sized_by_depth() {
    let study = Study::simulate("--samples 60 --loci 3000 --coverage 15");
    let sheet = study.read("data/samples.csv");
    study.write("data/samples.csv", &sheet.replace("normal", "tumour").replacen("tumour", "normal", 3));
    study.pass(&format!("{RUN} --out out"));
    let figure =
        svg(&study, "--region chr1 --panels samples --colour normal=#000000 --colour tumour=#fe0000");
    let dots = |colour: &'static str| {
        figure.split("<path").filter(move |path| path.contains(colour)).collect::<String>()
    };
    let [small, large] = ["#7f7f7f", "#fe7f7f"].map(|colour| dots(colour).matches("h.1").count());
    assert!(figure.contains("dots for 8 of 60 samples") && 3 * large > 4 * small && 2 * small > large);
    assert!(
        figure.rfind("#fe7f7f") < figure.find("#7f7f7f")
            && dots("#fe7f7f").matches("stroke-width").count() > 2
    );
}
