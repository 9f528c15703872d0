//! [`StringRef`]: a key that holds bytes.

use std::time::Duration;

use super::define::{calls, handle};
use crate::client::protocol::{Arg, Command, Millis, Needs, Request, Span, item, unexpected};
use crate::error::{Error, Result};
use crate::handle::codec::decode_found;
use crate::handle::{Codec, Encode, Expiry, IncrOptions, Incremented, IndexRange, SetIf};
use crate::kind::Kind;
use crate::value::Value;

/// `SET` or `DEL` with `IFEQ` or `IFNE`, for servers before Redis 8.4. Its arguments are the
/// condition, the bytes to compare, and the command without its key.
const IF_EQUAL: &str = "\
if (redis.call('GET', KEYS[1]) == ARGV[2]) ~= (ARGV[1] == 'IFEQ') then return false end
return redis.call(ARGV[3], KEYS[1], unpack(ARGV, 4))";

/// `INCREX`, for servers before Redis 8.8. It returns the old number and the new one. Lua has no
/// 64-bit integers, so it only compares their text with limits that the client has worked out.
const INCR_WITHIN: &str = "\
local amount, low, high, min, max, lowest, highest, saturates, keeps = unpack(ARGV)
local function less(a, b)
  local minus = a:byte() == 45
  if minus ~= (b:byte() == 45) then return minus end
  if minus then a, b = b, a end
  return #a < #b or #a == #b and a < b
end
local old = redis.call('GET', KEYS[1]) or '0'
if old ~= '0' and not old:match('^%-?[1-9]%d*$')
  or less(old, '-9223372036854775808') or less('9223372036854775807', old) then
  return redis.error_reply('ERR value is not an integer')
end
local bound = less(old, low) and min or less(high, old) and max
if not bound then redis.call('INCRBY', KEYS[1], amount)
elseif saturates == '0' then return {old, old}
elseif less(old, lowest) or less(highest, old) then
  return redis.error_reply('ERR applied increment would overflow')
else redis.call('SET', KEYS[1], bound, 'KEEPTTL') end
local new = redis.call('GET', KEYS[1])
if ARGV[10] and (keeps == '0' or redis.call('PTTL', KEYS[1]) == -1) then
  redis.call(ARGV[10], KEYS[1], unpack(ARGV, 11))
end
return {old, new}";

handle!(StringRef<T>, string, String, crate::StringRef<'s, T>);

impl<'a, T: Codec> StringRef<'a, T> {
    calls! { string, "StringRef", ['a, T];
        fn get() -> Option<T::Item> => string.command("GET", ()).item::<T>();
        fn set<V: Encode<T>>(value: V) -> () => string.command("SET", item(value)).reply();
        fn set_with_ttl<V: Encode<T>>(value: V, ttl: Duration) -> ()
            => string.command("SET", (item(value), Expiry::After(ttl))).reply();
        fn set_if_absent<V: Encode<T>>(value: V) -> bool
            => string.command("SETNX", item(value)).reply();
        fn set_if<'c, V: Encode<T>, E: Into<Expiry>>(value: V, condition: SetIf<'c>, expiry: E)
            -> bool => string.setting(string.begin(), value, condition, expiry.into()).reply();
        fn replace<V: Encode<T>>(value: V) -> Option<T::Item>
            => string.command("GETSET", item(value)).item::<T>();
        fn replace_if<'c, V: Encode<T>, E: Into<Expiry>>(value: V, condition: SetIf<'c>, expiry: E)
            -> (bool, Option<T::Item>) => string.replacing(value, condition, expiry.into());
        fn take() -> Option<T::Item> => string.command("GETDEL", ()).item::<T>();
        fn get_and_expire<E: Into<Expiry>>(expiry: E) -> Option<T::Item> => match expiry.into() {
            Expiry::Keep => string.command("GET", ()),
            Expiry::Never => string.command("GETEX", "PERSIST"),
            expiry => string.command("GETEX", expiry),
        }.item::<T>();
        fn delete_if<'c>(condition: SetIf<'c>) -> bool => match condition {
            SetIf::Always | SetIf::Present => string.command("DEL", ()),
            SetIf::Absent => string.command("EXISTS", ()).silent(),
            _ if string.compares_in_lua(condition)
                => string.script(IF_EQUAL, (condition, "DEL")).on(&[Kind::String]),
            _ => string.command("DELEX", condition),
        }.reply();
        fn digest() -> Option<u64> => string.command("DIGEST", ()).decode(|hex: Option<Value>| {
            let parse = |hex: Value| u64::from_str_radix(hex.as_str()?, 16).ok();
            hex.map(|hex| parse(hex).ok_or_else(|| unexpected("a digest"))).transpose()
        });

        fn incr_by(amount: i64) -> i64 => string.command("INCRBY", amount).reply();
        fn incr_by_float(amount: f64) -> f64 => string.command("INCRBYFLOAT", amount).reply();
        fn incr_by_with(amount: i64, options: IncrOptions) -> Incremented
            => match options.bounds() {
                Ok(bounds) if string.client().prefers_scripts()
                    => string.incr_in_lua(amount, bounds, options),
                _ => string.command("INCREX", ("BYINT", amount, options))
                    .checking(options.bounds())
                    .map(|(value, applied)| Incremented { value, applied }),
            };
        fn incr_by_float_with(amount: f64, options: IncrOptions<f64>) -> Incremented<f64>
            => string.command("INCREX", ("BYFLOAT", finite(amount), options))
                .map(|(value, applied)| Incremented { value, applied });

        fn len() -> usize => string.command("STRLEN", ()).reply();
        fn is_empty() -> bool => string.command("STRLEN", ()).map(|len: usize| len == 0);
        fn range<R: IndexRange>(range: R) -> Value => match Span::of(range) {
            span @ Span { last: -1.., .. } => string.command("GETRANGE", span).reply(),
            // Redis: a last index that lies before the start stands for index 0.
            span => string.command("STRLEN", ()).then("GETRANGE", span).map(
                move |(len, bytes)| if span.count(len) == 0 { Value::default() } else { bytes },
            ),
        };
        fn append<B: AsRef<[u8]>>(bytes: B) -> usize
            => string.command("APPEND", bytes.as_ref()).reply();
        fn write_at<B: AsRef<[u8]>>(offset: usize, bytes: B) -> usize
            => string.command("SETRANGE", (offset, bytes.as_ref())).reply();
    }

    /// See [`StringRef::read`](crate::StringRef::read). The bytes are fetched first.
    pub async fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<Option<R>> {
        match self.client().direct() {
            Some(store) => self.twin(store).read(read),
            None => Ok(self.clone().of::<Value>().get().await?.map(|bytes| read(&bytes))),
        }
    }

    fn compares_in_lua(&self, condition: SetIf<'_>) -> bool {
        matches!(condition, SetIf::Equal(_) | SetIf::NotEqual(_)) && self.client().prefers_scripts()
    }

    /// Adds the step that sets the string if `condition` holds.
    fn setting(
        &self,
        command: Command,
        value: impl Encode<T>,
        condition: SetIf<'_>,
        expiry: Expiry,
    ) -> Command {
        let key = self.name();
        if self.compares_in_lua(condition) {
            let set = ("SET", item(value), expiry);
            command.step("EVAL", (IF_EQUAL, 1_i64, key, condition, set)).checking(positive(expiry))
        } else {
            command.step("SET", (key, item(value), condition, expiry))
        }
    }

    fn replacing(
        &self,
        value: impl Encode<T>,
        condition: SetIf<'_>,
        expiry: Expiry,
    ) -> Request<(bool, Option<T::Item>)> {
        let is_always = condition == SetIf::Always;
        if is_always || condition == SetIf::Present {
            let get = ("GET", Needs("SET GET", "Redis 6.2"));
            let set = self.command("SET", (item(value), condition, expiry, get));
            return set.decode(move |old: Option<Value>| {
                Ok((is_always || old.is_some(), decode_found::<T>(old)?))
            });
        }
        // Under any other condition, a key of another type is left alone.
        (self.setting(self.command("GET", ()), value, condition, expiry))
            .decode(|(old, written)| Ok((written, decode_found::<T>(old)?)))
    }

    fn incr_in_lua(
        &self,
        amount: i64,
        (min, max): (i64, i64),
        options: IncrOptions,
    ) -> Request<Incremented> {
        let before = |sum: i64, step: i64| Value::from(i128::from(sum) - i128::from(step));
        let within = (before(min, amount), before(max, amount), min, max);
        let reachable = (before(min, i64::MAX), before(max, i64::MIN));
        let flags = (i64::from(options.saturates), i64::from(options.keeps_deadline));
        let expire = match options.expiry {
            Expiry::Keep => None,
            Expiry::Never => Some(("PERSIST", None)),
            ttl @ Expiry::After(_) => Some(("PEXPIRE", Some(Millis(ttl)))),
            deadline => Some(("PEXPIREAT", Some(Millis(deadline)))),
        };
        let script = self.script(INCR_WITHIN, (amount, within, reachable, flags, expire));
        (script.on(&[Kind::String]).checking(positive(options.expiry)))
            .map(|(old, value): (i64, i64)| Incremented { value, applied: value.wrapping_sub(old) })
    }
}

/// Refuses a TTL that a server would, for a command that would have written something by then.
pub(super) fn positive(expiry: Expiry) -> Result<()> {
    match expiry {
        Expiry::After(ttl) if ttl.is_zero() || ttl.as_millis() >= 1 << 62 => {
            Err(Error::InvalidExpiry)
        }
        _ => Ok(()),
    }
}

impl Arg for SetIf<'_> {
    fn write(self, command: &mut Command) {
        let hex = |digest: u64| Value::from(format!("{digest:016x}"));
        let needs = Needs("SET IFDEQ|IFDNE", "Redis 8.4");
        match self {
            Self::Always => {}
            Self::Absent => "NX".write(command),
            Self::Present => "XX".write(command),
            Self::Equal(bytes) => ("IFEQ", bytes).write(command),
            Self::NotEqual(bytes) => ("IFNE", bytes).write(command),
            Self::Digest(digest) => ("IFDEQ", hex(digest), needs).write(command),
            Self::NotDigest(digest) => ("IFDNE", hex(digest), needs).write(command),
        }
    }
}

impl<N: Arg> Arg for IncrOptions<N> {
    fn write(self, command: &mut Command) {
        let bounds = (self.min.map(|min| ("LBOUND", min)), self.max.map(|max| ("UBOUND", max)));
        (bounds, self.saturates.then_some("SATURATE")).write(command);
        match (self.expiry, self.keeps_deadline) {
            (Expiry::Keep, _) | (Expiry::Never, true) => {}
            (Expiry::Never, false) => "PERSIST".write(command),
            (expiry, keeps) => (expiry, keeps.then_some("ENX")).write(command),
        }
    }
}

/// An infinite amount is refused before the options are looked at, as a store does.
fn finite(amount: f64) -> (Option<Error>, f64) {
    (amount.is_infinite().then_some(Error::NotFinite), amount)
}
