//! Removing entries. Each way also cancels the loads that could bring an old value back.

use std::hash::{BuildHasher, Hash};

use equivalent::Equivalent;

use super::Cache;
use super::iter::Cursor;
use crate::cache::table::Ref;
use crate::cause::Cause;

/// The most entries that are removed before the lock is released.
const SLICE: usize = 256;

impl<K, V, S: BuildHasher> Cache<K, V, S> {
    /// Removes the key, and returns a clone of its value.
    ///
    /// If the key is being loaded, that value is not stored. So it is safe to call this after
    /// changing what the loader reads. A stale value or a remembered absence goes too.
    ///
    /// # Examples
    ///
    /// ```
    /// let cache = keyloft::Cache::new(100);
    /// cache.insert(7, "Mina");
    /// assert_eq!([cache.remove(&7), cache.remove(&7)], [Some("Mina"), None]);
    /// ```
    pub fn remove<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> Option<V>
    where
        V: Clone,
    {
        self.take(key, |node| node.to_owned())?.get().value().cloned()
    }

    /// Like [`remove`](Cache::remove), but only returns whether there was a value.
    #[doc(alias = "invalidate")]
    pub fn delete<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> bool {
        self.take(key, |node| node.value().is_some()) == Some(true)
    }

    /// Returns what `keep` makes of the key's node, if that was live.
    fn take<Q, R>(&self, key: &Q, keep: impl FnOnce(Ref<'_, K, V>) -> R) -> Option<R>
    where
        Q: Hash + Equivalent<K> + ?Sized,
    {
        let (hash, is_key) = (self.hash(key), |other: &K| key.equivalent(other));
        let mut locked = self.shared.lock(self.shared.shard_of(hash));
        let place = locked.find(hash, is_key).map(|(place, _)| place);
        locked.cancel_load(hash, is_key);
        let taken = place
            .map(|place| (keep(locked.table.get(place)), locked.take_out(place, Cause::Removed)));
        locked.unlock();
        taken.and_then(|(kept, was_live)| was_live.then_some(kept))
    }
}

impl<K, V, S> Cache<K, V, S> {
    /// Removes every entry, and cancels every load.
    ///
    /// It empties one shard after another, so an entry that is written during the call may stay.
    /// A large cache's values are dropped in the background. With a listener it takes O(N) time.
    #[doc(alias = "invalidate_all")]
    pub fn clear(&self) {
        self.shared.clear();
    }

    /// Removes the entries that `is_chosen` accepts, and returns how many. Takes O(N) time.
    ///
    /// The closure runs with no lock held, and sees stale values too. An entry that is written
    /// during the call may stay. Since their values are not known yet, all loads in flight are
    /// cancelled, and all remembered absences go.
    ///
    /// # Examples
    ///
    /// ```
    /// let cache = keyloft::Cache::new(100);
    /// (0..10).for_each(|number| cache.insert(number, number * number));
    /// assert_eq!(cache.remove_if(|_, &square| square > 50), 2);
    /// ```
    #[doc(alias = "invalidate_entries_if", alias = "retain")]
    pub fn remove_if(&self, mut is_chosen: impl FnMut(&K, &V) -> bool) -> usize {
        for shard in self.shared.shards() {
            let mut locked = self.shared.lock(shard);
            locked.cancel_all_loads();
            locked.unlock();
        }
        let (mut cursor, mut removed) = (Cursor::default(), 0);
        while let Some((shard, mut nodes)) = cursor.next(&self.shared) {
            nodes.retain(|node| node.get().value().is_none_or(|v| is_chosen(node.get().key(), v)));
            let mut locked = self.shared.lock(shard);
            for node in nodes.iter().map(|node| node.get()) {
                if let Some(place) = locked.find_node(node.id(), node.address()) {
                    let was_live = locked.take_out(place, Cause::Removed);
                    removed += usize::from(was_live && node.value().is_some());
                }
            }
            locked.unlock();
        }
        removed
    }

    /// Removes the entries that have this tag, and returns how many. A load in flight whose value
    /// turns out to have the tag is cancelled too.
    ///
    /// It takes O(log N) time for each of the tag's entries, and about a microsecond besides.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::Cache;
    ///
    /// let pages: Cache<(u64, &str), String> =
    ///     Cache::builder().tags(|(user, _), _| [format!("user:{user}")]).build();
    /// pages.insert((7, "profile"), "…".into());
    /// pages.insert((7, "orders"), "…".into());
    /// pages.insert((8, "profile"), "…".into());
    /// assert_eq!(pages.remove_tag("user:7"), 2);
    /// ```
    ///
    /// # Panics
    ///
    /// If the cache was built with no [`tags`](super::Builder::tags), where it would leave the
    /// entries that you meant.
    #[track_caller]
    pub fn remove_tag(&self, tag: impl AsRef<[u8]>) -> usize {
        assert!(self.shared.callbacks.tags.is_some(), "`remove_tag` needs a cache with `tags`");
        let (tag, mut removed) = (self.shared.settings.hash_tag(tag.as_ref()), 0);
        for shard in self.shared.shards() {
            let (mut locked, mut from, mut steps) = (self.shared.lock(shard), 0, 0);
            match locked.loads.is_empty() {
                true => locked.removals.forget(),
                false => locked.removals.add(tag),
            }
            while let Some((address, id)) = locked.tags.next(tag, from) {
                let place = locked.find_node(id, address).expect("a tagged node is linked");
                removed += usize::from(locked.take_out(place, Cause::Removed));
                (from, steps) = (address + 1, steps + 1);
                if steps % SLICE == 0 {
                    locked.unlock();
                    locked = self.shared.lock(shard);
                }
            }
            locked.unlock();
        }
        removed
    }
}
