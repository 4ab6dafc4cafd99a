//! What passes between the scheduler, an oracle and the engine.
//!
//! Every oracle runs the same exchange, and any message of it may come twice:
//!
//! ```text
//! Offer ─▶ Ready ─▶ Start ─▶ Running … ─▶ Ended ─▶ Stored
//!                   Abort, at any time ─▶ Ended
//! ```

use std::time::Duration;

use crate::engine::{Acqf, Fitter, Proposals, Task, propose};
use crate::space::{Partial, Region};
use crate::study::{AttemptId, Basis, Job, Outcome, Progress, Study, TrialId, Wake};

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub slots: Slots,
    /// Whether an attempt that was lost may be run again without asking.
    pub repeatable: bool,
    /// For one of the agent's turns.
    pub deadline: Duration,
    /// Whether failures can mean a broken set-up or instrument. In a benchmark they cannot.
    pub checks_setup: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slots {
    /// Named 1, 2 and so on, and always there.
    Fixed(usize),
    /// Workers announce themselves, and count as gone after this long without a word.
    Announced { silence: Duration },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// Take note of the job without starting it, or look after it again if it has started.
    Offer(Job),
    /// Start it, unless it has ever been started.
    Start(Job),
    /// Take it back from a cluster's queue, unless it has started after all.
    Recall(Job),
    Abort(Job),
    /// Its outcome is in the study.
    Stored(Job),
}

impl Order {
    pub fn job(&self) -> &Job {
        let (Self::Offer(job)
        | Self::Start(job)
        | Self::Recall(job)
        | Self::Abort(job)
        | Self::Stored(job)) = self;
        job
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    Idle {
        slot: String,
    },
    /// A worker says what it is, before each of its other reports.
    Introduced {
        slot: String,
        worker: Worker,
    },
    Left {
        slot: String,
    },
    Ready {
        trial: TrialId,
        attempt: AttemptId,
    },
    Running {
        trial: TrialId,
        attempt: AttemptId,
        queued: bool,
        progress: Option<Box<Progress>>,
    },
    Ended {
        trial: TrialId,
        attempt: AttemptId,
        outcome: Outcome,
    },
    /// Whether workers can be heard at all. While they cannot, none counts as silent.
    Linked,
    Unlinked(String),
    /// Why the oracle's jobs cannot be queued at present, or `None` once they can.
    Waiting(Option<String>),
    /// Something for the log that concerns no attempt.
    Note(String),
    /// The oracle cannot go on, and says why.
    Broken(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Worker {
    /// The instruments that it shares settings with.
    pub group: String,
    /// Its simulator's name, unless it is real.
    pub simulator: Option<String>,
}

impl Report {
    pub fn ready(job: &Job) -> Self {
        Self::Ready {
            trial: job.trial,
            attempt: job.attempt.clone(),
        }
    }

    pub fn running(job: &Job, queued: bool, progress: Option<Progress>) -> Self {
        Self::Running {
            trial: job.trial,
            attempt: job.attempt.clone(),
            queued,
            progress: progress.map(Box::new),
        }
    }

    pub fn ended(job: &Job, outcome: impl Into<Outcome>) -> Self {
        Self::Ended {
            trial: job.trial,
            attempt: job.attempt.clone(),
            outcome: outcome.into(),
        }
    }
}

/// A request for points, to be computed from the study as the step left it.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub count: usize,
    /// The shared settings that the points inherit.
    pub pins: Partial,
    /// Draw them without a model, because the model has just failed.
    pub modelless: bool,
    pub(super) basis: Basis,
}

/// A question with all that it takes to answer it on another thread.
pub struct Snapshot {
    pub question: Question,
    task: Task,
    region: Region,
}

impl Question {
    pub fn snapshot(self, study: &Study) -> Snapshot {
        let mut task = study.task();
        if self.modelless {
            task.settings.acqf = Some(Acqf::Sobol);
        }
        Snapshot {
            question: self,
            task,
            region: study.domain().focused.clone(),
        }
    }
}

impl Snapshot {
    pub fn answer(self, fitter: Fitter) -> anyhow::Result<Proposals> {
        // Settings that the bounds have since left behind take no refill.
        let Ok(region) = self.region.pinned(&self.question.pins) else {
            return Ok(Proposals::default());
        };
        propose(self.task, &region, self.question.count, fitter)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    /// The shared settings that the free slots inherit.
    pub pins: Partial,
    pub number: u64,
    /// The first of its causes, and all of them in words.
    pub wake: Wake,
    pub cause: String,
    /// How many slots it is asked to fill, and how many are in service.
    pub slots: usize,
    pub capacity: usize,
    /// Not after a wait that brought nothing, or one stuck job could keep every instrument idle.
    pub may_wait: bool,
}

/// The free slots stay idle until these trials have ended, or the time is up.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub trials: Vec<TrialId>,
    pub longest: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    Done,
    /// It left its slots to the engine.
    Passed,
    Waiting(Wait),
    /// The model did not get to a decision.
    Failed(String),
    /// The provider did not answer.
    Down(String),
    /// The provider will not serve this key or model.
    Refused(String),
}

#[derive(Debug)]
pub enum Input {
    Report(Report),
    Answer(Question, Result<Proposals, String>),
    TurnEnded(Turn, TurnEnd),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Order(Order),
    Ask(Question),
    Wake(Turn),
    Finish(End),
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    BudgetSpent,
    SpaceExhausted,
    Stopped,
    /// The set-up is at fault, for this reason.
    Broken(String),
}
