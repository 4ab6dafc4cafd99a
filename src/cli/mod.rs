//! The command line: parses arguments, calls one verb or command, and prints one answer.

mod arguments;
mod bench;
mod dashboard;
mod doctor;
mod files;
mod init;
mod instruct;
mod narration;
mod output;
mod progress;
mod run;
mod state;
mod worker;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, FromArgMatches};
use serde_json::json;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::campaign::{Campaign, RelatedStudy};
use crate::oracles::job;
use crate::service::Service;
use crate::verbs::{self, Actor, Reply};
use dashboard::Listening;

/// Sends the log to stderr, unless that has been done.
pub fn start_logging() {
    let level = std::env::var("LABLOOP_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::INFO);
    let log = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    // Dependencies stay quiet, since their messages can quote a URL.
    let ours = Targets::new().with_target("labloop", level);
    let _ = tracing_subscriber::registry()
        .with(log)
        .with(ours)
        .try_init();
}

/// `words` start with the program's name. Gives the exit code.
pub fn main(words: Vec<OsString>) -> u8 {
    let name = words
        .get(1)
        .map(|word| word.to_string_lossy())
        .unwrap_or_default();
    let as_json = !std::io::stdout().is_terminal()
        || name == "run"
        || words.iter().any(|word| word == "--json");
    start_logging();
    let reply = match arguments::command(&name).try_get_matches_from(&words) {
        Ok(matches) => matches
            .subcommand()
            .map_or(Ok(None), |(name, matches)| execute(name, matches)),
        Err(error) if !error.use_stderr() || !as_json || name.is_empty() => error.exit(),
        Err(error) => Err(arguments::explain(&error)),
    };
    match reply.transpose() {
        None => 0,
        Some(reply) => {
            let code = match &reply {
                Ok(_) => 0,
                Err(error) if error.is::<run::Interrupted>() => 130,
                Err(_) => 1,
            };
            output::print(&name, reply, as_json).map_or(1, |()| code)
        }
    }
}

/// `None` if the command prints for itself.
fn execute(name: &str, matches: &ArgMatches) -> Result<Option<Reply>> {
    let path = |id: &str| matches.get_one::<PathBuf>(id);
    let required = |id: &str| path(id).expect("required, or with a default");
    let reply = match name {
        job::SUBCOMMAND => return job::wrap(required("folder")).map(|()| None),
        "reference" => return Ok(output::write(&verbs::reference()).map(|()| None)?),
        "completions" => {
            let (shell, mut script) = (
                *matches
                    .get_one::<clap_complete::Shell>("shell")
                    .expect("required"),
                Vec::new(),
            );
            clap_complete::generate(shell, &mut arguments::command(name), "labloop", &mut script);
            return Ok(output::write(&String::from_utf8(script)?).map(|()| None)?);
        }
        "worker" => {
            return worker::serve(worker::Arguments::from_arg_matches(matches)?).map(|()| None);
        }
        "bench" => bench::bench(bench::Arguments::from_arg_matches(matches)?)?,
        "backup" => {
            let store = Service::open(required("state"))?.store;
            store.back_up(required("out"))?;
            Reply::new(json!({"backup": required("out").to_string_lossy()}))
        }
        "doctor" => doctor::doctor(
            required("campaign"),
            path("state"),
            matches.get_flag("send-test"),
        )?,
        "init" => init::init(init::Arguments::from_arg_matches(matches)?)?,
        "mcp" => {
            return crate::mcp::serve(
                required("state").clone(),
                if matches.get_flag("operator") {
                    Actor::Person
                } else {
                    Actor::Client
                },
            )
            .map(|()| None);
        }
        "run" => {
            let listening = (!matches.get_flag("no-ui"))
                .then(|| Listening::from_arg_matches(matches))
                .transpose()?;
            run::run(required("campaign"), path("state"), listening)?
        }
        "serve" => {
            return Listening::from_arg_matches(matches)?
                .serve(required("state"))
                .map(|()| None);
        }
        "report" => dashboard::write_report(required("state"), path("out"))?,
        "create" => {
            let flags = arguments::flags(verbs::find(name)?, matches)?;
            let is_state_given =
                matches.value_source("state") != Some(clap::parser::ValueSource::DefaultValue);
            let mut warnings = Vec::new();
            let store = match path("campaign") {
                None => Service::create(required("state"), flags)?.store,
                Some(file) => {
                    ensure!(
                        flags == json!({}),
                        "--campaign holds the whole study, so it takes no flag but --state"
                    );
                    let state = if is_state_given {
                        required("state").clone()
                    } else {
                        Campaign::default_state(file)
                    };
                    let campaign = Campaign::read(file)?;
                    warnings.extend(campaign.warnings());
                    campaign.create(&state)?
                }
            };
            Reply::new(store.study()?.spec.view()).warn(warnings)
        }
        _ => {
            let mut flags = arguments::flags(verbs::find(name)?, matches)?;
            let mut service = Service::open(required("state"))?;
            let mut warnings = Vec::new();
            if name == "import"
                && let Some(other) = path("study")
            {
                let other = RelatedStudy::read(other).context("--study")?;
                warnings = other.fill(&mut flags, service.store.study()?)?;
            }
            let reply = service.call(name, flags).and_then(|reply| match name {
                "import" => Ok(reply.warn(warnings)),
                "instruct" => instruct::await_answer(&mut service, reply),
                "export" => {
                    files::save_export(reply, required("csv"), matches.get_flag("overwrite"))
                }
                _ => Ok(reply),
            });
            // The process is about to end, and freeing a large study takes longer than most verbs.
            std::mem::forget(service);
            reply?
        }
    };
    Ok(Some(reply))
}
