//! The CPU time of single calls, and of expiry, in a large store.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;
use keyloft::{Clock, Cursor, End, Result, ScanOptions, Store};
use rustix::time::ClockId;

use super::{HOUR, MANY, cpu, name};

/// The most CPU time that this thread spent in any 16 calls in a row.
fn longest(calls: usize, mut call: impl FnMut(usize) -> Result<()>) -> Result<Duration> {
    let (mut longest, mut last) = (Duration::ZERO, cpu(ClockId::ThreadCPUTime));
    for start in (0..calls).step_by(16) {
        (start..calls.min(start + 16)).try_for_each(&mut call)?;
        let now = cpu(ClockId::ThreadCPUTime);
        (longest, last) = (longest.max(now - last), now);
    }
    Ok(longest)
}

pub fn pauses() -> Result<()> {
    type Add = fn(&Store, usize) -> Result<()>;
    let kinds: [(&str, Add); 5] = [
        ("keys", |s, at| s.string(name(at)).set(name(at))),
        ("hash fields", |s, at| s.hash("key").insert(name(at), name(at)).map(drop)),
        ("set members", |s, at| s.set("key").insert(name(at)).map(drop)),
        ("list elements", |s, at| s.list("key").push_back(name(at)).map(drop)),
        ("sorted-set members", |s, at| {
            s.zset("key").insert(name(at), (at * 7919 % 1_000_003) as f64).map(drop)
        }),
    ];
    for (kind, add) in kinds {
        let store = Store::new();
        let insert = longest(MANY, |at| add(&store, at))?;
        let unlink = longest(1, |_| store.key("key").unlink().map(drop))?;
        println!("10M {kind}: longest insert {insert:.1?}, UNLINK {unlink:.1?}");
    }
    Ok(())
}

/// A store reads its clock once in each slice of expiry, so this clock times the slices.
#[derive(Clone, Default)]
struct Stopwatch {
    seconds: Arc<AtomicU64>,
    /// The CPU time at the last read, and the most between two reads.
    laps: Arc<Mutex<(Duration, Duration)>>,
}

impl Clock for Stopwatch {
    fn now(&self) -> SystemTime {
        let seconds = self.seconds.load(Ordering::Relaxed);
        if seconds > 0 {
            let (now, mut laps) = (cpu(ClockId::ThreadCPUTime), self.laps.lock().unwrap());
            *laps = (now, if laps.0.is_zero() { laps.1 } else { laps.1.max(now - laps.0) });
        }
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }
}

pub fn all_due_at_once() -> Result<()> {
    let clock = Stopwatch::default();
    let store = Store::builder().clock(clock.clone()).background_thread(false).build();
    (0..MANY).try_for_each(|at| store.string(name(at)).set_with_ttl(name(at), HOUR))?;
    clock.seconds.store(HOUR.as_secs(), Ordering::Relaxed);
    let start = Instant::now();
    store.reclaim();
    let (took, slice) = (start.elapsed(), clock.laps.lock().unwrap().1);
    println!(
        "10M keys due at once: {} left after {took:.1?}, longest slice and the freeing after it {slice:.1?}",
        store.len()
    );
    Ok(())
}

pub fn idle_reclaim() -> Result<()> {
    let (store, due) = (Store::new(), SystemTime::now() + Duration::from_secs(2));
    for at in 0..1_000_000 {
        store.string(name(at)).set(name(at))?;
        if at % 100 == 0 {
            store.key(name(at)).expire(due)?;
            store.hash("hash").insert(name(at), name(at))?;
            store.hash("hash").expire_field(name(at), due)?;
        }
    }
    let before = store.stats().bytes;
    while store.len() > 990_000 {
        thread::sleep(Duration::from_millis(5));
    }
    let (late, freed) = (due.elapsed().unwrap_or_default(), before - store.stats().bytes);
    println!(
        "1% of 1M keys and 10k fields, idle: gone {late:.0?} after their deadline, freeing {freed} bytes"
    );
    Ok(())
}

pub fn sampler() -> Result<()> {
    let (store, mut rng) = (Store::new(), Rng::with_seed(1));
    for at in 0..5_000_000 {
        store.string(name(at)).set_with_ttl(name(at), HOUR.mul_f64(rng.f64()) + HOUR / 3600)?;
    }
    thread::sleep(Duration::from_secs(2));
    let (start, used, expired) =
        (Instant::now(), cpu(ClockId::ProcessCPUTime), store.stats().expired);
    thread::sleep(Duration::from_secs(8));
    let share = (cpu(ClockId::ProcessCPUTime) - used).div_duration_f64(start.elapsed()) * 100.0;
    let expired = store.stats().expired - expired;
    println!("5M keys on staggered one-hour TTLs: {share:.1}% of a core, while {expired} expired");
    Ok(())
}

fn each(calls: u32, mut call: impl FnMut() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    (0..calls).try_for_each(|_| call())?;
    Ok(start.elapsed() / calls)
}

pub fn emptied_table() -> Result<()> {
    let store = Store::new();
    let set = store.set("key");
    (0..MANY).try_for_each(|at| set.insert(name(at)).map(drop))?;
    let full = store.stats().bytes;
    let removal = longest(MANY - 10, |at| set.remove(name(at)).map(drop))?;
    let pick = each(10_000, || set.random().map(drop))?;
    let scan = each(10_000, || set.scan_page(Cursor::START, ScanOptions::default()).map(drop))?;
    println!(
        "a set of 10M emptied to 10: {full} bytes fall to {}, longest removal {removal:.1?}, \
         random pick {pick:?}, scan {scan:?}",
        store.stats().bytes
    );
    Ok(())
}

pub fn middle_of_a_list() -> Result<()> {
    for len in [MANY / 10, MANY] {
        let (store, mut rng) = (Store::new(), Rng::with_seed(1));
        let list = store.list("key");
        (0..len).try_for_each(|at| list.push_back(name(at)).map(drop))?;
        let set = each(100_000, || list.set(rng.usize(..len), &[0; 30][..rng.usize(..30)]))?;
        let turn = each(100_000, || list.move_to("key", End::Front, End::Back).map(drop))?;
        let insert = each(10, || list.insert_after(name(len / 2), "new").map(drop))?;
        println!(
            "a list of {len}: LSET {set:?}, LMOVE {turn:?}, LINSERT in the middle {insert:.1?}"
        );
    }
    Ok(())
}
