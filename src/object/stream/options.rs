//! What a caller can ask of a stream.

use std::time::{Duration, SystemTime};

use crate::stream_id::StreamId;

/// How a new entry gets its id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NewId {
    /// From the clock, or just after the last id if the clock is not past it.
    #[default]
    Auto,
    /// The next sequence number within this millisecond.
    Within(u64),
    /// This id.
    Exact(StreamId),
}

impl From<StreamId> for NewId {
    fn from(id: StreamId) -> Self {
        Self::Exact(id)
    }
}

/// What removing an entry does about the groups that still need it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum References {
    /// The entry goes, and its id stays in pending lists.
    #[default]
    #[doc(alias = "KEEPREF")]
    Keep,
    /// The entry goes, and its id leaves every pending list.
    #[doc(alias = "DELREF")]
    Remove,
    /// The entry goes only if every group has read and acknowledged it.
    #[doc(alias = "ACKED")]
    Respect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Threshold {
    MaxLen(usize),
    MinId(StreamId),
}

/// Which of a stream's oldest entries to remove.
///
/// # Examples
///
/// ```
/// use keyloft::stream::Trim;
///
/// # let store = keyloft::Store::new();
/// let log = store.stream("log");
/// for line in 0..250 {
///     log.add([("line", line)])?;
/// }
/// assert_eq!(log.trim(Trim::max_len(120).approximate())?, 100);
/// assert_eq!(log.trim(Trim::max_len(120))?, 30);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Trim {
    pub(crate) threshold: Threshold,
    pub(crate) approximate: bool,
    /// The most entries that an approximate trim removes, if that is not the default.
    pub(crate) limit: Option<usize>,
    pub(crate) references: References,
}

impl Trim {
    const fn new(threshold: Threshold) -> Self {
        Self { threshold, approximate: false, limit: None, references: References::Keep }
    }

    /// Keeps the newest `len` entries.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::Trim;
    /// let latest = Trim::max_len(1000);
    /// ```
    #[doc(alias = "MAXLEN")]
    pub const fn max_len(len: usize) -> Self {
        Self::new(Threshold::MaxLen(len))
    }

    /// Keeps the entries from `id` on.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::Trim;
    /// let recent = Trim::min_id(keyloft::StreamId::new(1_700_000_000_000, 0));
    /// ```
    #[doc(alias = "MINID")]
    pub const fn min_id(id: StreamId) -> Self {
        Self::new(Threshold::MinId(id))
    }

    /// Removes only whole blocks, by default of up to 100 entries each and 10,000 in all.
    /// This is cheaper, and may keep more than was asked.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::Trim;
    /// let about_a_thousand = Trim::max_len(1000).approximate();
    /// ```
    pub const fn approximate(self) -> Self {
        Self { approximate: true, ..self }
    }

    /// Like [`Trim::approximate`], but removes at most `limit` entries.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::Trim;
    /// let gently = Trim::max_len(1000).approximate_up_to(500);
    /// ```
    #[doc(alias = "LIMIT")]
    pub const fn approximate_up_to(self, limit: usize) -> Self {
        Self { approximate: true, limit: Some(limit), ..self }
    }

    /// Says what to do about entries that groups still need.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::{References, Trim};
    /// let what_is_done = Trim::max_len(0).references(References::Respect);
    /// ```
    pub const fn references(self, references: References) -> Self {
        Self { references, ..self }
    }
}

/// A place in a stream, after which reading starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Before every entry.
    Beginning,
    /// After every entry so far, so that only new ones are read.
    #[doc(alias = "$")]
    End,
    /// After this id.
    After(StreamId),
}

impl From<StreamId> for Start {
    fn from(id: StreamId) -> Self {
        Self::After(id)
    }
}

/// How a consumer reads from its group. By default it takes every new entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ReadOptions {
    pub(crate) count: Option<usize>,
    pub(crate) claim_idle: Option<Duration>,
    pub(crate) auto_ack: bool,
}

impl ReadOptions {
    /// Returns at most `count` entries.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::ReadOptions;
    /// let batch = ReadOptions::default().take(10);
    /// ```
    #[doc(alias = "COUNT")]
    pub fn take(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    /// First takes over the entries that have been pending for `min_idle`, or were released.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use keyloft::stream::ReadOptions;
    /// let rescuing = ReadOptions::default().claim_idle(Duration::from_secs(30));
    /// ```
    #[doc(alias = "CLAIM")]
    pub fn claim_idle(self, min_idle: Duration) -> Self {
        Self { claim_idle: Some(min_idle), ..self }
    }

    /// Counts new entries as acknowledged at once.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::ReadOptions;
    /// let at_most_once = ReadOptions::default().auto_ack();
    /// ```
    #[doc(alias = "NOACK")]
    pub fn auto_ack(self) -> Self {
        Self { auto_ack: true, ..self }
    }
}

/// A number is the most entries to return.
impl From<usize> for ReadOptions {
    fn from(count: usize) -> Self {
        Self::default().take(count)
    }
}

/// When a claimed entry counts as delivered. A time in the future, or before 1970, means now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeliveredAt {
    /// At the time of the claim.
    #[default]
    Now,
    /// This long before the claim.
    #[doc(alias = "IDLE")]
    Ago(Duration),
    /// At this time.
    #[doc(alias = "TIME")]
    Time(SystemTime),
}

/// How a consumer takes over pending entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ClaimOptions {
    pub(crate) min_idle: Duration,
    pub(crate) delivered_at: DeliveredAt,
    pub(crate) deliveries: Option<u64>,
    pub(crate) force: bool,
    pub(crate) last_id: Option<StreamId>,
    pub(crate) ids_only: bool,
}

impl ClaimOptions {
    /// Leaves alone what was delivered less than `min_idle` ago.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use keyloft::stream::ClaimOptions;
    /// let stalled = ClaimOptions::default().min_idle(Duration::from_secs(30));
    /// ```
    pub fn min_idle(self, min_idle: Duration) -> Self {
        Self { min_idle, ..self }
    }

    /// Sets the new time of delivery.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use keyloft::stream::{ClaimOptions, DeliveredAt};
    /// let earlier = DeliveredAt::Ago(Duration::from_secs(5));
    /// let backdated = ClaimOptions::default().delivered_at(earlier);
    /// ```
    pub fn delivered_at(self, delivered_at: DeliveredAt) -> Self {
        Self { delivered_at, ..self }
    }

    /// Sets the count of deliveries, which otherwise grows by one.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::ClaimOptions;
    /// let afresh = ClaimOptions::default().deliveries(1);
    /// ```
    #[doc(alias = "RETRYCOUNT")]
    pub fn deliveries(self, count: u64) -> Self {
        Self { deliveries: Some(count), ..self }
    }

    /// Also takes entries that are not pending.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::ClaimOptions;
    /// let regardless = ClaimOptions::default().force();
    /// ```
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Moves the group's last delivered id forward to `id`.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::ClaimOptions;
    /// let caught_up = ClaimOptions::default().last_id(keyloft::StreamId::new(9, 0));
    /// ```
    #[doc(alias = "LASTID")]
    pub fn last_id(self, id: StreamId) -> Self {
        Self { last_id: Some(id), ..self }
    }

    /// Returns entries without their fields, and does not count a delivery.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::ClaimOptions;
    /// let brief = ClaimOptions::default().ids_only();
    /// ```
    #[doc(alias = "JUSTID")]
    pub fn ids_only(self) -> Self {
        Self { ids_only: true, ..self }
    }
}

/// A duration is the least idle time.
impl From<Duration> for ClaimOptions {
    fn from(min_idle: Duration) -> Self {
        Self::default().min_idle(min_idle)
    }
}

/// What releasing an entry does to its count of deliveries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nack {
    /// The delivery does not count, as when a consumer shuts down.
    Silent,
    /// The count stays.
    Fail,
    /// The count becomes `i64::MAX`, to mark an entry that can never be handled.
    Fatal,
    /// The count becomes this.
    #[doc(alias = "RETRYCOUNT")]
    Deliveries(u64),
}

/// Which pending entries to list. The default is all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct PendingFilter<'a> {
    pub(crate) count: Option<usize>,
    pub(crate) min_idle: Duration,
    pub(crate) consumer: Option<&'a [u8]>,
}

impl<'a> PendingFilter<'a> {
    /// Lists at most `count` entries.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::PendingFilter;
    /// let first_page = PendingFilter::default().take(50);
    /// ```
    pub fn take(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Lists only those delivered at least `min_idle` ago, or released.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use keyloft::stream::PendingFilter;
    /// let stalled = PendingFilter::default().min_idle(Duration::from_secs(30));
    /// ```
    #[doc(alias = "IDLE")]
    pub fn min_idle(self, min_idle: Duration) -> Self {
        Self { min_idle, ..self }
    }

    /// Lists only those of one consumer.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::PendingFilter;
    /// let theirs = PendingFilter::default().consumer("robot-1");
    /// ```
    pub fn consumer(self, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { consumer: Some(name.as_ref()), ..self }
    }
}

/// What makes an addition safe to repeat. A stream remembers each producer's recent keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Idempotency<'a> {
    /// The producer names each message.
    #[doc(alias = "IDMP")]
    Key {
        /// Who adds the entry. Not empty.
        producer: &'a [u8],
        /// The same for each attempt at one message. Not empty.
        key: &'a [u8],
    },
    /// The key is a hash of the fields and values, in any order.
    #[doc(alias = "IDMPAUTO")]
    Content {
        /// Who adds the entry. Not empty.
        producer: &'a [u8],
    },
}

/// How to add an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct AddOptions<'a> {
    pub(crate) id: NewId,
    pub(crate) trim: Option<Trim>,
    pub(crate) idempotency: Option<Idempotency<'a>>,
}

impl<'a> AddOptions<'a> {
    /// Says how the entry gets its id.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::{AddOptions, NewId};
    /// let dated = AddOptions::default().id(NewId::Within(1_700_000_000_000));
    /// ```
    pub fn id(self, id: impl Into<NewId>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Trims the stream afterwards.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::{AddOptions, Trim};
    /// let capped = AddOptions::default().trim(Trim::max_len(1000));
    /// ```
    pub fn trim(self, trim: Trim) -> Self {
        Self { trim: Some(trim), ..self }
    }

    /// Adds nothing if the message was added lately, and returns the id that it got then. This
    /// needs [`NewId::Auto`].
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::stream::{AddOptions, Idempotency};
    /// let once = AddOptions::default().idempotency(Idempotency::Content { producer: b"till-1" });
    /// ```
    pub fn idempotency(self, idempotency: Idempotency<'a>) -> Self {
        Self { idempotency: Some(idempotency), ..self }
    }
}

impl From<StreamId> for AddOptions<'_> {
    fn from(id: StreamId) -> Self {
        Self::default().id(id)
    }
}

impl From<Trim> for AddOptions<'_> {
    fn from(trim: Trim) -> Self {
        Self::default().trim(trim)
    }
}

impl<'a> From<Idempotency<'a>> for AddOptions<'a> {
    fn from(idempotency: Idempotency<'a>) -> Self {
        Self::default().idempotency(idempotency)
    }
}
