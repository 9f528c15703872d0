//! [`ZSetRef`]: a sorted set.

use std::ops::RangeBounds;

use futures_util::Stream;

use super::define::{calls, handle, timeout_seconds, waits};
use super::scan;
use super::selection::{counting, removing, selecting, storing};
use crate::client::protocol::{
    Arg, Command, Each, Keys, Needs, Pairs, Request, at_least_one, item, items, repeats,
};
use crate::end::End;
use crate::error::{Error, Result};
use crate::handle::zset::pop::{Popped, decode_popped, decode_taken};
use crate::handle::{ByteRange, Codec, Cursor, Encode, IndexRange, Page, ScanOptions, Selection};
use crate::kind::Kind;
use crate::object::zset::{Aggregate, ScoreIf, Upserted, Weighting};
use crate::value::Value;

/// What can take part in a union, an intersection or a difference.
const OPERANDS: &[Kind] = &[Kind::ZSet, Kind::Set];

handle!(ZSetRef<T>, zset, ZSet, crate::ZSetRef<'s, T>);

impl<'a, T: Codec> ZSetRef<'a, T> {
    calls! { zset, "ZSetRef", ['a, T];
        fn len() -> usize => zset.command("ZCARD", ()).reply();
        fn is_empty() -> bool => zset.command("ZCARD", ()).map(|len: usize| len == 0);
        fn contains<M: Encode<T>>(member: M) -> bool
            => zset.command("ZSCORE", item(member)).map(|score: Option<()>| score.is_some());
        fn score<M: Encode<T>>(member: M) -> Option<f64>
            => zset.command("ZSCORE", item(member)).reply();
        fn score_many<I: IntoIterator<Item: Encode<T>>>(members: I) -> Vec<Option<f64>>
            => zset.command("ZMSCORE", items(members)).reply();
        fn rank<M: Encode<T>>(member: M) -> Option<usize>
            => zset.command("ZRANK", item(member)).reply();
        fn rev_rank<M: Encode<T>>(member: M) -> Option<usize>
            => zset.command("ZREVRANK", item(member)).reply();
        fn rank_and_score<M: Encode<T>>(member: M) -> Option<(usize, f64)>
            => zset.ranking("ZRANK", member);
        fn rev_rank_and_score<M: Encode<T>>(member: M) -> Option<(usize, f64)>
            => zset.ranking("ZREVRANK", member);

        fn insert<M: Encode<T>>(member: M, score: f64) -> bool
            => zset.command("ZADD", (score, item(member))).reply();
        fn insert_if<M: Encode<T>>(member: M, score: f64, condition: ScoreIf) -> Upserted
            => zset.upserting([(member, score)], condition);
        fn insert_many<M: Encode<T>, I: IntoIterator<Item = (M, f64)>>(entries: I) -> usize
            => zset.command("ZADD", scored(entries)).reply();
        fn insert_many_if<M: Encode<T>, I: IntoIterator<Item = (M, f64)>>(
            entries: I, condition: ScoreIf,
        ) -> Upserted => zset.upserting(entries, condition);
        fn incr_by<M: Encode<T>>(member: M, amount: f64) -> f64
            => zset.command("ZINCRBY", (amount, item(member))).reply();
        fn incr_by_if<M: Encode<T>>(member: M, amount: f64, condition: ScoreIf) -> Option<f64>
            => zset.command("ZADD", (condition, "INCR", amount, item(member))).reply();
        fn remove<M: Encode<T>>(member: M) -> bool => zset.command("ZREM", item(member)).reply();
        fn remove_many<I: IntoIterator<Item: Encode<T>>>(members: I) -> usize
            => zset.command("ZREM", items(members)).reply();

        fn range<R: IndexRange>(ranks: R) -> Vec<(T::Item, f64)>
            => selecting::<T>(&zset, Selection::ranks(ranks));
        fn rev_range<R: IndexRange>(ranks: R) -> Vec<(T::Item, f64)>
            => selecting::<T>(&zset, Selection::ranks(ranks).rev());
        fn range_by_score<R: RangeBounds<f64>>(scores: R) -> Vec<(T::Item, f64)>
            => selecting::<T>(&zset, Selection::scores(scores));
        fn range_by_bytes<'b, R: ByteRange<'b>>(bytes: R) -> Vec<T::Item>
            => zset.command("ZRANGEBYLEX", &Selection::bytes(bytes)).items::<T>();
        fn select<'s>(selection: Selection<'s>) -> Vec<(T::Item, f64)>
            => selecting::<T>(&zset, selection);
        fn count<'s>(selection: Selection<'s>) -> usize => counting(&zset, selection);
        /// On a server, negative ranks with `skip` or `take` give [`Error::Unsupported`].
        fn select_into<'s, D: AsRef<[u8]>>(destination: D, selection: Selection<'s>) -> usize
            => storing(&zset, destination.as_ref(), selection).reply();
        /// On a server, negative ranks with `skip` or `take` give [`Error::Unsupported`].
        fn remove_range<'s>(selection: Selection<'s>) -> usize
            => removing(&zset, selection).reply();

        fn random() -> Option<(T::Item, f64)> => zset.command("ZRANDMEMBER", ("1", "WITHSCORES"))
            .decode(|Pairs(pick)| Ok(T::decode_scored(pick)?.pop()));
        fn random_many(count: usize) -> Vec<(T::Item, f64)>
            => zset.command("ZRANDMEMBER", (count, "WITHSCORES")).scored::<T>();
        fn random_with_repeats(count: usize) -> Vec<(T::Item, f64)>
            => zset.command("ZRANDMEMBER", (repeats(count), "WITHSCORES")).scored::<T>();
        fn scan_page<'o>(cursor: Cursor, options: ScanOptions<'o>) -> Page<(T::Item, f64)>
            => zset.command("ZSCAN", (cursor.0, options))
                .decode(|(next, Pairs(items))| Ok(Page::new(T::decode_scored(items)?, next)));

        fn pop_min() -> Option<(T::Item, f64)>
            => zset.command("ZPOPMIN", ()).decode(|Pairs(it)| Ok(decode_taken::<T>(it)?.pop()));
        fn pop_max() -> Option<(T::Item, f64)>
            => zset.command("ZPOPMAX", ()).decode(|Pairs(it)| Ok(decode_taken::<T>(it)?.pop()));
        fn pop_min_many(count: usize) -> Vec<(T::Item, f64)> => zset.popping("ZPOPMIN", count);
        fn pop_max_many(count: usize) -> Vec<(T::Item, f64)> => zset.popping("ZPOPMAX", count);
        /// On a server, a count of 0 gives [`Error::Unsupported`].
        fn pop_any<I: IntoIterator<Item: AsRef<[u8]>>>(others: I, end: End, count: usize)
            -> Option<(Value, Vec<(T::Item, f64)>)>
            => zset.popping_many("ZMPOP", None, others, end, count);

        fn union<I: IntoIterator<Item: AsRef<[u8]>>>(others: I) -> Vec<(T::Item, f64)>
            => zset.combining("ZUNION", None, others, Weighting::default()).scored::<T>();
        fn union_with<'w, I: IntoIterator<Item: AsRef<[u8]>>, W: Into<Weighting<'w>>>(
            others: I, weighting: W,
        ) -> Vec<(T::Item, f64)>
            => zset.combining("ZUNION", None, others, weighting.into()).scored::<T>();
        fn union_into<D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>>(destination: D, others: I)
            -> usize => zset
            .combining("ZUNIONSTORE", Some(destination.as_ref()), others, Weighting::default())
            .reply();
        fn union_into_with<
            'w, D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>, W: Into<Weighting<'w>>
        >(destination: D, others: I, weighting: W) -> usize => zset
            .combining("ZUNIONSTORE", Some(destination.as_ref()), others, weighting.into())
            .reply();
        fn intersection<I: IntoIterator<Item: AsRef<[u8]>>>(others: I) -> Vec<(T::Item, f64)>
            => zset.combining("ZINTER", None, others, Weighting::default()).scored::<T>();
        fn intersection_with<'w, I: IntoIterator<Item: AsRef<[u8]>>, W: Into<Weighting<'w>>>(
            others: I, weighting: W,
        ) -> Vec<(T::Item, f64)>
            => zset.combining("ZINTER", None, others, weighting.into()).scored::<T>();
        fn intersection_into<D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>>(
            destination: D, others: I,
        ) -> usize => zset
            .combining("ZINTERSTORE", Some(destination.as_ref()), others, Weighting::default())
            .reply();
        fn intersection_into_with<
            'w, D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>, W: Into<Weighting<'w>>
        >(destination: D, others: I, weighting: W) -> usize => zset
            .combining("ZINTERSTORE", Some(destination.as_ref()), others, weighting.into())
            .reply();
        fn intersection_len<I: IntoIterator<Item: AsRef<[u8]>>, L: Into<Option<usize>>>(
            others: I, limit: L,
        ) -> usize => {
            let limit = limit.into().unwrap_or(usize::MAX);
            Command::new("ZINTERCARD", (zset.counted_with(others), "LIMIT", limit.max(1)))
                .on(OPERANDS)
                .map(move |len: usize| len.min(limit))
        };
        fn difference<I: IntoIterator<Item: AsRef<[u8]>>>(others: I) -> Vec<(T::Item, f64)>
            => zset.combining("ZDIFF", None, others, Weighting::default()).scored::<T>();
        fn difference_into<D: AsRef<[u8]>, I: IntoIterator<Item: AsRef<[u8]>>>(
            destination: D, others: I,
        ) -> usize => zset
            .combining("ZDIFFSTORE", Some(destination.as_ref()), others, Weighting::default())
            .reply();
    }

    waits! { zset, "ZSetRef";
        /// On a server, **dropping the future can lose a member** that was on its way.
        fn pop_min_async(; timeout) -> Option<(T::Item, f64)>
            => zset.command("BZPOPMIN", timeout_seconds(timeout))
                .decode(|popped| Ok(decode_one::<T>(popped)?.and_then(|mut it| it.1.pop())));
        /// On a server, **dropping the future can lose a member** that was on its way.
        fn pop_max_async(; timeout) -> Option<(T::Item, f64)>
            => zset.command("BZPOPMAX", timeout_seconds(timeout))
                .decode(|popped| Ok(decode_one::<T>(popped)?.and_then(|mut it| it.1.pop())));
        /// On a server, **dropping the future can lose members** that were on their way, and a
        /// count of 0 gives [`Error::Unsupported`].
        fn pop_any_async(
            others: impl IntoIterator<Item: AsRef<[u8]>>, end: End, count: usize; timeout
        ) -> Option<(Value, Vec<(T::Item, f64)>)> => match timeout_seconds(timeout) {
            seconds if count == 1 => zset.popping_one(others, end, seconds),
            seconds => zset.popping_many("BZMPOP", Some(seconds), others, end, count),
        };
    }

    /// See [`ZSetRef::scan`](crate::ZSetRef::scan). A server may give a member more than once.
    pub fn scan(&self) -> impl Stream<Item = Result<(T::Item, f64)>> + Unpin + use<'a, T> {
        let zset = self.clone();
        scan::chain(move |cursor| zset.scan_page(cursor, ScanOptions::ITERATOR))
    }

    fn ranking(&self, name: &str, member: impl Encode<T>) -> Request<Option<(usize, f64)>> {
        let member = member.encode();
        let member = || member.as_ref().map_err(Error::clone);
        (self.command(name, member()).then("ZSCORE", member()))
            .map(|(rank, score): (Option<usize>, Option<f64>)| rank.zip(score))
    }

    /// `ZADD` counts the new members or all that changed, and a store both.
    pub(super) fn upserting(
        &self,
        entries: impl IntoIterator<Item = (impl Encode<T>, f64)>,
        condition: ScoreIf,
    ) -> Request<Upserted> {
        let add = self.command("ZCARD", ()).then("ZADD", (condition, "CH", scored(entries)));
        add.then("ZCARD", ()).map(|(before, changed, after): (usize, usize, usize)| {
            let added = after.saturating_sub(before);
            Upserted { added, updated: changed.saturating_sub(added) }
        })
    }

    fn popping(&self, name: &str, count: usize) -> Request<Vec<(T::Item, f64)>> {
        self.command(name, count)
            .void_if(count == 0)
            .decode(|Pairs(popped)| decode_taken::<T>(popped))
    }

    fn popping_one(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        seconds: f64,
    ) -> Request<Option<Popped<T::Item>>> {
        let name = if end == End::Front { "BZPOPMIN" } else { "BZPOPMAX" };
        self.command(name, (Keys(others), seconds)).decode(|popped| decode_one::<T>(popped))
    }

    fn popping_many(
        &self,
        name: &str,
        seconds: Option<f64>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
    ) -> Request<Option<Popped<T::Item>>> {
        let end = if end == End::Front { "MIN" } else { "MAX" };
        let args = (seconds, self.counted_with(others), end, "COUNT", at_least_one(count));
        Command::new(name, args).on(&[Kind::ZSet]).decode(|popped| decode_popped::<T>(popped))
    }

    fn combining(
        &self,
        name: &str,
        destination: Option<&[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        Weighting { weights, aggregate }: Weighting<'_>,
    ) -> Command {
        let keys = self.counted_with(others);
        let weights = match weights.len() {
            0 => Ok(None),
            len if len == keys.0 => Ok(Some(("WEIGHTS", Each(weights.iter().copied())))),
            _ => Err(Error::InvalidArgument("there must be one weight for each set")),
        };
        let scores = destination.is_none().then_some("WITHSCORES");
        Command::new(name, (destination, keys, weights, aggregate, scores)).on(OPERANDS)
    }
}

fn decode_one<T: Codec>(popped: Option<(Value, Value, f64)>) -> Result<Option<Popped<T::Item>>> {
    decode_popped::<T>(popped.map(|(key, member, score)| (key, vec![(member, score)])))
}

fn scored<T>(entries: impl IntoIterator<Item = (impl Encode<T>, f64)>) -> impl Arg {
    Each(entries.into_iter().map(|(member, score)| (score, item(member))))
}

impl Arg for ScoreIf {
    fn write(self, command: &mut Command) {
        let needs = Needs("ZADD GT|LT", "Redis 6.2");
        match self {
            Self::Always => {}
            Self::Absent => "NX".write(command),
            Self::Present => "XX".write(command),
            Self::Greater => ("GT", needs).write(command),
            Self::Less => ("LT", needs).write(command),
            Self::PresentAndGreater => ("XX", "GT", needs).write(command),
            Self::PresentAndLess => ("XX", "LT", needs).write(command),
        }
    }
}

impl Arg for Aggregate {
    fn write(self, command: &mut Command) {
        match self {
            Self::Sum => {}
            Self::Min => ("AGGREGATE", "MIN").write(command),
            Self::Max => ("AGGREGATE", "MAX").write(command),
            Self::Count => {
                ("AGGREGATE", "COUNT", Needs("AGGREGATE COUNT", "Redis 8.8")).write(command)
            }
        }
    }
}
