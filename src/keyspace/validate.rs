//! Recounting all that the keyspace keeps running totals of, for tests.

use super::Keyspace;
use super::database::{Usage, marks};
use super::key::{Shards, shard_of};
use super::shard::Shard;
use crate::encoding::table::Payload;
use crate::error::Result;

impl Keyspace {
    /// Panics if any total, queue or noted deadline disagrees with the keys.
    pub(crate) fn validate(&self) -> Result<()> {
        self.with_scope(Shards::ALL, |scope| {
            let (mut reported, mut in_budget) = ([Usage::default(); 2], None);
            scope.each_shard(|shard| {
                self.validate_keys(shard);
                if let Some(account) = &shard.account {
                    let [all, expiring] = account.validate(&shard.databases);
                    reported = [reported[0] + all, reported[1] + expiring];
                    in_budget = Some(account.reported_by_all());
                }
            })?;
            assert_eq!(in_budget.unwrap_or_default(), reported, "the budget, and its shards");
            Ok(())
        })?
    }

    fn validate_keys(&self, shard: &Shard) {
        for database in &shard.databases {
            database.validate();
            let earliest_ms = database.table().earliest_ms().max(shard.earliest_ms());
            database.table().for_each(|entry| {
                assert_eq!(shard_of(self.hash(entry.key())), shard.index, "a key's shard");
                let fields_due_ms = match entry.payload() {
                    Payload::Spilled(object) => object.next_due_ms(),
                    Payload::Inline(_) => None,
                };
                assert!(fields_due_ms.is_none() || entry.marks() & marks::EXPIRING_FIELDS != 0);
                for due_ms in entry.deadline_ms().into_iter().chain(fields_due_ms) {
                    assert!(due_ms >= earliest_ms, "no sweep would come by at {due_ms}");
                }
            });
        }
        assert!(shard.earliest_ms() >= self.deadlines.earliest_ms().unwrap_or(i64::MAX));
    }
}
