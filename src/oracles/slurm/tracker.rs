//! Follows jobs through the queue. A job's folder says how it ended, and the queue says why if it
//! was ended from outside.
//!
//! Neither an error nor an absence proves anything. So an attempt is only written off once its
//! folder is claimed against it, after which no copy of it in any queue can start.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Queue;
use super::client::{self, Listing, Ticket};
use super::verdicts::{self, State};
use crate::oracles::Reporter;
use crate::oracles::job::{JobFolder, Whereabouts};
use crate::scheduler::{Order, Report};
use crate::study::{AttemptId, Ending, Job, Outcome, Progress};

/// How often the folders are looked at, which does not bother Slurm.
const GLANCE: Duration = Duration::from_millis(500);
/// A shared disk can show a file late, so a job's outcome gets this many more polls to appear.
const LATE_POLLS: u32 = 6;
/// So many listings in a row have to lack a job before anything is made of that.
const ABSENT_POLLS: u32 = 3;
/// How long a job may be absent while Slurm will not say that it is gone.
const LONGEST_ABSENCE: Duration = Duration::from_secs(3600);
/// Slurm's verdict can be followed by all that a cleanup prints.
const SEARCHED_LOG_BYTES: u64 = 1 << 20;

pub struct Tracker {
    queue: Queue,
    root: PathBuf,
    reporter: Reporter,
    /// The jobs that Slurm may have.
    jobs: BTreeMap<AttemptId, Tracked>,
    /// Why Slurm last refused a job, until it takes one, and why it last gave no listing.
    refusal: Option<String>,
    outage: Option<String>,
    is_waiting: bool,
    /// Once a job has begun, one that cannot points at its node and not at the set-up.
    has_seen_a_start: bool,
}

struct Tracked {
    job: Job,
    folder: JobFolder,
    /// `None` while nothing shows that Slurm has taken it.
    ticket: Option<Ticket>,
    seen_at: Instant,
    absences: u32,
    /// The polls since it was over, without an outcome.
    late_polls: u32,
    progress: Option<Progress>,
}

/// What a look at a job has come to.
enum Finding {
    Unfinished,
    Ended(Outcome),
    /// Slurm never took it, so it is ready to be submitted again.
    NotQueued,
}

impl Tracker {
    pub fn new(queue: Queue, root: &Path, reporter: Reporter) -> Self {
        Self {
            queue,
            root: root.into(),
            reporter,
            jobs: BTreeMap::new(),
            refusal: None,
            outage: None,
            is_waiting: false,
            has_seen_a_start: false,
        }
    }

    pub fn serve(&mut self, orders: &Receiver<Order>) -> Result<()> {
        let mut glanced = Instant::now();
        let mut polled = Instant::now();
        let pause = GLANCE.min(self.queue.poll);
        loop {
            match orders.recv_timeout(pause) {
                Ok(order) => self.obey(order)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if glanced.elapsed() >= pause {
                self.review(Self::glance)?;
                glanced = Instant::now();
            }
            if polled.elapsed() >= self.queue.poll && !self.jobs.is_empty() {
                self.poll()?;
                polled = Instant::now();
            }
            self.tell_of_waiting();
        }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        let folder = JobFolder::new(&self.root, order.job());
        if !matches!(order, Order::Stored(_)) {
            folder.leave_to_original(order.job())?;
        }
        match order {
            Order::Stored(_) => {}
            Order::Offer(job) if !job.confirmed && !folder.is_claimed() => {
                folder.prepare(&job, &self.queue.client.runner)?;
                (self.reporter)(Report::ready(&job));
            }
            Order::Offer(job) if !folder.is_prepared() && !folder.is_claimed() => {
                (self.reporter)(Report::ended(&job, JobFolder::missing()));
            }
            // What waits in the queue names the folder's old place.
            Order::Offer(job) if folder.whereabouts()? == Whereabouts::Moved => {
                self.recall(job, folder)?
            }
            Order::Offer(job) => self.track(job, folder)?,
            Order::Start(job) if self.jobs.contains_key(&job.attempt) => {}
            Order::Start(job) => self.submit(job, folder)?,
            Order::Recall(job) => self.recall(job, folder)?,
            Order::Abort(job) => {
                // A wrapper that runs ends its job itself, with the grace period and the cleanup.
                folder.abort(&job)?;
                self.recall(job, folder)?;
            }
        }
        Ok(())
    }

    fn track(&mut self, job: Job, folder: JobFolder) -> Result<()> {
        let tracked = Tracked {
            ticket: folder.ticket()?,
            job,
            folder,
            seen_at: Instant::now(),
            absences: 0,
            late_polls: 0,
            progress: None,
        };
        self.jobs
            .entry(tracked.job.attempt.clone())
            .or_insert(tracked);
        Ok(())
    }

    fn submit(&mut self, job: Job, folder: JobFolder) -> Result<()> {
        // The campaign file may have changed while Slurm was refusing it.
        if !folder.is_claimed() {
            folder.prepare(&job, &self.queue.client.runner)?;
        }
        match self.queue.client.submit(&job, &folder) {
            Ok(ticket) => {
                folder.note_ticket(&ticket)?;
                self.took_a_job();
            }
            Err(error) => {
                let error = format!("{error:#}");
                let is_hopeless = !self.queue.has_worked && verdicts::is_the_users(&error);
                if is_hopeless && self.withdraw(&job, &folder)? {
                    let reason = format!("{error}; check `oracle.options`");
                    (self.reporter)(Report::ended(&job, Ending::CannotStart { reason }));
                    return Ok(());
                }
                self.refusal = Some(error);
            }
        }
        (self.reporter)(Report::running(&job, true, None));
        self.track(job, folder)
    }

    fn took_a_job(&mut self) {
        self.queue.has_worked = true;
        self.refusal = None;
    }

    fn recall(&mut self, job: Job, folder: JobFolder) -> Result<()> {
        self.withdraw(&job, &folder)?;
        self.track(job, folder)
    }

    /// Makes a job that has not started unable to, and takes it out of the queue. Returns whether
    /// it was in time.
    fn withdraw(&self, job: &Job, folder: &JobFolder) -> Result<bool> {
        let is_withdrawn = folder.withdraw()?;
        if is_withdrawn && let Err(error) = self.queue.client.cancel(job, folder.ticket()?.as_ref())
        {
            tracing::warn!(
                "trial {} may stay in the queue, but will not run: {error:#}",
                job.trial
            );
        }
        Ok(is_withdrawn)
    }

    fn tell_of_waiting(&mut self) {
        let cause = self.outage.as_ref().or(self.refusal.as_ref());
        if cause.is_some() != self.is_waiting {
            self.is_waiting = cause.is_some();
            (self.reporter)(Report::Waiting(
                cause.map(|cause| format!("waiting for Slurm: {cause}")),
            ));
        }
    }

    /// Looks at each job, and reports and forgets those that are done with.
    fn review(
        &mut self,
        mut look: impl FnMut(&mut Self, &mut Tracked) -> Result<Finding>,
    ) -> Result<()> {
        for (attempt, mut tracked) in std::mem::take(&mut self.jobs) {
            match look(self, &mut tracked)? {
                Finding::Unfinished => {
                    self.jobs.insert(attempt, tracked);
                }
                Finding::Ended(outcome) => (self.reporter)(Report::ended(&tracked.job, outcome)),
                Finding::NotQueued => (self.reporter)(Report::ready(&tracked.job)),
            }
        }
        Ok(())
    }

    /// Finds the outcomes that need no word from Slurm.
    fn glance(&mut self, tracked: &mut Tracked) -> Result<Finding> {
        self.has_seen_a_start = self.has_seen_a_start || tracked.folder.has_started();
        if tracked.ticket.is_none() && tracked.folder.has_started() {
            self.took_a_job();
        }
        let may_be_slurms_doing = |outcome: &Outcome| {
            matches!(
                outcome.ending,
                Ending::Failed { .. } | Ending::Interrupted { .. } | Ending::Fault { .. }
            )
        };
        if let Some(outcome) = tracked
            .folder
            .outcome()?
            .filter(|outcome| !may_be_slurms_doing(outcome))
        {
            return Ok(Finding::Ended(outcome));
        }
        // A slot here is a place in the queue, which a job keeps until it ends.
        let progress = tracked.folder.progress().map(|progress| Progress {
            released: false,
            ..progress
        });
        if progress.is_some() && progress != tracked.progress {
            (self.reporter)(Report::running(&tracked.job, false, progress.clone()));
            tracked.progress = progress;
        }
        Ok(Finding::Unfinished)
    }

    fn poll(&mut self) -> Result<()> {
        let listing = self.queue.client.poll();
        self.outage = listing.as_ref().err().map(|error| format!("{error:#}"));
        let Ok(listing) = listing else { return Ok(()) };
        self.review(Self::glance)?;
        // While Slurm refuses jobs, one at a time finds out whether it still does.
        let mut retries = if self.refusal.is_some() {
            1
        } else {
            usize::MAX
        };
        self.review(|this, tracked| match this.judge(tracked, &listing)? {
            Finding::NotQueued if retries == 0 => Ok(Finding::Unfinished),
            finding => {
                retries -= usize::from(matches!(finding, Finding::NotQueued));
                Ok(finding)
            }
        })
    }

    fn judge(&mut self, tracked: &mut Tracked, listing: &Listing) -> Result<Finding> {
        let Some((state, ticket)) = listing.get(&client::name(&tracked.job)) else {
            return self.judge_absent(tracked);
        };
        if tracked.ticket.is_none() {
            tracked.folder.note_ticket(ticket)?;
            tracked.ticket = Some(ticket.clone());
            self.took_a_job();
        }
        tracked.absences = 0;
        self.judge_by(tracked, state.clone())
    }

    fn judge_absent(&mut self, tracked: &mut Tracked) -> Result<Finding> {
        tracked.absences += 1;
        if tracked.absences < ABSENT_POLLS {
            return Ok(Finding::Unfinished);
        }
        let state = match &tracked.ticket {
            // Its wrapper has ended, so there is nothing to wait for.
            _ if tracked.folder.outcome()?.is_some() => None,
            None if !tracked.folder.is_claimed() => return Ok(Finding::NotQueued),
            None => None,
            Some(ticket) => match self.queue.client.look_up(&tracked.job, ticket) {
                Ok(state) => state,
                Err(_) if tracked.seen_at.elapsed() > LONGEST_ABSENCE => None,
                Err(_) => return Ok(Finding::Unfinished),
            },
        };
        match state {
            Some(state) => self.judge_by(tracked, state),
            // It was cancelled in the queue and has been forgotten, or it would have left a log.
            None if !tracked.folder.is_claimed() && tracked.folder.last_words().is_empty() => {
                self.withdraw(&tracked.job, &tracked.folder)?;
                Ok(Finding::Unfinished)
            }
            None => self.conclude(tracked, None),
        }
    }

    fn judge_by(&mut self, tracked: &mut Tracked, state: State) -> Result<Finding> {
        if let State::Over(verdict) = state {
            return self.conclude(tracked, verdict);
        }
        tracked.seen_at = Instant::now();
        tracked.late_polls = 0;
        (self.reporter)(Report::running(&tracked.job, state == State::Queued, None));
        Ok(Finding::Unfinished)
    }

    /// What it means that Slurm has ended a job before its command began. No experiment was spent.
    fn false_start(&self, tracked: &Tracked, verdict: Option<Ending>) -> Ending {
        let last_words = tracked.folder.last_words();
        match verdict {
            Some(interrupted @ Ending::Interrupted { .. }) => interrupted,
            _ if self.has_seen_a_start => {
                let trial = tracked.job.trial;
                let note = format!(
                    "the job of trial {trial} ended before its command began, and is queued again. {last_words}"
                );
                (self.reporter)(Report::Note(note));
                Ending::Withdrawn
            }
            Some(Ending::Exceeded { reason }) => Ending::CannotStart {
                reason: format!("{reason} before its command began; check `oracle.options`"),
            },
            _ => Ending::CannotStart {
                reason: format!(
                    "the job ended before its command began; the nodes must see labloop and the study at the same paths. {last_words}"
                ),
            },
        }
    }

    /// How a job ended that Slurm is done with.
    fn conclude(&self, tracked: &mut Tracked, verdict: Option<Ending>) -> Result<Finding> {
        let folder = &tracked.folder;
        let verdict = verdicts::limit_in(&folder.logged(SEARCHED_LOG_BYTES)).or(verdict);
        if let Some(outcome) = folder.outcome()? {
            // A result that was written at the last moment stands.
            let verdict = verdict
                .filter(|_| !matches!(outcome.ending, Ending::Measured { .. } | Ending::Withdrawn));
            let ending = verdict.unwrap_or_else(|| outcome.ending.clone());
            return Ok(Finding::Ended(Outcome { ending, ..outcome }));
        }
        if tracked.late_polls < LATE_POLLS {
            tracked.late_polls += 1;
            return Ok(Finding::Unfinished);
        }
        if folder.withdraw()? {
            return Ok(Finding::Ended(self.false_start(tracked, verdict).into()));
        }
        let happened = if verdict.is_some() {
            "its job was killed"
        } else {
            "its job vanished"
        };
        Ok(Finding::Ended(Outcome {
            unclean: Some(happened.into()),
            progress: folder.progress().map(Box::new),
            ..verdict.unwrap_or(Ending::Vanished).into()
        }))
    }
}
