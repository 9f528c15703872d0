//! Timing, and passing figures to the parent process.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

/// All that one process measures: one contender, on one data set.
pub struct Job {
    pub fixture: String,
    pub contender: &'static str,
    pub run: Box<dyn FnOnce()>,
}

impl Job {
    pub fn new(fixture: &str, contender: &'static str, run: impl FnOnce() + 'static) -> Self {
        Self { fixture: fixture.into(), contender, run: Box::new(run) }
    }
}

/// Reports one measurement. The table shows the median of a workload's.
pub fn record(workload: &str, figure: f64) {
    println!("{workload}\t{figure}");
}

/// Times `work`, which makes `calls` calls.
pub fn time_once(workload: &str, calls: usize, work: impl FnOnce()) {
    let start = Instant::now();
    work();
    record(workload, start.elapsed().as_nanos() as f64 / calls as f64);
}

/// Times `work` three times.
pub fn time(workload: &str, calls: usize, mut work: impl FnMut()) {
    (0..3).for_each(|_| time_once(workload, calls, &mut work));
}

/// Times one thread for each input, three times. The figure is wall time over all their calls.
pub fn time_threads<I: Sync>(workload: &str, calls: usize, inputs: &[I], work: impl Fn(&I) + Sync) {
    for _ in 0..3 {
        let start = Barrier::new(inputs.len());
        let run = |input| {
            start.wait();
            let began = Instant::now();
            work(input);
            (began, Instant::now())
        };
        let (began, ended): (Vec<_>, Vec<_>) = thread::scope(|scope| {
            let threads: Vec<_> =
                inputs.iter().map(|input| scope.spawn(move || run(input))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).unzip()
        });
        let wall = *ended.iter().max().unwrap() - *began.iter().min().unwrap();
        record(workload, wall.as_nanos() as f64 / calls as f64);
    }
}
