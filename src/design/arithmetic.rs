//! Arithmetic on a sheet's columns, inside `I()` and a formula's other functions.

use std::collections::HashMap;

use super::tokens::Tokens;
use crate::error::Result;

type Operator = fn(f64, f64) -> f64;
type Unary = fn(f64) -> f64;

const FUNCTIONS: [(&str, Unary); 7] = [
    ("I", |x| x),
    ("log", libm::log),
    ("log2", libm::log2),
    ("log10", libm::log10),
    ("exp", libm::exp),
    ("sqrt", libm::sqrt),
    ("abs", f64::abs),
];

/// The binary operators but `^`, from the loosest to the tightest.
const OPERATORS: [&[(&str, Operator)]; 3] = [
    &[
        ("<", |a, b| f64::from(a < b)),
        ("<=", |a, b| f64::from(a <= b)),
        (">", |a, b| f64::from(a > b)),
        (">=", |a, b| f64::from(a >= b)),
        ("==", |a, b| f64::from(a == b)),
        ("!=", |a, b| f64::from(a != b)),
    ],
    &[("+", |a, b| a + b), ("-", |a, b| a - b)],
    &[("*", |a, b| a * b), ("/", |a, b| a / b)],
];

#[derive(Debug, Clone)]
pub enum Arithmetic {
    Number(f64),
    Column(String),
    Apply(fn(f64) -> f64, Box<Self>),
    Combine(Operator, Box<[Self; 2]>),
    /// `scale(x)`: less its mean, and over its standard deviation.
    Standardise(Box<Self>),
    /// A comparison, which R takes as a factor.
    Logical(Box<Self>),
}

impl Arithmetic {
    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        Self::binary(tokens, 0)
    }

    /// Parses the argument of the function `name`, up to the closing parenthesis.
    pub fn call(name: &str, tokens: &mut Tokens) -> Result<Self> {
        let function = FUNCTIONS.iter().find(|(known, _)| *known == name);
        if function.is_none() && name != "scale" {
            return Err(tokens.fault(&format!(
                "{name}() is not known here, only factor, I, poly, ns, log, log2, log10, exp, sqrt, abs and \
                 scale; put its values in a column of the sample sheet"
            )));
        }
        let inner = Self::parse(tokens)?;
        tokens.expect(")")?;
        Ok(match function {
            Some(("I", _)) => inner,
            Some(&(_, function)) => Self::Apply(function, inner.into()),
            None => Self::Standardise(inner.into()),
        })
    }

    fn binary(tokens: &mut Tokens, level: usize) -> Result<Self> {
        let Some(operators) = OPERATORS.get(level) else { return Self::power(tokens) };
        let mut left = Self::binary(tokens, level + 1)?;
        while let Some(&(_, operator)) = operators.iter().find(|(sign, _)| tokens.take(sign)) {
            left = Self::Combine(operator, [left, Self::binary(tokens, level + 1)?].into());
            if level == 0 {
                return Ok(Self::Logical(left.into()));
            }
        }
        Ok(left)
    }

    fn power(tokens: &mut Tokens) -> Result<Self> {
        if tokens.take("-") {
            return Ok(Self::Apply(|x| -x, Self::power(tokens)?.into()));
        }
        let base = if tokens.take("(") {
            Self::call("I", tokens)?
        } else if let Some(number) = tokens.number() {
            Self::Number(number)
        } else {
            let name = tokens.word("a column's name or a number")?;
            if tokens.take("(") { Self::call(&name, tokens)? } else { Self::Column(name) }
        };
        Ok(if tokens.take("^") {
            Self::Combine(libm::pow, [base, Self::power(tokens)?].into())
        } else {
            base
        })
    }

    /// The columns that it reads.
    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Column(name) => vec![name],
            Self::Apply(_, inner) | Self::Standardise(inner) | Self::Logical(inner) => inner.columns(),
            Self::Combine(_, both) => both.iter().flat_map(Self::columns).collect(),
        }
    }

    /// Its value for each sample, given the numbers of its [`Self::columns`].
    pub fn evaluate(&self, columns: &HashMap<&str, Vec<f64>>, samples: usize) -> Vec<f64> {
        let values = |inner: &Self| inner.evaluate(columns, samples);
        match self {
            Self::Number(number) => vec![*number; samples],
            Self::Column(name) => columns[name.as_str()].clone(),
            Self::Logical(inner) => values(inner),
            Self::Apply(function, inner) => values(inner).into_iter().map(function).collect(),
            Self::Combine(operator, both) => {
                values(&both[0]).into_iter().zip(values(&both[1])).map(|(a, b)| operator(a, b)).collect()
            }
            Self::Standardise(inner) => {
                let values = values(inner);
                let mean = values.iter().sum::<f64>() / samples as f64;
                let variance =
                    values.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / (samples - 1) as f64;
                values.iter().map(|x| (x - mean) / variance.sqrt()).collect()
            }
        }
    }
}
