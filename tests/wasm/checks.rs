//! `Store`, `Cache` and `execute` with no threads. `.ci/cross wasm` runs this.
//!
//! The subject is the real clock, so these wait for it. A wait that never ends fails the run.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use keyloft::{Cache, Cause, ManualClock, Reply, Store};
use web_time::Instant;

const MOMENT: Duration = Duration::from_millis(20);
const MINUTE: Duration = Duration::from_secs(60);

#[cfg(target_os = "unknown")]
#[wasm_bindgen::prelude::wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console)]
    fn log(line: &str);
    #[wasm_bindgen(js_namespace = console)]
    fn error(line: &str);
}

#[cfg(not(target_os = "unknown"))]
fn log(line: &str) {
    println!("{line}");
}

macro_rules! run {
    ($($check:ident),* $(,)?) => {$(
        $check();
        log(concat!("ok ", stringify!($check)));
    )*};
}

fn main() {
    #[cfg(target_os = "unknown")]
    std::panic::set_hook(Box::new(|panic| error(&panic.to_string())));
    run!(
        calls_on_other_keys_sweep_a_store,
        calls_on_other_keys_sweep_a_cache,
        a_manual_clock_expires_keys,
        bounds_hold_and_the_listener_hears_of_each_eviction,
        a_blocking_call_times_out,
        a_snapshot_loads,
        every_sort_of_command_runs,
        print_orders,
    );
    a_future_times_out();
}

fn calls_on_other_keys_sweep_a_store() {
    let expired = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&expired);
    let store = Store::builder()
        .on_removal(move |_, removed| {
            assert_eq!(removed.cause, Cause::Expired);
            count.fetch_add(1, Relaxed);
        })
        .build();
    (0..2000).for_each(|key| store.string(key.to_string()).set_with_ttl(1, MOMENT).unwrap());
    store.string("lasting").set_with_ttl(1, MINUTE).unwrap();
    while expired.load(Relaxed) < 2000 {
        assert!(store.string("lasting").get().unwrap().is_some());
    }
    assert_eq!(store.len(), 1);
}

fn calls_on_other_keys_sweep_a_cache() {
    let (cache, value) = (Cache::builder().ttl(MOMENT).build(), Arc::new(()));
    (1..2000).for_each(|key| _ = cache.insert(key, Some(Arc::clone(&value))));
    while Arc::strong_count(&value) > 1 {
        cache.insert(0, None);
    }
    assert_eq!(cache.get(&1), None);
    assert_eq!(cache.get_or_insert_with(&1, || None), None);
}

fn a_manual_clock_expires_keys() {
    for clock in [ManualClock::new(), ManualClock::ticking()] {
        let store = Store::builder().clock(clock.clone()).build();
        let cache = Cache::builder().ttl(MINUTE).clock(clock.clone()).build();
        store.string("key").set_with_ttl(1, MINUTE).unwrap();
        cache.insert(1, 1);
        assert_eq!((store.len(), cache.len()), (1, 1));
        clock.advance(MINUTE + MOMENT);
        assert_eq!((store.len(), cache.len()), (0, 0));
    }
}

fn bounds_hold_and_the_listener_hears_of_each_eviction() {
    let evicted = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&evicted);
    let store =
        Store::builder().max_keys(100).on_removal(move |_, _| _ = count.fetch_add(1, Relaxed));
    let (store, cache, value) = (store.build(), Cache::new(10_000), Arc::new(()));
    for key in 0..20_000 {
        store.string(key.to_string()).set(1).unwrap();
        cache.insert(key, Arc::clone(&value));
    }
    assert!(store.len() <= 100 && cache.len() <= 10_000);
    assert_eq!(store.len() + evicted.load(Relaxed), 20_000);
    cache.clear();
    cache.reclaim();
    assert_eq!(Arc::strong_count(&value), 1);
}

fn a_blocking_call_times_out() {
    let start = Instant::now();
    assert_eq!(Store::new().connect().execute(["BLPOP", "jobs", "0.02"]), Reply::NilArray);
    assert!(start.elapsed() >= MOMENT / 2);
}

/// It is large enough that elsewhere a thread would sum it.
fn a_snapshot_loads() {
    let (old, new, mut file) = (Store::new(), Store::new(), Vec::new());
    old.string("large").set(vec![7; 2 << 20]).unwrap();
    old.save_to(&mut file).unwrap();
    assert_eq!(new.load_from(&file[..]), Ok(1));
    assert_eq!(new.string("large").len(), Ok(2 << 20));
}

fn every_sort_of_command_runs() {
    let mut connection = Store::new().connect();
    let script = "SET k v EX 60, TTL k, TIME, INFO everything, CLIENT LIST, CLIENT PAUSE 1, \
        HSETEX h EX 60 FIELDS 1 a 1, RPUSH l a, SADD s a, SPOP s, ZADD z 1 a, GEOADD g 13 38 a, \
        PFADD p a, XADD x * a 1, XGROUP CREATE x g 0, XREADGROUP GROUP g c STREAMS x >, MULTI, \
        INCR n, EXEC, RANDOMKEY, DEBUG SLEEP 0.001, DEBUG RELOAD, UNLINK l, FLUSHALL ASYNC";
    for line in script.split(", ") {
        let reply = connection.execute(line.split(' '));
        assert!(!reply.is_error(), "{line}: {reply:?}");
    }
    let Reply::Array(time) = connection.execute(["TIME"]) else { panic!("TIME gives an array") };
    assert!(matches!(&time[0], Reply::Bulk(seconds) if seconds.len() == 10), "{time:?}");
}

/// `run.cjs` compares these between two runs.
fn print_orders() {
    let (store, cache) = (Store::new(), Cache::new(1000));
    for key in 0..24 {
        store.string(key.to_string()).set(1).unwrap();
        cache.insert(key, ());
    }
    log(&format!("store order {:?}", store.keys("*").unwrap()));
    log(&format!("cache order {:?}", cache.iter().map(|(key, ())| key).collect::<Vec<_>>()));
}

/// Nothing else calls the store, and the future is polled only when it is woken.
fn a_future_times_out() {
    let task = Arc::new(Task(Mutex::new(Box::pin(async {
        let mut connection = Store::new().connect();
        assert_eq!(connection.execute_async(["BLPOP", "jobs", "0.6"]).await, Reply::NilArray);
        log("ok a_future_times_out");
    }))));
    task.wake();
    #[cfg(not(target_os = "unknown"))]
    poll_woken();
}

struct Task(Mutex<std::pin::Pin<Box<dyn Future<Output = ()> + Send>>>);

static WOKEN: Mutex<Option<Arc<Task>>> = Mutex::new(None);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        *WOKEN.lock().unwrap() = Some(self);
        #[cfg(target_os = "unknown")]
        queue_microtask(wasm_bindgen::closure::Closure::once_into_js(poll_woken));
    }
}

#[cfg(target_os = "unknown")]
#[wasm_bindgen::prelude::wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = queueMicrotask)]
    fn queue_microtask(callback: wasm_bindgen::JsValue);
}

fn poll_woken() {
    let take = || WOKEN.lock().unwrap().take();
    while let Some(task) = take() {
        let waker = Waker::from(Arc::clone(&task));
        if task.0.lock().unwrap().as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
            return drop(take());
        }
    }
}
