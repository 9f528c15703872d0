//! HyperLogLogs.

use keyloft::{Error, Result, Store};

#[test]
fn counts_and_bytes_are_those_of_redis() -> Result<()> {
    let store = Store::new();
    let (sketch, string) = (store.hyperloglog("ids"), store.string("ids"));
    let recorded = [
        (0..10, 10, 48, 0x9f8a_6d99_a10e_c372),
        (10..1000, 1001, 1923, 0xc16e_8f6e_bbe0_c74e),
        (1000..2000, 2007, 12304, 0xd450_689a_9bf1_a304),
        (2000..50_000, 50354, 12304, 0xc61b_ef64_b14c_8fdd),
    ];
    for (ids, count, len, digest) in recorded {
        assert!(sketch.insert_many(ids)?);
        assert_eq!((sketch.count()?, string.len()?, string.digest()?), (count, len, Some(digest)));
    }
    Ok(())
}

#[test]
fn a_union_counts_as_one_sketch_of_everything() -> Result<()> {
    for size in [100, 1200, 5000] {
        let store = Store::new();
        store.hyperloglog("a").insert_many(0..size)?;
        store.hyperloglog("b").insert_many(size - 50..size + 700)?;
        (0..size + 700).try_for_each(|id| store.hyperloglog("all").insert(id).map(drop))?;
        let want = store.hyperloglog("all").count()?;
        assert_eq!(store.hyperloglog("a").union_count(["b", "absent"])?, want);
        store.hyperloglog("b").merge(["a", "b"])?;
        assert_eq!(store.hyperloglog("b").count()?, want);
    }
    Ok(())
}

#[test]
fn a_sketch_travels_as_a_string() -> Result<()> {
    let (here, there) = (Store::new(), Store::new());
    here.hyperloglog("ids").insert_many(0..3000)?;
    there.string("ids").set(here.string("ids").get()?.unwrap())?;
    assert!(!there.hyperloglog("ids").insert(7)?);
    assert_eq!(there.hyperloglog("ids").count()?, here.hyperloglog("ids").count()?);
    Ok(())
}

#[test]
fn damage_is_an_error_that_changes_nothing() -> Result<()> {
    let store = Store::new();
    let (sketch, string) = (store.hyperloglog("ids"), store.string("ids"));
    string.set("text")?;
    assert_eq!(sketch.insert(1), Err(Error::NotAHyperLogLog));

    let half = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x5f\xff";
    string.set(half)?;
    assert_eq!(sketch.insert_many(0..100), Err(Error::CorruptHyperLogLog));
    assert_eq!(sketch.count(), Err(Error::CorruptHyperLogLog));
    assert_eq!(store.hyperloglog("other").merge(["ids"]), Err(Error::CorruptHyperLogLog));
    assert_eq!(store.get_many(["ids", "other"])?, [Some(half.into()), None]);
    Ok(())
}
