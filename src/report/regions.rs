//! The section on the regions: their table, and the figures of the best.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use askama::Template;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::colours::Colouring;
use super::page::{Json, Section};
use super::view::View;
use super::{Finished, region, words};
use crate::error::Result;
use crate::genome::bed::Interval;
use crate::results::regions::{Listed, RegionTable};
use crate::results::sites::SiteTable;

/// The table holds the called regions, and candidates up to this many rows,
const LEAST_ROWS: usize = 1000;
/// within this many bytes.
const TABLE_BYTES: usize = 2_500_000;
/// Figures of regions are added while the page stays within this many bytes, without the table.
const PAGE_BYTES: usize = 6_500_000;

/// The regions, and those of them that the page holds.
pub struct RegionList {
    pub table: RegionTable,
    /// How many pass.
    pub called: usize,
    /// The cells of the page's table.
    rows: Vec<Value>,
    /// How many get a figure, if the bytes allow.
    figures: usize,
}

#[derive(Template)]
#[template(path = "regions.html")]
struct RegionsSection {
    rows: usize,
    candidates: usize,
    called: usize,
    level: f64,
    table: Json,
    /// Each one's rank and SVG.
    figures: Vec<(usize, String)>,
}

fn cell(column: &ArrayRef, row: usize) -> Value {
    match column.data_type() {
        _ if column.is_null(row) => Value::Null,
        DataType::Int64 => json!(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => json!(column.as_primitive::<Float64Type>().value(row)),
        _ => json!(column.as_string_opt::<i32>().map(|texts| texts.value(row))),
    }
}

impl RegionList {
    pub fn read(test: &Finished) -> Result<Self> {
        let (table, mut bytes) = (RegionTable::open(&test.folder)?, 0);
        let called = table.called(test.level()).len();
        let rows = (0..table.listed.len().min(called.max(LEAST_ROWS)))
            .map(|row| Json(table.batch.columns().iter().map(|column| cell(column, row)).collect()))
            .take_while(|row| {
                bytes += row.to_string().len();
                bytes <= TABLE_BYTES
            });
        let rows: Vec<_> = rows.map(|row| row.0).collect();
        // A larger study can afford more figures.
        let affordable = (30 + test.summary.loci / 40_000).min(200);
        Ok(Self { figures: called.clamp(10, affordable).min(rows.len()), table, called, rows })
    }

    pub fn called(&self) -> &[Listed] {
        &self.table.listed[..self.called]
    }

    pub fn drawn(&self) -> &[Listed] {
        &self.table.listed[..self.figures]
    }

    /// The called regions that overlap an interval.
    pub fn called_in(&self, Interval { chrom, start, end, .. }: &Interval) -> Vec<(u32, u32)> {
        let overlaps = |own: &&Listed| own.start < *end && *start < own.end && own.chrom == *chrom;
        self.called().iter().filter(overlaps).map(|own| (own.start, own.end)).collect()
    }

    /// The gene whose promoter or body a region touches.
    pub fn gene(&self, region: &Listed) -> Option<&str> {
        let touches = matches!(self.table.text(region, "gene_relation"), Some("promoter" | "body"));
        self.table.text(region, "gene").filter(|_| touches)
    }

    /// The section, after `bytes` of the page.
    pub fn section(
        &self,
        mut bytes: usize,
        test: &Finished,
        table: &SiteTable,
        groups: &Colouring,
        views: &[(Interval, Range<usize>)],
    ) -> Result<Section> {
        let draw = |(own, (interval, rows)): (&Listed, &(Interval, Range<usize>))| {
            if rows.is_empty() {
                return Ok(None);
            }
            let gene =
                self.gene(own).map(|gene| format!(" ({})", words::shortened(gene, 20))).unwrap_or_default();
            let title = format!(
                "{}. {}{gene}: difference {:+.3}, q = {}",
                own.rank,
                words::place(&words::shortened(&own.chrom, 24), own.start, own.end),
                own.diff,
                words::rounded(own.q, 2)
            );
            let view = View::read(test, table, groups, interval.clone(), rows.clone())?;
            Ok(Some((own.rank, region::draw(test, groups, &view, &title, &[(own.start, own.end)]).svg())))
        };
        let mut figures: Vec<_> = self
            .drawn()
            .par_iter()
            .zip(views)
            .map(draw)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        figures.retain(|(_, svg)| {
            bytes += svg.len();
            bytes <= PAGE_BYTES
        });

        let header: Vec<_> =
            self.table.batch.schema_ref().fields().iter().map(|field| field.name()).collect();
        let folder = if test.has_siblings { format!("DIR/{}", test.summary.test) } else { "DIR".into() };
        let (level, candidates) = (test.level(), self.table.listed.len());
        let table = Json(json!({ "header": header, "cells": self.rows, "level": level, "folder": folder }));
        let (rows, called) = (self.rows.len(), self.called);
        Ok(Section::new("Regions", RegionsSection { rows, candidates, called, level, table, figures }))
    }
}
