//! How long a cache line takes to pass from one core to another.
//!
//! In a virtual machine this changes from moment to moment, as the host moves the cores, and every
//! time on several threads changes with it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;
use std::{hint, thread};

const BATCHES: usize = 9;
const ROUND_TRIPS: usize = 100;
/// After this many looks the other thread is taken to be waiting for a core.
const SPINS: usize = 1000;

/// Keeps this thread on one core, by its number among the threads of a row. Left to itself, the
/// scheduler may keep all the threads of a short run on the core that started them.
pub fn pin(thread: usize) {
    let cores = core_affinity::get_core_ids().expect("the system lists its cores");
    assert!(core_affinity::set_for_current(cores[thread % cores.len()]), "the thread is pinned");
}

/// Nanoseconds a hop, right now: two threads count up in turns.
pub fn measure() -> f64 {
    let count = AtomicUsize::new(0);
    let take_turn = |turn: usize| {
        while !(0..SPINS).any(|_| hint::black_box(count.load(Acquire)) == turn) {
            thread::yield_now();
        }
        count.store(turn + 1, Release);
    };
    let time_batch = |batch: usize| {
        let start = Instant::now();
        (0..ROUND_TRIPS).for_each(|trip| take_turn(2 * (batch * ROUND_TRIPS + trip)));
        start.elapsed()
    };
    let mut times: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            pin(1);
            (0..BATCHES * ROUND_TRIPS).for_each(|trip| take_turn(2 * trip + 1));
        });
        let timer = scope.spawn(|| {
            pin(0);
            (0..BATCHES).map(time_batch).collect()
        });
        timer.join().unwrap()
    });
    times.sort();
    times[BATCHES / 2].as_nanos() as f64 / (2 * ROUND_TRIPS) as f64
}
