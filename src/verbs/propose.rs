//! `suggest` and `ask`: the engine's next points.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::results::reply;
use super::{Action, Reply, Request, Rights, Verb};
use crate::engine::{Acqf, Fitter, Metrics, Outlook, Proposal, Proposals, propose};
use crate::space::{Bounds, Config, Region, Written};
use crate::study::{Basis, Draft, Study, TrialId, TrialView};
use crate::{ErrorKind, decode, require};

pub const MAX_BATCH: usize = 256;
const DEFAULT_RADIUS: f64 = 0.1;
const EXHAUSTED: &str =
    "the space is exhausted: every point within the bounds has been tried or is pending";

pub fn verbs() -> Vec<Verb> {
    let ask = "Suggest and submit one trial in a single step, which is safe from many processes";
    vec![
        Verb::probe("suggest", suggest, "Propose settings, and record nothing")
            .example("--q 4")
            .open_to(Rights::ANYONE),
        Verb::new::<Ask, TrialView>("ask", ask, Action::Ask),
    ]
}

/// These are read by hand, since serde could not say which of them is at fault.
#[derive(Deserialize, JsonSchema)]
#[schemars(description = "")]
struct Narrowing {
    /// For this call: `[lower, upper]` for a range, or the allowed choices
    #[schemars(with = "Option<Bounds>")]
    bounds: Option<Value>,
    /// Search near the best trial. An object gives parameters a radius, `{"fix": value}` or a list of choices, and
    /// pins the rest
    around: Option<Around>,
    /// With `around`: a share of each range, in (0, 1] (default 0.1). Choices are pinned
    #[schemars(with = "Option<f64>")]
    radius: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "--around stands alone or takes an object of parameters"
)]
enum Around {
    Best(bool),
    Parameters(Written),
}

impl Narrowing {
    /// The active bounds, narrowed for this call alone.
    fn region(self, study: &Study) -> Result<Region> {
        let domain = study.domain();
        domain.check_is_readable()?;
        let bounds: Option<Bounds> = self.bounds.map(decode).transpose().context("--bounds")?;
        let region = match bounds {
            // A look beyond the agent's own bounds is how it finds out that they are wrong.
            Some(bounds) => domain
                .focused
                .clone()
                .within(&bounds)
                .or_else(|_| domain.allowed.clone().within(&bounds))
                .context("--bounds")?,
            None => domain.focused.clone(),
        };
        let radius = self.radius.map(decode).transpose().context("--radius")?;
        let radius = radius.map(Region::check_radius).transpose()?;
        let (spec, radius) = match self.around {
            None | Some(Around::Best(false)) if radius.is_some() => {
                bail!("--radius needs --around")
            }
            None | Some(Around::Best(false)) => return Ok(region),
            Some(Around::Best(true)) => (Map::new(), radius.unwrap_or(DEFAULT_RADIUS)),
            Some(Around::Parameters(spec)) => (spec, radius.unwrap_or(0.0)),
        };
        let centre = study.best(Some(&region)).or_else(|| study.best(None));
        let centre =
            centre
                .context(ErrorKind::NotReady.error(
                    "need observed trials: --around takes a feasible result to search near",
                ))?;
        let centre = region.decode(&study.spec.space.encode(&centre.config));
        region.around(&centre, &spec, radius).context("--around")
    }
}

#[derive(Deserialize, JsonSchema)]
struct Suggest {
    /// How many, to run in parallel (default 1, at most 256)
    q: Option<usize>,
    #[serde(flatten)]
    narrowing: Narrowing,
}

#[derive(Serialize, JsonSchema)]
struct Suggestion {
    config: Config,
    acquisition_values: Metrics,
    /// Always `null`.
    trial_id: Option<TrialId>,
    acqf: &'static str,
    #[serde(flatten)]
    outlook: Option<Outlook>,
}

fn suggest(study: &Study, flags: Suggest, fitter: Fitter) -> Result<Reply<Vec<Suggestion>>> {
    let count = flags.q.unwrap_or(1);
    ensure!(
        (1..=MAX_BATCH).contains(&count),
        "--q must be from 1 to {MAX_BATCH}, not {count}"
    );
    let (points, warnings) = proposals(study, &flags.narrowing.region(study)?, count, fitter)?;
    let suggestion = |proposal: Proposal| Suggestion {
        config: proposal.config,
        acquisition_values: Metrics::from_iter(
            proposal.value.map(|value| (proposal.method.into(), value)),
        ),
        trial_id: None,
        acqf: proposal.method,
        outlook: proposal.outlook,
    };
    Ok(Reply::of(points.into_iter().map(suggestion).collect::<Vec<_>>()).warn(warnings))
}

/// The engine's next points in a region, and warnings about them.
pub fn proposals(
    study: &Study,
    region: &Region,
    count: usize,
    fitter: Fitter,
) -> Result<(Vec<Proposal>, Vec<String>)> {
    let points = propose(study.task(), region, count, fitter)?.points;
    let mut warnings = Vec::from_iter(outside(study, points.first(), fitter)?);
    if points.len() < count {
        warnings.push(EXHAUSTED.into());
    }
    Ok((points, warnings))
}

/// While the agent has narrowed the search, says so if a point beyond its bounds promises clearly more.
fn outside(study: &Study, inside: Option<&Proposal>, fitter: Fitter) -> Result<Option<String>> {
    let Some(value) = inside
        .and_then(|inside| inside.value)
        .filter(|_| !study.spec.focus.is_empty())
    else {
        return Ok(None);
    };
    let margin = if matches!(study.spec.acqf(), Acqf::Pi | Acqf::Ucb) {
        0.0
    } else {
        std::f64::consts::LN_2
    };
    let is_better = |rival: &Proposal| {
        rival.value > Some(value + margin) && !study.domain().focused.contains(&rival.config)
    };
    let rival = propose(study.task(), &study.domain().allowed, 1, fitter)?
        .points
        .pop()
        .filter(is_better);
    Ok(rival.map(|rival| {
        format!(
            "outside the narrowed bounds looks better, at {}",
            json!(rival.config)
        )
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Ask {
    #[serde(flatten)]
    narrowing: Narrowing,
    /// Have `run` start it on the next free slot
    #[serde(default)]
    dispatch: bool,
    /// How many trials you still mean to run, this one included. The search explores less as they run out
    remaining: Option<u64>,
}

/// An `ask` between its two steps. The first is slow, so it runs outside any transaction.
pub struct Asking {
    basis: Basis,
    proposals: Proposals,
    dispatch: bool,
}

impl Asking {
    pub fn propose(study: &Study, request: &Request, fitter: Fitter) -> Result<Self> {
        let flags: Ask = request.parse()?;
        require!(
            Conflict,
            study.budget_left() > 0,
            "the budget is spent; raise it with `set-budget`"
        );
        study.check_cost_is_told()?;
        let mut task = study.task();
        let planned = flags
            .remaining
            .map(|remaining| task.spent.saturating_add(remaining.max(1)));
        task.budget = task.budget.or(planned);
        let proposals = propose(task, &flags.narrowing.region(study)?, 1, fitter)?;
        require!(
            Conflict,
            !proposals.points.is_empty(),
            "{EXHAUSTED}; widen them, or `submit` a replicate"
        );
        Ok(Self {
            basis: study.basis(),
            proposals,
            dispatch: flags.dispatch,
        })
    }

    /// `None` if another process opened a trial or changed the study meanwhile.
    pub fn commit(self, draft: &mut Draft) -> Option<Reply<TrialView>> {
        if draft.basis() != self.basis {
            return None;
        }
        let trial = *draft
            .open_proposals(self.proposals, 1, self.dispatch)
            .first()?;
        Some(reply(draft, trial))
    }
}
