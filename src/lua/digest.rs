//! The name of a cached script.

/// A SHA-1, in lower-case hexadecimal.
pub(crate) type Digest = [u8; 40];

pub(crate) fn digest(text: &[u8]) -> Digest {
    let bytes = sha1_smol::Sha1::from(text).digest().bytes();
    let nibble = |at: usize| bytes[at / 2] >> (4 - at % 2 * 4) & 0xf;
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(nibble(at))])
}
