//! The commands that a client has queued since `MULTI`, and the keys that it watches.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use smallvec::SmallVec;

use super::status::Status;
use crate::command::protocol::{Command, Flag};
use crate::error::Result;
use crate::handle::{Access, Locked};
use crate::keyspace::{self, OwnedKey, Scope, Shards};
use crate::reply::Reply;
use crate::value::Value;

/// Room for the words of a short transaction.
const FIRST_WORDS: usize = 16;

/// The commands that a client has queued.
#[derive(Default)]
pub(crate) struct Transaction {
    /// Each with the number of its words.
    queued: Vec<(&'static Command, usize)>,
    words: Vec<Value>,
    pub(super) shards: Shards,
    /// A command was rejected, so none will run.
    pub(crate) is_aborted: bool,
    /// On a node, how many commands had been queued when it became sure to fail.
    #[cfg(feature = "fake")]
    pub(crate) doomed_at: Option<usize>,
}

impl Transaction {
    pub(crate) fn len(&self) -> usize {
        self.queued.len()
    }

    pub(crate) fn may_write(&self) -> bool {
        self.queued.iter().any(|(command, _)| command.may_write())
    }

    /// Gives `run` each command, with its words.
    pub(crate) fn for_each(&self, mut run: impl FnMut(&'static Command, &[&[u8]])) {
        let (mut words, mut argv) = (self.words.iter(), SmallVec::<[_; 8]>::new());
        for &(command, len) in &self.queued {
            argv.clear();
            words.by_ref().take(len).for_each(|word| argv.push(word.as_bytes()));
            run(command, &argv);
        }
    }

    #[inline(never)]
    pub(crate) fn queue(
        &mut self,
        command: &'static Command,
        argv: &[&[u8]],
        shards: Shards,
    ) -> Reply {
        if self.words.is_empty() {
            self.words.reserve(FIRST_WORDS);
        }
        self.queued.push((command, argv.len()));
        self.words.extend(argv.iter().map(|&word| Value::from(word)));
        self.shards = self.shards | if command.is(Flag::MayLockAll) { Shards::ALL } else { shards };
        Reply::status("QUEUED")
    }
}

/// The keys that a client watches.
#[derive(Default)]
pub(crate) struct Watch {
    keys: HashTable<OwnedKey>,
    /// Made with the first key, so that a client that watches nothing allocates nothing.
    changed: Option<keyspace::WatchFlag>,
}

impl Watch {
    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn shards(&self) -> Shards {
        Shards::of(self.keys.iter().map(OwnedKey::id))
    }

    /// Starts watching these keys. The client's `status` shows when one of them changes.
    pub(crate) fn add(&mut self, db: &Locked<'_>, names: &[&[u8]], status: &Status) -> Result<()> {
        let changed = self.changed.get_or_insert_with(|| status.new_watch_flag());
        for key in names.iter().map(|name| db.id(name)) {
            let entry = self.keys.entry(key.hash, |other| other.id() == key, |other| other.hash);
            if let Entry::Vacant(entry) = entry {
                entry.insert(key.to_owned());
                db.open_key(key, |slot| {
                    slot.watch(changed);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Stops watching, and returns whether any key has changed.
    pub(crate) fn clear(&mut self, scope: &Scope<'_>) -> Result<bool> {
        let Some(changed) = self.changed.as_ref().filter(|_| !self.keys.is_empty()) else {
            return Ok(false);
        };
        for key in self.keys.drain() {
            // Opening a key expires it if it is due, and that is a change too.
            scope.open(key.id(), |slot| {
                slot.unwatch(changed);
                Ok(())
            })?;
        }
        Ok(changed.lower())
    }
}
