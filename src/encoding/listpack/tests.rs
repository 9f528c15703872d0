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
    for stride in 1..=3 {
        let needle = model.get(at).map_or(&b"absent"[..], Vec::as_slice);
        let index = (0..model.len()).step_by(stride).find(|&index| model[index] == needle);
        let found = pack.find(needle, stride).map(|(index, mut rest)| (index, rest.next()));
        assert_eq!(found, index.map(|index| (index, model.get(index + 1).map(Vec::as_slice))));
    }
    let rebuilt: ListpackBuf = pack.iter().collect();
    assert_eq!(rebuilt.view(), pack, "the bytes depend only on the elements");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn edits_match_a_vec(
        first in prop_oneof![0..40usize, 245..265usize],
        edits in vec((any::<usize>(), 0..5usize, vec(element(), 0..5)), 1..40),
    ) {
        let mut model: Vec<Vec<u8>> = (0..first).map(|n| n.to_string().into()).collect();
        let mut pack: ListpackBuf = model.iter().map(Vec::as_slice).collect();
        for (at, count, elements) in edits {
            let start = at % (model.len() + 1);
            let range = start..model.len().min(start + count);
            let slices: Vec<&[u8]> = elements.iter().map(Vec::as_slice).collect();
            match slices[..] {
                [element] if range.len() == 1 => pack.replace(start, element),
                _ => pack.splice(range.clone(), &slices),
            }
            model.splice(range, elements);
            check(pack.view(), &model, start);
        }
    }
}

#[test]
fn a_short_element_costs_one_byte() {
    let pack: ListpackBuf = [&b"0123456789abcdef"[..]; 10].into_iter().collect();
    assert_eq!(pack.into_bytes().len(), 10 * 17 + 1);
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
