//! Calls on many keys, each at one instant.

use smallvec::SmallVec;

use super::source::Access;
use super::string::Condition;
use super::{Bytes, Encode, Expiry, Locked, SetIf, Store};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::keyspace::{BATCH, Event, Free, KeyId, NewDeadline, Slot, Usage};
use crate::value::Value;

/// Gives a `Store` or a `Locked` the calls on many keys.
macro_rules! calls_on_many_keys {
    ($source:ty) => {
        impl $source {
            /// Returns the string of each key, in order. A key that is absent, or holds another
            /// type, gives `None`. Takes O(keys) time, and less for each than separate calls do.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            /// store.string("a").set(1)?;
            /// assert_eq!(store.get_many(["a", "b"])?, [Some("1".into()), None]);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[doc(alias = "MGET")]
            #[inline]
            pub fn get_many(
                &self,
                keys: impl IntoIterator<Item: AsRef<[u8]>>,
            ) -> Result<Vec<Option<Value>>> {
                self.lock_named(&[], keys, |locked, keys| locked.get_each(keys, |value| value))
            }

            /// Makes each key a string with no deadline. Of two pairs with one key, the later
            /// wins. Takes O(pairs) time.
            ///
            /// # Errors
            ///
            /// [`Error::TooLarge`] if a value is past 512 MiB. Then no key is written.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            /// store.set_many([("a", 1), ("b", 2)])?;
            /// assert_eq!(store.len(), 2);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[doc(alias = "MSET")]
            pub fn set_many(
                &self,
                pairs: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode)>,
            ) -> Result<()> {
                self.set_many_if(pairs, SetIf::Always, Expiry::Never).map(drop)
            }

            /// Sets all the strings and their deadline if `condition` holds for every key, and
            /// otherwise none. Returns whether it did. Takes O(pairs) time.
            ///
            /// # Errors
            ///
            /// As for [`StringRef::set_if`](crate::StringRef::set_if). Then no key is written.
            ///
            /// # Examples
            ///
            /// ```
            /// use std::time::Duration;
            /// use keyloft::SetIf;
            /// # let store = keyloft::Store::new();
            ///
            /// let hold = Duration::from_secs(600);
            /// assert!(store.set_many_if([("seat:1", "Mina"), ("seat:2", "Mina")], SetIf::Absent, hold)?);
            /// assert!(!store.set_many_if([("seat:2", "Ola"), ("seat:3", "Ola")], SetIf::Absent, hold)?);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[doc(alias = "MSETNX", alias = "MSETEX")]
            pub fn set_many_if(
                &self,
                pairs: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode)>,
                condition: SetIf<'_>,
                expiry: impl Into<Expiry>,
            ) -> Result<bool> {
                let mut kept = SmallVec::<[_; 16]>::new();
                kept.extend(pairs);
                let mut values = SmallVec::<[Bytes<'_>; 16]>::new();
                values.reserve(kept.len());
                for (_, value) in &kept {
                    values.push(value.encode()?);
                }
                let expiry = expiry.into();
                self.lock_named(&[], kept.iter().map(|(key, _)| key), |locked, keys| {
                    locked.set_each(keys, &values, condition, expiry)
                })
            }

            /// Deletes the keys, and returns how many existed. Takes time in proportion to the
            /// keys and their values.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            /// store.set_many([("a", 1), ("b", 2)])?;
            /// assert_eq!(store.delete_many(["a", "b", "c"])?, 2);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[doc(alias = "DEL")]
            pub fn delete_many(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<usize> {
                count_keys(self, keys, |slot| slot.delete())
            }

            /// Like [`delete_many`](Self::delete_many), in O(keys) time: the store's thread frees
            /// the large values.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            /// store.set_many([("a", 1), ("b", 2)])?;
            /// assert_eq!(store.unlink_many(["a", "b", "c"])?, 2);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[doc(alias = "UNLINK")]
            pub fn unlink_many(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<usize> {
                count_keys(self, keys, |slot| slot.delete_as(Event::DEL, Free::InBackground))
            }

            /// Returns how many of the keys exist. One that is named twice counts twice. Takes
            /// O(keys) time.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            /// store.string("a").set(1)?;
            /// assert_eq!(store.count_existing(["a", "b"])?, 1);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[doc(alias = "EXISTS")]
            pub fn count_existing(
                &self,
                keys: impl IntoIterator<Item: AsRef<[u8]>>,
            ) -> Result<usize> {
                count_keys(self, keys, look_up)
            }

            /// Like [`count_existing`](Self::count_existing), and counts as a use of each key, for
            /// idle time and eviction.
            ///
            /// # Examples
            ///
            /// ```
            /// # let store = keyloft::Store::new();
            /// store.string("a").set(1)?;
            /// assert_eq!(store.touch_many(["a", "b"])?, 1);
            /// # Ok::<(), keyloft::Error>(())
            /// ```
            #[doc(alias = "TOUCH")]
            pub fn touch_many(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<usize> {
                count_keys(self, keys, |slot| {
                    slot.touch();
                    look_up(slot)
                })
            }
        }
    };
}

calls_on_many_keys!(Store);
calls_on_many_keys!(Locked<'_>);

impl Locked<'_> {
    /// Reads the string of each key, and passes it through `shape`.
    #[inline]
    pub(crate) fn get_each<R>(
        &self,
        keys: &[KeyId<'_>],
        shape: impl Fn(Option<Value>) -> R,
    ) -> Result<Vec<R>> {
        self.scope.read_each(keys, |stored| {
            shape(match stored {
                Some(stored) => stored.copy_if_string(),
                None => None,
            })
        })
    }

    fn set_each(
        &self,
        keys: &[KeyId<'_>],
        values: &[Bytes<'_>],
        condition: SetIf<'_>,
        expiry: Expiry,
    ) -> Result<bool> {
        let deadline = expiry.resolve_positive(self.scope.now())?;
        self.scope.prefetch(&keys[..keys.len().min(BATCH)]);
        let (mut total, mut growth) = (Usage::default(), Usage::default());
        for (&key, value) in keys.iter().zip(values) {
            let holds = self.scope.open(key, |slot| {
                if !condition.holds(slot.stored())? {
                    return Ok(false);
                }
                slot.rules().limits.check_len(value.len())?;
                let cost = slot.cost_of_replacement(value.len());
                (total, growth) = (total + cost.0, growth + cost.1);
                Ok(true)
            })?;
            if !holds {
                keys.iter().try_for_each(|&key| self.scope.cancel_load(key))?;
                return Ok(false);
            }
        }
        self.scope.admit_together(total, growth)?;
        for (&key, value) in keys.iter().zip(values) {
            self.scope.open(key, |slot| {
                slot.set_string(value, deadline)?;
                // Redis: these two come in the other order from a single `SET`.
                if let NewDeadline::At(_) = deadline {
                    slot.announce(Event::EXPIRE);
                }
                slot.announce(Event::SET);
                Ok(())
            })?;
        }
        Ok(true)
    }
}

/// Applies `act` to each key, and counts those for which it returns `true`.
#[inline]
fn count_keys(
    source: &impl Access,
    names: impl IntoIterator<Item: AsRef<[u8]>>,
    act: fn(&mut Slot<'_>) -> bool,
) -> Result<usize> {
    source.lock_named(&[], names, |locked, keys| count_each(locked, keys, act))
}

fn count_each(
    locked: &Locked<'_>,
    keys: &[KeyId<'_>],
    act: fn(&mut Slot<'_>) -> bool,
) -> Result<usize> {
    let mut count = 0;
    for batch in keys.chunks(BATCH) {
        locked.scope.prefetch(batch);
        for &key in batch {
            count += usize::from(locked.scope.open(key, |slot| Ok(act(slot)))?);
        }
    }
    Ok(count)
}

fn look_up(slot: &mut Slot<'_>) -> bool {
    slot.count_lookup();
    slot.exists()
}
