//! Rules between parameters, and whether settings meet them.

mod parser;
mod tokens;

use anyhow::{Context, Result, ensure};

use super::{Level, Number, Setting, Space};

const MAX_RULES: usize = 1000;
const MAX_LENGTH: usize = 10_000;
/// As a share of a term that is not a whole number: room for binary rounding, and no more.
pub(super) const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Debug)]
pub struct Rule {
    /// As it was written.
    pub text: String,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Linear(Linear),
    /// Broken when each of these axes has one of its levels.
    Forbidden(Vec<(usize, Vec<Level>)>),
}

/// Σ factor · parameter, in relation to a limit.
#[derive(Clone, Debug)]
pub(super) struct Linear {
    pub terms: Vec<Term>,
    pub relation: Relation,
    pub limit: Number,
    /// Left and right, as it was written.
    sides: [Side; 2],
}

#[derive(Clone, Debug)]
struct Side {
    axes: Vec<usize>,
    has_constant: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub axis: usize,
    pub factor: Number,
    /// Its value is rounded even where it happens to be whole.
    is_continuous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Relation {
    AtMost,
    Equal,
    AtLeast,
}

impl Rule {
    pub fn parse(text: &str, space: &Space) -> Result<Self> {
        ensure!(
            text.len() <= MAX_LENGTH,
            "a rule is longer than the limit of {MAX_LENGTH} bytes"
        );
        let form = parser::parse(text, space).with_context(|| format!("the rule `{text}`"))?;
        Ok(Self {
            text: text.into(),
            form,
        })
    }

    pub fn parse_all(texts: &[String], space: &Space) -> Result<Vec<Self>> {
        ensure!(
            texts.len() <= MAX_RULES,
            "{} rules are more than the limit of {MAX_RULES}",
            texts.len()
        );
        texts.iter().map(|text| Self::parse(text, space)).collect()
    }

    pub(super) fn linear(&self) -> Option<&Linear> {
        match &self.form {
            Form::Linear(linear) => Some(linear),
            Form::Forbidden(_) => None,
        }
    }

    /// The axes that it names, some perhaps twice.
    pub(super) fn axes(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        match &self.form {
            Form::Linear(linear) => {
                Box::new(linear.sides.iter().flat_map(|side| &side.axes).copied())
            }
            Form::Forbidden(parts) => Box::new(parts.iter().map(|(axis, _)| *axis)),
        }
    }

    /// `settings` are by axis.
    pub(super) fn holds(&self, settings: &[Setting]) -> bool {
        match &self.form {
            Form::Linear(linear) => linear.holds(settings),
            Form::Forbidden(parts) => !parts.iter().all(|(axis, levels)| {
                matches!(&settings[*axis], Setting::Level(level) if levels.contains(level))
            }),
        }
    }
}

impl Linear {
    pub fn is_equality(&self) -> bool {
        self.relation == Relation::Equal
    }

    /// An inactive parameter adds nothing to a sum. But a side that holds only inactive ones has
    /// nothing to compare, so `depth >= 2` does not forbid the branches without a depth.
    pub fn applies(&self, is_active: impl Fn(usize) -> bool) -> bool {
        let is_live = |side: &Side| side.axes.iter().any(|&axis| is_active(axis));
        let has_value = |side: &Side| side.has_constant || is_live(side);
        self.sides.iter().any(is_live) && self.sides.iter().all(has_value)
    }

    fn holds(&self, settings: &[Setting]) -> bool {
        if !self.applies(|axis| settings[axis].is_active()) {
            return true;
        }
        // Whole terms are summed apart, so that they stay exact.
        let mut exact = -self.limit;
        let mut inexact = 0.0;
        let mut slack = 0.0;
        for term in &self.terms {
            let Some(value) = settings[term.axis].number() else {
                continue;
            };
            let product = term.factor.float() * value.float();
            if term.is_continuous || value.whole().is_none() {
                inexact += product;
                slack += TOLERANCE * product.abs();
            } else if term.factor.whole().is_none() {
                inexact += product;
                slack += 4.0 * f64::EPSILON * product.abs();
            } else {
                exact = exact + term.factor * value;
            }
        }
        if exact.whole().is_none() {
            slack += 4.0 * f64::EPSILON * self.limit.float().abs();
        }
        let excess = exact.float() + inexact;
        match self.relation {
            Relation::AtMost => excess <= slack,
            Relation::Equal => excess.abs() <= slack,
            Relation::AtLeast => -excess <= slack,
        }
    }
}
