//! Carries out the model's tool calls, within the limits of one turn.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::providers::{Call, Tool};
use super::{Agent, clipped, report};
use crate::scheduler::{Turn, Wake};
use crate::service::Service;
use crate::space::listed;
use crate::study::Event;
use crate::verbs::{self, Action, Actor, Reply};

/// The same call this often, with nothing changed in between, is a loop.
const MAX_REPEATS: usize = 2;

pub struct Executor<'a> {
    pub agent: &'a Agent,
    pub service: &'a mut Service,
    pub turn: Turn,
    pub deadline: Instant,
    pub tools: &'a [Tool],
    pub record: Record,
}

/// What the turn has come to so far.
#[derive(Default)]
pub struct Record {
    /// The open instructions that the model has been shown.
    pub shown: Vec<usize>,
    pub commits: usize,
    pub has_acted: bool,
    pub has_passed: bool,
    repeats: HashMap<(String, String), usize>,
}

fn is_a_change(tool: &str) -> bool {
    verbs::find(tool).is_ok_and(|verb| matches!(verb.action, Action::Write(_) | Action::Submit))
}

impl Executor<'_> {
    pub fn is_instructed(&mut self) -> Result<bool> {
        Ok(self
            .service
            .store
            .read()?
            .open_instructions()
            .any(|open| self.record.shown.contains(&open.id)))
    }

    /// The replies to one message's calls, in their order. An answer lets dispatch go on, so it
    /// runs last, and only if all that the model did to carry the instruction out has worked.
    pub fn run(&mut self, calls: &[Call]) -> Vec<Result<Reply>> {
        let mut replies: Vec<Option<Result<Reply>>> = calls
            .iter()
            .map(|call| (call.name != "answer").then(|| self.execute(call)))
            .collect();
        let has_failed = replies.iter().flatten().any(Result::is_err);
        for (call, reply) in calls
            .iter()
            .zip(&mut replies)
            .filter(|(_, reply)| reply.is_none())
        {
            *reply = Some(if has_failed {
                Err(anyhow::anyhow!(
                    "another call failed, so mend that before you answer"
                ))
            } else {
                self.execute(call)
            });
        }
        replies.into_iter().flatten().collect()
    }

    fn execute(&mut self, call: &Call) -> Result<Reply> {
        let name = call.name.as_str();
        ensure!(
            Instant::now() < self.deadline,
            "the deadline has passed, so this was not run"
        );
        ensure!(
            self.tools.iter().any(|tool| tool.name == name),
            "unknown tool `{name:.60}`; you have {}",
            listed(self.tools.iter().map(|tool| tool.name))
        );
        let flags: Value =
            serde_json::from_str(&call.arguments).context("the arguments are not valid JSON")?;
        let repeats = self
            .record
            .repeats
            .entry((call.name.clone(), flags.to_string()))
            .or_default();
        *repeats += 1;
        ensure!(
            *repeats <= MAX_REPEATS,
            "you keep making this same call; decide with what you have"
        );
        let text = |field: &str| {
            flags[field]
                .as_str()
                .filter(|text| !text.trim().is_empty())
                .with_context(|| format!("`{field}` is missing"))
        };
        let actor = Actor::Agent {
            role: self.agent.settings.role,
            instructed: self.is_instructed()?,
        };
        let reply = match name {
            "answer" => self.answer(text("text")?),
            "report" => self.report(text("text")?),
            "done" => self.pass(),
            "analyze" => self
                .agent
                .sandbox
                .as_ref()
                .context("there is no sandbox")?
                .run(self.service.store.read()?, text("code")?, self.deadline)
                .map(Reply::new),
            "submit" if self.record.commits >= self.turn.slots => {
                bail!("every free slot has its commit already")
            }
            "submit" => super::commit(self.service, actor, &mut self.turn, flags)
                .inspect(|_| self.record.commits += 1),
            _ => self.service.call_as(actor, name, flags),
        }?;
        self.record.has_acted = true;
        self.record.has_passed |=
            name == "stop" || (name == "set-strategy" && self.turn.wake == Wake::Opening);
        if is_a_change(name) {
            // The same probe may now have another answer.
            self.record
                .repeats
                .retain(|(earlier, _), _| is_a_change(earlier));
        }
        Ok(reply)
    }

    pub fn answer(&mut self, text: &str) -> Result<Reply> {
        self.service.store.write(|draft| {
            let open: Vec<usize> = draft
                .open_instructions()
                .map(|open| open.id)
                .filter(|id| self.record.shown.contains(id))
                .collect();
            ensure!(!open.is_empty(), "no instruction is open");
            open.iter().for_each(|&instruction| {
                draft.record(Event::Answered {
                    instruction,
                    answer: clipped(text, 4000),
                })
            });
            Ok(Reply::new(json!({"answered": open})))
        })
    }

    pub fn report(&mut self, template: &str) -> Result<Reply> {
        ensure!(self.turn.wake == Wake::Report, "the campaign has not ended");
        self.service.store.write(|draft| {
            report::fill(draft, template).map(|text| draft.record(Event::Reported { text }))
        })?;
        self.record.has_passed = true;
        Ok(Reply::new("recorded"))
    }

    pub fn pass(&mut self) -> Result<Reply> {
        ensure!(self.turn.wake != Wake::Report, "call `report` first");
        if self.turn.wake == Wake::Opening {
            self.service.store.write(|draft| {
                draft.record(Event::HandedOff { for_good: false });
                Ok(())
            })?;
        }
        self.record.has_passed = true;
        Ok(Reply::new("the engine continues"))
    }
}
