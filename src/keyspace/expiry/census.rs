//! Counting a database's deadlines.

use crate::error::Result;
use crate::keyspace::access::Scope;
use crate::keyspace::database::marks;
use crate::keyspace::key::SHARDS;

/// It counts keys that have expired but are not yet reclaimed.
#[derive(Default)]
pub(crate) struct Census {
    pub(crate) keys: usize,
    pub(crate) with_deadline: usize,
    /// Over the keys that have a deadline.
    pub(crate) mean_ttl_ms: u64,
    pub(crate) with_due_fields: usize,
}

impl Scope<'_> {
    /// Looks at every key of the tables that have any deadline, and changes nothing.
    pub(crate) fn census(&self, db: u8) -> Result<Census> {
        let (mut census, mut total_ms) = (Census::default(), 0_u128);
        for index in 0..SHARDS {
            let shard = self.shard(index)?;
            let Some(table) = shard.table(db) else { continue };
            census.keys += table.len();
            if table.earliest_ms() == i64::MAX {
                continue;
            }
            for entry in table.iter() {
                census.with_due_fields += usize::from(entry.marks() & marks::EXPIRING_FIELDS != 0);
                if let Some(deadline_ms) = entry.deadline_ms() {
                    census.with_deadline += 1;
                    total_ms += deadline_ms.saturating_sub(self.now.unix_ms()).max(0) as u128;
                }
            }
        }
        census.mean_ttl_ms = (total_ms / census.with_deadline.max(1) as u128) as u64;
        Ok(census)
    }
}
