//! Renaming, copying and moving keys.

use super::KeyRef;
use crate::error::{Error, Result};
use crate::handle::Source;
use crate::handle::store::database_number;
use crate::keyspace::{Event, KeyId, Scope, Slot};

/// Where a copy goes, and what it may displace. By default it stays in the source's database, and
/// displaces nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CopyOptions {
    pub(crate) database: Option<usize>,
    pub(crate) replaces: bool,
}

impl CopyOptions {
    /// Puts the copy in database `number`.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// store.key("name").copy_to_with("name", keyloft::CopyOptions::default().database(1))?;
    /// assert_eq!(store.database(1)?.len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DB")]
    pub fn database(self, number: usize) -> Self {
        Self { database: Some(number), ..self }
    }

    /// Lets the copy take the place of a key that exists.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set_many([("draft", "new"), ("page", "old")])?;
    /// assert!(store.key("draft").copy_to_with("page", keyloft::CopyOptions::default().replace())?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "REPLACE")]
    pub fn replace(self) -> Self {
        Self { replaces: true, ..self }
    }
}

impl<S: Source> KeyRef<'_, S> {
    /// Moves the value and its deadline to `new_name`, whatever that held. This handle keeps the
    /// old name. Takes O(1) time, besides freeing what is displaced.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] if this key is absent.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("draft").set("text")?;
    /// store.key("draft").rename("page")?;
    /// assert_eq!(store.keys("*")?, ["page"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RENAME")]
    pub fn rename(&self, new_name: impl AsRef<[u8]>) -> Result<()> {
        self.rename_unless(new_name.as_ref(), |_| false).map(drop)
    }

    /// Like [`rename`](KeyRef::rename), unless `new_name` exists. Returns whether it renamed.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] if this key is absent.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set_many([("draft", "new"), ("page", "old")])?;
    /// assert!(!store.key("draft").rename_if_absent("page")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RENAMENX")]
    pub fn rename_if_absent(&self, new_name: impl AsRef<[u8]>) -> Result<bool> {
        self.rename_unless(new_name.as_ref(), |target| target.exists())
    }

    fn rename_unless(&self, name: &[u8], is_taken: impl Fn(&Slot<'_>) -> bool) -> Result<bool> {
        const EVENTS: [Event; 2] = [Event::generic("rename_from"), Event::generic("rename_to")];

        self.with_target(self.source().id(name), |scope, from, to| {
            if from != to && !scope.open(to, |slot| Ok(is_taken(slot)))? {
                return relocate(scope, from, to, EVENTS)?
                    .then_some(true)
                    .ok_or_else(|| Error::NoSuchKey);
            }
            scope.open(from, |slot| is_used(slot).then_some(false).ok_or_else(|| Error::NoSuchKey))
        })
    }

    /// Moves the key to another database, unless that has a key of this name. Returns whether it
    /// moved. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDatabase`] unless `database` is 0 to 15, and [`Error::SameKey`] if it is
    /// the key's own.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// assert!(store.key("name").move_to_database(1)?);
    /// assert!(store.database(1)?.key("name").exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "MOVE")]
    pub fn move_to_database(&self, database: usize) -> Result<bool> {
        const EVENTS: [Event; 2] = [Event::generic("move_from"), Event::generic("move_to")];

        self.with_target(
            KeyId { db: database_number(database)?, ..self.id() },
            |scope, from, to| {
                if from == to {
                    return Err(Error::SameKey);
                }
                Ok(scope.open(from, |slot| Ok(is_used(slot)))?
                    && !scope.open(to, |slot| Ok(is_used(slot)))?
                    && relocate(scope, from, to, EVENTS)?)
            },
        )
    }

    /// Copies the value and its deadline to `destination`, unless that exists or this key is
    /// absent. Returns whether it copied. Takes time in proportion to the value.
    ///
    /// # Errors
    ///
    /// [`Error::SameKey`] if `destination` is this key.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("page").set("text")?;
    /// assert!(store.key("page").copy_to("backup")?);
    /// assert!(!store.key("page").copy_to("backup")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "COPY")]
    pub fn copy_to(&self, destination: impl AsRef<[u8]>) -> Result<bool> {
        self.copy_to_with(destination, CopyOptions::default())
    }

    /// Like [`copy_to`](KeyRef::copy_to), to another database or over another key.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDatabase`] unless the database is 0 to 15, and [`Error::SameKey`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let to_archive = keyloft::CopyOptions::default().database(1).replace();
    /// store.string("page").set("text")?;
    /// assert!(store.key("page").copy_to_with("page", to_archive)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "COPY")]
    pub fn copy_to_with(
        &self,
        destination: impl AsRef<[u8]>,
        options: CopyOptions,
    ) -> Result<bool> {
        let db = options.database.map_or(Ok(self.id().db), database_number)?;
        self.with_target(
            KeyId { db, ..self.source().id(destination.as_ref()) },
            |scope, from, to| {
                if from == to {
                    return Err(Error::SameKey);
                }
                let is_free = options.replaces || !scope.open(to, |slot| Ok(slot.exists()))?;
                let copy = scope.read(from, |stored| {
                    Ok(stored
                        .filter(|_| is_free)
                        .map(|stored| (stored.to_owned(), stored.deadline_ms())))
                })?;
                let Some((value, deadline_ms)) = copy else { return Ok(false) };
                scope.open(to, |slot| {
                    slot.admit_replacement(value.bytes())?;
                    let kinds = slot.put_afresh(value, deadline_ms);
                    slot.announce(Event::generic("copy_to"));
                    slot.notify_overwrite(kinds.0, kinds.1);
                    Ok(true)
                })
            },
        )
    }

    /// Holds this key and `target` for `work`.
    fn with_target<R>(
        &self,
        target: KeyId<'_>,
        work: impl for<'k> FnOnce(&Scope<'_>, KeyId<'k>, KeyId<'k>) -> Result<R>,
    ) -> Result<R> {
        let own = self.id();
        self.source().lock_keys(&[own, target], |locked| work(locked.scope, own, target))
    }
}

/// Counts a use of the key, and returns whether it exists.
fn is_used(slot: &mut Slot<'_>) -> bool {
    slot.touch();
    if !slot.exists() {
        slot.cancel_load();
    }
    slot.exists()
}

/// Moves a value between two distinct keys, and returns whether there was one.
fn relocate(scope: &Scope<'_>, from: KeyId<'_>, to: KeyId<'_>, events: [Event; 2]) -> Result<bool> {
    if let Some(growth @ 1..) = to.name.len().checked_sub(from.name.len()) {
        scope.open(from, |slot| if slot.exists() { slot.admit(growth) } else { Ok(()) })?;
    }
    let Some((value, deadline_ms)) = scope.open(from, |slot| Ok(slot.take()))? else {
        return Ok(false);
    };
    let kinds = scope.open(to, |slot| Ok(slot.put_afresh(value, deadline_ms)))?;
    scope.announce(from, events[0])?;
    scope.announce(to, events[1])?;
    if kinds.0.is_some() {
        scope.open(to, |slot| {
            slot.notify_overwrite(kinds.0, kinds.1);
            Ok(())
        })?;
    }
    Ok(true)
}
