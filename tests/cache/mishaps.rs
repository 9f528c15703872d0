//! Users' code that panics, calls the cache, or hashes badly.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;

use keyloft::Cache;
use keyloft::cache::Change;

use crate::support::{Colliding, SECOND, builder, finish, ok, slowly, started};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Site {
    Hash,
    Eq,
    Clone,
    Drop,
    Weigher,
    Ttl,
    Tags,
    Listener,
    Closure,
}

const SITES: [Site; 9] = {
    use Site::*;
    [Hash, Eq, Clone, Drop, Weigher, Ttl, Tags, Listener, Closure]
};

type Action = Box<dyn FnOnce()>;

thread_local! {
    /// What happens at a site, once it has been passed so many times.
    static TRAP: RefCell<Option<(Site, usize, Action)>> = const { RefCell::new(None) };
    static ALIVE: Cell<isize> = const { Cell::new(0) };
}

fn pass(site: Site) {
    let sprung = TRAP.with_borrow_mut(|trap| {
        trap.take_if(|(at, passes, _)| {
            *at == site && passes.checked_sub(1).map(|n| *passes = n).is_none()
        })
    });
    sprung.into_iter().for_each(|(.., action)| action());
}

#[derive(Debug, Eq)]
struct Item(u8);

fn item(number: u8) -> Item {
    ALIVE.set(ALIVE.get() + 1);
    Item(number)
}

impl Hash for Item {
    fn hash<H: Hasher>(&self, state: &mut H) {
        pass(Site::Hash);
        self.0.hash(state);
    }
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        pass(Site::Eq);
        self.0 == other.0
    }
}

impl Clone for Item {
    fn clone(&self) -> Self {
        pass(Site::Clone);
        item(self.0)
    }
}

impl Drop for Item {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
        pass(Site::Drop);
    }
}

fn at<T>(site: Site, value: T) -> T {
    pass(site);
    value
}

/// Makes every kind of call. Each value is its key's number.
fn exercise(cache: &Cache<Item, Item>) {
    for number in [0, 1, 2, 3, 0, 4] {
        let (key, load) = (item(number), || at(Site::Closure, item(number)));
        assert_eq!(cache.get_or_insert_with(&key, load).0, number);
        cache.insert(item(number), item(number));
        cache.read(&key, |value| assert_eq!(at(Site::Closure, value.0), number));
        cache.compute(item(number), |_| Change::Set(load()));
        cache.insert_if_absent(item(number), item(number));
        (number == 1).then(|| cache.remove(&key));
    }
    let (key, value) = (item(5), || slowly(item(5)));
    let mut calls = [(); 2].map(|()| Box::pin(cache.get_or_insert_with_async(&key, value)));
    let mut is_done = [false; 2];
    while is_done != [true; 2] {
        for (call, is_done) in calls.iter_mut().zip(&mut is_done) {
            *is_done = *is_done || crate::support::poll(call).is_ready();
        }
    }
    let load =
        |keys: Vec<Item>| ok(keys.into_iter().map(|key| (key.clone(), at(Site::Closure, key))));
    cache.get_or_load_many_with([5, 6, 7].map(item), load).unwrap();
    assert!(cache.iter().all(|(key, value)| key.0 == value.0));
    cache.remove_if(|key, _| at(Site::Closure, key.0 == 6));
    cache.remove_tag([7]);
    cache.clear();
}

/// Springs a trap at each pass of each site in turn.
fn at_every_pass(sites: &[Site], action: fn(&Cache<Item, Item>), check: fn(Site, bool)) {
    for &site in sites {
        for passes in 0.. {
            let cache = builder()
                .0
                .max_keys(3)
                .weigher(|_, _| at(Site::Weigher, 1))
                .ttl_with(|_, _| at(Site::Ttl, Some(SECOND)))
                .tags(|key: &Item, _| at(Site::Tags, [[key.0]]))
                .on_removal(|_, _, _| pass(Site::Listener))
                .build();
            let cache = Rc::new(cache);
            let inner = Rc::clone(&cache);
            TRAP.set(Some((site, passes, Box::new(move || action(&inner)))));
            let has_panicked = catch_unwind(AssertUnwindSafe(|| exercise(&cache))).is_err();
            let is_sprung = TRAP.take().is_none();
            check(site, has_panicked);
            cache.validate();
            exercise(&cache);
            drop(cache);
            // If a local panics in `drop`, Rust leaks the value that its function was returning.
            let may_leak = isize::from(site == Site::Drop && has_panicked);
            assert!((0..=may_leak).contains(&ALIVE.take()), "{site:?}, after {passes} passes");
            if !is_sprung {
                assert!(passes > 0, "{site:?} is never passed");
                break;
            }
        }
    }
}

#[test]
fn a_panic_anywhere_leaks_nothing_and_leaves_the_cache_working() {
    let check = |site, has_panicked| assert!(!(site == Site::Listener && has_panicked));
    at_every_pass(&SITES, |_| resume_unwind(Box::new(())), check);
}

#[test]
fn a_call_from_anywhere_but_eq_works() {
    let call = |cache: &Cache<Item, Item>| {
        for number in 0..5 {
            cache.get_or_insert_with(&item(number), || item(number));
            cache.insert(item(number), item(number));
        }
        cache.reclaim();
        assert!(cache.stats().keys <= 3);
        cache.clear();
    };
    let sites: Vec<_> = SITES.into_iter().filter(|&site| site != Site::Eq).collect();
    at_every_pass(&sites, call, |site, has_panicked| assert!(!has_panicked, "{site:?}"));
}

#[test]
fn eq_may_read_and_cannot_deadlock_by_writing() {
    let read = |cache: &Cache<Item, Item>| _ = cache.get(&item(0));
    at_every_pass(&[Site::Eq], read, |_, has_panicked| assert!(!has_panicked));
    at_every_pass(&[Site::Eq], |cache| cache.insert(item(0), item(0)), |_, _| {});
}

#[test]
fn a_value_outlives_its_removal_by_its_own_reader() {
    let cache = builder().0.max_keys(2).build();
    cache.insert(0, String::from("outer"));
    let read = |outer: &String| {
        cache.insert(0, "inner".into());
        cache.read(&0, |inner| {
            (0..100).for_each(|key| cache.insert(key, "other".into()));
            cache.clear();
            format!("{outer} {inner}")
        })
    };
    assert_eq!(cache.read(&0, read).flatten().unwrap(), "outer inner");
}

#[test]
fn a_value_may_hold_the_last_handle() {
    struct Holder(#[expect(dead_code)] Option<Cache<u8, Holder>>, #[expect(dead_code)] Arc<()>);

    let (cache, token) = (Cache::new(1000), Arc::new(()));
    (1..200).for_each(|key| cache.insert(key, Holder(None, Arc::clone(&token))));
    cache.insert_with_ttl(0, Holder(Some(cache.clone()), Arc::clone(&token)), SECOND / 100);
    drop(cache);
    crate::support::eventually(|| Arc::strong_count(&token) == 1);
}

#[test]
fn keys_that_all_collide_cost_only_time() {
    let cache = builder().0.hasher(Colliding::default()).max_keys(2100).build();
    (0..2500).for_each(|key| cache.insert(key, key));
    assert_eq!((cache.len(), cache.iter().count(), cache.get(&2499)), (2100, 2100, Some(2499)));
    let loads =
        [&5000, &5001].map(|key| started(cache.get_or_insert_with_async(key, || slowly(*key))));
    assert_eq!(loads.map(finish), [5000, 5001]);
    cache.validate();
    assert_eq!(cache.remove_if(|_, _| true), 2100);
}

#[test]
fn a_hasher_that_returns_the_key_still_spreads_keys() {
    #[derive(Default)]
    struct Identity(u64);

    impl Hasher for Identity {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = u64::from_ne_bytes(bytes.try_into().unwrap());
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }

    let cache = builder().0.hasher(BuildHasherDefault::<Identity>::default()).build();
    (0..100_000_u64).for_each(|key| cache.insert(key, key));
    assert!((0..100_000).all(|key| cache.get(&key) == Some(key)));
}
