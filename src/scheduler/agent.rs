//! When the agent gets a turn, and when the engine fills a slot in its place.

use std::time::Duration;

use super::{Effect, Scheduler, Turn, TurnEnd, Wake};
use crate::space::Partial;
use crate::study::{Charter, Draft, Event, Patch, Role, Source, Status, Study};

/// The turn keeps its own deadline. This is for one that cannot.
const OVERRUN: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(300);
/// How many results pass between two reviews of a policy, or of narrowed bounds.
const REVIEW: usize = 5;
const FAILURE_RUN: usize = 3;
/// An improvement below this share of the results' range does not end a stall.
const STALL_MARGIN: f64 = 0.05;

#[derive(Default)]
pub(super) struct Agent {
    thinking: Option<(Turn, Duration)>,
    turns: u64,
    /// Whether the provider has been tried in this run.
    is_tried: bool,
    /// While the provider is down: when to try it again, and the pause before that.
    outage: Option<(Duration, Duration)>,
    /// The last turn left its slots to the engine.
    pub has_passed: bool,
    has_failed: bool,
    has_tried_report: bool,
}

impl Scheduler {
    pub(super) fn turn_ended(&mut self, draft: &mut Draft, turn: Turn, end: TurnEnd) {
        let agent = &mut self.agent;
        if agent
            .thinking
            .take_if(|(current, _)| *current == turn)
            .is_none()
        {
            return;
        }
        let was_tried = std::mem::replace(&mut agent.is_tried, true);
        let (pause, was_down) = (
            agent.outage.map_or(Duration::ZERO, |outage| outage.1),
            agent.outage.take().is_some(),
        );
        agent.has_passed |= end != TurnEnd::Done && turn.slots > 0;
        let trouble = match end {
            TurnEnd::Refused(cause) if !was_tried => return self.broken = Some(cause),
            TurnEnd::Done | TurnEnd::Passed => None,
            TurnEnd::Failed(cause) if turn.wake != Wake::Instruction => Some(cause),
            // An instruction stays open, so asking again at once would be a loop.
            TurnEnd::Down(cause) | TurnEnd::Refused(cause) | TurnEnd::Failed(cause) => {
                let floor = if turn.wake == Wake::Instruction {
                    30
                } else {
                    1
                };
                let pause = (2 * pause).clamp(Duration::from_secs(floor), LONGEST_REST);
                agent.outage = Some((self.now + pause, pause));
                Some(cause)
            }
        };
        agent.has_failed = trouble.is_some();
        if turn.wake != Wake::Check || was_down != trouble.is_some() {
            draft.record(Event::Deliberated {
                wake: turn.wake.name().into(),
                trouble,
            });
        }
    }

    /// Starts a turn if one is due. Returns whether the engine may fill the `free` slots.
    pub(super) fn consult(
        &mut self,
        draft: &mut Draft,
        free: usize,
        pins: &Partial,
        is_over: bool,
    ) -> bool {
        if let Some((turn, since)) = self.agent.thinking.clone() {
            if self.now <= since + self.policy.deadline + OVERRUN {
                return turn.wake == Wake::Check && self.agent.is_tried;
            }
            self.turn_ended(
                draft,
                turn,
                TurnEnd::Down("the agent missed its deadline".into()),
            );
        }
        let Some(charter) = draft.funded_agent().filter(|_| self.broken.is_none()) else {
            return true;
        };
        let agent = &mut self.agent;
        let needs_report = draft
            .steering
            .report
            .as_ref()
            .is_none_or(|report| report.1 < draft.arrivals.len());
        let wake = match agent.outage {
            Some((until, _)) => (self.now >= until && !is_over).then_some(Wake::Check),
            None if draft.open_instructions().next().is_some() && charter.role != Role::Direct => {
                Some(Wake::Instruction)
            }
            None if is_over => {
                let can_report =
                    needs_report && charter.role != Role::Direct && !draft.arrivals.is_empty();
                (can_report && !std::mem::replace(&mut agent.has_tried_report, true))
                    .then_some(Wake::Report)
            }
            None if free > 0 && !agent.has_passed => {
                due(draft, charter).or((!agent.is_tried).then_some(Wake::Check))
            }
            None => (!agent.is_tried).then_some(Wake::Check),
        };
        let Some(wake) = wake else { return true };
        let slots = match wake {
            Wake::Check | Wake::Report => 0,
            _ if charter.role == Role::Policy => 0,
            Wake::Opening => free.min(charter.opening - commits(draft)),
            // An instruction may ask for an experiment, which then waits for a slot.
            Wake::Instruction => free.max(1),
            _ => free,
        };
        agent.turns += 1;
        let turn = Turn {
            number: agent.turns,
            wake,
            slots,
            pins: pins.clone(),
        };
        agent.thinking = Some((turn.clone(), self.now));
        self.effects.push(Effect::Wake(turn));
        wake == Wake::Check && agent.is_tried
    }

    /// Whether the engine is choosing because the model has failed.
    pub fn is_standing_in(&self) -> bool {
        self.agent.outage.is_some() || (self.agent.has_passed && self.agent.has_failed)
    }

    /// Whether the run has to wait for a turn before it ends.
    pub(super) fn is_deliberating(&self) -> bool {
        self.agent
            .thinking
            .as_ref()
            .is_some_and(|(turn, _)| turn.wake != Wake::Check || !self.agent.is_tried)
    }
}

fn commits(study: &Study) -> usize {
    study
        .trials
        .iter()
        .filter(|trial| trial.source == Source::Agent && trial.costs_budget())
        .count()
}

/// Why the agent should decide about a free slot, if it should.
fn due(study: &Study, charter: &Charter) -> Option<Wake> {
    let steering = &study.steering;

    if steering.has_retired || study.is_engines_turn() {
        return None;
    }
    let news = study.arrivals.len() - steering.last_turn.unwrap_or(0);
    let recent = || study.results().rev().take(news);
    match charter.role {
        Role::Full | Role::Direct => Some(Wake::Slots),
        Role::Policy => (steering.last_turn.is_none() || news >= REVIEW).then_some(Wake::Review),
        _ if !steering.has_handed_off && commits(study) < charter.opening => Some(Wake::Opening),
        Role::Handoff => None,
        Role::Adaptive if news < FAILURE_RUN => None,
        Role::Adaptive
            if recent()
                .take(FAILURE_RUN)
                .all(|trial| trial.status == Status::Failed) =>
        {
            Some(Wake::Failures)
        }
        Role::Adaptive if recent().any(|trial| trial.is_surprising()) => Some(Wake::Surprise),
        Role::Adaptive if news.min(study.stalled_for(0.0)) >= study.patience() => Some(Wake::Stall),
        Role::Adaptive => (news >= REVIEW && !study.spec.focus.is_empty()).then_some(Wake::Review),
    }
}

/// A wrong prior must not sink a campaign, so the agent's bounds give way when the search within
/// them stalls, or has used a fifth of the budget.
pub(super) fn reopen_if_stalled(draft: &mut Draft) {
    let narrowed = draft.steering.narrowed_results;
    if draft.spec.focus.is_empty() || narrowed < REVIEW {
        return;
    }
    let allowance = draft.spec.budget.map_or(usize::MAX, |budget| {
        (budget as usize / 5).max(draft.patience())
    });
    if narrowed >= allowance || draft.stalled_for(STALL_MARGIN) >= REVIEW {
        reopen(draft);
    }
}

pub(super) fn reopen(draft: &mut Draft) {
    draft.record(Event::Reopened {
        bounds: draft.spec.focus.clone(),
    });
    let lifted = Patch {
        focus: Some(Default::default()),
        ..Patch::default()
    };
    draft.record(Event::Edited {
        edit: Box::new(lifted),
        by: Source::Engine,
    });
}
