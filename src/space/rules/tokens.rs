//! Splits a rule into names, quoted text, numbers and signs.

use anyhow::{Context, Result, ensure};

use crate::space::Number;
use crate::tables::Numeral;

/// Products of such a coefficient and any setting are finite.
pub const LARGEST: f64 = 1e100;

/// Each way to write a sign, longest first, with the sign that it is.
const SIGNS: [(&str, &str); 17] = [
    ("==", "=="),
    ("<=", "<="),
    (">=", ">="),
    ("=", "=="),
    ("≤", "<="),
    ("≥", ">="),
    ("+", "+"),
    ("-", "-"),
    ("−", "-"),
    ("*", "*"),
    ("×", "*"),
    ("/", "/"),
    ("(", "("),
    (")", ")"),
    ("[", "["),
    ("]", "]"),
    (",", ","),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Name(String),
    Text(String),
    Number(Number),
    Sign(&'static str),
}

impl std::fmt::Display for Token {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Name(text) | Self::Text(text) => write!(formatter, "`{text}`"),
            Self::Number(number) => write!(formatter, "`{number}`"),
            Self::Sign(sign) => write!(formatter, "`{sign}`"),
        }
    }
}

pub fn tokens(text: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, length) = next(rest, first)?;
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The token that `rest` starts with, and its length.
fn next(rest: &str, first: char) -> Result<(Token, usize)> {
    if let Some((written, sign)) = SIGNS.iter().find(|(written, _)| rest.starts_with(written)) {
        return Ok((Token::Sign(sign), written.len()));
    }
    if "'\"`".contains(first) {
        let (inside, _) = rest[1..]
            .split_once(first)
            .with_context(|| format!("a {first} is not closed"))?;
        let token = if first == '`' {
            Token::Name
        } else {
            Token::Text
        };
        return Ok((token(inside.into()), inside.len() + 2));
    }
    if first.is_ascii_digit() || first == '.' {
        let is_exponents_sign = |at: usize, c| "+-".contains(c) && rest[..at].ends_with(['e', 'E']);
        let word = leading(rest, |at, c| {
            c.is_alphanumeric() || c == '.' || is_exponents_sign(at, c)
        });
        let numeral = Numeral::parse(word).filter(|numeral| numeral.value.abs() < LARGEST);
        let numeral = numeral.with_context(|| {
            format!("`{word}` is not a number below {LARGEST:e}; write a product as 2*a")
        })?;
        return Ok((Token::Number(numeral.into()), word.len()));
    }
    let word = leading(rest, |_, c| c.is_alphanumeric() || "_.".contains(c));
    ensure!(
        !word.is_empty(),
        "`{first}` is not understood; relations are ==, <= and >=, and an odd name goes in `backticks`"
    );
    Ok((Token::Name(word.into()), word.len()))
}

fn leading(text: &str, is_part: impl Fn(usize, char) -> bool) -> &str {
    let end = text.char_indices().find(|&(at, c)| !is_part(at, c));
    &text[..end.map_or(text.len(), |(at, _)| at)]
}
