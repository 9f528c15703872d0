//! What a process holds on to: threads, CPU time and resident memory.

use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use keyloft::{Result, Store};
use rustix::time::ClockId;

use super::{HOUR, cpu, name};

/// A number from `/proc/self/status`.
pub fn status(field: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").expect("Linux has this file");
    let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("it has this field");
    line.split_whitespace().next().and_then(|number| number.parse().ok()).expect("it is a number")
}

pub fn idle_stores() -> Result<()> {
    let stores: Vec<_> = (0..2000).map(|_| Store::new()).collect();
    stores.iter().try_for_each(|store| store.string("key").set_with_ttl(1, HOUR))?;
    thread::sleep(Duration::from_secs(1));
    let (start, used) = (Instant::now(), cpu(ClockId::ProcessCPUTime));
    thread::sleep(Duration::from_secs(4));
    let share = (cpu(ClockId::ProcessCPUTime) - used).div_duration_f64(start.elapsed()) * 100.0;
    println!(
        "2,000 idle stores with one TTL each: {} threads, {share:.1}% of a core",
        status("Threads:") - 1
    );
    Ok(())
}

/// Each phase writes twice the bound in values of about one size, and reads some again.
pub fn shifting_sizes() -> Result<()> {
    const BOUND: usize = 256 << 20;
    const THREADS: usize = 4;
    let (store, before) = (Store::builder().max_memory(BOUND).build(), status("VmRSS:"));
    let (bytes, mut ratios) = (vec![1; 3 << 20], Vec::new());
    for (phase, size) in
        [60, 600, 6000, 60_000, 2_000_000, 300, 200_000, 60, 20_000].into_iter().enumerate()
    {
        let write = |thread: usize| {
            let mut rng = Rng::with_seed((phase * THREADS + thread) as u64);
            let key = |at| name(phase << 28 | thread << 24 | at);
            for at in 0..2 * BOUND / THREADS / (size + 50) {
                store.string(key(at)).set(&bytes[..rng.usize(size / 2..size * 3 / 2)]).unwrap();
                store.string(key(at - rng.usize(..=at) / 4)).read(|_| ()).unwrap();
            }
        };
        thread::scope(|threads| {
            (0..THREADS).for_each(|thread| _ = threads.spawn(move || write(thread)))
        });
        ratios.push(format!(
            "{size} B {:.2}",
            ((status("VmRSS:") - before) << 10) as f64 / BOUND as f64
        ));
    }
    let peak = ((status("VmHWM:") - before) << 10) as f64 / BOUND as f64;
    println!(
        "resident memory over a bound of 256 MiB, as sizes shift: {}; peak {peak:.2}",
        ratios.join(", ")
    );
    Ok(())
}
