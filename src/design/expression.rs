//! The expressions of `--contrast`: sums of levels, cells and slopes.

use super::Design;
use super::contrast::{DesignCell, Difference};
use super::tokens::Tokens;
use super::variable::find;
use crate::error::Result;

/// Weighted parts, each a cell or a slope.
type Sum = Vec<(f64, Difference)>;

/// Parses `tumour - (normal + adjacent)/2`, `tumour:male - normal:male`, `age:tumour` and the like.
pub(super) fn parse(text: &str, design: &Design) -> Result<Difference> {
    let mut tokens = Tokens::new("--contrast", text)?;
    let parts = sum(&mut tokens, design)?;
    tokens.end("write it like 'liver - (lung + skin)/2'")?;
    if !parts.iter().all(|(weight, _)| *weight == 0.0 || (1e-6..=1e6).contains(&weight.abs())) {
        return Err(tokens.fault("a weight must be from 0.000001 to 1,000,000 in size"));
    }
    // Slopes of one variable keep its interquartile range; a mixture is taken per unit.
    let span = if parts.iter().all(|(_, part)| part.span == parts[0].1.span) { parts[0].1.span } else { 1.0 };
    let weighted = |(weight, part): (f64, Difference)| {
        part.cells.into_iter().map(move |(sign, cell)| (weight * sign * span / part.span, cell))
    };
    let cells: Vec<(f64, DesignCell)> = parts.into_iter().flat_map(weighted).collect();
    let total: f64 = cells.iter().map(|(weight, _)| weight).sum();
    if total.is_nan() || total.abs() > 1e-9 {
        return Err(tokens.fault("the weights of its levels must add up to zero, as in 'tumour - normal'"));
    }
    Ok(Difference { label: text.into(), cells, span })
}

fn sum(tokens: &mut Tokens, design: &Design) -> Result<Sum> {
    let mut parts = Sum::new();
    loop {
        let mut weight = if tokens.take("-") {
            -1.0
        } else if tokens.take("+") || parts.is_empty() {
            1.0
        } else {
            return Ok(parts);
        };
        if let Some(number) = tokens.number() {
            weight *= number / divisor(tokens)?;
            if !tokens.take("*") {
                return Err(
                    tokens.fault("a number needs a * after it; write a level that is a number as dose[10]")
                );
            }
        }
        let inner = if tokens.take("(") {
            let inner = sum(tokens, design)?;
            tokens.expect(")")?;
            inner
        } else {
            vec![(1.0, cell(tokens, design)?)]
        };
        weight /= divisor(tokens)?;
        parts.extend(inner.into_iter().map(|(inner, part)| (weight * inner, part)));
    }
}

fn divisor(tokens: &mut Tokens) -> Result<f64> {
    if !tokens.take("/") {
        return Ok(1.0);
    }
    tokens
        .number()
        .filter(|&number| number != 0.0)
        .ok_or_else(|| tokens.fault("a / needs a number other than zero after it"))
}

fn cell(tokens: &mut Tokens, design: &Design) -> Result<Difference> {
    let mut cell = atom(tokens, design)?;
    while tokens.take(":") {
        let next = atom(tokens, design)?;
        if cell.cells[0].1.iter().any(|(variable, _)| *variable == next.cells[0].1[0].0) {
            return Err(tokens.fault("a cell names one column twice"));
        }
        cell = cell.across(&next);
    }
    Ok(cell)
}

/// A continuous variable, or a level written as `tumour`, `grouptumour` or `group[tumour]`.
fn atom(tokens: &mut Tokens, design: &Design) -> Result<Difference> {
    let mut word = tokens.word("a level or a continuous column")?;
    if tokens.take("[") {
        word = format!("{word}[{}]", tokens.word("a level")?);
        tokens.expect("]")?;
    }
    let mut found = Vec::new();
    let mut known = Vec::new();
    for (index, variable) in design.formula.variables[..design.named].iter().enumerate() {
        // `age` is the plain column where there is one, and otherwise a function of it.
        let is_taken = design.formula.variables.iter().any(|other| other.name == variable.column);
        let column = if is_taken { &variable.name } else { &variable.column };
        match design.values[index].factor() {
            _ if !design.formula.fixed.iter().any(|term| term.contains(&index)) => {}
            None => {
                known.push(column.clone());
                found.extend(find(&[column], &word).and_then(|_| design.slope(index)));
            }
            Some(factor) => {
                for (code, level) in factor.levels.iter().enumerate() {
                    let names = [format!("{column}[{level}]"), format!("{column}{level}"), level.clone()];
                    let cells = vec![(1.0, vec![(index, code as f64)])];
                    found.extend(find(&names, &word).map(|_| Difference {
                        label: level.clone(),
                        cells,
                        span: 1.0,
                    }));
                    known.push(names[0].clone());
                }
            }
        }
    }
    match (found.pop(), found.is_empty()) {
        (Some(atom), true) => Ok(atom),
        (Some(_), false) => {
            Err(tokens.fault(&format!("several columns have '{word}'; write it as column[{word}]")))
        }
        (None, _) => Err(tokens.fault(&format!("'{word}' is none of {}", known.join(", ")))),
    }
}
