//! Deadlines, clocks, and reclaiming what has expired.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use keyloft::{Clock, Error, ManualClock, Store, Ttl};

const SECOND: Duration = Duration::from_secs(1);

/// A clock that rings no alarm, counts its reads, and can go back.
#[derive(Clone, Default)]
struct Dial {
    seconds: Arc<AtomicU64>,
    reads: Arc<AtomicU64>,
}

impl Dial {
    fn set(&self, seconds: u64) {
        self.seconds.store(seconds, Ordering::Relaxed);
    }

    fn take_reads(&self) -> u64 {
        self.reads.swap(0, Ordering::Relaxed)
    }
}

impl Clock for Dial {
    fn now(&self) -> SystemTime {
        self.reads.fetch_add(1, Ordering::Relaxed);
        UNIX_EPOCH + Duration::from_secs(self.seconds.load(Ordering::Relaxed))
    }
}

fn lazy_store() -> (Store, Dial) {
    let dial = Dial::default();
    (Store::builder().seed(1).clock(dial.clone()).background_thread(false).build(), dial)
}

#[test]
fn no_call_returns_an_expired_key_that_is_not_yet_reclaimed() {
    let finds: [fn(&Store) -> bool; 8] = [
        |store| store.string("key").get().unwrap().is_some(),
        |store| store.key("key").exists().unwrap(),
        |store| store.key("key").persist().unwrap(),
        |store| store.get_many(["key"]).unwrap()[0].is_some(),
        |store| !store.keys("*").unwrap().is_empty(),
        |store| store.scan("*").next().is_some(),
        |store| store.random_key().unwrap().is_some(),
        |store| store.string("key").incr_by(1) != Ok(1),
    ];
    for (number, finds) in finds.into_iter().enumerate() {
        let (store, dial) = lazy_store();
        store.string("key").set_with_ttl(5, SECOND).unwrap();
        dial.set(1);
        assert!(!finds(&store), "call {number}");
        assert_eq!(store.stats().expired, 1, "call {number}");
    }
}

#[test]
fn reclaiming_a_hundredth_of_the_keys_gives_their_memory_back() {
    let (store, dial) = lazy_store();
    for number in 0..40_000 {
        let ttl = if number % 100 == 0 { SECOND } else { 100 * SECOND };
        store.string(format!("{number:016}")).set_with_ttl([0; 16], ttl).unwrap();
    }
    let before = store.stats().bytes;
    dial.set(1);
    store.reclaim();
    assert_eq!(store.len(), 39_600);
    assert!(before - store.stats().bytes >= 400 * 32);
}

#[test]
fn an_idle_store_reclaims_by_itself() {
    let (dial, (sender, expired)) = (Dial::default(), mpsc::channel());
    let listener = move |_: &Store, removal: keyloft::Removal| sender.send(removal.key).unwrap();
    let store = Store::builder().clock(dial.clone()).on_removal(listener).build();
    for second in 1..=2 {
        store.string("key").set_with_ttl(1, SECOND).unwrap();
        dial.set(second);
        assert_eq!(expired.recv().unwrap(), "key");
    }
    drop(store);
    assert!(expired.recv().is_err(), "the thread has let go of the store");
}

#[test]
fn advancing_the_clock_finishes_expiry_in_every_database() {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).background_thread(false).build();
    for number in 0..3000 {
        let database = store.database(number % 16).unwrap();
        database
            .string(number.to_string())
            .set_with_ttl(1, SECOND * (1 + number as u32 % 3))
            .unwrap();
    }
    for left in [2000, 1000, 0] {
        clock.advance(SECOND);
        assert_eq!(store.stats().keys, left);
    }
}

#[test]
fn the_clock_is_read_once_a_call_and_only_for_deadlines() {
    let (store, dial) = lazy_store();
    store.string("plain").set(1).and_then(|()| store.string("plain").get()).unwrap();
    assert_eq!(dial.take_reads(), 0);
    let scope = store.with_all_locked(|locked| {
        locked.string("a").set_with_ttl(1, SECOND)?;
        dial.set(5);
        locked.key("a").ttl()
    });
    assert_eq!((scope, dial.take_reads()), (Ok(Ttl::In(SECOND)), 1));
}

#[test]
fn a_clock_that_goes_back_lengthens_ttls_and_revives_nothing() {
    let (store, dial) = lazy_store();
    dial.set(100);
    store.string("short").set_with_ttl(1, SECOND).unwrap();
    store.string("long").set_with_ttl(1, 10 * SECOND).unwrap();
    dial.set(101);
    store.reclaim();
    dial.set(50);
    store.reclaim();
    assert_eq!(store.key("short").ttl(), Ok(Ttl::Missing));
    assert_eq!(store.key("long").ttl(), Ok(Ttl::In(60 * SECOND)));
}

#[test]
fn a_ttl_out_of_range_is_refused_and_changes_nothing() {
    let (store, _) = lazy_store();
    let key = store.string("key");
    key.set("old").unwrap();
    assert_eq!(key.set_with_ttl("new", Duration::ZERO), Err(Error::InvalidExpiry));
    assert_eq!(key.set_with_ttl("new", Duration::MAX), Err(Error::InvalidExpiry));
    assert_eq!(key.expire(Duration::MAX), Err(Error::InvalidExpiry));
    assert_eq!((key.get(), key.ttl()), (Ok(Some("old".into())), Ok(Ttl::Never)));
}

#[test]
fn a_call_on_a_hash_with_many_fields_due_removes_few_and_sees_none() -> keyloft::Result<()> {
    for (lasting, later) in [(0, 0), (3, 0), (0, 3), (3, 3)] {
        let (store, dial) = lazy_store();
        let hash = store.hash("hash");
        for field in 0..40_000 + lasting + later {
            hash.insert(field.to_string(), 1)?;
            if field >= lasting {
                let seconds = if field < lasting + later { 1000 } else { 10 };
                hash.expire_field(field.to_string(), UNIX_EPOCH + Duration::from_secs(seconds))?;
            }
        }
        let (full, live) = (store.stats().bytes, lasting + later);
        dial.set(10);
        assert_eq!((hash.get("39999")?, hash.exists()?, hash.len()?), (None, live > 0, live));
        if live > 0 {
            assert!(store.stats().bytes > full / 2, "the fields are still to be swept");
            assert_eq!((hash.fields()?.len(), hash.scan().count()), (live, live));
            assert_eq!((hash.remove("39998")?, hash.insert("39997", 2)?), (false, true));
            assert_eq!((hash.incr_by("39996", 5)?, hash.persist_field("39995")?), (5, false));
            store.validate();
            assert_eq!(hash.remove_many(hash.fields()?)?, live + 2);
        }
        assert_eq!(store.len(), 0, "{lasting} lasting fields, and {later} due later");
        store.validate();
    }
    Ok(())
}
