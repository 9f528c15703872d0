//! The most used calls have a short route through a store that nothing bounds or observes. It must
//! come to the same as the long one.

use std::time::Duration;

use fastrand::Rng;
use keyloft::{Builder, ManualClock, Notifications, Store};

/// Makes one call, and prints what it returns.
fn call(store: &Store, mut rng: Rng) -> String {
    let (kind, len) = (rng.u8(..5), [1, 7, 16, 17, 40, 300][rng.usize(..6)]);
    // Now and then a key of another kind, and a name that is too long to lie in its entry.
    let prefix = if rng.u8(..30) == 0 { rng.u8(..5) } else { kind };
    let number = rng.usize(..12);
    let key =
        &format!("{prefix}:{number:width$}", width = if number == 0 { 300 } else { number * 3 });
    let member = &format!("{:width$}", rng.u8(..24), width = len % 20);
    let (value, ttl) = (&"v".repeat(len), Duration::from_secs(rng.u64(1..20)));
    macro_rules! one_of {
        ($($call:expr),*) => {{
            let calls: &[&dyn Fn() -> String] = &[$(&|| format!("{:?}", $call)),*];
            calls[rng.usize(..calls.len())]()
        }};
    }
    let (string, list, set) = (store.string(key), store.list(key), store.set(key));
    let (hash, zset) = (store.hash(key), store.zset(key));
    match kind {
        _ if rng.u8(..50) == 0 => one_of!(list.delete(), list.expire(ttl), list.ttl()),
        0 => one_of!(
            string.set(value),
            string.set_with_ttl(value, ttl),
            string.get(),
            string.delete(),
            store.bitmap(key).set(len as u64 * 9, true)
        ),
        1 => one_of!(
            list.push_back(member),
            list.push_front(value),
            list.pop_front(),
            list.pop_back(),
            list.range(..)
        ),
        2 => one_of!(set.insert(member), set.remove(member), set.contains(member), set.len()),
        3 => one_of!(
            hash.insert(member, value),
            hash.remove(member),
            hash.get(member),
            hash.expire_field(member, ttl)
        ),
        _ => one_of!(
            zset.insert(member, len as f64),
            zset.incr_by(member, 1.0),
            zset.remove(member),
            zset.range(..)
        ),
    }
}

#[test]
fn bounds_and_observers_change_no_result() {
    let setups: [fn(Builder) -> Builder; 4] = [
        |builder| builder,
        |builder| builder.max_memory(1 << 30),
        |builder| builder.notifications(Notifications::CHANGES),
        |builder| builder.track_idle_time(true),
    ];
    let (clock, mut rng) = (ManualClock::new(), Rng::with_seed(1));
    let [plain, others @ ..] =
        setups.map(|setup| setup(Store::builder().seed(1).clock(clock.clone())).build());
    for step in 0..30_000 {
        if step % 500 == 0 {
            clock.advance(Duration::from_secs(1));
        }
        let draw = rng.fork();
        let expected = call(&plain, draw.clone());
        for (number, other) in others.iter().enumerate() {
            assert_eq!(call(other, draw.clone()), expected, "step {step}, store {number}");
        }
    }
    let counts = |store: &Store| (store.len(), store.stats().hits, store.stats().misses);
    assert!(others.iter().all(|other| counts(other) == counts(&plain)));
}
