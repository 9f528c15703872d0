//! Stream ids, groups and consumers.

use std::collections::HashMap;

use super::Generator;
use super::syntax::Hole;
use crate::support::words::{has, listed};
use crate::words;

const ODD_IDS: &str = "0 0-0 0-1 0-* - + $ > * (- (+ (0-0 1-2-3 -1 1- 01-1 +1 18446744073709551615 \
    18446744073709551615-18446744073709551614 (18446744073709551615-18446744073709551615 \
    18446744073709551616";

/// The ids that each stream has probably been given.
#[derive(Default)]
pub struct Ids(HashMap<Vec<u8>, Vec<(u64, u64)>>);

impl Generator<'_> {
    /// Adds entries, and often has a group read some of them.
    pub(super) fn fill_stream(&mut self, key: &[u8], count: usize) {
        for _ in 0..count.min(130) {
            let (id, field, value) = (self.next_id(key), self.one_of("a a a b"), self.value());
            self.push(words!["XADD", key, id, field, value]);
        }
        if self.chance(70) {
            let (group, consumer, count) = (self.group(), self.consumer(), self.small(1, 6));
            self.push(words!["XGROUP", "CREATE", key, group, "0"]);
            self.push(words![
                "XREADGROUP",
                "GROUP",
                group,
                consumer,
                "COUNT",
                count,
                "STREAMS",
                key,
                ">"
            ]);
        }
    }

    pub(super) fn stream_value(&mut self, hole: &Hole) -> Option<Vec<u8>> {
        let command = hole.command.name.as_str();
        let key = hole.so_far.iter().skip(1).find(|word| self.streams.0.contains_key(*word));
        let key = key.or(hole.so_far.get(1)).map_or(&[][..], Vec::as_slice);
        let id = listed("id start end last-id lastid max-deleted-id", hole.name);
        Some(match hole.name {
            "group" => self.group(),
            "consumer" => self.consumer(),
            "pid" => self.one_of("p1 p1 p2"),
            "iid" => self.one_of("i1 i2 i3 i4"),
            "field" if self.chance(70) => self.one_of("a b"),
            "idmp-duration" => self.integer(100, 101),
            "idmp-maxsize" => self.integer(0, 3),
            "min-idle-time" | "ms" if self.chance(60) => self.integer(0, 0),
            "min-idle-time" | "ms" => self.one_of("1 100 101 500 1000 2000 -1"),
            "milliseconds" => self.integer(0, 9),
            "unix-time-milliseconds" if self.chance(60) => (self.now_ms - 500).to_string().into(),
            "entriesread" | "entries-added" => self.integer(-1, 30),
            "threshold" if has(hole.options, "MAXLEN") => {
                self.integer(0, self.world.size as i64 + 5)
            }
            "threshold" => self.known_id(key),
            _ if !id => return None,
            _ if self.chance(4) => self.one_of(ODD_IDS),
            "id" if command == "XADD" => self.next_id(key),
            "last-id" if self.chance(70) => self.next_id(key),
            "id" if command == "XREADGROUP" && self.chance(65) => b">".into(),
            "id" if command == "XREAD" && self.chance(25) => self.one_of("$ +"),
            "id" if (command.contains("READ") || command.contains("XGROUP")) && self.chance(40) => {
                b"0".into()
            }
            "start" if self.chance(50) => b"-".into(),
            "end" if self.chance(50) => b"+".into(),
            "start" | "end" if self.chance(25) => [b"(".into(), self.known_id(key)].concat(),
            _ => self.known_id(key),
        })
    }

    fn group(&mut self) -> Vec<u8> {
        self.one_of("readers readers readers readers auditors")
    }

    fn consumer(&mut self) -> Vec<u8> {
        self.one_of("c1 c1 c2 c10")
    }

    /// An id above the stream's last, in any of the forms that XADD takes.
    fn next_id(&mut self, key: &[u8]) -> Vec<u8> {
        let (step, style) = (self.pick(&[0, 0, 1, 1, 3]), self.rng.u8(..20));
        let ids = self.streams.0.entry(key.to_vec()).or_default();
        let start = if style < 10 { 0 } else { self.now_ms - 20 };
        let last = ids.last().copied().unwrap_or((start, 0));
        let from_clock = style < 8 && last.0 > 1_000_000;
        let ms = if from_clock { last.0.max(self.now_ms) } else { last.0 + step };
        let sequence = if ms == last.0 { last.1 + 1 } else { 0 };
        ids.push((ms, sequence));
        match style {
            _ if from_clock => "*".into(),
            8..11 if ids.len() > 1 => format!("{ms}-*").into(),
            _ => format!("{ms}-{sequence}").into(),
        }
    }

    /// An id that the stream has or had, or one close by.
    fn known_id(&mut self, key: &[u8]) -> Vec<u8> {
        let ids = self.streams.0.get(key).map_or(&[(1, 0)][..], Vec::as_slice);
        let among = if self.rng.bool() { ids.len().min(8) } else { ids.len() };
        let (ms, sequence) = ids[self.rng.usize(..among)];
        match self.rng.u8(..10) {
            0 => format!("{ms}"),
            1 => format!("{ms}-{}", sequence + 1),
            _ => format!("{ms}-{sequence}"),
        }
        .into()
    }
}
