//! Copying a whole keyspace.

use std::sync::Arc;

use crate::clock::Clock;
use crate::error::Result;
use crate::keyspace::key::Shards;
use crate::keyspace::{Bounds, Keyspace, Settings};

impl Keyspace {
    /// Makes a keyspace with the same settings and data, and no listener or observers.
    ///
    /// It hashes and shards as this one does, so that tables are copied whole.
    pub(crate) fn fork(&self, clock: Option<Arc<dyn Clock>>) -> Result<Arc<Self>> {
        let (mut shards, mut tracks_idle_time) = (Vec::new(), false);
        let (settings, bounds, sources) =
            self.with_scope(Shards::ALL, |scope| -> Result<_> {
                scope.each_shard(|shard| {
                    shards.push((shard.databases.clone(), shard.rng.clone()));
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
                Ok((settings, self.bounds(), self.libraries.sources()))
            })??;

        let copy = Self::with_layout(settings, self.hasher.clone(), self.shard_count());
        if !self.has_active_expiry() {
            copy.set_active_expiry(false);
        }
        let mut shards = shards.into_iter();
        copy.with_scope(Shards::ALL, |scope| {
            copy.libraries.replace(sources);
            scope.each_shard(|shard| {
                let Some((databases, rng)) = shards.next() else { return };
                (shard.databases, shard.rng) = (databases, rng);
                shard.refresh_earliest();
            })?;
            scope.set_bounds(bounds)
        })??;
        Ok(copy)
    }
}
