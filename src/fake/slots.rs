//! Moving a cluster's slots: at once, or key by key.

use std::ops::RangeInclusive;
use std::{ptr, thread};

use super::{FakeRedis, Node};
use crate::command::topology::{Layout, SLOTS, key_slot};

/// A slot that is on its way to another node. Dropping this [finishes](Migration::finish) the move.
///
/// The old node serves the keys that it still has. For any other it answers `ASK`, and for a mix of
/// both `TRYAGAIN`. The new node serves the slot only after `ASKING`.
#[derive(Debug)]
#[must_use = "the migration finishes when this is dropped; bind it to a name"]
pub struct Migration<'a> {
    fake: &'a FakeRedis,
    slot: u16,
}

impl FakeRedis {
    /// Gives a slot and its keys to a primary, at once. [`key_slot`] finds a key's slot.
    ///
    /// The old node then answers `MOVED`, also to the clients that are blocked on those keys, and
    /// ends the subscriptions to the slot's shard channels.
    ///
    /// # Panics
    ///
    /// If this is no cluster, the slot is above 16383, or `to` is not one of its primaries.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::fake::{FakeRedis, key_slot};
    ///
    /// let fake = FakeRedis::builder().cluster(3).start();
    /// fake.move_slot(key_slot("foo"), fake.node(0));
    /// assert_eq!(fake.node_for("foo"), fake.node(0));
    /// ```
    #[track_caller]
    pub fn move_slot(&self, slot: u16, to: Node<'_>) {
        self.move_slots([slot], to);
    }

    /// Like [`move_slot`](FakeRedis::move_slot), for any number of slots.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().cluster(2).start();
    /// fake.move_slots(0..100, fake.node(1));
    /// assert_eq!(fake.node(1).slots(), [0..=99, 8192..=16383]);
    /// ```
    #[track_caller]
    pub fn move_slots(&self, slots: impl IntoIterator<Item = u16>, to: Node<'_>) {
        let slots = Vec::from_iter(slots);
        self.check_move(&slots, to);
        self.change(|layout| assign(layout, &slots, to.index));
    }

    /// Starts to move a slot to a primary, and holds it there, with every key still on the old node.
    ///
    /// # Panics
    ///
    /// As [`move_slot`](FakeRedis::move_slot) does, and if the slot is migrating or is `to`'s.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::fake::{FakeRedis, key_slot};
    /// use redis::Commands;
    ///
    /// let fake = FakeRedis::builder().cluster(3).start();
    /// let mut old = redis::Client::open(fake.node_for("foo").url())?.get_connection()?;
    ///
    /// let migration = fake.migrate_slot(key_slot("foo"), fake.node(0));
    /// assert_eq!(old.exists::<_, bool>("foo").unwrap_err().code(), Some("ASK"));
    /// migration.finish();
    /// assert_eq!(old.exists::<_, bool>("foo").unwrap_err().code(), Some("MOVED"));
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[doc(alias = "ASK", alias = "TRYAGAIN")]
    #[track_caller]
    pub fn migrate_slot(&self, slot: u16, to: Node<'_>) -> Migration<'_> {
        self.check_move(&[slot], to);
        let has_started = self.change(|layout| {
            let target = layout.primary_of(to.index);
            let may_start =
                layout.owner(slot) != Some(target) && !layout.migrations.contains_key(&slot);
            may_start.then(|| layout.start_migration(slot, target))
        });
        assert!(has_started.flatten().is_some(), "keyloft: slot {slot} is migrating, or on {to:?}");
        Migration { fake: self, slot }
    }

    #[track_caller]
    pub(super) fn check_cluster(&self) {
        let is_cluster = self.layout().is_some_and(|layout| layout.shape.is_cluster);
        assert!(is_cluster, "keyloft: this fake is no cluster; build it with `cluster`");
    }

    #[track_caller]
    fn check_move(&self, slots: &[u16], to: Node<'_>) {
        self.check_cluster();
        assert!(slots.iter().all(|&slot| slot < SLOTS), "keyloft: the last slot is {}", SLOTS - 1);
        assert!(ptr::eq(to.fake, self) && to.is_primary(), "keyloft: {to:?} is no primary here");
    }
}

fn assign(layout: &mut Layout, slots: &[u16], to: usize) {
    let primary = layout.primary_of(to);
    layout.bump_epoch(primary);
    slots.iter().for_each(|&slot| layout.assign(slot, primary));
}

impl Node<'_> {
    /// Returns the slots that it serves. Only a cluster's primaries have any.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::builder().cluster(3).start().node(1).slots(), [5461..=10922]);
    /// ```
    #[must_use]
    pub fn slots(self) -> Vec<RangeInclusive<u16>> {
        let ranges = self.fake.layout().map(|layout| layout.ranges()).unwrap_or_default();
        ranges.into_iter().filter(|&(_, owner)| owner == self.index).map(|(it, _)| it).collect()
    }
}

impl Migration<'_> {
    /// Moves one key to the new node.
    ///
    /// # Panics
    ///
    /// If the key is in another slot.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::fake::{FakeRedis, key_slot};
    /// # let fake = FakeRedis::builder().cluster(3).start();
    /// let migration = fake.migrate_slot(key_slot("foo"), fake.node(0));
    /// migration.move_key("{foo}:1");
    /// assert_ne!(fake.node_for("{foo}:1"), fake.node_for("{foo}:2"));
    /// ```
    #[doc(alias = "MIGRATE")]
    #[track_caller]
    pub fn move_key(&self, key: impl AsRef<[u8]>) {
        let (key, slot) = (key.as_ref(), self.slot);
        assert!(key_slot(key) == slot, "keyloft: {} is not in slot {slot}", key.escape_ascii());
        self.fake.with_topology(|topology, scope| topology.move_key(scope, key));
    }

    /// Moves the remaining keys, and gives the slot to the new node.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::builder().cluster(2).start();
    /// fake.migrate_slot(0, fake.node(1)).finish();
    /// assert_eq!(fake.node(0).slots(), [1..=8191]);
    /// ```
    pub fn finish(self) {}

    /// Leaves the slot with the old node, and returns to it the keys that had moved.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::builder().cluster(2).start();
    /// fake.migrate_slot(0, fake.node(1)).cancel();
    /// assert_eq!(fake.node(0).slots(), [0..=8191]);
    /// ```
    pub fn cancel(self) {
        self.fake.change(|layout| layout.migrations.remove(&self.slot));
    }
}

impl Drop for Migration<'_> {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.fake.change(|layout| {
                if let Some(target) = layout.migrations.get(&self.slot).map(|it| it.target) {
                    assign(layout, &[self.slot], target);
                }
            });
        }
    }
}
