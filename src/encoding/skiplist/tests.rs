use std::collections::{BTreeSet, HashMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A skiplist beside a naive model of it. Scores are whole, so that the model can sort them.
struct Pair {
    list: SkipList,
    scores: HashMap<Vec<u8>, i32>,
    order: BTreeSet<(i32, Vec<u8>)>,
}

fn empty() -> SkipList {
    SkipList::new(Hasher::new(Some(1)))
}

fn set(list: &mut SkipList, member: &[u8], score: f64) {
    match list.get(member) {
        Some(found) => list.rescore(found, member, score),
        None => list.insert(list.hash(member), member, score),
    }
}

fn sixteen_bytes(id: u32) -> Vec<u8> {
    format!("member:{id:09}").into_bytes()
}

/// Members of many lengths, some too long for a slot, and some that share a long prefix.
fn varied(id: u32) -> Vec<u8> {
    let width = [0, 5, 11, 16, 20, 64, 65, 200][id as usize % 8];
    if id == 0 { Vec::new() } else { format!("{id:0width$}").into_bytes() }
}

impl Pair {
    fn new() -> Self {
        Self { list: empty(), scores: HashMap::new(), order: BTreeSet::new() }
    }

    fn set(&mut self, member: Vec<u8>, score: i32) {
        set(&mut self.list, &member, score.into());
        if let Some(old) = self.scores.insert(member.clone(), score) {
            self.order.remove(&(old, member.clone()));
        }
        self.order.insert((score, member));
    }

    fn remove(&mut self, member: Vec<u8>) {
        let (found, old) = (self.list.get(&member), self.scores.remove(&member));
        assert_eq!(found.map(|found| found.score), old.map(f64::from));
        if let (Some(found), Some(old)) = (found, old) {
            self.list.remove(found);
            self.order.remove(&(old, member));
        }
    }

    fn remove_ranks(&mut self, ranks: Range<usize>) {
        let gone: Vec<_> = self.order.iter().skip(ranks.start).take(ranks.len()).cloned().collect();
        self.list.remove_ranks(ranks);
        for entry in gone {
            assert!(self.list.get(&entry.1).is_none());
            self.scores.remove(&entry.1);
            self.order.remove(&entry);
        }
    }

    fn check(&self) {
        let (list, len) = (&self.list, self.order.len());
        let want: Vec<_> = self.order.iter().map(|(s, m)| (&m[..], f64::from(*s))).collect();
        assert_eq!(list.len(), len);
        assert!(list.iter::<false>(0..len).eq(want.iter().copied()));
        assert!(list.iter::<true>(0..len).eq(want.iter().rev().copied()));
        for (rank, &(member, score)) in want.iter().enumerate().step_by(1 + len / 500) {
            let found = list.get(member).unwrap();
            assert_eq!((found.score, list.rank(found)), (score, rank));
            assert_eq!((list.at(rank), list.rank_for(member, score)), ((member, score), rank));
            assert_eq!(list.count_where(|s| s < score), want.partition_point(|e| e.1 < score));
            assert_eq!(list.count_where(|s| s <= score), want.partition_point(|e| e.1 <= score));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn behaves_like_a_sorted_model(
        seed: u64,
        members in prop::sample::select(&[40_u32, 700, 9000]),
        scores in prop::sample::select(&[1, 5, 300, 1 << 30]),
    ) {
        let (mut rng, mut pair) = (fastrand::Rng::with_seed(seed), Pair::new());
        for removals in [1, 9, 3] {
            for _ in 0..members {
                let member = varied(rng.u32(..members));
                if rng.u32(..10) < removals {
                    pair.remove(member);
                } else {
                    pair.set(member, rng.i32(0..scores) - scores / 2);
                }
            }
            pair.check();
            let start = rng.usize(..=pair.list.len());
            pair.remove_ranks(start..rng.usize(start..=pair.list.len()));
            pair.list = pair.list.clone();
            pair.check();
        }
        pair.remove_ranks(0..pair.list.len());
        pair.check();
        prop_assert!(pair.list.heap_bytes() < 16_000, "{} bytes", pair.list.heap_bytes());
    }
}

#[test]
fn three_levels_of_lanes_grow_and_shrink() {
    let entries = (0..140_000).map(|id| (u32::to_be_bytes(id), f64::from(id / 3)));
    let mut list = SkipList::from_sorted(Hasher::new(Some(1)), entries);
    assert_eq!(list.branches[list.root].level, 2);
    assert!(
        list.iter::<true>(0..140_000)
            .map(|it| it.1)
            .eq((0..140_000).rev().map(|id| f64::from(id / 3)))
    );
    list.remove_ranks(100..139_900);
    assert_eq!(list.branches[list.root].level, 0);
    for (rank, id) in (0..100).chain(139_900..140_000).enumerate() {
        assert_eq!(list.rank(list.get(&u32::to_be_bytes(id)).unwrap()), rank);
    }
    assert!(list.heap_bytes() < 40_000, "{} bytes", list.heap_bytes());
}

#[test]
fn members_with_equal_hashes_stay_apart() {
    let (list, mut seen) = (empty(), HashMap::new());
    let twins = (0_u32..).find_map(|id| Some([seen.insert(list.hash(&id.to_le_bytes()), id)?, id]));
    let mut pair = Pair::new();
    for step in 0..600 {
        pair.set(sixteen_bytes(step as u32 % 200), step * 7 % 101);
        pair.set(twins.unwrap()[step as usize % 2].to_le_bytes().into(), step * 13 % 101);
    }
    pair.check();
    let (mut cursor, mut visited) = (Some(0), 0);
    while let Some(at) = cursor {
        cursor = pair.list.scan(at, 1, |_, _| visited += 1);
    }
    assert_eq!(visited, 202);
}

#[test]
fn memory_is_small_in_any_order_of_insertion_and_comes_back() {
    const LEN: u32 = 20_000;
    type Score = fn(u32) -> f64;
    let orders: [(&str, Score); 4] = [
        ("random", |id| fastrand::Rng::with_seed(id.into()).f64()),
        ("ascending", |id| id.into()),
        ("descending", |id| -f64::from(id)),
        ("ascending among ties", |id| (id % 10).into()),
    ];
    for (name, score) in orders {
        let mut list = empty();
        (0..LEN).for_each(|id| set(&mut list, &sixteen_bytes(id), score(id)));
        let full = list.heap_bytes();
        assert!(full < 64 * LEN as usize, "{name}: {full} bytes");
        let mut ids: Vec<_> = (0..LEN).collect();
        fastrand::Rng::with_seed(2).shuffle(&mut ids);
        for &id in &ids[LEN as usize / 10..] {
            list.remove(list.get(&sixteen_bytes(id)).unwrap());
        }
        assert!(list.heap_bytes() * 5 < full, "{name}: {} of {full} bytes", list.heap_bytes());
    }
}

#[test]
fn a_scan_returns_what_stays_exactly_once_while_the_list_grows_and_shrinks() {
    let mut list = empty();
    (0..500).for_each(|id| set(&mut list, &sixteen_bytes(id), 0.0));
    let (mut cursor, mut seen, mut crowded) = (Some(0), HashSet::new(), false);
    while let Some(at) = cursor {
        cursor = list.scan(at, 60, |member, _| assert!(seen.insert(member.to_vec())));
        if crowded {
            list.remove_ranks(500..list.len());
        } else {
            (500..2500).for_each(|id| set(&mut list, &sixteen_bytes(id), 1.0));
        }
        crowded = !crowded;
    }
    assert!((0..500).all(|id| seen.contains(&sixteen_bytes(id))));
}

#[test]
fn members_that_differ_only_in_trailing_zeros_keep_their_order() {
    let mut pair = Pair::new();
    for step in 0..2000_usize {
        let id = step * 733 % 2000;
        pair.set([vec![(id / 20) as u8], vec![0; id % 20]].concat(), 0);
    }
    pair.check();
}
