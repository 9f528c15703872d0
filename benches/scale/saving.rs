//! What a save costs the calls that go on beside it, and how long a save and a load take.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use fastrand::Rng;
use keyloft::{Result, Store};
use rustix::time::ClockId;

use super::resident::status;
use super::waits::{filled, report};
use super::{MANY, cpu, name};

/// Runs `work`, and returns its time and how far resident memory rose, in KiB.
fn measure(work: impl FnOnce() -> Result<()>) -> Result<(Duration, usize)> {
    fs::write("/proc/self/clear_refs", "5").expect("Linux lets a process reset its peak");
    let (before, start) = (status("VmRSS:"), Instant::now());
    work()?;
    Ok((start.elapsed(), status("VmHWM:").saturating_sub(before)))
}

/// Overwrites, adds and deletes random keys. Returns the number of calls, and the longest.
fn write_until(store: &Store, is_done: &AtomicBool) -> Result<(usize, Duration)> {
    let (mut rng, mut longest, mut calls) = (Rng::with_seed(1), Duration::ZERO, 0);
    let mut last = Instant::now();
    while !is_done.load(Relaxed) {
        match calls % 4 {
            0 => store.string(name(MANY + calls)).set(name(calls))?,
            1 => _ = store.key(name(rng.usize(..MANY))).delete()?,
            _ => store.string(name(rng.usize(..MANY))).set(name(calls))?,
        }
        let now = Instant::now();
        (longest, last, calls) = (longest.max(now - last), now, calls + 1);
    }
    Ok((calls, longest))
}

pub fn under_writes() -> Result<()> {
    let (store, folder) = (filled(Store::builder(), MANY)?, tempfile::tempdir().expect("a folder"));
    let resident = status("VmRSS:");
    let save = || store.save(folder.path().join("dump.rdb"));
    let idle = || {
        thread::sleep(Duration::from_millis(500));
        Ok(())
    };
    let works: [(_, &dyn Fn() -> Result<()>); 2] =
        [("a save of 10M keys under writes", &save), ("  the writes alone", &idle)];
    for (title, work) in works {
        let is_done = AtomicBool::new(false);
        let (measured, written) = thread::scope(|threads| {
            let writer = threads.spawn(|| write_until(&store, &is_done));
            let measured = measure(work);
            is_done.store(true, Relaxed);
            (measured, writer.join().unwrap())
        });
        let ((took, growth), (calls, longest)) = (measured?, written?);
        println!(
            "{title}: took {took:.1?}, longest of {calls} calls {longest:.1?}, memory +{:.1}%",
            growth as f64 / resident as f64 * 100.0
        );
    }
    Ok(())
}

pub fn of_large_collections() -> Result<()> {
    let store = collections()?;
    let call = |number| store.string(name(number % 1000)).set(1);
    report("a save of four collections of 1M", call, || store.save_to(io::sink()))
}

fn collections() -> Result<Store> {
    let store = Store::new();
    for at in 0..MANY / 10 {
        store.hash("hash").insert(name(at), name(at))?;
        store.list("list").push_back(name(at))?;
        store.set("set").insert(name(at))?;
        store.zset("zset").insert(name(at), at as f64)?;
    }
    Ok(store)
}

pub fn save_and_load() -> Result<()> {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("dump.rdb");
    let stores = [
        ("1M keys", filled(Store::builder(), MANY / 10)?),
        ("10M keys", filled(Store::builder(), MANY)?),
        ("four collections of 1M", collections()?),
    ];
    // Keeping the copies stops one load from reusing the memory of another.
    let copies = [(); 3].map(|()| Store::new());
    for ((title, store), copy) in stores.iter().zip(&copies) {
        let works: [(_, &dyn Fn() -> Result<()>); 2] =
            [("save", &|| store.save(&path)), ("load", &|| copy.load(&path).map(drop))];
        for (verb, work) in works {
            let before = cpu(ClockId::ProcessCPUTime);
            let (took, growth) = measure(work)?;
            let used = cpu(ClockId::ProcessCPUTime) - before;
            println!(
                "a {verb} of {title}: took {took:.1?}, {used:.1?} of CPU, +{} MiB",
                growth >> 10
            );
        }
    }
    Ok(())
}
