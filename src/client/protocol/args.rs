//! [`Arg`]: Rust values as the arguments of a command.

use std::marker::PhantomData;
use std::ops::Bound;
use std::time::Duration;

use super::command::Command;
use super::errors::no_command_for;
use crate::end::End;
use crate::error::Error;
use crate::handle::{Bytes, Encode, ExpireIf, Expiry, IndexRange, ScanOptions};
use crate::object::{Limits, sample};
use crate::stream_id::StreamId;
use crate::value::Value;
use crate::{clock, number};

/// Any number of arguments. `None` is none, and a tuple is each of its parts in turn.
pub(crate) trait Arg {
    fn write(self, command: &mut Command);
}

macro_rules! args {
    ($($type:ty: |$it:ident, $command:ident| $write:expr;)*) => {$(
        impl Arg for $type {
            fn write(self, $command: &mut Command) {
                let $it = self;
                $write
            }
        }
    )*};
}

/// A count that stands for "all", yet which Redis can add to and multiply without overflow.
const MAX_COUNT: u64 = 1 << 48;

args! {
    (): |_none, _command| ();
    &str: |text, command| command.push(text.as_bytes());
    &[u8]: |bytes, command| command.push(bytes);
    Value: |bytes, command| command.push(&bytes);
    &Value: |bytes, command| command.push(bytes);
    &Bytes<'_>: |bytes, command| command.push(bytes);
    i64: |number, command| itoa::Buffer::new().format(number).write(command);
    u64: |number, command| itoa::Buffer::new().format(number).write(command);
    usize: |count, command| (count as u64).min(MAX_COUNT).write(command);
    f64: |number, command| match number.is_nan() {
        true => command.fail(Error::NotAFloat),
        false => number::format_score(number).write(command),
    };
    Duration: |span, command| clock::to_ms(span).unwrap_or(i64::MAX).write(command);
    StreamId: |id, command| Value::from(id).write(command);
    End: |end, command| if end == End::Front { "LEFT" } else { "RIGHT" }.write(command);
    Error: |error, command| command.fail(error);
    Needs: |needs, command| command.needs = Some((needs.0, needs.1));
    Span: |span, command| (span.first, span.last).write(command);
    ScanOptions<'_>: |options, command| {
        (options.pattern.map(|pattern| ("MATCH", pattern)), "COUNT", options.count).write(command)
    };
    Expiry: |expiry, command| match expiry {
        Expiry::Never => {}
        Expiry::Keep => "KEEPTTL".write(command),
        Expiry::After(_) => ("PX", Millis(expiry)).write(command),
        Expiry::At(_) | Expiry::AtUnixMillis(_) => ("PXAT", Millis(expiry)).write(command),
    };
    Millis: |millis, command| {
        // Redis refuses a time that is not after 1970, and any time in the past does the same.
        let ms = match millis.0 {
            Expiry::After(ttl) => clock::to_ms(ttl),
            Expiry::At(time) => clock::to_unix_ms(time).map(|ms| ms.max(1)),
            Expiry::AtUnixMillis(ms) => Some(ms.max(1)),
            Expiry::Never | Expiry::Keep => None,
        };
        ms.ok_or(Error::InvalidExpiry).write(command)
    };
    ExpireIf: |condition, command| match condition {
        ExpireIf::Always => {}
        ExpireIf::Unset => "NX".write(command),
        ExpireIf::Set => "XX".write(command),
        ExpireIf::Later => "GT".write(command),
        ExpireIf::Sooner => "LT".write(command),
        ExpireIf::SetAndSooner => ("XX", "LT").write(command),
    };
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<$($part: Arg),*> Arg for ($($part,)*) {
            fn write(self, command: &mut Command) {
                $(self.$at.write(command);)*
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

impl<A: Arg> Arg for Option<A> {
    fn write(self, command: &mut Command) {
        if let Some(arg) = self {
            arg.write(command);
        }
    }
}

impl<A: Arg> Arg for Result<A, Error> {
    fn write(self, command: &mut Command) {
        match self {
            Ok(arg) => arg.write(command),
            Err(error) => command.fail(error),
        }
    }
}

/// No argument. It notes that the command has this option, and which version brought that.
pub(crate) struct Needs(pub(crate) &'static str, pub(crate) &'static str);

/// The number in a TTL or a deadline.
pub(crate) struct Millis(pub(crate) Expiry);

/// One or more arguments. With none, the command asks for nothing.
pub(crate) struct Each<I>(pub(crate) I);

impl<I: IntoIterator<Item: Arg>> Arg for Each<I> {
    fn write(self, command: &mut Command) {
        let count = self.0.into_iter().map(|arg| arg.write(command)).count();
        command.is_void |= count == 0;
    }
}

/// Keys that the command reads or edits.
pub(crate) struct Keys<I>(pub(crate) I);

impl<I: IntoIterator<Item: AsRef<[u8]>>> Arg for Keys<I> {
    fn write(self, command: &mut Command) {
        for key in self.0 {
            command.push(key.as_ref());
            command.keys.push(key.as_ref().into());
        }
    }
}

struct Item<T, E>(E, PhantomData<fn(T)>);

impl<T, E: Encode<T>> Arg for Item<T, E> {
    fn write(self, command: &mut Command) {
        match self.0.encode() {
            Ok(bytes) => command.push(&bytes),
            Err(error) => command.fail(error),
        }
    }
}

/// An element, as the codec `T` encodes it.
pub(crate) fn item<T>(element: impl Encode<T>) -> impl Arg {
    Item(element, PhantomData)
}

/// [`Each`] of some elements.
pub(crate) fn items<T>(elements: impl IntoIterator<Item: Encode<T>>) -> impl Arg {
    Each(elements.into_iter().map(|element| Item(element, PhantomData)))
}

/// [`Each`] of some names, with their values.
pub(crate) fn pairs<T>(
    pairs: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
) -> impl Arg {
    Each(pairs.into_iter().map(|(name, value)| (Value::from(name.as_ref()), item(value))))
}

/// How many picks with repeats to make, which Redis takes as a negative count.
pub(crate) fn repeats(count: usize) -> impl Arg {
    Repeats(count)
}

struct Repeats(usize);

impl Arg for Repeats {
    fn write(self, command: &mut Command) {
        command.error_unless_absent =
            sample::check_repeats(&Limits::default(), self.0).err().map(Box::new);
        match command.error_unless_absent {
            Some(_) => command.is_void = true,
            None => (-(self.0 as i64)).write(command),
        }
    }
}

/// A count of what to take, where Redis refuses 0 and no other command can stand in.
pub(crate) fn at_least_one(count: usize) -> Result<usize, Error> {
    if count == 0 { Err(no_command_for("this call with a count of 0")) } else { Ok(count) }
}

/// Copies names, for a command that starts with how many they are, or uses them twice.
pub(crate) fn names(names: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Value> {
    names.into_iter().map(|name| name.as_ref().into()).collect()
}

/// A range of indexes as Redis takes it, with both ends included.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub(crate) first: i64,
    pub(crate) last: i64,
}

impl Span {
    pub(crate) const ALL: Self = Self { first: 0, last: -1 };
    pub(crate) const EMPTY: Self = Self { first: 1, last: 0 };

    pub(crate) fn of(range: impl IndexRange) -> Self {
        let far = MAX_COUNT as i64;
        let (start, end) = range.bounds();
        let first = match start.map(|index| index.clamp(-far, far)) {
            Bound::Excluded(-1) => return Self::EMPTY,
            Bound::Excluded(index) => index + 1,
            Bound::Included(index) => index,
            Bound::Unbounded => 0,
        };
        let last = match end.map(|index| index.clamp(-far, far)) {
            Bound::Excluded(0) => return Self::EMPTY,
            Bound::Excluded(index) => index - 1,
            Bound::Included(index) => index,
            Bound::Unbounded => -1,
        };
        Self { first, last }
    }

    /// How many of `len` positions it covers.
    pub(crate) fn count(self, len: u64) -> u64 {
        let from_start = |index: i64| if index < 0 { index + len as i64 } else { index };
        let (first, last) = (from_start(self.first), from_start(self.last));
        (last.min(len as i64 - 1) + 1 - first.max(0)).max(0) as u64
    }
}
