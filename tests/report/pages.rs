//! What the pages and the figures say.

use std::fs;

use methwave::run::Summary;

use crate::fixture::{RUN, Study};

#[test]
fn the_report_follows_the_latest_call_and_is_the_same_when_written_again() {
    let study = Study::finished();
    study.pass("call out --fdr 0.2 --delta 0.15");
    let (page, summary) = (study.read("out/report.html"), Summary::read(&study.path("out")).unwrap());
    let gains = study.read("out/regions.bed").matches("gain_").count();
    let finding = format!(
        "{} regions differ in methylation at a false discovery rate of 0.2: {gains} higher in tumour",
        summary.calls.regions
    );
    for words in [&*finding, "differences beyond 0.15", "drawn 70 times", "~group+age"] {
        assert!(page.contains(words), "{words}");
    }
    fs::remove_file(study.path("out/report.html")).unwrap();
    study.pass("report out --threads 3");
    assert!(study.read("out/report.html") == page);
}

#[test]
fn the_report_holds_no_folder_and_no_column_that_the_design_does_not_use() {
    let study = Study::simulate("--samples 8 --loci 3000");
    let sheet = study.read("data/samples.csv");
    study.write("data/samples.csv", &sheet.replace('\n', ",PRIVATE\n"));
    study.write("data/genes.gff", "chr1\tx\tgene\t1\t9000\t.\t+\t.\tID=a\n");
    let mut command = study.command("run --design ~group --test group --draws 70");
    let files = [
        ("samples", "samples.csv"),
        ("genes", "genes.gff"),
        ("islands", "truth.bed"),
        ("regions", "truth.bed"),
        ("out", "out"),
    ];
    for (option, name) in files {
        command.arg(format!("--{option}")).arg(study.path("data").join(name));
    }
    crate::fixture::passed(&command.output().unwrap());
    let folder = study.path("").file_name().unwrap().to_str().unwrap().to_owned();
    for name in ["report.html", "methwave_mqc.json"] {
        let text = study.read(&format!("data/out/{name}"));
        assert!(
            text.contains("tumour")
                && !text.contains(&folder)
                && !text.contains("PRIVATE")
                && !text.contains(">age<")
        );
    }
}

#[test]
fn sparse_shallow_and_odd_samples_are_flagged_and_no_others() {
    let study = Study::simulate("--samples 12 --loci 5000 --coverage 40");
    let change = |sample: &str, edit: fn(usize, u32, u32) -> Option<(u32, u32)>| {
        let name = format!("data/{sample}.cov");
        let row = |(index, line): (usize, &str)| {
            let cells: Vec<_> = line.split('\t').collect();
            let (on, off) = edit(index, cells[4].parse().unwrap(), cells[5].parse().unwrap())?;
            (on + off > 0).then(|| {
                format!(
                    "{}\t{}\t{on}\t{off}\n",
                    cells[..3].join("\t"),
                    f64::from(100 * on) / f64::from(on + off)
                )
            })
        };
        study.write(&name, &study.read(&name).lines().enumerate().filter_map(row).collect::<String>());
    };
    change("s1", |index, on, off| (index % 3 == 0).then_some((on, off)));
    change("s2", |_, on, off| Some((on.div_ceil(5), off.div_ceil(5))));
    change("s3", |_, on, off| Some((off, on)));
    study.pass(&format!("{RUN} --out out"));
    let checks: serde_json::Value = serde_json::from_str(&study.read("out/methwave_mqc.json")).unwrap();
    let flags = |sample: usize| checks["data"][format!("s{sample}")]["flags"].as_str().unwrap();
    assert_eq!([flags(1), flags(3)], ["few loci", "outlier"]);
    assert!(flags(2).starts_with("low depth") && (4..=12).all(|sample| flags(sample) == "none"));
    assert!((checks["data"]["s1"]["covered"].as_f64().unwrap() - 33.3).abs() < 1.0);
    assert!(study.read("out/report.html").contains("sample `s3` has values far from"));
}

#[test]
fn several_tests_get_a_report_each_and_an_index() {
    let study = Study::simulate("--samples 12 --loci 3000");
    study.pass(&format!("{RUN} --test age --out out"));
    assert!(study.read("out/age/report.html").contains("the change as age rises"));
    study.pass("call out/group --fdr 0.2");
    let index = study.read("out/report.html");
    assert!(
        ["href=\"group/report.html\"", "href=\"age/report.html\"", "<td>0.2</td>", "<td>0.05</td>"]
            .iter()
            .all(|own| index.contains(own))
    );
    study.fail("plot out --region chr1 --out figure.svg", "several tests");
    study.fail("report out/age --islands data/truth.bed", "give the run's folder");
    study.pass("plot out/age --region chr1 --out figure.svg");
    assert!(study.read("figure.svg").contains("the change as age rises"));
}

#[test]
fn plot_takes_exactly_the_loci_of_its_region() {
    // Three row groups, the second with two contigs.
    let study = Study::simulate("--samples 4 --loci 280000 --contigs 2 --data betas");
    study.pass("run --samples data/samples.csv --matrix data/betas.tsv --design ~group --test group --draws 20 --out out");
    let matrix = study.read("data/betas.tsv");
    let places: Vec<Vec<&str>> =
        matrix.lines().skip(1).map(|line| line.split('\t').take(2).collect()).collect();
    for (first, last) in [(0, 0), (131_000, 131_199), (150_000, 270_000), (279_998, 279_999)] {
        let [start, end] = [first, last].map(|locus| places[locus][1].parse::<usize>().unwrap());
        let count = |start: usize, end: usize| {
            study.pass(&format!("plot out --region {}:{start}-{end} --out figure.svg", places[first][0]));
            let svg = study.read("figure.svg");
            let before = svg.split(" in view").next().unwrap().rsplit('>').next().unwrap();
            before.split(' ').next().unwrap().replace(',', "").parse::<usize>().unwrap()
        };
        assert_eq!(count(start, end), last + 1 - first);
        if last > first + 1 {
            assert_eq!(count(start + 1, end - 1), last - first - 1);
        }
    }
    study.fail("plot out --region chr1:2000000000-2000000001 --out figure.svg", "widen it to reach");
    study.fail("plot out --region chr9 --out figure.svg", "its contigs are `chr1`, `chr2`");
    study.fail("plot out --region chr1 --out figure.eps", "must end in .svg, .png or .pdf");
    study.pass("plot out --region 2 --out figure.PNG");
    assert!(fs::read(study.path("figure.PNG")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn changed_tables_are_refused_with_the_remedy() {
    let study = Study::finished();
    let regions = study.read("out/regions.tsv");
    study.write("out/regions.parquet", "PAR1");
    study.fail("report out", "regions.parquet: it is damaged");
    fs::remove_file(study.path("out/regions.parquet")).unwrap();
    study.write("out/regions.tsv", &regions[..regions.find("\nchr").unwrap() + 12]);
    study.fail("report out", "regions.tsv, line 2: the row has changed; `methwave call`");
    study.write("out/sites.parquet", "PAR1");
    ["report out", "export out"].iter().for_each(|line| study.fail(line, "`methwave call` writes it again"));
    fs::remove_file(study.path("out/summary.json")).unwrap();
    study.fail("export out", "is unfinished");
}

#[test]
fn directions_follow_the_contrast_and_not_its_wording() {
    let study = Study::simulate("--samples 8 --loci 3000 --share 0.1");
    study.pass(&format!("{RUN} --contrast back=normal-tumour --out out"));
    for (test, group) in [("group", "tumour"), ("back", "normal")] {
        let gains = study.read(&format!("out/{test}/regions.bed")).matches("gain_").count();
        assert!(
            study.read(&format!("out/{test}/report.html")).contains(&format!(": {gains} higher in {group}"))
        );
    }
}
