//! Unsigned numbers in seven bits a byte, low bits first. A set top bit says that more follow.

#[inline]
pub(crate) fn push(target: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        target.push(number as u8 | 0x80);
        number >>= 7;
    }
    target.push(number as u8);
}

/// Reads a number that [`push`] wrote, and moves `source` past it.
#[inline]
pub(crate) fn take(source: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    while let [byte, rest @ ..] = *source {
        *source = rest;
        number |= u64::from(byte & 0x7f) << shift;
        if *byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}
