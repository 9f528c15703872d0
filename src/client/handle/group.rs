//! [`GroupRef`] and [`ConsumerRef`]: a consumer group of a stream, and one of its readers.

use std::fmt;
use std::ops::RangeBounds;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::define::{calls, time, timeout_ms, waits};
use super::stream::{IN_FULL, listed, removal};
use super::{Client, StreamRef};
use crate::client::protocol::{
    Arg, Command, Each, Fields, Keys, Needs, Pairs, Request, at_least_one, no_command_for,
};
use crate::clock;
use crate::error::{Error, Result};
use crate::handle::stream::{
    self, ClaimOptions, Claimed, ConsumerInfo, DeliveredAt, Delivery, Entry, EntryRemoval,
    GroupInfo, Nack, PendingEntry, PendingFilter, PendingSummary, ReadOptions, References, Start,
    decode, inclusive,
};
use crate::handle::{Bytes, Codec, Store};
use crate::kind::Kind;
use crate::stream_id::StreamId;
use crate::value::Value;

/// `XACKDEL`, for servers before Redis 8.2. Its arguments are the group and the ids.
const ACK_AND_REMOVE: &str = "\
local outcomes = {}
for at = 2, #ARGV do
  outcomes[at - 1] = redis.call('XACK', KEYS[1], ARGV[1], ARGV[at])
  if outcomes[at - 1] == 1 then redis.call('XDEL', KEYS[1], ARGV[at]) end
end
return outcomes";

/// The most that one `XAUTOCLAIM` is asked for. Redis sets memory aside for as many.
const MAX_CLAIMS: usize = 1 << 20;

/// A [`GroupRef`](stream::GroupRef) whose calls are awaited.
#[must_use = "a handle does nothing until one of its methods is called"]
pub struct GroupRef<'a, T = Value> {
    stream: StreamRef<'a, T>,
    name: Bytes<'a>,
}

/// A [`ConsumerRef`](stream::ConsumerRef) whose calls are awaited.
#[must_use = "a handle does nothing until one of its methods is called"]
pub struct ConsumerRef<'a, T = Value> {
    group: GroupRef<'a, T>,
    name: Bytes<'a>,
}

/// Makes `$handle` a named part of `$whole`, which keeps it in the field `$field`.
macro_rules! part_of {
    ($whole:ident, $field:ident, $handle:ident, $make:ident) => {
        impl<'a, T> $whole<'a, T> {
            #[doc = concat!("Returns a handle on a ", stringify!($make), ", which need not exist.")]
            pub fn $make(&self, name: impl Into<Bytes<'a>>) -> $handle<'a, T> {
                $handle { $field: self.clone(), name: name.into() }
            }
        }

        impl<T: Codec> $handle<'_, T> {
            /// Returns a handle that owns its names and a clone of the client, to keep in a struct
            /// or move to a task.
            pub fn into_owned(self) -> $handle<'static, T> {
                $handle { $field: self.$field.into_owned(), name: self.name.into_owned() }
            }

            fn detach(&self) -> Self {
                self.clone()
            }

            fn client(&self) -> &Client {
                self.$field.client()
            }

            fn twin<'s>(&'s self, store: &'s Store) -> stream::$handle<'s, Store, T> {
                self.$field.twin(store).$make(&*self.name)
            }
        }

        impl<T> Clone for $handle<'_, T> {
            fn clone(&self) -> Self {
                Self { $field: self.$field.clone(), name: self.name.clone() }
            }
        }

        impl<T> fmt::Debug for $handle<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (f.debug_struct(stringify!($handle)).field(stringify!($field), &self.$field))
                    .field("name", &self.name)
                    .finish()
            }
        }
    };
}

part_of!(StreamRef, stream, GroupRef, group);
part_of!(GroupRef, group, ConsumerRef, consumer);

impl<'a, T: Codec> GroupRef<'a, T> {
    calls! { group, "stream::GroupRef", ['a, T];
        fn create<S: Into<Start>>(start: S) -> bool => group.creating(start.into(), None);
        fn create_with<S: Into<Start>>(start: S, entries_read: Option<u64>) -> bool
            => group.creating(start.into(), entries_read);
        fn destroy() -> bool => group.managing("DESTROY", ()).reply();
        fn seek<S: Into<Start>>(start: S) -> () => group.managing("SETID", start.into()).reply();
        fn seek_with<S: Into<Start>>(start: S, entries_read: Option<u64>) -> ()
            => group.managing("SETID", (start.into(), read_so_far(entries_read))).reply();

        fn ack(id: StreamId) -> bool
            => group.checking().then("XACK", (&group.name, id)).map(|((), acked)| acked);
        fn ack_many<I: IntoIterator<Item = StreamId>>(ids: I) -> usize
            => group.checking().then("XACK", (&group.name, Each(ids)))
                .or(|| group.checking().silent())
                .map(|((), acked)| acked);
        fn ack_and_remove<I: IntoIterator<Item = StreamId>>(ids: I, references: References)
            -> Vec<EntryRemoval> => {
            let (check, key, ids) = (group.checking(), group.stream.name(), Vec::from_iter(ids));
            match references == References::Keep && group.client().prefers_scripts() {
                true => check.step("EVAL", (ACK_AND_REMOVE, "1", key, &group.name, Each(ids))),
                false => check.then("XACKDEL", (&group.name, references, listed(ids))),
            }
            .or(|| group.checking().silent())
            .map(|((), codes): ((), Vec<i64>)| codes.into_iter().map(removal).collect())
        };
        fn release<I: IntoIterator<Item = StreamId>>(ids: I, nack: Nack) -> usize
            => group.releasing(Vec::from_iter(ids), nack, None);
        fn force_release<I: IntoIterator<Item = StreamId>>(ids: I, nack: Nack) -> usize
            => group.releasing(Vec::from_iter(ids), nack, Some("FORCE"));

        fn pending<'f, R: RangeBounds<StreamId>>(ids: R, filter: PendingFilter<'f>)
            -> Vec<PendingEntry> => {
            let needs = Needs("XPENDING IDLE", "Redis 6.2");
            let idle = (!filter.min_idle.is_zero()).then_some(("IDLE", filter.min_idle, needs));
            let count = filter.count.unwrap_or(usize::MAX);
            group.command("XPENDING", (idle, inclusive(ids).into_inner(), count, filter.consumer))
                .step("TIME", ())
                .reading()
                .map(|(all, now): (Vec<_>, _)| {
                    all.into_iter().map(|entry| pending_entry(entry, time(now))).collect()
                })
        };
        fn pending_summary() -> PendingSummary => group.command("XPENDING", ()).map(
            |(len, first, last, consumers): (_, Option<StreamId>, _, _)| {
                PendingSummary { len, bounds: first.zip(last), consumers }
            },
        );
        /// What an older server does not count is zero or `None`.
        fn info() -> GroupInfo => {
            let name = Value::from(&*group.name);
            group.stream.info_of("STREAM", IN_FULL).decode(move |mut info: Fields| {
                let groups: Vec<GroupInfo> = info.take("groups")?;
                groups.into_iter().find(|group| group.name == name).ok_or(Error::NoSuchGroup)
            })
        };
        /// Before Redis 7.2, `active_at` and `inactive` are `None`.
        fn consumers() -> Vec<ConsumerInfo> => {
            let name = Value::from(&*group.name);
            group.stream.info_of("STREAM", IN_FULL).step("TIME", ()).reading()
                .decode(move |(info, now)| consumers(info, &name, time(now)))
        };
    }

    /// A command whose first arguments are the key and the group.
    fn command(&self, name: &str, args: impl Arg) -> Command {
        self.stream.command(name, (&self.name, args))
    }

    fn managing(&self, action: &str, args: impl Arg) -> Command {
        self.stream.subcommand("XGROUP", action, (&self.name, args)).on(&[Kind::Stream])
    }

    /// Only fails if the group is not there. Redis acknowledges nothing then, and says no more.
    fn checking(&self) -> Command {
        self.command("XPENDING", ("-", "+", "0"))
    }

    fn creating(&self, start: Start, entries_read: Option<u64>) -> Request<bool> {
        self.managing("CREATE", (start, "MKSTREAM", read_so_far(entries_read))).unless("BUSYGROUP")
    }

    fn releasing(&self, ids: Vec<StreamId>, nack: Nack, force: Option<&str>) -> Request<usize> {
        let (mode, count) = match nack {
            Nack::Silent => ("SILENT", None),
            Nack::Fail => ("FAIL", None),
            Nack::Fatal => ("FATAL", None),
            Nack::Deliveries(count) => ("FAIL", Some(retry_count(count))),
        };
        let release = self.command("XNACK", (mode, listed(ids), count, force));
        release.or(|| self.checking().silent()).reply()
    }
}

impl<'a, T: Codec> ConsumerRef<'a, T> {
    calls! { consumer, "stream::ConsumerRef", ['a, T];
        fn create() -> bool => consumer.creating().reply();
        fn destroy() -> Option<usize> => {
            let (GroupRef { stream, name: group }, name) = (&consumer.group, &consumer.name);
            let own = Value::from(&**name);
            stream.info_of("CONSUMERS", group)
                .step("XGROUP", ("DELCONSUMER", stream.name(), group, name))
                .map(move |(mut all, dropped): (Vec<Fields>, _)| {
                    all.iter_mut().any(|it| it.take("name") == Ok(own.clone())).then_some(dropped)
                })
        };
        fn read<O: Into<ReadOptions>>(options: O) -> Vec<Delivery<T::Item>>
            => consumer.delivering(options.into(), None);
        fn read_pending<C: Into<Option<usize>>>(after: StreamId, count: C)
            -> Vec<Entry<T::Item>> => {
            let options = ReadOptions { count: count.into(), ..ReadOptions::default() };
            // Redis: the highest id stands for the entries that are new.
            let options = if after == StreamId::MAX { options.take(0) } else { options };
            consumer.reading(options, None, after).decode(|Pairs(mut only): Pairs<(), _>| {
                decode::entries::<T>(only.pop().unwrap_or_default().1)
            })
        };
        fn claim<I: IntoIterator<Item = StreamId>, O: Into<ClaimOptions>>(ids: I, options: O)
            -> Vec<Entry<T::Item>> => {
            let options = options.into();
            consumer.group.command("XCLAIM", (&consumer.name, options.min_idle, Each(ids), options))
                .or(|| consumer.creating().silent())
                .decode(|claimed| decode::entries::<T>(present(claimed)))
        };
        /// On a server, a count of 0 and the options `delivered_at` and `deliveries` give
        /// [`Error::Unsupported`].
        fn auto_claim<O: Into<ClaimOptions>>(from: StreamId, count: usize, options: O)
            -> Claimed<T::Item> => consumer.auto_claiming(from, count, options.into());
    }

    waits! { consumer, "stream::ConsumerRef";
        /// On a server, dropping the future can leave entries pending for this consumer, where
        /// [`read_pending`](Self::read_pending) finds them. With `auto_ack` **those are lost**.
        fn read_async(options: impl Into<ReadOptions>; timeout) -> Vec<Delivery<T::Item>> => {
            let options = options.into();
            let options = ReadOptions { count: options.count.map(|count| count.max(1)), ..options };
            consumer.delivering(options, Some(timeout_ms(timeout)))
        };
    }

    fn creating(&self) -> Command {
        let needs = Needs("XGROUP CREATECONSUMER", "Redis 6.2");
        self.group.managing("CREATECONSUMER", (&self.name, needs))
    }

    fn reading(&self, options: ReadOptions, block_ms: Option<i64>, after: impl Arg) -> Command {
        let needs = Needs("XREADGROUP CLAIM", "Redis 8.4");
        let count = options.count.map(|count| ("COUNT", count));
        let claim = options.claim_idle.map(|idle| ("CLAIM", idle, needs));
        let how =
            (count, claim, block_ms.map(|ms| ("BLOCK", ms)), options.auto_ack.then_some("NOACK"));
        let reader = ("GROUP", &self.group.name, &self.name);
        let streams = ("STREAMS", Keys([self.group.stream.name()]), after);
        let read = Command::new("XREADGROUP", (reader, how, streams)).on(&[Kind::Stream]);
        // To Redis, a count of 0 is no limit.
        read.void_if(options.count == Some(0)).or(|| self.creating().silent())
    }

    fn delivering(
        &self,
        options: ReadOptions,
        block_ms: Option<i64>,
    ) -> Request<Vec<Delivery<T::Item>>> {
        self.reading(options, block_ms, ">").decode(|Pairs(mut only): Pairs<(), Vec<_>>| {
            let delivery = |(id, Pairs(fields), idle_ms, earlier_deliveries)| {
                let (entry, idle) = (Entry { id, fields }, Duration::from_millis(idle_ms));
                Delivery { entry, idle, earlier_deliveries }
            };
            let batch = only.pop().unwrap_or_default().1;
            decode::deliveries::<T>(batch.into_iter().map(delivery).collect())
        })
    }

    fn auto_claiming(
        &self,
        from: StreamId,
        count: usize,
        options: ClaimOptions,
    ) -> Request<Claimed<T::Item>> {
        let ids_only = match options {
            ClaimOptions { delivered_at: DeliveredAt::Now, deliveries: None, ids_only, .. } => {
                Ok(ids_only.then_some("JUSTID"))
            }
            _ => Err(no_command_for("auto_claim with delivered_at or deliveries")),
        };
        let count = ("COUNT", at_least_one(count.min(MAX_CLAIMS)));
        let claim =
            self.group.command("XAUTOCLAIM", (&self.name, options.min_idle, from, count, ids_only));
        claim.decode(|(next, claimed, removed): (StreamId, _, _)| {
            let next = (next != StreamId::MIN).then_some(next);
            decode::claimed::<T>(Claimed { next, entries: present(claimed), removed })
        })
    }
}

fn read_so_far(entries_read: Option<u64>) -> impl Arg {
    entries_read.map(|count| ("ENTRIESREAD", count, Needs("XGROUP ENTRIESREAD", "Redis 7.0")))
}

fn retry_count(count: u64) -> (&'static str, u64) {
    ("RETRYCOUNT", count.min(i64::MAX as u64))
}

/// Redis 6 gives nil for a claimed entry that has been removed.
fn present(claimed: Vec<Option<Entry>>) -> Vec<Entry> {
    claimed.into_iter().flatten().collect()
}

fn pending_entry(
    (id, name, idle_ms, deliveries): (StreamId, Value, i64, u64),
    now: SystemTime,
) -> PendingEntry {
    // One that was released has no idle time.
    let idle = u64::try_from(idle_ms).ok().map(Duration::from_millis);
    let delivered_at = idle.and_then(|idle| now.checked_sub(idle)).unwrap_or(UNIX_EPOCH);
    let (consumer, idle) =
        (idle.map(|_| name), now.duration_since(delivered_at).unwrap_or_default());
    let delivered_ms = clock::to_unix_ms(delivered_at).unwrap_or(i64::MAX);
    PendingEntry { id, consumer, delivered_at, delivered_ms, idle, deliveries }
}

fn consumers(mut stream: Fields, group: &Value, now: SystemTime) -> Result<Vec<ConsumerInfo>> {
    let mut groups: Vec<Fields> = stream.take("groups")?;
    let at =
        groups.iter_mut().position(|it| it.take("name").is_ok_and(|name: Value| name == group));
    let since = |time| now.duration_since(time).unwrap_or_default();
    let describe = |mut consumer: Fields| {
        let seen_ms = consumer.take("seen-time")?;
        let seen_at = clock::from_unix_ms(seen_ms);
        let active_ms = consumer.take::<Option<i64>>("active-time")?.filter(|ms| *ms >= 0);
        let active_at = active_ms.map(clock::from_unix_ms);
        let (name, pending) = (consumer.take("name")?, consumer.take("pel-count")?);
        let (idle, inactive) = (since(seen_at), active_at.map(since));
        Ok(ConsumerInfo { name, pending, seen_at, idle, active_at, inactive, seen_ms, active_ms })
    };
    let all: Vec<Fields> = groups[at.ok_or(Error::NoSuchGroup)?].take("consumers")?;
    all.into_iter().map(describe).collect()
}

/// All but the least idle time, which comes before the ids.
impl Arg for ClaimOptions {
    fn write(self, command: &mut Command) {
        match self.delivered_at {
            DeliveredAt::Now => {}
            DeliveredAt::Ago(idle) => ("IDLE", idle).write(command),
            DeliveredAt::Time(time) => {
                ("TIME", clock::to_unix_ms(time).unwrap_or(-1)).write(command)
            }
        }
        let flags = (self.force.then_some("FORCE"), self.ids_only.then_some("JUSTID"));
        (self.deliveries.map(retry_count), flags, self.last_id.map(|id| ("LASTID", id)))
            .write(command);
    }
}
