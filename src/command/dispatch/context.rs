//! [`Context`]: what a handler works with.

use std::sync::Arc;
use std::time::Duration;

use super::{Command, Fault, Outcome, Protocol, Server, Session};
use crate::command::{Reply, replies};
use crate::handle::Locked;
use crate::keyspace::{Scope, Shards};
use crate::number;

pub(crate) struct Context<'a> {
    /// The client's database, with the command's keys locked.
    pub(crate) db: Locked<'a>,
    pub(crate) session: &'a mut Session,
    pub(crate) server: &'a Arc<Server>,
    pub(crate) command: &'static Command,
}

impl Context<'_> {
    /// The instant that this command, or its transaction or script, sees.
    pub(crate) fn now_ms(&self) -> i64 {
        self.db.scope.now().unix_ms()
    }

    /// Runs `work` with every shard held, for a command with the flag `+maybe_all`.
    pub(crate) fn with_every_shard<R>(
        &self,
        work: impl FnOnce(&Scope<'_>) -> Outcome<R>,
    ) -> Outcome<R> {
        let held = self.db.scope;
        if held.check(Shards::ALL).is_ok() {
            return work(held);
        }
        let busy = || self.server.scripts.refusal(held.keyspace(), self.command);
        held.keyspace().with_scope_unless(Shards::ALL, busy, work)??
    }

    /// Checks a blocking command's timeout. Zero, which waits for ever, is `None`.
    pub(crate) fn timeout(&self, ms: i64) -> Outcome<Option<Duration>> {
        match ms {
            ..0 => Err(Fault::new("ERR timeout is negative")),
            0 => Ok(None),
            // No clock is that far on, so only a huge timeout needs it read.
            _ if ms > i64::MAX / 2 && ms > i64::MAX - self.now_ms() => {
                Err(Fault::new("ERR timeout is out of range"))
            }
            _ => Ok(Some(Duration::from_millis(ms.unsigned_abs()))),
        }
    }
}

/// The replies that differ between the protocols.
impl Context<'_> {
    #[inline]
    pub(crate) fn is_resp3(&self) -> bool {
        self.session.protocol == Protocol::Resp3
    }

    #[inline]
    pub(crate) fn nil_array(&self) -> Reply {
        if self.is_resp3() { Reply::Nil } else { Reply::NilArray }
    }

    #[inline(always)]
    pub(crate) fn double(&self, number: f64) -> Reply {
        if self.is_resp3() { Reply::Double(number) } else { number::format_score(number).into() }
    }

    pub(crate) fn boolean(&self, truth: bool) -> Reply {
        if self.is_resp3() { Reply::Boolean(truth) } else { truth.into() }
    }

    pub(crate) fn verbatim(&self, text: impl Into<Vec<u8>>) -> Reply {
        let text = text.into();
        if self.is_resp3() { Reply::Verbatim { format: *b"txt", text } } else { Reply::bulk(text) }
    }

    #[inline]
    pub(crate) fn set<T>(&self, members: impl IntoIterator<Item = T>) -> Reply
    where
        Reply: From<T>,
    {
        let members = Reply::each(members);
        if self.is_resp3() { Reply::Set(members) } else { Reply::Array(members) }
    }

    /// A map, or in RESP2 a flat array.
    #[inline]
    pub(crate) fn map<K, V>(&self, entries: impl IntoIterator<Item = (K, V)>) -> Reply
    where
        Reply: From<K> + From<V>,
    {
        let entries = entries.into_iter();
        if self.is_resp3() {
            Reply::Map(entries.map(Reply::pair).collect())
        } else {
            Reply::flat(entries)
        }
    }

    /// An array of two-element arrays, or in RESP2 a flat array.
    #[inline]
    pub(crate) fn pairs<A, B>(&self, pairs: impl IntoIterator<Item = (A, B)>) -> Reply
    where
        Reply: From<A> + From<B>,
    {
        let pairs = pairs.into_iter();
        if self.is_resp3() {
            Reply::array(pairs.map(|(a, b)| replies![a, b]))
        } else {
            Reply::flat(pairs)
        }
    }
}
