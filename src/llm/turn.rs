//! One decision: a briefing, then calls and their results until the turn's job is done.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::memory::Memory;
use super::providers::{Call, Completion, Message, Prompt, Tool, ToolResult};
use super::{Agent, Halt, MAX_SLIPS, briefing, clipped, report, tools};
use crate::scheduler::{Turn, TurnEnd, Wake};
use crate::service::Service;
use crate::space::listed;
use crate::study::{Event, Role};
use crate::verbs::{Actor, Reply, envelope};

/// The same call this often, with nothing changed in between, is a loop.
const MAX_REPEATS: usize = 2;
const MAX_CALLS_IN_A_REPLY: usize = 300;

struct Deliberation<'a> {
    agent: &'a Agent,
    service: &'a mut Service,
    turn: Turn,
    deadline: Instant,
    tools: &'a [Tool],
    memory: Memory,
    /// The open instructions that the model has been shown.
    shown: Vec<usize>,
    /// How many results it has been told of.
    seen: usize,
    commits: usize,
    has_acted: bool,
    has_passed: bool,
    slips: usize,
    repeats: HashMap<(String, String), usize>,
}

pub(super) fn take(agent: &Agent, service: &mut Service, turn: Turn, deadline: Instant) -> Result<TurnEnd, Halt> {
    let (system, tools) = (briefing::system(agent.settings.role), tools::tools(agent));
    let spec = &service.store.read()?.spec;
    let setup = json!([
        agent.settings.provider,
        agent.settings.model,
        agent.settings.effort,
        system,
        tools,
        spec.context,
        spec.space
    ])
    .to_string();
    let memory = Memory::recall(&service.store, &setup)?;
    let (shown, seen, commits, has_acted, has_passed, slips, repeats) = Default::default();
    let mut this = Deliberation {
        agent,
        service,
        turn,
        deadline,
        tools: &tools,
        memory,
        shown,
        seen,
        commits,
        has_acted,
        has_passed,
        slips,
        repeats,
    };
    this.brief()?;
    for _ in 0..agent.settings.max_calls() + this.turn.slots.saturating_sub(1) {
        if this.memory.bytes() + setup.len() > agent.memory_bytes() && this.memory.messages().len() > 3 {
            this.start_afresh()?;
        }
        let completion = match this.ask(&system) {
            // Each server words an overflow in its own way, so any rejection gets one try from a summary.
            Err(Halt::Rejected(_)) if this.memory.messages().len() > 2 => {
                this.start_afresh().map_err(Halt::from).and_then(|()| this.ask(&system))
            }
            completion => completion,
        }?;
        let complaint = this.react(completion)?;
        this.memory.save(&mut this.service.store)?;
        if let Some(end) = this.end()? {
            return Ok(end);
        }
        this.slips += usize::from(complaint.is_some());
        if let Some(complaint) = complaint.filter(|_| this.slips >= MAX_SLIPS) {
            return Ok(TurnEnd::Failed(format!("the agent slipped {MAX_SLIPS} times, last with: {complaint}")));
        }
    }
    Ok(TurnEnd::Failed("the agent reached its limit of calls for one decision".into()))
}

impl Deliberation<'_> {
    fn actor(&mut self) -> Result<Actor> {
        let instructed = self.service.store.read()?.open_instructions().any(|open| self.shown.contains(&open.id));
        Ok(Actor::Agent { role: self.agent.settings.role, instructed })
    }

    fn brief(&mut self) -> Result<()> {
        let turn = Turn { slots: self.turn.slots - self.commits, ..self.turn.clone() };
        let pins: Value = turn.pins.iter().map(|(name, pin)| (name.clone(), json!([pin, pin]))).collect();
        let mut more = self.agent.aside.clone().unwrap_or(json!({}));
        if turn.slots > 0
            && self.agent.toolset.has("suggest")
            && let Ok(reply) = self.service.call("suggest", json!({"q": turn.slots, "bounds": pins}))
        {
            more["engine_proposal"] =
                reply.result.as_array().into_iter().flatten().map(|point| point["config"].clone()).collect();
            more["engine_warnings"] = reply.warnings.into();
        }
        let study = self.service.store.read()?;
        if self.memory.messages().is_empty() {
            self.memory.push(Message::User(briefing::summary(study, (self.agent.memory_bytes() / 10_000).min(20))));
        }
        self.memory.push(Message::User(briefing::briefing(study, &turn, more)));
        self.seen = study.arrivals.len();
        Ok(())
    }

    fn start_afresh(&mut self) -> Result<()> {
        self.memory.forget();
        self.shown.clear();
        self.brief()
    }

    fn ask(&mut self, system: &str) -> Result<Completion, Halt> {
        for instruction in self.service.store.read()?.open_instructions() {
            if !self.shown.contains(&instruction.id) {
                self.shown.push(instruction.id);
                self.memory.push(Message::User(briefing::instruction(instruction)));
                self.has_acted = false;
            }
        }
        self.agent.ask(
            self.service,
            &Prompt { system, tools: self.tools, messages: self.memory.messages() },
            self.deadline,
        )
    }

    /// Acts on a reply. Returns what was wrong with it, which the model has then been told.
    fn react(&mut self, completion: Completion) -> Result<Option<String>> {
        let is_empty = completion.calls.is_empty() && completion.text.trim().is_empty();
        let flaw = completion.flaw.or(is_empty.then_some("Your reply was empty."));
        if let Some(flaw) =
            flaw.or((completion.calls.len() > MAX_CALLS_IN_A_REPLY).then_some("Your reply had too many calls."))
        {
            return Ok(Some(self.tell(flaw)));
        }
        self.memory.push(completion.message());
        if completion.calls.is_empty() {
            return self.take_text(&completion.text);
        }
        // Saved first, so that after a crash the calls are known to have been made.
        self.memory.save(&mut self.service.store)?;
        let (mut results, mut complaint) = (Vec::new(), None);
        for call in &completion.calls {
            let reply = self.execute(call);
            let is_error = reply.is_err();
            complaint = reply.as_ref().err().map(|error| format!("{error:#}")).or(complaint);
            self.has_acted |= !is_error;
            let mut content = envelope(&call.name, reply);
            let limit = self.agent.memory_bytes() / 6 / completion.calls.len().min(8);
            if content.to_string().len() > limit && !is_error {
                content["result"] = clipped(&content["result"].to_string(), limit).into();
            }
            let study = self.service.store.read()?;
            if study.arrivals.len() > self.seen {
                content["new_results"] =
                    briefing::results_since(study, std::mem::replace(&mut self.seen, study.arrivals.len())).into();
            }
            results.push(ToolResult { id: call.id.clone(), content: content.to_string(), is_error });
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
        let is_instructed = matches!(self.actor()?, Actor::Agent { instructed: true, .. });
        let taken = match self.turn.wake {
            _ if is_instructed && (self.has_acted || self.slips > 0) => self.answer(text).map(drop),
            _ if is_instructed => Err(anyhow::anyhow!(
                "You called no tool, so nothing has changed. Carry the instruction out, then call `answer`."
            )),
            Wake::Report => self.report(text).map(drop),
            Wake::Opening | Wake::Slots => {
                Err(anyhow::anyhow!("Your reply had no tool call. Call `submit` for each free slot."))
            }
            _ => self.pass().map(drop),
        };
        Ok(taken.err().map(|error| self.tell(&format!("{error:#}"))))
    }

    fn execute(&mut self, call: &Call) -> Result<Reply> {
        let name = call.name.as_str();
        ensure!(Instant::now() < self.deadline, "the deadline has passed, so this was not run");
        ensure!(
            self.tools.iter().any(|tool| tool.name == name),
            "unknown tool `{name:.60}`; you have {}",
            listed(self.tools.iter().map(|tool| tool.name))
        );
        let flags: Value = serde_json::from_str(&call.arguments).context("the arguments are not valid JSON")?;
        let repeats = self.repeats.entry((call.name.clone(), flags.to_string())).or_default();
        *repeats += 1;
        ensure!(*repeats <= MAX_REPEATS, "you keep making this same call; decide with what you have");
        let text = |field: &str| {
            flags[field]
                .as_str()
                .filter(|text| !text.trim().is_empty())
                .with_context(|| format!("`{field}` is missing"))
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
            "submit" if self.commits >= self.turn.slots => bail!("every free slot has its commit already"),
            _ => {
                let actor = self.actor()?;
                if name == "submit" {
                    super::commit(self.service, actor, &mut self.turn, flags)
                } else {
                    self.service.call_as(actor, name, flags)
                }
            }
        }?;
        self.commits += usize::from(name == "submit");
        self.has_passed |= name == "stop" || (name == "set-strategy" && self.turn.wake == Wake::Opening);
        if name == "submit" || name.starts_with("set-") {
            // The same probe may now have another answer.
            self.repeats.retain(|(earlier, _), _| earlier == "submit" || earlier.starts_with("set-"));
        }
        Ok(reply)
    }

    fn answer(&mut self, text: &str) -> Result<Reply> {
        self.service.store.write(|draft| {
            let open: Vec<usize> =
                draft.open_instructions().map(|open| open.id).filter(|id| self.shown.contains(id)).collect();
            ensure!(!open.is_empty(), "no instruction is open");
            open.iter()
                .for_each(|&instruction| draft.record(Event::Answered { instruction, answer: clipped(text, 4000) }));
            Ok(Reply::new(json!({"answered": open})))
        })
    }

    fn report(&mut self, template: &str) -> Result<Reply> {
        ensure!(self.turn.wake == Wake::Report, "the campaign has not ended");
        self.service.store.write(|draft| {
            draft.record(Event::Reported { text: report::fill(draft, template)? });
            Ok(())
        })?;
        self.has_passed = true;
        Ok(Reply::new("recorded"))
    }

    fn pass(&mut self) -> Result<Reply> {
        ensure!(self.turn.wake != Wake::Report, "call `report` first");
        if self.turn.wake == Wake::Opening {
            self.service.store.write(|draft| {
                draft.record(Event::HandedOff { for_good: false });
                Ok(())
            })?;
        }
        self.has_passed = true;
        Ok(Reply::new("the engine continues"))
    }

    fn end(&mut self) -> Result<Option<TurnEnd>> {
        let is_filled = self.commits >= self.turn.slots && self.turn.slots > 0;
        let study = self.service.store.read()?;
        let can_commit =
            study.budget_left() > 0 || self.agent.settings.role == Role::Policy || self.turn.wake == Wake::Report;
        Ok(match self.turn.wake {
            _ if study.open_instructions().any(|open| self.shown.contains(&open.id)) => None,
            Wake::Instruction => Some(TurnEnd::Done),
            _ if is_filled || !can_commit => Some(TurnEnd::Done),
            _ => self.has_passed.then_some(TurnEnd::Passed),
        })
    }
}
