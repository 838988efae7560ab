//! Contig names: which are the same, and in what order they come.

use crate::text::number::is_missing;

/// The usual names of a column of contigs.
pub const CONTIG_COLUMNS: [&str; 7] =
    ["chrom", "chr", "chromosome", "seqnames", "contig", "seqname", "CpG_chrm"];

/// The usual names of a column of 1-based positions.
pub const POSITION_COLUMNS: [&str; 5] = ["pos", "position", "MAPINFO", "base", "bp"];

/// Whether a cell can name a contig, which a missing value or the label of a row of totals cannot.
#[inline(always)]
pub fn is_name(cell: &[u8]) -> bool {
    matches!(cell, [b'c' | b'0'..=b'9', ..]) || cell.len() > 7 && cell[0] != b'"' || is_other_name(cell)
}

fn is_other_name(cell: &[u8]) -> bool {
    let is_summary =
        ["total", "sum", "mean", "average"].iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    !is_summary && !is_missing(cell) && !cell.contains(&b'"')
}

/// What is wrong with a cell that fails [`is_name`].
pub const NOT_A_NAME: &str = "is not the name of a contig; correct it or delete the row";

/// The spelling that `1` and `chr1` share, as do `MT` and `chrM`.
pub fn canonical(name: &str) -> &str {
    let bare = match name.split_at_checked(3) {
        Some((prefix, rest)) if prefix.eq_ignore_ascii_case("chr") && !rest.is_empty() => rest,
        _ => name,
    };
    match bare {
        "MT" | "Mt" | "mt" | "m" => "M",
        "x" => "X",
        "y" => "Y",
        other => other,
    }
}

/// A key that sorts contigs as 1, 2, …, 10, …, X, Y, M, and then the others with their numbers in
/// numeric order. Two names have the same key exactly when they have the same [`canonical`] name.
pub fn order_key(name: &str) -> Vec<u8> {
    let name = canonical(name).as_bytes();
    let mut key = Vec::with_capacity(name.len() + 5);
    key.push(match name {
        _ if name.iter().all(u8::is_ascii_digit) => 0,
        b"X" => 1,
        b"Y" => 2,
        b"M" => 3,
        _ => 4,
    });
    for run in name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            key.extend([b'0', run.len().min(255) as u8]);
        }
        key.extend(run);
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contigs_sort_naturally_whatever_their_prefix() {
        let order = ["chr1", "2", "Chr10", "X", "chrY", "MT", "chr1_random", "scaffold9", "scaffold10"];
        assert!(order.map(order_key).is_sorted_by(|a, b| a < b));
        assert_eq!(order_key("chrM"), order_key("MT"));
        assert_eq!(canonical("chr"), "chr");
    }
}
