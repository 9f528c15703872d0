//! The typed API. Each call gets a new store, and may fail but not panic.

use std::ops::Bound::{Excluded, Included};
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use keyloft::stream::{
    AddOptions, ClaimOptions, DeliveredAt, Nack, NewId, PendingFilter, ReadOptions, Trim,
};
use keyloft::stream::{ConsumerRef, GroupRef};
use keyloft::*;

use crate::specimens::{self, Encodings};

const PENDING: StreamId = StreamId::new(1, 1);
const SIZES: [usize; 5] = [0, 1, i32::MAX as usize, isize::MAX as usize, usize::MAX];
const UNSIGNED: [u64; 5] = [0, u32::MAX as u64, i64::MAX as u64, u64::MAX - 1, u64::MAX];
const SIGNED: [i64; 5] = [i64::MIN, i64::MIN + 1, -1, 0, i64::MAX];
const FLOATS: [f64; 6] = [f64::NAN, f64::NEG_INFINITY, f64::MIN, 5e-324, f64::MAX, f64::INFINITY];
const DURATIONS: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_nanos(1),
    Duration::from_millis(i64::MAX as u64 - 1_800_000_000_000),
    Duration::from_millis(i64::MAX as u64),
    Duration::from_secs(i64::MAX as u64),
    Duration::MAX,
];

fn times() -> Vec<SystemTime> {
    let both_ways = |span| [UNIX_EPOCH.checked_add(span), UNIX_EPOCH.checked_sub(span)];
    DURATIONS.into_iter().flat_map(both_ways).flatten().collect()
}

fn expiries() -> Vec<Expiry> {
    let spans = DURATIONS.map(Expiry::After).into_iter().chain(SIGNED.map(Expiry::AtUnixMillis));
    spans.chain(times().into_iter().map(Expiry::At)).collect()
}

fn pairs<A: Copy, B: Copy>(firsts: &[A], seconds: &[B]) -> Vec<(A, B)> {
    firsts.iter().flat_map(|&first| seconds.iter().map(move |&second| (first, second))).collect()
}

fn stream(store: &Store) -> StreamRef<'_> {
    store.stream("stream")
}

fn stream_group(store: &Store) -> GroupRef<'_> {
    stream(store).group("g")
}

fn stream_reader(store: &Store) -> ConsumerRef<'_> {
    stream_group(store).consumer("c")
}

fn poll_once(future: impl Future) {
    _ = pin!(future).poll(&mut Context::from_waker(Waker::noop()));
}

/// Runs `call`, whose text is `source`, on a store with the keys that it mentions.
fn attempt(source: &str, value: String, call: impl Fn(&Store)) {
    for encodings in [Encodings::Small, Encodings::Large] {
        let store = specimens::builder(encodings.limits()).0.build();
        specimens::furnish(&store, |key| source.contains(key));
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            call(&store);
            for key in store.keys("*").unwrap().iter().map(|name| store.key(name)) {
                _ = (key.ttl(), key.deadline(), store.stream(key.name()).group("g").info());
                let copy = key.dump().unwrap().map(|dump| key.restore(&dump, Expiry::Never));
                assert_eq!(copy, Some(Ok(())));
            }
        }));
        assert!(outcome.is_ok(), "{source}, with {value}, on {encodings:?}");
    }
}

macro_rules! each {
    ($store:ident, $value:pat in $values:expr => $($call:expr;)*) => {
        for value in $values {
            let $value = value;
            $(attempt(stringify!($call), format!("{value:?}"), |$store| _ = $call);)*
        }
    };
}

#[test]
fn counts() {
    each!(s, n in SIZES =>
        s.database(n);
        s.swap_databases(n, 0);
        s.key("text").move_to_database(n);
        s.key("text").copy_to_with("out", CopyOptions::default().database(n));
        s.string("text").write_at(n, "a");
        s.list("list").pop_front_many(n);
        s.list("list").pop_back_many(n);
        s.list("out").pop_any(["list"], End::Back, n);
        s.list("list").blocking_pop_any(["out"], End::Front, n, Duration::ZERO);
        s.set("set").pop_many(n);
        s.set("ints").random_many(n);
        s.set("set").random_with_repeats(n);
        s.set("set").intersection_len(["set"], Some(n));
        s.hash("hash").random_many(n);
        s.hash("hash").random_with_repeats(n);
        s.zset("zset").pop_min_many(n);
        s.zset("zset").pop_max_many(n);
        s.zset("out").pop_any(["zset"], End::Back, n);
        s.zset("zset").random_many(n);
        s.zset("zset").random_with_repeats(n);
        s.zset("zset").intersection_len(["set"], Some(n));
        s.geo("geo").search_around("a", GeoSearch::circle(500.0, DistanceUnit::Miles).take(n));
        s.geo("geo").search_around("a", GeoSearch::circle(500.0, DistanceUnit::Miles).take_any(n));
        stream(s).range(.., n);
        stream(s).rev_range(.., n);
        stream(s).read(StreamId::MIN, n);
        s.stream("once").set_idempotency_limits(None, Some(n));
        stream_reader(s).read(ReadOptions::default().take(n));
        stream_reader(s).read_pending(StreamId::MIN, n);
        stream_reader(s).auto_claim(StreamId::MIN, n, Duration::ZERO);
        stream_group(s).pending(.., PendingFilter::default().take(n));
    );
    each!(s, (m, n) in pairs(&SIZES, &SIZES) =>
        s.list("list").range(m..=n);
        s.list("list").positions("a", ListSearch::default().skip(m).take(n).within(n));
        s.list("list").remove_with("a", ListSearch::default().skip(m).take(n));
        s.list("list").remove_with("a", ListSearch::default().starting_at(End::Back).take(n));
        s.key("ints").sort(SortOptions::default().skip(m).take(n));
        s.zset("zset").select(Selection::scores(..).skip(m).take(n));
        s.zset("zset").remove_range(Selection::ranks(1..).rev().skip(m).take(n));
        stream(s).trim(Trim::max_len(m).approximate_up_to(n));
    );
    each!(s, (cursor, n) in pairs(&UNSIGNED, &SIZES) =>
        s.scan_page(Cursor(cursor), ScanOptions::default().matching("text").count(n), None);
        s.set("set").scan_page(Cursor(cursor), ScanOptions::default().count(n));
        s.hash("hash").scan_page(Cursor(cursor), ScanOptions::default().count(n));
        s.zset("zset").scan_page(Cursor(cursor), ScanOptions::default().count(n));
    );
}

#[test]
fn indexes_and_amounts() {
    each!(s, (m, n) in pairs(&SIGNED, &SIGNED) =>
        s.string("text").range(m..=n);
        s.string("number").incr_by_with(m, IncrOptions::default().at_least(n).saturating());
        s.string("number").incr_by_with(m, IncrOptions::default().at_most(n).saturating());
        s.bitmap("text").count_ones_in((Excluded(m), Included(n)));
        (s.bitmap("text").first_one(m..n), s.bitmap("text").first_zero(m..=n));
        (s.hash("hash").incr_by("a", m), s.hash("hash").incr_by("a", n));
        (s.list("list").get(m), s.list("list").set(n, "a"), s.list("list").trim(m..=n));
        (s.zset("zset").range(m..=n), s.zset("zset").rev_range(m..n));
    );
    each!(s, (x, y) in pairs(&FLOATS, &FLOATS) =>
        (s.string("number").incr_by_float(x), s.string("number").incr_by_float(y));
        s.string("number").incr_by_float_with(x, IncrOptions::default().at_most(y).saturating());
        (s.hash("hash").incr_by_float("a", x), s.hash("hash").incr_by_float("a", y));
        (s.zset("zset").insert("a", x), s.zset("zset").incr_by("a", y), s.geo("zset").get("a"));
        s.zset("zset").range_by_score(x..=y);
        s.geo("geo").search_around("a", GeoSearch::rectangle(x, y, DistanceUnit::Miles));
        s.geo("geo").search_around("a", GeoSearch::circle(x, DistanceUnit::Feet));
    );
    each!(s, (offset, width) in pairs(&UNSIGNED, &[0, 1, 63, 64, u32::MAX]) =>
        (s.bitmap("text").get(offset), s.bitmap("text").set(offset, true));
        s.bitmap("text").field(BitField::signed(width).at(offset));
        s.bitmap("text").apply(&[
            BitFieldOp::IncrBy(BitField::unsigned(width).nth(offset), i64::MIN, BitOverflow::Wrap)
        ]);
    );
}

#[test]
fn stream_ids_and_counters() {
    each!(s, (m, n) in pairs(&UNSIGNED, &UNSIGNED) =>
        (stream(s).add_with([("f", 1)], StreamId::new(m, n)), stream(s).add([("f", 1)]));
        stream(s).add_with([("f", 1)], AddOptions::default().id(NewId::Within(m)));
        stream(s).range((Excluded(StreamId::new(m, n)), Excluded(StreamId::new(n, m))), 9);
        stream(s).read(StreamId::new(m, n), None);
        (stream(s).set_last_id(StreamId::new(m, 0), Some(n), None), stream(s).add([("f", 1)]));
        (stream_group(s).seek_with(StreamId::new(m, 0), Some(n)), stream_reader(s).read(9));
        stream_group(s).release([PENDING], Nack::Deliveries(n));
        stream_reader(s).claim([PENDING], ClaimOptions::default().deliveries(n));
    );
}

#[test]
fn durations_and_times() {
    each!(s, when in expiries() =>
        s.key("text").expire(when);
        s.string("text").set_if(1, SetIf::Always, when);
        s.string("text").get_and_expire(when);
        s.string("number").incr_by_with(1, IncrOptions::default().expire(when));
        s.set_many_if([("out", 1)], SetIf::Always, when);
        s.key("out").restore(&s.key("text").dump().unwrap().unwrap(), when);
        (s.hash("hash").expire_field("a", when), s.hash("hash").field_deadline("a"));
        s.hash("timed").get_and_expire("a", when);
        s.hash("timed").insert_many_if([("a", 1)], FieldsIf::default(), when);
    );
    each!(s, span in DURATIONS =>
        s.string("out").get_or_insert_with(|| Ok::<_, Error>(Loaded::WithTtl(1, span)));
        s.stream("once").set_idempotency_limits(Some(span), None);
        poll_once(s.list("out").pop_front_async(span));
        poll_once(s.zset("out").pop_min_async(span));
        poll_once(s.stream("out").read_async(StreamId::MAX, None, span));
        poll_once(s.subscribe(["news"]).receive_async(span));
        poll_once(
            stream_reader(s).read_async(ReadOptions::default().claim_idle(span), span)
        );
        stream_group(s).pending(.., PendingFilter::default().min_idle(span));
        stream_reader(s).auto_claim(StreamId::MIN, 9, span);
    );
    let deliveries = DURATIONS
        .map(DeliveredAt::Ago)
        .into_iter()
        .chain(times().into_iter().map(DeliveredAt::Time));
    each!(s, delivered_at in deliveries =>
        (
            stream_reader(s).claim([PENDING], ClaimOptions::default().delivered_at(delivered_at)),
            stream_group(s).pending(.., PendingFilter::default()),
        );
    );
}

/// Runs every fixture on a store with extreme settings, which may refuse them.
fn exercise(builder: Builder) {
    let redis = builder.background_thread(false).build().connect();
    for (_, command) in specimens::FIXTURES.iter() {
        _ = specimens::start(&redis, command.clone());
    }
    for line in ["EVAL return(1) 0", "TTL fleeting", "XINFO STREAM stream FULL", "INFO everything"]
    {
        _ = specimens::start(&redis, specimens::words(line));
    }
}

#[test]
fn settings() {
    for n in SIZES {
        for eviction in [Eviction::AnyKey, Eviction::WithDeadline, Eviction::Never] {
            exercise(Store::builder().eviction(eviction).max_keys(n));
            exercise(Store::builder().eviction(eviction).max_memory(n));
        }
        exercise(Store::builder().script_memory_limit(n));
        for list in [ListLimit::Entries(n), ListLimit::Bytes(n)] {
            let mut limits = Limits::default();
            (limits.hash_entries, limits.hash_value_bytes, limits.intset_entries) = (n, n, n);
            (limits.set_entries, limits.set_value_bytes, limits.stream_block_entries) = (n, n, n);
            (limits.zset_entries, limits.zset_value_bytes, limits.list) = (n, n, list);
            limits.hyperloglog_sparse_bytes = n;
            exercise(Store::builder().limits(limits));
            limits.max_string_bytes = n;
            exercise(Store::builder().limits(limits));
        }
    }
    for span in DURATIONS {
        exercise(Store::builder().script_time_limit(span).script_busy_threshold(span));
    }
    for clock in times().into_iter().map(ManualClock::starting_at) {
        exercise(Store::builder().track_idle_time(true).clock(clock.clone()));
        clock.advance(Duration::MAX);
        exercise(Store::builder().track_idle_time(true).clock(clock));
    }
}
