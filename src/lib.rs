//! Redis's data structures inside your process, with Redis 8.8's behaviour and no server to run.
//!
//! ```
//! use std::time::Duration;
//!
//! let store = keyloft::Store::new(); // Clone + Send + Sync
//!
//! let board = store.zset("board");
//! board.insert("mina", 12.5)?;
//! board.incr_by("ola", 14.0)?;
//! assert_eq!(board.rev_rank("ola")?, Some(0));
//!
//! let session = store.string("session:7");
//! session.set_with_ttl("mina", Duration::from_secs(60))?;
//! assert_eq!(session.get()?.unwrap(), "mina");
//! # Ok::<(), keyloft::Error>(())
//! ```
//!
//! Each method has its Redis command as an alias, so searching these pages for `ZADD` finds it.
//! The package's folder `docs` has the guides, and its README lists them.
//!
//! # Three uses
//!
//! - **A store.** A [`Store`] makes a typed handle for each key. Every call is atomic, and
//!   [`Store::with_locked`] makes several calls one. [`Store::connect`] runs Redis's own commands
//!   on the same data.
//! - **A cache.** A [`Cache`] holds Rust values, with exact bounds, TTLs, and one load for all the
//!   callers that miss a key. For bytes and structures, [`Builder::max_memory`] bounds a store. A
//!   [`ManualClock`] lets tests move time.
//! - **A fake.** `FakeRedis` serves a store on a loopback port, so that tests of Redis-backed code
//!   run with any client and no server. It can jump ahead in time, fail on purpose, and be a cluster.
//!
//! ```
//! let lengths = keyloft::Cache::<String, usize>::new(10_000);
//! assert_eq!(lengths.get_or_insert_with("Oslo", || 4), 4);
//! ```
//!
//! ```
//! # #[cfg(feature = "fake")] {
//! use redis::Commands;
//!
//! let fake = keyloft::FakeRedis::start();
//! assert_eq!(redis::Client::open(fake.url())?.incr("visits", 1), Ok(1));
//! # }
//! # Ok::<(), redis::RedisError>(())
//! ```
//!
//! When one process is not enough, `Client` has the same handles on Redis, and `SharedCache` keeps
//! the caches of several instances in step.
//!
//! # A store's handles
//!
//! A handle is only a key's name: making one takes no lock, and the key need not exist. An absent
//! key reads as empty, and the first write creates it. A call on a key that holds another type
//! fails with [`Error::WrongType`].
//!
//! | Method | Handle | The key holds |
//! |---|---|---|
//! | [`string`](Store::string) | [`StringRef`] | Bytes, or a counter |
//! | [`hash`](Store::hash) | [`HashRef`] | Fields with values, each of which can expire |
//! | [`list`](Store::list) | [`ListRef`] | A queue with two ends |
//! | [`set`](Store::set) | [`SetRef`] | Unique members |
//! | [`zset`](Store::zset) | [`ZSetRef`] | Unique members, in order of score |
//! | [`geo`](Store::geo) | [`GeoRef`] | Places, to search by distance |
//! | [`bitmap`](Store::bitmap) | [`Bitmap`] | Bits, and packed integers |
//! | [`hyperloglog`](Store::hyperloglog) | [`HyperLogLogRef`] | An estimate of a distinct count |
//! | [`stream`](Store::stream) | [`StreamRef`] | A log, with consumer groups |
//! | [`key`](Store::key) | [`KeyRef`] | Anything. Every handle has its methods, such as `expire`. |
//!
//! Writes take text, bytes or numbers, and reads return a [`Value`]. With `of::<T>()`, a handle
//! takes and returns a `String`, a number or any other [`Codec`] instead:
//!
//! ```
//! # let store = keyloft::Store::new();
//! let ids = store.list("ids").of::<u64>();
//! ids.push_back_many([3, 5, 8])?;
//! assert_eq!(ids.range(-2..)?, [5, 8]);
//! # Ok::<(), keyloft::Error>(())
//! ```
//!
//! # The names of their methods
//!
//! | Name | Meaning |
//! |---|---|
//! | `remove`, `delete` | Takes an element out; deletes the whole key |
//! | `…_many` | Several elements or keys, at one instant |
//! | `…_if` | Only if a condition holds, such as [`SetIf`] or [`ScoreIf`] |
//! | `…_with` | With options, such as [`IncrOptions`] |
//! | `…_into` | Stores the result at another key, and returns its length |
//! | `blocking_…`, `…_async` | Waits, on a thread or in a future on any runtime |
//!
//! All other methods return without waiting for data or I/O, so `async` code calls them directly.
//! The exceptions are loaders, snapshots, and blocking commands given to [`Connection::execute`].
//!
//! # Features
//!
//! `store` and `commands` are on by default. They need no C compiler and no async runtime.
//! [`Cache`] needs no feature.
//!
//! | Feature | Adds |
//! |---|---|
//! | `store` | [`Store`] and its handles |
//! | `commands` | [`Connection`], which runs Redis's commands. Turns on `store`. |
//! | `metrics` | A cache's or a store's statistics, reported through the `metrics` crate |
//! | `serde` | `Json<T>`, to store any serde type; saving a [`Cache`] for a warm start |
//! | `postcard` | `Postcard<T>`, to store a serde type in a compact binary form |
//! | `bytes` | `bytes::Bytes` as a key or an element. A long [`Value`] becomes one with no copy. |
//! | `snapshot` | The module `snapshot`: saving and loading in Redis's RDB format |
//! | `redis` | redis-rs's traits for [`Connection`], and copying to a server. Turns on `snapshot`. |
//! | `client` | `Client`: the same handles, awaited, on Redis or Valkey; `SharedCache`. Turns on `redis`. |
//! | `client-tls` | `rediss://` for a `Client`, through the rustls provider that your program installs |
//! | `lua` | Scripts and functions. Needs a C compiler. |
//! | `fake` | `FakeRedis`. Turns on `lua` and `snapshot`. |
//! | `tls` | TLS for `FakeRedis`, on x86-64 and AArch64. Turns on `fake`. |
//! | `cli` | The program `keyloft-fake`, which starts as `redis-server` does. Turns on `fake`. |
//!
//! # Platforms
//!
//! keyloft needs Rust 1.89. It runs on Linux, Windows and macOS, and [`Store`], [`Cache`] and
//! [`Connection`] in WebAssembly too. `docs/platforms.md` says how each is checked.

#![cfg_attr(docsrs, feature(doc_cfg))]
// The lower layers have a few items that only commands use.
#![cfg_attr(not(feature = "commands"), allow(dead_code, unused_imports))]

// What every layer uses.
#[cfg(any(feature = "snapshot", feature = "serde"))]
mod atomic_file;
#[cfg(feature = "store")]
mod bytes;
#[cfg(feature = "store")]
mod c_string;
mod cause;
mod clock;
#[cfg(feature = "store")]
mod end;
#[cfg(feature = "store")]
mod error;
#[cfg(feature = "store")]
mod glob;
#[cfg(feature = "store")]
mod hint;
#[cfg(feature = "store")]
mod kind;
#[cfg(feature = "store")]
mod number;
mod prefetch;
#[cfg(feature = "commands")]
mod reply;
#[cfg(feature = "store")]
mod simd;
#[cfg(feature = "store")]
mod sort;
#[cfg(feature = "store")]
mod stream_id;
#[cfg(feature = "store")]
mod value;

// The layers, from the lowest. Each uses only those before it.
mod engine;

pub mod cache;

#[cfg(feature = "store")]
mod encoding;

#[cfg(feature = "store")]
mod object;

#[cfg(feature = "store")]
mod keyspace;

#[cfg(feature = "store")]
mod handle;

#[cfg(feature = "snapshot")]
pub mod snapshot;

#[cfg(feature = "lua")]
mod lua;

#[cfg(feature = "commands")]
mod command;

#[cfg(feature = "redis")]
mod adapter;

#[cfg(feature = "client")]
pub mod client;

#[cfg(feature = "fake")]
pub mod fake;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(all(doctest, feature = "commands"))]
mod guides;

#[doc(inline)]
pub use self::cache::Cache;
pub use self::cause::Cause;
#[cfg(feature = "client")]
#[doc(inline)]
pub use self::client::{Client, SharedCache};
pub use self::clock::{Alarm, Clock, ManualClock, SystemClock};
#[cfg(feature = "commands")]
pub use self::command::Connection;
#[cfg(feature = "store")]
pub use self::end::End;
#[cfg(feature = "snapshot")]
pub use self::error::IoError;
#[cfg(feature = "store")]
pub use self::error::{DecodeError, Error, Result};
#[cfg(feature = "fake")]
#[doc(inline)]
pub use self::fake::{CommandLog, FakeBuilder, FakeRedis, Fault, FaultGuard, Outage, Received};
#[cfg(feature = "store")]
pub use self::handle::*;
#[cfg(feature = "store")]
pub use self::keyspace::{Eviction, Message, Notifications};
#[cfg(feature = "store")]
pub use self::kind::Kind;
#[cfg(feature = "store")]
pub use self::object::bitmap::{BitField, BitFieldOp, BitOp, BitOverflow};
#[cfg(feature = "store")]
pub use self::object::geo::{Coordinates, DistanceUnit, GeoScore, GeoSearch, Place};
#[cfg(feature = "store")]
pub use self::object::zset::{Aggregate, ScoreIf, Upserted, Weighting};
#[cfg(feature = "store")]
pub use self::object::{Encoding, Limits, ListLimit};
#[cfg(feature = "commands")]
pub use self::reply::Reply;
#[cfg(feature = "store")]
pub use self::stream_id::StreamId;
#[cfg(feature = "store")]
pub use self::value::Value;
