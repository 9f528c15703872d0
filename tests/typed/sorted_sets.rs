//! Sorted sets.

use std::collections::HashSet;
use std::ops::Bound::{Excluded, Unbounded};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use keyloft::{
    Aggregate, Encoding, End, Error, Kind, ManualClock, Result, ScoreIf, Selection, Store,
    Upserted, Value, Weighting,
};

fn scored<const N: usize>(entries: [(&str, f64); N]) -> Vec<(Value, f64)> {
    entries.map(|(member, score)| (member.into(), score)).into()
}

#[test]
fn leaderboard() -> Result<()> {
    let store = Store::new();
    let (laps, league) = (store.zset("laps"), store.zset("league"));
    assert_eq!(laps.insert_many([("ito", 91.5), ("roy", 89.25), ("kim", 90.0)])?, 3);
    assert_eq!(laps.range(0..=1)?, scored([("roy", 89.25), ("kim", 90.0)]));
    assert_eq!(laps.rank_and_score("ito")?, Some((2, 91.5)));

    assert_eq!(league.insert_many([("ants", 1.0), ("bees", 0.0), ("cats", 1.0)])?, 3);
    assert_eq!(league.incr_by("bees", 3.0)?, 3.0);
    assert_eq!(league.rev_range(..)?, scored([("bees", 3.0), ("cats", 1.0), ("ants", 1.0)]));
    assert_eq!(league.rev_rank("ants")?, Some(2));
    let upserted = league.insert_many_if([("ants", 9.0), ("dogs", 9.0)], ScoreIf::Present)?;
    assert_eq!(upserted, Upserted { added: 0, updated: 1 });

    let weighting = Weighting::default().weights(&[1.0, 2.0]).aggregate(Aggregate::Max);
    assert_eq!(laps.union_into_with("both", ["league"], weighting)?, 6);
    assert_eq!(store.zset("both").score("ants")?, Some(18.0));
    assert_eq!(laps.intersection_into("none", ["league"])?, 0);
    assert!(!store.key("none").exists()?);
    Ok(())
}

#[test]
fn priority_queue_index_and_rate_limit() -> Result<()> {
    let store = Store::new();
    let [jobs, age, calls, words] = ["jobs", "age", "calls", "words"].map(|key| store.zset(key));
    assert_eq!(jobs.insert_many([("mail", 10.0), ("page", 99.0), ("sync", 30.0)])?, 3);
    assert_eq!(jobs.pop_max()?, Some(("page".into(), 99.0)));

    assert_eq!(age.insert_many([("u1", 15.0), ("u2", 25.0), ("u3", 35.0)])?, 3);
    let adults = Selection::scores((Excluded(18.0), Unbounded));
    assert_eq!(age.select(adults.skip(1))?, scored([("u3", 35.0)]));

    assert_eq!(calls.insert_many([("r1", 1000.0), ("r2", 1500.0), ("r3", 2100.0)])?, 3);
    assert_eq!(calls.remove_range(Selection::scores(..1100.0))?, 1);
    assert_eq!(calls.count(Selection::scores(..))?, 2);

    assert_eq!(words.insert_many([("ant", 0.0), ("bat", 0.0), ("cow", 0.0)])?, 3);
    assert_eq!(words.range_by_bytes("b"..)?, ["bat", "cow"]);
    assert_eq!(words.remove_range(Selection::bytes(.."b"))?, 1);
    assert_eq!(words.remove_range(Selection::ranks(1..))?, 1);
    Ok(())
}

#[test]
fn a_set_upgrades_past_128_members_or_64_bytes_and_stays_upgraded() -> Result<()> {
    let store = Store::new();
    let (z, many) = (store.zset("z"), store.zset("many"));
    z.insert("a", 1.0)?;
    assert_eq!(z.encoding()?, Some(Encoding::Listpack));
    z.insert("y".repeat(65), 2.0)?;
    assert_eq!(z.encoding()?, Some(Encoding::Skiplist));

    many.insert_many((0..128).map(|id| (id, 0.0)))?;
    assert_eq!(many.encoding()?, Some(Encoding::Listpack));
    many.insert(128, 0.0)?;
    many.remove_range(Selection::ranks(1..))?;
    assert_eq!(many.encoding()?, Some(Encoding::Skiplist));
    assert_eq!(many.pop_min_many(usize::MAX)?, scored([("0", 0.0)]));
    assert!(!many.exists()?);
    Ok(())
}

#[test]
fn conditions_decide_what_is_written() -> Result<()> {
    // The scores afterwards of a new member, of one raised from 5 to 6, and of one lowered to 4.
    let cases = [
        (ScoreIf::Always, [Some(1.0), Some(6.0), Some(4.0)]),
        (ScoreIf::Absent, [Some(1.0), Some(5.0), Some(5.0)]),
        (ScoreIf::Present, [None, Some(6.0), Some(4.0)]),
        (ScoreIf::Greater, [Some(1.0), Some(6.0), Some(5.0)]),
        (ScoreIf::Less, [Some(1.0), Some(5.0), Some(4.0)]),
        (ScoreIf::PresentAndGreater, [None, Some(6.0), Some(5.0)]),
        (ScoreIf::PresentAndLess, [None, Some(5.0), Some(4.0)]),
    ];
    for (condition, want) in cases {
        let z = Store::new().zset("z").into_owned();
        z.insert_many([("up", 5.0), ("down", 5.0)])?;
        z.insert_many_if([("new", 1.0), ("up", 6.0), ("down", 4.0)], condition)?;
        assert_eq!(z.score_many(["new", "up", "down"])?, want, "{condition:?}");
    }
    Ok(())
}

#[test]
fn bad_input_is_refused_and_changes_nothing() -> Result<()> {
    let store = Store::new();
    let z = store.zset("z");
    z.insert("top", f64::INFINITY)?;
    store.string("text").set("x")?;

    assert_eq!(z.insert_many([("a", 1.0), ("b", f64::NAN)]), Err(Error::NotAFloat));
    assert_eq!(z.incr_by("top", f64::NEG_INFINITY), Err(Error::NotFinite));
    assert_eq!(z.remove_range(Selection::scores(..f64::NAN)), Err(Error::NotAFloat));
    assert!(matches!(z.random_with_repeats((1 << 20) + 1), Err(Error::TooLarge { .. })));
    let one_weight = Weighting::default().weights(&[1.0]);
    assert!(matches!(
        z.union_into_with("z", ["other"], one_weight),
        Err(Error::InvalidArgument(_))
    ));
    let wrong_type = Error::WrongType { expected: Kind::ZSet, found: Kind::String };
    assert_eq!(z.difference_into("z", ["text"]), Err(wrong_type.clone()));
    assert_eq!(store.zset("text").insert("a", 1.0), Err(wrong_type));
    assert_eq!(z.range(i64::MIN..=i64::MAX)?, scored([("top", f64::INFINITY)]));
    assert_eq!(z.select(Selection::ranks(..).rev().skip(usize::MAX))?, []);
    Ok(())
}

#[test]
fn plain_sets_take_part_in_the_algebra_with_scores_of_1() -> Result<()> {
    let store = Store::new();
    let z = store.zset("z");
    z.insert_many([("1", 10.0), ("x", 20.0)])?;
    store.set("s").insert_many([1, 2])?;
    assert_eq!(z.union(["s", "absent"])?, scored([("2", 1.0), ("1", 11.0), ("x", 20.0)]));
    assert_eq!(z.intersection_with(["s"], Aggregate::Count)?, scored([("1", 2.0)]));
    assert_eq!(z.difference(["s"])?, scored([("x", 20.0)]));
    assert_eq!(z.intersection_len(["z"], Some(1))?, 1);
    Ok(())
}

#[test]
fn a_difference_with_many_small_sets_leaves_the_rest() -> Result<()> {
    let store = Store::new();
    let all = store.zset("all").of::<u32>();
    all.insert_many((0..200).map(|id| (id, id.into())))?;
    let keys: Vec<_> = (1..200).map(|id| id.to_string()).collect();
    keys.iter().try_for_each(|key| store.zset(key).insert(key, 0.0).map(drop))?;
    assert_eq!(all.difference(&keys)?, [(0, 0.0)]);
    Ok(())
}

#[test]
fn random_picks_are_fair_and_a_scan_is_complete() -> Result<()> {
    for len in [100, 1500] {
        let z = Store::builder().seed(1).build().zset("z").of::<usize>().into_owned();
        z.insert_many((0..len).map(|id| (id, (id % 7) as f64)))?;
        let mut tenths = [0; 10];
        z.random_with_repeats(10_000)?.iter().for_each(|(id, _)| tenths[id * 10 / len] += 1);
        assert!(tenths.iter().all(|picks| (880..1120).contains(picks)), "{tenths:?}");
        for count in [0, 11, len - 1, len + 1] {
            let picks: HashSet<_> = z.random_many(count)?.into_iter().map(|(id, _)| id).collect();
            assert_eq!(picks.len(), count.min(len));
        }
        let mut scanned = z.scan().map(|entry| Ok(entry?.0)).collect::<Result<Vec<_>>>()?;
        scanned.sort_unstable();
        assert!(scanned.into_iter().eq(0..len));
    }
    Ok(())
}

#[test]
fn a_pop_that_cannot_be_decoded_hands_over_members_and_scores() -> Result<()> {
    let store = Store::new();
    store.zset("z").insert_many([("1", 0.5), ("two", 1.5)])?;
    let Err(Error::Decode(error)) = store.zset("z").of::<u8>().pop_min_many(2) else { panic!() };
    assert_eq!(error.bytes(), "two");
    assert_eq!(error.batch(), ["1", "0.5", "two", "1.5"]);
    Ok(())
}

#[test]
fn waiters_are_served_in_order_of_arrival_or_time_out() -> Result<()> {
    fn sendable<F: Future + Send>(future: F) -> F {
        future
    }

    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).build();
    let (jobs, other) = (store.zset("jobs"), store.zset("other"));
    let mut cx = Context::from_waker(Waker::noop());
    let mut first = pin!(sendable(jobs.pop_max_async(None)));
    let mut second = pin!(sendable(other.pop_any_async(["jobs"], End::Front, 5, None)));
    let mut third = pin!(jobs.pop_min_async(Duration::from_secs(60)));
    assert!(first.as_mut().poll(&mut cx).is_pending());
    assert!(second.as_mut().poll(&mut cx).is_pending());
    assert!(third.as_mut().poll(&mut cx).is_pending());

    jobs.insert_many([("a", 1.0), ("b", 2.0), ("c", 3.0)])?;
    assert!(jobs.is_empty()?);
    assert_eq!(first.poll(&mut cx), Poll::Ready(Ok(Some(("c".into(), 3.0)))));
    let rest = ("jobs".into(), scored([("a", 1.0), ("b", 2.0)]));
    assert_eq!(second.poll(&mut cx), Poll::Ready(Ok(Some(rest))));
    clock.advance(Duration::from_secs(61));
    assert_eq!(third.poll(&mut cx), Poll::Ready(Ok(None)));
    Ok(())
}

#[test]
fn a_waiter_that_is_dropped_after_being_served_puts_its_members_back() -> Result<()> {
    let store = Store::new();
    let (jobs, mut cx) = (store.zset("jobs"), Context::from_waker(Waker::noop()));
    let (mut resp2, mut resp3) = (store.connect(), store.connect());
    resp3.execute(["HELLO", "3"]);
    let waiters: [std::pin::Pin<Box<dyn Future<Output = ()>>>; 3] = [
        Box::pin(async { _ = jobs.pop_min_async(None).await }),
        Box::pin(async { _ = resp2.execute_async(["BZPOPMAX", "jobs", "0"]).await }),
        Box::pin(async { _ = resp3.execute_async(["BZMPOP", "0", "1", "jobs", "MIN"]).await }),
    ];
    for mut waiter in waiters {
        assert!(waiter.as_mut().poll(&mut cx).is_pending());
        jobs.insert("mail", 0.1)?;
        assert!(jobs.is_empty()?);
        drop(waiter);
        assert_eq!(jobs.pop_min()?, Some(("mail".into(), 0.1)));
    }
    Ok(())
}
