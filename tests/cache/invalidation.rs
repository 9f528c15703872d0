//! A write or a removal wins over a load that began before it.

use keyloft::Cache;
use keyloft::cache::Change;

use crate::support::{MINUTE, builder, finish, ok, poll, slowly, started};

fn tagged() -> Cache<u64, u64> {
    builder().0.tags(|_, value: &u64| [format!("tens:{}", value / 10)]).build()
}

#[test]
fn every_way_to_change_a_key_cancels_its_load() {
    type Way = fn(&Cache<u64, u64>);
    let ways: [(Way, _); 9] = [
        (|cache| _ = cache.remove(&1), 30),
        (|cache| _ = cache.delete(&1), 30),
        (|cache| cache.clear(), 30),
        (|cache| _ = cache.remove_if(|_, &value| value == 10), 30),
        (|cache| _ = cache.remove_tag("tens:1"), 30),
        (|cache| _ = cache.compute(1, |_| Change::Remove), 30),
        (|cache| cache.insert(1, 20), 20),
        (|cache| _ = cache.insert_if_absent(1, 20), 20),
        (|cache| _ = cache.update(1, |_| 20), 20),
    ];
    for (number, (change, expected)) in ways.into_iter().enumerate() {
        let cache = tagged();
        let leader = started(cache.get_or_insert_with_async(&1, || slowly(10)));
        let follower = started(cache.get_or_insert_with_async(&1, || async { 30 }));
        change(&cache);
        assert_eq!((finish(leader), finish(follower)), (10, expected), "way {number}");
        assert_eq!(cache.get(&1), Some(expected), "way {number}");
    }
}

#[test]
fn removing_another_tag_leaves_a_load_alone() {
    let cache = tagged();
    let leader = started(cache.get_or_insert_with_async(&1, || slowly(10)));
    cache.remove_tag("tens:2");
    finish(leader);
    assert_eq!(cache.get(&1), Some(10));
}

#[test]
fn a_load_that_outlasts_the_record_of_removed_tags_is_not_stored() {
    let cache = builder().0.max_keys(10).tags(|_, _| ["mine"]).build();
    let leader = started(cache.get_or_insert_with_async(&1, || slowly(10)));
    cache.remove_tag("mine");
    (0..5000).for_each(|_| _ = cache.remove_tag("other"));
    assert_eq!((finish(leader), cache.get(&1)), (10, None));
}

#[test]
fn a_tag_follows_the_value_that_a_key_has_now() {
    let cache = tagged();
    (0..3000).for_each(|key| cache.insert(key, key % 30));
    (0..10).for_each(|key| cache.insert(key, 99));
    let removed = ["tens:0", "tens:9", "tens:0"].map(|tag| cache.remove_tag(tag));
    assert_eq!((removed, cache.len()), ([990, 10, 0], 2000));
}

#[test]
fn a_removal_takes_stale_values_and_absences_too() {
    let (builder, clock) = builder();
    let cache = builder.ttl(MINUTE).stale_if_error(MINUTE).absent_ttl(9 * MINUTE).build();
    cache.insert(1, 1);
    assert_eq!(cache.get_or_load_with(&2, || ok(None)), Ok(None));
    clock.advance(MINUTE);
    assert_eq!([1, 2].map(|key| cache.delete(&key)), [false; 2]);
    assert_eq!([1, 2].map(|key| cache.get_or_load_with(&key, || Err(())).is_err()), [true; 2]);
}

#[test]
fn a_batch_stores_only_the_keys_that_were_left_alone() {
    let cache = tagged();
    let load = |keys: Vec<u64>| slowly(ok(keys.into_iter().chain([9]).map(|key| (key, key * 10))));
    let mut batch = started(cache.get_or_load_many_with_async([1, 2, 3, 4], load));
    cache.remove(&1);
    cache.insert(2, 7);
    cache.remove_tag("tens:3");
    assert_eq!(poll(&mut batch), Ok(vec![Some(10), Some(20), Some(30), Some(40)]).into());
    assert_eq!([1, 2, 3, 4, 9].map(|key| cache.get(&key)), [None, Some(7), None, Some(40), None]);
}
