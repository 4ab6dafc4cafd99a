//! Keeps a peer connected to the broker for as long as it takes, and carries its messages.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::stream::{FuturesUnordered, LocalBoxStream, StreamExt, select_all};
use lapin::options::{BasicConsumeOptions, BasicPublishOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, PublisherConfirm};
use tokio::sync::{mpsc::UnboundedReceiver, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::broker::{ALARM, Broker, Trouble, declare, has_alarm, lock, probe};
use super::wire::Queues;

/// How long a predecessor's connection may linger before its queue counts as taken.
const TAKEOVER_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PREFETCH: u16 = 512;
/// How often the connection is asked whether the broker has blocked it.
const ALARM_GLANCE: Duration = Duration::from_millis(100);
/// How long the last messages, and then the goodbye, may take.
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

pub enum Action {
    /// Without a lifetime, the message is persistent.
    Publish {
        queue: String,
        body: Vec<u8>,
        lifetime: Option<Duration>,
    },
    Ack(u64),
    /// A message to nobody. A broker tells of an alarm only those who publish.
    Probe,
}

pub struct Delivery {
    pub queue: String,
    pub tag: u64,
    pub body: Vec<u8>,
}

pub enum Happening<Local> {
    /// A new connection, on which no earlier delivery can be acknowledged.
    Linked,
    /// The connection is gone, or the broker takes no messages over it.
    Unlinked(String),
    /// It takes them again, on the same connection.
    Unblocked,
    Delivered(Delivery),
    /// These wait while there is no link.
    Local(Local),
    Tick,
    Closing,
}

/// One end of the protocol, without any I/O on the broker.
pub trait Peer {
    type Local;

    fn handle(&mut self, happening: Happening<Self::Local>) -> Result<Vec<Action>>;
}

pub struct Link {
    pub broker: Broker,
    pub queues: Queues,
    /// The first is locked, which keeps a second process from taking this one's place.
    pub inboxes: Vec<String>,
    /// The error for that second process.
    pub taken: String,
    pub tick: Duration,
}

enum Break {
    Trouble(Trouble),
    Peer(anyhow::Error),
    /// The inbox was taken, but perhaps only by a connection that an alarm kept from ending.
    AlarmOutwaited,
}

impl From<lapin::Error> for Break {
    fn from(error: lapin::Error) -> Self {
        Self::Trouble(error.into())
    }
}

impl Link {
    /// Returns when `close` fires, or with an error that waiting cannot mend.
    pub fn serve<P: Peer>(
        &self,
        peer: &mut P,
        mut locals: UnboundedReceiver<P::Local>,
        mut close: oneshot::Receiver<()>,
    ) -> Result<()> {
        crate::platform::runtime()?.block_on(async {
            let (mut sessions, mut told, mut pause, mut taken_since) =
                (0, None, Duration::ZERO, None);
            loop {
                let before = sessions;
                let trouble = match self
                    .session(peer, &mut locals, &mut close, &mut sessions)
                    .await
                {
                    Ok(()) => return Ok(()),
                    Err(Break::Peer(error)) => return Err(error),
                    Err(Break::Trouble(trouble)) => trouble,
                    Err(Break::AlarmOutwaited) => {
                        taken_since = None;
                        continue;
                    }
                };
                // Once it has worked, any refusal may be a broker that is being set up again.
                let cause = match trouble {
                    Trouble::Refused(cause) if sessions == 0 => {
                        return Err(self.broker.refusal(&cause));
                    }
                    Trouble::Taken
                        if sessions == 0
                            && taken_since.get_or_insert_with(Instant::now).elapsed()
                                > TAKEOVER_PATIENCE =>
                    {
                        bail!("{}", self.taken)
                    }
                    Trouble::Taken if sessions == 0 => None,
                    Trouble::Taken => Some(self.taken.clone()),
                    Trouble::Refused(cause) | Trouble::Down(cause) => Some(cause),
                };
                if let Some(cause) = cause.filter(|_| told.replace(sessions) != Some(sessions)) {
                    peer.handle(Happening::Unlinked(format!(
                        "waiting for {}: {cause}",
                        self.broker
                    )))?;
                }
                pause = if sessions > before {
                    Duration::ZERO
                } else {
                    (2 * pause).clamp(Duration::from_millis(100), LONGEST_PAUSE)
                };
                if timeout(pause.max(Duration::from_millis(50)), &mut close)
                    .await
                    .is_ok()
                {
                    return Ok(());
                }
            }
        })
    }

    async fn session<P: Peer>(
        &self,
        peer: &mut P,
        locals: &mut UnboundedReceiver<P::Local>,
        close: &mut oneshot::Receiver<()>,
        sessions: &mut u64,
    ) -> Result<(), Break> {
        let (connection, channel) = tokio::select! {
            connected = self.broker.connect(&self.queues) => connected.map_err(Break::Trouble)?,
            _ = &mut *close => return Ok(()),
        };
        let mut alarm = Alarm {
            connection: &connection,
            broker: &self.broker,
            is_on: false,
        };
        let ended = match self.consume(&channel).await {
            Ok(deliveries) => {
                *sessions += 1;
                self.converse(&channel, deliveries, &mut alarm, peer, locals, close)
                    .await
            }
            Err(Break::Trouble(Trouble::Taken)) => {
                self.outwait_alarm(&mut alarm, peer, close).await
            }
            Err(error) => Err(error),
        };
        tokio::select! {
            _ = connection.close(200, "bye".into()) => {}
            () = sleep(CLOSING_PATIENCE) => {}
        }
        ended
    }

    /// A broker does not read from a connection that it has blocked, so it misses that one's end.
    /// Whether an inbox is really taken therefore shows only after the alarm.
    async fn outwait_alarm(
        &self,
        alarm: &mut Alarm<'_>,
        peer: &mut impl Peer,
        close: &mut oneshot::Receiver<()>,
    ) -> Result<(), Break> {
        if !has_alarm(alarm.connection, &self.queues).await? {
            return Err(Break::Trouble(Trouble::Taken));
        }
        alarm.tell(peer)?;
        let status = alarm.connection.status();
        while status.connected() && status.blocked() {
            if timeout(ALARM_GLANCE, &mut *close).await.is_ok() {
                return Ok(());
            }
        }
        Err(Break::AlarmOutwaited)
    }

    /// The deliveries of all inboxes. `None` is a consumer that has ended, as when its queue is deleted.
    async fn consume(&self, channel: &Channel) -> Result<Deliveries<'_>, Break> {
        channel.confirm_select(Default::default()).await?;
        channel.basic_qos(PREFETCH, Default::default()).await?;
        lock(channel, &self.queues.lock(&self.inboxes[0])).await?;
        let mut consumers = Vec::new();
        for queue in &self.inboxes {
            // A peer that takes no lock still shows as a consumer.
            if declare(channel, queue, FieldTable::default()).await? > 0 {
                return Err(Break::Trouble(Trouble::Taken));
            }
            let options = BasicConsumeOptions {
                exclusive: true,
                ..Default::default()
            };
            let consumer = channel
                .basic_consume(
                    queue.as_str().into(),
                    "".into(),
                    options,
                    FieldTable::default(),
                )
                .await?;
            let named = move |delivery: lapin::Result<lapin::message::Delivery>| {
                Some(delivery.map(|delivery| Delivery {
                    queue: queue.clone(),
                    tag: delivery.delivery_tag,
                    body: delivery.data,
                }))
            };
            consumers.push(
                consumer
                    .map(named)
                    .chain(futures_util::stream::iter([None])),
            );
        }
        Ok(select_all(consumers).boxed_local())
    }

    async fn converse<P: Peer>(
        &self,
        channel: &Channel,
        mut deliveries: Deliveries<'_>,
        alarm: &mut Alarm<'_>,
        peer: &mut P,
        locals: &mut UnboundedReceiver<P::Local>,
        close: &mut oneshot::Receiver<()>,
    ) -> Result<(), Break> {
        let mut confirms = FuturesUnordered::new();
        let mut ticks = interval(self.tick);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let down = |cause: &str| Break::Trouble(Trouble::Down(cause.into()));

        let mut happening = Happening::Linked;
        while !matches!(happening, Happening::Closing) {
            for action in peer.handle(happening).map_err(Break::Peer)? {
                // Under an alarm this waits for as long as that lasts.
                let mut acting = pin!(self.act(channel, action));
                confirms.extend(loop {
                    tokio::select! {
                        biased;
                        confirm = &mut acting => break confirm?,
                        () = alarm.changes() => alarm.tell(peer)?,
                        _ = &mut *close, if alarm.is_on => return Ok(()),
                    }
                });
            }
            happening = loop {
                tokio::select! {
                    biased;
                    () = alarm.changes() => alarm.tell(peer)?,
                    Some(local) = locals.recv() => break Happening::Local(local),
                    _ = &mut *close => break Happening::Closing,
                    Some(confirmation) = confirms.next() => match confirmation? {
                        Confirmation::Ack(None) => {}
                        // The queue is gone. Whoever owns it declares it again, and then repeats itself.
                        Confirmation::Ack(Some(returned)) if !self.is_shared(returned.routing_key.as_str()) => {}
                        _ => return Err(down("it did not take a message")),
                    },
                    _ = ticks.tick() => break Happening::Tick,
                    delivery = deliveries.next() => {
                        let delivery = delivery.flatten().ok_or_else(|| down("it closed the queue"))?;
                        break Happening::Delivered(delivery?);
                    }
                }
            };
        }

        let last_words = peer.handle(Happening::Closing).map_err(Break::Peer)?;
        let say = async {
            for action in last_words {
                confirms.extend(self.act(channel, action).await.ok().flatten());
            }
            confirms.count().await
        };
        // They are a courtesy: each end repeats what matters when it is back.
        let _ = timeout(CLOSING_PATIENCE, say).await;
        Ok(())
    }

    async fn act(
        &self,
        channel: &Channel,
        action: Action,
    ) -> lapin::Result<Option<PublisherConfirm>> {
        let properties = BasicProperties::default().with_content_type("application/json".into());
        let (queue, body, properties) = match action {
            Action::Ack(tag) => {
                return channel
                    .basic_ack(tag, Default::default())
                    .await
                    .map(|()| None);
            }
            Action::Probe => return probe(channel, &self.queues).await.map(Some),
            Action::Publish {
                queue,
                body,
                lifetime: None,
            } => (queue, body, properties.with_delivery_mode(2)),
            Action::Publish {
                queue,
                body,
                lifetime: Some(lifetime),
            } => {
                let expiration = lifetime.as_millis().to_string();
                (queue, body, properties.with_expiration(expiration.into()))
            }
        };
        let options = BasicPublishOptions {
            mandatory: true,
            immediate: false,
        };
        channel
            .basic_publish("".into(), queue.into(), options, &body, properties)
            .await
            .map(Some)
    }

    fn is_shared(&self, queue: &str) -> bool {
        !queue.starts_with(&self.queues.worker(""))
    }
}

type Deliveries<'a> = LocalBoxStream<'a, Option<lapin::Result<Delivery>>>;

/// Whether the broker is blocking a connection, as far as the peer has been told.
struct Alarm<'a> {
    connection: &'a Connection,
    broker: &'a Broker,
    is_on: bool,
}

impl Alarm<'_> {
    async fn changes(&self) {
        while self.connection.status().blocked() == self.is_on {
            sleep(ALARM_GLANCE).await;
        }
    }

    fn tell(&mut self, peer: &mut impl Peer) -> Result<(), Break> {
        self.is_on = !self.is_on;
        let happening = match self.is_on {
            true => Happening::Unlinked(format!("waiting for {}: {ALARM}", self.broker)),
            false => Happening::Unblocked,
        };
        peer.handle(happening).map(drop).map_err(Break::Peer)
    }
}
