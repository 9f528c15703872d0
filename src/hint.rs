//! Hints to the optimizer.

/// Marks the branch that calls it as unlikely. `std::hint::cold_path` needs a newer Rust.
///
/// Without it the optimizer takes each branch for a coin toss. After five or six it counts the code
/// that follows as rarely run, and stops inlining there.
#[cold]
#[inline(always)]
pub(crate) fn cold_path() {}
