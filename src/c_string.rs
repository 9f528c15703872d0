//! Where Redis reads an argument as a C string, a zero byte ends it.

/// As much of `text` as C would see.
#[inline]
pub(crate) fn until_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}
