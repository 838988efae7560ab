//! Panels with axes on one kuva scene, and marks in the data's units that make small SVG.

use std::fmt::Write;
use std::io;
use std::sync::Arc;

use kuva::backend::raster::RasterBackend;
use kuva::backend::svg::SvgBackend;
use kuva::render::axis::add_axes_and_grid;
use kuva::render::color::Color;
use kuva::render::layout::{ComputedLayout, Layout, TickFormat};
use kuva::render::render::{PathData, Primitive, Scene, TextAnchor, TextSpan};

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
    Line,
    Area,
}

pub struct Figure {
    scene: Scene,
    /// Where the next part goes.
    top: f64,
    /// The margin to the right of the panels.
    pub right: f64,
}

impl Figure {
    /// A figure that grows downwards as parts are added.
    pub fn new(width: f64) -> Self {
        let mut scene = Scene::new(width, 0.0);
        scene.font_family = Some("Helvetica, Arial, 'DejaVu Sans', sans-serif".into());
        Self { scene, top: 6.0, right: 22.0 }
    }

    fn text(
        &mut self,
        (x, y): Point,
        text: &str,
        anchor: TextAnchor,
        colour: Colour,
    ) -> Option<&mut Primitive> {
        // kuva would read text between dollar signs as a formula.
        let content = text.replace(char::is_control, " ").replace('$', "\\$");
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
        let mut left = LEFT;
        self.top += LINE;
        for (index, (name, colour, key)) in keys.into_iter().enumerate().take(MOST_KEYS + 1) {
            let name = if index == MOST_KEYS { "and more".into() } else { words::shortened(name, 40) };
            if left > LEFT && left + 20.0 + text_width(&name) > self.scene.width {
                (left, self.top) = (LEFT, self.top + LINE);
            }
            let (middle, (from, to, width)) = (
                self.top - 9.0,
                match key {
                    Key::Dot => (7.0, 7.1, 8.0),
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

    /// Adds a panel whose plotting area has this height. An axis without a title gets no margin below.
    pub fn panel(&mut self, height: f64, x: &Axis, y: &Axis) -> Panel<'_> {
        let (top, bottom) = (self.top + 6.0, self.top + 6.0 + height);
        self.top = bottom + if x.title.is_empty() { 8.0 } else { BOTTOM };
        let mut layout = Layout::new(x.range, y.range);
        (layout.suppress_x_ticks, layout.suppress_y_ticks) = (x.label.is_none(), y.label.is_none());
        (layout.show_grid, layout.tick_size) = (false, TEXT - 1);
        (layout.theme.axis_color, layout.theme.tick_color) = ("#707882".into(), "#707882".into());
        let mut frame = ComputedLayout::from_layout(&layout);
        (frame.width, frame.height, frame.x_range, frame.y_range) =
            (self.scene.width, bottom, x.range, y.range);
        (frame.margin_left, frame.margin_right, frame.margin_top, frame.margin_bottom) =
            (LEFT, self.right, top, 0.0);
        (frame.x_tick_step, frame.y_tick_step) =
            (Some(x.step(frame.plot_width() / x.tick_room())), Some(y.step(height / 45.0)));
        (frame.x_tick_format, frame.y_tick_format) = (x.format(), y.format());
        frame.recompute_transforms();
        add_axes_and_grid(&mut self.scene, &frame, &layout);
        self.text((LEFT + frame.plot_width() / 2.0, bottom + 37.0), &x.title, TextAnchor::Middle, INK);
        if let Some(Primitive::Text { rotate, .. }) =
            self.text((16.0, (top + bottom) / 2.0), &y.title, TextAnchor::Middle, INK)
        {
            *rotate = Some(-90.0);
        }
        self.scene.height = self.top;
        Panel { figure: self, frame }
    }

    /// Writes a PNG image of 288 dots an inch, in the font that kuva has built in.
    pub fn write_png(mut self, out: impl io::Write) -> io::Result<()> {
        const SCALE: f32 = 3.0;
        // kuva's painter does not scale dashes, and has bold only in rich text.
        for element in &mut self.scene.elements {
            match element {
                Primitive::Path(path) if path.stroke_dasharray.is_some() => {
                    path.stroke_dasharray = Some((4.0 * SCALE).to_string());
                }
                &mut Primitive::Text { x, y, ref content, size, anchor, bold: true, ref color, .. } => {
                    let span = TextSpan { bold: true, ..TextSpan::plain(content.replace("\\$", "$")) };
                    *element =
                        Primitive::RichText { x, y, spans: vec![span], size, anchor, color: color.clone() };
                }
                _ => {}
            }
        }
        let image =
            RasterBackend::new().with_scale(SCALE).render_scene(&self.scene).map_err(io::Error::other)?;
        // Nor does it record the resolution, so the image is encoded again.
        let mut reader = png::Decoder::new(io::Cursor::new(image)).read_info()?;
        let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
        let frame = reader.next_frame(&mut pixels)?;
        let mut encoder = png::Encoder::new(out, frame.width, frame.height);
        let per_metre = (96.0 * SCALE / 0.0254).round() as u32;
        encoder.set_color(frame.color_type);
        encoder.set_pixel_dims(Some(png::PixelDimensions {
            xppu: per_metre,
            yppu: per_metre,
            unit: png::Unit::Meter,
        }));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        Ok(writer.finish()?)
    }

    /// An SVG document that scales with its container.
    pub fn svg(&self) -> String {
        let Scene { width, height, .. } = self.scene;
        let start =
            format!(r#"<svg viewBox="0 0 {width} {height}" stroke-linecap="round" stroke-linejoin="round" "#);
        SvgBackend::new().render_scene(&self.scene).replacen("<svg ", &start, 1)
    }
}

/// Draws in the data's units. Points that are not finite are left out, and those beyond the axes are
/// moved onto the edge.
pub struct Panel<'a> {
    figure: &'a mut Figure,
    frame: ComputedLayout,
}

impl Panel<'_> {
    /// A point in the figure's pixels.
    pub fn pixel(&self, (x, y): Point) -> Point {
        let ComputedLayout { x_range, y_range, .. } = self.frame;
        (self.frame.map_x(x.clamp(x_range.0, x_range.1)), self.frame.map_y(y.clamp(y_range.0, y_range.1)))
    }

    /// Appends a line through the points to a path. A single point makes a dot.
    fn trace(&self, path: &mut String, points: impl IntoIterator<Item = Point>) {
        let mut count = 0;
        for point in points.into_iter().filter(|(x, y)| !x.is_nan() && !y.is_nan()) {
            let (x, y) = self.pixel(point);
            let [x, y] = [x, y].map(|pixel| (pixel * 10.0 + 0.5) as u32);
            write!(path, "{}{}.{} {}.{}", if count == 0 { 'M' } else { 'L' }, x / 10, x % 10, y / 10, y % 10)
                .ok();
            count += 1;
        }
        if count == 1 {
            path.push_str("h.1");
        }
    }

    /// Draws several lines of one style.
    pub fn lines<L: IntoIterator<Item = Point>>(
        &mut self,
        lines: impl IntoIterator<Item = L>,
        colour: Colour,
        width: f64,
    ) {
        let mut path = String::new();
        lines.into_iter().for_each(|line| self.trace(&mut path, line));
        self.figure.stroke(path, colour, width, false);
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, colour: Colour, width: f64) {
        self.lines([points], colour, width);
    }

    pub fn dots(&mut self, points: impl IntoIterator<Item = Point>, colour: Colour, diameter: f64) {
        self.lines(points.into_iter().map(|point| [point]), colour, diameter);
    }

    /// A dashed guide.
    pub fn guide(&mut self, ends: [Point; 2]) {
        let mut path = String::new();
        self.trace(&mut path, ends);
        self.figure.stroke(path, GREY, 1.0, true);
    }

    /// A dashed guide across the panel.
    pub fn level(&mut self, y: f64) {
        self.guide([(f64::NEG_INFINITY, y), (f64::INFINITY, y)]);
    }

    /// Fills polygons.
    pub fn areas<A: IntoIterator<Item = Point>>(
        &mut self,
        areas: impl IntoIterator<Item = A>,
        colour: Colour,
        opacity: f64,
    ) {
        let mut d = String::new();
        areas.into_iter().for_each(|area| self.trace(&mut d, area));
        if !d.is_empty() {
            let (fill, opacity) = (Some(colour.into()), Some(opacity));
            let path =
                PathData { d, fill, stroke: Color::None, stroke_width: 0.0, opacity, stroke_dasharray: None };
            self.figure.scene.add(Primitive::Path(Box::new(path)));
        }
    }

    /// Fills boxes, given by opposite corners. None is narrower than `least` pixels.
    pub fn boxes(
        &mut self,
        boxes: impl IntoIterator<Item = [Point; 2]>,
        least: f64,
        colour: Colour,
        opacity: f64,
    ) {
        let least = least * (self.frame.x_range.1 - self.frame.x_range.0) / self.frame.plot_width();
        let corners = |[(left, low), (right, high)]: [Point; 2]| {
            let extra = (least - (right - left)).max(0.0) / 2.0;
            [(left - extra, low), (right + extra, low), (right + extra, high), (left - extra, high)]
        };
        self.areas(boxes.into_iter().map(corners), colour, opacity);
    }

    /// Writes text centred `below` pixels under a point, and inside the figure.
    pub fn label(&mut self, point: Point, below: f64, text: &str, colour: Colour) {
        let ((x, y), half) = (self.pixel(point), text_width(text) / 2.0);
        let x = x.min(self.figure.scene.width - half).max(LEFT / 2.0 + half);
        self.figure.text((x, y + below), text, TextAnchor::Middle, colour);
    }

    /// Shows this text when the pointer rests on what `draw` adds.
    pub fn tip(&mut self, text: &str, draw: impl FnOnce(&mut Self)) {
        let title = Some(text.replace(char::is_control, " "));
        self.figure.scene.add(Primitive::GroupStart { transform: None, title, extra_attrs: None });
        draw(self);
        self.figure.scene.add(Primitive::GroupEnd);
    }
}
