//! Taking the keys that expire or are evicted to the store's listener.

use std::sync::{Arc, Weak};

use super::keyspace::{Keyspace, Listener};
use super::reentry::is_under_a_lock;
use crate::engine::background::{TIME_SLICE, Task};
use crate::engine::listener::{Delivery, Notices, Receipt};
use crate::keyspace::notify::Notice;

/// How much may wait for the listener, in a store with no bound on memory.
const MOST_BYTES: usize = 16 << 20;
/// The same in any store, at the least: what a sweep of one segment of short values queues.
const LEAST_BYTES: usize = 512 << 10;

/// Each notice keeps the store alive, so that the listener hears of it though the store was dropped.
type Queued = (Arc<Keyspace>, Notice);

pub(super) struct Listening {
    listener: Listener,
    notices: Notices<Queued>,
    task: Task,
}

impl Listening {
    pub(super) fn new(listener: Listener, keyspace: &Weak<Keyspace>) -> Self {
        let task = Keyspace::task(keyspace, |keyspace| {
            keyspace.with_notices(|notices, how| notices.deliver_for(TIME_SLICE, how));
            None
        });
        Self { listener, notices: Notices::new(), task }
    }
}

impl Keyspace {
    pub(super) fn queue_notices(&self, notices: Vec<Notice>) -> Option<Receipt> {
        let listening = self.listener.as_ref().filter(|_| !notices.is_empty())?;
        let notices = notices.into_iter().map(|notice| {
            let bytes = notice.key.name.len() + notice.value.bytes();
            ((self.to_arc(), notice), bytes)
        });
        Some(listening.notices.push(notices, !is_under_a_lock()))
    }

    pub(super) fn deliver(&self, receipt: &Receipt, has_swept_notices: bool) {
        self.with_notices(|notices, how| match has_swept_notices {
            true => notices.deliver_later(receipt, how),
            false => notices.deliver_own(receipt, how),
        });
    }

    /// Returns once the listener has heard of every key that has gone so far.
    pub(in crate::keyspace) fn deliver_all(&self) {
        self.with_notices(|notices, how| notices.deliver_all(how));
    }

    fn with_notices(&self, deliver: impl FnOnce(&Notices<Queued>, &Delivery<'_, Queued>)) {
        let Some(Listening { listener, notices, task }) = &self.listener else { return };
        let background: &dyn Fn() = &|| task.run_now();
        let how = Delivery {
            listener: &|(keyspace, Notice { key, cause, value })| {
                listener(keyspace, key, cause, value)
            },
            background: self.works_in_background.then_some(background),
            may_wait: !is_under_a_lock(),
            most_bytes: self.most_queued_bytes(MOST_BYTES).max(LEAST_BYTES),
        };
        deliver(notices, &how);
    }
}
