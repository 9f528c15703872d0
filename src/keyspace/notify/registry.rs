//! Who is subscribed to what.
//!
//! Publishing hands a message to each subscriber and never waits for a reader, so it may be done
//! under a shard's lock. That keeps messages in the order of the writes. Readers are woken
//! afterwards, once no lock is held.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use parking_lot::Mutex;

use super::message::Message;
use crate::glob::Glob;
use crate::value::Value;

/// The sorts of thing to subscribe to. Each has its own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Channel,
    /// Matches channels, but not shard channels.
    Pattern,
    ShardChannel,
}

/// Whoever takes messages. Its methods run under the registry's lock.
pub(crate) trait Subscriber: Send + Sync {
    /// Adds to `wakers` those that the caller must wake. Returns `false` if it has ended.
    fn deliver(&self, topic: Topic, message: &Arc<Message>, wakers: &mut Vec<Waker>) -> bool;

    /// One that has ended counts for nothing, even before it has unsubscribed.
    fn has_ended(&self) -> bool;

    /// The id of the node that it is connected to. One without a node counts on every node.
    fn node(&self) -> Option<u64> {
        None
    }

    /// Whether it gets this key's notifications.
    fn hears_of(&self, _key: &[u8]) -> bool {
        true
    }
}

/// The subscribers of one channel or pattern, by the numbers of their memberships.
#[derive(Default)]
struct Audience(BTreeMap<u64, Arc<dyn Subscriber>>);

impl Audience {
    #[inline]
    fn deliver(
        &self,
        topic: Topic,
        message: Message,
        deliver: &mut impl FnMut(&dyn Subscriber, Topic, &Arc<Message>) -> bool,
    ) -> usize {
        let message = Arc::new(message);
        self.0.values().filter(|&subscriber| deliver(&**subscriber, topic, &message)).count()
    }

    /// The live subscribers that count on a node, or with `None`, all of them.
    fn on(&self, node: Option<u64>) -> impl Iterator<Item = &Arc<dyn Subscriber>> {
        self.0.values().filter(move |subscriber| {
            !subscriber.has_ended() && node.zip(subscriber.node()).is_none_or(|(a, b)| a == b)
        })
    }
}

type Channels = HashMap<Value, Audience, ahash::RandomState>;

#[derive(Default)]
struct Tables {
    channels: Channels,
    shard_channels: Channels,
    patterns: BTreeMap<Value, (Glob, Audience)>,
    last_number: u64,
    subscriptions: usize,
}

impl Tables {
    fn channels(&mut self, topic: Topic) -> &mut Channels {
        if topic == Topic::ShardChannel { &mut self.shard_channels } else { &mut self.channels }
    }

    fn audience(&mut self, topic: Topic, name: &[u8]) -> &mut Audience {
        if topic != Topic::Pattern {
            return self.channels(topic).entry(name.into()).or_default();
        }
        let fresh = || (Glob::new(name), Audience::default());
        &mut self.patterns.entry(name.into()).or_insert_with(fresh).1
    }

    /// Takes a subscriber out of an audience, and forgets the name if that leaves nobody.
    fn remove(&mut self, topic: Topic, name: &[u8], number: u64) {
        let empties = |audience: &mut Audience| {
            audience.0.remove(&number);
            audience.0.is_empty()
        };
        if topic == Topic::Pattern {
            if self.patterns.get_mut(name).is_some_and(|(_, audience)| empties(audience)) {
                self.patterns.remove(name);
            }
        } else if let channels = self.channels(topic)
            && channels.get_mut(name).is_some_and(empties)
        {
            channels.remove(name);
            if channels.capacity() > 16 + channels.len() * 8 {
                channels.shrink_to_fit();
            }
        }
    }
}

/// One lock covers it all, so every subscriber sees messages in the same order.
#[derive(Default)]
pub(crate) struct Registry {
    /// Lets a publisher that nobody listens to go without locking.
    in_use: AtomicBool,
    tables: Mutex<Tables>,
}

impl Registry {
    #[inline]
    pub(super) fn is_in_use(&self) -> bool {
        self.in_use.load(Ordering::Acquire)
    }

    /// Publishes on a channel or a shard channel, and returns how many deliveries that made.
    ///
    /// Adds to `wakers` those that the caller must wake.
    pub(crate) fn publish(
        &self,
        topic: Topic,
        channel: &[u8],
        payload: &[u8],
        wakers: &mut Vec<Waker>,
    ) -> usize {
        self.publish_with(topic, channel, payload, |subscriber, topic, message| {
            subscriber.deliver(topic, message, wakers)
        })
    }

    /// Offers `deliver` each subscriber that a message is for, and counts those that it says `true`
    /// of.
    #[inline]
    pub(crate) fn publish_with(
        &self,
        topic: Topic,
        channel: &[u8],
        payload: &[u8],
        mut deliver: impl FnMut(&dyn Subscriber, Topic, &Arc<Message>) -> bool,
    ) -> usize {
        if !self.is_in_use() {
            return 0;
        }
        let message =
            |pattern| Message { channel: channel.into(), payload: payload.into(), pattern };
        let mut tables = self.tables.lock();
        let audience = tables.channels(topic).get(channel);
        let mut count = audience.map_or(0, |all| all.deliver(topic, message(None), &mut deliver));
        if topic == Topic::Channel {
            for (pattern, (glob, audience)) in &tables.patterns {
                if glob.matches(channel) {
                    let message = message(Some(pattern.clone()));
                    count += audience.deliver(Topic::Pattern, message, &mut deliver);
                }
            }
        }
        count
    }

    /// The subscriptions that count on a node, or with `None`, all of them.
    pub(crate) fn seen_from(&self, node: Option<u64>) -> Subscriptions<'_> {
        Subscriptions { tables: &self.tables, node }
    }
}

/// See [`Registry::seen_from`].
pub(crate) struct Subscriptions<'a> {
    tables: &'a Mutex<Tables>,
    node: Option<u64>,
}

impl Subscriptions<'_> {
    fn is_live(&self, audience: &Audience) -> bool {
        audience.on(self.node).next().is_some()
    }

    /// The names that have subscribers and match `filter`, in order.
    pub(crate) fn names(&self, topic: Topic, filter: Option<&[u8]>) -> Vec<Value> {
        let filter = filter.map(Glob::new);
        let pick = |name: &Value, audience: &Audience| {
            let matches = filter.as_ref().is_none_or(|glob| glob.matches(name));
            (matches && self.is_live(audience)).then(|| name.clone())
        };
        let mut tables = self.tables.lock();
        let mut names: Vec<_> = match topic {
            Topic::Pattern => tables.patterns.iter().filter_map(|(n, (_, a))| pick(n, a)).collect(),
            _ => tables.channels(topic).iter().filter_map(|(n, a)| pick(n, a)).collect(),
        };
        drop(tables);
        names.sort_unstable();
        names
    }

    /// How many patterns have subscribers.
    pub(crate) fn pattern_count(&self) -> usize {
        self.tables.lock().patterns.values().filter(|(_, audience)| self.is_live(audience)).count()
    }

    /// How many are subscribed to a channel or a shard channel by its name.
    pub(crate) fn count(&self, topic: Topic, channel: &[u8]) -> usize {
        self.tables.lock().channels(topic).get(channel).map_or(0, |all| all.on(self.node).count())
    }
}

/// One subscriber's subscriptions. Its owner must [`clear`](Membership::clear) it in the end.
#[derive(Default)]
pub(crate) struct Membership {
    /// Given at the first subscription.
    number: Option<u64>,
    names: [BTreeSet<Value>; 3],
}

impl Membership {
    pub(crate) fn names(&self, topic: Topic) -> &BTreeSet<Value> {
        &self.names[topic as usize]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.iter().all(BTreeSet::is_empty)
    }

    pub(crate) fn join(
        &mut self,
        registry: &Registry,
        topic: Topic,
        name: &[u8],
        subscriber: Arc<dyn Subscriber>,
    ) {
        if self.names[topic as usize].insert(name.into()) {
            let mut tables = registry.tables.lock();
            let number = *self.number.get_or_insert_with(|| {
                tables.last_number += 1;
                tables.last_number
            });
            tables.audience(topic, name).0.insert(number, subscriber);
            tables.subscriptions += 1;
            registry.in_use.store(true, Ordering::Release);
        }
    }

    pub(crate) fn leave(&mut self, registry: &Registry, topic: Topic, name: &[u8]) {
        if let Some(number) = self.number
            && self.names[topic as usize].remove(name)
        {
            let mut tables = registry.tables.lock();
            tables.remove(topic, name, number);
            tables.subscriptions -= 1;
            registry.in_use.store(tables.subscriptions > 0, Ordering::Release);
        }
    }

    pub(crate) fn clear(&mut self, registry: &Registry) {
        for topic in [Topic::Channel, Topic::Pattern, Topic::ShardChannel] {
            while let Some(name) = self.names(topic).first().cloned() {
                self.leave(registry, topic, &name);
            }
        }
    }
}
