//! The grammar of the command line. The verbs' part comes from the catalogue.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, value_parser};
use serde_json::{Map, Value};

use super::dashboard::Listening;
use crate::oracles::job;
use crate::tables;
use crate::verbs::{CATALOGUE, Flag, Kind, Verb};

fn path(id: &'static str, help: &'static str) -> Arg {
    Arg::new(id)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help(help)
}

fn switch(id: &'static str, help: &'static str) -> Arg {
    Arg::new(id).long(id).action(ArgAction::SetTrue).help(help)
}

fn subcommand(name: &'static str, summary: &'static str, example: &str) -> Command {
    Command::new(name)
        .about(summary)
        .after_help(format!("Example:\n  {example}"))
}

fn with_campaign(command: Command) -> Command {
    command
        .arg(path("campaign", "The campaign file").required(true))
        .arg(
            path(
                "state",
                "The study (default: LABLOOP_STATE, or else beside the campaign file, ending in .labloop)",
            )
            .long("state"),
        )
}

/// With the flags of the verb that is `invoked` alone, if it is one: deriving them all would slow every call.
pub fn command(invoked: &str) -> Command {
    let is_a_verb = CATALOGUE.iter().any(|verb| verb.name == invoked);
    let verbs = CATALOGUE
        .iter()
        .filter(|verb| !is_a_verb || verb.name == invoked);
    let commands = [
        Listening::augment_args(with_campaign(subcommand(
            "run",
            "Run or resume a campaign until its budget is spent",
            "labloop run campaign.toml",
        )))
        .arg(switch("no-ui", "Serve no dashboard").conflicts_with("listen")),
        super::worker::Arguments::augment_args(subcommand(
            "worker",
            "Serve one instrument to a campaign over AMQP",
            "labloop worker --lab flow --name reactor-1 --spool spool -- python3 reactor.py",
        )),
        with_campaign(subcommand(
            "doctor",
            "Check what a campaign depends on, without running an experiment",
            "labloop doctor campaign.toml",
        ))
        .arg(switch("send-test", "Also send a test alert to each hook")),
        super::init::Arguments::augment_args(subcommand(
            "init",
            "Write a commented campaign file, or have a model draft one",
            "labloop init",
        )),
        Listening::augment_args(subcommand(
            "serve",
            "Serve the dashboard and the HTTP API of a study",
            "labloop serve --state campaign.labloop",
        ))
        .arg(state()),
        subcommand(
            "report",
            "Write a study as one HTML file",
            "labloop report --state campaign.labloop",
        )
        .arg(state())
        .arg(
            path(
                "out",
                "Where to write it (default: the study's name plus .html)",
            )
            .long("out"),
        ),
        super::bench::Arguments::augment_args(subcommand(
            "bench",
            "Compare strategies and models on a suite of problems",
            "labloop bench --suite reactions --method auto,random --seeds 5",
        )),
        subcommand(
            "backup",
            "Copy a study safely, also while it runs",
            "labloop backup --state campaign.labloop --out monday.labloop",
        )
        .arg(state())
        .arg(path("out", "The copy").long("out").required(true)),
        subcommand(
            "mcp",
            "Serve a study to your own assistant, over MCP on stdio",
            "labloop mcp --state study.labloop",
        )
        .arg(state())
        .arg(switch(
            "operator",
            "Give the assistant all of a person's rights",
        )),
    ];
    let helpers = [
        subcommand(
            "completions",
            "Print shell completions",
            "source <(labloop completions bash)",
        )
        .arg(
            Arg::new("shell")
                .required(true)
                .value_parser(value_parser!(clap_complete::Shell)),
        ),
        subcommand(
            "reference",
            "Print the reference page of the verbs",
            "labloop reference",
        ),
        Command::new(job::SUBCOMMAND)
            .hide(true)
            .arg(path("folder", "").required(true)),
    ];
    Command::new("labloop")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .arg(
            switch("json", "Print one line of JSON, also on a terminal")
                .global(true)
                .display_order(100),
        )
        .subcommands(commands)
        .subcommands(verbs.map(verb))
        .subcommands(helpers)
}

fn state() -> Arg {
    path("state", "The study")
        .long("state")
        .env(super::state::VARIABLE)
        .default_value("./state.json")
}

fn verb(verb: &Verb) -> Command {
    let command = subcommand(verb.name, verb.summary, &verb.example_line())
        .args(verb.flags().iter().map(flag))
        .arg(state());
    match verb.name {
        "create" => command.arg(
            path(
                "campaign",
                "Take everything from a campaign file, and run nothing",
            )
            .long("campaign"),
        ),
        "import" => command.arg(
            path(
                "study",
                "With `--related`: another study in place of the table. It is only read",
            )
            .long("study")
            .conflicts_with("csv")
            .requires("related"),
        ),
        "export" => command
            .arg(path("csv", "Where to write it").long("csv").required(true))
            .arg(switch("overwrite", "Replace that file if it exists")),
        "release" => command.mut_arg("slot", |slot| slot.alias("instrument")),
        _ => command,
    }
}

fn flag(flag: &Flag) -> Arg {
    let help = format!(
        "{}{}",
        flag.described(),
        if flag.required { " [required]" } else { "" }
    );
    let arg = Arg::new(flag.name.clone()).long(flag.long()).help(help);
    let valued = arg
        .clone()
        .value_name(flag.placeholder())
        .allow_negative_numbers(true);
    match &flag.kind {
        Kind::Switch => arg.action(ArgAction::SetTrue),
        Kind::SwitchOrJson => valued.num_args(0..=1).default_missing_value("true"),
        Kind::OneOf(names) => valued
            .value_parser(Hinted(names.clone()))
            .hide_possible_values(true),
        _ => valued,
    }
}

/// Offers names for completion, and leaves their checking to the verb.
#[derive(Clone)]
struct Hinted(Vec<String>);

impl TypedValueParser for Hinted {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}

/// The flags that were given, as the JSON that a verb takes.
pub fn flags(verb: &Verb, matches: &ArgMatches) -> Result<Value> {
    let mut flags = Map::new();
    for flag in verb.flags() {
        let value = match flag.kind {
            Kind::Switch => matches.get_flag(&flag.name).then_some(Value::Bool(true)),
            _ => matches
                .get_one::<String>(&flag.name)
                .map(|text| value(flag, text))
                .transpose()?,
        };
        flags.extend(value.map(|value| (flag.name.clone(), value)));
    }
    Ok(flags.into())
}

fn value(flag: &Flag, text: &str) -> Result<Value> {
    let name = flag.long();
    match flag.kind {
        Kind::Text | Kind::OneOf(_) => Ok(text.into()),
        Kind::File => Ok(tables::read_text(text.as_ref(), tables::MAX_BYTES)?.into()),
        Kind::Integer => text
            .parse::<u64>()
            .ok()
            .map(Value::from)
            .with_context(|| format!("--{name} takes a whole number from 0 up, not `{text}`")),
        Kind::Number => {
            let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
            number
                .map(Value::from)
                .with_context(|| format!("--{name} takes a finite number, not `{text}`"))
        }
        _ => serde_json::from_str(text).map_err(|error| {
            let remedy = match ["NaN", "nan", "Infinity"]
                .iter()
                .any(|word| text.contains(word))
            {
                true => "only finite numbers are accepted, so leave that value out, or use `fail`",
                false => "quote it as a single shell argument, with double quotes inside",
            };
            anyhow!("--{name}: malformed JSON ({error}); {remedy}")
        }),
    }
}

/// A usage error in one line.
pub fn explain(error: &clap::Error) -> anyhow::Error {
    anyhow!(
        error
            .to_string()
            .trim_start_matches("error: ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    )
}
