//! Loading what is missing, once for all who ask.
//!
//! A [`Call`] is one caller's part in the load of one key. `single` and `batch` drive calls to
//! their end, on a thread or in a future.

mod batch;
mod call;
mod single;
mod spawn;

pub(super) use self::batch::{Batch, Loaded, many};
pub(super) use self::call::Cached;
pub(super) use self::single::{one, one_async};
pub use self::spawn::LoadTask;
pub(super) use self::spawn::{block_on, task};
pub(super) use crate::engine::loads::Wants;
