//! [`KeyRef`]: a key of any type, and the core of every other handle.

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use super::Client;
use super::define::calls;
use crate::client::protocol::{
    Arg, Command, Each, Keys, Millis, Needs, Request, names, no_command_for, unexpected,
};
use crate::clock::{self, ManualClock};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::store::database_number;
use crate::handle::{
    Bytes, CopyOptions, Deadline, ExpireIf, Expiry, IntoKey, SortOptions, Store, Ttl,
};
use crate::kind::Kind;
use crate::object::Encoding;
use crate::snapshot::Target;
use crate::value::Value;

/// A [`KeyRef`](crate::KeyRef) whose calls are awaited. Every other handle derefs to one.
#[derive(Clone)]
#[must_use = "a handle does nothing until one of its methods is called"]
pub struct KeyRef<'a> {
    client: Cow<'a, Client>,
    name: Bytes<'a>,
}

impl Client {
    /// See [`Store::key`].
    #[inline]
    pub fn key<'a>(&'a self, key: impl IntoKey<'a>) -> KeyRef<'a> {
        KeyRef { client: Cow::Borrowed(self), name: key.into() }
    }
}

impl<'a> KeyRef<'a> {
    /// Returns a handle that owns its key and a clone of the client, to keep in a struct or move
    /// to a task.
    pub fn into_owned(self) -> KeyRef<'static> {
        KeyRef { client: Cow::Owned(self.client.into_owned()), name: self.name.into_owned() }
    }

    /// Returns the key's name.
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    calls! { key, "KeyRef", ['a];
        fn exists() -> bool => key.command("EXISTS", ()).reply();
        fn kind() -> Option<Kind> => key.command("TYPE", ()).reply();
        fn encoding() -> Option<Encoding> => key.subcommand("OBJECT", "ENCODING", ())
            .decode(|name: Option<Value>| name.map(encoding).transpose());
        fn memory_usage() -> Option<usize> => key.subcommand("MEMORY", "USAGE", ()).reply();
        fn idle_time() -> Option<Duration> => key.subcommand("OBJECT", "IDLETIME", ())
            .map(|seconds: Option<u64>| seconds.map(Duration::from_secs));
        fn touch() -> bool => key.command("TOUCH", ()).reply();
        fn delete() -> bool => key.command("DEL", ()).reply();
        fn unlink() -> bool => key.command("UNLINK", ()).reply();

        fn expire<W: Into<Expiry>>(when: W) -> bool => key.expiring(when.into(), ExpireIf::Always);
        fn expire_if<W: Into<Expiry>>(when: W, condition: ExpireIf) -> bool
            => key.expiring(when.into(), condition);
        fn persist() -> bool => key.command("PERSIST", ()).reply();
        fn ttl() -> Ttl => key.command("PTTL", ()).map(ttl);
        fn deadline() -> Deadline => key.command("PEXPIRETIME", ()).map(deadline);

        fn rename<N: AsRef<[u8]>>(new_name: N) -> ()
            => key.command("RENAME", Keys([new_name])).reply();
        fn rename_if_absent<N: AsRef<[u8]>>(new_name: N) -> bool
            => key.command("RENAMENX", Keys([new_name])).reply();
        fn move_to_database(database: usize) -> bool
            => key.command("MOVE", database).checking(database_number(database)).reply();
        fn copy_to<D: AsRef<[u8]>>(destination: D) -> bool
            => key.command("COPY", Keys([destination])).reply();
        fn copy_to_with<D: AsRef<[u8]>>(destination: D, options: CopyOptions) -> bool => {
            let database = options.database.map(|at| database_number(at).map(|_| ("DB", at)));
            let replace = options.replaces.then_some("REPLACE");
            key.command("COPY", (Keys([destination]), database, replace)).reply()
        };

        /// The payload is in the server's own version.
        fn dump() -> Option<Vec<u8>>
            => key.command("DUMP", ()).map(|payload: Option<Value>| payload.map(Vec::from));
        fn dump_for(target: Target) -> Option<Vec<u8>> => key.command("DUMP", ())
            .decode(move |dump: Option<Value>| dump.map_or(Ok(None), |it| convert(&it, target)));
        /// On a server, [`Expiry::Keep`] gives [`Error::Unsupported`].
        fn restore<'p, E: Into<Expiry>>(payload: &'p [u8], expiry: E) -> ()
            => key.restoring(payload, expiry.into(), Some("REPLACE")).reply();
        fn restore_if_absent<'p, E: Into<Expiry>>(payload: &'p [u8], expiry: E) -> bool => {
            let expiry = Some(expiry.into()).filter(|it| *it != Expiry::Keep).unwrap_or_default();
            key.restoring(payload, expiry, None).unless("BUSYKEY")
        };

        /// A server sorts bytes in the order of its locale, and a cluster refuses a pattern whose
        /// keys could be in another slot.
        fn sort<'o>(options: SortOptions<'o>) -> Vec<Value>
            => key.sorting(options, ()).reading().reply();
        fn sort_and_get<'o, P: IntoIterator<Item: AsRef<[u8]>>>(
            options: SortOptions<'o>, patterns: P,
        ) -> Vec<Option<Value>> => {
            let (options, gets) = getting(options, patterns);
            key.sorting(options, gets).reading().reply()
        };
        fn sort_into<'o, D: AsRef<[u8]>>(destination: D, options: SortOptions<'o>) -> usize
            => key.sorting(options, ("STORE", destination.as_ref())).reply();
        fn sort_and_get_into<'o, D: AsRef<[u8]>, P: IntoIterator<Item: AsRef<[u8]>>>(
            destination: D, options: SortOptions<'o>, patterns: P,
        ) -> usize => {
            let (options, gets) = getting(options, patterns);
            key.sorting(options, (gets, "STORE", destination.as_ref())).reply()
        };
    }

    fn expiring(&self, when: Expiry, condition: ExpireIf) -> Request<bool> {
        let needs =
            (condition != ExpireIf::Always).then_some(Needs("PEXPIRE NX|XX|GT|LT", "Redis 7.0"));
        let name = match when {
            Expiry::After(_) => "PEXPIRE",
            Expiry::At(_) | Expiry::AtUnixMillis(_) => "PEXPIREAT",
            // The answer depends only on whether there is a deadline, which `PTTL` tells.
            Expiry::Never | Expiry::Keep => {
                let persists = when == Expiry::Never && condition.allows(Some(0), i64::MAX);
                let second = if persists { "PERSIST" } else { "EXISTS" };
                return self.command("PTTL", ()).then(second, ()).map(
                    move |(ms, ()): (i64, ())| {
                        let old = (ms >= 0).then_some(0);
                        let new = old.filter(|_| when == Expiry::Keep).unwrap_or(i64::MAX);
                        ms != -2 && condition.allows(old, new)
                    },
                );
            }
        };
        self.command(name, (Millis(when), condition, needs)).reply()
    }

    fn restoring(&self, payload: &[u8], expiry: Expiry, replace: Option<&str>) -> Command {
        let rest = |clock| (payload, replace, clock);
        match expiry {
            Expiry::Never => self.command("RESTORE", ("0", rest(None))),
            Expiry::Keep => self.command("RESTORE", no_command_for("restoring with Expiry::Keep")),
            Expiry::After(Duration::ZERO) => self.command("RESTORE", ("1", rest(Some("ABSTTL")))),
            Expiry::After(_) => self.command("RESTORE", (Millis(expiry), rest(None))),
            _ => self.command("RESTORE", (Millis(expiry), rest(Some("ABSTTL")))),
        }
    }

    fn sorting(&self, options: SortOptions<'_>, rest: impl Arg) -> Command {
        let by = if options.unsorted { Some(&b"nosort"[..]) } else { options.by };
        let is_paged = options.skip > 0 || options.take.is_some();
        let limit = is_paged.then_some(("LIMIT", options.skip, options.take.unwrap_or(usize::MAX)));
        let order = (options.descending.then_some("DESC"), options.by_bytes.then_some("ALPHA"));
        let sort = self.command("SORT", (by.map(|by| ("BY", by)), limit, order, rest));
        sort.on(&[Kind::List, Kind::Set, Kind::ZSet])
    }

    #[inline]
    pub(super) fn client(&self) -> &Client {
        &self.client
    }

    #[inline]
    fn detach(&self) -> Self {
        self.clone()
    }

    #[inline]
    fn twin<'s>(&'s self, store: &'s Store) -> crate::KeyRef<'s> {
        store.key(self.name())
    }

    /// A command whose first argument is the key.
    pub(super) fn command(&self, name: &str, args: impl Arg) -> Command {
        Command::new(name, (Keys([self.name()]), args))
    }

    pub(super) fn subcommand(&self, name: &str, word: &str, args: impl Arg) -> Command {
        Command::new(name, (word, Keys([self.name()]), args))
    }

    /// A script on this one key.
    pub(super) fn script(&self, source: &str, args: impl Arg) -> Command {
        Command::new("EVAL", (source, 1_i64, Keys([self.name()]), args))
    }

    /// This key and then `others`, after how many they are.
    pub(super) fn counted_with(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> (usize, Keys<Vec<Value>>) {
        let mut keys = names(others);
        keys.insert(0, self.name().into());
        (keys.len(), Keys(keys))
    }

    pub(super) fn describe(&self, handle: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(handle).field("key", &self.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for KeyRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("KeyRef", f)
    }
}

/// With no pattern a store gives nothing, where Redis would give the elements.
fn getting(
    options: SortOptions<'_>,
    patterns: impl IntoIterator<Item: AsRef<[u8]>>,
) -> (SortOptions<'_>, Option<impl Arg>) {
    let gets: Vec<_> = names(patterns).into_iter().map(|pattern| ("GET", pattern)).collect();
    if gets.is_empty() { (options.take(0), None) } else { (options, Some(Each(gets))) }
}

/// Reads the reply to `PTTL`.
pub(super) fn ttl(ms: i64) -> Ttl {
    match ms {
        ..=-2 => Ttl::Missing,
        -1 => Ttl::Never,
        _ => Ttl::In(Duration::from_millis(ms as u64)),
    }
}

/// Reads the reply to `PEXPIRETIME`.
pub(super) fn deadline(unix_ms: i64) -> Deadline {
    match unix_ms {
        ..=-2 => Deadline::Missing,
        -1 => Deadline::Never,
        _ => Deadline::At(clock::from_unix_ms(unix_ms)),
    }
}

/// Writes a server's payload again, for another sort of server.
fn convert(payload: &[u8], target: Target) -> Result<Option<Vec<u8>>> {
    // Nothing expires on this clock.
    let scratch = Store::builder()
        .clock(ManualClock::starting_at(UNIX_EPOCH))
        .background_thread(false)
        .build();
    scratch.key("").restore(payload, None)?;
    scratch.key("").dump_for(target)
}

fn encoding(name: Value) -> Result<Encoding> {
    use Encoding::*;
    let all =
        [Int, Embstr, Raw, Listpack, ListpackEx, Intset, Hashtable, Quicklist, Skiplist, Stream];
    // Redis 6 has ziplists where later versions have listpacks.
    let known = all.into_iter().find(|encoding| name == encoding.as_str());
    known.or((name == "ziplist").then_some(Listpack)).ok_or_else(|| unexpected("a known encoding"))
}
