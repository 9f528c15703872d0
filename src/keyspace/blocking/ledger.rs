//! What the undoable pops of one key share, so that they can be undone in any order.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::list_order::ListOrder;
use crate::cause::Cause;
use crate::engine::sync::Mutex;
use crate::error::Result;
use crate::keyspace::access::Scope;
use crate::keyspace::key::{KeyId, OwnedKey};
use crate::keyspace::slot::Slot;
use crate::kind::Kind;
use crate::object::{Owned, Stored};
use crate::value::Value;

/// The ledgers that are in use, by their keys' databases and names.
pub(super) type Ledgers = Arc<Mutex<BTreeMap<(u8, Value), Weak<Ledger>>>>;

/// It lasts for as long as some pop of its key may yet be undone.
pub(crate) struct Ledger {
    key: OwnedKey,
    ledgers: Ledgers,
    /// Used only under the key's shard. It is taken out for that, so no lock is held over a write.
    returned: Mutex<Returned>,
}

/// What has been put back, and may still be in the key.
#[derive(Default)]
pub(crate) struct Returned {
    pub(crate) elements: ListOrder,
    /// For each member of a sorted set, the number of the pop that had it, and its score.
    pub(crate) members: BTreeMap<Value, (u64, f64)>,
    /// The number of the last pop from a sorted set.
    pub(crate) last_pop: u64,
    /// The deadline that putting back has given the key.
    deadline_ms: Option<i64>,
}

impl Scope<'_> {
    pub(crate) fn ledger(&self, key: KeyId<'_>) -> Arc<Ledger> {
        let ledgers = &self.keyspace.waiters().ledgers;
        let mut by_key = ledgers.lock();
        let entry = by_key.entry((key.db, key.name.into())).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let (key, ledgers, returned) = (key.to_owned(), Arc::clone(ledgers), Mutex::default());
            let ledger = Arc::new(Ledger { key, ledgers, returned });
            *entry = Arc::downgrade(&ledger);
            ledger
        })
    }

    /// The key's deadline. An undoable pop asks first, since it may delete the key.
    pub(crate) fn deadline_ms(&self, key: KeyId<'_>) -> Result<Option<i64>> {
        self.open(key, |slot| Ok(slot.stored().and_then(Stored::deadline_ms)))
    }
}

impl Ledger {
    pub(crate) fn key(&self) -> KeyId<'_> {
        self.key.id()
    }

    /// The key's shard must be held.
    pub(crate) fn edit<R>(&self, edit: impl FnOnce(&mut Returned) -> R) -> R {
        let mut returned = std::mem::take(&mut *self.returned.lock());
        let result = edit(&mut returned);
        *self.returned.lock() = returned;
        result
    }

    /// Whether the key can take back elements of a `kind` that had this deadline.
    pub(crate) fn accepts(slot: &Slot<'_>, kind: Kind, deadline_ms: Option<i64>) -> bool {
        match slot.stored() {
            Some(stored) => stored.kind() == kind,
            None => deadline_ms.is_none_or(|deadline_ms| !slot.now().has_reached(deadline_ms)),
        }
    }

    /// Has `insert` put back elements that had this deadline. If the key does not accept them, the
    /// store's listener is told of the value that `lost` makes of them.
    pub(crate) fn put_back(
        &self,
        scope: &Scope<'_>,
        (kind, deadline_ms): (Kind, Option<i64>),
        insert: impl FnOnce(&mut Slot<'_>, &mut Returned) -> Result<()>,
        lost: impl FnOnce(&Slot<'_>) -> Owned,
    ) -> Result<()> {
        scope.open(self.key(), |slot| {
            let old = slot.stored().map(Stored::deadline_ms);
            if !Self::accepts(slot, kind, deadline_ms) {
                if slot.shard().observers.has_listener {
                    let cause = if old.is_some() { Cause::Evicted } else { Cause::Expired };
                    let value = lost(slot);
                    slot.shard().observers.pass_to_listener(self.key.clone(), cause, value);
                }
                return Ok(());
            }
            self.edit(|returned| {
                if old.is_none() {
                    returned.elements.clear();
                    returned.members.clear();
                }
                insert(slot, returned)?;
                returned.deadline_ms = match old {
                    None => deadline_ms,
                    // Where pops had different deadlines, no element may expire early.
                    Some(Some(old_ms)) if returned.deadline_ms == Some(old_ms) => {
                        deadline_ms.map(|own_ms| own_ms.max(old_ms))
                    }
                    Some(_) => return Ok(()),
                };
                slot.set_deadline(returned.deadline_ms);
                Ok(())
            })
        })
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        let (mut by_key, key) = (self.ledgers.lock(), (self.key.db, self.key.name.clone()));
        // Another may have taken its place while it waited for the lock.
        if by_key.get(&key).is_some_and(|ledger| ledger.strong_count() == 0) {
            by_key.remove(&key);
        }
    }
}
