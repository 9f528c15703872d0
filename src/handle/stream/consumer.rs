//! [`ConsumerRef`]: one reader in a consumer group.

use std::fmt;

use super::{ClaimOptions, Claimed, Delivery, Entry, GroupRef, Ids, ReadOptions, decode};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Bytes, Codec, Source, Store};
use crate::keyspace::{Edit, Event, Slot};
use crate::object::stream::{Addition, Change, Group, Session};
use crate::stream_id::StreamId;
use crate::value::Value;

const CREATED: Event = Event::stream("xgroup-createconsumer");

/// A handle on a consumer of a group. The consumer is created when it first reads or claims.
///
/// Its methods fail as those of [`GroupRef`] do.
///
/// # Examples
///
/// ```
/// # let store = keyloft::Store::new();
/// let orders = store.stream("orders");
/// let packers = orders.group("packers");
/// packers.create(keyloft::stream::Start::Beginning)?;
/// orders.add([("item", "kettle")])?;
///
/// let robot = packers.consumer("robot-1");
/// let batch = robot.read(10)?;
/// assert_eq!(robot.read_pending(keyloft::StreamId::MIN, None)?[0].id, batch[0].id);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[must_use = "a handle does nothing until one of its methods is called"]
pub struct ConsumerRef<'a, S: Source = Store, T = Value> {
    pub(super) group: GroupRef<'a, S, T>,
    pub(super) name: Bytes<'a>,
}

impl<S: Source, T> Clone for ConsumerRef<'_, S, T> {
    fn clone(&self) -> Self {
        Self { group: self.group.clone(), name: self.name.clone() }
    }
}

impl<S: Source, T> fmt::Debug for ConsumerRef<'_, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConsumerRef").field("group", &self.group).field("name", &self.name).finish()
    }
}

impl<'a, S: Source, T> GroupRef<'a, S, T> {
    /// Returns a handle on a consumer, which need not exist. This takes no lock.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// assert!(packers.consumer("robot-1").read(10)?.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn consumer(&self, name: impl Into<Bytes<'a>>) -> ConsumerRef<'a, S, T> {
        ConsumerRef { group: self.clone(), name: name.into() }
    }
}

impl<T> ConsumerRef<'_, Store, T> {
    /// Returns a handle that owns its names and a clone of the store, to keep in a struct or send
    /// to another thread.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let robot = packers.consumer("robot-1").into_owned();
    /// assert!(std::thread::spawn(move || robot.read(10)).join().unwrap()?.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn into_owned(self) -> ConsumerRef<'static, Store, T> {
        ConsumerRef { group: self.group.into_owned(), name: self.name.into_owned() }
    }
}

impl<S: Source, T: Codec> ConsumerRef<'_, S, T> {
    /// Runs a call as this consumer, which is created if need be.
    #[inline]
    fn call_in<R>(
        &self,
        slot: &mut Slot<'_>,
        call: impl FnOnce(&mut Session<'_>) -> R,
    ) -> Result<R> {
        self.group.edit_in(slot, |group, history, edit| {
            let known = group.pending.consumer_count();
            let result = call(&mut group.session(history, &self.name, edit.now.unix_ms()));
            if group.pending.consumer_count() > known {
                edit.notify(CREATED);
            }
            result
        })
    }

    /// Runs a call that makes no entries pending but `forced`.
    fn call<R>(&self, forced: &[StreamId], call: impl FnOnce(&mut Session<'_>) -> R) -> Result<R> {
        self.group.stream.open(|slot| {
            slot.count_lookup();
            self.group.admit_forced(slot, Some(&self.name), forced)?;
            self.call_in(slot, call)
        })
    }

    /// Reads, and if there is a list of `changes`, fills it with what it takes to undo that.
    pub(super) fn read_recording(
        &self,
        options: ReadOptions,
        changes: &mut Option<Vec<Change>>,
    ) -> Result<Vec<Delivery>> {
        self.group.stream.open(|slot| {
            slot.count_lookup();
            let admitted = self.group.admit(slot, |group, history| {
                let count = if options.auto_ack { 0 } else { options.count.unwrap_or(usize::MAX) };
                let (entries, needs_index) =
                    (group.unread(history, count), options.claim_idle.is_some());
                Addition { consumer: Some(&self.name), entries, needs_index }
            })?;
            self.call_in(slot, |session| {
                session.changes = changes.take();
                let batch =
                    session.read(options, if options.auto_ack { usize::MAX } else { admitted });
                *changes = session.changes.take();
                batch
            })
        })
    }

    /// Creates the consumer, and returns `false` if it existed. Takes O(log consumers) time.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchGroup`] if the group has not been created.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// assert!(packers.consumer("robot-1").create()?);
    /// assert_eq!(packers.info()?.consumers, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "CREATECONSUMER")]
    pub fn create(&self) -> Result<bool> {
        let create = |group: &mut Group, _: &_, edit: &mut Edit<'_>| {
            let is_new = group.pending.find_consumer(&self.name).is_none();
            if is_new {
                group.pending.see(&self.name, edit.now.unix_ms());
                edit.notify(CREATED);
            }
            is_new
        };
        self.group.stream.open(|slot| {
            self.group.admit_forced(slot, Some(&self.name), &[])?;
            self.group.edit_in(slot, create)
        })
    }

    /// Removes the consumer. Its entries stop being pending; returns how many there were, or
    /// `None` if there was no such consumer. Takes O(log p) time for each.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchGroup`] if the group has not been created.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let id = orders.add([("item", "kettle")])?;
    /// packers.consumer("robot-1").read(10)?;
    /// assert_eq!(packers.consumer("robot-1").destroy()?, Some(1));
    /// assert_eq!(packers.info()?.pending, 0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DELCONSUMER")]
    #[inline]
    pub fn destroy(&self) -> Result<Option<usize>> {
        self.group.edit(|group, _, edit| {
            let dropped = group.pending.remove_consumer(&self.name)?;
            edit.notify(Event::stream("xgroup-delconsumer"));
            Some(dropped)
        })
    }

    /// Takes entries that the group has not yet delivered, and makes them pending. `options` is
    /// the most to take, or [`ReadOptions`].
    ///
    /// Takes O(log n) time, and O(1) for each new entry. The first read of a group that claims
    /// idle entries also sorts its pending list.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchGroup`] if the group has not been created. If the store's bounds have no room
    /// for the whole batch, it is cut so that at most 16 entries are pending. If that many already
    /// are, the error is [`Error::OutOfMemory`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let id = orders.add([("item", "kettle")])?;
    /// assert_eq!(packers.consumer("robot-1").read(10)?[0].id, id);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XREADGROUP")]
    pub fn read(&self, options: impl Into<ReadOptions>) -> Result<Vec<Delivery<T::Item>>> {
        let options = options.into();
        decode::deliveries::<T>(self.read_recording(options, &mut None)?)
    }

    /// Delivers again up to `count` of the consumer's own pending entries that come after an id,
    /// as after a restart. One that was removed from the stream comes without fields.
    ///
    /// Takes O(log n) time for each.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchGroup`] if the group has not been created.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let id = orders.add([("item", "kettle")])?;
    /// packers.consumer("robot-1").read(10)?;
    /// let unfinished = packers.consumer("robot-1").read_pending(keyloft::StreamId::MIN, 10)?;
    /// assert_eq!(unfinished[0].id, id);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XREADGROUP")]
    pub fn read_pending(
        &self,
        after: StreamId,
        count: impl Into<Option<usize>>,
    ) -> Result<Vec<Entry<T::Item>>> {
        let count = count.into().unwrap_or(usize::MAX);
        decode::entries::<T>(self.call(&[], |session| session.reread(after, count))?)
    }

    /// Takes over those of `ids` that have been pending for long enough, and returns their
    /// entries. `options` is that time, or [`ClaimOptions`]. An id whose entry was removed stops
    /// being pending. Takes O(log n) time for each.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchGroup`] if the group has not been created.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let id = orders.add([("item", "kettle")])?;
    /// packers.consumer("robot-1").read(10)?;
    /// let robot = packers.consumer("robot-2");
    /// assert_eq!(robot.claim([id], Duration::from_secs(3600))?.len(), 0);
    /// assert_eq!(robot.claim([id], Duration::ZERO)?.len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XCLAIM")]
    pub fn claim(
        &self,
        ids: impl IntoIterator<Item = StreamId>,
        options: impl Into<ClaimOptions>,
    ) -> Result<Vec<Entry<T::Item>>> {
        let (ids, options) = (ids.into_iter().collect::<Ids>(), options.into());
        let forced = if options.force { &ids[..] } else { &[] };
        decode::entries::<T>(self.call(forced, |session| session.claim(&ids, &options))?)
    }

    /// Like [`claim`](Self::claim), for whichever ids are pending from `from` on. It stops
    /// after `count` claims and removals, or after looking at ten times as many. The options
    /// `force` and `last_id` have no effect.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchGroup`] if the group has not been created.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let id = orders.add([("item", "kettle")])?;
    /// packers.consumer("robot-1").read(10)?;
    /// let mut from = Some(keyloft::StreamId::MIN);
    /// while let Some(start) = from {
    ///     let step = packers.consumer("robot-2").auto_claim(start, 100, Duration::ZERO)?;
    ///     assert_eq!(step.entries[0].id, id);
    ///     from = step.next;
    /// }
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XAUTOCLAIM")]
    pub fn auto_claim(
        &self,
        from: StreamId,
        count: usize,
        options: impl Into<ClaimOptions>,
    ) -> Result<Claimed<T::Item>> {
        let options = options.into();
        decode::claimed::<T>(self.call(&[], |session| session.auto_claim(from, count, &options))?)
    }
}
