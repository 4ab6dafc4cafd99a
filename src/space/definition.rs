//! A parameter as users write it, with the condition under which it exists.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::choice::{Choice, are_in_order};
use super::descriptors::Descriptors;
use super::range::Range;
use super::{Level, Parameter};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct Definition {
    pub parameter: Parameter,
    /// The levels of other parameters at which it exists. All entries must hold.
    pub when: IndexMap<String, Vec<Level>>,
}

impl JsonSchema for Definition {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Parameter".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Fields::json_schema(generator)
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `kind` and either `lower` and `upper`, or `values`"
)]
struct Fields {
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<f64>")]
    lower: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<f64>")]
    upper: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<f64>")]
    step: Option<Value>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    number: Option<NumberType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_scale: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<Level>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ordered: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retired: Option<Vec<Level>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    descriptors: Option<Descriptors>,
    /// Each entry is a list of levels, or one alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<IndexMap<String, Value>>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Range,
    Choice,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum NumberType {
    Float,
    Int,
}

impl Fields {
    fn range(self) -> Result<Range> {
        ensure!(
            self.values.or(self.retired).is_none()
                && self.ordered.is_none()
                && self.descriptors.is_none(),
            "a range takes no `values`, `ordered` or `descriptors`; remove them, or use kind \"choice\""
        );
        let read = |key: &str, value: Option<Value>| {
            let number = value.as_ref().and_then(Value::as_f64);
            number.with_context(|| {
                format!("a range needs `{key}` as a finite number, without quotes")
            })
        };
        Range::new(
            read("lower", self.lower)?,
            read("upper", self.upper)?,
            self.step.map(|step| read("step", Some(step))).transpose()?,
            self.number == Some(NumberType::Int),
            self.log_scale.unwrap_or(false),
        )
    }

    fn choice(self) -> Result<Choice> {
        ensure!(
            self.lower.or(self.upper).or(self.step).is_none()
                && self.number.is_none()
                && self.log_scale.is_none(),
            "a choice takes only `values` and `ordered`; remove the rest, or use kind \"range\""
        );
        let levels = self.values.context("a choice needs a list of `values`")?;
        let mut choice = Choice::new(levels, self.ordered)?;
        for level in self.retired.into_iter().flatten() {
            let position = choice.find(&level.into())?;
            choice.retired.insert(choice.levels()[position].clone());
        }
        ensure!(
            choice.live().next().is_some(),
            "every value is retired; keep one"
        );
        choice.described(self.descriptors)
    }
}

impl TryFrom<Fields> for Definition {
    type Error = anyhow::Error;

    fn try_from(mut fields: Fields) -> Result<Self> {
        let mut when = IndexMap::new();
        for (parent, levels) in fields.when.take().into_iter().flatten() {
            let levels = match levels {
                Value::Array(levels) => levels.iter().map(Level::try_from).collect(),
                alone => Level::try_from(alone).map(|level| vec![level]),
            };
            let levels = levels
                .with_context(|| format!("`when.{parent}` must list levels of `{parent}`"))?;
            when.insert(parent, levels);
        }
        let parameter = match fields.kind {
            Kind::Range => Parameter::Range(fields.range()?),
            Kind::Choice => Parameter::Choice(fields.choice()?.into()),
        };
        Ok(Self { parameter, when })
    }
}

impl From<Definition> for Fields {
    fn from(Definition { parameter, when }: Definition) -> Self {
        let when: IndexMap<String, Value> = when
            .into_iter()
            .map(|(parent, levels)| (parent, levels.into()))
            .collect();
        let when = (!when.is_empty()).then_some(when);
        match parameter {
            Parameter::Range(range) => {
                let step = range.step.filter(|&step| !range.integer || step > 1.0);
                Self {
                    lower: Some(range.number(range.lower).into()),
                    upper: Some(range.number(range.upper).into()),
                    step: step.map(|step| range.number(step).into()),
                    number: range.integer.then_some(NumberType::Int),
                    log_scale: range.log.then_some(true),
                    when,
                    ..Self::default()
                }
            }
            Parameter::Choice(choice) => {
                let retired: Vec<Level> = choice.retired.iter().cloned().collect();
                Self {
                    kind: Kind::Choice,
                    values: Some(choice.levels().to_vec()),
                    ordered: (choice.ordered || are_in_order(choice.levels()))
                        .then_some(choice.ordered),
                    retired: (!retired.is_empty()).then_some(retired),
                    descriptors: choice.descriptors.clone(),
                    when,
                    ..Self::default()
                }
            }
        }
    }
}
