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

type Model = Vec<Vec<u8>>;
/// Where, whether at the front instead, how many rows, and the elements to use.
type Edit = (usize, bool, usize, Model);

fn check<const ROW: usize>(pack: Listpack<'_, ROW>, model: &[Vec<u8>], at: usize) {
    assert_eq!(pack.len(), model.len());
    assert!(pack.iter().eq(model));
    assert!(pack.iter().rev().eq(model.iter().rev()));
    assert!(pack.iter_from(at).eq(model.iter().skip(at)));
    for count in [0, 1, 2, 70] {
        assert!(pack.slice(at..at + count).rev().eq(model.iter().skip(at).take(count).rev()));
        assert!(pack.iter().slice(at..at + count).eq(model.iter().skip(at).take(count)));
    }
    assert_eq!(pack.iter().nth_back(at), model.iter().nth_back(at).map(Vec::as_slice));
    assert_eq!(pack.iter_from(at).next_value().as_deref(), model.get(at).map(Vec::as_slice));
    assert_eq!(pack.iter().next_back_value().as_deref(), model.last().map(Vec::as_slice));
    let rebuilt: ListpackBuf<ROW> = pack.iter().collect();
    assert_eq!(rebuilt.view(), pack, "the bytes depend only on the elements");
}

/// Names repeat here, so a search may find any row that has one.
fn check_search<const ROW: usize>(pack: Listpack<'_, ROW>, model: &[Vec<u8>], at: usize) {
    for name in [model.get(at).map_or(&b"absent"[..], Vec::as_slice), b"", b"\0\x01"] {
        let found = pack.find(name);
        assert_eq!(found.is_some(), model.iter().step_by(ROW).any(|other| other == name));
        if let Some((index, rest)) = found {
            assert_eq!((index % ROW, &model[index][..]), (0, name));
            assert!(rest.eq(&model[index + 1..]));
        }
    }
}

/// Makes the edits in rows of `WIDTH`. After each, `more` may check or edit what only some
/// listpacks can.
fn follow<const ROW: usize, const WIDTH: usize>(
    rows: usize,
    edits: &[Edit],
    more: impl Fn(&mut ListpackBuf<ROW>, &mut Model, usize),
) {
    let mut model: Model = (0..rows * WIDTH).map(|n| n.to_string().into()).collect();
    let mut pack: ListpackBuf<ROW> = model.iter().map(Vec::as_slice).collect();
    for (at, at_front, count, elements) in edits {
        let pick = |at: usize, model: &Model| at % (model.len() / WIDTH + 1) * WIDTH;
        let start = if *at_front { 0 } else { pick(*at, &model) };
        let range = start..model.len().min(start + count * WIDTH);
        let row: [&[u8]; WIDTH] = std::array::from_fn(|at| &elements[at][..]);
        match at / 1000 % 5 {
            0 => {
                pack.remove(range.clone());
                model.drain(range);
            }
            1 if !range.is_empty() => {
                pack.replace(start + count % WIDTH, row[0]);
                model[start + count % WIDTH] = row[0].into();
            }
            1 | 2 => {
                pack.push(row);
                model.extend(row.map(Vec::from));
            }
            3 => {
                pack.insert(start, row);
                model.splice(start..start, row.map(Vec::from));
            }
            _ => {
                let moved: Model = model.drain(range).collect();
                let to = pick(at / 5000, &model);
                pack.shift(start, to, &moved.iter().map(Vec::as_slice).collect::<Vec<_>>());
                model.splice(to..to, moved);
            }
        }
        check(pack.view(), &model, start);
        more(&mut pack, &mut model, start);
        check(pack.view(), &model, start);
    }
}

fn search_and_remove<const ROW: usize>(pack: &mut ListpackBuf<ROW>, model: &mut Model, at: usize) {
    check_search(pack.view(), model, at);
    if at < model.len() && model.len().is_multiple_of(5) {
        let after = pack.remove_row(&model[at], |_, rest| rest.len()).expect("it is there");
        let index = model.len() - after - 1;
        assert_eq!(model[index], model[at]);
        model.drain(index..index + ROW);
    }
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
        rows in prop_oneof![0..10usize, 10..40usize, 60..70usize, 120..135usize, 245..265usize],
        edits in vec((any::<usize>(), any::<bool>(), 0..4usize, vec(element(), 3)), 1..30),
    ) {
        follow::<0, 1>(rows, &edits, |pack, model, _| match model.len() % 5 {
            1 => { pack.remove_end(End::Front); model.remove(0); }
            2 => { pack.remove_end(End::Back); model.pop(); }
            _ => {}
        });
        follow::<1, 1>(rows, &edits, |pack, model, at| {
            if let Some(lookup) = Lookup::new(pack.view()) {
                assert!(model.iter().all(|element| lookup.contains(element)));
                assert!(!lookup.contains(b"absent"));
            }
            search_and_remove(pack, model, at);
        });
        follow::<2, 2>(rows, &edits, search_and_remove);
        follow::<3, 3>(rows, &edits, search_and_remove);
    }
}

#[test]
fn pairs_are_counted_by_their_last_bytes() {
    for len in 0..40_u64 {
        let mut pack = ListpackBuf::<2>::default();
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
    let mut pack: ListpackBuf<0> = [&[7; 16][..]; 100].into_iter().collect();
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
fn a_short_element_costs_one_byte_and_a_row_one_more() {
    let pack: ListpackBuf<0> = [&b"0123456789abcdef"[..]; 10].into_iter().collect();
    assert_eq!(pack.view().as_bytes().len(), 10 * 17 + 1);
    let pairs: ListpackBuf<2> = pack.view().iter().collect();
    assert_eq!(pairs.size(), pack.size() + 5);
}

#[test]
fn memory_comes_back_after_removals() {
    let mut pack: ListpackBuf<0> = [&[7; 60][..]; 1000].into_iter().collect();
    assert!(pack.heap_bytes() < 71_000);
    pack.remove(100..1000);
    assert!(pack.heap_bytes() < 7_100);
    pack.remove(0..100);
    assert_eq!(pack.view().as_bytes(), b"");
}
