//! Strings as numbers.

use super::StringRef;
use crate::bytes;
use crate::error::{Error, Result};
use crate::handle::key::change_deadline;
use crate::handle::{Expiry, Source};
use crate::keyspace::{Event, NewDeadline, RawKey, Slot};
use crate::number::{self, LongDouble};
use crate::object::{Form, Stored};
use crate::value::Value;

/// Bounds and a deadline for an increment. By default there are no bounds but those of the number
/// type, and the key's deadline stays.
///
/// # Examples
///
/// At most two calls a minute:
///
/// ```
/// use std::time::Duration;
/// use keyloft::IncrOptions;
/// # let store = keyloft::Store::new();
///
/// let quota = IncrOptions::default().at_most(2).expire_if_unset(Duration::from_secs(60));
/// let allowed = || store.string("calls").incr_by_with(1, quota).map(|step| step.applied == 1);
/// assert_eq!([allowed()?, allowed()?, allowed()?], [true, true, false]);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct IncrOptions<N = i64> {
    pub(crate) min: Option<N>,
    pub(crate) max: Option<N>,
    pub(crate) saturates: bool,
    pub(crate) expiry: Expiry,
    pub(crate) keeps_deadline: bool,
}

impl<N> Default for IncrOptions<N> {
    fn default() -> Self {
        Self { min: None, max: None, saturates: false, expiry: Expiry::Keep, keeps_deadline: false }
    }
}

impl<N> IncrOptions<N> {
    /// Sets the least result that is allowed.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let in_stock = keyloft::IncrOptions::default().at_least(0);
    /// assert_eq!(store.string("stock").incr_by_with(-1, in_stock)?.applied, 0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LBOUND")]
    pub fn at_least(self, min: N) -> Self {
        Self { min: Some(min), ..self }
    }

    /// Sets the greatest result that is allowed.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let seats = keyloft::IncrOptions::default().at_most(4);
    /// assert_eq!(store.string("booked").incr_by_with(5, seats)?.applied, 0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "UBOUND")]
    pub fn at_most(self, max: N) -> Self {
        Self { max: Some(max), ..self }
    }

    /// Moves a result that is out of bounds to the nearest bound, instead of doing nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let seats = keyloft::IncrOptions::default().at_most(4).saturating();
    /// assert_eq!(store.string("booked").incr_by_with(5, seats)?.applied, 4);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SATURATE")]
    pub fn saturating(self) -> Self {
        Self { saturates: true, ..self }
    }

    /// Changes the key's deadline along with its value.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let sliding = keyloft::IncrOptions::default().expire(Duration::from_secs(900));
    /// assert_eq!(store.string("failed-logins").incr_by_with(1, sliding)?.value, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn expire(self, when: impl Into<Expiry>) -> Self {
        Self { expiry: when.into(), keeps_deadline: false, ..self }
    }

    /// Gives the key a deadline along with its value, unless it has one.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let window = keyloft::IncrOptions::default().expire_if_unset(Duration::from_secs(60));
    /// assert_eq!(store.string("calls").incr_by_with(1, window)?.value, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ENX")]
    pub fn expire_if_unset(self, when: impl Into<Expiry>) -> Self {
        Self { expiry: when.into(), keeps_deadline: true, ..self }
    }

    /// Returns the bounds, unless they leave no number.
    pub(crate) fn bounds(&self) -> Result<(N, N)>
    where
        N: Counter,
    {
        let (least, greatest) = N::extremes();
        let (min, max) = (self.min.unwrap_or(least), self.max.unwrap_or(greatest));
        if min > max {
            return Err(Error::InvalidArgument("the lower bound is above the upper bound"));
        }
        Ok((min, max))
    }
}

/// What an increment with [`IncrOptions`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Incremented<N = i64> {
    /// The number as it is now.
    pub value: N,
    /// How much was added, which is zero if a bound forbade it.
    pub applied: N,
}

/// A type of number that a string can spell.
pub(crate) trait Counter: Copy + PartialOrd {
    const ZERO: Self;
    const EVENT: Event;

    fn extremes() -> (Self, Self);

    fn read(text: &[u8]) -> Result<Self>;

    fn write(self, slot: &mut Slot<'_>) -> Result<()>;

    fn plus(self, other: Self) -> Result<Self>;

    fn minus(self, other: Self) -> Result<Self>;

    /// An absent key counts as zero.
    #[inline]
    fn of(slot: &Slot<'_>) -> Result<Self> {
        slot.stored().map_or(Ok(Self::ZERO), |stored| Self::read(stored.string()?))
    }
}

impl Counter for i64 {
    const ZERO: Self = 0;
    const EVENT: Event = Event::string("incrby");

    fn extremes() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    #[inline]
    fn read(text: &[u8]) -> Result<Self> {
        number::parse_i64(text).ok_or_else(|| Error::NotAnInteger)
    }

    #[inline]
    fn write(self, slot: &mut Slot<'_>) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        slot.update_string(Form::String, digits.format(self).as_bytes(), NewDeadline::Keep)
    }

    #[inline]
    fn plus(self, other: Self) -> Result<Self> {
        self.checked_add(other).ok_or_else(|| Error::Overflow)
    }

    fn minus(self, other: Self) -> Result<Self> {
        self.checked_sub(other).ok_or_else(|| Error::Overflow)
    }
}

impl Counter for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EVENT: Event = Event::string("incrbyfloat");

    fn extremes() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }

    fn read(text: &[u8]) -> Result<Self> {
        let number = Self::parse(text).ok_or_else(|| Error::NotAFloat)?;
        if number.is_finite() { Ok(number) } else { Err(Error::NotFinite) }
    }

    fn write(self, slot: &mut Slot<'_>) -> Result<()> {
        slot.update_string(Form::Text, &self.format(), NewDeadline::Keep)
    }

    fn plus(self, other: Self) -> Result<Self> {
        self.checked_add(other).ok_or_else(|| Error::NotFinite)
    }

    fn minus(self, other: Self) -> Result<Self> {
        self.checked_add(-other).ok_or_else(|| Error::Overflow)
    }
}

impl<T, S: Source> StringRef<'_, T, S> {
    /// Adds `amount` to the integer that the string spells, and returns the sum. An absent key
    /// counts as 0. The deadline stays. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::NotAnInteger`] or [`Error::Overflow`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.string("stock").incr_by(10)?, 10);
    /// assert_eq!(store.string("stock").incr_by(-3)?, 7);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "INCR", alias = "INCRBY", alias = "DECR", alias = "DECRBY")]
    #[inline]
    pub fn incr_by(&self, amount: i64) -> Result<i64> {
        self.writing(|key| incr_by(key, amount))
    }

    /// Adds `amount` to the number that the string spells, and returns the sum. An absent key
    /// counts as 0. The deadline stays. Takes O(1) time.
    ///
    /// As in Redis, the sum is taken in 80 bits and stored with up to 17 decimal places.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::NotAFloat`] or [`Error::NotFinite`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("total").set("0.1")?;
    /// assert_eq!(store.string("total").incr_by_float(0.2)?, 0.3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "INCRBYFLOAT")]
    pub fn incr_by_float(&self, amount: f64) -> Result<f64> {
        self.incr_by_long_double(LongDouble::from_f64(amount))?.parse()
    }

    /// Returns the text of the sum. An `amount` of `None` was not a number, which is reported
    /// after a wrong type.
    #[inline]
    pub(crate) fn incr_by_long_double(&self, amount: Option<LongDouble>) -> Result<Value> {
        self.writing(|key| incr_by_long_double(key, amount))
    }

    /// Like [`incr_by`](StringRef::incr_by), within bounds and with a deadline, in one step. If
    /// the sum is out of bounds and may not saturate, nothing changes and `applied` is 0.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] or [`Error::NotAnInteger`]; [`Error::InvalidArgument`] if the bounds
    /// cross; [`Error::InvalidExpiry`] if a TTL is zero or too long; and [`Error::Overflow`] if
    /// the step to a bound does not fit an `i64`.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{IncrOptions, Incremented};
    /// # let store = keyloft::Store::new();
    ///
    /// store.string("stock").set(3)?;
    /// let taken = store.string("stock").incr_by_with(-5, IncrOptions::default().at_least(0).saturating())?;
    /// assert_eq!(taken, Incremented { value: 0, applied: -3 });
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "INCREX")]
    pub fn incr_by_with(&self, amount: i64, options: IncrOptions) -> Result<Incremented> {
        self.incr_counter(amount, options)
    }

    /// Like [`incr_by_with`](StringRef::incr_by_with), in the arithmetic of
    /// [`incr_by_float`](StringRef::incr_by_float).
    ///
    /// # Errors
    ///
    /// As for those two. A bound that is NaN gives [`Error::NotAFloat`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let full = keyloft::IncrOptions::default().at_most(1.0).saturating();
    /// store.string("charge").set("0.75")?;
    /// assert_eq!(store.string("charge").incr_by_float_with(0.5, full)?.applied, 0.25);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "INCREX")]
    pub fn incr_by_float_with(
        &self,
        amount: f64,
        options: IncrOptions<f64>,
    ) -> Result<Incremented<f64>> {
        if amount.is_infinite() {
            return Err(Error::NotFinite);
        }
        let widen = |number| LongDouble::from_f64(number).ok_or_else(|| Error::NotAFloat);
        let IncrOptions { min, max, saturates, expiry, keeps_deadline } = options;
        let (min, max) = (min.map(widen).transpose()?, max.map(widen).transpose()?);
        let options = IncrOptions { min, max, saturates, expiry, keeps_deadline };
        let Incremented { value, applied } = self.incr_counter(widen(amount)?, options)?;
        Ok(Incremented { value: value.format().parse()?, applied: applied.format().parse()? })
    }

    #[inline]
    pub(crate) fn incr_counter<N: Counter>(
        &self,
        amount: N,
        options: IncrOptions<N>,
    ) -> Result<Incremented<N>> {
        self.writing(|key| incr_counter(key, amount, options))
    }
}

fn incr_by(key: &mut RawKey<'_>, amount: i64) -> Result<i64> {
    if let Some(text) = key.string_mut_fast(Form::String) {
        let (sum, mut digits) = (i64::read(text)?.plus(amount)?, itoa::Buffer::new());
        let digits = digits.format(sum).as_bytes();
        if digits.len() == text.len() {
            bytes::copy(text, digits);
            return Ok(sum);
        }
    }
    let slot = key.open();
    let sum = i64::of(slot)?.plus(amount)?;
    sum.write(slot)?;
    slot.announce(i64::EVENT);
    Ok(sum)
}

fn incr_by_long_double(key: &mut RawKey<'_>, amount: Option<LongDouble>) -> Result<Value> {
    let slot = key.open();
    let amount = slot.string().and(amount.ok_or_else(|| Error::NotAFloat))?;
    let sum = LongDouble::of(slot)?.plus(amount)?.format();
    slot.update_string(Form::Text, &sum, NewDeadline::Keep)?;
    slot.announce(LongDouble::EVENT);
    Ok(sum)
}

fn incr_counter<N: Counter>(
    key: &mut RawKey<'_>,
    amount: N,
    options: IncrOptions<N>,
) -> Result<Incremented<N>> {
    let (min, max) = options.bounds()?;
    let slot = key.open();
    let mut deadline = options.expiry.resolve_positive(slot.now())?;
    let old = N::of(slot)?;
    let value = match old.plus(amount) {
        Ok(sum) if min <= sum && sum <= max => sum,
        _ if !options.saturates => {
            slot.touch();
            slot.cancel_load();
            return Ok(Incremented { value: old, applied: N::ZERO });
        }
        Ok(sum) if sum < min => min,
        Err(_) if amount < N::ZERO => min,
        _ => max,
    };
    let applied = value.minus(old)?;

    if options.keeps_deadline && slot.stored().and_then(Stored::deadline_ms).is_some() {
        deadline = NewDeadline::Keep;
    }
    if !matches!(deadline, NewDeadline::At(at_ms) if slot.now().has_reached(at_ms)) {
        value.write(slot)?;
        slot.announce(N::EVENT);
    }
    change_deadline(slot, deadline);
    Ok(Incremented { value, applied })
}
