//! Having glibc give free memory back to the system.
//!
//! glibc returns only the top of each heap by itself. When the sizes of a full store's values shift,
//! the new ones do not fit the holes that the old ones left, so resident memory grows to several
//! times the bound. Other allocators release such holes unasked.

#![allow(unsafe_code)]

use super::background::Task;

/// A smaller growth is not worth a trim, however small the bound.
const LEAST_GROWTH: usize = 4 << 20;

/// Keeps the resident memory of one bounded store or cache near its bound.
pub(crate) struct Trimmer(Task);

impl Trimmer {
    /// `bound` gives the owner's bound in bytes, if it has one.
    pub(crate) fn new(bound: impl Fn() -> Option<usize> + Send + Sync + 'static) -> Self {
        Self(Task::new(move || {
            let growth = (bound()? / 8).max(LEAST_GROWTH);
            #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
            glibc::trim_if_grown_by(growth);
            _ = growth;
            None
        }))
    }

    /// How many bytes may be written under this bound between two calls of [`Trimmer::check`].
    pub(crate) fn interval(bound: usize) -> usize {
        (bound / 16).max(LEAST_GROWTH)
    }

    /// Trims the heap at once, whatever its size.
    #[cfg(feature = "fake")]
    pub(crate) fn trim_now() {
        #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
        glibc::trim_if_grown_by(0);
    }

    pub(crate) fn check(&self) {
        if cfg!(all(target_os = "linux", target_env = "gnu")) {
            self.0.run_now();
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
mod glibc {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }

    /// The least that was resident since the last trim.
    static LEAST_RESIDENT: AtomicUsize = AtomicUsize::new(usize::MAX);

    /// Trims the heap if the process has grown by `bytes` since the last time. A trim holds up the
    /// allocator, so one that has reached a steady size is left alone.
    pub(super) fn trim_if_grown_by(bytes: usize) {
        let Some(resident) = resident_bytes() else { return };
        if resident.saturating_sub(LEAST_RESIDENT.fetch_min(resident, Relaxed)) >= bytes {
            malloc_trim(0);
            LEAST_RESIDENT.store(resident_bytes().unwrap_or(resident), Relaxed);
        }
    }

    fn resident_bytes() -> Option<usize> {
        let sizes = std::fs::read_to_string("/proc/self/statm").ok()?;
        // SAFETY: It only returns a number.
        let page_bytes = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
        Some(sizes.split(' ').nth(1)?.parse::<usize>().ok()? * page_bytes)
    }
}
