//! Runs the Rust code of the README and of `docs/` as doctests.

#[cfg(feature = "fake")]
#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/bounded-store.md")]
struct BoundedStore;

#[doc = include_str!("../docs/cache.md")]
struct Cache;

#[cfg(feature = "fake")]
#[doc = include_str!("../docs/faults.md")]
struct Faults;

#[cfg(feature = "fake")]
#[doc = include_str!("../docs/fixtures-and-assertions.md")]
struct FixturesAndAssertions;

#[cfg(feature = "client")]
#[doc = include_str!("../docs/outgrowing-one-process.md")]
struct Outgrowing;

#[cfg(feature = "fake")]
#[doc = include_str!("../docs/paused-clock.md")]
struct PausedClock;

#[cfg(feature = "redis")]
#[doc = include_str!("../docs/redis-rs.md")]
struct RedisRs;

#[cfg(feature = "lua")]
#[doc = include_str!("../docs/scripting.md")]
struct Scripting;

#[cfg(feature = "client")]
#[doc = include_str!("../docs/shared-cache.md")]
struct SharedCache;

#[cfg(feature = "snapshot")]
#[doc = include_str!("../docs/snapshots.md")]
struct Snapshots;

#[cfg(feature = "tls")]
#[doc = include_str!("../docs/sockets.md")]
struct Sockets;

#[cfg(feature = "tls")]
#[doc = include_str!("../docs/testing.md")]
struct Testing;

#[cfg(feature = "fake")]
#[doc = include_str!("../docs/topologies.md")]
struct Topologies;

#[cfg(all(feature = "fake", feature = "redis"))]
#[doc = include_str!("../docs/versions-and-users.md")]
struct VersionsAndUsers;
