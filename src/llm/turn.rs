//! The conversation of one decision: a briefing, then replies and their results until its job is done.

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::briefing::{self, Seen};
use super::condense::condense;
use super::executor::Executor;
use super::memory::Memory;
use super::providers::{Call, Completion, Flaw, Message, Prompt, Tool, ToolResult};
use super::table::Table;
use super::{Agent, Allowance, Halt, MAX_SLIPS, clipped, summary, tools};
use crate::scheduler::{Turn, TurnEnd};
use crate::service::Service;
use crate::study::{Event, Role, Wake};
use crate::verbs::{LEGEND, Reply, envelope};

const MAX_CALLS_IN_A_REPLY: usize = 300;
/// A table, or the results of one reply's calls, may take one part in so many of the context.
const PARTS: usize = 6;

struct Deliberation<'a> {
    host: Executor<'a>,
    system: String,
    tools: Vec<Tool>,
    memory: Memory,
    /// The tokens that a request may have.
    room: usize,
    slips: usize,
    /// A belief or a commit of the last reply was refused, so the turn is worth one more.
    may_mend: bool,
}

pub(super) fn take(
    agent: &Agent,
    service: &mut Service,
    turn: Turn,
    allowance: Allowance,
) -> Result<TurnEnd, Halt> {
    let calls = agent.settings.max_calls() + turn.slots.saturating_sub(1);
    let mut this = Deliberation {
        system: system(agent.settings.role),
        tools: Vec::new(),
        memory: Memory::recall(&service.store)?,
        room: allowance.tokens,
        slips: 0,
        may_mend: false,
        host: Executor {
            agent,
            service,
            turn,
            deadline: allowance.deadline,
            record: Default::default(),
        },
    };
    if !this.keep_to_the_setup()? {
        this.brief()?;
    }
    for call in 1..=calls {
        let completion = this.ask()?;
        let complaint = this.react(completion)?;
        this.memory.save(&mut this.host.service.store)?;
        let gets_to_mend = this.may_mend && this.slips == 0 && call < calls;
        if let Some(end) = this.end()?.filter(|_| !gets_to_mend) {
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

fn system(role: Role) -> String {
    let part = match role {
        Role::Full => "You choose every experiment.",
        Role::Handoff => {
            "You give a belief and choose the first experiments. Then the engine continues, and you are not woken again. \
             `done` with a slot still free hands off early."
        }
        Role::Adaptive => {
            "You give a belief and choose the first experiments; `done` with a slot still free hands off early. Then the engine \
             continues. You are woken when the opening's results are in, when something needs judgement, and before the last \
             batch. Then revise your belief, commit points if you can do better than the engine, and call `done`."
        }
        Role::Policy | Role::Direct => {
            "The engine picks every point. You review its kernel and acquisition, and call `done`."
        }
    };
    let guide = include_str!("system.md");
    format!("{guide}\n## Reading `fit` and `diagnostics`\n\n{LEGEND}\n\n## Your role\n\n{part}\n")
}

impl Deliberation<'_> {
    /// What the conversation so far rests on.
    fn setup(&self) -> Result<Value> {
        let provider = &self.host.agent.provider;
        let study = self.host.service.store.study()?;
        let instructions = study.steering.instructions.iter();
        let withdrawn = instructions
            .filter(|instruction| instruction.withdrawn)
            .count();
        Ok(json!([
            provider.identity(),
            self.system,
            provider.signs_its_tools().then_some(&self.tools),
            study.spec.context,
            study.spec.view()["space"],
            study.spec.rules,
            study.related_view(),
            withdrawn,
        ]))
    }

    /// Takes the tools that apply now. Tells whether that, or any other change, has started a new conversation.
    fn keep_to_the_setup(&mut self) -> Result<bool> {
        self.host.service.store.read()?;
        let study = self.host.service.store.study()?;
        self.tools = tools::offered(self.host.agent, study, self.host.occasion()?);
        let has_changed = !self.memory.belongs_to(&self.setup()?);
        if has_changed {
            self.start_afresh("its model, tools, instructions or problem have changed")?;
        }
        Ok(has_changed)
    }

    fn start_afresh(&mut self, cause: &str) -> Result<()> {
        if self.memory.has_replies() {
            let note = format!("the agent's conversation starts afresh from a summary: {cause}");
            self.host.log([Event::Noted { note }])?;
        }
        self.memory = Memory::new(&self.setup()?);
        self.host.record.shown.clear();
        let summary = summary::summary(self.host.service.store.study()?, self.room / PARTS);
        self.memory.push(Message::User(summary));
        self.brief()
    }

    fn brief(&mut self) -> Result<()> {
        let host = &mut self.host;
        let turn = Turn {
            slots: host.turn.slots.saturating_sub(host.record.commits),
            ..host.turn.clone()
        };
        let briefing = briefing::briefing(
            host.agent,
            host.service,
            &turn,
            self.memory.seen(),
            self.room / PARTS,
        )?;
        self.memory.push(Message::User(briefing));
        self.memory.see(Seen::all(host.service.store.study()?));
        Ok(())
    }

    fn prompt(&self) -> Prompt<'_> {
        Prompt {
            system: &self.system,
            tools: &self.tools,
            messages: self.memory.messages(),
        }
    }

    fn ask(&mut self) -> Result<Completion, Halt> {
        self.keep_to_the_setup()?;
        if self.prompt().tokens() > self.room && self.memory.has_replies() {
            self.start_afresh("it has outgrown `context_tokens`")?;
        }
        match self.send() {
            // Each server words an overflow in its own way, so any rejection gets one try from a summary.
            Err(Halt::Rejected(cause)) if self.memory.has_replies() => {
                self.start_afresh(&cause)?;
                self.send()
            }
            completion => completion,
        }
    }

    fn send(&mut self) -> Result<Completion, Halt> {
        let host = &mut self.host;
        for instruction in host.service.store.study()?.open_instructions() {
            if !host.record.shown.contains(&instruction.id) {
                host.record.shown.push(instruction.id);
                host.record.has_acted = false;
                self.memory
                    .push(Message::User(summary::instruction(instruction)));
            }
        }
        let prompt = Prompt {
            system: &self.system,
            tools: &self.tools,
            messages: self.memory.messages(),
        };
        host.agent.ask(host.service, &prompt, host.deadline)
    }

    /// Acts on a reply. Returns what was wrong with it, which the model has then been told.
    fn react(&mut self, completion: Completion) -> Result<Option<String>> {
        let Completion { calls, text, .. } = &completion;
        self.may_mend = false;
        if let Some(Flaw::Refusal(reason)) = &completion.flaw {
            let note = format!("the model refused: {reason}");
            self.host.log([Event::Noted { note }])?;
            // Refusals go on for as long as the conversation does.
            self.start_afresh("the model refused")?;
        }
        let complaint = match &completion.flaw {
            Some(flaw) => Some(flaw.complaint()),
            None if calls.is_empty() && text.trim().is_empty() => {
                Some("Your reply was empty.".into())
            }
            None if calls.len() > MAX_CALLS_IN_A_REPLY => {
                Some("Your reply had too many calls.".into())
            }
            None => None,
        };
        if let Some(complaint) = complaint {
            return Ok(Some(self.tell(complaint)));
        }
        self.memory.push(completion.message());
        if calls.is_empty() {
            return self.take_text(text);
        }
        // Saved first, so that after a crash the calls are known to have been made.
        self.memory.save(&mut self.host.service.store)?;
        let replies = self.host.run(calls);
        let has_budget = self.host.service.store.read()?.budget_left() > 0;
        let is_mendable = |(call, reply): (&Call, &Result<Reply>)| {
            reply.is_err() && ["submit", "set-belief"].contains(&call.name.as_str())
        };
        self.may_mend = has_budget && calls.iter().zip(&replies).any(is_mendable);
        let error = replies.iter().find_map(|reply| reply.as_ref().err());
        let complaint = error.map(|error| format!("{error:#}"));
        self.pass_on(calls, replies)?;
        Ok(complaint)
    }

    /// Gives the model its calls' results, and with the first any results that have come meanwhile.
    fn pass_on(&mut self, calls: &[Call], replies: Vec<Result<Reply>>) -> Result<()> {
        /// Beyond so many calls in a reply, most are commits, whose results are short.
        const LONG_RESULTS: usize = 8;
        const BYTES_PER_TOKEN: usize = 3;
        let goes_on = self.may_mend || self.end()?.is_none();
        let study = self.host.service.store.study()?;
        let tokens = self.room / PARTS / calls.len().min(LONG_RESULTS);
        let rows = Table::rows_within(study, tokens);
        let mut news = None;
        if goes_on {
            news = briefing::news(study, self.memory.seen(), rows);
            self.memory.see(Seen::all(study));
        }
        let mut results = Vec::new();
        for (call, mut reply) in calls.iter().zip(replies) {
            if let Ok(Reply { result, .. }) = &mut reply {
                *result = condense(study, &call.name, result.take(), rows);
                let text = result.to_string();
                if text.len() > BYTES_PER_TOKEN * tokens {
                    *result = clipped(&text, BYTES_PER_TOKEN * tokens).into();
                }
            }
            let is_error = reply.is_err();
            let mut content = envelope(&call.name, reply);
            if let Some(news) = news.take() {
                content["new_results"] = json!(news);
            }
            results.push(ToolResult {
                id: call.id.clone(),
                content: content.to_string(),
                is_error,
            });
        }
        self.memory.push(Message::Results(results));
        Ok(())
    }

    fn tell(&mut self, complaint: String) -> String {
        self.memory.push(Message::User(complaint.clone()));
        complaint
    }

    /// Plain text can be an answer, a report or a pass, but never a commit.
    fn take_text(&mut self, text: &str) -> Result<Option<String>> {
        if self.end()?.is_some() {
            return Ok(None);
        }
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
            _ => self.host.pass(None),
        };
        Ok(taken.err().map(|error| self.tell(format!("{error:#}"))))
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
        Ok(match &record.wait {
            _ if is_instructed => None,
            Some(wait) if can_go_on => Some(TurnEnd::Waiting(wait.clone())),
            _ if turn.wake == Wake::Instruction || is_filled || !can_go_on => Some(TurnEnd::Done),
            _ => record.has_passed.then_some(TurnEnd::Passed),
        })
    }
}
