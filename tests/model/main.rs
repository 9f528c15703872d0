//! Model checks: loom tries every interleaving of a few threads on the crate's own locks.

// Loom ends its coroutines with a panic, and MinGW cannot unwind their stacks.
#![cfg(not(all(windows, target_env = "gnu")))]

#[expect(clippy::absurd_extreme_comparisons, reason = "the model does not spin")]
#[expect(dead_code, reason = "the model has no use for a prefetch")]
#[path = "../../src/engine/lock.rs"]
mod lock;
#[path = "../../src/engine/seqlock.rs"]
mod seqlock;
mod sync;

use std::sync::Arc;

use loom::cell::Cell;
use loom::thread;

use self::lock::{Guards, Lock, SharedLock};

/// Runs `work` on several threads, over two locks. Loom fails on any race between accesses to a
/// cell, and on a thread that never wakes.
fn check(threads: usize, preemptions: usize, work: fn(&[Lock<Cell<usize>>], usize)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let locks = Arc::new([Lock::new(Cell::new(0)), Lock::new(Cell::new(0))]);
        let spawn = |number| {
            let locks = Arc::clone(&locks);
            thread::spawn(move || work(&*locks, number))
        };
        let others: Vec<_> = (1..threads).map(spawn).collect();
        work(&*locks, 0);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(locks[0].lock().get(), threads);
    });
}

fn increment(locks: &[Lock<Cell<usize>>], _: usize) {
    let mut guard = locks[0].lock();
    let count: &mut Cell<usize> = &mut guard;
    count.set(count.get() + 1);
}

#[test]
fn the_lock_excludes_as_it_is_built() {
    sync::set_sleeps(sync::Sleeps::TimeOut);
    check(2, 5, increment);
}

#[test]
fn only_the_omitted_fence_can_lose_a_wake_up() {
    sync::set_sleeps(sync::Sleeps::FencedAndEndless);
    check(2, 5, increment);
    check(3, 2, increment);
}

#[test]
fn a_hand_off_to_a_starving_thread_excludes_and_loses_no_wake_up() {
    sync::set_impatient(true);
    sync::set_sleeps(sync::Sleeps::TimeOut);
    check(2, 4, increment);
    sync::set_sleeps(sync::Sleeps::FencedAndEndless);
    check(2, 5, increment);
    check(3, 2, increment);
    sync::set_impatient(false);
}

#[test]
fn a_shared_lock_excludes_once_it_has_a_clone() {
    sync::set_sleeps(sync::Sleeps::FencedAndEndless);
    loom::model(|| {
        let mut lock = SharedLock::new(Cell::new(0));
        lock.lock().set(1);
        // Loom cannot see the count of owners fall, so a third outlives both threads.
        let (mut clone, third) = (lock.clone(), lock.clone());
        let add = |count: &Cell<usize>| count.set(count.get() + 1);
        let other = thread::spawn(move || add(&clone.lock()));
        add(&lock.lock());
        other.join().unwrap();
        assert_eq!(third.lock_shared().get(), 3);
    });
}

#[test]
fn sets_of_locks_exclude_and_do_not_deadlock() {
    sync::set_sleeps(sync::Sleeps::FencedAndEndless);
    check(2, 3, |locks, number| {
        let mut guards = Guards::new(locks);
        let Ok(()) = guards.relock_unless(0b11, lock::never);
        if number == 0 {
            let guard = guards.take(1);
            guard.set(guard.get() + 1);
            guards.put(1, guard);
        }
        for cell in lock::bits(guards.mask()).filter_map(|index| guards.get(index)) {
            cell.set(cell.get() + 1);
        }
    });
}

#[test]
fn a_try_that_stops_halfway_lets_go_before_it_waits() {
    sync::set_sleeps(sync::Sleeps::FencedAndEndless);
    check(2, 3, |locks, number| {
        if number == 0 {
            drop(locks[1].lock());
        }
        let mut guards = Guards::new(locks);
        if !guards.try_lock(0b11, |cell| cell.set(cell.get())) {
            let Ok(()) = guards.relock_unless(0b11, lock::never);
        }
        let count = guards.get(0).unwrap();
        count.set(count.get() + 1);
    });
}

#[test]
fn a_sequence_lock_gives_a_whole_copy_or_none() {
    loom::model(|| {
        let lock = Arc::new(seqlock::SeqLock::<2>::new());
        lock.fill(1, &[[1; 8]; 2]);
        let shared = Arc::clone(&lock);
        let writer = thread::spawn(move || {
            assert!(shared.clear());
            shared.fill(2, &[[2; 8]; 2]);
        });
        let (version, mut words) = (lock.version(), [[0; 8]; 2]);
        lock.copy_to(&mut words[..1]);
        words[1] = lock.word(1).unwrap();
        if let Some(version) = version.filter(|&version| lock.still_is(version)) {
            assert_eq!(words, [[version.label(); 8]; 2]);
        }
        writer.join().unwrap();
    });
}
