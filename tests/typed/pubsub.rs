//! Publishing, subscriptions, and the notifications and invalidations that typed calls raise.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use keyloft::{Connection, Error, ManualClock, Notifications, Reply, Result, Store, Subscription};

const MINUTE: Duration = Duration::from_secs(60);

fn frozen() -> (Store, ManualClock) {
    let clock = ManualClock::new();
    (Store::builder().clock(clock.clone()).seed(1).build(), clock)
}

/// The waiting messages, each as its channel and payload.
fn heard(subscription: &mut Subscription) -> Vec<String> {
    let messages = std::iter::from_fn(|| subscription.try_receive().unwrap());
    messages.map(|message| format!("{} {}", message.channel, message.payload)).collect()
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

#[test]
fn a_message_comes_once_by_name_and_once_for_each_pattern() -> Result<()> {
    let store = Store::new();
    let mut reader = store.subscribe(["news", "news"]);
    reader.subscribe_patterns(["n*", "*s", "x*"]);
    assert_eq!(store.database(3)?.publish("news", 7)?, 3);
    let messages = std::iter::from_fn(|| reader.try_receive().unwrap());
    let patterns: Vec<_> = messages.map(|message| message.pattern).collect();
    assert_eq!(patterns, [None, Some("*s".into()), Some("n*".into())]);
    drop(reader);
    assert_eq!((store.publish("news", 8)?, store.channels("*")), (0, vec![]));
    Ok(())
}

#[test]
fn all_subscribers_see_concurrent_messages_in_one_order() {
    let store = Store::new();
    let (mut first, mut second) = (store.subscribe(["a", "b"]), store.subscribe_patterns(["?"]));
    let seen = thread::scope(|threads| {
        for channel in ["a", "b"] {
            let store = &store;
            threads.spawn(move || (0..500).for_each(|n| _ = store.publish(channel, n)));
        }
        let messages = (0..1000).map(|_| first.blocking_receive(None).unwrap().unwrap());
        messages
            .map(|message| format!("{} {}", message.channel, message.payload))
            .collect::<Vec<_>>()
    });
    assert_eq!(heard(&mut second), seen);
}

#[test]
fn a_future_is_woken_by_a_message_or_by_the_clock() -> Result<()> {
    let ((store, clock), wakes) = (frozen(), Arc::new(Wakes::default()));
    let (mut reader, waker) = (store.subscribe(["news"]), Waker::from(Arc::clone(&wakes)));
    let mut cx = Context::from_waker(&waker);
    {
        let mut waiting = pin!(reader.receive_async(MINUTE));
        assert!(waiting.as_mut().poll(&mut cx).is_pending());
        clock.advance(MINUTE);
        assert_eq!(wakes.0.load(Ordering::SeqCst), 1);
        assert_eq!(waiting.poll(&mut cx), Poll::Ready(Ok(None)));
    }
    {
        let mut dropped = pin!(reader.receive_async(None));
        assert!(dropped.as_mut().poll(&mut cx).is_pending());
        store.publish("news", "kept")?;
        assert_eq!(wakes.0.load(Ordering::SeqCst), 2);
    }
    assert_eq!(heard(&mut reader), ["news kept"]);
    Ok(())
}

#[test]
fn a_subscriber_that_never_reads_is_cut_off_and_told() -> Result<()> {
    let store = Store::new();
    let (mut idle, mut reader, mut redis) =
        (store.subscribe(["c"]), store.subscribe(["c"]), store.connect());
    redis.execute(["SUBSCRIBE", "c"]);
    let payload = vec![0; 1 << 20];
    for sent in 1..=34 {
        assert_eq!(
            store.publish("c", &*payload)?,
            if sent <= 32 { 3 } else { 1 },
            "message {sent}"
        );
        assert!(reader.try_receive()?.is_some());
    }
    assert_eq!(store.subscriber_count("c"), 1);
    assert_eq!(idle.blocking_receive(None), Err(Error::CutOff { limit: 32 << 20 }));
    assert!(
        matches!(redis.blocking_receive(None), Some(Reply::Error(why)) if why.ends_with(b"unread"))
    );
    assert!(redis.execute(["PING"]).is_error());
    Ok(())
}

#[test]
fn writes_expiry_and_eviction_raise_notifications_in_order() -> Result<()> {
    let clock = ManualClock::new();
    let builder = Store::builder().clock(clock.clone()).max_keys(1);
    let store = builder.notifications(Notifications::CHANGES).build();
    let mut events = store.subscribe_patterns(["__keyspace@*", "log"]);
    store.with_locked(["a"], |locked| {
        locked.string("a").set_with_ttl(1, MINUTE)?;
        locked.publish("log", "between")?;
        locked.string("a").incr_by(1)
    })?;
    clock.advance(MINUTE);
    store.list("b").push_back(1)?;
    store.database(2)?.set("c").insert(1)?;
    let expected = [
        "__keyspace@0__:a set",
        "__keyspace@0__:a expire",
        "log between",
        "__keyspace@0__:a incrby",
        "__keyspace@0__:a expired",
        "__keyspace@0__:b rpush",
        "__keyspace@2__:c sadd",
        "__keyspace@0__:b evicted",
    ];
    assert_eq!(heard(&mut events), expected);
    Ok(())
}

#[test]
fn field_notifications_name_the_fields_that_changed_in_every_encoding() -> Result<()> {
    for value in ["short".to_owned(), "long".repeat(100)] {
        let (store, clock) = frozen();
        store.set_notifications("Sh".parse()?);
        let (mut events, hash) = (store.subscribe_patterns(["*"]), store.hash("h"));
        hash.insert_many([("a", &*value), ("bb", "2"), ("c", "3")])?;
        hash.remove_many(["missing", "bb"])?;
        hash.expire_field("a", MINUTE)?;
        clock.advance(MINUTE);
        let expected = ["hset|1:a,2:bb,1:c", "hdel|2:bb", "hexpire|1:a", "hexpired|1:a"];
        assert_eq!(heard(&mut events), expected.map(|text| format!("__subkeyspace@0__:h {text}")));
    }
    assert!(matches!("KEQ".parse::<Notifications>(), Err(Error::InvalidArgument(_))));
    Ok(())
}

fn invalidation(keys: Option<Vec<&str>>) -> Option<Reply> {
    Some(Reply::Push(vec!["invalidate".into(), keys.into()]))
}

fn tracking(store: &Store, options: &str) -> Connection {
    let mut redis = store.connect();
    redis.execute(["HELLO", "3"]);
    assert!(!redis.execute(format!("CLIENT TRACKING {options}").split(' ')).is_error());
    redis
}

#[test]
fn typed_writes_expiry_eviction_and_clearing_invalidate() -> Result<()> {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).max_keys(1).build();
    let mut redis = tracking(&store, "ON NOLOOP");
    let changes: [&dyn Fn() -> Result<()>; 4] = [
        &|| store.string("k").set_with_ttl(1, MINUTE),
        &|| {
            clock.advance(MINUTE);
            Ok(())
        },
        &|| store.string("k").set(2),
        &|| store.string("evicts k").set(3),
    ];
    for (step, change) in changes.into_iter().enumerate() {
        redis.execute(["GET", "k"]);
        assert_eq!(redis.try_receive(), None, "step {step}");
        change()?;
        assert_eq!(redis.try_receive(), invalidation(Some(vec!["k"])), "step {step}");
    }
    store.string("k").set("not read since")?;
    store.clear()?;
    assert_eq!([redis.try_receive(), redis.try_receive()], [invalidation(None), None]);
    Ok(())
}

#[test]
fn a_broadcast_wakes_a_connection_that_waits() {
    let store = Store::new();
    let mut redis = tracking(&store, "ON BCAST PREFIX user:");
    thread::spawn(move || store.set_many([("other", 1), ("user:1", 1)]));
    assert_eq!(redis.blocking_receive(None), invalidation(Some(vec!["user:1"])));
}

#[test]
fn a_pause_holds_commands_until_the_clock_ends_it() -> Result<()> {
    let (store, clock) = frozen();
    let (mut admin, mut writer) = (store.connect(), store.connect());
    admin.execute(["CLIENT", "PAUSE", "60000", "WRITE"]);
    let (mut held, mut cx) =
        (pin!(writer.execute_async(["INCR", "n"])), Context::from_waker(Waker::noop()));
    assert!(held.as_mut().poll(&mut cx).is_pending());
    assert_eq!(admin.execute(["CLIENT", "UNBLOCK", "2"]), Reply::Integer(0));
    assert_eq!(admin.execute(["GET", "n"]), Reply::Nil);
    store.string("n").set(10)?;
    clock.advance(MINUTE);
    assert_eq!(held.poll(&mut cx), Poll::Ready(Reply::Integer(11)));
    Ok(())
}

#[test]
fn killing_a_connection_ends_its_blocked_command() {
    let store = Store::new();
    let (mut admin, mut victim) = (store.connect(), store.connect());
    let mut cx = Context::from_waker(Waker::noop());
    let mut blocked = pin!(victim.execute_async(["BLPOP", "jobs", "0"]));
    assert!(blocked.as_mut().poll(&mut cx).is_pending());
    assert_eq!(admin.execute(["CLIENT", "KILL", "TYPE", "normal"]), Reply::Integer(1));
    admin.execute(["RPUSH", "jobs", "kept"]);
    assert!(matches!(blocked.poll(&mut cx), Poll::Ready(Reply::Error(_))));
    assert_eq!(store.list("jobs").len(), Ok(1));
}

#[test]
fn a_lone_confirmation_goes_out_with_replies_off() {
    let mut redis = Store::new().connect();
    redis.execute(["CLIENT", "REPLY", "OFF"]);
    for (kind, count) in [("subscribe", 1), ("unsubscribe", 0)] {
        let confirmation = vec![kind.into(), "news".into(), Reply::Integer(count)];
        assert_eq!(redis.execute([kind, "news"]), Reply::Array(confirmation));
    }
    assert_eq!(redis.execute(["PING"]), Reply::Nil);
}
