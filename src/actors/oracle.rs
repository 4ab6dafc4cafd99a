//! Passes the scheduler's orders to the oracle.

use actix::{Actor, Context, Handler, Message, Recipient};

use super::{Deliver, guarded};
use crate::oracles::Oracle;
use crate::scheduler::{Input, Order, Report};

pub struct OracleActor {
    pub oracle: Box<dyn Oracle>,
    pub supervisor: Recipient<Deliver>,
}

impl Actor for OracleActor {
    type Context = Context<Self>;
}

pub struct Obey(pub Order);

impl Message for Obey {
    type Result = ();
}

impl Handler<Obey> for OracleActor {
    type Result = ();

    fn handle(&mut self, Obey(order): Obey, _: &mut Self::Context) {
        if let Err(cause) = guarded(|| self.oracle.obey(order)) {
            self.supervisor
                .do_send(Deliver(Input::Report(Report::Broken(cause))));
        }
    }
}

pub struct Close;

impl Message for Close {
    type Result = ();
}

impl Handler<Close> for OracleActor {
    type Result = ();

    fn handle(&mut self, _: Close, _: &mut Self::Context) {
        self.oracle.close();
    }
}
