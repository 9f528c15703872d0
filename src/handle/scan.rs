//! Walking a database or a collection in short steps.

use std::iter::FusedIterator;

use crate::error::Result;
use crate::glob::Glob;

/// Where a scan has got to. It holds no lock and no state, so it can be stored or sent as a `u64`.
///
/// Whatever is present throughout a scan is returned. What comes or goes meanwhile may or may not
/// be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cursor(pub u64);

impl Cursor {
    /// Where a scan starts.
    pub const START: Self = Self(0);
}

/// One step of a scan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    /// What this step found. It may be empty before the end.
    pub items: Vec<T>,
    /// Where to go on from, or `None` at the end.
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    /// A cursor of 0 is the end.
    pub(crate) fn new(items: Vec<T>, next: u64) -> Self {
        Self { items, next: (next != 0).then_some(Cursor(next)) }
    }
}

/// What a step of a scan looks for.
///
/// # Examples
///
/// ```
/// let options = keyloft::ScanOptions::default().matching("user:*").count(100);
/// # let _ = options;
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ScanOptions<'a> {
    pub(crate) pattern: Option<&'a [u8]>,
    pub(crate) count: usize,
}

impl Default for ScanOptions<'_> {
    fn default() -> Self {
        Self { pattern: None, count: 10 }
    }
}

impl<'a> ScanOptions<'a> {
    /// What the iterators use: a step long enough to pay for its lock, and no longer.
    pub(crate) const ITERATOR: Self = Self { pattern: None, count: 512 };

    /// Returns only the names that match a glob, in which `*`, `?`, `[a-z]` and `\` are special.
    ///
    /// # Examples
    ///
    /// ```
    /// let sessions = keyloft::ScanOptions::default().matching("session:*");
    /// # let _ = sessions;
    /// ```
    #[doc(alias = "MATCH")]
    pub fn matching(self, pattern: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { pattern: Some(pattern.as_ref()), ..self }
    }

    /// Looks at about this many names in a step, matching or not. The default is 10.
    ///
    /// # Examples
    ///
    /// ```
    /// let long_steps = keyloft::ScanOptions::default().count(1000);
    /// # let _ = long_steps;
    /// ```
    #[doc(alias = "COUNT")]
    pub fn count(self, count: usize) -> Self {
        Self { count: count.max(1), ..self }
    }

    pub(crate) fn glob(&self) -> Glob {
        Glob::new(self.pattern.unwrap_or(b"*"))
    }
}

/// The items of one page after another. It ends after its first error.
struct Scan<T, F> {
    step: F,
    items: std::vec::IntoIter<T>,
    next: Option<Cursor>,
}

/// Chains the pages that `step` gives.
pub(crate) fn iterate<T>(
    step: impl FnMut(Cursor) -> Result<Page<T>>,
) -> impl FusedIterator<Item = Result<T>> {
    Scan { step, items: Vec::new().into_iter(), next: Some(Cursor::START) }
}

impl<T, F: FnMut(Cursor) -> Result<Page<T>>> Iterator for Scan<T, F> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Some(item) = self.items.next() {
                return Some(Ok(item));
            }
            match (self.step)(self.next.take()?) {
                Ok(page) => (self.items, self.next) = (page.items.into_iter(), page.next),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

impl<T, F: FnMut(Cursor) -> Result<Page<T>>> FusedIterator for Scan<T, F> {}
