//! Writing a stream.

use std::iter;

use super::{HAS_NODES_NAMES, NEVER, UNKNOWN};
use crate::encoding::log::{Log, Packed};
use crate::object::stream::producers::Producers;
use crate::object::stream::{Group, Stream};
use crate::snapshot::format::{Target, Version, kind};
use crate::snapshot::packed::ListpackWriter;
use crate::snapshot::writer::Writer;
use crate::snapshot::{Outcome, Problem};
use crate::stream_id::StreamId;

impl Writer {
    /// Returns the type that it wrote.
    pub(in crate::snapshot) fn stream(&mut self, stream: &Stream) -> Outcome<u8> {
        let kind = self.choose_type(stream)?;
        let history = &stream.history;
        self.nodes(&history.log)?;
        self.count(stream.len());
        for id in [history.last_id, history.first_id(), history.max_removed_id] {
            self.id(id);
        }
        self.number(history.entries_added);
        self.count(stream.groups.len());
        for (name, group) in stream.groups.iter() {
            self.string(name);
            self.group(kind, group);
        }
        if kind >= kind::STREAM_WITH_PRODUCERS {
            self.producers(stream.producers.as_deref().unwrap_or(&Producers::default()));
        }
        Ok(kind)
    }

    /// Picks the oldest type that holds the stream.
    fn choose_type(&mut self, stream: &Stream) -> Outcome<u8> {
        let pending = || stream.groups.iter().map(|(_, group)| &group.pending);
        let has_releases = pending().any(|pending| pending.released() > 0);
        if has_releases || stream.producers.as_deref().is_some_and(Producers::is_in_use) {
            if self.target != Target::Redis {
                return Err(Problem::NotForTarget(match has_releases {
                    true => "the entries that XNACK released",
                    false => "a stream's idempotent producers",
                }));
            }
            self.require(Version::REDIS_8_8);
            return Ok(kind::STREAM_WITH_RELEASES);
        }
        // Where a file has no time of activity, that of last being seen takes its place.
        let mut consumers = pending().flat_map(|pending| pending.consumers());
        if self.target != Target::Redis70
            && consumers.any(|consumer| consumer.active_ms != Some(consumer.seen_ms))
        {
            self.require(Version::REDIS_7_2);
            return Ok(kind::STREAM_WITH_ACTIVITY);
        }
        Ok(kind::STREAM_WITH_COUNTS)
    }

    /// Each block that has entries becomes a node.
    fn nodes(&mut self, log: &Log) -> Outcome {
        let blocks = iter::successors(log.first_block(), |block| log.block_after(block.base()));
        let lens: Vec<_> = blocks.map(|block| block.len()).filter(|&len| len > 0).collect();
        self.count(lens.len());
        let (mut entries, mut pack) =
            (log.ascend(StreamId::MIN).peekable(), ListpackWriter::new(self.target));
        for len in lens {
            let first = *entries.peek().expect("the blocks' lengths add up");
            fill_node(&mut pack, first, len, entries.by_ref().take(len));
            self.string(&raw_id(first.id));
            pack.finish(self)?;
        }
        Ok(())
    }

    fn group(&mut self, kind: u8, group: &Group) {
        let (cursor, pending) = (group.cursor, group.pending_to_save());
        self.id(cursor.last_id);
        self.number(cursor.entries_read.unwrap_or(UNKNOWN));
        self.count(pending.len());
        for (id, entry) in pending.ascend(StreamId::MIN) {
            self.raw(&raw_id(id));
            self.time(entry.delivered_ms);
            self.number(entry.deliveries);
        }
        self.count(pending.consumer_count());
        for consumer in pending.consumers() {
            self.string(&consumer.name);
            self.time(consumer.seen_ms);
            if kind >= kind::STREAM_WITH_ACTIVITY {
                self.time(consumer.active_ms.unwrap_or(NEVER));
            }
            self.count(consumer.len());
            consumer.ids_from(StreamId::MIN).for_each(|id| self.raw(&raw_id(id)));
        }
        if kind >= kind::STREAM_WITH_RELEASES {
            self.count(pending.released());
            pending.releases().for_each(|id| self.raw(&raw_id(id)));
        }
    }

    fn producers(&mut self, producers: &Producers) {
        self.number(producers.window_seconds);
        self.count(producers.max_keys);
        // Whoever reads them drops the keys that have left the window by then.
        self.count(producers.iter(0).count());
        for (name, keys) in producers.iter(0) {
            self.string(name);
            self.count(keys.len());
            for (key, id) in keys {
                self.string(key);
                self.id(*id);
            }
        }
        self.number(producers.added);
        self.number(producers.duplicates);
    }

    fn id(&mut self, id: StreamId) {
        self.number(id.ms);
        self.number(id.seq);
    }
}

fn raw_id(id: StreamId) -> [u8; 16] {
    (u128::from(id.ms) << 64 | u128::from(id.seq)).to_be_bytes()
}

/// Writes `len` entries, of which `first` gives the node its id and names.
fn fill_node<'a>(
    pack: &mut ListpackWriter,
    first: Packed<'_>,
    len: usize,
    entries: impl Iterator<Item = Packed<'a>>,
) {
    let shared = first.to_fields();
    [len, 0, shared.len()].into_iter().for_each(|count| pack.integer(count as i64));
    shared.iter().for_each(|(name, _)| pack.string(name));
    pack.integer(0);
    for entry in entries {
        let fields = entry.to_fields();
        let shares = fields.iter().map(|(name, _)| name).eq(shared.iter().map(|(name, _)| name));
        pack.integer(if shares { HAS_NODES_NAMES } else { 0 });
        pack.integer(entry.id.ms.wrapping_sub(first.id.ms).cast_signed());
        pack.integer(entry.id.seq.wrapping_sub(first.id.seq).cast_signed());
        let count = fields.len() as i64;
        if !shares {
            pack.integer(count);
        }
        for (name, value) in &fields {
            if !shares {
                pack.string(name);
            }
            pack.string(value);
        }
        pack.integer(if shares { 3 + count } else { 4 + 2 * count });
    }
}
