//! How much spare capacity a packed buffer keeps: an eighth when it grows, and never over half.

/// Anything smaller ends up inline in a table entry, so its buffer is short-lived.
const MIN_CAPACITY: usize = 256;

/// Lengthens `bytes` to `len`, with zeros.
#[inline]
pub(super) fn grow(bytes: &mut Vec<u8>, len: usize) {
    if len > bytes.capacity() {
        bytes.reserve_exact(capacity_for(len) - bytes.len());
    }
    bytes.resize(len, 0);
}

/// Shortens `bytes` to `len`, and gives memory back.
#[inline]
pub(super) fn truncate(bytes: &mut Vec<u8>, len: usize) {
    bytes.truncate(len);
    if bytes.capacity() > 2 * len.max(MIN_CAPACITY) {
        bytes.shrink_to(capacity_for(len));
    }
}

fn capacity_for(len: usize) -> usize {
    (len + len / 8).max(MIN_CAPACITY)
}
