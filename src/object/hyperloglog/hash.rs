//! Austin Appleby's MurmurHash64A, with the seed that Redis's sketches are built on.

const SEED: u64 = 0xadc8_3b19;
const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

#[inline]
pub(super) fn murmur64a(bytes: &[u8]) -> u64 {
    let spread = |n: u64| n.wrapping_mul(MULTIPLIER);
    let fold = |n: u64| n ^ n >> 47;

    let (words, tail) = bytes.as_chunks::<8>();
    let mut hash = SEED ^ spread(bytes.len() as u64);
    for word in words {
        hash = spread(hash ^ spread(fold(spread(u64::from_le_bytes(*word)))));
    }
    if !tail.is_empty() {
        hash = spread(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(spread(fold(hash)))
}
