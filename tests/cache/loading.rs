//! A cache with a loader of its own, on tokio with its time paused.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use keyloft::cache::{Builder, LoadingCache};
use keyloft::{Cache, ManualClock};
use tokio::time::{sleep, timeout};

use crate::support::{MINUTE, SECOND, builder, ok};

const LOAD: Duration = Duration::from_millis(300);

/// Returns its version for any key below 100.
#[derive(Default)]
struct Backend {
    version: AtomicU64,
    is_down: AtomicBool,
    loading: Mutex<HashSet<u64>>,
    has_overlapped: AtomicBool,
}

fn with_backend(
    builder: Builder<u64, u64>,
) -> (LoadingCache<u64, u64, &'static str>, Arc<Backend>) {
    let backend = Arc::new(Backend::default());
    let shared = Arc::clone(&backend);
    let load = move |key| {
        let backend = Arc::clone(&shared);
        async move {
            backend.has_overlapped.fetch_or(!backend.loading.lock().unwrap().insert(key), Relaxed);
            let version = backend.version.load(Relaxed);
            sleep(LOAD).await;
            backend.loading.lock().unwrap().remove(&key);
            let found = (key < 100).then_some(version);
            if backend.is_down.load(Relaxed) { Err("down") } else { Ok(found) }
        }
    };
    (builder.build_with_loader(tokio::spawn, load), backend)
}

async fn pass(clock: &ManualClock, time: Duration) {
    sleep(time).await;
    clock.advance(time);
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_30_seconds_fails_no_request() {
    for refreshes in [false, true] {
        let (builder, clock) = builder();
        let builder = builder.ttl(5 * SECOND).stale_if_error(MINUTE).jitter(0.1);
        let (cache, backend) =
            with_backend(if refreshes { builder.refresh_after(2 * SECOND) } else { builder });
        cache.get_or_load_many_async(0..5).await.unwrap();
        backend.is_down.store(true, Relaxed);
        let mut requests = Vec::new();
        for request in 0..30 * 50 {
            let cache = cache.clone();
            requests
                .push(tokio::spawn(async move { cache.get_or_load_async(&(request % 5)).await }));
            pass(&clock, SECOND / 50).await;
        }
        for request in requests {
            assert_eq!(request.await.unwrap(), Ok(Some(0)));
        }
        assert!(!backend.has_overlapped.load(Relaxed));
        assert!((200..=500).contains(&cache.stats().load_errors));

        pass(&clock, MINUTE).await;
        assert_eq!(cache.get_or_load_async(&0).await, Err("down".into()));
        backend.is_down.store(false, Relaxed);
        backend.version.store(1, Relaxed);
        assert_eq!(cache.get_or_load_async(&0).await, Ok(Some(1)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refresh_makes_nobody_wait() {
    let (builder, clock) = builder();
    let (cache, backend) = with_backend(builder.refresh_after(MINUTE));
    [1, 2, 100].into_iter().for_each(|key| cache.insert(key, 0));
    backend.version.store(1, Relaxed);
    pass(&clock, MINUTE).await;
    let start = tokio::time::Instant::now();
    assert_eq!(cache.get_or_load_async(&1).await, Ok(Some(0)));
    assert_eq!(cache.get_or_load_many_async([1, 2, 100]).await, Ok(vec![Some(0); 3]));
    assert_eq!(start.elapsed(), Duration::ZERO);
    cache.remove(&2);
    pass(&clock, 2 * LOAD).await;
    assert_eq!(
        ([1, 2, 100].map(|key| cache.get(&key)), cache.stats().loads),
        ([Some(1), None, None], 3)
    );
}

#[tokio::test(start_paused = true)]
async fn a_load_finishes_though_every_caller_has_given_up() {
    let (cache, _) = with_backend(builder().0);
    for _ in 0..2 {
        assert!(timeout(LOAD / 3, cache.get_or_load_async(&1)).await.is_err());
    }
    sleep(LOAD).await;
    assert_eq!((cache.get(&1), cache.stats().loads), (Some(0), 1));
}

#[tokio::test(start_paused = true)]
async fn a_batch_loader_gets_the_missing_keys_at_once() {
    let batches = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&batches);
    let load = move |keys: Vec<u64>| {
        seen.lock().unwrap().push(keys.clone());
        async { ok(keys.into_iter().filter(|key| key % 2 == 0).map(|key| (key, key))) }
    };
    let cache = builder().0.absent_ttl(MINUTE).build_with_batch_loader(tokio::spawn, load);
    assert_eq!(cache.get_or_load_async(&1).await, Ok(None));
    assert_eq!(cache.get_or_load_many_async(1..5).await, Ok(vec![None, Some(2), None, Some(4)]));
    assert_eq!(*batches.lock().unwrap(), [vec![1], vec![2, 3, 4]]);
}

#[tokio::test(start_paused = true)]
async fn a_loader_that_panics_fails_one_caller() {
    let calls = Arc::new(AtomicU64::new(0));
    let load = move |_| {
        let is_first = calls.fetch_add(1, Relaxed) == 0;
        async move {
            sleep(LOAD).await;
            assert!(!is_first, "the loader fails on purpose");
            ok(Some(7))
        }
    };
    let cache = builder().0.build_with_loader(tokio::spawn, load);
    let callers = [cache.clone(), cache.clone(), cache]
        .map(|cache| tokio::spawn(async move { cache.get_or_load_async(&1).await }));
    let mut results = Vec::new();
    for caller in callers {
        results.push(caller.await.ok());
    }
    assert_eq!(results, [None, Some(Ok(Some(7))), Some(Ok(Some(7)))]);
}

#[tokio::test(start_paused = true)]
async fn a_load_in_flight_keeps_no_entry_alive() {
    let token = Arc::new(());
    let hang = |_| std::future::pending::<Result<_, ()>>();
    let cache = Cache::builder().build_with_loader(tokio::spawn, hang);
    cache.insert(1, Arc::clone(&token));
    cache.refresh(&1);
    sleep(LOAD).await;
    drop(cache);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn plain_threads_can_wait_for_a_runtimes_loads() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let handle = runtime.handle().clone();
    let load = |key: String| async move { ok(Some(key.len())) };
    let cache = Cache::builder().build_with_loader(move |task| handle.spawn(task), load);
    assert_eq!(cache.get_or_load("Oslo"), Ok(Some(4)));
    assert_eq!(cache.get_or_load_many(["Oslo".into(), "Rio".into()]), Ok(vec![Some(4), Some(3)]));

    drop(runtime);
    let call = std::panic::AssertUnwindSafe(|| cache.get_or_load("Bergen"));
    assert!(std::panic::catch_unwind(call).is_err());
    assert_eq!(cache.get_or_insert_with("Bergen", || 6), 6);
}
