//! Keeping what a quick call works on in registers.

use std::iter;
use std::mem::ManuallyDrop;

/// Runs `tidy`, and returns `result`.
///
/// A result that would have to be dropped if `tidy` panicked must live in memory, and copying it
/// from there in wide loads just after narrow stores stalls for a third of a quick call. So on
/// such a panic it is forgotten, as a return value is when a destructor panics.
#[inline(always)]
pub(crate) fn carry<R>(result: R, tidy: impl FnOnce()) -> R {
    let result = ManuallyDrop::new(result);
    tidy();
    ManuallyDrop::into_inner(result)
}

/// Marks the branch that calls it as the one to bear any cost, such as that of saving registers.
#[cold]
#[inline(always)]
pub(crate) fn less_likely() {}

/// Pushes what `make` returns. Making room first lets it go straight to its place.
#[inline(always)]
pub(crate) fn push_made<T>(items: &mut Vec<T>, make: impl FnOnce() -> T) {
    items.extend(iter::once_with(make));
}

/// Returns `first`, and what `second` makes. As in [`carry`], a panic forgets `first`.
#[inline(always)]
pub(crate) fn both<A, B>(first: A, second: impl FnOnce() -> B) -> (A, B) {
    let first = ManuallyDrop::new(first);
    let second = second();
    (ManuallyDrop::into_inner(first), second)
}

/// Pushes `item` where there is known to be room, so that it need not outlive a call for more.
#[inline(always)]
pub(crate) fn push_into_room<T>(items: &mut Vec<T>, item: T) {
    let item = carry(item, || assert!(items.len() < items.capacity()));
    items.push(item);
}
