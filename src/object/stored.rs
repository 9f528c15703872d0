//! A key's value of any type: borrowed from its table, or on its way between keys.

use std::sync::Arc;

use super::hash::Hash;
use super::list::List;
use super::set::Set;
use super::stream::Stream;
use super::zset::ZSet;
use super::{Encoding, Form, Object, Variant};
use crate::encoding::table::{Entry, MAX_INLINE, Payload};
use crate::error::{Error, Result};
use crate::kind::Kind;
use crate::number;
use crate::value::Value;

/// Redis: the longest string that it reports as `embstr`.
const MAX_EMBSTR: usize = 44;

/// A key and its value, borrowed from a table.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a>(pub(crate) Entry<'a, Object>);

impl<'a> Stored<'a> {
    #[inline]
    pub(crate) fn key(self) -> &'a [u8] {
        self.0.key()
    }

    #[inline]
    pub(crate) fn deadline_ms(self) -> Option<i64> {
        self.0.deadline_ms()
    }

    #[inline]
    pub(crate) fn form(self) -> Form {
        Form::from_bits(self.0.form())
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        match self.0.payload() {
            Payload::Inline(_) => self.form().kind(),
            Payload::Spilled(object) => object.kind(),
        }
    }

    /// It is inlined so that the entry, which it takes, need not be in memory for its sake.
    #[inline(always)]
    pub(crate) fn wrong_type(self, expected: Kind) -> Error {
        let found = match self.0.payload() {
            Payload::Inline(_) => self.form().kind_for_error(),
            Payload::Spilled(object) => object.kind_for_error(),
        };
        Error::WrongType { expected, found }
    }

    #[inline(always)]
    pub(crate) fn view<C: Variant>(self) -> Result<C::View<'a>> {
        let found = match self.0.payload() {
            Payload::Inline(bytes) if self.form().kind() == C::KIND => {
                return Ok(C::view_packed(self.form(), bytes));
            }
            Payload::Inline(_) => self.form().kind_for_error(),
            Payload::Spilled(object) => match C::of(object) {
                Some(collection) => return Ok(collection.view()),
                None => object.kind_for_error(),
            },
        };
        Err(Error::WrongType { expected: C::KIND, found })
    }

    #[inline(always)]
    pub(crate) fn string(self) -> Result<&'a [u8]> {
        match self.0.payload() {
            Payload::Inline(bytes) if self.is_inline_string() => Ok(bytes),
            Payload::Spilled(Object::Shared(bytes)) => Ok(bytes),
            Payload::Spilled(Object::Buffer(bytes)) => Ok(bytes),
            _ => Err(self.wrong_type(Kind::String)),
        }
    }

    /// The string, which is empty if the key is absent.
    #[inline]
    pub(crate) fn string_or_empty(found: Option<Self>) -> Result<&'a [u8]> {
        let Some(stored) = found else { return Ok(&[]) };
        stored.string()
    }

    /// The string as an owned value, which shares a long one instead of copying it.
    #[inline(always)]
    pub(crate) fn copy_string(self) -> Result<Value> {
        match self.copy_if_string() {
            Some(value) => Ok(value),
            None => Err(self.wrong_type(Kind::String)),
        }
    }

    #[inline]
    fn is_inline_string(self) -> bool {
        self.0.is_inline_up_to(Form::Edited as u8)
    }

    #[inline(always)]
    pub(crate) fn copy_if_string(self) -> Option<Value> {
        if self.is_inline_string() {
            return Some(self.0.copy_inline());
        }
        match self.0.payload() {
            Payload::Spilled(Object::Shared(bytes)) => Some(Arc::clone(bytes).into()),
            Payload::Spilled(Object::Buffer(bytes)) => Some(Value::copy_long(bytes)),
            _ => None,
        }
    }

    /// [`Stored::copy_string`], for a key that may be absent.
    #[inline(always)]
    pub(crate) fn copy_found_string(found: Option<Stored<'_>>) -> Result<Option<Value>> {
        match found {
            Some(stored) => Ok(Some(stored.copy_string()?)),
            None => Ok(None),
        }
    }

    pub(crate) fn encoding(self) -> Encoding {
        fn of<C: Variant>(stored: Stored<'_>) -> Encoding {
            C::encoding(stored.view::<C>().expect("its kind was looked at"))
        }

        match self.kind() {
            Kind::String => self.string_encoding(),
            Kind::Hash => of::<Hash>(self),
            Kind::List => of::<List>(self),
            Kind::Set => of::<Set>(self),
            Kind::ZSet => of::<ZSet>(self),
            Kind::Stream => of::<Box<Stream>>(self),
        }
    }

    /// The bytes of a string, or the elements of anything else.
    #[cfg(feature = "fake")]
    pub(crate) fn len(self) -> usize {
        let len = match self.kind() {
            Kind::String => self.string().map(<[u8]>::len),
            Kind::Hash => self.view::<Hash>().map(|hash| hash.len()),
            Kind::List => self.view::<List>().map(|list| list.len()),
            Kind::Set => self.view::<Set>().map(|set| set.len()),
            Kind::ZSet => self.view::<ZSet>().map(|zset| zset.len()),
            Kind::Stream => self.view::<Box<Stream>>().map(|stream| stream.len()),
        };
        len.expect("its kind was looked at")
    }

    fn string_encoding(self) -> Encoding {
        let bytes = self.string().unwrap_or_default();
        match self.form() {
            Form::String if number::parse_i64(bytes).is_some() => Encoding::Int,
            Form::String | Form::Text if bytes.len() <= MAX_EMBSTR => Encoding::Embstr,
            _ => Encoding::Raw,
        }
    }

    /// The bytes of the entry and of all that it owns.
    pub(crate) fn bytes(self) -> usize {
        let spilled_key = Some(self.key().len()).filter(|&len| len > MAX_INLINE);
        let spilled_value = match self.0.payload() {
            Payload::Inline(_) => 0,
            Payload::Spilled(object) => size_of::<Object>() + object.heap_bytes(),
        };
        self.0.size() + spilled_key.unwrap_or(0) + spilled_value
    }

    /// The bytes of the value alone.
    #[inline]
    pub(crate) fn value_bytes(self) -> usize {
        match self.0.payload() {
            Payload::Inline(bytes) => bytes.len(),
            Payload::Spilled(object) => object.heap_bytes(),
        }
    }

    /// A deep copy.
    pub(crate) fn to_owned(self) -> Owned {
        match self.0.payload() {
            Payload::Inline(_) => Owned::Inline(self.form(), self.0.copy_inline()),
            Payload::Spilled(object) => Owned::Spilled(object.clone()),
        }
    }
}

/// A value that belongs to no key.
#[derive(Clone)]
pub(crate) enum Owned {
    /// At most [`MAX_INLINE`] bytes.
    Inline(Form, Value),
    Spilled(Object),
}

impl Owned {
    pub(crate) fn string(form: Form, bytes: Vec<u8>) -> Self {
        match bytes.len() {
            0..=MAX_INLINE => Self::Inline(form, bytes.into()),
            _ => Self::Spilled(Object::Buffer(bytes)),
        }
    }

    pub(crate) fn collection(collection: impl Variant) -> Self {
        match collection.packed() {
            Some((form, bytes)) if bytes.len() <= MAX_INLINE => Self::Inline(form, bytes.into()),
            _ => Self::Spilled(collection.into_object()),
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Inline(form, _) => form.kind(),
            Self::Spilled(object) => object.kind(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Inline(_, bytes) => bytes.len(),
            Self::Spilled(object) => object.heap_bytes(),
        }
    }
}
