//! The function libraries of each shard.
//!
//! A cluster's clients load a library on every primary, so each needs a list of its own. The store
//! shows the list that changed last. If the store's is changed in another way, every shard gets it.

use std::sync::Arc;

use crate::keyspace::{Keyspace, Sources};

pub(super) struct Libraries {
    /// The store's, when they were last looked at.
    seen: Sources,
    by_shard: Vec<Sources>,
}

impl Libraries {
    pub(super) fn new(shards: usize) -> Self {
        Self { seen: Sources::default(), by_shard: vec![Sources::default(); shards] }
    }

    pub(super) fn of(&mut self, shard: usize, keyspace: &Keyspace) -> &mut Sources {
        let sources = keyspace.libraries.sources();
        if !Arc::ptr_eq(&sources, &self.seen) {
            self.by_shard.fill(Arc::clone(&sources));
            self.seen = sources;
        }
        &mut self.by_shard[shard]
    }

    pub(super) fn replace(&mut self, shard: usize, keyspace: &Keyspace, sources: Sources) {
        *self.of(shard, keyspace) = Arc::clone(&sources);
        keyspace.libraries.replace(Arc::clone(&sources));
        self.seen = sources;
    }
}
