//! [`Contents`]: a whole value, as plain Rust data.

use super::stream::Entry;
use crate::encoding::table::Payload;
use crate::kind::Kind;
use crate::object::hash::Hash;
use crate::object::list::List;
use crate::object::set::Set;
use crate::object::stream::Stream;
use crate::object::zset::ZSet;
use crate::object::{Form, Object, Owned, Variant};
use crate::stream_id::StreamId;
use crate::value::Value;

/// A copy of all that a key holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Contents {
    /// A string, a bitmap or a HyperLogLog.
    String(Value),
    /// A list's elements, from front to back.
    List(Vec<Value>),
    /// A hash's fields and values, in no particular order.
    Hash(Vec<(Value, Value)>),
    /// A set's members, in no particular order.
    Set(Vec<Value>),
    /// A sorted set's members and scores, lowest first.
    ZSet(Vec<(Value, f64)>),
    /// A stream's entries, oldest first.
    Stream(Vec<Entry>),
}

impl Contents {
    pub(crate) fn from_owned(value: Owned) -> Self {
        match value {
            Owned::Inline(form, bytes) => Self::copy(form, Payload::Inline(&bytes)),
            Owned::Spilled(object) => Self::copy(Form::Edited, Payload::Spilled(&object)),
        }
    }

    /// `form` matters only for what is inline.
    pub(crate) fn copy(form: Form, value: Payload<'_, &Object>) -> Self {
        let kind = match value {
            Payload::Inline(_) => form.kind(),
            Payload::Spilled(object) => object.kind(),
        };
        match kind {
            Kind::String => Self::String(match value {
                Payload::Inline(bytes) => bytes.into(),
                Payload::Spilled(Object::Shared(bytes)) => bytes.clone().into(),
                Payload::Spilled(Object::Buffer(bytes)) => bytes.into(),
                Payload::Spilled(_) => unreachable!("its kind was looked at"),
            }),
            Kind::Hash => Self::Hash(view::<Hash>(form, value).pairs()),
            Kind::List => {
                let list = view::<List>(form, value);
                Self::List(list.range(0..list.len()))
            }
            Kind::Set => Self::Set(view::<Set>(form, value).members()),
            Kind::ZSet => {
                let members = view::<ZSet>(form, value);
                Self::ZSet(members.copy(0..members.len(), false))
            }
            Kind::Stream => {
                let all = StreamId::MIN..=StreamId::MAX;
                Self::Stream(view::<Box<Stream>>(form, value).range(all, usize::MAX))
            }
        }
    }
}

fn view<'a, C: Variant>(form: Form, value: Payload<'a, &'a Object>) -> C::View<'a> {
    match value {
        Payload::Inline(bytes) => C::view_packed(form, bytes),
        Payload::Spilled(object) => C::of(object).expect("its kind was looked at").view(),
    }
}
