//! Asking the processor for memory ahead of its use, so that a batch's cache misses overlap.

#![allow(unsafe_code)]

/// Starts loading the cache line where `target` begins.
#[inline]
pub(crate) fn prefetch<T: ?Sized>(target: &T) {
    prefetch_past(target, 0);
}

/// Starts loading the cache line `offset` bytes on from where `target` begins, whatever is there.
#[inline]
pub(crate) fn prefetch_past<T: ?Sized>(target: &T, offset: usize) {
    prefetch_address(std::ptr::from_ref(target).cast::<i8>().wrapping_add(offset));
}

/// Starts loading the cache line of any address, valid or not.
#[inline]
pub(crate) fn prefetch_address(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch neither faults nor changes memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address);
    }

    #[cfg(target_arch = "aarch64")]
    // SAFETY: PRFM is part of AArch64, and neither faults nor changes memory, flags or the stack.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Starts taking the cache line where `target` begins away from the other cores, to write to it.
#[inline]
pub(crate) fn prefetch_to_write<T>(target: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: PREFETCHW changes no memory, flags or stack, and faults on no address. Every x86-64
    // processor since 2006 runs it, or takes it as doing nothing.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) target, options(nostack, readonly, preserves_flags));
    }

    #[cfg(not(target_arch = "x86_64"))]
    let _ = target;
}
