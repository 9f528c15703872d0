//! [`HashRef`]: a key that holds fields and their values.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use futures_util::Stream;

use super::define::{calls, handle};
use super::key::{deadline, ttl};
use super::scan;
use crate::client::protocol::{
    Arg, Command, Each, Millis, Pairs, Request, item, names, no_command_for, pairs, repeats,
};
use crate::clock;
use crate::error::{Error, Result};
use crate::handle::hash::{decode_each, decode_taken};
use crate::handle::{
    Codec, Cursor, Deadline, Encode, ExpireIf, Expiry, FieldExpiry, FieldsIf, Page, ScanOptions,
    Ttl,
};
use crate::object::hash::MAX_DEADLINE_MS;
use crate::value::Value;

handle!(HashRef<T>, hash, Hash, crate::HashRef<'s, T>);

impl<'a, T: Codec> HashRef<'a, T> {
    calls! { hash, "HashRef", ['a, T];
        fn get<F: AsRef<[u8]>>(field: F) -> Option<T::Item>
            => hash.command("HGET", field.as_ref()).item::<T>();
        fn get_many<I: IntoIterator<Item: AsRef<[u8]>>>(fields: I) -> Vec<Option<T::Item>>
            => hash.command("HMGET", Each(names(fields))).decode(|found| decode_each::<T>(found));
        fn contains<F: AsRef<[u8]>>(field: F) -> bool
            => hash.command("HEXISTS", field.as_ref()).reply();
        fn contains_many<I: IntoIterator<Item: AsRef<[u8]>>>(fields: I) -> Vec<bool>
            => hash.command("HMGET", Each(names(fields))).each(|it: Option<()>| it.is_some());
        fn value_len<F: AsRef<[u8]>>(field: F) -> usize
            => hash.command("HSTRLEN", field.as_ref()).reply();
        fn len() -> usize => hash.command("HLEN", ()).reply();
        fn is_empty() -> bool => hash.command("HLEN", ()).map(|len: usize| len == 0);
        fn entries() -> Vec<(Value, T::Item)> => hash.entries_of("HGETALL", ());
        fn fields() -> Vec<Value> => hash.command("HKEYS", ()).reply();
        fn values() -> Vec<T::Item> => hash.command("HVALS", ()).items::<T>();

        fn random() -> Option<(Value, T::Item)> => hash.command("HRANDFIELD", ("1", "WITHVALUES"))
            .decode(|Pairs(pick)| Ok(T::decode_pairs(pick)?.pop()));
        fn random_many(count: usize) -> Vec<(Value, T::Item)>
            => hash.entries_of("HRANDFIELD", (count, "WITHVALUES"));
        fn random_with_repeats(count: usize) -> Vec<(Value, T::Item)>
            => hash.entries_of("HRANDFIELD", (repeats(count), "WITHVALUES"));
        fn scan_page<'o>(cursor: Cursor, options: ScanOptions<'o>) -> Page<(Value, T::Item)>
            => hash.command("HSCAN", (cursor.0, options))
                .decode(|(next, Pairs(items))| Ok(Page::new(T::decode_pairs(items)?, next)));

        fn insert<F: AsRef<[u8]>, V: Encode<T>>(field: F, value: V) -> bool
            => hash.command("HSET", (field.as_ref(), item(value))).reply();
        fn insert_many<F: AsRef<[u8]>, V: Encode<T>, I: IntoIterator<Item = (F, V)>>(entries: I)
            -> usize => hash.command("HSET", pairs(entries)).reply();
        fn insert_if_absent<F: AsRef<[u8]>, V: Encode<T>>(field: F, value: V) -> bool
            => hash.command("HSETNX", (field.as_ref(), item(value))).reply();
        fn insert_with_ttl<F: AsRef<[u8]>, V: Encode<T>>(field: F, value: V, ttl: Duration) -> ()
            => hash.inserting(vec![(field, value)], FieldsIf::Always, ttl.into())
                .checking(super::string::positive(ttl.into()))
                .reply();
        fn insert_many_if<
            F: AsRef<[u8]>, V: Encode<T>, I: IntoIterator<Item = (F, V)>, E: Into<Expiry>
        >(entries: I, condition: FieldsIf, expiry: E) -> bool
            => hash.inserting(entries.into_iter().collect(), condition, expiry.into())
                .map(|held: Option<bool>| held != Some(false));
        fn incr_by<F: AsRef<[u8]>>(field: F, amount: i64) -> i64
            => hash.command("HINCRBY", (field.as_ref(), amount)).reply();
        fn incr_by_float<F: AsRef<[u8]>>(field: F, amount: f64) -> f64
            => hash.command("HINCRBYFLOAT", (field.as_ref(), amount)).reply();
        fn remove<F: AsRef<[u8]>>(field: F) -> bool => hash.command("HDEL", field.as_ref()).reply();
        fn remove_many<I: IntoIterator<Item: AsRef<[u8]>>>(fields: I) -> usize
            => hash.command("HDEL", Each(names(fields))).reply();
        fn take<F: AsRef<[u8]>>(field: F) -> Option<T::Item>
            => hash.command("HGET", field.as_ref()).then("HDEL", field.as_ref())
                .decode(|(taken, ())| T::decode_result(Ok(taken)));
        fn take_many<I: IntoIterator<Item: AsRef<[u8]>>>(fields: I) -> Vec<Option<T::Item>> => {
            let fields = names(fields);
            let take = hash.command("HMGET", Each(&fields)).then("HDEL", Each(&fields));
            take.decode(move |(taken, ()): (Vec<Option<Value>>, ())| {
                // A field that is named twice is gone the second time.
                let mut seen = HashSet::new();
                let once = |(value, field): (Option<_>, _)| value.filter(|_| seen.insert(field));
                decode_taken::<T>(taken.into_iter().zip(fields).map(once).collect())
            })
        };

        fn expire_field<F: AsRef<[u8]>, W: Into<Expiry>>(field: F, when: W) -> bool
            => expire(hash.begin(), &names([field]), when.into(), ExpireIf::Always)
                .map(|codes: Vec<i64>| codes != [-2]);
        /// On a server, [`ExpireIf::SetAndSooner`] gives [`Error::Unsupported`].
        fn expire_fields<I: IntoIterator<Item: AsRef<[u8]>>, W: Into<Expiry>>(
            fields: I, when: W, condition: ExpireIf,
        ) -> Vec<FieldExpiry> => hash.expiring(names(fields), when.into(), condition);
        fn persist_field<F: AsRef<[u8]>>(field: F) -> bool
            => hash.command("HPERSIST", listed(&names([field]))).map(|it: Vec<i64>| it == [1]);
        fn persist_fields<I: IntoIterator<Item: AsRef<[u8]>>>(fields: I) -> Vec<FieldExpiry>
            => hash.expiring(names(fields), Expiry::Never, ExpireIf::Always);
        fn get_and_expire<F: AsRef<[u8]>, W: Into<Expiry>>(field: F, when: W) -> Option<T::Item>
            => hash.getting_and_expiring(names([field]), when.into())
                .decode(|(found, ())| Ok(decode_taken::<T>(found)?.pop().flatten()));
        fn get_and_expire_many<I: IntoIterator<Item: AsRef<[u8]>>, W: Into<Expiry>>(
            fields: I, when: W,
        ) -> Vec<Option<T::Item>> => hash.getting_and_expiring(names(fields), when.into())
            .decode(|(found, outcomes): (Vec<Option<Value>>, Vec<i64>)| {
                // A field that is named twice may be gone the second time.
                let present = |(value, outcome): (Option<_>, _)| value.filter(|_| outcome != -2);
                decode_taken::<T>(found.into_iter().zip(outcomes).map(present).collect())
            });
        fn field_ttl<F: AsRef<[u8]>>(field: F) -> Ttl
            => hash.command("HPTTL", listed(&names([field]))).map(|(ms, ())| ttl(ms));
        fn field_ttls<I: IntoIterator<Item: AsRef<[u8]>>>(fields: I) -> Vec<Ttl>
            => hash.command("HPTTL", listed(&names(fields))).each(ttl);
        fn field_deadline<F: AsRef<[u8]>>(field: F) -> Deadline
            => hash.command("HPEXPIRETIME", listed(&names([field]))).map(|(ms, ())| deadline(ms));
        fn field_deadlines<I: IntoIterator<Item: AsRef<[u8]>>>(fields: I) -> Vec<Deadline>
            => hash.command("HPEXPIRETIME", listed(&names(fields))).each(deadline);
    }

    /// See [`HashRef::read`](crate::HashRef::read). The bytes are fetched first.
    pub async fn read<R>(
        &self,
        field: impl AsRef<[u8]>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Result<Option<R>> {
        match self.client().direct() {
            Some(store) => self.twin(store).read(field, read),
            None => Ok(self.clone().of::<Value>().get(field).await?.map(|bytes| read(&bytes))),
        }
    }

    /// See [`HashRef::scan`](crate::HashRef::scan). A server may give a field more than once.
    pub fn scan(&self) -> impl Stream<Item = Result<(Value, T::Item)>> + Unpin + use<'a, T> {
        let hash = self.clone();
        scan::chain(move |cursor| hash.scan_page(cursor, ScanOptions::ITERATOR))
    }

    fn entries_of(&self, name: &str, args: impl Arg) -> Request<Vec<(Value, T::Item)>> {
        self.command(name, args).decode(|Pairs(entries)| T::decode_pairs(entries))
    }

    /// Its reply is nil unless there is a condition.
    fn inserting(
        &self,
        entries: Vec<(impl AsRef<[u8]>, impl Encode<T>)>,
        condition: FieldsIf,
        expiry: Expiry,
    ) -> Command {
        let fields = names(entries.iter().map(|(field, _)| field));
        let word = match (condition, expiry) {
            (FieldsIf::Always, Expiry::Never) => {
                return self.command("HSET", pairs(entries)).silent();
            }
            (FieldsIf::Always, Expiry::Keep) => None,
            (FieldsIf::Always, _) => {
                let insert = self.command("HSET", pairs(entries)).checking(in_reach(expiry));
                return expire(insert, &fields, expiry, ExpireIf::Always).silent();
            }
            (FieldsIf::AllAbsent, _) => Some("FNX"),
            (FieldsIf::AllPresent, _) => Some("FXX"),
        };
        self.command("HSETEX", (word, expiry, "FIELDS", fields.len(), pairs(entries)))
    }

    fn expiring(
        &self,
        fields: Vec<Value>,
        when: Expiry,
        condition: ExpireIf,
    ) -> Request<Vec<FieldExpiry>> {
        let only_looks = changes_nothing(when, condition);
        expire(self.begin(), &fields, when, condition).each(move |code: i64| match code {
            -2 => FieldExpiry::Missing,
            1 if !only_looks => FieldExpiry::Changed,
            2 if !only_looks => FieldExpiry::Removed,
            _ => FieldExpiry::Unchanged,
        })
    }

    fn getting_and_expiring(&self, fields: Vec<Value>, when: Expiry) -> Command {
        expire(self.command("HMGET", Each(&fields)), &fields, when, ExpireIf::Always)
    }
}

fn listed(fields: &[Value]) -> impl Arg {
    ("FIELDS", fields.len(), Each(fields))
}

fn changes_nothing(when: Expiry, condition: ExpireIf) -> bool {
    when == Expiry::Keep || when == Expiry::Never && !condition.allows(Some(0), i64::MAX)
}

/// Adds the step that changes the deadlines of fields. It gives -2 for each that is missing.
fn expire(command: Command, fields: &[Value], when: Expiry, condition: ExpireIf) -> Command {
    let name = match when {
        _ if changes_nothing(when, condition) => return command.then("HPTTL", listed(fields)),
        Expiry::Never => return command.then("HPERSIST", listed(fields)),
        Expiry::After(_) => "HPEXPIRE",
        _ => "HPEXPIREAT",
    };
    let condition = match condition {
        ExpireIf::SetAndSooner => Err(no_command_for("ExpireIf::SetAndSooner on a field")),
        condition => Ok(condition),
    };
    command.then(name, (Millis(when), condition, listed(fields)))
}

/// Refuses a deadline that a server would refuse only after the fields were set.
fn in_reach(expiry: Expiry) -> Result<()> {
    let deadline_ms = match expiry {
        Expiry::After(ttl) => SystemTime::now().checked_add(ttl).and_then(clock::to_unix_ms),
        Expiry::At(time) => clock::to_unix_ms(time),
        Expiry::AtUnixMillis(unix_ms) => Some(unix_ms),
        Expiry::Never | Expiry::Keep => Some(0),
    };
    deadline_ms.filter(|ms| *ms <= MAX_DEADLINE_MS).map(drop).ok_or(Error::InvalidExpiry)
}
