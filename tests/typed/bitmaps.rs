//! Bitmaps and bit fields.

use keyloft::BitFieldOp::{Get, IncrBy, Set};
use keyloft::BitOverflow::{Fail, Saturate, Wrap};
use keyloft::{BitField, BitOp, Error, Result, Store};

#[test]
fn daily_active_users() -> Result<()> {
    let store = Store::new();
    for (day, user) in [("day:1", 15), ("day:3", 123), ("day:6", 123)] {
        assert!(!store.bitmap(day).set(user, true)?);
    }
    let week = store.bitmap("week");
    assert_eq!(week.combine_from(BitOp::Or, ["day:1", "day:2", "day:3", "day:6"])?, 16);
    assert_eq!(week.count_ones()?, 2);
    assert_eq!(week.count_ones_in(0..16)?, 1);
    assert_eq!(week.first_one(16..)?, Some(123));

    store.string("w").set("ab")?;
    assert!(!store.bitmap("w").set(6, true)?);
    assert!(store.bitmap("w").set(7, false)?);
    assert_eq!(store.string("w").get()?.unwrap(), "bb");

    let cell = BitField::unsigned(8).nth(1);
    let peek = Get(BitField::signed(5).at(8));
    let steps = [Set(cell, 250, Wrap), IncrBy(cell, 10, Saturate), IncrBy(cell, 1, Fail), peek];
    assert_eq!(store.bitmap("grid").apply(&steps)?, [Some(0), Some(255), None, Some(-1)]);
    Ok(())
}

#[test]
fn the_target_may_be_a_source_and_goes_when_empty() -> Result<()> {
    let store = Store::new();
    let flags = store.bitmap("flags");
    flags.set(9000, true)?;
    assert_eq!(flags.combine_from(BitOp::Not, ["flags"])?, 1126);
    assert_eq!(flags.first_zero(..)?, Some(9000));
    assert_eq!(flags.combine_from(BitOp::And, ["absent"])?, 0);
    assert!(store.is_empty());
    Ok(())
}

#[test]
fn bad_input_is_refused_and_creates_nothing() -> Result<()> {
    let store = Store::new();
    let (flags, byte) = (store.bitmap("flags"), BitField::unsigned(8));
    for offset in [1 << 32, u64::MAX] {
        assert_eq!(flags.set(offset, true), Err(Error::IndexOutOfRange));
        let steps = [Set(byte, 1, Wrap), Set(byte.nth(offset), 1, Wrap)];
        assert_eq!(flags.apply(&steps), Err(Error::IndexOutOfRange));
        assert_eq!((flags.get(offset)?, flags.field(byte.at(offset))?), (false, 0));
    }
    for field in [BitField::signed(0), BitField::signed(u32::MAX), BitField::unsigned(64)] {
        assert!(matches!(flags.apply(&[Set(field, 1, Wrap)]), Err(Error::InvalidArgument(_))));
    }
    for (op, sources) in [(BitOp::Or, 0), (BitOp::Not, 2), (BitOp::OnlyFirst, 1)] {
        assert!(matches!(
            flags.combine_from(op, vec!["a"; sources]),
            Err(Error::InvalidArgument(_))
        ));
    }
    assert!(store.is_empty());
    Ok(())
}
