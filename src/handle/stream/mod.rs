//! Streams: [`StreamRef`], its groups and consumers, and what their methods take and return.
//!
//! ```
//! use keyloft::stream::Start;
//!
//! # let store = keyloft::Store::new();
//! let orders = store.stream("orders");
//! let packers = orders.group("packers");
//! packers.create(Start::Beginning)?;
//! orders.add([("item", "kettle")])?;
//!
//! for order in packers.consumer("robot-1").read(10)? {
//!     assert_eq!(order.get("item").unwrap(), "kettle");
//!     packers.ack(order.id)?;
//! }
//! # Ok::<(), keyloft::Error>(())
//! ```

mod blocking;
mod consumer;
pub(crate) mod decode;
mod group;
mod read;

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::time::Duration;

use smallvec::SmallVec;

pub use self::consumer::ConsumerRef;
pub use self::group::GroupRef;
use super::define::common;
use super::{Bytes, Codec, Encode, KeyRef, Source, Store};
use crate::error::{Error, Result};
use crate::keyspace::{Edit, Event, Slot};
pub use crate::object::stream::options::{
    AddOptions, ClaimOptions, DeliveredAt, Idempotency, Nack, NewId, PendingFilter, ReadOptions,
    References, Start, Trim,
};
use crate::object::stream::producers::{MAX_KEYS, WINDOW_SECONDS};
pub use crate::object::stream::reports::{
    Claimed, ConsumerInfo, Delivery, Entry, EntryRemoval, GroupInfo, IdempotencyInfo, PendingEntry,
    PendingSummary, StreamInfo,
};
use crate::object::stream::{Added, BadLastId, BadRecord, Fields, Stream};
use crate::stream_id::StreamId;
use crate::value::Value;

const TRIMMED: Event = Event::stream("xtrim");
const REMOVED: Event = Event::stream("xdel");

/// A caller's ids, collected before any lock is taken.
type Ids = SmallVec<[StreamId; 8]>;

/// A handle on a stream: a log of entries, each with a growing id and some named fields.
///
/// Reading takes nothing away, and the key stays when the last entry is removed. To share
/// entries out among workers, use a [`group`](StreamRef::group). Every method fails with
/// [`Error::WrongType`] if the key holds something other than a stream.
///
/// # Examples
///
/// ```
/// # let store = keyloft::Store::new();
/// let readings = store.stream("readings");
/// let id = readings.add([("celsius", 19)])?;
/// readings.add([("celsius", 21)])?;
/// let since = readings.range(id.., None)?;
/// assert_eq!(since[1].get("celsius").unwrap().parse::<i32>()?, 21);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[must_use = "a handle does nothing until one of its methods is called"]
pub struct StreamRef<'a, S: Source = Store, T = Value> {
    key: KeyRef<'a, S>,
    codec: PhantomData<fn() -> T>,
}

common!(StreamRef<; T>, stream, "the stream");

impl<'a, S: Source, T> StreamRef<'a, S, T> {
    #[inline]
    fn from_key(key: KeyRef<'a, S>) -> Self {
        Self { key, codec: PhantomData }
    }

    /// Returns the same handle, whose fields take and give values of another type, as do its
    /// groups and consumers. The names of fields stay bytes. See [`Codec`] for the types.
    ///
    /// A read that meets a value of another type fails with [`Error::Decode`]. Its entries stay in
    /// the stream, and a consumer's are pending as after any read.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let readings = store.stream("readings").of::<f64>();
    /// readings.add([("celsius", 19.5)])?;
    /// assert_eq!(readings.range(.., 1)?[0].get("celsius"), Some(&19.5));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn of<U: Codec>(self) -> StreamRef<'a, S, U> {
        StreamRef::from_key(self.key)
    }
}

impl<S: Source, T> StreamRef<'_, S, T> {
    /// Adds an entry with an id from the clock, and returns the id. Creates the stream if need be.
    ///
    /// Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if there is no field, and [`Error::StreamExhausted`] if the
    /// stream has reached [`StreamId::MAX`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let logins = store.stream("logins");
    /// let first = logins.add([("user", "mina"), ("from", "Oslo")])?;
    /// assert!(logins.add([("user", "ola")])? > first);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XADD")]
    #[inline]
    pub fn add(
        &self,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
    ) -> Result<StreamId> {
        self.add_with(fields, AddOptions::default())
    }

    /// Like [`add`](Self::add), with [`AddOptions`], or just an id, a [`Trim`] or an
    /// [`Idempotency`].
    ///
    /// # Errors
    ///
    /// As for `add`, and [`Error::StreamIdTooSmall`] if the id would not be above the last one.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::{Idempotency, Trim};
    ///
    /// # let store = keyloft::Store::new();
    /// let payments = store.stream("payments");
    /// let once = Idempotency::Key { producer: b"till-1", key: b"receipt-7" };
    /// let id = payments.add_with([("cents", 250)], once)?;
    /// assert_eq!(payments.add_with([("cents", 250)], once)?, id);
    ///
    /// payments.add_with([("cents", 90)], Trim::max_len(1))?;
    /// assert_eq!(payments.len()?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XADD")]
    #[inline]
    pub fn add_with<'o>(
        &self,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
        options: impl Into<AddOptions<'o>>,
    ) -> Result<StreamId> {
        with_fields(fields, |fields| self.append(fields, &options.into(), true))?
            .ok_or_else(|| Error::NoSuchKey)
    }

    /// Like [`add_with`](Self::add_with), but returns `None` if the key is absent.
    ///
    /// # Errors
    ///
    /// As for `add_with`.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::AddOptions;
    ///
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.stream("chat").add_if_exists([("text", "hi")], AddOptions::default())?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "NOMKSTREAM")]
    pub fn add_if_exists<'o>(
        &self,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
        options: impl Into<AddOptions<'o>>,
    ) -> Result<Option<StreamId>> {
        with_fields(fields, |fields| self.append(fields, &options.into(), false))
    }

    /// Returns `None` if the key is absent and may not be created.
    pub(crate) fn append(
        &self,
        fields: &Fields<'_>,
        options: &AddOptions<'_>,
        may_create: bool,
    ) -> Result<Option<StreamId>> {
        options.check(fields)?;
        let add = |stream: &mut Box<Stream>, edit: &mut Edit<'_>| {
            let limits = &edit.rules.limits;
            fields.as_flattened().iter().try_for_each(|text| limits.check_len(text.len()))?;
            Ok(Some(match stream.add(fields, options, limits, edit.now.unix_ms())? {
                Added::Duplicate(id) => id,
                Added::New { id, trimmed } => {
                    edit.announce(Event::stream("xadd"));
                    if trimmed > 0 {
                        edit.announce(TRIMMED);
                    }
                    id
                }
            }))
        };
        self.key.open(|slot| {
            if !may_create && !slot.exists() {
                return Ok(None);
            }
            let groups = if slot.is_bounded() { group_count(slot)? } else { 0 };
            slot.write_to(Stream::growth_by_entry(fields, options, groups), add)
        })
    }

    /// Removes an entry, and returns whether it was there. Its id stays in any pending list.
    ///
    /// Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let chat = store.stream("chat");
    /// assert!(chat.remove(chat.add([("text", "oops")])?)?);
    /// assert!(chat.is_empty()? && chat.exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XDEL")]
    pub fn remove(&self, id: StreamId) -> Result<bool> {
        Ok(self.remove_many([id])? == 1)
    }

    /// Removes entries, and returns how many were there. Takes O(log n) time for each.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let chat = store.stream("chat");
    /// let id = chat.add([("text", "oops")])?;
    /// assert_eq!(chat.remove_many([id, id])?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XDEL")]
    pub fn remove_many(&self, ids: impl IntoIterator<Item = StreamId>) -> Result<usize> {
        let outcomes = self.remove_with(ids, References::Keep)?;
        Ok(outcomes.into_iter().filter(|outcome| *outcome == EntryRemoval::Removed).count())
    }

    /// Removes entries with regard to the groups that need them, and says what became of each.
    ///
    /// Takes O(log n) time for each id and group.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::{References, EntryRemoval, Start};
    ///
    /// # let store = keyloft::Store::new();
    /// let orders = store.stream("orders");
    /// orders.group("packers").create(Start::Beginning)?;
    /// let unread = orders.add([("item", "kettle")])?;
    /// assert_eq!(orders.remove_with([unread], References::Respect)?, [EntryRemoval::Needed]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XDELEX")]
    pub fn remove_with(
        &self,
        ids: impl IntoIterator<Item = StreamId>,
        references: References,
    ) -> Result<Vec<EntryRemoval>> {
        let ids: Ids = ids.into_iter().collect();
        let outcomes = self.key.edit(|stream: &mut Box<Stream>, edit| {
            Ok(announcing_removal(stream, edit, |stream| {
                ids.iter().map(|&id| stream.remove(id, references)).collect()
            }))
        })?;
        Ok(outcomes.unwrap_or_else(|| vec![EntryRemoval::Missing; ids.len()]))
    }

    /// Removes the oldest entries, and returns how many.
    ///
    /// Takes O(1) time for each block that goes, or for each entry and group if groups matter.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::Trim;
    ///
    /// # let store = keyloft::Store::new();
    /// let log = store.stream("log");
    /// log.add([("line", "starting")])?;
    /// let ready = log.add([("line", "ready")])?;
    /// assert_eq!(log.trim(Trim::min_id(ready))?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XTRIM")]
    pub fn trim(&self, trim: Trim) -> Result<usize> {
        let trimmed = self.key.edit(|stream: &mut Box<Stream>, edit| {
            let trimmed = stream.trim(trim, &edit.rules.limits);
            if trimmed > 0 {
                edit.announce(TRIMMED);
            }
            Ok(trimmed)
        });
        Ok(trimmed?.unwrap_or(0))
    }

    /// Sets the id that new entries must be above, and those counts of [`StreamInfo`] that are
    /// given. This is for rebuilding a stream. Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`]; [`Error::StreamIdTooSmall`] if an entry has a higher id;
    /// [`Error::InvalidArgument`] if a removed one had, or more entries are there than were added.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::StreamId;
    ///
    /// # let store = keyloft::Store::new();
    /// let log = store.stream("log");
    /// log.add_with([("line", "one")], StreamId::new(1, 0))?;
    /// log.set_last_id(StreamId::new(9, 0), None, None)?;
    /// assert!(log.add_with([("line", "two")], StreamId::new(2, 0)).is_err());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XSETID")]
    pub fn set_last_id(
        &self,
        id: StreamId,
        entries_added: Option<u64>,
        max_removed_id: Option<StreamId>,
    ) -> Result<()> {
        Ok(self.try_set_last_id(id, entries_added, max_removed_id)??)
    }

    /// Like [`set_last_id`](Self::set_last_id), but says which rule the arguments break.
    #[inline]
    pub(crate) fn try_set_last_id(
        &self,
        id: StreamId,
        entries_added: Option<u64>,
        max_removed_id: Option<StreamId>,
    ) -> Result<Result<(), BadLastId>> {
        let done = self.key.edit(|stream: &mut Box<Stream>, edit| {
            let outcome = stream.set_last_id(id, entries_added, max_removed_id);
            Ok(outcome.inspect(|()| edit.notify(Event::stream("xsetid"))))
        });
        done?.ok_or_else(|| Error::NoSuchKey)
    }

    /// Sets how long, in whole seconds, and how many of each producer's [`Idempotency`] keys are
    /// remembered. Both start at 100, and `None` leaves one as it is. A change forgets every key.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`]; [`Error::InvalidArgument`] unless the window is from a second to a
    /// day, and the number from 1 to 10,000.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let payments = store.stream("payments");
    /// payments.add([("cents", 250)])?;
    /// payments.set_idempotency_limits(None, Some(5000))?;
    /// assert_eq!(payments.info()?.unwrap().idempotency.max_keys, 5000);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XCFGSET")]
    pub fn set_idempotency_limits(
        &self,
        window: Option<Duration>,
        max_keys: Option<usize>,
    ) -> Result<()> {
        let seconds = window.map(|window| window.as_secs());
        if seconds.is_some_and(|seconds| !WINDOW_SECONDS.contains(&seconds)) {
            return Err(Error::InvalidArgument("the window must be from a second to a day"));
        } else if max_keys.is_some_and(|keys| !MAX_KEYS.contains(&keys)) {
            return Err(Error::InvalidArgument("the number of keys must be from 1 to 10,000"));
        }
        self.key.open(|slot| {
            let growth = slot.view::<Box<Stream>>()?.ok_or(Error::NoSuchKey)?.growth_by_limits();
            slot.write_to(growth, |stream: &mut Box<Stream>, _| {
                stream.producers.get_or_insert_default().configure(seconds, max_keys);
                Ok(())
            })
        })
    }

    /// Remembers an entry that is there, as if it had been added with this producer and key.
    pub(crate) fn try_record(
        &self,
        (producer, key): (&[u8], &[u8]),
        id: StreamId,
    ) -> Result<Result<(), BadRecord>> {
        self.key.open(|slot| {
            let now_ms = slot.now().unix_ms();
            let stream = slot.view::<Box<Stream>>()?.ok_or(Error::NoSuchKey)?;
            let growth = stream.growth_by_limits() + Stream::growth_by_record(producer, key);
            match stream.lacks_record((producer, key), id, now_ms) {
                Ok(true) => slot.write_to(growth, |stream: &mut Box<Stream>, _| {
                    stream.record(producer, key.into(), id, now_ms);
                    Ok(Ok(()))
                }),
                other => Ok(other.map(drop)),
            }
        })
    }
}

fn group_count(slot: &Slot<'_>) -> Result<usize> {
    Ok(slot.view::<Box<Stream>>()?.map_or(0, |stream| stream.groups.len()))
}

/// Encodes a caller's fields, and lends their bytes to `then`.
#[inline]
fn with_fields<T, N: AsRef<[u8]>, V: Encode<T>, R>(
    fields: impl IntoIterator<Item = (N, V)>,
    then: impl FnOnce(&Fields<'_>) -> Result<R>,
) -> Result<R> {
    let fields: SmallVec<[(N, V); 8]> = fields.into_iter().collect();
    let mut values = SmallVec::<[Bytes<'_>; 8]>::with_capacity(fields.len());
    for (_, value) in &fields {
        values.push(value.encode()?);
    }
    let pairs = fields.iter().zip(&values).map(|((name, _), value)| [name.as_ref(), value]);
    then(&pairs.collect::<SmallVec<[_; 8]>>())
}

/// Runs `remove`, and announces it if any entry went.
fn announcing_removal<R>(
    stream: &mut Stream,
    edit: &mut Edit<'_>,
    remove: impl FnOnce(&mut Stream) -> R,
) -> R {
    let len = stream.len();
    let result = remove(stream);
    if stream.len() < len {
        edit.announce(REMOVED);
    }
    result
}

/// The same ids as `ids`, with both ends included.
pub(crate) fn inclusive(ids: impl RangeBounds<StreamId>) -> RangeInclusive<StreamId> {
    let include = |bound: Bound<&StreamId>, step: fn(StreamId) -> _, end| match bound {
        Bound::Included(id) => Some(*id),
        Bound::Excluded(id) => step(*id),
        Bound::Unbounded => Some(end),
    };
    let start = include(ids.start_bound(), StreamId::next, StreamId::MIN);
    let end = include(ids.end_bound(), StreamId::previous, StreamId::MAX);
    let (start, end) = start.zip(end).unwrap_or((StreamId::MAX, StreamId::MIN));
    start..=end
}
