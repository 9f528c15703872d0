//! What only shows in a large store: pauses, the cost of expiry, and memory coming back.
//!
//! `cargo bench --no-default-features --features snapshot --bench scale` runs all of it, in about two minutes. Arguments
//! pick by name. It reads Linux's clocks and `/proc`.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

#[cfg(target_os = "linux")]
mod costs;
#[cfg(target_os = "linux")]
mod resident;
#[cfg(target_os = "linux")]
mod saving;
#[cfg(target_os = "linux")]
mod waits;

use std::time::Duration;

const MANY: usize = 10_000_000;
const HOUR: Duration = Duration::from_secs(3600);

fn name(number: usize) -> [u8; 16] {
    (number as u128).to_le_bytes()
}

#[cfg(target_os = "linux")]
fn cpu(clock: rustix::time::ClockId) -> Duration {
    rustix::time::clock_gettime(clock).try_into().expect("CPU time is positive")
}

#[cfg(target_os = "linux")]
fn main() -> keyloft::Result<()> {
    type Check = fn() -> keyloft::Result<()>;
    const ALL: &[(&str, Check)] = &[
        ("pauses", costs::pauses),
        ("due", costs::all_due_at_once),
        ("idle", costs::idle_reclaim),
        ("sampler", costs::sampler),
        ("emptied", costs::emptied_table),
        ("list", costs::middle_of_a_list),
        ("wait-sweep", waits::sweep),
        ("wait-fields", waits::fields),
        ("wait-flush", waits::flush),
        ("wait-save", saving::under_writes),
        ("wait-collections", saving::of_large_collections),
        ("wait-load", waits::load),
        ("wait-listener", waits::listener),
        ("wait-stats", waits::stats),
        ("wait-scopes", waits::scopes),
        ("wait-eviction", waits::eviction),
        ("reload", saving::save_and_load),
        ("cancel", waits::cancelling),
        ("stores", resident::idle_stores),
        ("resident", resident::shifting_sizes),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let [only] = &*wanted
        && let Some((_, check)) = ALL.iter().find(|(name, _)| name == only)
    {
        return check();
    }
    // Each has a process to itself, so that none inherits another's heap.
    for (name, _) in ALL {
        if wanted.is_empty() || wanted.iter().any(|wanted| name.contains(wanted)) {
            let program = std::env::current_exe().expect("this program has a path");
            let status = std::process::Command::new(program).arg(name).status();
            assert!(status.is_ok_and(|status| status.success()), "{name} failed");
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("these checks need Linux");
}
