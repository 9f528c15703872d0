//! [`Push`]: what a client is sent without asking, such as a published message.

use std::sync::Arc;

use crate::command::protocol::Protocol;
use crate::keyspace::Message;
use crate::keyspace::{Letter, Topic};
use crate::reply::Reply;

pub(crate) enum Push {
    Reply(Reply),
    /// Shared with the other subscribers, and made into a reply only when it is read.
    Message(Topic, Arc<Message>),
}

impl Push {
    pub(crate) fn into_reply(self, protocol: Protocol) -> Reply {
        let items = match self {
            Self::Reply(Reply::Push(items)) => items,
            Self::Reply(reply) => return reply,
            Self::Message(topic, message) => {
                let Message { channel, payload, pattern } = Arc::unwrap_or_clone(message);
                let (channel, payload) = (channel.into(), payload.into());
                match topic {
                    Topic::Channel => vec!["message".into(), channel, payload],
                    Topic::Pattern => vec!["pmessage".into(), pattern.into(), channel, payload],
                    Topic::ShardChannel => vec!["smessage".into(), channel, payload],
                }
            }
        };
        protocol.push(items)
    }
}

impl Letter for Push {
    #[inline]
    fn text_len(&self) -> usize {
        match self {
            Self::Reply(reply) => text_len(reply),
            Self::Message(_, message) => message.text_len(),
        }
    }
}

fn text_len(reply: &Reply) -> usize {
    match reply {
        Reply::Status(text) | Reply::Bulk(text) => text.len(),
        Reply::Array(items) | Reply::Push(items) => {
            size_of_val(&**items) + items.iter().map(text_len).sum::<usize>()
        }
        _ => 0,
    }
}
