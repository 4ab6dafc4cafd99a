//! `status` and `events`: the state of a campaign, and its log.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flags::NoFlags;
use super::steering::awaiting_ids;
use super::{Action, Rights, Setup, Verb};
use crate::space::Written;
use crate::study::{
    Holder, Instruction, Mode, RelatedView, Role, SlotView, Source, Status, Study, TrialId,
    TrialView, Undelivered, Usage, rfc3339,
};

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::new::<NoFlags, Overview>(
            "status",
            "Counts, budget, settings, instruments, and the `run` in charge",
            Action::Status,
        )
        .open_to(Rights::ANYONE),
        Verb::new::<Events, Vec<Written>>(
            "events",
            "The study's log, oldest first",
            Action::Events,
        )
        .example("--after 100"),
    ]
}

#[derive(Deserialize, JsonSchema)]
pub struct Events {
    /// Only events with a higher `seq`
    pub after: Option<u64>,
    /// At most so many
    pub limit: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    name: String,
    study_id: String,
    mode: Mode,
    #[serde(flatten)]
    counts: Counts,
    #[serde(flatten)]
    setup: Setup,
    spent: u64,
    remaining: Option<u64>,
    /// A trial whose cost is not known yet is charged the mean of the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_spent: Option<f64>,
    best: Option<TrialView>,
    slots: Vec<SlotView>,
    waiting_for: Option<String>,
    undelivered_alerts: Vec<Undelivered>,
    simulator: Option<String>,
    lease: Option<Lease>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    related: IndexMap<String, RelatedView>,
    agent: Option<AgentView>,
    instructions: Vec<Instruction>,
    awaiting_approval: Vec<TrialId>,
}

#[derive(Serialize, JsonSchema)]
struct Counts {
    pending: usize,
    observed: usize,
    failed: usize,
    in_doubt: usize,
    lost: usize,
    cancelled: usize,
    stopped: usize,
    retracted: usize,
}

#[derive(Serialize, JsonSchema)]
struct Lease {
    host: String,
    pid: u32,
    heartbeat: String,
}

#[derive(Serialize, JsonSchema)]
struct AgentView {
    role: Role,
    trials: usize,
    calls: u64,
    capped: bool,
    retired: bool,
    trouble: Option<String>,
    report: Option<String>,
    #[serde(flatten)]
    usage: Usage,
}

impl Overview {
    pub fn new(study: &Study, holder: Option<&Holder>, undelivered: &[Undelivered]) -> Self {
        let live = holder.map(|holder| holder.live.clone()).unwrap_or_default();
        Self {
            name: study.spec.name.clone(),
            study_id: study.id.clone(),
            mode: study.mode,
            counts: Counts::new(study),
            setup: (&study.spec).into(),
            spent: study.spent(),
            remaining: study.remaining(),
            cost_spent: study.spending().map(|spending| spending.spent),
            best: study
                .best(None)
                .filter(|_| study.spec.objectives.len() == 1)
                .map(Into::into),
            slots: study.slots(&live.slots),
            waiting_for: live.waiting_for,
            undelivered_alerts: undelivered.to_vec(),
            simulator: study.simulator.clone(),
            lease: holder.map(|holder| Lease {
                host: holder.host.clone(),
                pid: holder.pid,
                heartbeat: rfc3339(holder.heartbeat),
            }),
            related: study.related_view(),
            agent: AgentView::new(study),
            instructions: study.steering.instructions.clone(),
            awaiting_approval: awaiting_ids(study),
        }
    }
}

impl Counts {
    fn new(study: &Study) -> Self {
        let count = |status| study.with_status(status).count();
        Self {
            pending: count(Status::Pending),
            observed: count(Status::Observed),
            failed: count(Status::Failed),
            in_doubt: count(Status::InDoubt),
            lost: count(Status::Lost),
            cancelled: count(Status::Cancelled),
            stopped: count(Status::Stopped),
            retracted: count(Status::Retracted),
        }
    }
}

impl AgentView {
    fn new(study: &Study) -> Option<Self> {
        let steering = &study.steering;
        Some(Self {
            role: study.spec.agent.as_ref()?.role,
            trials: study
                .trials
                .iter()
                .filter(|trial| trial.source == Source::Agent)
                .count(),
            calls: steering.calls,
            capped: study.funded_agent().is_none(),
            retired: steering.has_retired,
            trouble: steering.trouble.clone(),
            report: steering.report.as_ref().map(|report| report.0.clone()),
            usage: steering.usage,
        })
    }
}
