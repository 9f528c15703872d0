//! One key's value, and Redis's rules for it. Nothing here knows about locks or other keys.

pub(crate) mod bitmap;
mod collection;
mod deadline;
mod form;
pub(crate) mod geo;
pub(crate) mod hash;
pub(crate) mod hyperloglog;
pub(crate) mod lcs;
pub(crate) mod list;
mod rules;
pub(crate) mod sample;
pub(crate) mod set;
pub(crate) mod sort;
mod stored;
pub(crate) mod stream;
mod variants;
pub(crate) mod zset;

pub(crate) use self::collection::{Collection, InPlace};
pub(crate) use self::deadline::NewDeadline;
pub use self::form::Encoding;
pub(crate) use self::form::Form;
pub(crate) use self::rules::Rules;
pub use self::rules::{Limits, ListLimit};
pub(crate) use self::stored::{Owned, Stored};
pub(crate) use self::variants::{Object, Variant};
