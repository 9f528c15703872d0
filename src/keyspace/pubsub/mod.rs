//! Publish and subscribe, and the keyspace notifications that go through it.
//!
//! Publishing puts a message in each subscriber's [`Mailbox`] and never waits for a reader, so it
//! may be done under a shard's lock. That keeps messages in the order of the writes. Readers are
//! woken afterwards, once no lock is held.

mod mailbox;
mod notifications;
mod registry;

pub(crate) use self::mailbox::{Letter, MAX_UNREAD_BYTES, Mailbox};
pub use self::notifications::Notifications;
pub(super) use self::notifications::Notifier;
pub(crate) use self::registry::{Membership, Registry, Subscriber, Topic};
use super::Scope;
use crate::value::Value;

/// Something that was published.
///
/// # Examples
///
/// ```
/// let store = keyloft::Store::new();
/// let mut news = store.subscribe_patterns(["news:*"]);
/// store.publish("news:tech", "hello")?;
///
/// let message = news.try_receive()?.unwrap();
/// assert_eq!(message.channel, "news:tech");
/// assert_eq!(message.payload, "hello");
/// assert_eq!(message.pattern.unwrap(), "news:*");
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The channel that it was published on.
    pub channel: Value,
    /// What was published.
    pub payload: Value,
    /// The pattern that the channel matched, or `None` if the channel was subscribed to by name.
    pub pattern: Option<Value>,
}

impl Scope<'_> {
    /// Like [`Registry::publish`], and wakes the readers when the scope ends.
    #[inline]
    pub(crate) fn publish(&self, topic: Topic, channel: &[u8], payload: &[u8]) -> usize {
        let mut wakers = Vec::new();
        let receivers = self.keyspace.registry.publish(topic, channel, payload, &mut wakers);
        self.wake_later(wakers);
        receivers
    }
}
