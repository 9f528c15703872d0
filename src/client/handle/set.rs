//! [`SetRef`]: a key that holds distinct members.

use futures_util::Stream;

use super::define::{calls, handle};
use super::scan;
use crate::client::protocol::{Arg, Command, Keys, item, items, repeats};
use crate::error::Result;
use crate::handle::{Codec, Cursor, Encode, Page, ScanOptions};
use crate::kind::Kind;

handle!(SetRef<T>, set, Set, crate::SetRef<'s, T>);

impl<'a, T: Codec> SetRef<'a, T> {
    calls! { set, "SetRef", ['a, T];
        fn len() -> usize => set.command("SCARD", ()).reply();
        fn is_empty() -> bool => set.command("SCARD", ()).map(|len: usize| len == 0);
        fn contains<M: Encode<T>>(member: M) -> bool
            => set.command("SISMEMBER", item(member)).reply();
        fn contains_many<I: IntoIterator<Item: Encode<T>>>(members: I) -> Vec<bool>
            => set.command("SMISMEMBER", items(members)).reply();
        fn members() -> Vec<T::Item> => set.command("SMEMBERS", ()).items::<T>();
        fn scan_page<'o>(cursor: Cursor, options: ScanOptions<'o>) -> Page<T::Item>
            => set.command("SSCAN", (cursor.0, options))
                .decode(|(next, members)| Ok(Page::new(T::decode_all(members)?, next)));

        fn insert<M: Encode<T>>(member: M) -> bool => set.command("SADD", item(member)).reply();
        fn insert_many<I: IntoIterator<Item: Encode<T>>>(members: I) -> usize
            => set.command("SADD", items(members)).reply();
        fn remove<M: Encode<T>>(member: M) -> bool => set.command("SREM", item(member)).reply();
        fn remove_many<I: IntoIterator<Item: Encode<T>>>(members: I) -> usize
            => set.command("SREM", items(members)).reply();
        fn move_to<D: AsRef<[u8]>, M: Encode<T>>(destination: D, member: M) -> bool
            => set.command("SMOVE", (Keys([destination]), item(member))).reply();

        fn random() -> Option<T::Item> => set.command("SRANDMEMBER", ()).item::<T>();
        fn random_many(count: usize) -> Vec<T::Item>
            => set.command("SRANDMEMBER", count).items::<T>();
        fn random_with_repeats(count: usize) -> Vec<T::Item>
            => set.command("SRANDMEMBER", repeats(count)).items::<T>();
        fn pop() -> Option<T::Item> => set.command("SPOP", ()).item::<T>();
        fn pop_many(count: usize) -> Vec<T::Item> => set.command("SPOP", count).removed::<T>();

        fn intersection<I: IntoIterator<Item: AsRef<[u8]>>>(others: I) -> Vec<T::Item>
            => set.command("SINTER", Keys(others)).items::<T>();
        fn intersection_into<D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>>(
            destination: D, others: I,
        ) -> usize => set.storing("SINTERSTORE", destination.as_ref(), Keys(others)).reply();
        fn intersection_len<I: IntoIterator<Item: AsRef<[u8]>>, L: Into<Option<usize>>>(
            others: I, limit: L,
        ) -> usize => {
            let limit = limit.into().unwrap_or(usize::MAX);
            Command::new("SINTERCARD", (set.counted_with(others), "LIMIT", limit.max(1)))
                .on(&[Kind::Set])
                .map(move |len: usize| len.min(limit))
        };
        fn union<I: IntoIterator<Item: AsRef<[u8]>>>(others: I) -> Vec<T::Item>
            => set.command("SUNION", Keys(others)).items::<T>();
        fn union_into<D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>>(destination: D, others: I)
            -> usize => set.storing("SUNIONSTORE", destination.as_ref(), Keys(others)).reply();
        fn difference<I: IntoIterator<Item: AsRef<[u8]>>>(others: I) -> Vec<T::Item>
            => set.command("SDIFF", Keys(others)).items::<T>();
        fn difference_into<D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>>(
            destination: D, others: I,
        ) -> usize => set.storing("SDIFFSTORE", destination.as_ref(), Keys(others)).reply();
    }

    /// See [`SetRef::scan`](crate::SetRef::scan). A server may give a member more than once.
    pub fn scan(&self) -> impl Stream<Item = Result<T::Item>> + Unpin + use<'a, T> {
        let set = self.clone();
        scan::chain(move |cursor| set.scan_page(cursor, ScanOptions::ITERATOR))
    }

    fn storing(&self, name: &str, destination: &[u8], others: impl Arg) -> Command {
        Command::new(name, (destination, Keys([self.name()]), others)).on(&[Kind::Set])
    }
}
