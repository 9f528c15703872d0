//! The frame of the RDB format: versions, record types and the checksum.
//!
//! ```text
//! file:     | "REDIS0010" | record | record | ... | END | checksum: u64 |
//! key:      | DEADLINE_MS, i64 | type | name | value |        the deadline is optional
//! payload:  | type | value | version: u16 | checksum: u64 |   what DUMP gives
//! ```
//!
//! Redis and Valkey share the versions up to 11. After that, each refuses the other's, and one
//! number may stand for different types.

use crc::{CRC_64_REDIS, Crc, Digest, Table};

use super::{Outcome, Problem};

/// Which servers must be able to read what is written.
///
/// Data is written in the oldest RDB version that holds it, so the target matters only if there
/// are field deadlines or streams. A store reads what is written for any target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Redis, which holds everything. Field deadlines need 7.4, and some stream state 8.8.
    #[default]
    Redis,
    /// Redis 7.0, which is always version 10. Field deadlines and the stream state of Redis 8 are
    /// refused. A consumer's time of last activity, which 7.0 lacks, is left out.
    Redis70,
    /// Valkey. Field deadlines need 9.0. The stream state of Redis 8 is refused.
    Valkey,
}

/// The version of a file or a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(pub(super) u16);

impl Version {
    pub(super) const REDIS_7_0: Self = Self(10);
    pub(super) const REDIS_7_2: Self = Self(11);
    pub(super) const REDIS_7_4: Self = Self(12);
    pub(super) const REDIS_8_8: Self = Self(14);
    pub(super) const VALKEY_9: Self = Self(80);

    pub(super) const HEADER_BYTES: usize = 9;

    /// Reads the start of a file. A later version will do: its records say whether they are known.
    pub(super) fn of_header(header: &[u8]) -> Outcome<Self> {
        let names: [&[u8]; 2] = [b"REDIS", b"VALKEY"];
        let is_begun = |name: &&[u8]| header.iter().zip(*name).all(|(a, b)| a == b);
        let name = names.into_iter().find(is_begun).ok_or(Problem::NotRdb)?;
        let digits = header.get(name.len()..Self::HEADER_BYTES).ok_or(Problem::Truncated)?;
        let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        let version = Self(number.ok_or(Problem::NotRdb)?);
        if version.header() == header { Ok(version) } else { Err(Problem::Version(version.0)) }
    }

    pub(super) fn header(self) -> Vec<u8> {
        match self.is_valkey() {
            true => format!("VALKEY{:03}", self.0).into(),
            false => format!("REDIS{:04}", self.0).into(),
        }
    }

    pub(super) fn is_valkey(self) -> bool {
        self >= Self::VALKEY_9
    }

    /// Whether this is a type of key that the server has, as far as is known.
    pub(super) fn has_kind(self, kind: u8) -> bool {
        let last = if self.is_valkey() { kind::VALKEY_TIMED_HASH } else { kind::ARRAY };
        kind <= last && kind != kind::UNUSED
    }

    /// Redis: `RESTORE` refuses a payload of a later version, whatever is in it.
    pub(super) fn supported(self) -> Outcome<Self> {
        let is_known = self <= Self::REDIS_8_8 || self == Self::VALKEY_9;
        if is_known { Ok(self) } else { Err(Problem::Version(self.0)) }
    }

    pub(super) fn has_checksum(self) -> bool {
        self.0 >= 5
    }
}

/// The first byte of a key's record, which says how its value is laid out.
pub(super) mod kind {
    pub(crate) const STRING: u8 = 0;
    pub(crate) const LIST: u8 = 1;
    pub(crate) const SET: u8 = 2;
    pub(crate) const ZSET_OF_TEXT: u8 = 3;
    pub(crate) const HASH: u8 = 4;
    pub(crate) const ZSET: u8 = 5;
    pub(crate) const OLD_MODULE: u8 = 6;
    pub(crate) const MODULE: u8 = 7;
    pub(crate) const UNUSED: u8 = 8;
    pub(crate) const HASH_ZIPMAP: u8 = 9;
    pub(crate) const LIST_ZIPLIST: u8 = 10;
    pub(crate) const INTSET: u8 = 11;
    pub(crate) const ZSET_ZIPLIST: u8 = 12;
    pub(crate) const HASH_ZIPLIST: u8 = 13;
    pub(crate) const LIST_OF_ZIPLISTS: u8 = 14;
    pub(crate) const STREAM: u8 = 15;
    pub(crate) const HASH_LISTPACK: u8 = 16;
    pub(crate) const ZSET_LISTPACK: u8 = 17;
    pub(crate) const LIST_OF_LISTPACKS: u8 = 18;
    /// Each later type of stream has all that the earlier ones have.
    pub(crate) const STREAM_WITH_COUNTS: u8 = 19;
    pub(crate) const SET_LISTPACK: u8 = 20;
    pub(crate) const STREAM_WITH_ACTIVITY: u8 = 21;
    pub(crate) const VALKEY_TIMED_HASH: u8 = 22;
    /// Previews of Redis 7.4 wrote these two, which do not start with the earliest deadline.
    pub(crate) const OLD_TIMED_HASH: u8 = 22;
    pub(crate) const OLD_TIMED_HASH_LISTPACK: u8 = 23;
    pub(crate) const TIMED_HASH: u8 = 24;
    pub(crate) const TIMED_HASH_LISTPACK: u8 = 25;
    pub(crate) const STREAM_WITH_PRODUCERS: u8 = 26;
    pub(crate) const STREAM_WITH_RELEASES: u8 = 27;
    pub(crate) const ARRAY: u8 = 28;
}

/// The first byte of a record that is not a key.
pub(super) mod opcode {
    pub(crate) const FIRST: u8 = 0xf0;
    pub(crate) const SLOT_SIZES: u8 = 0xf4;
    pub(crate) const LIBRARY: u8 = 0xf5;
    #[cfg(feature = "lua")]
    pub(crate) const PRERELEASE_FUNCTION: u8 = 0xf6;
    pub(crate) const MODULE_DATA: u8 = 0xf7;
    pub(crate) const IDLE_SECONDS: u8 = 0xf8;
    pub(crate) const FREQUENCY: u8 = 0xf9;
    pub(crate) const AUX: u8 = 0xfa;
    pub(crate) const DATABASE_SIZES: u8 = 0xfb;
    pub(crate) const DEADLINE_MS: u8 = 0xfc;
    pub(crate) const DEADLINE_SECONDS: u8 = 0xfd;
    pub(crate) const DATABASE: u8 = 0xfe;
    pub(crate) const END: u8 = 0xff;
}

/// What comes before each item of a module's data.
pub(super) mod module_item {
    pub(crate) const END: u64 = 0;
    pub(crate) const SIGNED: u64 = 1;
    pub(crate) const UNSIGNED: u64 = 2;
    pub(crate) const FLOAT: u64 = 3;
    pub(crate) const DOUBLE: u64 = 4;
    pub(crate) const STRING: u64 = 5;
}

/// The length of the mark, in hexadecimal, that ends a file which was sent to a replica.
/// `redis-cli --rdb -` leaves it in.
pub(super) const END_MARK_BYTES: usize = 40;

/// The first byte of a length that has 32 or 64 bits.
pub(super) const LENGTH_32: u8 = 0x80;
pub(super) const LENGTH_64: u8 = 0x81;

static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

/// The checksum of bytes that come in pieces.
#[derive(Clone)]
pub(super) struct Checksum(Digest<'static, u64, Table<16>>);

impl Checksum {
    pub(super) fn new() -> Self {
        Self(CRC.digest())
    }

    pub(super) fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub(super) fn finish(self) -> [u8; 8] {
        self.0.finalize().to_le_bytes()
    }

    /// Checks the checksum that ends the last piece. A server that is told to make none writes zero.
    pub(super) fn verify(mut self, last: &[u8]) -> Outcome {
        let (bytes, &found) = last.split_last_chunk().ok_or(Problem::Truncated)?;
        self.update(bytes);
        if found == [0; 8] || found == self.finish() { Ok(()) } else { Err(Problem::Checksum) }
    }
}

/// Appends the checksum of `bytes`.
pub(super) fn seal(bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(&CRC.checksum(bytes).to_le_bytes());
}

/// Checks the checksum that ends `sealed`.
pub(super) fn verify(sealed: &[u8]) -> Outcome {
    Checksum::new().verify(sealed)
}
