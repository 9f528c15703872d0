//! A save shows the instant when it began, whatever is written while it runs.
//!
//! The writes come from inside the writer, so each seed always gives the same interleaving.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use keyloft::snapshot::Target;
use keyloft::{Builder, Connection, ManualClock, Reply, Store};

use crate::data::{DATABASES, frozen_store};

const KEYS: u32 = 1500;

/// `$` is a key, `#` a small number, and `%` a string that may be long.
const FILLS: &[&str] = &[
    "SET $ %",
    "SET $ % PX #00",
    "INCR $",
    "APPEND $ %",
    "RPUSH $ % %",
    "SADD $ # %",
    "ZADD $ # %",
    "HSET $ # %",
    "HSETEX $ PX #00 FIELDS 2 # % # %",
    "XADD $ * field %",
    "PFADD $ #",
];
const EDITS: &[&str] = &[
    "DEL $ $",
    "UNLINK $",
    "GET $",
    "GETEX $ PX #00",
    "MSET $ % $ % $ %",
    "SETRANGE $ 0 #",
    "SETBIT $ # 1",
    "PEXPIRE $ #00",
    "PERSIST $",
    "RENAME $ $",
    "COPY $ $ REPLACE",
    "MOVE $ 1",
    "LPOP $",
    "LSET $ 0 #",
    "LMOVE $ $ LEFT RIGHT",
    "SPOP $",
    "SUNIONSTORE $ $",
    "ZPOPMIN $",
    "HINCRBY $ # 1",
    "HDEL $ #",
    "XTRIM $ MAXLEN 0",
    "XGROUP CREATE $ group 0",
    "MULTI; DEL $; SET $ %; RPUSH $ %; EXEC",
];

/// Calls a closure before it takes each piece of a file.
struct Meddler<F>(Vec<u8>, F);

impl<F: FnMut() -> io::Result<()>> Write for Meddler<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1()?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn save_while(store: &Store, mut meddle: impl FnMut()) -> Vec<u8> {
    let mut pieces = 0;
    let mut meddler = Meddler(Vec::new(), || {
        pieces += 1;
        meddle();
        Ok(())
    });
    store.save_to(&mut meddler).unwrap();
    let file = meddler.0;
    assert!(pieces > 3, "the file came in only {pieces} pieces");
    file
}

struct Chaos {
    store: Store,
    clock: ManualClock,
    connection: Connection,
    rng: Rng,
}

impl Chaos {
    fn new(builder: Builder, seed: u64) -> Self {
        let (_, clock) = frozen_store();
        let store = builder.clock(clock.clone()).seed(seed).background_thread(false).build();
        let mut chaos =
            Self { connection: store.connect(), store, clock, rng: Rng::with_seed(seed) };
        (0..3 * KEYS).for_each(|_| chaos.run_one_of(FILLS));
        chaos
    }

    fn database(&mut self) -> u8 {
        self.rng.choice(DATABASES).unwrap()
    }

    /// Many of these meet a key of another type, and fail.
    fn run_one_of(&mut self, scripts: &[&str]) {
        let script = format!("SELECT {}; {}", self.database(), self.rng.choice(scripts).unwrap());
        for line in script.split("; ") {
            let words = line.split(' ').map(|word| match word {
                "$" => format!("key{}", self.rng.u32(..KEYS)),
                "%" => self.rng.alphabetic().to_string().repeat([1, 100, 400][self.rng.usize(..3)]),
                _ => word.replace('#', &self.rng.u8(1..9).to_string()),
            });
            self.connection.execute(words.collect::<Vec<_>>());
        }
    }

    fn write(&mut self) {
        for _ in 0..200 {
            self.run_one_of(FILLS);
            self.run_one_of(EDITS);
        }
        self.clock.advance(Duration::from_millis(self.rng.u64(..60)));
    }

    fn replace_databases(&mut self, file: &[u8]) {
        let [a, b] = [self.database(), self.database()].map(|db| db.to_string());
        match self.rng.u8(..16) {
            0 => _ = self.connection.execute(["FLUSHALL"]),
            1 => _ = self.store.load_from(file).unwrap(),
            2 => _ = self.connection.execute(["DEBUG", "RELOAD"]),
            3..5 => _ = self.connection.execute(["FLUSHDB"]),
            5..9 => _ = self.connection.execute(["SWAPDB", &a, &b]),
            _ => {}
        }
    }
}

type Contents = BTreeMap<(u8, Vec<u8>), String>;

fn contents(store: &Store) -> Contents {
    let (mut connection, mut all) = (store.connect(), Contents::new());
    for db in DATABASES {
        connection.execute(["SELECT", &db.to_string()]);
        for key in store.database(db.into()).unwrap().keys("*").unwrap() {
            let name = str::from_utf8(&key).unwrap();
            let mut ask = |line: &str| connection.execute(line.replace('$', name).split(' '));
            let mut replies = vec![ask("PEXPIRETIME $")];
            // The order of these depends on their history.
            for reply in [ask("SMEMBERS $"), ask("HKEYS $")] {
                let Reply::Array(mut names) = reply else { continue };
                names.sort_by_key(|name| format!("{name:?}"));
                replies.extend(names);
            }
            let fields = "1 2 3 4 5 6 7 8";
            replies.push(ask(&format!("HMGET $ {fields}")));
            replies.push(ask(&format!("HPEXPIRETIME $ FIELDS 8 {fields}")));
            let reads = ["GET $", "LRANGE $ 0 -1", "ZRANGE $ 0 -1 WITHSCORES", "XRANGE $ - +"];
            replies.extend(reads.map(&mut ask));
            replies.push(ask("XINFO GROUPS $"));
            all.insert((db, key.to_vec()), format!("{replies:?}"));
        }
    }
    all
}

/// What a file holds. The clock is that of the start, so loading drops nothing as expired.
fn contents_of(file: &[u8]) -> Contents {
    let (store, _) = frozen_store();
    store.load_from(file).unwrap();
    contents(&store)
}

#[track_caller]
fn assert_same(got: &Contents, want: &Contents, seed: u64) {
    for key @ (db, name) in want.keys().chain(got.keys()) {
        assert_eq!(got.get(key), want.get(key), "seed {seed}: {} in {db}", name.escape_ascii());
    }
}

#[test]
fn writes_of_every_kind_leave_the_instant_alone() {
    for seed in 0..6 {
        let builder =
            if seed % 2 == 0 { Store::builder() } else { Store::builder().max_keys(2000) };
        let mut chaos = Chaos::new(builder, seed);
        let (store, earlier) = (chaos.store.clone(), chaos.store.snapshot(Target::Redis).unwrap());
        chaos.write();
        let (want, before) = (contents(&store), store.stats());
        let file = save_while(&store, || {
            chaos.write();
            if seed >= 2 {
                chaos.replace_databases(earlier.as_bytes());
            }
        });
        assert_same(&contents_of(&file), &want, seed);
        if seed < 2 {
            assert!(store.stats().expired > before.expired);
            assert_eq!(store.stats().evicted > before.evicted, seed == 1);
        }
    }
}

#[test]
fn saves_that_overlap_each_show_their_own_instant() {
    let (mut chaos, mut inner) = (Chaos::new(Store::builder(), 7), None);
    let (store, mut pieces) = (chaos.store.clone(), 0);
    let want = contents(&store);
    let file = save_while(&store, || {
        chaos.write();
        pieces += 1;
        if pieces == 2 {
            let (want, mut pieces) = (contents(&store), 0);
            let file = save_while(&store, || {
                chaos.write();
                pieces += 1;
                if pieces == 3 {
                    chaos.connection.execute(["FLUSHALL"]);
                }
            });
            inner = Some((file, want));
        }
    });
    for (file, want) in [(file, want), inner.unwrap()] {
        assert_same(&contents_of(&file), &want, 7);
    }
}

#[test]
fn segments_may_split_and_merge_around_the_cursor() {
    const MANY: u32 = 100_000;
    let (store, mut rng, mut round) = (Store::builder().seed(3).build(), Rng::with_seed(3), 0);
    (0..MANY).for_each(|at| store.string(at.to_be_bytes()).set([7; 60]).unwrap());
    let file = save_while(&store, || {
        round += 1;
        match round {
            2 => (MANY..2 * MANY).for_each(|at| store.string(at.to_be_bytes()).set(1).unwrap()),
            9 => (9000..2 * MANY).for_each(|at| _ = store.key(at.to_be_bytes()).delete()),
            _ => store.string(rng.u32(..MANY).to_be_bytes()).set(round).unwrap(),
        }
    });
    assert!(round > 9);
    assert_eq!(store.load_from(&file[..]), Ok(MANY as usize));
    assert!((0..MANY).all(|at| store.string(at.to_be_bytes()).get().unwrap().unwrap() == [7; 60]));
}

#[test]
fn what_had_expired_is_neither_saved_nor_refused() {
    let (store, clock) = frozen_store();
    store.connect().execute(["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
    let second = Duration::from_secs(1);
    store.string("gone").set_with_ttl(1, second).unwrap();
    for (name, fields) in [("small", 1), ("large", 600), ("emptied", 600)] {
        for at in 0..fields {
            store.hash(name).insert_with_ttl(at.to_string(), 1, second).unwrap();
        }
    }
    for name in ["small", "large"] {
        store.hash(name).insert("lasting", 1).unwrap();
    }
    clock.advance(second);
    for has_been_read in [false, true] {
        if has_been_read {
            assert_eq!(store.hash("large").len(), Ok(1));
        }
        let (copy, _) = frozen_store();
        assert_eq!(copy.load_from(store.snapshot(Target::Redis70).unwrap().as_bytes()), Ok(2));
        assert_eq!(["small", "large"].map(|name| copy.hash(name).len()), [Ok(1), Ok(1)]);
    }
}

#[test]
fn the_version_is_that_of_the_instant() {
    for had_deadline in [false, true] {
        let (store, _) = frozen_store();
        (0..300).for_each(|at| store.string(at.to_string()).set([7; 1000]).unwrap());
        let hash = store.database(15).unwrap();
        let set = |has_deadline| match has_deadline {
            true => hash.hash("hash").insert_with_ttl("f", 1, Duration::from_secs(9)).unwrap(),
            false => _ = hash.hash("hash").insert("f", 1).unwrap(),
        };
        set(had_deadline);
        let file = save_while(&store, || set(!had_deadline));
        assert!(file.starts_with(if had_deadline { b"REDIS0012" } else { b"REDIS0010" }));
        assert_eq!(store.load_from(&file[..]), Ok(301));
    }
}

#[test]
fn a_writer_that_fails_or_panics_leaves_the_store_as_it_was() {
    let mut chaos = Chaos::new(Store::builder(), 9);
    let store = chaos.store.clone();
    for panics in [false, true] {
        let mut want = Contents::new();
        let meddler = Meddler(Vec::new(), || {
            chaos.write();
            want = contents(&store);
            if panics {
                panic!("the writer panics")
            } else {
                Err(io::ErrorKind::StorageFull.into())
            }
        });
        let outcome = catch_unwind(AssertUnwindSafe(|| store.save_to(meddler)));
        assert_eq!(outcome.ok().map(|saved| saved.is_err()), (!panics).then_some(true));
        assert_same(&contents(&store), &want, 9);
        assert_same(&contents_of(&save_while(&store, || ())), &want, 9);
    }
}

#[test]
fn a_fork_shows_one_instant_while_others_write() {
    let (store, is_done) = (Store::new(), AtomicBool::new(false));
    (0..2000).for_each(|at| _ = store.list((at % 500).to_string()).push_back([7; 100]));
    let totals: Vec<usize> = thread::scope(|threads| {
        threads.spawn(|| {
            let (mut rng, mut connection) = (Rng::with_seed(1), store.connect());
            while !is_done.load(Relaxed) {
                let [from, to] = [(); 2].map(|()| rng.u32(..1000).to_string());
                connection.execute(["RPOPLPUSH", &from, &to]);
            }
        });
        let forks: Vec<_> = (0..100).map(|_| store.fork()).collect();
        is_done.store(true, Relaxed);
        let len = |fork: &Store, at: u32| fork.list(at.to_string()).len().unwrap();
        forks.iter().map(|fork| (0..1000).map(|at| len(fork, at)).sum()).collect()
    });
    assert_eq!(totals, [2000; 100]);
}
