use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Edit {
    Push(End, usize, usize),
    Pop(End, usize),
    Discard(End, usize),
    Insert(usize, usize),
    Replace(usize, usize),
    Remove { from: usize, step: usize, count: usize },
}

fn edit() -> impl Strategy<Value = Edit> {
    let end = || prop_oneof![Just(End::Front), Just(End::Back)];
    let size = || prop_oneof![6 => 0..120usize, 2 => 250..260usize, 1 => 3000..20_000usize];
    prop_oneof![
        3 => (end(), size(), 1..200usize).prop_map(|(end, size, count)| {
            Edit::Push(end, size, count.min(30_000 / (size + 1)))
        }),
        1 => (end(), 0..200usize).prop_map(|(end, count)| Edit::Pop(end, count)),
        1 => (end(), 0..200usize).prop_map(|(end, count)| Edit::Discard(end, count)),
        2 => (any::<usize>(), size()).prop_map(|(at, size)| Edit::Insert(at, size)),
        2 => (any::<usize>(), size()).prop_map(|(at, size)| Edit::Replace(at, size)),
        2 => (any::<usize>(), 1..4usize, 0..300usize)
            .prop_map(|(from, step, count)| Edit::Remove { from, step, count }),
    ]
}

fn check(list: &Quicklist, model: &VecDeque<Vec<u8>>, rng: &mut fastrand::Rng) {
    assert_eq!(list.len(), model.len());
    assert!(list.runs(0..list.len()).flatten().eq(model));
    let start = rng.usize(..=model.len());
    let range = start..rng.usize(start..=model.len());
    assert!(list.runs(range.clone()).flatten().rev().eq(model.range(range).rev()));
    if let Some(element) = model.get(start) {
        assert_eq!(list.run_from(start).next(), Some(&element[..]));
    }
    assert_eq!(list.weight, list.nodes.iter().map(Node::weight).sum::<usize>());
    assert_eq!(list.node_heap_bytes, list.nodes.iter().map(Node::heap_bytes).sum::<usize>());
    for node in &list.nodes {
        assert_eq!(node.run_from(node.len() - 1).next(), node.iter().next_back());
        assert!(node.len() == 1 || (node.len() > 1 && node.weight() <= 3 * NODE_BYTES));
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
    fn edits_match_a_deque(edits in vec(edit(), 1..50)) {
        let (mut list, mut model) = (Quicklist::default(), VecDeque::new());
        let mut rng = fastrand::Rng::with_seed(1);
        let pop = |model: &mut VecDeque<Vec<u8>>, end| match end {
            End::Front => model.pop_front(),
            End::Back => model.pop_back(),
        };
        for edit in edits {
            let len = model.len();
            match edit {
                Edit::Push(end, size, count) => for _ in 0..count {
                    let element = vec![rng.u8(..); size];
                    list.push(end, &element);
                    model.insert(if end == End::Front { 0 } else { model.len() }, element);
                },
                Edit::Pop(end, count) => for _ in 0..count {
                    let last = list.run_at(end).next_value_at(end).map(Vec::from);
assert_eq!(last, pop(&mut model, end));
if last.is_some() { list.remove_end(end); }
                },
                Edit::Discard(end, count) => {
                    list.discard(end, count.min(len));
                    (0..count).for_each(|_| drop(pop(&mut model, end)));
                }
                Edit::Insert(at, size) => {
                    model.insert(at % (len + 1), vec![rng.u8(..); size]);
                    list.insert(at % (len + 1), &model[at % (len + 1)]);
                }
                Edit::Replace(at, size) if len > 0 => {
                    model[at % len] = vec![rng.u8(..); size];
                    list.replace(at % len, &model[at % len]);
                }
                Edit::Replace(..) => {}
                Edit::Remove { from, step, count } => {
                    let indexes: Vec<_> = (from % (len + 1)..len).step_by(step).take(count).collect();
                    list.remove(&indexes);
                    indexes.iter().rev().for_each(|&index| drop(model.remove(index)));
                }
            }
            check(&list, &model, &mut rng);
        }
    }
}

#[test]
fn a_sixteen_byte_element_takes_under_eighteen() {
    for end in [End::Front, End::Back] {
        let mut list = Quicklist::default();
        (0..100_000).for_each(|_| list.push(end, &[7; 16]));
        assert!(list.heap_bytes() < 1_750_000, "{} at the {end:?}", list.heap_bytes());
    }
}

#[test]
fn nodes_merge_after_removals() {
    let mut list: Quicklist = std::iter::repeat_n(&[7; 16][..], 50_000).collect();
    let (nodes, heap_bytes) = (list.nodes.len(), list.heap_bytes());
    list.remove(&(0..50_000).filter(|index| index % 10 != 0).collect::<Vec<_>>());
    assert!(list.nodes.len() < nodes / 5, "{} of {nodes}", list.nodes.len());
    assert!(list.heap_bytes() < heap_bytes / 8, "{} of {heap_bytes}", list.heap_bytes());
}

#[test]
fn a_short_list_gives_back_what_was_popped() {
    let mut list: Quicklist = std::iter::repeat_n(&[7; 16][..], 2000).collect();
    (0..1980).for_each(|_| list.remove_end(End::Front));
    assert!(list.heap_bytes() < 3000, "{}", list.heap_bytes());
}
