//! Hearing of the keys that expire or are evicted.

use std::sync::Arc;

use crate::cause::Cause;
use crate::handle::{Builder, Contents, Store};
use crate::value::Value;

/// A key that expired or was evicted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Removal {
    /// Its name.
    pub key: Value,
    /// Why it went.
    pub cause: Cause,
    /// What it held.
    pub value: Contents,
}

impl Builder {
    /// Calls `listener` for each key that expires or is evicted, with the key's database.
    ///
    /// Calls come one at a time and in order, with no lock of the store held. If it panics, the panic
    /// hook reports that, and the call that removed the key goes on.
    ///
    /// It runs on the thread whose call removed the key, before that returns. If it is busy with other
    /// keys, the call does not wait, and a background thread delivers later; [`Store::reclaim`] waits
    /// for that. Only when a sixteenth of `max_memory`, or else 16 MiB, is waiting for it do calls that
    /// remove keys wait too.
    ///
    /// It may use the store, and what that removes is heard of afterwards. So that this cannot go on
    /// for ever, its writes get [`Error::OutOfMemory`](crate::Error::OutOfMemory) in place of evicting
    /// once they have caused about 2,000 removals on account of one call.
    ///
    /// It may use other stores too, whose listeners may then hear of it a moment later. If it asks
    /// for a key that another caller is loading, it does not wait, but runs its own loader and does
    /// not store the result.
    ///
    /// Use the `&Store` that it gets: a clone of the store inside it would never be dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::mpsc;
    /// use keyloft::{Cause, Contents, Store};
    ///
    /// let (sender, removals) = mpsc::channel();
    /// let cache = Store::builder()
    ///     .max_keys(1)
    ///     .on_removal(move |_, removal| sender.send(removal).unwrap())
    ///     .build();
    /// cache.string("old").set("news")?;
    /// cache.string("new").set("story")?;
    ///
    /// let removal = removals.try_recv().unwrap();
    /// assert_eq!((removal.key, removal.cause), ("old".into(), Cause::Evicted));
    /// assert_eq!(removal.value, Contents::String("news".into()));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "eviction_listener")]
    pub fn on_removal(
        mut self,
        listener: impl Fn(&Store, Removal) + Send + Sync + 'static,
    ) -> Self {
        self.settings.listener = Some(Arc::new(move |keyspace, key, cause, value| {
            let removal = Removal { key: key.name, cause, value: Contents::from_owned(value) };
            listener(&Store { keyspace, db: key.db }, removal);
        }));
        self
    }
}
