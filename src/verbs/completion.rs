//! The first step of `submit`: the engine fills in what a config that is to be dispatched leaves out.

use anyhow::{Context, Result};

use super::{Actor, Reply, Request, results};
use crate::engine::{Fitter, propose};
use crate::space::{Config, Written};
use crate::study::{Basis, Draft, Source, Study};

pub struct Completion {
    basis: Basis,
    config: Config,
}

impl Completion {
    /// `None` if there is nothing to fill in. It is slow, so it runs outside any transaction.
    pub fn propose(study: &Study, request: &Request, fitter: Fitter) -> Result<Option<Self>> {
        if request.actor != Actor::Person || !request.is_on("dispatch")? {
            return Ok(None);
        }
        let mut written: Written = request.need("config")?;
        written.retain(|_, value| !value.is_null());
        let space = &study.spec.space;
        let is_whole = match space.canonical_part(&written) {
            Ok(partial) => space.is_complete(&partial),
            Err(_) => written.len() >= space.dimensions(),
        };
        if is_whole {
            return Ok(None);
        }
        let region = study.domain().completing(&written).context("--config")?;
        let mut task = study.task();
        task.start.clear();
        let proposal = propose(task, &region, 1, fitter)?.points.pop().context(
            "every point with these settings has been tried or is pending; give a whole config to repeat one",
        )?;
        Ok(Some(Self {
            basis: study.basis(),
            config: proposal.config,
        }))
    }

    /// `None` if another process opened a trial or changed the study meanwhile.
    pub fn commit(
        completion: Option<Self>,
        draft: &mut Draft,
        request: &Request,
    ) -> Result<Option<Reply>> {
        let (written, source) = match completion {
            None => (request.need("config")?, request.actor.source()),
            // Nobody has seen the whole of it, so it needs any approval that the engine's points need.
            Some(Self { basis, config }) if basis == draft.basis() => {
                (config.written(), Source::Engine)
            }
            Some(_) => return Ok(None),
        };
        results::submit(draft, request, &written, source).map(Some)
    }
}
