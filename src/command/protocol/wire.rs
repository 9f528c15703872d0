//! The versions of the wire protocol.

use crate::reply::Reply;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

impl Protocol {
    /// A push, or in RESP2 an array.
    pub(crate) fn push(self, items: Vec<Reply>) -> Reply {
        match self {
            Self::Resp2 => Reply::Array(items),
            Self::Resp3 => Reply::Push(items),
        }
    }
}
