//! [`Mail`]: what a client is sent without asking.

use std::sync::Arc;
use std::task::Waker;

use super::{Profile, Protocol};
use crate::command::Reply;
use crate::keyspace::Message;
use crate::keyspace::pubsub::{Letter, Subscriber, Topic};

const CUT_OFF: &str = "ERR connection closed for leaving more than 32 MiB of messages unread";

pub(crate) enum Mail {
    Reply(Reply),
    /// Shared with the other subscribers, and made into a reply only when it is read.
    Message(Topic, Arc<Message>),
}

impl Mail {
    pub(super) fn into_reply(self, protocol: Protocol) -> Reply {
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

impl Protocol {
    /// A push, or in RESP2 an array.
    pub(crate) fn push(self, items: Vec<Reply>) -> Reply {
        match self {
            Self::Resp2 => Reply::Array(items),
            Self::Resp3 => Reply::Push(items),
        }
    }
}

impl Letter for Mail {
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

impl Profile {
    /// Sends the client a message. One that speaks RESP2 gets a [`Reply::Push`] as an array.
    pub(crate) fn send(&self, message: Reply) {
        let mut wakers = Vec::new();
        self.post(Mail::Reply(message), &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Adds to `wakers` those that the caller must wake. Returns `false` if the client has ended.
    #[inline]
    pub(crate) fn post(&self, mail: Mail, wakers: &mut Vec<Waker>) -> bool {
        self.mailbox.post(mail, || Some(Mail::Reply(Reply::Error(CUT_OFF.into()))), wakers)
    }
}

impl Subscriber for Profile {
    fn deliver(&self, topic: Topic, message: &Arc<Message>, wakers: &mut Vec<Waker>) -> bool {
        self.post(Mail::Message(topic, Arc::clone(message)), wakers)
    }

    fn has_ended(&self) -> bool {
        self.mailbox.is_closed()
    }
}
