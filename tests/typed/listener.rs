//! Who waits for the listener, and who does not.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use keyloft::{Builder, Error, ManualClock, Result, Store, Value};

const MINUTE: Duration = Duration::from_secs(60);

/// A store whose listener reports each key, and then waits for a permit, or for the sender to go.
fn gated(builder: Builder) -> (Store, Receiver<Value>, Sender<()>) {
    let ((report, heard), (permit, permits)) = (channel(), channel());
    let permits = Mutex::new(permits);
    let builder = builder.on_removal(move |_, removal| {
        _ = report.send(removal.key);
        _ = permits.lock().unwrap().recv();
    });
    (builder.build(), heard, permit)
}

#[tokio::test]
async fn calls_and_timeouts_go_on_while_the_listener_is_busy_with_other_keys() -> Result<()> {
    let (store, heard, permit) = gated(Store::builder().max_keys(4));
    store.string("swept").set_with_ttl(1, Duration::from_millis(1))?;
    assert_eq!(heard.recv().unwrap(), "swept");

    store.string("read").set_with_ttl(1, Duration::from_millis(1))?;
    assert_eq!(store.list("jobs").pop_front_async(Duration::from_millis(2)).await?, None);
    assert_eq!(store.string("read").get()?, None);
    (0..6).try_for_each(|key| store.string(key.to_string()).set(1))?;

    drop(permit);
    store.reclaim();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["read", "0", "1"]);
    Ok(())
}

#[test]
fn a_call_leaves_the_notices_of_later_calls_to_the_background() -> Result<()> {
    let (store, heard, permit) = gated(Store::builder().max_keys(1));
    store.string("first").set(1)?;
    let first = thread::spawn({
        let store = store.clone();
        move || store.string("second").set(2)
    });
    assert_eq!(heard.recv().unwrap(), "first");
    store.string("third").set(3)?;
    permit.send(()).unwrap();
    first.join().unwrap()?;

    // The listener hears of it though the store has been dropped.
    drop(store);
    assert_eq!(heard.recv().unwrap(), "second");
    Ok(())
}

#[test]
fn writers_wait_once_the_listener_is_far_behind() -> Result<()> {
    let written = Arc::new(AtomicUsize::new(0));
    let (heard, lead) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let (seen, most) = (Arc::clone(&written), Arc::clone(&lead));
    let store = Store::builder().max_keys(1).on_removal(move |_, _| {
        (0..20).for_each(|_| thread::yield_now());
        most.fetch_max(seen.load(SeqCst).saturating_sub(heard.fetch_add(1, SeqCst)), SeqCst);
    });
    let (store, value) = (store.build(), vec![0; 1 << 20]);
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                for _ in 0..100 {
                    store.string(written.fetch_add(1, SeqCst).to_string()).set(&value).unwrap();
                }
            });
        }
    });
    store.reclaim();
    // 16 MiB may queue, and each thread may be at one more write.
    assert!(lead.load(SeqCst) <= 16 + 2 * 4 + 2, "{lead:?} notices were queued");
    Ok(())
}

#[test]
fn a_listener_that_adds_a_key_for_each_that_goes_is_stopped_by_an_error() -> Result<()> {
    for (keys_for_each, in_background) in [(1, true), (3, true), (1, false)] {
        let (serial, (report, errors)) = (AtomicUsize::new(0), channel());
        let builder = Store::builder().max_keys(10).background_thread(in_background);
        let store = builder.clock(ManualClock::new()).on_removal(move |store, _| {
            for _ in 0..keys_for_each {
                let key = format!("gone:{}", serial.fetch_add(1, SeqCst));
                _ = store.string(key).set_with_ttl(1, MINUTE).map_err(|error| report.send(error));
            }
        });
        let store = store.build();
        (0..12).try_for_each(|key| store.string(key.to_string()).set(1))?;
        assert_eq!(errors.try_recv(), Ok(Error::OutOfMemory));
        assert!(store.len() == 10 && store.stats().evicted < 5000, "{:?}", store.stats());
        store.validate();
    }
    Ok(())
}
