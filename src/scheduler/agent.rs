//! When the agent gets a turn, and when the engine fills a slot in its place.

use std::time::Duration;

use super::moments::{Cause, Moment};
use super::{Effect, Scheduler, Slots, Turn, TurnEnd, Wait};
use crate::space::{Partial, listed};
use crate::study::{Charter, Draft, Event, Role, Status, Study, Wake};

/// The turn keeps its own deadline. This is for one that cannot.
const OVERRUN: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(300);
/// Workers are heard one by one, and a slot comes free a moment after its result is typed in. A turn waits up to this
/// long for either, so as to be offered them all.
const GATHERING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Agent {
    thinking: Option<(Turn, Duration)>,
    turns: u64,
    /// Whether the provider has been tried in this run.
    is_tried: bool,
    outage: Option<Outage>,
    /// What it waits for, and since when.
    waiting: Option<(Wait, Duration)>,
    /// How many results there were when a wait last ran out of time.
    waited_in_vain: Option<usize>,
    /// How many slots there are, and when the last of them joined.
    gathered: (usize, Duration),
    /// Since when some slot has been held by a trial that is closed.
    clearing_since: Option<Duration>,
    /// The last turn left its slots to the engine.
    pub has_passed: bool,
    has_failed: bool,
    has_tried_report: bool,
}

#[derive(Clone, Copy)]
struct Outage {
    /// When to try the provider again, and the pause before that.
    until: Duration,
    pause: Duration,
}

/// Who decides about the free slots.
enum Due {
    Agent(Vec<Cause>),
    Engine,
    /// They stay idle for now.
    Nobody,
}

impl Due {
    fn to(wake: Wake, words: &str) -> Self {
        Self::Agent(vec![Cause::new(wake, words)])
    }
}

impl Scheduler {
    pub(super) fn turn_ended(&mut self, draft: &mut Draft, turn: Turn, end: TurnEnd) {
        let agent = &mut self.agent;
        let ended = agent.thinking.take_if(|(current, _)| *current == turn);
        if ended.is_none() {
            return;
        }
        let was_tried = agent.is_tried;
        agent.is_tried = true;
        let outage = agent.outage.take();
        agent.has_passed |= turn.slots > 0 && !matches!(end, TurnEnd::Done | TurnEnd::Waiting(_));
        let trouble = match end {
            TurnEnd::Refused(cause) if !was_tried => return self.broken = Some(cause),
            TurnEnd::Done | TurnEnd::Passed => None,
            TurnEnd::Waiting(wait) => {
                agent.waiting = Some((wait, self.now));
                None
            }
            TurnEnd::Failed(cause) if turn.wake != Wake::Instruction => Some(cause),
            // An instruction stays open, so asking again at once would be a loop.
            TurnEnd::Down(cause) | TurnEnd::Refused(cause) | TurnEnd::Failed(cause) => {
                let shortest = Duration::from_secs(if turn.wake == Wake::Instruction {
                    30
                } else {
                    1
                });
                let doubled = outage.map_or(Duration::ZERO, |outage| 2 * outage.pause);
                let pause = doubled.clamp(shortest, LONGEST_REST);
                agent.outage = Some(Outage {
                    until: self.now + pause,
                    pause,
                });
                Some(cause)
            }
        };
        agent.has_failed = trouble.is_some();
        if turn.wake != Wake::Check || outage.is_some() != trouble.is_some() {
            draft.record(Event::Deliberated {
                wake: turn.wake.to_string(),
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
        if self.slots.len() > self.agent.gathered.0 {
            self.agent.gathered.1 = self.now;
        }
        self.agent.gathered.0 = self.slots.len();
        let is_clearing = draft
            .live()
            .any(|(trial, attempt)| attempt.holds_slot() && !trial.is_open());
        self.agent.clearing_since =
            is_clearing.then(|| self.agent.clearing_since.unwrap_or(self.now));
        if let Some((turn, since)) = self.agent.thinking.clone() {
            if self.now <= since + self.policy.deadline + OVERRUN {
                return turn.wake == Wake::Check && self.agent.is_tried;
            }
            let end = TurnEnd::Down("the agent missed its deadline".into());
            self.turn_ended(draft, turn, end);
        }
        let Some(charter) = draft.funded_agent().filter(|_| self.broken.is_none()) else {
            return true;
        };
        let moment = Moment {
            study: draft,
            charter,
            capacity: self.capacity(draft),
        };
        let causes = match self.due(&moment, free, is_over) {
            Due::Agent(causes) => causes,
            Due::Engine if !self.agent.is_tried && self.agent.outage.is_none() && !is_over => {
                vec![Cause::new(Wake::Check, "")]
            }
            Due::Engine => return true,
            Due::Nobody => return false,
        };
        let turn = self.turn(&moment, &causes, free, pins);
        let is_a_check = turn.wake == Wake::Check;
        if !is_a_check {
            self.agent.waiting = None;
            draft.record(Event::Woken {
                wakes: causes.iter().map(|cause| cause.wake).collect(),
                cause: turn.cause.clone(),
            });
        }
        self.agent.turns = turn.number;
        self.agent.thinking = Some((turn.clone(), self.now));
        self.effects.push(Effect::Wake(turn));
        is_a_check && self.agent.is_tried
    }

    fn due(&mut self, moment: &Moment, free: usize, is_over: bool) -> Due {
        let Moment { study, charter, .. } = *moment;
        match self.agent.outage {
            Some(outage) if self.now >= outage.until && !is_over => {
                return Due::to(Wake::Check, "");
            }
            Some(_) => return Due::Engine,
            None => {}
        }
        if study.open_instructions().next().is_some() && charter.role != Role::Direct {
            return Due::to(Wake::Instruction, "A person has an instruction for you.");
        }
        if is_over {
            if self.agent.has_tried_report || !lacks_report(study, charter) {
                return Due::Engine;
            }
            self.agent.has_tried_report = true;
            return Due::to(Wake::Report, "The campaign is over.");
        }
        if free == 0 || self.agent.has_passed {
            return Due::Engine;
        }
        let mut causes = moment.causes();
        if let Some((wait, since)) = self.agent.waiting.clone() {
            let Some(ended) = self.end_of_wait(study, &wait, since) else {
                return Due::Nobody;
            };
            causes.push(ended);
        }
        let is_gathering = matches!(self.policy.slots, Slots::Announced { .. })
            && self.now < self.agent.gathered.1 + GATHERING;
        let is_clearing = self
            .agent
            .clearing_since
            .is_some_and(|since| self.now < since + GATHERING);
        match causes.is_empty() {
            true => Due::Engine,
            false if is_gathering || is_clearing => Due::Nobody,
            false => Due::Agent(causes),
        }
    }

    /// `None` while it lasts.
    fn end_of_wait(&mut self, study: &Study, wait: &Wait, since: Duration) -> Option<Cause> {
        let mut pending = wait.trials.clone();
        pending.retain(|&trial| study[trial].status == Status::Pending);
        if pending.is_empty() {
            return Some(Cause::new(
                Wake::Waited,
                "The trials that you waited for have ended.",
            ));
        }
        if self.now < since + wait.longest {
            return None;
        }
        self.agent.waited_in_vain = Some(study.arrivals.len());
        let words = format!(
            "Your wait has run out. Still pending: trial {}.",
            listed(pending)
        );
        Some(Cause::new(Wake::Waited, words))
    }

    fn turn(&self, moment: &Moment, causes: &[Cause], free: usize, pins: &Partial) -> Turn {
        let wake = causes[0].wake;
        let slots = match wake {
            Wake::Check | Wake::Report => 0,
            _ if moment.charter.role == Role::Policy => 0,
            // An instruction may ask for an experiment, which then waits for a slot.
            Wake::Instruction => free.max(1),
            _ if moment.study.left_to_the_engine() > 0 => 0,
            Wake::Opening => free.min(moment.opening_left()),
            _ => free,
        };
        let words: Vec<&str> = causes.iter().map(|cause| cause.words.as_str()).collect();
        Turn {
            number: self.agent.turns + 1,
            wake,
            cause: words.join(" "),
            slots,
            capacity: moment.capacity,
            may_wait: self.agent.waited_in_vain != Some(moment.study.arrivals.len()),
            pins: pins.clone(),
        }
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

fn lacks_report(study: &Study, charter: &Charter) -> bool {
    let covered = study.steering.report.as_ref().map_or(0, |report| report.1);
    charter.role != Role::Direct && covered < study.arrivals.len()
}
