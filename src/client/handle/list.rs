//! [`ListRef`]: a key that holds a sequence.

use super::define::{calls, handle, timeout_seconds, waits};
use crate::client::protocol::{
    Arg, Command, Keys, Needs, Request, Span, at_least_one, item, items, no_command_for,
};
use crate::end::End;
#[cfg(doc)]
use crate::error::Error;
use crate::handle::codec::decode_found;
use crate::handle::list::ends::decode_popped;
use crate::handle::{Codec, Encode, Index, IndexRange, Inserted, ListSearch};
use crate::kind::Kind;
use crate::value::Value;

const POP_COUNT: Needs = Needs("LPOP|RPOP with a count", "Redis 6.2");

handle!(ListRef<T>, list, List, crate::ListRef<'s, T>);

impl<'a, T: Codec> ListRef<'a, T> {
    calls! { list, "ListRef", ['a, T];
        fn len() -> usize => list.command("LLEN", ()).reply();
        fn is_empty() -> bool => list.command("LLEN", ()).map(|len: usize| len == 0);
        fn get<I: Index>(index: I) -> Option<T::Item>
            => list.command("LINDEX", place(index)).item::<T>();
        fn range<R: IndexRange>(range: R) -> Vec<T::Item>
            => list.command("LRANGE", Span::of(range)).items::<T>();
        fn position<E: Encode<T>>(element: E) -> Option<usize>
            => list.command("LPOS", item(element)).reply();
        fn position_with<E: Encode<T>>(element: E, search: ListSearch) -> Option<usize>
            => list.command("LPOS", (item(element), search.take(search.take.min(1))))
                .map(|mut found: Vec<usize>| found.pop());
        fn positions<E: Encode<T>>(element: E, search: ListSearch) -> Vec<usize>
            => list.command("LPOS", (item(element), search)).reply();

        fn set<I: Index, E: Encode<T>>(index: I, element: E) -> ()
            => list.command("LSET", (place(index), item(element))).reply();
        fn insert_before<P: Encode<T>, E: Encode<T>>(pivot: P, element: E) -> Inserted
            => list.command("LINSERT", ("BEFORE", item(pivot), item(element))).map(inserted);
        fn insert_after<P: Encode<T>, E: Encode<T>>(pivot: P, element: E) -> Inserted
            => list.command("LINSERT", ("AFTER", item(pivot), item(element))).map(inserted);
        fn remove<E: Encode<T>>(element: E) -> bool
            => list.command("LREM", ("1", item(element))).reply();
        /// On a server, a search with `skip` or `within` gives [`Error::Unsupported`].
        fn remove_with<E: Encode<T>>(element: E, search: ListSearch) -> usize => {
            let count = match search.skip == 0 && search.within == usize::MAX {
                true => Ok(from_end(search.from, search.take)),
                false => Err(no_command_for("removing from a list with skip or within")),
            };
            list.command("LREM", (count, item(element))).void_if(search.take == 0).reply()
        };
        fn trim<R: IndexRange>(range: R) -> () => list.command("LTRIM", Span::of(range)).reply();

        fn push_front<E: Encode<T>>(element: E) -> usize
            => list.command("LPUSH", item(element)).reply();
        fn push_back<E: Encode<T>>(element: E) -> usize
            => list.command("RPUSH", item(element)).reply();
        fn push_front_many<I: IntoIterator<Item: Encode<T>>>(elements: I) -> usize
            => list.pushing("LPUSH", elements).reply();
        fn push_back_many<I: IntoIterator<Item: Encode<T>>>(elements: I) -> usize
            => list.pushing("RPUSH", elements).reply();
        fn push_if_exists<I: IntoIterator<Item: Encode<T>>>(end: End, elements: I) -> Option<usize>
            => list.pushing(if end == End::Front { "LPUSHX" } else { "RPUSHX" }, elements)
                .map(|len: usize| (len > 0).then_some(len));
        fn pop_front() -> Option<T::Item> => list.command("LPOP", ()).item::<T>();
        fn pop_back() -> Option<T::Item> => list.command("RPOP", ()).item::<T>();
        fn pop_front_many(count: usize) -> Vec<T::Item>
            => list.command("LPOP", (count, POP_COUNT)).void_if(count == 0).removed::<T>();
        fn pop_back_many(count: usize) -> Vec<T::Item>
            => list.command("RPOP", (count, POP_COUNT)).void_if(count == 0).removed::<T>();
        /// On a server, a count of 0 gives [`Error::Unsupported`].
        fn pop_any<I: IntoIterator<Item: AsRef<[u8]>>>(others: I, end: End, count: usize)
            -> Option<(Value, Vec<T::Item>)>
            => Command::new("LMPOP", (list.counted_with(others), end, "COUNT", at_least_one(count)))
                .on(&[Kind::List])
                .decode(|popped| decode_popped::<T>(popped));
        fn move_to<D: AsRef<[u8]>>(destination: D, from: End, to: End) -> Option<T::Item>
            => match (from, to) {
                (End::Back, End::Front) => list.command("RPOPLPUSH", Keys([destination])),
                _ => list.command("LMOVE", (Keys([destination]), from, to)),
            }.item::<T>();
    }

    waits! { list, "ListRef";
        /// On a server, **dropping the future can lose an element** that was on its way.
        fn pop_front_async(; timeout) -> Option<T::Item>
            => list.popping("BLPOP", timeout_seconds(timeout));
        /// On a server, **dropping the future can lose an element** that was on its way.
        fn pop_back_async(; timeout) -> Option<T::Item>
            => list.popping("BRPOP", timeout_seconds(timeout));
        /// On a server, **dropping the future can lose elements** that were on their way, and a
        /// count of 0 gives [`Error::Unsupported`].
        fn pop_any_async(
            others: impl IntoIterator<Item: AsRef<[u8]>>, end: End, count: usize; timeout
        ) -> Option<(Value, Vec<T::Item>)>
            => list.popping_any(others, end, count, timeout_seconds(timeout));
        /// On a server, dropping the future can leave an element in `destination`, but loses none.
        fn move_to_async(destination: impl AsRef<[u8]>, from: End, to: End; timeout)
            -> Option<T::Item> => {
            let (destination, seconds) = (Keys([destination]), timeout_seconds(timeout));
            match (from, to) {
                (End::Back, End::Front) => list.command("BRPOPLPUSH", (destination, seconds)),
                _ => list.command("BLMOVE", (destination, from, to, seconds)),
            }.item::<T>()
        };
    }

    fn pushing(&self, name: &str, elements: impl IntoIterator<Item: Encode<T>>) -> Command {
        self.command(name, items(elements)).or(|| self.command("LLEN", ()))
    }

    fn popping(&self, name: &str, seconds: f64) -> Request<Option<T::Item>> {
        self.command(name, seconds).decode(|((), element)| decode_found::<T>(element))
    }

    fn popping_any(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
        seconds: f64,
    ) -> Request<Option<(Value, Vec<T::Item>)>> {
        if count != 1 {
            let args = (seconds, self.counted_with(others), end, "COUNT", at_least_one(count));
            let pop = Command::new("BLMPOP", args).on(&[Kind::List]);
            return pop.decode(|popped| decode_popped::<T>(popped));
        }
        let name = if end == End::Front { "BLPOP" } else { "BRPOP" };
        self.command(name, (Keys(others), seconds)).decode(|popped: Option<(Value, Value)>| {
            decode_popped::<T>(popped.map(|(key, element)| (key, vec![element])))
        })
    }
}

/// Redis: `LSET` keeps only the lowest 32 bits of an index.
fn place(index: impl Index) -> i64 {
    index.signed().clamp(i32::MIN.into(), i32::MAX.into())
}

/// A count that is negative if it is from the back.
fn from_end(end: End, count: usize) -> i64 {
    let count = count.min(i32::MAX as usize) as i64;
    if end == End::Front { count } else { -count }
}

fn inserted(reply: i64) -> Inserted {
    match reply {
        ..0 => Inserted::NoPivot,
        0 => Inserted::NoList,
        len => Inserted::Len(len as usize),
    }
}

impl Arg for ListSearch {
    fn write(self, command: &mut Command) {
        let rank = ("RANK", from_end(self.from, self.skip.saturating_add(1)));
        (rank, ("COUNT", self.take), ("MAXLEN", self.within)).write(command);
        // To Redis, 0 is no limit.
        command.is_void |= self.take == 0 || self.within == 0;
    }
}
