//! [`HyperLogLogRef`]: a string that counts distinct elements.

use smallvec::SmallVec;

use super::define::typed_handle;
use super::{Access, Codec, Encode, Locked, Source};
use crate::encoding::table::MAX_INLINE;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::keyspace::{Event, KeyId, NewDeadline, RawKey, Slot};
use crate::object::hyperloglog::{self, Observation, Union};
use crate::object::{Form, Stored};

const PFADD: Event = Event::string("pfadd");

typed_handle! {
    /// A handle on a HyperLogLog: a string of at most 12 KiB that estimates how many distinct
    /// elements it has seen, with a standard error of 0.81%.
    ///
    /// The string and the estimates are Redis's own, so a sketch can be taken there and back.
    ///
    /// Every method fails with [`Error::WrongType`] if a key holds something other than a string,
    /// [`Error::NotAHyperLogLog`] if it holds some other string, and
    /// [`Error::CorruptHyperLogLog`] if it comes upon damage.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let visitors = store.hyperloglog("visitors");
    /// visitors.insert_many(["mina", "ola", "mina"])?;
    /// assert_eq!(visitors.count()?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    HyperLogLogRef, hyperloglog, "the HyperLogLog"
}

impl<T: Codec, S: Source> HyperLogLogRef<'_, T, S> {
    /// Records an element, and returns whether that changed the sketch. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.hyperloglog("visitors").insert("mina")?);
    /// assert!(!store.hyperloglog("visitors").insert("mina")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PFADD")]
    #[inline]
    pub fn insert(&self, element: impl Encode<T>) -> Result<bool> {
        let observation = Observation::of(&element.encode()?);
        self.open(|slot| observe(slot, &[observation]))
    }

    /// Records elements, at one instant, and returns whether that created or changed the sketch.
    /// With no elements it still creates one. Takes O(elements) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.hyperloglog("ids").insert_many(0..10_000)?);
    /// assert!(store.hyperloglog("ids").count()?.abs_diff(10_000) < 200);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PFADD")]
    #[inline]
    pub fn insert_many(&self, elements: impl IntoIterator<Item: Encode<T>>) -> Result<bool> {
        let mut observations = SmallVec::<[Observation; 32]>::new();
        for element in elements {
            observations.push(Observation::of(&element.encode()?));
        }
        self.open(|slot| observe(slot, &observations))
    }

    /// Returns the estimate, which is 0 if the key is absent. Takes O(1) time: a few microseconds
    /// after a change, and no more than any read until the next.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.hyperloglog("visitors").insert("mina")?;
    /// assert_eq!(store.hyperloglog("visitors").count()?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PFCOUNT")]
    #[inline]
    pub fn count(&self) -> Result<u64> {
        self.writing(count)
    }

    /// Returns the estimate for all that this sketch and those at `others` have seen. Takes
    /// O(keys) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.hyperloglog("monday").insert_many(["mina", "ola"])?;
    /// store.hyperloglog("tuesday").insert_many(["ola", "kim"])?;
    /// assert_eq!(store.hyperloglog("monday").union_count(["tuesday"])?, 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PFCOUNT")]
    pub fn union_count(&self, others: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<u64> {
        self.source().lock_named(&[self.id()], others, |locked, keys| {
            let mut union = Union::new();
            include(&mut union, locked, keys)?;
            Ok(union.count())
        })
    }

    /// Adds to this sketch all that those at `sources` have seen. It is created if it is absent.
    /// Takes O(keys) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.hyperloglog("monday").insert_many(["mina", "ola"])?;
    /// store.hyperloglog("tuesday").insert_many(["ola", "kim"])?;
    /// store.hyperloglog("week").merge(["monday", "tuesday"])?;
    /// assert_eq!(store.hyperloglog("week").count()?, 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PFMERGE")]
    pub fn merge(&self, sources: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
        self.source().lock_named(&[self.id()], sources, |locked, keys| {
            let mut union = Union::new();
            include(&mut union, locked, keys)?;
            locked.open_key(keys[0], |slot| {
                let sketch = union.to_sketch(sketch_of(slot)?, sparse_limit(slot))?;
                rewrite(slot, &sketch)
            })
        })
    }
}

/// An absent key counts as an empty sketch.
#[inline]
fn sketch_of<'a>(slot: &'a Slot<'_>) -> Result<&'a [u8]> {
    slot.stored().map_or(Ok(hyperloglog::EMPTY), Stored::string)
}

fn sparse_limit(slot: &Slot<'_>) -> usize {
    slot.rules().limits.hyperloglog_sparse_bytes
}

fn observe(slot: &mut Slot<'_>, observations: &[Observation]) -> Result<bool> {
    let sketch = sketch_of(slot)?;
    if hyperloglog::is_dense(sketch)? {
        let changed = hyperloglog::observe_dense(slot.string_mut(0)?, observations);
        if changed {
            slot.announce(PFADD);
        }
        return Ok(changed);
    }
    match hyperloglog::observe_sparse(sketch, observations, sparse_limit(slot))? {
        Some(changed) => rewrite(slot, &changed)?,
        None if !slot.exists() => rewrite(slot, hyperloglog::EMPTY)?,
        None => return leave_as_it_is(slot).map(|()| false),
    }
    Ok(true)
}

/// Counts a use of the key.
// Redis: it gets ready to edit the string before it finds no need, so the encoding becomes `raw`.
#[inline]
fn leave_as_it_is(slot: &mut Slot<'_>) -> Result<()> {
    slot.string_mut(0).map(drop)
}

fn rewrite(slot: &mut Slot<'_>, sketch: &[u8]) -> Result<()> {
    if sketch.len() <= MAX_INLINE || sketch.len() < slot.string()?.len() {
        slot.update_string(Form::Edited, sketch, NewDeadline::Keep)?;
    } else {
        slot.string_mut(sketch.len())?.copy_from_slice(sketch);
    }
    slot.announce(PFADD);
    Ok(())
}

fn include(union: &mut Union, locked: &Locked<'_>, keys: &[KeyId<'_>]) -> Result<()> {
    keys.iter().try_for_each(|&key| {
        locked
            .read_key(key, |stored| stored.map_or(Ok(()), |stored| union.include(stored.string()?)))
    })
}

fn count(key: &mut RawKey<'_>) -> Result<u64> {
    let slot = key.open();
    slot.count_lookup();
    let Some(stored) = slot.stored() else { return Ok(0) };
    if let Some(count) = hyperloglog::cached_count(stored.string()?)? {
        return leave_as_it_is(slot).map(|()| count);
    }
    let count = hyperloglog::recount(slot.string_mut(0)?)?;
    // Redis: caching the count changes the string, and `WATCH` notices.
    slot.announce(Event::SILENT);
    Ok(count)
}
