use std::collections::VecDeque;
use std::thread;

use keyloft::{
    Encoding, End, Error, Inserted, Kind, Limits, ListLimit, ListSearch, Result, Store, Value,
};

#[test]
#[expect(clippy::reversed_empty_ranges, reason = "a negative index counts from the end")]
fn latest_items_and_a_queue() -> Result<()> {
    let store = Store::new();
    let posts = store.list("posts");
    assert_eq!(posts.push_back_many(1..=6)?, 6);
    assert_eq!(posts.encoding()?, Some(Encoding::Listpack));
    assert_eq!(posts.range(-3..)?, ["4", "5", "6"]);
    posts.trim(1..-1)?;
    assert_eq!(posts.insert_before(4, "x")?, Inserted::Len(5));
    posts.set(0, "y")?;
    assert!(posts.remove(3)?);
    assert_eq!(posts.get(-1)?.unwrap(), "5");
    assert_eq!(store.list("nothing").push_if_exists(End::Front, ["a"])?, None);
    assert_eq!(posts.pop_front_many(2)?, ["y", "x"]);
    assert_eq!(posts.move_to("working", End::Back, End::Front)?.unwrap(), "5");
    let popped = store.list("nothing").blocking_pop_any(["working"], End::Front, 1, None)?;
    assert_eq!(popped, Some(("working".into(), vec!["5".into()])));
    assert_eq!(posts.blocking_move_to("working", End::Back, End::Front, None)?.unwrap(), "4");
    assert!(!posts.exists()?);
    Ok(())
}

#[test]
fn a_refused_call_changes_nothing() -> Result<()> {
    let mut limits = Limits::default();
    limits.max_string_bytes = 4;
    let store = Store::builder().limits(limits).build();
    let (list, absent) = (store.list("list"), store.list("absent"));
    list.push_back("a")?;
    store.string("text").set("x")?;

    let too_large = Error::TooLarge { limit: 4 };
    assert_eq!(list.push_back_many(["b", "large"]), Err(too_large.clone()));
    assert_eq!(list.set(0, "large"), Err(too_large.clone()));
    assert_eq!(absent.push_front("large"), Err(too_large));
    assert_eq!(list.set(i64::MIN, "b"), Err(Error::IndexOutOfRange));
    assert_eq!(absent.set(0, "b"), Err(Error::NoSuchKey));
    let wrong_type = Error::WrongType { expected: Kind::List, found: Kind::String };
    assert_eq!(list.move_to("text", End::Front, End::Back), Err(wrong_type));
    assert_eq!(absent.push_back_many([""; 0])?, 0);

    assert_eq!(list.range(..)?, ["a"]);
    assert!(!absent.exists()?);
    Ok(())
}

#[test]
fn an_element_that_cannot_be_decoded_is_not_lost_and_jams_nothing() -> Result<()> {
    let store = Store::new();
    store.list("ids").push_back_many(["bad", "1", "worse", "2"])?;
    let ids = store.list("ids").of::<u64>();
    let Err(Error::Decode(error)) = ids.pop_front() else { panic!("decoded") };
    assert_eq!(error.bytes(), "bad");
    let Err(Error::Decode(error)) = ids.pop_front_many(2) else { panic!("decoded") };
    assert_eq!(error.batch(), ["1", "worse"]);
    assert_eq!(ids.pop_front()?, Some(2));
    Ok(())
}

#[test]
#[expect(clippy::reversed_empty_ranges, reason = "a negative index counts from the end")]
fn edits_match_a_deque_across_upgrades_and_downgrades() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    for limit in [ListLimit::Bytes(8192), ListLimit::Entries(16)] {
        let mut limits = Limits::default();
        limits.list = limit;
        let store = Store::builder().limits(limits).build();
        let (list, mut model) = (store.list("list"), VecDeque::<Value>::new());
        let mut encodings = vec![];
        for step in 0..6000 {
            let element = match rng.u8(..20) {
                0 => Value::from(vec![b'x'; rng.usize(250..2000)]),
                1..10 => rng.i8(..9).into(),
                _ => "member-of-a-list-that-is-longer-than-most"[..rng.usize(..40)].into(),
            };
            let (len, at) = (model.len(), rng.usize(..=model.len()));
            let first = model.iter().position(|other| *other == element);
            // Phases of growing and shrinking take the list through every layout, both ways.
            match rng.u8(..8) + if step / 500 % 2 == 0 { 0 } else { 4 } {
                0 | 1 => {
                    assert_eq!(list.push_front(&element)?, len + 1);
                    model.push_front(element);
                }
                2 | 3 => {
                    assert_eq!(list.push_back_many([&element; 2])?, len + 2);
                    model.extend([element.clone(), element]);
                }
                4 if at < len => {
                    list.set(at, &element)?;
                    model[at] = element;
                }
                5 if first.is_some() => {
                    assert_eq!(list.insert_after(&element, step)?, Inserted::Len(len + 1));
                    model.insert(first.unwrap() + 1, step.into());
                }
                6 => assert_eq!(list.position(&element)?, first),
                7 => assert_eq!(list.pop_front()?, model.pop_front()),
                8 => {
                    let popped: Vec<_> = model.drain(len.saturating_sub(3)..).rev().collect();
                    assert_eq!(list.pop_back_many(3)?, popped);
                }
                9 => {
                    let found = (0..len).rev().filter(|&index| model[index] == element);
                    let found: Vec<_> = found.skip(1).take(3).collect();
                    let search = ListSearch::default().starting_at(End::Back).skip(1).take(3);
                    assert_eq!(list.positions(&element, search)?, found);
                    assert_eq!(list.remove_with(&element, search)?, found.len());
                    found.into_iter().for_each(|index| drop(model.remove(index)));
                }
                10 => {
                    list.trim(2..-3)?;
                    model = model.into_iter().take(len.saturating_sub(3)).skip(2).collect();
                }
                _ => assert_eq!(list.get(at)?.as_ref(), model.get(at)),
            }
            assert_eq!(model, list.range(..)?, "step {step}");
            encodings.extend(list.encoding()?);
        }
        encodings.dedup();
        assert!(encodings.len() >= 10, "{limit:?} changed encoding {} times", encodings.len());
    }
    Ok(())
}

#[test]
fn threads_that_move_elements_in_opposite_orders_lose_none() -> Result<()> {
    let store = Store::new();
    store.list("a").push_back_many(0..100)?;
    thread::scope(|scope| {
        for (from, to) in [("a", "b"), ("b", "a"), ("a", "b"), ("b", "a")] {
            let source = store.list(from);
            scope.spawn(move || {
                for _ in 0..2000 {
                    source.blocking_move_to(to, End::Front, End::Back, None).unwrap();
                }
            });
        }
    });
    let mut elements = store.list("a").of::<u32>().range(..)?;
    elements.sort_unstable();
    assert_eq!(elements, Vec::from_iter(0..100));
    assert!(store.list("b").is_empty()?);
    Ok(())
}

#[test]
fn a_list_keeps_its_elements_as_it_turns_into_a_queue_and_back() -> Result<()> {
    for (seed, builder) in
        (0..12).zip([Store::builder, || Store::builder().max_keys(9)].iter().cycle())
    {
        let (store, mut rng) = (builder().build(), fastrand::Rng::with_seed(seed));
        let (list, mut model) = (store.list("jobs"), VecDeque::<Vec<u8>>::new());
        let longest = [2, 20, 300][seed as usize % 3];
        for step in 0..4000 {
            let element = vec![rng.u8(..4); rng.usize(..=longest)];
            // It grows, shrinks, and then stays nearly empty.
            let pushes = [70, 20, 40, 40][step / 250 % 4];
            match (rng.u8(..100) < pushes, rng.u8(..40)) {
                (true, 0) if !model.is_empty() => {
                    let index = rng.usize(..model.len());
                    list.set(index, &element)?;
                    model[index] = element;
                }
                (true, 1..10) => {
                    assert_eq!(list.push_front(&element)?, model.len() + 1);
                    model.push_front(element);
                }
                (true, _) => {
                    assert_eq!(list.push_back(&element)?, model.len() + 1);
                    model.push_back(element);
                }
                (false, 0) => assert_eq!(
                    list.pop_front_many(3)?,
                    Vec::from_iter(model.drain(..model.len().min(3)))
                ),
                (false, 1..10) => assert_eq!(list.pop_back()?.map(Vec::from), model.pop_back()),
                (false, _) => assert_eq!(list.pop_front()?.map(Vec::from), model.pop_front()),
            }
            if step % 16 == 0 {
                assert!(list.range(..)?.iter().eq(&model), "seed {seed}, step {step}");
                assert_eq!(list.exists()?, !model.is_empty());
                store.validate();
            }
        }
    }
    Ok(())
}

#[test]
fn a_short_queue_reports_the_encoding_that_its_length_gives() -> Result<()> {
    let mut limits = Limits::default();
    limits.list = ListLimit::Entries(4);
    let store = Store::builder().limits(limits).build();
    let list = store.list("jobs");
    for _ in 0..20 {
        list.push_back("job")?;
        list.pop_front()?;
    }
    for len in 1..=6 {
        list.push_back("job")?;
        let wanted = if len <= 4 { Encoding::Listpack } else { Encoding::Quicklist };
        assert_eq!(list.encoding()?, Some(wanted), "{len} elements");
    }
    Ok(())
}
