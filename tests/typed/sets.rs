use std::collections::BTreeSet;
use std::thread;

use keyloft::{Cursor, Encoding, Error, Kind, Limits, Result, ScanOptions, Store, Value};

/// Sorts `members`, and checks that none comes twice.
fn distinct(members: Vec<Value>) -> BTreeSet<Value> {
    let set = BTreeSet::from_iter(members.iter().cloned());
    assert_eq!(set.len(), members.len(), "a member came twice");
    set
}

/// A store whose sets upgrade within a few members.
fn cramped_store() -> Store {
    let mut limits = Limits::default();
    (limits.intset_entries, limits.set_entries) = (70, 50);
    Store::builder().seed(1).limits(limits).build()
}

#[test]
fn visitors_friends_and_quests() -> Result<()> {
    let store = Store::new();
    let (seen, mine, one) = (store.set("seen"), store.set("mine"), store.set("one"));
    assert_eq!(seen.insert_many([7, 8, 8, 9])?, 3);
    assert_eq!(mine.insert_many([7, 9, 11])?, 3);
    assert_eq!(seen.intersection(["mine"])?, ["7", "9"]);
    assert_eq!(seen.difference(["mine"])?, ["8"]);
    assert_eq!(seen.union_into("all", ["mine"])?, 4);
    assert!(seen.move_to("mine", 8)?);
    assert!(mine.contains(8)?);
    assert_eq!(store.set("all").len()?, 4);
    assert!(store.set("all").random_many(0)?.is_empty());
    assert!(one.insert("w")?);
    assert_eq!(one.random_with_repeats(3)?, ["w", "w", "w"]);
    assert_eq!(one.random_many(3)?, ["w"]);
    assert_eq!(one.pop()?.unwrap(), "w");
    Ok(())
}

#[test]
fn a_set_upgrades_as_its_members_need() -> Result<()> {
    let store = Store::new();
    let ids = store.set("ids");
    ids.insert_many([3, 1, 2])?;
    assert_eq!(ids.encoding()?, Some(Encoding::Intset));
    ids.insert("x")?;
    assert_eq!(ids.encoding()?, Some(Encoding::Listpack));
    ids.insert([b'y'; 65])?;
    assert_eq!(ids.encoding()?, Some(Encoding::Hashtable));
    Ok(())
}

#[test]
fn a_refused_call_changes_nothing() -> Result<()> {
    let mut limits = Limits::default();
    limits.max_string_bytes = 4;
    let store = Store::builder().limits(limits).build();
    let set = store.set("set");
    set.insert("a")?;
    store.string("text").set("x")?;

    let wrong_type = Error::WrongType { expected: Kind::Set, found: Kind::String };
    assert_eq!(set.insert_many(["b", "large"]), Err(Error::TooLarge { limit: 4 }));
    assert_eq!(set.move_to("text", "a"), Err(wrong_type.clone()));
    assert_eq!(set.union_into("set", ["text"]), Err(wrong_type));
    assert_eq!(set.random_with_repeats((1 << 20) + 1), Err(Error::TooLarge { limit: 512 << 20 }));
    assert!(store.connect().execute(["SRANDMEMBER", "set", "-2305843009213693952"]).is_error());
    assert_eq!(set.members()?, ["a"]);
    Ok(())
}

#[test]
fn edits_match_a_model_across_each_upgrade() -> Result<()> {
    let (store, mut rng) = (cramped_store(), fastrand::Rng::with_seed(1));
    let mut changes = BTreeSet::new();
    for round in 0..30 {
        let (set, mut model) = (store.set(format!("set:{round}")), BTreeSet::new());
        let text_from = rng.usize(..400);
        for step in 0..400 {
            let member = match rng.u8(..100) {
                0 if step > text_from => Value::from(vec![b'x'; rng.usize(60..300)]),
                1..50 if step > text_from => format!("m{}", rng.u8(..99)).into(),
                _ => (rng.i64(-40..40) << (rng.u8(..3) * 20)).into(),
            };
            let before = set.encoding()?;
            match rng.u8(..10) {
                0..6 => assert_eq!(set.insert(&member)?, model.insert(member)),
                6 => assert_eq!(set.remove(&member)?, model.remove(&member)),
                7 => {
                    let count = rng.usize(..3);
                    let popped = set.pop_many(count)?;
                    assert_eq!(popped.len(), count.min(model.len()));
                    assert!(popped.iter().all(|member| model.remove(member)));
                }
                8 => {
                    let count = rng.usize(..20);
                    let picks = distinct(set.random_many(count)?);
                    assert!(picks.len() == count.min(model.len()) && picks.is_subset(&model));
                }
                _ => assert_eq!(distinct(set.members()?), model),
            }
            assert_eq!(set.len()?, model.len());
            let change = before.zip(set.encoding()?).filter(|(before, after)| before != after);
            changes.extend(change.map(|(before, after)| format!("{before} to {after}")));
        }
        assert!(set.contains_many(&model)?.into_iter().all(|found| found));
    }
    let upgrades = ["intset to hashtable", "intset to listpack", "listpack to hashtable"];
    assert_eq!(Vec::from_iter(changes), upgrades);
    Ok(())
}

#[test]
fn algebra_matches_a_model_for_every_mix_of_encodings() -> Result<()> {
    let (store, mut rng) = (cramped_store(), fastrand::Rng::with_seed(1));
    let keys = ["absent", "integers", "more integers", "packed", "table", "large table"];
    let mut models = Vec::new();
    for (key, (len, text)) in
        keys.iter().zip([(0, 0), (60, 0), (60, 0), (30, 1), (60, 1), (400, 1)])
    {
        store.set(key).insert_many((0..text).map(|_| "text"))?;
        store.set(key).insert_many((0..len).map(|_| rng.u8(..150)))?;
        models.push(distinct(store.set(key).members()?));
    }
    for _ in 0..300 {
        let picks: Vec<_> = (0..rng.usize(1..6)).map(|_| rng.usize(..keys.len())).collect();
        let (first, others) = (store.set(keys[picks[0]]), picks[1..].iter().map(|&at| keys[at]));
        let fold = |operation: fn(&BTreeSet<Value>, &BTreeSet<Value>) -> BTreeSet<Value>| {
            let start = models[picks[0]].clone();
            picks[1..].iter().fold(start, |result, &at| operation(&result, &models[at]))
        };
        let check = |want: BTreeSet<Value>, listed: Vec<Value>, stored_len: usize| {
            assert_eq!((distinct(listed), stored_len), (want.clone(), want.len()), "{picks:?}");
            assert_eq!(distinct(store.set("out").members().unwrap()), want, "{picks:?}");
        };
        let (others, common) = (|| others.clone(), fold(|a, b| a & b));
        assert_eq!(first.intersection_len(others(), Some(9))?, common.len().min(9));
        check(common, first.intersection(others())?, first.intersection_into("out", others())?);
        check(fold(|a, b| a | b), first.union(others())?, first.union_into("out", others())?);
        let listed = first.difference(others())?;
        check(fold(|a, b| a - b), listed, first.difference_into("out", others())?);
    }
    Ok(())
}

#[test]
fn random_picks_are_fair_in_every_encoding() -> Result<()> {
    let store = cramped_store();
    for (key, len) in [("intset", 10), ("hashtable", 100)] {
        let (set, mut times) = (store.set(key).of::<usize>(), vec![0; len]);
        set.insert_many(0..len)?;
        set.random_with_repeats(200 * len)?.into_iter().for_each(|pick| times[pick] += 1);
        for _ in 0..100 * len {
            set.random_many(2)?.into_iter().for_each(|pick| times[pick] += 1);
        }
        assert!(times.iter().all(|times| (320..480).contains(times)), "{key}: {times:?}");
    }
    Ok(())
}

#[test]
fn a_scan_returns_what_stayed_while_the_set_grows_and_shrinks() -> Result<()> {
    let store = Store::builder().seed(1).build();
    let set = store.set("ids").of::<u32>();
    set.insert_many(0..3000)?;
    let (mut seen, mut cursor, mut step) = (BTreeSet::new(), Some(Cursor::START), 0);
    while let Some(at) = cursor {
        let page = set.scan_page(at, ScanOptions::default().count(400))?;
        seen.extend(page.items);
        match step % 4 {
            0 => set.insert_many(3000..9000)?,
            _ => set.remove_many(3000..9000)?,
        };
        (cursor, step) = (page.next, step + 1);
    }
    assert!(step > 4 && seen.range(..3000).count() == 3000);
    assert_eq!(set.scan().collect::<Result<BTreeSet<_>>>()?.len(), set.len()?);
    Ok(())
}

#[test]
fn threads_that_move_members_in_opposite_orders_lose_none() -> Result<()> {
    let store = Store::new();
    store.set("a").insert_many(0..50)?;
    thread::scope(|scope| {
        for (from, to) in [("a", "b"), ("b", "a"), ("a", "b"), ("b", "a")] {
            let source = store.set(from);
            scope.spawn(move || (0..3000).for_each(|n| _ = source.move_to(to, n % 50).unwrap()));
        }
    });
    assert_eq!(store.set("a").union(["b"])?.len(), 50);
    assert_eq!(store.set("a").intersection_len(["b"], None)?, 0);
    Ok(())
}
