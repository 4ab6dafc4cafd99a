//! Reads a rule as people write it:
//!
//! ```text
//! water + thf == 1          a + 2*b <= 0.7 - `flow rate`
//! not (base == 'KOH' and solvent in ['EtOAc', 'MeCN'])
//! ```

use std::collections::BTreeMap;
use std::iter::Peekable;

use anyhow::{Context, Result, bail, ensure};

use super::tokens::{LARGEST, Token, tokens};
use super::{Form, Linear, Relation, Term};
use crate::space::{Level, Number, Space};

pub fn parse(text: &str, space: &Space) -> Result<Form> {
    let tokens = tokens(text)?.into_iter().peekable();
    let mut parser = Parser { tokens, space };
    let form = if parser.eat_word("not") {
        parser.forbidden()?
    } else {
        Form::Linear(parser.linear()?)
    };
    if let Some(token) = parser.tokens.next() {
        bail!("{token} is unexpected; write one relation in each rule");
    }
    Ok(form)
}

/// A number, times the parameter on an axis unless it is a constant.
type Product = (Number, Option<usize>);

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token>>,
    space: &'a Space,
}

impl Parser<'_> {
    fn eat_word(&mut self, word: &str) -> bool {
        self.tokens.next_if_eq(&Token::Name(word.into())).is_some()
    }

    fn eat(&mut self, sign: &'static str) -> bool {
        self.tokens.next_if_eq(&Token::Sign(sign)).is_some()
    }

    fn linear(&mut self) -> Result<Linear> {
        let left = self.sum()?;
        let relations = [
            ("==", Relation::Equal),
            ("<=", Relation::AtMost),
            (">=", Relation::AtLeast),
        ];
        let (_, relation) = relations
            .into_iter()
            .find(|(sign, _)| self.eat(sign))
            .context("it needs ==, <= or >= after a sum such as a + 2*b; decimals take a point")?;
        let right = self.sum()?;

        let mut factors: BTreeMap<Option<usize>, Number> = BTreeMap::new();
        let moved_left = right.iter().map(|&(factor, axis)| (-factor, axis));
        for (factor, axis) in left.iter().copied().chain(moved_left) {
            let total = factors.entry(axis).or_insert(Number::ZERO);
            *total = *total + factor;
        }
        ensure!(
            factors
                .values()
                .all(|factor| factor.float().abs() < LARGEST),
            "a coefficient is too large, or divided by zero"
        );
        let limit = -factors.remove(&None).unwrap_or(Number::ZERO);
        let term = |(axis, factor): (Option<usize>, Number)| {
            let axis = axis.filter(|_| factor != Number::ZERO)?;
            let is_continuous = self.space.parameter(axis).is_continuous();
            Some(Term {
                axis,
                factor,
                is_continuous,
            })
        };
        let terms: Vec<Term> = factors.into_iter().filter_map(term).collect();
        ensure!(!terms.is_empty(), "it involves no parameter");
        let sides = [left, right].map(|side| super::Side {
            axes: side.iter().filter_map(|(_, axis)| *axis).collect(),
            has_constant: side.iter().any(|(_, axis)| axis.is_none()),
        });
        Ok(Linear {
            terms,
            relation,
            limit,
            sides,
        })
    }

    fn sum(&mut self) -> Result<Vec<Product>> {
        let mut products = Vec::new();
        loop {
            let is_negative = self.eat("-");
            if !is_negative && !self.eat("+") && !products.is_empty() {
                return Ok(products);
            }
            let (factor, axis) = self.product()?;
            products.push((if is_negative { -factor } else { factor }, axis));
        }
    }

    fn product(&mut self) -> Result<Product> {
        let mut factor = Number::ONE;
        let mut axis = None;
        let mut divides = false;
        loop {
            if self.eat("-") {
                factor = -factor;
            }
            match self.tokens.next() {
                Some(Token::Number(number)) if divides => factor = factor / number,
                Some(Token::Number(number)) => factor = factor * number,
                Some(Token::Name(name)) => {
                    ensure!(
                        !divides && axis.is_none(),
                        "it is not linear; a parameter may only be multiplied by a number"
                    );
                    axis = Some(self.numeric_axis(&name)?);
                }
                Some(token) => {
                    bail!("{token} is unexpected; write a sum such as a + 2*b, without brackets")
                }
                None => bail!("it ends too soon"),
            }
            divides = self.eat("/");
            if !divides && !self.eat("*") {
                return Ok((factor, axis));
            }
        }
    }

    fn numeric_axis(&self, name: &str) -> Result<usize> {
        let axis = self.space.axis(name)?;
        ensure!(
            self.space.parameter(axis).is_numeric(),
            "`{name}` is not a number; forbid choices with not (a == 'x' and b == 'y')"
        );
        Ok(axis)
    }

    fn forbidden(&mut self) -> Result<Form> {
        const FORM: &str = "write not (a == 'x' and b in ['y', 'z'])";
        ensure!(self.eat("("), FORM);
        let mut parts = Vec::new();
        loop {
            let Some(Token::Name(name)) = self.tokens.next() else {
                bail!(FORM)
            };
            let axis = self.space.axis(&name)?;
            let is_list = self.eat_word("in");
            ensure!(self.eat(if is_list { "[" } else { "==" }), FORM);
            let mut levels = vec![self.level(axis)?];
            while is_list && !self.eat("]") {
                ensure!(self.eat(","), FORM);
                levels.push(self.level(axis)?);
            }
            parts.push((axis, levels));
            if !self.eat_word("and") {
                ensure!(self.eat(")"), FORM);
                return Ok(Form::Forbidden(parts));
            }
        }
    }

    fn level(&mut self, axis: usize) -> Result<Level> {
        let is_negative = self.eat("-");
        let level = match self.tokens.next() {
            Some(Token::Number(number)) => {
                Level::Number(if is_negative { -number } else { number })
            }
            Some(Token::Name(word)) if word == "true" || word == "false" => {
                Level::Flag(word == "true")
            }
            Some(Token::Name(word))
                if word == "null" && self.space.parameter(axis).takes_null() =>
            {
                Level::Null
            }
            Some(Token::Name(text) | Token::Text(text)) => Level::Text(text.into()),
            _ => bail!("a value is missing"),
        };
        let choice = self.space.parameter(axis).choice().with_context(|| {
            format!(
                "`{}` is a range; limit it with <= or >=",
                self.space.name(axis)
            )
        })?;
        Ok(choice.levels()[choice.find(&level.into())?].clone())
    }
}
