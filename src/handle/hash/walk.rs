//! Picking a hash's fields at random, and scanning them.

use std::iter::{self, FusedIterator};

use super::HashRef;
use crate::encoding::rng::Rng;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Codec, Cursor, Page, ScanOptions, Source, scan};
use crate::object::hash::{Field, Hash, HashView};
use crate::object::{Limits, sample};
use crate::value::Value;

impl<T: Codec, S: Source> HashRef<'_, T, S> {
    /// Returns a random field with its value, or `None` if the key is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.random()?, Some(("city".into(), "Oslo".into())));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HRANDFIELD")]
    pub fn random(&self) -> Result<Option<(Value, T::Item)>> {
        let pick = self.pick(|hash, rng, _| Ok(hash.random(rng).map(Field::copy_pair)))?;
        pick.map(|(name, value)| Ok((name, T::decode(value)?))).transpose()
    }

    /// Returns `count` different random fields with their values, or all if there are fewer. Their
    /// order is not random. Takes O(`count`) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.random_many(3)?.len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HRANDFIELD")]
    pub fn random_many(&self, count: usize) -> Result<Vec<(Value, T::Item)>> {
        T::decode_pairs(self.pick_distinct(count, Field::copy_pair)?)
    }

    /// Picks a random field with its value `count` times, or never if the key is absent. Takes
    /// O(`count`) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], or [`Error::TooLarge`] if the result would pass 512 MiB, which
    /// allows at most 2²⁰ picks.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.random_with_repeats(3)?.len(), 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HRANDFIELD")]
    pub fn random_with_repeats(&self, count: usize) -> Result<Vec<(Value, T::Item)>> {
        let bytes = |field: Field<'_>| field.name.len() + field.value.len();
        T::decode_pairs(self.pick_repeating(count, bytes, Field::copy_pair)?)
    }

    pub(crate) fn pick_distinct<R>(
        &self,
        count: usize,
        copy: impl Fn(Field<'_>) -> R,
    ) -> Result<Vec<R>> {
        self.pick(|hash, rng, _| Ok(hash.random_distinct(count, rng, copy)))
    }

    /// `bytes` says how much of a field `copy` takes.
    pub(crate) fn pick_repeating<R>(
        &self,
        count: usize,
        bytes: impl Fn(Field<'_>) -> usize,
        copy: impl Fn(Field<'_>) -> R,
    ) -> Result<Vec<R>> {
        self.pick(|hash, rng, limits| {
            sample::check_repeats(limits, count)?;
            let (mut picks, mut copied) = (Vec::with_capacity(count), 0);
            for field in iter::from_fn(|| hash.random(rng)).take(count) {
                copied += bytes(field);
                sample::check_bytes(limits, copied)?;
                picks.push(copy(field));
            }
            Ok(picks)
        })
    }

    fn pick<R: Default>(
        &self,
        pick: impl FnOnce(HashView<'_>, &mut Rng, &Limits) -> Result<R>,
    ) -> Result<R> {
        self.open(|slot| {
            let limits = slot.rules().limits;
            match slot.read_with_rng() {
                (Some(stored), rng) => pick(stored.view::<Hash>()?, rng, &limits),
                (None, _) => Ok(R::default()),
            }
        })
    }

    /// Walks the fields and their values in short steps, with no lock held between them.
    ///
    /// A field that is there throughout is returned. One that comes or goes meanwhile may or may
    /// not be.
    ///
    /// # Errors
    ///
    /// The iterator gives [`Error::WrongType`] if the key holds something else, and then ends.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// for entry in user.scan() {
    ///     let (field, value) = entry?;
    ///     println!("{field}: {value}");
    /// }
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSCAN")]
    pub fn scan(&self) -> impl FusedIterator<Item = Result<(Value, T::Item)>> {
        scan::iterate(|cursor| self.scan_page(cursor, ScanOptions::ITERATOR))
    }

    /// Takes one step of a scan. A small hash comes whole in one step. Takes O(count) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// use keyloft::{Cursor, ScanOptions};
    ///
    /// let page = user.scan_page(Cursor::START, ScanOptions::default().matching("c*"))?;
    /// assert_eq!((page.items.len(), page.next), (1, None));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSCAN")]
    pub fn scan_page(
        &self,
        cursor: Cursor,
        options: ScanOptions<'_>,
    ) -> Result<Page<(Value, T::Item)>> {
        let Page { items, next } =
            self.scan_with(cursor, options, |items, field| items.push(Field::copy_pair(field)))?;
        Ok(Page { items: T::decode_pairs(items)?, next })
    }

    /// One step of a scan, whose items are what `add` makes of each field.
    pub(crate) fn scan_with<R>(
        &self,
        cursor: Cursor,
        options: ScanOptions<'_>,
        add: impl Fn(&mut Vec<R>, Field<'_>),
    ) -> Result<Page<R>> {
        let (glob, mut items) = (options.glob(), Vec::new());
        let next = self.view::<Hash, _>(|hash| {
            items.reserve(2 * hash.len().min(options.count).min(ScanOptions::ITERATOR.count));
            hash.scan(cursor.0, options.count, |field| {
                if glob.matches(field.name) {
                    add(&mut items, field);
                }
            })
        })?;
        Ok(Page::new(items, next.unwrap_or(0)))
    }
}
