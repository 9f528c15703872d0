//! Counting a database's deadlines.

use crate::error::Result;
use crate::keyspace::access::Scope;
use crate::keyspace::database::marks;
use crate::keyspace::key::SHARDS;

type Filter<'a> = &'a dyn Fn(&[u8]) -> bool;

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
    /// Counts the keys that `filter` picks, and changes nothing. Without one, it looks only into
    /// the tables that have any deadline.
    pub(crate) fn census(&self, db: u8, filter: Option<Filter<'_>>) -> Result<Census> {
        let (mut census, mut total_ms) = (Census::default(), 0_u128);
        for index in 0..SHARDS {
            let shard = self.shard(index)?;
            let Some(table) = shard.table(db) else { continue };
            if filter.is_none() && table.earliest_ms() == i64::MAX {
                census.keys += table.len();
                continue;
            }
            for entry in table.iter().filter(|entry| filter.is_none_or(|picks| picks(entry.key())))
            {
                census.keys += 1;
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
