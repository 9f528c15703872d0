//! What native functions remember during one run.

#![deny(unsafe_code)]

use super::stack::Ref;
use crate::lua::metadata::Flags;
use crate::value::Value;

#[derive(Default)]
pub(crate) struct State {
    /// The script has called `redis.setresp(3)`.
    pub(crate) speaks_resp3: bool,
    pub(crate) has_tuned_collector: bool,
    /// While a library is loading, the functions that it has registered.
    pub(crate) registered: Option<Vec<Function>>,
}

/// A function that a library has registered.
pub(crate) struct Function {
    pub(crate) name: Value,
    pub(crate) description: Option<Value>,
    pub(crate) flags: Flags,
    pub(crate) code: Ref,
}
