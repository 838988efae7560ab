//! The strand and context of any cytosine of a reference genome.

use super::settings::Context;
use crate::error::Result;
use crate::genome::packed::{Base, BaseReader};

/// Whether the cytosine at a 1-based position is on the minus strand, and its context, which is
/// [`Context::All`] where the next bases are unknown. `None` if neither strand has one.
pub fn cytosine(reader: &mut BaseReader, position: u32) -> Result<Option<(bool, Context)>> {
    let position = i64::from(position);
    let (step, partner) = match reader.base(position)? {
        Base::C => (1, Base::G),
        Base::G => (-1, Base::C),
        _ => return Ok(None),
    };
    let context = match reader.base(position + step)? {
        Base::Unknown => Context::All,
        next if next == partner => Context::Cg,
        _ => match reader.base(position + 2 * step)? {
            Base::Unknown => Context::All,
            after if after == partner => Context::Chg,
            _ => Context::Chh,
        },
    };
    Ok(Some((step < 0, context)))
}
