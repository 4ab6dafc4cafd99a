//! Drives the scheduler on the real clock. The actors only route: the supervisor owns the store,
//! the agent deliberates, the surrogate fits, and the oracle passes orders on.

mod agent;
mod oracle;
mod supervisor;
mod surrogate;

use std::sync::{Arc, atomic::AtomicBool};

use actix::{Actor, Arbiter, AsyncContext, Context, System};
use anyhow::{Context as _, Result};

use crate::llm::Agent;
use crate::oracles::Starter;
use crate::platform::guarded;
use crate::scheduler::{End, Input, Policy, Scheduler};
use crate::service::Service;
use crate::store::Store;
use crate::study::Scene;
use agent::AgentActor;
use oracle::{Close, OracleActor};
use supervisor::{Deliver, Supervisor, Team};
use surrogate::SurrogateActor;

/// Follows a run, on the supervisor's thread, so it has to be quick.
pub trait Observer {
    fn update(&mut self, scene: &Scene);
}

pub struct Run {
    /// Holding the lease.
    pub store: Store,
    pub policy: Policy,
    pub oracle: Starter,
    pub agent: Option<(Agent, Service)>,
    pub observers: Vec<Box<dyn Observer>>,
    /// Ends the run at once when it is set. Jobs go on.
    pub interrupt: Arc<AtomicBool>,
}

impl Run {
    /// Runs to the end, or to an interruption (`None`), and gives the lease up.
    pub fn drive(self) -> Result<Option<End>> {
        let Self {
            mut store,
            policy,
            oracle,
            agent,
            observers,
            interrupt,
        } = self;
        let jobs = store.jobs().context("a run needs a study on disk")?;
        System::new().block_on(async {
            let context = Context::<Supervisor>::new();
            let supervisor = context.address();
            let mailbox = supervisor.clone();
            let oracle = oracle(
                store.read()?,
                &jobs,
                Arc::new(move |report| mailbox.do_send(Deliver(Input::Report(report)))),
            )?;
            // Oracles sync files, which must not hold the supervisor up.
            let mailbox = supervisor.clone().recipient();
            let oracle = OracleActor::start_in_arbiter(&Arbiter::new().handle(), |_| OracleActor {
                oracle,
                supervisor: mailbox,
            });
            let agent = agent.map(|mind| {
                AgentActor {
                    mind: Arc::new(mind.into()),
                    supervisor: supervisor.clone().recipient(),
                }
                .start()
            });
            let surrogate = SurrogateActor {
                supervisor: supervisor.recipient(),
            }
            .start();
            let (done, end) = tokio::sync::oneshot::channel();
            let scheduler = Scheduler::new(policy, rand::random());
            context.run(Supervisor::new(
                store,
                scheduler,
                Team {
                    oracle: oracle.clone(),
                    surrogate,
                    agent,
                },
                observers,
                interrupt,
                done,
            ));
            let end = end
                .await
                .context("the supervisor failed; jobs go on, and `run` resumes the campaign")?;
            oracle.send(Close).await?;
            end
        })
    }
}
