//! [`Link`]: one connection, and the framing of commands on it.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use redis::aio::{AsyncPushSender, ConnectionLike, MultiplexedConnection, SendError};
use redis::{
    AsyncConnectionConfig, ConnectionInfo, ErrorKind, ProtocolVersion, PushInfo, PushKind,
    RedisError, RedisResult, ServerError,
};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout_at};

use crate::client::protocol::{Command, Fields, FromReply, Lacking, Raw, error_line};
use crate::error::{Error, Result};
use crate::value::Value;

const FOR_EVER: Duration = Duration::from_secs(30 * 365 * 86_400);

/// A connection. Clones share it, and it closes with the last.
#[derive(Clone)]
pub(crate) struct Link {
    wire: Wire,
    state: Arc<State>,
}

#[derive(Clone)]
enum Wire {
    Dialed(MultiplexedConnection),
    /// Makes a clone of a connection that is the user's, or a store's.
    Given(Arc<dyn Fn() -> Box<dyn ConnectionLike + Send> + Send + Sync>),
}

/// What a server says of itself.
pub(super) struct Greeting {
    pub(super) is_cluster: bool,
    pub(super) is_replica: bool,
    lacking: Lacking,
}

struct State {
    greeting: OnceLock<Greeting>,
    is_broken: AtomicBool,
    opened_at: Instant,
    /// The deadline of the oldest command that no reply has come after, as a stamp, or 0. This finds
    /// a dead connection even if every caller gives up early.
    due: AtomicU64,
}

impl State {
    fn new() -> Arc<Self> {
        let (greeting, is_broken, due) = Default::default();
        Arc::new(Self { greeting, is_broken, opened_at: Instant::now(), due })
    }

    fn stamp(&self, time: Instant) -> u64 {
        time.saturating_duration_since(self.opened_at).as_millis() as u64 + 1
    }

    /// Notes that a command is about to be sent, and returns when to stop waiting for its reply.
    fn expect_by(&self, deadline: Option<Instant>) -> Instant {
        let deadline = deadline.unwrap_or_else(|| Instant::now() + FOR_EVER);
        if self.due.load(Relaxed) == 0 {
            self.due.store(self.stamp(deadline), Relaxed);
        }
        deadline
    }

    /// Notes whether the connection still gives replies.
    fn note<R>(&self, reply: Result<RedisResult<R>, Elapsed>) -> RedisResult<R> {
        match reply {
            Ok(Ok(_)) => self.due.store(0, Relaxed),
            _ => self.is_broken.store(true, Relaxed),
        }
        reply.unwrap_or_else(timed_out)
    }
}

/// Tells a link that its connection has closed. The task that drives the connection has it, and
/// drops it without a word if its runtime ends.
struct OnClose(Arc<State>);

impl AsyncPushSender for OnClose {
    fn send(&self, push: PushInfo) -> Result<(), SendError> {
        self.0.is_broken.fetch_or(push.kind == PushKind::Disconnection, Relaxed);
        Ok(())
    }
}

impl Drop for OnClose {
    fn drop(&mut self) {
        self.0.is_broken.store(true, Relaxed);
    }
}

impl Link {
    pub(crate) fn given(connection: impl ConnectionLike + Clone + Send + Sync + 'static) -> Self {
        let wire = Wire::Given(Arc::new(move || Box::new(connection.clone())));
        Self { wire, state: State::new() }
    }

    /// Opens a connection.
    ///
    /// redis-rs reports that an idle connection has closed only if it began in RESP3. Without that
    /// report, the first write after a restart would be in doubt. So a link begins in RESP3, and
    /// then turns to RESP2, in which the user's own commands get the same replies everywhere.
    pub(super) async fn dial(info: &ConnectionInfo) -> RedisResult<Self> {
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let open = async |protocol, config: AsyncConnectionConfig| {
            speaking(info, protocol)?.get_multiplexed_async_connection_with_config(&config).await
        };
        let state = State::new();
        let watched = config.clone().set_push_sender(OnClose(Arc::clone(&state)));
        let (connection, state) = match open(ProtocolVersion::RESP3, watched).await {
            Ok(mut connection) => {
                let hello = redis::cmd("HELLO").arg(2).query_async(&mut connection).await?;
                _ = Greeting::read(hello).map(|greeting| state.greeting.set(greeting));
                (connection, state)
            }
            Err(error) if lacks_hello(&error) => {
                (open(ProtocolVersion::RESP2, config).await?, State::new())
            }
            Err(error) => return Err(error),
        };
        Ok(Self { wire: Wire::Dialed(connection), state })
    }

    /// There is none from a server that is too old.
    pub(super) fn greeting(&self) -> Option<&Greeting> {
        self.state.greeting.get()
    }

    fn refusal(&self, command: &Command) -> Option<Error> {
        self.greeting()?.lacking.refusal(command)
    }

    /// Whether it is open, and has not been silent past a command's deadline.
    pub(super) fn is_sound(&self, now: Instant) -> bool {
        let due = self.state.due.load(Relaxed);
        (due == 0 || self.state.stamp(now) <= due) && !self.is_broken()
    }

    pub(super) fn is_broken(&self) -> bool {
        self.state.is_broken.load(Relaxed)
    }

    /// Keeps any further command from using it.
    pub(super) fn retire(&self) {
        self.state.is_broken.store(true, Relaxed);
    }

    /// Sends one command, after `ASKING` if `asks`. The server's errors are replies.
    pub(super) async fn send(
        &mut self,
        command: &Command,
        asks: bool,
        deadline: Option<Instant>,
    ) -> Result<Raw> {
        if asks || command.is_in_multi() {
            return Box::pin(self.send_all(&[(command, asks)], deadline)).await.remove(0);
        } else if let Some(refusal) = self.refusal(command) {
            return Err(refusal);
        }
        let step = &command.steps[0];
        let sent = match &mut self.wire {
            Wire::Dialed(wire) => {
                // The future is large, and `timeout_at` would copy it twice.
                let reply = pin!(wire.send_packed_command(step));
                self.state.note(timeout_at(self.state.expect_by(deadline), reply).await)
            }
            Wire::Given(clone) => clone().req_packed_command(step).await,
        };
        sent.or_else(|error| ServerError::try_from(error).map(Raw::ServerError)).map_err(lost)
    }

    /// Sends commands in one write, each after `ASKING` if it comes with `true`.
    pub(super) async fn send_all(
        &mut self,
        commands: &[(&Command, bool)],
        deadline: Option<Instant>,
    ) -> Vec<Result<Raw>> {
        let refusals: Vec<_> = commands.iter().map(|(command, _)| self.refusal(command)).collect();
        let mut sent = commands.to_vec();
        let mut is_refused = refusals.iter().map(Option::is_some);
        sent.retain(|_| is_refused.next() == Some(false));
        let replies =
            if sent.is_empty() { Vec::new() } else { self.exchange(&sent, deadline).await };
        let mut replies = replies.into_iter();
        refusals
            .into_iter()
            .filter_map(|refusal| refusal.map(Err).or_else(|| replies.next()))
            .collect()
    }

    async fn exchange(
        &mut self,
        commands: &[(&Command, bool)],
        deadline: Option<Instant>,
    ) -> Vec<Result<Raw>> {
        let mut pipeline = redis::Pipeline::with_capacity(commands.len());
        for &(command, asks) in commands {
            let word = |is_due: bool, name| is_due.then(|| redis::cmd(name)).into_iter();
            let is_in_multi = command.is_in_multi();
            let opening = word(asks, "ASKING").chain(word(is_in_multi, "MULTI"));
            for step in opening.chain(command.steps.clone()).chain(word(is_in_multi, "EXEC")) {
                pipeline.add_command(step);
            }
        }
        let count = pipeline.len();
        let sent = match &mut self.wire {
            Wire::Dialed(wire) => {
                let replies = pin!(wire.send_packed_commands(&pipeline, 0, count));
                self.state.note(timeout_at(self.state.expect_by(deadline), replies).await)
            }
            Wire::Given(clone) => clone().req_packed_commands(&pipeline, 0, count).await,
        };
        let mut replies = match sent {
            Ok(replies) if replies.len() == count => replies.into_iter(),
            Ok(_) => return vec![Err(Error::ReplyLost("too few replies".into())); commands.len()],
            Err(error) => return vec![Err(lost(error)); commands.len()],
        };
        let reply = |&(command, asks): &(&Command, bool)| {
            let mut own = replies.by_ref().skip(asks.into());
            match command.is_in_multi() {
                true => outcome_of_multi(own.take(command.steps.len() + 2).collect(), command),
                false => Ok(own.next().unwrap_or_default()),
            }
        };
        commands.iter().map(reply).collect()
    }
}

/// `replies` are those to `MULTI`, to each step and to `EXEC`. If a step was refused, none has run,
/// and its error is the outcome.
fn outcome_of_multi(mut replies: Vec<Raw>, command: &Command) -> Result<Raw> {
    let is_error = |reply: &Raw| matches!(reply, Raw::ServerError(_));
    if let Raw::ServerError(error) = &replies[0]
        && !replies.iter().all(is_error)
        && !command.is_read()
    {
        let why = format!("MULTI was refused, so its commands ran alone: {}", error_line(error));
        return Err(Error::ReplyLost(why.into()));
    }
    Ok(replies.swap_remove(replies.iter().position(is_error).unwrap_or(replies.len() - 1)))
}

impl Greeting {
    fn read(hello: Raw) -> Result<Self> {
        let mut fields = Fields::from_reply(hello)?;
        let mut text = |name| fields.take::<Value>(name).map(|value| value.to_string());
        let (mode, role) = (text("mode")?, text("role")?);
        let lacking = Lacking::new(&text("server")?, &text("version")?);
        Ok(Self { is_cluster: mode == "cluster", is_replica: role == "replica", lacking })
    }
}

/// The same server, in another protocol.
pub(super) fn speaking(
    info: &ConnectionInfo,
    protocol: ProtocolVersion,
) -> RedisResult<redis::Client> {
    let settings = info.redis_settings().clone().set_protocol(protocol);
    redis::Client::open(info.clone().set_redis_settings(settings))
}

/// Servers before Redis 6 lack it, and so do some proxies.
fn lacks_hello(error: &RedisError) -> bool {
    error.kind() == ErrorKind::RESP3NotSupported
        || error.code() == Some("NOPROTO")
        || error.detail().is_some_and(|detail| detail.starts_with("unknown command"))
}

pub(super) fn timed_out<R>(_: Elapsed) -> RedisResult<R> {
    Err(std::io::Error::new(std::io::ErrorKind::TimedOut, "no answer in time").into())
}

fn lost(error: RedisError) -> Error {
    Error::ReplyLost(error.to_string().into())
}
