//! Getting from a locked shard to one of its keys.

use super::Slot;
use crate::carry::carry;
use crate::clock::Now;
use crate::encoding::table::{Glance, Position};
use crate::keyspace::key::KeyId;
use crate::keyspace::shard::{NoSiblings, Shard, Siblings, is_plain_and_live, is_settled_for_good};
use crate::object::Stored;

impl Shard {
    /// Looks a key up as a read does: expires it if due, counts the hit or miss, and notes the use.
    #[inline(always)]
    pub(in crate::keyspace) fn read<R>(
        &mut self,
        key: KeyId<'_>,
        now: &Now<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> R,
    ) -> R {
        let stored = match self.read_fast(key, now) {
            Some(stored) => stored,
            None => self.read_slow(key.name, key.hash, key.db, now),
        };
        read(stored)
    }

    /// A read that has more to search, or something to expire, stamp or notify of.
    #[inline(always)]
    pub(in crate::keyspace) fn read_slow(
        &mut self,
        name: &[u8],
        hash: u64,
        db: u8,
        now: &Now<'_>,
    ) -> Option<Stored<'_>> {
        let at = self.count_use(name, hash, db, now)?;
        Some(Stored(self.databases[usize::from(db)].table().entry(at)))
    }

    #[cold]
    #[inline(never)]
    fn count_use(&mut self, name: &[u8], hash: u64, db: u8, now: &Now<'_>) -> Option<Position> {
        let mut slot = Slot::open(self, KeyId { hash, db, name }, now, &NoSiblings);
        slot.count_lookup();
        slot.touch();
        slot.position()
    }

    /// The key's slot, if nobody observes the shard, it has no bounds, and nothing is due.
    #[inline(always)]
    pub(in crate::keyspace) fn quiet_slot<'a>(
        &'a mut self,
        key: KeyId<'a>,
        now: &'a Now<'a>,
    ) -> Option<Slot<'a>> {
        if self.account.is_some() || self.observers.is_active() || self.tracks_idle_time {
            return None;
        }
        let at = match self.table(key.db)?.glance(key.hash, key.name) {
            Glance::Found((at, entry))
                if is_settled_for_good(entry) || is_plain_and_live(entry, now) =>
            {
                Some(at)
            }
            Glance::Absent => None,
            Glance::Found(_) | Glance::Unsure => return None,
        };
        Some(Slot { shard: self, key, now, siblings: &NoSiblings, at, is_quiet: true })
    }

    /// Opens a key for `change`, and queues it for eviction if it is new.
    #[inline(always)]
    pub(in crate::keyspace) fn open<R>(
        &mut self,
        key: KeyId<'_>,
        now: &Now<'_>,
        siblings: &dyn Siblings,
        change: impl FnOnce(&mut Slot<'_>) -> R,
    ) -> R {
        let mut slot = Slot::open(self, key, now, siblings);
        let result = change(&mut slot);
        carry(
            result,
            #[inline(always)]
            || {
                if slot.is_bounded() {
                    slot.enrol();
                }
            },
        )
    }
}

impl Slot<'_> {
    #[inline(never)]
    fn enrol(&mut self) {
        if let Some((account, at)) = self.shard.account.as_mut().zip(self.at) {
            account.enrol(&mut self.shard.databases, self.key.db.into(), at, self.key.hash);
        }
    }
}
