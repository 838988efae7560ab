//! A damaged file is named or repaired, and never changes a result.

use std::fs;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::fixture::{RUN, Study, passed, refused};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Harm {
    Flip,
    Truncate,
    Empty,
    Remove,
    /// The file of the same name from a run with another seed, as after an interrupted copy.
    Foreign,
}

impl Harm {
    fn apply(self, study: &Study, name: &str, random: &mut ChaCha8Rng) {
        let path = study.path("hurt").join(name);
        let mut bytes = fs::read(&path).unwrap();
        // The middle of a store's file is a block, and the ends, which methwave does not read, are not.
        let place = random.random_range(bytes.len() / 4..bytes.len() * 3 / 4);
        match self {
            Self::Flip => bytes[place] ^= 1 << random.random_range(0..8),
            Self::Truncate => bytes.truncate(place),
            Self::Empty => bytes.clear(),
            Self::Remove => return fs::remove_file(path).unwrap(),
            Self::Foreign => {
                bytes = fs::read(study.path("other").join(name)).unwrap();
                let seal = |folder: &str| study.path(folder).join(name).with_extension("seal");
                fs::copy(seal("other"), seal("hurt")).ok();
            }
        }
        fs::write(path, bytes).unwrap();
    }
}

const HARMS: [Harm; 5] = [Harm::Flip, Harm::Truncate, Harm::Empty, Harm::Remove, Harm::Foreign];

/// Harms each file of `out` that is `chosen`, in a copy. Every reader must refuse or be right, and `run`
/// must bring back every byte.
fn harm_and_repair(options: &str, chosen: fn(&str) -> bool, kinds: usize) {
    let study = Study::finished();
    let run = format!("{RUN} {options}");
    study.pass(&format!("{run} --out out --overwrite"));
    study.pass(&format!("{run} --out other --seed 2 --min-coverage 2"));
    let (tables, mut random) = (study.tables("out"), ChaCha8Rng::seed_from_u64(1));
    let questions = ["draws DIR --region chr2:1-20000", "query DIR --regions data/truth.bed"];
    let answers = questions.map(|line| study.pass(&line.replace("DIR", "out")));
    let mut stored = study.checksums("out");
    stored.retain(|name, _| name.starts_with("tiles/") || name.starts_with("posterior/"));
    let is_other_tile = |name: &str| name.contains("tile-") && !name.contains("tile-000001");
    let names: Vec<_> = stored.keys().filter(|name| chosen(name) && !is_other_tile(name)).collect();
    assert_eq!(names.len(), kinds, "{names:?}");

    for (name, harm) in names.into_iter().flat_map(|name| HARMS.map(|harm| (name, harm))) {
        if harm == Harm::Foreign && name.ends_with("given.json") {
            continue;
        }
        println!("{harm:?} {name}");
        study.copy("out", "hurt");
        harm.apply(&study, name, &mut random);
        let remedy = "the `methwave run` command";
        for (line, answer) in questions.iter().zip(&answers) {
            match study.output(&line.replace("DIR", "hurt")) {
                output if output.status.success() => assert!(passed(&output) == *answer),
                output => refused(&output, remedy),
            }
        }
        // The second pass writes the manifest and repeats the scan, and reads all else.
        let output = study.output("call hurt");
        if name.contains("scan-") || name.ends_with("manifest.json") {
            passed(&output);
        } else {
            refused(&output, remedy);
        }
        assert_eq!(study.tables("hurt"), tables);
        study.pass(&format!("{run} --out hurt"));
        let repaired = study.checksums("hurt");
        assert!(stored.iter().chain(&tables).all(|(name, checksum)| repaired[name] == *checksum));
    }
}

#[test]
fn a_damaged_archive_is_refused_and_repaired() {
    harm_and_repair("", |name| name.starts_with("posterior/"), 3);
}

#[test]
fn a_damaged_compact_archive_is_refused_and_repaired() {
    harm_and_repair("--archive compact", |name| name.starts_with("posterior/tile"), 2);
}

#[test]
fn damaged_working_files_are_refused_and_repaired() {
    harm_and_repair("--regions data/truth.bed", |name| name.starts_with("tiles/"), 9);
}

#[test]
fn a_tile_under_another_name_is_refused() {
    let study = Study::finished();
    for kind in ["parquet", "seal"] {
        let tile = |number: usize| study.path(&format!("out/posterior/tile-00000{number}.{kind}"));
        fs::copy(tile(1), tile(0)).unwrap();
    }
    study.fail("draws out --region chr1", "tile-000000.seal is damaged");
}

#[test]
fn a_damaged_store_or_identity_is_refused_and_overwrite_makes_it_again() {
    let study = Study::finished();
    let (tables, mut random) = (study.tables("out"), ChaCha8Rng::seed_from_u64(2));
    let mut names = study.files("out");
    names.retain(|name| name.starts_with("store/") || name == "run.json");
    assert_eq!(names.len(), 3);
    for (name, harm) in names.iter().flat_map(|name| HARMS[..3].iter().map(move |harm| (name, harm))) {
        println!("{harm:?} {name}");
        study.copy("out", "hurt");
        harm.apply(&study, name, &mut random);
        study.fail("call hurt --delta 0.1", &format!("{name} is damaged"));
        assert_eq!(study.tables("hurt"), tables);
        // Whether the run was finished or not, --overwrite must notice.
        if *harm == Harm::Flip {
            fs::remove_file(study.path("hurt/summary.json")).unwrap();
            fs::remove_file(study.path("hurt/tiles/tile-000001.seal")).unwrap();
        }
        study.fail(&format!("{RUN} --out hurt"), "--overwrite");
        study.pass(&format!("{RUN} --out hurt --overwrite"));
        study.pass("call hurt --delta 0.1");
        study.pass("call hurt");
        assert_eq!(study.tables("hurt"), tables);
    }
}

#[test]
fn a_later_format_asks_for_an_upgrade() {
    let study = Study::finished();
    for (name, version, line) in
        [("out/run.json", 1, "call out"), ("out/posterior/manifest.json", 2, "draws out --region 1")]
    {
        let [own, next] = [version, version + 1].map(|version| format!("\"version\":{version}"));
        study.write(name, &study.read(name).replacen(&own, &next, 1));
        study.fail(line, "upgrade methwave");
    }
}
