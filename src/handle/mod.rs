//! The typed API: a [`Store`], and handles on its keys. A method locks, finds, acts and announces.

// Rustdoc lists the methods of `Store` in the order of these groups. First, making one.
mod builder;
pub(crate) mod store;

// The handles.
mod bitmap;
mod geo;
pub(crate) mod hash;
mod hyperloglog;
mod key;
pub(crate) mod list;
mod set;
pub mod stream;
mod string;
pub(crate) mod zset;

// Calls on more than one key, and on the store as a whole.
mod cache;
pub(crate) mod database;
mod describe;
mod fork;
mod locked;
mod many;
mod pubsub;
#[cfg(feature = "lua")]
mod script_limits;

// What those take and give, and what they are made of.
mod blocking;
pub(crate) mod codec;
mod contents;
mod define;
mod expiry;
mod format;
mod input;
#[cfg(feature = "serde")]
mod json;
#[cfg(feature = "postcard")]
mod postcard;
pub(crate) mod range;
mod scan;
mod source;

pub use self::bitmap::Bitmap;
pub(crate) use self::bitmap::Unit;
pub use self::builder::Builder;
pub use self::cache::{Loaded, Removal, Stats};
pub use self::codec::{Codec, Encode};
pub use self::contents::Contents;
pub use self::expiry::{Deadline, ExpireIf, Expiry, Ttl};
pub use self::format::{Format, Formatted};
pub use self::geo::GeoRef;
pub(crate) use self::geo::{Center, SEARCH_STORED};
pub use self::hash::{FieldExpiry, FieldsIf, HashRef};
pub use self::hyperloglog::HyperLogLogRef;
pub use self::input::{Bytes, IntoKey};
#[cfg(feature = "serde")]
pub use self::json::Json;
pub use self::key::{CopyOptions, KeyRef, SortOptions};
pub use self::list::{Inserted, ListRef, ListSearch};
pub use self::locked::Locked;
#[cfg(feature = "postcard")]
pub use self::postcard::{Postcard, PostcardFormat};
pub use self::pubsub::Subscription;
pub use self::range::{Index, IndexRange};
pub use self::scan::{Cursor, Page, ScanOptions};
pub use self::set::SetRef;
pub(crate) use self::source::Access;
pub use self::source::Source;
pub use self::store::Store;
pub use self::stream::StreamRef;
pub(crate) use self::string::{Condition, Counter, FirstToLast};
pub use self::string::{IncrOptions, Incremented, SetIf, StringRef};
pub use self::zset::{ByteRange, Selection, ZSetRef};
pub(crate) use self::zset::{pop_first_scored, pop_scored_undoably};
