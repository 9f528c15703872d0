//! The listener.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;

use keyloft::cache::WeakCache;
use keyloft::{Cache, Cause};

use crate::support::{Heard, SECOND, builder, on_threads};

#[test]
fn it_hears_of_every_cause_before_the_call_returns() {
    let ((builder, clock), heard) = (builder(), Heard::new());
    let cache = builder.background_thread(true).max_keys(1).on_removal(heard.listener()).build();
    cache.insert('a', 1);
    cache.insert('a', 2);
    assert_eq!(heard.take(), [('a', 1, Cause::Replaced)]);
    cache.insert_with_ttl('b', 3, SECOND);
    assert_eq!(heard.take(), [('a', 2, Cause::Evicted)]);
    clock.advance(SECOND);
    assert_eq!(heard.take(), [('b', 3, Cause::Expired)]);
    cache.insert('c', 4);
    cache.clear();
    assert_eq!(heard.take(), [('c', 4, Cause::Removed)]);
    cache.insert('d', 5);
    drop(cache);
    assert_eq!(heard.take(), []);
}

#[test]
fn it_hears_of_each_value_once_and_of_one_key_in_order() {
    let heard = Heard::new();
    let cache = Cache::builder().on_removal(heard.listener()).build();
    on_threads(4, |_| (0..2000).for_each(|_| _ = cache.update(0, |n| n.map_or(0, |n| n + 1))));
    cache.reclaim();
    assert!(heard.take().into_iter().map(|(_, value, _)| value).eq(0..7999));
}

#[test]
fn one_that_writes_for_each_removal_comes_to_an_end() {
    for is_new_key in [false, true] {
        let (weak, calls) =
            (Arc::new(OnceLock::<WeakCache<_, _>>::new()), Arc::new(AtomicUsize::new(0)));
        let (inner, counter) = (Arc::clone(&weak), Arc::clone(&calls));
        let listener = move |&key: &u64, (): &(), _| {
            counter.fetch_add(1, Relaxed);
            inner.get().unwrap().upgrade().unwrap().insert(key + u64::from(is_new_key) * 10, ());
        };
        let cache = Cache::builder().max_keys(1).on_removal(listener).build();
        weak.set(cache.downgrade()).unwrap();
        cache.insert(0, ());
        cache.insert(u64::from(is_new_key), ());
        cache.reclaim();
        assert!((2000..2100).contains(&calls.load(Relaxed)));
    }
}

#[test]
fn one_that_hangs_holds_up_no_read_and_no_other_write() {
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let listener = move |_: &u8, _: &u8, _| {
        _ = entered.send(());
        _ = released.lock().unwrap().recv();
    };
    let cache = Cache::builder().on_removal(listener).build();
    (0..2).for_each(|key| cache.insert(key, 0));
    thread::scope(|scope| {
        scope.spawn(|| cache.delete(&0));
        has_entered.recv().unwrap();
        cache.insert(1, 1);
        assert_eq!((cache.get(&1), cache.stats().keys), (Some(1), 1));
        drop(release);
    });
    cache.reclaim();
    assert_eq!(has_entered.try_iter().count(), 1);
}
