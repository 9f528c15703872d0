//! The longest that a call on one key takes, in real time, while the store does something large.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use keyloft::{Builder, Result, Store};

use super::{HOUR, MANY, name};

pub fn filled(builder: Builder, keys: usize) -> Result<Store> {
    let store = builder.build();
    (0..keys).try_for_each(|at| store.string(name(at)).set(name(at)))?;
    Ok(store)
}

/// A store whose keys all fall due together, a little after this returns.
fn expiring(builder: Builder) -> Result<Store> {
    let (store, start) = (filled(builder, MANY)?, Instant::now());
    (0..MANY).try_for_each(|at| store.key(name(at)).expire(HOUR).map(drop))?;
    let due = SystemTime::now() + start.elapsed() + Duration::from_secs(1);
    (0..MANY).try_for_each(|at| store.key(name(at)).expire(due).map(drop))?;
    Ok(store)
}

/// Reads a key, writes another, or deletes that again.
fn mixed_call(store: &Store, number: usize) -> Result<()> {
    match number % 4 {
        0 => store.string(name(MANY + number)).set(name(number)),
        1 => store.key(name(MANY + number - 1)).delete().map(drop),
        _ => store.string(name(number.wrapping_mul(7919) % MANY)).get().map(drop),
    }
}

/// Makes calls on another thread for as long as `work` runs, and prints the longest.
pub fn report(
    title: &str,
    call: impl Fn(usize) -> Result<()> + Sync,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let is_done = AtomicBool::new(false);
    thread::scope(|threads| {
        let caller = threads.spawn(|| {
            let mut longest = Duration::ZERO;
            for number in (0..).take_while(|_| !is_done.load(Relaxed)) {
                let start = Instant::now();
                call(number)?;
                longest = longest.max(start.elapsed());
                // A service does other things too, and this leaves the store's threads a core.
                if number % 64 == 63 {
                    thread::sleep(Duration::from_micros(20));
                }
            }
            Result::<_>::Ok(longest)
        });
        thread::sleep(Duration::from_millis(10));
        let (start, outcome) = (Instant::now(), work());
        let took = start.elapsed();
        thread::sleep(Duration::from_millis(300));
        is_done.store(true, Relaxed);
        println!(
            "{title}: took {took:.1?}, longest call meanwhile {:.1?}",
            caller.join().unwrap()?
        );
        outcome
    })
}

fn sleep_until(is_over: impl Fn() -> bool) -> Result<()> {
    while !is_over() {
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Prints how late the timeouts of 10 ms come, until `is_over`.
fn time_out_until(store: &Store, is_over: impl Fn() -> bool) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime starts");
    let (timeout, mut longest) = (Duration::from_millis(10), Duration::ZERO);
    while !is_over() {
        let start = Instant::now();
        runtime.block_on(store.list("jobs").pop_front_async(timeout))?;
        longest = longest.max(start.elapsed());
    }
    println!("  a timeout of 10 ms took at most {longest:.1?}");
    Ok(())
}

pub fn sweep() -> Result<()> {
    let store = expiring(Store::builder())?;
    let work = || time_out_until(&store, || store.len() < 100);
    report("a sweep of 10M keys", |number| mixed_call(&store, number), work)
}

pub fn fields() -> Result<()> {
    let (store, due) = (Store::new(), SystemTime::now() + Duration::from_secs(2));
    let hash = store.hash("hash");
    hash.insert("lasting", 1)?;
    for at in 0..MANY / 10 {
        hash.insert(name(at), name(at))?;
        hash.expire_field(name(at), due)?;
    }
    let work = || sleep_until(|| store.stats().bytes < 1 << 20);
    report(
        "1M fields of the hash that is read fall due",
        |number| hash.get(name(number)).map(drop),
        work,
    )
}

pub fn flush() -> Result<()> {
    for (keys, bytes) in [(MANY, 16), (MANY * 3 / 10, 300)] {
        let store = Store::builder().max_keys(2 * MANY).build();
        (0..keys).try_for_each(|at| store.string(name(at)).set(&[0; 300][..bytes]))?;
        let title = format!("a flush of {}M values of {bytes} bytes", keys / 1_000_000);
        report(&title, |number| mixed_call(&store, number), || store.clear())?;
    }
    Ok(())
}

pub fn load() -> Result<()> {
    let mut file = Vec::new();
    filled(Store::builder(), MANY)?.save_to(&mut file)?;
    let store = filled(Store::builder().max_keys(MANY * 9 / 10), MANY)?;
    let work = || store.load_from(&file[..]).map(drop);
    report("a load of 10M keys into a full store of 9M", |number| mixed_call(&store, number), work)
}

pub fn listener() -> Result<()> {
    let store =
        filled(Store::builder().on_removal(|_, _| thread::sleep(Duration::from_millis(20))), MANY)?;
    let due = SystemTime::now() + Duration::from_millis(300);
    (0..2000).try_for_each(|at| store.key(name(at * 5000)).expire(due).map(drop))?;
    sleep_until(|| store.stats().expired > 0)?;
    let end = Instant::now() + Duration::from_secs(3);
    let work = || time_out_until(&store, || Instant::now() > end);
    let read_expired = |number: usize| store.string(name(number % 2000 * 5000)).get().map(drop);
    report("a listener that takes 20 ms a key", read_expired, work)
}

fn spin(length: Duration) -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < length {
        spin_loop();
    }
    Ok(())
}

pub fn stats() -> Result<()> {
    let store = filled(Store::builder().seed(1), MANY)?;
    // Keys are listed shard by shard, and one seed puts them in the same shards.
    let keys = filled(Store::builder().seed(1), 1000)?.keys("*")?;
    let call = |number: usize| store.string(&keys[number % 900]).get().map(drop);
    report("stats() behind a shard that is held for 1 s", call, || {
        thread::scope(|threads| {
            store.with_locked([&keys[999]], |_| {
                threads.spawn(|| store.stats());
                thread::sleep(Duration::from_secs(1));
                Ok(())
            })
        })
    })?;
    let work = || (0..1_000_000).try_for_each(|_| Ok(_ = store.stats()));
    report("stats() in a loop", |number| mixed_call(&store, number), work)
}

pub fn scopes() -> Result<()> {
    let store = Store::new();
    let scope = |_| store.with_locked(["key"], |_| spin(Duration::from_micros(50)));
    let work = || (0..40_000).try_for_each(scope);
    report(
        "a loop of 50 µs scopes on the key that is read",
        |_| store.string("key").get().map(drop),
        work,
    )
}

pub fn eviction() -> Result<()> {
    let store = filled(Store::builder().max_keys(MANY), MANY)?;
    (0..2 * MANY).try_for_each(|at| store.string(name(at % MANY)).get().map(drop))?;
    let call = |number| store.string(name(MANY + number)).set(name(number));
    let work = || sleep_until(|| store.stats().evicted > 1_000_000);
    report("the first 1M evictions among 10M keys that are all in use", call, work)
}

pub fn cancelling() -> Result<()> {
    let (store, cx) = (Store::new(), &mut Context::from_waker(Waker::noop()));
    let list = store.list("jobs");
    let mut waiters: Vec<_> = (0..100_000).map(|_| Box::pin(list.pop_front_async(HOUR))).collect();
    assert!(waiters.iter_mut().all(|waiter| waiter.as_mut().poll(cx).is_pending()));
    fastrand::Rng::with_seed(1).shuffle(&mut waiters);
    let start = Instant::now();
    drop(waiters);
    println!("100,000 waiters cancelled in any order: {:.1?}", start.elapsed());
    Ok(())
}
