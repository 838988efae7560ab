//! `methwave sites`.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use methwave::input::bed::{self, Interval};
use methwave::internals::sites_as_text;
use methwave::run::Results;
use methwave::{Error, Result};

use super::terminal;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The run's folder, or one test's subfolder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Only the loci here: 1-based and inclusive, as in chr19:1000-5000
    #[arg(long, value_name = "CHROM:FIRST-LAST")]
    region: Option<Interval>,
    /// Only the loci of each of these intervals in turn
    #[arg(long, value_name = "BED", conflicts_with = "region")]
    regions: Option<PathBuf>,
    /// Only these columns
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let results = Results::open(&arguments.folder)?;
    let listed = arguments.regions.as_deref().map(bed::read).transpose()?;
    let print = |(index, batch): (usize, Result<RecordBatch>)| {
        let text = sites_as_text(&select(batch?, &arguments.columns)?, index == 0)?;
        terminal::to_stdout(|out| out.write_all(text.as_bytes()))
    };
    match listed.or_else(|| arguments.region.clone().map(|region| vec![region])) {
        Some(intervals) => results.sites_in_each(&intervals)?.enumerate().try_for_each(print),
        None => results.sites()?.enumerate().try_for_each(print),
    }
}

fn select(batch: RecordBatch, names: &[String]) -> Result<RecordBatch> {
    if names.is_empty() {
        return Ok(batch);
    }
    let schema = batch.schema();
    let known = Vec::from_iter(schema.fields().iter().map(|field| field.name().as_str())).join(", ");
    let unknown = |name| Error::Refused(format!("the loci have no column '{name}'; the columns are {known}"));
    let places = names.iter().map(|name| schema.index_of(name).map_err(|_| unknown(name)));
    batch.project(&places.collect::<Result<Vec<_>>>()?).map_err(|error| Error::Refused(error.to_string()))
}
