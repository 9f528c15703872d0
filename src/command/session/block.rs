//! [`Response`], for the handlers that may give other than one reply, and [`Block`], for those that
//! may wait.

use std::time::Duration;

use crate::keyspace::Terms;
use crate::reply::Reply;
use crate::value::Value;

/// What a command that has run has for its client.
pub(crate) enum Response {
    One(Reply),
    /// Any other number of replies than one.
    Many(Vec<Reply>),
    /// It found nothing, and waits where it may.
    Block(Box<Block>),
}

impl Response {
    /// The one reply that stands for this in a transaction or a script, where nothing waits.
    #[inline]
    pub(crate) fn into_reply(self) -> Reply {
        match self {
            Self::One(reply) => reply,
            Self::Many(replies) => Reply::gather(replies),
            Self::Block(block) => block.at_once,
        }
    }
}

impl From<Reply> for Response {
    #[inline]
    fn from(reply: Reply) -> Self {
        Self::One(reply)
    }
}

impl From<Block> for Response {
    fn from(block: Block) -> Self {
        Self::Block(Box::new(block))
    }
}

/// What a command that found nothing would wait for.
pub(crate) struct Block {
    pub(super) terms: Terms,
    pub(super) timeout: Option<Duration>,
    pub(super) on_timeout: Reply,
    /// The reply inside a transaction or a script, where nothing waits.
    at_once: Reply,
    pub(super) retry_with: Option<Vec<Value>>,
}

impl Block {
    /// `reply` is given after the timeout, or at once where the command cannot wait.
    pub(super) fn new(terms: Terms, timeout: Option<Duration>, reply: Reply) -> Self {
        let on_timeout = reply.clone();
        Self { terms, timeout, on_timeout, at_once: reply, retry_with: None }
    }

    /// Gives this reply, not a nil array, where the command cannot wait.
    pub(crate) fn or_at_once(self, reply: Reply) -> Self {
        Self { at_once: reply, ..self }
    }

    /// See [`Terms::waking_on_delete`].
    pub(crate) fn waking_on_delete(self, wakes: bool) -> Self {
        Self { terms: self.terms.waking_on_delete(wakes), ..self }
    }

    /// Has the handler run again with these arguments, not those it got.
    pub(crate) fn retrying_with(self, args: Vec<Value>) -> Self {
        Self { retry_with: Some(args), ..self }
    }
}
