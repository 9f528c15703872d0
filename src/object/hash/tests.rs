use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::encoding::hasher::Hasher;
use crate::object::Limits;

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<i64>)>;

fn rules(hash_entries: usize, hash_value_bytes: usize) -> Rules {
    let limits = Limits { hash_entries, hash_value_bytes, ..Limits::default() };
    Rules { limits, hasher: Hasher::new(Some(1)) }
}

fn contents(hash: &Hash) -> Model {
    let copy = |field: Field<'_>| (field.name.to_vec(), (field.value.to_vec(), field.deadline_ms));
    hash.view().collect(copy).into_iter().collect()
}

fn expire(hash: &mut Hash, now_ms: i64) -> usize {
    let mut removed = 0;
    while hash.next_due_ms().is_some_and(|due_ms| due_ms <= now_ms) {
        removed += hash.expire_some(now_ms, &mut |_| ());
    }
    removed
}

#[test]
fn every_encoding_agrees_with_a_map() {
    let mut encodings = std::collections::HashSet::new();
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let rules = rules(rng.usize(..80), if seed % 2 == 0 { 64 } else { 1000 });
        let (mut hash, mut model, mut now_ms) = (Hash::empty(Box::default()), Model::new(), 0);
        for step in 0..800 {
            let name = rng.u8(..100).to_string().into_bytes();
            let len = if rng.u8(..) == 0 { rng.usize(..600) } else { rng.usize(..4) };
            let value = vec![rng.u8(..); len];
            let soon = (step > 60 && rng.bool()).then(|| now_ms + rng.i64(1..200));
            match rng.u8(..8) {
                0..4 => {
                    let deadline = if rng.u8(..3) == 0 { NewDeadline::Keep } else { soon.into() };
                    let deadline_ms = deadline.applied_to(model.get(&name).and_then(|old| old.1));
                    let is_new = hash.insert(&name, &value, deadline, &rules);
                    assert_eq!(is_new, model.insert(name.clone(), (value, deadline_ms)).is_none());
                }
                4 => {
                    let removed = hash.take(&name).map(Vec::from);
                    assert_eq!(removed, model.remove(&name).map(|(value, _)| value));
                }
                5 | 6 => {
                    hash.set_deadline(&name, soon);
                    model.entry(name.clone()).and_modify(|field| field.1 = soon);
                }
                _ => {
                    now_ms += rng.i64(0..10);
                    let old_len = model.len();
                    model.retain(|_, field| field.1.is_none_or(|due_ms| due_ms > now_ms));
                    assert_eq!(expire(&mut hash, now_ms), old_len - model.len());
                }
            }
            let value = hash.view().copy_value(&name).map(Vec::from);
            assert_eq!(value.as_ref(), model.get(&name).map(|field| &field.0), "seed {seed}");
            assert_eq!(hash.view().len(), model.len(), "seed {seed}, step {step}");
            encodings.insert(Hash::encoding(hash.view()));
        }
        assert_eq!(contents(&hash), model, "seed {seed}");
    }
    assert_eq!(encodings.len(), 3);
}

#[test]
fn deadlines_that_keep_moving_take_bounded_memory() {
    let (rules, mut hash) = (rules(0, 0), Hash::empty(Box::default()));
    for deadline_ms in (1..20_000).rev() {
        hash.insert(b"field", b"value", NewDeadline::At(deadline_ms), &rules);
    }
    assert!(hash.heap_bytes() < 2000, "{} bytes", hash.heap_bytes());
    assert_eq!((expire(&mut hash, 0), expire(&mut hash, 1)), (0, 1));
}

#[test]
fn expiry_comes_in_short_steps_and_gives_memory_back() {
    let (rules, mut hash) = (rules(0, 0), Hash::empty(Box::default()));
    for number in 0..10_000_i64 {
        let value = vec![0; if number % 100 == 0 { 1000 } else { 16 }];
        hash.insert(&number.to_le_bytes(), &value, NewDeadline::At(number), &rules);
    }
    let full = hash.heap_bytes();
    assert_eq!(hash.expire_some(8999, &mut |_| ()), 512);
    assert_eq!(expire(&mut hash, 8999), 9000 - 512);
    assert!(hash.heap_bytes() < full / 4, "{} of {full} bytes", hash.heap_bytes());
}
