//! Numbers and places as a reader wants them.

/// A count with commas between its thousands.
pub fn count(number: usize) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A count with its noun.
pub fn counted(number: usize, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// So many samples of a group, whose name may itself be a number.
pub fn group(samples: usize, name: &str) -> String {
    let is_number = name.starts_with(|first: char| first.is_ascii_digit());
    format!("{} {}{name}", count(samples), if is_number { "at " } else { "" })
}

/// A number to some significant digits. Halves go away from zero, as in the report's script.
pub fn rounded(number: f64, digits: usize) -> String {
    let scientific = format!("{:.*e}", digits - 1, number * (1.0 + 1e-12));
    match scientific.parse::<f64>() {
        Ok(short) if short == 0.0 || short.abs() >= 1e-4 => (short + 0.0).to_string(),
        _ => scientific,
    }
}

/// A difference to three decimals, with its sign unless it rounds to zero.
pub fn signed(number: f64) -> String {
    if number.abs() < 0.0005 { "0.000".into() } else { format!("{number:+.3}") }
}

/// A share as a percentage.
pub fn percent(share: f64) -> String {
    format!("{}%", rounded(100.0 * share, 3))
}

/// An interval that is given as in BED, written 1-based and inclusive.
pub fn place(chrom: &str, start: u32, end: u32) -> String {
    format!("{chrom}:{}-{}", count(start as usize + 1), count(end as usize))
}

/// Text cut to at most this many characters.
pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_some() {
        text.chars().take(most - 1).chain(['…']).collect()
    } else {
        text.into()
    }
}

/// "a, b and c", of the first `most`.
pub fn series(items: &[String], most: usize) -> String {
    match items {
        _ if items.len() > most => {
            format!("{} and {} more", items[..most].join(", "), count(items.len() - most))
        }
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// A choice as the command line spells it.
pub fn choice(value: &impl clap::ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_places_read_well() {
        assert_eq!([0, 999, 1000, 28_000_000].map(count), ["0", "999", "1,000", "28,000,000"]);
        assert_eq!(
            [0.015_625, -1234.0, 3.21e-9, -0.0].map(|own| rounded(own, 2)),
            ["0.016", "-1200", "3.2e-9", "0"]
        );
        assert_eq!(place("chr1", 999, 2000), "chr1:1,000-2,000");
        let names = ["a", "b", "c"].map(String::from);
        assert_eq!(
            [series(&names, 3), series(&names, 2), series(&names[..1], 2)],
            ["a, b and c", "a, b and 1 more", "a"]
        );
    }
}
