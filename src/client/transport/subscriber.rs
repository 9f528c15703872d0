//! [`Subscriber`]: a subscription on a server, and the task that keeps it alive.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use redis::aio::{PubSubSink, PubSubStream};
use redis::{Msg, RedisResult};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{self, Instant};

use super::link::timed_out;
use super::node::Node;
use super::router::jitter;
use super::topology::Topology;
use crate::client::protocol::Raw;
use crate::error::{Error, Result};
use crate::keyspace::{Letter, MAX_UNREAD_BYTES, Mailbox, Message};
use crate::snapshot::transfer::slot;
use crate::value::Value;

/// How often the server is asked whether it is still there.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The longest pause between two tries to connect again.
const MAX_PAUSE: Duration = Duration::from_millis(250);

/// Names to join or leave.
#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) names: Vec<Value>,
    pub(crate) are_patterns: bool,
    pub(crate) joins: bool,
}

/// A change, or with `None` a ping, and where to say that it is done.
type Errand = (Option<Change>, oneshot::Sender<Result<()>>);

impl Letter for Result<Message> {
    fn text_len(&self) -> usize {
        self.as_ref().map_or(0, |message| message.channel.len() + message.payload.len())
    }
}

#[derive(Default)]
struct Inbox {
    mailbox: Mailbox<Result<Message>>,
    is_connected: AtomicBool,
}

pub(crate) struct Subscriber {
    inbox: Arc<Inbox>,
    errands: mpsc::UnboundedSender<Errand>,
    task: AbortHandle,
    timeout: Duration,
}

impl Subscriber {
    /// Returns once the server has confirmed the subscription.
    pub(crate) async fn start(topology: &Arc<Topology>, first: Change) -> Result<Self> {
        // A client publishes at the node of the channel's slot, which counts only its own.
        let slot = first.names.first().map_or(0, |name| slot(name));
        let (inbox, timeout) = (Arc::<Inbox>::default(), topology.timeout());
        let mut task = Task {
            topology: Arc::clone(topology),
            inbox: Arc::clone(&inbox),
            slot,
            names: <_>::default(),
        };
        task.record(first);
        let (deadline, mut tries) = (Instant::now() + timeout / 2, 0);
        let session = loop {
            match task.connect().await {
                Err(Error::Unavailable(_)) if Instant::now() < deadline => tries += 1,
                outcome => break outcome?,
            }
            time::sleep(jitter(tries, MAX_PAUSE)).await;
        };
        let (errands, queue) = mpsc::unbounded_channel();
        let task = tokio::spawn(task.run(session, queue)).abort_handle();
        Ok(Self { inbox, errands, task, timeout })
    }

    /// Makes a change, or with `None` pings. Returns once the server has answered, and all that
    /// it sent before is in the mailbox.
    pub(crate) async fn ask(&self, change: Option<Change>) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        _ = self.errands.send((change, done));
        match time::timeout(self.timeout, outcome).await {
            Ok(outcome) => outcome.unwrap_or(Err(CUT_OFF)),
            Err(_) => Err(Error::Unavailable("the subscription has no connection".into())),
        }
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.inbox.is_connected.load(Ordering::Acquire)
    }

    pub(crate) fn take(&self) -> Option<Result<Message>> {
        let mailbox = &self.inbox.mailbox;
        mailbox.take().or_else(|| mailbox.is_closed().then_some(Err(CUT_OFF)))
    }

    pub(crate) fn watch(&self, waker: &Waker) {
        self.inbox.mailbox.watch(waker);
    }
}

const CUT_OFF: Error = Error::CutOff { limit: MAX_UNREAD_BYTES };

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Task {
    topology: Arc<Topology>,
    inbox: Arc<Inbox>,
    slot: u16,
    /// The channels, and the patterns.
    names: [BTreeSet<Value>; 2],
}

/// One connection of a subscription.
struct Session {
    node: Arc<Node>,
    sink: PubSubSink,
    stream: PubSubStream,
}

impl Task {
    async fn run(mut self, mut session: Session, mut errands: mpsc::UnboundedReceiver<Errand>) {
        loop {
            let mut unfinished = self.serve(&mut session, &mut errands).await;
            self.deliver_arrivals(&mut session.stream).await;
            drop(session);
            self.inbox.is_connected.store(false, Ordering::Release);
            if !self.post(Err(Error::Interrupted)) {
                return;
            }
            let mut tries = 0;
            session = loop {
                match self.connect().await {
                    Ok(session) => break session,
                    Err(_) => tries += 1,
                }
                time::sleep(jitter(tries, MAX_PAUSE)).await;
            };
            self.post(Err(Error::Interrupted));
            if let Some((_, done)) = unfinished.take() {
                _ = done.send(Ok(()));
            }
        }
    }

    /// Delivers messages until the connection fails. Returns any errand that it failed in, which
    /// the next connection makes good.
    async fn serve(
        &mut self,
        session: &mut Session,
        errands: &mut mpsc::UnboundedReceiver<Errand>,
    ) -> Option<Errand> {
        let mut heartbeat = time::interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeat.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                message = session.stream.next() => self.deliver(message?).then_some(())?,
                _ = heartbeat.tick() => {
                    self.send(session, None).await.ok()?;
                    // With Sentinel, this keeps the map fresh.
                    self.topology.node_for(self.slot);
                    let primaries = self.topology.primaries();
                    primaries.iter().find(|(_, node)| Arc::ptr_eq(node, &session.node))?;
                }
                errand = errands.recv() => {
                    let (change, done) = errand?;
                    if done.is_closed() && change.is_none() {
                        continue;
                    }
                    let outcome = self.send(session, change.as_ref()).await;
                    if !matches!(outcome, Err(Error::Denied(_))) {
                        change.into_iter().for_each(|change| self.record(change));
                    }
                    if let Err(Error::Unavailable(_)) = outcome {
                        return Some((None, done));
                    }
                    self.deliver_arrivals(&mut session.stream).await;
                    _ = done.send(outcome);
                }
            }
        }
    }

    async fn connect(&self) -> Result<Session> {
        self.topology.refresh_soon();
        let node = self.topology.node_for(self.slot);
        let (sink, stream) = node.subscriber().await?.split();
        let mut session = Session { node, sink, stream };
        for (names, are_patterns) in self.names.iter().zip([false, true]) {
            let change =
                Change { names: names.iter().cloned().collect(), are_patterns, joins: true };
            self.send(&mut session, Some(&change)).await?;
        }
        self.inbox.is_connected.store(true, Ordering::Release);
        Ok(session)
    }

    /// Sends a change, or with `None` a ping, and waits for the answer.
    async fn send(&self, session: &mut Session, change: Option<&Change>) -> Result<()> {
        let answer = time::timeout(self.topology.timeout(), send(&mut session.sink, change));
        answer.await.unwrap_or_else(timed_out).map_err(|error| session.node.failure(&error))
    }

    fn record(&mut self, change: Change) {
        let names = &mut self.names[usize::from(change.are_patterns)];
        for name in change.names {
            _ = if change.joins { names.insert(name) } else { names.remove(&name) };
        }
    }

    /// Delivers the messages that have been read from the socket.
    async fn deliver_arrivals(&self, stream: &mut PubSubStream) {
        // Tokio would otherwise have the stream seem empty after so many, to let other tasks run.
        tokio::task::unconstrained(async {
            while stream.next().now_or_never().flatten().is_some_and(|it| self.deliver(it)) {}
        })
        .await;
    }

    fn deliver(&self, message: Msg) -> bool {
        let channel = message.get_channel::<Vec<u8>>().unwrap_or_default().into();
        let pattern = message.get_pattern::<Option<Vec<u8>>>().unwrap_or_default().map(Value::from);
        self.post(Ok(Message { channel, payload: message.get_payload_bytes().into(), pattern }))
    }

    /// Returns whether the subscription goes on.
    fn post(&self, letter: Result<Message>) -> bool {
        let mut wakers = Vec::new();
        self.inbox.mailbox.post(letter, || None, &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
        !self.inbox.mailbox.is_closed()
    }
}

async fn send(sink: &mut PubSubSink, change: Option<&Change>) -> RedisResult<()> {
    let Some(change) = change else { return sink.ping::<Raw>().await.map(drop) };
    let names: Vec<&[u8]> = change.names.iter().map(Value::as_bytes).collect();
    match (change.joins, change.are_patterns) {
        _ if names.is_empty() => Ok(()),
        (true, false) => sink.subscribe(names).await,
        (true, true) => sink.psubscribe(names).await,
        (false, false) => sink.unsubscribe(names).await,
        (false, true) => sink.punsubscribe(names).await,
    }
}
