//! Owns the store and the scheduler: commits each step, then routes its effects. It never awaits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler, Message};
use anyhow::Result;
use tokio::sync::oneshot;

use super::Observer;
use super::agent::{AgentActor, Deliberate};
use super::oracle::{Obey, OracleActor};
use super::surrogate::{Propose, SurrogateActor};
use crate::scheduler::{Effect, End, Input, Scheduler};
use crate::store::Store;
use crate::study::Scene;

/// How soon another process's change is noticed.
const TICK: Duration = Duration::from_millis(200);

/// While nothing happens, a step is only for the deadlines. It then rests this many times as long
/// as it took, so that an idle campaign of any size costs next to nothing.
const REST_FACTOR: u32 = 200;
/// Well below the gap that the scheduler takes for a stall, and the lease for a death.
const LONGEST_REST: Duration = Duration::from_secs(4);

pub struct Team {
    pub oracle: Addr<OracleActor>,
    pub surrogate: Addr<SurrogateActor>,
    pub agent: Option<Addr<AgentActor>>,
}

pub struct Supervisor {
    store: Store,
    scheduler: Scheduler,
    team: Team,
    observers: Vec<Box<dyn Observer>>,
    interrupt: Arc<AtomicBool>,
    done: Option<oneshot::Sender<Result<Option<End>>>>,
    /// Inputs that arrive together share one commit.
    inbox: Vec<Input>,
    /// The last event that the observers have seen.
    observed: u64,
    started: Instant,
    /// When a step is due although nothing has happened.
    due: Instant,
    is_step_queued: bool,
}

impl Supervisor {
    pub fn new(
        store: Store,
        scheduler: Scheduler,
        team: Team,
        observers: Vec<Box<dyn Observer>>,
        interrupt: Arc<AtomicBool>,
        done: oneshot::Sender<Result<Option<End>>>,
    ) -> Self {
        let (observed, started) = (store.seq(), Instant::now());
        Self {
            store,
            scheduler,
            team,
            observers,
            interrupt,
            done: Some(done),
            inbox: Vec::new(),
            observed,
            started,
            due: started,
            is_step_queued: false,
        }
    }

    fn tick(&mut self, context: &mut Context<Self>) {
        // If the study cannot be read, the step says why.
        let has_news = self.store.read().is_err() || self.store.seq() > self.observed;
        if has_news || Instant::now() >= self.due || self.interrupt.load(Ordering::Relaxed) {
            self.advance(context);
        }
    }

    fn advance(&mut self, context: &mut Context<Self>) {
        if self.done.is_none() {
            return;
        }
        let end = if self.interrupt.load(Ordering::Relaxed) {
            Ok(None)
        } else {
            self.step()
        };
        if matches!(end, Ok(None)) && !self.interrupt.load(Ordering::Relaxed) {
            return;
        }
        if let Err(error) = self.store.give_up_lease() {
            tracing::debug!("the lease will expire by itself: {error}");
        }
        self.observers.clear();
        let _ = self.done.take().map(|done| done.send(end));
        context.stop();
    }

    fn step(&mut self) -> Result<Option<End>> {
        let (inputs, now) = (std::mem::take(&mut self.inbox), self.started.elapsed());
        let effects = self
            .store
            .write(|draft| Ok(self.scheduler.step(draft, inputs, now)))?;
        let is_idle = self.store.seq() == self.observed;
        if !is_idle {
            tracing::debug!(
                seconds = (self.started.elapsed() - now).as_secs_f64(),
                "commit"
            );
        }
        let (study, mut end) = (self.store.study()?, None);
        for effect in effects {
            match effect {
                Effect::Order(order) => self.team.oracle.do_send(Obey(order)),
                Effect::Ask(question) => self
                    .team
                    .surrogate
                    .do_send(Propose(question.snapshot(study))),
                Effect::Wake(turn) => self
                    .team
                    .agent
                    .iter()
                    .for_each(|agent| agent.do_send(Deliberate(turn.clone()))),
                Effect::Finish(reached) => end = end.or(Some(reached)),
            }
        }
        let live = self.scheduler.live(study);
        let scene = Scene {
            study,
            slots: &study.slots(&live.slots),
            waiting_for: live.waiting_for.as_ref(),
            news: &self
                .store
                .records(self.observed, self.store.seq() - self.observed)?,
        };
        self.observers
            .iter_mut()
            .for_each(|observer| observer.update(&scene));
        self.observed = self.store.seq();
        let rest = if is_idle {
            REST_FACTOR * (self.started.elapsed() - now)
        } else {
            Duration::ZERO
        };
        self.due = Instant::now() + rest.min(LONGEST_REST);
        self.store.renew_lease(live)?;
        Ok(end)
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        context.run_interval(TICK, Self::tick);
        self.advance(context);
    }
}

pub struct Deliver(pub Input);

impl Message for Deliver {
    type Result = ();
}

impl Handler<Deliver> for Supervisor {
    type Result = ();

    fn handle(&mut self, Deliver(input): Deliver, context: &mut Self::Context) {
        if !self.is_step_queued && !self.scheduler.is_routine(&input) {
            self.is_step_queued = true;
            // This runs once the mailbox is drained.
            context.notify(Advance);
        }
        self.inbox.push(input);
    }
}

struct Advance;

impl Message for Advance {
    type Result = ();
}

impl Handler<Advance> for Supervisor {
    type Result = ();

    fn handle(&mut self, _: Advance, context: &mut Self::Context) {
        self.is_step_queued = false;
        self.advance(context);
    }
}
