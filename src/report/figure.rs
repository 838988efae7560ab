//! Panels with axes on one kuva scene, and marks in the data's units that make small SVG.

mod file;
mod panel;
mod pdf;

use std::sync::Arc;

use kuva::backend::svg::SvgBackend;
use kuva::render::axis::add_axes_and_grid;
use kuva::render::color::Color;
use kuva::render::layout::{ComputedLayout, Layout, TickFormat};
pub use kuva::render::render::TextAnchor;
use kuva::render::render::{PathData, Primitive, Scene};

pub use file::FileType;
pub use panel::Panel;

use super::colours::{Colour, GREY, INK};
use super::words;

/// The size of all text but titles.
const TEXT: u32 = 12;
/// The margin that holds the vertical axis.
const LEFT: f64 = 68.0;
/// The margin that holds the horizontal axis.
const BOTTOM: f64 = 46.0;
/// The height of a line of text.
pub const LINE: f64 = 18.0;
const MOST_KEYS: usize = 16;

pub type Point = (f64, f64);

impl From<Colour> for Color {
    fn from(Colour(red, green, blue): Colour) -> Self {
        Self::Rgb(red, green, blue)
    }
}

impl Colour {
    /// Reads a colour's English name, or `#rrggbb`.
    pub fn parse(text: &str) -> Option<Self> {
        // kuva cuts the text between bytes.
        let Color::Rgb(red, green, blue) = Color::from(Some(text.trim()).filter(|text| text.is_ascii())?)
        else {
            return None;
        };
        Some(Self(red, green, blue))
    }
}

/// Text without the characters that XML forbids.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// About the width of a line of ordinary text, in the widest font that may show it.
pub fn text_width(text: &str) -> f64 {
    let width = |letter: char| match letter {
        ' ' | ',' | '.' | 'i' | 'l' | 'j' | 't' | 'f' | 'r' => 0.36,
        _ if letter.is_ascii_lowercase() || letter.is_ascii_digit() => 0.64,
        _ => 0.75,
    };
    f64::from(TEXT) * text.chars().map(width).sum::<f64>()
}

#[derive(Debug, Clone)]
pub struct Axis {
    title: String,
    pub range: (f64, f64),
    /// Writes a tick's label. Without it there are no ticks.
    label: Option<fn(f64) -> String>,
    /// Whether ticks fall only on whole numbers.
    is_whole: bool,
}

impl Axis {
    /// An axis from `low` to `high`, which may be equal.
    pub fn new(title: impl Into<String>, low: f64, high: f64) -> Self {
        let range = match high - low {
            span if !span.is_finite() => (0.0, 1.0),
            span if span <= 1e-9 * high.abs().max(1.0) => (low - 0.5, low + 0.5),
            _ => (low, high),
        };
        Self { title: title.into(), range, label: Some(|tick| words::rounded(tick, 6)), is_whole: false }
    }

    /// An axis that holds these values with a little room.
    pub fn spanning(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let values = values.into_iter().filter(|value| value.is_finite());
        let (low, high) =
            values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), own| (low.min(own), high.max(own)));
        Self::new(title, low - 0.05 * (high - low), high + 0.05 * (high - low))
    }

    /// Ticks at whole numbers only, with these labels.
    pub fn whole(self, label: fn(f64) -> String) -> Self {
        Self { label: Some(label), is_whole: true, ..self }
    }

    /// For values that are decimal logarithms of counts.
    pub fn powers(self) -> Self {
        self.whole(|tick| {
            let value = libm::exp10(tick);
            if (0.0..6.0).contains(&tick) {
                words::count(value.round() as usize)
            } else if tick < 0.0 {
                words::rounded(value, 1)
            } else {
                format!("1e{tick}")
            }
        })
    }

    /// For sizes that grow leftwards, and so are given as negative.
    pub fn of_sizes(self) -> Self {
        Self { label: Some(|tick| words::rounded(tick.abs(), 6)), ..self }
    }

    pub fn without_ticks(self) -> Self {
        Self { label: None, ..self }
    }

    fn step(&self, ticks: f64) -> f64 {
        let step = kuva::render::render_utils::compute_tick_step(
            self.range.0,
            self.range.1,
            ticks.max(3.0) as usize,
        );
        if self.is_whole { step.floor().max(1.0) } else { step }
    }

    /// The pixels to aim at between ticks, which kuva's round steps may shrink by nearly half.
    fn tick_room(&self) -> f64 {
        self.label.map_or(0.0, |label| 2.1 * text_width(&label(self.range.1.round()))).max(80.0)
    }

    fn format(&self) -> TickFormat {
        self.label.map_or(TickFormat::Auto, |label| TickFormat::Custom(Arc::new(label)))
    }
}

/// How a legend shows a series.
#[derive(Debug, Clone, Copy)]
pub enum Key {
    Dot,
    /// A dot of this diameter.
    Disc(f64),
    Line,
    Area,
}

pub struct Figure {
    scene: Scene,
    /// Where the next part goes.
    top: f64,
    /// The margins beside the panels.
    pub left: f64,
    pub right: f64,
}

impl Figure {
    /// A figure that grows downwards as parts are added.
    pub fn new(width: f64) -> Self {
        let mut scene = Scene::new(width, 0.0);
        scene.font_family = Some("Helvetica, Arial, 'DejaVu Sans', sans-serif".into());
        Self { scene, top: 6.0, left: LEFT, right: 22.0 }
    }

    pub fn width(&self) -> f64 {
        self.scene.width
    }

    fn text(
        &mut self,
        (x, y): Point,
        text: &str,
        anchor: TextAnchor,
        colour: Colour,
    ) -> Option<&mut Primitive> {
        // kuva would read text between dollar signs as a formula.
        let content = printable(text).replace('$', "\\$");
        let color = Some(colour.into());
        self.scene.add(Primitive::Text {
            x,
            y,
            content,
            size: TEXT,
            anchor,
            rotate: None,
            bold: false,
            color,
        });
        self.scene.elements.last_mut()
    }

    pub fn title(&mut self, title: &str) {
        self.top += LINE + 4.0;
        let title = words::shortened(title, (self.scene.width / 9.0) as usize);
        if let Some(Primitive::Text { size, bold, .. }) =
            self.text((LEFT, self.top - 6.0), &title, TextAnchor::Start, INK)
        {
            (*size, *bold) = (TEXT + 2, true);
        }
    }

    pub fn remark(&mut self, remark: &str) {
        self.top += LINE;
        self.text((LEFT, self.top - 5.0), remark, TextAnchor::Start, GREY);
    }

    /// Adds keys in as many lines as they need.
    pub fn legend<'a>(&mut self, keys: impl IntoIterator<Item = (&'a str, Colour, Key)>) {
        let mut left = self.left;
        self.top += LINE;
        for (index, (name, colour, key)) in keys.into_iter().enumerate().take(MOST_KEYS + 1) {
            let name = if index == MOST_KEYS { "and more".into() } else { words::shortened(name, 40) };
            if left > self.left && left + 20.0 + text_width(&name) > self.scene.width {
                (left, self.top) = (self.left, self.top + LINE);
            }
            let (middle, (from, to, width)) = (
                self.top - 9.0,
                match key {
                    Key::Dot => (7.0, 7.1, 8.0),
                    Key::Disc(diameter) => (7.0, 7.1, diameter),
                    Key::Line => (1.0, 13.0, 2.5),
                    Key::Area => (5.0, 9.0, 11.0),
                },
            );
            self.stroke(
                format!("M{:.1} {middle}L{:.1} {middle}", left + from, left + to),
                colour,
                width,
                false,
            );
            self.text((left + 19.0, middle + 4.0), &name, TextAnchor::Start, INK);
            left += text_width(&name) + 32.0;
        }
    }

    fn stroke(&mut self, d: String, colour: Colour, stroke_width: f64, is_dashed: bool) {
        if !d.is_empty() {
            let stroke_dasharray = is_dashed.then(|| "4 4".into());
            let path = PathData {
                d,
                fill: None,
                stroke: colour.into(),
                stroke_width,
                opacity: None,
                stroke_dasharray,
            };
            self.scene.add(Primitive::Path(Box::new(path)));
        }
    }

    /// Makes room for a plotting area of this height, and a margin below it.
    fn frame(&mut self, height: f64, margin: f64, x: &Axis, y: &Axis) -> (ComputedLayout, Layout) {
        let (top, bottom) = (self.top + 6.0, self.top + 6.0 + height);
        (self.top, self.scene.height) = (bottom + margin, bottom + margin);
        let mut layout = Layout::new(x.range, y.range);
        (layout.suppress_x_ticks, layout.suppress_y_ticks) = (x.label.is_none(), y.label.is_none());
        (layout.show_grid, layout.tick_size) = (false, TEXT - 1);
        (layout.theme.axis_color, layout.theme.tick_color) = ("#707882".into(), "#707882".into());
        let mut frame = ComputedLayout::from_layout(&layout);
        (frame.width, frame.height, frame.x_range, frame.y_range) =
            (self.scene.width, bottom, x.range, y.range);
        (frame.margin_left, frame.margin_right, frame.margin_top, frame.margin_bottom) =
            (self.left, self.right, top, 0.0);
        (frame.x_tick_step, frame.y_tick_step) =
            (Some(x.step(frame.plot_width() / x.tick_room())), Some(y.step(height / 45.0)));
        (frame.x_tick_format, frame.y_tick_format) = (x.format(), y.format());
        frame.recompute_transforms();
        (frame, layout)
    }

    /// Adds a panel whose axes are not drawn.
    pub fn canvas(&mut self, height: f64, x: &Axis, y: &Axis) -> Panel<'_> {
        Panel { frame: self.frame(height, 8.0, x, y).0, figure: self }
    }

    /// Adds a panel whose plotting area has this height. An axis without a title gets no margin below.
    pub fn panel(&mut self, height: f64, x: &Axis, y: &Axis) -> Panel<'_> {
        let (frame, layout) = self.frame(height, if x.title.is_empty() { 8.0 } else { BOTTOM }, x, y);
        add_axes_and_grid(&mut self.scene, &frame, &layout);
        self.text(
            (self.left + frame.plot_width() / 2.0, frame.height + 37.0),
            &x.title,
            TextAnchor::Middle,
            INK,
        );
        self.upright_text((16.0, frame.height - height / 2.0), &y.title, TextAnchor::Middle);
        Panel { figure: self, frame }
    }

    fn upright_text(&mut self, pixel: Point, text: &str, anchor: TextAnchor) {
        if let Some(Primitive::Text { rotate, .. }) = self.text(pixel, text, anchor, INK) {
            *rotate = Some(-90.0);
        }
    }

    /// An SVG document that scales with its container.
    pub fn svg(&self) -> String {
        let Scene { width, height, .. } = self.scene;
        let start =
            format!(r#"<svg viewBox="0 0 {width} {height}" stroke-linecap="round" stroke-linejoin="round" "#);
        SvgBackend::new().render_scene(&self.scene).replacen("<svg ", &start, 1)
    }
}
