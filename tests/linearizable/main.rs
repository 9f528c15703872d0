//! Threads mix typed calls, transactions, scripts, expiry, eviction, flushes, swaps and loads, on
//! keys that start out hot. What they saw must be what
//! some order of those calls, one at a time, would give.
//!
//! The calls are seeded, and the schedule is the system's. `KEYLOFT_HISTORIES` asks for more.

#[path = "../support/hot.rs"]
mod hot;
mod model;
mod search;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use keyloft::{
    Builder, Cause, Connection, Contents, Error, Expiry, ManualClock, Reply, Result, SetIf, Store,
};

use self::model::{Answer, COUNTERS, Call, LIST, Means, Op, is_linearizable};

const THREADS: usize = 4;
const CALLS: usize = 30;
const TICK: Duration = Duration::from_secs(1);

/// The listener does not say which database an evicted key was in at the time, so a store that evicts
/// is not swapped.
fn draw(rng: &mut Rng, may_swap: bool) -> Op {
    let (key, value) = (rng.usize(..3), rng.i64(1..1_000_000));
    let other = (key + rng.usize(1..3)) % 3;
    match rng.u8(..30) {
        0 | 19..26 => Op::Get(key),
        26.. => Op::GetCommand(key),
        1 | 2 => Op::GetAll,
        3 => Op::Incr(key),
        4 => Op::Set(key, value, None),
        5 => Op::Set(key, value, Some(rng.u32(1..3))),
        6 => Op::SetIfAbsent(key, value),
        7 => Op::Delete(key),
        8 => Op::Rename(key, other),
        9 => Op::Transfer(key, other, Means::Locked),
        10 => Op::Transfer(key, other, Means::Multi),
        #[cfg(feature = "lua")]
        11 => Op::Transfer(key, other, Means::Script),
        12 => Op::Push(value),
        13 => Op::Pop,
        14 => Op::Tick,
        15 => Op::Flush,
        16 if may_swap => Op::Swap,
        #[cfg(feature = "snapshot")]
        17 => Op::Load,
        _ => Op::Press(rng.u8(..)),
    }
}

fn integers(reply: Reply) -> Answer {
    match reply {
        Reply::Array(items) => items.into_iter().flat_map(integers).collect(),
        Reply::Integer(integer) => vec![Some(integer)],
        other => panic!("{other:?} is not made of integers"),
    }
}

fn transfer(
    store: &Store,
    redis: &mut Connection,
    [from, to]: [&str; 2],
    means: Means,
) -> Result<Answer> {
    Ok(match means {
        Means::Locked => store.with_locked([from, to], |locked| {
            let left = locked.string(from).incr_by(-1)?;
            thread::yield_now();
            Ok(vec![Some(left), Some(locked.string(to).incr_by(1)?)])
        })?,
        Means::Multi => {
            redis.execute(["MULTI"]);
            redis.execute(["DECR", from]);
            redis.execute(["INCR", to]);
            integers(redis.execute(["EXEC"]))
        }
        #[cfg(feature = "lua")]
        Means::Script => {
            let script = "return {redis.call('DECR', ARGV[1]), redis.call('INCR', ARGV[2])}";
            integers(redis.execute(["EVAL", script, "0", from, to]))
        }
    })
}

fn perform(store: &Store, redis: &mut Connection, clock: &ManualClock, op: Op) -> Result<Answer> {
    let counter = |key: usize| store.string(COUNTERS[key]).of::<i64>();
    let queue = store.list(LIST).of::<i64>();
    match op {
        Op::Get(key) => return Ok(vec![counter(key).get()?]),
        Op::GetCommand(key) => {
            return Ok(vec![match redis.execute(["GET", COUNTERS[key]]) {
                Reply::Bulk(value) => Some(value.parse()?),
                _ => None,
            }]);
        }
        Op::GetAll => {
            let values = store.get_many(COUNTERS)?.into_iter();
            return values.map(|value| value.map(|value| value.parse()).transpose()).collect();
        }
        Op::Incr(key) => return Ok(vec![Some(counter(key).incr_by(1)?)]),
        Op::SetIfAbsent(key, value) => {
            let (_, held) = counter(key).replace_if(value, SetIf::Absent, Expiry::Never)?;
            return Ok(vec![held.or(Some(value))]);
        }
        Op::Delete(key) => return Ok(vec![counter(key).delete()?.then_some(1)]),
        Op::Rename(from, to) => {
            return match counter(from).rename(COUNTERS[to]) {
                Err(Error::NoSuchKey) => Ok(vec![None]),
                renamed => renamed.map(|()| vec![Some(1)]),
            };
        }
        Op::Transfer(from, to, means) => {
            return transfer(store, redis, [COUNTERS[from], COUNTERS[to]], means);
        }
        Op::Pop => return Ok(vec![queue.blocking_pop_front(Duration::from_micros(100))?]),
        Op::Set(key, value, None) => counter(key).set(value)?,
        Op::Set(key, value, Some(ticks)) => counter(key).set_with_ttl(value, TICK * ticks)?,
        Op::Push(value) => _ = queue.push_back(value)?,
        Op::Tick => clock.advance(TICK),
        Op::Flush => store.clear()?,
        Op::Swap => store.swap_databases(0, 1)?,
        #[cfg(feature = "snapshot")]
        Op::Load => {
            let source = Store::new();
            source.string(COUNTERS[0]).set(7)?;
            store.load_from(source.snapshot(Default::default())?.as_bytes())?;
        }
        Op::Press(name) => store.string(vec![0, name]).set(vec![0; 400 << 10])?,
        Op::Evict(_) => unreachable!("only the store evicts"),
    }
    Ok(Vec::new())
}

/// The calls of each thread, and then the evictions of each key.
fn record(builder: Builder, seed: u64, may_swap: bool) -> Vec<Vec<Call>> {
    let (clock, time) = (ManualClock::new(), Arc::new(AtomicU64::new(1)));
    let ((sender, heard), heard_at) = (mpsc::channel(), Arc::clone(&time));
    let store = builder.seed(seed).clock(clock.clone()).on_removal(move |_, removal| {
        sender.send((removal, heard_at.fetch_add(1, SeqCst))).unwrap();
    });
    let (store, start) = (store.build(), Barrier::new(THREADS));
    for key in COUNTERS.map(|name| store.string(name)) {
        key.set(0).unwrap();
        hot::heat(|| _ = key.get());
    }
    let run = |mut rng: Rng| {
        let mut redis = store.connect();
        start.wait();
        let call = |_| {
            let (op, began) = (draw(&mut rng, may_swap), time.fetch_add(1, SeqCst));
            let answer = perform(&store, &mut redis, &clock, op).unwrap();
            Call { op, answer, began, ended: time.fetch_add(1, SeqCst) }
        };
        (0..CALLS).map(call).collect()
    };
    let mut rng = Rng::with_seed(seed);
    let mut history: Vec<Vec<Call>> = thread::scope(|threads| {
        let threads = [(); THREADS].map(|()| rng.fork()).map(|rng| threads.spawn(|| run(rng)));
        threads.map(|thread| thread.join().unwrap()).into()
    });

    store.reclaim();
    store.validate();
    history.resize(THREADS + COUNTERS.len() + 1, Vec::new());
    for (removal, ended) in heard.try_iter().filter(|(removal, _)| removal.cause == Cause::Evicted)
    {
        let key = COUNTERS.iter().chain([&LIST]).position(|name| removal.key == *name);
        let (key, values) = match (key, removal.value) {
            (Some(key), Contents::String(value)) => (key, vec![value]),
            (Some(key), Contents::List(values)) => (key, values),
            _ => continue,
        };
        let answer = values.iter().map(|value| value.parse().ok()).collect();
        history[THREADS + key].push(Call { op: Op::Evict(key), answer, began: 0, ended });
    }
    history
}

/// Returns how many evictions the histories had.
fn check(builder: &Builder, may_swap: bool) -> usize {
    let count = env::var("KEYLOFT_HISTORIES").map_or(25, |count| count.parse().unwrap());
    let evictions = |seed| {
        let history = record(builder.clone(), seed, may_swap);
        assert!(is_linearizable(&history), "seed {seed}: {history:?}");
        history[THREADS..].iter().map(Vec::len).sum::<usize>()
    };
    (0..count).map(evictions).sum()
}

#[test]
fn with_no_bound() {
    assert_eq!(check(&Store::builder(), true), 0);
}

#[test]
fn with_eviction_in_one_shard() {
    assert!(check(&Store::builder().max_keys(3), false) > 0);
}

#[test]
fn with_eviction_across_shards() {
    assert!(check(&Store::builder().max_memory(1 << 20), false) > 0);
}
