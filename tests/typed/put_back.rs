//! A blocked call that is dropped after it was served is undone.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use keyloft::stream::{Delivery, EntryRemoval, ReadOptions, References, Start};
use keyloft::{End, ManualClock, Result, Store, StreamId, Ttl};

use crate::futures::{Waiter, answer, waiting};

const MINUTE: Duration = Duration::from_secs(60);
const NO_KEYS: [&str; 0] = [];
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

fn timed_store() -> (Store, ManualClock) {
    let clock = ManualClock::new();
    (Store::builder().clock(clock.clone()).build(), clock)
}

/// A blocked call, whose answer nobody will look at.
fn blocked<'a>(call: impl Future + Send + 'a) -> Option<Waiter<'a, ()>> {
    Some(waiting(async move { _ = call.await }))
}

fn command<'a>(store: &Store, line: &'a str) -> Option<Waiter<'a, ()>> {
    let mut redis = store.connect();
    blocked(async move { redis.execute_async(line.split(' ')).await })
}

fn pop(store: &Store, end: End, count: usize) -> Option<Waiter<'_, ()>> {
    blocked(async move { store.list("k").pop_any_async(NO_KEYS, end, count, None).await })
}

fn push_with_ttl(store: &Store, elements: &[u32]) -> Result<()> {
    store.with_locked(["k"], |locked| {
        locked.list("k").push_back_many(elements)?;
        locked.key("k").expire(MINUTE).map(drop)
    })
}

fn numbers(store: &Store, key: &str) -> Vec<u32> {
    store.list(key).of::<u32>().range(..).unwrap()
}

#[test]
fn elements_regain_their_order_and_deadline_whatever_the_order_of_the_drops() -> Result<()> {
    type Call = fn(&Store) -> Option<Waiter<'_, ()>>;
    let calls: [(&str, Call); 11] = [
        ("front", |store| blocked(async { store.list("k").pop_front_async(None).await })),
        ("back", |store| blocked(async { store.list("k").pop_back_async(None).await })),
        ("two from the front", |store| pop(store, End::Front, 2)),
        ("two from the back", |store| pop(store, End::Back, 2)),
        ("move", |store| {
            blocked(async {
                store.list("k").move_to_async("to", End::Front, End::Back, None).await
            })
        }),
        ("BLPOP", |store| command(store, "BLPOP other k 0")),
        ("BRPOP", |store| command(store, "BRPOP k 0")),
        ("BLMPOP", |store| command(store, "BLMPOP 0 1 k RIGHT COUNT 2")),
        ("BLMOVE", |store| command(store, "BLMOVE k to LEFT LEFT 0")),
        ("BRPOPLPUSH", |store| command(store, "BRPOPLPUSH k to 0")),
        ("rotation", |store| command(store, "BLMOVE k k LEFT RIGHT 0")),
    ];
    for elements in [&[1, 2, 3][..], &[1, 2, 3, 4, 5, 6, 7], &[1, 2, 1, 2, 2]] {
        for ((name, call), order) in
            calls.into_iter().flat_map(|it| ORDERS.map(|order| (it, order)))
        {
            let (store, _) = timed_store();
            let mut waiters = [(); 3].map(|()| call(&store));
            push_with_ttl(&store, elements)?;
            order.into_iter().for_each(|index| waiters[index] = None);
            assert_eq!(numbers(&store, "k"), elements, "{name}, dropped as {order:?}");
            assert_eq!((store.key("k").ttl()?, store.len()), (Ttl::In(MINUTE), 1), "{name}");
        }
    }
    Ok(())
}

#[test]
fn elements_keep_their_places_when_they_pass_through_further_waiters() -> Result<()> {
    for seed in 0..300 {
        let (mut rng, (store, _)) = (Rng::with_seed(seed), timed_store());
        let end = |rng: &mut Rng| rng.choice([End::Front, End::Back]).unwrap();
        let mut waiters: Vec<_> =
            (0..12).map(|_| pop(&store, end(&mut rng), rng.usize(1..4))).collect();
        let elements: Vec<_> = (0..rng.u32(1..30)).collect();
        push_with_ttl(&store, &elements)?;
        rng.shuffle(&mut waiters);
        drop(waiters);
        assert_eq!(numbers(&store, "k"), elements, "seed {seed}");
        assert_eq!(store.key("k").ttl()?, Ttl::In(MINUTE), "seed {seed}");
    }
    Ok(())
}

#[test]
fn the_order_survives_pushes_and_pops_between_the_drops() -> Result<()> {
    for seed in 0..300 {
        let (mut rng, store) = (Rng::with_seed(seed), Store::new());
        let (list, mut waiters, mut left) = (store.list("k").of::<u32>(), Vec::new(), Vec::new());
        for element in 0..8 {
            waiters.push((element, pop(&store, End::Front, 1)));
            list.push_back(element)?;
        }
        rng.shuffle(&mut waiters);
        for (step, (element, waiter)) in (100..).zip(waiters) {
            drop(waiter);
            left.push(element);
            let popped = match rng.u8(..6) {
                0 => list.pop_front()?,
                1 => list.pop_back()?,
                2 => list.push_front(step).map(|_| None)?,
                3 => list.push_back(step).map(|_| None)?,
                _ => None,
            };
            left.retain(|&element| Some(element) != popped);
        }
        left.sort_unstable();
        let found: Vec<_> = list.range(..)?.into_iter().filter(|&element| element < 100).collect();
        assert_eq!(found, left, "seed {seed}");
    }
    Ok(())
}

#[test]
fn a_deadline_comes_back_only_for_the_elements_that_had_it() -> Result<()> {
    let (store, clock) = timed_store();
    let late = pop(&store, End::Front, 1);
    push_with_ttl(&store, &[1])?;
    clock.advance(MINUTE);
    drop(late);
    assert!(store.is_empty(), "it would have expired");

    for order in [[0, 1], [1, 0]] {
        let mut waiters = [(); 2].map(|()| pop(&store, End::Front, 1));
        push_with_ttl(&store, &[1])?;
        store.list("k").push_back(2)?;
        order.into_iter().for_each(|index| waiters[index] = None);
        assert_eq!((numbers(&store, "k"), store.key("k").ttl()?), (vec![1, 2], Ttl::Never));
        store.clear()?;
    }
    Ok(())
}

#[test]
fn members_regain_their_scores_and_deadline() -> Result<()> {
    for order in ORDERS {
        let (store, _) = timed_store();
        let set = store.zset("k");
        let mut waiters = [
            blocked(set.pop_min_async(None)),
            command(&store, "BZPOPMAX k 0"),
            command(&store, "BZMPOP 0 1 k MIN COUNT 5"),
        ];
        store.with_locked(["k"], |locked| {
            locked.zset("k").insert_many([("a", 0.1), ("b", 2.0), ("c", 3.0), ("d", 4.0)])?;
            locked.key("k").expire(MINUTE)
        })?;
        assert!(store.is_empty());
        order.into_iter().for_each(|index| waiters[index] = None);
        assert_eq!((set.len()?, set.score("a")?, set.ttl()?), (4, Some(0.1), Ttl::In(MINUTE)));

        store.clear()?;
        let mut waiters = [(); 3].map(|()| blocked(set.pop_min_async(None)));
        [1.0, 3.0, 2.0].into_iter().try_for_each(|score| set.insert("a", score).map(drop))?;
        order.into_iter().for_each(|index| waiters[index] = None);
        assert_eq!(set.score("a")?, Some(2.0), "the last score given, dropped as {order:?}");
    }
    Ok(())
}

#[test]
fn what_cannot_go_back_to_its_key_goes_to_the_listener_or_stays_moved() -> Result<()> {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&heard);
    let store = Store::builder()
        .on_removal(move |_, removal| log.lock().unwrap().push(format!("{removal:?}")))
        .build();
    let waiters = [pop(&store, End::Front, 1), command(&store, "BLMOVE k to LEFT LEFT 0")];
    store.list("k").push_back_many(["popped", "2"])?;
    store.string("k").set("text")?;
    drop(waiters);
    assert_eq!(
        (store.string("k").get()?.unwrap(), numbers(&store, "to")),
        ("text".into(), vec![2])
    );
    let heard = heard.lock().unwrap();
    assert!(heard.len() == 1 && heard[0].contains("popped"), "{heard:?}");
    Ok(())
}

fn add(store: &Store, ms: u64) -> Result<StreamId> {
    store.stream("s").add_with([("n", ms)], StreamId::new(ms, 0))
}

fn first_deliveries(batch: Vec<Delivery>) -> Vec<u64> {
    assert!(batch.iter().all(|delivery| delivery.earlier_deliveries == 0));
    batch.iter().map(|delivery| delivery.id.ms).collect()
}

fn group_read(store: &Store, options: ReadOptions) -> Option<Waiter<'_, ()>> {
    blocked(
        async move { store.stream("s").group("g").consumer("gone").read_async(options, None).await },
    )
}

/// Entries 1 to 3 have been served to three waiters, of every sort.
fn served_reads(store: &Store) -> Result<[Option<Waiter<'_, ()>>; 3]> {
    store.stream("s").group("g").create(Start::Beginning)?;
    let waiters = [
        group_read(store, ReadOptions::default()),
        group_read(store, ReadOptions::default().auto_ack()),
        command(store, "XREADGROUP GROUP g client BLOCK 0 STREAMS s >"),
    ];
    (1..=3).try_for_each(|ms| add(store, ms).map(drop))?;
    Ok(waiters)
}

#[test]
fn dropped_group_reads_leave_the_group_where_it_was() -> Result<()> {
    for order in ORDERS {
        let store = Store::new();
        let (mut waiters, group) = (served_reads(&store)?, store.stream("s").group("g"));
        order.into_iter().for_each(|index| waiters[index] = None);
        let info = group.info()?;
        assert_eq!((info.last_delivered_id, info.pending, info.lag), (StreamId::MIN, 0, Some(3)));
        assert_eq!(first_deliveries(group.consumer("next").read(9)?), [1, 2, 3]);
    }
    Ok(())
}

#[test]
fn the_next_read_gets_dropped_entries_though_the_group_has_read_on() -> Result<()> {
    for order in ORDERS {
        let store = Store::new();
        let (mut waiters, group) = (served_reads(&store)?, store.stream("s").group("g"));
        add(&store, 4)?;
        assert_eq!(first_deliveries(group.consumer("other").read(9)?), [4]);
        add(&store, 5)?;
        order.into_iter().for_each(|index| waiters[index] = None);
        assert_eq!((group.info()?.pending, group.info()?.lag), (1, Some(4)));
        let removal = store.stream("s").remove_with([StreamId::new(2, 0)], References::Respect)?;
        assert_eq!(removal, [EntryRemoval::Needed]);

        let mut copies = vec![store.fork()];
        #[cfg(feature = "snapshot")]
        for target in [keyloft::snapshot::Target::Valkey, keyloft::snapshot::Target::Redis70] {
            copies.push(Store::new());
            copies[copies.len() - 1].load_from(store.snapshot(target)?.as_bytes())?;
        }
        copies.push(store.clone());
        for copy in copies {
            let group = copy.stream("s").group("g");
            assert_eq!(group.info()?.consumers, 3);
            assert_eq!(first_deliveries(group.consumer("next").read(2)?), [1, 2]);
            assert_eq!(first_deliveries(group.consumer("next").read(9)?), [3, 5]);
        }
    }
    Ok(())
}

#[test]
fn a_dropped_entry_serves_a_waiting_read_unless_it_was_claimed_meanwhile() -> Result<()> {
    let store = Store::new();
    let ([first, _second, third], group) = (served_reads(&store)?, store.stream("s").group("g"));
    let next = group.consumer("next");
    let mut read = waiting(next.read_async(9, None));
    group.consumer("rescuer").claim([StreamId::new(3, 0)], Duration::ZERO)?;
    drop(third);
    assert!(answer(&mut read).is_none());
    drop(first);
    assert_eq!(first_deliveries(answer(&mut read).unwrap()?), [1]);
    Ok(())
}

#[test]
fn a_dropped_claim_goes_back_to_the_earlier_consumer() -> Result<()> {
    let (store, clock) = timed_store();
    let group = store.stream("s").group("g");
    group.create(Start::Beginning)?;
    add(&store, 1)?;
    group.consumer("slow").read(1)?;
    let claim = group_read(&store, ReadOptions::default().claim_idle(MINUTE));
    clock.advance(MINUTE);
    let owner = || group.pending(.., Default::default()).unwrap().remove(0);
    assert_eq!(owner().consumer.unwrap(), "gone");
    drop(claim);
    assert_eq!(
        (owner().consumer.unwrap(), owner().idle, owner().deliveries),
        ("slow".into(), MINUTE, 1)
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn workers_that_keep_cancelling_their_reads_do_every_job_once() -> Result<()> {
    const JOBS: u64 = 2000;
    let store = Store::new();
    store.stream("s").group("g").create(Start::Beginning)?;
    let work = |store: Store, name: u8| async move {
        let (group, mut done) = (store.stream("s").group("g"), Vec::new());
        let consumer = group.consumer([name]);
        while !store.key("stop").exists()? {
            tokio::select! {
                batch = consumer.read_async(3, None) => done.extend(first_deliveries(batch?)),
                () = tokio::task::yield_now() => {}
            }
        }
        Ok::<_, keyloft::Error>(done)
    };
    let workers: Vec<_> = (0..8).map(|name| tokio::spawn(work(store.clone(), name))).collect();
    (1..=JOBS).try_for_each(|ms| add(&store, ms).map(drop))?;
    store.string("stop").set(1)?;
    let mut done = Vec::new();
    for worker in workers {
        done.extend(worker.await.unwrap()?);
    }
    done.extend(first_deliveries(
        store.stream("s").group("g").consumer("last").read(ReadOptions::default())?,
    ));
    done.sort_unstable();
    assert!(done.into_iter().eq(1..=JOBS));
    Ok(())
}
