//! [`Object`]: a value that is too large to lie inline in its table entry.

use std::sync::Arc;

use super::Collection;
use crate::kind::Kind;

/// A collection as a variant of [`Object`].
pub(crate) trait Variant: Collection {
    fn of(object: &Object) -> Option<&Self>;

    /// Fails with the kind that the object is instead.
    fn of_mut(object: &mut Object) -> Result<&mut Self, Kind>;

    fn into_object(self) -> Object;
}

macro_rules! object {
    ($($kind:ident($collection:ty),)*) => {
        #[derive(Clone)]
        pub(crate) enum Object {
            /// A string that was written whole. Readers share it instead of copying it.
            Shared(Arc<[u8]>),
            /// A string that was edited in place.
            Buffer(Vec<u8>),
            $($kind($collection),)*
        }

        impl Object {
            #[inline]
            pub(crate) fn kind(&self) -> Kind {
                match self {
                    Self::Shared(_) | Self::Buffer(_) => Kind::String,
                    $(Self::$kind(_) => Kind::$kind,)*
                }
            }

            /// Out of line, so that asking for one kind stays a comparison, and no jump table.
            #[cold]
            #[inline(never)]
            pub(super) fn kind_for_error(&self) -> Kind {
                self.kind()
            }

            #[inline]
            pub(crate) fn heap_bytes(&self) -> usize {
                match self {
                    Self::Shared(bytes) => 2 * size_of::<usize>() + bytes.len(),
                    Self::Buffer(bytes) => bytes.capacity(),
                    $(Self::$kind(collection) => Collection::heap_bytes(collection),)*
                }
            }

            /// See [`Collection::next_due_ms`].
            #[inline]
            pub(crate) fn next_due_ms(&self) -> Option<i64> {
                match self {
                    Self::Shared(_) | Self::Buffer(_) => None,
                    $(Self::$kind(collection) => Collection::next_due_ms(collection),)*
                }
            }

            /// See [`Collection::expire_some`].
            pub(crate) fn expire_some(&mut self, now_ms: i64, gone: &mut dyn FnMut(&[u8])) -> usize {
                match self {
                    Self::Shared(_) | Self::Buffer(_) => 0,
                    $(Self::$kind(collection) => Collection::expire_some(collection, now_ms, gone),)*
                }
            }

            /// See [`Collection::hide_due`].
            pub(crate) fn hide_due(&mut self, now_ms: i64, gone: Option<&mut dyn FnMut(&[u8])>) -> usize {
                match self {
                    Self::Hash(hash) => hash.hide_due(now_ms, gone),
                    _ => 0,
                }
            }

            /// See [`Collection::should_delete_key`].
            pub(crate) fn should_delete_key(&self) -> bool {
                match self {
                    Self::Shared(_) | Self::Buffer(_) => false,
                    $(Self::$kind(collection) => Collection::should_delete_key(collection),)*
                }
            }
        }

        $(impl Variant for $collection {
            #[inline]
            fn of(object: &Object) -> Option<&Self> {
                if let Object::$kind(collection) = object { Some(collection) } else { None }
            }

            #[inline]
            fn of_mut(object: &mut Object) -> Result<&mut Self, Kind> {
                match object {
                    Object::$kind(collection) => Ok(collection),
                    other => Err(other.kind_for_error()),
                }
            }

            #[inline]
            fn into_object(self) -> Object {
                Object::$kind(self)
            }
        })*
    };
}

object! {
    Stream(Box<super::stream::Stream>),
    Hash(super::hash::Hash),
    List(super::list::List),
    Set(super::set::Set),
    ZSet(super::zset::ZSet),
}

// Every large value pays for the largest variant, so collections box their large encodings.
const _: () = assert!(size_of::<Object>() <= 40);
