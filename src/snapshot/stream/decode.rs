//! Reading a stream.

use std::collections::BTreeMap;

use super::{HAS_NODES_NAMES, NEVER, REMOVED, UNKNOWN};
use crate::handle::Bytes;
use crate::number;
use crate::object::stream::producers::{MAX_KEYS, Producers, WINDOW_SECONDS};
use crate::object::stream::{Cursor, History, MAX_DELIVERIES, Pending, PendingList, Stream};
use crate::snapshot::format::kind;
use crate::snapshot::packed::Packing;
use crate::snapshot::reader::Reader;
use crate::snapshot::{Outcome, Problem};
use crate::stream_id::StreamId;

const BAD_NODE: Problem = Problem::Corrupt("a stream's node is malformed");
const DISORDER: Problem = Problem::Corrupt("a stream's ids are out of order");
const BAD_PENDING: Problem = Problem::Corrupt("a pending entry does not have one owner");
const NAMED_TWICE: Problem = Problem::Corrupt("a group or consumer occurs twice");

/// Entries that share their node's names are each rebuilt with them. This bounds that work, as a
/// multiple of the node's size; a node with Redis's default limits stays under 100.
const MAX_SHARING: usize = 1024;

pub(in crate::snapshot) fn read(
    now_ms: i64,
    kind: u8,
    reader: &mut Reader<'_>,
) -> Outcome<Box<Stream>> {
    let mut stream = Box::<Stream>::default();
    let history = &mut stream.history;
    for _ in 0..reader.count()? {
        let base = <[u8; 16]>::try_from(&*reader.string()?).or(Err(BAD_NODE))?;
        node(history, split_id(base), &reader.string()?)?;
    }
    if reader.number()? != history.log.len() as u64 {
        return Err(Problem::Corrupt("a stream's length is not that of its entries"));
    }
    let last_id = id(reader)?;
    if last_id < history.last_id {
        return Err(DISORDER);
    }
    history.last_id = last_id;
    if kind >= kind::STREAM_WITH_COUNTS {
        let _first_id = id(reader)?;
        (history.max_removed_id, history.entries_added) = (id(reader)?, reader.number()?);
    }
    for _ in 0..reader.count()? {
        let (name, last_id) = (reader.string()?, id(reader)?);
        let entries_read = match kind {
            kind::STREAM => stream.history.added_up_to(last_id),
            _ => Some(reader.number()?).filter(|&read| read != UNKNOWN),
        };
        if !stream.groups.create(&name, Cursor { last_id, entries_read }) {
            return Err(NAMED_TWICE);
        }
        let filled = stream.groups.edit(&name, |group| {
            pending(&mut group.pending, kind, reader).map(|()| group.recover_returned())
        });
        filled.expect("the group was just made")?;
    }
    if kind >= kind::STREAM_WITH_PRODUCERS {
        stream.producers =
            Some(producers(reader, now_ms)?).filter(Producers::is_in_use).map(Box::new);
    }
    Ok(stream)
}

/// The elements of a node that are still to be read.
struct Elements<'a>(&'a [Bytes<'a>]);

impl<'a> Elements<'a> {
    fn integer(&mut self) -> Outcome<i64> {
        self.0.split_off_first().and_then(|text| number::parse_i64(text)).ok_or(BAD_NODE)
    }

    fn take(&mut self, count: usize) -> Outcome<&'a [Bytes<'a>]> {
        self.0.split_off(..count).ok_or(BAD_NODE)
    }

    /// A count of fields, and then `width` elements for each.
    fn counted(&mut self, width: usize) -> Outcome<&'a [Bytes<'a>]> {
        let count = usize::try_from(self.integer()?).or(Err(BAD_NODE))?;
        self.take(count.saturating_mul(width))
    }
}

fn node(history: &mut History, base: StreamId, packed: &[u8]) -> Outcome {
    let elements = Packing::Listpack.unpack(packed)?;
    let mut rest = Elements(&elements);
    let (live, _removed) = (rest.integer()?, rest.integer()?);
    let (names, _zero) = (rest.counted(1)?, rest.integer()?);
    let name_bytes: usize = names.iter().map(|name| name.len()).sum();
    let (old_len, mut allowance) = (history.log.len(), packed.len().saturating_mul(MAX_SHARING));
    let mut fields = Vec::<[&[u8]; 2]>::new();
    while !rest.0.is_empty() {
        let flags = rest.integer()?;
        let ms = base.ms.wrapping_add_signed(rest.integer()?);
        let id = StreamId::new(ms, base.seq.wrapping_add_signed(rest.integer()?));
        fields.clear();
        if flags & HAS_NODES_NAMES != 0 {
            let too_much =
                Problem::Unsupported("a stream's node that unpacks to 1024 times its size");
            allowance = allowance.checked_sub(name_bytes).ok_or(too_much)?;
            let values = rest.take(names.len())?;
            fields.extend(names.iter().zip(values).map(|(name, value)| [&**name, value]));
        } else {
            let pairs = rest.counted(2)?.as_chunks().0;
            fields.extend(pairs.iter().map(|[name, value]| [&**name, value]));
        }
        let _element_count = rest.integer()?;
        match flags & REMOVED {
            0 if fields.is_empty() => return Err(BAD_NODE),
            0 if id <= history.last_id => return Err(DISORDER),
            // Trimming with `~` goes by nodes, so each becomes a block: a limit of one entry starts
            // it, and no limit keeps the rest together.
            0 if history.log.len() == old_len => history.push(id, &fields, 1),
            0 => history.push(id, &fields, 0),
            _ => {}
        }
    }
    if usize::try_from(live) == Ok(history.log.len() - old_len) { Ok(()) } else { Err(BAD_NODE) }
}

/// Reads a group's pending entries, and who has each.
fn pending(list: &mut PendingList, kind: u8, reader: &mut Reader<'_>) -> Outcome {
    let mut unclaimed = BTreeMap::new();
    for _ in 0..reader.count()? {
        let (id, delivered_ms) = (split_id(reader.array()?), reader.time()?);
        let deliveries = reader.number()?.min(MAX_DELIVERIES);
        if unclaimed.insert(id, Pending { owner: None, delivered_ms, deliveries }).is_some() {
            return Err(BAD_PENDING);
        }
    }
    let mut claim = |reader: &mut Reader<'_>| {
        unclaimed.remove_entry(&split_id(reader.array()?)).ok_or(BAD_PENDING)
    };
    let mut owned = Vec::new();
    for _ in 0..reader.count()? {
        let (name, seen_ms) = (reader.string()?, reader.time()?);
        if list.find_consumer(&name).is_some() {
            return Err(NAMED_TWICE);
        }
        let owner = list.see(&name, seen_ms);
        let active_ms = if kind >= kind::STREAM_WITH_ACTIVITY { reader.time()? } else { seen_ms };
        if active_ms != NEVER {
            list.mark_active(owner, active_ms);
        }
        for _ in 0..reader.count()? {
            let (id, entry) = claim(reader)?;
            owned.push((id, Pending { owner: Some(owner), ..entry }));
        }
    }
    owned.sort_unstable_by_key(|(id, _)| *id);
    owned.into_iter().for_each(|(id, entry)| list.set(id, entry));
    if kind >= kind::STREAM_WITH_RELEASES {
        for _ in 0..reader.count()? {
            let (id, entry) = claim(reader)?;
            list.set(id, Pending { delivered_ms: 0, ..entry });
        }
    }
    if unclaimed.is_empty() { Ok(()) } else { Err(BAD_PENDING) }
}

fn producers(reader: &mut Reader<'_>, now_ms: i64) -> Outcome<Producers> {
    let mut producers = Producers::default();
    let (window_seconds, max_keys) = (reader.number()?, reader.number()?.try_into().unwrap_or(0));
    if !WINDOW_SECONDS.contains(&window_seconds) || !MAX_KEYS.contains(&max_keys) {
        return Err(Problem::Corrupt("a stream's limits on idempotency are out of range"));
    }
    producers.configure(Some(window_seconds), Some(max_keys));
    for _ in 0..reader.count()? {
        let name = reader.string()?;
        for _ in 0..reader.count()? {
            let (key, id) = (reader.string()?, id(reader)?);
            if id.ms >= producers.horizon_ms(now_ms)
                && producers.recall(&name, &key, now_ms).is_none()
            {
                producers.record(&name, key[..].into(), id, now_ms);
            }
        }
    }
    (producers.added, producers.duplicates) = (reader.number()?, reader.number()?);
    Ok(producers)
}

fn id(reader: &mut Reader<'_>) -> Outcome<StreamId> {
    Ok(StreamId::new(reader.number()?, reader.number()?))
}

fn split_id(raw: [u8; 16]) -> StreamId {
    let id = u128::from_be_bytes(raw);
    StreamId::new((id >> 64) as u64, id as u64)
}
