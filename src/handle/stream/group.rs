//! [`GroupRef`]: a consumer group of a stream.

use std::fmt;
use std::ops::RangeBounds;

use super::{
    ConsumerInfo, EntryRemoval, GroupInfo, Ids, Nack, PendingEntry, PendingFilter, PendingSummary,
    References, Start, StreamRef, announcing_removal, group_count, inclusive,
};
use crate::error::{Error, Result};
use crate::handle::{Bytes, Codec, Source, Store};
use crate::keyspace::{Edit, Event, Slot};
use crate::object::stream::{Addition, Group, History, Stream};
use crate::stream_id::StreamId;
use crate::value::Value;

/// A handle on a consumer group, which hands each entry of a stream to one of its consumers and
/// keeps it pending until it is acknowledged.
///
/// Unless it says otherwise, a method fails with [`Error::NoSuchKey`] if there is no stream,
/// [`Error::WrongType`] if the key holds something else, and [`Error::NoSuchGroup`] if the group
/// has not been created. In costs, p is the number of pending entries.
///
/// Pending entries and consumers count towards a store's `max_memory`, and a call that would take
/// them past it fails with [`Error::OutOfMemory`]. Acknowledging and removing never do, and even a
/// full store has room for each group to have 4 consumers and 16 entries pending, if the stream has
/// at most 64 groups.
///
/// # Examples
///
/// ```
/// use keyloft::stream::Start;
///
/// # let store = keyloft::Store::new();
/// let orders = store.stream("orders");
/// orders.add([("item", "kettle")])?;
/// let packers = orders.group("packers");
/// packers.create(Start::Beginning)?;
/// assert_eq!(packers.consumer("robot-1").read(10)?.len(), 1);
/// assert_eq!(packers.consumer("robot-2").read(10)?.len(), 0);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[must_use = "a handle does nothing until one of its methods is called"]
pub struct GroupRef<'a, S: Source = Store, T = Value> {
    pub(super) stream: StreamRef<'a, S, T>,
    pub(super) name: Bytes<'a>,
}

impl<S: Source, T> Clone for GroupRef<'_, S, T> {
    fn clone(&self) -> Self {
        Self { stream: self.stream.clone(), name: self.name.clone() }
    }
}

impl<S: Source, T> fmt::Debug for GroupRef<'_, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupRef").field("stream", &self.stream).field("name", &self.name).finish()
    }
}

impl<'a, S: Source, T> StreamRef<'a, S, T> {
    /// Returns a handle on a consumer group, which need not exist. This takes no lock.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let packers = store.stream("orders").group("packers");
    /// assert!(packers.create(keyloft::stream::Start::End)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn group(&self, name: impl Into<Bytes<'a>>) -> GroupRef<'a, S, T> {
        GroupRef { stream: self.clone(), name: name.into() }
    }
}

impl<T> GroupRef<'_, Store, T> {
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
    /// let owned = packers.into_owned();
    /// assert_eq!(std::thread::spawn(move || owned.info()).join().unwrap()?.pending, 0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn into_owned(self) -> GroupRef<'static, Store, T> {
        GroupRef { stream: self.stream.into_owned(), name: self.name.into_owned() }
    }
}

impl<S: Source, T: Codec> GroupRef<'_, S, T> {
    fn look<R>(&self, look: impl FnOnce(&Group, &History) -> R) -> Result<R> {
        let look = |stream: &Stream| Ok(look(stream.groups.get(&self.name)?, &stream.history));
        self.stream.view::<Box<Stream>, _>(look)?.ok_or_else(|| Error::NoSuchKey)?
    }

    fn look_at_time<R>(&self, look: impl FnOnce(&Group, i64) -> R) -> Result<R> {
        let look = |stream: &Stream, now_ms| Ok(look(stream.groups.get(&self.name)?, now_ms));
        self.stream.look_at_time(look)?.ok_or_else(|| Error::NoSuchKey)?
    }

    /// Fails as other methods would if the group is not there.
    pub(crate) fn check(&self) -> Result<()> {
        self.look(|_, _| ())
    }

    /// Like [`GroupRef::check`], but counts no hit or miss.
    #[inline]
    pub(crate) fn check_uncounted(&self) -> Result<()> {
        self.edit(|_, _, _| ())
    }

    /// Asks a store's bounds to admit an addition to the group, and returns how many entries may
    /// become pending. That is fewer than asked for if only the group's reserve is left.
    #[inline]
    pub(super) fn admit<'n>(
        &self,
        slot: &mut Slot<'_>,
        addition: impl FnOnce(&Group, &History) -> Addition<'n>,
    ) -> Result<usize> {
        if !slot.is_bounded() {
            return Ok(usize::MAX);
        }
        let stream = slot.view::<Box<Stream>>()?.ok_or_else(|| Error::NoSuchKey)?;
        let group = stream.groups.get(&self.name)?;
        let addition = addition(group, &stream.history);
        let (growth, reserved) =
            (group.growth(addition), group.reserved(addition, stream.groups.len()));
        if growth == 0 {
            return Ok(usize::MAX);
        }
        slot.admit(growth).map(|()| addition.entries).or_else(|refusal| reserved.ok_or(refusal))
    }

    /// Like [`GroupRef::admit`], for a call that makes all of `ids` pending or none.
    pub(super) fn admit_forced(
        &self,
        slot: &mut Slot<'_>,
        consumer: Option<&[u8]>,
        ids: &[StreamId],
    ) -> Result<()> {
        let mut entries = 0;
        let admitted = self.admit(slot, |group, history| {
            entries = group.not_pending(history, ids);
            Addition { consumer, entries, needs_index: false }
        })?;
        if admitted < entries { Err(Error::OutOfMemory) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn edit_in<R>(
        &self,
        slot: &mut Slot<'_>,
        change: impl FnOnce(&mut Group, &History, &mut Edit<'_>) -> R,
    ) -> Result<R> {
        let changed = slot.edit(|stream: &mut Box<Stream>, edit| {
            let Stream { history, groups, .. } = &mut **stream;
            groups.edit(&self.name, |group| change(group, history, edit))
        });
        changed?.ok_or_else(|| Error::NoSuchKey)
    }

    /// Redis: a change to a group is no change to `WATCH`, so these edits only send notifications.
    #[inline]
    pub(super) fn edit<R>(
        &self,
        change: impl FnOnce(&mut Group, &History, &mut Edit<'_>) -> R,
    ) -> Result<R> {
        self.stream.open(|slot| self.edit_in(slot, change))
    }

    /// Creates the group, to deliver what comes after `start`, and the stream too if need be.
    /// Returns `false`, and changes nothing, if the group exists. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::Start;
    ///
    /// # let store = keyloft::Store::new();
    /// let packers = store.stream("orders").group("packers");
    /// assert!(packers.create(Start::Beginning)?);
    /// assert!(!packers.create(Start::End)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XGROUP", alias = "MKSTREAM")]
    pub fn create(&self, start: impl Into<Start>) -> Result<bool> {
        self.create_with(start, None)
    }

    /// Like [`create`](Self::create), and says how many entries were ever added up to `start`,
    /// so that the group's lag is known.
    ///
    /// # Errors
    ///
    /// As for `create`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let orders = store.stream("orders");
    /// let ids = [orders.add([("n", 1)])?, orders.add([("n", 2)])?, orders.add([("n", 3)])?];
    /// orders.group("packers").create_with(ids[1], Some(2))?;
    /// assert_eq!(orders.group("packers").info()?.lag, Some(1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ENTRIESREAD")]
    pub fn create_with(&self, start: impl Into<Start>, entries_read: Option<u64>) -> Result<bool> {
        let start = start.into();
        self.stream.open(|slot| {
            let stream = slot.view::<Box<Stream>>()?;
            if stream.is_some_and(|stream| stream.groups.get(&self.name).is_ok()) {
                slot.touch();
                return Ok(false);
            }
            let is_new_stream = stream.is_none();
            let growth = Stream::growth_by_group(&self.name, group_count(slot)?);
            slot.write_to(growth, |stream: &mut Box<Stream>, edit| {
                stream.groups.create(&self.name, stream.history.cursor(start, entries_read));
                if is_new_stream {
                    edit.announce(Event::SILENT);
                }
                edit.notify(Event::stream("xgroup-create"));
                Ok(true)
            })
        })
    }

    /// Removes the group with its consumers and pending list, and returns whether it existed.
    /// Reads that are waiting on it fail. Takes O(p) time.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] if there is no stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// assert!(packers.destroy()?);
    /// assert!(!packers.destroy()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XGROUP")]
    pub fn destroy(&self) -> Result<bool> {
        self.stream.open(|slot| {
            let existed = slot.edit(|stream: &mut Box<Stream>, edit| {
                let existed = stream.groups.remove(&self.name);
                if existed {
                    edit.notify(Event::stream("xgroup-destroy"));
                }
                Ok(existed)
            })?;
            if existed == Some(true) {
                slot.mark_ready();
            }
            existed.ok_or_else(|| Error::NoSuchKey)
        })
    }

    /// Makes the group deliver what comes after `start`, forwards or back. Takes O(1) time.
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
    /// orders.add([("item", "kettle")])?;
    /// packers.seek(keyloft::stream::Start::End)?;
    /// assert!(packers.consumer("robot-1").read(10)?.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XGROUP", alias = "SETID")]
    pub fn seek(&self, start: impl Into<Start>) -> Result<()> {
        self.seek_with(start, None)
    }

    /// Like [`seek`](Self::seek), and says how many entries were ever added up to `start`.
    ///
    /// # Errors
    ///
    /// As for `seek`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// packers.seek_with(orders.add([("item", "kettle")])?, Some(1))?;
    /// assert_eq!(packers.info()?.entries_read, Some(1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ENTRIESREAD")]
    #[inline]
    pub fn seek_with(&self, start: impl Into<Start>, entries_read: Option<u64>) -> Result<()> {
        let start = start.into();
        self.edit(|group, history, edit| {
            group.seek(history.cursor(start, entries_read));
            edit.notify(Event::stream("xgroup-setid"));
        })
    }

    /// Acknowledges an entry, and returns whether it was pending. Takes O(log p) time.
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
    /// assert!(packers.ack(id)?);
    /// assert!(!packers.ack(id)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XACK")]
    pub fn ack(&self, id: StreamId) -> Result<bool> {
        Ok(self.ack_all(&[id])? == 1)
    }

    /// Acknowledges entries, and returns how many were pending. Takes O(log p) time for each.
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
    /// orders.add([("item", "kettle")])?;
    /// let batch = packers.consumer("robot-1").read(10)?;
    /// assert_eq!(packers.ack_many(batch.iter().map(|order| order.id))?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XACK")]
    pub fn ack_many(&self, ids: impl IntoIterator<Item = StreamId>) -> Result<usize> {
        self.ack_all(&ids.into_iter().collect::<Ids>())
    }

    #[inline]
    pub(crate) fn ack_all(&self, ids: &[StreamId]) -> Result<usize> {
        self.stream.open(|slot| {
            slot.count_lookup();
            self.edit_in(slot, |group, _, _| ids.iter().filter(|&&id| group.ack(id)).count())
        })
    }

    /// Acknowledges entries and removes them from the stream, and says what became of each. One
    /// that was not pending is left alone. Takes O(log n) time for each id and group.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchGroup`] if the group has not been created.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::{References, EntryRemoval};
    ///
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let id = orders.add([("item", "kettle")])?;
    /// packers.consumer("robot-1").read(10)?;
    /// assert_eq!(packers.ack_and_remove([id], References::Respect)?, [EntryRemoval::Removed]);
    /// assert!(orders.is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XACKDEL")]
    pub fn ack_and_remove(
        &self,
        ids: impl IntoIterator<Item = StreamId>,
        references: References,
    ) -> Result<Vec<EntryRemoval>> {
        let ids: Ids = ids.into_iter().collect();
        let outcomes = self.stream.open(|slot| {
            slot.count_lookup();
            slot.edit(|stream: &mut Box<Stream>, edit| {
                stream.groups.get(&self.name)?;
                announcing_removal(stream, edit, |stream| {
                    ids.iter()
                        .map(|&id| stream.ack_and_remove(&self.name, id, references))
                        .collect()
                })
            })
        });
        outcomes?.ok_or_else(|| Error::NoSuchKey)
    }

    /// Takes pending entries from their consumers, so that any other can claim them at once, and
    /// returns how many were pending. Takes O(log p) time for each.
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
    /// packers.release([id], keyloft::stream::Nack::Fail)?;
    /// let an_hour = std::time::Duration::from_secs(3600);
    /// assert_eq!(packers.consumer("robot-2").claim([id], an_hour)?.len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XNACK")]
    pub fn release(&self, ids: impl IntoIterator<Item = StreamId>, nack: Nack) -> Result<usize> {
        self.release_all(&ids.into_iter().collect::<Ids>(), nack, false)
    }

    /// Like [`release`](Self::release), but first makes any entry of the stream pending.
    ///
    /// # Errors
    ///
    /// As for `release`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let unread = orders.add([("item", "kettle")])?;
    /// assert_eq!(packers.force_release([unread], keyloft::stream::Nack::Fail)?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XNACK")]
    pub fn force_release(
        &self,
        ids: impl IntoIterator<Item = StreamId>,
        nack: Nack,
    ) -> Result<usize> {
        self.release_all(&ids.into_iter().collect::<Ids>(), nack, true)
    }

    pub(crate) fn release_all(&self, ids: &[StreamId], nack: Nack, force: bool) -> Result<usize> {
        self.stream.open(|slot| {
            if force {
                self.admit_forced(slot, None, ids)?;
            }
            let released = self.edit_in(slot, |group, history, _| {
                ids.iter().filter(|&&id| group.release(history, id, nack, force)).count()
            })?;
            if released > 0 {
                slot.mark_ready();
            }
            Ok(released)
        })
    }

    /// Lists the pending entries whose ids are in a range, and that pass a filter.
    ///
    /// Takes O(log p) time, and O(1) for each entry that it looks at.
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
    /// let pending = packers.pending(.., Default::default())?;
    /// assert_eq!((pending[0].id, pending[0].deliveries), (id, 1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XPENDING")]
    pub fn pending(
        &self,
        ids: impl RangeBounds<StreamId>,
        filter: PendingFilter<'_>,
    ) -> Result<Vec<PendingEntry>> {
        let ids = inclusive(ids);
        self.look_at_time(|group, now_ms| group.list_pending(ids, filter, now_ms))
    }

    /// Counts the pending entries, in all and for each consumer. Takes O(consumers) time.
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
    /// assert_eq!(packers.pending_summary()?.consumers, [("robot-1".into(), 1)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XPENDING")]
    pub fn pending_summary(&self) -> Result<PendingSummary> {
        self.look(|group, _| group.summary())
    }

    /// Describes the group. Takes O(1) time.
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
    /// orders.add([("item", "kettle")])?;
    /// assert_eq!(packers.info()?.lag, Some(1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XINFO")]
    pub fn info(&self) -> Result<GroupInfo> {
        self.look(|group, history| group.info(history, self.name[..].into()))
    }

    /// Describes the consumers, by name. Takes O(consumers) time.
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
    /// assert_eq!(packers.consumers()?[0].pending, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XINFO")]
    pub fn consumers(&self) -> Result<Vec<ConsumerInfo>> {
        self.look_at_time(Group::consumers)
    }
}
