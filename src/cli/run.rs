//! `labloop run`: opens or creates the study, applies the file's changes, and drives it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::dashboard::{Listening, write_report};
use super::output::quoted;
use super::progress::{Progress, best, say};
use crate::actors::{Observer, Run};
use crate::alerts::{Alert, Notifier, Watch};
use crate::campaign::{AlertKind, Campaign};
use crate::llm::Agent;
use crate::scheduler::End;
use crate::service::Service;
use crate::space::listed;
use crate::store::Store;
use crate::study::{Mode, Scene, Status, Study, Trial};
use crate::verbs::{self, Reply};
use crate::{oracles, platform};

#[derive(Debug)]
pub struct Interrupted(String);

impl std::fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Interrupted {}

pub fn run(
    file: &Path,
    chosen_state: Option<&PathBuf>,
    listening: Option<Listening>,
) -> Result<Reply> {
    let interrupt = platform::termination_flag()?;
    let campaign = Campaign::read(file)?;
    let oracle = oracles::prepare(&campaign)?;
    let notifier = Notifier::start(&campaign)?;
    let mut agent = campaign.agent.as_ref().map(Agent::new).transpose()?;
    let state = super::state::of_campaign(file, &campaign, chosen_state)?;
    let mut store = if state.exists() {
        Store::open(&state)
    } else {
        campaign.create(&state)
    }?;
    store.take_lease()?;
    if let Some(jobs) = store.jobs() {
        oracles::job::refuse_strays(&jobs, store.study()?)?;
    }
    notifier.list_in(store.outbox());
    let changes = store
        .write(|draft| campaign.apply(draft))
        .with_context(|| file.display().to_string())?;
    changes
        .iter()
        .for_each(|change| say(&format!("the campaign file changed: {change}")));
    campaign.warnings().for_each(|warning| say(&warning));
    let study = store.study()?;
    let of_the_budget = study
        .spec
        .budget
        .map(|budget| format!(" of {budget}"))
        .unwrap_or_default();
    say(&format!(
        "{}: {}{of_the_budget} trials used, in {}",
        study.spec.name,
        study.spent(),
        state.display()
    ));
    if study.mode == Mode::Paused {
        say(&format!(
            "paused until `labloop resume --state {}`",
            quoted(&state)
        ));
    }
    study
        .holds
        .iter()
        .for_each(|(slot, hold)| say(&format!("slot {slot} is held ({})", hold.reason)));

    if let Some(Err(error)) = agent
        .as_mut()
        .zip(store.beside(".run/scratch"))
        .map(|(agent, scratch)| agent.equip(&campaign.folder, &scratch))
    {
        say(&format!("the agent has no `analyze` tool: {error:#}"));
    }
    let agent = agent
        .map(|agent| Service::open(&state).map(|service| (agent, service)))
        .transpose()?;
    listening
        .map(|listening| listening.start(&state))
        .transpose()?;
    let observers = vec![
        Box::new(Progress::new()) as _,
        Box::new(Alerting(Watch::new(study), notifier.clone())) as _,
    ];
    let end = Run {
        store,
        policy: campaign.policy(),
        oracle,
        agent,
        observers,
        interrupt,
    }
    .drive();
    let again = format!(
        "labloop run {}{}",
        quoted(file),
        chosen_state
            .map(|state| format!(" --state {}", quoted(state)))
            .unwrap_or_default()
    );
    let store = Store::open(&state);
    let reply = end.and_then(|end| {
        conclude(
            store
                .as_ref()
                .map_err(|error| anyhow::anyhow!("{error:#}"))?
                .study()?,
            end,
            &state,
            &again,
        )
    });
    let lines = match &reply {
        Ok(reply) => ["the campaign has ended".into()]
            .into_iter()
            .chain(reply.warnings.clone())
            .chain(best(store?.study()?))
            .collect(),
        Err(error) => vec![format!("{error:#}")],
    };
    if let Some(report) = reply
        .as_ref()
        .ok()
        .and_then(|reply| reply.result["agent"]["report"].as_str())
    {
        report.lines().for_each(say);
    }
    lines.iter().for_each(|line| say(line));
    let undelivered = notifier.finish(Alert::new(
        &campaign.spec.name,
        AlertKind::End,
        &lines.join("; "),
    ));
    let warning = undelivered.first().map(|first| {
        format!(
            "{} alert(s) were not delivered, since {} failed: {}",
            undelivered.len(),
            first.hook,
            first.cause
        )
    });
    warning.iter().for_each(|warning| say(warning));
    reply.map(|mut reply| {
        reply.result["undelivered_alerts"] = json!(undelivered);
        reply.warn(warning)
    })
}

struct Alerting(Watch, Notifier);

impl Observer for Alerting {
    fn update(&mut self, scene: &Scene) {
        let Self(watch, notifier) = self;
        notifier.send(watch.alerts(scene), &watch.standing);
    }
}

fn conclude(study: &Study, end: Option<End>, state: &Path, again: &str) -> Result<Reply> {
    let ids = |status| {
        study
            .with_status(status)
            .map(|trial| trial.id)
            .collect::<Vec<_>>()
    };
    let (end, warning) = match end {
        None => {
            let running =
                listed(study.live().map(|(trial, attempt)| {
                    format!("trial {} on slot {}", trial.id, attempt.slot)
                }));
            bail!(Interrupted(format!(
                "interrupted, so nothing new starts. Still running: {running}. Resume with `{again}`"
            )));
        }
        Some(End::Broken(cause)) => bail!("{cause}. Once that is fixed, resume with `{again}`"),
        Some(End::BudgetSpent) => ("budget_spent", None),
        Some(End::SpaceExhausted) => (
            "space_exhausted",
            Some("the space is exhausted: every point within the bounds has been tried".into()),
        ),
        Some(End::Stopped) => (
            "stopped",
            Some(format!(
                "stopped; to go on, `labloop resume --state {}` and run again",
                quoted(state)
            )),
        ),
    };
    // The campaign is whole without its report.
    let (report, unwritten) = match write_report(state, None) {
        Ok(written) => (written.result["report"].clone(), None),
        Err(error) => (Value::Null, Some(format!("{error:#}"))),
    };
    say(&format!(
        "report: {}; to look again: labloop serve --state {}",
        report.as_str().unwrap_or("none"),
        quoted(state)
    ));
    let doubts = ids(Status::InDoubt);
    let doubts = (!doubts.is_empty()).then(|| {
        format!(
            "in doubt: trial {}; `observe` a result if there is one, or `settle` it",
            listed(doubts)
        )
    });
    let mut result = json!(verbs::Overview::new(study, None, &[]));
    result["report"] = report;
    result["end"] = end.into();
    result["state"] = state.to_string_lossy().into();
    result["trials_in_doubt"] = json!(ids(Status::InDoubt));
    if study.spec.objectives.len() > 1 {
        result["pareto"] = study
            .front()
            .into_iter()
            .map(Trial::view)
            .collect::<Value>();
    }
    Ok(Reply::new(result)
        .warn(warning)
        .warn(doubts)
        .warn(unwritten))
}
