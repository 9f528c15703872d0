//! [`Walk`]: reading the keys of one instant, in steps that each hold one shard for a moment.

use super::frozen::Frozen;
use crate::encoding::hasher::Hasher;
use crate::encoding::table::{Entry, Payload, Table};
use crate::error::{Error, Result};
use crate::keyspace::Keyspace;
use crate::keyspace::access::Scope;
use crate::keyspace::database::{Database, Usage, marks};
use crate::keyspace::key::DATABASES;
use crate::object::{Object, Stored};

/// About how much of the data one step takes, unless a single value is larger.
const STEP_BYTES: usize = 256 << 10;

pub(crate) trait Visitor {
    type Error: From<Error>;

    /// A shard may be held meanwhile.
    fn visit(&mut self, stored: Stored<'_>);

    /// Comes after each step, when no shard is held. An error ends the walk.
    fn pause(&mut self) -> Result<(), Self::Error>;
}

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
    pub(crate) fn drain<V: Visitor>(&mut self, db: u8, visitor: &mut V) -> Result<(), V::Error> {
        for index in self.frozen.unread_shards(db) {
            let ended = loop {
                let ended = self.frozen.with_capture((index, db), |shard, at| {
                    let capture = &shard.captures.0[at];
                    let next = capture.with_database(&shard.databases, |database| {
                        database.table().scan_segment(
                            capture.cursor,
                            step_keys(database),
                            |entry| {
                                if !capture.has_changed(entry.key()) {
                                    self.expiry.offer(entry, visitor);
                                }
                            },
                        )
                    });
                    let Some(next) = next else { return Some(shard.end_capture(at)) };
                    shard.captures.0[at].cursor = next;
                    None
                })?;
                match ended {
                    Some(ended) => break ended,
                    None => visitor.pause()?,
                }
            };
            self.frozen.mark_read((index, db));
            visitor.pause()?;
            for entry in ended.old.iter() {
                self.expiry.offer(entry, visitor);
                visitor.pause()?;
            }
        }
        Ok(())
    }

    /// Visits, ahead of [`Walk::drain`], the spilled values that `is_wanted` accepts. One that is
    /// written meanwhile may be visited twice.
    pub(crate) fn preview<V: Visitor>(
        &self,
        db: u8,
        is_wanted: fn(&Object) -> bool,
        visitor: &mut V,
    ) -> Result<(), V::Error> {
        let has_objects = |index: &usize| self.size(db).shards_with_objects & 1 << index != 0;
        for index in self.frozen.unread_shards(db).filter(has_objects) {
            // The old entries come second, so as to have all that the first pass left out.
            for in_old in [false, true] {
                let mut next = Some(0);
                while let Some(cursor) = next {
                    next = self.frozen.with_capture((index, db), |shard, at| {
                        let capture = &shard.captures.0[at];
                        let offer = |entry: Entry<'_, Object>| {
                            if matches!(entry.payload(), Payload::Spilled(it) if is_wanted(it))
                                && (in_old || !capture.has_changed(entry.key()))
                            {
                                self.expiry.offer(entry, visitor);
                            }
                        };
                        capture.with_database(&shard.databases, |database| match in_old {
                            true => capture.old.scan_segment(cursor, 1, offer),
                            false => {
                                database.table().scan_segment(cursor, step_keys(database), offer)
                            }
                        })
                    })?;
                    visitor.pause()?;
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
    #[inline]
    fn offer(&self, entry: Entry<'_, Object>, visitor: &mut impl Visitor) {
        if self.is_due(entry.deadline_ms()) {
            return;
        }
        if entry.marks() & marks::EXPIRING_FIELDS != 0
            && let Payload::Spilled(object) = entry.payload()
            && self.is_due(object.next_due_ms())
        {
            self.without_due_fields(entry, object.clone()).for_each(|it| visitor.visit(Stored(it)));
        } else {
            visitor.visit(Stored(entry));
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
