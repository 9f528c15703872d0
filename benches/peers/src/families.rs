//! The families of workloads, and what the report says of each.

use crate::report::{Family, LRU, Mean, Peers, Row, Unit};
use crate::{cache, hot_keys, memory, strings, structures};

const ALL: Peers = Peers { title: "Best peer", includes: |name| name != cache::OUR_CACHE };
const OUR_CACHE: Peers = Peers { title: "Our own", includes: |name| name == cache::OUR_CACHE };
const BOXED: Peers = Peers { title: "Best with boxed values", includes: |name| !is_inline(name) };
const INLINE: Peers = Peers { title: "Best with inline strings", includes: is_inline };
const INLINE_DASHMAP: Peers =
    Peers { title: "dashmap (inline)", includes: |name| name == "dashmap (inline)" };
const NOT_MOKA: Peers =
    Peers { title: "quick_cache or LRU", includes: |name| ["quick_cache", LRU].contains(&name) };

fn is_inline(contender: &str) -> bool {
    contender.ends_with("(inline)")
}

fn is_real(row: &Row) -> bool {
    row.fixture.ends_with(cache::REAL)
}

const fn every_row(title: &'static str, peers: Peers) -> Mean {
    Mean { title, peers, includes: |_| true }
}

const fn threaded(title: &'static str) -> Mean {
    Mean { title, peers: ALL, includes: Row::is_threaded }
}

pub const FAMILIES: &[Family] = &[
    Family {
        name: "strings",
        unit: Unit::Nanoseconds,
        jobs: strings::jobs,
        columns: &[BOXED, INLINE],
        means: &[
            every_row("Strings, against maps of boxed values", BOXED),
            every_row("Strings, against maps with short strings inline", INLINE),
            every_row("Strings, against dashmap with short strings inline", INLINE_DASHMAP),
            every_row("Strings, against the best of all", ALL),
        ],
    },
    Family {
        name: "hot-keys",
        unit: Unit::Nanoseconds,
        jobs: hot_keys::jobs,
        columns: &[ALL],
        means: &[
            Mean { title: "Hot keys, one thread", peers: ALL, includes: |row| !row.is_threaded() },
            threaded("Hot keys, two threads"),
        ],
    },
    Family {
        name: "structures",
        unit: Unit::Nanoseconds,
        jobs: structures::jobs,
        columns: &[ALL],
        means: &[every_row("Structures", ALL), threaded("Structures, only on two threads")],
    },
    Family {
        name: "cache",
        unit: Unit::Nanoseconds,
        jobs: cache::speed_jobs,
        columns: &[ALL],
        means: &[every_row("A full store", ALL)],
    },
    Family {
        name: "misses",
        unit: Unit::Percent,
        jobs: cache::miss_jobs,
        columns: &[ALL, OUR_CACHE],
        means: &[
            Mean { title: "Misses on made-up patterns", peers: ALL, includes: |row| !is_real(row) },
            Mean { title: "Misses on real traces", peers: ALL, includes: is_real },
            Mean {
                title: "Misses on real traces, without moka",
                peers: NOT_MOKA,
                includes: is_real,
            },
        ],
    },
    Family {
        name: "memory",
        unit: Unit::Bytes,
        jobs: memory::jobs,
        columns: &[ALL],
        means: &[every_row("Bytes an item", ALL)],
    },
];
