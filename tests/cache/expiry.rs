//! TTLs, idle limits and jitter.

use std::time::Duration;

use keyloft::Cache;

use crate::support::{MINUTE, SECOND, builder, eventually};

#[test]
fn reads_renew_the_idle_limit_and_not_the_ttl() {
    let (builder, clock) = builder();
    let cache = builder.ttl(5 * MINUTE).idle(MINUTE).build();
    ["read", "peeked"].into_iter().for_each(|key| cache.insert(key, ()));
    for half_minutes in 1..=10 {
        clock.advance(MINUTE / 2);
        assert_eq!(cache.get(&"read").is_some(), half_minutes < 10);
        assert_eq!(cache.peek(&"peeked").is_some(), half_minutes < 2);
    }
    assert_eq!((cache.len(), cache.stats().expired), (0, 2));
}

#[test]
fn the_most_particular_ttl_counts() {
    let (builder, _) = builder();
    let cache = builder.ttl(MINUTE).ttl_with(|_, &ttl| ttl).build();
    cache.insert(0, None);
    cache.insert(1, Some(SECOND));
    cache.insert_with_ttl(2, Some(SECOND), 9 * MINUTE);
    cache.get_or_insert_with(&3, || Some(2 * SECOND));
    cache.insert_with_ttl(4, None, Duration::MAX);
    let ttls = [Some(MINUTE), Some(SECOND), Some(9 * MINUTE), Some(2 * SECOND), None];
    assert_eq!([0, 1, 2, 3, 4].map(|key| cache.ttl(&key)), ttls);
    assert!(cache.contains_key(&4));
}

#[test]
fn the_longest_times_never_end() {
    let (builder, clock) = builder();
    let (max, long) = (Duration::MAX, Duration::from_millis(i64::MAX as u64 - 1));
    let cache =
        builder.ttl(long).idle(max).stale_if_error(max).refresh_after(max).jitter(0.5).build();
    cache.insert(1, 1);
    clock.advance(max);
    assert_eq!(cache.get_or_insert_with(&1, || 2), 1);
}

#[test]
fn jitter_spreads_deadlines_and_lengthens_none() {
    let cache = builder().0.ttl(100 * SECOND).jitter(0.2).build();
    let mut per_second = [0; 21];
    for key in 0..2000 {
        cache.insert(key, ());
        per_second[cache.ttl(&key).unwrap().as_secs() as usize - 80] += 1;
    }
    assert!(per_second[..20].iter().all(|count| (60..140).contains(count)), "{per_second:?}");
}

#[test]
fn idle_caches_remove_what_expires() {
    let caches: Vec<_> = (0..2000).map(|_| Cache::builder().max_keys(10).build()).collect();
    for cache in &caches {
        cache.insert_with_ttl(0, (), 60 * MINUTE);
        cache.insert_with_ttl(1, (), Duration::from_millis(1));
    }
    eventually(|| caches.iter().all(|cache| cache.len() == 1));
}

#[test]
fn a_sweep_of_many_entries_goes_on_to_the_end() {
    let cache = Cache::builder().max_keys(50_000).ttl(Duration::from_millis(200)).build();
    (0..50_000).for_each(|key| cache.insert(key, ()));
    eventually(|| cache.is_empty());
    assert_eq!(cache.stats().expired, 50_000);
}
