//! Reading a stream, which changes nothing.

use std::ops::{Bound, RangeBounds};

use super::{Entry, GroupInfo, Start, StreamInfo, StreamRef, decode, inclusive};
use crate::end::End;
use crate::error::{Error, Result};
use crate::handle::{Codec, Source};
use crate::object::stream::{FromPacked, Stream};
use crate::stream_id::StreamId;

impl<S: Source, T: Codec> StreamRef<'_, S, T> {
    /// An absent key gives the default.
    #[inline]
    fn look<R: Default>(&self, look: impl FnOnce(&Stream) -> R) -> Result<R> {
        Ok(self.key.view::<Box<Stream>, _>(look)?.unwrap_or_default())
    }

    /// Returns whether there is a stream, as a write would find out: this is no hit or miss.
    #[inline]
    pub(crate) fn is_present(&self) -> Result<bool> {
        self.key.open(|slot| Ok(slot.view::<Box<Stream>>()?.is_some()))
    }

    /// Returns the id that `start` stands for now, or `None` if the key is absent.
    pub(crate) fn resolve(&self, start: Start) -> Result<Option<StreamId>> {
        self.look(|stream| Some(stream.history.resolve(start)))
    }

    /// Returns the number of entries, which is 0 if the key is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.stream("log").add([("line", "ready")])?;
    /// assert_eq!(store.stream("log").len()?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XLEN")]
    pub fn len(&self) -> Result<usize> {
        self.look(Stream::len)
    }

    /// Returns whether there are no entries. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::Store::new().stream("log").is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Returns the entry with this id, if there is one. Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let log = store.stream("log");
    /// let id = log.add([("line", "ready")])?;
    /// assert_eq!(log.get(id)?.unwrap().get("line").unwrap(), "ready");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn get(&self, id: StreamId) -> Result<Option<Entry<T::Item>>> {
        let entry = self.look(|stream| stream.history.log.get(id).map(Entry::from))?;
        entry.map(Entry::decode::<T>).transpose()
    }

    /// Returns the first `count` entries whose ids are in a range, or with `None` all of them.
    ///
    /// Takes O(log n) time, and O(1) for each entry.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let log = store.stream("log");
    /// let (one, two) = (log.add([("line", 1)])?, log.add([("line", 2)])?);
    /// assert_eq!(log.range(.., 1)?[0].id, one);
    /// assert_eq!(log.range(one..two, None)?.len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XRANGE")]
    pub fn range(
        &self,
        ids: impl RangeBounds<StreamId>,
        count: impl Into<Option<usize>>,
    ) -> Result<Vec<Entry<T::Item>>> {
        decode::entries::<T>(self.range_from(End::Front, ids, count.into())?)
    }

    /// Like [`range`](Self::range), but starts from the newest. The range still runs upwards.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let log = store.stream("log");
    /// log.add([("line", 1)])?;
    /// let newest = log.add([("line", 2)])?;
    /// assert_eq!(log.rev_range(.., 1)?[0].id, newest);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XREVRANGE")]
    pub fn rev_range(
        &self,
        ids: impl RangeBounds<StreamId>,
        count: impl Into<Option<usize>>,
    ) -> Result<Vec<Entry<T::Item>>> {
        decode::entries::<T>(self.range_from(End::Back, ids, count.into())?)
    }

    pub(crate) fn range_from<R: FromPacked>(
        &self,
        end: End,
        ids: impl RangeBounds<StreamId>,
        count: Option<usize>,
    ) -> Result<Vec<R>> {
        let (ids, count) = (inclusive(ids), count.unwrap_or(usize::MAX));
        self.look(|stream| match end {
            End::Front => stream.range(ids, count),
            End::Back => stream.rev_range(ids, count),
        })
    }

    /// Returns up to `count` entries that come after an id, which is how to page through a stream.
    ///
    /// Takes O(log n) time, and O(1) for each entry.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let log = store.stream("log");
    /// let (one, two) = (log.add([("line", 1)])?, log.add([("line", 2)])?);
    /// assert_eq!(log.read(one, 10)?[0].id, two);
    /// assert!(log.read(two, 10)?.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XREAD")]
    pub fn read(
        &self,
        after: StreamId,
        count: impl Into<Option<usize>>,
    ) -> Result<Vec<Entry<T::Item>>> {
        self.range((Bound::Excluded(after), Bound::Unbounded), count)
    }

    /// Describes the stream, or returns `None` if the key is absent.
    ///
    /// Takes O(log n) time, and O(1) for each idempotent producer.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let log = store.stream("log");
    /// log.remove(log.add([("line", "oops")])?)?;
    /// let info = log.info()?.unwrap();
    /// assert_eq!((info.len, info.entries_added), (0, 1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XINFO")]
    pub fn info(&self) -> Result<Option<StreamInfo>> {
        self.look_at_time(|stream, now_ms| stream.info(now_ms))
    }

    /// Describes the consumer groups, by name. Takes O(1) time for each.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] if there is no stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let orders = store.stream("orders");
    /// orders.group("packers").create(keyloft::stream::Start::End)?;
    /// assert_eq!(orders.groups()?[0].name, "packers");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XINFO")]
    pub fn groups(&self) -> Result<Vec<GroupInfo>> {
        let groups = self.look(|Stream { history, groups, .. }| {
            Some(groups.iter().map(|(name, group)| group.info(history, name.clone())).collect())
        });
        groups?.ok_or_else(|| Error::NoSuchKey)
    }

    /// Reads the stream and the clock. Returns `None` if the key is absent.
    pub(super) fn look_at_time<R>(
        &self,
        look: impl FnOnce(&Stream, i64) -> R,
    ) -> Result<Option<R>> {
        self.key.open(|slot| {
            slot.count_lookup();
            slot.touch();
            Ok(slot.view::<Box<Stream>>()?.map(|stream| look(stream, slot.now().unix_ms())))
        })
    }
}
