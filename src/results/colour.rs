//! Colours that readers with any colour vision can tell apart, for the tracks and the figures.

#![allow(missing_docs)]

/// Red, green and blue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Colour(pub u8, pub u8, pub u8);

pub const INK: Colour = Colour(32, 38, 46);
pub const GREY: Colour = Colour(112, 120, 130);
pub const BLUE: Colour = Colour(0, 114, 178);
pub const VERMILION: Colour = Colour(213, 94, 0);
pub const GREEN: Colour = Colour(0, 158, 115);
pub const PURPLE: Colour = Colour(204, 121, 167);
pub const ORANGE: Colour = Colour(230, 159, 0);

impl Colour {
    /// This share of the colour on white.
    pub fn tint(self, share: f32) -> Self {
        let mix = |value: u8| (255.0 - share * f32::from(255 - value)) as u8;
        Self(mix(self.0), mix(self.1), mix(self.2))
    }
}

impl std::fmt::Display for Colour {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }
}

/// The colours of a loss and a gain.
pub const CHANGES: [Colour; 2] = [BLUE, VERMILION];

/// The colour of a gain or a loss.
pub fn of_change(diff: f64) -> Colour {
    CHANGES[usize::from(diff >= 0.0 || diff.is_nan())]
}
