//! Which of a cluster's hash slots a key is in.

use crc::{CRC_16_XMODEM, Crc};
use memchr::memchr;

pub(crate) const SLOTS: u16 = 16384;

static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);

/// Returns the hash slot of a key or a shard channel, from 0 to 16383.
///
/// If the key has a hash tag, which is some text between its first `{` and the next `}`, only that
/// counts.
///
/// # Examples
///
/// ```
/// use keyloft::fake::key_slot;
///
/// assert_eq!(key_slot("foo"), 12182);
/// assert_eq!(key_slot("{user:1}:cart"), key_slot("user:1"));
/// ```
#[doc(alias = "CLUSTER KEYSLOT")]
#[must_use]
pub fn key_slot(key: impl AsRef<[u8]>) -> u16 {
    let key = key.as_ref();
    CRC.checksum(tag(key).unwrap_or(key)) % SLOTS
}

fn tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr(b'{', key)? + 1..];
    Some(&rest[..memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

/// The slot of all the keys that a pattern stands for, if they are sure to share one.
pub(super) fn pattern_slot(pattern: &[u8]) -> Option<u16> {
    match pattern.iter().position(|byte| b"*?[\\".contains(byte)) {
        Some(wildcard) => tag(&pattern[..wildcard]).map(|_| key_slot(pattern)),
        None => Some(key_slot(pattern)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_braces_can_make_a_tag() {
        let cases =
            [("{a}b", "a"), ("b{a}{c}", "a"), ("{{a}}", "{a"), ("}{a}", "a"), ("x{\0}", "\0")];
        for (key, tag) in cases {
            assert_eq!(key_slot(key), key_slot(tag), "{key}");
        }
        for key in ["{}{a}", "{a", "a}"] {
            assert_ne!(key_slot(key), key_slot("a"), "{key}");
        }
        assert_eq!([key_slot(""), key_slot("123456789")], [0, 0x31c3]);
    }
}
