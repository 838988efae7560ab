//! The frame of an HTML page, and the parts that its sections share. The templates escape all text.

use std::path::Path;

use askama::Template;
use askama::filters::HtmlSafe;

use super::figure::Figure;
use crate::disk::files;
use crate::error::Result;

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
pub struct Json(pub serde_json::Value);

impl std::fmt::Display for Json {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0.to_string().replace('<', "\\u003c"))
    }
}

impl HtmlSafe for Json {}

#[derive(Template)]
#[template(path = "page.html")]
struct Document<'a> {
    title: &'a str,
    sections: &'a [Section],
    style: &'a str,
    script: &'a str,
}

/// Writes a page that loads nothing.
pub fn write(path: &Path, title: &str, sections: &[Section]) -> Result<()> {
    let (style, script) = (include_str!("templates/page.css"), include_str!("templates/page.js"));
    files::write_atomic(path, |file| Document { title, sections, style, script }.write_into(file))
}
