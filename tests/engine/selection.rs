//! Part of a sheet.

use std::fs;

use methwave::run::Settings;
use methwave::simulate;

use crate::study::Study;

/// Twelve samples, of which `s2` lacks its age.
fn study() -> (Study, Vec<String>) {
    let mut study = Study::simulated(&simulate::Settings { samples: 12, loci: 1500, ..Default::default() });
    (study.settings.design.design, study.settings.model.draws) = ("~ group + log(age)".into(), 20);
    let sheet = fs::read_to_string(&study.settings.samples).unwrap();
    let with_site = |(row, line): (usize, &str)| {
        let mut cells: Vec<_> = line.split(',').collect();
        cells[3] = if row == 2 { "NA" } else { cells[3] };
        cells.push(if row == 0 { "site" } else { ["Oslo", "\"Bath, UK\"", "Rome"][(row - 1) / 4] });
        cells.join(",") + "\n"
    };
    let lines: Vec<String> = sheet.lines().enumerate().map(with_site).collect();
    fs::write(&study.settings.samples, lines.concat()).unwrap();
    (study, lines)
}

fn choose(keep: &[&str], drop: &[&str]) -> impl FnOnce(&mut Settings) {
    |settings| {
        settings.selection.keep = keep.iter().map(ToString::to_string).collect();
        settings.selection.drop = drop.iter().map(ToString::to_string).collect();
        settings.selection.drop_incomplete = true;
    }
}

#[test]
fn a_part_gives_the_results_of_a_sheet_that_has_only_it() {
    let (study, lines) = study();
    let part = study.run("part", choose(&["Site=oslo, Rome"], &["S12"]));
    assert_eq!(part.summary.left_out, ["s2", "s5", "s6", "s7", "s8", "s12"]);
    fs::write(study.path("short.csv"), [0, 1, 3, 4, 9, 10, 11].map(|row| &*lines[row]).concat()).unwrap();
    let short = study.run("short", |settings| settings.samples = study.path("short.csv"));
    assert_eq!((part.sites("z"), part.regions("q")), (short.sites("z"), short.regions("q")));
    let report = fs::read_to_string(part.folder.join("report.html")).unwrap();
    assert!(report.contains("6 samples were left out (s2, s5"));

    // Its store serves the other samples, whose files are no longer needed.
    fs::remove_file(study.path(lines[5].split(',').find(|cell| cell.contains(".cov")).unwrap())).unwrap();
    let other = study.run("other", |settings| {
        choose(&["site=Bath, UK", "site=Rome,group=normal,tumour"], &[])(settings);
        settings.store = Some(part.folder.join("store"));
    });
    assert_eq!(other.summary.left_out, ["s1", "s2", "s3", "s4"]);
    assert_eq!(study.run("without its file", choose(&[], &["s5"])).summary.samples, 10);
    assert!(study.try_run("part", choose(&[], &[])).unwrap_err().to_string().contains("other samples"));
}

#[test]
fn what_matches_nothing_is_refused() {
    let (study, _) = study();
    assert!(study.try_run("run", |_| ()).unwrap_err().to_string().contains("--drop-incomplete"));
    let cases: [(&[&str], &[&str], &str); 6] = [
        (&["site=Paris"], &[], "`Bath, UK`, `Oslo`, `Rome`"),
        (&["town=Oslo"], &[], "no column `town`"),
        (&["site"], &[], "COLUMN=LEVEL"),
        (&["group=tumour"], &[], "every sample has the same 'group'"),
        (&[], &["s1,s13"], "`s13` is not among the samples"),
        (&["site=Oslo"], &["s1", "s3"], "leave 1 of the 12"),
    ];
    for (keep, drop, cause) in cases {
        let message = study.try_run("run", choose(keep, drop)).unwrap_err().to_string();
        assert!(message.contains(cause) && !study.path("run").exists(), "{message}");
    }
}
