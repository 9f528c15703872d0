//! Loaders that a call brings.

use std::cell::RefCell;
use std::future::pending;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::task::{Context, Wake, Waker};

use keyloft::Cache;

use crate::support::{MINUTE, SECOND, builder, finish, ok, on_threads, poll, slowly, started};

fn cache() -> Cache<u64, u64> {
    builder().0.max_keys(1000).build()
}

#[test]
fn threads_that_miss_together_load_once() {
    let (cache, loads) = (cache(), AtomicU64::new(0));
    on_threads(8, |_| {
        for key in 0..500 {
            let load = || {
                std::thread::yield_now();
                loads.fetch_add(1, Relaxed);
                key * 2
            };
            assert_eq!(cache.get_or_insert_with(&key, load), key * 2);
        }
    });
    let stats = cache.stats();
    assert_eq!((loads.into_inner(), stats.loads, stats.hits + stats.misses), (500, 500, 4000));
}

#[test]
fn a_hundred_thousand_waiters_share_one_error() {
    let cache = cache();
    let call = || started(cache.try_get_or_insert_with_async(&1, || slowly(Err("down"))));
    let errors: Vec<_> = (0..100_000).map(|_| call()).collect();
    let errors: Vec<_> = errors.into_iter().map(|call| finish(call).unwrap_err()).collect();
    assert!(errors.iter().all(|error| Arc::ptr_eq(error, &errors[0])));
    let stats = cache.stats();
    assert_eq!((stats.loads, stats.load_errors, stats.misses), (1, 1, 100_000));
    assert_eq!(cache.get_or_insert_with(&1, || 5), 5);
}

#[test]
fn waiters_that_give_up_on_a_hung_load_leave_nothing_behind() {
    struct Idle;

    impl Wake for Idle {
        fn wake(self: Arc<Self>) {}
    }

    let (cache, idle) = (cache(), Arc::new(Idle));
    let _hung = started(cache.get_or_insert_with_async(&1, pending));
    let wait = |_| {
        let mut call = Box::pin(cache.get_or_insert_with_async(&1, pending));
        let waker = Waker::from(Arc::clone(&idle));
        assert!(call.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        call
    };
    drop((0..100_000).map(wait).collect::<Vec<_>>());
    assert_eq!(Arc::strong_count(&idle), 1);
}

#[test]
fn the_newest_waiter_takes_over_and_passes_that_on_if_it_is_dropped() {
    let cache = cache();
    let call = |value| started(cache.get_or_insert_with_async(&1, move || slowly(value)));
    let [leader, mut oldest, mut middle, newest] = [1, 2, 3, 4].map(call);
    drop(leader);
    assert!(poll(&mut oldest).is_pending());
    drop(newest);
    assert!(poll(&mut middle).is_pending());
    assert_eq!((finish(middle), finish(oldest)), (3, 3));
}

#[test]
fn a_waiter_that_cannot_use_the_outcome_loads_for_itself() {
    let cache = cache();
    let failing = started(cache.try_get_or_insert_with_async(&1, || slowly(Err("down"))));
    let other_error = started(cache.try_get_or_insert_with_async(&1, || async { Err(404) }));
    assert_eq!((finish(failing), finish(other_error)), (Err("down".into()), Err(404.into())));
    let absent = started(cache.optionally_get_or_insert_with_async(&2, || slowly(None)));
    let certain = started(cache.get_or_insert_with_async(&2, || async { 5 }));
    assert_eq!((finish(absent), finish(certain)), (None, 5));
}

#[test]
fn waiters_share_a_value_that_cannot_be_stored() {
    let cache = builder().0.max_keys(0).build();
    let calls =
        [1, 2].map(|value| started(cache.get_or_insert_with_async(&1, move || slowly(value))));
    assert_eq!(calls.map(finish), [1, 1]);
}

#[test]
fn an_absence_is_remembered_for_its_own_ttl() {
    let (builder, clock) = builder();
    let cache = builder.ttl(MINUTE).absent_ttl(SECOND).build();
    assert_eq!(
        [None, Some(1)].map(|found| cache.optionally_get_or_insert_with(&1, || found)),
        [None; 2]
    );
    assert_eq!((cache.get(&1), cache.contains_key(&1), cache.iter().count()), (None, false, 0));
    clock.advance(SECOND);
    assert_eq!(cache.optionally_get_or_insert_with(&1, || Some(1)), Some(1));
}

#[test]
fn one_caller_refreshes_while_the_others_get_the_old_value() {
    let (builder, clock) = builder();
    let cache = builder.refresh_after(MINUTE).build();
    cache.insert(1, 1);
    clock.advance(MINUTE);
    assert_eq!(cache.try_get_or_insert_with(&1, || Err(())), Ok(1));
    assert_eq!(cache.get_or_insert_with(&1, || unreachable!()), 1);
    clock.advance(SECOND);
    let refresh = started(cache.get_or_insert_with_async(&1, || slowly(2)));
    clock.advance(MINUTE);
    assert_eq!(cache.get_or_insert_with(&1, || unreachable!()), 1);
    assert_eq!((finish(refresh), cache.get(&1)), (2, Some(2)));
}

#[test]
fn load_time_is_on_the_caches_clock() {
    let (builder, clock) = builder();
    let cache = builder.build();
    (0..200).for_each(|key| cache.get_or_insert_with(&key, || {}));
    cache.get_or_insert_with(&200, || clock.advance(SECOND));
    _ = cache.try_get_or_insert_with(&201, || {
        clock.advance(MINUTE);
        Err(())
    });
    assert_eq!(cache.stats().load_time, MINUTE + SECOND);
}

#[test]
fn a_loader_may_ask_for_other_keys_and_for_its_own() {
    fn fibonacci(cache: &Cache<u64, u64>, n: u64) -> u64 {
        let load = || if n < 2 { n } else { fibonacci(cache, n - 1) + fibonacci(cache, n - 2) };
        cache.get_or_insert_with(&n, load)
    }

    let cache = cache();
    assert_eq!((fibonacci(&cache, 50), cache.stats().loads), (12_586_269_025, 51));
    assert_eq!(cache.get_or_insert_with(&100, || cache.get_or_insert_with(&100, || 1) + 1), 2);
    let inner = || async { cache.get_or_insert_with_async(&101, || async { 1 }).await + 1 };
    assert_eq!(finish(Box::pin(cache.get_or_insert_with_async(&101, inner))), 2);
    let batch = |_| ok([(103, cache.get_or_insert_with(&103, || 1) + 1)]);
    assert_eq!(cache.get_or_load_many_with([102, 103], batch), Ok(vec![None, Some(2)]));
    assert_eq!([100, 101, 103].map(|key| cache.get(&key)), [Some(2); 3]);
}

#[test]
fn loaders_that_ask_for_each_others_keys_do_not_deadlock() {
    let (caches, barrier) = ([cache(), cache()], Barrier::new(3));
    on_threads(3, |key| {
        let (next, cache_of) = ((key + 1) % 3, |key| &caches[key as usize % 2]);
        let load = || {
            barrier.wait();
            cache_of(next).get_or_insert_with(&next, || 0) + 1
        };
        assert!((1..=3).contains(&cache_of(key).get_or_insert_with(&key, load)));
    });
}

#[test]
fn loaders_that_need_one_other_key_share_its_load() {
    let cache = cache();
    let parent = || cache.get_or_insert_with_async(&0, || slowly(7));
    let children = [&1, &2, &3].map(|key| started(cache.get_or_insert_with_async(key, parent)));
    assert_eq!((children.map(finish), cache.stats().loads), ([7; 3], 4));
}

#[test]
fn batches_that_overlap_load_each_key_once() {
    let (cache, asked) = (cache(), RefCell::new(Vec::new()));
    let load = |keys: Vec<u64>| {
        asked.borrow_mut().push(keys.clone());
        slowly(ok(keys.into_iter().filter(|&key| key != 3).map(|key| (key, key))))
    };
    let first = started(cache.get_or_load_many_with_async([1, 2, 1], load));
    let mut second = started(cache.get_or_load_many_with_async([2, 3, 4], load));
    let single = started(cache.get_or_insert_with_async(&4, pending));
    assert!(poll(&mut second).is_pending());
    assert_eq!(finish(first), Ok(vec![Some(1), Some(2), Some(1)]));
    assert_eq!((finish(second), finish(single)), (Ok(vec![Some(2), None, Some(4)]), 4));
    assert_eq!(asked.take(), [[1, 2], [3, 4]]);
}

#[test]
fn a_batch_takes_over_the_keys_of_one_that_is_dropped() {
    let cache = cache();
    let hung =
        started(cache.get_or_load_many_with_async([1, 2], |_| pending::<Result<Vec<_>, ()>>()));
    let load = |keys: Vec<u64>| async { ok(keys.into_iter().map(|key| (key, key))) };
    let waiting = started(cache.get_or_load_many_with_async([2, 1, 5], load));
    drop(hung);
    assert_eq!(finish(waiting), Ok(vec![Some(2), Some(1), Some(5)]));
}

#[test]
fn a_failed_batch_shares_its_error_and_serves_what_is_stale() {
    let (builder, clock) = builder();
    let cache = builder.ttl(MINUTE).stale_if_error(MINUTE).build();
    cache.insert(1, 1);
    clock.advance(MINUTE);
    let fail = |_| slowly(Err::<Vec<_>, _>("down"));
    let batch = started(cache.get_or_load_many_with_async([1, 2], fail));
    let waiters =
        [&1, &2].map(|key| started(cache.get_or_load_with_async(key, pending::<Result<_, &str>>)));
    assert_eq!(finish(batch), Err("down".into()));
    assert_eq!(waiters.map(finish), [Ok(Some(1)), Err("down".into())]);
}
