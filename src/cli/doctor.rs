//! `labloop doctor`: checks what a campaign depends on, and runs no experiment.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::alerts::{Alert, Hook};
use crate::campaign::{AlertKind, AmqpSettings, Campaign, Launch, OracleSettings};
use crate::llm::{Provider, Sandbox};
use crate::oracles::{self, amqp};
use crate::platform;
use crate::space::listed;
use crate::store::Store;
use crate::study::{Draft, Presence, Spec};
use crate::verbs::Reply;

/// A little over a worker's default heartbeat.
const WORKER_PATIENCE: Duration = Duration::from_secs(6);
const SCRIPT_ENDINGS: [&str; 6] = ["py", "sh", "R", "jl", "js", "pl"];

pub fn doctor(file: &Path, state: Option<&PathBuf>, send_test: bool) -> Result<Reply> {
    let campaign = Campaign::read(file)?;
    let state = super::state::of_campaign(file, &campaign, state)?;
    let mut checks = vec![
        ("study", study(&campaign, &state)),
        (
            "oracle",
            oracles::prepare(&campaign).map(|_| "its settings are usable".into()),
        ),
    ];
    match &campaign.oracle {
        OracleSettings::Amqp(settings) if checks[1].1.is_ok() => {
            checks.push(("workers", workers(settings, &state)))
        }
        OracleSettings::Command(settings) | OracleSettings::Slurm(settings) => {
            let launch = settings.launch();
            checks.push(("command", program(&launch.command, &campaign.folder)));
            checks.push(("placeholders", placeholders(&launch, &campaign.spec)));
            checks.push(("output", output(&launch, &campaign.spec)));
            checks.extend(
                settings
                    .cleanup
                    .as_ref()
                    .map(|argv| ("cleanup", program(&argv.0, &campaign.folder))),
            );
        }
        _ => {}
    }
    if let OracleSettings::Slurm(settings) = &campaign.oracle {
        let client = oracles::slurm_client(&campaign, settings)?;
        let rehearsal = client
            .poll()
            .context("run labloop on a host that can submit jobs")
            .and_then(|_| client.rehearse().context("check `oracle.options`"));
        checks.push((
            "slurm",
            rehearsal.map(|()| "it answers, and would accept a job".into()),
        ));
    }
    if let Some(settings) = &campaign.agent {
        checks.push((
            "agent",
            Provider::new(settings)
                .and_then(|provider| provider.check())
                .map(|()| format!("{} answers", settings.model)),
        ));
        let sandbox = |python| {
            Sandbox::new(
                python,
                &campaign.folder,
                &tempfile::tempdir()?.path().join("scratch"),
            )
            .map(|_| "Python runs in its sandbox".into())
        };
        checks.extend(
            settings
                .python
                .as_deref()
                .map(|python| ("analyze", sandbox(python))),
        );
    }
    if let Some(notify) = &campaign.notify {
        let command = notify
            .command
            .as_ref()
            .map_or(Ok("the webhook's URL is well formed".into()), |argv| {
                program(&argv.0, &campaign.folder)
            });
        checks.push(("notify", notify.webhook().and(command)));
    }

    if send_test {
        checks.push(("test alert", test_alert(&campaign)));
    }
    let problems: Vec<String> = checks
        .iter()
        .filter_map(|(check, found)| Some(format!("{check}: {:#}", found.as_ref().err()?)))
        .collect();
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(Reply::new(
        checks
            .into_iter()
            .map(|(check, found)| json!({"check": check, "found": found.ok()}))
            .collect::<Vec<_>>(),
    ))
}

fn placeholders(launch: &Launch, spec: &Spec) -> Result<String> {
    let mut parameters: Vec<&String> = spec.space.names().collect();
    let named = launch.placeholders(&parameters)?;
    if named.is_empty() {
        return Ok("none, so the last argument is the settings as JSON".into());
    }
    parameters.retain(|name| !named.contains(name));
    ensure!(
        parameters.is_empty(),
        "the command never gets {}; give each a placeholder",
        listed(parameters)
    );
    Ok(format!("the command gets {}", listed(named)))
}

fn output(launch: &Launch, spec: &Spec) -> Result<String> {
    let patterns = &launch.patterns.metrics;
    if patterns.is_empty() {
        return Ok("its last line has to be the metrics as JSON".into());
    }
    let mut lacking = spec.metrics();
    lacking.retain(|metric| !patterns.contains_key(*metric));
    ensure!(
        lacking.is_empty(),
        "`oracle.metrics` has no pattern for {}",
        listed(lacking)
    );
    Ok(format!("patterns read {}", listed(patterns.keys())))
}

fn test_alert(campaign: &Campaign) -> Result<String> {
    let hooks = Hook::all(campaign)?;
    ensure!(
        !hooks.is_empty(),
        "the campaign has no `[notify]` table to send it to"
    );
    let alert = Alert::new(
        &campaign.spec.name,
        AlertKind::Problem,
        "this is a test from `labloop doctor`",
    );
    let failure = |hook: &Hook| {
        Some(format!(
            "{} failed: {}",
            hook.name(),
            hook.deliver(&alert).err()?.cause
        ))
    };
    let failures: Vec<String> = hooks.iter().filter_map(failure).collect();
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(format!(
        "taken by {}; check that it shows",
        listed(hooks.iter().map(Hook::name))
    ))
}

fn study(campaign: &Campaign, state: &Path) -> Result<String> {
    platform::stage(state).with_context(|| {
        format!(
            "the folder of {} must exist and be writable",
            state.display()
        )
    })?;
    if !state.exists() {
        campaign.spec.space.vet(None)?;
        campaign.related_tables()?;
        return Ok(format!("`run` will create {}", state.display()));
    }
    let mut study = Store::open(state)?.study()?.clone();
    let changes = campaign.apply(&mut Draft::new(&mut study, platform::now()))?;
    Ok(format!(
        "{} trials so far; changes to apply: {}",
        study.trials.len(),
        listed(changes)
    ))
}

fn program(argv: &[String], folder: &Path) -> Result<String> {
    let name = &argv[0];
    let places = if name.contains('/') {
        vec![folder.into()]
    } else {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
    };
    let found = places
        .iter()
        .map(|place| folder.join(place).join(name))
        .find(|path| platform::is_executable(path));
    let found = found
        .with_context(|| format!("`{name}` is not an executable file; check its spelling, the PATH and `chmod +x`, and put `./` before a script of your own"))?;
    // Binaries are not text, and pass.
    if let Some(Ok(first)) = File::open(&found)
        .ok()
        .and_then(|file| BufReader::new(file.take(256)).split(b'\n').next())
        && !first.contains(&0)
    {
        ensure!(
            first.starts_with(b"#!"),
            "`{name}` needs a first line such as `#!/bin/sh`"
        );
        ensure!(
            !first.ends_with(b"\r"),
            "`{name}` has Windows line endings; save it with LF"
        );
    }
    let is_script = |path: &&Path| {
        path.extension()
            .is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
    };
    if let Some(script) = argv
        .get(1)
        .map(Path::new)
        .filter(is_script)
        .filter(|script| !folder.join(script).exists())
    {
        bail!(
            "there is no {} in {}; paths start at the campaign file's folder",
            script.display(),
            folder.display()
        );
    }
    Ok(found.display().to_string())
}

fn workers(settings: &AmqpSettings, state: &Path) -> Result<String> {
    let (broker, lab) = (amqp::Broker::new(settings.url.as_deref())?, &settings.lab);
    let names = match amqp::survey(&broker, lab, WORKER_PATIENCE)? {
        Some(names) => names,
        None => {
            let holder = Store::open(state)
                .ok()
                .and_then(|store| store.holder().ok()?);
            let holder = holder.with_context(|| {
                format!(
                    "another campaign is using lab `{lab}`; stop it, or choose another `oracle.lab`"
                )
            })?;
            holder
                .live
                .slots
                .into_iter()
                .filter(|(_, presence)| *presence != Presence::Silent)
                .map(|(name, _)| name)
                .collect()
        }
    };
    ensure!(
        !names.is_empty(),
        "{broker} works, but no worker is heard on lab `{lab}`; start one with `labloop worker --lab {lab} …`"
    );
    Ok(format!("{broker} has {}", listed(names)))
}
