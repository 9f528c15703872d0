//! What must not depend on the width of `usize`, or on the system's clocks and libraries.

use std::time::{Duration, SystemTime};

use keyloft::{Deadline, Error, Expiry, Limits, Store, Value};

#[test]
fn bits_past_the_range_of_a_32_bit_index_can_be_addressed() {
    const LAST: u64 = u32::MAX as u64;
    let store = Store::new();
    let bits = store.bitmap("bits");
    bits.set(LAST, true).unwrap();
    assert_eq!(bits.count_ones_in(-9..), Ok(1));
    assert_eq!(bits.count_ones_in(-9..-1), Ok(0));
    assert_eq!(bits.first_one(LAST - 20..=LAST), Ok(Some(LAST)));
    assert_eq!(bits.first_zero(-1..), Ok(Some(LAST + 1)));
}

#[test]
fn a_string_too_long_to_allocate_is_an_error() {
    let mut limits = Limits::default();
    limits.max_string_bytes = usize::MAX;
    let store = Store::builder().limits(limits).build();
    store.string("edited").write_at(1000, "x").unwrap();
    for key in ["absent", "edited"] {
        for offset in [usize::MAX / 2, usize::MAX - 1, usize::MAX] {
            assert_eq!(store.string(key).write_at(offset, "x"), Err(Error::OutOfMemory));
        }
    }
    assert_eq!(store.keys("*").unwrap(), ["edited"]);
}

#[test]
fn a_deadline_past_the_last_system_time_is_given_as_that() {
    let store = Store::new();
    let key = store.string("key");
    key.set(1).unwrap();
    key.expire(Expiry::AtUnixMillis(i64::MAX - 1)).unwrap();
    let Ok(Deadline::At(time)) = key.deadline() else { panic!("it has a deadline") };
    let ms = time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis();
    assert!(ms == i64::MAX as u128 - 1 || time.checked_add(Duration::from_millis(1)).is_none());
}

#[test]
fn a_seed_gives_the_same_order_and_picks_everywhere() {
    let store = Store::builder().seed(7).build();
    let (set, hash, zset) = (store.set("set"), store.hash("hash"), store.zset("zset"));
    for number in 0..5000 {
        store.string(number.to_string()).set("x".repeat(number % 300)).unwrap();
        set.insert(format!("m{number}")).unwrap();
        hash.insert(number.to_string(), "x".repeat(number % 300)).unwrap();
        zset.insert(number, number as f64).unwrap();
    }
    let digest = |names: Vec<Value>| {
        let bytes = names.iter().flat_map(|name| name.iter());
        bytes.fold(0_u32, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()))
    };
    let picks = |pick: &dyn Fn() -> Option<Value>| (0..50).map(|_| pick().unwrap()).collect();
    let digests = [
        store.keys("*").unwrap(),
        picks(&|| store.random_key().unwrap()),
        picks(&|| set.pop().unwrap()),
        picks(&|| hash.random().unwrap().map(|(name, _)| name)),
        picks(&|| zset.random().unwrap().map(|(member, _)| member)),
    ];
    assert_eq!(digests.map(digest), [337663188, 3485656681, 2861915741, 1117219474, 1242688474]);
}
