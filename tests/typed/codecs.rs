//! What a codec writes, it reads back unchanged.

use std::fmt::Debug;
use std::time::Duration;

use fastrand::Rng;
use keyloft::stream::Start;
use keyloft::{Codec, Encode, Error, Result, Store, StreamId};

#[track_caller]
fn round_trip<C: Codec>(item: &C::Item) -> C::Item
where
    for<'a> &'a C::Item: Encode<C>,
{
    Encode::<C>::encode(&item).and_then(|bytes| C::decode(bytes[..].into())).unwrap()
}

/// Compares how they print, which tells `-0.0` from `0.0` and takes NaN for itself.
#[track_caller]
fn assert_kept<C: Codec<Item: Debug>>(items: impl IntoIterator<Item = C::Item>)
where
    for<'a> &'a C::Item: Encode<C>,
{
    for item in items {
        assert_eq!(format!("{:?}", round_trip::<C>(&item)), format!("{item:?}"));
    }
}

fn finite_f64s() -> impl Iterator<Item = f64> {
    let mut rng = Rng::with_seed(1);
    let random = (0..5000).flat_map(move |_| [f64::from_bits(rng.u64(..)), rng.f64() * 10.0]);
    let edges = [3.928_571_428_571_429_3, -0.0, 5e-324, f64::MIN_POSITIVE, f64::MAX, 2e18, 1e23];
    random.chain(edges).filter(|number| number.is_finite())
}

fn finite_f32s() -> impl Iterator<Item = f32> {
    let mut rng = Rng::with_seed(2);
    let random = (0..5000).map(move |_| f32::from_bits(rng.u32(..)));
    random.chain([7.038_531e-26, -0.0, 1e-45, f32::MAX]).filter(|number| number.is_finite())
}

const NOT_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

#[test]
fn plain_numbers_keep_every_digit() {
    assert_kept::<f64>(finite_f64s().chain(NOT_FINITE));
    assert_kept::<f32>(finite_f32s().chain(NOT_FINITE.map(|number| number as f32)));
    assert_kept::<i128>([i128::MIN, i128::MAX]);
    assert_kept::<u128>([u128::MAX]);
}

#[test]
fn a_bool_is_one_or_zero() -> Result<()> {
    let store = Store::new();
    let flags = store.list("flags");
    flags.push_back_many([true, false])?;
    flags.clone().of::<bool>().push_back(true)?;
    assert_eq!(flags.range(..)?, ["1", "0", "1"]);
    flags.push_back("maybe")?;
    let flags = flags.of::<bool>();
    assert_eq!(flags.range(..3)?, [true, false, true]);
    assert!(matches!(flags.get(3), Err(Error::Decode(_))));
    Ok(())
}

#[test]
fn a_typed_stream_decodes_on_every_route() -> Result<()> {
    let store = Store::new();
    let readings = store.stream("readings").of::<i32>().into_owned();
    let group = readings.group("plotters");
    group.create(Start::Beginning)?;
    let id = readings.add([("celsius", -3)])?;
    let consumer = group.consumer("one");
    let entries = [
        readings.get(id)?.unwrap(),
        readings.range(.., None)?.remove(0),
        readings.rev_range(.., None)?.remove(0),
        readings.read(StreamId::MIN, 1)?.remove(0),
        readings.blocking_read(Start::Beginning, 1, None)?.remove(0),
        consumer.blocking_read(1, None)?.remove(0).entry,
        consumer.read_pending(StreamId::MIN, 1)?.remove(0),
        consumer.claim([id], Duration::ZERO)?.remove(0),
        consumer.auto_claim(StreamId::MIN, 1, Duration::ZERO)?.entries.remove(0),
    ];
    assert!(entries.iter().all(|entry| entry.get("celsius") == Some(&-3)));

    let bad = store.stream("readings").add([("celsius", "warm")])?;
    assert!(matches!(consumer.read(1), Err(Error::Decode(error)) if error.bytes() == "warm"));
    assert!(group.ack(bad)?, "an entry that cannot be decoded stays pending");
    Ok(())
}

#[cfg(feature = "serde")]
mod json {
    use std::collections::BTreeMap;

    use keyloft::Json;
    use serde::{Deserialize, Serialize};

    use super::*;

    #[derive(Debug, Serialize, Deserialize)]
    enum Shape {
        Unit,
        Newtype(Option<f32>),
        Tuple(u8, Vec<f64>),
        Struct { map: BTreeMap<u8, (f64,)> },
        Nested(Box<Shape>),
    }

    fn shapes(number: f64) -> [Shape; 3] {
        let map = [(1, (number,))].into();
        [Shape::Newtype(Some(number as f32)), Shape::Tuple(1, vec![number]), Shape::Struct { map }]
    }

    #[test]
    fn numbers_keep_every_digit() {
        assert_kept::<Json<f64>>(finite_f64s());
        assert_kept::<Json<f32>>(finite_f32s());
        assert_kept::<Json<(i128, u128, u64)>>([(i128::MIN, u128::MAX, u64::MAX)]);
        assert_kept::<Json<Shape>>(shapes(3.928_571_428_571_429_3));
    }

    #[test]
    fn what_could_not_be_read_back_is_refused() {
        let nested = |depth| (0..depth).fold(Shape::Unit, |shape, _| Shape::Nested(shape.into()));
        assert_kept::<Json<Shape>>([nested(127), Shape::Newtype(None)]);
        let store = Store::new();
        let key = store.string("shape").of::<Json<Shape>>();
        for shape in NOT_FINITE.into_iter().flat_map(shapes).chain([nested(128)]) {
            assert!(matches!(key.set(&shape), Err(Error::Encode(_))), "{shape:?}");
        }
        assert!(store.is_empty());
    }
}

#[cfg(feature = "postcard")]
#[test]
fn postcard_keeps_every_value_and_refuses_other_lengths() {
    use keyloft::{Postcard, Value};

    assert_kept::<Postcard<f64>>(finite_f64s().chain(NOT_FINITE));
    assert_kept::<Postcard<(Option<Option<u8>>, u128)>>([(Some(None), u128::MAX)]);
    let pair = Value::from(&[1, 2]);
    assert_eq!(pair.decode::<Postcard<(u8, u8)>>(), Ok((1, 2)));
    assert!(matches!(pair.decode::<Postcard<u8>>(), Err(Error::Decode(_))));
    assert!(matches!(pair.decode::<Postcard<[u8; 3]>>(), Err(Error::Decode(_))));
}

#[cfg(feature = "bytes")]
#[test]
fn a_long_value_becomes_bytes_and_a_body_with_no_copy() -> Result<()> {
    use axum::body::{Body, HttpBody};
    use bytes::Bytes;

    let store = Store::new();
    for len in [0, 20, 100, 10_000] {
        let page = Bytes::from(vec![7; len]);
        store.string(page.slice(..len.min(3))).set(&page)?;
        let key = store.string(vec![7; len.min(3)]);
        let value = key.get()?.unwrap();
        let address = value.as_ptr();
        let bytes = Bytes::from(value);
        assert!(bytes == page && (len < 100 || bytes.as_ptr() == address), "{len} bytes");
        assert_eq!(Body::from(bytes).size_hint().exact(), Some(len as u64));
        let typed = key.of::<Bytes>();
        typed.set(page.clone())?;
        assert_eq!(typed.get()?, Some(page));
    }
    Ok(())
}
