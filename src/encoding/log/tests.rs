use std::collections::BTreeMap;

use super::*;
use crate::value::Value;

fn unpack(entry: Packed<'_>) -> (StreamId, Vec<(Value, Value)>) {
    (entry.id, entry.to_fields())
}

#[test]
fn behaves_like_a_btree_map() {
    let mut rng = fastrand::Rng::with_seed(2);
    let (mut log, mut model) = (Log::default(), BTreeMap::new());
    let mut top = StreamId::MIN;
    for step in 0..12_000 {
        let probe = StreamId::new(rng.u64(..=top.ms + 1), rng.u64(..3));
        let near = model.range(probe..).next().map_or(probe, |(id, _)| *id);
        match rng.u32(..100) {
            roll if roll < if step / 2000 % 2 == 0 { 85 } else { 20 } => {
                top = if rng.bool() { top.next().unwrap() } else { StreamId::new(top.ms + 70, 0) };
                let len =
                    [0, 1, 9, 33, 200, 70_000][rng.usize(..if step % 97 == 0 { 6 } else { 4 })];
                let mut fields = vec![(Value::from("n"), Value::from(vec![b'7'; len]))];
                if rng.u32(..5) == 0 {
                    fields.push((Value::from(vec![b'k'; len]), Value::from(step)));
                }
                let pairs: Vec<_> = fields.iter().map(|(name, value)| [&**name, value]).collect();
                log.push(top, &pairs, 100);
                model.insert(top, fields);
            }
            99 => {
                let Some(base) = log.block_of(probe).map(Block::base) else { continue };
                log.sift(base, |id| match rng.u32(..40) {
                    0 => Verdict::Stop,
                    1..5 => Verdict::Keep,
                    _ => model.remove(&id).map_or(Verdict::Stop, |_| Verdict::Remove),
                });
            }
            _ => assert_eq!(log.remove(near), model.remove(&near).is_some()),
        }
        let copy = |(id, fields): (&StreamId, &Vec<_>)| (*id, fields.clone());
        let take = if step % 400 == 0 { usize::MAX } else { 2 };
        assert_eq!(log.len(), model.len());
        assert_eq!(log.get(near).map(Packed::to_fields).as_ref(), model.get(&near));
        let (up, down) = (model.range(probe..), model.range(..=probe).rev());
        assert!(log.ascend(probe).take(take).map(unpack).eq(up.take(take).map(copy)));
        assert!(log.descend(probe).take(take).map(unpack).eq(down.take(take).map(copy)));
    }
    for log in [&log, &log.clone()] {
        assert_eq!(
            log.block_bytes,
            log.blocks.iter().map(|(_, block)| block.heap_bytes()).sum::<usize>()
        );
    }
}

#[test]
fn blocks_end_where_the_nodes_of_redis_do() {
    let first_block_len = |names: &[&str], len: usize| {
        let mut log = Log::default();
        for ms in 1..=101 {
            log.push(
                StreamId::new(ms, 0),
                &[[names[ms as usize % names.len()].as_bytes(), &vec![b'x'; len]]],
                100,
            );
        }
        log.first_block().unwrap().len()
    };
    let cases = [
        (10, 100, 100),
        (30, 100, 95),
        (63, 55, 53),
        (64, 54, 52),
        (127, 29, 28),
        (2030, 2, 2),
        (2040, 1, 1),
    ];
    for (len, shared, mixed) in cases {
        assert_eq!(first_block_len(&["f"], len), shared, "values of {len}");
        assert_eq!(first_block_len(&["f0", "f1"], len), mixed, "values of {len}, two names");
    }
}

#[test]
fn memory_comes_back_after_random_removals() {
    let (mut log, mut rng) = (Log::default(), fastrand::Rng::with_seed(3));
    (1..=20_000).for_each(|ms| log.push(StreamId::new(ms, 0), &[[b"name", &[b'v'; 16]]], 100));
    let full = log.heap_bytes();
    assert!(full < 20_000 * 25, "{full}");
    (1..=20_000)
        .filter(|_| rng.u32(..10) > 0)
        .for_each(|ms| assert!(log.remove(StreamId::new(ms, 0))));
    assert!(log.heap_bytes() < full / 5, "{} of {full}", log.heap_bytes());
}
