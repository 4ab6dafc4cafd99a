//! Carries out the model's tool calls, within the limits of one turn.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::providers::Call;
use super::tools::{self, Occasion};
use super::{Agent, clipped, report};
use crate::decode;
use crate::scheduler::{Turn, Wait};
use crate::service::Service;
use crate::space::listed;
use crate::study::{Event, Role, Status, TrialId, Wake};
use crate::verbs::{self, Actor, Reply, Verb};

/// The same call this often, with nothing changed in between, is a loop.
const MAX_REPEATS: usize = 2;
/// So many commits may wait for a slot, or one for each slot. Any more would be chosen blind to too many results.
const SHORTEST_QUEUE: usize = 8;

pub struct Executor<'a> {
    pub agent: &'a Agent,
    pub service: &'a mut Service,
    pub turn: Turn,
    pub deadline: Instant,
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
    pub wait: Option<Wait>,
    repeats: HashMap<(String, String), usize>,
}

#[derive(Deserialize)]
struct DoneFlags {
    wake_after: Option<usize>,
}

#[derive(Deserialize)]
struct WaitFlags {
    trials: Option<Vec<TrialId>>,
    seconds: Option<f64>,
}

fn is_a_change(tool: &str) -> bool {
    verbs::find(tool).is_ok_and(Verb::writes)
}

impl Executor<'_> {
    pub fn is_instructed(&mut self) -> Result<bool> {
        let mut open = self.service.store.read()?.open_instructions();
        Ok(open.any(|open| self.record.shown.contains(&open.id)))
    }

    pub fn occasion(&self) -> Result<Occasion> {
        let is_instructed = self
            .service
            .store
            .study()?
            .open_instructions()
            .next()
            .is_some();
        Ok(match self.turn.wake {
            _ if is_instructed => Occasion::Instruction,
            Wake::Report => Occasion::Report,
            _ => Occasion::Steering,
        })
    }

    /// The replies to one message's calls, in their order. A wait covers the commits beside it, so it runs after
    /// them. So does an answer, which lets dispatch go on, and only if all else has worked.
    pub fn run(&mut self, calls: &[Call]) -> Vec<Result<Reply>> {
        let mut order: Vec<usize> = (0..calls.len()).collect();
        order.sort_by_key(|&index| {
            ["wait", "answer"]
                .iter()
                .position(|last| *last == calls[index].name)
        });
        let mut replies = Vec::new();
        let mut has_failed = false;
        for index in order {
            let reply = if has_failed && calls[index].name == "answer" {
                Err(anyhow!(
                    "another call failed, so mend that before you answer"
                ))
            } else {
                self.execute(&calls[index])
            };
            has_failed |= reply.is_err();
            replies.push((index, reply));
        }
        replies.sort_by_key(|(index, _)| *index);
        replies.into_iter().map(|(_, reply)| reply).collect()
    }

    fn execute(&mut self, call: &Call) -> Result<Reply> {
        let name = call.name.as_str();
        let flags = self.admit(call)?;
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
            "done" => self.pass(decode::<DoneFlags>(&flags)?.wake_after),
            "wait" => self.wait(decode(&flags)?),
            "analyze" => self.analyze(text("code")?),
            "submit" => self.commit(actor, flags),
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

    /// The flags of a call that may run. A tool that is only out of place now is left to say why.
    fn admit(&mut self, call: &Call) -> Result<Value> {
        ensure!(
            Instant::now() < self.deadline,
            "the deadline has passed, so this was not run"
        );
        let study = self.service.store.study()?;
        let occasion = self.occasion()?;
        ensure!(
            tools::all(self.agent, study)
                .iter()
                .any(|tool| tool.name == call.name),
            "unknown tool `{:.60}`; you have {}",
            call.name,
            listed(
                tools::offered(self.agent, study, occasion)
                    .iter()
                    .map(|tool| tool.name)
            )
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
        Ok(flags)
    }

    fn analyze(&mut self, code: &str) -> Result<Reply> {
        let sandbox = self.agent.sandbox.as_ref().context("there is no sandbox")?;
        sandbox
            .run(self.service.store.read()?, code, self.deadline)
            .map(Reply::new)
    }

    fn commit(&mut self, actor: Actor, flags: Value) -> Result<Reply> {
        ensure!(
            self.turn.wake != Wake::Report,
            "the campaign is over; call `report`"
        );
        let reply = if self.record.commits < self.turn.slots {
            super::commit(self.service, actor, &mut self.turn, flags)
        } else {
            self.check_there_is_room()?;
            self.service.call_as(actor, "submit", flags)
        }?;
        self.record.commits += 1;
        Ok(reply)
    }

    /// For a commit beyond the slots that were free as the turn began. More may have come since.
    fn check_there_is_room(&mut self) -> Result<()> {
        let present = self
            .service
            .store
            .holder()?
            .map_or(0, |holder| holder.live.slots.len());
        let slots = present.max(self.turn.capacity);
        let study = self.service.store.read()?;
        let queue = slots.max(SHORTEST_QUEUE);
        let pending = study
            .with_status(Status::Pending)
            .filter(|trial| trial.dispatch);
        ensure!(
            pending.count() < slots + queue,
            "every slot is taken and {queue} trials are queued; see their results first"
        );
        let opening = self.agent.settings.charter().opening_size(slots);
        ensure!(
            self.agent.settings.role != Role::Handoff || study.agents_trials().count() < opening,
            "the opening of {opening} experiments is complete, and the engine chooses the rest"
        );
        Ok(())
    }

    pub fn answer(&mut self, text: &str) -> Result<Reply> {
        self.service.store.write(|draft| {
            let mut open: Vec<usize> = draft.open_instructions().map(|open| open.id).collect();
            open.retain(|id| self.record.shown.contains(id));
            let first = *open.first().context("no instruction is open")?;
            for &instruction in &open {
                draft.record(Event::Answered {
                    instruction,
                    answer: clipped(text, 4000),
                });
            }
            let changes = &draft.steering.instructions[first - 1].changes;
            Ok(Reply::new(
                json!({"answered": open, "the_person_is_also_told": changes}),
            ))
        })
    }

    pub fn report(&mut self, template: &str) -> Result<Reply> {
        ensure!(self.turn.wake == Wake::Report, "the campaign has not ended");
        let text = self
            .service
            .probe(|study, fitter| report::fill(study, fitter, template))?;
        self.log([Event::Reported { text }])?;
        self.record.has_passed = true;
        Ok(Reply::new("recorded"))
    }

    pub fn pass(&mut self, wake_after: Option<usize>) -> Result<Reply> {
        ensure!(self.turn.wake != Wake::Report, "call `report` first");
        ensure!(wake_after != Some(0), "`wake_after` must be at least 1");
        // With its slots filled, it has only ended this turn of the opening.
        let hands_off = self.turn.wake == Wake::Opening && self.record.commits < self.turn.slots;
        let hand_off = hands_off.then_some(Event::HandedOff { for_good: false });
        let request = wake_after.map(|after| Event::WakeRequested { after });
        self.log(hand_off.into_iter().chain(request))?;
        self.record.has_passed = true;
        Ok(Reply::new("your turn is over"))
    }

    fn wait(&mut self, flags: WaitFlags) -> Result<Reply> {
        ensure!(self.turn.wake != Wake::Report, "call `report` first");
        ensure!(
            self.turn.may_wait,
            "your last wait brought no result; commit, or call `done`"
        );
        let allowed = self.agent.settings.max_wait();
        ensure!(!allowed.is_zero(), "this campaign allows no waiting");
        let asked = flags
            .seconds
            .map_or(Ok(allowed), Duration::try_from_secs_f64);
        let longest = asked.context("`seconds`")?.min(allowed);

        let study = self.service.store.read()?;
        let pending = study.with_status(Status::Pending).map(|trial| trial.id);
        let trials = flags.trials.unwrap_or_else(|| pending.collect());
        for &trial in &trials {
            study.trial(trial)?;
        }
        let is_awaited = |&trial: &TrialId| study[trial].status == Status::Pending;
        // Results may have come while it was thinking, and then it has its next turn at once.
        let has_news = study.steering.turns.has_news(study.arrivals.len());
        ensure!(
            has_news || trials.iter().any(is_awaited),
            "none of these is pending, so there is nothing to wait for"
        );
        let reply = json!({"trials": trials, "seconds": longest.as_secs_f64()});
        self.record.wait = Some(Wait { trials, longest });
        Ok(Reply::new(reply))
    }

    pub fn log(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.service.store.write(|draft| {
            events.into_iter().for_each(|event| draft.record(event));
            Ok(())
        })
    }
}
