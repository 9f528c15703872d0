//! Keeping a result in registers while a call tidies up.

use std::mem::ManuallyDrop;

/// Runs `tidy`, and returns `result`.
///
/// A result that would have to be dropped if `tidy` panicked must live in memory, and copying it
/// from there in wide loads just after narrow stores stalls for a third of a quick call. So on
/// such a panic it is forgotten, as a return value is when a destructor panics.
#[inline(always)]
pub(super) fn carry<R>(result: R, tidy: impl FnOnce()) -> R {
    let result = ManuallyDrop::new(result);
    tidy();
    ManuallyDrop::into_inner(result)
}
