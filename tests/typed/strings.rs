//! Strings, through `StringRef` and the calls on many keys.

use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use keyloft::{
    Deadline, Encoding, Error, Expiry, IncrOptions, Incremented, Kind, Limits, ManualClock, Result,
    SetIf, Store, Ttl,
};

const MINUTE: Duration = Duration::from_secs(60);

fn store_with_clock() -> (Store, ManualClock) {
    let clock = ManualClock::new();
    (Store::builder().clock(clock.clone()).seed(1).build(), clock)
}

#[test]
fn login_with_deadline() -> Result<()> {
    let (store, _) = store_with_clock();
    let (login, deadline) =
        (store.string("login:9"), UNIX_EPOCH + Duration::from_secs(4_200_000_000));
    assert!(login.set_if("token", SetIf::Absent, deadline)?);
    assert!(!login.set_if_absent("other")?);
    assert!(!store.string("login:8").set_if("other", SetIf::Present, Expiry::Never)?);
    assert_eq!(login.deadline()?, Deadline::At(deadline));
    assert!(login.persist()?);
    assert_eq!(login.ttl()?, Ttl::Never);
    assert_eq!(store.key("login:8").ttl()?, Ttl::Missing);

    store.set_many([("a", 1), ("b", 2)])?;
    assert!(!store.set_many_if([("b", 3), ("c", 4)], SetIf::Absent, Expiry::Never)?);
    assert_eq!(store.get_many(["a", "b", "c"])?, [Some("1".into()), Some("2".into()), None]);
    let a = store.string("a");
    assert_eq!(a.replace(5)?.unwrap(), "1");
    assert_eq!((a.incr_by(-7)?, a.incr_by(-3)?), (-2, -5));
    assert_eq!(login.incr_by(1), Err(Error::NotAnInteger));

    assert!(!a.rename_if_absent("b")?);
    a.rename("c")?;
    assert_eq!(store.key("c").kind()?, Some(Kind::String));
    assert_eq!(store.keys("[bx]")?, ["b"]);
    assert_eq!(store.unlink_many(["b", "c", "missing"])?, 2);
    Ok(())
}

#[test]
fn editing_a_string() -> Result<()> {
    let (store, _) = store_with_clock();
    let note = store.string("note");
    assert_eq!(note.append("abc")?, 3);
    assert_eq!(note.write_at(5, "xy")?, 7);
    assert_eq!(note.get()?.unwrap(), "abc\0\0xy");
    assert_eq!(note.range(-2..)?, "xy");
    assert_eq!(note.range(0..=9999)?, "abc\0\0xy");
    assert_eq!(note.len()?, 7);
    Ok(())
}

#[test]
fn edits_match_a_vector_at_every_length_and_keep_the_deadline() -> Result<()> {
    let (store, _) = store_with_clock();
    let (string, mut model) = (store.string("text"), Vec::new());
    let mut rng = fastrand::Rng::with_seed(1);
    string.set_with_ttl("", MINUTE)?;
    while model.len() < 2000 {
        let part = vec![rng.u8(..); rng.usize(1..12)];
        let at = if rng.bool() { model.len() } else { rng.usize(..model.len() + 9) };
        let len =
            if at == model.len() { string.append(&part)? } else { string.write_at(at, &part)? };
        model.resize(model.len().max(at + part.len()), 0);
        model[at..][..part.len()].copy_from_slice(&part);
        assert_eq!((len, string.get()?.unwrap()), (model.len(), model.clone().into()));
    }
    assert_eq!((string.ttl()?, string.encoding()?), (Ttl::In(MINUTE), Some(Encoding::Raw)));
    Ok(())
}

#[test]
fn a_value_that_was_read_does_not_change_with_its_key() -> Result<()> {
    let (store, _) = store_with_clock();
    let page = store.string("page");
    page.set([1; 1000])?;
    let before = page.get()?.unwrap();
    page.copy_to("copy")?;
    page.write_at(0, [2])?;
    page.set([3; 1000])?;
    assert_eq!(before, [1; 1000]);
    assert_eq!(store.string("copy").get()?, Some(before));
    Ok(())
}

#[test]
fn each_condition_looks_at_the_old_value() -> Result<()> {
    const ABC: u64 = 0x78af_5f94_892f_3950;
    let cases = [
        (SetIf::Always, true, true),
        (SetIf::Absent, true, false),
        (SetIf::Present, false, true),
        (SetIf::Equal(b"abc"), false, true),
        (SetIf::Equal(b""), false, false),
        (SetIf::NotEqual(b"abc"), true, false),
        (SetIf::NotEqual(b""), true, true),
        (SetIf::Digest(ABC), false, true),
        (SetIf::NotDigest(ABC), true, false),
        (SetIf::NotDigest(0), true, true),
    ];
    for (condition, when_absent, when_abc) in cases {
        let (store, _) = store_with_clock();
        let string = store.string("key");
        assert!(!string.delete_if(condition)?, "{condition:?}");
        assert_eq!(string.set_if("abc", condition, MINUTE)?, when_absent, "{condition:?}");
        assert_eq!(string.exists()?, when_absent, "{condition:?}");
        string.set("abc")?;
        let replaced = string.replace_if("abc", condition, Expiry::Keep)?;
        assert_eq!(replaced, (when_abc, Some("abc".into())), "{condition:?}");
        assert_eq!(string.delete_if(condition)?, when_abc, "{condition:?}");
    }
    Ok(())
}

#[test]
fn a_write_sets_keeps_or_drops_the_deadline() -> Result<()> {
    let (store, clock) = store_with_clock();
    let token = store.string("token");
    token.set_with_ttl("a", MINUTE)?;
    token.set_if("b", SetIf::Always, Expiry::Keep)?;
    assert_eq!(token.ttl()?, Ttl::In(MINUTE));
    assert_eq!(token.get_and_expire(2 * MINUTE)?.unwrap(), "b");
    clock.advance(MINUTE);
    assert_eq!(token.replace("c")?.unwrap(), "b");
    assert_eq!(token.ttl()?, Ttl::Never);
    assert_eq!(token.set_if("d", SetIf::Always, Duration::ZERO), Err(Error::InvalidExpiry));
    assert_eq!(token.set_if("d", SetIf::Always, Duration::MAX), Err(Error::InvalidExpiry));
    assert!(token.set_if("d", SetIf::Equal(b"c"), UNIX_EPOCH)?);
    assert!(store.is_empty());
    Ok(())
}

#[test]
fn a_bounded_counter_limits_a_rate() -> Result<()> {
    let (store, clock) = store_with_clock();
    let quota = IncrOptions::default().at_most(2).expire_if_unset(MINUTE);
    let mut applied = Vec::new();
    for _ in 0..8 {
        applied.push(store.string("calls").incr_by_with(1, quota)?.applied);
        clock.advance(MINUTE / 4);
    }
    assert_eq!(applied, [1, 1, 0, 0, 1, 1, 0, 0]);
    Ok(())
}

#[test]
fn counters_refuse_or_saturate_at_the_extremes() -> Result<()> {
    let (store, _) = store_with_clock();
    let (n, saturating) = (store.string("n"), IncrOptions::default().saturating());
    n.set(10)?;
    assert_eq!(n.incr_by(i64::MAX), Err(Error::Overflow));
    let top = Incremented { value: i64::MAX, applied: i64::MAX - 10 };
    assert_eq!(n.incr_by_with(i64::MAX, saturating)?, top);
    assert_eq!(n.incr_by_with(1, saturating.at_most(i64::MIN)), Err(Error::Overflow));
    assert!(matches!(
        n.incr_by_with(1, saturating.at_least(2).at_most(1)),
        Err(Error::InvalidArgument(_))
    ));
    assert_eq!(n.incr_by_float(f64::NAN), Err(Error::NotAFloat));
    assert_eq!(n.incr_by_float(f64::INFINITY), Err(Error::NotFinite));
    assert_eq!(n.of::<i64>().get()?, Some(i64::MAX));
    Ok(())
}

#[test]
fn floats_are_stored_as_redis_stores_them() -> Result<()> {
    let (store, _) = store_with_clock();
    let total = store.string("total");
    total.set(4000)?;
    assert_eq!(total.incr_by_float(0.3)?, 4000.3);
    assert_eq!(total.get()?.unwrap(), "4000.30000000000000004");
    Ok(())
}

#[test]
fn a_write_past_the_size_limit_changes_nothing() -> Result<()> {
    let mut limits = Limits::default();
    limits.max_string_bytes = 4;
    let store = Store::builder().limits(limits).build();
    let (a, too_large) = (store.string("a"), Error::TooLarge { limit: 4 });
    a.set("abc")?;
    assert_eq!(a.append("de"), Err(too_large.clone()));
    assert_eq!(a.write_at(usize::MAX, "d"), Err(too_large.clone()));
    assert_eq!(store.set_many([("a", "x"), ("b", "abcde")]), Err(too_large));
    assert_eq!(store.get_many(["a", "b"])?, [Some("abc".into()), None]);
    Ok(())
}

#[test]
fn many_keys_are_written_and_read_at_one_instant() {
    let (store, _) = store_with_clock();
    let keys: Vec<_> = (0..100).map(|n| format!("key:{n}")).collect();
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..200).for_each(|n| store.set_many(keys.iter().map(|key| (key, n))).unwrap())
        });
        for _ in 0..200 {
            let values = store.get_many(&keys).unwrap();
            assert!(values.iter().all(|value| *value == values[0]));
        }
    });
}
