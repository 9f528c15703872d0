//! The shape of the API: the calls that must compile as written, and the traits that types have.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use keyloft::stream::{ConsumerRef, GroupRef};
use keyloft::{
    Bitmap, Builder, Clock, Connection, Error, GeoRef, HashRef, HyperLogLogRef, KeyRef, ListRef,
    ManualClock, Reply, SetIf, SetRef, Store, StreamRef, StringRef, Subscription, Ttl, Value,
    ZSetRef,
};

#[test]
fn the_everyday_calls_need_no_conversions() -> Result<(), Error> {
    let store = Store::new();
    assert!(store.is_empty());
    let clock = ManualClock::new();
    let store = Store::builder()
        .clock(clock.clone())
        .seed(7)
        .max_memory(256 << 20)
        .max_keys(1_000_000)
        .build();

    let name = store.string("user:1:name");
    name.set("Mina")?;
    name.set_with_ttl("Mina", Duration::from_secs(60))?;
    let copy: Option<Value> = name.get()?;
    let len: Option<usize> = name.read(|bytes| bytes.len())?;
    let many: Vec<Option<Value>> = store.get_many(["a", "b"])?;
    let hits: i64 = store.string("hits").incr_by(1)?;
    assert_eq!((copy, len, many, hits), (Some("Mina".into()), Some(4), vec![None, None], 1));

    store.hash("user:1").insert("city", "Oslo")?;
    let city: Option<Value> = store.hash("user:1").get("city")?;
    store.set("tags").insert("rust")?;
    let tagged: bool = store.set("tags").contains("rust")?;
    let common: Vec<Value> = store.set("tags").intersection(["other"])?;
    assert_eq!((city, tagged, common), (Some("Oslo".into()), true, vec![]));

    store.list("jobs").push_back("resize")?;
    let job: Option<Value> = store.list("jobs").pop_front()?;
    let latest: Vec<Value> = store.list("jobs").range(-3..)?;
    assert_eq!((job, latest), (Some("resize".into()), vec![]));

    let board = store.zset("board");
    board.insert("mina", 12.5)?;
    let score: f64 = board.incr_by("mina", 1.0)?;
    assert_eq!(score, 13.5);
    let (score, rank): (Option<f64>, Option<usize>) = (board.score("mina")?, board.rank("mina")?);
    let lowest: Vec<(Value, f64)> = board.range(0..10)?;
    assert_eq!((score, rank, lowest), (Some(13.5), Some(0), vec![("mina".into(), 13.5)]));

    let active: u64 = store.bitmap("active").count_ones()?;
    store.key("jobs").expire(Duration::from_secs(5))?;
    let (keys, now) = (store.len(), store.now());
    assert_eq!((active, keys, now), (0, 5, clock.now()));

    store.with_locked(["from", "to"], |locked| {
        locked.string("from").incr_by(-5)?;
        locked.string("to").incr_by(5)
    })?;
    clock.advance(Duration::from_secs(61));
    assert_eq!(name.ttl()?, Ttl::Missing);

    let mut redis = store.connect();
    let reply = redis.execute(["ZADD", "board", "3", "ola"]);
    assert!(!reply.is_error(), "{reply:?}");
    Ok(())
}

#[test]
fn an_index_may_be_any_wide_integer() -> Result<(), Error> {
    let store = Store::new();
    let list = store.list("list");
    list.push_back_many(["a", "b", "c"])?;
    assert_eq!(list.range(1_u32..2)?, ["b"]);
    assert_eq!(list.range(2..=u64::MAX)?, ["c"]);
    assert_eq!(list.get(u64::MAX)?, None);
    Ok(())
}

#[test]
fn an_expiry_of_none_is_no_deadline() -> Result<(), Error> {
    let store = Store::new();
    let name = store.string("name");
    name.set_with_ttl("Mina", Duration::from_secs(60))?;
    assert!(name.set_if("Ola", SetIf::Equal(b"Mina"), None)?);
    assert_eq!(name.ttl()?, Ttl::Never);
    Ok(())
}

/// This is checked by compiling.
const _: () = {
    const fn shared<T: Clone + Debug + Send + Sync + 'static>() {}
    const fn sent<T: Debug + Send + Sync + 'static>() {}
    const fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}

    shared::<(Store, Builder, ManualClock, Connection, Value, Reply, Error)>();
    shared::<(KeyRef, StringRef, HashRef, ListRef, SetRef, ZSetRef, GeoRef)>();
    shared::<(Bitmap, HyperLogLogRef, StreamRef, GroupRef, ConsumerRef)>();
    sent::<Subscription>();
    unwind_safe::<(Store, ListRef, Value, Error)>();
    #[cfg(feature = "fake")]
    sent::<(keyloft::FakeRedis, keyloft::FakeBuilder, keyloft::Fault, keyloft::FaultGuard)>();
    #[cfg(feature = "snapshot")]
    shared::<keyloft::snapshot::Snapshot>();
};
