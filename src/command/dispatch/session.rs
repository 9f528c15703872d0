//! What is kept for each client, and for all of a store's clients together.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::command::client::Login;
use crate::command::transaction::{Transaction, Watch};
use crate::value::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

/// One client's state.
#[derive(Default)]
pub(crate) struct Session {
    pub(crate) id: u64,
    pub(crate) db: u8,
    pub(crate) protocol: Protocol,
    /// What has been queued since `MULTI`.
    pub(crate) transaction: Option<Transaction>,
    pub(crate) watch: Watch,
    pub(crate) needs_auth: bool,
    pub(crate) has_quit: bool,
    pub(crate) labels: Labels,
}

/// What a client has said about itself. Empty means not said.
#[derive(Default)]
pub(crate) struct Labels {
    pub(crate) name: Value,
    pub(crate) library: Value,
    pub(crate) library_version: Value,
}

/// What the clients of one store share. The store owns it, so it must not own the store.
#[derive(Default)]
pub(crate) struct Server {
    last_client_id: AtomicU64,
    pub(crate) login: Mutex<Option<Login>>,
}

impl Server {
    pub(crate) fn new_session(&self, db: u8) -> Session {
        let id = self.last_client_id.fetch_add(1, Ordering::Relaxed) + 1;
        Session { id, db, ..Session::default() }
    }
}
