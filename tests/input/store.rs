//! The store and its folder: reuse, resuming, shards, damage, and the stored sample.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use methwave::input::Store;
use methwave::internals::files::FolderLock;

use crate::fixture::{Study, assert_refused, in_repository, loci, tsv};
use crate::writers::{COVERAGE, files, simulate};

fn small() -> Study {
    Study::of_files(&[(".cov", tsv("1 10 10 75 3 1"))])
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !path.ends_with(".lock"));
    paths.sort();
    paths
}

#[test]
fn any_range_of_any_samples_can_be_read() {
    let study = Study::of_files(&files(&COVERAGE, &simulate(1, 3, 10_000)));
    let store = study.import("").unwrap();
    let count = store.loci();
    let all = store.read(0..count, &[0, 1, 2]).unwrap();
    let mut some = all.clone();
    for range in [5..6, 0..0, 100..count, 4095..4097, 4096..8192, count..count] {
        store.read_into(range.clone(), &[2, 0], &mut some).unwrap();
        assert_eq!(some.positions, all.positions[range.clone()]);
        assert_eq!(some.depths, [&all.depths[2 * count..][range.clone()], &all.depths[range]].concat());
    }
    assert!(store.read(0..count + 1, &[0]).is_err() && store.read(0..1, &[3]).is_err());
}

#[test]
fn a_store_is_reused_until_its_inputs_or_settings_change() {
    let study = small();
    study.import("").unwrap();
    let written = || fs::metadata(study.path("store/store.json")).unwrap().modified().unwrap();
    let first = written();
    study.write("samples.csv", "age,sample,path\n40,s0,0.cov\n");
    study.import("").unwrap();
    assert_eq!(written(), first);
    study.refuses("--min-coverage 2", &["changed", "--overwrite"]);
    study.write("0.cov", tsv("1 10 10 75 30 10"));
    study.refuses("", &["changed", "--overwrite"]);
    assert_eq!(study.loci(""), ["1:10 30/40"]);
    assert_eq!(entries(&study.path("store")).len(), 2);
}

#[test]
fn a_failed_overwrite_keeps_the_old_store() {
    let study = small();
    study.import("").unwrap();
    study.write("0.cov", tsv("1 10 10 75 3 1; 1 10 10 50 2 2"));
    study.refuses("--overwrite", &["duplicate"]);
    assert_eq!(loci(&Store::open(&study.path("store")).unwrap()), ["1:10 3/4"]);
    assert_eq!(entries(&study.path("store")).len(), 2);
}

#[test]
fn files_that_are_not_ours_are_never_lost() {
    let study = small();
    fs::create_dir_all(study.path("store/blocks-mine")).unwrap();
    let thesis = study.write("store/blocks-mine/thesis", "mine");
    study.refuses("", &["not a methwave store"]);
    let theirs = study.write("store/store.json", "{}");
    study.refuses("--overwrite", &["store.json"]);
    fs::remove_file(theirs).unwrap();
    study.import("--overwrite").unwrap();
    assert!(thesis.exists());
}

#[test]
fn a_second_process_is_refused() {
    let study = small();
    let _lock = FolderLock::exclusive(&study.path("store")).unwrap();
    study.refuses("", &["another methwave process"]);
}

#[test]
fn damage_is_refused_or_harmless_wherever_it_falls() {
    let study = small();
    let truth = study.loci("");
    let folder = study.path("store");
    for path in [folder.join("store.json"), entries(&entries(&folder)[0])[0].clone()] {
        let whole = fs::read(&path).unwrap();
        for byte in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[byte] ^= 1 << (byte % 8);
            fs::write(&path, flipped).unwrap();
            match Store::open(&folder).and_then(|store| store.read(0..1, &[0]).map(|_| store)) {
                Ok(store) => assert_eq!(loci(&store), truth),
                refused => assert_refused(refused, &["is damaged"]),
            }
        }
        fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        study.refuses("", &["is damaged", "--overwrite"]);
        assert_eq!(study.loci(""), truth);
    }
}

#[test]
fn shards_and_threads_give_the_same_store() {
    let study = Study::of_files(&files(&COVERAGE, &simulate(2, 5, 3000)));
    assert!(study.command("import --out alone --threads 1").status().unwrap().success());
    let jobs = ["1/3", "3/3"]
        .map(|shard| study.command(&format!("import --out store --shard {shard}")).spawn().unwrap());
    assert!(jobs.into_iter().all(|mut job| job.wait().unwrap().success()));
    assert_refused(Store::open(&study.path("store")), &["no finished store"]);
    study.refuses("--min-samples 2", &["unfinished import"]);
    let merged = std::process::Command::new(env!("CARGO_BIN_EXE_methwave"))
        .args("import --samples samples.csv --out store --threads 3".split(' '))
        .current_dir(study.path(""))
        .output();
    assert!(String::from_utf8_lossy(&merged.unwrap().stderr).contains("3 of 5 files were parsed before"));
    assert_eq!(
        fs::read(study.path("store/store.json")).unwrap(),
        fs::read(study.path("alone/store.json")).unwrap()
    );
}

#[test]
fn a_damaged_part_is_refused_and_discarded() {
    let study = small();
    assert!(study.command("import --out store --shard 1/1").status().unwrap().success());
    let pages = &entries(&entries(&study.path("store"))[0])[1];
    fs::write(pages, [0; 8]).unwrap();
    study.refuses("", &["is damaged"]);
    assert_eq!(loci(&study.import("").unwrap()), ["1:10 3/4"]);
}

#[test]
fn an_import_killed_at_any_moment_resumes() {
    let study = Study::of_files(&files(&COVERAGE, &simulate(3, 12, 20_000)));
    let start = Instant::now();
    assert!(study.command("import --out alone").status().unwrap().success());
    let (duration, truth) = (start.elapsed(), Store::open(&study.path("alone")).unwrap().fingerprint());
    for moment in 0..30 {
        let mut job = study.command("import --out store").spawn().unwrap();
        std::thread::sleep(duration * moment / 28);
        job.kill().and_then(|()| job.wait()).unwrap();
        assert!(study.command("import --out store").status().unwrap().success());
        assert_eq!(Store::open(&study.path("store")).unwrap().fingerprint(), truth);
        assert_eq!(entries(&study.path("store")).len(), 2);
        fs::remove_dir_all(study.path("store")).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn limits_on_open_files_and_on_space_lose_nothing() {
    let samples = simulate(4, 150, 50);
    let study = Study::of_files(&files(&COVERAGE, &samples));
    let under = |limit: &str| {
        let import = study.command("import --out store --threads 2");
        let mut shell = std::process::Command::new("sh");
        shell
            .current_dir(study.path(""))
            .arg("-c")
            .arg(format!("trap '' XFSZ; ulimit {limit}; exec \"$@\""))
            .arg("sh");
        shell.arg(import.get_program()).args(import.get_args()).output().unwrap()
    };
    let full = under("-f 8");
    assert_eq!(full.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&full.stderr).contains("000000.arrow"));
    assert!(under("-n 24").status.success());
    assert_eq!(loci(&Store::open(&study.path("store")).unwrap()), crate::writers::expected(&samples));
}

#[test]
fn stores_of_version_1_are_read() {
    let read = |name| loci(&Store::open(&in_repository("formats/samples/store-v1").join(name)).unwrap());
    assert_eq!(read("counts"), ["chr1:10 3/4 0/0", "chr1:25 0/2 5/10", "chrX:7 1/1 2/8"]);
    assert_eq!(read("proportions"), ["chr1:7 cg2 0.75 1", "chr2:100000 cg1 NaN 0.25"]);
}

#[test]
fn a_later_version_asks_for_an_upgrade() {
    let study = Study::empty();
    study.write("store.json", r#"{"format":"methwave-store","version":2,"checksum":0,"content":{}}"#);
    assert_refused(Store::open(&study.path("")), &["version 2", "upgrade"]);
}
