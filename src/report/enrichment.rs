//! The section on enrichment, if `enrich` has been run.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use askama::Template;

use super::page::{Json, Section};
use super::{Finished, words};
use crate::error::Result;
use crate::results::enrichment;

const MOST_ROWS: usize = 1000;
const TABLE_BYTES: usize = 700_000;

#[derive(Template)]
#[template(path = "enrichment.html")]
struct EnrichmentSection {
    tests: usize,
    passing: usize,
    level: f64,
    table: Json,
}

pub fn section(test: &Finished) -> Result<Option<Section>> {
    let Some(table) = enrichment::read(&test.folder)? else { return Ok(None) };
    let column =
        |name| table.column_by_name(name).and_then(|column| column.as_primitive_opt::<Float64Type>());
    let Some((p, q)) = column("p").zip(column("q")) else { return Ok(None) };
    let mut order = Vec::from_iter(0..table.num_rows());
    let fails = |row: usize| q.value(row) > test.level();
    order.sort_by(|&a, &b| fails(a).cmp(&fails(b)).then(p.value(a).total_cmp(&p.value(b))));
    let (level, mut rows) =
        (test.level(), Json::table(&table, order.into_iter().take(MOST_ROWS), TABLE_BYTES));
    rows.0["level"] = level.into();
    let passing = q.values().iter().filter(|&&q| q <= level).count();
    Ok(Some(Section::new(
        "Enrichment",
        EnrichmentSection { tests: table.num_rows(), passing, level, table: rows },
    )))
}
