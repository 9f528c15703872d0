//! Each contender as a store of Redis's structures. What it returns, the caller may keep.

use std::collections::{BTreeSet, VecDeque};
use std::hint::black_box;

use ahash::{HashMap, HashSet};

use super::sharing::{Bytes, Keyed, OneMutex, Sharing};

pub trait Structures: Sync {
    /// Whether it finds a rank, or a member by its rank, without walking there.
    const HAS_RANKS: bool = true;

    fn new() -> Self;
    fn hset(&self, key: &[u8], field: &[u8], value: &[u8]);
    fn hget(&self, key: &[u8], field: &[u8]) -> bool;
    fn hgetall(&self, key: &[u8]) -> usize;
    fn hdel(&self, key: &[u8], field: &[u8]) -> bool;
    fn sadd(&self, key: &[u8], member: &[u8]);
    fn sismember(&self, key: &[u8], member: &[u8]) -> bool;
    fn sinter(&self, a: &[u8], b: &[u8]) -> usize;
    fn srem(&self, key: &[u8], member: &[u8]) -> bool;
    fn rpush(&self, key: &[u8], element: &[u8]);
    fn lindex(&self, key: &[u8], index: usize) -> bool;
    fn lrange(&self, key: &[u8], start: usize, count: usize) -> usize;
    fn lpop(&self, key: &[u8]) -> bool;
    fn zadd(&self, key: &[u8], member: &[u8], score: f64);
    fn zincrby(&self, key: &[u8], member: &[u8], amount: f64) -> f64;
    fn zscore(&self, key: &[u8], member: &[u8]) -> Option<f64>;
    fn zrank(&self, key: &[u8], member: &[u8]) -> Option<usize>;
    fn zrange(&self, key: &[u8], start: usize, count: usize) -> usize;
    fn zrem(&self, key: &[u8], member: &[u8]) -> bool;
    fn setbit(&self, key: &[u8], offset: usize);
    fn bitcount(&self, key: &[u8]) -> u64;
}

#[inline]
fn kept<T>(value: Option<T>) -> bool {
    black_box(&value).is_some()
}

#[inline]
fn all_kept<T>(values: Vec<T>) -> usize {
    black_box(&values).len()
}

/// Writes each method on one line, since that is all that it is.
macro_rules! methods {
    ($($name:ident($this:ident $(, $arg:ident: $type:ty)*) $(-> $result:ty)? = $body:expr;)*) => {
        $(fn $name(&self $(, $arg: $type)*) $(-> $result)? {
            let $this = self;
            $body
        })*
    };
}

pub struct Keyloft(keyloft::Store);

impl Structures for Keyloft {
    fn new() -> Self {
        Self(keyloft::Store::new())
    }

    methods! {
        hset(s, k: &[u8], f: &[u8], v: &[u8]) = _ = s.0.hash(k).insert(f, v).unwrap();
        hget(s, k: &[u8], f: &[u8]) -> bool = kept(s.0.hash(k).get(f).unwrap());
        hgetall(s, k: &[u8]) -> usize = all_kept(s.0.hash(k).entries().unwrap());
        hdel(s, k: &[u8], f: &[u8]) -> bool = s.0.hash(k).remove(f).unwrap();
        sadd(s, k: &[u8], m: &[u8]) = _ = s.0.set(k).insert(m).unwrap();
        sismember(s, k: &[u8], m: &[u8]) -> bool = s.0.set(k).contains(m).unwrap();
        sinter(s, a: &[u8], b: &[u8]) -> usize = all_kept(s.0.set(a).intersection([b]).unwrap());
        srem(s, k: &[u8], m: &[u8]) -> bool = s.0.set(k).remove(m).unwrap();
        rpush(s, k: &[u8], e: &[u8]) = _ = s.0.list(k).push_back(e).unwrap();
        lindex(s, k: &[u8], at: usize) -> bool = kept(s.0.list(k).get(at).unwrap());
        lrange(s, k: &[u8], at: usize, n: usize) -> usize = all_kept(s.0.list(k).range(at..at + n).unwrap());
        lpop(s, k: &[u8]) -> bool = kept(s.0.list(k).pop_front().unwrap());
        zadd(s, k: &[u8], m: &[u8], score: f64) = _ = s.0.zset(k).insert(m, score).unwrap();
        zincrby(s, k: &[u8], m: &[u8], by: f64) -> f64 = s.0.zset(k).incr_by(m, by).unwrap();
        zscore(s, k: &[u8], m: &[u8]) -> Option<f64> = s.0.zset(k).score(m).unwrap();
        zrank(s, k: &[u8], m: &[u8]) -> Option<usize> = s.0.zset(k).rank(m).unwrap();
        zrange(s, k: &[u8], at: usize, n: usize) -> usize = all_kept(s.0.zset(k).range(at..at + n).unwrap());
        zrem(s, k: &[u8], m: &[u8]) -> bool = s.0.zset(k).remove(m).unwrap();
        setbit(s, k: &[u8], at: usize) = _ = s.0.bitmap(k).set(at as u64, true).unwrap();
        bitcount(s, k: &[u8]) -> u64 = s.0.bitmap(k).count_ones().unwrap();
    }
}

pub struct Kevy<const SHARDS: usize = 1>(kevy_embedded::Store);

impl<const SHARDS: usize> Structures for Kevy<SHARDS> {
    fn new() -> Self {
        Self(
            kevy_embedded::Store::open(kevy_embedded::Config::default().with_shards(SHARDS))
                .unwrap(),
        )
    }

    methods! {
        hset(s, k: &[u8], f: &[u8], v: &[u8]) = _ = s.0.hset(k, &[(f, v)]).unwrap();
        hget(s, k: &[u8], f: &[u8]) -> bool = kept(s.0.hget(k, f).unwrap());
        hgetall(s, k: &[u8]) -> usize = all_kept(s.0.hgetall(k).unwrap());
        hdel(s, k: &[u8], f: &[u8]) -> bool = s.0.hdel(k, &[f]).unwrap() == 1;
        sadd(s, k: &[u8], m: &[u8]) = _ = s.0.sadd(k, &[m]).unwrap();
        sismember(s, k: &[u8], m: &[u8]) -> bool = s.0.sismember(k, m).unwrap();
        sinter(s, a: &[u8], b: &[u8]) -> usize = all_kept(s.0.sinter(&[a, b]).unwrap());
        srem(s, k: &[u8], m: &[u8]) -> bool = s.0.srem(k, &[m]).unwrap() == 1;
        rpush(s, k: &[u8], e: &[u8]) = _ = s.0.rpush(k, &[e]).unwrap();
        lindex(s, k: &[u8], at: usize) -> bool = kept(s.0.lindex(k, at as i64).unwrap());
        lrange(s, k: &[u8], at: usize, n: usize) -> usize = all_kept(s.0.lrange(k, at as i64, (at + n - 1) as i64).unwrap());
        lpop(s, k: &[u8]) -> bool = all_kept(s.0.lpop(k, 1).unwrap()) == 1;
        zadd(s, k: &[u8], m: &[u8], score: f64) = _ = s.0.zadd(k, &[(score, m)]).unwrap();
        zincrby(s, k: &[u8], m: &[u8], by: f64) -> f64 = s.0.zincrby(k, by, m).unwrap();
        zscore(s, k: &[u8], m: &[u8]) -> Option<f64> = s.0.zscore(k, m).unwrap();
        zrank(s, k: &[u8], m: &[u8]) -> Option<usize> = s.0.zrank(k, m).unwrap();
        zrange(s, k: &[u8], at: usize, n: usize) -> usize = all_kept(s.0.zrange(k, at as i64, (at + n - 1) as i64).unwrap());
        zrem(s, k: &[u8], m: &[u8]) -> bool = s.0.zrem(k, &[m]).unwrap() == 1;
        setbit(s, k: &[u8], at: usize) = _ = s.0.setbit(k, at as u64, 1).unwrap();
        bitcount(s, k: &[u8]) -> u64 = s.0.bitcount(k, None).unwrap();
    }
}

/// Scores are positive here, so their bits sort as they do.
#[derive(Default)]
struct SortedSet {
    scores: HashMap<Bytes, f64>,
    order: BTreeSet<(u64, Bytes)>,
}

impl SortedSet {
    fn update(&mut self, member: &[u8], change: impl FnOnce(f64) -> f64) -> f64 {
        let mut place = (0, Bytes::from(member));
        let score = if let Some(score) = self.scores.get_mut(member) {
            place.0 = score.to_bits();
            self.order.remove(&place);
            *score = change(*score);
            *score
        } else {
            *self.scores.entry(member.into()).or_insert(change(0.0))
        };
        self.order.insert((score.to_bits(), place.1));
        score
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        let removed = self.scores.remove_entry(member);
        removed.is_some_and(|(member, score)| self.order.remove(&(score.to_bits(), member)))
    }

    fn range(&self, start: usize, count: usize) -> Vec<(Bytes, f64)> {
        let members = self.order.iter().skip(start).take(count);
        members.map(|(bits, member)| (member.clone(), f64::from_bits(*bits))).collect()
    }
}

/// The standard library's collections, with ahash.
#[derive(Default)]
pub struct ByHand<S: Sharing = OneMutex> {
    hashes: S::Of<HashMap<Bytes, Bytes>>,
    sets: S::Of<HashSet<Bytes>>,
    lists: S::Of<VecDeque<Bytes>>,
    zsets: S::Of<SortedSet>,
    bitmaps: S::Of<Vec<u64>>,
}

impl<S: Sharing> Structures for ByHand<S> {
    const HAS_RANKS: bool = false;

    fn new() -> Self {
        Self::default()
    }

    methods! {
        hset(s, k: &[u8], f: &[u8], v: &[u8]) = _ = s.hashes.with_new(k, |hash| hash.insert(f.into(), v.into()));
        hget(s, k: &[u8], f: &[u8]) -> bool = kept(s.hashes.read(k, |hash| hash.get(f).cloned()).flatten());
        hgetall(s, k: &[u8]) -> usize = all_kept(s.hashes.read(k, |hash| hash.iter().map(|(f, v)| (f.clone(), v.clone())).collect()).unwrap());
        hdel(s, k: &[u8], f: &[u8]) -> bool = s.hashes.with(k, |hash| hash.remove(f)).flatten().is_some();
        sadd(s, k: &[u8], m: &[u8]) = _ = s.sets.with_new(k, |set| set.insert(m.into()));
        sismember(s, k: &[u8], m: &[u8]) -> bool = s.sets.read(k, |set| set.contains(m)) == Some(true);
        srem(s, k: &[u8], m: &[u8]) -> bool = s.sets.with(k, |set| set.remove(m)) == Some(true);
        rpush(s, k: &[u8], e: &[u8]) = s.lists.with_new(k, |list| list.push_back(e.into()));
        lindex(s, k: &[u8], at: usize) -> bool = kept(s.lists.read(k, |list| list[at].clone()));
        lrange(s, k: &[u8], at: usize, n: usize) -> usize = all_kept(s.lists.read(k, |list| list.range(at..at + n).cloned().collect()).unwrap());
        lpop(s, k: &[u8]) -> bool = kept(s.lists.with(k, VecDeque::pop_front).flatten());
        zadd(s, k: &[u8], m: &[u8], score: f64) = _ = s.zsets.with_new(k, |zset| zset.update(m, |_| score));
        zincrby(s, k: &[u8], m: &[u8], by: f64) -> f64 = s.zsets.with_new(k, |zset| zset.update(m, |score| score + by));
        zscore(s, k: &[u8], m: &[u8]) -> Option<f64> = s.zsets.read(k, |zset| zset.scores.get(m).copied())?;
        zrank(s, k: &[u8], m: &[u8]) -> Option<usize> = s.zsets.read(k, |zset| zset.order.iter().position(|other| *other.1 == *m))?;
        zrange(s, k: &[u8], at: usize, n: usize) -> usize = all_kept(s.zsets.read(k, |zset| zset.range(at, n)).unwrap());
        zrem(s, k: &[u8], m: &[u8]) -> bool = s.zsets.with(k, |zset| zset.remove(m)) == Some(true);
        bitcount(s, k: &[u8]) -> u64 = s.bitmaps.read(k, |words| words.iter().map(|word| u64::from(word.count_ones())).sum()).unwrap();
    }

    fn sinter(&self, a: &[u8], b: &[u8]) -> usize {
        all_kept(self.sets.read_two(a, b, |a, b| a.intersection(b).cloned().collect()))
    }

    fn setbit(&self, key: &[u8], offset: usize) {
        self.bitmaps.with_new(key, |words| {
            words.resize(words.len().max(offset / 64 + 1), 0);
            words[offset / 64] |= 1 << (offset % 64);
        });
    }
}
