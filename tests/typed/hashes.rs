//! Hashes, and the deadlines of their fields.

use std::collections::BTreeSet;
use std::time::Duration;

use keyloft::{
    Cursor, Deadline, Encoding, Error, ExpireIf, Expiry, FieldExpiry, FieldsIf, Kind, Limits,
    ManualClock, ScanOptions, Store, Ttl, Value,
};

type Outcome = Result<(), Error>;

const SECOND: Duration = Duration::from_secs(1);

fn timed_store() -> (Store, ManualClock) {
    let clock = ManualClock::new();
    (Store::builder().clock(clock.clone()).seed(1).build(), clock)
}

fn numbered(count: u32) -> impl Iterator<Item = (String, u32)> {
    (0..count).map(|number| (number.to_string(), number))
}

#[test]
fn an_object_and_a_lookup_table() -> Outcome {
    let store = Store::new();
    let customer = store.hash("customer:1");
    assert_eq!(customer.insert_many([("name", "Mina"), ("age", "31")])?, 2);
    assert_eq!(customer.get_many(["age", "city"])?, [Some("31".into()), None]);
    assert!(!customer.insert_if_absent("age", 9)?);
    assert_eq!(customer.incr_by("followers", 1)?, 1);
    assert_eq!(customer.incr_by_float("balance", 314.0 / 100.0)?.to_string(), "3.14");
    assert!(customer.remove("age")?);
    let entries = [("name", "Mina"), ("followers", "1"), ("balance", "3.14")]
        .map(|(field, value)| (Value::from(field), Value::from(value)));
    assert_eq!(customer.entries()?, entries);
    let page = customer.scan_page(Cursor::START, ScanOptions::default().matching("b*"))?;
    assert_eq!((&page.items[..], page.next), (&entries[2..], None));
    assert!(store.hash("links").insert("k7", "example.org/long/path")?);
    assert_eq!(store.hash("links").get("k7")?.unwrap(), "example.org/long/path");
    Ok(())
}

#[test]
fn a_hash_upgrades_past_either_limit_and_stays_upgraded() -> Outcome {
    let store = Store::new();
    let (many, long) = (store.hash("many"), store.hash("long"));
    many.insert_many(numbered(512))?;
    long.insert([b'f'; 64], [0; 64])?;
    assert_eq!([many.encoding()?, long.encoding()?], [Some(Encoding::Listpack); 2]);
    many.expire_field("7", 1000 * SECOND)?;
    assert_eq!(many.encoding()?, Some(Encoding::ListpackEx));
    many.insert("one more", 1)?;
    many.remove("one more")?;
    long.insert("f", [0; 65])?;
    assert_eq!([many.encoding()?, long.encoding()?], [Some(Encoding::Hashtable); 2]);
    assert!(matches!(many.field_deadline("7")?, Deadline::At(_)));
    Ok(())
}

#[test]
fn an_expired_field_is_never_returned() -> Outcome {
    for size in [2, 600] {
        let (store, clock) = timed_store();
        let mut redis = store.connect();
        assert!(!redis.execute(["DEBUG", "SET-ACTIVE-EXPIRE", "0"]).is_error());
        let hash = store.hash("hash").of::<u32>();
        hash.insert_many(numbered(size))?;
        hash.expire_field("1", SECOND)?;
        clock.advance(SECOND - Duration::from_millis(1));
        assert_eq!(hash.field_ttl("1")?, Ttl::In(Duration::from_millis(1)));
        clock.advance(Duration::from_millis(1));
        assert_eq!((hash.get("1")?, hash.len()?), (None, size as usize - 1));
        assert!(!hash.values()?.contains(&1));
        assert_eq!(hash.incr_by("1", 5)?, 5);
        assert_eq!(hash.field_ttl("1")?, Ttl::Never);
    }
    Ok(())
}

#[test]
fn fields_that_nobody_reads_are_reclaimed() -> Outcome {
    for size in [3, 3000] {
        let (store, clock) = timed_store();
        for (field, number) in numbered(size) {
            store.hash("hash").insert_with_ttl(field, number, SECOND * (number + 1))?;
        }
        clock.advance(SECOND * (size - 1));
        assert_eq!(store.len(), 1);
        clock.advance(SECOND);
        assert_eq!(store.len(), 0, "{size} fields");
    }
    Ok(())
}

#[test]
fn setting_a_field_drops_its_deadline_and_adding_to_it_does_not() -> Outcome {
    let (store, _) = timed_store();
    let quota = store.hash("quota");
    quota.insert_many_if([("a", 1), ("b", 2), ("c", 3)], FieldsIf::AllAbsent, SECOND)?;
    quota.insert("a", 0)?;
    quota.incr_by("b", 1)?;
    quota.insert_many_if([("c", 0)], FieldsIf::AllPresent, Expiry::Keep)?;
    assert_eq!(quota.field_ttls(["a", "b", "c"])?, [Ttl::Never, Ttl::In(SECOND), Ttl::In(SECOND)]);
    let done = quota.expire_fields(["a", "b", "z"], Duration::ZERO, ExpireIf::Set)?;
    assert_eq!(done, [FieldExpiry::Unchanged, FieldExpiry::Removed, FieldExpiry::Missing]);
    Ok(())
}

#[test]
fn a_refused_call_changes_nothing() -> Outcome {
    let mut limits = Limits::default();
    limits.max_string_bytes = 32;
    let store = Store::builder().limits(limits).build();
    let hash = store.hash("hash");
    hash.insert_many([("word", "one"), ("most", "9223372036854775807")])?;
    let before = hash.entries()?;
    let too_long = [("a", &[0; 1][..]), ("b", &[0; 33])];
    assert_eq!(hash.insert_many(too_long), Err(Error::TooLarge { limit: 32 }));
    assert_eq!(hash.incr_by("word", 1), Err(Error::NotAnInteger));
    assert_eq!(hash.incr_by("most", 1), Err(Error::Overflow));
    assert_eq!(hash.incr_by_float("new", f64::NAN), Err(Error::NotAFloat));
    assert_eq!(hash.incr_by_float("new", f64::INFINITY), Err(Error::NotFinite));
    assert_eq!(hash.expire_field("word", Duration::MAX), Err(Error::InvalidExpiry));
    assert_eq!(hash.insert_with_ttl("new", 1, SECOND * u32::MAX * 20), Err(Error::InvalidExpiry));
    assert_eq!(hash.random_with_repeats((1 << 20) + 1), Err(Error::TooLarge { limit: 512 << 20 }));
    assert_eq!((hash.entries()?, hash.encoding()?), (before, Some(Encoding::Listpack)));

    store.string("text").set(1)?;
    let wrong_type = Error::WrongType { expected: Kind::Hash, found: Kind::String };
    assert_eq!(store.hash("text").insert("a", 1), Err(wrong_type));
    assert!(!store.hash("none").insert_many_if([("a", 1)], FieldsIf::AllPresent, SECOND)?);
    assert_eq!(store.len(), 2);
    Ok(())
}

#[test]
fn values_that_were_taken_survive_a_decode_error() -> Outcome {
    let store = Store::new();
    store.hash("hash").insert_many([("a", "1"), ("b", "two")])?;
    let taken = store.hash("hash").of::<u8>().take_many(["a", "b", "c"]);
    let Err(Error::Decode(error)) = taken else { panic!("{taken:?}") };
    assert_eq!(error.batch(), ["1", "two"]);
    Ok(())
}

#[test]
fn a_scan_returns_every_field_that_stays() -> Outcome {
    let (store, _) = timed_store();
    let hash = store.hash("hash").of::<u32>();
    hash.insert_many(numbered(3000))?;
    let mut seen = BTreeSet::new();
    for (step, entry) in (3000..).zip(hash.scan()) {
        seen.insert(entry?.1);
        hash.insert(format!("{step}"), step)?;
    }
    assert!(seen.into_iter().take(3000).eq(0..3000));
    Ok(())
}

#[test]
fn random_picks_differ_unless_they_may_repeat() -> Outcome {
    for size in [20, 600] {
        let (store, _) = timed_store();
        let hash = store.hash("hash").of::<u32>();
        hash.insert_many(numbered(size))?;
        let distinct = |picks: Vec<(Value, u32)>| BTreeSet::from_iter(picks).len();
        assert_eq!(distinct(hash.random_many(15)?), 15);
        assert_eq!(distinct(hash.random_many(usize::MAX)?), size as usize);
        assert_eq!(distinct(hash.random_with_repeats(20 * size as usize)?), size as usize);
    }
    Ok(())
}
