//! The cells of tab-separated tables.

use std::fmt;

/// A user's text, made safe: a spreadsheet will not run it, and it will not break the row.
#[derive(Debug, Clone, Copy)]
pub struct Cell<'a>(pub &'a str);

impl Cell<'_> {
    /// Whether a spreadsheet would run this text, or take it for the start of a quotation.
    pub fn is_formula(text: &str) -> bool {
        text.trim_start().starts_with(['=', '+', '-', '@', '"'])
    }

    /// The text of a written cell, without the mark that kept it from being a formula.
    pub fn restore(written: &str) -> &str {
        written.strip_prefix('\'').filter(|text| Self::is_formula(text)).unwrap_or(written)
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if Self::is_formula(self.0) { "'" } else { "" };
        // R opens a quotation at any quote, so such text is quoted as in CSV.
        if self.0.contains('"') {
            return write!(out, "\"{mark}{}\"", self.0.replace('"', "\"\"").replace(char::is_control, " "));
        }
        let mut parts = self.0.split(char::is_control);
        [mark, parts.next().unwrap_or_default()].into_iter().try_for_each(|text| out.write_str(text))?;
        parts.try_for_each(|part| write!(out, " {part}"))
    }
}

/// A number to five significant digits.
#[derive(Debug, Clone, Copy)]
pub struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.abs();
        if size.is_nan() {
            out.write_str("NA")
        } else if size != 0.0 && size < 1e-4 {
            write!(out, "{:.4e}", self.0)
        } else {
            let scale = [1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0]
                .iter()
                .filter(|&&bound| size < bound)
                .fold(100.0, |scale, _| scale * 10.0);
            write!(out, "{}", (self.0 * scale).round() / scale + 0.0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_short() {
        assert_eq!(["chr1", "=1+1", "a\tb\n"].map(|text| Cell(text).to_string()), ["chr1", "'=1+1", "a b "]);
        assert_eq!(Cell("5\" flank").to_string(), "\"5\"\" flank\"");
        assert_eq!(
            [0.123_456_7, -12.345_67, 3e-9, -0.0, f64::NAN].map(|number| Number(number).to_string()),
            ["0.12346", "-12.346", "3.0000e-9", "0", "NA"]
        );
    }
}
