//! How much spare capacity a packed buffer keeps: a little when it grows, and never over half.

/// Anything smaller ends up inline in a table entry, so its buffer is short-lived.
const MIN_CAPACITY: usize = 256;
/// Small structures that are being emptied shrink only once they hold less than this part of their
/// capacity. Each element then moves far less than once, and removing 90% still frees 80%.
pub(super) const SPARSE: usize = 6;
/// Growth up to this is zeroed at a fixed size, without a call into libc.
const STEP: usize = 48;

/// Lengthens `bytes` to `len`, with zeros.
#[inline]
pub(super) fn grow(bytes: &mut Vec<u8>, len: usize) {
    if len <= bytes.len() + STEP && bytes.capacity() - bytes.len() >= STEP {
        bytes.extend_from_slice(&[0; STEP]);
        return bytes.truncate(len);
    }
    if len > bytes.capacity() {
        reserve(bytes, len);
    }
    bytes.resize(len, 0);
}

/// Sees to it that `bytes` can grow to `len`, and then some more.
fn reserve(bytes: &mut Vec<u8>, len: usize) {
    bytes.reserve_exact(capacity_for(len).saturating_sub(bytes.len()));
}

/// Shortens `bytes` to `len`, and gives memory back.
#[inline]
pub(super) fn truncate(bytes: &mut Vec<u8>, len: usize) {
    bytes.truncate(len);
    if is_excessive(bytes.capacity(), len) {
        bytes.shrink_to((len + len / 8).max(MIN_CAPACITY));
    }
}

#[inline]
pub(super) fn is_excessive(capacity: usize, len: usize) -> bool {
    capacity > 2 * len.max(MIN_CAPACITY)
}

/// An eighth more; a small buffer grows faster, since each step costs it more than its bytes do.
pub(super) fn capacity_for(len: usize) -> usize {
    (len + (len / 8).max((len / 2).min(MIN_CAPACITY))).max(MIN_CAPACITY)
}
