//! Timing, and passing figures to the parent process.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use crate::hop;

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

#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    /// For a time on several threads, the nanoseconds of a cache line's hop just before it.
    pub hop: Option<f64>,
}

/// Reads a line that a child process printed.
pub fn parse(line: &str) -> Option<(&str, Figure)> {
    let mut fields = line.split('\t');
    let workload = fields.next()?;
    let mut number = || fields.next()?.parse().ok();
    Some((workload, Figure { value: number()?, hop: number() }))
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
        let hop = (inputs.len() > 1).then(hop::measure);
        let start = Barrier::new(inputs.len());
        let run = |(thread, input)| {
            hop::pin(thread);
            start.wait();
            let began = Instant::now();
            work(input);
            (began, Instant::now())
        };
        let (began, ended): (Vec<_>, Vec<_>) = thread::scope(|scope| {
            let threads: Vec<_> =
                inputs.iter().enumerate().map(|input| scope.spawn(move || run(input))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).unzip()
        });
        let wall = *ended.iter().max().unwrap() - *began.iter().min().unwrap();
        let figure = wall.as_nanos() as f64 / calls as f64;
        match hop {
            Some(hop) => println!("{workload}, {} threads\t{figure}\t{hop}", inputs.len()),
            None => record(&format!("{workload}, 1 thread"), figure),
        }
    }
}
