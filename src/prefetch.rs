//! Asking the processor for memory ahead of its use, so that a batch's cache misses overlap.
//!
//! Miri has no caches, and runs no assembly.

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
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: SSE is part of x86-64, and a prefetch neither faults nor changes memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address);
    }

    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: PRFM is part of AArch64, and neither faults nor changes memory, flags or the stack.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }

    let _ = address;
}

/// Starts taking the cache line of any address away from the other cores, to write to it.
#[inline]
pub(crate) fn prefetch_to_write(target: *const i8) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: PREFETCHW changes no memory, flags or stack, and faults on no address. Every x86-64
    // processor since 2006 runs it, or takes it as doing nothing.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) target, options(nostack, readonly, preserves_flags));
    }

    #[cfg(any(not(target_arch = "x86_64"), miri))]
    prefetch_address(target);
}

/// Takes each of the first words of `target` for a pointer to the heap, and starts fetching what
/// freeing that would touch. A word that is something else only wastes the fetch.
#[inline]
pub(crate) fn prefetch_pointees<T>(target: &mut T) {
    /// Lower numbers are lengths.
    const LOWEST_ADDRESS: usize = 1 << 20;
    const WORD: usize = size_of::<usize>();

    let words = if align_of::<T>() < WORD { 0 } else { size_of::<T>() / WORD };
    for at in 0..words.min(4) {
        // SAFETY: The word is aligned and inside `target`, which no other thread can be writing.
        let word =
            unsafe { read_any_word(std::ptr::from_mut(target).cast::<usize>().wrapping_add(at)) };
        if word >= LOWEST_ADDRESS {
            // Allocators keep a block's size just before it.
            prefetch_to_write(std::ptr::without_provenance(word - WORD));
            prefetch_to_write(std::ptr::without_provenance(word));
        }
    }
}

/// Reads a word that may be padding, which only assembly may do. Where there is none, returns 0.
///
/// # Safety
///
/// `address` must be valid for reading a word.
#[inline]
#[allow(unused_assignments, unused_mut, unused_variables)]
unsafe fn read_any_word(address: *const usize) -> usize {
    let mut word = 0;
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: The caller vouches for the address, and the load changes no memory, flags or stack.
    unsafe {
        std::arch::asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: The same.
    unsafe {
        std::arch::asm!("ldr {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}
