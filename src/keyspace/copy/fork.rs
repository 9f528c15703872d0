//! Copying a whole keyspace.

use std::sync::Arc;

use crate::clock::Clock;
use crate::error::Result;
use crate::keyspace::key::{DATABASES, Shards};
use crate::keyspace::{Bounds, Keyspace, Settings};

impl Keyspace {
    /// Makes a keyspace with the same settings and data, and no listener or observers.
    ///
    /// It hashes and shards as this one does, so that tables are copied whole. Each holds
    /// only its own shard for that, and is then taken back to the instant when the fork began.
    pub(crate) fn fork(&self, clock: Option<Arc<dyn Clock>>) -> Result<Arc<Self>> {
        let (mut rngs, mut tracks_idle_time) = (Vec::new(), false);
        let (settings, bounds, sources, mut frozen) =
            self.with_scope(Shards::ALL, |scope| -> Result<_> {
                scope.each_shard(|shard| {
                    rngs.push(shard.rng.clone());
                    tracks_idle_time = shard.tracks_idle_time;
                })?;
                let settings = Settings {
                    clock: clock.unwrap_or_else(|| Arc::clone(&self.clock)),
                    seed: None,
                    limits: scope.limits()?,
                    bounds: Bounds::default(),
                    listener: None,
                    notifications: scope.notifications()?,
                    tracks_idle_time,
                    works_in_background: self.works_in_background,
                    #[cfg(feature = "lua")]
                    script_limits: self.script_limits,
                };
                Ok((settings, self.bounds(), self.libraries.sources(), scope.freeze(self)?))
            })??;

        let copy = Self::with_layout(settings, self.hasher.clone(), self.shard_count());
        if !self.has_active_expiry() {
            copy.set_active_expiry(false);
        }
        let mut tables: Vec<_> = rngs.iter().map(|_| Vec::new()).collect();
        for db in 0..DATABASES as u8 {
            for index in frozen.unread_shards(db) {
                let (mut database, capture) = frozen.with_capture((index, db), |shard, at| {
                    let capture = shard.end_capture(at);
                    (capture.with_database(&shard.databases, Clone::clone), capture)
                })?;
                frozen.mark_read((index, db));
                capture.rewind(&mut database);
                tables[index].push((db, database));
            }
        }
        let mut shards = tables.into_iter().zip(rngs);
        copy.with_scope(Shards::ALL, |scope| {
            copy.libraries.replace(sources);
            scope.each_shard(|shard| {
                let Some((databases, rng)) = shards.next() else { return };
                for (db, database) in databases {
                    shard.database(db).replace_contents(database);
                }
                shard.rng = rng;
                shard.refresh_earliest();
            })?;
            scope.set_bounds(bounds)
        })??;
        Ok(copy)
    }
}
