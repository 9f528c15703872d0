//! [`Message`]: what a subscriber receives.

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
