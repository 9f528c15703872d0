//! Keys, fields and members with one hash cost time, and nothing else.

use std::collections::BTreeSet;
use std::time::Duration;

use keyloft::{Builder, ManualClock, Result, Store, Value};
use rapidhash::v3::{RapidSecrets, rapidhash_v3_seeded};

const SEED: u64 = 7;
/// More than one segment of a table holds, or of a sorted set's index.
const COLLIDING: u64 = 4200;
const SECOND: Duration = Duration::from_secs(1);

fn seeded() -> Builder {
    Store::builder().seed(SEED).background_thread(false)
}

/// Names with one hash, and as many ordinary ones among them.
fn names() -> Vec<Vec<u8>> {
    // A name that starts with this secret has the rest of it multiplied by zero.
    let secrets = RapidSecrets::seed(SEED);
    let colliding = |number: u64| [secrets.secrets[1], number].map(u64::to_le_bytes).concat();
    let hash = |number| rapidhash_v3_seeded(&colliding(number), &secrets);
    assert!((0..COLLIDING).all(|number| hash(number) == hash(0)));
    (0..COLLIDING).flat_map(|number| [colliding(number), number.to_string().into()]).collect()
}

#[track_caller]
fn assert_lists_each_once(scan: impl Iterator<Item = Result<Value>>, names: &[Vec<u8>]) {
    let found: Vec<Vec<u8>> = scan.map(|name| name.unwrap().into()).collect();
    assert_eq!(found.len(), names.len());
    assert!(BTreeSet::from_iter(&found) == BTreeSet::from_iter(names));
}

#[test]
fn colliding_keys_are_stored_scanned_expired_and_freed() -> Result<()> {
    let (clock, names) = (ManualClock::new(), names());
    let store = seeded().clock(clock.clone()).build();
    let (expiring, lasting) = names.split_at(names.len() - 1000);
    for name in expiring {
        store.string(name).set_with_ttl(name, SECOND)?;
    }
    for name in lasting {
        store.string(name).set(name)?;
    }
    assert!(store.stats().bytes < 100 * names.len(), "{:?}", store.stats());
    assert_lists_each_once(store.scan("*"), &names);
    for name in names.iter().step_by(7) {
        assert_eq!(store.string(name).append("!")?, name.len() + 1);
    }

    clock.advance(SECOND);
    store.reclaim();
    assert_eq!(store.len(), lasting.len());
    for name in lasting {
        assert!(store.string(name).take()?.is_some_and(|value| value.starts_with(name)));
    }
    assert!(store.stats().bytes < 64 << 10, "{:?}", store.stats());
    Ok(())
}

#[test]
fn colliding_keys_are_evicted() -> Result<()> {
    let store = seeded().max_keys(2100).build();
    for name in names().iter().step_by(2).take(2200) {
        store.string(name).set(1)?;
    }
    assert!((2000..=2100).contains(&store.len()), "{}", store.len());
    Ok(())
}

#[test]
fn colliding_fields_are_stored_scanned_and_expired() -> Result<()> {
    let (clock, names) = (ManualClock::new(), names());
    let store = seeded().clock(clock.clone()).build();
    let hash = store.hash("hash");
    assert_eq!(hash.insert_many(names.iter().map(|name| (name, name)))?, names.len());
    assert_lists_each_once(hash.scan().map(|pair| Ok(pair?.1)), &names);
    let (lasting, expiring) = names.split_at(names.len() - 200);
    for name in expiring {
        assert!(hash.expire_field(name, SECOND)?);
    }
    clock.advance(SECOND);
    assert_eq!(hash.len()?, lasting.len());
    assert_eq!(hash.remove_many(lasting)?, lasting.len());
    assert!(!hash.exists()?);
    Ok(())
}

#[test]
fn colliding_set_members_are_stored_scanned_and_popped() -> Result<()> {
    let (store, names) = (seeded().build(), names());
    let set = store.set("set");
    assert_eq!(set.insert_many(&names)?, names.len());
    assert_eq!(set.insert_many(names.iter().step_by(21))?, 0);
    assert_lists_each_once(set.scan(), &names);
    assert_lists_each_once(std::iter::from_fn(|| set.pop().transpose()), &names);
    Ok(())
}

#[test]
fn colliding_sorted_set_members_are_ranked_scanned_and_removed() -> Result<()> {
    let (store, names) = (seeded().build(), names());
    let set = store.zset("zset");
    for (name, score) in names.iter().zip(0..) {
        assert!(set.insert(name, f64::from(score))?);
    }
    assert!(set.memory_usage()? < Some(100 * names.len()));
    assert_lists_each_once(set.scan().map(|pair| Ok(pair?.0)), &names);
    // A copy builds its index in one go.
    set.select_into("copy", keyloft::Selection::ranks(..))?;
    for (rank, name) in names.iter().enumerate().step_by(21) {
        assert_eq!((set.rank(name)?, store.zset("copy").rank(name)?), (Some(rank), Some(rank)));
    }
    assert_eq!(set.remove_many(&names)?, names.len());
    Ok(())
}
