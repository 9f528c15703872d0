//! Reporting a store's statistics through the `metrics` crate.

use std::sync::Arc;

use super::Stats;
use crate::engine::metrics::{Figures, Reporter};
use crate::handle::{Builder, Store};

impl Builder {
    /// Has a background thread report the store's [`Stats`] to the `metrics` crate's recorder once
    /// a second, with this name as the label `name`. `docs/cache.md` lists the metrics.
    ///
    /// # Examples
    ///
    /// ```
    /// let sessions = keyloft::Store::builder().name("sessions").build();
    /// ```
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }
}

impl Store {
    pub(in crate::handle) fn start_reporting(&self, name: String) {
        let keyspace = Arc::downgrade(&self.keyspace);
        let figures = move || {
            let Stats { hits, misses, expired, evicted, keys, bytes } =
                Self { keyspace: keyspace.upgrade()?, db: 0 }.stats();
            Some(Figures { hits, misses, expired, evicted, loads: None, keys, bytes })
        };
        self.keyspace
            .reporter
            .get_or_init(|| Reporter::new(name, figures).owned_by(&Arc::downgrade(&self.keyspace)))
            .start();
    }
}
