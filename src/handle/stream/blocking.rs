//! Reads that wait for an entry.

use std::time::Duration;

use super::{ConsumerRef, Delivery, Entry, GroupRef, ReadOptions, Start, StreamRef, decode};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Access, Codec, Locked, Store};
use crate::keyspace::Terms;
use crate::kind::Kind;
use crate::value::Value;

/// The streams that have something to read, each with its key.
type Batches = Vec<(Value, Vec<Entry>)>;

/// What to wait for, and how to try.
type Plan<A> = (Terms, A);

impl Store {
    fn plan_read<K: AsRef<[u8]>, P: Into<Start>>(
        &self,
        streams: impl IntoIterator<Item = (K, P)>,
        count: Option<usize>,
    ) -> Plan<impl FnMut(&Locked<'_>) -> Result<Option<Batches>> + Send + 'static> {
        let own = |(key, start): (K, P)| (Value::from(key.as_ref()), start.into());
        let mut streams: Vec<(Value, Start)> = streams.into_iter().map(own).collect();
        let terms = Terms::new(Kind::Stream, streams.iter().map(|(key, _)| self.id(key)));
        // A count of 0 could never be served.
        let count = count.map(|count| count.max(1));
        let attempt = move |locked: &Locked<'_>| {
            let mut batches = Batches::new();
            for (key, start) in &mut streams {
                let stream = locked.stream(&*key);
                // The end is where it was at the first try.
                let after = match *start {
                    Start::After(id) => id,
                    start => stream.resolve(start)?.unwrap_or_default(),
                };
                *start = after.into();
                let entries = stream.read(after, count)?;
                batches.extend((!entries.is_empty()).then(|| (key.clone(), entries)));
            }
            Ok((!batches.is_empty()).then_some(batches))
        };
        (terms, attempt)
    }

    /// Like [`StreamRef::blocking_read`], for several streams. Returns each that has entries,
    /// with its key.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::Start;
    ///
    /// # let store = keyloft::Store::new();
    /// store.stream("alerts").add([("level", "high")])?;
    /// let streams = [("news", Start::End), ("alerts", Start::Beginning)];
    /// assert_eq!(store.blocking_read_streams(streams, 10, None)?[0].0, "alerts");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XREAD")]
    pub fn blocking_read_streams(
        &self,
        streams: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Into<Start>)>,
        count: impl Into<Option<usize>>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Vec<(Value, Vec<Entry>)>> {
        let (terms, attempt) = self.plan_read(streams, count.into());
        Ok(self.block(terms, timeout.into(), attempt)?.unwrap_or_default())
    }

    /// Like [`blocking_read_streams`](Self::blocking_read_streams), as a future for any runtime.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::stream::Start;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// # let store = keyloft::Store::new();
    /// store.stream("alerts").add([("level", "high")])?;
    /// let streams = [("news", Start::End), ("alerts", Start::Beginning)];
    /// assert_eq!(store.read_streams_async(streams, 10, None).await?[0].0, "alerts");
    /// # Ok(())
    /// # }
    /// ```
    #[doc(alias = "XREAD")]
    pub async fn read_streams_async(
        &self,
        streams: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Into<Start>)>,
        count: impl Into<Option<usize>>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Vec<(Value, Vec<Entry>)>> {
        let (terms, attempt) = self.plan_read(streams, count.into());
        let batches = self.block_async(terms, timeout.into(), attempt).await?;
        Ok(batches.unwrap_or_default())
    }
}

fn decode_only<T: Codec>(mut batches: Batches) -> Result<Vec<Entry<T::Item>>> {
    decode::entries::<T>(batches.pop().map(|(_, entries)| entries).unwrap_or_default())
}

impl<T: Codec> StreamRef<'_, Store, T> {
    /// Returns up to `count` entries that come after `start`, and waits until there is at least
    /// one. Returns none if `timeout` passes first; `None` waits for ever. The stream need not
    /// exist yet, and every waiting reader gets every entry.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let writer = store.stream("news").into_owned();
    /// std::thread::spawn(move || writer.add([("headline", "rain")]));
    /// let news = store.stream("news").blocking_read(keyloft::stream::Start::Beginning, 10, None)?;
    /// assert_eq!(news[0].get("headline").unwrap(), "rain");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XREAD")]
    pub fn blocking_read(
        &self,
        start: impl Into<Start>,
        count: impl Into<Option<usize>>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Vec<Entry<T::Item>>> {
        self.source()
            .blocking_read_streams([(self.id().name, start)], count, timeout)
            .and_then(decode_only::<T>)
    }

    /// Like [`blocking_read`](Self::blocking_read), as a future for any runtime. [`Start::End`] is
    /// the end when the future is first polled.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a stream.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// # let store = keyloft::Store::new();
    /// let news = store.stream("news");
    /// let (old, new) = (news.add([("headline", "rain")])?, news.add([("headline", "sun")])?);
    /// assert_eq!(news.read_async(old, 10, None).await?[0].id, new);
    /// # Ok(())
    /// # }
    /// ```
    #[doc(alias = "XREAD")]
    pub async fn read_async(
        &self,
        start: impl Into<Start>,
        count: impl Into<Option<usize>>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Vec<Entry<T::Item>>> {
        self.source()
            .read_streams_async([(self.id().name, start)], count, timeout)
            .await
            .and_then(decode_only::<T>)
    }
}

impl GroupRef<'_, Locked<'_>> {
    /// Has waiting reads try again when the next entry has been pending for `min_idle`.
    pub(crate) fn remind_when_idle(&self, min_idle: Duration) -> Result<()> {
        if let Some(due_ms) =
            self.edit(|group, history, _| group.next_idle_ms(history, min_idle))?
        {
            self.stream.source().scope.remind(self.stream.id(), due_ms);
        }
        Ok(())
    }
}

impl ConsumerRef<'_, Locked<'_>> {
    /// Reads for a blocking call, whose caller may go away before it has the entries.
    pub(crate) fn read_undoably(&self, options: ReadOptions) -> Result<Vec<Delivery>> {
        let GroupRef { stream, name } = &self.group;
        let scope = stream.source().scope;
        let mut changes = scope.is_undoable().then(Vec::new);
        let batch = self.read_recording(options, &mut changes)?;
        if let Some(changes) = changes.filter(|changes| !changes.is_empty()) {
            let [key, group, consumer] = [stream.id().name, name, &self.name].map(Value::from);
            let db = stream.id().db;
            scope.on_cancel(move |scope| {
                let locked = Locked::new(scope, db);
                let group = locked.stream(&key).group(&group);
                group.stream.open(|slot| {
                    group.edit_in(slot, |group, _, _| group.put_back(&consumer, &changes))?;
                    slot.mark_ready();
                    Ok(())
                })
            });
        }
        Ok(batch)
    }
}

impl<T: Codec> ConsumerRef<'_, Store, T> {
    fn plan_read(
        &self,
        mut options: ReadOptions,
        timeout: Option<Duration>,
    ) -> Plan<impl FnMut(&Locked<'_>) -> Result<Option<Vec<Delivery>>> + Send + 'static> {
        let key = self.group.stream.id();
        // If one consumer finds nothing, so will all others of its group that claim as it does.
        let idle = options.claim_idle.map_or(u128::MAX, |idle| idle.as_nanos()).to_le_bytes();
        let wanted = Value::from([&idle[..], &self.group.name].concat());
        let terms = Terms::new(Kind::Stream, [key]).waking_on_delete(true).competing_for(wanted);
        let [key, group, name] = [key.name, &self.group.name, &self.name].map(Value::from);
        // A count of 0 could never be served.
        options.count = options.count.map(|count| count.max(1));
        let awaited_idle = options.claim_idle.filter(|_| timeout != Some(Duration::ZERO));
        let attempt = move |locked: &Locked<'_>| {
            let group = locked.stream(&key).group(&group);
            let batch = group.consumer(&name).read_undoably(options)?;
            if batch.is_empty() {
                awaited_idle.map(|min_idle| group.remind_when_idle(min_idle)).transpose()?;
                return Ok(None);
            }
            Ok(Some(batch))
        };
        (terms, attempt)
    }

    /// Like [`read`](Self::read), but waits until there is at least one entry, new or idle
    /// enough to claim. Returns none if `timeout` passes first; `None` waits for ever. Consumers
    /// are served in the order in which they began to wait.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] or [`Error::NoSuchGroup`] if the stream or the group is not there, or
    /// goes during the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// let writer = orders.into_owned();
    /// std::thread::spawn(move || writer.add([("item", "kettle")]));
    /// assert_eq!(packers.consumer("robot-1").blocking_read(10, None)?.len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "XREADGROUP")]
    pub fn blocking_read(
        &self,
        options: impl Into<ReadOptions>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Vec<Delivery<T::Item>>> {
        let timeout = timeout.into();
        let (terms, attempt) = self.plan_read(options.into(), timeout);
        let served = self.group.stream.source().block(terms, timeout, attempt)?;
        decode::deliveries::<T>(served.unwrap_or_default())
    }

    /// Like [`blocking_read`](Self::blocking_read), as a future for any runtime.
    ///
    /// Dropping the future loses nothing. New entries that it had been served go to the group's
    /// next read, and claimed ones go back to their earlier consumer.
    ///
    /// # Errors
    ///
    /// As for `blocking_read`.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// # let store = keyloft::Store::new();
    /// # let orders = store.stream("orders");
    /// # let packers = orders.group("packers");
    /// # packers.create(keyloft::stream::Start::Beginning)?;
    /// orders.add([("item", "kettle")])?;
    /// assert_eq!(packers.consumer("robot-1").read_async(10, None).await?.len(), 1);
    /// # Ok(())
    /// # }
    /// ```
    #[doc(alias = "XREADGROUP")]
    pub async fn read_async(
        &self,
        options: impl Into<ReadOptions>,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Vec<Delivery<T::Item>>> {
        let timeout = timeout.into();
        let (terms, attempt) = self.plan_read(options.into(), timeout);
        let served = self.group.stream.source().block_async(terms, timeout, attempt).await?;
        decode::deliveries::<T>(served.unwrap_or_default())
    }
}
