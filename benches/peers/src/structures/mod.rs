//! The workloads on hashes, sets, lists, sorted sets and bitmaps.

pub mod contenders;
mod sharing;

use std::hint::black_box;

use fastrand::Rng;

use self::contenders::{ByHand, Kevy, Keyloft, Structures};
use self::sharing::InDashmap;
use crate::data::{Keys, short, shuffled, uniform};
use crate::measure::{Job, time, time_once, time_threads};
use crate::options::Options;
use crate::report::KEYLOFT;

const CALLS: usize = 200_000;
const QUEUE: &str = "queue of 0 to 8";
const VALUE: &[u8] = &[b'v'; 16];

/// So many keys, with so many elements each.
#[derive(Clone, Copy)]
struct Fixture {
    keys: usize,
    len: usize,
    seed: u64,
}

/// Calls to make, each on one element of one key.
struct Requests {
    keys: Keys,
    members: Keys,
    /// Each element's position in its collection.
    indexes: Vec<usize>,
}

impl Requests {
    fn all(&self, mut call: impl FnMut(&[u8], &[u8], usize) -> bool) {
        let mut calls = self.keys.iter().zip(self.members.iter()).zip(&self.indexes);
        assert!(calls.all(|((key, member), &index)| call(key, member, index)));
    }

    fn each(&self, mut call: impl FnMut(&[u8], &[u8], usize)) {
        self.all(|key, member, index| {
            call(key, member, index);
            true
        });
    }

    fn count(&self) -> usize {
        self.indexes.len()
    }
}

pub fn jobs(options: &Options) -> Vec<Job> {
    let shapes = [
        (options.scaled(50_000), 5),
        (options.scaled(2000), 60),
        (1, options.scaled(3000)),
        (1, options.scaled(700_000)),
    ];
    let mut jobs = Vec::new();
    for (keys, len) in shapes {
        let fixture = Fixture { keys, len, seed: options.seed };
        let plans = [
            fixture.plan::<Keyloft>(KEYLOFT),
            fixture.plan::<Kevy>("kevy"),
            fixture.plan::<ByHand>("by hand"),
        ];
        let mut plans = plans.map(Vec::into_iter);
        // The contenders take turns, so that a busy moment is not all one's.
        while let [Some(a), Some(b), Some(c)] = plans.each_mut().map(Iterator::next) {
            jobs.extend([a, b, c]);
        }
    }
    let seed = options.seed;
    jobs.push(Job::new(QUEUE, KEYLOFT, move || job_queue::<Keyloft>(seed)));
    jobs.push(Job::new(QUEUE, "kevy", move || job_queue::<Kevy>(seed)));
    jobs.push(Job::new(QUEUE, "by hand", move || job_queue::<ByHand>(seed)));
    for &(keys, len) in &shapes[..3] {
        let fixture = Fixture { keys, len, seed };
        let title = format!("shared: {} of {}", short(keys), short(len));
        jobs.extend([
            Job::new(&title, KEYLOFT, move || fixture.on_two_threads::<Keyloft>()),
            Job::new(&title, "kevy", move || fixture.on_two_threads::<Kevy<16>>()),
            Job::new(&title, "by hand", move || fixture.on_two_threads::<ByHand>()),
            Job::new(&title, "in dashmap", move || fixture.on_two_threads::<ByHand<InDashmap>>()),
        ]);
    }
    jobs
}

/// Bursts of 1 to 8 pushes, each followed by as many pops, on one list.
fn job_queue<S: Structures>(seed: u64) {
    let (store, mut rng) = (S::new(), Rng::with_seed(seed));
    let bursts: Vec<_> = (0..CALLS / 9).map(|_| rng.usize(1..=8)).collect();
    time("RPUSH and LPOP", 2 * bursts.iter().sum::<usize>(), || {
        for &burst in &bursts {
            (0..burst).for_each(|_| store.rpush(b"jobs", VALUE));
            assert!((0..burst).all(|_| store.lpop(b"jobs")));
        }
    });
}

impl Fixture {
    fn plan<S: Structures + 'static>(self, name: &'static str) -> Vec<Job> {
        let title = |one: &str, many: &str| match self.keys {
            1 => format!("{one} of {}", short(self.len)),
            keys => format!("{} {many} of {}", short(keys), self.len),
        };
        let mut jobs = vec![
            Job::new(&title("hash", "hashes"), name, move || self.hashes::<S>()),
            Job::new(&title("set", "sets"), name, move || self.sets::<S>()),
            Job::new(&title("list", "lists"), name, move || self.lists::<S>()),
            Job::new(&title("sorted set", "sorted sets"), name, move || self.sorted_sets::<S>()),
        ];
        if self.keys == 1 {
            jobs.push(Job::new(&title("bitmap", ""), name, move || self.bitmaps::<S>()));
        }
        jobs
    }

    fn requests(self, items: &[usize]) -> Requests {
        let indexes: Vec<_> = items.iter().map(|item| item % self.len).collect();
        let keys = Keys::new(16, items.iter().map(|item| item / self.len));
        Requests { keys, members: Keys::new(16, indexes.iter().copied()), indexes }
    }

    fn random(self, count: usize, rng: &mut Rng) -> Requests {
        self.requests(&uniform(self.keys * self.len, count, rng))
    }

    /// Times filling a store in random order, runs `on_full`, and times emptying it.
    fn cycle<S: Structures>(
        self,
        (adding, add): (&str, impl Fn(&S, &[u8], &[u8], usize)),
        (removing, remove): (&str, impl Fn(&S, &[u8], &[u8]) -> bool),
        mut on_full: impl FnMut(&S, &mut Rng),
    ) {
        let (mut rng, items) = (Rng::with_seed(self.seed), self.keys * self.len);
        let [first, second] = [(); 2].map(|()| self.requests(&shuffled(items, &mut rng)));
        for round in (0..(CALLS / items).clamp(1, 31)).rev() {
            let store = S::new();
            time_once(adding, items, || first.each(|key, member, at| add(&store, key, member, at)));
            if round == 0 {
                on_full(&store, &mut rng);
            }
            time_once(removing, items, || second.all(|key, member, _| remove(&store, key, member)));
        }
    }

    fn hashes<S: Structures>(self) {
        let add = |store: &S, key: &[u8], field: &[u8], _| store.hset(key, field, VALUE);
        self.cycle(("HSET", add), ("HDEL", S::hdel), |store, rng| {
            let calls = self.random(CALLS, rng);
            time("HGET", CALLS, || calls.all(|key, field, _| store.hget(key, field)));
            let calls = self.random((CALLS / self.len).max(1), rng);
            time("HGETALL", calls.count(), || {
                calls.all(|key, _, _| store.hgetall(key) == self.len)
            });
        });
    }

    fn sets<S: Structures>(self) {
        let add = |store: &S, key: &[u8], member: &[u8], _| store.sadd(key, member);
        self.cycle(("SADD", add), ("SREM", S::srem), |store, rng| {
            let calls = self.random(CALLS, rng);
            time("SISMEMBER", CALLS, || calls.all(|key, member, _| store.sismember(key, member)));
            // Half of the other set's members are shared.
            let others = [("SINTER with as many", self.len), ("SINTER with 10", 10)];
            for (name, len) in others.into_iter().take(if self.keys == 1 { 2 } else { 1 }) {
                let (other, shared) = (name.as_bytes(), len / 2);
                let members = Keys::new(16, (0..len).map(|number| self.len - shared + number));
                members.iter().for_each(|member| store.sadd(other, member));
                let calls =
                    self.random((CALLS / self.len).max(if len == 10 { 20 } else { 1 }), rng);
                time(name, calls.count(), || {
                    calls.all(|key, _, _| store.sinter(other, key) == shared)
                });
            }
        });
    }

    fn lists<S: Structures>(self) {
        let add = |store: &S, key: &[u8], element: &[u8], _| store.rpush(key, element);
        let pop = |store: &S, key: &[u8], _: &[u8]| store.lpop(key);
        self.cycle(("RPUSH", add), ("LPOP", pop), |store, rng| {
            let calls = self.random(CALLS, rng);
            time("LINDEX", CALLS, || calls.all(|key, _, at| store.lindex(key, at)));
            let (count, calls) = (self.len.min(100), self.random(CALLS / 20, rng));
            let range = |key: &[u8], _: &[u8], at: usize| {
                store.lrange(key, at.min(self.len - count), count) == count
            };
            time(&format!("LRANGE of {count}"), calls.count(), || calls.all(range));
        });
    }

    fn sorted_sets<S: Structures>(self) {
        let score = |at: usize| f64::from((at as u32).wrapping_mul(0x85eb_ca6b) >> 8);
        let add = |store: &S, key: &[u8], member: &[u8], at| store.zadd(key, member, score(at));
        self.cycle(("ZADD", add), ("ZREM", S::zrem), |store, rng| {
            let calls = self.random(CALLS, rng);
            time("ZSCORE", CALLS, || {
                calls.all(|key, member, _| store.zscore(key, member).is_some())
            });
            if S::HAS_RANKS || self.keys > 1 {
                time("ZRANK", CALLS, || {
                    calls.all(|key, member, _| store.zrank(key, member).is_some())
                });
            }
            time("ZINCRBY", CALLS, || {
                calls.each(|key, member, _| _ = store.zincrby(key, member, rng.f64() * 1e6))
            });
            let (count, calls) = (self.len.min(100), self.random(CALLS / 20, rng));
            let range =
                |key: &[u8], at: usize| store.zrange(key, at.min(self.len - count), count) == count;
            time(&format!("ZRANGE of the first {count}"), calls.count(), || {
                calls.all(|key, _, _| range(key, 0))
            });
            if S::HAS_RANKS && self.keys == 1 {
                time("ZRANGE of any 100", calls.count(), || calls.all(|key, _, at| range(key, at)));
            }
        });
        if self.keys == 1 {
            let add = |store: &S, key: &[u8], member: &[u8], _| store.zadd(key, member, 1.0);
            self.cycle(("ZADD, equal scores", add), ("ZREM, equal scores", S::zrem), |_, _| {});
        }
    }

    /// Two threads use the same collections.
    fn on_two_threads<S: Structures>(self) {
        let mut rng = Rng::with_seed(self.seed);
        let all = self.requests(&shuffled(self.keys * self.len, &mut rng));
        let inputs = [(); 2].map(|()| self.random(CALLS, &mut rng));
        // `read` is called for 19 requests in 20, and `write` for the other, and to fill the store.
        let mostly_read =
            |name, read: fn(&S, &[u8], &[u8]) -> bool, write: fn(&S, &[u8], &[u8])| {
                let store = S::new();
                all.each(|key, member, _| write(&store, key, member));
                time_threads(name, 2 * CALLS, &inputs, |requests| {
                    let mut numbers = 0..;
                    requests.each(|key, member, _| match numbers.next().unwrap() % 20 {
                        0 => write(&store, key, member),
                        _ => assert!(read(&store, key, member)),
                    });
                });
            };
        mostly_read("95% HGET, 5% HSET", S::hget, |store, key, field| {
            store.hset(key, field, VALUE)
        });
        mostly_read("95% SISMEMBER, 5% SADD", S::sismember, S::sadd);
        mostly_read(
            "95% ZSCORE, 5% ZINCRBY",
            |store, key, member| store.zscore(key, member).is_some(),
            |store, key, member| _ = store.zincrby(key, member, f64::from(member[8])),
        );
        let store = S::new();
        all.each(|key, element, _| store.rpush(key, element));
        time_threads("RPUSH and LPOP", 4 * CALLS, &inputs, |requests| {
            requests.all(|key, element, _| {
                store.rpush(key, element);
                store.lpop(key)
            });
        });
    }

    /// The length is in bytes.
    fn bitmaps<S: Structures>(self) {
        let (store, mut rng) = (S::new(), Rng::with_seed(self.seed));
        let offsets = uniform(self.len * 8, CALLS, &mut rng);
        time("SETBIT", CALLS, || offsets.iter().for_each(|&at| store.setbit(b"bitmap", at)));
        let calls = (50_000_000 / self.len).max(1);
        time("BITCOUNT", calls, || {
            (0..calls).for_each(|_| _ = black_box(store.bitcount(b"bitmap")))
        });
    }
}
