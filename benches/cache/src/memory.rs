//! Bytes an entry: how far a cache grows the resident set. This needs Linux.

use std::fs;

use crate::contenders::Contender;
use crate::keys::Kind;
use crate::report::record;

pub const CAPACITIES: [usize; 2] = [100_000, 300_000];

fn resident_bytes() -> f64 {
    let memory = fs::read_to_string("/proc/self/smaps_rollup").expect("this is Linux");
    let line = memory.lines().find(|line| line.starts_with("Anonymous:")).expect("it has the line");
    line.split_whitespace().nth(1).and_then(|kib| kib.parse::<f64>().ok()).unwrap() * 1024.0
}

pub fn run<K: Kind, C: Contender<K>>(capacity: usize) {
    let before = resident_bytes();
    let cache = C::new(capacity);
    let capacity = capacity as u64;
    for (stage, numbers) in [("just filled", 0..capacity), ("in use", capacity..3 * capacity)] {
        numbers.clone().for_each(|number| cache.insert(K::key(number), K::value()));
        cache.settle();
        let bytes = resident_bytes() - before;
        let is_held =
            |&number: &u64| cache.get(std::borrow::Borrow::borrow(&K::key(number))).is_some();
        record(stage, 1, bytes / (0..numbers.end).filter(is_held).count() as f64, 0.0);
    }
    std::mem::forget(cache);
}
