//! The conversation of one decision: a briefing, then replies and their results until its job is done.

use std::time::Instant;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::executor::Executor;
use super::memory::Memory;
use super::providers::{Completion, Message, Prompt, ToolResult};
use super::{Agent, Halt, MAX_SLIPS, briefing, clipped, tools};
use crate::scheduler::{Turn, TurnEnd, Wake};
use crate::service::Service;
use crate::study::Role;
use crate::verbs::envelope;

const MAX_CALLS_IN_A_REPLY: usize = 300;

struct Deliberation<'a> {
    host: Executor<'a>,
    memory: Memory,
    /// How many results the model has been told of.
    seen: usize,
    slips: usize,
}

pub(super) fn take(
    agent: &Agent,
    service: &mut Service,
    turn: Turn,
    deadline: Instant,
) -> Result<TurnEnd, Halt> {
    let (system, tools, settings) = (
        briefing::system(agent.settings.role),
        tools::tools(agent),
        &agent.settings,
    );
    let spec = &service.store.read()?.spec;
    let setup = json!([
        settings.provider,
        settings.model,
        settings.effort,
        system,
        tools,
        spec.context,
        spec.view()["space"],
        spec.rules
    ])
    .to_string();
    let (memory, calls) = (
        Memory::recall(&service.store, &setup)?,
        settings.max_calls() + turn.slots.saturating_sub(1),
    );
    let host = Executor {
        agent,
        service,
        turn,
        deadline,
        tools: &tools,
        record: Default::default(),
    };
    let mut this = Deliberation {
        host,
        memory,
        seen: 0,
        slips: 0,
    };
    this.brief()?;
    for _ in 0..calls {
        if this.memory.bytes() + setup.len() > agent.memory_bytes()
            && this.memory.messages().len() > 3
        {
            this.start_afresh()?;
        }
        let completion = match this.ask(&system) {
            // Each server words an overflow in its own way, so any rejection gets one try from a summary.
            Err(Halt::Rejected(_)) if this.memory.messages().len() > 2 => this
                .start_afresh()
                .map_err(Halt::from)
                .and_then(|()| this.ask(&system)),
            completion => completion,
        }?;
        let complaint = this.react(completion)?;
        this.memory.save(&mut this.host.service.store)?;
        if let Some(end) = this.end()? {
            return Ok(end);
        }
        this.slips += usize::from(complaint.is_some());
        if let Some(complaint) = complaint.filter(|_| this.slips >= MAX_SLIPS) {
            return Ok(TurnEnd::Failed(format!(
                "the agent slipped {MAX_SLIPS} times, last with: {complaint}"
            )));
        }
    }
    Ok(TurnEnd::Failed(
        "the agent reached its limit of calls for one decision".into(),
    ))
}

impl Deliberation<'_> {
    fn brief(&mut self) -> Result<()> {
        let Executor {
            agent,
            service,
            turn,
            record,
            ..
        } = &mut self.host;
        let turn = Turn {
            slots: turn.slots - record.commits,
            ..turn.clone()
        };
        let pins: Value = turn
            .pins
            .iter()
            .map(|(name, pin)| (name.clone(), json!([pin, pin])))
            .collect();
        let mut more = agent.extra_facts.clone().unwrap_or(json!({}));
        if turn.slots > 0
            && agent.toolset.has("suggest")
            && let Ok(reply) = service.call("suggest", json!({"q": turn.slots, "bounds": pins}))
        {
            more["engine_proposal"] = reply
                .result
                .as_array()
                .into_iter()
                .flatten()
                .map(|point| point["config"].clone())
                .collect();
            more["engine_warnings"] = reply.warnings.into();
        }
        let study = service.store.read()?;
        if self.memory.messages().is_empty() {
            self.memory.push(Message::User(briefing::summary(
                study,
                (agent.memory_bytes() / 10_000).min(20),
            )));
        }
        self.memory
            .push(Message::User(briefing::briefing(study, &turn, more)));
        self.seen = study.arrivals.len();
        Ok(())
    }

    fn start_afresh(&mut self) -> Result<()> {
        self.memory.forget();
        self.host.record.shown.clear();
        self.brief()
    }

    fn ask(&mut self, system: &str) -> Result<Completion, Halt> {
        let Executor {
            agent,
            service,
            deadline,
            tools,
            record,
            ..
        } = &mut self.host;
        for instruction in service.store.read()?.open_instructions() {
            if !record.shown.contains(&instruction.id) {
                record.shown.push(instruction.id);
                record.has_acted = false;
                self.memory
                    .push(Message::User(briefing::instruction(instruction)));
            }
        }
        agent.ask(
            service,
            &Prompt {
                system,
                tools,
                messages: self.memory.messages(),
            },
            *deadline,
        )
    }

    /// Acts on a reply. Returns what was wrong with it, which the model has then been told.
    fn react(&mut self, completion: Completion) -> Result<Option<String>> {
        let Completion {
            calls, text, flaw, ..
        } = &completion;
        let flaw = flaw
            .or((calls.is_empty() && text.trim().is_empty()).then_some("Your reply was empty."));
        if let Some(flaw) = flaw
            .or((calls.len() > MAX_CALLS_IN_A_REPLY).then_some("Your reply had too many calls."))
        {
            return Ok(Some(self.tell(flaw)));
        }
        self.memory.push(completion.message());
        if calls.is_empty() {
            return self.take_text(text);
        }
        // Saved first, so that after a crash the calls are known to have been made.
        self.memory.save(&mut self.host.service.store)?;
        let replies = self.host.run(calls);
        let complaint = replies
            .iter()
            .find_map(|reply| reply.as_ref().err())
            .map(|error| format!("{error:#}"));
        let (study, limit) = (
            self.host.service.store.read()?,
            self.host.agent.memory_bytes() / 6 / calls.len().min(8),
        );
        let mut news = briefing::results_since(
            study,
            std::mem::replace(&mut self.seen, study.arrivals.len()),
        );
        let mut results = Vec::new();
        for (call, reply) in calls.iter().zip(replies) {
            let (is_error, mut content) = (reply.is_err(), envelope(&call.name, reply));
            if content.to_string().len() > limit && !is_error {
                content["result"] = clipped(&content["result"].to_string(), limit).into();
            }
            if !news.is_empty() {
                content["new_results"] = std::mem::take(&mut news).into();
            }
            results.push(ToolResult {
                id: call.id.clone(),
                content: content.to_string(),
                is_error,
            });
        }
        self.memory.push(Message::Results(results));
        Ok(complaint)
    }

    fn tell(&mut self, complaint: &str) -> String {
        self.memory.push(Message::User(complaint.into()));
        complaint.into()
    }

    /// Plain text can be an answer, a report or a pass, but never a commit.
    fn take_text(&mut self, text: &str) -> Result<Option<String>> {
        let is_instructed = self.host.is_instructed()?;
        let taken = match self.host.turn.wake {
            _ if is_instructed && (self.host.record.has_acted || self.slips > 0) => {
                self.host.answer(text)
            }
            _ if is_instructed => Err(anyhow!(
                "You called no tool, so nothing has changed. Carry the instruction out, then call `answer`."
            )),
            Wake::Report => self.host.report(text),
            Wake::Opening | Wake::Slots => Err(anyhow!(
                "Your reply had no tool call. Call `submit` for each free slot."
            )),
            _ => self.host.pass(),
        };
        Ok(taken.err().map(|error| self.tell(&format!("{error:#}"))))
    }

    fn end(&mut self) -> Result<Option<TurnEnd>> {
        let is_instructed = self.host.is_instructed()?;
        let Executor {
            agent,
            service,
            turn,
            record,
            ..
        } = &self.host;
        let is_filled = record.commits >= turn.slots && turn.slots > 0;
        let can_go_on = service.store.study()?.budget_left() > 0
            || agent.settings.role == Role::Policy
            || turn.wake == Wake::Report;
        Ok(match turn.wake {
            _ if is_instructed => None,
            Wake::Instruction => Some(TurnEnd::Done),
            _ if is_filled || !can_go_on => Some(TurnEnd::Done),
            _ => record.has_passed.then_some(TurnEnd::Passed),
        })
    }
}
