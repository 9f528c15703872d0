//! The values and commands of `specimens.txt`, for tests that bend them.

use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, UNIX_EPOCH};

use keyloft::{Builder, Connection, Limits, ListLimit, ManualClock, Reply, Store};

/// A command's name and arguments.
pub type Words = Vec<Vec<u8>>;

/// A command that is blocked.
pub type Blocked = Pin<Box<dyn Future<Output = Reply>>>;

/// The edges of the integer types, and of what they come to in milliseconds or bits.
#[rustfmt::skip]
pub const EXTREMES: &[&str] = &[
    "0", "-1", "9223372036854775807", "-9223372036854775808", "18446744073709551615",
    "9223372036854775806", "-9223372036854775807", "9223372036854775808", "18446744073709551616",
    "4611686018427387904", "-4611686018427387903", "1152921504606846976",
    "9223372036854775", "-9223372036854775", "9223370236854775", "9223370236854775807",
    "2147483647", "-2147483648", "4294967295", "4294967296", "-4294967296",
    "1e308", "-1e308", "1e-320", "inf", "-inf", "nan",
];

fn lines() -> impl Iterator<Item = &'static str> {
    include_str!("specimens.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Each key's name, and a command that makes or adds to it.
pub static FIXTURES: LazyLock<Vec<(&str, Words)>> = LazyLock::new(|| {
    lines()
        .filter_map(|line| line.split_once(" = "))
        .map(|(key, line)| (key, words(line)))
        .collect()
});

pub static SPECIMENS: LazyLock<Vec<Words>> =
    LazyLock::new(|| lines().filter(|line| !line.contains(" = ")).map(words).collect());

pub fn words(line: &str) -> Words {
    let payload = || {
        let store = Store::new();
        store.string("text").set("hello").and_then(|()| store.key("text").dump()).unwrap().unwrap()
    };
    line.split(' ').map(|word| if word == "<payload>" { payload() } else { word.into() }).collect()
}

pub fn show(command: &Words) -> String {
    command.iter().map(|word| word.escape_ascii().to_string()).collect::<Vec<_>>().join(" ")
}

/// Which encodings the small values have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encodings {
    Small,
    Large,
}

impl Encodings {
    /// Strings are kept to 64 KiB, so that the longest is quick to make.
    pub fn limits(self) -> Limits {
        let mut limits = Limits::default();
        limits.max_string_bytes = 64 << 10;
        if self == Self::Large {
            (limits.hash_entries, limits.zset_entries) = (0, 0);
            (limits.set_entries, limits.intset_entries) = (0, 0);
            (limits.list, limits.stream_block_entries) = (ListLimit::Entries(1), 1);
            limits.hyperloglog_sparse_bytes = 0;
        }
        limits
    }
}

/// A repeatable store, and its clock.
pub fn builder(limits: Limits) -> (Builder, ManualClock) {
    let clock = ManualClock::starting_at(UNIX_EPOCH + Duration::from_secs(1_800_000_000));
    let builder = Store::builder().clock(clock.clone()).seed(7).limits(limits);
    (builder.track_idle_time(true).background_thread(false), clock)
}

/// Makes the keys that `is_wanted` picks.
pub fn furnish(store: &Store, is_wanted: impl Fn(&str) -> bool) {
    let mut redis = store.connect();
    for (_, command) in FIXTURES.iter().filter(|(key, _)| is_wanted(key)) {
        let reply = redis.execute(command);
        assert!(!reply.is_error(), "{}: {reply:?}", show(command));
    }
}

pub fn mentions(command: &Words, key: &str) -> bool {
    command[1..].iter().any(|word| word == key.as_bytes())
}

/// Runs a command until it answers or blocks.
pub fn start(redis: &Connection, command: Words) -> Result<Reply, Blocked> {
    let mut redis = redis.clone();
    resume(Box::pin(async move { redis.execute_async(command).await }))
}

pub fn resume(mut blocked: Blocked) -> Result<Reply, Blocked> {
    match blocked.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Reply::Error(line) | Reply::Status(line))
            if line.contains(&b'\r') || line.contains(&b'\n') =>
        {
            panic!("{line:?} breaks out of its line")
        }
        Poll::Ready(reply) => Ok(reply),
        Poll::Pending => Err(blocked),
    }
}

/// Checks that what the store saves can be loaded, and that it has counted its bytes right.
pub fn audit(store: &Store) {
    store.validate();
    store.reclaim();
    let (mut file, keys) = (Vec::new(), store.stats().keys);
    store.save_to(&mut file).expect("a store can be saved");
    let copy = Store::builder().clock(ManualClock::starting_at(store.now()));
    let loaded = copy.background_thread(false).build().load_from(&file[..]);
    assert_eq!(loaded, Ok(keys), "a store can load what it saved");

    // Taking the keys out one by one underflows any count that has drifted.
    for database in (0..16).map(|number| store.database(number).unwrap()) {
        if store.stats().keys == 0 {
            return;
        }
        database.delete_many(database.keys("*").unwrap()).unwrap();
    }
    assert_eq!(store.stats().keys, 0);
}
