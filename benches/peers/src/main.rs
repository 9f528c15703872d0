//! Measures keyloft beside its peers, and prints the tables in Markdown.
//!
//! Each contender runs in a process of its own, so that none inherits another's heap.

mod cache;
mod chart;
mod data;
mod families;
mod hop;
mod hot_keys;
mod measure;
mod memory;
mod options;
mod patterns;
mod report;
mod strings;
mod structures;

use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use self::families::FAMILIES;
use self::measure::Job;
use self::options::Options;
use self::report::{Family, Table};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tells a child process its family and the number of its job.
const JOB: &str = "PEERS_JOB";

fn main() -> ExitCode {
    let options = match Options::parse(env::args().skip(1)) {
        Ok(options) => options,
        Err(complaint) => {
            eprintln!("{complaint}\n\n{}", options::USAGE);
            return ExitCode::FAILURE;
        }
    };
    if let Ok(job) = env::var(JOB) {
        let (name, number) = job.split_once(' ').expect("a family and a number");
        let family = FAMILIES.iter().find(|family| family.name == name).expect("a family");
        ((family.jobs)(&options).swap_remove(number.parse().expect("a number")).run)();
        return ExitCode::SUCCESS;
    }

    let mut tables = Vec::new();
    for family in FAMILIES.iter().filter(|family| options.wants_family(family.name)) {
        let (mut table, start) = (Table::new(family), Instant::now());
        let jobs = (family.jobs)(&options);
        for _ in 0..options.runs {
            for (number, job) in jobs.iter().enumerate().filter(|(_, job)| options.wants(job)) {
                run_in_child(family, number, job, &mut table);
            }
        }
        println!("## {}\n\n{table}", family.name);
        eprintln!("{} took {:.0?}", family.name, start.elapsed());
        tables.push(table);
    }
    print!("## Means\n\n{}", report::summary(&tables));
    if let Some(path) = &options.chart {
        fs::write(path, chart::draw(&tables)).expect("the chart can be written");
    }
    ExitCode::SUCCESS
}

fn run_in_child(family: &Family, number: usize, job: &Job, table: &mut Table) {
    let output = Command::new(env::current_exe().expect("this program has a path"))
        .args(env::args().skip(1))
        .env(JOB, format!("{} {number}", family.name))
        .stderr(Stdio::inherit())
        .output()
        .expect("this program can be run");
    assert!(output.status.success(), "{} failed on {}", job.contender, job.fixture);
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let (workload, figure) = measure::parse(line).expect("a workload and its figure");
        table.add(&job.fixture, workload, job.contender, figure);
    }
}
