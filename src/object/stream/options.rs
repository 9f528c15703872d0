//! What a caller can ask of a stream.

use std::time::{Duration, SystemTime};

use crate::stream_id::StreamId;

/// How a new entry gets its id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    #[doc(alias = "MAXLEN")]
    pub const fn max_len(len: usize) -> Self {
        Self::new(Threshold::MaxLen(len))
    }

    /// Keeps the entries from `id` on.
    #[doc(alias = "MINID")]
    pub const fn min_id(id: StreamId) -> Self {
        Self::new(Threshold::MinId(id))
    }

    /// Removes only whole blocks, by default of up to 100 entries each and 10,000 in all.
    /// This is cheaper, and may keep more than was asked.
    pub const fn approximate(self) -> Self {
        Self { approximate: true, ..self }
    }

    /// Is like [`Trim::approximate`], but removes at most `limit` entries.
    #[doc(alias = "LIMIT")]
    pub const fn approximate_up_to(self, limit: usize) -> Self {
        Self { approximate: true, limit: Some(limit), ..self }
    }

    /// Says what to do about entries that groups still need.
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

/// How a consumer reads from its group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadOptions {
    /// The most entries to return, or `None` for all.
    pub count: Option<usize>,
    /// First takes over the entries that have been pending for this long, or were released.
    #[doc(alias = "CLAIM")]
    pub claim_idle: Option<Duration>,
    /// Counts new entries as acknowledged at once.
    #[doc(alias = "NOACK")]
    pub auto_ack: bool,
}

/// A number is the most entries to return.
impl From<usize> for ReadOptions {
    fn from(count: usize) -> Self {
        Self { count: Some(count), ..Self::default() }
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
pub struct ClaimOptions {
    /// Leaves alone what was delivered more recently than this.
    pub min_idle: Duration,
    /// The new time of delivery.
    pub delivered_at: DeliveredAt,
    /// Sets the count of deliveries, which otherwise grows by one.
    #[doc(alias = "RETRYCOUNT")]
    pub deliveries: Option<u64>,
    /// Also takes entries that are not pending.
    pub force: bool,
    /// Moves the group's last delivered id forward to this one.
    pub last_id: Option<StreamId>,
    /// Returns entries without their fields, and does not count a delivery.
    #[doc(alias = "JUSTID")]
    pub ids_only: bool,
}

/// A duration is the least idle time.
impl From<Duration> for ClaimOptions {
    fn from(min_idle: Duration) -> Self {
        Self { min_idle, ..Self::default() }
    }
}

/// What releasing an entry does to its count of deliveries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// Which pending entries to list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PendingFilter<'a> {
    /// The most entries to return, or `None` for all.
    pub count: Option<usize>,
    /// Only those delivered at least this long ago, or released.
    pub min_idle: Duration,
    /// Only those of this consumer.
    pub consumer: Option<&'a [u8]>,
}

/// What makes an addition safe to repeat. A stream remembers each producer's recent keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
pub struct AddOptions<'a> {
    /// How the entry gets its id.
    pub id: NewId,
    /// Trims the stream afterwards.
    pub trim: Option<Trim>,
    /// Adds nothing if the message was added lately, and returns the id that it got then. This
    /// needs [`NewId::Auto`].
    pub idempotency: Option<Idempotency<'a>>,
}

impl From<StreamId> for AddOptions<'_> {
    fn from(id: StreamId) -> Self {
        Self { id: id.into(), ..Self::default() }
    }
}

impl From<Trim> for AddOptions<'_> {
    fn from(trim: Trim) -> Self {
        Self { trim: Some(trim), ..Self::default() }
    }
}

impl<'a> From<Idempotency<'a>> for AddOptions<'a> {
    fn from(idempotency: Idempotency<'a>) -> Self {
        Self { idempotency: Some(idempotency), ..Self::default() }
    }
}
