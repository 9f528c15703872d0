//! Ways to lay out bytes. Nothing here knows about keys, locks or Redis's rules.

pub(crate) mod bits;
mod buffer;
pub(crate) mod directory;
pub(crate) mod hasher;
pub(crate) mod intset;
pub(crate) mod listpack;
pub(crate) mod log;
pub(crate) mod quicklist;
pub(crate) mod rng;
mod search;
pub(crate) mod skiplist;
mod slack;
pub(crate) mod sorted_map;
pub(crate) mod table;
mod varint;
