//! Each value is dropped once, and soon.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread;

use keyloft::Cache;

use crate::support::{Rng, builder, eventually, on_threads};

/// How many clones of the token there are.
fn alive(token: &Arc<()>) -> usize {
    Arc::strong_count(token) - 1
}

#[test]
fn an_idle_cache_drops_what_has_left() {
    let (cache, token) = (Cache::new(20_000), Arc::new(()));
    (0..30_000).for_each(|key| cache.insert(key % 25_000, Arc::clone(&token)));
    eventually(|| alive(&token) == 20_000);
    cache.delete(&4999);
    eventually(|| alive(&token) == 19_999);
    cache.clear();
    assert_eq!(cache.len(), 0);
    eventually(|| alive(&token) == 0);
}

#[test]
fn the_last_handle_drops_everything_at_once() {
    let (cache, token) = (Cache::new(10_000), Arc::new(()));
    let (clone, weak) = (cache.clone(), cache.downgrade());
    for round in 0..2 {
        (0..15_000).for_each(|key| cache.insert((key, Arc::clone(&token)), Arc::clone(&token)));
        (round == 0).then(|| cache.clear());
    }
    drop(cache);
    assert_eq!(clone.len(), 10_000);
    drop(clone);
    assert_eq!((alive(&token), weak.upgrade().is_none()), (0, true));
}

#[test]
fn a_slow_reader_holds_back_one_value() {
    let (cache, token, barrier) = (builder().0.max_keys(4).build(), Arc::new(()), Barrier::new(2));
    cache.insert(0, (7, Arc::clone(&token)));
    thread::scope(|scope| {
        let read = |(number, _): &(u64, _)| {
            barrier.wait();
            barrier.wait();
            *number
        };
        let (cache, token) = (&cache, &token);
        let reader = scope.spawn(move || cache.read(&0, read));
        barrier.wait();
        (0..10_000).for_each(|step| cache.insert(step % 4, (step, Arc::clone(token))));
        let held = alive(token);
        barrier.wait();
        assert_eq!(reader.join().unwrap(), Some(7));
        assert!((5..=6).contains(&held), "{held}");
    });
    cache.reclaim();
    assert_eq!(alive(&token), 4);
}

#[test]
fn a_slow_update_of_an_absent_key_holds_back_nothing() {
    let (cache, token) = (builder().0.max_keys(100).build(), Arc::new(()));
    cache.insert(1, Arc::clone(&token));
    cache.update(0, |_| {
        // Other calls go on meanwhile, and the table grows.
        (1..10_000).for_each(|key| cache.insert(key, Arc::clone(&token)));
        assert!(alive(&token) <= 120, "{}", alive(&token));
        Arc::new(())
    });
    assert!(cache.contains_key(&0));
}

#[test]
fn what_has_left_is_a_small_part_of_what_is_held() {
    let (by_keys, token) = (builder().0.max_keys(10_000).build(), Arc::new(()));
    for step in 0..50_000_u64 {
        by_keys.insert(step % 20_000, Arc::clone(&token));
        (step % 7 == 0).then(|| by_keys.delete(&(step / 2)));
        assert!(alive(&token) <= 12_000);
    }
    drop(by_keys);
    let by_weight = builder().0.max_memory(64 << 20).weigher(|_, (weight, _)| *weight).build();
    (0..30_000).for_each(|key| by_weight.insert(key, (1000, None)));
    for key in 0..2000 {
        by_weight.insert(key % 20, (1 << 20, Some(Arc::clone(&token))));
        assert!(alive(&token) <= 21);
    }
}

#[test]
fn filling_and_clearing_does_not_outrun_the_freeing() {
    let (cache, token) = (Cache::new(10_000), Arc::new(()));
    for _ in 0..20 {
        (0..10_000).for_each(|key| cache.insert(key, Arc::clone(&token)));
        cache.clear();
        assert!(alive(&token) <= 20_000);
    }
}

#[test]
fn readers_see_whole_values_while_the_table_changes_under_them() {
    let (cache, token, is_done) =
        (Cache::<String, (Vec<u64>, Arc<()>)>::new(3000), Arc::new(()), AtomicBool::new(false));
    let value = |key: u64| (vec![key; 4], Arc::clone(&token));
    on_threads(6, |number| {
        let mut rng = Rng(number);
        for step in 0..30_000 {
            let key = if step % 2 == 0 { rng.below(8) } else { rng.below(5000) };
            match rng.below(if number < 3 { 4 } else { 2000 }) {
                0..4 => {
                    _ = cache
                        .read(&key.to_string(), |(v, _): &(Vec<_>, _)| assert_eq!(*v, [key; 4]))
                }
                4 => cache.reclaim(),
                5 if step % 8 == 0 => cache.clear(),
                6 if step % 4 == 0 => {
                    assert!(cache.iter().all(|(k, (v, _))| k == v[0].to_string()))
                }
                7..300 => _ = cache.remove(&key.to_string()),
                300..600 => {
                    assert_eq!(cache.get_or_insert_with(&key.to_string(), || value(key)).0[3], key)
                }
                _ => cache.insert(key.to_string(), value(key)),
            }
            if number < 3 && step % 1000 == 0 && !is_done.load(Relaxed) {
                thread::yield_now();
            }
        }
        is_done.fetch_or(number >= 3, Relaxed);
    });
    cache.validate();
    drop(cache);
    assert_eq!(alive(&token), 0);
}

#[test]
fn a_key_that_stays_is_found_throughout_growth_and_shrinking() {
    let (cache, is_done) = (Cache::builder().max_keys(255).build(), AtomicBool::new(false));
    cache.set_max_keys(None);
    (0..50).for_each(|key| cache.insert(key, key));
    on_threads(3, |number| {
        if number == 0 {
            for _ in 0..10 {
                (50..3000).for_each(|key| cache.insert(key, key));
                cache.remove_if(|&key, _| key >= 50);
                cache.reclaim();
            }
            is_done.store(true, Relaxed);
        }
        while !is_done.load(Relaxed) {
            assert!((0..50).all(|key| cache.get(&key) == Some(key)));
            assert!(number == 1 || cache.iter().filter(|&(key, _)| key < 50).count() == 50);
        }
    });
}

#[test]
fn many_and_short_lived_threads_all_count() {
    struct ReadAtExit(Cache<u8, u8>);

    impl Drop for ReadAtExit {
        fn drop(&mut self) {
            assert_eq!(self.0.get(&1), Some(2));
        }
    }

    thread_local!(static AT_EXIT: RefCell<Option<ReadAtExit>> = const { RefCell::new(None) });
    let (cache, barrier) = (Cache::new(10), Arc::new(Barrier::new(150)));
    cache.insert(1, 2);
    for _ in 0..3 {
        let spawn = |_| {
            let (cache, barrier) = (cache.clone(), Arc::clone(&barrier));
            thread::spawn(move || {
                AT_EXIT.set(Some(ReadAtExit(cache.clone())));
                cache.read(&1, |_| barrier.wait());
            })
        };
        (0..150).map(spawn).collect::<Vec<_>>().into_iter().for_each(|t| t.join().unwrap());
    }
    assert_eq!(cache.stats().hits, 900);
}

#[test]
fn values_of_any_size_and_alignment_are_kept() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(256))]
    struct Aligned(u8);

    let (units, aligned) = (Cache::new(2), builder().0.ttl(crate::support::MINUTE).build());
    for number in 0..100 {
        units.insert((), ());
        aligned.insert(number % 3, Aligned(number));
    }
    assert_eq!((units.get(&()), aligned.get(&0)), (Some(()), Some(Aligned(99))));
}
