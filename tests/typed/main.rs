//! The typed API, as a user sees it.

mod admission;
mod api;
mod bitmaps;
mod cache;
mod codecs;
mod collisions;
mod eviction;
mod expiry;
mod futures;
mod geo;
mod hashes;
mod hot_keys;
mod hyperloglogs;
mod inspection;
mod keys;
mod list_waiters;
mod listener;
mod lists;
mod loaders;
mod many_waiters;
mod mishaps;
mod platforms;
mod pubsub;
mod put_back;
mod routes;
mod scopes;
#[cfg(feature = "lua")]
mod scripts;
mod sets;
mod sorted_sets;
mod streams;
mod strings;
