//! Streams, their groups, and reads that wait.

use std::ops::Bound;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, UNIX_EPOCH};

use keyloft::stream::{
    AddOptions, ClaimOptions, DeliveredAt, Delivery, Entry, EntryRemoval, Idempotency, Nack, NewId,
    PendingFilter, ReadOptions, References, Start, Trim,
};
use keyloft::{Error, Kind, ManualClock, Reply, Result, Store, StreamId};

const MINUTE: Duration = Duration::from_secs(60);

fn id(ms: u64) -> StreamId {
    StreamId::new(ms, 0)
}

/// A store whose stream `s` has the ids `1..=len`, and a group `g` at its beginning.
fn store_with(len: u64) -> (Store, ManualClock) {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).seed(1).build();
    store.stream("s").group("g").create(Start::Beginning).unwrap();
    (1..=len).for_each(|ms| add(&store, ms));
    (store, clock)
}

fn add(store: &Store, ms: u64) {
    store.stream("s").add_with([("n", ms)], id(ms)).unwrap();
}

fn ids(entries: Result<Vec<Entry>>) -> Vec<u64> {
    entries.unwrap().iter().map(|entry| entry.id.ms).collect()
}

fn delivered(batch: Result<Vec<Delivery>>) -> Vec<u64> {
    batch.unwrap().iter().map(|delivery| delivery.id.ms).collect()
}

fn poll<F: Future + Send>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn claiming(min_idle: Duration) -> ReadOptions {
    ReadOptions::default().claim_idle(min_idle)
}

#[test]
fn ids_follow_the_clock_and_never_go_back() -> Result<()> {
    let (store, clock) = store_with(0);
    let (stream, fields) = (store.stream("s"), [("n", 1)]);
    let now = store.now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    assert_eq!([stream.add(fields)?, stream.add(fields)?], [id(now), StreamId::new(now, 1)]);
    clock.advance(Duration::from_millis(5));
    assert_eq!(stream.add(fields)?, id(now + 5));

    let within = |ms| AddOptions::default().id(NewId::Within(ms));
    assert_eq!(stream.add_with(fields, within(now + 9))?, id(now + 9));
    assert_eq!(stream.add(fields)?, StreamId::new(now + 9, 1));
    assert_eq!(stream.add_with(fields, within(now)), Err(Error::StreamIdTooSmall));
    stream.add_with(fields, StreamId::MAX)?;
    assert_eq!(stream.add(fields), Err(Error::StreamExhausted));
    Ok(())
}

#[test]
fn a_refused_addition_creates_no_key() {
    let store = Store::new();
    let stream = store.stream("s");
    assert!(matches!(stream.add([("n", 1); 0]), Err(Error::InvalidArgument(_))));
    assert_eq!(stream.add_with([("n", 1)], StreamId::MIN), Err(Error::StreamIdTooSmall));
    let nameless = Idempotency::Content { producer: b"" };
    assert!(matches!(stream.add_with([("n", 1)], nameless), Err(Error::InvalidArgument(_))));
    assert_eq!(store.len(), 0);
}

#[test]
fn errors_tell_a_missing_key_from_a_missing_group_and_another_type() {
    let (store, _) = store_with(1);
    store.string("text").set("x").unwrap();
    let wrong = Error::WrongType { expected: Kind::Stream, found: Kind::String };
    for (key, want) in [("none", Error::NoSuchKey), ("s", Error::NoSuchGroup), ("text", wrong)] {
        let group = store.stream(key).group("other");
        assert_eq!(group.ack(id(1)), Err(want.clone()));
        assert_eq!(group.consumer("c").blocking_read(1, None), Err(want));
    }
}

#[test]
fn ranges_take_any_bounds_across_blocks() {
    let (store, _) = store_with(250);
    let stream = store.stream("s");
    assert_eq!(ids(stream.range(id(99)..id(102), None)), [99, 100, 101]);
    assert_eq!(ids(stream.rev_range(..=id(201), 3)), [201, 200, 199]);
    assert_eq!(ids(stream.read(id(248), usize::MAX)), [249, 250]);
    assert!(ids(stream.range(..StreamId::MIN, None)).is_empty());
    assert!(ids(stream.range((Bound::Excluded(StreamId::MAX), Bound::Unbounded), None)).is_empty());
    assert!(ids(stream.range(.., 0)).is_empty());
}

#[test]
fn approximate_trimming_removes_whole_blocks() {
    let cases = [
        (Trim::max_len(120), 230),
        (Trim::max_len(120).approximate(), 200),
        (Trim::max_len(0).approximate_up_to(150), 100),
        (Trim::min_id(id(150)).approximate(), 100),
        (Trim::min_id(id(150)).approximate().references(References::Remove), 149),
        (Trim::max_len(0).references(References::Respect), 0),
    ];
    for (trim, want) in cases {
        assert_eq!(store_with(350).0.stream("s").trim(trim), Ok(want), "{trim:?}");
    }
}

#[test]
fn an_idempotent_key_lasts_for_its_window() -> Result<()> {
    let (store, clock) = store_with(0);
    let (stream, once) = (store.stream("s"), Idempotency::Content { producer: b"p" });
    stream.set_idempotency_limits(Some(MINUTE), None)?;
    let first = stream.add_with([("a", 1), ("b", 2)], once)?;
    clock.advance(MINUTE - Duration::from_millis(1));
    assert_eq!(stream.add_with([("b", 2), ("a", 1)], once)?, first);
    clock.advance(Duration::from_millis(1));
    assert_eq!(stream.info()?.unwrap().idempotency.keys, 0);
    assert_ne!(stream.add_with([("a", 1), ("b", 2)], once)?, first);
    Ok(())
}

#[test]
fn an_entry_is_needed_until_every_group_has_acknowledged_it() -> Result<()> {
    let (store, _) = store_with(1);
    let stream = store.stream("s");
    stream.group("h").create(Start::Beginning)?;
    for (name, want) in [("g", EntryRemoval::Needed), ("h", EntryRemoval::Removed)] {
        let group = stream.group(name);
        group.consumer("c").read(1)?;
        assert_eq!(
            group.ack_and_remove([id(1), id(2)], References::Respect)?,
            [want, EntryRemoval::Missing]
        );
    }
    assert!(stream.is_empty()?);
    Ok(())
}

#[test]
fn claims_go_by_idle_time_and_count_deliveries() -> Result<()> {
    let (store, clock) = store_with(4);
    let group = store.stream("s").group("g");
    let (ann, bo) = (group.consumer("ann"), group.consumer("bo"));
    ann.read(3)?;
    clock.advance(MINUTE);
    ann.read(1)?;
    store.stream("s").remove(id(2))?;

    let step = bo.auto_claim(StreamId::MIN, 2, MINUTE)?;
    assert_eq!(
        (ids(Ok(step.entries)), step.removed, step.next),
        (vec![1], vec![id(2)], Some(id(3)))
    );
    let backdated =
        ClaimOptions::default().min_idle(MINUTE).delivered_at(DeliveredAt::Ago(2 * MINUTE));
    assert_eq!(ids(bo.claim([id(3), id(4)], backdated)), [3]);

    let idle = group.pending(.., PendingFilter::default().min_idle(MINUTE))?;
    let idle: Vec<_> =
        idle.into_iter().map(|it| (it.id, it.consumer, it.idle, it.deliveries)).collect();
    assert_eq!(idle, [(id(3), Some("bo".into()), 2 * MINUTE, 2)]);
    assert_eq!(ids(ann.read_pending(StreamId::MIN, None)), [4]);
    Ok(())
}

#[test]
fn extreme_numbers_are_harmless() -> Result<()> {
    let (store, _) = store_with(2);
    let group = store.stream("s").group("g");
    let consumer = group.consumer("c");
    assert_eq!(delivered(consumer.blocking_read(usize::MAX, Duration::MAX)), [1, 2]);
    let options =
        ClaimOptions::default().delivered_at(DeliveredAt::Ago(Duration::MAX)).deliveries(u64::MAX);
    assert_eq!(consumer.auto_claim(StreamId::MIN, usize::MAX, options)?.entries.len(), 2);
    assert!(consumer.claim([id(1)], Duration::MAX)?.is_empty());
    assert!(poll(pin!(consumer.read_async(claiming(Duration::MAX), Duration::MAX))).is_pending());
    assert_eq!(consumer.read(claiming(Duration::ZERO))?[0].earlier_deliveries, i64::MAX as u64);
    Ok(())
}

#[test]
fn every_waiting_reader_gets_what_came_after_it_began() {
    let (store, clock) = store_with(1);
    let stream = store.stream("s");
    let mut readers = [(); 2].map(|()| Box::pin(stream.read_async(Start::End, None, None)));
    let mut late = pin!(stream.read_async(id(9), None, MINUTE));
    assert!(readers.iter_mut().all(|reader| poll(reader.as_mut()).is_pending()));
    assert!(poll(late.as_mut()).is_pending());
    add(&store, 2);
    for reader in &mut readers {
        assert_eq!(poll(reader.as_mut()).map(ids), Poll::Ready(vec![2]));
    }
    clock.advance(MINUTE);
    assert_eq!(poll(late).map(ids), Poll::Ready(vec![]));
}

#[test]
fn waiting_consumers_are_served_in_turn_until_their_group_goes() {
    let (store, _) = store_with(0);
    let group = store.stream("s").group("g");
    let consumers = ["a", "b", "c"].map(|name| group.consumer(name));
    let mut reads = consumers.each_ref().map(|consumer| Box::pin(consumer.read_async(5, None)));
    assert!(reads.iter_mut().all(|read| poll(read.as_mut()).is_pending()));
    add(&store, 1);
    add(&store, 2);
    group.destroy().unwrap();
    assert_eq!(poll(reads[2].as_mut()), Poll::Ready(Err(Error::NoSuchGroup)));
    assert_eq!(poll(reads[1].as_mut()).map(delivered), Poll::Ready(vec![2]));
    assert_eq!(poll(reads[0].as_mut()).map(delivered), Poll::Ready(vec![1]));
}

#[test]
fn a_waiting_claim_wakes_when_an_entry_is_released_or_becomes_idle() {
    let (store, clock) = store_with(2);
    let group = store.stream("s").group("g");
    group.consumer("ann").read(2).unwrap();
    let bo = group.consumer("bo");

    let mut read = pin!(bo.read_async(claiming(MINUTE), None));
    assert!(poll(read.as_mut()).is_pending());
    group.release([id(2)], Nack::Fail).unwrap();
    assert_eq!(poll(read).map(delivered), Poll::Ready(vec![2]));
    group.ack(id(2)).unwrap();

    let mut read = pin!(bo.read_async(claiming(2 * MINUTE), None));
    for _ in 0..2 {
        assert!(poll(read.as_mut()).is_pending());
        clock.advance(MINUTE);
    }
    assert_eq!(poll(read).map(delivered), Poll::Ready(vec![1]));
}

#[test]
fn a_dropped_read_gives_back_what_it_was_served() -> Result<()> {
    let (store, _) = store_with(0);
    let group = store.stream("s").group("g");
    let (ann, bo) = (group.consumer("ann"), group.consumer("bo"));
    let mut dropped = Box::pin(ann.read_async(1, None));
    let mut next = pin!(bo.read_async(1, None));
    assert!(poll(dropped.as_mut()).is_pending() && poll(next.as_mut()).is_pending());
    add(&store, 1);
    drop(dropped);
    assert_eq!(poll(next).map(delivered), Poll::Ready(vec![1]));

    let mut dropped = Box::pin(ann.read_async(ReadOptions::default().take(1).auto_ack(), None));
    assert!(poll(dropped.as_mut()).is_pending());
    add(&store, 2);
    add(&store, 3);
    assert_eq!(delivered(bo.read(1)), [3]);
    drop(dropped);
    assert_eq!(delivered(bo.read(claiming(MINUTE))), [2]);
    Ok(())
}

#[test]
fn blocked_commands_keep_their_place_and_wake_on_time() {
    let (store, clock) = store_with(1);
    store.stream("s").group("g").consumer("ann").read(1).unwrap();
    let (mut reader, mut claimer) = (store.connect(), store.connect());
    let mut read = pin!(reader.execute_async(["XREAD", "BLOCK", "0", "STREAMS", "s", "$"]));
    let claim =
        ["XREADGROUP", "GROUP", "g", "bo", "BLOCK", "0", "CLAIM", "60000", "STREAMS", "s", ">"];
    let mut claim = pin!(claimer.execute_async(claim));
    assert!(poll(read.as_mut()).is_pending() && poll(claim.as_mut()).is_pending());

    let bulk = |text: &str| Reply::Bulk(text.into());
    let served = |id, n, more: &[i64]| {
        let mut entry = vec![bulk(id), Reply::Array(vec![bulk("n"), bulk(n)])];
        entry.extend(more.iter().copied().map(Reply::Integer));
        let batch = Reply::Array(vec![bulk("s"), Reply::Array(vec![Reply::Array(entry)])]);
        Poll::Ready(Reply::Array(vec![batch]))
    };
    clock.advance(MINUTE);
    assert_eq!(poll(claim), served("1-0", "1", &[60_000, 1]));
    add(&store, 2);
    assert_eq!(poll(read), served("2-0", "2", &[]));
}
