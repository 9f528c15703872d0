//! What the bits of a key's hash are used for.
//!
//! ```text
//! KeyHash: | shard: 7 bits | code: 26 bits | unused |
//! Id:                      | code: 26 bits | ticket: 6 bits |
//! ```

const SHARD_BITS: u32 = 7;
const CODE_BITS: u32 = 26;
const TICKET_BITS: u32 = u32::BITS - CODE_BITS;

pub(in crate::cache) const MOST_SHARDS: usize = 1 << SHARD_BITS;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cache) struct KeyHash(u64);

impl KeyHash {
    /// Spreads the hash into the high bits, which a user's hasher may leave empty.
    #[inline]
    pub(in crate::cache) fn new(hash: u64) -> Self {
        Self(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// `shards` is a power of two.
    #[inline]
    pub(in crate::cache) fn shard(self, shards: usize) -> usize {
        (self.0 >> (u64::BITS - SHARD_BITS)) as usize & shards.wrapping_sub(1)
    }

    #[inline]
    pub(in crate::cache) fn code(self) -> Code {
        Code((self.0 >> (u64::BITS - SHARD_BITS - CODE_BITS)) as u32 % Code::END.0)
    }

    /// The whole hash, with bits at both ends that vary within a shard.
    #[inline]
    pub(in crate::cache) fn bits(self) -> u64 {
        self.0.rotate_left(24)
    }
}

/// The part of a hash that places a key within its shard.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cache) struct Code(pub(in crate::cache) u32);

impl Code {
    /// All codes are below this.
    pub(in crate::cache) const END: Self = Self(1 << CODE_BITS);

    /// The first bucket to probe. Buckets are in the order of codes, whatever their number.
    #[inline]
    pub(super) fn home(self, buckets: usize) -> usize {
        ((u64::from(self.0) * buckets as u64) >> CODE_BITS) as usize
    }

    /// The code at both ends of a word, which is where the policy looks.
    #[inline]
    pub(in crate::cache) fn for_policy(self) -> u64 {
        u64::from(self.0) << (u64::BITS - CODE_BITS) | u64::from(self.0)
    }
}

/// Names an entry, through overwrites and the table's growth.
///
/// The ticket tells an entry from an earlier one with its key. Ids need not be unique: entries
/// that share one are only evicted in each other's turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cache) struct Id(pub(super) u32);

impl Id {
    #[inline]
    pub(in crate::cache) fn new(code: Code, ticket: u8) -> Self {
        Self(code.0 << TICKET_BITS | (u32::from(ticket) % (1 << TICKET_BITS)))
    }

    #[inline]
    pub(in crate::cache) fn code(self) -> Code {
        Code(self.0 >> TICKET_BITS)
    }
}
