//! The words and signs of a formula or a contrast.

use crate::error::{Error, Result};

/// Parentheses may nest this deep.
const DEEPEST: usize = 20;

/// More would be a typing accident, and could exhaust the stack.
const MOST_TOKENS: usize = 5000;

#[derive(Debug)]
struct Token {
    text: String,
    /// Written between backticks or quotes, and so a name whatever it holds.
    quoted: bool,
}

/// A cursor over the tokens of an option's value.
#[derive(Debug)]
pub(super) struct Tokens {
    /// The option and its value, for messages.
    source: String,
    /// In reverse order.
    rest: Vec<Token>,
    taken: Vec<String>,
}

fn in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '.' || letter == '_'
}

/// The length of the word that starts `text`. A number's exponent may have a sign.
fn word_length(text: &str) -> usize {
    let end =
        |from: usize| text[from..].find(|letter| !in_word(letter)).map_or(text.len(), |length| from + length);
    match end(0) {
        sign if text[sign..].starts_with(['+', '-']) && text[..end(sign + 1)].parse::<f64>().is_ok() => {
            end(sign + 1)
        }
        length => length,
    }
}

impl Tokens {
    pub fn new(option: &str, text: &str) -> Result<Self> {
        let mut tokens = Self { source: format!("{option} '{text}'"), rest: Vec::new(), taken: Vec::new() };
        let (mut text, mut depth) = (text.trim(), 0_usize);
        while let Some(first) = text.chars().next() {
            let quoted = matches!(first, '`' | '"' | '\'');
            let (word, rest) = if quoted {
                text[1..]
                    .split_once(first)
                    .ok_or_else(|| tokens.fault(&format!("a {first} is not closed")))?
            } else if in_word(first) {
                text.split_at(word_length(text))
            } else {
                let sign = ["%in%", "<=", ">=", "==", "!="].into_iter().find(|sign| text.starts_with(sign));
                text.split_at(sign.map_or(first.len_utf8(), str::len))
            };
            depth = (depth + usize::from(first == '(')).saturating_sub(usize::from(first == ')'));
            if depth > DEEPEST {
                return Err(tokens.fault(&format!("parentheses nest more than {DEEPEST} deep")));
            }
            tokens.rest.push(Token { text: word.into(), quoted });
            text = rest.trim_start();
        }
        if tokens.rest.len() > MOST_TOKENS {
            return Err(Error::Refused(format!("{option} has more than {MOST_TOKENS} words and signs")));
        }
        tokens.rest.reverse();
        Ok(tokens)
    }

    /// An error that quotes the option.
    pub fn fault(&self, problem: &str) -> Error {
        Error::Refused(format!("{}: {problem}", self.source))
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found = self.rest.last().map_or("the end".into(), |token| format!("'{}'", token.text));
        self.fault(&format!("expected {wanted} but found {found}"))
    }

    /// Consumes the next token if it is `sign`.
    pub fn take(&mut self, sign: &str) -> bool {
        self.take_all(&[sign])
    }

    /// Consumes the next tokens if they are all of these.
    pub fn take_all(&mut self, signs: &[&str]) -> bool {
        let next = self.rest.iter().rev().take(signs.len()).map(|token| (token.text.as_str(), token.quoted));
        let found = next.eq(signs.iter().map(|&sign| (sign, false)));
        if found {
            signs.iter().for_each(|_| self.advance());
        }
        found
    }

    fn advance(&mut self) {
        self.taken.extend(self.rest.pop().map(|token| token.text));
    }

    /// How many tokens are consumed.
    pub fn place(&self) -> usize {
        self.taken.len()
    }

    /// Those consumed since a [`Self::place`], without spaces.
    pub fn since(&self, place: usize) -> String {
        self.taken[place..].concat()
    }

    pub fn expect(&mut self, sign: &str) -> Result<()> {
        if self.take(sign) { Ok(()) } else { Err(self.unexpected(&format!("'{sign}'"))) }
    }

    /// Consumes a name.
    pub fn word(&mut self, wanted: &str) -> Result<String> {
        let word = self.rest.last().filter(|token| token.quoted || token.text.starts_with(in_word));
        let word = word.map(|token| token.text.clone()).ok_or_else(|| self.unexpected(wanted))?;
        self.advance();
        Ok(word)
    }

    /// Consumes the next token if it is a number.
    pub fn number(&mut self) -> Option<f64> {
        let token = self.rest.last().filter(|token| !token.quoted)?;
        let number = token.text.parse().ok().filter(|number: &f64| number.is_finite())?;
        self.advance();
        Some(number)
    }

    /// Whether a `|` comes before the open parenthesis closes.
    pub fn bar_ahead(&self) -> bool {
        let mut depth = 0;
        for token in self.rest.iter().rev().filter(|token| !token.quoted) {
            match token.text.as_str() {
                "|" if depth == 0 => return true,
                ")" if depth == 0 => break,
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
        }
        false
    }

    /// Fails if anything is left.
    pub fn end(&self, advice: &str) -> Result<()> {
        match self.rest.last() {
            None => Ok(()),
            Some(token) => Err(self.fault(&format!(
                "'{}' is out of place; {advice}, and put `backticks` around a name with spaces or signs",
                token.text
            ))),
        }
    }
}
