//! `get_or_insert_with`: one load for many callers, and what wins over it.

use std::future::{self, Future};
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use keyloft::{Error, Loaded, ManualClock, Result, Store, Ttl, Value};

const CALLERS: u64 = 1000;

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn found(value: &str) -> Result<Option<Value>> {
    Ok(Some(value.into()))
}

#[test]
fn a_thousand_threads_cause_one_load() {
    let (store, loads) = (Store::new(), AtomicUsize::new(0));
    let load = || {
        loads.fetch_add(1, Ordering::Relaxed);
        while store.stats().misses < CALLERS {
            thread::yield_now();
        }
        found("loaded")
    };
    thread::scope(|threads| {
        for _ in 0..CALLERS {
            let call = || assert_eq!(store.string("key").get_or_insert_with(load), found("loaded"));
            thread::Builder::new().stack_size(256 << 10).spawn_scoped(threads, call).unwrap();
        }
    });
    assert_eq!(loads.into_inner(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_tasks_cause_one_load_even_if_it_finds_nothing() {
    for answer in [Some(7), None] {
        let (store, loads) = (Store::new(), Arc::new(AtomicUsize::new(0)));
        let mut tasks = tokio::task::JoinSet::new();
        for _ in 0..CALLERS {
            let (store, loads) = (store.clone(), Arc::clone(&loads));
            tasks.spawn(async move {
                let load = || async {
                    loads.fetch_add(1, Ordering::Relaxed);
                    while store.stats().misses < CALLERS {
                        tokio::task::yield_now().await;
                    }
                    Ok::<_, Error>(answer)
                };
                store.string("key").of::<u32>().get_or_insert_with_async(load).await
            });
        }
        assert!(tasks.join_all().await.iter().all(|got| *got == Ok(answer)));
        assert_eq!((loads.load(Ordering::Relaxed), store.len()), (1, answer.iter().len()));
    }
}

#[test]
fn the_loader_chooses_the_ttl() {
    let store = Store::builder().clock(ManualClock::new()).build();
    let minute = Duration::from_secs(60);
    for (ttl, left) in [(Duration::ZERO, Ttl::Missing), (minute, Ttl::In(minute))] {
        let load = || Ok(Loaded::WithTtl("loaded", ttl));
        assert_eq!(store.string("key").get_or_insert_with(load), found("loaded"));
        assert_eq!(store.key("key").ttl(), Ok(left));
    }
}

#[test]
fn a_waiter_hears_of_an_error_and_takes_over_after_a_panic() {
    #[derive(Debug, PartialEq)]
    struct Down;

    impl From<Error> for Down {
        fn from(_: Error) -> Self {
            unreachable!("the store refuses nothing here")
        }
    }

    for panics in [false, true] {
        let store = Store::new();
        let key = store.string("key");
        let mut waiter = pin!(key.get_or_insert_with_async(|| future::ready(found("second"))));
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            key.get_or_insert_with(|| {
                assert!(poll(waiter.as_mut()).is_pending() && !panics);
                Err::<Option<&str>, _>(Down)
            })
        }));
        assert_eq!(outcome.ok(), (!panics).then_some(Err(Down)));
        let expected = if panics { found("second") } else { Err(Error::LoadFailed) };
        assert_eq!(poll(waiter), Poll::Ready(expected));
    }
}

#[test]
fn a_waiter_takes_over_from_a_dropped_future() {
    let store = Store::new();
    let key = store.string("key");
    let mut first = Box::pin(key.get_or_insert_with_async(future::pending::<Result<Option<&str>>>));
    let mut second = pin!(key.get_or_insert_with_async(|| future::ready(found("second"))));
    assert!(poll(first.as_mut()).is_pending() && poll(second.as_mut()).is_pending());
    drop(first);
    assert_eq!(poll(second), Poll::Ready(found("second")));
}

#[test]
fn a_write_during_the_load_wins() {
    let store = Store::new();
    let key = store.string("key");
    let got = key.get_or_insert_with(|| key.set("written").and(found("stale")));
    assert_eq!((got, key.get()), (found("written"), found("written")));
}

#[test]
fn a_delete_of_any_sort_during_the_load_wins() {
    let deletes: [fn(&Store) -> Result<()>; 9] = [
        |store| store.key("user:1").delete().map(drop),
        |store| store.key("user:1").unlink().map(drop),
        |store| store.string("user:1").take().map(drop),
        |store| store.delete_many(["user:1"]).map(drop),
        |store| store.remove_prefix("user:").map(drop),
        |store| store.clear(),
        |store| store.clear_all(),
        |store| store.swap_databases(0, 1),
        |store| Ok(_ = store.connect().execute(["DEL", "user:1"])),
    ];
    for (number, delete) in deletes.into_iter().enumerate() {
        let store = Store::new();
        let key = store.string("user:1");
        let mut waiter = pin!(key.get_or_insert_with_async(|| future::ready(found("fresh"))));
        let got = key.get_or_insert_with(|| {
            assert!(poll(waiter.as_mut()).is_pending());
            delete(&store).and(found("stale"))
        });
        assert_eq!((got, key.get()), (found("stale"), Ok(None)), "delete {number}");
        assert_eq!(poll(waiter), Poll::Ready(found("fresh")), "delete {number}");
    }
}

#[test]
fn removing_another_prefix_leaves_the_load_alone() {
    let store = Store::new();
    let key = store.string("user:1");
    key.get_or_insert_with(|| store.remove_prefix("order:").and(found("loaded"))).unwrap();
    assert_eq!(key.get(), found("loaded"));
}

#[test]
fn a_loader_that_asks_for_its_own_key_gets_an_error() {
    let store = Store::new();
    let key = store.string("key");
    let got = key.get_or_insert_with(|| key.get_or_insert_with(|| found("inner")));
    assert_eq!(got, Err(Error::Reentrant));
}
