use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Values past the inline limit are spilled as vectors.
type Map = Table<Vec<u8>>;

fn new_map() -> Map {
    Table::new(Hasher::new(Some(1)))
}

fn put(map: &mut Map, key: &[u8], value: &[u8], deadline_ms: Option<i64>) {
    let (hash, meta) = (map.hash(key), Meta { deadline_ms, ..Meta::default() });
    let payload = match value.len() {
        0..=MAX_INLINE => Payload::Inline(value),
        _ => Payload::Spilled(value.to_vec()),
    };
    let is_inline = value.len() <= MAX_INLINE;
    let at = match map.find(hash, key).map(|(at, entry)| (at, entry.is_inline(), entry.meta())) {
        Some((at, was_inline, old_meta)) => {
            let in_place =
                (was_inline && old_meta == meta).then(|| map.replace_inline(at, 0, value));
            in_place.flatten().unwrap_or_else(|| map.replace(at, hash, key, meta, payload).0)
        }
        None if is_inline => map.insert_inline(hash, key, meta, value),
        None => map.insert(hash, key, meta, payload),
    };
    assert_eq!(map.entry(at).key(), key);
}

fn delete(map: &mut Map, key: &[u8]) -> bool {
    let hash = map.hash(key);
    let found = map.find(hash, key).map(|(at, _)| at);
    found.map(|at| map.remove(at, hash)).is_some()
}

fn contents(entry: Entry<'_, Vec<u8>>) -> (Vec<u8>, Option<i64>) {
    match entry.payload() {
        Payload::Inline(value) => (value.to_vec(), entry.deadline_ms()),
        Payload::Spilled(value) => (value.clone(), entry.deadline_ms()),
    }
}

fn key(number: u32) -> Vec<u8> {
    let padding = if number.is_multiple_of(97) { 300 } else { number as usize % 20 };
    format!("{number:padding$}").into_bytes()
}

struct Collect(Vec<Vec<u8>>);

impl Sweeper<Vec<u8>> for Collect {
    fn expiring(&mut self, _: u64, entry: Entry<'_, Vec<u8>>) {
        self.0.push(entry.key().to_vec());
    }

    fn expired(&mut self, _: Vec<u8>) {}
}

fn sweep_all(map: &mut Map, now_ms: i64) -> Vec<Vec<u8>> {
    let (mut gone, mut next) = (Collect(Vec::new()), Some(0));
    while let Some(cursor) = next.and_then(|cursor| map.next_due(cursor, now_ms)) {
        next = map.sweep(cursor, now_ms, &mut gone);
    }
    gone.0
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 6,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_matches_a_hash_map(seed: u64, keys in 1..9000_u32, longest in 1..400_usize) {
        let (mut map, mut model, mut rng) = (new_map(), HashMap::new(), Rng::with_seed(seed));
        map.set_tight(seed.is_multiple_of(2));
        for (phase, writes_in_ten) in [8, 1, 9, 0].into_iter().enumerate() {
            for _ in 0..keys * 2 {
                let key = key(rng.u32(..keys));
                let deadline_ms = rng.bool().then(|| rng.i64(0..1000));
                if rng.u8(..10) >= writes_in_ten {
                    prop_assert_eq!(delete(&mut map, &key), model.remove(&key).is_some());
                } else if let Some((at, _)) = map.find(map.hash(&key), &key) && rng.bool() {
                    map.set_deadline(at, map.hash(&key), &key, deadline_ms);
                    model.entry(key).and_modify(|(_, old)| *old = deadline_ms);
                } else {
                    let value = vec![rng.u8(..); rng.usize(..longest)];
                    put(&mut map, &key, &value, deadline_ms);
                    model.insert(key, (value, deadline_ms));
                }
            }
            let now_ms = phase as i64 * 200;
            for key in sweep_all(&mut map, now_ms) {
                prop_assert!(model.remove(&key).is_some_and(|(_, due)| due.unwrap() <= now_ms));
            }
            for (key, expected) in &model {
                prop_assert!(expected.1.is_none_or(|due| due > now_ms && due >= map.earliest_ms()));
                prop_assert_eq!(&contents(map.get(key).unwrap()), expected);
            }
            prop_assert_eq!((map.len(), map.iter().count()), (model.len(), model.len()));
            prop_assert_eq!(map.live_bytes, map.iter().map(Entry::size).sum::<usize>());
            let segments: usize = map.directory.segments().iter().map(Segment::heap_bytes).sum();
            prop_assert_eq!(map.heap_bytes(), segments + map.directory.heap_bytes());
        }
    }
}

#[test]
fn a_scan_visits_what_stays_exactly_once_while_the_table_grows_and_shrinks() {
    let mut map = new_map();
    (0..1500).for_each(|number| put(&mut map, &key(number), b"", None));
    let (mut seen, mut next, mut step) = (Vec::new(), Some(0), 0);
    while let Some(cursor) = next {
        next = map.scan(cursor, 10, |entry| seen.push(entry.key().to_vec()));
        step += 1;
        match step % 60 {
            7 => (1500..12_000).for_each(|number| put(&mut map, &key(number), b"", None)),
            40 => (1500..12_000).for_each(|number| assert!(delete(&mut map, &key(number)))),
            _ => {}
        }
    }
    assert!(step > 100, "pages should be small, but there were only {step}");
    let distinct: HashSet<_> = seen.iter().cloned().collect();
    assert_eq!(distinct.len(), seen.len());
    assert!((0..1500).all(|number| distinct.contains(&key(number))));
}

#[test]
fn random_picks_are_fair_across_uneven_segments() {
    let mut map = new_map();
    (0..4100).for_each(|number| put(&mut map, &key(number), b"", None));
    assert_eq!(map.directory.segments().len(), 3);
    let (mut rng, mut picks) = (crate::encoding::rng::Rng::new(Some(2)), [0_usize; 3]);
    for _ in 0..41_000 {
        picks[map.random(&mut rng).unwrap().0.segment()] += 1;
    }
    for (segment, picks) in map.directory.segments().iter().zip(picks) {
        assert!(picks.abs_diff(segment.len * 10) < 500, "{picks} picks of {}", segment.len);
    }
}

#[test]
#[cfg(feature = "snapshot")]
fn reserved_room_is_about_enough_and_is_given_back() {
    let mut map = new_map();
    map.reserve(30_000, 12);
    let reserved = map.heap_bytes();
    (0..30_000_u64).for_each(|number| put(&mut map, &number.to_le_bytes(), b"", None));
    assert!(map.heap_bytes() < reserved + reserved / 20, "{} of {reserved}", map.heap_bytes());

    let mut map = new_map();
    map.reserve(30_000, 12);
    put(&mut map, b"only", b"", None);
    map.release_room();
    assert_eq!((map.directory.segments().len(), map.len()), (1, 1));
}

#[test]
fn memory_follows_the_entries_down() {
    let mut map = new_map();
    (0..30_000).for_each(|number| put(&mut map, &key(number), &[0; 16], None));
    let full = map.heap_bytes();
    (0..30_000).filter(|n| n % 10 != 0).for_each(|n| assert!(delete(&mut map, &key(n))));
    assert!(map.heap_bytes() < full / 5, "{} of {full}", map.heap_bytes());
    (0..30_000).step_by(10).for_each(|number| assert!(delete(&mut map, &key(number))));
    assert_eq!(map.directory.segments().len(), 1);
    assert!(map.heap_bytes() < 1024, "{} when empty", map.heap_bytes());
}
