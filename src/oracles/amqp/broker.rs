//! A broker's address, which never shows its password, and one connection to it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection, ConnectionProperties, ErrorKind, uri::AMQPUri};

use super::wire::{self, FromWorker, Queues, State};
use crate::campaign::Label;

const URL_VARIABLE: &str = "LABLOOP_AMQP_URL";
const CONNECT_LIMIT: Duration = Duration::from_secs(20);
pub(super) const ALARM: &str =
    "it has a disk or memory alarm, and blocks all publishers; free some space there";
const ALARM_PATIENCE: Duration = Duration::from_millis(500);
const REJECTED_KEPT: i32 = 1000;

#[derive(Clone)]
pub struct Broker(AMQPUri);

impl std::fmt::Display for Broker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "the broker at {}:{}",
            self.0.authority.host, self.0.authority.port
        )
    }
}

/// Why there is no link.
pub enum Trouble {
    /// Waiting will not help.
    Refused(String),
    /// Another process consumes our queue.
    Taken,
    Down(String),
}

impl From<lapin::Error> for Trouble {
    fn from(error: lapin::Error) -> Self {
        let ErrorKind::ProtocolError(refusal) = error.kind() else {
            // Rustls reports a certificate that it does not trust as an I/O error.
            return if error.to_string().contains("certificate") {
                Self::Refused(error.to_string())
            } else {
                Self::Down(error.to_string())
            };
        };
        match refusal.kind() {
            _ if refusal.get_message().as_str().contains("exclusive") => Self::Taken,
            AMQPErrorKind::Soft(
                AMQPSoftError::ACCESSREFUSED | AMQPSoftError::PRECONDITIONFAILED,
            )
            | AMQPErrorKind::Hard(AMQPHardError::NOTALLOWED) => {
                Self::Refused(refusal.get_message().to_string())
            }
            _ => Self::Down(error.to_string()),
        }
    }
}

impl Broker {
    /// From a URL that was written down, or else from the environment.
    pub fn new(written: Option<&str>) -> Result<Self> {
        let url = written
            .map(String::from)
            .or_else(|| std::env::var(URL_VARIABLE).ok());
        let url = url.with_context(|| {
            format!("there is no broker; set {URL_VARIABLE} to amqp://USER:PASSWORD@HOST")
        })?;
        // The parser's own message would quote the URL.
        let malformed = |_| {
            anyhow!(
                "the broker's URL is malformed; write amqp://USER:PASSWORD@HOST:PORT/VHOST or amqps://…, with special characters percent-encoded"
            )
        };
        let mut uri: AMQPUri = url.trim().parse().map_err(malformed)?;
        if written.is_some() && uri.authority.userinfo.password != "guest" {
            tracing::warn!(
                "others can read a password in a file or a command line; put the broker's URL in {URL_VARIABLE}"
            );
        }
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        uri.query.heartbeat.get_or_insert(10);
        Ok(Self(uri))
    }

    pub fn refusal(&self, cause: &str) -> anyhow::Error {
        anyhow!(
            "{self} cannot be used ({cause}); check the user, password, virtual host and certificate of {URL_VARIABLE}"
        )
    }

    /// Connects, and makes sure that the lab's queues exist.
    pub(super) async fn connect(&self, queues: &Queues) -> Result<(Connection, Channel), Trouble> {
        let connect = async {
            let connection =
                Connection::connect_uri(self.0.clone(), ConnectionProperties::default()).await?;
            let channel = connection.create_channel().await?;
            let mut bounded = FieldTable::default();
            bounded.insert("x-max-length".into(), AMQPValue::LongInt(REJECTED_KEPT));
            declare(&channel, &queues.rejected(), bounded).await?;
            for queue in [queues.status(), queues.results()] {
                declare(&channel, &queue, FieldTable::default()).await?;
            }
            Ok((connection, channel))
        };
        tokio::time::timeout(CONNECT_LIMIT, connect)
            .await
            .unwrap_or_else(|_| Err(Trouble::Down("it does not answer".into())))
    }
}

/// Declares a durable queue, and says how many consumers it has.
pub(super) async fn declare(
    channel: &Channel,
    queue: &str,
    arguments: FieldTable,
) -> lapin::Result<u32> {
    let options = QueueDeclareOptions {
        durable: true,
        ..Default::default()
    };
    Ok(channel
        .queue_declare(queue.into(), options, arguments)
        .await?
        .consumer_count())
}

/// Takes the lock on an inbox, for as long as the connection lasts. A quorum queue would let a
/// second consumer in, but an exclusive queue is never of that type.
pub(super) async fn lock(channel: &Channel, lock: &str) -> lapin::Result<()> {
    let options = QueueDeclareOptions {
        exclusive: true,
        ..Default::default()
    };
    channel
        .queue_declare(lock.into(), options, FieldTable::default())
        .await
        .map(drop)
}

/// A broker tells of an alarm only those who publish, so this sends a message to nobody.
pub(super) async fn probe(
    channel: &Channel,
    queues: &Queues,
) -> lapin::Result<lapin::PublisherConfirm> {
    let nobody = queues.lock("nobody").into();
    channel
        .basic_publish(
            "".into(),
            nobody,
            Default::default(),
            &[],
            Default::default(),
        )
        .await
}

pub(super) async fn has_alarm(connection: &Connection, queues: &Queues) -> lapin::Result<bool> {
    let channel = connection.create_channel().await?;
    probe(&channel, queues).await?;
    tokio::time::sleep(ALARM_PATIENCE).await;
    Ok(connection.status().blocked())
}

/// The workers that are heard within `patience`, or `None` if a campaign is listening to them.
pub fn survey(
    broker: &Broker,
    lab: &Label,
    patience: Duration,
) -> Result<Option<BTreeSet<String>>> {
    let queues = Queues(lab.clone());
    let listen = async {
        let (connection, channel) = broker.connect(&queues).await?;
        if has_alarm(&connection, &queues).await? {
            return Err(Trouble::Refused(ALARM.into()));
        }
        if declare(&channel, &queues.status(), FieldTable::default()).await? > 0 {
            return Ok(None);
        }
        let mut workers = BTreeSet::new();
        let began = tokio::time::Instant::now();
        while began.elapsed() < patience {
            let Some(message) = channel
                .basic_get(queues.status().into(), BasicGetOptions { no_ack: true })
                .await?
            else {
                if !workers.is_empty() {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
                continue;
            };
            match wire::decode(&message.delivery.data) {
                Ok(FromWorker {
                    worker,
                    state: State::Leaving,
                    ..
                }) => workers.remove(&*worker),
                Ok(FromWorker { worker, .. }) => workers.insert(worker.to_string()),
                Err(_) => false,
            };
        }
        connection.close(200, "done".into()).await?;
        Ok(Some(workers))
    };
    crate::platform::runtime()?.block_on(listen).map_err(|trouble| match trouble {
        Trouble::Refused(cause) if cause == ALARM => anyhow!("{broker} takes no messages: {ALARM}"),
        Trouble::Refused(cause) => broker.refusal(&cause),
        Trouble::Down(cause) => {
            anyhow!("{broker} cannot be reached ({cause}); start it, or check the host and port of {URL_VARIABLE}")
        }
        Trouble::Taken => anyhow!("a campaign has just started on lab `{lab}`; try again"),
    })
}
