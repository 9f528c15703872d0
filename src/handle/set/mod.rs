//! [`SetRef`]: a key that holds distinct members.

mod algebra;

use std::iter::FusedIterator;

use super::codec::{decode_found, decode_removed, with_encoded};
use super::define::typed_handle;
use super::{Access, Codec, Cursor, Encode, Locked, Page, ScanOptions, Source, scan};
use crate::encoding::rng::Rng;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::keyspace::{Edit, Event, KeyId, RawKey, ReadKey, Slot};
use crate::object::set::{Set, SetView};

typed_handle! {
    /// A handle on a set: distinct members, in no order that you should rely on.
    ///
    /// An absent key is an empty set, and a set that loses its last member is deleted.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let tags = store.set("tags");
    /// tags.insert_many(["rust", "redis"])?;
    /// store.set("liked").insert("rust")?;
    /// assert!(tags.contains("redis")?);
    /// assert_eq!(tags.intersection(["liked"])?, ["rust"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    SetRef, set, "the set"
}

impl<T: Codec, S: Source> SetRef<'_, T, S> {
    /// Returns the number of members, which is 0 if the key is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("visitors").insert_many([7, 8, 7])?;
    /// assert_eq!(store.set("visitors").len()?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SCARD")]
    #[inline]
    pub fn len(&self) -> Result<usize> {
        Ok(self.view::<Set, _>(|set| set.len())?.unwrap_or(0))
    }

    /// Returns whether there are no members, and so no key. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.set("tags").is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Returns whether `member` is in the set. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("tags").insert("rust")?;
    /// assert!(store.set("tags").contains("rust")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SISMEMBER")]
    #[inline]
    pub fn contains(&self, member: impl Encode<T>) -> Result<bool> {
        let member = &*member.encode()?;
        self.reading(|key| contains(key, member))
    }

    /// Returns whether each of `members` is in the set. Takes O(M) time for M members.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("tags").insert("rust")?;
    /// assert_eq!(store.set("tags").contains_many(["go", "rust"])?, [false, true]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SMISMEMBER")]
    pub fn contains_many(&self, members: impl IntoIterator<Item: Encode<T>>) -> Result<Vec<bool>> {
        with_encoded(members, |members| self.contains_bytes(members))
    }

    #[inline]
    pub(crate) fn contains_bytes<R: From<bool>>(&self, members: &[&[u8]]) -> Result<Vec<R>> {
        self.lookup(|stored| {
            let set = stored.map(|stored| stored.view::<Set>()).transpose()?.unwrap_or_default();
            Ok(members.iter().map(|member| set.contains(member).into()).collect())
        })
    }

    /// Returns all the members. Takes O(N) time, under the key's lock; [`scan`](SetRef::scan)
    /// takes short steps instead.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let ids = store.set("ids").of::<u32>();
    /// ids.insert_many([3, 1, 2])?;
    /// assert_eq!(ids.members()?.iter().sum::<u32>(), 6);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SMEMBERS")]
    #[inline]
    pub fn members(&self) -> Result<Vec<T::Item>> {
        T::decode_all(self.view::<Set, _>(|set| set.members())?.unwrap_or_default())
    }

    /// Adds `member`, and returns whether it is new. Takes O(1) amortized time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set. [`Error::TooLarge`] past
    /// 512 MiB. [`Error::OutOfMemory`] if the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.set("tags").insert("rust")?);
    /// assert!(!store.set("tags").insert("rust")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SADD")]
    #[inline]
    pub fn insert(&self, member: impl Encode<T>) -> Result<bool> {
        Ok(self.insert_bytes(&[&member.encode()?])? > 0)
    }

    /// Adds `members`, and returns how many are new. Takes O(M) time for M members.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set. [`Error::TooLarge`] past
    /// 512 MiB. [`Error::OutOfMemory`] if the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.set("visitors").insert_many([7, 8, 8, 9])?, 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SADD")]
    pub fn insert_many(&self, members: impl IntoIterator<Item: Encode<T>>) -> Result<usize> {
        with_encoded(members, |members| self.insert_bytes(members))
    }

    #[inline]
    pub(crate) fn insert_bytes(&self, members: &[&[u8]]) -> Result<usize> {
        match members {
            [member] => self.writing(|key| insert_one(key, member)),
            _ => self.open(|slot| insert(slot, growth(members), members)),
        }
    }

    /// Removes `member`, and returns whether it was there. Takes O(1) amortized time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("tags").insert("rust")?;
    /// assert!(store.set("tags").remove("rust")?);
    /// assert!(!store.set("tags").exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SREM")]
    #[inline]
    pub fn remove(&self, member: impl Encode<T>) -> Result<bool> {
        Ok(self.remove_bytes(&[&member.encode()?])? > 0)
    }

    /// Removes `members`, and returns how many were there. Takes O(M) time for M members.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("tags").insert_many(["rust", "redis"])?;
    /// assert_eq!(store.set("tags").remove_many(["go", "rust"])?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SREM")]
    pub fn remove_many(&self, members: impl IntoIterator<Item: Encode<T>>) -> Result<usize> {
        with_encoded(members, |members| self.remove_bytes(members))
    }

    #[inline]
    pub(crate) fn remove_bytes(&self, members: &[&[u8]]) -> Result<usize> {
        match members {
            [member] => self.writing(|key| remove_one(key, member)),
            _ => self.writing(|key| remove_many(key, members)),
        }
    }

    /// Moves `member` to the set at `destination` in one step, and returns whether it was in this
    /// one. Takes O(1) amortized time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if this key exists, and either holds something other than a set.
    /// [`Error::OutOfMemory`] if the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("open").insert("quest")?;
    /// assert!(store.set("open").move_to("done", "quest")?);
    /// assert!(store.set("done").contains("quest")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SMOVE")]
    pub fn move_to(&self, destination: impl AsRef<[u8]>, member: impl Encode<T>) -> Result<bool> {
        let member = member.encode()?;
        let keys = [self.id(), self.source().id(destination.as_ref())];
        self.source().lock_keys(&keys, |locked| move_member(locked, keys, &member))
    }

    /// Returns a member picked at random, each with the same chance, or `None` if the key is
    /// absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("prizes").insert("mug")?;
    /// assert_eq!(store.set("prizes").random()?.unwrap(), "mug");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SRANDMEMBER")]
    #[inline]
    pub fn random(&self) -> Result<Option<T::Item>> {
        decode_found::<T>(self.open(|slot| pick(slot, |set, rng| Ok(set.random(rng))))?)
    }

    /// Returns `count` different members picked at random, or all if there are fewer. They are not
    /// shuffled. Takes O(`count`) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("players").insert_many(["ito", "roy", "kim"])?;
    /// assert_eq!(store.set("players").random_many(2)?.len(), 2);
    /// assert_eq!(store.set("players").random_many(9)?.len(), 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SRANDMEMBER")]
    #[inline]
    pub fn random_many(&self, count: usize) -> Result<Vec<T::Item>> {
        T::decode_all(self.open(|slot| pick(slot, |set, rng| Ok(set.random_many(count, rng))))?)
    }

    /// Picks a member at random `count` times over, so one may come more than once. Returns none
    /// if the key is absent. Takes O(`count`) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set. [`Error::TooLarge`] if the
    /// result would pass 512 MiB, which allows at most 2²⁰ picks.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("prizes").insert("mug")?;
    /// assert_eq!(store.set("prizes").random_with_repeats(2)?, ["mug", "mug"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SRANDMEMBER")]
    #[inline]
    pub fn random_with_repeats(&self, count: usize) -> Result<Vec<T::Item>> {
        T::decode_all(self.open(|slot| {
            let limits = slot.rules().limits;
            pick(slot, |set, rng| set.random_with_repeats(count, rng, &limits))
        })?)
    }

    /// Removes and returns a member picked at random, or `None` if the key is absent. Takes O(1)
    /// amortized time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("tickets").insert("A7")?;
    /// assert_eq!(store.set("tickets").pop()?.unwrap(), "A7");
    /// assert_eq!(store.set("tickets").pop()?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SPOP")]
    #[inline]
    pub fn pop(&self) -> Result<Option<T::Item>> {
        decode_found::<T>(self.edit(|set: &mut Set, edit| {
            edit.announce(Event::set("spop"));
            Ok(set.pop(edit.rng).unwrap_or_default())
        })?)
    }

    /// Removes and returns `count` members picked at random, or all if there are fewer. Takes
    /// O(`count`) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let deck = store.set("deck").of::<u8>();
    /// deck.insert_many(1..=52)?;
    /// assert_eq!((deck.pop_many(5)?.len(), deck.len()?), (5, 47));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SPOP")]
    pub fn pop_many(&self, count: usize) -> Result<Vec<T::Item>> {
        let popped = self.edit(|set: &mut Set, edit| {
            if count > 0 {
                edit.announce(Event::set("spop"));
            }
            Ok(set.pop_many(count, edit.rng, edit.rules))
        })?;
        decode_removed::<T>(popped.unwrap_or_default())
    }

    /// Iterates over the members, and holds no lock between its short steps.
    ///
    /// A member that is there throughout is returned. One that comes or goes meanwhile may be.
    ///
    /// # Errors
    ///
    /// An item is [`Error::WrongType`] if the key holds something other than a set, and is then the
    /// last.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let ids = store.set("ids").of::<u32>();
    /// ids.insert_many(0..1000)?;
    /// assert_eq!(ids.scan().sum::<keyloft::Result<u32>>()?, 499_500);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SSCAN", alias = "iter")]
    pub fn scan(&self) -> impl FusedIterator<Item = Result<T::Item>> {
        scan::iterate(|cursor| self.scan_page(cursor, ScanOptions::ITERATOR))
    }

    /// Takes one step of a scan. A small set comes whole, in one step. Takes time in proportion to
    /// the count in `options`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// use keyloft::{Cursor, ScanOptions};
    ///
    /// store.set("tags").insert_many(["rust", "redis", "go"])?;
    /// let page = store.set("tags").scan_page(Cursor::START, ScanOptions::default().matching("g*"))?;
    /// assert_eq!((page.items, page.next), (vec!["go".into()], None));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SSCAN")]
    #[inline]
    pub fn scan_page(&self, cursor: Cursor, options: ScanOptions<'_>) -> Result<Page<T::Item>> {
        let found = self.view::<Set, _>(|set| set.scan(cursor.0, options.count))?;
        let ((mut members, next), glob) = (found.unwrap_or_default(), options.glob());
        members.retain(|member| glob.matches(member));
        Ok(Page::new(T::decode_all(members)?, next))
    }
}

/// About the bytes that `members` take in a table.
#[inline]
fn growth(members: &[&[u8]]) -> usize {
    members.iter().map(|member| member.len() + 12).sum()
}

fn contains(key: &mut ReadKey<'_>, member: &[u8]) -> Result<bool> {
    key.read_inlined(|stored| match stored {
        Some(stored) => Ok(stored.view::<Set>()?.contains_inlined(member)),
        None => Ok(false),
    })
}

fn insert_one(key: &mut RawKey<'_>, member: &[u8]) -> Result<usize> {
    let members = &[member];
    key.write_to_inlined(growth(members), |set, edit| insert_all(set, edit, members))
}

fn insert(slot: &mut Slot<'_>, growth: usize, members: &[&[u8]]) -> Result<usize> {
    slot.write_to(growth, |set, edit| insert_all(set, edit, members))
}

#[inline(always)]
fn insert_all(set: &mut Set, edit: &mut Edit<'_>, members: &[&[u8]]) -> Result<usize> {
    for member in members {
        edit.rules.limits.check_len(member.len())?;
    }
    let added = set.insert_many(members, edit.rules);
    if added > 0 {
        edit.announce(Event::set("sadd"));
    }
    Ok(added)
}

fn remove_one(key: &mut RawKey<'_>, member: &[u8]) -> Result<usize> {
    let removed = key.edit_inlined(|set, edit| Ok(remove_all(set, edit, &[member])));
    Ok(removed?.unwrap_or(0))
}

fn remove_many(key: &mut RawKey<'_>, members: &[&[u8]]) -> Result<usize> {
    Ok(key.edit(|set, edit| Ok(remove_all(set, edit, members)))?.unwrap_or(0))
}

#[inline]
fn remove_all(set: &mut Set, edit: &mut Edit<'_>, members: &[&[u8]]) -> usize {
    let removed = members.iter().filter(|member| set.remove(member)).count();
    if removed > 0 {
        edit.announce(Event::set("srem"));
    }
    removed
}

fn move_member(
    locked: &Locked<'_>,
    [source, destination]: [KeyId<'_>; 2],
    member: &[u8],
) -> Result<bool> {
    let look = |slot: &mut Slot<'_>| Ok(slot.view::<Set>()?.map(|set| set.contains(member)));
    let Some(is_member) = locked.open_key(source, look)? else { return Ok(false) };
    if source == destination {
        return Ok(is_member);
    }
    // Everything that could refuse the insertion comes before the removal.
    locked.open_key(destination, |slot| {
        slot.view::<Set>()?;
        slot.rules().limits.check_len(member.len())?;
        if is_member { slot.admit(growth(&[member])) } else { Ok(()) }
    })?;
    if is_member {
        locked.hold_to_write(source, |key| remove_one(key, member))?;
        locked.open_key(destination, |slot| insert(slot, 0, &[member]))?;
    }
    Ok(is_member)
}

/// Reads the set, or an empty one, with random numbers to hand.
#[inline]
fn pick<R>(
    slot: &mut Slot<'_>,
    read: impl FnOnce(SetView<'_>, &mut Rng) -> Result<R>,
) -> Result<R> {
    let (stored, rng) = slot.read_with_rng();
    read(stored.map(|stored| stored.view::<Set>()).transpose()?.unwrap_or_default(), rng)
}
