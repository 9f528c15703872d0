use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn element() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        10 => vec(0..3u8, 0..4),
        10 => vec(any::<u8>(), 0..20),
        1 => (253..258usize, any::<u8>()).prop_map(|(len, byte)| vec![byte; len]),
    ]
}

fn check(pack: Listpack<'_>, model: &[Vec<u8>], at: usize) {
    assert_eq!((pack.len(), pack.is_empty()), (model.len(), model.is_empty()));
    assert!(pack.iter().eq(model));
    assert!(pack.iter().rev().eq(model.iter().rev()));
    assert!(pack.iter_from(at).eq(model.iter().skip(at)));
    assert_eq!(pack.iter().nth_back(at), model.iter().nth_back(at).map(Vec::as_slice));
    assert_eq!(pack.iter_from(at).next_value().as_deref(), model.get(at).map(Vec::as_slice));
    assert_eq!(pack.iter().next_back_value().as_deref(), model.last().map(Vec::as_slice));
    for needle in [model.get(at).map_or(&b"absent"[..], Vec::as_slice), b"", b"\0\x01"] {
        if let Some(lookup) = Lookup::new(pack) {
            assert_eq!(lookup.contains(needle), model.iter().any(|element| element == needle));
        }
        let finds = [pack.find::<1>(needle), pack.find::<2>(needle), pack.find::<3>(needle)];
        for (stride, found) in (1..).zip(finds) {
            let index = (0..model.len()).step_by(stride).find(|&index| model[index] == needle);
            let found = found.map(|(index, mut rest)| (index, rest.next()));
            assert_eq!(found, index.map(|index| (index, model.get(index + 1).map(Vec::as_slice))));
        }
    }
    let rebuilt: ListpackBuf = pack.iter().collect();
    assert_eq!(rebuilt.view(), pack, "the bytes depend only on the elements");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn edits_match_a_vec(
        first in prop_oneof![0..10usize, 10..40usize, 120..135usize, 245..265usize],
        edits in vec((any::<usize>(), any::<bool>(), 0..6usize, vec(element(), 0..4)), 1..40),
    ) {
        let mut model: Vec<Vec<u8>> = (0..first).map(|n| n.to_string().into()).collect();
        let mut pack: ListpackBuf = model.iter().map(Vec::as_slice).collect();
        for (at, at_front, count, elements) in edits {
            let start = if at_front { 0 } else { at % (model.len() + 1) };
            let range = start..model.len().min(start + count);
            match &elements[..] {
                [] if count == 0 && start < model.len() => {
                    let first = model.iter().position(|other| *other == model[start]).unwrap();
                    let after = pack.remove_row::<1, _>(&model.remove(first), |_, rest| rest.len());
                    assert_eq!(after, Some(model.len() - first));
                }
                [] => {
                    pack.remove(range.clone());
                    model.drain(range);
                }
                [element] if !range.is_empty() => {
                    pack.replace(start, element);
                    model[start].clone_from(element);
                }
                [element] => {
                    pack.push([element]);
                    model.push(element.clone());
                }
                [first, second] => {
                    pack.insert(start, [first, second]);
                    model.splice(start..start, elements);
                }
                _ => {
                    let moved: Vec<_> = model.drain(range).collect();
                    let to = at / 1000 % (model.len() + 1);
                    pack.shift(start, to, &moved.iter().map(Vec::as_slice).collect::<Vec<_>>());
                    model.splice(to..to, moved);
                }
            }
            check(pack.view(), &model, start);
        }
    }
}

#[test]
fn pairs_are_counted_by_their_last_bytes() {
    for len in 0..40_u64 {
        let mut pack = ListpackBuf::default();
        (0..len).for_each(|at| pack.push([&vec![0xff; at as usize % 7], &at.to_le_bytes()]));
        for limit in 0..=len {
            let count = pack.view().count_pairs(|last| u64::from_le_bytes(last) < limit);
            assert_eq!(count, Some(limit as usize), "{limit} of {len}");
        }
        pack.insert(0, [&[0; 255], &[0; 8]]);
        assert_eq!(pack.view().count_pairs(|_| true), None);
    }
}

#[test]
fn a_queue_keeps_its_size_in_either_direction() {
    let mut pack: ListpackBuf = [&[7; 16][..]; 100].into_iter().collect();
    for round in 0..2000 {
        if round < 1000 {
            pack.push([&[7; 16]]);
            pack.remove(0..1);
        } else {
            pack.insert(0, [&[7; 16]]);
            pack.remove(100..101);
        }
        assert!(pack.heap_bytes() < 2400, "{} in round {round}", pack.heap_bytes());
    }
    assert!(pack.view().iter().eq([&[7; 16]; 100]));
}

#[test]
fn a_short_element_costs_one_byte() {
    let pack: ListpackBuf = [&b"0123456789abcdef"[..]; 10].into_iter().collect();
    assert_eq!(pack.view().as_bytes().len(), 10 * 17 + 1);
}

#[test]
fn memory_comes_back_after_removals() {
    let mut pack: ListpackBuf = [&[7; 60][..]; 1000].into_iter().collect();
    assert!(pack.heap_bytes() < 71_000);
    pack.remove(100..1000);
    assert!(pack.heap_bytes() < 7_100);
    pack.remove(0..100);
    assert_eq!(pack.view().as_bytes(), b"");
}
