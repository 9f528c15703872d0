//! What a store really has on the heap, by a counting allocator. That counts for the whole
//! process, so the tests here take turns.

use std::alloc::System;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use cap::Cap;
use fastrand::Rng;
use keyloft::{Error, ManualClock, Result, Store};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

static BYTES: [u8; 20_000] = [b'x'; _];

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes to one key of a random type, and returns about how many bytes that was.
fn write_something(store: &Store, rng: &mut Rng, longest: usize) -> Result<usize> {
    let (kind, number) = (rng.u8(..8), rng.u32(..100_000));
    let key = format!("{kind}:{number}");
    let scale = rng.usize(1..=longest);
    let value = &BYTES[..rng.usize(..=scale)];
    let count = if rng.u8(..50) == 0 { rng.u32(..300) } else { rng.u32(1..5) };
    let item = &value[..value.len().min(40)];
    match kind {
        0 | 1 => return store.string(&key).set(value).map(|()| key.len() + value.len()),
        2 => {
            store.string(&key).set_with_ttl(value, Duration::from_secs(60))?;
            return Ok(key.len() + value.len());
        }
        3 => _ = store.list(&key).push_back_many((0..count).map(|_| item))?,
        4 => _ = store.hash(&key).insert_many((0..count).map(|at| (at.to_string(), item)))?,
        5 => _ = store.set(&key).insert_many((0..count).map(|at| format!("member {at}")))?,
        6 => _ = store.zset(&key).insert_many((0..count).map(|at| (at, f64::from(at))))?,
        _ => (0..count).try_for_each(|_| store.stream(&key).add([("field", item)]).map(drop))?,
    }
    Ok(count as usize * 8)
}

#[test]
fn a_memory_bound_holds_and_is_used() {
    let _turn = take_turn();
    for (budget, longest) in [(1 << 20, 60), (2 << 20, 600), (4 << 20, BYTES.len())] {
        let before = HEAP.allocated();
        let store = Store::builder().max_memory(budget).seed(1).clock(ManualClock::new()).build();
        thread::scope(|threads| {
            for seed in 0..4 {
                let (store, mut rng, mut written) = (&store, Rng::with_seed(seed), 0);
                threads.spawn(move || {
                    while written < budget * 10 / 4 {
                        written += write_something(store, &mut rng, longest).unwrap();
                    }
                });
            }
        });
        let percent = (HEAP.allocated() - before) * 100 / budget;
        println!("{percent}% of {budget} bytes, with values of up to {longest}");
        assert!((85..=105).contains(&percent), "{percent}% of {budget} bytes");
    }
}

#[test]
fn the_count_of_bytes_follows_the_heap() {
    let _turn = take_turn();
    let (store, mut rng) = (Store::builder().seed(1).build(), Rng::with_seed(1));
    let before = HEAP.allocated();
    (0..20_000).for_each(|_| _ = write_something(&store, &mut rng, 600).unwrap());
    let (counted, real) = (store.stats().bytes, HEAP.allocated() - before);
    assert!(counted.abs_diff(real) < real / 100, "counted {counted} of {real}");
}

#[test]
fn deleting_nine_tenths_gives_back_four_fifths() {
    type Change = fn(&Store, &str) -> Result<()>;
    let structures: [(&str, Change, Change); 10] = [
        ("keys", |s, item| s.string(item).set(item), |s, item| s.key(item).delete().map(drop)),
        (
            "long keys",
            |s, item| s.string(item).set([0; 300]),
            |s, item| s.key(item).delete().map(drop),
        ),
        (
            "hash",
            |s, item| s.hash("k").insert(item, item).map(drop),
            |s, item| s.hash("k").remove(item).map(drop),
        ),
        (
            "set",
            |s, item| s.set("k").insert(item).map(drop),
            |s, item| s.set("k").remove(item).map(drop),
        ),
        (
            "zset",
            |s, item| s.zset("k").insert(item, 1.0).map(drop),
            |s, item| s.zset("k").remove(item).map(drop),
        ),
        (
            "list",
            |s, item| s.list("k").push_back(item).map(drop),
            |s, _| s.list("k").pop_front().map(drop),
        ),
        (
            "hashes of 100",
            |s, item| s.hash(&item[..14]).insert(item, item).map(drop),
            |s, item| s.hash(&item[..14]).remove(item).map(drop),
        ),
        (
            "sets of 100",
            |s, item| s.set(&item[..14]).insert(item).map(drop),
            |s, item| s.set(&item[..14]).remove(item).map(drop),
        ),
        (
            "zsets of 100",
            |s, item| s.zset(&item[..14]).insert(item, 1.0).map(drop),
            |s, item| s.zset(&item[..14]).remove(item).map(drop),
        ),
        (
            "lists of 100",
            |s, item| s.list(&item[..14]).push_back(item).map(drop),
            |s, item| s.list(&item[..14]).pop_front().map(drop),
        ),
    ];
    let _turn = take_turn();
    let mut items: Vec<_> = (0..60_000).map(|number| format!("{number:016}")).collect();
    for (name, add, remove) in structures {
        let store = Store::builder().seed(1).build();
        let before = HEAP.allocated();
        items.iter().try_for_each(|item| add(&store, item)).unwrap();
        let full = HEAP.allocated() - before;
        Rng::with_seed(1).shuffle(&mut items);
        items[6000..].iter().try_for_each(|item| remove(&store, item)).unwrap();
        let left = HEAP.allocated() - before;
        println!("{name}: {left} of {full} bytes are left");
        assert!(left <= full / 5, "{name}: {left} of {full} bytes are left");
    }
}

#[test]
fn values_that_wait_to_be_freed_or_heard_of_stay_near_the_bound() {
    const BOUND: usize = 64 << 20;
    type Write = fn(&Store, &str, &[u8]) -> Result<()>;
    let string: Write = |store, key, value| store.string(key).set(value);
    let list: Write =
        |store, key, value| store.list(key).push_back_many(value.chunks(4096)).map(drop);
    let (_turn, value) = (take_turn(), vec![0; 1 << 20]);
    for (write, has_listener) in [(string, false), (list, false), (string, true)] {
        let (before, mut builder) = (HEAP.allocated(), Store::builder().max_memory(BOUND));
        if has_listener {
            builder = builder.on_removal(|_, _| thread::yield_now());
        }
        let (store, value) = (&builder.build(), &value);
        let most = thread::scope(|threads| {
            let most_seen = move |thread| {
                let after_write = |key| {
                    write(store, &format!("{thread}:{key}"), value).map(|()| HEAP.allocated())
                };
                (0..60).map(after_write).map(Result::unwrap).max()
            };
            let threads: Vec<_> =
                (0..16).map(|thread| threads.spawn(move || most_seen(thread))).collect();
            threads.into_iter().filter_map(|thread| thread.join().unwrap()).max().unwrap()
        });
        // Each thread may hold a value that it has written, or has evicted, in mid-call.
        assert!(most - before < BOUND + BOUND / 4 + (32 << 20), "{} MiB", (most - before) >> 20);
        store.reclaim();
    }
}

#[test]
fn callers_that_gave_up_behind_a_hung_loader_hold_nothing() {
    let _turn = take_turn();
    let store = Store::new();
    let (key, cx) = (store.string("key"), &mut Context::from_waker(Waker::noop()));
    let call = || {
        Box::pin(key.get_or_insert_with_async(std::future::pending::<Result<Option<u8>, Error>>))
    };
    let mut hung = call();
    assert!(hung.as_mut().poll(cx).is_pending());
    let (before, mut callers) =
        (HEAP.allocated(), (0..100_000).map(|_| call()).collect::<Vec<_>>());
    assert!(callers.iter_mut().all(|caller| caller.as_mut().poll(cx).is_pending()));
    drop(callers);
    assert!(HEAP.allocated().saturating_sub(before) < 16 << 10);
}

#[test]
fn waiters_that_have_gone_hold_no_memory() -> Result<()> {
    use std::pin::Pin;
    use std::task::{Context, Waker};

    use keyloft::stream::{ReadOptions, Start};

    const KEYS: usize = 500;
    const HOUR: Duration = Duration::from_secs(3600);
    let _turn = take_turn();
    let store = &Store::builder().clock(ManualClock::new()).build();
    for key in (0..KEYS).map(|key| format!("stream {key}")) {
        let group = store.stream(&key).group("g");
        group.create(Start::Beginning)?;
        store.stream(&key).add([("n", 1)])?;
        group.consumer("c").read(ReadOptions::default().claim_idle(HOUR))?;
    }
    let wait = |sort: usize, key: usize| -> Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(async move {
            let (mut redis, own) = (store.connect(), key.to_string());
            let consumer = store.stream(format!("stream {key}")).group("g").consumer("c");
            redis.execute(["WATCH", "shared", &own]);
            match sort {
                0 => _ = store.list("shared").pop_front_async(HOUR).await,
                1 => _ = store.list(&own).pop_back_async(HOUR).await,
                2 => _ = redis.execute_async(["BZPOPMIN", "shared", &own, "3600"]).await,
                3 => _ = store.subscribe(["shared", &own]).receive_async(HOUR).await,
                _ => _ = consumer.read_async(ReadOptions::default().claim_idle(HOUR), HOUR).await,
            }
        })
    };
    let come_and_go = |keys: usize| {
        let mut waiters: Vec<_> = (0..5 * keys).map(|at| wait(at % 5, at / 5)).collect();
        let mut cx = Context::from_waker(Waker::noop());
        assert!(waiters.iter_mut().all(|waiter| waiter.as_mut().poll(&mut cx).is_pending()));
        (0..keys).try_for_each(|key| store.list(key.to_string()).push_back(1).map(drop))?;
        drop(waiters);
        (0..keys).try_for_each(|key| store.key(key.to_string()).delete().map(drop))
    };
    come_and_go(100)?;
    let before = HEAP.allocated();
    come_and_go(KEYS)?;
    let kept = HEAP.allocated().saturating_sub(before);
    assert!(kept < 32 << 10, "{kept} bytes");
    Ok(())
}
