//! The work for one waiter does not grow with the number of others.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use fastrand::Rng;
use keyloft::stream::Start;
use keyloft::{ManualClock, Reply, Result, Store};

use crate::futures::{answer, waiting};

const MANY: usize = 5000;

#[test]
fn waiters_leave_in_any_order_and_the_rest_are_served_in_theirs() -> Result<()> {
    let clock = ManualClock::new();
    let (store, mut rng) = (Store::builder().clock(clock.clone()).build(), Rng::with_seed(1));
    let jobs = store.list("jobs").of::<usize>();
    let timeout = |index| Duration::from_secs(if index % 3 == 1 { 3600 } else { 7200 });
    let mut waiters: Vec<_> =
        (0..MANY).map(|index| Some(waiting(jobs.pop_front_async(timeout(index))))).collect();
    let mut cancelled: Vec<_> = (0..MANY).step_by(3).collect();
    rng.shuffle(&mut cancelled);
    cancelled.into_iter().for_each(|index| waiters[index] = None);
    clock.advance(Duration::from_secs(3600));
    jobs.push_back_many((2..MANY).step_by(3))?;
    for (index, waiter) in waiters.iter_mut().enumerate().filter(|(index, _)| index % 3 > 0) {
        assert_eq!(answer(waiter.as_mut().unwrap()), Some(Ok((index % 3 == 2).then_some(index))));
    }
    Ok(())
}

#[test]
fn many_served_pops_go_back_in_order() -> Result<()> {
    let store = Store::new();
    let jobs = store.list("jobs").of::<usize>();
    let mut waiters: Vec<_> = (0..MANY).map(|_| waiting(jobs.pop_front_async(None))).collect();
    jobs.push_back_many(0..MANY)?;
    Rng::with_seed(1).shuffle(&mut waiters);
    drop(waiters);
    assert!(jobs.range(..)?.into_iter().eq(0..MANY));
    Ok(())
}

#[test]
fn an_entry_is_not_offered_to_every_waiting_consumer() -> Result<()> {
    let store = Store::new();
    let groups = ["a", "b"].map(|name| store.stream("s").group(name));
    groups.iter().try_for_each(|group| group.create(Start::End).map(drop))?;
    let consumers: Vec<_> = (0..MANY).map(|index| groups[index % 2].consumer("c")).collect();
    let mut waiters: Vec<_> = consumers.iter().map(|it| waiting(it.read_async(1, None))).collect();
    let lookups = store.stats().hits;
    for pair in waiters.chunks_mut(2).take(100) {
        let id = store.stream("s").add([("n", 1)])?;
        assert!(pair.iter_mut().all(|waiter| answer(waiter).unwrap().unwrap()[0].id == id));
    }
    assert!(store.stats().hits - lookups <= 400);
    Ok(())
}

#[test]
fn a_change_spoils_every_watch_that_is_left() -> Result<()> {
    let store = Store::new();
    let mut watchers: Vec<_> = (0..200).map(|_| store.connect()).collect();
    watchers.iter_mut().for_each(|watcher| _ = watcher.execute(["WATCH", "k"]));
    watchers.iter_mut().step_by(2).for_each(|watcher| _ = watcher.execute(["UNWATCH"]));
    store.string("k").set(1)?;
    for (index, watcher) in watchers.iter_mut().enumerate() {
        watcher.execute(["MULTI"]);
        assert_eq!(watcher.execute(["EXEC"]) == Reply::NilArray, index % 2 == 1);
    }
    Ok(())
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn a_message_wakes_one_receiver_who_passes_that_on_if_it_leaves() {
    let store = Store::new();
    let mut subscriber = store.connect();
    subscriber.execute(["SUBSCRIBE", "news"]);
    let wakes = [(); 3].map(|()| Arc::new(Wakes::default()));
    let [first, mut second, _third] = wakes.each_ref().map(|wakes| {
        let mut clone = subscriber.clone();
        let mut receiver = waiting(async move { clone.receive_async(None).await });
        let waker = Waker::from(Arc::clone(wakes));
        assert!(receiver.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        receiver
    });
    let counts = || wakes.each_ref().map(|wakes| wakes.0.load(Ordering::Relaxed));
    store.connect().execute(["PUBLISH", "news", "rain"]);
    assert_eq!(counts(), [1, 0, 0]);
    drop(first);
    assert_eq!(counts(), [1, 1, 0]);
    assert!(answer(&mut second).unwrap().is_some());
    assert_eq!(counts(), [1, 1, 0]);
}
