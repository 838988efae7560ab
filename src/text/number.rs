//! Numbers as programs and spreadsheets write them.

/// Whether a trimmed cell is one of the usual marks of a missing value.
pub fn is_missing(cell: &[u8]) -> bool {
    const MARKS: [&str; 10] = ["", "NA", "NaN", "-NaN", "N/A", "#N/A", "<NA>", "null", ".", "-"];
    MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark.as_bytes()))
}

/// Parses a trimmed number with a decimal point or comma. Infinities count; NaN does not.
pub fn parse(cell: &[u8]) -> Option<f64> {
    let number = fast_float2::parse(cell).ok().or_else(|| {
        let mut buffer = [0; 64];
        let cell = match cell.strip_prefix("\u{2212}".as_bytes()) {
            Some(size) => return size.first().filter(|b| b.is_ascii_digit()).and(parse(size)).map(|x| -x),
            None => cell,
        };
        let copy = buffer.get_mut(..cell.len())?;
        copy.copy_from_slice(cell);
        copy[memchr::memchr(b',', cell)?] = b'.';
        fast_float2::parse(copy).ok()
    });
    number.filter(|number: &f64| !number.is_nan())
}

/// The value of a cell such as `1,234` or `1 234 567`, if read as a whole number with its thousands
/// marked.
pub fn parse_grouped(cell: &[u8]) -> Option<f64> {
    let text = str::from_utf8(cell).ok()?;
    let groups: Vec<&str> =
        text.trim_start_matches('-').split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let (first, rest) = groups.split_first()?;
    let fits = (1..=3).contains(&first.len()) && !first.starts_with('0') && !rest.is_empty();
    let digits: u64 =
        groups.concat().parse().ok().filter(|_| fits && rest.iter().all(|group| group.len() == 3))?;
    Some(digits as f64)
}

/// Parses a trimmed count or position, also as pandas (`12.0`) and R (`1e+05`) write it. The error
/// says what is wrong with it.
pub fn parse_whole(cell: &[u8]) -> Result<u32, &'static str> {
    if !cell.iter().all(u8::is_ascii_digit) && parse_grouped(cell).is_some() {
        return Err("has a thousands separator or is not whole; save it as plain digits");
    }
    let number = parse(cell).ok_or("is not a whole number in plain digits")?;
    if let Some(exponent) = cell.iter().position(|byte| b"eE".contains(byte)) {
        let digits = to_whole(number)?.checked_ilog10().unwrap_or(0) as usize + 1;
        let written = cell[..exponent].iter().filter(|byte| byte.is_ascii_digit()).count();
        // R uses an exponent only where that is exact and shorter. Spreadsheets and awk round.
        if written < digits && (cell[exponent] == b'E' || cell.len() >= digits) {
            return Err("has been rounded, as a spreadsheet does; save it as plain digits");
        }
    }
    to_whole(number)
}

/// A number as a count or position, or what is wrong with it.
pub fn to_whole(number: f64) -> Result<u32, &'static str> {
    match number {
        ..0.0 => Err("is negative"),
        2_147_483_648.0.. => Err("is above the limit of 2,147,483,647"),
        _ if f64::from(number as u32) == number => Ok(number as u32),
        _ => Err("is not a whole number"),
    }
}

/// As [`parse`], with NaN for a missing value. The error says what is wrong with the cell.
pub fn parse_or_missing(cell: &[u8]) -> Result<f64, &'static str> {
    let number = if cell == b"NA" { None } else { parse(cell) };
    number
        .or_else(|| is_missing(cell).then_some(f64::NAN))
        .ok_or("is not a number; correct it, or write NA if it is missing")
}

/// The value of the first `length` bytes of `text` if they are one to eight digits, and `text` has
/// at least eight bytes: they are converted together in one register.
#[inline(always)]
fn eight_digits(text: &[u8], length: usize) -> Option<u32> {
    if !(1..=8).contains(&length) {
        return None;
    }
    let word = (u64::from_le_bytes(*text.first_chunk()?) ^ 0x3030_3030_3030_3030) << (64 - 8 * length);
    if (word | word.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
}

/// The fast path of [`parse_whole`], for up to nine digits at the start of `text`.
#[inline(always)]
pub(crate) fn plain_whole(text: &[u8], length: usize) -> Option<u32> {
    if length == 9 {
        let last = text.get(8)?.wrapping_sub(b'0');
        return eight_digits(text, 8).filter(|_| last < 10).map(|first| first * 10 + u32::from(last));
    }
    eight_digits(text, length)
}

/// The fast path of [`parse`], for a digit and up to eight decimals at the start of `text`.
#[inline(always)]
pub(crate) fn plain_decimal(text: &[u8], length: usize) -> Option<f64> {
    const POWERS: [u32; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    match text {
        [unit @ b'0'..=b'9', b'.', decimals @ ..] if length > 2 => {
            let fraction = eight_digits(decimals, length - 2)?;
            let power = *POWERS.get(length - 2)?;
            Some(f64::from(u32::from(unit - b'0') * power + fraction) / f64::from(power))
        }
        _ => eight_digits(text, length).map(f64::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn fast_paths_agree_with_the_standard_library(cell in "[0-9]{1,10}|[0-9]\\.[0-9]{0,9}|[-0-9./:é]{0,9}") {
            let padded = format!("{cell}\t12345678");
            let digits = (1..=9).contains(&cell.len()) && cell.bytes().all(|byte| byte.is_ascii_digit());
            prop_assert_eq!(plain_whole(padded.as_bytes(), cell.len()), cell.parse().ok().filter(|_| digits));
            if let Some(number) = plain_decimal(padded.as_bytes(), cell.len()) {
                prop_assert_eq!(Ok(number), cell.parse());
            }
        }
    }

    #[test]
    fn whole_numbers_that_may_have_lost_digits_are_refused() {
        for (cell, number) in
            [("1e+05", 100_000), ("1.2e+07", 12_000_000), ("12.0", 12), ("3.014904E+06", 3_014_904)]
        {
            assert_eq!(parse_whole(cell.as_bytes()), Ok(number));
        }
        for cell in
            ["1.000", "12,000", "1,234,567", "1.23E+08", "1.23457e+08", "-1", "2.5", "3000000000", "inf", ""]
        {
            assert!(parse_whole(cell.as_bytes()).is_err(), "{cell}");
        }
    }
}
