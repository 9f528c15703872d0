//! Hints to the optimizer.

/// Marks the branch that calls it as unlikely. `std::hint::cold_path` needs a newer Rust.
#[cold]
#[inline(always)]
pub(crate) fn cold_path() {}
