//! Runs the agent's turns, one at a time and off the actors' threads.

use std::sync::{Arc, Mutex, PoisonError};

use actix::{Actor, Context, Handler, Message, Recipient};

use super::{Deliver, guarded};
use crate::llm::Agent;
use crate::scheduler::{Input, Turn, TurnEnd};
use crate::service::Service;

pub struct AgentActor {
    /// The agent writes through a connection of its own, as any other process would.
    pub mind: Arc<Mutex<(Agent, Service)>>,
    pub supervisor: Recipient<Deliver>,
}

impl Actor for AgentActor {
    type Context = Context<Self>;
}

pub struct Deliberate(pub Turn);

impl Message for Deliberate {
    type Result = ();
}

impl Handler<Deliberate> for AgentActor {
    type Result = ();

    fn handle(&mut self, Deliberate(turn): Deliberate, _: &mut Self::Context) {
        let (mind, supervisor) = (self.mind.clone(), self.supervisor.clone());
        std::thread::spawn(move || {
            let (agent, service) = &mut *mind.lock().unwrap_or_else(PoisonError::into_inner);
            let end =
                guarded(|| Ok(agent.take(service, turn.clone()))).unwrap_or_else(TurnEnd::Down);
            supervisor.do_send(Deliver(Input::TurnEnded(turn, end)));
        });
    }
}
