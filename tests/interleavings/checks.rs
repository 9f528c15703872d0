//! Model checks of the whole store: shuttle picks which thread runs at every lock and atomic.
//!
//! A lost wake-up or a deadlock shows as a schedule in which no thread can run.
//!
//! ```text
//! cargo test --manifest-path tests/interleavings/Cargo.toml --test interleavings
//! ```

mod cache;

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use keyloft::{Builder, End, Error, Eviction, ManualClock, Result, Store, Value};
use shuttle::future::block_on;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::thread::{self, JoinHandle};
use shuttle::{Config, Runner};

const SCHEDULES: usize = 500;
const HOUR: Duration = Duration::from_secs(3600);

/// Tries schedules that switch threads often, and schedules that switch at a few chosen points.
fn check(scenario: fn()) {
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    config.silence_warnings = true;
    Runner::new(RandomScheduler::new_from_seed(7, SCHEDULES), config.clone()).run(scenario);
    Runner::new(PctScheduler::new_from_seed(7, 3, SCHEDULES), config).run(scenario);
}

/// The background thread would run outside the model.
fn builder() -> Builder {
    Store::builder().seed(7).background_thread(false)
}

fn spawn<R: Send + 'static>(
    store: &Store,
    work: impl FnOnce(&Store) -> Result<R> + Send + 'static,
) -> JoinHandle<R> {
    let store = store.clone();
    thread::spawn(move || work(&store).unwrap())
}

fn join<R>(thread: JoinHandle<R>) -> R {
    thread.join().unwrap()
}

/// Polls a future once, and drops it after the other threads have had a chance.
fn give_up_on<R>(future: impl Future<Output = R>) -> Option<R> {
    let mut future: Pin<Box<_>> = Box::pin(future);
    let poll = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    thread::sleep(Duration::ZERO);
    if let Poll::Ready(answer) = poll { Some(answer) } else { None }
}

fn sorted(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort();
    values
}

#[test]
fn each_element_reaches_exactly_one_waiter() {
    check(|| {
        let store = builder().build();
        let first = spawn(&store, |store| store.list("a").blocking_pop_front(None));
        let second = spawn(&store, |store| block_on(store.list("a").pop_back_async(None)));
        let producer = spawn(&store, |store| store.list("a").push_back("x"));
        store.list("a").push_back("y").unwrap();
        join(producer);
        assert_eq!(sorted([join(first), join(second)].into_iter().flatten()), ["x", "y"]);
    });
}

#[test]
fn a_waiter_on_several_shards_is_served_once() {
    check(|| {
        let store = builder().build();
        let waiter = spawn(&store, |store| {
            store.list("a").blocking_pop_any(["b", "c"], End::Front, 1, None)
        });
        let producers =
            ["a", "b", "c"].map(|key| spawn(&store, move |store| store.list(key).push_back(key)));
        producers.into_iter().for_each(|producer| _ = join(producer));
        let left = ["a", "b", "c"].into_iter().flat_map(|key| store.list(key).range(..).unwrap());
        assert_eq!(sorted(join(waiter).unwrap().1.into_iter().chain(left)), ["a", "b", "c"]);
    });
}

#[test]
fn moves_chain_across_shards_in_either_order() {
    check(|| {
        let store = builder().build();
        let movers = [("a", "b"), ("b", "c"), ("c", "a")].map(|(from, to)| {
            spawn(&store, move |store| {
                store.list(from).blocking_move_to(to, End::Front, End::Back, None)
            })
        });
        store.list("a").push_back("x").unwrap();
        assert_eq!(sorted(movers.map(join).into_iter().flatten()), ["x", "x", "x"]);
        assert_eq!(store.list("a").range(..).unwrap(), ["x"]);
    });
}

#[test]
fn a_cancelled_waiter_hands_its_element_on() {
    check(|| {
        let store = builder().build();
        let patient = spawn(&store, |store| store.list("a").blocking_pop_front(None));
        let producer = spawn(&store, |store| store.list("a").push_back("x"));
        if let Some(popped) = give_up_on(store.list("b").pop_any_async(["a"], End::Front, 1, None))
        {
            store.list("a").push_back_many(popped.unwrap().unwrap().1).unwrap();
        }
        join(producer);
        assert_eq!(join(patient).unwrap(), "x");
        assert!(!store.key("a").exists().unwrap());
    });
}

#[test]
fn a_timeout_and_a_push_do_not_both_win() {
    check(|| {
        let clock = ManualClock::new();
        let store = builder().clock(clock.clone()).build();
        let waiter = spawn(&store, |store| store.list("a").blocking_pop_front(HOUR));
        let producer = spawn(&store, |store| store.list("a").push_back("x"));
        clock.advance(HOUR);
        join(producer);
        assert_eq!(
            sorted(join(waiter).into_iter().chain(store.list("a").range(..).unwrap())),
            ["x"]
        );
    });
}

#[test]
fn an_evicted_stream_wakes_its_group_reader() {
    check(|| {
        // This bound gives four shards, and one value takes up half of it.
        let store = builder().max_memory(128 << 10).build();
        store.stream("a").add([("field", vec![0; 64 << 10])]).unwrap();
        for key in ["a", "b"] {
            store.connect().execute(["XGROUP", "CREATE", key, "g", "$", "MKSTREAM"]);
        }
        let reader = spawn(&store, |store| {
            Ok(store.connect().execute("XREADGROUP GROUP g c BLOCK 0 STREAMS a b > >".split(' ')))
        });
        // The reader may spare the stream once, and have the large value evicted instead.
        while store.key("a").exists().unwrap() {
            store.string("large").set(vec![0; 96 << 10]).unwrap();
        }
        assert!(join(reader).is_error());
        store.validate();
    });
}

#[test]
fn callers_that_miss_together_share_one_load() {
    check(|| {
        let (store, loads) = (builder().build(), Arc::new(AtomicUsize::new(0)));
        let callers = [false, false, true].map(|is_async| {
            let loads = Arc::clone(&loads);
            let load = move || Ok::<_, Error>(Some(loads.fetch_add(1, SeqCst)));
            spawn(&store, move |store| match is_async {
                true => block_on(store.string("a").get_or_insert_with_async(|| async { load() })),
                false => store.string("a").get_or_insert_with(load),
            })
        });
        assert_eq!(sorted(callers.map(join).into_iter().flatten()), ["0", "0", "0"]);
        assert_eq!(loads.load(SeqCst), 1);
    });
}

#[test]
fn a_failed_or_dropped_load_leaves_nobody_waiting() {
    check(|| {
        let store = builder().build();
        let failing = spawn(&store, |store| {
            Ok(store.string("a").get_or_insert_with(|| Err::<Option<u8>, _>(Error::NoSuchKey)))
        });
        let working =
            spawn(&store, |store| Ok(store.string("a").get_or_insert_with(|| Ok(Some("x")))));
        give_up_on(
            store.string("a").get_or_insert_with_async(std::future::pending::<Result<Option<u8>>>),
        );
        assert!([Err(Error::LoadFailed), Ok(Some("x".into()))].contains(&join(working)));
        assert!([Err(Error::NoSuchKey), Ok(Some("x".into()))].contains(&join(failing)));
    });
}

#[test]
fn a_dropped_load_is_taken_over_though_the_next_callers_give_up_too() {
    check(|| {
        let store = builder().build();
        let hang = |store: &Store| {
            let key = store.string("a");
            Ok(_ = give_up_on(
                key.get_or_insert_with_async(std::future::pending::<Result<Option<u8>>>),
            ))
        };
        let impatient = [spawn(&store, hang), spawn(&store, hang), spawn(&store, hang)];
        let patient = store.string("a").get_or_insert_with(|| Ok::<_, Error>(Some("x")));
        assert_eq!(patient.unwrap().unwrap(), "x");
        impatient.into_iter().for_each(join);
    });
}

#[test]
fn no_load_outlives_an_invalidation() {
    check(|| {
        let (store, source) = (builder().build(), Arc::new(AtomicUsize::new(0)));
        let read = |store: &Store, source: &AtomicUsize| {
            store.string("a").get_or_insert_with(|| Ok::<_, Error>(Some(source.load(SeqCst))))
        };
        let readers = [Arc::clone(&source), Arc::clone(&source)]
            .map(|source| spawn(&store, move |store| read(store, &source)));
        thread::sleep(Duration::ZERO);
        source.store(1, SeqCst);
        store.key("a").delete().unwrap();
        assert_eq!(read(&store, &source).unwrap().unwrap(), "1");
        readers.into_iter().for_each(|reader| _ = join(reader));
        assert_eq!(store.string("a").get().unwrap().unwrap(), "1");
    });
}

#[test]
fn listeners_that_use_each_others_stores_hear_of_every_key() {
    check(|| {
        let (stores, heard) =
            (Arc::new(Mutex::new(Vec::<Store>::new())), Arc::new(AtomicUsize::new(0)));
        let pair = [1, 0].map(|other| {
            let (stores, heard) = (Arc::clone(&stores), Arc::clone(&heard));
            let builder = builder().max_keys(1).on_removal(move |_, removal| {
                heard.fetch_add(1, SeqCst);
                if removal.key == "first" {
                    let other = stores.lock().unwrap()[other].clone();
                    other.string("second").get_or_insert_with(|| Ok::<_, Error>(Some(2))).unwrap();
                    other.string("third").set(3).unwrap();
                }
            });
            let store = builder.build();
            store.string("first").set(1).unwrap();
            store
        });
        stores.lock().unwrap().extend(pair.clone());
        let load = |store: &Store| {
            store
                .string("second")
                .get_or_insert_with(|| store.string("other").set(0).map(|()| Some(2)))
        };
        let loaded = pair.each_ref().map(|store| spawn(store, load)).map(join);
        assert_eq!(sorted(loaded.into_iter().flatten()), ["2", "2"]);
        stores.lock().unwrap().clear();
        pair.iter().for_each(Store::validate);
        assert_eq!(heard.load(SeqCst) as u64, pair.iter().map(|store| store.stats().evicted).sum());
    });
}

#[test]
fn writers_on_different_shards_do_not_both_take_the_last_room() {
    check(|| {
        let store = builder().eviction(Eviction::Never).max_memory(128 << 10).build();
        let writers = ["a", "b", "c"]
            .map(|key| spawn(&store, move |store| Ok(store.string(key).set(vec![0; 96 << 10]))));
        assert!(writers.map(join).iter().filter(|outcome| outcome.is_ok()).count() <= 1);
        assert!(store.stats().bytes <= 128 << 10);
        store.validate();
    });
}

#[test]
fn writers_that_sweep_each_others_shards_for_room_are_both_let_in() {
    check(|| {
        let clock = ManualClock::new();
        let store = builder().eviction(Eviction::Never).max_memory(128 << 10).clock(clock.clone());
        let store = store.build();
        store.connect().execute(["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
        for key in ["a", "b", "c", "d"] {
            store.string(key).set_with_ttl(vec![0; 30 << 10], HOUR).unwrap();
        }
        clock.advance(HOUR);
        let writers = ["e", "f"]
            .map(|key| spawn(&store, move |store| store.string(key).set(vec![0; 60 << 10])));
        writers.into_iter().for_each(join);
        store.validate();
    });
}

/// A store in which `a` and `b` are 0 and hot. Here, two threads' reads are enough for that.
fn with_hot_keys(builder: Builder) -> Store {
    let store = builder.build();
    for key in ["a", "b"] {
        store.string(key).set_with_ttl(0, HOUR).unwrap();
        store.string(key).get().unwrap();
        join(spawn(&store, move |store| store.string(key).get()));
        store.string(key).get().unwrap();
    }
    store
}

fn number(store: &Store, key: &str) -> Result<Option<u64>> {
    store.string(key).of::<u64>().get()
}

#[test]
fn hot_keys_never_show_half_of_a_scope_and_count_every_hit() {
    check(|| {
        let store = with_hot_keys(builder());
        let hits = store.stats().hits;
        let reader = |first, second| {
            spawn(&store, move |store| {
                Ok([number(store, first)?, number(store, second)?, number(store, first)?])
            })
        };
        let readers = [reader("a", "b"), reader("b", "a")];
        for value in [11_111_111_111_u64, 22_222_222_222] {
            let write = |locked: &keyloft::Locked<'_>| {
                locked.string("a").set(1)?;
                locked.string("b").set(value)?;
                locked.string("a").set(value)
            };
            store.with_all_locked(write).unwrap();
        }
        store.set_many([("a", 33_333_333_333_u64), ("b", 33_333_333_333)]).unwrap();
        for seen in readers.map(join) {
            assert!(
                seen.is_sorted() && seen.iter().all(|value| value.unwrap() % 11_111_111_111 == 0),
                "{seen:?}"
            );
        }
        assert_eq!(store.stats().hits, hits + 6);
    });
}

#[test]
fn hot_keys_that_go_together_stay_gone() {
    type Removal = fn(&Store, &ManualClock) -> Result<()>;
    static REMOVALS: [Removal; 4] = [
        |store, _| store.clear(),
        |store, _| store.swap_databases(0, 1),
        |store, _| store.delete_many(["a", "b"]).map(drop),
        |_, clock| Ok(_ = [clock.advance(HOUR)]),
    ];
    check(|| {
        for remove in REMOVALS {
            let clock = ManualClock::new();
            let store = with_hot_keys(builder().clock(clock.clone()));
            let reader = spawn(&store, |store| {
                Ok([number(store, "a")?, number(store, "b")?, number(store, "a")?])
            });
            remove(&store, &clock).unwrap();
            assert_eq!([number(&store, "a"), number(&store, "b")], [Ok(None), Ok(None)]);
            assert!(join(reader).iter().rev().is_sorted());
        }
    });
}

#[test]
fn a_hot_key_that_is_evicted_stays_gone() {
    check(|| {
        let store = with_hot_keys(builder().max_keys(2));
        let reader = spawn(&store, |store| Ok([number(store, "a")?, number(store, "a")?]));
        store.set_many([("c", 1), ("d", 1)]).unwrap();
        assert!(join(reader).iter().rev().is_sorted());
        assert_eq!([number(&store, "a"), number(&store, "b")], [Ok(None), Ok(None)]);
        store.validate();
    });
}

/// One element goes round lists in several shards, which are made and dropped on the way.
fn copy_while_moving(copy: fn(&Store) -> Result<Store>) {
    let store = builder().build();
    store.list("a").push_back("x").unwrap();
    store.hash("timed").insert_with_ttl("field", 1, HOUR).unwrap();
    let copiers = [spawn(&store, copy), spawn(&store, copy)];
    for (from, to) in [("a", "b"), ("b", "c"), ("c", "a"), ("a", "c")] {
        store.list(from).move_to(to, End::Front, End::Back).unwrap();
    }
    store.clear().unwrap();
    for copy in copiers.map(join) {
        let elements = ["a", "b", "c"].map(|key| copy.list(key).len().unwrap());
        assert_eq!(elements.iter().sum::<usize>(), copy.hash("timed").len().unwrap());
    }
}

#[test]
fn a_save_shows_one_instant() {
    check(|| {
        copy_while_moving(|store| {
            let (copy, mut file) = (builder().build(), Vec::new());
            store.save_to(&mut file)?;
            let keys = copy.load_from(&file[..])?;
            assert!(file.starts_with(if keys == 0 { b"REDIS0010" } else { b"REDIS0012" }));
            Ok(copy)
        })
    });
}

#[test]
fn a_fork_shows_one_instant() {
    check(|| copy_while_moving(|store| Ok(store.fork())));
}
