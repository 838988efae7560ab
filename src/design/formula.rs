//! Model formulas in the notation of R and lme4.

use std::fmt;
use std::mem::discriminant;

use super::arithmetic::Arithmetic;
use super::curve::{MOST_DEGREES, Shape};
use super::tokens::Tokens;
use crate::error::{Error, Result};

/// A formula may expand to this many terms.
const MOST_TERMS: usize = 500;

/// The operators that join terms, from the loosest to the tightest.
const OPERATORS: [&[&str]; 4] = [&["*", "/"], &["%in%"], &[":"], &["^"]];

/// What a formula does to a column before using it.
#[derive(Debug, Clone)]
pub enum Function {
    /// Numbers are continuous, and text is a factor.
    None,
    /// `factor(x)`: numbers are levels.
    Factor,
    /// `log(x)`, `I(x / y)` and the like.
    Computed(Arithmetic),
    /// `poly(x, 2)` or `ns(x, 3)`.
    Curve(Arithmetic, Shape, usize),
}

/// A column of the sample sheet, or a function of columns, as a formula names it.
#[derive(Debug, Clone)]
pub struct Variable {
    /// As it was written, but for `factor()`.
    pub name: String,
    /// The column, or the first of several.
    pub column: String,
    /// What is done to it.
    pub function: Function,
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && discriminant(&self.function) == discriminant(&other.function)
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}

impl Variable {
    /// What its values are: a curve's are those of the number that it is fitted in.
    pub fn argument(&self) -> &str {
        match self.function {
            Function::Curve(..) => {
                self.name.split_once('(').and_then(|(_, rest)| rest[..rest.len() - 1].split(',').next())
            }
            _ => None,
        }
        .unwrap_or(&self.name)
    }

    fn parse(tokens: &mut Tokens) -> Result<Self> {
        tokens.take_all(&["splines", ":", ":"]);
        let (start, mut column) = (tokens.place(), tokens.word("a column's name")?);
        if !tokens.take("(") {
            return Ok(Self { name: column.clone(), column, function: Function::None });
        }
        let function = match column.as_str() {
            "factor" | "as.factor" => {
                column = tokens.word("a column's name")?;
                tokens.expect(")")?;
                return Ok(Self { name: column.clone(), column, function: Function::Factor });
            }
            "poly" => Self::curve(tokens, Shape::Polynomial, "degree")?,
            "ns" => Self::curve(tokens, Shape::Spline, "df")?,
            name => Function::Computed(Arithmetic::call(name, tokens)?),
        };
        let name = tokens.since(start);
        if let Function::Computed(inner) | Function::Curve(inner, ..) = &function {
            let first = inner.columns().first().map(ToString::to_string);
            column = first.ok_or_else(|| tokens.fault(&format!("{name} uses no column")))?;
        }
        Ok(Self { name, column, function })
    }

    /// The arguments of `poly` or `ns`, whose number of columns R calls `size`.
    fn curve(tokens: &mut Tokens, mut shape: Shape, size: &str) -> Result<Function> {
        let (inner, mut degrees) = (Arithmetic::parse(tokens)?, 1.0);
        while tokens.take(",") {
            if shape != Shape::Spline && tokens.take_all(&["raw", "="]) {
                let is_raw = tokens.word("TRUE or FALSE")?.starts_with('T');
                shape = if is_raw { Shape::RawPolynomial } else { Shape::Polynomial };
                continue;
            }
            tokens.take_all(&[size, "="]);
            let allowed =
                |number: &f64| (1.0..=MOST_DEGREES as f64).contains(number) && number.fract() == 0.0;
            let problem =
                format!("write poly(x, 2) or ns(x, 3), with a whole number from 1 to {MOST_DEGREES}");
            degrees = tokens.number().filter(allowed).ok_or_else(|| tokens.fault(&problem))?;
        }
        tokens.expect(")").map(|()| Function::Curve(inner, shape, degrees as usize))
    }
}

/// A product of variables, as ascending indices into [`Formula::variables`]. The intercept is empty.
pub type Term = Vec<usize>;

/// Effects that vary between the levels of a grouping, with a free covariance between them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RandomTerm {
    /// The intercept and slopes.
    pub effects: Vec<Term>,
    /// The factors whose combinations are the levels.
    pub grouping: Term,
}

/// A parsed formula.
#[derive(Debug, Clone, Default)]
pub struct Formula {
    /// Every variable, in order of first appearance.
    pub variables: Vec<Variable>,
    /// The fixed terms, lower orders first.
    pub fixed: Vec<Term>,
    /// The random terms.
    pub random: Vec<RandomTerm>,
    /// Those such as `x^2`, which is just `x`.
    pub idle_powers: Vec<String>,
}

/// Reads terms as R's `terms.formula` does. The intercept is no term there, but a switch that each `0` and
/// `1` sets in turn, wherever it stands.
struct Parser {
    tokens: Tokens,
    formula: Formula,
    has_intercept: bool,
    /// Whether an odd number of minus signs applies here.
    is_removing: bool,
    random_terms: usize,
    /// The first product that has no meaning.
    fault: Option<Error>,
}

impl Formula {
    /// Parses `~ group * sex + age + (1 + time | patient)` and the like.
    pub fn parse(text: &str) -> Result<Self> {
        let (formula, fault) = Self::parse_recorded(text)?;
        fault.map_or(Ok(formula), Err)
    }

    /// As [`Self::parse`], but a product without meaning is only reported. Release 0.1 let `age:(1|batch)` and
    /// `age:1` pass, and its runs must open.
    pub fn parse_recorded(text: &str) -> Result<(Self, Option<Error>)> {
        let (tokens, formula) = (Tokens::new("--design", text)?, Self::default());
        let mut parser =
            Parser { tokens, formula, has_intercept: true, is_removing: false, random_terms: 0, fault: None };
        parser.tokens.take("~");
        let fixed = parser.model()?;
        parser.tokens.end("write it like '~ group + age + (1|patient)', with nothing before the ~")?;
        Ok((Self { fixed, ..parser.formula }, parser.fault))
    }

    /// A term's name, such as `group:sex`.
    pub fn name(&self, term: &[usize]) -> String {
        if term.is_empty() {
            return "the intercept".into();
        }
        term.iter().map(|&variable| self.variables[variable].to_string()).collect::<Vec<_>>().join(":")
    }
}

impl Parser {
    /// A sum with an intercept of its own, lower orders first.
    fn model(&mut self) -> Result<Vec<Term>> {
        let outer = std::mem::replace(&mut self.has_intercept, true);
        let mut terms = self.sum()?;
        terms.extend(std::mem::replace(&mut self.has_intercept, outer).then(Term::new));
        terms.sort_by_key(Vec::len);
        Ok(terms)
    }

    fn sum(&mut self) -> Result<Vec<Term>> {
        let (mut terms, mut is_minus) = (Vec::new(), false);
        loop {
            if is_minus {
                let removed = self.removed(|parser| parser.binary(0))?;
                terms.retain(|term| !removed.contains(term));
            } else {
                let added = self.binary(0)?;
                terms = union(&self.tokens, terms, added)?;
            }
            is_minus = self.tokens.take("-");
            if !is_minus && !self.tokens.take("+") {
                return Ok(terms);
            }
        }
    }

    fn removed(&mut self, parse: fn(&mut Self) -> Result<Vec<Term>>) -> Result<Vec<Term>> {
        self.is_removing ^= true;
        let terms = parse(self);
        self.is_removing ^= true;
        terms
    }

    fn binary(&mut self, level: usize) -> Result<Vec<Term>> {
        let Some(signs) = OPERATORS.get(level) else { return self.atom() };
        let random_terms = self.random_terms;
        let mut terms = self.binary(level + 1)?;
        while let Some(&sign) = signs.iter().find(|sign| self.tokens.take(sign)) {
            let right = if sign == "^" { terms.clone() } else { self.binary(level + 1)? };
            if self.random_terms > random_terms {
                let problem =
                    format!("a random term cannot be joined by {sign}; a random slope is (age|batch)");
                self.fault.get_or_insert(self.tokens.fault(&problem));
            } else if terms.is_empty() || right.is_empty() {
                self.fault.get_or_insert(
                    self.tokens.fault(&format!("{sign} needs a column on each side, not 0 or 1")),
                );
                terms.extend(right);
                continue;
            }
            let joined = match sign {
                "*" => [terms.clone(), right.clone(), cross(&terms, &right)].concat(),
                "/" => [terms.clone(), cross(&[terms.concat()], &right)].concat(),
                "%in%" => cross(&terms, &[right.concat()]),
                "^" => self.power(&terms)?,
                _ => cross(&terms, &right),
            };
            terms = union(&self.tokens, Vec::new(), joined)?;
        }
        Ok(terms)
    }

    /// The products of up to so many of `terms` as the next token says.
    fn power(&mut self, terms: &[Term]) -> Result<Vec<Term>> {
        let order = self.tokens.number().filter(|order| *order >= 2.0 && order.fract() == 0.0);
        let order = order.ok_or_else(|| self.tokens.fault("^ needs a whole number from 2 up after it"))?;
        if let [term] = terms {
            self.formula.idle_powers.push(format!("{}^{order}", self.formula.name(term)));
        }
        (1..terms.len().min(order as usize))
            .try_fold(terms.to_vec(), |lower, _| union(&self.tokens, Vec::new(), cross(terms, &lower)))
    }

    fn atom(&mut self) -> Result<Vec<Term>> {
        if self.tokens.take("-") {
            return self.removed(Self::atom).map(|_| Vec::new());
        }
        if let Some(digit) = ["0", "1"].into_iter().find(|digit| self.tokens.take(digit)) {
            self.has_intercept = (digit == "1") != self.is_removing;
            return Ok(Vec::new());
        }
        if self.tokens.take("(") {
            let terms = if self.tokens.bar_ahead() { self.random_term()? } else { self.sum()? };
            return self.tokens.expect(")").map(|()| terms);
        }
        let (variable, known) = (Variable::parse(&mut self.tokens)?, &mut self.formula.variables);
        let index = known.iter().position(|known| *known == variable).unwrap_or(known.len());
        known.extend((index == known.len()).then_some(variable));
        Ok(vec![vec![index]])
    }

    /// Records `effects | grouping`, which adds no fixed term.
    fn random_term(&mut self) -> Result<Vec<Term>> {
        let (random_terms, effects) = (self.random_terms, self.model()?);
        self.tokens.expect("|")?;
        let (uncorrelated, groupings) = (self.tokens.take("|"), self.binary(0)?);
        if effects.is_empty() || groupings.is_empty() {
            return Err(self.tokens.fault("a random term needs an effect and a column, as in (1|patient)"));
        }
        if self.is_removing || self.random_terms > random_terms {
            self.fault.get_or_insert(
                self.tokens.fault("a random term can only be added, as in '~ group + (1|patient)'"),
            );
        }
        self.random_terms += 1;
        for grouping in groupings {
            for effects in effects.chunks(if uncorrelated { 1 } else { effects.len() }) {
                let term = RandomTerm { effects: effects.to_vec(), grouping: grouping.clone() };
                if !self.formula.random.contains(&term) {
                    self.formula.random.push(term);
                }
            }
        }
        Ok(Vec::new())
    }
}

fn cross(left: &[Term], right: &[Term]) -> Vec<Term> {
    let product = |left: &Term, right: &Term| {
        let mut term = [&left[..], right].concat();
        term.sort_unstable();
        term.dedup();
        term
    };
    left.iter().flat_map(|left| right.iter().map(move |right| product(left, right))).collect()
}

fn union(tokens: &Tokens, mut terms: Vec<Term>, added: Vec<Term>) -> Result<Vec<Term>> {
    for term in added {
        if !terms.contains(&term) {
            terms.push(term);
        }
        if terms.len() > MOST_TERMS {
            return Err(tokens.fault(&format!("it has more than {MOST_TERMS} terms")));
        }
    }
    Ok(terms)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed(text: &str) -> String {
        let formula = Formula::parse(text).unwrap();
        formula.fixed.iter().map(|term| formula.name(term)).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn operators_expand_as_in_r() {
        assert_eq!(fixed("~ a*b + c"), "the intercept, a, b, c, a:b");
        assert_eq!(fixed("0 + (a + `b c`):d"), "a:d, b c:d");
        assert_eq!(fixed("~ a/b + log(x) - 1"), "a, log(x), a:b");
        assert_eq!(fixed("~ a*b - a:b + (1|p)"), "the intercept, a, b");
        assert_eq!(fixed("~ (a + b + c)^2 - 1"), "a, b, c, a:b, a:c, b:c");
        assert_eq!(fixed("~ 0 + a + b %in% a + I(x ^ 2)"), "a, I(x^2), a:b");
    }

    #[test]
    fn the_last_zero_or_one_decides_the_intercept() {
        for text in ["x - 0", "0 + x + 1", "x - (0)", "x - (-1)", "0 + (1 + x)", "x + (0 + x|g)"] {
            assert_eq!(fixed(text), "the intercept, x", "{text}");
        }
        for text in ["(0 + x)", "x + (-1)", "x + -1", "-1 + x", "x - (1)", "1 + x + 0", "0 + x + (1|g)"] {
            assert_eq!(fixed(text), "x", "{text}");
        }
    }

    #[test]
    fn random_terms_expand_as_in_lme4() {
        let formula = Formula::parse("~ t + (t | a/b) + (1 + t || c)").unwrap();
        let shapes: Vec<_> =
            formula.random.iter().map(|term| (term.effects.len(), formula.name(&term.grouping))).collect();
        assert_eq!(shapes, [(2, "a".into()), (2, "a:b".into()), (1, "c".into()), (1, "c".into())]);
    }

    #[test]
    fn mistakes_are_refused() {
        let deep = format!("~ {}a{}", "(".repeat(500), ")".repeat(500));
        for text in [
            "",
            "y ~ a",
            "~ a +",
            "~ (1|)",
            "~ a b",
            "~ poly(a, 0)",
            "~ ns(a, knots = 3)",
            "~ bs(a)",
            "~ a^b",
            "~ age:(1|batch)",
            "~ (a + (1|batch)) * b",
            "~ a - (1|batch)",
            "~ a:1",
            "~ I(2)",
            "~ (a",
            "~ `a",
            "~ a*b*c*d*e*f*g*h*i*j",
            &deep,
        ] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
