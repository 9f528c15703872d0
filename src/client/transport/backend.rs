//! [`Backend`]: what a client's commands run on.

use std::sync::Arc;
use std::time::Duration;

use redis::ServerError;
use tokio::time::Instant;

use super::link::Link;
use super::node::Lease;
use super::router::{is_passing, jitter};
use super::topology::Topology;
use crate::client::protocol::{Command, Explanation, FromReply, Keys, Raw, Spread, error_line};
use crate::error::{Error, Result};
use crate::handle::Store;
use crate::handle::store::database_number;
use crate::kind::Kind;
use crate::value::Value;

/// The longest pause before a transaction is tried again.
const MAX_CONFLICT_PAUSE: Duration = Duration::from_millis(32);

#[derive(Clone)]
pub(crate) enum Backend {
    /// Calls go straight to its handles. Only pipelines, transactions and the user's own commands
    /// come here.
    Store(Store),
    Servers(Arc<Topology>),
    /// One connection, of the user's.
    Connection(Arc<Link>),
}

impl Backend {
    pub(crate) fn is_cluster(&self) -> bool {
        matches!(self, Self::Servers(topology) if topology.is_cluster())
    }

    pub(crate) fn select(&self, database: usize) -> Result<Self> {
        match self {
            Self::Store(store) => store.database(database).map(Self::Store),
            _ => Ok(Self::Servers(
                self.topology("another database")?.select(database_number(database)?),
            )),
        }
    }

    /// The servers, for something that takes a new connection.
    pub(crate) fn topology(&self, what: &str) -> Result<&Arc<Topology>> {
        let Self::Servers(topology) = self else {
            let why = format!("{what} needs a connection of its own: make the client from a URL");
            return Err(Error::Unsupported(why.into()));
        };
        Ok(topology)
    }

    /// The lowest slot of each of a cluster's primaries, in order. With `is_fresh`, the cluster is
    /// asked first.
    pub(crate) async fn primaries(&self, is_fresh: bool) -> Result<Vec<u16>> {
        let Self::Servers(topology) = self else { return Ok(vec![0]) };
        if is_fresh && topology.is_cluster() {
            topology.refresh_in_time().await?;
        }
        Ok(topology.primaries().into_iter().map(|(slot, _)| slot).collect())
    }

    /// Runs one command. What is rare is boxed, to keep this future small.
    pub(crate) async fn run(&self, command: &Command) -> Result<Raw> {
        let (Self::Servers(topology), Spread::Never) = (self, command.spread) else {
            return Box::pin(self.run_all(std::slice::from_ref(command))).await.remove(0);
        };
        let outcome = topology.send(command).await;
        match outcome {
            Ok(reply) if !is_result(command, &reply) => {
                Box::pin(self.conclude(command, reply)).await
            }
            _ => outcome,
        }
    }

    async fn send(&self, command: &Command) -> Result<Raw> {
        match self {
            Self::Servers(topology) => topology.send(command).await,
            _ => self.send_all(&[command]).await.remove(0),
        }
    }

    async fn send_all(&self, commands: &[&Command]) -> Vec<Result<Raw>> {
        let mut link = match self {
            _ if commands.is_empty() => return Vec::new(),
            Self::Servers(topology) => return topology.send_all(commands).await,
            Self::Store(store) => Link::given(store.connect()),
            Self::Connection(link) => Link::clone(link),
        };
        let mut outcomes = match commands {
            [only] => vec![link.send(only, false, None).await],
            _ => link.send_all(&Vec::from_iter(commands.iter().map(|it| (*it, false))), None).await,
        };
        for (outcome, command) in outcomes.iter_mut().zip(commands) {
            if let Err(Error::ReplyLost(why)) = outcome
                && command.is_read()
            {
                *outcome = Err(Error::Unavailable(std::mem::take(why)));
            }
        }
        outcomes
    }

    /// Runs commands in one round trip to each node.
    pub(crate) async fn run_all(&self, commands: &[Command]) -> Vec<Result<Raw>> {
        let mut divided = Vec::with_capacity(commands.len());
        for command in commands {
            divided.push(self.divide(command).await);
        }
        let mut sent = Vec::with_capacity(commands.len());
        for (command, parts) in commands.iter().zip(&divided) {
            match parts {
                Ok(None) => sent.push(command),
                Ok(Some(parts)) => sent.extend(parts),
                Err(_) => {}
            }
        }
        let mut replies = self.send_all(&sent).await.into_iter();
        let mut outcomes = Vec::with_capacity(commands.len());
        for (command, parts) in commands.iter().zip(&divided) {
            let count = parts.as_ref().map_or(0, |parts| parts.as_ref().map_or(1, Vec::len));
            let own: Vec<_> = replies.by_ref().take(count).collect();
            let failure = parts.as_ref().err().cloned().or_else(|| lost_write(&own));
            let own = failure.map_or_else(|| own.into_iter().collect(), Err);
            outcomes.push(match own {
                Ok(own) => self.conclude(command, gather(command, own)).await,
                Err(error) => Err(error),
            });
        }
        outcomes
    }

    /// The parts that a cluster needs a command in, unless it can go whole.
    async fn divide(&self, command: &Command) -> Result<Option<Vec<Command>>> {
        let Self::Servers(topology) = self else { return Ok(None) };
        Ok(match (command.spread, topology.check_slots(command)) {
            (Spread::ByNode, _) if topology.is_cluster() => {
                let part = |slot| Command { slot: Some(slot), ..command.clone() };
                Some(self.primaries(true).await?.into_iter().map(part).collect())
            }
            (Spread::ByKey, Err(_)) => {
                Some(command.keys.iter().map(|it| command.for_key(it)).collect())
            }
            (_, checked) => checked.map(|()| None)?,
        })
    }

    /// Runs a command that blocks for up to `wait`, or with `None` for as long as it likes.
    pub(crate) async fn run_blocking(
        &self,
        command: Command,
        wait: Option<Duration>,
    ) -> Result<Raw> {
        if wait == Some(Duration::ZERO) {
            // To Redis a timeout of zero is none at all, but inside `MULTI` nothing blocks.
            let reply = self.run(&Command { is_atomic: true, ..command }).await?;
            return Ok(Vec::from_reply(reply)?.pop().unwrap_or_default());
        } else if let Self::Store(_) = self {
            return self.run(&command).await;
        }
        let topology = self.topology("a blocking call")?;
        let (reply, lease) = topology.send_alone(&command, wait).await?;
        lease.release();
        self.conclude(&command, reply).await
    }

    /// Returns a connection that watches `keys`.
    pub(crate) async fn watch(&self, keys: &[Value]) -> Result<Lease> {
        let watch = Command::new("WATCH", Keys(keys)).reading();
        let (reply, lease) = if let Self::Store(store) = self {
            let mut link = Link::given(store.connect());
            (link.send(&watch, false, None).await?, Lease { link, node: None, asks: false })
        } else {
            let topology = self.topology("a transaction")?;
            topology.send_alone(&watch, Some(Duration::ZERO)).await?
        };
        self.conclude(&watch, reply).await.and(Ok(lease))
    }

    /// Runs commands with no other coming between them. With a connection that watches some keys,
    /// fails with [`Error::Conflict`] if those have changed, or it cannot be told.
    pub(crate) async fn run_atomically(
        &self,
        commands: &[Command],
        watch: Option<(Lease, &[Value])>,
    ) -> Result<Vec<Result<Raw>>> {
        let mut all = Command { is_atomic: true, ..Command::default() };
        all.only_reads = commands.iter().all(Command::is_read);
        all.keys.extend(watch.iter().flat_map(|(_, keys)| keys.iter().cloned()));
        for command in commands {
            if command.spread == Spread::ByNode && self.is_cluster() {
                return Err(Error::CrossSlot);
            }
            all.steps.extend(command.steps.iter().cloned());
            all.keys.extend(command.keys.iter().cloned());
            all.needs = all.needs.or(command.needs);
        }
        let reply = match watch {
            Some((lease, _)) => self.commit(&all, lease).await?,
            None => self.send(&all).await?,
        };
        let mut replies = match reply {
            Raw::Nil => return Err(Error::Conflict),
            Raw::ServerError(error) => return Err(self.explain(&all, error_line(&error)).await),
            replies => Vec::<Raw>::from_reply(replies)?.into_iter(),
        };
        let mut outcomes = Vec::with_capacity(commands.len());
        for command in commands {
            let own: Vec<_> = replies.by_ref().take(command.steps.len()).collect();
            let reply = if command.is_in_multi() { Raw::Array(own) } else { gather(command, own) };
            outcomes.push(self.conclude(command, reply).await);
        }
        Ok(outcomes)
    }

    async fn commit(&self, all: &Command, mut lease: Lease) -> Result<Raw> {
        let Self::Servers(topology) = self else { return lease.link.send(all, false, None).await };
        topology.check_slots(all)?;
        if lease.link.is_broken() {
            return Err(Error::Conflict);
        }
        match lease.link.send(all, lease.asks, Some(Instant::now() + topology.timeout())).await {
            Ok(Raw::ServerError(error)) if is_passing(&error_line(&error), all) => {
                // Unless the key is on the move, the next try would only meet the same refusal.
                topology.refresh_soon();
                match error.code() {
                    "MOVED" | "ASK" | "TRYAGAIN" => Err(Error::Conflict),
                    _ => Err(Error::Unavailable(error_line(&error).into())),
                }
            }
            Err(Error::ReplyLost(_)) if all.only_reads => Err(Error::Conflict),
            Ok(reply @ (Raw::Array(_) | Raw::Nil)) => {
                lease.release();
                Ok(reply)
            }
            other => other,
        }
    }

    /// Waits before a transaction's next try. A store needs no wait, and so no runtime.
    pub(crate) async fn pause_after_conflict(&self, tries: u32) {
        if let Self::Servers(_) = self {
            tokio::time::sleep(jitter(tries, MAX_CONFLICT_PAUSE)).await;
        }
    }

    /// Turns the server's error, or that of any step or part, into the call's.
    async fn conclude(&self, command: &Command, reply: Raw) -> Result<Raw> {
        if let Some(error) = first_error(command, &reply) {
            return Err(Box::pin(self.explain(command, error_line(error))).await);
        }
        match &command.error_unless_absent {
            Some(error) if reply != Raw::Int(0) => Err(Error::clone(error)),
            _ => Ok(if command.is_silent { Raw::Nil } else { reply }),
        }
    }

    async fn explain(&self, command: &Command, line: String) -> Error {
        let explanation = match command.explain(&line) {
            Explanation::Is(error) => return error,
            explanation => explanation,
        };
        for key in &command.keys {
            let found = self.send(&Command::new("TYPE", Keys([key]))).await;
            match (&explanation, found.and_then(Option::<Kind>::from_reply), command.kinds) {
                (Explanation::NoKeyOrGroup, Ok(None), _) => return Error::NoSuchKey,
                (Explanation::NoKeyOrGroup, ..) => return Error::NoSuchGroup,
                (_, Ok(Some(found)), &[expected, ..]) if !command.kinds.contains(&found) => {
                    return Error::WrongType { expected, found };
                }
                _ => {}
            }
        }
        // The key has changed since, or holds a module's type.
        Error::Server(line.into())
    }
}

/// The error of any write that is in doubt. No other error may hide it, since that would say that
/// nothing was done.
pub(crate) fn lost_write(outcomes: &[Result<Raw>]) -> Option<Error> {
    let mut errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    errors.find(|error| matches!(error, Error::ReplyLost(_))).cloned()
}

/// The server's error for a command, or for any of its steps or parts.
fn first_error<'a>(command: &Command, reply: &'a Raw) -> Option<&'a ServerError> {
    let parts = match reply {
        Raw::Array(parts) if command.is_in_multi() || command.spread != Spread::Never => parts,
        whole => std::slice::from_ref(whole),
    };
    parts.iter().find_map(|part| if let Raw::ServerError(it) = part { Some(it) } else { None })
}

/// Whether a reply is the call's as it stands. One that fails unless its key is absent is silent.
fn is_result(command: &Command, reply: &Raw) -> bool {
    !command.is_silent && first_error(command, reply).is_none()
}

/// The reply to a command, from those to its parts.
fn gather(command: &Command, mut parts: Vec<Raw>) -> Raw {
    if command.spread == Spread::Never {
        parts.pop().unwrap_or_default()
    } else {
        Raw::Array(parts)
    }
}
