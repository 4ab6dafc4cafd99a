//! Answers the scheduler's questions, each on a fresh thread, so that neither a slow fit nor a
//! panic touches an actor.

use actix::{Actor, Context, Handler, Message, Recipient};

use super::{Deliver, guarded};
use crate::engine::Fits;
use crate::scheduler::{Input, Snapshot};

pub struct SurrogateActor {
    pub supervisor: Recipient<Deliver>,
}

impl Actor for SurrogateActor {
    type Context = Context<Self>;
}

pub struct Propose(pub Snapshot);

impl Message for Propose {
    type Result = ();
}

impl Handler<Propose> for SurrogateActor {
    type Result = ();

    fn handle(&mut self, Propose(snapshot): Propose, _: &mut Self::Context) {
        let supervisor = self.supervisor.clone();
        std::thread::spawn(move || {
            let (question, began) = (snapshot.question.clone(), std::time::Instant::now());
            let answer = guarded(|| snapshot.answer(&Fits::new));
            tracing::debug!(
                seconds = began.elapsed().as_secs_f64(),
                points = question.count,
                "proposal"
            );
            supervisor.do_send(Deliver(Input::Answer(question, answer)));
        });
    }
}
