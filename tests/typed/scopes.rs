//! Locked scopes, and closures that run under a lock.

use std::{panic, thread};

use keyloft::{Error, Store};

#[test]
fn a_key_that_was_not_named_is_an_error_whatever_its_shard() {
    let store = Store::builder().seed(1).build();
    store
        .with_locked(["named"], |locked| {
            for other in 0..200 {
                assert_eq!(locked.string(other.to_string()).set(1), Err(Error::KeyNotLocked));
            }
            assert_eq!(locked.keys("*"), Err(Error::KeyNotLocked));
            assert_eq!(locked.len(), Err(Error::KeyNotLocked));
            assert_eq!(locked.random_key(), Err(Error::KeyNotLocked));
            assert_eq!(locked.clear_all(), Err(Error::KeyNotLocked));
            assert_eq!(locked.swap_databases(0, 1), Err(Error::KeyNotLocked));
            locked.string("named").set(1)
        })
        .unwrap();
    assert_eq!(store.len(), 1);
}

#[test]
fn calling_back_is_an_error_whatever_the_shard() {
    let (store, other_store) = (Store::builder().seed(1).build(), Store::new());
    store.string("a").set(1).unwrap();
    other_store.string("b").set(2).unwrap();
    for key in (0..200).map(|key| key.to_string()) {
        let call = || store.string(&key).get();
        assert_eq!(store.string("a").read(|_| call()), Ok(Some(Err(Error::Reentrant))));
        assert_eq!(store.with_locked(["a"], |_| call()), Err(Error::Reentrant));
        let through_another =
            store.with_locked(["a"], |_| other_store.string("b").read(|_| call()));
        assert_eq!(through_another, Ok(Some(Err(Error::Reentrant))));
        let lent =
            store.with_all_locked(|locked| locked.string("a").read(|_| locked.string(&key).get()));
        assert_eq!(lent, Ok(Some(Err(Error::Reentrant))));
    }
}

#[test]
#[should_panic(expected = "called from a closure")]
fn calling_back_panics_where_there_is_no_error_to_return() {
    let store = Store::new();
    _ = store.with_locked(["a"], |_| Ok(store.len()));
}

#[test]
fn a_panic_leaves_the_store_usable_and_rolls_nothing_back() {
    let store = Store::new();
    let scope = || {
        store.with_all_locked::<()>(|locked| {
            locked.string("a").set(1)?;
            panic!("in a scope")
        })
    };
    assert!(panic::catch_unwind(scope).is_err());
    let read = || store.string("a").read::<()>(|_| panic!("in a read"));
    assert!(panic::catch_unwind(read).is_err());
    assert_eq!(store.string("a").incr_by(1), Ok(2));
}

#[test]
fn transfers_in_opposite_orders_neither_deadlock_nor_lose_anything() {
    let store = Store::builder().seed(1).build();
    let accounts = ["a", "b", "c", "d"];
    thread::scope(|threads| {
        for seed in 0..6 {
            let (store, mut rng) = (&store, fastrand::Rng::with_seed(seed));
            threads.spawn(move || {
                for _ in 0..2000 {
                    let [from, to] = [(); 2].map(|()| accounts[rng.usize(..4)]);
                    let moved = store.with_locked([from, to], |locked| {
                        locked.string(from).incr_by(-1)?;
                        locked.string(to).incr_by(1)
                    });
                    moved.unwrap();
                }
            });
        }
    });
    let balance = |account| store.string(account).of::<i64>().get().unwrap().unwrap();
    assert_eq!(accounts.map(balance).iter().sum::<i64>(), 0);
}
