//! Hashing of keys, fields and members.

use std::hash::{BuildHasher, Hasher as _};

/// A store's hash function.
#[derive(Clone)]
pub(crate) enum Hasher {
    /// Keyed at random, so that nobody can choose keys that collide.
    Random(ahash::RandomState),
    /// The same on every machine and in every build, which ahash does not promise.
    Seeded(u64),
}

impl Hasher {
    pub(crate) fn new(seed: Option<u64>) -> Self {
        seed.map_or_else(|| Self::Random(ahash::RandomState::new()), Self::Seeded)
    }

    #[inline(always)]
    pub(crate) fn hash(&self, bytes: &[u8]) -> u64 {
        match self {
            Self::Random(keys) => {
                let mut state = keys.build_hasher();
                state.write(bytes);
                state.finish()
            }
            Self::Seeded(seed) => portable(bytes, *seed),
        }
    }
}

#[inline(never)]
fn portable(bytes: &[u8], seed: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes, seed)
}
