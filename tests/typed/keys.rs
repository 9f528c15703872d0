//! Keys of any type: encodings, renaming, copying, moving and sorting.

use std::time::Duration;

use keyloft::{
    CopyOptions, Encoding, Error, Kind, ManualClock, Result, SortOptions, Store, Ttl, Value,
};

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn encodings() -> Result<()> {
    let store = Store::builder().clock(ManualClock::new()).track_idle_time(true).build();
    let (string, long) = (store.string("s"), "y".repeat(65));
    for (value, want) in
        [("12345", Encoding::Int), ("short", Encoding::Embstr), (&long[..45], Encoding::Raw)]
    {
        string.set(value)?;
        assert_eq!(string.encoding()?, Some(want));
    }
    assert_eq!(string.idle_time()?, Some(Duration::ZERO));

    let ids = store.set("ids");
    assert_eq!(ids.insert_many([3, 1, 2])?, 3);
    assert_eq!(ids.encoding()?, Some(Encoding::Intset));
    for (member, want) in [("x", Encoding::Listpack), (&long, Encoding::Hashtable)] {
        assert!(ids.insert(member)?);
        assert_eq!(ids.encoding()?, Some(want));
    }
    for (member, want) in [("a", Encoding::Listpack), (&long, Encoding::Skiplist)] {
        store.zset("z").insert(member, 1.0)?;
        assert_eq!(store.key("z").encoding()?, Some(want));
    }
    store.list("l").push_back("a")?;
    assert_eq!(store.key("l").encoding()?, Some(Encoding::Listpack));
    Ok(())
}

#[test]
fn a_value_takes_its_deadline_wherever_it_goes() -> Result<()> {
    for size in [1, 1000] {
        let clock = ManualClock::new();
        let store = Store::builder().clock(clock.clone()).build();
        store.set("a").insert_many(0..size)?;
        store.key("a").expire(MINUTE)?;
        store.set_many([("b", 1), ("c", 2)])?;

        store.key("a").rename("b")?;
        assert!(!store.key("b").copy_to("c")?);
        assert!(store.key("b").copy_to_with("c", CopyOptions::default().replace())?);
        assert!(store.key("c").move_to_database(3)?);
        store.set("b").insert("extra")?;

        let other = store.database(3)?;
        assert_eq!(store.keys("*")?, ["b"]);
        assert_eq!((other.set("c").len()?, other.key("c").ttl()?), (size, Ttl::In(MINUTE)));
        clock.advance(MINUTE);
        assert_eq!((store.len(), other.len()), (0, 0));
    }
    Ok(())
}

#[test]
fn a_transfer_that_cannot_happen_changes_nothing() -> Result<()> {
    let store = Store::new();
    let a = store.key("a");
    store.string("b").set(1)?;
    assert_eq!(a.rename("b"), Err(Error::NoSuchKey));
    assert_eq!(a.rename_if_absent("b"), Err(Error::NoSuchKey));
    store.string("a").set(2)?;
    a.rename("a")?;
    assert_eq!(a.copy_to("a"), Err(Error::SameKey));
    assert_eq!(a.move_to_database(0), Err(Error::SameKey));
    assert_eq!(a.move_to_database(16), Err(Error::InvalidDatabase));
    let unnamed = store.with_locked(["a"], |locked| locked.key("a").rename("b"));
    assert_eq!(unnamed, Err(Error::KeyNotLocked));
    assert_eq!(store.get_many(["a", "b"])?, [Some("2".into()), Some("1".into())]);
    Ok(())
}

#[test]
fn sorting_joins_other_keys() -> Result<()> {
    let store = Store::new();
    let (cart, options) = (store.list("cart"), SortOptions::default());
    for (item, price) in [("tea", "3"), ("jam", "12"), ("egg", "0.5")] {
        cart.push_back(item)?;
        store.hash(format!("item:{item}")).insert("price", price)?;
    }
    assert_eq!(cart.sort(options), Err(Error::NotAFloat));
    assert_eq!(cart.sort(options.by_bytes())?, ["egg", "jam", "tea"]);
    assert_eq!(
        cart.sort(options.by("nothing").descending().skip(1).take(usize::MAX))?,
        ["jam", "tea"]
    );

    let dearest = options.by("item:*->price").descending().take(1);
    let row = cart.sort_and_get(dearest, ["#", "item:*->price", "item:*"])?;
    assert_eq!(row, [Some(Value::from("jam")), Some("12".into()), None]);
    let unnamed = store.with_locked(["cart"], |locked| locked.key("cart").sort(dearest));
    assert_eq!(unnamed, Err(Error::KeyNotLocked));
    assert_eq!(cart.sort_into("cart", dearest)?, 1);
    assert_eq!(cart.range(..)?, ["jam"]);

    let wrong_type = Error::WrongType { expected: Kind::List, found: Kind::Hash };
    assert_eq!(store.key("item:tea").sort(options), Err(wrong_type));
    Ok(())
}

#[test]
fn looking_in_an_unused_database_takes_no_memory() -> Result<()> {
    for builder in [Store::builder(), Store::builder().max_memory(1 << 20)] {
        let store = builder.build().database(15)?;
        let before = store.stats().bytes;
        for key in (0..200).map(|number| number.to_string()) {
            assert_eq!(store.string(&key).get()?, None);
            assert_eq!(store.list(&key).pop_front()?, None);
            assert_eq!(store.set(&key).random()?, None);
            assert!(!store.key(&key).exists()? && !store.key(&key).delete()?);
        }
        assert_eq!((store.stats().bytes, store.stats().misses), (before, 600));
    }
    Ok(())
}
