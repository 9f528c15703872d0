//! No write takes a store past its bound, and a full store can be drained.

use std::time::Duration;

use keyloft::stream::{ClaimOptions, Idempotency, Nack, ReadOptions, References, Start, Trim};
use keyloft::{Builder, Error, Eviction, ManualClock, Result, Store, StreamId};

const BOUND: usize = 256 << 10;
const HOUR: Duration = Duration::from_secs(3600);

fn bounded(eviction: Eviction) -> Builder {
    Store::builder().clock(ManualClock::new()).seed(1).max_memory(BOUND).eviction(eviction)
}

/// Repeats `write` until it is refused, and returns how often it was not.
#[track_caller]
fn until_refused<R>(store: &Store, mut write: impl FnMut(u64) -> Result<R>) -> u64 {
    for step in 0..100_000 {
        let refusal = write(step).err();
        let bytes = store.stats().bytes;
        assert!(bytes <= BOUND + BOUND / 16, "{bytes} bytes after {step} writes");
        if let Some(error) = refusal {
            assert_eq!(error, Error::OutOfMemory);
            return step;
        }
    }
    panic!("it was never refused");
}

fn id(step: u64) -> StreamId {
    StreamId::new(step + 1, 0)
}

/// The stream `s` of 10,000 small entries, with the group `g`.
fn with_stream(eviction: Eviction) -> Result<Store> {
    let store = bounded(eviction).build();
    store.stream("s").group("g").create(Start::Beginning)?;
    (0..10_000).try_for_each(|step| store.stream("s").add_with([("n", 1)], id(step)).map(drop))?;
    Ok(store)
}

#[test]
fn whatever_grows_a_stream_is_refused_at_the_bound() -> Result<()> {
    type Write = fn(&Store, u64) -> Result<()>;
    fn read(store: &Store, options: ReadOptions) -> Result<()> {
        store.stream("s").group("g").consumer("c").read(options).map(drop)
    }

    let writes: [(&str, Write); 10] = [
        ("reads", |store, _| read(store, ReadOptions::default().take(10))),
        ("reads of all", |store, _| read(store, ReadOptions::default())),
        ("claiming reads", |store, _| read(store, ReadOptions::default().take(7).claim_idle(HOUR))),
        ("forced claims", |store, step| {
            let options = ClaimOptions::default().force();
            store.stream("s").group("g").consumer("c").claim([id(step)], options).map(drop)
        }),
        ("forced releases", |store, step| {
            store.stream("s").group("g").force_release([id(step)], Nack::Fail).map(drop)
        }),
        ("consumers", |store, step| {
            store.stream("s").group("g").consumer(step.to_string()).create().map(drop)
        }),
        ("consumers that read", |store, step| {
            let consumer = store.stream("s").group("g").consumer(step.to_string());
            consumer.read_pending(StreamId::MIN, 1).map(drop)
        }),
        ("consumers that claim", |store, step| {
            let consumer = store.stream("s").group("g").consumer(format!("{step:0999}"));
            consumer.auto_claim(StreamId::MIN, 1, HOUR).map(drop)
        }),
        ("groups", |store, step| {
            store.stream("s").group(step.to_string()).create(Start::End).map(drop)
        }),
        ("producers", |store, step| {
            let (producer, key) = (&step.to_be_bytes(), &[7; 50_000]);
            store.stream("s").add_with([("n", 1)], Idempotency::Key { producer, key }).map(drop)
        }),
    ];
    for (name, write) in writes {
        for eviction in [Eviction::AnyKey, Eviction::Never] {
            let store = with_stream(eviction)?;
            assert!(until_refused(&store, |step| write(&store, step)) > 0, "{name}");
            if name.contains("reads") {
                store.string("small").set(1)?;
            }
            assert!(store.stream("s").len()? >= 10_000, "{name}");
        }
    }
    Ok(())
}

#[test]
fn the_index_of_a_first_claiming_read_is_admitted() -> Result<()> {
    let store = with_stream(Eviction::AnyKey)?;
    let consumer = store.stream("s").group("g").consumer("c");
    until_refused(&store, |_| consumer.read(10));
    let claiming = ReadOptions::default().take(1).claim_idle(Duration::ZERO);
    assert_eq!(consumer.read(claiming), Err(Error::OutOfMemory));
    assert_eq!(consumer.auto_claim(StreamId::MIN, 5, Duration::ZERO)?.entries.len(), 5);
    Ok(())
}

#[test]
fn a_full_stream_can_be_drained_by_a_new_consumer() -> Result<()> {
    for eviction in [Eviction::AnyKey, Eviction::Never] {
        let store = bounded(eviction).build();
        let (stream, group) = (store.stream("s"), store.stream("s").group("g"));
        group.create(Start::Beginning)?;
        let added = until_refused(&store, |_| stream.add([("job", "resize the picture")]));
        if eviction == Eviction::Never {
            until_refused(&store, |step| store.string(step.to_string()).set(1));
        }
        assert_eq!(group.create(Start::Beginning), Ok(false));
        let mut done = 0;
        while let batch @ [_, ..] = &group.consumer("c").read(ReadOptions::default())?[..] {
            let ids = batch.iter().map(|job| job.id);
            done += group.ack_and_remove(ids, References::Keep)?.len() as u64;
        }
        assert_eq!((done, stream.len()?), (added, 0));
    }
    Ok(())
}

#[test]
fn many_groups_leave_room_for_entries() -> Result<()> {
    let store = Store::builder().max_memory(1 << 20).build();
    let stream = store.stream("s");
    (0..1000).try_for_each(|name| stream.group(name.to_string()).create(Start::End).map(drop))?;
    stream.add([("n", 1)])?;
    assert_eq!(stream.group("7").consumer("c").read(1)?.len(), 1);
    Ok(())
}

#[test]
fn the_deadlines_of_fields_are_refused_at_the_bound() -> Result<()> {
    for eviction in [Eviction::AnyKey, Eviction::Never] {
        let store = bounded(eviction).build();
        let hash = store.hash("h");
        let mut fields = 0;
        while store.stats().bytes < BOUND * 3 / 4 {
            hash.insert(fields.to_string(), 1)?;
            fields += 1;
        }
        let timed = until_refused(&store, |step| hash.expire_field(step.to_string(), HOUR));
        assert!(timed > 0 && hash.len()? == fields);
        hash.expire_field("0", 2 * HOUR)?;
        hash.expire_field(timed.to_string(), std::time::UNIX_EPOCH)?;
    }
    Ok(())
}

#[test]
fn one_call_with_many_small_fields_is_refused() {
    let store = bounded(Eviction::AnyKey).build();
    let fields = (0..30_000).map(|step| (step.to_string(), 1));
    assert_eq!(store.hash("h").insert_many(fields), Err(Error::OutOfMemory));
}

#[test]
fn a_longer_name_is_admitted() -> Result<()> {
    let store = bounded(Eviction::Never).build();
    (0..100).try_for_each(|step| store.string(step.to_string()).set(1))?;
    until_refused(&store, |step| store.key(step.to_string()).rename(format!("{step:09999}")));
    assert_eq!(store.len(), 100);
    Ok(())
}

#[test]
fn sorting_does_not_grow_a_full_store() -> Result<()> {
    let store = bounded(Eviction::Never).build();
    let members = || (0..20).map(|member| (member, 0.0));
    let sets = until_refused(&store, |step| store.zset(step.to_string()).insert_many(members()));
    for step in 0..sets {
        let sorted = store.connect().execute(["SORT", &step.to_string()]);
        assert!(matches!(sorted, keyloft::Reply::Array(members) if members.len() == 20));
    }
    assert!(store.stats().bytes <= BOUND + BOUND / 16);
    Ok(())
}

#[test]
fn nothing_that_removes_is_refused_in_a_full_store() -> Result<()> {
    type Removal = fn(&Store) -> Result<()>;
    let removals: [Removal; 14] = [
        |store| store.stream("s").group("g").ack(id(0)).map(drop),
        |store| store.stream("s").group("g").release([id(1)], Nack::Fail).map(drop),
        |store| store.stream("s").group("g").consumer("c").claim([id(1)], HOUR).map(drop),
        |store| store.stream("s").group("g").consumer("c").destroy().map(drop),
        |store| store.stream("s").remove(id(2)).map(drop),
        |store| store.stream("s").trim(Trim::max_len(9000)).map(drop),
        |store| store.list("l").pop_front().map(drop),
        |store| store.list("l").remove(50).map(drop),
        |store| store.set("t").remove(1).map(drop),
        |store| store.zset("z").pop_min().map(drop),
        |store| store.hash("h").remove("1").map(drop),
        |store| store.hyperloglog("y").count().map(drop),
        |store| store.key("l").expire(HOUR).map(drop),
        |store| store.key("t").delete().map(drop),
    ];
    let store = with_stream(Eviction::Never)?;
    store.stream("s").group("g").consumer("c").read(100)?;
    store.list("l").push_back_many(0..200)?;
    store.set("t").insert_many(0..200)?;
    store.zset("z").insert_many((0..200).map(|member| (member, 0.0)))?;
    store.hash("h").insert_many((0..200).map(|field| (field.to_string(), 1)))?;
    store.hyperloglog("y").insert("a")?;
    for (row, removal) in removals.into_iter().enumerate() {
        until_refused(&store, |step| store.string(format!("{row}:{step}")).set(1));
        assert_eq!(removal(&store), Ok(()), "row {row}");
    }
    Ok(())
}
