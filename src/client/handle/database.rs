//! Calls on many keys, and on a whole database.

use std::time::SystemTime;

use futures_util::Stream;

use super::define::{calls, time};
use super::string::positive;
use super::{Client, scan};
use crate::client::protocol::{
    Command, Each, FromReply, Keys, Request, Spread, item, no_command_for, unexpected,
};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::store::database_number;
use crate::handle::{Cursor, Encode, Expiry, Page, ScanOptions, SetIf, Store};
use crate::kind::Kind;
use crate::value::Value;

/// A cluster's cursor has a node's own in this many bits, and above them a slot of that node.
const CURSOR_BITS: u32 = 50;

/// On a cluster, the calls that read, count or delete take keys of any slots. They are atomic only
/// if all are in one slot, and after an error some of the keys may have been deleted.
impl Client {
    calls! { client, "Store", ['_];
        fn get_many<I: IntoIterator<Item: AsRef<[u8]>>>(keys: I) -> Vec<Option<Value>>
            => joined(on_keys("MGET", keys));
        /// It is atomic, so on a cluster the keys need the same `{tag}`. For any others, set each
        /// in a [`pipeline`](Self::pipeline).
        fn set_many<K: AsRef<[u8]>, V: Encode, I: IntoIterator<Item = (K, V)>>(pairs: I) -> ()
            => setting(Vec::from_iter(pairs), SetIf::Always, Expiry::Never).reply();
        /// On a cluster the keys need the same `{tag}`. On a server, a condition that compares
        /// values gives [`Error::Unsupported`].
        fn set_many_if<
            'c, K: AsRef<[u8]>, V: Encode, I: IntoIterator<Item = (K, V)>, E: Into<Expiry>
        >(pairs: I, condition: SetIf<'c>, expiry: E) -> bool
            => setting(Vec::from_iter(pairs), condition, expiry.into())
                .map(|held: Option<bool>| held != Some(false));
        fn delete_many<I: IntoIterator<Item: AsRef<[u8]>>>(keys: I) -> usize
            => summed(on_keys("DEL", keys));
        fn unlink_many<I: IntoIterator<Item: AsRef<[u8]>>>(keys: I) -> usize
            => summed(on_keys("UNLINK", keys));
        fn count_existing<I: IntoIterator<Item: AsRef<[u8]>>>(keys: I) -> usize
            => summed(on_keys("EXISTS", keys));
        fn touch_many<I: IntoIterator<Item: AsRef<[u8]>>>(keys: I) -> usize
            => summed(on_keys("TOUCH", keys));

        fn len() -> usize => summed(Command::new("DBSIZE", ()).spread(Spread::ByNode));
        fn is_empty() -> bool => Command::new("DBSIZE", ()).spread(Spread::ByNode)
            .map(|lens: Vec<usize>| lens.iter().all(|len| *len == 0));
        fn keys<P: AsRef<[u8]>>(pattern: P) -> Vec<Value>
            => joined(Command::new("KEYS", pattern.as_ref()).spread(Spread::ByNode));
        /// On a cluster, each node that has keys has the same chance.
        fn random_key() -> Option<Value> => Command::new("RANDOMKEY", ()).spread(Spread::ByNode)
            .map(|picks: Vec<Option<Value>>| {
                fastrand::choice(Vec::from_iter(picks.into_iter().flatten()))
            });
        fn clear() -> () => Command::new("FLUSHDB", ()).spread(Spread::ByNode).reply();
        fn clear_all() -> () => Command::new("FLUSHALL", ()).spread(Spread::ByNode).reply();
        fn swap_databases(a: usize, b: usize) -> () => Command::new("SWAPDB", (a, b))
            .checking(database_number(a).and(database_number(b)))
            .reply();
        fn now() -> SystemTime => Command::new("TIME", ()).reading().map(time);
    }

    /// See [`Store::scan`].
    ///
    /// A server may give a key more than once. It may also miss keys if it restarts or fails over
    /// during the scan, or if a cluster moves their slot.
    pub fn scan<P: AsRef<[u8]>>(
        &self,
        pattern: P,
    ) -> impl Stream<Item = Result<Value>> + Send + Unpin + use<'_, P> {
        let pattern = Value::from(pattern.as_ref());
        scan::chain(move |cursor| {
            let pattern = pattern.clone();
            Box::pin(async move {
                self.scan_page(cursor, ScanOptions::ITERATOR.matching(&pattern), None).await
            })
        })
    }

    /// See [`Store::scan_page`]. On a cluster, one cursor leads through all the nodes.
    pub async fn scan_page(
        &self,
        cursor: Cursor,
        options: ScanOptions<'_>,
        kind: Option<Kind>,
    ) -> Result<Page<Value>> {
        if let Some(store) = self.direct() {
            return store.scan_page(cursor, options, kind);
        }
        let step = async |slot, cursor: u64| {
            let scan =
                Command::new("SCAN", (cursor, options, kind.map(|it| ("TYPE", it.as_str()))));
            <(u64, Vec<Value>)>::from_reply(self.clone().run(Command { slot, ..scan }).await?)
        };
        if !self.is_cluster() {
            return step(None, cursor.0).await.map(|(next, keys)| Page::new(keys, next));
        }
        let primaries = self.backend.primaries(cursor == Cursor::START).await?;
        let slot = ((cursor.0 >> CURSOR_BITS) as u16).max(primaries[0]);
        let (next, keys) = step(Some(slot), cursor.0 % (1 << CURSOR_BITS)).await?;
        let slot = match next {
            0 => primaries.into_iter().find(|other| *other > slot).unwrap_or(0),
            _ if next >> CURSOR_BITS == 0 => slot,
            _ => return Err(unexpected("a cursor of at most 50 bits")),
        };
        Ok(Page::new(keys, u64::from(slot) << CURSOR_BITS | next))
    }

    /// See [`Store::remove_prefix`]. On a server this is a [`scan`](Self::scan) that deletes what
    /// it finds.
    pub async fn remove_prefix(&self, prefix: impl AsRef<[u8]>) -> Result<usize> {
        if let Some(store) = self.direct() {
            return store.remove_prefix(prefix);
        }
        let pattern: Vec<u8> =
            prefix.as_ref().iter().flat_map(|&byte| [b'\\', byte]).chain(*b"*").collect();
        self.remove_matching(pattern).await
    }

    /// See [`Store::remove_matching`]. On a server this is a [`scan`](Self::scan) that deletes what
    /// it finds.
    pub async fn remove_matching(&self, pattern: impl AsRef<[u8]>) -> Result<usize> {
        if let Some(store) = self.direct() {
            return store.remove_matching(pattern);
        }
        let options = ScanOptions::ITERATOR.matching(pattern.as_ref());
        let (mut next, mut removed) = (Some(Cursor::START), 0);
        while let Some(cursor) = next {
            let page = self.scan_page(cursor, options, None).await?;
            if !page.items.is_empty() {
                removed += self.unlink_many(page.items).await?;
            }
            next = page.next;
        }
        Ok(removed)
    }

    // A client is its own handle, in the tables of its methods.

    #[inline]
    pub(super) fn detach(&self) -> &Self {
        self
    }

    #[inline]
    pub(super) fn client(&self) -> &Self {
        self
    }

    #[inline]
    pub(super) fn twin<'s>(&self, store: &'s Store) -> &'s Store {
        store
    }
}

fn on_keys(name: &str, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Command {
    let command = Command::new(name, Keys(keys)).spread(Spread::ByKey);
    let is_void = command.keys.is_empty();
    command.void_if(is_void)
}

fn summed(command: Command) -> Request<usize> {
    command.map(|parts: Vec<usize>| parts.into_iter().sum())
}

fn joined<T: FromReply>(command: Command) -> Request<Vec<T>> {
    command.map(|parts: Vec<Vec<T>>| parts.into_iter().flatten().collect())
}

/// Its reply is nil unless there is a condition.
fn setting(
    pairs: Vec<(impl AsRef<[u8]>, impl Encode)>,
    condition: SetIf<'_>,
    expiry: Expiry,
) -> Command {
    let count = pairs.len();
    let pairs = pairs.into_iter().map(|(key, value)| (Keys([key]), item(value)));
    let set = match (condition, expiry) {
        (SetIf::Always, Expiry::Never) => Command::new("MSET", Each(pairs)).silent(),
        (SetIf::Absent, Expiry::Never) => Command::new("MSETNX", Each(pairs)),
        (SetIf::Always, _) => {
            pairs.fold(Command::default().silent(), |all, pair| all.step("SET", (pair, expiry)))
        }
        (SetIf::Absent | SetIf::Present, _) => {
            Command::new("MSETEX", (count, Each(pairs), condition, expiry))
        }
        _ => Command::new("MSETEX", no_command_for("comparing the values of many keys")),
    };
    set.checking(positive(expiry)).void_if(count == 0)
}
