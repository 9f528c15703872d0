//! The bounds, and which entries stay.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use keyloft::Cache;

use crate::support::{MINUTE, Rng, SECOND, Silent, builder, on_threads};

fn bounded(keys: usize) -> Cache<u64, u64> {
    builder().0.max_keys(keys).build()
}

#[test]
fn the_bound_on_keys_is_exact_and_spares_the_newest() {
    for max in [1, 2, 7, 100, 513, 9001] {
        let cache = bounded(max);
        for key in 0..3 * max as u64 + 20 {
            cache.insert(key, key);
            assert_eq!((cache.len(), cache.peek(&key)), (max.min(key as usize + 1), Some(key)));
        }
        assert_eq!(cache.iter().count(), max);
        cache.validate();
    }
}

#[test]
fn the_bounds_hold_among_threads() {
    let cache = Cache::builder().max_keys(1000).max_memory(1 << 20).weigher(|_, &v| v).build();
    on_threads(8, |number| {
        let mut rng = Rng(number);
        for step in 0..5000 {
            let weight = if step % 500 == 0 { 700_000 } else { rng.below(2000) as usize };
            cache.insert(rng.below(5000), weight);
            let stats = cache.stats();
            assert!(stats.keys <= 1000 && stats.bytes <= 1 << 20);
        }
    });
    cache.validate();
    assert_eq!(cache.iter().map(|(_, weight)| weight.max(1)).sum::<usize>(), cache.stats().bytes);
}

#[test]
fn a_bound_of_zero_stores_nothing_until_it_is_raised() {
    let cache = bounded(0);
    cache.insert(1, 1);
    assert_eq!((cache.get_or_insert_with(&2, || 2), cache.get(&1), cache.len()), (2, None, 0));
    cache.set_max_keys(5);
    (0..10).for_each(|key| cache.insert(key, key));
    assert_eq!((cache.len(), cache.max_keys()), (5, Some(5)));
}

#[test]
fn an_entry_that_can_never_fit_takes_only_its_old_value_along() {
    let cache = builder().0.max_memory(50).weigher(|_, &weight| weight).build();
    (0..5).for_each(|key| cache.insert(key, 10));
    cache.insert(0, 51);
    assert_eq!((cache.get(&0), cache.len()), (None, 4));
    assert_eq!((cache.get_or_insert_with(&9, || usize::MAX), cache.len()), (usize::MAX, 4));
    cache.insert(9, 50);
    assert_eq!(cache.iter().collect::<Vec<_>>(), [(9, 50)]);
}

#[test]
fn a_heavy_entry_takes_its_room_from_all_shards() {
    let cache = builder().0.max_memory(8 << 20).weigher(|_, &weight| weight).build();
    (0..8192).for_each(|key| cache.insert(key, 1024));
    cache.insert(9999, 7 << 20);
    assert_eq!((cache.len(), cache.stats().bytes), (1025, 8 << 20));
}

#[test]
fn lowering_a_bound_keeps_the_keys_in_use() {
    let cache = bounded(20_000);
    (0..20_000).for_each(|key| cache.insert(key, key));
    (0..500).chain(0..500).for_each(|key| _ = cache.get(&key));
    cache.set_max_keys(2000);
    assert_eq!(cache.len(), 2000);
    assert_eq!((0..500).filter(|key| cache.contains_key(key)).count(), 500);
    cache.reclaim();
    cache.validate();
    cache.set_max_keys(None);
    (0..30_000).for_each(|key| cache.insert(key, key));
    assert_eq!(cache.len(), 30_000);
}

#[test]
fn a_key_that_is_written_is_there_to_be_read_later() {
    // The delay, in percent of the capacity, and how many in a thousand may be lost.
    for (delay, most_lost) in [(1, 0), (5, 5), (25, 20), (40, 30)] {
        let (cache, delay, mut lost) = (bounded(10_000), delay * 100, 0);
        for key in 0..100_000 {
            cache.insert(key, key);
            lost += u64::from(key >= delay && cache.get(&(key - delay)).is_none());
        }
        assert!(lost <= most_lost * 100, "{lost} were lost after {delay} writes");
    }
}

#[test]
fn a_new_loop_that_fits_settles_in_a_full_cache() {
    for (max, length) in [(1000, 800), (10_000, 8000)] {
        let cache = bounded(max);
        (0..3 * max as u64).for_each(|key| _ = cache.get_or_insert_with(&(key % max as u64), || 0));
        let pass = || {
            let before = cache.stats().misses;
            (0..length).for_each(|key| _ = cache.get_or_insert_with(&(1 << 20 | key), || 0));
            cache.stats().misses - before
        };
        let misses = [(); 20].map(|()| pass());
        assert_eq!(misses[19], 0, "{length} keys in {max}: {misses:?}");
    }
}

#[test]
fn a_scan_leaves_the_keys_in_use() {
    let cache = bounded(2000);
    for step in 0..40_000 {
        cache.get_or_insert_with(&(step % 500), || 0);
        cache.get_or_insert_with(&(1000 + step), || 0);
    }
    (100_000..120_000).for_each(|key| cache.insert(key, 0));
    assert_eq!((0..500).filter(|key| cache.contains_key(key)).count(), 500);
}

#[test]
fn a_few_heavy_entries_in_many_shards_still_keep_the_hot_ones() {
    let cache = builder().0.max_memory(64 << 20).weigher(|_, ()| 1 << 20).build();
    let misses = AtomicUsize::new(0);
    for step in 0..5000_u64 {
        cache.get_or_insert_with(&(step % 8), || _ = misses.fetch_add(1, Relaxed));
        cache.insert(100 + step, ());
    }
    assert!(misses.into_inner() < 50);
}

#[test]
fn expired_entries_make_room_before_live_ones() {
    for (max, expiring) in [(100, 50), (10_000, 5000), (10_000, 3)] {
        let clock = Silent::default();
        let cache = builder().0.clock(clock.clone()).max_keys(max as usize).build();
        (expiring..max).for_each(|key| cache.insert_with_ttl(key, (), MINUTE));
        (0..expiring).for_each(|key| cache.insert_with_ttl(key, (), SECOND));
        clock.0.advance(SECOND);
        (max..max + expiring).for_each(|key| cache.insert(key, ()));
        assert_eq!((cache.stats().evicted, cache.iter().count()), (0, max as usize));
    }
}

#[test]
#[should_panic(expected = "`max_memory` needs a `weigher`")]
fn a_bound_on_memory_is_refused_without_a_weigher() {
    _ = Cache::<u8, u8>::builder().max_memory(100).build();
}
