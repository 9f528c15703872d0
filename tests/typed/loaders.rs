//! `get_or_insert_with`: one load for many callers, and what wins over it.

use std::future::{self, Future};
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use keyloft::{Cache, Error, Expiry, Loaded, ManualClock, Result, SetIf, Store, Ttl, Value};

const CALLERS: u64 = 1000;
const MINUTE: Duration = Duration::from_secs(60);

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Runs another caller's step from inside a loader. On this thread, it would be part of the load.
fn elsewhere<R: Send>(step: impl FnOnce() -> R + Send) -> R {
    thread::scope(|threads| threads.spawn(step).join().unwrap())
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
    for (ttl, left) in [(Duration::ZERO, Ttl::Missing), (MINUTE, Ttl::In(MINUTE))] {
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
                assert!(elsewhere(|| poll(waiter.as_mut()).is_pending()) && !panics);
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
    let deletes: [fn(&Store) -> Result<()>; 27] = [
        |store| store.key("user:1").delete().map(drop),
        |store| store.key("user:1").unlink().map(drop),
        |store| store.string("user:1").take().map(drop),
        |store| store.delete_many(["user:1"]).map(drop),
        |store| store.remove_prefix("user:").map(drop),
        |store| store.remove_matching("*:1").map(drop),
        |store| store.string("user:1").delete_if(SetIf::Always).map(drop),
        |store| store.string("user:1").delete_if(SetIf::Equal(b"stale")).map(drop),
        |store| store.string("user:1").set_if("new", SetIf::Present, Expiry::Never).map(drop),
        |store| {
            store.string("first").set("old")?;
            let pairs = [("first", "new"), ("missing", "new"), ("user:1", "new")];
            store.set_many_if(pairs, SetIf::Present, Expiry::Never).map(drop)
        },
        |store| Ok(_ = store.connect().execute("INCREX user:1 BYINT -1 LBOUND 0".split(' '))),
        |store| store.string("user:1").get_and_expire(UNIX_EPOCH + MINUTE).map(drop),
        |store| store.key("user:1").expire(Duration::ZERO).map(drop),
        |store| store.key("user:1").rename("other").or(Ok(())),
        |store| store.key("user:1").rename_if_absent("other").map(drop).or(Ok(())),
        |store| store.key("user:1").move_to_database(1).map(drop),
        |store| Ok(_ = store.connect().execute(["DELEX", "user:1"])),
        |store| Ok(_ = store.connect().execute(["PEXPIREAT", "user:1", "1"])),
        |store| Ok(_ = store.connect().execute(["SUNIONSTORE", "user:1", "none"])),
        |store| Ok(_ = store.connect().execute(["ZRANGESTORE", "user:1", "none", "0", "1"])),
        |store| Ok(_ = store.connect().execute(["BITOP", "OR", "user:1", "none"])),
        |store| Ok(_ = store.connect().execute(["SORT", "none", "STORE", "user:1"])),
        |store| Ok(_ = store.connect().execute("GEORADIUS none 0 0 1 m STORE user:1".split(' '))),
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
            assert!(elsewhere(|| poll(waiter.as_mut()).is_pending()));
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

/// Is pending once.
async fn pause() {
    let mut polls = 0;
    future::poll_fn(|_| {
        polls += 1;
        if polls == 1 { Poll::Pending } else { Poll::Ready(()) }
    })
    .await;
}

#[test]
fn a_call_that_would_wait_for_its_own_loader_loads_for_itself_and_stores_nothing() {
    let store = Store::new();
    let key = store.string("key");
    let outer = key.get_or_insert_with_async(|| async {
        let inner = key.get_or_insert_with_async(|| async { found("inner") }).await;
        assert_eq!((inner, key.get()), (found("inner"), Ok(None)));
        assert_eq!(key.get_or_insert_with(|| found("blocking")), found("blocking"));
        found("outer")
    });
    assert_eq!(poll(pin!(outer)), Poll::Ready(found("outer")));
    assert_eq!(key.get(), found("outer"));
}

#[test]
fn a_cycle_of_loaders_is_broken_once_though_it_passes_through_a_cache() {
    let (store, cache) = (Store::new(), Cache::<u8, Value>::new(10));
    let (first, second) = (store.string("first"), store.string("second"));
    let mut a = pin!(first.get_or_insert_with_async(|| async {
        pause().await;
        second.get_or_insert_with_async(|| async { found("unused") }).await
    }));
    let mut b = pin!(second.get_or_insert_with_async(|| async {
        let through_cache = cache.get_or_insert_with_async(&0, || async {
            pause().await;
            let last = first.get_or_insert_with_async(|| async { found("last") });
            last.await.unwrap().unwrap()
        });
        Ok::<_, Error>(Some(through_cache.await))
    }));
    assert!(poll(a.as_mut()).is_pending() && poll(b.as_mut()).is_pending());
    assert!(poll(a.as_mut()).is_pending());
    assert_eq!(poll(b), Poll::Ready(found("last")));
    assert_eq!(first.get(), Ok(None));
    assert_eq!(poll(a), Poll::Ready(found("last")));
}

#[test]
fn a_loader_waits_for_the_same_name_in_another_database() {
    let store = Store::new();
    let other = store.database(1).unwrap();
    let (key, twin) = (store.string("key"), other.string("key"));
    let mut leader = pin!(twin.get_or_insert_with_async(|| async {
        pause().await;
        found("shared")
    }));
    let mut outer = pin!(
        key.get_or_insert_with_async(|| twin.get_or_insert_with_async(|| async { found("own") }))
    );
    assert!(poll(leader.as_mut()).is_pending() && poll(outer.as_mut()).is_pending());
    assert_eq!([poll(leader), poll(outer)], [(); 2].map(|()| Poll::Ready(found("shared"))));
}

#[test]
fn looking_and_renewing_a_ttl_leave_the_load_alone() {
    let store = Store::new();
    let key = store.string("key");
    let got = key.get_or_insert_with(|| {
        assert_eq!(
            (key.exists()?, key.expire(MINUTE)?, key.get_and_expire(MINUTE)?),
            (false, false, None)
        );
        found("loaded")
    });
    assert_eq!((got, key.get()), (found("loaded"), found("loaded")));
}

#[test]
fn one_failed_load_answers_all_who_waited_and_each_call_counts_once() {
    let store = Store::new();
    let key = store.string("key");
    let unused = async || -> Result<Option<u8>> { unreachable!("only the first caller loads") };
    let mut waiters: Vec<_> =
        (1..10_000).map(|_| Box::pin(key.get_or_insert_with_async(unused))).collect();
    let got = key.get_or_insert_with(|| {
        assert!(elsewhere(|| waiters.iter_mut().all(|it| poll(it.as_mut()).is_pending())));
        Err::<Option<u8>, _>(Error::NoSuchKey)
    });
    assert_eq!(got, Err(Error::NoSuchKey));
    assert!(
        waiters
            .iter_mut()
            .all(|waiter| poll(waiter.as_mut()) == Poll::Ready(Err(Error::LoadFailed)))
    );
    assert_eq!((store.stats().hits, store.stats().misses), (0, 10_000));
    assert_eq!(key.get_or_insert_with(|| found("later")), found("later"));
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn the_newest_waiter_alone_is_woken_to_take_over_and_passes_that_on_if_it_goes() {
    let store = Store::new();
    let key = store.string("key");
    let mut leader = Box::pin(key.get_or_insert_with_async(future::pending::<Result<Option<u8>>>));
    assert!(poll(leader.as_mut()).is_pending());
    let wakes = [(); 4].map(|()| Arc::new(Wakes::default()));
    let mut waiters = Vec::new();
    for (number, wakes) in wakes.iter().enumerate() {
        let mut waiter =
            Box::pin(key.get_or_insert_with_async(move || future::ready(Ok(Some(number)))));
        assert!(
            waiter.as_mut().poll(&mut Context::from_waker(&Arc::clone(wakes).into())).is_pending()
        );
        waiters.push(waiter);
    }
    let woken = || wakes.each_ref().map(|wakes| wakes.0.load(Ordering::Relaxed));

    drop(leader);
    assert_eq!(woken(), [0, 0, 0, 1]);
    waiters.pop();
    assert_eq!(woken(), [0, 0, 1, 1]);
    for waiter in waiters.iter_mut().rev() {
        assert_eq!(poll(waiter.as_mut()), Poll::Ready(found("2")));
    }
    assert_eq!((woken(), store.stats().hits, store.stats().misses), ([1; 4], 0, 5));
}

#[test]
fn a_loaded_value_that_cannot_be_stored_is_returned_to_all() {
    let large = "x".repeat(60_000);
    let mut limits = keyloft::Limits::default();
    limits.max_string_bytes = 50_000;
    let full = Store::builder().max_keys(0).eviction(keyloft::Eviction::Never);
    for builder in [Store::builder().max_memory(50_000), Store::builder().limits(limits), full] {
        let store = builder.build();
        let key = store.string("key");
        let mut waiter = pin!(key.get_or_insert_with_async(|| future::ready(found("unused"))));
        let got = key.get_or_insert_with(|| {
            assert!(elsewhere(|| poll(waiter.as_mut()).is_pending()));
            found(&large)
        });
        assert_eq!(
            (got, poll(waiter), store.len()),
            (found(&large), Poll::Ready(found(&large)), 0)
        );
        store.validate();
    }
}

#[test]
fn a_ttl_too_long_to_represent_never_ends() {
    let store = Store::new();
    let got =
        store.string("key").get_or_insert_with(|| Ok(Loaded::WithTtl("loaded", Duration::MAX)));
    assert_eq!((got, store.key("key").deadline()), (found("loaded"), Ok(keyloft::Deadline::Never)));
}

#[test]
fn a_value_that_does_not_decode_is_a_miss_and_is_loaded_once() {
    let store = Store::new();
    store.string("key").set("of an older shape").unwrap();
    let key = store.string("key").of::<u32>();
    let mut waiter = pin!(key.get_or_insert_with_async(|| future::ready(Ok::<_, Error>(Some(2)))));
    let got = key.get_or_insert_with(|| {
        Ok::<_, Error>(elsewhere(|| poll(waiter.as_mut()).is_pending()).then_some(1))
    });
    assert_eq!((got, poll(waiter)), (Ok(Some(1)), Poll::Ready(Ok(Some(1)))));
    assert_eq!((store.stats().hits, store.stats().misses, key.get()), (0, 2, Ok(Some(1))));
}

#[test]
fn a_waiter_of_another_type_loads_for_itself() {
    let store = Store::new();
    let number = store.string("key").of::<u32>();
    let mut waiter =
        pin!(number.get_or_insert_with_async(|| future::ready(Ok::<_, Error>(Some(7)))));
    let got = store.string("key").get_or_insert_with(|| {
        assert!(elsewhere(|| poll(waiter.as_mut()).is_pending()));
        found("text")
    });
    assert_eq!((got, poll(waiter)), (found("text"), Poll::Ready(Ok(Some(7)))));
}
