//! `suggest` and `ask`: the engine's next points.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::{Reply, Request};
use crate::engine::{Acqf, Fitter, Proposal, Proposals, propose};
use crate::space::Region;
use crate::study::{Basis, Draft, Study};

pub const MAX_BATCH: usize = 256;
const DEFAULT_RADIUS: f64 = 0.1;
const EXHAUSTED: &str =
    "the space is exhausted: every point within the bounds has been tried or is pending";

/// The active bounds, narrowed for this call alone.
fn region(study: &Study, request: &Request) -> Result<Region> {
    let domain = study.domain();
    domain.check_is_readable()?;
    let region = match request.get("bounds")? {
        // A look beyond the agent's own bounds is how it finds out that they are wrong.
        Some(bounds) => domain
            .focused
            .clone()
            .within(&bounds)
            .or_else(|_| domain.allowed.clone().within(&bounds))
            .context("--bounds")?,
        None => domain.focused.clone(),
    };
    let radius = request
        .get("radius")?
        .map(Region::check_radius)
        .transpose()?;
    let (spec, radius) = match request.get("around")? {
        None | Some(Value::Bool(false)) if radius.is_some() => bail!("--radius needs --around"),
        None | Some(Value::Bool(false)) => return Ok(region),
        Some(Value::Bool(true)) => (Map::new(), radius.unwrap_or(DEFAULT_RADIUS)),
        Some(Value::Object(spec)) => (spec, radius.unwrap_or(0.0)),
        Some(other) => bail!("--around stands alone or takes an object of parameters, not {other}"),
    };
    let centre = study.best(Some(&region)).or_else(|| study.best(None));
    let centre =
        centre.context("need observed trials: --around takes a feasible result to search near")?;
    let centre = region.decode(&study.spec.space.encode(&centre.config));
    region.around(&centre, &spec, radius).context("--around")
}

pub fn suggest(study: &Study, request: &Request, fitter: Fitter) -> Result<Reply> {
    let count = request.get("q")?.unwrap_or(1);
    ensure!(
        (1..=MAX_BATCH).contains(&count),
        "--q must be from 1 to {MAX_BATCH}, not {count}"
    );
    let (points, warnings) = proposals(study, &region(study, request)?, count, fitter)?;
    let view = |proposal: &Proposal| {
        let method = proposal.method;
        let values = proposal
            .value
            .map(|value| (method.to_string(), value.into()));
        let view = json!({
            "config": proposal.config,
            "acquisition_values": Map::from_iter(values),
            "trial_id": null,
            "acqf": method,
        });
        super::merged(view, &proposal.outlook)
    };
    Ok(Reply::new(points.iter().map(view).collect::<Value>()).warn(warnings))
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

/// An `ask` between its two steps. The first is slow, so it runs outside any transaction.
pub struct Asking {
    basis: Basis,
    proposals: Proposals,
    dispatch: bool,
}

impl Asking {
    pub fn propose(study: &Study, request: &Request, fitter: Fitter) -> Result<Self> {
        ensure!(
            study.budget_left() > 0,
            "the budget is spent; raise it with `set-budget`"
        );
        let dispatch = request.is_on("dispatch")?;
        let proposals = propose(study.task(), &region(study, request)?, 1, fitter)?;
        ensure!(
            !proposals.points.is_empty(),
            "{EXHAUSTED}; widen them, or `submit` a replicate"
        );
        Ok(Self {
            basis: study.basis(),
            proposals,
            dispatch,
        })
    }

    /// `None` if another process opened a trial or changed the study meanwhile.
    pub fn commit(self, draft: &mut Draft) -> Option<Reply> {
        (draft.basis() == self.basis).then_some(())?;
        let trial = *draft
            .open_proposals(self.proposals, 1, self.dispatch)
            .first()?;
        Some(Reply::new(draft[trial].view()))
    }
}
