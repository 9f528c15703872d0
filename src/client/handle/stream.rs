//! [`StreamRef`]: a log of entries.

use std::ops::{Bound, RangeBounds};
use std::time::Duration;

use super::Client;
use super::define::{calls, handle, timeout_ms, waits};
use crate::client::protocol::{
    Arg, Command, Each, Fields, FromReply, Keys, Needs, Pairs, Raw, Request, pairs,
};
use crate::end::End;
use crate::error::{Error, Result};
use crate::handle::stream::{
    AddOptions, Entry, EntryRemoval, GroupInfo, Idempotency, IdempotencyInfo, NewId, References,
    Start, StreamInfo, Trim, decode, inclusive,
};
use crate::handle::{Codec, Encode, Store};
use crate::kind::Kind;
use crate::object::stream::options::Threshold;
use crate::stream_id::StreamId;
use crate::value::Value;

handle!(StreamRef<T>, stream, Stream, crate::StreamRef<'s, Store, T>);

impl<'a, T: Codec> StreamRef<'a, T> {
    calls! { stream, "StreamRef", ['a, T];
        fn add<N: AsRef<[u8]>, V: Encode<T>, I: IntoIterator<Item = (N, V)>>(fields: I) -> StreamId
            => stream.adding(None, fields, AddOptions::default()).reply();
        fn add_with<
            'o, N: AsRef<[u8]>, V: Encode<T>, I: IntoIterator<Item = (N, V)>,
            O: Into<AddOptions<'o>>
        >(fields: I, options: O) -> StreamId => stream.adding(None, fields, options.into()).reply();
        fn add_if_exists<
            'o, N: AsRef<[u8]>, V: Encode<T>, I: IntoIterator<Item = (N, V)>,
            O: Into<AddOptions<'o>>
        >(fields: I, options: O) -> Option<StreamId> => {
            let word = ("NOMKSTREAM", Needs("XADD NOMKSTREAM", "Redis 6.2"));
            stream.adding(Some(word), fields, options.into()).reply()
        };
        fn remove(id: StreamId) -> bool => stream.command("XDEL", id).reply();
        fn remove_many<I: IntoIterator<Item = StreamId>>(ids: I) -> usize
            => stream.command("XDEL", Each(ids)).reply();
        fn remove_with<I: IntoIterator<Item = StreamId>>(ids: I, references: References)
            -> Vec<EntryRemoval> => stream.removing(ids.into_iter().collect(), references);
        fn trim(trim: Trim) -> usize => stream.command("XTRIM", trim).reply();
        fn set_last_id(id: StreamId, entries_added: Option<u64>, max_removed_id: Option<StreamId>)
            -> () => {
            let needs = || Needs("XSETID ENTRIESADDED|MAXDELETEDID", "Redis 7.0");
            let added = entries_added.map(|count| ("ENTRIESADDED", count, needs()));
            let removed = max_removed_id.map(|id| ("MAXDELETEDID", id, needs()));
            stream.command("XSETID", (id, added, removed)).reply()
        };
        fn set_idempotency_limits(window: Option<Duration>, max_keys: Option<usize>) -> () => {
            let window = window.map(|window| ("IDMP-DURATION", window.as_secs().min(1 << 32)));
            match (window, max_keys.map(|keys| ("IDMP-MAXSIZE", keys))) {
                (None, None) => stream.info_of("STREAM", ()),
                limits => stream.command("XCFGSET", limits),
            }.reply()
        };

        fn len() -> usize => stream.command("XLEN", ()).reply();
        fn is_empty() -> bool => stream.command("XLEN", ()).map(|len: usize| len == 0);
        fn get(id: StreamId) -> Option<Entry<T::Item>>
            => stream.command("XRANGE", (id, id)).decode(|it| Ok(decode::entries::<T>(it)?.pop()));
        fn range<R: RangeBounds<StreamId>, C: Into<Option<usize>>>(ids: R, count: C)
            -> Vec<Entry<T::Item>> => stream.ranging(End::Front, ids, count.into());
        fn rev_range<R: RangeBounds<StreamId>, C: Into<Option<usize>>>(ids: R, count: C)
            -> Vec<Entry<T::Item>> => stream.ranging(End::Back, ids, count.into());
        fn read<C: Into<Option<usize>>>(after: StreamId, count: C) -> Vec<Entry<T::Item>>
            => stream.ranging(End::Front, (Bound::Excluded(after), Bound::Unbounded), count.into());
        /// What an older server does not count is zero.
        fn info() -> Option<StreamInfo> => stream.info_of("STREAM", ()).recover(|info| match info {
            Err(Error::NoSuchKey) => Ok(None),
            info => info,
        });
        /// What an older server does not count is zero or `None`.
        fn groups() -> Vec<GroupInfo> => stream.info_of("STREAM", IN_FULL)
            .decode(|mut info: Fields| info.take("groups"));
    }

    waits! { stream, "StreamRef";
        fn read_async(start: impl Into<Start>, count: impl Into<Option<usize>>; timeout)
            -> Vec<Entry<T::Item>>
            => following([(stream.name(), start)], count.into(), timeout)
                .decode(|Pairs(mut only): Pairs<(), _>| {
                    decode::entries::<T>(only.pop().unwrap_or_default().1)
                });
    }

    pub(super) fn info_of(&self, what: &str, args: impl Arg) -> Command {
        self.subcommand("XINFO", what, args).on(&[Kind::Stream])
    }

    fn adding(
        &self,
        only_if_exists: Option<(&str, Needs)>,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
        options: AddOptions<'_>,
    ) -> Command {
        let add = self.command("XADD", (only_if_exists, options, pairs(fields)));
        // The check asks only whether there are any fields.
        let count = usize::from(!add.is_void);
        add.checking(options.check(&[[&[][..]; 2]][..count]))
    }

    fn removing(&self, ids: Vec<StreamId>, references: References) -> Request<Vec<EntryRemoval>> {
        if references != References::Keep {
            return self.command("XDELEX", (references, listed(ids))).each(removal);
        }
        let each = ids.into_iter().fold(self.command("XLEN", ()), |all, id| all.then("XDEL", id));
        Command { is_atomic: true, ..each }
            .map(|counts: Vec<i64>| counts.into_iter().skip(1).map(removal).collect())
    }

    fn ranging(
        &self,
        from: End,
        ids: impl RangeBounds<StreamId>,
        count: Option<usize>,
    ) -> Request<Vec<Entry<T::Item>>> {
        let ((low, high), limit) = (inclusive(ids).into_inner(), count.map(|it| ("COUNT", it)));
        let range = match from {
            End::Front => self.command("XRANGE", (low, high, limit)),
            End::Back => self.command("XREVRANGE", (high, low, limit)),
        };
        range.decode(|entries| decode::entries::<T>(entries))
    }
}

impl Client {
    waits! { client, "Store";
        /// On a cluster the keys need the same `{tag}`.
        fn read_streams_async(
            streams: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Into<Start>)>,
            count: impl Into<Option<usize>>; timeout
        ) -> Vec<(Value, Vec<Entry>)>
            => following(streams, count.into(), timeout).map(|Pairs(batches)| batches);
    }
}

/// The arguments with which `XINFO STREAM` describes every group and consumer, and lists little.
pub(super) const IN_FULL: (&str, &str, &str) = ("FULL", "COUNT", "1");

fn following(
    streams: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Into<Start>)>,
    count: Option<usize>,
    timeout: Option<Duration>,
) -> Command {
    let (keys, starts): (Vec<_>, Vec<Start>) =
        streams.into_iter().map(|it| (it.0, it.1.into())).unzip();
    let (count, block) =
        (count.map(|count| ("COUNT", count.max(1))), ("BLOCK", timeout_ms(timeout)));
    Command::new("XREAD", (count, block, "STREAMS", Keys(keys), Each(starts))).on(&[Kind::Stream])
}

pub(super) fn listed(ids: Vec<StreamId>) -> impl Arg {
    ("IDS", ids.len(), Each(ids))
}

pub(super) fn removal(code: i64) -> EntryRemoval {
    match code {
        1 => EntryRemoval::Removed,
        2 => EntryRemoval::Needed,
        _ => EntryRemoval::Missing,
    }
}

impl Arg for Start {
    fn write(self, command: &mut Command) {
        match self {
            Self::Beginning => "0".write(command),
            Self::End => "$".write(command),
            Self::After(id) => id.write(command),
        }
    }
}

impl Arg for References {
    fn write(self, command: &mut Command) {
        let needs = Needs("XADD|XTRIM DELREF|ACKED", "Redis 8.2");
        match self {
            Self::Keep => {}
            Self::Remove => ("DELREF", needs).write(command),
            Self::Respect => ("ACKED", needs).write(command),
        }
    }
}

impl Arg for Trim {
    fn write(self, command: &mut Command) {
        let needs = || Needs("XADD|XTRIM MINID|LIMIT", "Redis 6.2");
        let about = self.approximate.then_some("~");
        match self.threshold {
            // To Redis, a limit of 0 is none.
            _ if self.limit == Some(0) => return ("MAXLEN", usize::MAX).write(command),
            Threshold::MaxLen(len) => ("MAXLEN", about, len).write(command),
            Threshold::MinId(id) => ("MINID", about, id, needs()).write(command),
        }
        (self.limit.map(|limit| ("LIMIT", limit, needs())), self.references).write(command);
    }
}

impl Arg for AddOptions<'_> {
    fn write(self, command: &mut Command) {
        self.trim.write(command);
        let needs = Needs("XADD IDMP|IDMPAUTO", "Redis 8.6");
        match self.idempotency {
            Some(Idempotency::Key { producer, key }) => {
                ("IDMP", producer, key, needs).write(command)
            }
            Some(Idempotency::Content { producer }) => ("IDMPAUTO", producer, needs).write(command),
            None => {}
        }
        match self.id {
            NewId::Auto => "*".write(command),
            NewId::Within(ms) => {
                command.needs.get_or_insert(("XADD ms-*", "Redis 7.0"));
                format!("{ms}-*").as_str().write(command);
            }
            NewId::Exact(id) => id.write(command),
        }
    }
}

/// An entry, or only its id.
impl FromReply for Entry {
    fn from_reply(reply: Raw) -> Result<Self> {
        let (id, Pairs(fields)) = match reply {
            Raw::Array(_) => FromReply::from_reply(reply)?,
            id => (StreamId::from_reply(id)?, Pairs(Vec::new())),
        };
        Ok(Self { id, fields })
    }
}

impl FromReply for StreamInfo {
    fn from_reply(reply: Raw) -> Result<Self> {
        let mut info = Fields::from_reply(reply)?;
        Ok(Self {
            len: info.take("length")?,
            blocks: info.take("radix-tree-keys")?,
            last_id: info.take("last-generated-id")?,
            max_removed_id: info.take("max-deleted-entry-id")?,
            entries_added: info.take("entries-added")?,
            groups: info.take("groups")?,
            first: info.take("first-entry")?,
            last: info.take("last-entry")?,
            idempotency: IdempotencyInfo {
                window: Duration::from_secs(info.take("idmp-duration")?),
                max_keys: info.take("idmp-maxsize")?,
                producers: info.take("pids-tracked")?,
                keys: info.take("iids-tracked")?,
                added: info.take("iids-added")?,
                duplicates: info.take("iids-duplicates")?,
            },
        })
    }
}

impl FromReply for GroupInfo {
    fn from_reply(reply: Raw) -> Result<Self> {
        let mut info = Fields::from_reply(reply)?;
        Ok(Self {
            name: info.take("name")?,
            consumers: info.take::<Vec<()>>("consumers")?.len(),
            pending: info.take("pel-count")?,
            released: info.take("nacked-count")?,
            last_delivered_id: info.take("last-delivered-id")?,
            entries_read: info.take("entries-read")?,
            lag: info.take("lag")?,
        })
    }
}
