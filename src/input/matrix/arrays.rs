//! A file for each array, as GDC and GEO give them: a matrix with one column of values.

use std::path::Path;

use super::{Coordinates, Matrix, MatrixColumns, Reading};
use crate::error::{Error, Result};
use crate::genome::manifest::probe_kind;
use crate::input::detect::names;
use crate::input::settings::{Field, ImportSettings, Values};
use crate::text::number;
use crate::text::table::{Header, Line, used_width};

impl Matrix {
    pub fn on_scale(self, scale: Values) -> Self {
        Self { reading: Reading::Levels(scale), ..self }
    }

    /// The file and its first values, if its rows start with probe ids. The study decides their scale.
    pub fn of_one_array(
        path: &Path,
        lines: &[Line],
        settings: &ImportSettings,
    ) -> Result<Option<(Self, Vec<f64>)>> {
        let is_probe = |(_, cells): &Line| probe_kind(cells[0].as_bytes()).is_some();
        let Some(start) = lines.iter().position(is_probe) else { return Ok(None) };
        let has_value =
            |(_, cells): &&Line| cells.get(1).is_some_and(|cell| number::parse(cell.as_bytes()).is_some());
        let (above, rows) = lines.split_at(start - lines[..start].iter().rev().take_while(has_value).count());
        if 2 * rows.iter().filter(|row| is_probe(row)).count() <= rows.len() || !settings.columns.is_empty() {
            return Ok(None);
        }
        let width = rows.iter().map(|(_, cells)| used_width(cells)).max().unwrap_or(0).max(2);
        let mut header = Header { names: vec![String::new(); width], line: rows[0].0 - 1 };
        if let Some((_, names)) = above.last().filter(|(_, names)| names.len() >= width) {
            header.names = names[..used_width(names).max(width)].to_vec();
        }
        let named =
            |field| Vec::from_iter((1..width).filter(|&at| names::field(&header.names[at]) == Some(field)));
        let refusal = |problem: &str| Err(Error::at_line(path, rows[0].0, problem));
        let value = match named(Field::Value)[..] {
            _ if width == 2 => 1,
            [column] => column,
            _ => {
                return refusal(
                    "the probes need one column of betas; a table of several samples belongs after --matrix",
                );
            }
        };
        // GDC's coordinates are 1-based.
        let place = named(Field::Chrom).pop().zip(named(Field::Pos).pop().or(named(Field::Start).pop()));
        let coordinates =
            place.map(|(contig, position)| Coordinates::Columns { contig, position, zero_based: false });
        if settings.manifest.is_none() && coordinates.is_none() {
            return refusal(
                "the rows are probes, in a sample's file as after --matrix; place them with --manifest",
            );
        }
        let is_detection = |&column: &usize| header.names[column].to_lowercase().contains("detection");
        let columns = MatrixColumns {
            coordinates: coordinates.filter(|_| settings.manifest.is_none()),
            probe: Some(0),
            values: vec![value],
            detection: (1..width).filter(is_detection).take(1).collect(),
            ..MatrixColumns::default()
        };
        let levels =
            rows.iter().filter_map(|(_, cells)| number::parse(cells.get(value)?.as_bytes())).collect();
        let matrix = Self::new(path, columns, Reading::Levels(Values::Beta), settings);
        Ok(Some((Self { header: Some(header), ..matrix }, levels)))
    }
}
