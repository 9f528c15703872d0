//! What the keyspace needs of every type but strings.

use super::{Encoding, Form};
use crate::kind::Kind;

/// Gets the names of some elements.
pub(crate) type Names<'a> = &'a mut dyn FnMut(&[u8]);

/// A key's value where it lies, for an edit that need not move it.
pub(crate) enum InPlace<'a, C> {
    /// The bytes in its entry, which may be of another type.
    Packed(Form, &'a mut [u8]),
    Spilled(&'a mut C),
}

/// A list, hash, set, sorted set or stream.
///
/// A small collection is *packed*: one self-contained run of bytes. While that is short, the
/// keyspace keeps it inline in the key's table entry. So reads go through a borrowed
/// [`View`](Collection::View), as `str` is to `String`. For an edit the keyspace lends a scratch
/// buffer to [`from_packed`](Collection::from_packed), and stores what results.
pub(crate) trait Collection: Sized + 'static {
    const KIND: Kind;

    /// Everything that reads the collection.
    type View<'a>: Copy;

    /// An empty collection, which may use `scratch`.
    fn empty(scratch: Box<[u8]>) -> Self;

    fn view(&self) -> Self::View<'_>;

    fn encoding(view: Self::View<'_>) -> Encoding;

    /// True of an empty collection, unless it is a stream.
    fn should_delete_key(&self) -> bool;

    /// The bytes that the collection has allocated. Must take O(1) time.
    fn heap_bytes(&self) -> usize;

    /// The collection as bytes, if it is packed.
    fn packed(&self) -> Option<(Form, &[u8])> {
        None
    }

    /// Gives up the allocation of a packed collection, for use as the next scratch buffer.
    fn into_buffer(self) -> Box<[u8]> {
        Box::default()
    }

    /// Reads what [`packed`](Collection::packed) gave.
    fn view_packed(form: Form, _bytes: &[u8]) -> Self::View<'_> {
        unreachable!("{form:?} is not a form of {}", Self::KIND)
    }

    /// Copies what [`packed`](Collection::packed) gave into `scratch`, which must be as large.
    #[expect(clippy::boxed_local, reason = "a collection that is packed keeps the box")]
    fn from_packed(form: Form, _bytes: &[u8], _scratch: Box<[u8]>) -> Self {
        unreachable!("{form:?} is not a form of {}", Self::KIND)
    }

    /// No element expires before this, in Unix milliseconds. It may be too early. Must take O(1)
    /// time, and be `None` for a collection that is packed.
    fn next_due_ms(&self) -> Option<i64> {
        None
    }

    /// Takes one short step in removing the elements whose deadline is not after `now_ms`, and
    /// returns how many went. Repeated, it moves [`next_due_ms`](Collection::next_due_ms) past
    /// `now_ms`. `gone` gets each element's name.
    fn expire_some(&mut self, _now_ms: i64, _gone: &mut dyn FnMut(&[u8])) -> usize {
        0
    }

    /// Has reads and edits pass over the elements that are due, where there are too many to remove
    /// at once. If that leaves nothing, it returns how many there are, and `gone` gets their names.
    fn hide_due(&mut self, _now_ms: i64, _gone: Option<Names<'_>>) -> usize {
        0
    }
}
