//! Counts the instructions of the most used calls with Callgrind, and compares them with
//! `budgets.txt`. Unlike times, counts repeat on a busy machine.
//!
//! The program runs itself under Callgrind, which writes one profile for each call of [`counted`].

mod workloads;

use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

const USAGE: &str = "usage: .ci/instructions [--record]";
const BUDGETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/budgets.txt");
const UNDER_CALLGRIND: &str = "--under-callgrind";

/// How far over its budget a call may be.
const TOLERANCE: f64 = 1.04;

/// Callgrind counts only inside this function.
#[inline(never)]
fn counted(work: &mut dyn FnMut()) {
    black_box(work)();
    // Keeps the call above from becoming a jump.
    black_box(());
}

/// Counts `call` on each of `inputs`, as one row of the table.
fn count<I: Copy>(name: &str, inputs: &[I], mut call: impl FnMut(I)) {
    counted(&mut || inputs.iter().for_each(|&input| call(input)));
    println!("{} {name}", inputs.len());
}

/// Splits a line into its leading number and the name after it.
fn parse_row(line: &str) -> Option<(&str, f64)> {
    let (number, name) = line.trim().split_once(' ')?;
    Some((name, number.parse().ok()?))
}

/// Returns each row's name, and its instructions a call.
fn measure(profiles: &Path) -> Result<Vec<(String, f64)>, Box<dyn Error>> {
    if profiles.exists() {
        fs::remove_dir_all(profiles)?;
    }
    fs::create_dir_all(profiles)?;
    let run = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind", "--collect-atstart=no"])
        .args(["--toggle-collect=instructions::counted", "--dump-after=instructions::counted"])
        .arg(format!("--callgrind-out-file={}", profiles.join("row").display()))
        .arg(env::current_exe()?)
        .arg(UNDER_CALLGRIND)
        // Otherwise glibc defers work on freed blocks, and one row pays for the row before it.
        .env("GLIBC_TUNABLES", "glibc.malloc.mxfast=0")
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run valgrind: {error}"))?;
    if !run.status.success() {
        return Err(format!("the workloads ended with {}", run.status).into());
    }
    let mut rows = Vec::new();
    for (line, number) in String::from_utf8(run.stdout)?.lines().zip(1..) {
        let (name, calls) = parse_row(line).ok_or("a workload printed something else")?;
        let profile = fs::read_to_string(profiles.join(format!("row.{number}")))?;
        let total = profile.lines().find_map(|line| line.strip_prefix("totals: "));
        let total: f64 = total.ok_or("a profile has no total")?.trim().parse()?;
        if total < calls {
            return Err(format!("Callgrind did not count {name}").into());
        }
        rows.push((name.to_owned(), total / calls));
    }
    Ok(rows)
}

/// Prints the table, and returns how many rows are over their budget or have none.
fn compare(rows: &[(String, f64)], budgets: &str) -> usize {
    let budgets: HashMap<_, _> = budgets.lines().filter_map(parse_row).collect();
    let (mut failures, mut log_sum) = (0, 0.0);
    println!("{:>3}  {:<44}{:>9}{:>9}{:>9}", "row", "call", "count", "budget", "change");
    for ((name, count), number) in rows.iter().zip(1..) {
        print!("{number:>3}  {name:<44}{count:>9.1}");
        let Some(budget) = budgets.get(name.as_str()) else {
            println!("  NO BUDGET");
            failures += 1;
            continue;
        };
        let ratio = count / budget;
        let verdict = if ratio > TOLERANCE { "  OVER" } else { "" };
        println!("{budget:>9.1}{:>+8.1}%{verdict}", (ratio - 1.0) * 100.0);
        failures += usize::from(ratio > TOLERANCE);
        log_sum += ratio.ln();
    }
    println!("geometric mean: {:+.1}%", (log_sum / rows.len() as f64).exp_m1() * 100.0);
    failures
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let record = match env::args().nth(1).as_deref() {
        None => false,
        Some("--record") => true,
        Some(UNDER_CALLGRIND) => {
            workloads::run();
            return Ok(ExitCode::SUCCESS);
        }
        Some(_) => return Err(USAGE.into()),
    };
    let profiles = env::current_exe()?.with_file_name("profiles");
    let rows = measure(&profiles)?;
    let failures = compare(&rows, &fs::read_to_string(BUDGETS)?);
    println!(
        "To see where a row's count goes: callgrind_annotate --threshold=100 {}/row.N",
        profiles.display()
    );
    if record {
        let lines = rows.iter().map(|(name, count)| format!("{count:>8.1} {name}\n"));
        fs::write(BUDGETS, lines.collect::<String>())?;
    } else if failures > 0 {
        eprintln!("{failures} calls are over budget. If that is a fair price, pass --record.");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
