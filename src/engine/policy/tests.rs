use std::collections::HashMap;

use super::*;

/// Keys with their counts of uses. A key is its own handle.
#[derive(Default)]
struct Keys(HashMap<u64, u8>);

impl Entries for Keys {
    type Handle = u64;
    type Entry = u64;

    fn find(&mut self, key: u64) -> Option<u64> {
        self.0.contains_key(&key).then_some(key)
    }

    fn hash(&self, key: &u64) -> u64 {
        key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn uses(&self, key: &u64) -> u8 {
        self.0[key]
    }

    fn requeue(&mut self, &key: &u64, uses: u8) -> u64 {
        self.0.insert(key, uses);
        key
    }

    fn clear_uses(&mut self, key: u64) {
        self.0.entry(key).and_modify(|uses| *uses = 0);
    }
}

fn filled(count: u64, uses: u8) -> (Policy<u64>, Keys) {
    let (mut policy, mut keys) = (Policy::default(), Keys::default());
    for key in 0..count {
        keys.0.insert(key, uses);
        policy.insert(key, keys.hash(&key), &mut keys);
    }
    (policy, keys)
}

/// Returns the victim, and how many steps it took.
fn evict(policy: &mut Policy<u64>, keys: &mut Keys, pinned: u64) -> (u64, usize) {
    let mut steps = 1..10_000;
    let victim = steps.find_map(|step| match policy.judge_next(keys, |&key| key == pinned) {
        Verdict::Evict(key) => Some((key, step)),
        Verdict::Spared | Verdict::Pinned => None,
    });
    victim.inspect(|(key, _)| _ = keys.0.remove(key)).expect("something is evicted")
}

#[test]
fn one_eviction_takes_a_bounded_number_of_steps() {
    let (mut policy, mut keys) = filled(100_000, 2);
    assert_eq!(evict(&mut policy, &mut keys, u64::MAX).1, MOST_SPARED as usize + 1);
}

#[test]
fn a_pinned_key_does_not_shield_the_others() {
    let (mut policy, mut keys) = filled(2, 0);
    assert_eq!(evict(&mut policy, &mut keys, 0).0, 1);
}

#[test]
fn dropping_stale_handles_keeps_the_order_of_the_rest() {
    let (mut policy, mut keys) = filled(1000, 0);
    keys.0.retain(|key, _| key % 3 == 0);
    while policy.has_many_stale(keys.0.len()) {
        policy.drop_stale(7, &mut keys);
    }
    assert!(policy.handles().is_sorted());
    assert_eq!(policy.handles().filter(|key| key % 3 == 0).count(), 334);
}

#[test]
fn a_miss_that_is_followed_by_a_write_counts_as_a_return_alone() {
    let shares = [false, true].map(|misses_first| {
        let (mut policy, mut keys) = filled(1000, 0);
        let (key, _) = evict(&mut policy, &mut keys, u64::MAX);
        if misses_first {
            policy.note_miss(keys.hash(&key));
        }
        policy.insert(key, keys.hash(&key), &mut keys);
        policy.share
    });
    assert_eq!(shares, [FIRST_SHARE + WHOLE / 1000; 2]);
}
