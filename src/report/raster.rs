//! Paints a figure's scene as a PNG image, with a font that is built in.

use std::io::{self, Write};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use kuva::render::color::Color;
use kuva::render::render::{Primitive, Scene, TextAnchor};
use tiny_skia::{
    FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, StrokeDash, Transform,
};
use ttf_parser::{Face, OutlineBuilder};

/// Pixels of the image for each of the figure's: 288 to the inch.
const SCALE: f32 = 3.0;

/// Glyphs side by side, in the font's units.
struct Outline {
    path: PathBuilder,
    left: f32,
}

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.move_to(self.left + x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.line_to(self.left + x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.path.quad_to(self.left + x1, y1, self.left + x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.path.cubic_to(self.left + x1, y1, self.left + x2, y2, self.left + x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}

fn paint(colour: Option<&Color>, opacity: f64) -> Paint<'static> {
    let mut paint = Paint::default();
    if let Some(&Color::Rgb(red, green, blue)) = colour {
        paint.set_color_rgba8(red, green, blue, (255.0 * opacity) as u8);
    }
    paint
}

/// Reads the paths that `figure` writes: moves, lines, and the short step that makes a dot.
fn parse(data: &str) -> Option<Path> {
    let mut path = PathBuilder::new();
    for line in data.split('M').skip(1) {
        for (index, point) in line.trim_end_matches("h.1").split('L').enumerate() {
            let (x, y) = point.split_once(' ')?;
            let (x, y) = (x.parse().ok()?, y.parse().ok()?);
            if index == 0 {
                path.move_to(x, y);
            }
            path.line_to(x + if index == 0 { 0.01 } else { 0.0 }, y);
        }
    }
    path.finish()
}

/// Paints one of the kinds of element that `figure` and kuva's axes use.
fn draw(image: &mut Pixmap, face: &Face, element: &Primitive) -> Option<()> {
    let scale = Transform::from_scale(SCALE, SCALE);
    let pen = |width: f64, is_dashed: bool| Stroke {
        width: width as f32,
        line_cap: LineCap::Round,
        line_join: LineJoin::Round,
        dash: StrokeDash::new(vec![4.0, 4.0], 0.0).filter(|_| is_dashed),
        ..Stroke::default()
    };
    match element {
        Primitive::Line { x1, y1, x2, y2, stroke, stroke_width, .. } => {
            let path = parse(&format!("M{x1} {y1}L{x2} {y2}"))?;
            image.stroke_path(&path, &paint(Some(stroke), 1.0), &pen(*stroke_width, false), scale, None);
        }
        Primitive::Path(own) if own.fill.is_some() => {
            let paint = paint(own.fill.as_ref(), own.opacity.unwrap_or(1.0));
            image.fill_path(&parse(&own.d)?, &paint, FillRule::Winding, scale, None);
        }
        Primitive::Path(own) => {
            let pen = pen(own.stroke_width, own.stroke_dasharray.is_some());
            image.stroke_path(&parse(&own.d)?, &paint(Some(&own.stroke), 1.0), &pen, scale, None);
        }
        Primitive::Text { x, y, content, size, anchor, rotate, bold, color } => {
            let mut outline = Outline { path: PathBuilder::new(), left: 0.0 };
            for glyph in
                content.replace("\\$", "$").chars().map(|letter| face.glyph_index(letter).unwrap_or_default())
            {
                face.outline_glyph(glyph, &mut outline);
                outline.left += f32::from(face.glyph_hor_advance(glyph).unwrap_or(0));
            }
            let shift = match anchor {
                TextAnchor::Start => 0.0,
                TextAnchor::Middle => outline.left / 2.0,
                TextAnchor::End => outline.left,
            };
            let (unit, path) = (*size as f32 / f32::from(face.units_per_em()), outline.path.finish()?);
            let place = scale.pre_translate(*x as f32, *y as f32).pre_rotate(rotate.unwrap_or(0.0) as f32);
            let (place, paint) =
                (place.pre_scale(unit, -unit).pre_translate(-shift, 0.0), paint(color.as_ref(), 1.0));
            image.fill_path(&path, &paint, FillRule::Winding, place, None);
            if *bold {
                image.stroke_path(&path, &paint, &pen(f64::from(0.6 / unit), false), place, None);
            }
        }
        _ => {}
    }
    Some(())
}

pub fn write_png(scene: &Scene, out: &mut impl Write) -> io::Result<()> {
    let face = Face::parse(dejavu::sans::regular(), 0).map_err(io::Error::other)?;
    let [width, height] = [scene.width, scene.height].map(|side| (side as f32 * SCALE) as u32);
    let mut image = Pixmap::new(width, height).ok_or_else(|| io::Error::other("the figure is empty"))?;
    image.fill(tiny_skia::Color::WHITE);
    for element in &scene.elements {
        draw(&mut image, &face, element);
    }
    // Each row starts with the number of its filter, which is none. Every pixel is opaque.
    let mut rows = ZlibEncoder::new(Vec::new(), Compression::default());
    for row in image.data().chunks(4 * width as usize) {
        rows.write_all(&[0]).and_then(|()| rows.write_all(row))?;
    }
    let per_metre = ((96.0 * SCALE / 0.0254) as u32).to_be_bytes();
    let chunks = [
        [&b"IHDR"[..], &width.to_be_bytes(), &height.to_be_bytes(), &[8, 6, 0, 0, 0]].concat(),
        [&b"pHYs"[..], &per_metre, &per_metre, &[1]].concat(),
        [&b"IDAT"[..], &rows.finish()?].concat(),
        b"IEND".into(),
    ];
    out.write_all(b"\x89PNG\r\n\x1a\n")?;
    chunks.iter().try_for_each(|chunk| {
        let mut crc = Crc::new();
        crc.update(chunk);
        out.write_all(
            &[&(chunk.len() as u32 - 4).to_be_bytes()[..], chunk, &crc.sum().to_be_bytes()].concat(),
        )
    })
}
