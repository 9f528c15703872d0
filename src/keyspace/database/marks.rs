//! The byte of each entry that belongs to the keyspace.
//!
//! ```text
//! | expiring fields | stamped | ticket: 4 bits | uses: 2 bits |
//! ```

/// Recent uses, for eviction. It starts full where nothing is evicted, so reads never write it.
pub(in crate::keyspace) const USES: u8 = 0b11;
/// The serial of the entry's ticket in an eviction queue, or 0 if it has none.
const TICKET: u8 = 0b1111 << 2;
/// The entry has a stamp: the second of its last use.
pub(in crate::keyspace) const STAMPED: u8 = 1 << 6;
/// The value has elements with deadlines of their own.
pub(in crate::keyspace) const EXPIRING_FIELDS: u8 = 1 << 7;
/// If these bits of an entry equal [`USES`], a read need not update it.
pub(in crate::keyspace) const READ_MASK: u8 = USES | STAMPED | EXPIRING_FIELDS;

/// Whether a read need neither update the entry nor expire any of its fields.
#[inline]
pub(in crate::keyspace) fn is_settled(marks: u8) -> bool {
    marks & READ_MASK == USES
}

/// Whether a read need only count a use: the entry has no stamp and no expiring fields.
#[inline]
pub(in crate::keyspace) fn is_plain(marks: u8) -> bool {
    marks & (STAMPED | EXPIRING_FIELDS) == 0
}

/// The marks after one more use.
#[inline]
pub(in crate::keyspace) fn used(marks: u8) -> u8 {
    marks + u8::from(marks & USES != USES)
}

#[inline]
pub(in crate::keyspace) fn serial(marks: u8) -> u8 {
    (marks & TICKET) >> 2
}

/// The same marks, with another ticket and count of uses.
#[inline]
pub(in crate::keyspace) fn queued(marks: u8, serial: u8, uses: u8) -> u8 {
    marks & !(TICKET | USES) | serial << 2 | uses
}
