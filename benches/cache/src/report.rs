//! Passing figures to the parent process, and printing them as Markdown.

use crate::Job;
use crate::contenders::{KEYLOFT, WITH_TTL};

/// A peer counts on a row only if its misses are at most so many times ours.
const MOST_MISSES: f64 = 1.03;
/// No row counts for more than this in a mean.
const MOST_RATIO: f64 = 4.0;

pub fn record(workload: &str, threads: usize, figure: f64, misses: f64) {
    println!("{workload}\t{threads}\t{figure}\t{misses}");
}

pub struct Figure {
    section: &'static str,
    contender: &'static str,
    row: String,
    threads: usize,
    figure: f64,
    /// The part of the calls that missed, where the policy decides that.
    misses: f64,
}

impl Figure {
    pub fn parse(job: &Job, line: &str) -> Self {
        let fields: Vec<_> = line.split('\t').collect();
        let number = |at: usize| fields[at].parse::<f64>().expect("a job prints numbers");
        Self {
            section: job.section,
            contender: job.contender,
            row: format!("{}: {}", job.fixture, fields[0]),
            threads: number(1) as usize,
            figure: number(2),
            misses: number(3),
        }
    }
}

/// Keeps the median of each cell's figures.
pub fn medians(mut figures: Vec<Figure>) -> Vec<Figure> {
    let cell = |of: &Figure| (of.section, of.contender, of.row.clone(), of.threads);
    let mut medians = Vec::new();
    while let Some(first) = figures.first().map(cell) {
        let mut runs: Vec<_> = figures.extract_if(.., |figure| cell(figure) == first).collect();
        runs.sort_by(|a, b| a.figure.total_cmp(&b.figure));
        medians.push(runs.swap_remove(runs.len() / 2));
    }
    medians
}

pub fn print(figures: &[Figure]) {
    let tables = [
        ("One thread, ns a call", "speed", 1),
        ("Two threads, ns a call", "speed", 2),
        ("Bytes an entry", "memory", 1),
        ("The longest call, ms", "pauses", 1),
    ];
    for (title, section, threads) in tables {
        let is_in_table = |figure: &&Figure| (figure.section, figure.threads) == (section, threads);
        let figures: Vec<_> = figures.iter().filter(is_in_table).collect();
        if !figures.is_empty() {
            println!("## {title}\n");
            print_table(&figures, |peer| section == "speed" || peer == "quick_cache");
        }
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = Vec::new();
    names.for_each(|name| seen.extend((!seen.contains(&name)).then_some(name)));
    seen
}

/// The last column is the figure of the best contender that `is_rival` accepts, over ours.
fn print_table(figures: &[&Figure], is_rival: impl Fn(&str) -> bool) {
    let is_rival = |name| ![KEYLOFT, WITH_TTL].contains(&name) && is_rival(name);
    let contenders = distinct(figures.iter().map(|figure| figure.contender));
    let has_ratio = contenders.contains(&KEYLOFT) && contenders.iter().any(|name| is_rival(name));
    println!("| | {} |{}", contenders.join(" | "), if has_ratio { " Ratio |" } else { "" });
    println!("|---|{}", "--:|".repeat(contenders.len() + usize::from(has_ratio)));
    let mut ratios = Vec::new();
    for row in distinct(figures.iter().map(|figure| &*figure.row)) {
        let cells = || figures.iter().filter(|figure| figure.row == row);
        let ours = cells().find(|cell| cell.contender == KEYLOFT);
        let counts =
            |cell: &Figure| ours.is_none_or(|ours| cell.misses <= ours.misses * MOST_MISSES);
        print!("| {row} |");
        for cell in cells() {
            let misses = format!(" ({:.1}%)", cell.misses * 100.0);
            let (misses, strike) = (if cell.misses > 0.0 { &*misses } else { "" }, !counts(cell));
            print!(" {0}{1:.1}{0}{misses} |", if strike { "~~" } else { "" }, cell.figure);
        }
        let best = |must_count: bool| {
            let rivals = cells().filter(|c| is_rival(c.contender) && (!must_count || counts(c)));
            rivals.map(|cell| cell.figure).min_by(f64::total_cmp)
        };
        // Where every peer misses more, the fastest stands in.
        if let Some((best, ours)) = best(true).or(best(false)).zip(ours) {
            ratios.push(best / ours.figure);
            print!(" {:.2}x |", best / ours.figure);
        }
        println!();
    }
    if has_ratio {
        let logs: f64 = ratios.iter().map(|ratio| ratio.min(MOST_RATIO).ln()).sum();
        let mean = (logs / ratios.len() as f64).exp();
        let lowest = ratios.iter().copied().fold(f64::INFINITY, f64::min);
        println!("\nGeometric mean: **{mean:.2}x**. Lowest row: {lowest:.2}x.");
    }
    println!();
}
