//! The frame of an HTML page, and the parts that its sections share. The templates escape all text.

use std::path::Path;

use arrow_array::RecordBatch;
use askama::Template;
use askama::filters::HtmlSafe;
use serde_json::{Value, json};

use super::figure::Figure;
use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result};
use crate::results::tsv::{self, CellValue};
use crate::text::cells::Number;

/// A part of a page, rendered.
pub struct Section {
    /// Its heading, which the navigation lists. The first section has none.
    name: &'static str,
    html: String,
}

impl Section {
    pub fn new(name: &'static str, content: impl Template) -> Self {
        Self { name, html: content.to_string() }
    }

    pub fn bytes(&self) -> usize {
        self.html.len()
    }
}

/// A figure with its title and caption.
#[derive(Template)]
#[template(path = "figure.html")]
pub struct Captioned {
    title: String,
    figure: Figure,
    caption: String,
}

impl HtmlSafe for Captioned {}

impl Captioned {
    pub fn new(title: impl Into<String>, figure: Figure, caption: impl Into<String>) -> Self {
        Self { title: title.into(), figure, caption: caption.into() }
    }
}

/// Data for the page's script, which cannot end the element that holds it.
pub struct Json(pub Value);

impl Json {
    fn text(value: &Value) -> String {
        value.to_string().replace('<', "\\u003c")
    }

    /// The room that a value takes in the page.
    pub fn bytes(value: &Value) -> usize {
        Self::text(value).len() + 1
    }

    /// The `header` of a table, and the `cells` of as many of these rows as fit in some bytes. Numbers
    /// are as in our text files.
    pub fn table(table: &RecordBatch, rows: impl Iterator<Item = usize>, mut bytes: usize) -> Self {
        let header: Vec<_> = table.schema_ref().fields().iter().map(|field| field.name()).collect();
        let cell = |row: usize, name: &str, column| match tsv::value(column, row) {
            CellValue::Real(number) if name != "q" => json!(Number(number).to_string().parse::<f64>().ok()),
            other => json!(other),
        };
        let cells = rows.map(|row| {
            header.iter().zip(table.columns()).map(|(name, column)| cell(row, name, column)).collect()
        });
        let cells = cells.map_while(|row: Value| {
            bytes = bytes.checked_sub(Self::bytes(&row))?;
            Some(row)
        });
        Self(json!({ "cells": cells.collect::<Value>(), "header": header }))
    }

    /// The rows of such a table.
    pub fn rows(&self) -> usize {
        self.0["cells"].as_array().map_or(0, Vec::len)
    }
}

impl std::fmt::Display for Json {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&Self::text(&self.0))
    }
}

impl HtmlSafe for Json {}

#[derive(Template)]
#[template(path = "page.html")]
struct Document<'a> {
    title: &'a str,
    sections: &'a [Section],
    style: &'a str,
    scripts: [&'a str; 4],
}

/// A page that loads nothing, yet to be moved into place.
pub fn file(path: &Path, title: &str, sections: &[Section]) -> Result<AtomicFile> {
    let scripts = [
        include_str!("templates/table.js"),
        include_str!("templates/region.js"),
        include_str!("templates/figures.js"),
        include_str!("templates/page.js"),
    ];
    let (style, mut file) = (include_str!("templates/page.css"), AtomicFile::create(path)?);
    Document { title, sections, style, scripts }.write_into(&mut file).at(path).map(|()| file)
}
