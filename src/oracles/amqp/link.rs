//! Keeps a peer connected to the broker for as long as it takes, and carries its messages.

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::stream::{FuturesUnordered, StreamExt, select_all};
use lapin::options::{BasicConsumeOptions, BasicPublishOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, PublisherConfirm};
use tokio::sync::{mpsc::UnboundedReceiver, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::broker::{Broker, Trouble, declare};
use super::wire::Queues;

/// How long a predecessor's connection may linger before its queue counts as taken.
const TAKEOVER_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PREFETCH: u16 = 512;

pub enum Action {
    /// Without a lifetime, the message is persistent.
    Publish {
        queue: String,
        body: Vec<u8>,
        lifetime: Option<Duration>,
    },
    Ack(u64),
}

pub struct Delivery {
    pub queue: String,
    pub tag: u64,
    pub body: Vec<u8>,
}

pub enum Happening<Local> {
    /// A new connection, on which no earlier delivery can be acknowledged.
    Linked,
    Unlinked(String),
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
    /// Consumed exclusively, which keeps a second process from taking this one's place.
    pub inboxes: Vec<String>,
    /// The error for that second process.
    pub taken: String,
    pub tick: Duration,
}

enum Break {
    Trouble(Trouble),
    Peer(anyhow::Error),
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
        let ended = self.converse(&channel, peer, locals, close, sessions).await;
        tokio::select! {
            _ = connection.close(200, "bye".into()) => {}
            () = sleep(Duration::from_secs(2)) => {}
        }
        ended
    }

    async fn converse<P: Peer>(
        &self,
        channel: &Channel,
        peer: &mut P,
        locals: &mut UnboundedReceiver<P::Local>,
        close: &mut oneshot::Receiver<()>,
        sessions: &mut u64,
    ) -> Result<(), Break> {
        channel.confirm_select(Default::default()).await?;
        channel.basic_qos(PREFETCH, Default::default()).await?;
        let mut consumers = Vec::new();
        for queue in &self.inboxes {
            declare(channel, queue, FieldTable::default()).await?;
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
            // A consumer that ends, as when its queue is deleted, ends the session.
            consumers.push(
                consumer
                    .map(move |delivery| Some((queue, delivery)))
                    .chain(futures_util::stream::iter([None])),
            );
        }
        *sessions += 1;
        let (mut deliveries, mut confirms, mut ticks) = (
            select_all(consumers),
            FuturesUnordered::new(),
            interval(self.tick),
        );
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let down = |cause: &str| Break::Trouble(Trouble::Down(cause.into()));
        let mut happening = Happening::Linked;
        loop {
            let is_closing = matches!(happening, Happening::Closing);
            for action in peer.handle(happening).map_err(Break::Peer)? {
                match act(channel, action).await {
                    Err(_) if is_closing => return Ok(()),
                    confirm => confirms.extend(confirm?),
                }
            }
            if is_closing {
                let _ = timeout(Duration::from_secs(2), confirms.count()).await;
                return Ok(());
            }
            happening = loop {
                tokio::select! {
                    biased;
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
                        let (queue, delivery) = delivery.flatten().ok_or_else(|| down("it closed the queue"))?;
                        let lapin::message::Delivery { delivery_tag: tag, data: body, .. } = delivery?;
                        break Happening::Delivered(Delivery { queue: queue.clone(), tag, body });
                    }
                }
            };
        }
    }

    fn is_shared(&self, queue: &str) -> bool {
        !queue.starts_with(&self.queues.worker(""))
    }
}

async fn act(channel: &Channel, action: Action) -> lapin::Result<Option<PublisherConfirm>> {
    match action {
        Action::Ack(tag) => channel
            .basic_ack(tag, Default::default())
            .await
            .map(|()| None),
        Action::Publish {
            queue,
            body,
            lifetime,
        } => {
            let properties =
                BasicProperties::default().with_content_type("application/json".into());
            let properties = match lifetime {
                Some(lifetime) => {
                    properties.with_expiration(lifetime.as_millis().to_string().into())
                }
                None => properties.with_delivery_mode(2),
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
    }
}
