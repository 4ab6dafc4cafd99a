//! Rules between parameters, as people write them:
//!
//! ```text
//! water + thf == 1          a + 2*b <= 0.7 - `flow rate`
//! not (base == 'KOH' and solvent in ['EtOAc', 'MeCN'])
//! ```

use std::iter::Peekable;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Config, Parameter, Space};

pub const MAX_RULES: usize = 1000;
const MAX_LENGTH: usize = 10_000;
/// As a share of the terms' size: room for binary rounding, and no more.
const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// lower ≤ Σ coefficient · parameter ≤ upper, with the terms by axis.
    Linear {
        terms: Vec<(usize, f64)>,
        lower: f64,
        upper: f64,
    },
    /// Broken when each of these axes has one of its values.
    Forbidden(Vec<(usize, Vec<Value>)>),
}

impl Rule {
    pub fn parse(text: &str, space: &Space) -> Result<Self> {
        ensure!(
            text.len() <= MAX_LENGTH,
            "a rule is longer than the limit of {MAX_LENGTH} bytes"
        );
        let parse = || {
            let mut parser = Parser {
                tokens: tokens(text)?.into_iter().peekable(),
                space,
            };
            let rule = if parser.eat(&Token::Name("not".into())) {
                parser.forbidden()
            } else {
                parser.linear()
            }?;
            parser.tokens.next().map_or(Ok(rule), |token| {
                bail!("{token} is unexpected; write one relation in each rule")
            })
        };
        parse().with_context(|| format!("the rule `{text}`"))
    }

    pub fn holds(&self, value: impl Fn(usize) -> Value) -> bool {
        match self {
            Self::Forbidden(parts) => !parts
                .iter()
                .all(|(axis, levels)| levels.contains(&value(*axis))),
            Self::Linear {
                terms,
                lower,
                upper,
            } => {
                let products = terms
                    .iter()
                    .map(|&(axis, factor)| factor * value(axis).as_f64().unwrap_or(f64::NAN));
                let (sum, size) = products.fold((0.0, 0.0), |(sum, size), term| {
                    (sum + term, size + term.abs())
                });
                (lower - TOLERANCE * size..=upper + TOLERANCE * size).contains(&sum)
            }
        }
    }

    pub fn holds_for(&self, space: &Space, config: &Config) -> bool {
        self.holds(|axis| config[space.name(axis)].clone())
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Name(String),
    Text(String),
    Number(f64),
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

fn tokens(text: &str) -> Result<Vec<Token>> {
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
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let until = |is_part: &dyn Fn(usize, char) -> bool| {
            rest.char_indices()
                .find(|&(at, c)| !is_part(at, c))
                .map_or(rest.len(), |(at, _)| at)
        };
        let (token, length) = if let Some((written, sign)) =
            SIGNS.iter().find(|(written, _)| rest.starts_with(written))
        {
            (Token::Sign(sign), written.len())
        } else if "'\"`".contains(first) {
            let (inside, _) = rest[1..]
                .split_once(first)
                .with_context(|| format!("a {first} is not closed"))?;
            (
                if first == '`' {
                    Token::Name(inside.into())
                } else {
                    Token::Text(inside.into())
                },
                inside.len() + 2,
            )
        } else if first.is_ascii_digit() || first == '.' {
            let length = until(&|at, c| {
                c.is_alphanumeric()
                    || c == '.'
                    || ("+-".contains(c) && rest[..at].ends_with(['e', 'E']))
            });
            let number = rest[..length]
                .parse()
                .ok()
                .filter(|number: &f64| number.abs() < 1e100);
            (
                Token::Number(number.with_context(|| {
                    format!(
                        "`{}` is not a number; write a product as 2*a",
                        &rest[..length]
                    )
                })?),
                length,
            )
        } else {
            let length = until(&|_, c| c.is_alphanumeric() || "_.".contains(c));
            ensure!(
                length > 0,
                "`{first}` is not understood; relations are ==, <= and >=, and an odd name goes in `backticks`"
            );
            (Token::Name(rest[..length].into()), length)
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token>>,
    space: &'a Space,
}

impl Parser<'_> {
    fn eat(&mut self, token: &Token) -> bool {
        self.tokens.next_if_eq(token).is_some()
    }

    fn sign(&mut self, signs: &[&'static str]) -> Option<&'static str> {
        signs
            .iter()
            .copied()
            .find(|sign| self.eat(&Token::Sign(sign)))
    }

    fn linear(&mut self) -> Result<Rule> {
        // The last entry collects the constants.
        let mut factors = vec![0.0; self.space.dimensions() + 1];
        self.sum(1.0, &mut factors)?;
        let relation = self
            .sign(&["==", "<=", ">="])
            .context("it needs ==, <= or >= after a sum such as a + 2*b; decimals take a point")?;
        self.sum(-1.0, &mut factors)?;
        ensure!(
            factors.iter().all(|factor| factor.abs() < 1e100),
            "a coefficient is too large, or divided by zero"
        );
        let limit = -factors.pop().unwrap_or(0.0);
        let terms: Vec<(usize, f64)> = factors
            .into_iter()
            .enumerate()
            .filter(|(_, factor)| *factor != 0.0)
            .collect();
        ensure!(!terms.is_empty(), "it involves no parameter");
        let (lower, upper) = (
            if relation == "<=" {
                f64::NEG_INFINITY
            } else {
                limit
            },
            if relation == ">=" {
                f64::INFINITY
            } else {
                limit
            },
        );
        Ok(Rule::Linear {
            terms,
            lower,
            upper,
        })
    }

    fn sum(&mut self, side: f64, factors: &mut [f64]) -> Result<()> {
        let mut sign = self.sign(&["+", "-"]).or(Some("+"));
        while let Some(written) = sign {
            let (mut factor, mut axis, mut operation) =
                (if written == "-" { -side } else { side }, None, Some("*"));
            while let Some(divides) = operation.map(|operation| operation == "/") {
                factor *= if self.sign(&["-"]).is_some() {
                    -1.0
                } else {
                    1.0
                };
                match self.tokens.next() {
                    Some(Token::Number(number)) => {
                        factor = if divides {
                            factor / number
                        } else {
                            factor * number
                        }
                    }
                    Some(Token::Name(name)) => {
                        ensure!(
                            !divides && axis.is_none(),
                            "it is not linear; a parameter may only be multiplied by a number"
                        );
                        axis = Some(self.space.axis(&name)?);
                    }
                    Some(token) => bail!(
                        "{token} is unexpected; write a sum such as a + 2*b, without brackets"
                    ),
                    None => bail!("it ends too soon"),
                }
                operation = self.sign(&["*", "/"]);
            }
            if let Some(axis) = axis.filter(|&axis| matches!(self.space.parameter(axis), Parameter::Choice(choice) if !choice.values.iter().all(Value::is_number))) {
                bail!("`{}` is not a number; forbid choices with not (a == 'x' and b == 'y')", self.space.name(axis));
            }
            factors[axis.unwrap_or(self.space.dimensions())] += factor;
            sign = self.sign(&["+", "-"]);
        }
        Ok(())
    }

    fn forbidden(&mut self) -> Result<Rule> {
        const FORM: &str = "write not (a == 'x' and b in ['y', 'z'])";
        self.sign(&["("]).context(FORM)?;
        let mut parts = Vec::new();
        loop {
            let Some(Token::Name(name)) = self.tokens.next() else {
                bail!(FORM)
            };
            let axis = self.space.axis(&name)?;
            let is_list = self.eat(&Token::Name("in".into()));
            self.sign(&[if is_list { "[" } else { "==" }])
                .context(FORM)?;
            let mut levels = vec![self.level(axis)?];
            while is_list && self.sign(&["]"]).is_none() {
                self.sign(&[","]).context(FORM)?;
                levels.push(self.level(axis)?);
            }
            parts.push((axis, levels));
            if !self.eat(&Token::Name("and".into())) {
                return self
                    .sign(&[")"])
                    .context(FORM)
                    .map(|_| Rule::Forbidden(parts));
            }
        }
    }

    fn level(&mut self, axis: usize) -> Result<Value> {
        let sign = if self.sign(&["-"]).is_some() {
            -1.0
        } else {
            1.0
        };
        let value = match self.tokens.next() {
            Some(Token::Number(number)) => Value::from(sign * number),
            Some(Token::Name(word)) if word == "true" || word == "false" => {
                Value::Bool(word == "true")
            }
            Some(Token::Name(text) | Token::Text(text)) => text.into(),
            _ => bail!("a value is missing"),
        };
        let Parameter::Choice(choice) = self.space.parameter(axis) else {
            bail!(
                "`{}` is a range; limit it with <= or >=",
                self.space.name(axis)
            )
        };
        Ok(choice.values[choice.level(&value)?].clone())
    }
}
