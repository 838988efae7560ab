//! Model formulas in the notation of R and lme4.

use std::fmt;

use super::tokens::Tokens;
use crate::error::Result;

/// A formula may expand to this many terms.
const MOST_TERMS: usize = 500;

/// What a formula does to a column before using it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    /// Numbers are continuous, and text is a factor.
    None,
    /// `factor(x)`: numbers are levels.
    Factor,
    /// `log(x)`: the natural logarithm.
    Log,
}

/// A column of the sample sheet, as a formula names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    /// The column's name.
    pub column: String,
    /// What is done to it.
    pub function: Function,
}

impl fmt::Display for Variable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function {
            Function::Log => write!(out, "log({})", self.column),
            _ => out.write_str(&self.column),
        }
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
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Formula {
    /// Every variable, in order of first appearance.
    pub variables: Vec<Variable>,
    /// The fixed terms, lower orders first.
    pub fixed: Vec<Term>,
    /// The random terms.
    pub random: Vec<RandomTerm>,
}

impl Formula {
    /// Parses `~ group * sex + age + (1 + time | patient)` and the like.
    pub fn parse(text: &str) -> Result<Self> {
        let mut formula = Self::default();
        let mut tokens = Tokens::new("--design", text)?;
        tokens.take("~");
        formula.fixed = formula.sum(&mut tokens, vec![Term::new()])?;
        formula.fixed.sort_by_key(Vec::len);
        tokens.end("write it like '~ group + age + (1|patient)', with nothing before the ~")?;
        Ok(formula)
    }

    /// A term's name, such as `group:sex`.
    pub fn name(&self, term: &[usize]) -> String {
        if term.is_empty() {
            return "the intercept".into();
        }
        term.iter().map(|&variable| self.variables[variable].to_string()).collect::<Vec<_>>().join(":")
    }

    fn sum(&mut self, tokens: &mut Tokens, mut terms: Vec<Term>) -> Result<Vec<Term>> {
        let mut removing = tokens.take("-");
        loop {
            if tokens.take("0") {
                terms.retain(|term| !term.is_empty());
            } else if removing {
                let removed = self.product(tokens)?;
                terms.retain(|term| !removed.contains(term));
            } else {
                let added = self.product(tokens)?;
                terms = union(tokens, terms, added)?;
            }
            removing = tokens.take("-");
            if !removing && !tokens.take("+") {
                return Ok(terms);
            }
        }
    }

    fn product(&mut self, tokens: &mut Tokens) -> Result<Vec<Term>> {
        let mut terms = self.interaction(tokens)?;
        loop {
            let added = if tokens.take("*") {
                let right = self.interaction(tokens)?;
                [right.clone(), cross(&terms, &right)].concat()
            } else if tokens.take("/") {
                cross(&[terms.concat()], &self.interaction(tokens)?)
            } else {
                return Ok(terms);
            };
            terms = union(tokens, terms, added)?;
        }
    }

    fn interaction(&mut self, tokens: &mut Tokens) -> Result<Vec<Term>> {
        let mut terms = self.atom(tokens)?;
        while tokens.take(":") {
            let right = self.atom(tokens)?;
            terms = union(tokens, Vec::new(), cross(&terms, &right))?;
        }
        Ok(terms)
    }

    fn atom(&mut self, tokens: &mut Tokens) -> Result<Vec<Term>> {
        if tokens.take("1") {
            return Ok(vec![Term::new()]);
        }
        if tokens.take("(") {
            let terms =
                if tokens.bar_ahead() { self.random_term(tokens)? } else { self.sum(tokens, Vec::new())? };
            tokens.expect(")")?;
            return Ok(terms);
        }
        let mut variable = Variable { column: tokens.word("a column's name")?, function: Function::None };
        if tokens.take("(") {
            variable.function = match variable.column.as_str() {
                "factor" | "as.factor" => Function::Factor,
                "log" => Function::Log,
                other => return Err(tokens.fault(&format!(
                    "{other}() is not known, only factor() and log(); put its values in a column of the sample sheet"
                ))),
            };
            variable.column = tokens.word("a column's name")?;
            tokens.expect(")")?;
        }
        let index = self.variables.iter().position(|known| *known == variable).unwrap_or_else(|| {
            self.variables.push(variable);
            self.variables.len() - 1
        });
        Ok(vec![vec![index]])
    }

    /// Records `effects | grouping`, which adds no fixed term.
    fn random_term(&mut self, tokens: &mut Tokens) -> Result<Vec<Term>> {
        let effects = self.sum(tokens, vec![Term::new()])?;
        tokens.expect("|")?;
        let uncorrelated = tokens.take("|");
        for grouping in self.product(tokens)? {
            if effects.is_empty() || grouping.is_empty() {
                return Err(tokens.fault("a random term needs an effect and a column, as in (1|patient)"));
            }
            for effects in effects.chunks(if uncorrelated { 1 } else { effects.len() }) {
                let term = RandomTerm { effects: effects.to_vec(), grouping: grouping.clone() };
                if !self.random.contains(&term) {
                    self.random.push(term);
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
            "~ poly(a, 2)",
            "~ (a",
            "~ `a",
            "~ a*b*c*d*e*f*g*h*i*j",
            &deep,
        ] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
