//! keyloft's `Cache` beside quick_cache, moka, scc's `HashCache` and TinyUFO. It prints the tables
//! of `docs/performance-cache.md`, which has the method.
//!
//! ```text
//! cargo run --release --manifest-path benches/cache/Cargo.toml -- [speed] [memory] [pauses] [WORD...]
//! ```
//!
//! With no section it runs all three. Other words choose among fixtures and contenders.

mod contenders;
mod keys;
mod memory;
mod pauses;
mod report;
mod speed;

use std::process::{Command, Stdio};
use std::{env, iter};

use self::contenders::{Contender, Keyloft, KeyloftWithTtl, Moka, QuickCache, Scc, TinyUfo};
use self::keys::{Integers, Kind, Texts};
use self::report::Figure;

/// The machine's speed drifts, so all contenders are timed in turn, so many times over.
const SPEED_RUNS: usize = 3;

/// All that one process measures: one contender, on one fixture.
struct Job {
    section: &'static str,
    fixture: String,
    contender: &'static str,
    run: Box<dyn Fn()>,
}

fn jobs_of<K: Kind, C: Contender<K>>() -> Vec<Job> {
    let job = |section, capacity: usize, run: fn(usize)| Job {
        section,
        fixture: format!("{}, {}k", K::NAME, capacity / 1000),
        contender: C::NAME,
        run: Box::new(move || run(capacity)),
    };
    let speed = speed::CAPACITIES.map(|capacity| job("speed", capacity, speed::run::<K, C>));
    let memory = memory::CAPACITIES.map(|capacity| job("memory", capacity, memory::run::<K, C>));
    speed.into_iter().chain(memory).collect()
}

fn jobs_for<K: Kind>() -> Vec<Job> {
    let contenders = [
        jobs_of::<K, Keyloft<K>>(),
        jobs_of::<K, QuickCache<K>>(),
        jobs_of::<K, Scc<K>>(),
        jobs_of::<K, TinyUfo<K>>(),
        jobs_of::<K, Moka<K>>(),
        jobs_of::<K, KeyloftWithTtl<K>>(),
    ];
    let mut jobs: Vec<_> = contenders.into_iter().flatten().collect();
    // Contenders on one fixture run one after another, so that they meet the same machine.
    jobs.sort_by_key(|job| (job.section, job.fixture.len(), job.fixture.clone()));
    jobs
}

fn main() {
    let mut jobs: Vec<_> = jobs_for::<Integers>().into_iter().chain(jobs_for::<Texts>()).collect();
    let (fixture, run) = ("10M".into(), Box::new(pauses::run));
    jobs.push(Job { section: "pauses", fixture, contender: contenders::KEYLOFT, run });

    let words: Vec<String> = env::args().skip(1).collect();
    if let [flag, number] = &words[..]
        && flag == "--job"
    {
        return (jobs[number.parse::<usize>().expect("a job's number")].run)();
    }
    let names = |job: &Job| [job.section.to_owned(), job.fixture.clone(), job.contender.to_owned()];
    // Of each of the three names, the words that match any job's must match this one's.
    let is_chosen = |job: &Job| {
        (0..3).all(|at| {
            let matches = |job: &Job| words.iter().any(|word| names(job)[at].ends_with(word));
            matches(job) || !jobs.iter().any(matches)
        })
    };
    let mut figures = Vec::new();
    let chosen = jobs.iter().enumerate().filter(|(_, job)| is_chosen(job));
    let again = chosen.clone().filter(|(_, job)| job.section == "speed");
    for (number, job) in chosen.chain(iter::repeat_n(again, SPEED_RUNS - 1).flatten()) {
        let mut child = Command::new(env::current_exe().expect("the program has a path"));
        let output = child.args(["--job", &number.to_string()]).stderr(Stdio::inherit()).output();
        let output = output.ok().filter(|output| output.status.success()).expect("a job succeeds");
        let lines = String::from_utf8_lossy(&output.stdout).into_owned();
        figures.extend(lines.lines().map(|line| Figure::parse(job, line)));
    }
    report::print(&report::medians(figures));
}
