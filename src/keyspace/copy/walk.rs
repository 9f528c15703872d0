//! [`Walk`]: reading the keys of one instant, in short steps.
//!
//! A step holds one shard just long enough to copy some entries. They are visited with no lock held.

use super::frozen::Frozen;
use crate::encoding::hasher::Hasher;
use crate::encoding::table::{Entry, Excerpt, Payload, Table};
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::access::Scope;
use crate::keyspace::capture::Capture;
use crate::keyspace::database::{Database, Usage, marks};
use crate::keyspace::key::DATABASES;
use crate::object::{Object, Stored};

/// About how much of the data one step takes, unless a single value is larger.
const STEP_BYTES: usize = 512 << 10;

/// What a database held at the instant, with the keys that had expired and were not yet reclaimed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub(crate) all: Usage,
    pub(crate) with_deadlines: usize,
    /// A bit for each shard that had values too large to lie inline.
    shards_with_objects: u64,
}

pub(crate) struct Walk<'a> {
    frozen: Frozen<'a>,
    sizes: [Size; DATABASES],
    expiry: Expiry,
}

impl Scope<'_> {
    /// Starts a walk over `keyspace` as it is now. It is this scope's, as for [`Scope::freeze`].
    pub(crate) fn walk<'k>(&self, keyspace: &'k Keyspace) -> Result<Walk<'k>> {
        let mut sizes = [Size::default(); DATABASES];
        self.each_shard(|shard| {
            for (size, database) in sizes.iter_mut().zip(&shard.databases) {
                size.all = size.all + database.usage();
                size.with_deadlines += database.expiring().keys;
                size.shards_with_objects |= u64::from(database.has_objects()) << shard.index;
            }
        })?;
        let expiry = Expiry { now_ms: self.now.unix_ms(), hasher: keyspace.hasher.clone() };
        Ok(Walk { frozen: self.freeze(keyspace)?, sizes, expiry })
    }
}

impl<'a> Walk<'a> {
    /// Has the steps borrow their shards from a scope that holds them all.
    pub(crate) fn stay_in(&mut self, scope: &'a Scope<'a>) {
        self.frozen.scope = Some(scope);
    }

    pub(crate) fn size(&self, db: u8) -> Size {
        self.sizes[usize::from(db)]
    }

    /// Visits each of a database's keys once, and lets go of what was kept for that.
    pub(crate) fn drain(
        &mut self,
        db: u8,
        mut visit: impl FnMut(Stored<'_>) -> Result<()>,
    ) -> Result<()> {
        for index in self.frozen.unread_shards(db) {
            loop {
                let (excerpt, ended) = self.frozen.with_capture((index, db), |shard, at| {
                    let capture = &shard.captures.0[at];
                    let excerpt = capture.with_database(&shard.databases, |database| {
                        let changed = [&capture.old, &capture.added];
                        database.table().excerpt(capture.cursor, step_keys(database), &changed)
                    });
                    let Some(next) = excerpt.next else {
                        return (excerpt, Some(shard.end_capture(at)));
                    };
                    shard.captures.0[at].cursor = next;
                    (excerpt, None)
                })?;
                if ended.is_some() {
                    self.frozen.mark_read((index, db));
                }
                self.expiry.offer_all(&excerpt, &mut visit)?;
                if let Some(ended) = ended {
                    ended.old.iter().try_for_each(|entry| self.expiry.offer(entry, &mut visit))?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Visits, ahead of [`Walk::drain`], the spilled values that `is_wanted` accepts. One that is
    /// written meanwhile may be visited twice.
    pub(crate) fn preview(
        &self,
        db: u8,
        is_wanted: fn(&Object) -> bool,
        mut visit: impl FnMut(Stored<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_wanted: &dyn Fn(Entry<'_, Object>) -> bool =
            &|entry| matches!(entry.payload(), Payload::Spilled(object) if is_wanted(object));
        let has_objects = |index: &usize| self.size(db).shards_with_objects & 1 << index != 0;
        for index in self.frozen.unread_shards(db).filter(has_objects) {
            // The old entries come second, so as to have all that the first pass left out.
            for in_old in [false, true] {
                let mut next = Some(0);
                while let Some(cursor) = next {
                    let excerpt = self.frozen.with_capture((index, db), |shard, at| {
                        let capture @ Capture { old, added, .. } = &shard.captures.0[at];
                        if in_old {
                            return old.excerpt_where(cursor, 1, &[], is_wanted);
                        }
                        capture.with_database(&shard.databases, |database| {
                            let (table, count) = (database.table(), step_keys(database));
                            table.excerpt_where(cursor, count, &[old, added], is_wanted)
                        })
                    })?;
                    self.expiry.offer_all(&excerpt, &mut visit)?;
                    next = excerpt.next;
                }
            }
        }
        Ok(())
    }
}

/// Hashing spreads large values evenly, so their average size tells how many make a step.
fn step_keys(database: &Database) -> usize {
    let Usage { keys, bytes } = database.usage();
    STEP_BYTES / (bytes / keys.max(1)).max(1)
}

/// Leaves out what had expired by the instant.
struct Expiry {
    now_ms: i64,
    hasher: Hasher,
}

impl Expiry {
    fn offer_all(
        &self,
        excerpt: &Excerpt<Object>,
        visit: &mut impl FnMut(Stored<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut failure = None;
        excerpt.for_each(|entry| {
            if failure.is_none()
                && let Err(error) = self.offer(entry, visit)
            {
                failure = Some(error);
            }
        });
        failure.map_or(Ok(()), Err)
    }

    #[inline]
    fn offer(
        &self,
        entry: Entry<'_, Object>,
        visit: &mut impl FnMut(Stored<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.is_due(entry.deadline_ms()) {
            Ok(())
        } else if entry.marks() & marks::EXPIRING_FIELDS != 0
            && let Payload::Spilled(object) = entry.payload()
            && self.is_due(object.next_due_ms())
        {
            self.without_due_fields(entry, object.clone()).iter().map(Stored).try_for_each(visit)
        } else {
            visit(Stored(entry))
        }
    }

    fn is_due(&self, due_ms: Option<i64>) -> bool {
        due_ms.is_some_and(|due_ms| due_ms <= self.now_ms)
    }

    /// A table with what is left of the entry, if anything is.
    #[cold]
    fn without_due_fields(&self, entry: Entry<'_, Object>, mut copy: Object) -> Table<Object> {
        while self.is_due(copy.next_due_ms()) {
            copy.expire_some(self.now_ms, &mut |_| {});
        }
        let (mut table, name) = (Table::new(self.hasher.clone()), entry.key());
        if !copy.should_delete_key() {
            table.insert(table.hash(name), name, entry.meta(), Payload::Spilled(copy));
        }
        table
    }
}
