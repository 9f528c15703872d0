//! [`Rng`]: the numbers behind a store's random picks.
//!
//! A seed must give the same picks on every machine and with every set of dependencies. No library
//! promises that across its versions, so this is wyrand, written out.

use std::hash::BuildHasher;

/// 64 bits that nobody can predict. Unlike `std`'s keys, ahash's are random in a browser too.
pub(crate) fn random_seed() -> u64 {
    BuildHasher::hash_one(&ahash::RandomState::new(), 0_u64)
}

/// Quick, and not cryptographic.
#[derive(Clone)]
pub(crate) struct Rng(u64);

impl Rng {
    pub(crate) fn new(seed: Option<u64>) -> Self {
        Self(seed.unwrap_or_else(random_seed))
    }

    /// Another generator, whose numbers do not follow this one's.
    pub(crate) fn fork(&mut self) -> Self {
        Self(self.bits())
    }

    #[inline]
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        product as u64 ^ (product >> 64) as u64
    }

    /// A number below `bound`, or 0 if that is 0. The bias is at most `bound` in 2⁶⁴.
    #[inline]
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }
}
