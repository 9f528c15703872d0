//! Hashing of keys, fields and members.

use rapidhash::v3::{RapidSecrets, rapidhash_v3_inline};

use super::rng::random_seed;

/// A store's hash function. With one seed it is the same on every machine and in every build.
#[derive(Clone)]
pub(crate) struct Hasher(RapidSecrets);

impl Hasher {
    /// Without a seed, the seed and all of rapidhash's secrets are random. The known ways to make
    /// many keys collide under any seed rely on its default secrets, which are never used.
    pub(crate) fn new(seed: Option<u64>) -> Self {
        Self(RapidSecrets::seed(seed.unwrap_or_else(random_seed)))
    }

    #[inline(always)]
    pub(crate) fn hash(&self, bytes: &[u8]) -> u64 {
        if bytes.len() <= 16 { self.hash_here(bytes) } else { self.hash_long(bytes) }
    }

    #[inline(never)]
    fn hash_long(&self, bytes: &[u8]) -> u64 {
        self.hash_here(bytes)
    }

    #[inline]
    fn hash_here(&self, bytes: &[u8]) -> u64 {
        rapidhash_v3_inline::<true, true, false>(bytes, &self.0)
    }
}
