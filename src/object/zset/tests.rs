use std::ops::{Bound, RangeBounds};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::encoding::hasher::Hasher;

#[derive(Clone, Debug)]
enum Step {
    Set(Vec<u8>, f64),
    Add(Vec<u8>, f64),
    Remove(Vec<u8>),
    Pop(End),
    RemoveRanks(usize, usize),
    Rebuild,
}

fn member() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![200 => prop::collection::vec(0..4_u8, 0..5), 1 => Just(vec![1; 300])]
}

fn score() -> impl Strategy<Value = f64> {
    prop_oneof![20 => (-6..6).prop_map(|n| f64::from(n) / 2.0), 1 => Just(f64::INFINITY)]
}

fn bound<T: Clone + std::fmt::Debug>(
    end: impl Strategy<Value = T>,
) -> impl Strategy<Value = Bound<T>> {
    (end, 0..5).prop_map(|(end, kind)| match kind {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(end),
        _ => Bound::Excluded(end),
    })
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        30 => (member(), score()).prop_map(|(member, score)| Step::Set(member, score)),
        10 => (member(), score()).prop_map(|(member, amount)| Step::Add(member, amount)),
        6 => member().prop_map(Step::Remove),
        2 => prop::sample::select(&[End::Front, End::Back]).prop_map(Step::Pop),
        1 => (0..60_usize, 0..8_usize).prop_map(|(start, len)| Step::RemoveRanks(start, len)),
        1 => Just(Step::Rebuild),
    ]
}

fn rules(zset_entries: usize) -> Rules {
    Rules { limits: Limits { zset_entries, ..Limits::default() }, hasher: Hasher::new(Some(1)) }
}

fn apply(step: Step, set: &mut ZSet, model: &mut Vec<Scored>, rules: &Rules) {
    let take = |model: &mut Vec<Scored>, member: &[u8]| {
        model.iter().position(|entry| entry.0 == member).map(|at| model.remove(at).1)
    };
    match step {
        Step::Set(member, score) => {
            let outcome = set.update(&member, Update::Set(score), ScoreIf::Always, rules).unwrap();
            assert_eq!(outcome.is_change(), take(model, &member) != Some(score));
            model.push((member.into(), score));
        }
        Step::Add(member, amount) => {
            let outcome = set.update(&member, Update::Add(amount), ScoreIf::Always, rules).unwrap();
            let score = take(model, &member).unwrap_or(0.0) + amount;
            assert_eq!(outcome.score(), Some(score));
            model.push((member.into(), score));
        }
        Step::Remove(member) => assert_eq!(set.remove(&member), take(model, &member).is_some()),
        Step::Pop(_) if model.is_empty() => {}
        Step::Pop(End::Front) => assert_eq!(set.pop(End::Front), model.remove(0)),
        Step::Pop(End::Back) => assert_eq!(Some(set.pop(End::Back)), model.pop()),
        Step::RemoveRanks(start, len) => {
            let ranks = start.min(model.len())..(start + len).min(model.len());
            set.remove_ranks(ranks.clone());
            model.drain(ranks);
        }
        Step::Rebuild => *set = ZSet::from_unique(model.iter().rev().cloned().collect(), rules),
    }
    model.sort_by(|a, b| (a.1, &a.0).partial_cmp(&(b.1, &b.0)).unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn behaves_like_a_sorted_vector_across_the_upgrade(
        limit in prop::sample::select(&[0, 5, 40, 128]),
        steps in prop::collection::vec((step(), bound(score()), bound(score())), 0..300),
    ) {
        let (rules, mut set, mut model) = (rules(limit), ZSet::empty(Box::default()), Vec::new());
        for (step, low, high) in steps {
            apply(step, &mut set, &mut model, &rules);
            let view = set.view();
            prop_assert!(model.len() <= limit || ZSet::encoding(view) == Encoding::Skiplist);
            prop_assert_eq!(&view.copy(0..view.len(), false), &model);
            let between = model.iter().rev().filter(|(_, score)| (low, high).contains(score));
            prop_assert!(view.copy(view.score_ranks(low, high), true).iter().eq(between));
        }
        for (rank, (member, score)) in model.iter().enumerate() {
            prop_assert_eq!(set.view().rank(member), Some((rank, *score)));
        }
    }

    #[test]
    fn byte_ranges_select_the_members_between_their_bounds(
        limit in prop::sample::select(&[0, 128]),
        scores_ascend: bool,
        members in prop::collection::btree_set(member(), 0..100),
        ranges in prop::collection::vec((bound(member()), bound(member()), any::<bool>()), 20),
    ) {
        let scores = (0..).map(|rank| f64::from(if scores_ascend { rank / 3 } else { 0 }));
        let set = ZSet::from_unique(members.iter().zip(scores).collect(), &rules(limit));
        for (low, high, reverse) in ranges {
            let [from, to] = [&low, &high].map(|bound| bound.as_ref().map(Vec::as_slice));
            let got = set.view().iter::<false>(set.view().byte_ranks(from, to, reverse));
            let bounds = (low.clone(), high.clone());
            let want = members.iter().filter(|&member| bounds.contains(member));
            prop_assert!(got.map(|(member, _)| member).eq(want), "{:?}", bounds);
        }
    }
}
