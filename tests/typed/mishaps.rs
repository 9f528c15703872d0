//! Panics in the user's code, clocks that misbehave, and things dropped at the worst moment.

use std::future;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, OnceLock, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use keyloft::{Clock, End, Error, Eviction, ManualClock, Reply, Result, Store, Ttl, Value};

use crate::futures::{Waiter, answer, waiting};

const SECOND: Duration = Duration::from_secs(1);

/// Panics, without the panic hook's noise.
fn blow_up() -> ! {
    panic::resume_unwind(Box::new("on purpose"))
}

fn panics<R>(run: impl FnOnce() -> R) -> bool {
    panic::catch_unwind(AssertUnwindSafe(run)).is_err()
}

/// Turns a deadlock into a failure.
fn finishes(test: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(test()));
    outcome.recv_timeout(60 * SECOND).expect("the test neither hangs nor panics")
}

/// A clock that can be set to any second or broken, and that rings no alarm.
#[derive(Clone)]
struct Wayward(Arc<(AtomicI64, AtomicBool)>);

impl Wayward {
    const START: i64 = 1_800_000_000;

    fn new() -> Self {
        Self(Arc::new((Self::START.into(), false.into())))
    }

    fn store(&self) -> keyloft::Builder {
        Store::builder().clock(self.clone()).track_idle_time(true).background_thread(false)
    }

    fn jump(&self, seconds: i64) {
        self.0.0.fetch_add(seconds, SeqCst);
    }

    fn set_broken(&self, broken: bool) {
        self.0.1.store(broken, SeqCst);
    }
}

impl Clock for Wayward {
    fn now(&self) -> SystemTime {
        if self.0.1.load(SeqCst) {
            blow_up();
        }
        let seconds = self.0.0.load(SeqCst);
        let offset = Duration::from_secs(seconds.unsigned_abs());
        if seconds < 0 { UNIX_EPOCH - offset } else { UNIX_EPOCH + offset }
    }
}

fn found(value: &'static str) -> impl FnOnce() -> Result<Option<&'static str>> {
    move || Ok(Some(value))
}

#[test]
fn a_panic_in_a_closure_leaves_the_store_usable_and_its_waiters_served() -> Result<()> {
    let store = Store::new();
    store.string("name").set("Mina")?;
    store.hash("user").insert("city", "Oslo")?;
    let jobs = store.list("jobs");
    let mut waiter = waiting(jobs.pop_front_async(None));

    assert!(panics(|| store.string("name").read(|_| blow_up())));
    assert!(panics(|| store.hash("user").read("city", |_| blow_up())));
    assert!(panics(|| store.with_all_locked(|locked| {
        locked.list("jobs").push_back("resize")?;
        locked.string("name").read(|_| blow_up())
    })));

    assert_eq!(answer(&mut waiter), Some(Ok(Some("resize".into()))));
    assert_eq!(store.string("name").get()?.unwrap(), "Mina");
    assert_eq!(store.hash("user").len()?, 1);
    Ok(())
}

#[test]
fn a_panic_in_a_loader_frees_its_key() -> Result<()> {
    let store = Store::new();
    let name = store.string("name");
    assert!(panics(|| name.get_or_insert_with(|| -> Result<Option<&str>> { blow_up() })));
    assert_eq!(name.get_or_insert_with(found("Mina"))?.unwrap(), "Mina");
    Ok(())
}

#[test]
fn a_panic_in_a_listener_costs_the_caller_nothing() -> Result<()> {
    let (clock, (sender, heard)) = (Wayward::new(), mpsc::channel());
    let store = clock.store().on_removal(move |_, removal| {
        sender.send(removal.key).unwrap();
        blow_up()
    });
    let store = store.build();
    for key in ["a", "b", "c"] {
        store.string(key).set_with_ttl("old", SECOND)?;
    }
    store.list("jobs").push_back("resize")?;
    clock.jump(2);

    let popped = store.list("a").pop_any(["b", "jobs"], End::Front, 1)?;
    assert_eq!(popped, Some(("jobs".into(), vec!["resize".into()])));
    assert_eq!(store.string("c").get_or_insert_with(found("new"))?.unwrap(), "new");
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["a", "b", "c"]);
    Ok(())
}

#[test]
fn a_panic_in_one_waker_does_not_keep_the_others_asleep() -> Result<()> {
    struct Bomb(AtomicBool);

    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
            blow_up()
        }
    }

    let store = Store::new();
    let jobs = store.list("jobs");
    let waiters = [(); 2].map(|()| {
        let (bomb, mut waiter) =
            (Arc::new(Bomb(false.into())), waiting(jobs.pop_front_async(None)));
        let waker = Arc::clone(&bomb).into();
        assert!(waiter.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        (bomb, waiter)
    });
    assert_eq!(jobs.push_back_many(["a", "b"])?, 2);
    assert!(waiters.iter().all(|(bomb, _)| bomb.0.load(SeqCst)));
    Ok(())
}

#[test]
fn a_waker_that_is_replaced_may_drop_another_waiter() -> Result<()> {
    struct Task(#[expect(dead_code)] Mutex<Waiter<'static, Result<Option<Value>>>>);

    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }

    finishes(|| {
        let store = Store::new();
        let pop = |store: Store| async move { store.list("jobs").pop_front_async(None).await };
        let served = waiting(pop(store.clone()));
        store.list("jobs").push_back("resize")?;
        let (mut next, task) = (waiting(pop(store)), Waker::from(Arc::new(Task(served.into()))));
        assert!(next.as_mut().poll(&mut Context::from_waker(&task)).is_pending());
        drop(task);
        assert_eq!(
            answer(&mut next).or_else(|| answer(&mut next)),
            Some(Ok(Some("resize".into())))
        );
        Ok(())
    })
}

/// A clock that can tell a distant deadline, and that moves a minute whenever it has done so.
struct Hurried(Wayward);

impl Clock for Hurried {
    fn now(&self) -> SystemTime {
        self.0.now()
    }

    fn is_distant(&self, unix_ms: i64) -> bool {
        let is_distant = UNIX_EPOCH + Duration::from_millis(unix_ms as u64) > self.now();
        self.0.jump(if is_distant { 60 } else { 0 });
        is_distant
    }
}

#[test]
fn no_key_expires_halfway_through_a_scope_a_transaction_or_a_script() -> Result<()> {
    let ways: &[fn(&Store) -> Reply] = &[
        |store| {
            let twice = store.with_locked(["lease"], |locked| {
                Ok([locked.key("lease").exists()?, locked.key("lease").exists()?])
            });
            Reply::Array(twice.unwrap().map(|found| Reply::Integer(found.into())).into())
        },
        |store| {
            let mut redis = store.connect();
            let lines = ["MULTI", "EXISTS lease", "EXISTS lease", "EXEC"];
            lines.into_iter().fold(Reply::Integer(0), |_, line| redis.execute(line.split(' ')))
        },
        #[cfg(feature = "lua")]
        |store| {
            let script = "return {redis.call('EXISTS', 'lease'), redis.call('EXISTS', 'lease')}";
            store.connect().execute(["EVAL", script, "0"])
        },
    ];
    let seen = ways.iter().map(|look_twice| {
        let store =
            Store::builder().clock(Hurried(Wayward::new())).background_thread(false).build();
        store.string("lease").set_with_ttl("mine", 10 * SECOND).unwrap();
        look_twice(&store)
    });
    let both_times = Reply::Array(vec![Reply::Integer(1); 2]);
    assert_eq!(seen.collect::<Vec<_>>(), vec![both_times; ways.len()]);
    Ok(())
}

#[test]
fn loaders_that_ask_for_each_others_keys_both_finish() -> Result<()> {
    finishes(|| {
        let (store, both_are_loading) = (Store::new(), Barrier::new(2));
        let load = |own: &str, other: &str| {
            store.string(own).get_or_insert_with(|| {
                both_are_loading.wait();
                store.string(other).get_or_insert_with(found("inner"))
            })
        };
        let loaded = thread::scope(|threads| {
            let other = threads.spawn(|| load("b", "a"));
            [load("a", "b"), other.join().unwrap()]
        });
        assert_eq!(loaded, [Ok(Some("inner".into())), Ok(Some("inner".into()))]);
        assert_eq!(store.len(), 2);
        Ok(())
    })
}

#[test]
fn a_clock_that_panics_stands_still_and_every_write_finishes() -> Result<()> {
    let clock = Wayward::new();
    let store = clock.store().max_keys(100).build();
    store.string("old").set("kept")?;
    store.string("token").set_with_ttl("secret", 10 * SECOND)?;
    let jobs = store.list("jobs");
    let mut mover = waiting(jobs.move_to_async("working", End::Front, End::Back, None));

    clock.set_broken(true);
    store.key("old").rename("new")?;
    jobs.push_back("resize")?;
    assert_eq!(store.key("token").ttl()?, Ttl::In(10 * SECOND));
    clock.set_broken(false);

    assert_eq!(store.string("new").get()?.unwrap(), "kept");
    assert_eq!(answer(&mut mover), Some(Ok(Some("resize".into()))));
    assert_eq!(store.list("working").range(..)?, ["resize"]);
    clock.jump(10);
    assert_eq!(store.key("token").ttl()?, Ttl::Missing);
    Ok(())
}

#[test]
fn a_clock_that_jumps_back_revives_nothing_and_keeps_ids_ascending() -> Result<()> {
    // By an hour, and to before 1970.
    for jump in [3600, 2 * Wayward::START] {
        let clock = Wayward::new();
        let store = clock.store().build();
        store.string("gone").set_with_ttl(1, SECOND)?;
        store.string("kept").set_with_ttl(1, 100 * SECOND)?;
        store.hash("user").insert_with_ttl("gone", 1, SECOND)?;
        store.hash("user").insert_with_ttl("kept", 1, 100 * SECOND)?;
        let first = store.stream("log").add([("n", 1)])?;
        let mut redis = store.connect();
        redis.execute("XGROUP CREATE log g 0".split(' '));
        redis.execute("XREADGROUP GROUP g c STREAMS log >".split(' '));
        clock.jump(2);
        store.reclaim();

        clock.jump(-jump);
        store.reclaim();
        assert_eq!(store.get_many(["gone", "kept"])?, [None, Some("1".into())]);
        assert_eq!(store.hash("user").len()?, 1);
        assert!(store.stream("log").add([("n", 2)])? > first);
        assert_eq!(redis.execute(["OBJECT", "IDLETIME", "log"]), Reply::Integer(0));
        let commands = [
            "XPENDING log g - + 10",
            "XINFO CONSUMERS log g",
            "XINFO STREAM log FULL",
            "XAUTOCLAIM log g d 1 0",
            "XREADGROUP GROUP g c CLAIM 1 STREAMS log >",
            "HTTL user FIELDS 1 kept",
            "CLIENT INFO",
            "INFO everything",
            "TIME",
        ];
        for command in commands {
            assert!(!redis.execute(command.split(' ')).is_error(), "{command}");
        }

        clock.jump(jump + 100);
        store.reclaim();
        assert_eq!(store.keys("*")?, ["log"]);
    }
    Ok(())
}

#[test]
fn listeners_of_two_stores_may_write_to_each_other() -> Result<()> {
    finishes(|| {
        let (stores, both_listen) =
            (Arc::new(Mutex::new(Vec::<Store>::new())), Arc::new(Barrier::new(2)));
        let (sender, heard) = mpsc::channel();
        let pair = [1, 0].map(|other| {
            let (stores, both_listen) = (Arc::clone(&stores), Arc::clone(&both_listen));
            let sender = sender.clone();
            let listener = move |_: &Store, removal: keyloft::Removal| {
                if removal.key == "first" {
                    both_listen.wait();
                    let other = stores.lock().unwrap()[other].clone();
                    other.string("third").set(3).unwrap();
                }
                sender.send(removal.key).unwrap();
            };
            Store::builder().max_keys(1).on_removal(listener).build()
        });
        stores.lock().unwrap().extend(pair.clone());
        thread::scope(|threads| {
            for store in &pair {
                store.string("first").set(1).unwrap();
                threads.spawn(|| store.string("second").set(2).unwrap());
            }
        });
        stores.lock().unwrap().clear();
        let mut keys: Vec<Value> = heard.try_iter().collect();
        keys.sort();
        assert_eq!(keys, ["first", "first", "second", "second"]);
        Ok(())
    })
}

#[test]
fn a_listener_may_wait_for_a_lock_whose_holder_evicts() -> Result<()> {
    finishes(|| {
        let (ledger, meeting) = (Store::new(), Arc::new(Barrier::new(2)));
        let (counted, met) = (ledger.clone(), Arc::clone(&meeting));
        let cache = Store::builder().max_keys(1).on_removal(move |_, removal| {
            if removal.key == "first" {
                met.wait();
            }
            counted.string("evicted").incr_by(1).unwrap();
        });
        let cache = cache.build();
        cache.string("first").set(1)?;
        thread::scope(|threads| {
            ledger.with_all_locked(|_| {
                threads.spawn(|| cache.string("second").set(2).unwrap());
                meeting.wait();
                cache.string("third").set(3)
            })
        })?;
        assert_eq!(ledger.string("evicted").get()?.unwrap(), "2");
        Ok(())
    })
}

#[test]
fn a_listener_may_reload_the_key_whose_expiry_a_loader_finds() -> Result<()> {
    let clock = Wayward::new();
    let store = clock.store().on_removal(|store, removal| {
        store.string(removal.key).get_or_insert_with(found("refreshed")).unwrap();
    });
    let store = store.build();
    store.string("name").set_with_ttl("old", SECOND)?;
    clock.jump(1);
    assert_eq!(store.string("name").get_or_insert_with(found("unused"))?.unwrap(), "refreshed");
    Ok(())
}

#[test]
fn a_listener_does_not_wait_for_a_loader_that_waits_for_it() -> Result<()> {
    finishes(|| {
        let (meeting, seen) = (Arc::new(Barrier::new(2)), Arc::new(OnceLock::new()));
        let (met, saw) = (Arc::clone(&meeting), Arc::clone(&seen));
        let cache = Store::builder().max_keys(1).on_removal(move |cache, removal| {
            if removal.key == "first" {
                met.wait();
                saw.get_or_init(|| cache.string("name").get_or_insert_with(found("listener's")));
                met.wait();
            }
        });
        let cache = cache.build();
        cache.string("first").set(1)?;
        let loaded = thread::scope(|threads| {
            cache.string("name").get_or_insert_with(|| {
                threads.spawn(|| cache.string("second").set(2).unwrap());
                meeting.wait();
                let written = cache.string("third").set(3);
                meeting.wait();
                written.map(|()| Some("loader's"))
            })
        })?;
        assert_eq!(loaded.unwrap(), "loader's");
        assert_eq!(seen.get(), Some(&Ok(Some("listener's".into()))));
        Ok(())
    })
}

#[test]
fn a_waiter_that_is_dropped_under_a_lock_takes_nothing() -> Result<()> {
    let store = Store::new();
    let (jobs, mut redis) = (store.list("jobs"), store.connect());
    let mover = waiting(jobs.move_to_async("working", End::Front, End::Back, None));
    let client = waiting(redis.execute_async(["BLPOP", "jobs", "0"]));
    let mut news = store.subscribe(["news"]);
    let subscriber = waiting(news.receive_async(None));
    store.with_locked(["jobs"], |locked| {
        drop((mover, client, subscriber));
        locked.list("jobs").push_back("resize")
    })?;
    assert_eq!(jobs.range(..)?, ["resize"]);
    Ok(())
}

#[test]
fn a_served_waiter_that_is_dropped_under_a_lock_puts_its_element_back() -> Result<()> {
    finishes(|| {
        let store = Store::builder().background_thread(false).build();
        let (jobs, mut redis) = (store.list("jobs"), store.connect());
        let typed = waiting(jobs.pop_front_async(None));
        let client = waiting(redis.execute_async(["BLPOP", "jobs", "0"]));
        jobs.push_back_many(["a", "b"])?;
        store.string("name").set("Mina")?;
        store.string("name").read(|_| drop((client, typed)))?;
        let mut popped = [jobs.blocking_pop_front(None)?, jobs.blocking_pop_front(None)?];
        popped.sort();
        assert_eq!(popped, [Some("a".into()), Some("b".into())]);
        Ok(())
    })
}

#[test]
fn a_load_that_ends_under_a_lock_frees_its_key() -> Result<()> {
    finishes(|| {
        let store = Store::new();
        let (dropped, polled, is_ready) =
            (store.string("a"), store.string("b"), AtomicBool::new(false));
        let load = || {
            future::poll_fn(|_| match is_ready.load(SeqCst) {
                true => found("late")().into(),
                false => std::task::Poll::Pending,
            })
        };
        let first = waiting(dropped.get_or_insert_with_async(load));
        let mut second = waiting(polled.get_or_insert_with_async(load));
        is_ready.store(true, SeqCst);
        let refused = store.with_all_locked(|_| {
            drop(first);
            Ok(answer(&mut second))
        })?;
        assert_eq!(refused, Some(Err(Error::Reentrant)));
        for key in [&dropped, &polled] {
            assert_eq!(key.get_or_insert_with(found("next"))?.unwrap(), "next");
        }
        Ok(())
    })
}

#[test]
fn an_element_goes_back_into_a_store_that_has_filled_up() -> Result<()> {
    for eviction in [Eviction::Never, Eviction::WithDeadline, Eviction::AnyKey] {
        let store = Store::builder().max_memory(64 << 10).eviction(eviction).build();
        let (jobs, large) = (store.list("jobs"), [b'x'; 20_000]);
        let waiter = waiting(jobs.pop_front_async(None));
        jobs.push_back(large)?;
        while jobs.push_back([b'y'; 500]).is_ok() {}
        drop(waiter);
        assert!(jobs.pop_front()?.unwrap() == large[..], "{eviction:?}");
    }
    Ok(())
}

#[test]
fn the_last_store_may_be_dropped_inside_its_own_listener() -> Result<()> {
    // The manual clock has this thread run the listener, and the system's has the store's own.
    for manual in [Some(ManualClock::new()), None] {
        let (last, (sender, heard)) = (Arc::new(Mutex::new(None::<Store>)), mpsc::channel());
        let held = Arc::clone(&last);
        let builder = Store::builder().on_removal(move |store, _| {
            drop(held.lock().unwrap().take().expect("the store is there"));
            sender.send(store.string("after").incr_by(1)).unwrap();
        });
        let builder = manual.iter().fold(builder, |builder, clock| builder.clock(clock.clone()));
        last.lock().unwrap().insert(builder.build()).string("key").set_with_ttl(1, SECOND / 100)?;
        manual.inspect(|clock| clock.advance(SECOND));

        assert_eq!(heard.recv_timeout(60 * SECOND), Ok(Ok(1)));
        // The listener has the only sender, so this says that the store has been freed.
        assert_eq!(heard.recv_timeout(60 * SECOND), Err(mpsc::RecvTimeoutError::Disconnected));
    }
    Ok(())
}

#[test]
fn blocked_callers_keep_the_store_until_they_time_out() -> Result<()> {
    let (clock, alive) = (ManualClock::new(), Arc::new(()));
    let held = Arc::clone(&alive);
    let store = Store::builder().clock(clock.clone()).on_removal(move |_, _| _ = &held).build();
    let (jobs, mut redis) = (store.list("jobs").into_owned(), store.connect());
    let mut typed = waiting(async move { jobs.pop_front_async(3600 * SECOND).await });
    let mut client = waiting(async move { redis.execute_async(["BLPOP", "jobs", "3600"]).await });
    drop(store);

    clock.advance(3600 * SECOND);
    assert_eq!(answer(&mut typed), Some(Ok(None)));
    assert_eq!(answer(&mut client), Some(Reply::NilArray));
    // The store's own thread may be the last to let go.
    finishes(move || {
        while Arc::strong_count(&alive) > 1 {
            thread::yield_now();
        }
        Ok(())
    })
}
