//! What the system says of the machine and of this process. Each figure is 0 where there is no
//! Linux `/proc` to ask.

use std::fs;
use std::sync::LazyLock;

/// The unit of the times in `/proc`.
const TICKS_A_SECOND: f64 = 100.0;

/// Finds a line such as `MemTotal: 1024 kB`.
fn bytes_in(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let figure = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(figure.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

pub(super) fn total_memory() -> u64 {
    static TOTAL: LazyLock<u64> =
        LazyLock::new(|| bytes_in("/proc/meminfo", "MemTotal:").unwrap_or(0));
    *TOTAL
}

pub(super) fn resident_memory() -> u64 {
    bytes_in("/proc/self/status", "VmRSS:").unwrap_or(0)
}

/// Seconds in user mode and in the kernel, and then the same for children that have ended.
pub(super) fn cpu_seconds() -> [f64; 4] {
    let text = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // The program's name comes before, in brackets, and may have spaces in it.
    let mut ticks = text.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11);
    [(); 4].map(|()| ticks.next().and_then(|n| n.parse().ok()).unwrap_or(0.0) / TICKS_A_SECOND)
}
