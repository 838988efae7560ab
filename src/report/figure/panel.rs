//! The marks of one panel.

use std::fmt::Write;

use kuva::render::color::Color;
use kuva::render::layout::ComputedLayout;
use kuva::render::render::{PathData, Primitive, TextAnchor};

use super::{Figure, LEFT, Point, printable, text_width};
use crate::report::colours::{Colour, GREY, INK};

/// Draws in the data's units. Points that are not finite are left out, and those beyond the axes are
/// moved onto the edge.
pub struct Panel<'a> {
    pub(super) figure: &'a mut Figure,
    pub(super) frame: ComputedLayout,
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

    /// Writes text some pixels from a point.
    pub fn text(&mut self, point: Point, (right, below): Point, text: &str, anchor: TextAnchor) {
        let (x, y) = self.pixel(point);
        self.figure.text((x + right, y + below), text, anchor, INK);
    }

    /// Writes text that reads upwards and ends at a point.
    pub fn upright_text(&mut self, point: Point, text: &str) {
        let (x, y) = self.pixel(point);
        self.figure.upright_text((x + 4.0, y), text, TextAnchor::End);
    }

    /// Names dots in this order, each above, below or beside it, where that covers no other name or dot.
    pub fn name_points(&mut self, names: &[(Point, String)]) {
        // The middle and half the size of each thing that is in the way.
        let mut taken: Vec<_> = names.iter().map(|(point, _)| (self.pixel(*point), (3.0, 3.0))).collect();
        let ComputedLayout { margin_left, margin_top, width, height, .. } = self.frame;
        for (point, name) in names {
            let ((x, y), half) = (self.pixel(*point), text_width(name) / 2.0);
            let is_free = |&(x, y): &Point| {
                let is_inside =
                    x - half > margin_left && x + half < width && y > margin_top && y + 6.0 < height;
                is_inside
                    && taken
                        .iter()
                        .all(|(at, size)| (at.0 - x).abs() > half + size.0 || (at.1 - y).abs() > 6.5 + size.1)
            };
            let places = [(x, y - 11.0), (x, y + 12.0), (x + half + 6.0, y), (x - half - 6.0, y)];
            if let Some((x, y)) = places.into_iter().find(is_free) {
                self.figure.text((x, y + 4.0), name, TextAnchor::Middle, INK);
                taken.push(((x, y), (half, 6.5)));
            }
        }
    }

    /// Shows this text when the pointer rests on what `draw` adds.
    pub fn tip(&mut self, text: &str, draw: impl FnOnce(&mut Self)) {
        let title = Some(printable(text));
        self.figure.scene.add(Primitive::GroupStart { transform: None, title, extra_attrs: None });
        draw(self);
        self.figure.scene.add(Primitive::GroupEnd);
    }
}
