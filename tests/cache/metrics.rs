//! What a recorder of the `metrics` crate is told.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};

use keyloft::Cache;
use metrics::atomics::AtomicU64;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use crate::support::eventually;

static METRICS: Mutex<BTreeMap<String, Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());

fn metric(name: String) -> Arc<AtomicU64> {
    Arc::clone(METRICS.lock().unwrap().entry(name).or_default())
}

fn of_key(key: &Key) -> Arc<AtomicU64> {
    let label = key.labels().find(|label| label.key() == "name").unwrap();
    metric(format!("{} {}", label.value(), key.name()))
}

struct ToMap;

impl Recorder for ToMap {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(of_key(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(of_key(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| metrics::set_global_recorder(ToMap).unwrap());
}

fn count(name: &str, what: &str) -> u64 {
    metric(format!("{name} keyloft_{what}_total")).load(Relaxed)
}

fn keys(name: &str) -> f64 {
    f64::from_bits(metric(format!("{name} keyloft_keys")).load(Relaxed))
}

#[test]
fn counters_go_on_rising_when_a_name_is_used_again() {
    install();
    for round in 1..=2 {
        let cache = Cache::builder().name("users").background_thread(false).max_keys(2).build();
        [1, 1, 2, 3].into_iter().for_each(|key| cache.get_or_insert_with(&key, || {}));
        cache.report_metrics();
        assert_eq!(keys("users"), 2.0);
        _ = cache.try_get_or_insert_with(&4, || Err(()));
        drop(cache);
        let counts =
            ["hits", "misses", "loads", "load_errors", "evicted"].map(|c| count("users", c));
        assert_eq!((counts, keys("users")), ([1, 4, 4, 1, 1].map(|count| count * round), 0.0));
    }
}

#[test]
fn a_cache_reports_by_itself() {
    install();
    let cache = Cache::builder().name("pages").build();
    cache.insert(1, 1);
    eventually(|| keys("pages") == 1.0);
}

#[cfg(feature = "store")]
#[test]
fn a_store_reports_too() {
    install();
    let store = keyloft::Store::builder().name("sessions").build();
    store.string("a").set(1).unwrap();
    eventually(|| keys("sessions") == 1.0);
    store.string("b").get().unwrap();
    eventually(|| count("sessions", "misses") == 1);
}
