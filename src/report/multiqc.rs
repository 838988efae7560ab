//! `methwave_mqc.json`: the sample checks and the result, as MultiQC's custom content.

use serde_json::{Map, json};

use super::Finished;
use super::colours::Colouring;
use crate::disk::files;
use crate::error::Result;
use crate::results::sample_table::SampleTable;
use crate::samples::Profile;
use crate::text::cells::Cell;

/// MultiQC puts names into its page and its tables as they are, and would trim a leading apostrophe.
fn plain(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() || "<>\"'&".contains(letter), " ");
    if Cell::is_formula(&text) { format!("({})", text.trim()) } else { text.trim().into() }
}

pub fn write(test: &Finished, groups: &Colouring, samples: &SampleTable) -> Result<()> {
    let mut data = Map::new();
    for (group, &sample) in
        groups.all().flat_map(|group| group.samples.iter().map(move |sample| (group, sample)))
    {
        let (Profile { covered, depth, mean, .. }, flags) =
            (&samples.checks.profiles[sample], &samples.flags[sample]);
        let numbers = [
            ("covered", 100.0 * covered),
            ("depth", *depth),
            ("mean", *mean),
            ("distance", samples.distances[sample]),
        ];
        let mut row: Map<_, _> = numbers
            .into_iter()
            .filter(|(_, number)| number.is_finite())
            .map(|(name, number)| (name.into(), json!(number)))
            .collect();
        row.insert("group".into(), json!(plain(&group.name)));
        row.insert("flags".into(), json!(if flags.is_empty() { "none".into() } else { flags.join(", ") }));
        let mut name = plain(&test.samples[sample]);
        while data.contains_key(&name) {
            name += "(2)";
        }
        data.insert(name, row.into());
    }
    let id: String =
        test.summary.test.chars().map(|own| if own.is_alphanumeric() { own } else { '_' }).collect();
    let content = json!({
        "id": format!("methwave_{id}"),
        "section_name": format!("methwave: {}", test.summary.test),
        "description": plain(&test.summary.describe().join(". ")),
        "plot_type": "table",
        "pconfig": { "id": format!("methwave_{id}_samples"), "title": "methwave: sample checks" },
        "headers": {
            "group": { "title": "Group", "placement": 1 },
            "covered": { "title": "Loci with a value", "suffix": "%", "min": 0, "max": 100, "placement": 2 },
            "depth": { "title": "Mean reads", "min": 0, "placement": 3 },
            "mean": { "title": format!("Mean {}", super::quantity(test.summary.data)), "format": "{:.3f}", "placement": 4 },
            "distance": { "title": "Distance from its group", "format": "{:.3f}", "min": 0, "placement": 5 },
            "flags": { "title": "Flags", "placement": 6 },
        },
        "data": data,
    });
    files::write_json(&test.folder.join("methwave_mqc.json"), &content)
}
