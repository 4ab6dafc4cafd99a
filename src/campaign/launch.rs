//! How a job's command is run: its placeholders, the patterns that read its text, and how it is ended.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Span;
use crate::space::{Written, check_name, listed};

/// `{name}`, `{{name}}`, which stands for the first, or a shell's `${name}`.
static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{(?<escaped>[^{}]+)\}\}|\$\{[^{}]*\}|\{(?<name>[^{}]+)\}").expect("it is valid")
});
/// An argument that can only be meant as a placeholder: `{name}` or `option={name}`.
static UNMISTAKABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[\w.+-]+=)?\{([\w.-]+)\}$").expect("it is valid"));

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<String>,
    #[serde(default)]
    pub patterns: Patterns,
    pub timeout: Option<Span>,
    pub grace: Span,
    pub cleanup: Option<Vec<String>>,
}

impl Launch {
    pub const DEFAULT_GRACE: Span = Span::seconds(30);

    /// The parameters that its placeholders name.
    pub fn placeholders<'a>(&self, parameters: &[&'a String]) -> Result<Vec<&'a String>> {
        let is_known = |name: &str| parameters.iter().any(|parameter| *parameter == name);
        for word in &self.command {
            if let Some(found) = UNMISTAKABLE
                .captures(word)
                .filter(|found| !is_known(&found[1]))
            {
                bail!(
                    "`{word}` names no parameter `{}`; the space has {}",
                    &found[1],
                    listed(parameters)
                );
            }
        }
        ensure!(
            !names(&self.command[0]).any(is_known),
            "the program itself cannot be a placeholder"
        );
        let is_named = |parameter: &&String| {
            self.command
                .iter()
                .flat_map(|word| names(word))
                .any(|name| name == *parameter)
        };
        Ok(parameters.iter().copied().filter(is_named).collect())
    }

    /// An argument that is dropped must take nothing else with it, such as a shell's script.
    pub fn check_droppable(&self, lacks_a_value: impl Fn(&str) -> bool) -> Result<()> {
        for word in &self.command {
            if let Some(name) = names(word).find(|name| lacks_a_value(name)) {
                ensure!(
                    names(word).all(|other| other == name) && !word.contains(char::is_whitespace),
                    "all of `{word}` would be dropped where `{name}` has no value; give `{{{name}}}` an argument of its own"
                );
            }
        }
        Ok(())
    }

    /// The command of one job. Without any placeholder, its last argument is the config as JSON.
    pub fn argv(&self, config: &Written, inactive: &[String]) -> Result<Vec<String>> {
        let parameters: Vec<&String> = config.keys().chain(inactive).collect();
        let is_known = |name: &str| parameters.iter().any(|parameter| *parameter == name);
        // `None` is what a script has for an option that was left out.
        let has_no_value =
            |name: &str| is_known(name) && config.get(name).is_none_or(Value::is_null);
        let fill = |found: &Captures| match (found.name("name"), found.name("escaped")) {
            (Some(name), _) if is_known(name.as_str()) => argument(&config[name.as_str()]),
            (_, Some(name)) if is_known(name.as_str()) => format!("{{{}}}", name.as_str()),
            _ => found[0].into(),
        };
        self.check_droppable(has_no_value)?;
        let mut argv: Vec<String> = Vec::new();
        for (index, word) in self.command.iter().enumerate() {
            if !names(word).any(has_no_value) {
                argv.push(BRACES.replace_all(word, fill).into());
            } else if index > 1
                && !word.starts_with('-')
                && is_a_bare_option(&self.command[index - 1])
                && !word.contains('=')
            {
                argv.pop();
            }
        }
        if self.placeholders(&parameters)?.is_empty() {
            argv.push(serde_json::to_string(config)?);
        }
        Ok(argv)
    }
}

fn names(word: &str) -> impl Iterator<Item = &str> {
    BRACES
        .captures_iter(word)
        .filter_map(|found| Some(found.name("name")?.as_str()))
}

/// Whether the next argument is its value.
fn is_a_bare_option(word: &str) -> bool {
    word.starts_with('-') && word != "--" && !word.contains(['=', '{'])
}

fn argument(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // Without an exponent, since argparse takes -1e-05 for an option.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// What to read from a command's text, in place of JSON on its last line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Patterns {
    pub metrics: IndexMap<String, Pattern>,
    pub step: Option<Pattern>,
}

impl Patterns {
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.step.is_none() || !self.metrics.is_empty(),
            "`step` needs `metrics`, with a pattern for the first objective"
        );
        self.metrics
            .keys()
            .try_for_each(|metric| check_name("metric", metric))
    }
}

/// A regular expression, whose first group is a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Regex);

impl Pattern {
    /// The group of its last match.
    pub fn last_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let groups = self
            .0
            .captures_iter(line)
            .filter_map(|found| found.iter().skip(1).flatten().next());
        Some(groups.last()?.as_str())
    }
}

impl std::str::FromStr for Pattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let regex = Regex::new(text).map_err(|error| {
            let cause = error.to_string();
            anyhow::anyhow!(
                "`{text}` is not a regular expression ({})",
                cause.lines().last().unwrap_or_default()
            )
        })?;
        let has_group = regex.captures_len() > 1;
        has_group.then_some(Self(regex)).with_context(|| {
            format!("`{text}` needs brackets around the number, as in 'loss: (\\S+)'")
        })
    }
}

impl TryFrom<String> for Pattern {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().into()
    }
}

#[test]
fn placeholders_are_filled_once_and_dropped_with_their_option_where_there_is_no_value() {
    let config =
        serde_json::json!({"lr": -1e-5, "n": 3, "text": "{n} $(x)", "on": true, "depth": null});
    let argv = |command: &str| {
        let launch = Launch {
            command: command.split(' ').map(Into::into).collect(),
            patterns: Patterns::default(),
            timeout: None,
            grace: Launch::DEFAULT_GRACE,
            cleanup: None,
        };
        launch
            .argv(config.as_object().unwrap(), &["C".into()])
            .map(|argv| argv.join("|"))
    };
    for (command, expected) in [
        (
            "t --lr {lr} --n={n} {text} {on}",
            "t|--lr|-0.00001|--n=3|{n} $(x)|true",
        ),
        (
            "t --C={C} -v --C {C} --depth {depth} -q svc.C={C} {n}",
            "t|-v|-q|3",
        ),
        ("t --fast --C={C}", "t|--fast"),
        (
            "t ${n} {{n}} {{other}} f{other} a{n}b{n}",
            "t|${n}|{n}|{{other}}|f{other}|a3b3",
        ),
        ("t {}", &format!("t|{{}}|{config}")),
    ] {
        assert_eq!(argv(command).unwrap(), expected);
    }
    assert!(
        argv("t --lr={rl}")
            .unwrap_err()
            .to_string()
            .contains("no parameter `rl`")
    );
    assert!(argv("{text} {n}").is_err());
    assert!(argv("t --set=n={n},C={C}").is_err());
}
