//! Keeps each alert until its hooks have taken it, or it no longer stands. Each hook has a thread
//! and a queue of its own, so that a broken one holds nothing else up.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::hooks::{Hook, Refusal};
use super::{Alert, Condition};
use crate::campaign::{AlertKind, Campaign};
use crate::platform;
use crate::study::Undelivered;

/// The pause after a failure doubles from the first to the longest, unless the receiver names one.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// After so many tries an alert lets the others go first, in case it is itself the trouble.
const TRIES_IN_FRONT: u32 = 3;
/// How much news waits at most. Alerts about a condition are as many as there are conditions.
const NEWS_BACKLOG: usize = 1000;
/// How long the end of a run waits for its alerts, and how long if a receiver has named a time.
const PATIENCE: Duration = Duration::from_secs(15);
const PATIENCE_ON_REQUEST: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Notifier {
    shared: Arc<(Mutex<Outbox>, Condvar)>,
    kinds: Vec<AlertKind>,
}

#[derive(Default)]
struct Outbox {
    /// One for each hook.
    queues: Vec<Queue>,
    standing: HashSet<Condition>,
    /// Where `status` finds what is undelivered, and what was last written there.
    file: Option<PathBuf>,
    listed: Option<Vec<Undelivered>>,
}

struct Queue {
    hook: &'static str,
    /// The first is the one that is being delivered.
    letters: VecDeque<Letter>,
    failure: Option<Failure>,
}

struct Letter {
    alert: Alert,
    tries: u32,
}

struct Failure {
    cause: String,
    pause: Duration,
    until: Instant,
    was_asked_to_wait: bool,
}

impl Notifier {
    /// Without a `[notify]` table, it drops everything.
    pub fn start(campaign: &Campaign) -> Result<Self> {
        let hooks = Hook::all(campaign)?;
        let queue = |hook: &Hook| Queue {
            hook: hook.name(),
            letters: VecDeque::new(),
            failure: None,
        };
        let outbox = Outbox {
            queues: hooks.iter().map(queue).collect(),
            ..Outbox::default()
        };
        let kinds = campaign
            .notify
            .as_ref()
            .and_then(|settings| settings.on.clone());
        let notifier = Self {
            shared: Arc::new((Mutex::new(outbox), Condvar::new())),
            kinds: kinds.unwrap_or(AlertKind::ALL.to_vec()),
        };
        for (index, hook) in hooks.into_iter().enumerate() {
            let notifier = notifier.clone();
            std::thread::spawn(move || notifier.serve(index, &hook));
        }
        Ok(notifier)
    }

    fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists what is undelivered in `file` from now on, in place of an earlier run's list.
    pub fn list_in(&self, file: Option<PathBuf>) {
        let mut outbox = self.outbox();
        outbox.file = file;
        outbox.list();
    }

    /// Queues new alerts. `standing` are all the conditions that hold now.
    pub fn send(&self, alerts: Vec<Alert>, standing: &HashSet<Condition>) {
        let mut outbox = self.outbox();
        if alerts.is_empty() && outbox.standing == *standing {
            return;
        }
        outbox.standing.clone_from(standing);
        for alert in alerts
            .iter()
            .filter(|alert| self.kinds.contains(&alert.event))
        {
            outbox.queues.iter_mut().for_each(|queue| queue.push(alert));
        }
        self.shared.1.notify_all();
    }

    /// Sends the last alert of a run, waits a while for all that are left, and gives those up.
    pub fn finish(&self, last: Alert) -> Vec<Undelivered> {
        let standing = self.outbox().standing.clone();
        let began = Instant::now();
        for queue in &mut self.outbox().queues {
            // A long pause of our own would use the time up.
            if let Some(failure) = queue
                .failure
                .as_mut()
                .filter(|failure| !failure.was_asked_to_wait)
            {
                failure.pause = FIRST_PAUSE;
                failure.until = began;
            }
        }
        self.send(vec![last], &standing);
        let mut outbox = self.outbox();
        while outbox
            .queues
            .iter()
            .any(|queue| queue.is_worth_waiting_for(began))
        {
            outbox = self
                .shared
                .1
                .wait_timeout(outbox, FIRST_PAUSE)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        outbox.list();
        outbox.undelivered()
    }

    fn serve(&self, index: usize, hook: &Hook) {
        loop {
            let alert = self.next(index);
            let outcome = hook.deliver(&alert);
            let mut outbox = self.outbox();
            outbox.queues[index].settle(outcome);
            outbox.list();
            self.shared.1.notify_all();
        }
    }

    /// Waits until a hook has an alert that is due.
    fn next(&self, index: usize) -> Alert {
        let mut outbox = self.outbox();
        loop {
            let Outbox {
                queues, standing, ..
            } = &mut *outbox;
            let queue = &mut queues[index];
            queue.drop_outdated(standing);
            let pause = queue
                .failure
                .as_ref()
                .map(|failure| failure.until.saturating_duration_since(Instant::now()));
            let pause = match queue.letters.front() {
                Some(letter) if pause.is_none_or(|pause| pause.is_zero()) => {
                    return letter.alert.clone();
                }
                Some(_) => pause.unwrap_or_default(),
                None => LONGEST_PAUSE,
            };
            outbox.list();
            outbox = self
                .shared
                .1
                .wait_timeout(outbox, pause)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }
}

impl Queue {
    fn push(&mut self, alert: &Alert) {
        let news = self
            .letters
            .iter()
            .filter(|letter| letter.alert.condition.is_none());
        if alert.condition.is_none()
            && alert.event != AlertKind::End
            && news.count() >= NEWS_BACKLOG
        {
            return tracing::warn!(
                "an alert was dropped, because {} is {NEWS_BACKLOG} behind",
                self.hook
            );
        }
        self.letters.push_back(Letter {
            alert: alert.clone(),
            tries: 0,
        });
    }

    /// After a failure, drops what is no longer so: a condition that has ended or has been raised
    /// anew, and a best result that has been beaten.
    fn drop_outdated(&mut self, standing: &HashSet<Condition>) {
        if self.failure.is_none() {
            return;
        }
        let mut later = HashSet::new();
        let mut has_later_best = false;
        for letter in std::mem::take(&mut self.letters).into_iter().rev() {
            let is_best = letter.alert.event == AlertKind::NewBest;
            let stands = match &letter.alert.condition {
                Some(condition) => standing.contains(condition) && later.insert(condition.clone()),
                None => !(is_best && has_later_best),
            };
            has_later_best |= is_best;
            if stands {
                self.letters.push_front(letter);
            }
        }
    }

    fn settle(&mut self, outcome: Result<(), Refusal>) {
        let Some(mut letter) = self.letters.pop_front() else {
            return;
        };
        let Err(Refusal { cause, retry_after }) = outcome else {
            self.failure = None;
            return;
        };
        if self
            .failure
            .as_ref()
            .is_none_or(|failure| failure.cause != cause)
        {
            tracing::warn!("{} failed, and will be tried again: {cause}", self.hook);
        }
        let pause = self
            .failure
            .as_ref()
            .map_or(FIRST_PAUSE, |failure| LONGEST_PAUSE.min(2 * failure.pause));
        let asked = retry_after
            .map(|asked| asked.min(LONGEST_RETRY_AFTER))
            .filter(|asked| !asked.is_zero());
        self.failure = Some(Failure {
            cause,
            pause,
            until: Instant::now() + asked.unwrap_or(pause).max(FIRST_PAUSE),
            was_asked_to_wait: asked.is_some(),
        });
        letter.tries += 1;
        if letter.tries < TRIES_IN_FRONT || asked.is_some() {
            self.letters.push_front(letter);
        } else {
            self.letters.push_back(letter);
        }
    }

    fn is_worth_waiting_for(&self, began: Instant) -> bool {
        let deadline = match &self.failure {
            Some(failure) if failure.was_asked_to_wait => began + PATIENCE_ON_REQUEST,
            _ => began + PATIENCE,
        };
        // A try that is due or under way gets its time, also just past the deadline.
        let next_try = self.failure.as_ref().map_or(began, |failure| failure.until);
        let has_time = next_try < deadline && began.elapsed() < PATIENCE_ON_REQUEST + PATIENCE;
        !self.letters.is_empty() && has_time
    }
}

impl Outbox {
    fn undelivered(&self) -> Vec<Undelivered> {
        let of_queue = |queue: &Queue| -> Vec<Undelivered> {
            let Some(failure) = &queue.failure else {
                return Vec::new();
            };
            let entry = |letter: &Letter| Undelivered {
                event: letter.alert.event.to_string(),
                text: letter.alert.text.clone(),
                hook: queue.hook.into(),
                cause: failure.cause.clone(),
            };
            queue.letters.iter().map(entry).collect()
        };
        self.queues.iter().flat_map(of_queue).collect()
    }

    fn list(&mut self) {
        let undelivered = self.undelivered();
        let Some(file) = self
            .file
            .as_ref()
            .filter(|_| self.listed.as_ref() != Some(&undelivered))
        else {
            return;
        };
        let written = match undelivered.is_empty() {
            true if !file.exists() => Ok(()),
            true => std::fs::remove_file(file),
            false => platform::write_durably(
                file,
                serde_json::json!(undelivered).to_string().as_bytes(),
                true,
            ),
        };
        match written {
            Ok(()) => self.listed = Some(undelivered),
            Err(error) => tracing::warn!("cannot list the undelivered alerts: {error}"),
        }
    }
}
