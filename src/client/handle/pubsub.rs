//! Publishing, and [`Subscription`].

use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, future};

use super::Client;
use super::define::{calls, see};
use crate::client::protocol::{Arg, Command, Spread, item, names};
use crate::client::transport::{Change, Subscriber};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{self, Encode};
use crate::keyspace::{Message, Notifications};
use crate::snapshot::transfer::slot;
use crate::value::Value;

impl Client {
    calls! { client, "Store", ['_];
        /// On a cluster every subscriber gets the message, but only those on one node are counted:
        /// that of the channel's slot, where a subscription is that began with this channel.
        fn publish<C: AsRef<[u8]>, P: Encode<Value>>(channel: C, payload: P) -> usize => {
            let publish = Command::new("PUBLISH", (channel.as_ref(), item(payload)));
            Command { slot: Some(slot(channel.as_ref())), ..publish }.reply()
        };
        fn channels<P: AsRef<[u8]>>(pattern: P) -> Vec<Value>
            => asking_all(("CHANNELS", pattern.as_ref())).map(|parts: Vec<Vec<Value>>| {
                let mut channels = parts.concat();
                channels.sort_unstable();
                channels.dedup();
                channels
            });
        fn subscriber_count<C: AsRef<[u8]>>(channel: C) -> usize
            => asking_all(("NUMSUB", channel.as_ref()))
                .map(|parts: Vec<((), usize)>| parts.into_iter().map(|(_, count)| count).sum());
        /// A cluster's nodes publish these only to their own subscribers, and a [`Subscription`] is
        /// on one node.
        fn set_notifications(notifications: Notifications) -> () => {
            let setting = ("SET", "notify-keyspace-events", Value::from(notifications.spell()));
            Command::new("CONFIG", setting).spread(Spread::ByNode).reply()
        };
    }

    /// See [`Store::subscribe`](crate::Store::subscribe). It returns once the server has confirmed.
    pub fn subscribe<I: IntoIterator<Item: AsRef<[u8]>>>(
        &self,
        channels: I,
    ) -> impl Future<Output = Result<Subscription>> + Send + use<'_, I> {
        self.subscription(Change { names: names(channels), are_patterns: false, joins: true })
    }

    /// See [`Store::subscribe_patterns`](crate::Store::subscribe_patterns).
    pub fn subscribe_patterns<I: IntoIterator<Item: AsRef<[u8]>>>(
        &self,
        patterns: I,
    ) -> impl Future<Output = Result<Subscription>> + Send + use<'_, I> {
        self.subscription(Change { names: names(patterns), are_patterns: true, joins: true })
    }

    async fn subscription(&self, first: Change) -> Result<Subscription> {
        Ok(Subscription(match self.store() {
            Some(store) if first.are_patterns => {
                Source::Store(store.subscribe_patterns(first.names))
            }
            Some(store) => Source::Store(store.subscribe(first.names)),
            None => {
                let topology = self.backend.topology("a subscription")?;
                Source::Server(Subscriber::start(topology, first).await?)
            }
        }))
    }
}

fn asking_all(question: impl Arg) -> Command {
    Command::new("PUBSUB", question).reading().spread(Spread::ByNode)
}

/// A [`Subscription`](crate::Subscription) that may be on a server, where it has a connection of
/// its own.
///
/// It checks that connection every second, and connects and subscribes again whenever it has to.
/// What was published in between is lost, so receiving gives [`Error::Interrupted`] twice, in its
/// place among the messages: when the connection is found to be lost, and when it is back. After
/// the second, read afresh whatever the messages were keeping you up to date on.
///
/// # Examples
///
/// ```no_run
/// # async fn follow(db: keyloft::Client) -> keyloft::Result<()> {
/// let mut news = db.subscribe(["news"]).await?;
/// loop {
///     match news.receive_async(None).await {
///         Ok(message) => println!("{message:?}"),
///         Err(keyloft::Error::Interrupted) => println!("some news may be missing"),
///         Err(error) => return Err(error),
///     }
/// }
/// # }
/// ```
#[must_use = "dropping a subscription ends it"]
pub struct Subscription(Source);

enum Source {
    Store(handle::Subscription),
    Server(Subscriber),
}

/// The methods that join or leave some names.
macro_rules! changes {
    ($($name:ident: $are_patterns:literal, $joins:literal;)*) => {$(
        #[doc = see!("Subscription", $name)]
        ///
        /// It returns once the server has confirmed. After [`Error::Unavailable`], the change is
        /// still made when the connection is back.
        pub async fn $name(&mut self, names: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
            let names = self::names(names);
            let change = Change { names, are_patterns: $are_patterns, joins: $joins };
            match &mut self.0 {
                Source::Store(own) => own.$name(change.names),
                Source::Server(subscriber) => subscriber.ask(Some(change)).await?,
            }
            Ok(())
        }
    )*};
}

impl Subscription {
    /// See [`Subscription::try_receive`](crate::Subscription::try_receive).
    pub fn try_receive(&mut self) -> Result<Option<Message>> {
        match &mut self.0 {
            Source::Store(own) => own.try_receive(),
            Source::Server(subscriber) => subscriber.take().transpose(),
        }
    }

    /// See [`Subscription::receive_async`](crate::Subscription::receive_async). Dropping the future
    /// loses no message.
    pub async fn receive_async(
        &mut self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Message>> {
        let timeout = timeout.into();
        if let Source::Store(own) = &mut self.0 {
            return own.receive_async(timeout).await;
        }
        let next = future::poll_fn(|cx| self.poll_receive(cx));
        match timeout {
            Some(timeout) => tokio::time::timeout(timeout, next).await.ok().transpose(),
            None => next.await.map(Some),
        }
    }

    /// See [`Subscription::poll_receive`](crate::Subscription::poll_receive).
    pub fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<Message>> {
        match &mut self.0 {
            Source::Store(own) => own.poll_receive(cx),
            Source::Server(subscriber) => {
                subscriber.watch(cx.waker());
                subscriber.take().map_or(Poll::Pending, Poll::Ready)
            }
        }
    }

    changes! {
        subscribe: false, true;
        subscribe_patterns: true, true;
        unsubscribe: false, false;
        unsubscribe_patterns: true, false;
    }

    /// Returns whether it has a connection, as far as is known.
    pub fn is_connected(&self) -> bool {
        match &self.0 {
            Source::Store(_) => true,
            Source::Server(subscriber) => subscriber.is_connected(),
        }
    }

    /// Makes a round trip on the subscription's connection. Once it returns, all that its server
    /// published before the call is waiting to be received, or else an [`Error::Interrupted`] is.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`] if there is no connection within the client's timeout.
    pub async fn ping(&self) -> Result<()> {
        match &self.0 {
            Source::Store(_) => Ok(()),
            Source::Server(subscriber) => subscriber.ask(None).await,
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("is_connected", &self.is_connected())
            .finish_non_exhaustive()
    }
}
