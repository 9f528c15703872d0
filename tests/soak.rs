//! Mixed work in a store with a memory bound, for long enough that a leak would show.
//!
//! ```text
//! cargo test --release --all-features --test soak -- --ignored --nocapture
//! ```

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use keyloft::stream::Start;
use keyloft::{Builder, End, Error, Loaded, ManualClock, Result, Store};

fn bounded(bytes: usize) -> Builder {
    Store::builder().max_memory(bytes).on_removal(|store, _| _ = store.string("removed").incr_by(1))
}

fn give_up_on(future: impl Future, meanwhile: impl FnOnce() -> Result<usize>) -> Result<()> {
    let mut future = pin!(future);
    _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    meanwhile().map(drop)
}

/// One piece of work. A `hot` key keeps growing until it is evicted; a `fresh` name never returns,
/// so whatever is kept for each name would pile up.
fn step(store: &Store, rng: &mut Rng) -> Result<()> {
    static BYTES: [u8; 8192] = [b'x'; _];
    let kind = rng.u8(..16);
    let (hot, fresh) =
        (format!("{kind}:{}", rng.u64(..) >> rng.u32(44..60)), rng.u64(..).to_string());
    let value = &BYTES[..rng.usize(..BYTES.len()) >> rng.u32(..10)];
    let ttl = Duration::from_millis(rng.u64(1..5000));
    match kind {
        0 | 1 => store.string(&hot).set(value)?,
        2 => store.database(rng.usize(..4))?.string(&fresh).set_with_ttl(value, ttl)?,
        3 => {
            let load = || Ok::<_, Error>(Loaded::WithTtl(value, ttl));
            store.string(&hot).get_or_insert_with(load)?;
            store.string(&fresh).get_or_insert_with(|| Ok::<_, Error>(None::<u8>))?;
        }
        4 => store.hash(&hot).insert_with_ttl(&fresh, value, ttl)?,
        5 => _ = store.set(&hot).insert(&fresh)?,
        6 => _ = store.zset(&hot).incr_by(&fresh, rng.f64())?,
        7 => {
            store.list(&hot).push_back_many([value, b"more"])?;
            store.list(&hot).move_to(&fresh, End::Front, End::Back)?;
        }
        8 => {
            let group = store.stream(&hot).group("workers");
            store.stream(&hot).add([("field", value)])?;
            group.create(Start::Beginning)?;
            group.consumer("worker").read(1)?;
        }
        9 => {
            let jobs = store.list(&fresh);
            give_up_on(jobs.pop_any_async([&hot], End::Back, 2, ttl), || jobs.push_back(value))?;
        }
        10 => {
            let mut subscription = store.subscribe([&fresh]);
            give_up_on(subscription.receive_async(ttl), || store.publish(&fresh, value))?;
        }
        11 => {
            let mut redis = store.connect();
            for command in [&["WATCH", &fresh][..], &["MULTI"], &["APPEND", &hot, "x"], &["EXEC"]] {
                redis.execute(command);
            }
            redis.execute(["WATCH", &fresh]);
        }
        #[cfg(feature = "lua")]
        12 => {
            let script = format!("return redis.call('SET', KEYS[1], cjson.encode{{{fresh}}})");
            store.connect().execute(["EVAL", &script, "1", &hot]);
        }
        13 => _ = store.hyperloglog(&hot).insert(&fresh)?,
        14 => _ = store.key(format!("{}:{}", rng.u8(..14), rng.u8(..))).unlink()?,
        _ => _ = store.get_many([format!("0:{}", rng.u8(..)), fresh])?,
    }
    Ok(())
}

fn work(store: &Store, rng: &mut Rng, steps: usize) {
    for _ in 0..steps {
        // A key may outgrow the store, or be evicted between two calls.
        let outcome = step(store, rng);
        assert!(
            matches!(
                outcome,
                Ok(()) | Err(Error::OutOfMemory | Error::NoSuchKey | Error::NoSuchGroup)
            ),
            "{outcome:?}"
        );
    }
}

#[test]
fn mixed_work_stays_within_the_bound() {
    const BOUND: usize = 1 << 20;
    let (clock, mut rng) = (ManualClock::new(), Rng::with_seed(7));
    let store = bounded(BOUND).seed(7).clock(clock.clone()).build();
    for round in 0..50 {
        work(&store, &mut rng, 200);
        clock.advance(Duration::from_millis(200));
        assert!(store.stats().bytes <= BOUND, "round {round}: {:?}", store.stats());
    }
    assert!(store.stats().evicted > 0 && store.stats().expired > 0);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "runs for KEYLOFT_SOAK_SECONDS, or ten minutes"]
fn resident_memory_stays_flat() {
    use std::time::Instant;
    use std::{env, fs, thread};

    const BOUND: usize = 32 << 20;
    const BATCH: usize = 1000;
    let resident_kib = || -> usize {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let seconds = env::var("KEYLOFT_SOAK_SECONDS").map_or(600, |seconds| seconds.parse().unwrap());
    let (store, mut rngs) = (bounded(BOUND).build(), [1, 2].map(Rng::with_seed));

    let tenth = |number| {
        let end = Instant::now() + Duration::from_secs(seconds) / 10;
        let steps: usize = thread::scope(|threads| {
            let run = |rng: &mut Rng| {
                let batches = (0..).take_while(|_| Instant::now() < end);
                batches.map(|_| work(&store, rng, BATCH)).count() * BATCH
            };
            let threads = rngs.each_mut().map(|rng| threads.spawn(move || run(rng)));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        let resident = resident_kib();
        println!("{number}0%: {steps} steps, {resident} KiB resident, {:?}", store.stats());
        resident
    };
    let resident: Vec<usize> = (1..=10).map(tenth).collect();

    assert!(store.stats().evicted > 0, "the run was too short to fill the store");
    let (settled, late) =
        (resident[..5].iter().max().unwrap(), resident[5..].iter().max().unwrap());
    assert!(*late <= settled + settled / 10, "resident KiB: {resident:?}");
}
