//! The HTML page. All text enters it here, and is escaped here.

use std::fmt::{self, Write as _};
use std::io::Write;
use std::path::Path;

use super::figure::Figure;
use crate::disk::files;
use crate::error::Result;

/// The page may load nothing, whatever it holds.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// Text that stays text in an element or a quoted attribute.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&#39;"),
            _ => out.write_char(letter),
        })
    }
}

pub struct Page {
    title: String,
    navigation: String,
    body: String,
}

impl Page {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), navigation: String::new(), body: String::new() }
    }

    /// The size of what has been added.
    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    /// Adds markup, which is never the user's.
    pub fn markup(&mut self, markup: &'static str) -> &mut Self {
        self.body += markup;
        self
    }

    /// Adds an element that holds text. `tag` may have attributes.
    pub fn element(&mut self, tag: &'static str, text: &str) -> &mut Self {
        writeln!(self.body, "<{tag}>{}</{}>", Escaped(text), tag.split(' ').next().unwrap_or(tag)).ok();
        self
    }

    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.element("p", text)
    }

    /// Something that the reader must know before relying on the results.
    pub fn notice(&mut self, text: &str) -> &mut Self {
        self.element("p class=\"notice\"", text)
    }

    /// A link to another file of the run.
    pub fn link(&mut self, target: &str, text: &str) -> &mut Self {
        write!(self.body, "<a href=\"{}\">{}</a>", Escaped(target), Escaped(text)).ok();
        self
    }

    /// Starts a section, which the navigation lists.
    pub fn section(&mut self, name: &'static str) -> &mut Self {
        let id = name.to_lowercase();
        write!(self.navigation, "<a href=\"#{id}\">{name}</a>").ok();
        writeln!(self.body, "<h2 id=\"{id}\">{name}</h2>").ok();
        self
    }

    /// Adds a table of a few rows.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        self.markup("<div class=\"scroll\"><table><thead><tr>");
        header.iter().fold(&mut *self, |page, name| page.element("th", name)).markup("</tr></thead><tbody>");
        for row in rows {
            row.iter().fold(self.markup("<tr>"), |page, cell| page.element("td", cell)).markup("</tr>");
        }
        self.markup("</tbody></table></div>")
    }

    pub fn figure(&mut self, title: &str, figure: &Figure, caption: &str) -> &mut Self {
        self.markup("<figure>").element("h3", title);
        self.body += &figure.svg();
        self.element("figcaption", caption).markup("</figure>")
    }

    /// Adds figures of which the reader sees one at a time, chosen by its name.
    pub fn figure_choice(&mut self, title: &str, figures: &[(String, Figure)], caption: &str) -> &mut Self {
        self.markup("<figure class=\"choice\">").element("h3", title);
        self.markup("<select aria-label=\"Colour by\">");
        figures.iter().fold(&mut *self, |page, (name, _)| page.element("option", name)).markup("</select>");
        self.body.extend(figures.iter().map(|(_, figure)| figure.svg()));
        self.element("figcaption", caption).markup("</figure>")
    }

    /// Adds the SVG of a region's figure, for the script to show.
    pub fn hidden_figure(&mut self, rank: usize, svg: &str) {
        writeln!(self.body, "<template id=\"figure-{rank}\">{svg}</template>").ok();
    }

    /// Adds a sortable, searchable table, which the script makes from `data`.
    pub fn data_table(&mut self, id: &'static str, data: &serde_json::Value) -> &mut Self {
        let json = data.to_string().replace('<', "\\u003c");
        writeln!(
            self.body,
            "<div class=\"data\" id=\"{id}\"><script type=\"application/json\">{json}</script></div>"
        )
        .ok();
        self.element("noscript", "This table needs JavaScript.")
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write_atomic(path, |file| {
            write!(
                file,
                "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
                 <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
                 <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
                 <link rel=\"icon\" href=\"data:,\"><title>{} · methwave</title>\n<style>{}</style></head>\n\
                 <body><nav><a href=\"#top\" class=\"brand\">methwave</a>{}</nav>\n<main id=\"top\">\n{}</main>\n\
                 <script>{}</script></body></html>\n",
                Escaped(&self.title),
                include_str!("page.css"),
                self.navigation,
                self.body,
                include_str!("page.js")
            )
        })
    }
}
