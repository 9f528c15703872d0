//! Publishing, and [`Subscription`].

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::{Builder, Encode, Locked, Store};
use crate::error::{Error, Result};
use crate::keyspace::{MAX_UNREAD_BYTES, Mailbox, Membership, Subscriber, Topic};
use crate::keyspace::{Message, Notifications, Shards, or_panic};
use crate::value::Value;

impl Store {
    /// Sends `payload` to the channel's subscribers, and returns how many copies went out.
    ///
    /// One copy goes to each subscriber of the channel, and one for each matching pattern. With no
    /// subscriber the message is lost. Channels belong to the store, not to one database.
    ///
    /// It never waits for a subscriber. Takes O(copies + patterns) time.
    ///
    /// # Errors
    ///
    /// [`Error::Encode`] if `payload` cannot be turned into bytes.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// assert_eq!(store.publish("news", "too early")?, 0);
    /// let _reader = store.subscribe(["news"]);
    /// assert_eq!(store.publish("news", "hello")?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PUBLISH")]
    pub fn publish(&self, channel: impl AsRef<[u8]>, payload: impl Encode<Value>) -> Result<usize> {
        self.keyspace.check_reentry()?;
        let (registry, mut wakers) = (&self.keyspace.registry, Vec::new());
        let copies =
            registry.publish(Topic::Channel, channel.as_ref(), &payload.encode()?, &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
        Ok(copies)
    }

    /// Starts receiving what is published on these channels from now on.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let mut news = store.subscribe(["news", "weather"]);
    /// store.publish("weather", "rain")?;
    /// assert_eq!(news.try_receive()?.unwrap().payload, "rain");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SUBSCRIBE")]
    pub fn subscribe(&self, channels: impl IntoIterator<Item: AsRef<[u8]>>) -> Subscription {
        let mut subscription = Subscription::new(self);
        subscription.subscribe(channels);
        subscription
    }

    /// Starts receiving what is published on any channel that matches one of these globs.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let mut orders = store.subscribe_patterns(["order:*"]);
    /// store.publish("order:7", "paid")?;
    /// assert_eq!(orders.try_receive()?.unwrap().channel, "order:7");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PSUBSCRIBE")]
    pub fn subscribe_patterns(
        &self,
        patterns: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Subscription {
        let mut subscription = Subscription::new(self);
        subscription.subscribe_patterns(patterns);
        subscription
    }

    /// Returns the channels that match the glob and that someone subscribes to by name, sorted.
    ///
    /// It looks at every such channel.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let _reader = store.subscribe(["news", "weather"]);
    /// assert_eq!(store.channels("n*"), ["news"]);
    /// ```
    #[doc(alias = "PUBSUB CHANNELS")]
    #[must_use]
    pub fn channels(&self, pattern: impl AsRef<[u8]>) -> Vec<Value> {
        self.keyspace.registry.seen_from(None).names(Topic::Channel, Some(pattern.as_ref()))
    }

    /// Counts those who subscribe to the channel by name, in O(subscribers) time.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let reader = store.subscribe(["news"]);
    /// assert_eq!(store.subscriber_count("news"), 1);
    /// drop(reader);
    /// assert_eq!(store.subscriber_count("news"), 0);
    /// ```
    #[doc(alias = "PUBSUB NUMSUB")]
    #[must_use]
    pub fn subscriber_count(&self, channel: impl AsRef<[u8]>) -> usize {
        self.keyspace.registry.seen_from(None).count(Topic::Channel, channel.as_ref())
    }

    /// Chooses which changes to keys are published from now on. See [`Builder::notifications`].
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// store.set_notifications(keyloft::Notifications::CHANGES);
    /// let mut changes = store.subscribe(["__keyspace@0__:jobs"]);
    /// store.list("jobs").push_back("resize")?;
    /// assert_eq!(changes.try_receive()?.unwrap().payload, "rpush");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "notify-keyspace-events")]
    #[track_caller]
    pub fn set_notifications(&self, notifications: Notifications) {
        let set = self.keyspace.with_scope(Shards::ALL, |all| all.set_notifications(notifications));
        or_panic(set.flatten());
    }
}

impl Locked<'_> {
    /// Like [`Store::publish`]. A subscriber that then reads the locked keys waits for the scope
    /// to end, and so sees all its writes.
    ///
    /// # Errors
    ///
    /// [`Error::Encode`] if `payload` cannot be turned into bytes.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let mut totals = store.subscribe(["totals"]);
    /// store.with_locked(["total"], |locked| {
    ///     locked.publish("totals", locked.string("total").incr_by(5)?)
    /// })?;
    /// assert_eq!(totals.try_receive()?.unwrap().payload, "5");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PUBLISH")]
    pub fn publish(&self, channel: impl AsRef<[u8]>, payload: impl Encode<Value>) -> Result<usize> {
        Ok(self.scope.publish(Topic::Channel, channel.as_ref(), &payload.encode()?))
    }
}

impl Builder {
    /// Publishes changes to keys on Redis's notification channels. By default none is published.
    ///
    /// Typed calls, commands, expiry and eviction all raise them, in the order of the changes.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let clock = keyloft::ManualClock::new();
    /// let builder = keyloft::Store::builder().clock(clock.clone());
    /// let store = builder.notifications("Ex".parse()?).build();
    /// let mut expired = store.subscribe(["__keyevent@0__:expired"]);
    ///
    /// store.string("session").set_with_ttl("token", Duration::from_secs(60))?;
    /// clock.advance(Duration::from_secs(60));
    /// assert_eq!(expired.try_receive()?.unwrap().payload, "session");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "notify-keyspace-events")]
    pub fn notifications(mut self, notifications: Notifications) -> Self {
        self.settings.notifications = notifications;
        self
    }
}

/// Receives what is published on some channels, in order, until it is dropped.
///
/// Publishers never wait for it. If it leaves more than 32 MiB unread, counting 64 bytes for each
/// message besides its text, it is cut off: those messages are dropped, and from then on it gives
/// [`Error::CutOff`]. To go on, subscribe afresh.
///
/// # Examples
///
/// ```
/// let store = keyloft::Store::new();
/// let mut news = store.subscribe(["news"]);
/// std::thread::spawn(move || store.publish("news", "hello"));
/// assert_eq!(news.blocking_receive(None)?.unwrap().payload, "hello");
/// # Ok::<(), keyloft::Error>(())
/// ```
#[must_use = "dropping a subscription ends it"]
pub struct Subscription {
    store: Store,
    mailbox: Arc<Mailbox<Arc<Message>>>,
    membership: Membership,
}

impl Subscriber for Mailbox<Arc<Message>> {
    fn deliver(&self, _: Topic, message: &Arc<Message>, wakers: &mut Vec<Waker>) -> bool {
        self.post(Arc::clone(message), || None, wakers)
    }

    fn has_ended(&self) -> bool {
        self.is_closed()
    }
}

impl Subscription {
    fn new(store: &Store) -> Self {
        Self { store: store.clone(), mailbox: Arc::default(), membership: Membership::default() }
    }

    /// Takes the oldest message, or returns `None` at once if there is none.
    ///
    /// # Errors
    ///
    /// [`Error::CutOff`] if too much was left unread.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Store::new().subscribe(["news"]).try_receive(), Ok(None));
    /// ```
    pub fn try_receive(&mut self) -> Result<Option<Message>> {
        self.look().transpose()
    }

    /// Takes the oldest message, blocking this thread until there is one.
    ///
    /// Returns `None` once the store's clock or real time has passed `timeout`. A timeout of `None`
    /// waits for ever.
    ///
    /// # Errors
    ///
    /// [`Error::CutOff`] if too much was left unread.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut news = keyloft::Store::new().subscribe(["news"]);
    /// assert_eq!(news.blocking_receive(std::time::Duration::from_millis(1)), Ok(None));
    /// ```
    pub fn blocking_receive(
        &mut self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Message>> {
        self.mailbox.wait(&self.store.keyspace, timeout.into(), || self.look())?.transpose()
    }

    /// Like [`blocking_receive`](Subscription::blocking_receive), without blocking the thread. It
    /// works on any runtime, and dropping the future loses no message.
    ///
    /// # Errors
    ///
    /// [`Error::CutOff`] if too much was left unread.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// let store = keyloft::Store::new();
    /// let mut news = store.subscribe(["news"]);
    /// tokio::spawn(async move { store.publish("news", "hello") });
    /// assert_eq!(news.receive_async(None).await?.unwrap().payload, "hello");
    /// # Ok(())
    /// # }
    /// ```
    pub async fn receive_async(
        &mut self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Message>> {
        let (keyspace, timeout) = (&self.store.keyspace, timeout.into());
        self.mailbox.wait_async(keyspace, timeout, || self.look()).await?.transpose()
    }

    /// Takes the oldest message, or has the task woken when there is one. This is what a `Stream`
    /// is made from.
    ///
    /// # Errors
    ///
    /// [`Error::CutOff`] if too much was left unread.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::task::{Context, Waker};
    ///
    /// let mut news = keyloft::Store::new().subscribe(["news"]);
    /// assert!(news.poll_receive(&mut Context::from_waker(Waker::noop())).is_pending());
    /// ```
    pub fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<Message>> {
        let look_again = || {
            self.mailbox.watch(cx.waker());
            self.look()
        };
        self.look().or_else(look_again).map_or(Poll::Pending, Poll::Ready)
    }

    fn look(&self) -> Option<Result<Message>> {
        match self.mailbox.take() {
            Some(message) => Some(Ok(Arc::unwrap_or_clone(message))),
            None => {
                self.mailbox.is_closed().then_some(Err(Error::CutOff { limit: MAX_UNREAD_BYTES }))
            }
        }
    }

    /// Adds channels. One that it has already makes no difference.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let mut reader = store.subscribe(["news"]);
    /// reader.subscribe(["news", "weather"]);
    /// assert_eq!(store.channels("*"), ["news", "weather"]);
    /// ```
    #[doc(alias = "SUBSCRIBE")]
    pub fn subscribe(&mut self, channels: impl IntoIterator<Item: AsRef<[u8]>>) {
        channels.into_iter().for_each(|name| self.join(Topic::Channel, name.as_ref()));
    }

    /// Adds patterns. A message comes once for each that matches its channel.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let mut reader = store.subscribe(["news"]);
    /// reader.subscribe_patterns(["n*"]);
    /// assert_eq!(store.publish("news", "twice"), Ok(2));
    /// ```
    #[doc(alias = "PSUBSCRIBE")]
    pub fn subscribe_patterns(&mut self, patterns: impl IntoIterator<Item: AsRef<[u8]>>) {
        patterns.into_iter().for_each(|name| self.join(Topic::Pattern, name.as_ref()));
    }

    /// Leaves channels. Messages that have arrived stay.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let mut reader = store.subscribe(["news", "weather"]);
    /// reader.unsubscribe(["news"]);
    /// assert_eq!(store.channels("*"), ["weather"]);
    /// ```
    #[doc(alias = "UNSUBSCRIBE")]
    pub fn unsubscribe(&mut self, channels: impl IntoIterator<Item: AsRef<[u8]>>) {
        channels.into_iter().for_each(|name| self.leave(Topic::Channel, name.as_ref()));
    }

    /// Leaves patterns, given as they were subscribed to. Messages that have arrived stay.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// let mut reader = store.subscribe_patterns(["n*"]);
    /// reader.unsubscribe_patterns(["n*"]);
    /// assert_eq!(store.publish("news", "unheard"), Ok(0));
    /// ```
    #[doc(alias = "PUNSUBSCRIBE")]
    pub fn unsubscribe_patterns(&mut self, patterns: impl IntoIterator<Item: AsRef<[u8]>>) {
        patterns.into_iter().for_each(|name| self.leave(Topic::Pattern, name.as_ref()));
    }

    fn join(&mut self, topic: Topic, name: &[u8]) {
        let subscriber = Arc::clone(&self.mailbox);
        self.membership.join(&self.store.keyspace.registry, topic, name, subscriber);
    }

    fn leave(&mut self, topic: Topic, name: &[u8]) {
        self.membership.leave(&self.store.keyspace.registry, topic, name);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.membership.clear(&self.store.keyspace.registry);
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("channels", self.membership.names(Topic::Channel))
            .field("patterns", self.membership.names(Topic::Pattern))
            .finish_non_exhaustive()
    }
}
