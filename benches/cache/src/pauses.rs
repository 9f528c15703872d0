//! The longest call, in milliseconds, while a cache of ten million entries does its largest jobs.

use std::thread;
use std::time::{Duration, Instant};

use keyloft::{Cache, ManualClock};

use crate::report::record;

const KEYS: u64 = 10_000_000;

fn longest(job: &str, mut call: impl FnMut(u64) -> bool) {
    let (mut longest, mut last) = (Duration::ZERO, Instant::now());
    for number in 0.. {
        let (goes_on, now) = (call(number), Instant::now());
        (longest, last) = (longest.max(now - last), now);
        if !goes_on {
            break;
        }
    }
    record(job, 1, longest.as_secs_f64() * 1000.0, 0.0);
}

/// Times writes to a few keys of every shard while `work` runs on another thread.
fn beside(job: &str, cache: &Cache<u64, u64>, work: impl FnOnce() + Send) {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        longest(job, |number| {
            cache.insert(number % 4096, number);
            !worker.is_finished()
        });
    });
}

pub fn run() {
    let (clock, hour) = (ManualClock::new(), Duration::from_secs(3600));
    let cache = Cache::builder().max_keys(KEYS as usize).ttl(hour).clock(clock.clone()).build();
    let fill = |number| {
        cache.insert(number, number);
        number < KEYS
    };
    longest("an insert, while it grows", fill);
    longest("an insert, while it evicts", |number| fill(KEYS + number) || number < KEYS / 5);
    beside("an insert, during `remove_if`", &cache, || _ = cache.remove_if(|key, _| key % 8 == 0));
    beside("an insert, while all expire", &cache, || clock.advance(hour));
    (0..=KEYS).for_each(|number| _ = fill(number));
    longest("`clear`", |_| {
        cache.clear();
        false
    });
    beside("an insert, while that is freed", &cache, || thread::sleep(Duration::from_secs(1)));
}
