//! The source keeps to the layers that `docs/code.md` draws.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then_some(path)),
    }
}

#[test]
fn a_module_uses_only_those_on_lower_lines() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let map = fs::read_to_string(root.join("docs/code.md")).unwrap();
    let rows = map.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |")).map(|row| row.0);
    let line_of: HashMap<&str, usize> = rows.zip(0..).collect();
    for file in sources(root.join("src")) {
        let top = file.strip_prefix(root.join("src")).unwrap().iter().next().unwrap();
        let module = Path::new(top).file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        assert!(line_of.contains_key(module), "docs/code.md leaves out {module}");
        let source = fs::read_to_string(&file).unwrap();
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        for path in code.flat_map(|line| line.split("crate::").skip(1)) {
            let used = path.split(|letter: char| !letter.is_alphanumeric()).next().unwrap();
            let is_lower = used == "Error" || line_of.get(used) >= line_of.get(module);
            assert!(is_lower, "{} uses crate::{path}", file.display());
        }
    }
}
