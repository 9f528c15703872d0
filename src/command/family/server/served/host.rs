//! What the system says of the machine and of this process. Each figure is 0 where there is no
//! Linux `/proc` to ask.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The unit of the times in `/proc`.
const TICKS_A_SECOND: f64 = 100.0;

/// The start of a file of `/proc`. Reading it whole would take many more calls to the system.
fn head(path: &str) -> String {
    let mut bytes = [0; 512];
    let len = File::open(path).and_then(|mut file| file.read(&mut bytes)).unwrap_or(0);
    String::from_utf8_lossy(&bytes[..len]).into()
}

fn second_word(path: &str) -> u64 {
    head(path).split_whitespace().nth(1).and_then(|word| word.parse().ok()).unwrap_or(0)
}

pub(super) fn executable() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| env::current_exe().unwrap_or_default());
    &PATH
}

pub(super) fn total_memory() -> u64 {
    static TOTAL: LazyLock<u64> = LazyLock::new(|| second_word("/proc/meminfo") * 1024);
    *TOTAL
}

pub(super) fn resident_memory() -> u64 {
    static PAGE_BYTES: LazyLock<u64> = LazyLock::new(|| page_bytes().unwrap_or(4096) as u64);
    second_word("/proc/self/statm") * *PAGE_BYTES
}

/// The auxiliary vector is a list of pairs of words: a kind, and its value.
fn page_bytes() -> Option<usize> {
    const AT_PAGESZ: usize = 6;
    let vector = fs::read("/proc/self/auxv").ok()?;
    let (pairs, _) = vector.as_chunks().0.as_chunks();
    let mut pairs = pairs.iter().map(|pair: &[_; 2]| pair.map(usize::from_ne_bytes));
    pairs.find_map(|[kind, value]| (kind == AT_PAGESZ).then_some(value))
}

/// Seconds in user mode and in the kernel, and then the same for children that have ended.
pub(super) fn cpu_seconds() -> [f64; 4] {
    let text = head("/proc/self/stat");
    // The program's name comes before, in brackets, and may have spaces in it.
    let mut ticks = text.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11);
    [(); 4].map(|()| ticks.next().and_then(|n| n.parse().ok()).unwrap_or(0.0) / TICKS_A_SECOND)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_process_takes_some_of_the_machines_memory() {
        assert!(page_bytes().is_some_and(|bytes| bytes >= 4096 && bytes.is_power_of_two()));
        assert!((1 << 20..total_memory()).contains(&resident_memory()));
    }
}
