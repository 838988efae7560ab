//! A scene as a PDF page, with its text in embedded subsets of DejaVu Sans.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use flate2::write::ZlibEncoder;
use kuva::render::color::Color;
use kuva::render::render::{PathData, Primitive, Scene, TextAnchor};
use pdf_writer::types::{CidFontType, FontFlags, LineCapStyle, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;
use ttf_parser::Face;

/// A pixel is 1/96 of an inch, and a point 1/72.
const POINTS: f32 = 0.75;
const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

/// A font, and the glyphs that the page uses.
struct Font {
    name: &'static str,
    data: &'static [u8],
    face: Face<'static>,
    subset: GlyphRemapper,
    /// The letter and the width, in thousandths of the size, of each glyph of the subset.
    glyphs: BTreeMap<u16, (char, f32)>,
}

fn deflated(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

impl Font {
    fn new(name: &'static str, data: &'static [u8]) -> io::Result<Self> {
        let face = Face::parse(data, 0).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { name, data, face, subset: GlyphRemapper::new(), glyphs: BTreeMap::new() })
    }

    fn thousandths(&self, units: impl Into<f32>) -> f32 {
        1000.0 * units.into() / f32::from(self.face.units_per_em())
    }

    /// The text as numbers of glyphs, and its width at size 1.
    fn encode(&mut self, text: &str) -> (Vec<u8>, f32) {
        let (mut bytes, mut width) = (Vec::new(), 0.0);
        for letter in text.chars() {
            let letter =
                if self.face.glyph_index(letter).is_some() { letter } else { char::REPLACEMENT_CHARACTER };
            let glyph = self.face.glyph_index(letter).unwrap_or_default();
            let (own, advance) = (
                self.subset.remap(glyph.0),
                self.thousandths(self.face.glyph_hor_advance(glyph).unwrap_or(0)),
            );
            self.glyphs.insert(own, (letter, advance));
            bytes.extend(own.to_be_bytes());
            width += advance / 1000.0;
        }
        (bytes, width)
    }

    /// Writes its objects, the first of which is the font.
    fn embed(&self, pdf: &mut Pdf, [font, glyphs, descriptor, file, letters]: [Ref; 5]) -> io::Result<()> {
        // A subset's name starts with six capitals.
        let name = format!("METHWV+{}", self.name);
        let name = Name(name.as_bytes());
        pdf.type0_font(font)
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(glyphs)
            .to_unicode(letters);
        let (mut cid, mut map) = (pdf.cid_font(glyphs), UnicodeCmap::new(Name(b"Custom"), IDENTITY));
        cid.subtype(CidFontType::Type2).base_font(name).system_info(IDENTITY).font_descriptor(descriptor);
        let mut widths = cid.cid_to_gid_map_predefined(Name(b"Identity")).widths();
        for (&glyph, &(letter, width)) in &self.glyphs {
            widths.consecutive(glyph, [width]);
            map.pair(glyph, letter);
        }
        drop(widths);
        drop(cid);
        pdf.cmap(letters, &map.finish());
        let bounds = self.face.global_bounding_box();
        let [left, bottom, right, top] =
            [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(|own| self.thousandths(own));
        pdf.font_descriptor(descriptor)
            .name(name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(self.thousandths(self.face.ascender()))
            .descent(self.thousandths(self.face.descender()))
            .cap_height(self.thousandths(self.face.capital_height().unwrap_or(self.face.ascender())))
            .stem_v(80.0)
            .font_file2(file);
        let subset = subsetter::subset(self.data, 0, &self.subset)
            .map_err(|error| io::Error::other(error.to_string()))?;
        pdf.stream(file, &deflated(&subset)?)
            .filter(Filter::FlateDecode)
            .pair(Name(b"Length1"), subset.len() as i32);
        Ok(())
    }
}

fn rgb(colour: Option<&Color>) -> [f32; 3] {
    match colour {
        Some(&Color::Rgb(red, green, blue)) => [red, green, blue].map(|own| f32::from(own) / 255.0),
        _ => [0.0; 3],
    }
}

/// Follows one of our paths, whose only commands are M, L and the `h.1` that makes a dot.
fn trace(page: &mut Content, path: &str) {
    for line in path.split('M').skip(1) {
        for (index, point) in line.trim_end_matches("h.1").split('L').enumerate() {
            let Some((Ok(x), Ok(y))) = point.split_once(' ').map(|(x, y)| (x.parse(), y.parse())) else {
                continue;
            };
            if index == 0 {
                page.move_to(x, y)
            } else {
                page.line_to(x, y)
            };
            if line.ends_with("h.1") {
                page.line_to(x + 0.1, y);
            }
        }
    }
}

pub fn write(scene: &Scene, mut out: impl Write) -> io::Result<()> {
    let mut fonts = [
        Font::new("DejaVuSans", dejavu::sans::regular())?,
        Font::new("DejaVuSans-Bold", dejavu::sans::bold())?,
    ];
    let (mut page, mut opacities) = (Content::new(), BTreeSet::new());
    let (width, height) = (POINTS * scene.width as f32, POINTS * scene.height as f32);
    page.transform([POINTS, 0.0, 0.0, -POINTS, 0.0, height]);
    page.set_line_cap(LineCapStyle::RoundCap).set_line_join(LineJoinStyle::RoundJoin);
    for element in &scene.elements {
        page.save_state();
        match element {
            &Primitive::Line { x1, y1, x2, y2, ref stroke, stroke_width, .. } => {
                let [red, green, blue] = rgb(Some(stroke));
                page.set_stroke_rgb(red, green, blue).set_line_width(stroke_width as f32);
                page.move_to(x1 as f32, y1 as f32).line_to(x2 as f32, y2 as f32).stroke();
            }
            Primitive::Path(path) => {
                let PathData { d, fill, stroke, stroke_width, opacity, stroke_dasharray } = &**path;
                let ([red, green, blue], percent) =
                    (rgb(fill.as_ref().or(Some(stroke))), (100.0 * opacity.unwrap_or(1.0)) as u8);
                opacities.insert(percent);
                page.set_parameters(Name(format!("O{percent}").as_bytes()))
                    .set_line_width(*stroke_width as f32);
                page.set_stroke_rgb(red, green, blue).set_fill_rgb(red, green, blue);
                page.set_dash_pattern(stroke_dasharray.iter().map(|_| 4.0), 0.0);
                trace(&mut page, d);
                if fill.is_some() {
                    page.fill_nonzero()
                } else {
                    page.stroke()
                };
            }
            &Primitive::Text { x, y, ref content, size, anchor, rotate, bold, ref color } => {
                let (font, [red, green, blue]) = (&mut fonts[usize::from(bold)], rgb(color.as_ref()));
                let ((glyphs, width), size) = (font.encode(&content.replace("\\$", "$")), size as f32);
                let back = size
                    * width
                    * match anchor {
                        TextAnchor::Start => 0.0,
                        TextAnchor::Middle => 0.5,
                        TextAnchor::End => 1.0,
                    };
                let (sine, cosine) = libm::sincosf(rotate.unwrap_or(0.0).to_radians() as f32);
                page.set_fill_rgb(red, green, blue).begin_text().set_font(Name(font.name.as_bytes()), size);
                page.set_text_matrix([
                    cosine,
                    sine,
                    sine,
                    -cosine,
                    x as f32 - back * cosine,
                    y as f32 - back * sine,
                ]);
                page.show(Str(&glyphs)).end_text();
            }
            _ => {}
        }
        page.restore_state();
    }

    let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
    let [catalogue, tree, sheet, contents] = [(); 4].map(|()| next.bump());
    pdf.catalog(catalogue).pages(tree);
    pdf.pages(tree).kids([sheet]).count(1);
    pdf.stream(contents, &deflated(&page.finish())?).filter(Filter::FlateDecode);
    let mut embedded = Vec::new();
    for font in fonts.iter().filter(|font| !font.glyphs.is_empty()) {
        let objects = [(); 5].map(|()| next.bump());
        font.embed(&mut pdf, objects)?;
        embedded.push((Name(font.name.as_bytes()), objects[0]));
    }
    let states: Vec<_> =
        opacities.into_iter().map(|percent| (format!("O{percent}"), percent, next.bump())).collect();
    for (_, percent, state) in &states {
        pdf.ext_graphics(*state).non_stroking_alpha(f32::from(*percent) / 100.0);
    }
    {
        let mut sheet = pdf.page(sheet);
        let mut resources =
            sheet.parent(tree).media_box(Rect::new(0.0, 0.0, width, height)).contents(contents).resources();
        resources.fonts().pairs(embedded);
        resources.ext_g_states().pairs(states.iter().map(|(name, _, state)| (Name(name.as_bytes()), *state)));
    }
    out.write_all(&pdf.finish())
}
