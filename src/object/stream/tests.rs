//! The stream against a model that keeps everything in plain vectors.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::options::{ClaimOptions, Nack, PendingFilter, ReadOptions, Start};
use super::*;

const GROUPS: [&[u8]; 2] = [b"g", b"a group whose name is too long to be inline"];
const CONSUMERS: [&[u8]; 3] = [b"ann", b"bo", b"a consumer whose name is too long to be inline"];
const FIELDS: &Fields<'_> = &[[b"n", b"v"]];
const ALL: RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;

fn id(ms: u64) -> StreamId {
    StreamId::new(ms, 0)
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Add(u8),
    Remove(References),
    TrimBelow(References),
    Read { count: usize, claim_ms: Option<u8> },
    Reread,
    Ack,
    Release,
    Claim { min_idle_ms: u8 },
    DropConsumer,
    Rewind,
    Copy,
}

fn op() -> impl Strategy<Value = Op> {
    let references =
        || prop::sample::select(&[References::Keep, References::Remove, References::Respect][..]);
    prop_oneof![
        4 => (1..60_u8).prop_map(Op::Add),
        3 => references().prop_map(Op::Remove),
        1 => references().prop_map(Op::TrimBelow),
        5 => (1..90_usize, prop::option::of(0..20_u8)).prop_map(|(count, claim_ms)| Op::Read { count, claim_ms }),
        3 => (0..20_u8).prop_map(|min_idle_ms| Op::Claim { min_idle_ms }),
        6 => prop::sample::select(&[Op::Ack, Op::Release][..]),
        3 => prop::sample::select(&[Op::Reread, Op::DropConsumer, Op::Rewind, Op::Copy][..]),
    ]
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Held {
    ms: u64,
    owner: Option<&'static [u8]>,
    at: i64,
    deliveries: u64,
}

#[derive(Default)]
struct ModelGroup {
    last: u64,
    /// In the order in which they were last set.
    held: Vec<Held>,
}

impl ModelGroup {
    fn take(&mut self, ms: u64) -> Option<Held> {
        self.held.iter().position(|held| held.ms == ms).map(|at| self.held.remove(at))
    }

    fn give(&mut self, ms: u64, owner: &'static [u8], at: i64, is_new: bool) {
        let before = self.take(ms).filter(|_| !is_new).map_or(0, |held| held.deliveries);
        self.held.push(Held { ms, owner: Some(owner), at, deliveries: before + 1 });
    }

    fn sorted<K: Ord>(&self, key: impl FnMut(&Held) -> K) -> Vec<Held> {
        let mut held = self.held.clone();
        held.sort_by_key(key);
        held
    }
}

#[derive(Default)]
struct Model {
    entries: Vec<u64>,
    last: u64,
    groups: [ModelGroup; 2],
}

impl Model {
    fn remove(&mut self, ms: u64, references: References) {
        let needs =
            |group: &ModelGroup| group.last < ms || group.held.iter().any(|held| held.ms == ms);
        match references {
            References::Respect if self.groups.iter().any(needs) => return,
            References::Remove => {
                self.groups.iter_mut().for_each(|group| group.held.retain(|held| held.ms != ms))
            }
            _ => {}
        }
        self.entries.retain(|other| *other != ms);
    }

    /// Returns the ids that are delivered.
    fn apply(&mut self, op: Op, group: usize, who: &'static [u8], ms: u64, now: i64) -> Vec<u64> {
        let (entries, group) = (&mut self.entries, &mut self.groups[group]);
        let mut delivered = Vec::new();
        match op {
            Op::Add(count) => {
                entries.extend((1..=count.into()).map(|step: u64| self.last + step));
                self.last += u64::from(count);
            }
            Op::Remove(references) => self.remove(ms, references),
            Op::TrimBelow(references) => {
                let old: Vec<_> = entries.iter().copied().filter(|other| *other < ms).collect();
                old.into_iter().for_each(|ms| self.remove(ms, references));
            }
            Op::Read { count, claim_ms } => {
                for held in group.sorted(|held| held.at) {
                    let is_idle = claim_ms.is_some_and(|idle| now - held.at >= idle.into());
                    if is_idle && entries.contains(&held.ms) && delivered.len() < count {
                        group.give(held.ms, who, now, false);
                        delivered.push(held.ms);
                    }
                }
                for &ms in entries.iter() {
                    if ms > group.last && delivered.len() < count {
                        group.give(ms, who, now, true);
                        group.last = ms;
                        delivered.push(ms);
                    }
                }
            }
            Op::Reread => {
                for held in group.sorted(|held| held.ms) {
                    if held.ms > ms && held.owner == Some(who) {
                        delivered.push(held.ms);
                        if entries.contains(&held.ms) {
                            group.give(held.ms, who, now, false);
                        }
                    }
                }
            }
            Op::Ack => _ = group.take(ms),
            Op::Release => {
                let released = group.take(ms).map(|held| Held { owner: None, at: 0, ..held });
                group.held.extend(released);
            }
            Op::Claim { .. } if !entries.contains(&ms) => _ = group.take(ms),
            Op::Claim { min_idle_ms } => {
                if group
                    .held
                    .iter()
                    .any(|held| held.ms == ms && now - held.at >= min_idle_ms.into())
                {
                    group.give(ms, who, now, false);
                    delivered.push(ms);
                }
            }
            Op::DropConsumer => group.held.retain(|held| held.owner != Some(who)),
            Op::Rewind => group.last = ms,
            Op::Copy => {}
        }
        delivered
    }
}

/// Returns the ids that are delivered.
fn apply(stream: &mut Stream, op: Op, name: &[u8], who: &[u8], ms: u64, now: i64) -> Vec<u64> {
    let millis = |ms: u8| Duration::from_millis(ms.into());
    match op {
        Op::Add(count) => (0..count).for_each(|_| {
            let next = id(stream.history.last_id.ms + 1);
            stream.add(FIELDS, &next.into(), &Limits::default(), now).unwrap();
        }),
        Op::Remove(references) => _ = stream.remove(id(ms), references),
        Op::TrimBelow(references) => {
            _ = stream.trim(Trim::min_id(id(ms)).references(references), &Limits::default())
        }
        Op::Copy => *stream = stream.clone(),
        _ => {}
    }
    let (history, mut entries) = (&stream.history, Vec::new());
    let edit = |group: &mut Group| match op {
        Op::Read { count, claim_ms } => {
            let options = ReadOptions { claim_idle: claim_ms.map(millis), ..count.into() };
            entries.extend(
                group
                    .session(history, who, now)
                    .read(options, usize::MAX)
                    .into_iter()
                    .map(|it| it.entry),
            );
        }
        Op::Reread => entries = group.session(history, who, now).reread(id(ms), usize::MAX),
        Op::Claim { min_idle_ms } => {
            let options = ClaimOptions::from(millis(min_idle_ms));
            entries = group.session(history, who, now).claim(&[id(ms)], &options);
        }
        Op::Ack => _ = group.ack(id(ms)),
        Op::Release => _ = group.release(history, id(ms), Nack::Fail, false),
        Op::DropConsumer => _ = group.pending.remove_consumer(who),
        Op::Rewind => group.cursor = history.cursor(id(ms).into(), None),
        _ => {}
    };
    stream.groups.edit(name, edit).unwrap();
    entries.iter().map(|entry| entry.id.ms).collect()
}

fn assert_same(stream: &Stream, model: &Model, now: i64) {
    assert!(stream.history.log.ascend(StreamId::MIN).map(|it| it.id.ms).eq(model.entries.clone()));
    for (name, want) in GROUPS.iter().zip(&model.groups) {
        let group = stream.groups.get(name).unwrap();
        for consumer in CONSUMERS.map(Some).into_iter().chain([None]) {
            let mut want = want.sorted(|held| held.ms);
            want.retain(|held| consumer.is_none() || held.owner == consumer);
            let listed =
                group.list_pending(ALL, PendingFilter { consumer, ..Default::default() }, now);
            let listed = listed.iter().map(|it| Held {
                ms: it.id.ms,
                owner: CONSUMERS.into_iter().find(|name| it.consumer.as_deref() == Some(name)),
                at: now - it.idle.as_millis() as i64,
                deliveries: it.deliveries,
            });
            assert_eq!(listed.collect::<Vec<_>>(), want);
        }
        let released = want.held.iter().filter(|held| held.owner.is_none()).count();
        assert_eq!(group.info(&stream.history, (*name).into()).released, released);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn behaves_like_the_model(steps in prop::collection::vec((op(), 0..2_usize, 0..3_usize, any::<u16>()), 1..120)) {
        let (mut stream, mut model) = (Stream::default(), Model::default());
        for name in GROUPS {
            stream.groups.create(name, stream.history.cursor(Start::Beginning, None));
        }
        for (step, (op, group, who, pick)) in steps.into_iter().enumerate() {
            let (ms, now) = (u64::from(pick) % (model.last + 2), 1000 + step as i64 / 2);
            let delivered = apply(&mut stream, op, GROUPS[group], CONSUMERS[who], ms, now);
            prop_assert_eq!(delivered, model.apply(op, group, CONSUMERS[who], ms, now));
            assert_same(&stream, &model, now);
        }
        GROUPS.iter().for_each(|name| assert!(stream.groups.remove(name)));
        stream.trim(Trim::max_len(0), &Limits::default());
        prop_assert!(stream.heap_bytes() < 2500, "{} bytes are left", stream.heap_bytes());
    }
}

#[test]
fn the_keys_of_idle_producers_are_freed() {
    let mut stream = Stream::default();
    let capped = AddOptions::from(Trim::max_len(1));
    for producer in 0..1000_u32 {
        let idempotency = Some(Idempotency::Content { producer: &producer.to_le_bytes() });
        stream
            .add(FIELDS, &AddOptions { idempotency, ..capped }, &Limits::default(), 5000)
            .unwrap();
    }
    assert!(stream.heap_bytes() > 100_000);
    stream.add(FIELDS, &capped, &Limits::default(), 105_000).unwrap();
    assert!(stream.heap_bytes() < 3000, "{}", stream.heap_bytes());
}
