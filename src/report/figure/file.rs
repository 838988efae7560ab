//! A figure as a file.

use std::io::{self, Write};
use std::path::Path;

use kuva::backend::raster::RasterBackend;
use kuva::render::render::{Primitive, TextSpan};

use super::{Figure, pdf};
use crate::disk::files::AtomicFile;
use crate::error::{AtPath, Result, refuse};

/// The kind of a figure's file.
#[derive(Debug, Clone, Copy)]
pub enum FileType {
    Svg,
    Png,
    Pdf,
}

impl FileType {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            Some("pdf") => Ok(Self::Pdf),
            _ => refuse!("--out {} must end in .svg, .png or .pdf, which chooses the format", path.display()),
        }
    }
}

impl Figure {
    pub fn write(self, file_type: FileType, path: &Path) -> Result<()> {
        let mut file = AtomicFile::create(path)?;
        let written = match file_type {
            FileType::Svg => file.write_all(self.svg().as_bytes()),
            FileType::Png => self.write_png(&mut file),
            FileType::Pdf => pdf::write(&self.scene, &mut file),
        };
        written.at(path)?;
        file.commit()
    }

    /// Writes a PNG image of 288 dots an inch, in the font that kuva has built in.
    fn write_png(mut self, out: impl io::Write) -> io::Result<()> {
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
}
