//! `MULTI`, `EXEC` and `WATCH`.

use std::mem;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use smallvec::SmallVec;

use super::Reply;
use super::dispatch::{Args, Command, Context, Fault, Flag, Outcome, Session, Step, command, key};
use crate::error::Result;
use crate::handle::Access;
use crate::keyspace::{self, Keyspace, OwnedKey, Scope, Shards};
use crate::value::Value;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("discard", 1, &discard, "noscript loading stale fast allow_busy @transaction +unqueued +session", &[]),
    command("exec", 1, &exec, "noscript loading stale skip_slowlog @transaction +unqueued +session", &[]),
    command("multi", 1, &multi, "noscript loading stale fast allow_busy @transaction +unqueued", &[]),
    command("unwatch", 1, &unwatch, "noscript loading stale fast allow_busy @transaction +session", &[]),
    command("watch", -2, &watch, "noscript loading stale fast allow_busy @transaction +unqueued", &[key(1, "RO").through(-1, 1)]),
];

/// Room for the words of a short transaction.
const FIRST_WORDS: usize = 16;

/// The commands that a client has queued.
#[derive(Default)]
pub(crate) struct Transaction {
    /// Each with the number of its words.
    queued: Vec<(&'static Command, usize)>,
    words: Vec<Value>,
    shards: Shards,
    /// A command was refused, so none will run.
    spoiled: bool,
}

impl Transaction {
    pub(super) fn len(&self) -> usize {
        self.queued.len()
    }

    pub(super) fn may_write(&self) -> bool {
        self.queued.iter().any(|(command, _)| command.may_write())
    }

    #[inline(never)]
    pub(super) fn queue(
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
    changed: Option<keyspace::Flag>,
}

impl Watch {
    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn shards(&self) -> Shards {
        Shards::of(self.keys.iter().map(OwnedKey::id))
    }

    /// Stops watching, and returns whether any key has changed.
    pub(super) fn clear(&mut self, scope: &Scope<'_>) -> Result<bool> {
        let Some(changed) = self.changed.as_ref().filter(|_| !self.keys.is_empty()) else {
            return Ok(false);
        };
        for key in self.keys.drain() {
            // Opening a key expires it if it is due, and that is a change too.
            scope.open(key.id(), |slot| {
                slot.unset_flag(changed);
                Ok(())
            })?;
        }
        Ok(changed.lower())
    }
}

impl Session {
    /// The shards of the keys that are watched, and of the commands that are queued.
    #[inline(never)]
    pub(super) fn shards(&self) -> Shards {
        self.transaction.as_ref().map_or(Shards::NONE, |queued| queued.shards) | self.watch.shards()
    }

    /// Answers a command that is refused before it can run or be queued.
    pub(super) fn refuse(
        &mut self,
        keyspace: &Keyspace,
        command: Option<&Command>,
        why: Fault,
    ) -> Reply {
        let reply = why.into_reply("");
        if let Reply::Error(line) = &reply
            && command.is_some_and(|command| command.name == "exec")
        {
            self.transaction = None;
            self.unwatch(keyspace);
            let reason = line.strip_prefix(b"ERR ").unwrap_or(line);
            return Reply::Error(
                [b"EXECABORT Transaction discarded because of: ", reason].concat().into(),
            );
        }
        if let Some(transaction) = &mut self.transaction {
            transaction.spoiled = true;
        }
        reply
    }

    /// Stops watching, taking the locks for it.
    pub(super) fn unwatch(&mut self, keyspace: &Keyspace) {
        if !self.watch.keys.is_empty() {
            let mut watch = mem::take(&mut self.watch);
            keyspace.when_unlocked(move |keyspace| {
                _ = keyspace.with_scope(watch.shards(), |scope| watch.clear(scope));
            });
        }
    }
}

fn multi(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    if cx.session.transaction.is_some() {
        return Err(Fault::new("ERR MULTI calls can not be nested"));
    }
    cx.session.transaction = Some(Transaction::default());
    Ok(Reply::ok())
}

fn exec(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let transaction =
        cx.session.transaction.take().ok_or_else(|| Fault::new("ERR EXEC without MULTI"))?;
    let changed = cx.session.watch.clear(cx.db.scope)?;
    if transaction.spoiled {
        return Err(Fault::new("EXECABORT Transaction discarded because of previous errors."));
    }
    if changed {
        return Ok(cx.nil_array());
    }
    let mut replies = Vec::with_capacity(transaction.len());
    cx.session.in_exec = true;
    let (mut words, mut argv) = (transaction.words.iter(), SmallVec::<[_; 8]>::new());
    for &(command, len) in &transaction.queued {
        argv.clear();
        words.by_ref().take(len).for_each(|word| argv.push(word.as_bytes()));
        match cx.run_nested(command, &argv) {
            Step::Several(several) if several.len() > 1 => replies.extend(several),
            step => replies.push(step.into_reply()),
        }
    }
    cx.session.in_exec = false;
    if replies.len() == transaction.len() {
        return Ok(Reply::Array(replies));
    }
    // Redis: the array has room for one reply a command, and `SUBSCRIBE a b` spills over its end.
    let spilled = replies.split_off(transaction.len());
    Err(Fault::Replies([Reply::Array(replies)].into_iter().chain(spilled).collect()))
}

fn discard(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.session.transaction.take().ok_or_else(|| Fault::new("ERR DISCARD without MULTI"))?;
    unwatch(cx, args)
}

fn watch(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if cx.session.transaction.is_some() {
        return Err(Fault::new("ERR WATCH inside MULTI is not allowed"));
    }
    let Watch { keys, changed } = &mut cx.session.watch;
    let changed = changed.get_or_insert_with(|| cx.session.profile.status.new_watch_flag());
    for key in args.rest().iter().map(|name| cx.db.id(name)) {
        let entry = keys.entry(key.hash, |other| other.id() == key, |other| other.hash);
        if let Entry::Vacant(entry) = entry {
            entry.insert(key.to_owned());
            cx.db.open_key(key, |slot| {
                slot.set_flag(changed);
                Ok(())
            })?;
        }
    }
    Ok(Reply::ok())
}

fn unwatch(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.session.watch.clear(cx.db.scope)?;
    Ok(Reply::ok())
}
