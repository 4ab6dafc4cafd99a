//! `amend` and `retract`. The log keeps what was there before.

use anyhow::{Result, ensure};

use super::results::{achieved, target};
use super::{Reply, Request};
use crate::space::{listed, write};
use crate::study::{Draft, Event, Status, check_metrics};

fn reason(request: &Request) -> Result<String> {
    let reason: String = request.need("reason")?;
    ensure!(
        !reason.trim().is_empty(),
        "--reason is empty; say why, for whoever reads the history"
    );
    Ok(reason)
}

pub fn amend(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let known = target(
        draft,
        request,
        &[&[Status::Observed], &[Status::Failed, Status::Retracted]],
    )?;
    let (trial, metrics) = (
        known.id,
        check_metrics(&request.get("metrics")?.unwrap_or_default())?,
    );
    let achieved = achieved(draft, request)?;
    draft.check_origin(None)?;
    ensure!(
        !known.is_open(),
        "trial {trial} is {}; give its result with `observe`",
        known.status
    );
    ensure!(
        !metrics.is_empty() || !achieved.is_empty(),
        "give the right values with --metrics or --achieved"
    );
    let valid: indexmap::IndexSet<&String> =
        known.metrics.keys().chain(draft.spec.metrics()).collect();
    if let Some(metric) = metrics.keys().find(|metric| !valid.contains(metric)) {
        anyhow::bail!(
            "--metrics: unknown metric `{metric}`; trial {trial} can have {}. `observe` adds others",
            listed(valid)
        );
    }
    let reason = reason(request)?;
    if !metrics.is_empty() {
        draft.disown_early_metrics(trial, &metrics);
    }
    let achieved = write(&achieved);
    draft.record(Event::Amended {
        trial,
        metrics,
        achieved,
        reason,
    });
    Ok(Reply::new(draft[trial].view()))
}

pub fn retract(draft: &mut Draft, request: &Request) -> Result<Reply> {
    const RETRACTABLE: &[Status] = &[Status::Observed, Status::Failed, Status::Stopped];
    let known = target(draft, request, &[RETRACTABLE])?;
    let trial = known.id;
    ensure!(
        RETRACTABLE.contains(&known.status),
        "trial {trial} is {}, so it has no result to retract",
        known.status
    );
    draft.mark(trial, Status::Retracted, reason(request)?);
    Ok(Reply::new(draft[trial].view()))
}
