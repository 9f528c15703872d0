//! The byte of each entry that belongs to the keyspace.
//!
//! ```text
//! | expiring fields | stamped | ticket: 4 bits | uses: 2 bits |
//! ```

/// Recent uses, for eviction. It starts full where nothing is evicted, so reads never write it.
pub(super) const USES: u8 = 0b11;
/// The serial of the entry's ticket in an eviction queue, or 0 if it has none.
const TICKET: u8 = 0b1111 << 2;
/// The entry has a stamp: the second of its last use.
pub(super) const STAMPED: u8 = 1 << 6;
/// The value has elements with deadlines of their own.
pub(super) const EXPIRING_FIELDS: u8 = 1 << 7;
/// The bits that say whether a use has anything to do.
pub(super) const UNSETTLING: u8 = USES | STAMPED | EXPIRING_FIELDS;

/// Whether a use of the entry has nothing to record or to check, its own deadline aside.
#[inline(always)]
pub(super) fn is_settled(marks: u8) -> bool {
    marks & UNSETTLING == USES
}

/// Whether a use of the entry has at most a count to add to, its own deadline aside.
#[inline(always)]
pub(super) fn is_plain(marks: u8) -> bool {
    marks & (STAMPED | EXPIRING_FIELDS) == 0
}

/// The marks after one more use.
#[inline(always)]
pub(super) fn used(marks: u8) -> u8 {
    marks + u8::from(marks & USES != USES)
}

#[inline(always)]
pub(super) fn serial(marks: u8) -> u8 {
    (marks & TICKET) >> 2
}

/// The same marks, with another ticket and count of uses.
#[inline(always)]
pub(super) fn queued(marks: u8, serial: u8, uses: u8) -> u8 {
    marks & !(TICKET | USES) | serial << 2 | uses
}
